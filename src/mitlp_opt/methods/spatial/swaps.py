"""A plan that knows each customer's two nearest open sites, and improves by local swaps.

It is Whitaker's fast interchange, in which the best site to close for a newcomer comes out of one
pass over the customers. Here that pass is only over those who are near the newcomer.
"""

from typing import NamedTuple

import numpy as np
from numba import boolean, int64

from mitlp_opt.core.arrays import Floats, Indices, Mask, where
from mitlp_opt.core.boxes import (
    LEAF,
    Box,
    box_at,
    box_of,
    by_node,
    held,
    leaf_of,
    list_near,
    next_leaf,
    set_leaf,
)
from mitlp_opt.core.control import Control
from mitlp_opt.core.jit import inner, kernel
from mitlp_opt.methods.spatial.space import Space, cost_between, reach_of

_NONE = -1
_SECONDS_BETWEEN_CHECKS, _MOST_AT_ONCE = 0.02, 4096  # of trials
_CLOSED_BETWEEN_CHECKS = 64


class State(NamedTuple):
    is_open: Mask
    everywhere: Floats  # by node of the sites' tree: 0
    has_open: Floats  # by node of the sites' tree: 0, or -1 if it has none
    # By customer, for the nearest open site and the next. With none, it is _NONE at their cap.
    near: Indices
    cost: Floats
    reach: Floats  # by node of the customers' tree: how far away a next-nearest site may be
    loss: Floats  # by site: what closing it would cost. Its last entry stands for _NONE
    least_loss: Floats  # by node of the sites' tree, negated
    relief: Floats  # by site, while a newcomer is tried: how much of its loss that would make good
    listed: Indices  # room for a list of sites
    is_tried: Mask  # by site: it did not pay, and nothing near it has changed since


class Siting:
    """Open sites, and the moves that change them."""

    def __init__(self, space: Space, sites: Indices) -> None:
        self._space, size = space, len(space.sites.place)
        is_open = np.zeros(size, np.bool_)
        is_open[sites] = True
        self.state = State(
            is_open,
            np.zeros(len(space.sites.corners)),
            by_node(np.maximum, np.where(is_open, 0.0, -1.0), -1.0),
            np.full((len(space.cap), 2), _NONE, np.int32),
            np.column_stack([space.cap, space.cap]),
            np.full(len(space.homes.corners), -1.0),
            np.zeros(size + 1),
            np.full(len(space.sites.corners), -np.inf),
            np.zeros(size + 1),
            np.empty(size + 1, np.int32),
            np.zeros(size, np.bool_),
        )
        _seat_all(space, self.state)

    @property
    def sites(self) -> Indices:
        return where(self.state.is_open)

    @property
    def cost(self) -> float:
        return float(self._space.weight @ self.state.cost[:, 0])

    def improve(self, candidates: Indices, control: Control, rent: float = np.nan) -> int:
        """Try each candidate once, and return the number of moves.

        With a `rent` for each open site, sites also open and close alone where that pays.
        """
        space, moves, at_once = self._space, 0, 1
        noise = 1e-10 * self.cost / space.k
        while len(candidates):
            control.check()
            began, now, candidates = control.seconds, candidates[:at_once], candidates[at_once:]
            moves += _improve(space, self.state, now, rent, noise)
            # A trial may look at ten customers or a million. How they are grouped changes no move.
            is_quick = control.seconds - began < _SECONDS_BETWEEN_CHECKS
            at_once = min(4 * at_once, _MOST_AT_ONCE) if is_quick else 1 + at_once // 2
        return moves

    def settle(self, candidates: Indices, control: Control, rent: float = np.nan) -> None:
        """Improve until no candidate pays."""
        self.state.is_tried[:] = False
        while self.improve(candidates, control, rent):
            pass

    def close_idle(self, control: Control) -> None:
        """Close sites until every one that is left would be missed."""
        while _close_least_missed(self._space, self.state, _CLOSED_BETWEEN_CHECKS, 0.0):
            control.check()

    def resize(self, candidates: Indices) -> None:
        """Close the sites that are least missed, or open the best candidates, until k are open."""
        space, state = self._space, self.state
        missing = space.k - int(np.count_nonzero(state.is_open))
        _close_least_missed(space, state, -missing, np.inf)
        while missing > 0:
            closed = candidates[~state.is_open[candidates]]
            closed = closed if len(closed) else where(~state.is_open)
            gain = np.empty(len(closed))
            _fill_gains(space, state, closed, gain)
            order = np.argsort(-gain, kind="stable")
            least = gain[order[min(3 * missing, len(order)) - 1]]
            missing -= _open_best(space, state, closed[order], least, missing)


