"""The served customers' stops at their sites, and how full they make them through the day."""

from typing import NamedTuple

import numpy as np

from mitlp_opt.city.city import DAY
from mitlp_opt.core.arrays import Counts, Floats
from mitlp_opt.demand.paper.arrivals import Arrivals, find_arrivals
from mitlp_opt.demand.paper.people import stays_of
from mitlp_opt.results.scene import Scene

SLOT_MINUTES = 5
# Whole milliseconds, so that rounding cannot make a stay overlap the one that it ends at.
_MINUTE = 60_000
_DAY, _SLOT = int(DAY) * _MINUTE, SLOT_MINUTES * _MINUTE


class Stops(NamedTuple):
    """By row of the assignments."""

    arrivals: Arrivals
    stay: Floats
    people: Counts

    def occupancy(self, rows: Counts | slice = slice(None)) -> Counts:
        return most_present(self.arrivals.time[rows], self.stay[rows], self.people[rows])


def find_stops(scene: Scene) -> Stops:
    data, city = scene.data, scene.city
    assert city is not None and scene.category is not None
    stays = stays_of(city, data.customers.ids, scene.category, data.settings)
    arrivals = find_arrivals(city, data.settings, scene.site, scene.customer)
    return Stops(arrivals, stays[scene.customer], scene.count)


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
