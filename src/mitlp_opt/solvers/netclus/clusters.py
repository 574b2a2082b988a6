"""Clusters of road nodes, as a greedy dominating set under round-trip distance."""

import math
from typing import NamedTuple

import numpy as np

from mitlp_opt.arrays import Columns, Floats, Indices, Mask
from mitlp_opt.city.city import Network
from mitlp_opt.model.city_columns.ball import Ball, clear_ball, grow_ball
from mitlp_opt.model.city_columns.on_route import SAME_LENGTH
from mitlp_opt.runtime.control import Control, spans
from mitlp_opt.runtime.heap import heap_pop, heap_push
from mitlp_opt.runtime.jit import kernel

_BASE_RADIUS = 25.0
_GROWTH = 1.75
_NODES_A_CHUNK = 16_384


class Clusters(NamedTuple):
    """By node."""

    centre: Indices
    round_trip: Floats  # to the centre and back


def radius_for(threshold: float) -> float:
    """The coarsest resolution whose radius is at most a quarter of the threshold."""
    level = math.floor(math.log(threshold / (4 * _BASE_RADIUS), _GROWTH) + 1e-9)
    return _BASE_RADIUS * _GROWTH**level


def cluster_nodes(network: Network, radius: float, control: Control) -> Clusters:
    """Each centre in turn is the free node with the most free nodes within two radii, there and
    back; among equals, the lowest. Those nodes are its cluster.
    """
    size = len(network.forward.start) - 1
    nodes = np.arange(size, dtype=np.int32)
    near = round_trips(network, nodes, np.ones(size, np.bool_), 2 * radius, control)
    clusters = Clusters(np.full(size, -1, np.int32), np.zeros(size))
    _dominate(near, np.empty(size), np.empty(size, np.int32), clusters)
    return clusters


def round_trips(
    network: Network, nodes: Indices, targets: Mask, limit: float, control: Control
) -> Columns:
    """For each node, the targets that are at most `limit` there and back, with that distance."""

    def search(span: slice) -> Columns:
        balls = Ball.empty(network.backward), Ball.empty(network.forward)
        target, length = np.empty(2 * len(targets), np.int32), np.empty(2 * len(targets))
        parts, waiting = [], nodes[span]
        while len(waiting):
            sizes = np.empty(len(waiting), np.int32)
            done = _round_trips(
                network, waiting, targets, limit + SAME_LENGTH, *balls, sizes, target, length
            )
            end = sizes[:done].sum()
            parts.append(Columns.packed(sizes[:done], target[:end].copy(), length[:end].copy()))
            waiting = waiting[done:]
        return Columns.joined(parts)

    chunks = spans(len(nodes), _NODES_A_CHUNK)
    return Columns.joined(list(control.map(search, chunks, "clustering roads")))


@kernel
def _round_trips(
    network: Network,
    nodes: Indices,
    targets: Mask,
    limit: float,
    inward: Ball,
    outward: Ball,
    sizes: Indices,
    target: Indices,
    length: Floats,
) -> int:
    """Write the lists of as many of `nodes` as surely fit, and return how many."""
    end = 0
    for i in range(len(nodes)):
        if end + len(targets) > len(target):
            return i
        before = grow_ball(network.backward, nodes[i : i + 1], limit, inward)
        after = grow_ball(network.forward, nodes[i : i + 1], limit, outward)
        first = end
        for node in outward.nodes[:after]:
            both_ways = outward.distance[node] + inward.distance[node]
            if targets[node] and both_ways <= limit:
                target[end], length[end] = node, both_ways
                end += 1
        sizes[i] = end - first
        clear_ball(inward, before)
        clear_ball(outward, after)
    return len(nodes)


@kernel
def _dominate(near: Columns, keys: Floats, items: Indices, clusters: Clusters) -> None:
    centre, round_trip = clusters
    start, end, member, distance = near
    size, queued = len(centre), 0
    for node in range(size):
        # One exact number orders by falling count, and then by node.
        key = float(node - size * (end[node] - start[node]))
        queued = heap_push(keys, items, queued, key, node)
    while queued:
        promised, best = keys[0], items[0]
        queued = heap_pop(keys, items, queued)
        if centre[best] >= 0:
            continue
        free = 0
        for pair in range(start[best], end[best]):
            free += centre[member[pair]] < 0
        key = float(best - size * free)
        if key > promised:
            queued = heap_push(keys, items, queued, key, best)
            continue
        for pair in range(start[best], end[best]):
            if centre[member[pair]] < 0:
                centre[member[pair]], round_trip[member[pair]] = best, distance[pair]
