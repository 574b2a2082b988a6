"""Dividing trips into legs, each of which is all but a shortest road."""

from mitlp_opt.city.city import Trips
from mitlp_opt.city.distances import Labels, road_weight, scratch_for
from mitlp_opt.city.hierarchy import Hierarchy
from mitlp_opt.city.network import order_by_ends
from mitlp_opt.core.arrays import Counts, Indices
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.jit import kernel, prefetch

_TRIPS_A_CHUNK = 8192
_ROUNDING = 1e-6  # metres or minutes


def mark_legs(
    hierarchy: Hierarchy,
    labels: Labels,
    starts: Indices,
    trips: Trips,
    chosen: Indices,
    slack: float,
    control: Control,
) -> None:
    """Set `leg_start` inside the chosen trips.

    A leg runs as far as it stays within `slack` of the shortest road from its start, and over
    one road at least. `starts` is `Access.start`.
    """
    first, last = trips.start[chosen], trips.start[chosen + 1] - 1
    chosen = chosen[order_by_ends(trips.node[first], trips.node[last])]

    def mark(span: slice) -> None:
        scratch = scratch_for(labels)
        _mark(hierarchy, labels, starts, trips, chosen[span], slack + _ROUNDING, scratch)

    list(control.map(mark, spans(len(chosen), _TRIPS_A_CHUNK), "finding legs"))


@kernel
def _mark(
    hierarchy: Hierarchy,
    labels: Labels,
    starts: Indices,
    trips: Trips,
    chosen: Indices,
    slack: float,
    scratch: Counts,
) -> None:
    node, along = trips.node, trips.along
    for i, trip in enumerate(chosen):
        soon = chosen[min(i + 2, len(chosen) - 1)]
        for step in (trips.start[soon], trips.start[soon + 1] - 1):
            prefetch(node, step)
            prefetch(along, step)
            prefetch(trips.leg_start, step)
        first, last = trips.start[trip], trips.start[trip + 1] - 1
        while first < last:
            trips.leg_start[first] = True
            good = first  # the leg reaches this step at least: past one road, and any waits
            while good < last and node[good] == node[first]:
                good += 1
            while good < last and node[good + 1] == node[good]:
                good += 1
            # The excess over the shortest road never falls along a path, so bisection works.
            bad, probe = last + 1, last
            while good + 1 < bad:
                weight = road_weight(hierarchy, labels, starts[node[first]], node[probe], scratch)
                if along[probe] - along[first] - weight * hierarchy.unit > slack:
                    bad = probe
                else:
                    good = probe
                probe = (good + bad) // 2
            first = good
