"""Whole customers and least loads: their rules, and the plain reasons why no plan keeps them."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from mitlp_opt.core.arrays import Counts, Indices, Mask, where
from mitlp_opt.core.control import Control
from mitlp_opt.core.findings import Finding
from mitlp_opt.core.names import counted, first_few
from mitlp_opt.problem.columns import Stops
from mitlp_opt.problem.feasibility import cannot_hold, in_people, not_everyone
from mitlp_opt.problem.problem import SPLIT, Allocation, Plan, Problem
from mitlp_opt.problem.scorer import BrokenPlan
from mitlp_opt.problem.store import stream_columns


@dataclass(frozen=True)
class Loads(Allocation):
    """By site, the least that it serves if it is open. Customers may be split."""

    stated: Counts
    least: Counts  # the same, but 0 at a facility that cannot close

    name, words = "whole", "`min_load`"
    # Customers who are merged would have to stay together, and a facility that has room for
    # everyone in its reach may take people whom another site needs.
    reductions = frozenset({"narrow"})
    is_search = limits_sites = can_always_fill = True
    is_whole: ClassVar[bool] = False

    def beside(self, fixed: Mask) -> "Loads":
        return replace(self, least=self.stated * ~fixed)

    def with_last_site(self) -> "Loads":
        return replace(self, stated=np.append(self.stated, 0), least=np.append(self.least, 0))

    def verify(self, problem: Problem, plan: Plan, stops: Stops | None) -> tuple[None, None]:
        if (
            self.is_whole
            and (plan.assignment.amount != problem.counts[plan.assignment.customer]).any()
        ):
            raise BrokenPlan("the plan splits a customer")
        if reason := self.underused(problem, plan):
            raise BrokenPlan(f"the plan breaks a least load: {reason}")
        return None, None

    def underused(self, problem: Problem, plan: Plan) -> Finding | None:
        load = np.bincount(plan.assignment.site, plan.assignment.amount, len(self.least))
        if not len(short := plan.sites[load[plan.sites] < self.least[plan.sites]]):
            return None
        return Finding(
            "under_min_load",
            "{fails}: no assignment was found that gives enough people to {names}",
            fails=cannot_hold("min_load"),
            names=_named(problem, short),
        )

    def demands(self) -> dict[str, str]:
        whole = {"whole": "keeps each customer whole"} if self.is_whole else {}
        return whole | ({"min_load": "gives each site its least load"} if self.least.any() else {})

    def why_infeasible(self, problem: Problem, control: Control) -> Finding | None:
        """Subtler cases are left to the search."""
        return _too_few_people(problem, self.least, control) or (
            _too_large(problem, control) if self.is_whole and problem.serve_all else None
        )


@dataclass(frozen=True)
class Whole(Loads):
    """All of a customer's count goes to one site, or none of it is served."""

    words = "`whole`"
    is_whole = True


def loads_in(problem: Problem) -> Loads:
    assert isinstance(problem.allocation, Loads)
    return problem.allocation


def when_split(problem: Problem) -> Problem:
    """The relaxation in which customers may be split, and no site has a least load."""
    return replace(problem, allocation=SPLIT)


def _named(problem: Problem, sites: Indices) -> str:
    return first_few([repr(it) for it in problem.site_ids[sites[:5]]], len(sites))


def _too_large(problem: Problem, control: Control) -> Finding | None:
    """A customer with more people than any site in their reach can hold."""
    sites = where(problem.allowed)
    doubtful = where(problem.counts > problem.capacity[sites].min(initial=0))
    room = np.zeros(len(problem.counts), np.int64)
    sites = sites[np.argsort(-problem.capacity[sites], kind="stable")][
        : len(sites) * bool(len(doubtful))
    ]
    for chunk, columns in stream_columns(problem, sites, control):
        np.maximum.at(room, columns.customer, np.repeat(problem.capacity[chunk], columns.lengths))
        if room[doubtful].all():
            break
    if not len(large := doubtful[problem.counts[doubtful] > room[doubtful]]):
        return None
    first = large[problem.counts[large].argmax()]
    return Finding(
        "customer_too_large",
        "{fails} whole: customer {name!r} has {people} people, and the largest site that can "
        "serve it holds {room}{others}",
        "{fails} whole: some customers have more people than any site in their reach holds",
        fails=not_everyone(problem),
        private={
            "name": problem.customer_ids[first],
            "people": in_people(problem, int(problem.counts[first])),
            "room": in_people(problem, int(room[first])),
            "others": f", and {len(large) - 1:,} more cannot fit either" * (len(large) > 1),
        },
    )


def _too_few_people(problem: Problem, least: Counts, control: Control) -> Finding | None:
    """For the sites that must open, alone or together."""
    required, people = where(problem.required), int(problem.counts.sum())
    for chunk, columns in stream_columns(problem, required[least[required] > 0], control):
        for place, site in enumerate(chunk):
            near = int(problem.counts[columns.column(place)[0]].sum())
            if (most := min(near, int(problem.capacity[site]))) < least[site]:
                return Finding(
                    "min_load_out_of_reach",
                    "{fails}: the site {name!r} must serve {least} people, and {cause} {most}",
                    fails=cannot_hold("min_load"),
                    name=problem.site_ids[site],
                    least=in_people(problem, int(least[site])),
                    cause="those in its reach are" if most == near else "its capacity is",
                    most=in_people(problem, most),
                )
    others = np.sort(least[problem.allowed & ~problem.required])
    more = others[: max(0, problem.still_needed(len(required)))]
    if (needed := sum(np.append(least[required], more).tolist())) <= people:
        return None
    return Finding(
        "min_loads_too_high",
        "{fails}: {sites} must serve at least {needed} people in all, and there are {people}",
        fails=cannot_hold("min_load"),
        sites=counted(len(required) + len(more), "open site"),
        needed=in_people(problem, needed),
        people=in_people(problem, people),
    )
