"""A knapsack with a least and a greatest load, solved outwards from its linear relaxation.

The relaxation takes the items whose gain is above a level. Any other choice falls short of it by
what its flipped items lose against that level, and by what its load leaves unused. So flips are
tried in the order of their loss, and the search may end at any one with a true bound.
"""

from typing import NamedTuple

import numpy as np
from numba import int64

from mitlp_opt.core.arrays import Counts, Floats, Indices
from mitlp_opt.core.jit import inner

MOST_STATES = 2048  # a power of two


class Items(NamedTuple):
    """The caller fills the first three, which `pack` reorders, and then reads `part`."""

    gain: Floats  # for each unit of weight
    weight: Counts
    label: Indices
    part: Floats  # how much of each is taken
    near: Indices  # those that are still worth a flip
    loss: Floats

    @classmethod
    def empty(cls, size: int) -> "Items":
        (gain, part, loss), (label, near) = np.empty((3, size)), np.empty((2, size), np.int32)
        return cls(gain, np.empty(size, np.int64), label, part, near, loss)


class States(NamedTuple):
    """Sets of flips. Each is its `parent` and one more."""

    load: Counts
    loss: Floats
    parent: Indices
    flipped: Indices
    by_load: Indices  # a hash table, whose entries are checked and so never cleared

    @classmethod
    def empty(cls) -> "States":
        size = 2 * MOST_STATES
        parent, flipped, by_load = np.zeros((3, size), np.int32)
        return cls(np.zeros(size, np.int64), np.zeros(size), parent, flipped, by_load)


@inner
def _swap(items: Items, a: int, b: int) -> None:
    items.gain[a], items.gain[b] = items.gain[b], items.gain[a]
    items.weight[a], items.weight[b] = items.weight[b], items.weight[a]
    items.label[a], items.label[b] = items.label[b], items.label[a]


@inner
def _best_that_fit(items: Items, size: int, room: int, pivot: float) -> tuple[int, int]:
    """Put them first, and next the one that overflows. Returns their number and their weight."""
    low, high, load = int64(0), size, int64(0)
    while True:
        above, below, i, heavier, tied = low, high, low, int64(0), int64(0)
        while i < below:
            if items.gain[i] > pivot:
                heavier += items.weight[i]
                _swap(items, i, above)
                above, i = above + 1, i + 1
            elif items.gain[i] < pivot:
                below -= 1
                _swap(items, i, below)
            else:
                tied, i = tied + items.weight[i], i + 1
        if load + heavier > room:
            high = above
        elif load + heavier + tied <= room:
            low, load = below, load + heavier + tied
        else:
            load += heavier
            while load + items.weight[above] <= room:
                load, above = load + items.weight[above], above + 1
            return above, load
        pivot = items.gain[(low + high) >> 1]


@inner
def pack(
    items: Items, size: int, least: int, most: int, guess: float, states: States, most_states: int
) -> tuple[float, float, float]:
    """A bound on the best worth, that of the relaxation, and its level, of which `guess` is one.

    The bound is exact unless that takes over `most_states`. Then `part` is the relaxation's.
    """
    gain, weight, part = items.gain, items.weight, items.part
    total, wanted, ceiling = int64(0), int64(0), 0.0
    for i in range(size):
        part[i] = gain[i] > 0
        total += weight[i]
        wanted += weight[i] * (gain[i] > 0)
        ceiling += weight[i] * max(gain[i], 0.0)
    if min(total, most) < least:
        return -np.inf, -np.inf, 0.0
    if least <= wanted <= most:
        return ceiling, ceiling, 0.0
    edge = most if wanted > most else least
    taken, load = _best_that_fit(items, size, edge - (wanted < least), guess)
    level = gain[taken]
    ceiling = level * (edge - load)
    for i in range(size):
        part[i] = i < taken
        ceiling += gain[i] * weight[i] * part[i]
    loss, state = 0.0, int64(-1)
    if most_states:
        states.load[0] = load
        loss, state = _least_loss(items, size, least, most, edge, level, states, most_states)
    if state < 0:
        part[taken] = (edge - load) / weight[taken]
    while state > 0:
        part[states.flipped[state]] = 1 - part[states.flipped[state]]
        state = states.parent[state]
    return ceiling - loss, ceiling, level


@inner
def _least_loss(
    items: Items,
    size: int,
    least: int,
    most: int,
    edge: int,
    level: float,
    states: States,
    most_states: int,
) -> tuple[float, int]:
    """With the state that has it, or with -1 if it is only a lower bound."""
    load, loss, near = states.load, states.loss, items.near
    best = abs(level * (edge - load[0])) if least <= load[0] <= most else np.inf
    count, best_state, left = int64(1), int64(0), size
    for i in range(size):
        near[i], items.loss[i] = i, abs(items.gain[i] - level) * items.weight[i]
    while True:
        kept, place, step = int64(0), int64(0), best
        for i in range(left):
            near[kept] = item = near[i]
            if items.loss[item] < step:
                place, step = kept, items.loss[item]
            kept += items.loss[item] < best
        if not kept:
            return best, best_state
        if count > most_states:
            return step, -1
        item, left = near[place], kept - 1
        near[place] = near[left]
        change = -items.weight[item] if items.part[item] else items.weight[item]
        for state in range(count):
            lost = loss[state] + step
            if lost >= best:
                continue
            new = load[state] + change
            in_all = lost + abs(level * (edge - new)) if least <= new <= most else np.inf
            if min(in_all, lost + step) >= best:
                continue
            slot = new & (len(load) - 1)
            twin = states.by_load[slot]
            if twin < count and load[twin] == new and loss[twin] <= lost:
                continue
            load[count], loss[count], states.by_load[slot] = new, lost, count
            states.parent[count], states.flipped[count] = state, item
            if in_all < best:
                best, best_state = in_all, count
            count += 1
