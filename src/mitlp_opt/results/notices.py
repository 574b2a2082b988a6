"""Notices that a problem says little, or that a plan rests on something the user may not expect."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from mitlp_opt.core.arrays import UNLIMITED, Counts, Floats, Indices, where
from mitlp_opt.core.control import Control, Start, Stopped, spans
from mitlp_opt.core.figures import quantity
from mitlp_opt.core.findings import Finding
from mitlp_opt.core.names import counted, first_few
from mitlp_opt.demand.values import ValueSource
from mitlp_opt.instance.data import FROM_CATEGORY, InstanceData
from mitlp_opt.instance.query import Query
from mitlp_opt.instance.settings import Category
from mitlp_opt.problem.columns import Outline, PairSource, VisitTimes, WrappedSource
from mitlp_opt.problem.feasibility import most_places
from mitlp_opt.problem.problem import Plan, Problem
from mitlp_opt.problem.scorer import Score

SLIVER = 0.1  # of the customers
FEWEST_CUSTOMERS = 100  # a smaller instance is read at a glance
NEAR_TIE = 0.01  # of a site's value
FEWEST_TIED, TIED_A_CHOICE = 50, 5
UNCHECKED_SITES = Finding(
    "unchecked_sites",
    "No sites were listed, so these are road positions which nobody has checked. One may lie "
    "where nothing can be built, as in a park.",
)
_SITES_A_CHUNK = 8192
_FEW_SITES = 1000


class Ties(NamedTuple):
    """At least `tied` free sites are worth, alone, nearly as much as the `choices`-th best."""

    tied: int
    free: int  # neither required nor excluded
    choices: int  # k, less the required sites

    @property
    def are_many(self) -> bool:
        return self.tied >= max(FEWEST_TIED, TIED_A_CHOICE * self.choices)


def count_ties(problem: Problem, outline: Outline, control: Control) -> Ties | None:
    """From the outline alone: a site counts only if its known pairs prove that it ties.

    None where a site's value alone means nothing.
    """
    from mitlp_opt.methods.exact.pricing import GainBuffer, PriceGroups, Subproblem, bound_worths

    free, choices = where(problem.allowed & ~problem.required), _choices(problem)
    if problem.serve_all or not 0 < choices <= len(free):
        return None
    counts, people = problem.counts, int(problem.counts.sum())
    last_gain, no_price = np.zeros(len(problem.capacity)), np.zeros(len(counts))
    capacity = np.minimum(problem.capacity, people)
    subproblem = Subproblem(outline.columns, capacity, problem.bonus, last_gain, counts)

    def worths(sites: Indices, unseen: int) -> Floats:
        """If so many more customers were at the ceiling on each site's missing pairs."""
        others = PriceGroups(np.zeros(1), np.array([unseen]))
        others = others if unseen else PriceGroups(np.empty(0), np.empty(0, np.int64))
        worth = np.empty(len(sites))

        def fill(span: slice) -> None:
            buffer = GainBuffer.empty(len(counts) + 1)
            chunk = sites[span]
            bound_worths(
                subproblem, outline.rest, no_price, others, chunk, True, buffer, worth[span]
            )

        list(control.map(fill, spans(len(sites), _SITES_A_CHUNK)))
        return worth

    most = worths(free, people)
    mark = float(np.partition(most, -choices)[-choices])
    if mark <= 0:
        return None
    hopeful = free[most >= (1 - NEAR_TIE) * mark]
    doubtful = hopeful[outline.rest[hopeful] >= last_gain[hopeful]]
    short = np.count_nonzero(worths(doubtful, 0) < (1 - NEAR_TIE) * mark)
    return Ties(len(hopeful) - int(short), len(free), choices)


class TieWatch(WrappedSource):
    """A source that counts ties on the first outline that a method asks of it.

    So no large outline is made for the count, and its time falls within the method's limit.
    Other threads do it while the method goes on, since much of a search uses only one.
    """

    def __init__(self, problem: Problem, start: Start) -> None:
        super().__init__(problem.source)
        self._watched, self._start = problem, start
        self._count: Callable[[], Ties | None] = lambda: None
        free = int(np.count_nonzero(problem.allowed & ~problem.required))
        is_a_score = not problem.goal.is_by_travel  # ties in people are plain to see
        is_a_score &= not problem.allocation.is_timed  # or a site's worth depends on times too
        is_a_score &= not problem.serve_all  # or no site is worth anything alone
        self._is_due = is_a_score and Ties(free, free, _choices(problem)).are_many

    def problem(self) -> Problem:
        """The problem to hand to the method."""
        return replace(self._watched, source=self) if self._is_due else self._watched

    def visit_times(self) -> VisitTimes | None:
        return self._source.visit_times()

    def pair_source(self) -> PairSource | None:
        return self._source.pair_source()

    def ties(self, control: Control) -> Ties | None:
        """They are counted now, if the method needed no outline and one is quickly made."""
        is_quick = isinstance(self._source, ValueSource) or len(self._watched.bonus) <= _FEW_SITES
        with suppress(Stopped, KeyboardInterrupt):
            if self._is_due and is_quick:
                self.outline(control)
            return self._count()
        return None

    def outline(self, control: Control) -> Outline:
        return self._counted(self._source.outline(control), control)

    def short_outline(self, most: Counts, control: Control) -> Outline:
        return self._counted(self._source.short_outline(most, control), control)

    def _counted(self, outline: Outline, control: Control) -> Outline:
        if self._is_due:
            self._is_due = False
            self._count = cache(self._start(partial(count_ties, self._watched, outline, control)))
            if control.threads == 1:  # afterwards there may be no time left
                self._count()
        return outline


