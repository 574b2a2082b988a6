"""Multipliers on the budget and the spacing.

Each rule is a row whose right-hand side is 1. A site's entry is its share of the budget, or 1 in
each clique that it is in. A row's multiplier is subtracted from the sites in proportion to their
entries, and added once to the bound. That is valid for any multipliers of at least 0.
"""

import math
from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np

from mitlp_opt.core.arrays import Counts, Floats, Indices, where
from mitlp_opt.core.control import Control
from mitlp_opt.methods.cliques import greedy_clique, overused_cliques
from mitlp_opt.methods.exact.node import Node
from mitlp_opt.methods.exact.volume import RuleRows
from mitlp_opt.problem.problem import Problem
from mitlp_opt.problem.rules import Rules, point_tree

_LEAST_SHARE = 0.01
_MOST_ENTRIES = 10_000_000


class RuleMultipliers:
    """Rows are only ever added, and each holds for the whole problem."""

    def __init__(self, problem: Problem, rules: Rules, control: Control) -> None:
        self._problem, self._rules, self._control = problem, rules, control
        self._allowed = where(problem.allowed)
        self._row, self._site, self._use = np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0)
        # The descent treats a row as this many customers, which scales its steps.
        self.weight: Counts = np.empty(0, np.int64)
        people = int(problem.counts.sum())
        room = np.minimum(problem.capacity[self._allowed], people).sum() // max(
            1, len(self._allowed)
        )
        self._load = max(1, min(int(room), people // max(1, problem.k)))
        self._first_clique = 0
        paid = self._allowed[rules.cost[self._allowed] > 0]
        paid = paid[rules.cost[paid] <= rules.limit]
        if rules.spare(paid) < 0:
            self._add([paid], rules.cost[paid] / _spendable(rules, paid), self._load * problem.k)
            self._first_clique = 1

    def charges(self, multiplier: Floats) -> Floats:
        """By site."""
        known = slice(np.searchsorted(self._row, len(multiplier)))
        paid = self._use[known] * multiplier[self._row[known]]
        return np.bincount(self._site[known], paid, len(self._problem.bonus)).astype(np.float64)

    def update(self, node: Node) -> None:
        """Add the cliques that the node's relaxation overuses, and tell it of all new rows."""
        if self._rules.min_spacing and len(self._row) < _MOST_ENTRIES:
            self._separate(node)
        if (known := len(node.multiplier)) < len(self.weight):
            share = np.zeros(len(self._problem.bonus))
            share[node.sites] = node.descent.share
            new = slice(np.searchsorted(self._row, known), None)
            used = np.bincount(self._row[new] - known, self._use[new] * share[self._site[new]])
            node.multiplier = np.append(node.multiplier, np.zeros(len(used)))
            node.slack = np.append(node.slack, 1 - used)

    def rows_for(
        self, sites: Indices, multiplier: Floats, bonus: Floats
    ) -> tuple[Indices, RuleRows]:
        """The rows that matter to a descent on `sites`, numbered on from the customers."""
        place = self._places(sites)
        row = self._row[place >= 0]
        is_live = (multiplier > 0) | (np.bincount(row, self._use[place >= 0], len(multiplier)) > 1)
        kept = (place >= 0) & is_live[self._row]
        number = (len(self._problem.counts) + np.cumsum(is_live) - 1).astype(np.int32)
        return where(is_live), RuleRows(
            place[kept], number[self._row[kept]], self._use[kept], bonus
        )

    def _places(self, sites: Indices) -> Indices:
        """By entry, its site's place in `sites`, or -1."""
        place = np.full(len(self._problem.bonus), -1, np.int32)
        place[sites] = np.arange(len(sites))
        return place[self._site]

    def _separate(self, node: Node) -> None:
        assert node.worth is not None
        rules, in_use = self._rules, node.descent.share > _LEAST_SHARE
        sites, place = node.sites[in_use], self._places(node.sites[in_use])
        rows_at: defaultdict[int, set[int]] = defaultdict(set)
        entries = (place >= 0) & (self._row >= self._first_clique)
        for at, row in zip(place[entries].tolist(), self._row[entries].tolist(), strict=True):
            rows_at[at].add(row)
        worth = np.full(len(self._problem.bonus), -np.inf)
        worth[node.sites] = node.worth
        found = []
        for members in overused_cliques(rules, sites, node.descent.share[in_use]):
            self._control.check()
            if set.intersection(*(rows_at[at] for at in members.tolist())):
                continue
            # The clique is grown over all candidates, or a neighbour would just replace a member.
            first = sites[members]
            near = self._allowed[self._tree.query_ball_point(rules.xy[first[0]], rules.too_close)]
            near = np.setdiff1d(near[rules.is_spaced[near]], first)
            queue = np.append(first, near[np.argsort(-worth[near], kind="stable")])
            found.append(queue[greedy_clique(rules.xy[queue], rules.too_close)])
        if found:
            self._add(found, np.ones(sum(map(len, found))), self._load)

    @cached_property
    def _tree(self) -> Any:
        return point_tree(self._rules.xy[self._allowed])

    def _add(self, rows: list[Indices], use: Floats, weight: int) -> None:
        numbers = len(self.weight) + np.arange(len(rows), dtype=np.int32)
        self._row = np.append(self._row, np.repeat(numbers, [len(row) for row in rows]))
        self._site = np.concatenate([self._site, *rows])
        self._use = np.append(self._use, use)
        self.weight = np.append(self.weight, np.full(len(rows), weight))


def _spendable(rules: Rules, sites: Indices) -> float:
    """Whole costs can add up only to a multiple of their common divisor."""
    cost = rules.cost[sites]
    if rules.limit >= 2**52 or (cost != np.rint(cost)).any():
        return rules.limit
    unit = int(np.gcd.reduce(cost.astype(np.int64)))
    return float(math.floor(rules.limit) // unit * unit)