@inner
def _mark(space: Space, state: State, site: int) -> None:
    """Bring the sites' tree up to date at this site's leaf."""
    leaf, least = leaf_of(space.sites, site), np.inf
    for each in held(space.sites, leaf):
        if state.is_open[each]:
            least = min(least, state.loss[each])
    set_leaf(state.least_loss, leaf, -least)


@inner
def _set_open(space: Space, state: State, site: int, is_open: bool) -> None:
    state.is_open[site], state.loss[site] = is_open, 0.0
    leaf, has_open = leaf_of(space.sites, site), -1.0
    for each in held(space.sites, leaf):
        has_open = max(has_open, state.is_open[each] - 1.0)
    set_leaf(state.has_open, leaf, has_open)


@inner
def _untry(space: Space, state: State, box: Box, radius: float) -> None:
    """The sites near a change may pay now."""
    leaf = next_leaf(space.sites, state.everywhere, box, radius, int64(0))
    while leaf:
        for site in held(space.sites, leaf):
            state.is_tried[site] = False
        leaf = next_leaf(space.sites, state.everywhere, box, radius, leaf)


@inner
def _offer(state: State, j: int, site: int, cost: float) -> None:
    """Customer j takes the site as their nearest or next, if it is."""
    if cost < state.cost[j, 0]:
        state.near[j, 1], state.cost[j, 1] = state.near[j, 0], state.cost[j, 0]
        state.near[j, 0], state.cost[j, 0] = site, cost
    elif cost < state.cost[j, 1]:
        state.near[j, 1], state.cost[j, 1] = site, cost


@inner
def _count_loss(space: Space, state: State, j: int, sign: float) -> None:
    state.loss[state.near[j, 0]] += sign * space.weight[j] * (state.cost[j, 1] - state.cost[j, 0])


@inner
def _set_reach(space: Space, state: State, leaf: int) -> None:
    most = 0.0
    for j in held(space.homes, leaf):
        most = max(most, state.cost[j, 1])
    # Someone whom two sites serve for nothing must still be found when one of them closes.
    set_leaf(state.reach, leaf, reach_of(space.tariff, max(most, 1e-100)))


@inner
def _seat(space: Space, state: State, leaf: int, which: int, radius: float) -> None:
    """Find the two nearest open sites for the leaf's customers whose bits are set in `which`.

    Sites are sought within `radius` of the leaf, and further out as long as that is in doubt.
    """
    sites, box = space.sites, box_of(space.homes, leaf)
    while which:
        size = list_near(sites, state.is_open, state.has_open, box, radius, state.listed)
        needed = 0.0
        for j in held(space.homes, leaf):
            if which >> j % LEAF & 1:
                state.near[j, 0] = state.near[j, 1] = _NONE
                state.cost[j, 0] = state.cost[j, 1] = space.cap[j]
                for site in state.listed[:size]:
                    _offer(state, j, site, cost_between(space, site, j))
                    if state.cost[j, 1] == 0:
                        break
                reach = reach_of(space.tariff, state.cost[j, 1])
                if reach <= radius:
                    which ^= 1 << j % LEAF
                    _count_loss(space, state, j, 1.0)
                else:
                    needed = max(needed, reach)
        radius = min(needed, max(2 * radius, 1e-4 * needed))
    _set_reach(space, state, leaf)


@kernel
def _seat_all(space: Space, state: State) -> None:
    radius = 0.0
    for first in range(0, len(space.cap), LEAF):
        leaf = leaf_of(space.homes, first)
        _seat(space, state, leaf, (1 << min(LEAF, len(space.cap) - first)) - 1, radius)
        radius = 0.7 * state.reach[leaf]
    for first in range(0, len(state.is_open), LEAF):
        _mark(space, state, first)


@inner
def _mark_near(space: Space, state: State, leaf: int) -> None:
    """Mark the nearest sites of the leaf's customers, whose losses may have changed."""
    marked = next_marked = _NONE
    for j in held(space.homes, leaf):
        for site in state.near[j]:
            if site not in (_NONE, marked, next_marked):
                _mark(space, state, site)
                marked, next_marked = site, marked


