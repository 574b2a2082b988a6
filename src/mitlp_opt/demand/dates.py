"""Demand with dates: a customer is demand once on each date on which they travel."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mitlp_opt.city.city import City, Friends, Trips
from mitlp_opt.city.network import index_visits, key_pairs, pair_keys
from mitlp_opt.core.arrays import Indices, offsets
from mitlp_opt.core.control import Control
from mitlp_opt.instance.data import InstanceData


class CustomerDates(NamedTuple):
    """The problem's customers are the pairs of customer and date, in rising order."""

    of_trip: Indices
    rows: Indices  # among the instance's customers
    day: Indices

    @classmethod
    def of(cls, trips: Trips) -> "CustomerDates":
        keys, of_trip = np.unique(pair_keys(trips.customer, trips.day), return_inverse=True)
        return cls(of_trip.astype(np.int32), *key_pairs(keys))

    @property
    def trip_order(self) -> Indices:
        return np.argsort(self.of_trip, kind="stable").astype(np.int32)

    def city(self, city: City, control: Control) -> City:
        """The city with these as its customers, and so with its trips in `trip_order`."""
        trips = city.trips._replace(customer=self.of_trip).take(self.trip_order)
        visits, friends = index_visits(trips, len(city.xy), control), self._friends(city.friends)
        return replace(city, trips=trips, visits=visits, friends=friends, stay=city.stay[self.rows])

    def _friends(self, friends: Friends) -> Friends:
        """Friends meet only on a date on which both travel."""
        degree = np.diff(friends.start)[self.rows]
        owner, before = np.repeat(np.arange(len(degree)), degree), offsets(degree)
        link = np.arange(len(owner)) + (friends.start[self.rows] - before[:-1])[owner]
        keys, wanted = (
            pair_keys(self.rows, self.day),
            pair_keys(friends.friend[link], self.day[owner]),
        )
        place = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        met = keys[place] == wanted
        start = offsets(np.bincount(owner[met], minlength=len(degree)))
        return Friends(start, place[met].astype(np.int32))


def days_of(data: InstanceData, customer_rows: Indices | None) -> Indices:
    """By customer of a problem with several dates, the place of their date among those."""
    if isinstance(data.content, City) and data.content.points is None:
        _, rows, day = CustomerDates.of(data.content.trips)
    else:
        assert data.customers.departures is not None
        day = data.customers.departures.day
        rows = np.arange(len(day), dtype=np.int32)
    place = np.unique(day, return_inverse=True)[1].astype(np.int32)
    if customer_rows is not None:
        return place
    by_customer = np.zeros(len(data.customers.ids), np.int32)  # some may have no trip
    by_customer[rows] = place
    return by_customer
