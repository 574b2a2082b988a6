"""All that results say of bays: their sizes, and what happens first come, first served.

Where there are no bays, each function here adds nothing, so its callers need not ask.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from mitlp_opt.city.city import DAY
from mitlp_opt.core.arrays import UNLIMITED, Counts, Indices
from mitlp_opt.core.figures import Figure, out_of, people_gained, quantity, with_unit
from mitlp_opt.core.findings import Finding
from mitlp_opt.core.names import counted
from mitlp_opt.instance.settings import Category
from mitlp_opt.problem.bays import Bays, bays_in
from mitlp_opt.problem.first_come import HOURS, FirstCome, first_come
from mitlp_opt.problem.problem import OPTIMAL_GAP, Problem, relative_gap
from mitlp_opt.problem.scorer import Score
from mitlp_opt.results.facts import Summary

Columns = dict[str, NDArray[Any]]
_SITE_COLUMNS = ("bays", "added_bays", "peak", "first_come", "turned_away")
EXPLAINED_COLUMNS = ("bays", "first_come", "turned_away", "forced_first_come")
BEFORE_UNKNOWN = Finding(
    "before_unknown",
    "`before` is not known: the existing facilities alone were not assigned in time.",
    "What the existing facilities can serve alone is not known.",
)
_FIRST_COME = "First come, first served"
_TERMS = {
    "Bays": "How many people can be at a site at one moment. Nobody waits for one.",
    _FIRST_COME: (
        "People choose in the order in which they set out. Each is taken to know where a bay will "
        "be free for their whole stay, and goes to the nearest such site. Without that knowledge, "
        "fewer may be served."
    ),
    "First choice full": "Their nearest site has no room, so they go further or are turned away.",
    "Turned away": "They have a site within reach, but first come, first served find no room.",
    "At best": "If someone who knew the whole day in advance sent each person to a site.",
}


class BayFigures(NamedTuple):
    """People are counted per day."""

    by_site: Columns  # in the order of the plan's sites
    by_hour: Columns
    site_served_before: Counts | None = None  # like `by_site`, and in the problem's units
    first_come: float | None = None
    first_come_customers: float | None = None
    first_choice_full: float | None = None
    added: int | None = None
    exist: bool = False
    period: float = DAY
    are_drawn: bool = False

    @classmethod
    def empty(cls, exist: bool, problem: Problem | None = None) -> "BayFigures":
        """With no plan."""
        none = np.empty(0, np.int64)
        by_site = dict.fromkeys(_SITE_COLUMNS if exist else (), none)
        figures = cls(by_site, dict.fromkeys(("hour", "arriving", "count"), none), exist=exist)
        if problem is None or not isinstance(bays := problem.allocation, Bays):
            return figures
        return figures._replace(period=bays.period, are_drawn=bays.are_drawn)

    def visitors(self, amount: Counts) -> Counts | None:
        """The whole people of each row of an assignment, where a row is a visit on one day."""
        return amount if self.exist else None


class _Answer(Protocol):
    @property
    def has_bays(self) -> bool: ...

    @property
    def days(self) -> int: ...


def has_bays(problem: Problem | None) -> bool:
    return problem is not None and isinstance(problem.allocation, Bays)


def plan_columns(results: Iterable[_Answer]) -> tuple[str, ...]:
    """Those that a table of plans gains."""
    columns = "first_come", "first_come_customers", "turned_away", "added_bays"
    return columns * any(result.has_bays for result in results)


def unexplained_columns(result: _Answer) -> list[str]:
    """Those that an explanation leaves out."""
    return [] if result.has_bays else [*EXPLAINED_COLUMNS]


def study_columns(result: _Answer) -> tuple[str, ...]:
    return ("before_bound", "first_come") * result.has_bays


def days_in_assignments(result: _Answer) -> int:
    """How many days the counts of its assignments add up."""
    return result.days if result.has_bays else 1


def difference_in_bays(a: _Answer, b: _Answer) -> str:
    """Empty if there is none."""
    if a.has_bays == b.has_bays:
        return ""
    return f"bays hold at every moment only in {'A' if a.has_bays else 'B'}"


def lifts_capacity(summary: Summary, category: Category) -> bool:
    """A built-in capacity does not apply beside bays."""
    return category.has_built_in_capacity and summary.has_bays


def replay(problem: Problem, sites: Indices, score: Score, threads: int | None) -> FirstCome | None:
    """None without bays."""
    if score.site_bays is None:
        return None
    return first_come(problem, sites, score.site_bays, threads)


def bay_figures(problem: Problem, sites: Indices, score: Score, threads: int | None) -> BayFigures:
    if (found := replay(problem, sites, score, threads)) is None:
        return BayFigures.empty(exist=False)
    assert score.site_bays is not None and score.site_peak is not None
    people, bays = problem.headcount.people, bays_in(problem)
    added = bays.added(sites, score.site_bays)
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
    totals = people(found.served), people(found.people), people(found.first_choice_full)
    columns = dict(zip(_SITE_COLUMNS, by_site, strict=True))
    return BayFigures(
        columns,
        by_hour,
        found.site_served_before,
        *totals,
        int(added.sum()),
        True,
        bays.period,
        bays.are_drawn,
    )


def doubt_of_before(problem: Problem) -> list[Finding]:
    """A warning, if the seating of the existing facilities alone is not proved to be the best."""
    before, _, bound = problem.today or (None, None, None)
    if before is None or bound is None or before == bound:
        return []
    if problem.reported(before) is None:
        return [BEFORE_UNKNOWN]
    if (limit := problem.reported(bound)) is not None and relative_gap(
        before, bound
    ) <= OPTIMAL_GAP:
        return []
    side = "least" if problem.goal.seeks_least else "most"
    proved = "" if limit is None else f" It is proved to be at {side} {quantity(limit)}."
    return [
        Finding(
            "before_unproved",
            "`before` is the best seating that was found for the existing facilities alone, so the "
            "gain may be overstated.{proved} The gap allows for that.",
            "The existing facilities may be able to serve more, so the gain may be smaller.",
            proved=proved,
        )
    ]


def at_best(summary: Summary) -> str:
    """To follow a figure of the plan's own seating."""
    return ", at best" * summary.has_bays


