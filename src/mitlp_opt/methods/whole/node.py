"""A node of the search: what is left of the problem once some sites and pairs are decided."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, Mask, offsets, where
from mitlp_opt.core.jit import kernel
from mitlp_opt.problem.loads import loads_in
from mitlp_opt.problem.problem import Assignment, Problem

NO, UNDECIDED, YES = -1, 0, 1
_BY_SITE = "sites", "is_open", "least", "most", "base", "level", "share"
_SETTLED = 2  # a pair that is taken, and counted in its site's load


@dataclass
class Node:
    """Its sites and customers are numbered afresh, and its columns are packed."""

    sites: Indices  # those that are not closed
    is_open: Mask
    least: Counts  # by site: the load that it still needs, and the room that it still has
    most: Counts
    base: Floats  # by site: its bonus, and the value of the customers who are fixed there
    level: Floats  # by site: what a place is worth; below 0 where it is short of customers
    share: Floats  # by site: how far the relaxation opens it
    customers: Indices  # those who still have a choice
    counts: Counts
    columns: Columns
    price: Floats  # by customer, and then by priced row
    fixed: tuple[Assignment, ...] = ()
    bound: float = math.inf
    value: float = math.inf
    # By customer, the pair that the relaxation uses most, and how much. Empty until it is bounded.
    favourite: Indices = field(default_factory=lambda: np.empty(0, np.int32))
    surety: Floats = field(default_factory=lambda: np.empty(0))

    @classmethod
    def root(cls, problem: Problem, sites: Indices, columns: Columns) -> "Node | None":
        """`columns` are the packed ones of `sites`. None if they plainly have no plan."""
        least, most = loads_in(problem).least[sites], problem.capacity[sites]
        if loads_in(problem).is_whole:  # a load is then a multiple of what divides all counts
            unit = max(1, int(np.gcd.reduce(problem.counts)))
            least, most = least + -least % unit, most - most % unit
        by_site = problem.required[sites], least, most, problem.bonus[sites]
        level, share = np.zeros((2, len(sites)))
        everyone, price = (
            np.arange(len(problem.counts), dtype=np.int32),
            np.zeros(len(problem.counts)),
        )
        node = cls(sites, *by_site, level, share, everyone, problem.counts, columns, price)
        is_useful = problem.counts[columns.customer] > 0
        if not problem.serve_all:
            is_useful &= (columns.value > 0) | np.repeat(least > 0, columns.lengths)
        return node.decided(problem, pairs=is_useful.astype(np.int32) - 1)

    @property
    def nbytes(self) -> int:
        return 12 * len(self.columns.value) + 32 * len(self.price) + 64 * len(self.sites) + 2000

    def owner(self, pairs: Indices | Counts) -> Counts:
        return np.searchsorted(self.columns.end, pairs, "right")

    def rows(self, pairs: Indices | Counts, amount: Counts | None = None) -> Assignment:
        """In the problem's own numbers. With no `amount`, each pair serves its whole customer."""
        customer, value = self.columns.customer[pairs], self.columns.value[pairs]
        amount = self.counts[customer] if amount is None else amount
        return Assignment(self.sites[self.owner(pairs)], self.customers[customer], amount, value)

    def favour(self, pair_share: Floats) -> None:
        people = len(self.counts)
        self.favourite, self.surety = np.empty(people, np.int32), np.full(people, -1.0)
        favourites(self.columns.customer, pair_share, self.favourite, self.surety)

    def opening(self, problem: Problem, places: Indices) -> "Node | None":
        """With just those of its sites, which include the open ones."""
        if not problem.permits(self.sites[places]):
            return None
        by_site = {it: getattr(self, it)[places] for it in _BY_SITE}
        node = replace(self, **by_site, columns=self.columns.take(places))
        return node.decided(problem, np.full(len(places), YES, np.int32))

    def decided(
        self, problem: Problem, sites: Indices | None = None, pairs: Indices | None = None
    ) -> "Node | None":
        """With a verdict for each site and pair, and all that follows. None if no plan is left."""
        status = self.is_open.astype(np.int32)
        if sites is not None:
            if (self.is_open & (sites == NO)).any():
                return None
            status |= sites
        columns, rules = self.columns, problem.rules
        pairs = np.zeros(len(columns.value), np.int32) if pairs is None else pairs
        least, most, base = self.least.copy(), self.most.copy(), self.base.copy()
        choices, last = np.zeros((2, len(self.counts)), np.int32)
        state = columns, self.counts, status, pairs, least, most, base, choices, last
        fewest, is_whole = problem.still_needed(0), loads_in(problem).is_whole
        while _propagate(*state, fewest, problem.k, problem.serve_all, is_whole):
            free, opened = where(status == UNDECIDED), self.sites[status == YES]
            if rules is not None:
                fits = rules.joinable(opened, self.sites[free], fewest - len(opened))
                if fits is None:
                    return None
                if not fits.all():
                    status[free[~fits]] = NO
                    continue
            kept, is_left, alive = status != NO, choices > 0, pairs == UNDECIDED
            left, number = where(is_left), np.cumsum(is_left, dtype=np.int32) - 1
            before = offsets(alive.view(np.int8))
            ends = before[columns.start[kept]], before[columns.end[kept]]
            priced: Counts = np.append(left, np.arange(len(self.counts), len(self.price)))
            by_site: tuple[Any, ...] = (
                self.sites,
                status == YES,
                least,
                most,
                base,
                self.level,
                self.share,
            )
            settled = where(pairs == _SETTLED)
            return replace(
                self,
                **{it: array[kept] for it, array in zip(_BY_SITE, by_site, strict=True)},
                customers=self.customers[left],
                counts=self.counts[left],
                columns=Columns(*ends, number[columns.customer[alive]], columns.value[alive]),
                price=self.price[priced],
                fixed=(*self.fixed, self.rows(settled)) if len(settled) else self.fixed,
                favourite=self.favourite[:0],
                surety=self.surety[:0],
            )
        return None


