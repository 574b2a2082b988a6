"""Improving an assignment on its true value: add, drop, move, replace and swap customers."""

import numpy as np
from numba import int64

from mitlp_opt.assignment.served.seating import NOBODY, Seating, gain, mark_friends, move, share
from mitlp_opt.model.peers import PeerTerms, overlap, peer_effect, place_of
from mitlp_opt.runtime.control import Control
from mitlp_opt.runtime.jit import inner, kernel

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
    slot, off = seating.slot[new], seating.reach.off_route
    base, friends, conflict = share(terms, seating, new)
    old_base, old_friends, old_conflict = share(terms, seating, old)
    # The newcomer's sums count the one who leaves.
    both = np.int64(off[new]) + np.int64(off[old])
    friends -= old_friends + both * (seating.is_friend[new] or seating.is_friend[old])
    conflict -= old_conflict + both * overlap(terms, seating.reach, new, old)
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
        seating.reach.customer,
    )
    leaving = 0.0 if held == NOBODY else gain(terms, seating, held, int64(-1))
    best, ousted, refuge = -np.inf, NOBODY, NOBODY
    if seating.size[slot] < seating.capacity[slot]:
        best = leaving + gain(terms, seating, pair, int64(1))
    mark_friends(terms, seating, pair, np.bool_(True))
    first = seating.start[slot]
    for old in seating.member[first : first + seating.size[slot]]:
        here = _replacing(terms, seating, pair, old)
        if not serve_all and here + leaving > best:
            best, ousted, refuge = here + leaving, old, NOBODY
        # A swap that gains does so at one of its sites, and is found from that side.
        if held != NOBODY and here > 0:
            home = seating.slot[held]
            back = place_of(customers, seating.start[home], seating.start[home + 1], customers[old])
            if back >= 0:
                seating.is_friend[back] = seating.is_friend[old]
                both = here + _replacing(terms, seating, back, held)
                seating.is_friend[back] = False
                if both > best:
                    best, ousted, refuge = both, old, back
    mark_friends(terms, seating, pair, np.bool_(False))
    return best, ousted, refuge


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
            best, ousted, refuge = _best_change(terms, seating, serve_all, pair)
            if best > _LEAST_GAIN:
                for changed, sign in (held, leave), (ousted, leave), (pair, join), (refuge, join):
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
