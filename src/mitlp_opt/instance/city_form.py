"""From the tables of a city to its arrays."""

from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace

import numpy as np
import pyarrow as pa

from mitlp_opt.city.city import OFF_ROAD, City, Intake, TripEnds, Trips
from mitlp_opt.city.network import index_visits
from mitlp_opt.city.snapping import split_roads
from mitlp_opt.core.arrays import where
from mitlp_opt.core.control import Control
from mitlp_opt.instance.data import Customers, Existing, Sites
from mitlp_opt.instance.facilities import read_places
from mitlp_opt.instance.people import read_friends, read_people
from mitlp_opt.instance.points import read_demand_points
from mitlp_opt.instance.roads import Units, read_road_map
from mitlp_opt.instance.schema import Tables
from mitlp_opt.instance.settings import Settings
from mitlp_opt.instance.sites import read_sites
from mitlp_opt.instance.trips import read_trips


def read_city(
    tables: Tables, units: Units, settings: Settings, control: Control
) -> tuple[Sites, Customers, City, Existing | None]:
    roads = read_road_map(tables, units, settings)
    sites, places, site_snap = read_sites(tables, roads, settings.max_snap)
    trip_table = tables.read("trips", needs_rows=True)
    trips, ends, departures, points = Trips.none(), TripEnds.none(), None, None
    if "points" in tables:
        people, departures, points = read_demand_points(tables, roads, settings.max_snap)
    else:
        people, traveller = read_people(tables, trip_table)
    aside = tables.aside()
    # Friends take a quarter of a large city's time, much of it while the trips use one core.
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(lambda: read_friends(aside.read("friends"), people, aside.warnings))
        if control.threads == 1:
            wait([reading])
        checkins, rivals, kinds, existing = read_places(tables, people, roads, sites.ids, settings)
        if points is None:
            trips, ends, tables.trip_rows = read_trips(
                trip_table, traveller, roads, settings, tables.warnings, control
            )
        friends = reading.result()
    tables.warnings += aside.warnings
    del trip_table
    pa.default_memory_pool().release_unused()  # Arrow keeps freed memory, which NumPy cannot use
    places = places.with_nodes(np.arange(len(roads.xy), dtype=np.int32))
    network, xy, trips, placed = split_roads(roads.network, roads.xy, trips, places, control)
    site_node, number = np.split(np.append(placed, np.int32(OFF_ROAD)), [len(sites.ids)])
    closed = where(~roads.through)
    terminals = number[np.array([closed, roads.arrival(closed)])]
    arcs = len(roads.network.forward.head) - len(closed)
    city = City(
        network,
        xy,
        trips,
        index_visits(trips, len(xy), control),
        site_node,
        people.stay,
        friends,
        checkins,
        rivals,
        kinds,
        Intake(len(roads.ids), arcs, site_snap, ends, terminals),
        settings.measure,
        points and points.renumbered(number),
        roads.named and roads.named.labels(),
    )
    existing = existing and replace(existing, node=number[existing.node])
    if roads.named:
        sites = roads.named.with_streets(sites)
        existing = existing and replace(existing, sites=roads.named.with_streets(existing.sites))
    return sites, Customers(people.ids.names(), people.counts, departures), city, existing
