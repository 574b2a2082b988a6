"""Linear limits on the open sites. Each kind is a function here that returns rows."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Floats, Indices, Mask

ROW_ROUNDING = 1e-12  # a share of a limit, so that costs of 0.1 and 0.2 fit a budget of 0.3


class Wording(NamedTuple):
    """The parts of the sentences that tell why a row cannot hold."""

    plain: str = "a limit on the sites"  # for a reader who does not know the query's keys
    demand: str = "keeps within {name}"  # follows "no choice of 3 sites"; may also show {high}
    verb: str = "count"  # follows "the sites", and comes before their use
    unit: str = ""
    least: str = "smallest"  # describes the choice that uses least


class Row(NamedTuple):
    """The use of the open sites must sum to at least `low` and at most `high`.

    The sites are distinct, and no use is negative. A row with `per_bay` has no `low`.
    """

    name: str  # the query's key, which also names the row in an exported model
    sites: Indices
    use: Floats
    low: float = 0.0
    high: float = math.inf
    per_bay: Floats | None = None  # the further use of each bay that is added at a site
    wording: Wording = Wording()


def budget_row(cost: Floats, budget: float) -> Row:
    """A site whose cost is not known fits no budget."""
    sites, cost = np.arange(len(cost), dtype=np.int32), np.nan_to_num(cost, nan=math.inf)
    wording = Wording("the budget", "costs at most {high}", "cost", least="cheapest")
    return Row("budget", sites, cost, high=budget, wording=wording)


def total_bays_row(size: int, total: int) -> Row:
    sites = np.arange(size, dtype=np.int32)
    wording = Wording("the limit on bays", "keeps within the limit on bays", "need", "bay")
    return Row("total_bays", sites, np.zeros(size), 0.0, total, np.ones(size), wording)


def counting_row(name: str, sites: Indices, low: float = 0.0, high: float = math.inf) -> Row:
    """For `close` or `move`: how many of `sites` are open."""
    plain = "the number of closures" if name == "close" else "the number of moves"
    wording = Wording(plain, f"keeps to {plain}")
    return Row(name, sites, np.ones(len(sites)), low, high, wording=wording)


def rows_among(rows: Iterable[Row], sites: Indices, is_open: Mask) -> tuple[Row, ...]:
    """Over the places in `sites`. Of the other sites, those that are open use up the limits."""
    place = np.full(len(is_open), -1, np.int32)
    place[sites] = np.arange(len(sites))

    def narrowed(row: Row) -> Row:
        kept = place[row.sites] >= 0
        used = math.fsum(row.use[~kept & is_open[row.sites]])
        # What is left of a limit keeps the whole limit's room for rounding.
        is_exact = all(it == math.inf or it % 1 == 0 for it in (used, row.low, row.high))
        doubt = 0.0 if is_exact else ROW_ROUNDING * used
        return row._replace(
            sites=place[row.sites[kept]],
            use=row.use[kept],
            low=max(0.0, row.low - used - doubt),
            high=row.high - used + doubt,
            per_bay=None if row.per_bay is None else row.per_bay[kept],
        )

    return tuple(map(narrowed, rows))


def most_affordable(cost: Floats, budget: float) -> int:
    """No more sites than this fit the budget."""
    return int(np.searchsorted(np.cumsum(np.sort(cost)), budget * (1 + 1e-9), side="right"))
