"""The account that an import gives of itself."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from mitlp_opt.core.arrays import Counts, Floats, Mask, Texts
from mitlp_opt.core.findings import Finding, left_out
from mitlp_opt.core.names import first_few, plural
from mitlp_opt.tables.table import Table


@dataclass
class Ledger:
    clip: bool = False  # any number of rows may be left out
    counts: dict[str, int] = field(default_factory=dict)
    left_out: dict[str, int] = field(default_factory=dict)  # by what and why
    notes: list[str] = field(default_factory=list)  # how the input was read
    warnings: list[Finding] = field(default_factory=list)  # what was lost or assumed
    caveats: list[str] = field(default_factory=list)  # what the reader of a plan must know too
    share_matched: float | None = None
    trips: list[pa.Table] = field(default_factory=list)  # parts of the table `imported_trips`

    def record_trips(
        self,
        table: Table,
        rows: Counts,
        customer: pa.Array | pa.ChunkedArray,
        snap: Floats,
        reasons: Texts,
    ) -> None:
        """Those that were snapped or left out. `snap` is (n, 2), and NaN where a node was named.

        The reason is None for a trip that was kept.
        """
        reason = pa.array(reasons, pa.string())
        columns = {
            "row": table.numbers()[rows],
            "customer": customer,
            "reason": reason,
            "from_metres": pa.array(snap[:, 0], from_pandas=True),
            "to_metres": pa.array(snap[:, 1], from_pandas=True),
        }
        if (is_told := np.asarray(reason.is_valid()) | ~np.isnan(snap).all(1)).any():
            self.trips.append(pa.table(columns).filter(is_told))

    def leave_out(
        self, label: str, number: int, noun: str, why: str, names: str = "", people: str = ""
    ) -> None:
        """`why` follows the noun, as in "3 trips with no road"."""
        if number:
            key = f"{plural(noun)} {why}"
            self.left_out[key] = self.left_out.get(key, 0) + number
            self.warnings.append(left_out(label, number, noun, why, names, people))

    def leave_out_rows(self, table: Table, rows: Mask, noun: str, why: str) -> None:
        self.leave_out(table.label, int(rows.sum()), noun, why, row_names(table, rows))


def row_names(table: Table, rows: Mask) -> str:
    """`rows 2, 7, 9, 10, 11 and 3 more`."""
    first, total = np.flatnonzero(rows)[:5].tolist(), int(rows.sum())
    if table.file_of is not None:
        return first_few([table.row_name(row) for row in first], total)
    numbers = [str(table.row_number(row)) for row in first]
    return f"row{'s' * (len(numbers) > 1)} {first_few(numbers, total)}"
