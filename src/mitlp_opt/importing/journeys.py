"""Trips as far as the data tells them: nodes that were passed, with gaps between some."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mitlp_opt.arrays import Counts, Floats, Indices, Mask, offsets


class Journeys(NamedTuple):
    """The steps of trip t are `start[t]:start[t + 1]`. Times are seconds on the local clock."""

    start: Counts
    node: Indices  # by step
    gap: Mask  # by step: the way to the next step is unknown, though there is one
    seconds: Floats  # by step; NaN throughout a trip that has only `depart` and `arrive`
    # By trip: customer, count, depart, arrive (NaN if unknown), and any columns to pass on.
    facts: pa.Table

    def trip_of_steps(self) -> Counts:
        return np.repeat(np.arange(len(self.start) - 1), np.diff(self.start))

    def only(self, kept: Mask) -> "Journeys":
        lengths = np.diff(self.start)
        steps = np.repeat(kept, lengths)
        by_step = self.node[steps], self.gap[steps], self.seconds[steps]
        return Journeys(offsets(lengths[kept]), *by_step, self.facts.filter(kept))


def trip_facts(
    customer: pa.ChunkedArray,
    depart: Floats,
    arrive: Floats,
    count: Counts | None = None,
    **others: pa.ChunkedArray,
) -> pa.Table:
    count = np.ones(len(depart), np.int64) if count is None else count
    columns = {"customer": customer, "count": count, "depart": depart, "arrive": arrive}
    return pa.table(columns | others)


def between_ends(source: Indices, target: Indices, facts: pa.Table) -> Journeys:
    trips = len(source)
    node = np.column_stack([source, target]).ravel()
    gap = np.tile([True, False], trips)
    return Journeys(np.arange(trips + 1) * 2, node, gap, np.full(2 * trips, np.nan), facts)


def joined(parts: Sequence[Journeys]) -> Journeys:
    return Journeys(
        offsets(np.concatenate([np.diff(part.start) for part in parts])),
        np.concatenate([part.node for part in parts]),
        np.concatenate([part.gap for part in parts]),
        np.concatenate([part.seconds for part in parts]),
        pa.concat_tables([part.facts for part in parts], promote_options="default"),
    )


def runs(first: Counts, lengths: Counts) -> Counts:
    """The indices of several runs, end to end."""
    start = offsets(lengths)
    return np.repeat(first - start[:-1], lengths) + np.arange(start[-1])