@kernel
def _propagate(
    columns: Columns,
    counts: Counts,
    status: Indices,
    pairs: Indices,
    least: Counts,
    most: Counts,
    base: Floats,
    choices: Indices,
    last: Indices,
    fewest: int,
    k: int,
    serve_all: bool,
    is_whole: bool,
) -> bool:
    """Whether a plan may be left. `choices` counts each customer's pairs, or is -1 once fixed."""
    has_changed = True
    while has_changed:
        has_changed, opened, alive = False, 0, 0
        for site in range(len(status)):
            for pair in range(columns.start[site], columns.end[site]):
                if pairs[pair] == YES:
                    j = columns.customer[pair]
                    if choices[j] < 0 or status[site] == NO or counts[j] > most[site]:
                        return False
                    choices[j], pairs[pair], status[site] = -1, _SETTLED, YES
                    least[site], most[site] = (
                        max(0, least[site] - counts[j]),
                        most[site] - counts[j],
                    )
                    base[site] += counts[j] * columns.value[pair]
            opened, alive = opened + (status[site] == YES), alive + (status[site] != NO)
        if opened > k or alive < fewest:
            return False
        for j in range(len(counts)):
            choices[j] = min(choices[j], 0)
        for site in range(len(status)):
            if status[site] == UNDECIDED and (opened == k or alive == fewest):
                status[site] = NO if opened == k else YES
            reach = 0
            for pair in range(columns.start[site], columns.end[site]):
                if pairs[pair] == UNDECIDED:
                    j = columns.customer[pair]
                    if status[site] == NO or choices[j] < 0 or is_whole * counts[j] > most[site]:
                        pairs[pair] = NO
                    else:
                        reach, choices[j], last[j] = reach + counts[j], choices[j] + 1, pair
            most[site] = min(most[site], reach)
            if status[site] != NO and most[site] < least[site]:
                if status[site] == YES:
                    return False
                status[site], has_changed = NO, True
        for j in range(len(counts) * serve_all):
            if choices[j] == 0 and counts[j]:
                return False
            if choices[j] == 1 and is_whole:
                pairs[last[j]], has_changed = YES, True
    return True


@kernel
def favourites(customer: Indices, weight: Floats, pair: Indices, greatest: Floats) -> None:
    """By customer, their pair of the greatest weight, if that is above what `greatest` holds."""
    for i in range(len(customer)):
        if weight[i] > greatest[customer[i]]:
            pair[customer[i]], greatest[customer[i]] = i, weight[i]
