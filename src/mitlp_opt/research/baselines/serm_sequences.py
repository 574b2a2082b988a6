"""The sequences that SERM reads. They stand apart from the network, which needs torch."""

from typing import NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Counts, Floats, Mask
from mitlp_opt.research.baselines.evidence import CheckinLog, Unsupported

SLOTS = 49  # the hours of a working day, those of a weekend, and "unknown"
_SATURDAY = 5
_LONGEST = 20


class Sequences(NamedTuple):
    """`user` to `weight` are by check-in. A step is a check-in that has a next one."""

    user: Counts
    cell: Counts
    slot: Counts
    category: Counts
    weight: Floats  # its count
    steps: Counts  # a row of successive steps of one user for each sequence, padded with -1
    cell_xy: Floats  # the mean position of each cell's check-ins


def make_sequences(log: CheckinLog, cell_size: float) -> Sequences:
    """Only cells with a check-in get a number."""
    has_next: Mask = log.customer[1:] == log.customer[:-1]
    if not has_next.any():
        raise Unsupported("it needs a customer with two check-ins that have positions")
    column, row = ((log.xy - log.xy.min(axis=0)) // cell_size).astype(np.int64).T
    cell = np.unique(column * (row.max() + 1) + row, return_inverse=True)[1]
    cell_xy = np.column_stack([np.bincount(cell, axis) / np.bincount(cell) for axis in log.xy.T])
    hour = log.minute // 60 % 24 + 24 * (log.weekday >= _SATURDAY)
    slot = np.nan_to_num(hour, nan=SLOTS - 1).astype(np.int64)
    _, first, user = np.unique(log.customer, return_index=True, return_inverse=True)

    step = np.flatnonzero(has_next)
    place = (step - first[user[step]]) % _LONGEST
    sequence = np.cumsum(place == 0) - 1
    steps = np.full((sequence[-1] + 1, place.max() + 1), -1, np.int64)
    steps[sequence, place] = step
    return Sequences(user, cell, slot, log.category.astype(np.int64), log.count, steps, cell_xy)
