"""The account that an import gives of itself."""

from dataclasses import dataclass, field

import numpy as np

from mitlp_opt.arrays import Mask
from mitlp_opt.io.names import counted, first_few
from mitlp_opt.io.table import Table


@dataclass
class Ledger:
    counts: dict[str, int] = field(default_factory=dict)
    left_out: dict[str, int] = field(default_factory=dict)  # by what and why
    notes: list[str] = field(default_factory=list)  # how the input was read
    warnings: list[str] = field(default_factory=list)  # what was lost or assumed
    caveats: list[str] = field(default_factory=list)  # what the reader of a plan must know too
    share_matched: float | None = None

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
