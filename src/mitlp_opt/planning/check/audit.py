"""`check`, and what it returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Unpack, cast

import numpy as np

from mitlp_opt.city.city import City
from mitlp_opt.core.arrays import UNLIMITED
from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding
from mitlp_opt.demand.build import build_problem, category_of, goal_of, question_warnings
from mitlp_opt.demand.paper.people import category_index
from mitlp_opt.instance.data import FROM_CATEGORY, InstanceData, Values
from mitlp_opt.instance.query import Query, has_size
from mitlp_opt.instance.settings import BUILT_IN_CATEGORIES, Category
from mitlp_opt.planning.check import findings as intake
from mitlp_opt.planning.check.bays import bay_facts, meaning_of_places
from mitlp_opt.planning.check.findings import island_sheets
from mitlp_opt.planning.check.reach import goal_facts, out_of_reach, unreachable_customers
from mitlp_opt.planning.check.wording import summarise
from mitlp_opt.planning.keywords import ModelKeywords, run_from, with_keywords
from mitlp_opt.planning.load import Source, data_of, query_of
from mitlp_opt.problem.columns import Outline
from mitlp_opt.problem.feasibility import most_places, why_infeasible
from mitlp_opt.problem.goals import GOALS, GoalName, Median
from mitlp_opt.problem.problem import Problem
from mitlp_opt.problem.store import ColumnStore
from mitlp_opt.results.notices import count_ties, notices
from mitlp_opt.results.tabulated import Sheet, Tabulated

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, kw_only=True)
class Audit(Tabulated):
    """The facts of an instance. One that does not apply, or lacks a category or k, is None.

    Attributes:
        sizes: The numbers of sites, customers and the like.
        coordinates: How the positions were understood.
        trip_snaps: How far the trips' ends lie from the roads.
        point_snaps: The same for demand points.
        site_snaps: The same for sites.
        goal: What the goal can reach.
        bays: The bays beside the demand for them.
        category: The facts of the kind of facility.
        load: The demand beside the sites' capacity.
        ties: How many sites are worth the same.
    """

    description: str
    sizes: Mapping[str, float]
    coordinates: Mapping[str, Any] | None
    trip_snaps: Mapping[str, Any] | None
    point_snaps: Mapping[str, Any] | None
    site_snaps: Mapping[str, Any] | None
    goal: Mapping[str, Any] | None
    bays: Mapping[str, Any] | None
    category: Mapping[str, Any] | None
    load: Mapping[str, Any] | None
    ties: Mapping[str, int] | None

    @property
    def summary(self) -> dict[str, list[str]]:
        """The findings in words, by topic."""
        return self._findings(personal=True)

    @property
    def left_out(self) -> "pd.DataFrame":
        """Every trip that could not be used, and why."""
        return self._frame("left_out")

    @property
    def unreachable(self) -> "pd.DataFrame":
        """Every customer whom no site can serve, and why."""
        return self._frame("unreachable")

    @property
    def islands(self) -> "pd.DataFrame":
        """The strongly connected pieces other than the main one, largest first."""
        return self._frame("islands")

    @property
    def island_sites(self) -> "pd.DataFrame":
        """The sites on those pieces."""
        return self._frame("island_sites")

    @property
    def island_trips(self) -> "pd.DataFrame":
        """The trips on those pieces."""
        return self._frame("island_trips")

    def _findings(self, personal: bool) -> dict[str, list[str]]:
        tables = {name: sheet.rows for name, sheet in self._sheets.items()}
        return summarise(vars(self) | tables, personal)

    def _shown(self) -> Iterator[str | Sheet]:
        findings = self._findings(personal=False)
        yield Sheet.of(topic=list(findings), finding=[" ".join(it) for it in findings.values()])


@with_keywords()
def check(instance: Source, k: int | None = None, **keywords: Unpack[ModelKeywords]) -> Audit:
    """Audit an instance without solving it.

    What needs a goal, a category or a k is left out without one.

    Returns:
        Its sizes, what was left out, who is out of reach, and warnings.

    Raises:
        InputError: The instance or an argument is invalid. A fault in the instance's own query is
            only a warning.
    """
    run = run_from(keywords)
    data = data_of(instance, run)
    query = query_of(data, keywords, k)
    warnings = list(data.warnings)
    with run.control() as control:
        try:
            problem = _problem(data, query, control)
        except InputError as fault:
            if query != data.query:
                raise
            warnings.append(
                Finding(
                    "query_left_aside",
                    "The query cannot be solved as it is, and is left aside: {fault}",
                    "The question stored with the data cannot be solved, and is left aside.",
                    private={"fault": str(fault)},
                )
            )
            query = Query()
            problem = _problem(data, query, control)
        has_goal = GOALS[query.goal].is_by_travel
        lacks_goal = problem.goal.is_by_travel and not has_goal
        kind = None
        if query.category is not None:
            kind = category_of(data, replace(query, goal=cast(GoalName, problem.goal.name)))
        has_values = not lacks_goal and (has_goal or kind is not None or _is_values(data))
        has_k = has_size(query) and (query.k is not None or not problem.goal.finds_k)
        totals, ties = problem.by_totals(), None
        if has_values:
            warnings += question_warnings(data, query)
        if has_values and has_size(query):
            if not has_goal and not problem.allocation.is_timed:
                store = ColumnStore(problem, control)
                ties = count_ties(problem, Outline(store.columns, store.rest), control)
            warnings += notices(problem, ties, kind)
            if reason := why_infeasible(problem, control):
                warnings.append(Finding("no_plan", "There is no plan: {reason}.", reason=reason))
        has_capacity = has_values or (data.sites.capacity != FROM_CATEGORY).all()
        control.report("auditing")
        record, unreached = intake.trip_record(data), out_of_reach(data, totals, control)
        sheets = {
            "left_out": intake.trips_left_out(record),
            "unreachable": unreachable_customers(data, totals, unreached),
            **island_sheets(data),
        }
        return Audit(
            instance=data.name,
            synthetic=data.synthetic,
            description=data.description,
            sizes=intake.sizes(data, record),
            coordinates=intake.coordinates(data),
            trip_snaps=intake.trip_snaps(record),
            point_snaps=intake.point_snaps(data),
            site_snaps=intake.site_snaps(data),
            goal=goal_facts(problem, unreached, has_goal, control),
            bays=bay_facts(data, query, problem, unreached, control) if has_values else None,
            category=_category_facts(data, kind, problem),
            load=_load(problem, has_k, kind) if has_capacity else None,
            ties=None if ties is None else ties._asdict(),
            seconds=control.seconds,
            warnings=tuple(dict.fromkeys(warnings)),
            _sheets=sheets,
        )


def _problem(data: InstanceData, query: Query, control: Control) -> Problem:
    """With stand-ins for a missing goal, category or k. None of them puts anyone out of reach."""
    if not GOALS[query.goal].is_by_travel and not _suits_the_paper(data):
        query = replace(query, goal=cast(GoalName, Median.name), existing=False)
    if (
        not GOALS[query.goal].is_by_travel
        and query.category is None
        and isinstance(data.content, City)
    ):
        query = replace(query, category=BUILT_IN_CATEGORIES[0].name)
        own = data.sites.capacity
        capacity = np.where(own == FROM_CATEGORY, UNLIMITED, own)
        data = replace(data, sites=replace(data.sites, capacity=capacity))
    if not has_size(query):
        query = replace(query, max_k=len(data.sites.ids))
    # Nothing here depends on the scale of detours, and observing it takes every site's column.
    data = replace(data, settings=replace(data.settings, detour_scale="reach"))
    return build_problem(data, query, control)


def _is_values(data: InstanceData) -> bool:
    return isinstance(data.content, Values)


def _suits_the_paper(data: InstanceData) -> bool:
    try:
        goal_of(data, Query())
    except InputError:
        return False
    return True


def _category_facts(
    data: InstanceData, category: Category | None, problem: Problem
) -> dict[str, Any] | None:
    city = data.content
    if category is None:
        return None
    if problem.goal.is_by_travel or not isinstance(city, City):
        return vars(category) | {"rivals": None, "checkins": None}
    index = category_index(city, category)
    return vars(category) | {
        "rivals": int(np.count_nonzero(city.facilities.category == index)),
        "checkins": round(float(city.checkins.total[city.checkins.category == index].sum())),
    }


def _load(problem: Problem, has_k: bool, category: Category | None) -> dict[str, Any]:
    """The existing facilities add to the places, and are not counted among the sites."""
    meaning = meaning_of_places(problem, category)
    problem = problem.by_totals()
    people, in_people = int(problem.counts.sum()), problem.headcount.people
    places = most_places(problem.capacity, problem.k, problem.required, problem.allowed)
    is_known = has_k and places < UNLIMITED
    largest_first = np.sort(problem.capacity[problem.allowed & ~problem.existing])[::-1]
    standing = problem.capacity[problem.existing].sum(dtype=float)
    needed = int(np.searchsorted(np.cumsum(np.append(standing, largest_first)), people))
    return {
        "k": problem.new_k if has_k else None,
        "places": in_people(places) if is_known else None,
        "customers": in_people(people),
        "load": places / people if is_known else None,
        "sites_for_everyone": needed if needed <= len(largest_first) else None,
        "is_limited": bool((problem.capacity[problem.allowed] < UNLIMITED).any()),
        "meaning": meaning,
    }
