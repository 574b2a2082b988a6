"""How many trips run along each road, in a few grades for drawing."""

from typing import NamedTuple

import numpy as np

from mitlp_opt.arrays import Counts, Indices
from mitlp_opt.city.city import Arcs, City, Trips
from mitlp_opt.city.network import key_pairs, pair_keys, road_keys, tails
from mitlp_opt.runtime.jit import kernel

GRADES = 5
_ROUND_NUMBERS = np.outer(10 ** np.arange(18), [1, 2, 3, 5]).ravel()


class Grades(NamedTuple):
    """`grade` is 0 for no flow, and otherwise a key of `labels`."""

    grade: Counts
    labels: dict[int, str]


class Roads:
    """Each pair of joined nodes once, whichever ways the road runs."""

    def __init__(self, city: City) -> None:
        self._arcs, self._trips = city.network.forward, city.trips
        keys, tail, head = road_keys(self._arcs), tails(self._arcs), self._arcs.head
        self.ends = np.column_stack(key_pairs(keys))
        self._of_arc = np.searchsorted(
            keys, pair_keys(np.minimum(tail, head), np.maximum(tail, head))
        )

    def flows(self, trips: Indices, counts: Counts) -> Counts:
        """By road, how often these trips pass, if each is made `counts` times."""
        flow = np.zeros(len(self.ends), np.int64)
        _add_flows(self._arcs, self._of_arc, self._trips, trips, counts, flow)
        return flow


def graded(flow: Counts) -> Grades:
    """Grades that start at round numbers and grow by a like factor, since flows are skewed."""
    most = int(flow.max(initial=0))
    if not most:
        return Grades(flow, {})
    aims = np.geomspace(flow[flow > 0].min(), most, GRADES, endpoint=False)
    nearest = _ROUND_NUMBERS[np.abs(np.log(_ROUND_NUMBERS / aims[:, None])).argmin(1)]
    least = int(flow[flow > 0].min())
    lows = sorted({least, *(low for low in nearest[1:].tolist() if least < low <= most)})
    highs = [*(low - 1 for low in lows[1:]), most]
    # Fewer grades than there are colours still span them all.
    grades = np.linspace(GRADES, 2 if len(lows) < GRADES else 1, len(lows))[::-1].round()
    steps = np.append(0, grades).astype(np.int64)
    labels = {
        int(grade): f"{low:,}" if low == high else f"{low:,}\N{EN DASH}{high:,}"
        for grade, low, high in zip(grades, lows, highs, strict=True)
    }
    return Grades(steps[np.searchsorted(lows, flow, side="right")], labels)


@kernel
def _add_flows(
    arcs: Arcs, road_of_arc: Counts, trips: Trips, chosen: Indices, counts: Counts, flow: Counts
) -> None:
    for i, trip in enumerate(chosen):
        for step in range(trips.start[trip] + 1, trips.start[trip + 1]):
            here, there = trips.node[step - 1], trips.node[step]
            for arc in range(arcs.start[here], arcs.start[here + 1]):  # none, for a wait
                if arcs.head[arc] == there:
                    flow[road_of_arc[arc]] += counts[i]
                    break
