"""A transportation problem on listed arcs, solved by OR-Tools' min-cost flow."""

from typing import NamedTuple

import numpy as np

from mitlp_opt.arrays import Counts, Floats, Indices

# OR-Tools takes whole costs and multiplies them by the number of nodes, in 64 bits.
_COST_TIMES_NODES = 2.0**58
_GREATEST_COST = 2.0**52
_PRESOLVE_PASSES = 8
_MILD_PENALTY = 1e3  # times the values in use


class Network(NamedTuple):
    """Each sender ships its `supply` along arcs to receivers, or outside, which has no limit."""

    supply: Counts
    outside: Floats  # by sender: the value of a unit shipped outside; -inf if it cannot be
    capacity: Counts  # by receiver
    sender: Indices
    receiver: Indices
    value: Floats


def best_flow(network: Network) -> tuple[Counts, Counts]:
    """Ship as much as possible, for the greatest value. Returns flows by arc, and outside."""
    contested, fallback, fallback_value = _presolve(network)
    senders, sender = np.unique(network.sender[contested], return_inverse=True)
    receivers, receiver = np.unique(network.receiver[contested], return_inverse=True)
    flow = np.zeros(len(network.value), np.int64)
    spare = np.where(fallback_value > -np.inf, network.supply, 0)
    if len(contested):
        core = Network(
            network.supply[senders],
            fallback_value[senders],
            network.capacity[receivers],
            sender.astype(np.int32),
            receiver.astype(np.int32),
            network.value[contested],
        )
        flow[contested], spare[senders] = _precise_flow(core)
    on_arc = fallback >= 0
    flow[fallback[on_arc]] = spare[on_arc]
    return flow, np.where(on_arc, 0, spare)


def _presolve(network: Network) -> tuple[Counts, Counts, Floats]:
    """The contested arcs, and each sender's best uncontested arc (-1: outside) with its value.

    A receiver with room for all its senders is as good as outside, so no arc of lower value is
    needed. Dropping those frees other receivers in turn.
    """
    supply, outside, capacity, sender, receiver, value = network
    arcs = np.flatnonzero(value >= outside[sender])
    fallback, fallback_value = np.full(len(supply), -1, np.int64), outside.copy()
    for _ in range(_PRESOLVE_PASSES):
        asked = np.bincount(receiver[arcs], supply[sender[arcs]], len(capacity))
        roomy = (asked <= capacity)[receiver[arcs]]
        if not roomy.any():
            break
        free, arcs = arcs[roomy], arcs[~roomy]
        np.maximum.at(fallback_value, sender[free], value[free])
        best = free[value[free] == fallback_value[sender[free]]]
        best = best[np.argsort(receiver[best], kind="stable")]
        senders, first = np.unique(sender[best], return_index=True)
        fallback[senders] = best[first]
        tail = sender[arcs]
        arcs = arcs[(value[arcs] > fallback_value[tail]) | (fallback[tail] < 0)]
    return arcs, fallback, fallback_value


def _precise_flow(network: Network) -> tuple[Counts, Counts]:
    """Costs are rounded relative to the largest, so a huge unused penalty would blur the rest."""
    flow, spare = _min_cost_flow(network)
    sizes = np.abs(np.append(network.value[flow > 0], network.outside[spare > 0]))
    mild = -_MILD_PENALTY * max(sizes.max(initial=0.0), float(np.median(np.abs(network.value))))
    if mild == 0 or network.value.min() >= _MILD_PENALTY * mild:
        return flow, spare
    # If the flow avoids the penalties even when they are milder, it is optimal with them too.
    sharper = _min_cost_flow(network._replace(value=np.maximum(network.value, mild)))
    return (flow, spare) if sharper[0][network.value < mild].any() else sharper


def _min_cost_flow(network: Network) -> tuple[Counts, Counts]:
    from ortools.graph.python.min_cost_flow import SimpleMinCostFlow

    supply, outside, capacity, sender, receiver, value = network
    senders, receivers, total = len(supply), len(capacity), int(supply.sum())
    sink = senders + receivers
    leavers = np.flatnonzero(outside > -np.inf)
    tail = np.concatenate([sender, leavers, senders + np.arange(receivers)]).astype(np.int32)
    head = np.append(senders + receiver, np.full(len(leavers) + receivers, sink)).astype(np.int32)
    limit = np.concatenate([supply[sender], supply[leavers], np.minimum(capacity, total)])
    gain = np.concatenate([value, outside[leavers], np.zeros(receivers)])
    gain /= np.abs(gain).max() or 1.0
    outside_arcs = slice(len(value), len(value) + len(leavers))

    greatest_cost = min(_GREATEST_COST, _COST_TIMES_NODES / (sink + 3))
    while True:
        cost = -np.rint(gain * greatest_cost).astype(np.int64)
        cost[outside_arcs] += 1  # among equals, a listed arc wins
        solver = SimpleMinCostFlow()
        arcs = solver.add_arcs_with_capacity_and_unit_cost(tail, head, limit, cost)
        solver.set_nodes_supplies(np.arange(senders, dtype=np.int32), supply)
        solver.set_node_supply(sink, -total)
        status = (
            solver.solve() if len(leavers) == senders else solver.solve_max_flow_with_min_cost()
        )
        if status == solver.OPTIMAL:  # `flows` crashes after any other status
            break
        # Node prices add up along chains of arcs, and can overflow where the costs did not.
        greatest_cost /= 64
        if status != solver.BAD_COST_RANGE or greatest_cost < 1:
            raise RuntimeError(f"min-cost flow ended with {status}")
    flow = solver.flows(arcs)
    shipped_outside = np.zeros(senders, np.int64)
    shipped_outside[leavers] = flow[outside_arcs]
    return flow[: len(value)], shipped_outside
