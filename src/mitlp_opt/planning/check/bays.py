"""What `check` says of bays and opening hours."""

from typing import Any

import numpy as np

from mitlp_opt.core.arrays import UNLIMITED, Mask, where
from mitlp_opt.core.control import Control
from mitlp_opt.demand.bays.build import site_bays
from mitlp_opt.demand.build import category_of
from mitlp_opt.demand.existing import existing_of
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.query import Query
from mitlp_opt.instance.settings import Category
from mitlp_opt.planning.check.reach import beyond, usable_mask
from mitlp_opt.problem.bays import Bays
from mitlp_opt.problem.problem import Problem
from mitlp_opt.problem.store import stream_columns
from mitlp_opt.results.notices import capacity_meaning

_MOST_SITES_TIMED = 500
_PLACES_IN_BAYS = (
    "These places are the mean stays that fit into the bays if none is ever idle. People come in "
    "peaks, so expect fewer to be served."
)


def meaning_of_places(problem: Problem, category: Category | None) -> str:
    meaning = capacity_meaning(category)
    if not isinstance(problem.allocation, Bays):
        return meaning
    return f"{meaning} {_PLACES_IN_BAYS}" if category and category.hours else _PLACES_IN_BAYS


def bay_facts(
    data: InstanceData, query: Query, problem: Problem, unreached: Mask, control: Control
) -> dict[str, Any] | None:
    """`unreached` is by customer of `problem.by_totals()`."""
    if not isinstance(bays := problem.allocation, Bays):
        return None
    category = category_of(data, query)
    given = site_bays(data, category, existing_of(data, query, category))
    assert given is not None
    is_limited = problem.allowed & (bays.most < UNLIMITED)
    new, old = is_limited & ~problem.existing, is_limited & problem.existing
    facts = {
        "people": problem.headcount.people(int(problem.counts.sum())),
        "days": problem.headcount.days,
        "drawn": bays.are_drawn,
        "min_bays": int(bays.least[new].min()) if new.any() else None,
        "max_bays": int(bays.most[new].max()) if new.any() else None,
        "existing_bays": int(bays.built[old].sum()),
        "may_grow": int(np.count_nonzero(old & (bays.most > bays.built))),
        "unlimited_sites": int(np.count_nonzero(problem.allowed & ~is_limited)),
        "total_bays": bays.total,
    }
    if np.isnan(given.open[problem.allowed]).all():
        return facts | dict.fromkeys(("sites_timed", "visits", "visits_lost", "shut_out"))
    return facts | _lost_to_opening_hours(problem, unreached, control)


def _lost_to_opening_hours(problem: Problem, unreached: Mask, control: Control) -> dict[str, float]:
    """Visits are counted at sites spread evenly over the list. Those shut out are exact."""
    totals, usable, people = problem.by_totals(), usable_mask(problem), problem.headcount.people
    origin = problem.source.in_origin(np.arange(len(problem.counts), dtype=np.int32))
    row_origin = totals.source.in_origin(np.arange(len(totals.counts), dtype=np.int32))
    of_row = np.bincount(origin, problem.counts, row_origin.max() + 1)[row_origin]
    sites = where(usable)[:: max(1, -(-int(usable.sum()) // _MOST_SITES_TIMED))]
    visits, kept = (
        sum(int(counts[it.customer].sum()) for _, it in stream_columns(each, sites, control))
        for each, counts in ((totals, of_row), (problem, problem.counts))
    )
    shut_out = beyond(problem, usable, np.isin(origin, row_origin[~unreached]), control)
    return {
        "sites_timed": len(sites),
        "visits": people(visits),
        "visits_lost": people(visits - kept),
        "shut_out": people(int(problem.counts[shut_out].sum())),
    }