def scope_of_proof(summary: Summary) -> str:
    return " This is about the best case." * summary.has_bays


def headline(summary: Summary, best_case: str) -> str:
    """It leads with first come, first served, since nobody has the foresight of the best case."""
    if (served := summary.first_come) is None:
        return best_case
    goal, days, before = summary.goal, summary.days, summary.first_come_before
    part = f"{quantity(served)} of {quantity(summary.first_come_customers or 0)}"
    text = f"serves {with_unit(part, 'people', days)} first come, first served"
    if before is not None and not summary.is_assessment:
        text = f"{people_gained(served - before, days)} first come, first served"
        text += f" ({part}, against {quantity(before)} today)"
    if not goal.is_by_travel:
        best_case = f"serves {quantity(summary.served)} and {best_case}"
    # Each gain is over a today of its own, so that at best may be the smaller one.
    both = ""
    if summary.served_before is not None and not (goal.needs_everyone or summary.is_assessment):
        both = f" ({quantity(summary.served)}, against {quantity(summary.served_before)})"
    return f"{text}; at best{both} it {best_case}"


def first_come_figures(summary: Summary) -> Iterator[Figure]:
    if (served := summary.first_come) is not None:
        whole = out_of(served, summary.first_come_customers or 0, summary.days)
        whole += ", on days that the plan has not seen" * summary.drawn
        yield Figure("first come", _FIRST_COME, served, whole, before=summary.first_come_before)


def other_figures(summary: Summary) -> Iterator[Figure]:
    if (full := summary.first_choice_full) is not None:
        whole = out_of(full, summary.first_come_customers or 0, summary.days)
        yield Figure("first choice full", "First choice full", full, whole)
    if (added := summary.added_bays) is not None:
        most = summary.query.total_bays
        whole = "added" + ("" if most is None else f", of at most {most:,}")
        yield Figure("bays", "Bays" if added else None, added, whole)


def terms(summary: Summary) -> dict[str, str]:
    """The meanings of the words that bays bring."""
    days = (
        f"The data gives average demand, so {counted(summary.days, 'day')} of whole people were "
        "drawn from it at random. First come, first served is tried on other such days, both "
        "today and with the plan."
    )
    return (_TERMS if summary.has_bays else {}) | ({"Days": days} if summary.drawn else {})


def assumption(summary: Summary) -> str:
    """What must be said beside the figures, where there is no room for all of `terms`."""
    return "" if summary.first_come is None else f"{_FIRST_COME}: p{_TERMS[_FIRST_COME][1:]}"
