"""The account that an import gives of itself."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from mitlp_opt.city.city import why_left_out
from mitlp_opt.core.arrays import Counts, Floats, Mask
from mitlp_opt.core.names import counted, first_few
from mitlp_opt.tables.table import Table


@dataclass
class Ledger:
    clip: bool = False  # any number of rows may be left out
    counts: dict[str, int] = field(default_factory=dict)
    left_out: dict[str, int] = field(default_factory=dict)  # by what and why
    notes: list[str] = field(default_factory=list)  # how the input was read
    warnings: list[str] = field(default_factory=list)  # what was lost or assumed
    caveats: list[str] = field(default_factory=list)  # what the reader of a plan must know too
    share_matched: float | None = None
    trips: list[pa.Table] = field(default_factory=list)  # parts of the table `imported_trips`

    def record_trips(
        self,
        table: Table,
        rows: Counts,
        customer: pa.Array | pa.ChunkedArray,
        snap: Floats,
        cut_off: Mask,
        max_snap: float,
    ) -> None:
        """Those that were snapped or left out. `snap` is (n, 2), and NaN where a node was named."""
        is_lost = cut_off | (snap > max_snap).any(1)
        columns = {
            "row": rows + 1 if table.row_numbers is None else table.row_numbers[rows],
            "customer": customer,
            "reason": pa.array(why_left_out(snap, max_snap), pa.string(), mask=~is_lost),
            "from_metres": pa.array(snap[:, 0], from_pandas=True),
            "to_metres": pa.array(snap[:, 1], from_pandas=True),
        }
        if (is_told := is_lost | ~np.isnan(snap).all(1)).any():
            self.trips.append(pa.table(columns).filter(is_told))

    def leave_out(self, label: str, number: int, noun: str, why: str, names: str = "") -> None:
        """`why` follows the noun, as in "3 trips with no road"."""
        if number:
            key = f"{noun}s {why}"
            self.left_out[key] = self.left_out.get(key, 0) + number
            named = f": {names}" if names else ""
            self.warnings.append(f"{label}: left out {counted(number, noun)} {why}{named}.")

    def leave_out_rows(self, table: Table, rows: Mask, noun: str, why: str) -> None:
        self.leave_out(table.label, int(rows.sum()), noun, why, row_names(table, rows))


def row_names(table: Table, rows: Mask) -> str:
    """`rows 2, 7, 9, 10, 11 and 3 more`."""
    numbers = [str(table.row_number(row)) for row in np.flatnonzero(rows)[:5].tolist()]
    return f"row{'s' * (len(numbers) > 1)} {first_few(numbers, int(rows.sum()))}"
