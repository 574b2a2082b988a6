"""The customers whose trips pass a node."""

from typing import NamedTuple

import numpy as np

from mitlp_opt.arrays import Columns, Counts, Indices
from mitlp_opt.city.city import Visits
from mitlp_opt.runtime.jit import inner, kernel

# Lengths that differ only by the order in which they were summed.
SAME_LENGTH = 1e-6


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
    visits: Visits,
    trip_customer: Indices,
    counts: Counts,
    nodes: Indices,
    passers: Passers,
    rows: Counts,
    people: Counts,
) -> None:
    """For each node, its on-route customers as rows and as people."""
    for i in range(len(nodes)):
        rows[i] = find_passers(visits, trip_customer, nodes[i], passers)
        people[i] = 0
        for customer in passers.customer[: rows[i]]:
            people[i] += counts[customer]


@kernel
def fill_on_route(
    visits: Visits,
    trip_customer: Indices,
    nodes: Indices,
    loss_a_metre: float,
    scale: float,
    reward: float,
    passers: Passers,
    out: Columns,
) -> None:
    """The on-route values of each node, into columns of the right lengths."""
    for i in range(len(nodes)):
        first = out.start[i]
        for row in range(find_passers(visits, trip_customer, nodes[i], passers)):
            utility = 1.0 - loss_a_metre * visits.from_end[passers.visit[row]]
            out.customer[first + row] = passers.customer[row]
            out.value[first + row] = (utility + reward) * scale
