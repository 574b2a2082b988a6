"""Whole customers for given sites, by annealing on chains of moves.

A move shifts one customer. While its site is then too full, the best of that site's customers is
moved on, which makes a swap or an ejection chain. Loads may pass their limits for a penalty, which
rises at each site until it keeps them.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from mitlp_opt.core.arrays import Counts, Floats, Indices, offsets
from mitlp_opt.core.jit import inner, kernel

_LONGEST_CHAIN, _MOST_LOOKED_AT = 4, 32
_RISE, _FALL = 1.15, 0.85  # of the penalties, after each sweep


class Moves(NamedTuple):
    """The pairs that customers may take, by customer. The last site stands for being unserved."""

    site: Indices
    customer: Indices
    gain: Floats  # for the whole customer
    weight: Counts  # by customer
    first: Counts  # by customer
    by_site: Indices  # the pairs again
    site_first: Counts

    @classmethod
    def of(
        cls, site: Indices, customer: Indices, gain: Floats, weight: Counts, sites: int
    ) -> "Moves":
        first = offsets(np.bincount(customer, minlength=len(weight)))
        by_site = np.argsort(site, kind="stable").astype(np.int32)
        site_first = offsets(np.bincount(site, minlength=sites))
        return cls(site, customer, gain, weight, first, by_site, site_first)


class Loads(NamedTuple):
    """By site. A person beyond a limit costs `penalty`, and what `level` says that they gain."""

    load: Counts
    least: Counts
    most: Counts
    level: Floats
    penalty: Floats


class Walk(NamedTuple):
    at: Indices  # by customer, their pair
    best_at: Indices
    figures: Floats  # the gain since the start, and that of `best_at`, or -inf while there is none
    chain: Indices  # the pairs that the chain in hand has left
    seed: Counts


@inner
def _excess(loads: Loads, site: int) -> int:
    return max(0, loads.load[site] - loads.most[site], loads.least[site] - loads.load[site])


@inner
def _charge(loads: Loads, site: int, change: int) -> float:
    """What a change of the site's load adds to its penalty."""
    old, least, most = loads.load[site], loads.least[site], loads.most[site]
    over = max(0, old + change - most) - max(0, old - most)
    under = max(0, least - old - change) - max(0, least - old)
    level, penalty = loads.level[site], loads.penalty[site]
    return float(over * (penalty + max(level, 0.0)) + under * (penalty + max(-level, 0.0)))


@inner
def _shift(moves: Moves, loads: Loads, at: Indices, pair: int) -> int:
    """Returns the change in the people by whom sites miss their limits."""
    j = moves.customer[pair]
    source, target = moves.site[at[j]], moves.site[pair]
    before = _excess(loads, source) + _excess(loads, target)
    loads.load[source] -= moves.weight[j]
    loads.load[target] += moves.weight[j]
    at[j] = pair
    return _excess(loads, source) + _excess(loads, target) - before


@inner
def _draw(seed: Counts, size: int) -> int:
    state = uint64(seed[0]) * uint64(6364136223846793005) + uint64(1442695040888963407)
    seed[0] = int64(state)
    return int64(((state >> uint64(32)) * uint64(size)) >> uint64(32))  # type: ignore[no-any-return]


@inner
def _best_ejection(moves: Moves, loads: Loads, walk: Walk, entered: int) -> tuple[int, float]:
    """Of another customer from the site of the pair `entered`, with what it gains."""
    site, best, gain = moves.site[entered], int64(-1), -np.inf
    first, end = moves.site_first[site], moves.site_first[site + 1]
    place = first + _draw(walk.seed, end - first)
    for _ in range(min(end - first, _MOST_LOOKED_AT)):
        held = moves.by_site[place]
        j = moves.customer[held]
        place = place + 1 if place + 1 < end else first
        if walk.at[j] != held or held == entered:
            continue
        leaving = moves.gain[held] + _charge(loads, site, -moves.weight[j])
        for pair in range(moves.first[j], moves.first[j + 1]):
            if pair != held:
                net = moves.gain[pair] - leaving - _charge(loads, moves.site[pair], moves.weight[j])
                if net > gain:
                    best, gain = pair, net
    return best, gain


@kernel
def anneal(moves: Moves, loads: Loads, walk: Walk, heats: Floats, tries: int) -> None:
    """A sweep of so many tries at each of the temperatures."""
    at, figures, excess, wait = walk.at, walk.figures, int64(0), 0
    for site in range(len(loads.load)):
        excess += _excess(loads, site)
    for heat in heats:
        was_feasible = False
        for attempt in range(tries + 1):
            wait -= 1
            was_feasible |= not excess
            # Among many customers, a copy after each small gain would take most of the time.
            if not excess and figures[0] > figures[1] and (wait < 0 or attempt == tries):
                figures[1], wait = figures[0], len(at) >> 9
                for j in range(len(at)):
                    walk.best_at[j] = at[j]
            pair = _draw(walk.seed, len(moves.site))
            if attempt == tries or at[moves.customer[pair]] == pair:
                continue
            j = moves.customer[pair]
            held = at[j]
            net = moves.gain[pair] - moves.gain[held]
            net -= _charge(loads, moves.site[held], -moves.weight[j])
            net -= _charge(loads, moves.site[pair], moves.weight[j])
            enough = heat * np.log((_draw(walk.seed, 1 << 20) + 1) / (1 << 20))
            length, gained = 0, 0.0
            while pair >= 0:
                walk.chain[length] = held = at[moves.customer[pair]]
                length, gained = length + 1, gained + moves.gain[pair] - moves.gain[held]
                excess += _shift(moves, loads, at, pair)
                is_over = loads.load[moves.site[pair]] > loads.most[moves.site[pair]]
                goes_on = is_over or (length == 1 and _excess(loads, moves.site[held]) > 0)
                if net >= enough or length == _LONGEST_CHAIN or not goes_on:
                    break
                pair, more = _best_ejection(moves, loads, walk, pair)
                net += more
            if net >= enough:
                figures[0] += gained
                continue
            for link in range(length - 1, -1, -1):
                excess += _shift(moves, loads, at, int64(walk.chain[link]))
        for site in range(len(loads.load)):
            loads.penalty[site] *= _FALL if was_feasible else _RISE if _excess(loads, site) else 1.0


def new_walk(at: Indices, seed: int) -> Walk:
    chain = np.empty(_LONGEST_CHAIN, np.int32)
    return Walk(at, at.copy(), np.array([0.0, -np.inf]), chain, np.array([seed]))
