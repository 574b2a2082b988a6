"""The paper's values of a city, as a source of columns."""

import math
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from mitlp_opt.city.city import City, Network
from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, Mask, offsets, where
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.memory import require_memory
from mitlp_opt.demand.dates import CustomerDates
from mitlp_opt.demand.geometry import (
    SAME_DETOUR,
    SAME_LENGTH,
    Travellers,
    TripGeometry,
    TripSource,
    Workspaces,
    count_passers,
    stop_roads,
    travellers_of,
)
from mitlp_opt.demand.paper.on_route import fill_on_route
from mitlp_opt.demand.paper.people import own_appeal, stays_of
from mitlp_opt.demand.paper.utilities import (
    CustomerTerms,
    Model,
    PairWorkspace,
    Terms,
    Workspace,
    fill_columns,
    fill_pairs,
)
from mitlp_opt.instance.data import Customers
from mitlp_opt.instance.settings import Category, Settings
from mitlp_opt.problem.columns import (
    DetailedColumns,
    Outline,
    PairSource,
    Stops,
    VisitTimes,
    find_pairs,
)

_SPARE_PAIRS = 1 << 18
_SITES_A_CHUNK = 4096
_NO_FEATURES = np.empty((0, 3))


class _Buffers(NamedTuple):
    """One thread's memory, with room for at least one whole column."""

    work: Workspace
    pairs: PairWorkspace

    @classmethod
    def empty(cls, city: City) -> "_Buffers":
        size = len(city.stay) + _SPARE_PAIRS
        column = np.empty(size, np.int32), np.empty(size), Stops.empty(size), _NO_FEATURES
        lookups = np.empty(len(city.stay)), np.empty(len(city.trips.customer), np.int32)
        return cls(Workspace.empty(city), PairWorkspace(*column, *lookups))


