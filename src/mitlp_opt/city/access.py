"""Areas that a route may leave at its start or enter at its end, and may not pass through.

Each node of such an area gets a copy, from which routes start. The copies lead out of the area,
and the nodes themselves do not, so no search needs to know of the rule. The copies exist only for
searches: trips, sites and maps are on the plain roads.
"""

from typing import NamedTuple

import numpy as np

from mitlp_opt.city.city import Arcs, Network
from mitlp_opt.city.hierarchy import Hierarchy
from mitlp_opt.city.network import build_network, tails
from mitlp_opt.city.routing import shortest_paths
from mitlp_opt.core.arrays import Counts, Indices, Mask, where
from mitlp_opt.core.control import Control


class Access(NamedTuple):
    """The roads with the copies, which come after all other nodes."""

    network: Network
    start: Indices  # by node: where routes from it start
    plain: Indices  # by node: itself, or the one that it is a copy of

    @classmethod
    def of(cls, network: Network, access_only: Mask | None) -> "Access":
        arcs = network.forward
        every = np.arange(len(arcs.start) - 1, dtype=np.int32)
        if access_only is None:
            return cls(network, every, every)
        inside, tail, head = where(access_only), tails(arcs), arcs.head
        plain = np.append(every, inside)
        start = np.arange(len(plain), dtype=np.int32)
        start[inside] = start[len(every) :]
        copied = access_only[tail]
        kept = ~copied | access_only[head]
        network = build_network(
            len(plain),
            np.concatenate([tail[kept], start[tail[copied]], start[inside]]),
            np.concatenate([head[kept], start[head[copied]], inside]),
            np.concatenate([arcs.length[kept], arcs.length[copied], np.zeros(len(inside))]),
        )
        return cls(network, start, plain)

    @classmethod
    def around_a_stop(cls, network: Network, access_only: Mask | None) -> "Access":
        """For searches that go both ways from one `start`, and end at plain nodes."""
        outward = cls.of(network, access_only)
        inward = cls.of(Network(network.backward, network.forward), access_only)
        return outward._replace(network=Network(outward.arcs, inward.arcs))

    @property
    def arcs(self) -> Arcs:
        return self.network.forward

    def routes(
        self, hierarchy: Hierarchy, source: Indices, target: Indices, control: Control
    ) -> tuple[Counts, Indices]:
        """As `shortest_paths`, between and along plain nodes. The hierarchy is of `arcs`."""
        first, node = shortest_paths(hierarchy, self.start[source], target, control)
        if np.array_equal(self.start, self.plain):
            return first, node
        node = self.plain[node]
        # A route that stays in its area steps from a copy to its node.
        is_new = np.append(True, node[1:] != node[:-1])[: len(node)]
        is_new[first[first < len(node)]] = True
        return np.append(0, np.cumsum(is_new))[first], node[is_new]
