"""Parts of a city's arrays, numbered anew."""

import numpy as np

from mitlp_opt.arrays import Counts, Indices, Mask, offsets
from mitlp_opt.city.city import Trips


def renumbering(kept: Mask) -> Indices:
    return (np.cumsum(kept) - 1).astype(np.int32)


def trips_among(trips: Trips, kept: Mask, people: Mask) -> Trips:
    """The `kept` trips, all of which are made by the kept `people`."""
    lengths = np.diff(trips.start)
    steps = np.repeat(kept, lengths)
    return Trips(
        start=offsets(lengths[kept]),
        customer=renumbering(people)[trips.customer[kept]],
        depart=trips.depart[kept],
        speed=trips.speed[kept],
        node=trips.node[steps],
        along=trips.along[steps],
        leg_start=trips.leg_start[steps],
        elapsed=trips.elapsed[steps] if len(trips.elapsed) else trips.elapsed,
    )


def links_among(start: Counts, head: Indices, kept: Mask) -> tuple[Counts, Indices, Mask]:
    """The adjacency lists of the kept items, and which links those are."""
    tail = np.repeat(np.arange(len(kept)), np.diff(start))
    links = kept[tail] & kept[head]
    degree = np.bincount(tail[links], minlength=len(kept))[kept]
    return offsets(degree), renumbering(kept)[head[links]], links
