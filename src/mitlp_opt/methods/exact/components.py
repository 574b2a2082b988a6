"""A residual that falls into components, each of which is searched on its own.

Branching would multiply the components' trees. They are tied only by the number of open sites, so
each has a bound and a best plan for every number, and a dynamic programme shares the sites out.
Only the numbers in the sharing with the highest bound are searched.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, Mask, where
from mitlp_opt.core.control import Control, InnerControl
from mitlp_opt.core.jit import inner, kernel
from mitlp_opt.demand.values import ValueSource
from mitlp_opt.methods.exact.node import Node
from mitlp_opt.methods.exact.plans import Plans
from mitlp_opt.methods.exact.pricing import Pricer
from mitlp_opt.methods.exact.residual import Residual
from mitlp_opt.problem.problem import Problem

_SETTLED_SHARE = 0.05  # a site this near to open or closed leaves nothing to branch on
_MOST_DOUBT_IN_ONE = 0.8  # of all; beyond it, splitting repeats the one search that matters
_FIRST_STEPS = 16
_MOST_ENUMERATED = 130  # choices of sites
_LARGEST_TABLE = 20_000_000  # of the dynamic programme


class Searcher(Protocol):
    plans: Plans

    @property
    def bound(self) -> float: ...

    def steps(self) -> Iterator[None]: ...


class _Progress(NamedTuple):
    """The search of one component with one number of open sites."""

    search: Searcher
    steps: Iterator[None]
    turns: Iterator[int]  # how many steps it gets in each turn


class Component:
    """`upper` and `lower` enclose its optimum, by the number of its free sites that open.

    Site 0 of `problem` stands for the open sites that have room for everyone. They tie no
    customers together, so all components share them. `sites` are the others, forced ones first.
    """

    def __init__(self, problem: Problem, sites: Indices, price: Floats, control: Control) -> None:
        self._problem, self._sites, self._control = problem, sites, control
        self._forced = forced = int(problem.required.sum())
        self._pricer = Pricer(problem, control)
        everywhere = where(problem.allowed)
        self._worth = self._pricer.worths(everywhere, price, len(everywhere))
        self._priced = float(price @ problem.counts)
        self.upper = self._priced + _best_sums(self._worth, forced)
        self._least_room = int(problem.counts.sum()) * problem.serve_all
        self.upper[_best_sums(self._pricer.capacity, forced) < self._least_room] = -np.inf
        self.lower = np.full(len(self.upper), -np.inf)
        self._chosen: dict[int, Indices] = {}
        self._started: dict[int, _Progress] = {}
        self._finished: set[int] = set()

    def sites(self, number: int) -> Indices:
        """Those of the best plan with `number` free sites, by their place in the whole problem."""
        chosen = self._chosen[number]
        return self._sites[chosen[chosen > 0] - 1]

    def advance(self, number: int, start: Callable[[Problem, Control], Searcher]) -> bool:
        """Search on, for twice as long as last time. Returns False if nothing was left to do."""
        if number in self._finished:
            return False
        problem = replace(self._problem, k=self._forced + number)
        control = InnerControl(self._control)
        if math.comb(len(self.upper) - 1, number) <= _MOST_ENUMERATED:
            plans = self._enumerated(problem, number, control)
            self.upper[number] = plans.best.value if plans.best else -np.inf
            self._finished.add(number)
        else:
            if number not in self._started:
                search = start(problem, control)
                doubling = (_FIRST_STEPS << turn for turn in itertools.count())
                self._started[number] = _Progress(search, search.steps(), doubling)
            search, steps, turns = self._started[number]
            plans, allowed = search.plans, next(turns)
            if sum(1 for _ in itertools.islice(steps, allowed)) < allowed:
                self._finished.add(number)
                del self._started[number]
            is_empty = number in self._finished and plans.best is None
            self.upper[number] = -np.inf if is_empty else min(self.upper[number], search.bound)
        if plans.best:
            self.lower[number], self._chosen[number] = plans.best.value, plans.best.sites
        return True

    def _enumerated(self, problem: Problem, number: int, control: Control) -> Plans:
        """A few choices cost less to assign than to bound."""
        plans, forced = Plans(problem, self._pricer, control), range(self._forced)
        free = itertools.combinations(range(self._forced, len(self._worth)), number)
        choices = np.array([(*forced, *choice) for choice in free], np.int32)
        choices = choices[self._pricer.capacity[choices].sum(axis=1) >= self._least_room]
        bounds = self._priced + self._worth[choices].sum(axis=1)
        for place in np.argsort(-bounds, kind="stable"):
            if plans.best is None or bounds[place] > plans.best.value:
                plans.evaluate(choices[place])
        return plans


def _best_sums(by_site: Floats | Counts, forced: int) -> Floats:
    """The sum over the forced sites and the best 0, 1, 2 and so on of the others."""
    sums = np.cumsum(
        np.append(by_site[:forced].sum(), np.sort(by_site[forced:])[::-1]), dtype=float
    )
    return np.asarray(sums)


class Components:
    """The components of a residual, and the sites that they share."""

    def __init__(
        self, problem: Problem, node: Node, residual: Residual, group: Indices, control: Control
    ) -> None:
        """`group` numbers the component of each site of the residual, and then of each customer."""
        sites, forced, columns = residual.sites, residual.forced, residual.columns
        site_group, customer_group = group[: len(sites)], group[len(sites) :]
        is_shared = _is_shared(problem, residual)
        self._shared = sites[is_shared]
        self._bonus = float(problem.bonus[self._shared].sum())
        self._fewest, self._most = max(0, node.fewest - forced), node.most - forced
        fallback, shared = np.full(len(problem.counts), -np.inf), columns.take(where(is_shared))
        np.maximum.at(fallback, shared.customer, shared.value)
        self._parts = []
        for label in np.unique(group).tolist():
            places, customers = where((site_group == label) & ~is_shared), customer_group == label
            own = _problem_of(problem, residual, places, customers, fallback[customers])
            self._parts.append(
                Component(own, sites[places], node.descent.price[customers], control)
            )

    def steps(self, start: Callable[[Problem, Control], Searcher], plans: Plans) -> Iterator[float]:
        """Yields a falling bound on the residual's plans, and gives `plans` those that it finds."""
        offered = -math.inf
        while True:
            bound, numbers = self._best_sharing([part.upper for part in self._parts])
            yield bound
            pending = zip(self._parts, numbers, strict=True) if numbers else ()
            if not sum(part.advance(number, start) for part, number in pending):
                return
            value, numbers = self._best_sharing([part.lower for part in self._parts])
            if value > offered:
                offered, chosen = value, map(Component.sites, self._parts, numbers)
                plans.evaluate(np.concatenate([self._shared, *chosen]))

    def _best_sharing(self, values: list[Floats]) -> tuple[float, list[int]]:
        """The greatest total, and each component's number of sites in it. There may be none."""
        best = np.append(0.0, np.full(self._most, -np.inf))
        choices = []
        for value in values:
            numbers = where(value[: self._most + 1] > -np.inf)
            if not len(numbers):
                return -math.inf, []
            before = np.arange(len(best)) - numbers[:, None]
            totals = np.where(before >= 0, best[before], -np.inf) + value[numbers, None]
            best = totals.max(axis=0)
            choices.append(numbers[totals.argmax(axis=0)])
        left = self._fewest + int(best[self._fewest :].argmax())
        if (total := float(best[left])) == -math.inf:
            return total, []
        shared_out = []
        for choice in reversed(choices):
            shared_out.append(int(choice[left]))
            left -= shared_out[-1]
        return total + self._bonus, shared_out[::-1]


