"""The assignment that serves everyone with the best worst pair, by a few maximum flows.

Each flow keeps to the pairs above a level. If it leaves people out, its minimum cut is a crowd
whose sites are too small for it, and the level falls just far enough for the excess to leave.
"""

import numpy as np

from mitlp_opt.core.arrays import Columns, Counts, Indices, Mask, where
from mitlp_opt.core.control import Control
from mitlp_opt.methods.assignment.pairs import keep_best_pairs, select_pairs
from mitlp_opt.problem.problem import Assignment


def solve_bottleneck(
    columns: Columns, capacity: Counts, counts: Counts, control: Control
) -> Assignment | None:
    """Its sites are places in `columns`. None if not everyone can be served."""
    places = np.arange(len(capacity), dtype=np.int32)
    capacity = np.minimum(capacity, counts.sum())
    crowd, full = counts > 0, capacity == 0
    while True:
        control.check()
        level = _level_that_relieves(columns, crowd, full, counts, capacity)
        if level == -np.inf:
            return None
        site, customer, value = select_pairs(places, columns, counts, np.nextafter(level, -np.inf))
        amount, crowd, full = _maximum_flow(site, customer, capacity, counts)
        if amount.sum() == counts.sum():
            used = amount > 0
            return Assignment(site[used], customer[used], amount[used], value[used])


def _level_that_relieves(
    columns: Columns, crowd: Mask, full: Mask, counts: Counts, capacity: Counts
) -> float:
    """The highest at which all of the `crowd` who do not fit in the `full` sites have another."""
    others = where(~full)
    value = np.full(len(counts), -np.inf)
    keep_best_pairs(others, columns.view(others), np.empty(len(counts), np.int32), value)
    order = where(crowd)[np.argsort(-value[crowd], kind="stable")]
    excess = counts[crowd].sum() - capacity[full].sum()
    return float(value[order[np.searchsorted(np.cumsum(counts[order]), excess)]])


def _maximum_flow(
    site: Indices, customer: Indices, capacity: Counts, counts: Counts
) -> tuple[Counts, Mask, Mask]:
    """The amounts by pair, and the customers and the sites on the source's side of a least cut."""
    from ortools.graph.python.max_flow import SimpleMaxFlow

    customers, source = len(counts), len(counts) + len(capacity)
    nodes, sink, flow = np.arange(source, dtype=np.int32), source + 1, SimpleMaxFlow()
    # A pair has room to spare, so that it is never in the cut.
    pairs = flow.add_arcs_with_capacity(customer, customers + site, counts[customer] + 1)
    flow.add_arcs_with_capacity(np.full(customers, source, np.int32), nodes[:customers], counts)
    flow.add_arcs_with_capacity(nodes[customers:], np.full(len(capacity), sink, np.int32), capacity)
    if (status := flow.solve(source, sink)) != flow.OPTIMAL:
        raise RuntimeError(f"maximum flow ended with {status}")
    is_cut_off = np.zeros(sink, np.bool_)
    is_cut_off[flow.get_source_side_min_cut()] = True
    return flow.flows(pairs), is_cut_off[:customers], is_cut_off[customers:source]
