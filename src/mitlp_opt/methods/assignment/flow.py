"""Optimal assignment by min-cost flow, on no more pairs than it takes to prove the optimum.

The scarcer side, sites or customers, does the choosing. Each chooser lists its few best pairs, and
has an outside arc worth at least every pair that it left out. That relaxes the problem, so a flow
that uses no outside arc is optimal. Otherwise those who used one, or soon may, get longer lists.
"""

from typing import NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, Mask, offsets, where
from mitlp_opt.core.control import Control
from mitlp_opt.core.jit import kernel
from mitlp_opt.methods.assignment.by_day import assign_by_day
from mitlp_opt.methods.assignment.pairs import Chunks, OpenSites, by_position, worth_serving_above
from mitlp_opt.methods.units import has_given_values, normalised
from mitlp_opt.problem.problem import Assignment, Problem

# OR-Tools takes whole costs and multiplies them by the number of nodes, in 64 bits.
_COST_TIMES_NODES = 2.0**58
_GREATEST_COST = 2.0**52
_PRESOLVE_PASSES = 8
_MILD_PENALTY = 1e3  # times the values in use


class FlowNetwork(NamedTuple):
    """Each sender ships its `supply` along arcs to receivers, or outside, which has no limit."""

    supply: Counts
    outside: Floats  # by sender: the value of a unit shipped outside; -inf if it cannot be
    capacity: Counts  # by receiver
    sender: Indices
    receiver: Indices
    value: Floats


