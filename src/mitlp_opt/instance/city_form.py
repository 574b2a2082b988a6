"""From the tables of a city to its arrays."""

from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pyarrow as pa

from mitlp_opt.city.city import City, Intake
from mitlp_opt.city.network import index_visits
from mitlp_opt.city.snapping import split_roads
from mitlp_opt.core.arrays import where
from mitlp_opt.core.control import Control
from mitlp_opt.instance.data import Customers, Sites
from mitlp_opt.instance.people import read_friends, read_people, read_places
from mitlp_opt.instance.roads import Units, read_road_map
from mitlp_opt.instance.schema import Tables
from mitlp_opt.instance.settings import Settings
from mitlp_opt.instance.sites import read_sites
from mitlp_opt.instance.trips import read_trips


def read_city(
    tables: Tables, units: Units, settings: Settings, control: Control
) -> tuple[Sites, Customers, City]:
    roads = read_road_map(tables, units, settings)
    sites, places, site_snap = read_sites(tables, roads, settings.max_snap)
    trip_table = tables.read("trips", needs_rows=True)
    people, traveller = read_people(tables, trip_table)
    aside = tables.aside()
    # Friends take a quarter of a large city's time, much of it while the trips use one core.
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(lambda: read_friends(aside.read("friends"), people, aside.warnings))
        if control.threads == 1:
            wait([reading])
        checkins, facilities, category_keys = read_places(tables, people, roads.frame, settings)
        trips, ends, tables.trip_rows = read_trips(
            trip_table, traveller, roads, settings, tables.warnings, control
        )
        friends = reading.result()
    tables.warnings += aside.warnings
    del trip_table
    pa.default_memory_pool().release_unused()  # Arrow keeps freed memory, which NumPy cannot use
    closed = where(~roads.through)
    places = places.with_nodes(np.append(closed, roads.arrival(closed)))
    network, xy, trips, placed = split_roads(roads.network, roads.xy, trips, places, control)
    site_node, terminals = np.split(placed, [len(sites.ids)])
    arcs = len(roads.network.forward.head) - len(closed)
    visits = index_visits(trips, len(network.forward.start) - 1, control)
    city = City(
        network,
        xy,
        trips,
        visits,
        site_node,
        people.stay,
        friends,
        checkins,
        facilities,
        category_keys,
        Intake(len(roads.ids), arcs, site_snap, ends, terminals.reshape(2, -1)),
        settings.measure,
    )
    return sites, Customers(people.ids.names(), people.counts), city
