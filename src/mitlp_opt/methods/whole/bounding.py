"""A node's bound, and the sites and pairs that it rules out."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Columns, Floats, Indices, Mask, offsets
from mitlp_opt.core.control import Control
from mitlp_opt.methods.branching.pruner import Pruner
from mitlp_opt.methods.priced_rows import PricedRows
from mitlp_opt.methods.whole import descent
from mitlp_opt.methods.whole.descent import Duals, Path, Relaxed, Scratch, Worths
from mitlp_opt.methods.whole.node import UNDECIDED, Node
from mitlp_opt.methods.whole.plans import Plans
from mitlp_opt.problem.loads import loads_in
from mitlp_opt.problem.problem import Problem


class Descent(NamedTuple):
    steps: int  # of a round
    rounds: int
    stall: float  # a round must close this share of the gap to earn another
    first_pace: float
    last_pace: float


AT_THE_ROOT, _AT_A_BRANCH = Descent(200, 4, 0.15, 4.0, 0.5), Descent(48, 4, 0.25, 2.0, 1.0)
_FEWEST_STEPS, _PAIRS_A_ROUND = 24, 300_000_000  # so that a round ends soon after a stop
_CORE, _FEW_PAIRS, _SAMPLED_PAIRS = 1.5, 2000, 1000
# Steps aim at the best plan, but no further than their reach. It grows after a round that falls by
# the first share of it, and shrinks after one that falls by less than the second.
_GOOD_FALL, _POOR_FALL, _LONGER, _SHORTER = 0.15, 0.03, 1.5, 0.7
_FIRST_REACH, _LEAST_REACH = 0.1, 0.01  # of the bound while there is no plan, and of the gap
_MOST_STATES = 256


class Bounds:
    def __init__(self, problem: Problem, root: Node, plans: Plans, control: Control) -> None:
        self._problem, self._plans, self._control = problem, plans, control
        self._is_whole, self._reach = loads_in(problem).is_whole, math.inf
        self._rows = problem.rules and PricedRows(problem.rules, problem.allowed, problem.k)
        # A customer's price moves in proportion to the size of their values.
        customer, people = root.columns.customer, root.counts
        size = np.bincount(customer, np.abs(root.columns.value)) / np.bincount(customer)
        typical = float(size @ people / max(1, people.sum())) or 1.0
        self._scale = np.zeros(len(problem.counts))
        self._scale[root.customers] = np.maximum(size, typical / 4) / people
        self._row_scale = typical * max(1.0, people.sum() / max(1, problem.k))
        self._scratch = Scratch.empty(len(root.sites), len(people), len(customer))
        self._room = np.empty_like(customer), np.empty(len(customer)), np.empty_like(customer)

    def lower(self, node: Node, pruner: Pruner, how: Descent = _AT_A_BRANCH) -> None:
        """Each round descends on a core of the pairs, and then takes the true bound from all."""
        if (relaxed := self._relaxed(node)) is None:
            node.bound = node.value = -math.inf
            return
        duals, out, size = self._duals(node), self._worths(node), len(node.columns.value)

        def bound_at(price: Floats, packs_all: bool = True) -> float:
            return descent.relax(relaxed, duals, price, packs_all, out, self._scratch)[0]

        value, breadth = bound_at(node.price, packs_all=node.value == math.inf), _CORE
        steps = min(how.steps, max(_FEWEST_STEPS, _PAIRS_A_ROUND // (size + 1)))
        path, paces = Path.starting_at(node.price), _paces(how.first_pace, how.last_pace, steps)
        for _ in range(how.rounds if value > pruner.cutoff else 0):
            self._control.check()
            if self._reach == math.inf and self._plans.best is None:
                self._reach = _FIRST_REACH * (abs(value) + self._plans.scale)
            reach, before = min(self._reach, value - pruner.target), value
            core, pairs = self._core(node, breadth)
            share, pair_share = np.zeros(len(node.sites) + 1), np.zeros(len(pairs))
            trial = duals._replace(price=node.price.copy())
            enough = pruner.cutoff - 0.05 * (value - pruner.cutoff)  # the core flatters a little
            state = paces, path, share, pair_share, out, self._scratch
            descent.descend(
                relaxed._replace(columns=core), trial, value, value - reach, enough, *state
            )
            value = bound_at(trial.price)
            self._plans.effort += steps * (3 * len(pairs) + 2000) + 10 * size + 50_000
            if before - value > _GOOD_FALL * reach:
                self._reach = max(self._reach, _LONGER * reach)
            elif before - value < _POOR_FALL * reach:
                least = _LEAST_REACH * (value - pruner.target) if self._plans.best else 0.0
                self._reach = max(_SHORTER * min(self._reach, 2 * reach), least)
            if value > before:  # the prices made use of what the core lacks
                value, breadth, path = (
                    bound_at(node.price),
                    2 * breadth,
                    Path.starting_at(node.price),
                )
                continue
            node.price[:] = trial.price
            if value <= pruner.cutoff or before - value <= how.stall * (value - pruner.cutoff):
                break
        node.bound, node.value = min(node.bound, value), value
        if node.bound > pruner.cutoff:
            node.share, weight = share[:-1] / (share[-1] or 1), np.zeros(size)
            weight[pairs] = pair_share / (share[-1] or 1)
            node.favour(weight)
            if self._rows and not node.is_open.all():
                self._rows.separate(node.sites, node.share, out.worth, self._control)

    def _core(self, node: Node, breadth: float) -> tuple[Columns, Indices]:
        """Those that the knapsacks take, and `breadth` times as many that lose least."""
        columns, unit = node.columns, self._scale[node.customers] * node.counts
        price, size = node.price[: len(unit)], len(columns.value)
        if size > _FEW_PAIRS:
            sample = np.arange(0, size, size // _SAMPLED_PAIRS | 1)
            customer = columns.customer[sample]
            loss = price[customer] + node.level[node.owner(sample)] - columns.value[sample]
            taken = np.count_nonzero(loss <= 0) + len(unit) * len(sample) / size
            if (rank := int((1 + breadth) * taken)) < 0.7 * len(sample):
                floor = price - unit * np.partition(loss / unit[customer], rank)[rank]
                start, end = np.empty((2, len(node.sites)), np.int64)
                core = Columns(start, end, *self._room[:2])
                size = descent.list_core(columns, floor, node.level, core, self._room[2])
                return core, self._room[2][:size]
        return columns, np.arange(size, dtype=np.int32)

    def chosen(self, node: Node) -> Mask:
        """The sites that the relaxation opens at the node's prices."""
        relaxed, duals, out = self._relaxed(node), self._duals(node), self._worths(node)
        assert relaxed is not None
        descent.relax(relaxed, duals, node.price, False, out, self._scratch)
        return out.chosen > 0

    def narrowed(self, node: Node, cutoff: float) -> tuple[Node | None, float]:
        """Without the choices that leave no plan above `cutoff`, and a bound on those plans."""
        relaxed, duals, out = self._relaxed(node), self._duals(node), self._worths(node)
        assert relaxed is not None
        value, ceiling, level = descent.relax(relaxed, duals, node.price, True, out, self._scratch)
        if value <= cutoff:
            return None, value
        if relaxed.lacking > 0:
            gain = out.worth - level * node.most.clip(1, relaxed.lacking)
            if_open = np.minimum(value, ceiling + gain.clip(max=0))
            if_closed = np.minimum(value, ceiling - gain.clip(0))
        else:
            if_open, if_closed = _bounds_if(value, out, relaxed)
        if_open[node.is_open], if_closed[node.is_open] = value, -np.inf
        sites = (if_closed <= cutoff).astype(np.int32) - (if_open <= cutoff)
        sides = np.append(if_open, if_closed)
        left_out = float(sides.max(initial=-np.inf, where=sides <= cutoff))
        pairs = np.zeros(len(node.columns.value), np.int32)
        if self._is_whole:
            judged = if_open, if_closed, cutoff, np.zeros(len(node.counts)), pairs
            left_out = max(left_out, descent.judge_pairs(relaxed, node.price, out, *judged))
        if not pairs.any() and not sites[~node.is_open].any():
            return node, left_out
        smaller = node.decided(self._problem, sites, pairs)
        if smaller is None or self._relaxed(smaller) is None:
            return None, left_out
        weight = np.zeros(len(pairs))
        weight[node.favourite] = node.surety
        smaller.favour(weight[pairs == UNDECIDED])
        return smaller, left_out

    def _relaxed(self, node: Node) -> Relaxed | None:
        """None if no number of the node's sites has room for everyone, and people enough."""
        problem, is_free, people = self._problem, ~node.is_open, int(node.counts.sum())
        free = int(np.count_nonzero(is_free))
        opened = len(is_free) - free
        fewest, slots = max(0, problem.still_needed(opened)), min(free, problem.k - opened)
        lacking = people - int(node.most[node.is_open].sum()) if problem.serve_all else 0
        needed = 0
        if lacking > 0:
            needed = int(np.searchsorted(offsets(np.sort(node.most[is_free])[::-1]), lacking))
        if node.least.any():
            spare = people - node.least[node.is_open].sum()
            loads = offsets(np.sort(node.least[is_free]))
            slots = min(slots, int(np.searchsorted(loads, spare, "right")) - 1)
        if max(fewest, needed) > slots:
            return None
        is_any_number = not fewest and slots == free
        sizes = max(fewest, needed), slots, lacking * is_any_number
        by_site = node.least, node.most, node.base, node.is_open
        states = _MOST_STATES * self._is_whole
        return Relaxed(node.columns, node.counts, *by_site, *sizes, states)

    @staticmethod
    def _worths(node: Node) -> Worths:
        worth, ceiling, chosen = np.empty((3, len(node.sites)))
        return Worths(worth, ceiling, node.level, chosen)

    def _duals(self, node: Node) -> Duals:
        """The node learns of any rows that were added since it was bounded."""
        people, rows, none = len(node.counts), self._rows, node.sites[:0]
        limit, scale = node.counts.astype(np.float64), self._scale[node.customers]
        lowest = np.full(people, -np.inf if self._problem.serve_all else 0.0)
        if not rows:
            return Duals(node.price, limit, lowest, scale, none, none, limit[:0])
        if more := people + len(rows.limit) - len(node.price):
            node.price = np.append(node.price, np.zeros(more))
        if (size := len(node.price)) > len(self._scratch.step):
            self._scratch = self._scratch._replace(
                step=np.empty(2 * size), slack=np.empty(2 * size)
            )
        place = rows.places(node.sites)
        return Duals(
            node.price,
            np.append(limit, rows.limit),
            np.append(lowest, np.zeros(len(rows.limit))),
            np.append(scale, self._row_scale * rows.span),
            place[place >= 0],
            rows.row[place >= 0] + np.int32(people),
            rows.use[place >= 0],
        )


@cache
def _paces(first: float, last: float, steps: int) -> Floats:
    return np.geomspace(first, last, steps)


def _bounds_if(value: float, out: Worths, relaxed: Relaxed) -> tuple[Floats, Floats]:
    """By site, the bound if it opens and if it closes, where the best sites are chosen."""
    is_chosen = out.chosen > 0
    inside = out.worth[is_chosen & ~relaxed.is_open]
    weakest, next_best = inside.min(initial=np.inf), out.worth[~is_chosen].max(initial=-np.inf)
    leaving = weakest if len(inside) >= relaxed.slots else min(weakest, 0.0)
    joining = next_best if len(inside) <= relaxed.fewest else max(next_best, 0.0)
    if_open, if_closed = np.full((2, len(is_chosen)), value)
    if_open[~is_chosen] += out.worth[~is_chosen] - leaving
    if_closed[is_chosen] += joining - out.worth[is_chosen]
    return if_open, if_closed
