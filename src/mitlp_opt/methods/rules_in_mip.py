"""The rows and the spacing, as every MIP has them."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Floats, Indices, where
from mitlp_opt.core.control import Control
from mitlp_opt.core.highs import new_highs, run_highs
from mitlp_opt.problem.problem import Problem
from mitlp_opt.problem.rows import ROW_ROUNDING, Row, rows_among
from mitlp_opt.problem.rules import Rules

# A solver tells sums apart if they differ by this share of a row's limit.
_SOLVER_SEES = 1e-5
_DIGITS, _BITS_A_DIGIT = 4, 12
_MOST_CLASHES, _MOST_NODES = 200_000, 1000  # of the search for any choice


class Inequality(NamedTuple):
    """One side of a row: `entries @ variables` is at most `limits`, or at least.

    The variables open `sites`, add bays at `growing`, and then carry from each line to the next.
    The carries are whole, and at least `least_carry`.
    """

    name: str
    sites: Indices
    growing: Indices
    entries: Floats
    limits: Floats
    is_low: bool

    @property
    def least_carry(self) -> int:
        return -self.is_low


def inequalities(rows: Sequence[Row], *, is_exact: bool = True) -> Iterator[Inequality]:
    """Unless it `is_exact`, each has one line, which is easier to read."""
    times, seen = Counter(row.name for row in rows), Counter[str]()
    for row in rows:
        name = row.name if times[row.name] == 1 else f"{row.name}_{seen[row.name]}"
        seen[row.name] += 1
        per_bay = np.zeros(len(row.use)) if row.per_bay is None else row.per_bay
        sites, growing = row.sites[row.use > 0], row.sites[per_bay > 0]
        use = np.append(row.use[row.use > 0], per_bay[per_bay > 0])
        if row.high < math.inf and (len(use) or row.high < 0):
            yield Inequality(name, sites, growing, *_lines(use, row.high, 1, is_exact), False)
        if row.low > 0:
            lines = _lines(use, row.low, -1, is_exact)
            yield Inequality(f"{name}_least", sites, growing, *lines, True)


def _lines(use: Floats, limit: float, outwards: int, is_exact: bool) -> tuple[Floats, Floats]:
    """Entries and limits which hold whole amounts to `limit`, despite a solver's tolerances.

    Beside millions a solver cannot see cents: it overspends, or rules out plans that fit. So the
    sum is written as in long addition, with a line for each digit. Round numbers need only one.
    """
    if limit <= 0:
        return np.ones((1, len(use))), np.sign([float(limit)])
    exponent = math.frexp(limit)[1]
    amounts = np.append(np.minimum(use, 2 * limit), limit)
    scaled = np.ldexp(amounts, min(max(exponent, 1), 30) - exponent)
    if not is_exact or _are_round(scaled, _SOLVER_SEES * scaled[-1]):
        return scaled[None, :-1], scaled[-1:]
    amounts[-1] *= 1 + outwards * ROW_ROUNDING
    base, units = 2.0**_BITS_A_DIGIT, np.ldexp(amounts, _DIGITS * _BITS_A_DIGIT - exponent)
    digits = np.floor(units / base ** np.arange(_DIGITS)[:, None])
    digits[:-1] %= base
    carries = np.eye(_DIGITS, _DIGITS - 1, -1) - base * np.eye(_DIGITS, _DIGITS - 1)
    return np.hstack([digits[:, :-1], carries]), digits[:, -1]


def _are_round(amounts: Floats, least_unit: float) -> bool:
    """Whether all are multiples of one power of ten, which is at least `least_unit`."""
    units = amounts / 10.0 ** math.ceil(math.log10(least_unit))
    return bool(np.allclose(units, np.rint(units), rtol=1e-14, atol=0))


def add_rules(
    highs: Any, rules: Rules, sites: Indices, first: int = 0, first_bays: int | None = None
) -> None:
    """The columns from `first` on open `sites`, and all other sites are closed.

    Those from `first_bays` on are their bays beyond the fewest. Columns may be added at the end.
    """
    rows = rows_among(rules.rows, sites, np.zeros(len(rules.row), np.bool_))
    if first_bays is None:
        rows = tuple(row._replace(per_bay=None) for row in rows)
    for it in inequalities(rows):
        size = len(it.limits) - 1
        carries = highs.getNumCol() + np.arange(size, dtype=np.int32)
        highs.addVars(size, np.full(size, float(it.least_carry)), np.full(size, np.inf))
        highs.changeColsIntegrality(size, carries, np.ones(size, np.uint8))
        columns = np.concatenate([first + it.sites, (first_bays or 0) + it.growing, carries])
        for line, limit in zip(it.entries, it.limits, strict=True):
            low, high = (limit, np.inf) if it.is_low else (-np.inf, limit)
            highs.addRow(low, high, len(columns), columns, line)
    if size := len(pairs := first + rules.spacing.clashes(sites)):
        starts = np.arange(0, 2 * size, 2, dtype=np.int32)
        limits = np.full(size, -np.inf), np.ones(size)
        highs.addRows(size, *limits, 2 * size, starts, pairs.ravel(), np.ones(2 * size))


def any_choice(problem: Problem, rules: Rules, worth: Floats, control: Control) -> Indices | None:
    """Sites that keep the rules, with a high sum of `worth`, where a greedy choice finds none."""
    sites = where(problem.allowed)
    if rules.spacing.count_clashes(sites) > _MOST_CLASHES:
        return None
    highs = new_highs(mip_rel_gap=0.1, mip_max_nodes=_MOST_NODES, time_limit=control.remaining)
    size, places, ones = len(sites), np.arange(len(sites), dtype=np.int32), np.ones(len(sites))
    highs.addVars(size, ones * problem.required[sites], ones)
    highs.changeColsCost(size, places, -worth[sites] / (np.abs(worth[sites]).max(initial=0) or 1))
    highs.changeColsIntegrality(size, places, np.ones(size, np.uint8))
    highs.addRow(problem.still_needed(0), problem.k, size, places, ones)
    add_rules(highs, rules, sites)
    run_highs(highs, control, "choosing a first plan")
    if not (solution := highs.getSolution()).value_valid:
        return None
    chosen = sites[np.array(solution.col_value[:size]) > 0.5]
    return chosen if len(chosen) <= problem.k and problem.permits(chosen) else None
