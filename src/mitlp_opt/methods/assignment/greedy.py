"""Greedy assignment: pairs by falling value, then rising site, then rising customer."""

from collections.abc import Callable

import numpy as np

from mitlp_opt.core.arrays import Counts, Indices, where
from mitlp_opt.core.control import Control
from mitlp_opt.core.jit import kernel
from mitlp_opt.methods.assignment.pairs import (
    Chunks,
    OpenSites,
    Pairs,
    select_pairs,
    worth_serving_above,
)
from mitlp_opt.problem.problem import Assignment, Problem

# Pairs are sorted a band at a time. Each band settles customers, whose other pairs then drop out.
_PAIRS_A_BAND = 250_000


def assign_greedily(problem: Problem, sites: Indices, control: Control) -> Assignment:
    """Serve each pair in turn, as far as the customer is free and the site has room.

    Pairs of no positive value are served only under `serve_all`, which may still strand someone.
    """
    open_sites = OpenSites(problem, sites, control)
    left, room = problem.counts.copy(), problem.capacity.copy()
    served: list[Pairs] = []
    amounts = [np.empty(0, np.int64)]

    def with_room(sites: Indices) -> Indices:
        return sites[room[sites] > 0]

    def serve(chunks: Callable[[], Chunks], above: float) -> None:
        more = True
        while more and left.any() and room[open_sites.sites].any():
            band, more = _best_band(chunks(), left, above)
            order = np.lexsort((band.customer, band.site, -band.value))
            amount = np.zeros(len(order), np.int64)
            _serve_in_order(order, band, left, room, amount)
            used = order[amount[order] > 0]
            served.append(Pairs(band.site[used], band.customer[used], band.value[used]))
            amounts.append(amount[used])

    least = worth_serving_above(problem)
    # Above this value no pair is hidden, so the order of those at hand is the true one.
    hidden = float(open_sites.rest.max(initial=least))
    if problem.peers is not None:  # only pairs on route lie above, and their values are fixed
        hidden = float(problem.source.outline(control).rest[sites].max(initial=least))
    serve(lambda: open_sites.at_hand(with_room(open_sites.sites)), hidden)
    if hidden > least and problem.peers is None:
        serve(lambda: open_sites.whole(with_room(open_sites.near(where(left > 0)))), least)
    site, customer, value = Pairs.joined(served)
    assignment = Assignment(site, customer, np.concatenate(amounts), value)
    if problem.peers is None:
        return assignment
    from mitlp_opt.methods.served.greedy import finish_greedily

    reachable = with_room(open_sites.near(where(left > 0)))
    return finish_greedily(problem, reachable, assignment, control)


def _best_band(chunks: Chunks, left: Counts, above: float) -> tuple[Pairs, bool]:
    """The first pairs in the greedy order, and whether others follow them."""
    parts: list[Pairs] = []
    size, more = 0, False
    for sites, columns in chunks:
        parts.append(select_pairs(sites, columns, left, above))
        size += len(parts[-1].site)
        if size > 2 * _PAIRS_A_BAND:
            # Sites come in rising order, so a later pair that ties with the cut falls after it.
            band, above = _cut(Pairs.joined(parts))
            parts, size, more = [band], len(band.site), True
    return Pairs.joined(parts), more


def _cut(pairs: Pairs) -> tuple[Pairs, float]:
    """About a band of the best pairs, and the value at which they end."""
    site, customer, value = pairs
    edge = float(np.partition(value, -_PAIRS_A_BAND)[-_PAIRS_A_BAND])
    better, tied = value > edge, value == edge
    last_site = site[tied][_PAIRS_A_BAND - np.count_nonzero(better) - 1]
    kept = better | (tied & (site <= last_site))
    return Pairs(site[kept], customer[kept], value[kept]), edge


@kernel
def _serve_in_order(order: Counts, band: Pairs, left: Counts, room: Counts, amount: Counts) -> None:
    for pair in order:
        site, customer = band.site[pair], band.customer[pair]
        amount[pair] = min(left[customer], room[site])
        left[customer] -= amount[pair]
        room[site] -= amount[pair]
