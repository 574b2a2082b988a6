"""The one rule for rows that cannot be used: a few are left out and named, and more are refused."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Floats, Mask
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import counted
from mitlp_opt.sources.importing.ledger import Ledger, row_names
from mitlp_opt.tables.table import Table


class Allowance(NamedTuple):
    """The share of a table that may be left out, for all causes together."""

    words: str
    share: float
    single_row: float  # the share that one row may be, so that a short table may have a slip too


USUAL = Allowance("a tenth", 0.1, 1 / 3)
# A short list of candidates was picked by hand, and any one of them may be the answer.
FOR_SITES = Allowance("a tenth", 0.1, 0.1)
# People leave town, and receivers lose their signal.
FOR_LOGS = Allowance("half", 0.5, 0.5)

_ROUNDING = 1 + 1e-9


class UsableRows:
    """A table from which rows are left out, cause by cause. `table` is what remains of it.

    Where rows stand for different numbers of `people`, the allowance is a share of the people.
    """

    def __init__(
        self,
        ledger: Ledger,
        table: Table,
        noun: str,
        allowance: Allowance = USUAL,
        people: Floats | None = None,
    ) -> None:
        self.table = table
        self.index = np.arange(table.rows)  # of the remaining rows, in the whole table
        self.reasons = np.full(table.rows, None, object)  # why each row was left out, if it was
        self._ledger, self._noun, self._allowance = ledger, noun, allowance
        self._is_weighted = people is not None and bool((people != 1).any())
        self._people = np.ones(table.rows) if people is None else people
        self._causes: list[str] = []

    def leave_out(self, dirty: Mask, why: str, hint: str | Callable[[], str] = "") -> Table:
        """Leave out some of the remaining rows, and return the others.

        `why` follows the noun, as in "3 trips with no road". `hint` is a sentence on the likely
        cause, for the error if they are too many.
        """
        if not dirty.any():
            return self.table
        table, gone, names = self.table, self.index[dirty], row_names(self.table, dirty)
        people = f", with {self._people[gone].sum():,.0f} of {self._people.sum():,.0f} people"
        people *= self._is_weighted
        self.reasons[gone] = why
        self.table, self.index = table.select(~dirty), self.index[~dirty]
        self._causes.append(f"{counted(len(gone), self._noun)} {why} ({names}{people})")
        if not self.table.rows or not (self._ledger.clip or self._is_within_allowance()):
            raise self._refusal(hint if isinstance(hint, str) else hint())
        self._ledger.leave_out(table.label, len(gone), self._noun, why, names, people)
        return self.table

    def leave_out_blank(self, why: str, *columns: str, among: Mask | bool = True) -> Table:
        """Leave out the rows with a blank in any of those columns that the table has."""
        table = self.table
        blanks = {name: ~table.filled(name) & among for name in columns if name in table}
        headers = dict.fromkeys(table.written.get(it, it) for it in blanks if blanks[it].any())
        dirty = np.logical_or.reduce([np.zeros(table.rows, np.bool_), *blanks.values()])
        return self.leave_out(dirty, why, f"Fill in {' and '.join(map(repr, headers))}.")

    def _is_within_allowance(self) -> bool:
        lost = np.delete(self._people, self.index)
        is_single = np.count_nonzero(lost) == 1
        share = self._allowance.single_row if is_single else self._allowance.share
        return bool(lost.sum() <= share * self._people.sum() * _ROUNDING)

    def _refusal(self, hint: str) -> InputError:
        rows, left = len(self.reasons), self.table.rows
        excess = f", which is over {self._allowance.words}" if left else ""
        excess += " of the people" if left and self._is_weighted else ""
        sentences = [
            f"{self.table.label}: {rows - left:,} of {counted(rows, self._noun)} cannot be used"
            f"{excess}: {'; '.join(self._causes)}.",
            hint,
            "To keep only the others, add --clip." if left else "",
        ]
        return InputError(" ".join(filter(None, sentences)))