def best_flow(network: FlowNetwork) -> tuple[Counts, Counts]:
    """Ship as much as possible, for the greatest value. Returns flows by arc, and outside."""
    contested, fallback, fallback_value = _presolve(network)
    senders, sender = np.unique(network.sender[contested], return_inverse=True)
    receivers, receiver = np.unique(network.receiver[contested], return_inverse=True)
    flow = np.zeros(len(network.value), np.int64)
    spare = np.where(fallback_value > -np.inf, network.supply, 0)
    if len(contested):
        core = FlowNetwork(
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


def _presolve(network: FlowNetwork) -> tuple[Counts, Counts, Floats]:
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


def _precise_flow(network: FlowNetwork) -> tuple[Counts, Counts]:
    """Costs are rounded relative to the largest, so a huge unused penalty would blur the rest."""
    flow, spare = _min_cost_flow(network)
    sizes = np.abs(np.append(network.value[flow > 0], network.outside[spare > 0]))
    mild = -_MILD_PENALTY * max(sizes.max(initial=0.0), float(np.median(np.abs(network.value))))
    if mild == 0 or network.value.min() >= _MILD_PENALTY * mild:
        return flow, spare
    # If the flow avoids the penalties even when they are milder, it is optimal with them too.
    sharper = _min_cost_flow(network._replace(value=np.maximum(network.value, mild)))
    return (flow, spare) if sharper[0][network.value < mild].any() else sharper


def _min_cost_flow(network: FlowNetwork) -> tuple[Counts, Counts]:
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


_SHORTEST_LIST = 8
_CHEAP_ARCS = 50_000  # a flow of this size takes less time than a second try would
_GROWTH = 4


def assign_optimally(problem: Problem, sites: Indices, control: Control) -> Assignment:
    """The assignment of greatest value; under `serve_all`, among those that serve the most.

    With served peers it raises `InputError` where the proof is past its limits.
    """
    assignment = assign_by_flow(problem, sites, control)
    if problem.peers is None:
        return assignment
    from mitlp_opt.methods.served.partition import prove_assignment

    return prove_assignment(problem, sites, assignment, control)


def assign_by_flow(problem: Problem, sites: Indices, control: Control) -> Assignment:
    """The same for the source's values, which with served peers are only best cases."""
    if problem.day is not None:
        return assign_by_day(assign_by_flow, problem, sites, control)
    least = worth_serving_above(problem)
    rows = None if problem.goal.ignores_travel else by_position(problem, np.sort(sites), least)
    if rows is not None and (problem.room_left(sites, rows) >= 0).all():
        return rows
    lists = _Shortlists(problem, OpenSites(problem, sites, control))
    while True:
        control.check()
        control.report("assigning customers")
        network = lists.network
        flow, outside = best_flow(_normalised(network) if has_given_values(problem) else network)
        open_ended = network.outside > least
        if not outside[open_ended].any():
            break
        lists.widen(open_ended & ((outside > 0) | _without_room(network, flow)))
    site, customer = network.sender, network.receiver
    if not lists.sites_choose:
        site, customer = customer, site
    used = np.flatnonzero(flow)
    used = used[np.lexsort((customer[used], site[used]))]
    return Assignment(site[used], customer[used], flow[used], network.value[used])


def _normalised(network: FlowNetwork) -> FlowNetwork:
    outside, is_finite = network.outside.copy(), network.outside > -np.inf
    _, (value, outside[is_finite]) = normalised(network.value, outside[is_finite])
    return network._replace(value=value, outside=outside)


def _without_room(network: FlowNetwork, flow: Counts) -> Mask:
    """The choosers with no listed partner that has room and is as good as outside.

    They are the next to be pushed outside, and would otherwise cost a flow for every few of them.
    """
    has_room = np.bincount(network.receiver, flow, len(network.capacity)) < network.capacity
    has_fallback = has_room[network.receiver] & (network.value >= network.outside[network.sender])
    return np.asarray(np.bincount(network.sender[has_fallback], minlength=len(network.supply)) == 0)


class _Shortlists:
    """The choosers' lists, as a network in which the choosers send."""

    def __init__(self, problem: Problem, open_sites: OpenSites) -> None:
        self._open = open_sites
        self._least = worth_serving_above(problem)
        sites, demand = open_sites.sites, int(problem.counts.sum())
        places = np.zeros(len(problem.capacity), np.int64)
        places[sites] = np.minimum(problem.capacity[sites], demand)
        self.sites_choose = bool(places.sum(dtype=float) < demand)
        # `_hidden` bounds the pairs that a chooser cannot see without whole columns.
        if self.sites_choose:
            supply, capacity, self._longest = places, problem.counts, len(problem.counts) + 1
            self._hidden = np.full(len(places), -np.inf)
            self._hidden[sites] = open_sites.rest
        else:
            supply, capacity, self._longest = problem.counts, places, len(sites) + 1
            self._hidden = np.full(len(supply), open_sites.rest.max(initial=-np.inf))
        choosers = supply > 0
        shortest = max(_SHORTEST_LIST, _CHEAP_ARCS // max(1, int(choosers.sum())))
        length = np.full(len(supply), shortest)
        if self.sites_choose:  # twice the customers that it takes to fill the site
            length += (2 * supply / problem.counts.mean()).astype(np.int64)
        self._length = np.minimum(length, self._longest)
        self._needs_whole = np.zeros(len(supply), np.bool_)
        none = np.empty(0, np.int32)
        outside = np.full(len(supply), self._least)
        self.network = FlowNetwork(supply, outside, capacity, none, none, np.empty(0))
        self._list(choosers, open_sites.at_hand(sites))

    def widen(self, choosers: Mask) -> None:
        self._length[choosers] = np.minimum(_GROWTH * self._length[choosers], self._longest)
        self._needs_whole |= choosers & (self.network.outside <= self._hidden)
        deep = choosers & self._needs_whole
        if deep.any():
            sites = where(deep) if self.sites_choose else self._open.near(where(deep))
            if not self.sites_choose and 2 * len(sites) > len(self._open.sites):
                # The columns are the cost, so let everyone see them while they are being made.
                sites, deep = self._open.sites, deep | ~self._needs_whole
            self._needs_whole |= deep
            self._hidden[deep] = -np.inf
            self._list(deep, self._open.whole(sites))
        if (shallow := choosers & ~deep).any():
            sites = where(shallow) if self.sites_choose else self._open.sites
            self._list(shallow, self._open.at_hand(sites))

    def _list(self, choosers: Mask, chunks: Chunks) -> None:
        """Replace the lists of `choosers` by their best pairs in `chunks`."""
        supply, outside, capacity, sender, receiver, value = self.network
        length = np.where(choosers, self._length, 0)
        start = offsets(length)
        partner, worth = np.empty(start[-1], np.int32), np.full(start[-1], self._least)
        worst = np.where(choosers, self._least, np.inf)
        for sites, columns in chunks:
            _keep_best(sites, columns, self.sites_choose, start, worst, partner, worth)
        chooser = np.repeat(np.arange(len(supply), dtype=np.int32), length)
        old, new = ~choosers[sender], worth > self._least
        self.network = FlowNetwork(
            supply,
            np.where(choosers, np.maximum(worst, self._hidden), outside),
            capacity,
            np.append(sender[old], chooser[new]),
            np.append(receiver[old], partner[new]),
            np.append(value[old], worth[new]),
        )


@kernel
def _keep_best(
    sites: Indices,
    columns: Columns,
    sites_choose: bool,
    start: Counts,
    worst: Floats,
    partner: Indices,
    worth: Floats,
) -> None:
    """Each chooser's list is a heap with its `worst` pair on top, which a better one replaces."""
    for i in range(len(sites)):
        for pair in range(columns.start[i], columns.end[i]):
            customer, value = columns.customer[pair], columns.value[pair]
            chooser = sites[i] if sites_choose else customer
            if value <= worst[chooser]:
                continue
            top, end = start[chooser], start[chooser + 1]
            hole, child = top, top + 1
            while child < end:
                if child + 1 < end and worth[child + 1] < worth[child]:
                    child += 1
                if worth[child] >= value:
                    break
                partner[hole], worth[hole] = partner[child], worth[child]
                hole, child = child, 2 * child - top + 1
            partner[hole], worth[hole] = customer if sites_choose else sites[i], value
            worst[chooser] = worth[top]
