"""A city's features, computed once and weighed many times.

Every utility is linear in the weights. So the searches along the roads are kept, and a new set of
weights costs only a sum for each pair.
"""

import threading
from collections import OrderedDict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mitlp_opt.city.city import City
from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, Mask
from mitlp_opt.core.control import Control
from mitlp_opt.core.memory import available_bytes
from mitlp_opt.demand.paper.source import CitySource
from mitlp_opt.demand.paper.utilities import Details, fill_columns
from mitlp_opt.instance.data import Customers
from mitlp_opt.instance.settings import Category, Settings

_MOST_PAIRS = 40_000_000
_PAIR_BYTES = 28
_MEMORY_SHARE = 1 / 24  # each fold has a store of its own, in each worker


class _Column(NamedTuple):
    customer: Indices  # those on route first
    shortfall: Floats  # on route: what the utility lacks of 1 when distance has all the weight
    off_route: Floats  # (3, n): as in `Details.features`


class CityFeatures(CitySource):
    """The source in which distance has all the weight. It keeps what it has worked out."""

    def __init__(
        self,
        city: City,
        customers: Customers,
        category: Category,
        settings: Settings,
        control: Control,
    ) -> None:
        self._near: Mask | None = None
        self._detours: tuple[float, float] | None = None
        self._passers: dict[bytes, tuple[Columns, Counts, Floats]] = {}
        self._columns_kept: OrderedDict[int, _Column] = OrderedDict()
        self._room = min(_MOST_PAIRS, int(available_bytes() * _MEMORY_SHARE) // _PAIR_BYTES)
        self._lock = threading.Lock()
        self._customers, self._category = customers, category
        unit = replace(settings, utility_weights=(1.0, 0.0, 0.0))
        super().__init__(city, customers, category, unit, control)

    def weighed(self, settings: Settings, control: Control) -> CitySource:
        """`settings` may differ from those given at first only in weights and `dpln`."""
        return _WeighedSource(self, settings, control)

    def _near_any_trip(self) -> Mask:
        if self._near is None:
            self._near = super()._near_any_trip()
        return self._near

    def _observe_detours(self, control: Control) -> tuple[float, float]:
        if self._detours is None:
            self._detours = super()._observe_detours(control)
        return self._detours

    def _unit_on_route(self, room: Counts, control: Control) -> tuple[Columns, Counts, Floats]:
        if (key := room.tobytes()) not in self._passers:
            factors = self._terms.loss_a_metre, 1.0, 0.0
            self._passers[key] = self._on_route(room, factors, control)
        return self._passers[key]

    def _column(self, site: int) -> _Column:
        with self._lock:
            if site in self._columns_kept:
                self._columns_kept.move_to_end(site)
                return self._columns_kept[site]
        column = self._search(site)
        with self._lock:
            if self._columns_kept.setdefault(site, column) is column:
                self._room -= len(column.customer)
            while self._room < 0 and self._columns_kept:
                self._room += len(self._columns_kept.popitem(last=False)[1].customer)
        return column

    def _search(self, site: int) -> _Column:
        city, size = self._city, len(self._customers.ids)
        graph = city.network, city.trips, city.visits, city.friends
        details = Details(np.empty(size), np.ones(size, np.bool_), np.empty((size, 3)))
        node = city.site_node[site : site + 1]
        with self._workspace() as (work, customer, value):
            out = Columns(np.empty(1, np.int64), np.empty(1, np.int64), customer, value)
            fill_columns(*graph, self._people, self._terms, node, work, out, details)
            end, passers = out.end[0], size - np.count_nonzero(details.off_route)
            off_route = details.features[passers:end].T.copy()
            return _Column(customer[:end].copy(), 1 - value[:passers], off_route)


class _WeighedSource(CitySource):
    def __init__(self, features: CityFeatures, settings: Settings, control: Control) -> None:
        self._features, self._distance_weight = features, settings.utility_weights[0]
        super().__init__(features._city, features._customers, features._category, settings, control)
        self._idle = features._idle

    def utilities(self, sites: Indices) -> Columns:
        terms, appeal = self._terms, self._people.own_appeal
        columns = [self._features._column(site) for site in sites.tolist()]
        values = [np.empty(0)]
        for customer, shortfall, (detour, friends, conflict) in columns:
            values.append(1 - self._distance_weight * shortfall)
            values.append(
                appeal[customer[len(shortfall) :]]
                + terms.friends_weight * friends
                - terms.conflict_weight * conflict
                - terms.detour_weight * detour
            )
        customers = [column.customer for column in columns]
        lengths = np.array([len(each) for each in customers], np.int64)
        joined = np.concatenate([np.empty(0, np.int32), *customers])
        return Columns.packed(lengths, joined, np.concatenate(values))

    def _near_any_trip(self) -> Mask:
        return self._features._near_any_trip()

    def _observe_detours(self, control: Control) -> tuple[float, float]:
        return self._features._observe_detours(control)

    def _on_route(
        self, room: Counts, factors: tuple[float, float, float], control: Control
    ) -> tuple[Columns, Counts, Floats]:
        columns, peers, left_out = self._features._unit_on_route(room, control)

        def value(unit: Floats) -> Floats:
            return (1 - self._distance_weight * (1 - unit) + self.reward) * self.scale

        rest, is_cut = left_out.copy(), left_out > -np.inf
        rest[is_cut] = value(left_out[is_cut])
        return columns._replace(value=value(columns.value)), peers, rest
