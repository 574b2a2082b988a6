"""The customers whose trips pass a node."""

from typing import NamedTuple

import numpy as np

from mitlp_opt.arrays import Columns, Counts, Floats, Indices
from mitlp_opt.city.city import Visits
from mitlp_opt.runtime.jit import inner, kernel, summing

# Lengths that differ only by the order in which they were summed.
SAME_LENGTH = 1e-6
_BISECTIONS = 16


class Passers(NamedTuple):
    """The on-route customers of one node, in rising order, each with their best visit."""

    customer: Indices
    visit: Counts

    @classmethod
    def empty(cls, customers: int) -> "Passers":
        return cls(np.empty(customers, np.int32), np.empty(customers, np.int64))


@inner
def find_passers(visits: Visits, trip_customer: Indices, node: int, passers: Passers) -> int:
    """Returns their number. Visits come by customer, then departure, so the first wins a tie."""
    trip, from_end = visits.trip, visits.from_end
    customers, best = passers
    found = 0
    for visit in range(visits.start[node], visits.start[node + 1]):
        customer = trip_customer[trip[visit]]
        if found == 0 or customers[found - 1] != customer:
            customers[found], best[found] = customer, visit
            found += 1
        elif from_end[visit] < from_end[best[found - 1]] - SAME_LENGTH:
            best[found - 1] = visit
    return found


@kernel
def count_passers(
    visits: Visits, trip_customer: Indices, nodes: Indices, passers: Passers, rows: Counts
) -> None:
    for i in range(len(nodes)):
        rows[i] = find_passers(visits, trip_customer, nodes[i], passers)


@summing
def _cut_for(lengths: Floats, room: int) -> float:
    """A length that at most `room` of `lengths` are below: by bisection, nearly that many."""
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
    people: Counts,
    best_left_out: Floats,
) -> None:
    """Each node's on-route values: the best, if its column of `out` is too short for them all."""
    loss_a_metre, scale, reward = factors
    for i in range(len(nodes)):
        customers = out.customer[out.start[i] : out.end[i]]
        values = out.value[out.start[i] : out.end[i]]
        found = find_passers(visits, trip_customer, nodes[i], passers)
        cut = np.inf
        if found > len(values):
            at_node = visits.from_end[visits.start[nodes[i]] : visits.start[nodes[i] + 1]]
            cut = _cut_for(at_node, len(values))
        kept, crowd, left_out = 0, 0, -np.inf
        for row in range(found):
            customer, from_end = passers.customer[row], visits.from_end[passers.visit[row]]
            crowd += counts[customer]
            value = (1.0 - loss_a_metre * from_end + reward) * scale
            if from_end < cut:
                customers[kept], values[kept] = customer, value
                kept += 1
            elif value > left_out:
                left_out = value
        out.end[i], people[i], best_left_out[i] = out.start[i] + kept, crowd, left_out
