"""A city as a source of columns."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from queue import Empty, SimpleQueue

import numpy as np

from mitlp_opt.city.city import City
from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, Mask, offsets, where
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.memory import require_memory
from mitlp_opt.demand.geometry import (
    SAME_DETOUR,
    SAME_LENGTH,
    clear_ball,
    count_passers,
    fill_on_route,
    grow_ball,
)
from mitlp_opt.demand.paper.people import own_appeal, stays_of
from mitlp_opt.demand.paper.utilities import Details, People, Terms, Workspace, fill_columns
from mitlp_opt.instance.data import Customers
from mitlp_opt.instance.settings import Category, Settings
from mitlp_opt.problem.problem import Outline

_SPARE_PAIRS = 1 << 18
_SITES_A_CHUNK = 4096


class CitySource:
    def __init__(
        self,
        city: City,
        customers: Customers,
        category: Category,
        settings: Settings,
        control: Control,
    ) -> None:
        self._city = city
        self._idle: SimpleQueue[tuple[Workspace, Indices, Floats]] = SimpleQueue()
        self._outline: Outline | None = None
        stays = stays_of(city, customers.ids, category, settings)
        self._people = People(customers.counts, stays, own_appeal(city, category, settings))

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
        self.floor = self.scale * (self.reward - distance_weight - conflict_weight)

    def outline(self, control: Control) -> Outline:
        """The on-route pairs, which the index of visits gives without any search."""
        if self._outline is None:
            self._outline = self._make_outline(self._count_on_route(control), control)
        return self._outline

    def short_outline(self, most: Counts, control: Control) -> Outline:
        visits = np.diff(self._city.visits.start)[self._city.site_node]
        return self._make_outline(np.minimum(visits, most), control)

    def utilities(self, sites: Indices) -> Columns:
        with self._workspace() as (work, customer, value):
            return self._columns(sites, work, customer, value)

    def sites_near(self, customers: Indices) -> Indices:
        trips = self._city.trips
        firsts = trips.start[np.searchsorted(trips.customer, customers)]
        ends = trips.start[np.searchsorted(trips.customer, customers, side="right")]
        visited = np.zeros(len(self._city.visits.start) - 1, np.bool_)
        for first, end in zip(firsts.tolist(), ends.tolist(), strict=True):
            visited[trips.node[first:end]] = True
        return where(self._within_reach(visited))

    @contextmanager
    def _workspace(self) -> Iterator[tuple[Workspace, Indices, Floats]]:
        """Memory for one thread, kept for the next call. An interrupted call drops it."""
        try:
            memory = self._idle.get_nowait()
        except Empty:
            size = len(self._city.stay) + _SPARE_PAIRS
            memory = Workspace.empty(self._city), np.empty(size, np.int32), np.empty(size)
        yield memory
        self._idle.put(memory)

    def _columns(
        self, sites: Indices, work: Workspace, customer: Indices, value: Floats
    ) -> Columns:
        city, parts = self._city, []
        graph = city.network, city.trips, city.visits, city.friends
        nodes = city.site_node[sites]
        while len(nodes):
            out = Columns(*np.empty((2, len(nodes)), np.int64), customer, value)  # type: ignore[call-arg]
            done = fill_columns(*graph, self._people, self._terms, nodes, work, out, Details())
            end = out.end[done - 1]
            lengths = out.end[:done] - out.start[:done]
            parts.append(Columns.packed(lengths, customer[:end].copy(), value[:end].copy()))
            nodes = nodes[done:]
        return Columns.joined(parts)

    def _within_reach(self, visited: Mask) -> Mask:
        """By site: whether one can come from the visited nodes and return to them."""
        near = np.ones(len(self._city.site_node), np.bool_)
        with self._workspace() as (work, _, _):
            for arcs in self._city.network:
                reached = grow_ball(arcs, where(visited), self._terms.reach, work.inward)
                near &= work.inward.distance[self._city.site_node] < np.inf
                clear_ball(work.inward, reached)
        return near

    def _near_any_trip(self) -> Mask:
        return self._within_reach(np.diff(self._city.visits.start) > 0)

    def _observe_detours(self, control: Control) -> tuple[float, float]:
        sites = where(self._near_any_trip())

        def detour_range(span: slice) -> Floats:
            with self._workspace() as (work, customer, value):
                self._columns(sites[span], work, customer, value)
                return work.detour_range.copy()

        ranges = list(control.map(detour_range, spans(len(sites), 32), "measuring detours"))
        greatest = max((high for _, high in ranges), default=-np.inf)
        if greatest == -np.inf:  # nobody is off route
            return self._terms.min_detour, self._terms.min_detour
        return float(min(low for low, _ in ranges)), float(greatest)

    def _count_on_route(self, control: Control) -> Counts:
        city, nodes = self._city, self._city.site_node
        rows = np.empty(len(nodes), np.int64)

        def count(span: slice) -> None:
            with self._workspace() as (work, _, _):
                count_passers(
                    city.visits, city.trips.customer, nodes[span], work.passers, rows[span]
                )

        list(control.map(count, spans(len(nodes), _SITES_A_CHUNK)))
        return rows

    def _make_outline(self, room: Counts, control: Control) -> Outline:
        factors = self._terms.loss_a_metre, self.scale, self.reward
        columns, peers, left_out = self._on_route(room, factors, control)
        ceiling = np.where(self._near_any_trip(), self._ceiling(peers), -np.inf)
        return Outline(columns, np.maximum(ceiling, left_out))

    def _on_route(
        self, room: Counts, factors: tuple[float, float, float], control: Control
    ) -> tuple[Columns, Counts, Floats]:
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
        peers, left_out = np.empty(len(nodes), np.int64), np.empty(len(nodes))

        def fill(span: slice) -> None:
            out = columns._replace(start=columns.start[span], end=columns.end[span])
            index = city.visits, city.trips.customer, self._people.counts, nodes[span]
            with self._workspace() as (work, _, _):
                fill_on_route(*index, factors, work.passers, out, peers[span], left_out[span])

        list(control.map(fill, spans(len(nodes), _SITES_A_CHUNK), "indexing trips"))
        return columns, peers, left_out

    def _ceiling(self, peers: Counts) -> Floats:
        """By site, the best off-route value: no detour, no overlap and the most friends."""
        terms = self._terms
        friends = np.minimum(peers, np.diff(self._city.friends.start).max())
        utility = (
            self._people.own_appeal.max()
            + terms.friends_weight * (friends + 1) / (peers + terms.friends_smoothing)
            - terms.conflict_weight / (peers + terms.conflict_smoothing)
        )
        ceiling: Floats = (utility + 1e-12 + self.reward) * self.scale  # above any rounding
        return ceiling
