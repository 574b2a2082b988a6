"""The best plan so far, and plans for a node whose sites are all decided."""

import math
from dataclasses import replace

import numpy as np

from mitlp_opt.core.arrays import UNLIMITED, Columns, Counts, Floats, Indices, Mask, where
from mitlp_opt.core.control import Control, spans
from mitlp_opt.methods.assignment.least_travel import first_prices
from mitlp_opt.methods.assignment.transport import solve_transport
from mitlp_opt.methods.whole.annealing import Loads, Moves, anneal, new_walk
from mitlp_opt.methods.whole.node import Node, favourites
from mitlp_opt.problem.columns import find_pairs
from mitlp_opt.problem.loads import loads_in
from mitlp_opt.problem.problem import NOBODY, Assignment, Plan, Problem

_ROUNDING = 1e-13  # of the terms of a sum
_MOVES_A_SITE = 25  # of the least loss, among which the annealing chooses
_FIRST_HEAT, _LAST_HEAT = 0.15, 0.02  # of the greatest such loss
_MOST_TRIES, _TRIES_A_CALL = 50_000, 100_000
_LAST_RESORTS = 6
_BREADTHS = 1, 4, 16, 256
_EFFORT_A_TRY = 100


class Plans:
    def __init__(self, problem: Problem, seed: int, control: Control) -> None:
        self.best: Plan | None = None
        self.value, self.noise = -math.inf, 0.0
        self.effort = 0  # of the whole search, in pairs that were read
        self.random = np.random.default_rng(seed)
        self._problem, self._control = problem, control
        lowest = min(0.0, problem.source.floor) * problem.counts.sum()
        self.worst = float(lowest + np.sort(problem.bonus)[: problem.k].clip(max=0).sum())
        self.scale = abs(self.worst) / max(1, len(problem.counts)) or 1.0
        if problem.incumbent is not None:
            self.offer(*problem.incumbent)

    def offer(self, sites: Indices, *parts: Assignment) -> None:
        """The plan must keep all the rules."""
        rows = Assignment._make(map(np.concatenate, zip(NOBODY, *parts, strict=True)))
        terms = np.append(rows.value * rows.amount, self._problem.bonus[sites])
        if (value := float(terms.sum())) > self.value + self.noise:
            self.best, self.value = Plan(sites, rows), value
            self.noise = _ROUNDING * float(np.abs(terms).sum())
            self._control.objective = value

    def flow(self, node: Node | None) -> Node | None:
        """The node, priced and bounded with customers split. None if even then it has no plan.

        Where customers may be split, that is a plan. A least load is a second site, which pays so
        well that it fills if it can.
        """
        if node is None:
            return None
        columns, counts, size = node.columns, node.counts, len(node.sites)
        node = replace(node, price=node.price.copy(), bound=float(node.base.sum()))
        if not len(counts):
            self.offer(node.sites, *node.fixed)
            return node
        lowest = float(columns.value.min(initial=0.0))
        pay = (2 * size + 2) * (float(columns.value.max(initial=0.0)) - lowest or 1.0)
        unserved = lowest - pay if self._problem.serve_all else 0.0
        level, short = node.level, where((node.level < 0) & (node.least > 0))
        if not level.any():
            level = first_prices(columns, node.most, counts, unserved, self._control)
        while True:
            second = columns.take(short)
            both = Columns.joined([columns, second._replace(value=second.value + pay)])
            room = np.append(node.most, node.least[short])
            room[short] -= node.least[short]
            price = np.append(level.clip(0), level[short] + pay).clip(0)
            found = solve_transport(both, room, counts, unserved, price, self._control)
            self.effort += 20 * len(both.value) + 200_000
            rows = found.assignment(np.append(np.arange(size, dtype=np.int32), short))
            is_short = np.bincount(rows.site, rows.amount, size) < node.least
            if is_short[short].any() or (found.unserved and self._problem.serve_all):
                return None
            level = found.site_price[:size].copy()
            level[short] = found.site_price[size:] - pay
            if not is_short.any():
                break
            short = np.append(short, where(is_short))
        pairs = find_pairs(columns, rows.site.astype(np.int64), rows.customer)
        amount = np.bincount(pairs, rows.amount, len(columns.value))
        used = where(amount > 0)
        shift = max(0.0, level.min()) * self._problem.serve_all  # all sites are full
        node.level, node.price[: len(counts)] = level - shift, found.preferences.best + shift
        node.favour(amount / counts[columns.customer])
        if not loads_in(self._problem).is_whole or (node.surety % 1 == 0).all():
            self.offer(node.sites, *node.fixed, node.rows(used, amount[used].astype(np.int64)))
        node.bound += float(amount[used] @ columns.value[used])
        return node

    def make_whole(self, node: Node, sweeps: int) -> None:
        """From the node's flow, among more and more pairs until that finds a plan."""
        for breadth in _BREADTHS[: None if self.best is None else 2]:
            if node.bound <= self.value + self.noise or self.anneal(node, sweeps, breadth):
                return

    def anneal(self, node: Node, sweeps: int, breadth: float = 1.0) -> bool:
        """From the node's favourites, among the pairs that lose least. Whether it found a plan."""
        if not len(node.counts):
            self.offer(node.sites, *node.fixed)
            return True
        pairs, site, start, heat = self._near_pairs(node, breadth)
        everyone = np.arange(len(node.counts), dtype=np.int32)
        customer = np.concatenate([node.columns.customer, everyone])[pairs]
        weight = node.counts[customer]
        gain = np.append(node.columns.value, 0.0)[pairs.clip(max=len(node.columns.value))] * weight
        load = np.bincount(site[start], weight[start], len(node.sites) + 1).astype(np.int64)
        can_move = np.bincount(customer) > 1
        kept = can_move[customer]
        number = (np.cumsum(can_move, dtype=np.int32) - 1)[customer[kept]]
        moves = Moves.of(site[kept], number, gain[kept], node.counts[can_move], len(load))
        limits = np.append(node.least, 0), np.append(node.most, UNLIMITED)
        penalty = np.full(len(load), heat / (moves.weight.mean() if len(number) else 1.0))
        loads = Loads(load, *limits, np.append(node.level, 0.0), penalty)
        walk = new_walk(where(start[kept]), int(self.random.integers(2**62)))
        tries = min(len(number), _MOST_TRIES)
        heats = heat * np.geomspace(1, _LAST_HEAT / _FIRST_HEAT, sweeps)
        try:
            for span in spans(sweeps, 1 + _TRIES_A_CALL // max(1, tries)):
                anneal(moves, loads, walk, heats[span], tries)
                self._control.check()
            for _ in range(_LAST_RESORTS):  # many sites seldom all keep their limits at once
                if walk.figures[1] == -np.inf:
                    loads.penalty[:] *= 4
                    anneal(moves, loads, walk, heats[-3:], tries)
        finally:
            self.effort += _EFFORT_A_TRY * tries * sweeps + 20 * len(node.columns.value) + 200_000
            if is_found := bool(walk.figures[1] > -np.inf):
                taken = np.append(pairs[start & ~kept], pairs[kept][walk.best_at])
                rows = node.rows(taken[taken < len(node.columns.value)])
                self.offer(node.sites, *node.fixed, rows)
        return is_found

    def _near_pairs(self, node: Node, breadth: float) -> tuple[Counts, Indices, Mask, float]:
        """By customer, with their sites, whether each is the start, and a temperature.

        A number beyond the node's pairs is that of a customer who goes unserved.
        """
        columns, size, people = node.columns, len(node.sites), len(node.counts)
        site = np.repeat(np.arange(size + 1, dtype=np.int32), np.append(columns.lengths, people))
        customer = np.append(columns.customer, np.arange(people, dtype=np.int32))
        away = np.full(people, -np.inf if self._problem.serve_all else 0.0)
        net: Floats = np.append(columns.value - np.repeat(node.level, columns.lengths), away)
        first, best = np.empty(people, np.int32), np.full(people, -np.inf)
        favourites(customer, net, first, best)
        if len(node.surety):
            first = np.where(node.surety > 0.3, node.favourite, first)
        loss = (best[customer] - net) * node.counts[customer]
        others = loss[(loss > 0) & (loss < np.inf)]
        widest = self.scale
        if len(others):
            rank = min(int(breadth * _MOVES_A_SITE * size), len(others) - 1)
            widest = float(np.partition(others, rank)[rank])
        is_near = loss <= widest
        is_near[first] = True
        pairs = np.flatnonzero(is_near)
        pairs = pairs[np.argsort(customer[pairs], kind="stable")]
        return pairs, site[pairs], first[customer[pairs]] == pairs, _FIRST_HEAT * widest
