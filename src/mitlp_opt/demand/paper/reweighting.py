"""A city's features, computed once and weighed many times.

Every utility is linear in the weights. So the searches along the roads are kept, and a new set of
weights costs only a sum for each pair.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mitlp_opt.city.city import City
from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices
from mitlp_opt.core.control import Control
from mitlp_opt.demand.paper.source import PaperSource
from mitlp_opt.instance.data import Customers
from mitlp_opt.instance.settings import Category, Settings
from mitlp_opt.problem.cache import ColumnCache

_SHARE_OF_BUDGET = 0.2  # each fold of a search has a cache of its own


class _Column(NamedTuple):
    customer: Indices  # those on route first
    shortfall: Floats  # on route: what the utility lacks of 1 when distance has all the weight
    off_route: Floats  # (3, n): the features that `fill_columns` describes


class CityFeatures(PaperSource):
    """A source in which distance has all the weight, and which keeps its searches for reuse."""

    def __init__(
        self,
        city: City,
        customers: Customers,
        category: Category,
        settings: Settings,
        control: Control,
    ) -> None:
        self._detours: tuple[float, float] | None = None
        self._passers: dict[bytes, tuple[Columns, Floats, Floats]] = {}
        self._cache: ColumnCache[_Column] = ColumnCache(_SHARE_OF_BUDGET, keep_recent=True)
        self._customers, self._category = customers, category
        unit = replace(settings, utility_weights=(1.0, 0.0, 0.0))
        super().__init__(city, customers, category, unit, control)

    def weighed(self, settings: Settings, control: Control) -> PaperSource:
        """`settings` may differ from those given at first only in weights and `dpln`."""
        return _WeighedSource(self, settings, control)

    def _observe_detours(self, control: Control) -> tuple[float, float]:
        if self._detours is None:
            self._detours = super()._observe_detours(control)
        return self._detours

    def _unit_on_route(self, room: Counts, control: Control) -> tuple[Columns, Floats, Floats]:
        if (key := room.tobytes()) not in self._passers:
            factors = self._terms.loss_a_metre, 1.0, 0.0
            self._passers[key] = self._on_route(room, factors, control)
        return self._passers[key]

    def _columns(self, sites: Indices) -> list[_Column]:
        return self._cache.fetch(
            sites.tolist(), lambda missing: map(self._column, missing.tolist())
        )

    def _column(self, site: int) -> _Column:
        columns, stops, features = self._features(site)
        passers = np.count_nonzero(stops.travel == 0)
        return _Column(columns.customer, 1 - columns.value[:passers], features[passers:].T.copy())


class _WeighedSource(PaperSource):
    def __init__(self, features: CityFeatures, settings: Settings, control: Control) -> None:
        self._unit, self._distance_weight = features, settings.utility_weights[0]
        super().__init__(features._city, features._customers, features._category, settings, control)
        self._buffers = features._buffers

    def pair_source(self) -> None:
        return None  # a fresh search would give values that differ in their last bits

    def _utilities(self, sites: Indices) -> Columns:
        terms, appeal = self._terms, self._people.own_appeal
        columns = self._unit._columns(sites)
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

    def _observe_detours(self, control: Control) -> tuple[float, float]:
        return self._unit._observe_detours(control)

    def _kept_on_route(self, room: Counts, control: Control) -> tuple[Columns, Floats, Floats]:
        return self._on_route(room, self._factors, control)  # the features keep what is costly

    def _on_route(
        self, room: Counts, factors: tuple[float, float, float], control: Control
    ) -> tuple[Columns, Floats, Floats]:
        columns, peers, left_out = self._unit._unit_on_route(room, control)

        def value(unit: Floats) -> Floats:
            return (1 - self._distance_weight * (1 - unit) + self.reward) * self.scale

        rest, is_cut = left_out.copy(), left_out > -np.inf
        rest[is_cut] = value(left_out[is_cut])
        return columns._replace(value=value(columns.value)), peers, rest
