"""What loading did to a city's tables, kept for the audit. No utility depends on it."""

from typing import NamedTuple

import numpy as np

from mitlp_opt.arrays import Counts, Floats, Indices, Mask, Texts


class TripEnds(NamedTuple):
    """The trips that were snapped or left out, in the order of their table."""

    row: Counts  # as messages number it
    customer: Indices
    snap: Floats  # (n, 2): from the start and the end to their nodes; NaN where a node was named
    is_kept: Mask

    @classmethod
    def none(cls) -> "TripEnds":
        return cls(
            np.empty(0, np.int64), np.empty(0, np.int32), np.empty((0, 2)), np.empty(0, bool)
        )


def why_left_out(snap: Floats, max_snap: float) -> Texts:
    """For trips that were left out, from their rows of `TripEnds.snap`."""
    reasons = [
        "no road leads from its start to its end",
        f"its start is over {max_snap:g} m from any node",
        f"its end is over {max_snap:g} m from any node",
        f"both its ends are over {max_snap:g} m from any node",
    ]
    return np.asarray(np.array(reasons, object)[(snap > max_snap) @ np.array([1, 2])])


class Intake(NamedTuple):
    nodes: int  # before sites split any road
    arcs: int  # likewise
    site_snap: Floats  # by site: the distance to its road; NaN where a node was named
    trip_ends: TripEnds