def notices(problem: Problem, ties: Ties | None, category: Category | None) -> list[Finding]:
    """The first of them also says what capacity means."""
    places = most_places(problem.capacity, problem.k, problem.required, problem.allowed)
    people, found = int(problem.counts.sum()), []
    in_people = problem.headcount.people
    meaning = (
        f" {capacity_meaning(category)}"
        if places < UNLIMITED and not problem.allocation.is_timed
        else ""
    )
    if in_people(people) >= FEWEST_CUSTOMERS and places < SLIVER * people:
        found.append(
            Finding(
                "few_can_be_served",
                "{sites}{beside} can serve at most {places} of the {people} customers "
                "({share:.2g}%), so a plan rests on the few who suit its sites best.{meaning}",
                "{sites}{beside} can serve at most {places} of the {people} customers "
                "({share:.2g}%), so a plan rests on the few who suit its sites best.",
                sites=counted(problem.new_k, "site"),
                beside=" with the existing facilities" if problem.existing_count else "",
                places=quantity(in_people(places)),
                people=quantity(in_people(people)),
                share=100 * places / people,
                meaning=meaning,
            )
        )
    if ties is not None and ties.are_many:
        found.append(
            Finding(
                "many_ties",
                "Many sites nearly tie: {ties}. `alternatives` shows what other plans "
                "would lose.{meaning}",
                "Many candidates are nearly as good as those chosen, so other plans may "
                "come close.",
                ties=tie_text(ties),
                meaning="" if found else meaning,
            )
        )
    return found


def plan_notices(
    data: InstanceData, query: Query, problem: Problem, plan: Plan, score: Score
) -> list[Finding]:
    """Under a goal in travel: new sites that serve nobody, and capacities that may surprise."""
    if not problem.goal.is_by_travel:
        return []
    found = []
    if len(idle := np.sort(problem.new_sites(plan.sites[score.site_served == 0]))):
        names = first_few([repr(name) for name in problem.site_ids[idle[:5]]], len(idle))
        verb = "serves" if len(idle) == 1 else "serve"
        found.append(
            Finding(
                "idle_sites",
                "{sites} {verb} nobody: {names}.",
                "{sites} would serve nobody.",
                sites=counted(len(idle), "new site"),
                verb=verb,
                private={"names": names},  # an id may be that of a home
            )
        )
    own = [each for each in data.categories.values() if not each.has_built_in_capacity]
    if query.category is None:
        limited = [each.name for each in own if each.capacity < UNLIMITED]
        if with_bays := [each.name for each in own if each.bays or each.max_bays or each.open]:
            found.append(_without_category(f"the bays of {first_few(with_bays)} do"))
        if limited and (data.sites.capacity == FROM_CATEGORY).any():
            found.append(_without_category(f"the capacity of {first_few(limited)} does"))
    return found


def _without_category(limit: str) -> Finding:
    return Finding(
        "no_category",
        "No `category` is named, so {limit} not apply.",
        "Sites are taken to have no limit but their own.",
        limit=limit,
    )


def unchecked_sites(data: InstanceData) -> list[Finding]:
    """The warning for whatever shows chosen sites, if every node was a candidate."""
    return [UNCHECKED_SITES] if data.sites.are_nodes and not data.synthetic else []


def tie_text(ties: Ties) -> str:
    tied, free, choices = ties
    last = 0 if 10 < choices % 100 < 14 else choices % 10
    ending = {1: "st", 2: "nd", 3: "rd"}.get(last, "th")
    mark = "the best" if choices == 1 else f"the {choices:,}{ending} best"
    return (
        f"as the only open site, at least {tied:,} of {free:,} candidates would each be worth "
        f"{1 - NEAR_TIE:.0%} or more of {mark}"
    )


def capacity_meaning(category: Category | None) -> str:
    if category is None:
        return "Capacity counts the customers that a site serves in all, not at one moment."
    meaning = (
        "Capacity counts the customers that a site serves over the whole period that the trips "
        "cover, or on each day where dates count. `bays` limit how many are there at one moment."
    )
    if category.bays is None or category.hours is None:
        return meaning
    return (
        f"{meaning} Here `bays` ({category.bays:,}), `hours` ({category.hours:g}) and a stay of "
        f"{category.stay_mean:g} minutes make a capacity of {category.capacity:,}."
    )


def _choices(problem: Problem) -> int:
    return problem.k - int(problem.required.sum())