@inner
def _open(space: Space, state: State, site: int) -> None:
    _set_open(space, state, site, boolean(True))
    box, radius = box_at(space.sites.place, site), 0.0
    leaf = next_leaf(space.homes, state.reach, box, 0.0, int64(0))
    while leaf:
        has_changed = False
        for j in held(space.homes, leaf):
            cost = cost_between(space, site, j)
            if cost < state.cost[j, 1]:
                _count_loss(space, state, j, -1.0)
                _offer(state, j, site, cost)
                _count_loss(space, state, j, 1.0)
                has_changed = True
        if has_changed:
            radius = max(radius, state.reach[leaf])
            _set_reach(space, state, leaf)
            _mark_near(space, state, leaf)
        leaf = next_leaf(space.homes, state.reach, box, 0.0, leaf)
    _untry(space, state, box, 2 * radius)
    _mark(space, state, site)


@inner
def _close(space: Space, state: State, site: int) -> None:
    _set_open(space, state, site, boolean(False))
    box, tariff, radius = box_at(space.sites.place, site), space.tariff, 0.0
    leaf = next_leaf(space.homes, state.reach, box, 0.0, int64(0))
    while leaf:
        which = int64(0)
        for j in held(space.homes, leaf):
            if state.near[j, 0] == site or state.near[j, 1] == site:
                _count_loss(space, state, j, -1.0)
                which |= 1 << j % LEAF
        if which:
            _seat(space, state, leaf, which, min(1.4 * state.reach[leaf], tariff.longest * 1.01))
            _mark_near(space, state, leaf)
            radius = max(radius, state.reach[leaf])
        leaf = next_leaf(space.homes, state.reach, box, 0.0, leaf)
    _untry(space, state, box, 2 * radius)
    _mark(space, state, site)


@inner
def _least_missed(space: Space, state: State) -> int:
    """The last among equals. Customers sit at the first, so few of them must then move."""
    node, least = 1, state.least_loss
    while 2 * node < len(least):
        node = 2 * node + (least[2 * node + 1] >= least[2 * node])
    best = _NONE
    for site in held(space.sites, node):
        if state.is_open[site] and (best == _NONE or state.loss[site] <= state.loss[best]):
            best = site
    return best


@inner
def _try(space: Space, state: State, site: int) -> tuple[float, int, float]:
    """What opening the site would gain, the best site to close then, and what that would cost."""
    box, gain, size = box_at(space.sites.place, site), 0.0, 0
    leaf = next_leaf(space.homes, state.reach, box, 0.0, int64(0))
    while leaf:
        for j in held(space.homes, leaf):
            cost = cost_between(space, site, j)
            if cost < state.cost[j, 1]:
                nearest, now = state.near[j, 0], state.cost[j, 0]
                gain += space.weight[j] * max(0.0, now - cost)
                relief = space.weight[j] * (state.cost[j, 1] - max(now, cost))
                if relief > 0:
                    state.listed[size] = nearest
                    size += state.relief[nearest] == 0
                    state.relief[nearest] += relief
        leaf = next_leaf(space.homes, state.reach, box, 0.0, leaf)
    best = _least_missed(space, state)
    least = state.loss[best] if best != _NONE else np.inf
    for other in state.listed[:size]:
        if state.loss[other] - state.relief[other] < least:
            best, least = other, state.loss[other] - state.relief[other]
        state.relief[other] = 0.0
    return gain, best, least


@kernel
def _improve(space: Space, state: State, candidates: Indices, rent: float, noise: float) -> int:
    """A `rent` of NaN fails every comparison, which leaves only swaps."""
    moves = 0
    for site in candidates:
        while -state.least_loss[1] < rent - noise:
            _close(space, state, _least_missed(space, state))
            moves += 1
        if state.is_open[site] or state.is_tried[site]:
            continue
        state.is_tried[site] = True
        gain, other, loss = _try(space, state, int64(site))
        if gain - noise > (rent if rent < loss else loss):
            _open(space, state, int64(site))
            if not rent < loss:
                _close(space, state, other)
            moves += 1
    return moves


@kernel
def _close_least_missed(space: Space, state: State, number: int, most_loss: float) -> int:
    """Close up to `number` sites, each for a loss of at most `most_loss`. Returns how many."""
    closed = 0
    while closed < number and -state.least_loss[1] <= most_loss:
        _close(space, state, _least_missed(space, state))
        closed += 1
    return closed


@kernel
def _fill_gains(space: Space, state: State, sites: Indices, gain: Floats) -> None:
    for i, site in enumerate(sites):
        gain[i] = _try(space, state, int64(site))[0]


@kernel
def _open_best(space: Space, state: State, sites: Indices, least: float, most: int) -> int:
    """Open up to `most` of the sites, in turn, that still gain `least`. Returns how many."""
    opened = 0
    for site in sites:
        if opened < most and _try(space, state, int64(site))[0] >= least:
            _open(space, state, int64(site))
            opened += 1
    return opened
