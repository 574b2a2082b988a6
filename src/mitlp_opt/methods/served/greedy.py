"""Greedy assignment with utilities that change as the sites fill, and moves that improve it.

Each step serves, of the pairs that would raise their site's value, the one whose customer would
have the greatest utility there. Ties go to the lower site, then the lower customer.
"""

import numpy as np
from numba import int64

from mitlp_opt.core.arrays import Counts, Floats, Indices
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.jit import inner, kernel
from mitlp_opt.core.memory import require_memory
from mitlp_opt.demand.paper.peers import (
    Catchment,
    PeerTerms,
    overlap,
    peer_effect,
    place_of,
    served_peers,
)
from mitlp_opt.methods.served.seating import (
    NOBODY,
    PAIR_BYTES,
    Seating,
    gain,
    mark_friends,
    move,
    rows_of,
    seat_all,
    share,
    utility_among,
)
from mitlp_opt.problem.problem import Assignment, Problem

_PAIRS_A_CALL = 5_000_000
_ROUNDING = 1e-12


def seating_of(
    problem: Problem, sites: Indices, start: Assignment, control: Control, *, movable: bool
) -> Seating:
    """`sites`, with the rows of `start` that are theirs already served.

    Unless those are `movable`, their customers' other pairs are left out.
    """
    peers = served_peers(problem)
    site_of = np.full(len(problem.counts), NOBODY, np.int32)
    site_of[start.customer] = start.site
    wanted = (problem.counts > 0) & (movable | (site_of == NOBODY))

    def catchments_of(span: slice) -> list[Catchment]:
        whole = [(site, peers.catchment(site)) for site in sites[span].tolist()]
        return [it.only(wanted[it.customer] | (site_of[it.customer] == site)) for site, it in whole]

    catchments: list[Catchment] = []
    pairs, checked = 0, 1_000_000
    for chunk in control.map(catchments_of, spans(len(sites), 16)):
        catchments += chunk
        pairs += sum(len(catchment.customer) for catchment in chunk)
        if pairs > checked:
            checked = pairs + pairs // 4
            what = f"Assigning {pairs:,} site-customer pairs with served peers"
            require_memory(checked * PAIR_BYTES, what, "Lower `reach`, or list fewer sites.")
    seating = Seating.empty(sites, problem.capacity[sites], catchments)
    seated = np.flatnonzero(site_of[seating.catchment.customer] == sites[seating.slot])
    longest = int(np.diff(seating.start).max(initial=1))
    for span in spans(len(seated), 1 + _PAIRS_A_CALL // longest):
        control.check()
        seat_all(peers.terms, seating, seated[span])
    return seating


def finish_greedily(
    problem: Problem, sites: Indices, start: Assignment, control: Control
) -> Assignment:
    """Go on from `start`, which serves only on route. `sites` rise, and are all that can help."""
    seating = seating_of(problem, sites, start, control, movable=False)
    fill(served_peers(problem).terms, seating, problem.serve_all, control)
    old = rows_of(start, ~np.isin(start.site, sites))
    new = seating.assignment(served_peers(problem).terms)
    return Assignment(
        np.append(old.site, new.site),
        np.append(old.customer, new.customer),
        np.append(old.amount, new.amount),
        np.append(old.value, new.value),
    )


def fill(terms: PeerTerms, seating: Seating, serve_all: bool, control: Control | None) -> None:
    slots = len(seating.sites)
    leaves = 1 << max(0, slots - 1).bit_length()
    # No site has been looked at yet, so each may have the best pair of all.
    best, choice = np.full(2 * leaves, -np.inf), np.full(slots, NOBODY, np.int64)
    best[leaves : leaves + slots] = np.inf
    _start_tournament(best)
    while not _fill(terms, seating, -np.inf if serve_all else _ROUNDING, best, choice):
        if control:
            control.check()
            control.report("assigning customers")


@kernel
def _start_tournament(best: Floats) -> None:
    for node in range(len(best) // 2 - 1, 0, -1):
        best[node] = max(best[2 * node], best[2 * node + 1])


@inner
def _best_pair(terms: PeerTerms, seating: Seating, slot: int, least: float) -> tuple[int, float]:
    choice, best, size = NOBODY, -np.inf, seating.size[slot]
    if size < seating.capacity[slot]:
        for pair in range(seating.start[slot], seating.start[slot + 1]):
            if seating.seat[seating.person[pair]] == NOBODY:
                utility = utility_among(terms, seating, pair, size + 1)
                if utility > best and gain(terms, seating, pair, int64(1)) > least:
                    choice, best = pair, utility
    return choice, best


@kernel
def _fill(terms: PeerTerms, seating: Seating, least: float, best: Floats, choice: Counts) -> bool:
    """Do a share of the work, and return whether that was the last.

    `best` is a tournament over the sites' best utilities. One whose customer has since gone
    elsewhere is too high, and is corrected only when it wins.
    """
    leaves, effort = len(best) // 2, 0
    while best[1] > -np.inf and effort < _PAIRS_A_CALL:
        node = 1
        while node < leaves:
            node = 2 * node + (best[2 * node] < best[node])
        slot = node - leaves
        pair = choice[slot]
        if pair != NOBODY and seating.seat[seating.person[pair]] == NOBODY:
            move(terms, seating, pair, int64(1))
        choice[slot], best[node] = _best_pair(terms, seating, slot, least)
        effort += 16 + seating.start[slot + 1] - seating.start[slot]
        while node > 1:
            node >>= 1
            best[node] = max(best[2 * node], best[2 * node + 1])
    return bool(best[1] == -np.inf)


_EFFORT_A_CALL = 2_000_000
_LEAST_GAIN = 1e-10


def polish(terms: PeerTerms, seating: Seating, serve_all: bool, control: Control) -> None:
    """Until no single change helps. If it is stopped, `seating` is whole and no worse."""
    pair, quiet = 0, 0
    while quiet < len(seating.slot):
        control.check()
        pair, quiet = _sweep(terms, seating, serve_all, pair, quiet)
        if quiet < len(seating.slot):
            control.report("moving customers")


@inner
def _replacing(terms: PeerTerms, seating: Seating, new: int, old: int) -> float:
    """The change in a site's value if `new` takes the place of `old`. One's friends are marked."""
    slot, off = seating.slot[new], seating.catchment.off_route
    base, friends, conflict = share(terms, seating, new)
    old_base, old_friends, old_conflict = share(terms, seating, old)
    # The newcomer's sums count the one who leaves.
    both = np.int64(off[new]) + np.int64(off[old])
    friends -= old_friends + both * (seating.is_friend[new] or seating.is_friend[old])
    conflict -= old_conflict + both * overlap(terms, seating.catchment, new, old)
    effect = peer_effect(terms, seating.size[slot], friends, conflict)
    return float(terms.scale * (base - old_base + effect))


@inner
def _best_change(
    terms: PeerTerms, seating: Seating, serve_all: bool, pair: int
) -> tuple[float, int, int]:
    """For an unused pair: the gain, the pair that makes way, and where its customer goes."""
    slot, held, customers = (
        seating.slot[pair],
        seating.seat[seating.person[pair]],
        seating.catchment.customer,
    )
    leaving = 0.0 if held == NOBODY else gain(terms, seating, held, int64(-1))
    best, displaced, moved_to = -np.inf, NOBODY, NOBODY
    if seating.size[slot] < seating.capacity[slot]:
        best = leaving + gain(terms, seating, pair, int64(1))
    mark_friends(terms, seating, pair, np.bool_(True))
    first = seating.start[slot]
    for old in seating.member[first : first + seating.size[slot]]:
        here = _replacing(terms, seating, pair, old)
        if not serve_all and here + leaving > best:
            best, displaced, moved_to = here + leaving, old, NOBODY
        # A swap that gains does so at one of its sites, and is found from that side.
        if held != NOBODY and here > 0:
            home = seating.slot[held]
            back = place_of(customers, seating.start[home], seating.start[home + 1], customers[old])
            if back >= 0:
                seating.is_friend[back] = seating.is_friend[old]
                both = here + _replacing(terms, seating, back, held)
                seating.is_friend[back] = False
                if both > best:
                    best, displaced, moved_to = both, old, back
    mark_friends(terms, seating, pair, np.bool_(False))
    return best, displaced, moved_to


@kernel
def _sweep(
    terms: PeerTerms, seating: Seating, serve_all: bool, pair: int, quiet: int
) -> tuple[int, int]:
    """Go on from `pair`. `quiet` counts the pairs tried since the last change."""
    pairs, effort, join, leave = len(seating.slot), 0, int64(1), int64(-1)
    while quiet < pairs and effort < _EFFORT_A_CALL:
        slot, held = seating.slot[pair], seating.seat[seating.person[pair]]
        quiet += 1
        effort += 8 + seating.size[slot]
        if held != pair:
            best, displaced, moved_to = _best_change(terms, seating, serve_all, pair)
            if best > _LEAST_GAIN:
                for changed, sign in (
                    (held, leave),
                    (displaced, leave),
                    (pair, join),
                    (moved_to, join),
                ):
                    if changed != NOBODY:
                        move(terms, seating, changed, sign)
                quiet = 0
        elif not serve_all and gain(terms, seating, pair, leave) > _LEAST_GAIN:
            move(terms, seating, pair, leave)
            quiet = 0
        if quiet == 0:
            effort += 2 * (seating.start[slot + 1] - seating.start[slot])
        pair = (pair + 1) % pairs
    return pair, quiet
