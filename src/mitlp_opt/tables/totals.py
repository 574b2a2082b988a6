"""The row of totals that people put under a table."""

from contextlib import suppress

import numpy as np

from mitlp_opt.core.arrays import Mask
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding
from mitlp_opt.tables.numbers import read_numbers
from mitlp_opt.tables.table import Table, cell_text, header_key

_TOTALS = (
    *("total", "totals", "grandtotal", "rowtotal", "columntotal", "sum", "all"),
    *("summe", "gesamt", "totaal", "totale"),
)
_PLACES = ("node", "x", "y", "lon", "lat")


def says_total(cell: object) -> bool:
    return header_key(cell_text(cell) or "").rstrip(":") in _TOTALS


def totals_row(table: Table) -> Mask:
    """The last row of a list of places or people, if it holds the totals of the others.

    A name alone does not settle it, since a filling station may well be called Total.
    """
    found = np.zeros(table.rows, np.bool_)
    if table.rows < 3:
        return found
    last = {name: cells[-1].as_py() for name, cells in table.columns.items()}
    is_named = any(map(says_total, last.values()))
    if not is_named and last.get("id") is not None:
        return found
    places = [name for name in _PLACES if name in table]
    given = [name for name in places if last[name] is not None and not says_total(last[name])]
    if given:
        found[-1] = (is_named or "id" in table) and all(_adds_up(table, name) for name in given)
    else:
        sums = any(_adds_up(table, name) for name in table.columns if last[name] is not None)
        found[-1] = sums or (is_named and bool(places))
    return found


def _adds_up(table: Table, column: str) -> bool:
    with suppress(InputError):
        numbers = read_numbers(table, column, 0)
        is_sum = np.isclose(numbers[-1], numbers[:-1].sum(), rtol=1e-4)
        return bool(is_sum and np.count_nonzero(numbers[:-1]) > 1)
    return False


def totals_left_out(label: str, place: str) -> Finding:
    """`place` names a row or a column."""
    return Finding(
        "totals_left_out",
        "{label}: left out {place}, which holds totals.",
        "A line of totals in the data was left out.",
        private={"label": label, "place": place},
    )