class PaperSource(TripSource):
    """A pair's value is `scale * (utility + reward)`."""

    def __init__(
        self,
        city: City,
        customers: Customers,
        category: Category,
        settings: Settings,
        control: Control,
        dates: CustomerDates | None = None,
    ) -> None:
        """With `dates`, each customer is one of this source's on each date of theirs."""
        stays = stays_of(city, customers.ids, category, settings)
        self._people = CustomerTerms(customers.counts, stays, own_appeal(city, category, settings))
        if dates is not None:
            self._people = CustomerTerms._make(each[dates.rows] for each in self._people)
            city = dates.city(city, control)
        self._trip_order = None if dates is None else dates.trip_order
        self._city = city
        self.geometry = TripGeometry(city, settings.reach)
        self._buffers = Workspaces(partial(_Buffers.empty, city))
        self._outline: Outline | None = None

        distance_weight, social_weight, conflict_weight = map(float, settings.utility_weights)
        longest_trip = float(city.trips.along[city.trips.start[1:] - 1].max(initial=0.0))
        self._terms = Terms(
            loss_a_metre=distance_weight / longest_trip if longest_trip else 0.0,
            reach=settings.reach + SAME_LENGTH,
            min_detour=float(settings.min_detour),
            free_detour=float(settings.min_detour),
            detour_weight=distance_weight / math.log(2 * settings.reach / settings.min_detour),
            friends_weight=social_weight * settings.social_weights[0],
            friends_smoothing=float(settings.smoothing[0]),
            conflict_weight=conflict_weight,
            conflict_smoothing=float(settings.smoothing[2]),
            longest_stay=float(stays.max()),
        )
        if settings.detour_scale == "observed":
            least, greatest = self._observe_detours(control)
            spread = math.log(greatest / least) if greatest > least + SAME_DETOUR else math.inf
            self._terms = self._terms._replace(
                free_detour=least, detour_weight=distance_weight / spread
            )
        self.scale = float(settings.popularity_weights[0])
        self.reward = float(settings.service_reward)
        self.base_value = self.scale * self.reward
        self.floor = self.scale * (self.reward - distance_weight - conflict_weight)

    def outline(self, control: Control) -> Outline:
        """The on-route pairs, which the index of visits gives without any search."""
        if self._outline is None:
            self._outline = self._outline_of(
                *self._on_route(self._count_on_route(control), self._factors, control)
            )
        return self._outline

    def short_outline(self, most: Counts, control: Control) -> Outline:
        visits = np.diff(self._city.visits.start)[self._city.site_node]
        return self._outline_of(*self._kept_on_route(np.minimum(visits, most), control))

    def values(self, sites: Indices) -> Columns:
        columns = self._utilities(sites)
        np.add(columns.value, self.reward, out=columns.value)
        np.multiply(columns.value, self.scale, out=columns.value)
        return columns

    def details(self, sites: Indices) -> DetailedColumns:
        columns, stops = self._utilities_and_stops(sites)
        if self._trip_order is not None:
            stops = stops._replace(trip=self._trip_order[stops.trip])
        values = columns._replace(value=(columns.value + self.reward) * self.scale)
        return DetailedColumns(values, columns.value, stops)

    def sites_near(self, customers: Indices) -> Indices:
        return where(self._within_reach(self.geometry.nodes_visited(customers)))

    def pair_source(self) -> PairSource | None:
        return self

    def customers_near(self, sites: Indices) -> Indices:
        with self._buffers.borrow() as buffers:
            return self.geometry.customers_near(sites, buffers.work.search)

    def pair_values(self, sites: Indices, start: Counts, customers: Indices) -> Floats:
        model, nodes = self._model(self._terms), self._city.site_node[sites]
        out = Columns(start[:-1], start[1:], customers, np.empty(len(customers)))
        with self._buffers.borrow() as (work, scratch):
            fill_pairs(model, self._first_trip, nodes, work, scratch, out)
        return (out.value + self.reward) * self.scale

    def visit_times(self) -> VisitTimes:
        def passing(sites: slice) -> tuple[Columns, Floats]:
            columns, arrival = self.geometry.passing(sites)
            utility = 1 - self._terms.loss_a_metre * columns.value
            return columns._replace(value=(utility + self.reward) * self.scale), arrival

        _, stay, appeal = self._people
        below_rest = self.scale * (appeal.max() - appeal)
        return VisitTimes(*self.geometry.arrival_times(), stay, below_rest, passing)

    def site_figures(self, utility: Floats, bonus: Floats) -> dict[str, Floats]:
        return {"popularity": self.scale * utility + bonus}

    def off_route_terms(self, site: int, group: Indices) -> Floats:
        """Three rows: what detour, friends and conflict add to the utilities of those served."""
        columns, _, features = self._features(site)
        pairs = find_pairs(columns, np.zeros(len(group), np.int64), group)
        terms = self._terms
        weights = np.array([-terms.detour_weight, terms.friends_weight, -terms.conflict_weight])
        return np.asarray((weights * features[pairs]).T)

    def _utilities(self, sites: Indices) -> Columns:
        return self._search(sites, self._terms, keep_stops=False)[0]

    def _utilities_and_stops(self, sites: Indices) -> tuple[Columns, Stops]:
        return self._search(sites, self._terms, keep_stops=True)

    def _features(self, site: int) -> tuple[Columns, Stops, Floats]:
        """One site's utilities and stops, with the features that `fill_columns` describes."""
        features, sites = np.zeros((len(self._city.stay), 3)), np.array([site], np.int32)
        columns, stops = self._search(sites, self._terms, keep_stops=True, features=features)
        return columns, stops, features[: len(columns.value)]

    def _search(
        self, sites: Indices, terms: Terms, *, keep_stops: bool, features: Floats = _NO_FEATURES
    ) -> tuple[Columns, Stops]:
        """Whole columns of utilities. The stops are empty unless they are asked for."""
        model, nodes = self._model(terms), self._city.site_node[sites]
        parts, kept = [], []
        with self._buffers.borrow() as (work, (customer, utility, stops, *_)):
            while len(nodes):
                starts, ends = np.empty((2, len(nodes)), np.int64)
                out = Columns(starts, ends, customer, utility)
                done = fill_columns(model, nodes, work, out, stops, keep_stops, features)
                end, lengths = ends[done - 1], ends[:done] - starts[:done]
                parts.append(Columns.packed(lengths, customer[:end].copy(), utility[:end].copy()))
                if keep_stops:
                    kept.append(Stops._make(array[:end].copy() for array in stops))
                nodes = nodes[done:]
        return Columns.joined(parts), Stops.joined(kept)

    def _within_reach(self, visited: Mask) -> Mask:
        with self._buffers.borrow() as buffers:
            return self.geometry.sites_within_reach(visited, buffers.work.search.inward)

    def _near_any_trip(self) -> Mask:
        city, start = self._city, self._city.visits.start
        inputs = self.geometry.reach, city.site_node, start, *city.network.forward
        return city.memo.get("near a trip", inputs, lambda: self._within_reach(np.diff(start) > 0))

    def _observe_detours(self, control: Control) -> tuple[float, float]:
        sites = where(self._near_any_trip())

        def detour_range(span: slice) -> tuple[float, float]:
            travel = self._search(sites[span], self._terms, keep_stops=True)[1].travel
            return travel.min(initial=np.inf, where=travel > 0), travel.max(initial=0.0)

        ranges = list(control.map(detour_range, spans(len(sites), 32), "measuring detours"))
        greatest = max((high for _, high in ranges), default=0.0)
        if greatest == 0:  # nobody is off route
            return self._terms.min_detour, self._terms.min_detour
        return float(min(low for low, _ in ranges)), float(greatest)

    def _count_on_route(self, control: Control) -> Counts:
        city, nodes = self._city, self._city.site_node
        rows = np.empty(len(nodes), np.int64)

        def count(span: slice) -> None:
            with self._buffers.borrow() as buffers:
                count_passers(
                    city.visits,
                    city.trips.customer,
                    nodes[span],
                    buffers.work.search.passers,
                    rows[span],
                )

        list(control.map(count, spans(len(nodes), _SITES_A_CHUNK)))
        return rows

    def _model(self, terms: Terms) -> Model:
        city, people = self._city, self._people
        return Model(
            self._network, city.trips, city.visits, city.friends, people, self._travellers, terms
        )

    @cached_property
    def _network(self) -> Network:
        return stop_roads(self._city).network

    @cached_property
    def _travellers(self) -> Travellers:
        return travellers_of(self._city.trips, self._people.stay, self._people.counts)

    @cached_property
    def _first_trip(self) -> Counts:
        """By customer, and then the number of trips."""
        return offsets(np.bincount(self._city.trips.customer, minlength=len(self._city.stay)))

    @property
    def _factors(self) -> tuple[float, float, float]:
        return self._terms.loss_a_metre, self.scale, self.reward

    def _outline_of(self, columns: Columns, peers: Floats, left_out: Floats) -> Outline:
        ceiling = np.where(self._near_any_trip(), self._ceiling(peers), -np.inf)
        return Outline(columns, np.maximum(ceiling, left_out))

    def _kept_on_route(self, room: Counts, control: Control) -> tuple[Columns, Floats, Floats]:
        """They take most of a large city's solve, so the city keeps the last ones."""
        city, factors = self._city, self._factors
        index = *city.visits, city.trips.customer, self._people.counts, city.site_node
        make = partial(self._on_route, room, factors, control)
        return city.memo.get("on-route pairs", (room, factors, *index), make)

    def _on_route(
        self, room: Counts, factors: tuple[float, float, float], control: Control
    ) -> tuple[Columns, Floats, Floats]:
        """By site: its on-route values, how many people pass, and the best value left out."""
        city, nodes = self._city, self._city.site_node
        pairs = int(room.sum())
        require_memory(
            12 * pairs, f"Holding {pairs:,} on-route pairs", "List fewer sites or trips."
        )
        starts = offsets(room)
        columns = Columns(
            starts[:-1], starts[1:].copy(), np.zeros(pairs, np.int32), np.zeros(pairs)
        )
        peers, left_out = np.empty((2, len(nodes)))
        counts = self._people.counts
        counts = counts[:0] if (counts == 1).all() else counts

        def fill(span: slice) -> None:
            out = columns._replace(start=columns.start[span], end=columns.end[span])
            index = city.visits, city.trips.customer, counts, nodes[span]
            with self._buffers.borrow() as buffers:
                fill_on_route(
                    *index, factors, buffers.work.search.passers, out, peers[span], left_out[span]
                )

        list(control.map(fill, spans(len(nodes), _SITES_A_CHUNK), "indexing trips"))
        return columns, peers, left_out

    def _ceiling(self, peers: Floats) -> Floats:
        """By site, a bound on off-route values: no detour, no overlap and the most friends."""
        terms = self._terms
        friends = np.minimum(peers, np.diff(self._city.friends.start).max())
        utility = (
            self._people.own_appeal.max()
            + terms.friends_weight * (friends + 1) / (peers + terms.friends_smoothing)
            - terms.conflict_weight / (peers + terms.conflict_smoothing)
        )
        ceiling: Floats = (utility + 1e-12 + self.reward) * self.scale  # above any rounding
        return ceiling
