"""How full the served customers make their sites through the day."""

import numpy as np

from mitlp_opt.city.city import DAY
from mitlp_opt.core.arrays import Counts, Floats
from mitlp_opt.results.scene import Scene

SLOT_MINUTES = 5
# Whole milliseconds, so that rounding cannot make a stay overlap the one that it ends at.
_MINUTE = 60_000
_DAY, _SLOT = int(DAY) * _MINUTE, SLOT_MINUTES * _MINUTE


def occupancy_of(scene: Scene, rows: Counts | slice = slice(None)) -> Counts:
    """`most_present` for these rows of the assignments."""
    assert scene.stops is not None
    return most_present(scene.stops.arrival[rows], scene.stops.stay[rows], scene.count[rows])


def most_present(arrival: Floats, stay: Floats, count: Counts) -> Counts:
    """For each slot of the day, the most people who are there at one moment of it."""
    comes = np.rint(arrival * _MINUTE).astype(np.int64) % _DAY
    goes = comes + np.rint(stay * _MINUTE).astype(np.int64).clip(min=1)
    slots = np.arange(0, _DAY, _SLOT)
    moments, moment_of = np.unique(np.concatenate([comes, goes % _DAY, slots]), return_inverse=True)
    change = np.zeros(len(moments), np.int64)
    np.add.at(change, moment_of[: 2 * len(count)], np.append(count, -count))
    present = count[goes >= _DAY].sum() + change.cumsum()
    return np.maximum.reduceat(present, np.searchsorted(moments, slots))
