"""The perspective relaxation of a market, as the tree's relaxation.

Give a row the multiplier r squared. The tangent to f with that intercept, continued by f itself
where a single site passes the point of contact, is concave and so subadditive:

    f(sum of v) <= r^2 + sum of gain(v),  gain(v) = (1 - r)^2 v if f(v) < r, else f(v) - r^2

So the multipliers, plus the greatest sums of gains, bound every plan. Open sites are divided out
first, which makes the bound exact when one site is left to choose.

Any multipliers give a true bound, and a primal-dual descent finds good ones. The sites' shares
move along their gains, and each row's level r / (1 - r) moves to where the shares fill it.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Counts, Floats, Indices, offsets, where
from mitlp_opt.core.control import Control
from mitlp_opt.core.jit import inner, kernel
from mitlp_opt.methods.branching import relaxation as tree
from mitlp_opt.methods.branching.pruner import Pruner
from mitlp_opt.methods.market.plans import Plans
from mitlp_opt.methods.market.table import Rest, Table
from mitlp_opt.methods.priced_rows import PricedRows
from mitlp_opt.problem.problem import Problem

_STEP, _LEAST_SHARE = 2.0, 0.2  # a share's step grows with the share, from so much on
_LEAST_BEND = 0.5  # of a site's gains, since a multiplier near 0 or 1 may soon matter more
_FOLLOWING = 0.25  # the part of the way that a level moves in a step
# Steps grow a little each time. They shrink when they swing back, and when a round makes it worse.
_GROWTH, _SHRINKING, _SWING, _BOLDNESS = 1.03, 0.65, 0.3, (0.02, 1.5)
_LOWEST = 0.1  # of a row's best share: a level that was allowed to fall further would not recover
_HIGHEST, _HIGHEST_AT_FIRST = 1e9, 100.0
_STEPS_A_ROUND = 8
_FEW_CELLS = 300_000  # with more, only the first step of a round prices every site
_SPARE_SITES = 30


class _Patience(NamedTuple):
    """A descent ends if its fall over the last `back` rounds, `times` over, would not prune."""

    rounds: int
    back: int
    times: float


_AT_ROOT, _AT_A_BRANCH = _Patience(60, 4, 50), _Patience(5, 1, 2)


@dataclass
class Node:
    opened: Indices
    free: Indices
    share: Floats  # like `free`
    level: Floats  # by row, in the table's multiples
    multiplier: Floats  # of the priced rows
    net: Floats  # like `free`: each one's gains, less its charges
    value: float = math.inf  # the bound that `net` gives
    bound: float = math.inf
    boldness: float = 1.0  # a factor on the descent's steps

    @property
    def nbytes(self) -> int:
        return 1000 + self.level.nbytes + self.multiplier.nbytes + 20 * len(self.free)


class Limits(NamedTuple):
    """On the shares of some sites. Row 0 is their number, and the priced rows follow."""

    start: Counts
    place: Indices
    use: Floats
    limit: Floats


class Relaxation(tree.Relaxation[Node]):
    def __init__(
        self, problem: Problem, table: Table, plans: Plans, pruner: Pruner, control: Control
    ) -> None:
        self._table, self._plans, self._pruner, self._control = table, plans, pruner, control
        self._is_exact_k = problem.exactly_k
        self._rows = problem.rules and PricedRows(problem.rules, problem.allowed, problem.k)
        self._random = np.random.default_rng(0)
        self.roots = np.zeros(len(table.weight))  # of the multipliers behind the latest bound

    def root(self) -> Node | None:
        """Not yet bounded. It starts from the tangents at the best plan."""
        plans = self._plans
        best = plans.free[:0] if plans.best is None else plans.best[len(plans.forced) :]
        level, share = self._table.beside(best).held, np.isin(plans.free, best).astype(np.float64)
        whole = Node(plans.forced, plans.free, share, level, np.empty(0), share)
        return self._restricted(whole, plans.free[:0], plans.free)

    def descend(self, node: Node, *, is_root: bool = False) -> None:
        """Lower the node's bound, until it falls too slowly to prune the node soon."""
        table, pruner = self._table, self._pruner
        rest, slots = table.beside(node.opened), self._plans.slots - len(node.opened)
        if not len(node.free) or slots == 1:
            node.net = table.worths(node.free, rest, 0 * rest.factor, self._control)[0]
            node.value = self._plans.offset + rest.value + self._best_sum(node.net, slots)
            node.bound, node.multiplier = min(node.bound, node.value), node.multiplier[:0]
            return
        (rounds, back, times), values = _AT_ROOT if is_root else _AT_A_BRANCH, []
        for number, value in enumerate(itertools.islice(self._rounds(node, rest, slots), rounds)):
            if is_root:
                pruner.note(node.bound, "bounding")
            if self._rows and number and (is_root or number == 1):
                self._rows.separate(node.free, node.share, node.net, self._control)
            values.append(value)
            if number > back and (values[-1 - back] - value) * times < value - pruner.cutoff:
                break

    def _rounds(self, node: Node, rest: Rest, slots: int) -> Iterator[float]:
        """It pauses after the first step of each round, which prices every site."""
        table, whole = self._table, 1 + rest.held
        lowest = _LOWEST * whole * table.strongest / (whole + table.strongest)
        level, highest = np.minimum(node.level, _HIGHEST_AT_FIRST * whole), _HIGHEST * whole
        share, multiplier = node.share.copy(), np.append(0.0, node.multiplier)
        moved, everyone = np.zeros(len(share)), np.arange(len(share), dtype=np.int32)
        is_small, last, boldness = table.cells(node.free) <= _FEW_CELLS, math.inf, node.boldness
        for step in itertools.cycle(range(_STEPS_A_ROUND)):
            if step == 0 or (step == 1 and not is_small):
                active = self._core(share, node.net, slots) if step else everyone
                limits, sites = self._limits(node, active, slots), node.free[active]
                multiplier = np.append(multiplier, np.zeros(len(limits.limit) - len(multiplier)))
            old, root = share[active], level / (whole + level)
            net, bend = table.worths(sites, rest, root, self._control)
            bend = np.maximum(bend, _LEAST_BEND * net + (1e-3 * net.mean() + 1e-290))
            new, pace = old.copy(), boldness * _STEP * (old + _LEAST_SHARE) / bend
            _project(limits, self._is_exact_k, pace, multiplier, net, new)
            if step == 0 or is_small:
                value = rest.value + float(rest.weight @ (root * root)) + self._best_sum(net, slots)
                value += self._plans.offset + float(multiplier[1:] @ limits.limit[1:])
                if value < node.value:
                    node.net, node.value, node.bound = net, value, min(node.bound, value)
                    node.multiplier, self.roots = multiplier[1:].copy(), root
                if node.bound <= self._pruner.cutoff:
                    return
            move, before = new - old, moved[active]
            is_wild = move @ before < -_SWING * math.sqrt((move @ move) * (before @ before))
            boldness *= _SHRINKING if is_wild or (step == 0 and value > last) else _GROWTH
            boldness = min(max(boldness, _BOLDNESS[0]), _BOLDNESS[1])
            share[active], moved[active] = new, move
            filled = table.sums(sites, new + move, np.maximum(level, lowest))
            level = np.clip(level + _FOLLOWING * (filled - level), 0, highest)
            if step == 0:
                node.share, node.level, node.boldness, last = share.copy(), level, boldness, value
                yield node.value

    def undecided(self, node: Node) -> tuple[Indices, Floats]:
        share = node.share.copy()
        if len(share) and (not share.any() or self._plans.slots - len(node.opened) == 1):
            share = np.where(node.net == node.net.max(), 1.0, 0.0)
        return node.free[share > 0], np.minimum(share[share > 0], 0.9)

    def child(self, parent: Node, site: int, is_open: bool) -> Node | None:
        decided = parent.free == site
        node = self._restricted(parent, parent.free[decided & is_open], parent.free[~decided])
        if node is not None:
            self.descend(node)
        return node

    def settle(self, leaf: Node) -> float:
        self._plans.offer(leaf.opened, insist=True)
        return -math.inf

    def narrow(self, node: Node) -> Node | None:
        """Decide the sites that cost more than the gap to open, or to do without."""
        pruner, slots = self._pruner, self._plans.slots - len(node.opened)
        while len(net := node.net):
            order, least = np.argsort(-net), -np.inf if self._is_exact_k else 0.0
            last_in = max(least, net[order[slots - 1]]) if slots <= len(net) else least
            first_out = max(least, net[order[slots]]) if slots < len(net) else least
            if_open = node.value - np.maximum(0, last_in - net)
            if_closed = node.value - np.maximum(0, net - first_out)
            closes, opens = if_open <= pruner.cutoff, if_closed <= pruner.cutoff
            pruner.prune(np.append(if_open[closes], if_closed[opens]).max(initial=-np.inf))
            if (closes & opens).any():
                return None
            smaller = self._restricted(node, node.free[opens], node.free[~(closes | opens)])
            if smaller is None or not opens.any():
                return smaller and replace(smaller, value=node.value)
            node, slots = smaller, slots - int(opens.sum())
            self.descend(node)
        return node

    def round(self, node: Node) -> None:
        if self._plans.slots - len(node.opened) == 1 or not self._rows:
            self._plans.offer(self._rounded(node, node.share))

    def dive(self, root: Node, node: Node) -> None:
        """From the node's shares, a little shaken, and from the best plan."""
        plans, core = self._plans, self.core(root)
        shares = node.share * self._random.uniform(0.5, 1.5, len(node.share))
        plans.improve(plans.complete(self._rounded(node, shares), core), core)
        plans.shake(core, self._random)

    @property
    def effort(self) -> int:
        return self._table.effort

    def core(self, node: Node) -> Indices:
        """The sites that are likely to be in a good plan."""
        slots = self._plans.slots - len(node.opened)
        return node.free[self._core(node.share, node.net, 2 * slots)]

    def _core(self, share: Floats, net: Floats, slots: int) -> Indices:
        is_in = share > 0
        is_in[np.argsort(-net)[: 2 * slots + _SPARE_SITES]] = True
        return where(is_in)

    def _rounded(self, node: Node, share: Floats) -> Indices:
        order = np.lexsort((-node.net, -share))[: np.count_nonzero(share)]
        return self._plans.following(node.opened, node.free[order])

    def _restricted(self, parent: Node, opening: Indices, free: Indices) -> Node | None:
        opened, level = np.append(parent.opened, opening), parent.level
        if (left := self._plans.joinable(opened, free)) is None:
            return None
        if len(opening):
            level = np.maximum(0, level - self._table.sums(opening, np.ones(len(opening)), level))
        kept = np.searchsorted(parent.free, left)
        share, net = parent.share[kept], parent.net[kept]
        return Node(
            opened,
            left,
            share,
            level,
            parent.multiplier,
            net,
            math.inf,
            parent.bound,
            parent.boldness,
        )

    def _best_sum(self, net: Floats, slots: int) -> float:
        best = np.partition(net, -slots)[-slots:] if 0 < slots < len(net) else net
        return float((best if self._is_exact_k else np.maximum(best, 0)).sum())

    def _limits(self, node: Node, active: Indices, slots: int) -> Limits:
        place, use = np.arange(len(active), dtype=np.int32), np.ones(len(active))
        sizes, limit = np.array([len(active)]), np.array([float(slots)])
        if rows := self._rows:
            opened, at = self._plans.with_fixed(node.opened), rows.places(node.free[active])
            place, use = np.append(place, at[at >= 0]), np.append(use, rows.use[at >= 0])
            sizes = np.append(sizes, np.bincount(rows.row[at >= 0], minlength=len(rows.limit)))
            limit = np.append(limit, rows.slack(opened, np.ones(len(opened))))
        return Limits(offsets(sizes), place, use, limit)


