"""Routes that other trips use most, after the popular routes of Wei, Zheng and Peng.

They infer a route between sparse points from what many other incomplete trips show together.
Here the evidence lies on the road network, not on their grid of cells.
"""

from collections import Counter

import numpy as np

from mitlp_opt.arrays import Counts, Floats, Indices, Mask, offsets
from mitlp_opt.city.hierarchy import build_hierarchy
from mitlp_opt.city.routing import shortest_paths
from mitlp_opt.importing.journeys import Journeys
from mitlp_opt.importing.streets import Streets
from mitlp_opt.runtime.control import Control

MOST_DETOUR = 2.0  # times the shortest road
_MOST_WITNESSES = 200  # for one gap, which keeps the work linear

Routes = tuple[Counts, Indices]  # where each starts, and their nodes end to end


def popular_routes(
    streets: Streets, journeys: Journeys, shortest: Routes, demand: Floats, control: Control
) -> Routes:
    """A route between the ends of each shortest one, which `demand` people are to take."""
    start, node = shortest
    source, target = node[start[:-1]], node[start[1:] - 1]
    weight = np.repeat(journeys.facts["count"].to_numpy(), np.diff(journeys.start)).astype(float)
    seen = ~journeys.gap  # by step: the road to the next step was seen to be taken
    seen[journeys.start[1:] - 1] = False
    use = _use(streets, journeys.node, weight * seen)
    if not use.any():  # with nothing but ends, the others' shortest roads are all there is
        guessed = np.repeat(demand, np.diff(start))
        guessed[start[1:] - 1] = 0
        use = _use(streets, node, guessed)
    discount = (1 - 1 / MOST_DETOUR) * np.log1p(use) / (np.log1p(use.max()) or 1)
    hierarchy = build_hierarchy(streets.arcs._replace(length=streets.arcs.length * (1 - discount)))
    first, cheapest = shortest_paths(hierarchy, source, target, control)

    along = streets.along(node)
    longest = MOST_DETOUR * (along[start[1:] - 1] - along[start[:-1]])
    routes = np.split(cheapest, first[1:-1])
    witnesses = _Witnesses(streets, journeys.node, seen, weight)
    for gap in np.flatnonzero(witnesses.pass_both(source, target)).tolist():
        if (route := witnesses.favourite(source[gap], target[gap], longest[gap])) is not None:
            routes[gap] = route
    return offsets(np.array([len(route) for route in routes])), np.concatenate(routes)


def _use(streets: Streets, node: Indices, weight: Floats) -> Floats:
    """By arc, the weight of the steps that leave along it."""
    arc = streets.find_arcs(node[:-1], node[1:])
    return np.bincount(arc + 1, weight[:-1], len(streets.arcs.head) + 1)[1:].astype(np.float64)


class _Witnesses:
    """The stretches of trips that have no gap, by the nodes that they pass."""

    def __init__(self, streets: Streets, node: Indices, seen: Mask, weight: Floats) -> None:
        self._node, self._weight, self._along = node, weight, streets.along(node)
        self._stretch = np.append(0, np.cumsum(~seen[:-1]))
        steps = np.flatnonzero(seen | np.append(False, seen[:-1]))
        self._steps = steps[np.argsort(node[steps], kind="stable")]
        self._start = offsets(np.bincount(node[steps], minlength=len(streets.xy)))

    def pass_both(self, source: Indices, target: Indices) -> Mask:
        is_passed = np.diff(self._start) > 0
        return np.asarray(is_passed[source] & is_passed[target] & (source != target))

    def favourite(self, source: int, target: int, longest: float) -> Indices | None:
        """The way that most people took from one node to the other; among equals, the shortest."""
        leave, reach = (
            self._steps[self._start[it] : self._start[it + 1]] for it in (source, target)
        )
        leave = leave[:: len(leave) // _MOST_WITNESSES + 1]
        arrive = reach[np.searchsorted(reach, leave).clip(max=len(reach) - 1)]
        length = self._along[arrive] - self._along[leave]
        fits = (arrive > leave) & (self._stretch[arrive] == self._stretch[leave])
        votes: Counter[bytes] = Counter()
        for at in sorted(np.flatnonzero(fits & (length <= longest)), key=length.__getitem__):
            votes[self._node[leave[at] : arrive[at] + 1].tobytes()] += int(self._weight[leave[at]])
        return np.frombuffer(votes.most_common(1)[0][0], np.int32) if votes else None
