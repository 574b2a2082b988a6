"""What a result says of bays: their sizes, and what happens first come, first served."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mitlp_opt.core.arrays import UNLIMITED, Indices
from mitlp_opt.core.figures import quantity
from mitlp_opt.problem.first_come import HOURS, FirstCome, first_come
from mitlp_opt.problem.problem import OPTIMAL_GAP, Problem, relative_gap
from mitlp_opt.problem.scorer import Score

Columns = dict[str, NDArray[Any]]
_SITE_COLUMNS = ("bays", "added_bays", "peak", "first_come", "turned_away")


class BayFigures(NamedTuple):
    """People are counted per day."""

    by_site: Columns  # in the order of the plan's sites
    by_hour: Columns
    first_come: float | None = None
    first_come_customers: float | None = None
    added: int | None = None

    @classmethod
    def empty(cls, has_bays: bool) -> "BayFigures":
        none = np.empty(0, np.int64)
        by_site = dict.fromkeys(_SITE_COLUMNS if has_bays else (), none)
        return cls(by_site, dict.fromkeys(("hour", "arriving", "count"), none))


def replay(problem: Problem, sites: Indices, score: Score, threads: int | None) -> FirstCome | None:
    """None without bays."""
    if score.site_bays is None:
        return None
    return first_come(problem, sites, score.site_bays, threads)


def bay_figures(problem: Problem, sites: Indices, score: Score, threads: int | None) -> BayFigures:
    if (found := replay(problem, sites, score, threads)) is None:
        return BayFigures.empty(has_bays=False)
    assert problem.bays and score.site_bays is not None and score.site_peak is not None
    people, added = problem.headcount.people, problem.bays.added(sites, score.site_bays)
    by_site = (
        score.site_bays,
        np.where(score.site_bays < UNLIMITED, added, UNLIMITED),
        score.site_peak,
        people(found.site_served),
        people(found.site_turned_away),
    )
    by_hour: Columns = {
        "hour": np.arange(HOURS),
        "arriving": people(found.hour_arriving),
        "count": people(found.hour_turned_away),
    }
    totals = people(found.served), people(found.people), int(added.sum())
    return BayFigures(dict(zip(_SITE_COLUMNS, by_site, strict=True)), by_hour, *totals)


def doubt_of_before(problem: Problem) -> list[str]:
    """A warning, if the seating of the existing facilities alone is not proved to be the best."""
    before, bound = problem.before, problem.before_bound
    if before is None or bound is None or before == bound:
        return []
    if problem.reported(before) is None:
        return ["`before` is not known: no seating was found for the existing facilities alone."]
    if (limit := problem.reported(bound)) is not None and relative_gap(
        before, bound
    ) <= OPTIMAL_GAP:
        return []
    side = "least" if problem.goal.seeks_least else "most"
    proved = "" if limit is None else f" It is proved to be at {side} {quantity(limit)}."
    return [
        "`before` is the best seating that was found for the existing facilities alone, so the "
        f"gain may be overstated.{proved} The gap allows for that."
    ]
