"""The values of the customers who pass a site, which need no search along the roads."""

import numpy as np
from numba import uint32, uint64

from mitlp_opt.city.city import Visits
from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices
from mitlp_opt.core.jit import kernel, summing
from mitlp_opt.demand.geometry import Passers, find_passers

_BISECTIONS = 16


@summing
def _cut_for(lengths: Floats, room: int) -> float:
    """Bisect for a length that nearly `room` of `lengths` are below, and never more."""
    low, high = 0.0, 0.0
    for i in range(len(lengths)):
        high += lengths[i]
    high *= 2 / len(lengths)  # about the longest
    for _ in range(_BISECTIONS):
        middle, below = (low + high) / 2, 0
        for i in range(len(lengths)):
            below += lengths[i] < middle
        if below > room:
            high = middle
        else:
            low = middle
            if 4 * below > 3 * room:
                break
    return low


@kernel
def fill_on_route(
    visits: Visits,
    trip_customer: Indices,
    counts: Counts,
    nodes: Indices,
    factors: tuple[float, float, float],
    passers: Passers,
    out: Columns,
    people: Floats,
    best_left_out: Floats,
) -> None:
    """Write each node's on-route values. If its column of `out` is too short, it gets the best.

    `counts` is empty if every customer is one person.
    """
    loss_a_metre, scale, reward = factors
    from_end, (passer, visit) = visits.from_end, passers
    for i in range(len(nodes)):
        customers = out.customer[out.start[i] : out.end[i]]
        values = out.value[out.start[i] : out.end[i]]
        found = find_passers(visits, trip_customer, nodes[i], passers)
        people[i] = 0 if len(counts) else found
        for row in range(found if len(counts) else 0):
            people[i] += counts[uint32(passer[row])]
        kept, left_out = uint64(found), -np.inf
        if found > len(values):
            cut = _cut_for(
                from_end[visits.start[nodes[i]] : visits.start[nodes[i] + 1]], len(values)
            )
            kept = uint64(0)
            # Who is kept cannot be foreseen, so this loop has no branch.
            for row in range(found):
                length = from_end[uint64(visit[row])]
                value = (1.0 - loss_a_metre * length + reward) * scale
                passer[kept], visit[kept] = passer[row], visit[row]
                kept += uint64(length < cut)
                left_out = max(left_out, -np.inf if length < cut else value)
        for row in range(kept):
            customers[row] = passer[row]
            values[row] = (1.0 - loss_a_metre * from_end[uint64(visit[row])] + reward) * scale
        out.end[i], best_left_out[i] = out.start[i] + np.int64(kept), left_out
