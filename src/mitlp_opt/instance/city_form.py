"""From the tables of a city to its arrays, in parts that a changed copy can keep."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mitlp_opt.city.city import (
    OFF_ROAD,
    Checkins,
    City,
    DemandPoints,
    Facilities,
    Friends,
    Intake,
    RoadPlaces,
    StreetLabels,
    TripEnds,
    Trips,
)
from mitlp_opt.city.distances import Labels, build_labels
from mitlp_opt.city.hierarchy import Hierarchy, build_hierarchy
from mitlp_opt.city.placement import Placement, place, with_places
from mitlp_opt.city.splitting import split_points, split_roads
from mitlp_opt.core.arrays import Floats, where
from mitlp_opt.core.control import Control, in_background
from mitlp_opt.core.findings import Finding
from mitlp_opt.core.memo import Memo
from mitlp_opt.instance.data import Customers, Existing, Sites
from mitlp_opt.instance.facilities import read_checkin_table, read_facilities
from mitlp_opt.instance.people import People, read_friends, read_people
from mitlp_opt.instance.points import read_demand_points
from mitlp_opt.instance.roads import RoadMap, Units, read_road_map
from mitlp_opt.instance.schema import Tables
from mitlp_opt.instance.settings import Settings
from mitlp_opt.instance.sites import read_sites
from mitlp_opt.instance.trips import TripRows, read_trips, with_dates

Warnings = dict[str, tuple[Finding, ...]]

# The steps of reading, in the order in which their warnings are given.
_STEPS = (
    "roads",
    "sites",
    "table",
    "people",
    "checkins",
    "facilities",
    "trips",
    "dates",
    "friends",
)


class Demand(NamedTuple):
    people: People
    customers: Customers
    points: DemandPoints | None  # on the whole roads
    rows: TripRows | None
    has_utc_times: bool


class Social(NamedTuple):
    friends: Friends
    checkins: Checkins  # their categories index `keys`
    keys: tuple[str, ...]


class Places(NamedTuple):
    """The facilities as rivals, whose categories index `keys`, and as they serve."""

    rivals: Facilities
    keys: tuple[str, ...]
    existing: Existing | None  # on the whole roads


@dataclass(frozen=True)
class CityParts:
    roads: RoadMap
    street_labels: StreetLabels | None
    sites: Sites
    site_snap: Floats
    places: Places
    demand: Demand
    social: Social
    placement: Placement
    warnings: Warnings  # by step
    memo: Memo

    def all_warnings(self) -> list[Finding]:
        return [warning for step in _STEPS for warning in self.warnings[step]]

    def assemble(self, settings: Settings) -> tuple[Sites, Customers, City, Existing | None]:
        roads, demand, placement = self.roads, self.demand, self.placement
        split = placement.roads
        number, closed = np.append(split.number, np.int32(OFF_ROAD)), where(~roads.through)
        terminals = number[np.array([closed, roads.arrival(closed)])]
        no_stopping = np.empty((2, 0), np.int32) if roads.no_stopping is None else roads.no_stopping
        arcs = len(roads.network.forward.head) - len(closed)
        ends = TripEnds.none() if demand.rows is None else demand.rows.ends
        (friends, checkins, visited), (rivals, offered, existing) = self.social, self.places
        keys = tuple(sorted({*visited, *offered}))
        index = {key: place for place, key in enumerate(keys)}
        of_visit, of_rival = (
            np.array([*map(index.get, it)], np.int32) for it in (visited, offered)
        )
        city = City(
            split.network,
            split.xy,
            placement.trips,
            placement.visits,
            split.place_node,
            demand.people.stay,
            friends,
            checkins._replace(category=of_visit[checkins.category]),
            rivals._replace(category=of_rival[rivals.category]),
            keys,
            Intake(len(roads.ids), arcs, self.site_snap, ends, terminals, number[no_stopping]),
            settings.measure,
            demand.points and split_points(demand.points, split),
            self.street_labels,
            self.memo,
            split.access_only(roads.access_only),
            roads.basemap,
        )
        existing = existing and replace(existing, node=number[existing.node])
        return self.sites, demand.customers, city, existing


def read_city(tables: Tables, units: Units, settings: Settings, control: Control) -> CityParts:
    warnings: Warnings = dict.fromkeys(_STEPS, ())
    memo, has_trips = Memo(), "points" not in tables
    with in_background(control) as start:
        early, late = tables.aside(), tables.aside()
        trip_table = start(partial(early.read, "trips", needs_rows=True))
        with gathering(tables, warnings, "roads"):
            roads = read_road_map(tables, units, settings)
        if has_trips:
            hierarchy = start(partial(routing_hierarchy, roads, memo))
        with gathering(tables, warnings, "sites"):
            sites, road_places, snap = _read_candidates(tables, roads, settings)
        with gathering(tables, warnings, "facilities"):
            places = _read_places(tables, roads, sites, settings)
        trips, rows, departures, points = Trips.none(), None, None, None
        with gathering(tables, warnings, "people"):
            if has_trips:
                control.report("reading trips")
                table = trip_table()
                people, traveller = read_people(tables, table)
            else:
                people, departures, points = read_demand_points(tables, roads, settings.max_snap)
        social = start(partial(read_social, late, people, warnings))
        if has_trips:
            with gathering(tables, warnings, "trips"):
                trips, rows = read_trips(
                    table, traveller, roads, hierarchy, settings, tables.warnings, control
                )
            with gathering(tables, warnings, "dates"):
                trips = with_dates(trips, rows, table, tables.warnings)
            table.columns.clear()
        pa.default_memory_pool().release_unused()  # Arrow keeps freed memory from NumPy
        placement = place(split_roads(roads.network, roads.xy, road_places), trips, control)
        friendships = social()
    pa.default_memory_pool().release_unused()
    warnings["table"] = tuple(early.warnings)
    customers = people.as_customers(departures)
    demand = Demand(people, customers, points, rows, tables.has_utc_times or early.has_utc_times)
    labels = roads.named and roads.named.labels()
    return CityParts(
        roads, labels, sites, snap, places, demand, friendships, placement, warnings, memo
    )


def with_sites(parts: CityParts, tables: Tables, settings: Settings, control: Control) -> CityParts:
    """The facilities are read again too, since none may have the id of a site."""
    warnings = dict(parts.warnings)
    with gathering(tables, warnings, "sites"):
        sites, road_places, snap = _read_candidates(tables, parts.roads, settings)
    parts = replace(parts, sites=sites, site_snap=snap, warnings=warnings)
    with in_background(control) as start:
        with_theirs = start(partial(with_facilities, parts, tables.aside(), settings))
        placement = with_places(parts.placement, road_places, control)
        return with_placement(with_theirs(), placement)


def with_facilities(parts: CityParts, tables: Tables, settings: Settings) -> CityParts:
    warnings = dict(parts.warnings)
    with gathering(tables, warnings, "facilities"):
        places = _read_places(tables, parts.roads, parts.sites, settings)
    return replace(parts, places=places, warnings=warnings, memo=parts.memo.copy())


def with_placement(parts: CityParts, placement: Placement) -> CityParts:
    old = parts.placement.visits
    memo = parts.memo.copy(without=None if placement.visits is old else old.from_end)
    return replace(parts, placement=placement, memo=memo)


def routing_hierarchy(roads: RoadMap, memo: Memo) -> tuple[Hierarchy, Labels]:
    def build() -> tuple[Hierarchy, Labels]:
        hierarchy = build_hierarchy(roads.access.arcs)
        return hierarchy, build_labels(hierarchy)

    return memo.get("hierarchy for routes", roads.access.arcs, build)


def read_social(tables: Tables, people: People, warnings: Warnings) -> Social:
    with gathering(tables, warnings, "checkins"):
        checkins, keys = read_checkin_table(tables, people)
    with gathering(tables, warnings, "friends"):
        friends = read_friends(tables.read("friends"), people, tables.warnings)
    return Social(friends, checkins, keys)


@contextmanager
def gathering(tables: Tables, warnings: Warnings, step: str) -> Iterator[None]:
    """The warnings that the tables get meanwhile become those of the step."""
    before = len(tables.warnings)
    yield
    warnings[step] = tuple(tables.warnings[before:])
    del tables.warnings[before:]


def _read_candidates(
    tables: Tables, roads: RoadMap, settings: Settings
) -> tuple[Sites, RoadPlaces, Floats]:
    sites, places, snap = read_sites(tables, roads, settings.max_snap)
    return roads.with_addresses(sites), places, snap


def _read_places(tables: Tables, roads: RoadMap, sites: Sites, settings: Settings) -> Places:
    rivals, keys, existing = read_facilities(tables, roads, sites.ids, settings)
    if existing:
        existing = replace(existing, sites=roads.with_addresses(existing.sites))
    return Places(rivals, keys, existing)
