"""A city that knows which facility each trip and check-in belongs to, and so can forget one."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from mitlp_opt.arrays import Counts, Floats, Indices, Mask, Texts
from mitlp_opt.city.city import City, Facilities, Friends
from mitlp_opt.city.indexes import index_visits
from mitlp_opt.errors import InputError
from mitlp_opt.instance.data import Customers, InstanceData
from mitlp_opt.instance.places import in_order, total_checkins
from mitlp_opt.runtime.control import Control
from mitlp_opt.studies.subsets import links_among, renumbering, trips_among


class Places(NamedTuple):
    """The facilities by id, or else by row: an order in which their positions play no part."""

    id: Texts
    number: Indices  # what trips and check-ins call it
    xy: Floats
    category: Indices
    brand: Texts
    opened: Floats  # days since 1970; NaN if unknown or not read


class Log(NamedTuple):
    """The check-ins, by customer and then in the table's order. NaN or -1 is unknown."""

    customer: Indices
    category: Indices
    times: Counts
    place: Indices
    xy: Floats
    weekday: Indices
    minute: Floats


Rows = TypeVar("Rows", Places, Log)


def rows_of(table: Rows, chosen: Mask | Counts) -> Rows:
    columns: list[Any] = [column[chosen] for column in table]
    return type(table)(*columns)


@dataclass(frozen=True)
class Survey:
    data: InstanceData
    places: Places
    log: Log
    trip_places: Indices  # (n, 2): the numbers of the facilities at a trip's ends, or -1

    @property
    def city(self) -> City:
        assert isinstance(self.data.content, City)
        return self.data.content

    def without(self, places: Mask) -> "Survey":
        """As if these facilities, their check-ins and the trips to or from them had never been."""
        gone = self.places.number[places]
        trips = ~(np.isin(self.trip_places[:, 0], gone) | np.isin(self.trip_places[:, 1], gone))
        return self._part(~places, trips, ~np.isin(self.log.place, gone))

    def among(self, people: Mask) -> "Survey":
        """These customers alone, with every facility."""
        every_place = np.ones(len(self.places.id), np.bool_)
        return self._part(every_place, people[self.city.trips.customer], people[self.log.customer])

    def _part(self, places: Mask, trips: Mask, checkins: Mask) -> "Survey":
        """Whoever has no trip left goes too, with their friendships and check-ins."""
        city, customers = self.city, self.data.customers
        if not trips.any():
            raise InputError("No trip is left once the facilities or customers are split.")
        people = np.bincount(city.trips.customer[trips], minlength=len(customers.ids)) > 0
        log = rows_of(self.log, checkins & people[self.log.customer])
        log = log._replace(customer=renumbering(people)[log.customer])
        left = rows_of(self.places, places)
        paths, visits = city.trips, city.visits
        if not (trips.all() and people.all()):
            paths = trips_among(city.trips, trips, people)
            visits = index_visits(paths, len(city.xy), Control())
        part = replace(
            city,
            trips=paths,
            visits=visits,
            stay=city.stay[people],
            friends=Friends(*links_among(*city.friends, people)[:2]),
            checkins=total_checkins(log.customer, log.category, log.times),
            facilities=in_order(Facilities(left.xy, left.category, left.brand)),
            intake=None,
        )
        kept = Customers(customers.ids[people], customers.counts[people])
        data = replace(self.data, customers=kept, content=part, warnings=())
        return Survey(data, left, log, self.trip_places[trips])