@kernel
def _project(
    limits: Limits, is_exact: bool, pace: Floats, multiplier: Floats, net: Floats, share: Floats
) -> None:
    """Move the shares along `net`, and set each row's multiplier in turn so that they keep it.

    `net` is left less the charges of all rows but the first.
    """
    start, place, use, _ = limits
    rows = len(multiplier)
    for row in range(rows):
        for entry in range(start[row], start[row + 1]):
            net[place[entry]] -= multiplier[row] * use[entry]
    for turn in range(1 if rows == 1 else 4 * rows + 1):
        row = turn % rows
        least = -np.inf if row == 0 and is_exact else -multiplier[row]
        rise = _rise(limits, row, least, pace, net, share)
        multiplier[row] += rise
        for entry in range(start[row], start[row + 1] if rise else 0):
            net[place[entry]] -= rise * use[entry]
    for site in range(len(net)):
        share[site] = min(1.0, max(0.0, share[site] + pace[site] * net[site]))
        net[site] += multiplier[0]


@inner
def _rise(
    limits: Limits, row: int, least: float, pace: Floats, net: Floats, share: Floats
) -> float:
    """Of a row's multiplier, at which it is just kept: by Newton's method, within a bracket."""
    start, place, use, limit = limits
    low, high = np.inf, -np.inf  # beyond these, every share is 0 or 1
    for entry in range(start[row], start[row + 1]):
        site = place[entry]
        for end in range(2):
            turn = (net[site] + (share[site] - end) / pace[site]) / use[entry]
            low, high = min(low, turn), max(high, turn)
    if high <= least:
        return least if least > -np.inf else 0.0
    low = least if least > -np.inf else low
    rise = min(high, max(low, 0.0))
    for attempt in range(60):
        excess, slope = -limit[row], 0.0
        for entry in range(start[row], start[row + 1]):
            site = place[entry]
            moved = share[site] + pace[site] * (net[site] - rise * use[entry])
            excess += use[entry] * min(1.0, max(0.0, moved))
            slope += use[entry] ** 2 * pace[site] * (0 < moved < 1)
        if (abs(excess) < 1e-9 and slope) or (excess <= 0 and rise == least):
            break
        low, high = (rise, high) if excess > 1e-9 else (low, rise)
        rise = rise + excess / slope if slope else -np.inf
        if not low < rise < high:
            rise = low if low == least and attempt < 2 else (low + high) / 2
    return rise
