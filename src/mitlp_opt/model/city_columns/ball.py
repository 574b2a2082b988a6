"""The nodes within a road distance of some others."""

from typing import NamedTuple

import numpy as np

from mitlp_opt.arrays import Floats, Indices
from mitlp_opt.city.city import Arcs
from mitlp_opt.runtime.heap import heap_pop, heap_push
from mitlp_opt.runtime.jit import kernel


class Ball(NamedTuple):
    """A search's memory. Between searches every distance is infinite."""

    distance: Floats
    nodes: Indices
    heap_key: Floats
    heap_node: Indices

    @classmethod
    def empty(cls, arcs: Arcs) -> "Ball":
        nodes = len(arcs.start) - 1
        pushes = nodes + len(arcs.head)
        return cls(
            np.full(nodes, np.inf),
            np.empty(nodes, np.int32),
            np.empty(pushes),
            np.empty(pushes, np.int32),
        )


@kernel
def grow_ball(arcs: Arcs, sources: Indices, radius: float, ball: Ball) -> int:
    """Dijkstra from distinct `sources`. Returns how many of `ball.nodes` it reached."""
    distance, nodes, keys, items = ball
    start, heads, length = arcs
    queued = 0
    for source in sources:
        distance[source] = 0.0
        keys[queued], items[queued] = 0.0, source
        queued += 1
    reached = 0
    while queued:
        so_far, node = keys[0], items[0]
        queued = heap_pop(keys, items, queued)
        if so_far > distance[node]:
            continue
        nodes[reached] = node
        reached += 1
        for arc in range(start[node], start[node + 1]):
            head, further = heads[arc], so_far + length[arc]
            if further <= radius and further < distance[head]:
                distance[head] = further
                queued = heap_push(keys, items, queued, further, head)
    return reached


@kernel
def clear_ball(ball: Ball, reached: int) -> None:
    for node in ball.nodes[:reached]:
        ball.distance[node] = np.inf