def components_of(
    problem: Problem, node: Node, residual: Residual, largest: int, control: Control
) -> Components | None:
    """None if splitting would not help, or if a budget or a spacing ties the sites together.

    It is also None if a component that needs branching has more than `largest` sites.
    """
    size = len(residual.sites)
    if problem.rules is not None or size * (node.most - node.forced) > _LARGEST_TABLE:
        return None
    group = np.arange(size + len(problem.counts), dtype=np.int32)
    _join(residual.columns, _is_shared(problem, residual), group)
    share = node.descent.share
    doubt = np.minimum(share, 1 - share)
    doubt[(doubt < _SETTLED_SHARE) | (residual.columns.lengths == 0)] = 0.0
    doubt[: residual.forced] = 0.0
    by_group = np.bincount(group[:size], doubt, len(group))
    if by_group.max() >= _MOST_DOUBT_IN_ONE * by_group.sum():
        return None
    if np.bincount(group[:size], minlength=len(group))[by_group > 0].max() > largest:
        return None
    # Where the relaxation is sure there is no tree to multiply, so one search does for all.
    group[by_group[group] == 0] = -1
    if (group[size:] != -1).all():  # sites with no customer still need a component
        group[group == -1] = by_group.argmax()
    return Components(problem, node, residual, group, control)


def _is_shared(problem: Problem, residual: Residual) -> Mask:
    return ~residual.can_fill(problem) & (np.arange(len(residual.sites)) < residual.forced)


def _problem_of(
    problem: Problem, residual: Residual, places: Indices, is_own: Mask, fallback: Floats
) -> Problem:
    """The sites at `places` of the residual, with their customers, after a shared site."""
    sites, own, has_fallback = (
        residual.sites[places],
        residual.columns.take(places),
        fallback > -np.inf,
    )
    customers = where(is_own)
    columns = Columns.packed(
        np.append(has_fallback.sum(), own.lengths),
        np.append(where(has_fallback), np.searchsorted(customers, own.customer)).astype(np.int32),
        np.append(fallback[has_fallback], own.value),
    )
    counts = problem.counts[customers]
    return Problem(
        site_ids=np.append("", problem.site_ids[sites]),
        capacity=np.append(counts[has_fallback].sum(), problem.capacity[sites]),
        bonus=np.append(0.0, problem.bonus[sites]),
        xy=None,
        on_globe=None,
        customer_ids=problem.customer_ids[customers],
        counts=counts,
        source=ValueSource(columns, len(customers)),
        k=1 + len(sites),
        exactly_k=True,
        serve_all=problem.serve_all,
        required=np.append(True, places < residual.forced),
        allowed=np.ones(1 + len(sites), np.bool_),
        existing=np.zeros(1 + len(sites), np.bool_),
    )


@inner
def _root(parent: Indices, item: int) -> int:
    while parent[item] != item:
        parent[item] = parent[parent[item]]
        item = parent[item]
    return item


@kernel
def _join(columns: Columns, is_shared: Mask, parent: Indices) -> None:
    """Union-find over the sites and then the customers. Importing scipy's would take longer."""
    for site in range(len(is_shared)):
        if not is_shared[site]:
            for customer in columns.customer[columns.start[site] : columns.end[site]]:
                parent[_root(parent, len(is_shared) + customer)] = _root(parent, site)
    for item in range(len(parent)):
        parent[item] = _root(parent, item)
