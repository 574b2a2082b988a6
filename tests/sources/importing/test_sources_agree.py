"""A real town has the same travel from its extract, OSMnx's graph and a layer of lines."""

import re

import numpy as np
import pytest

import mitlp_opt as mo
from tests.support.public_data import public_data

osmium, pyogrio = pytest.importorskip("osmium"), pytest.importorskip("pyogrio")
# The ways that OSMnx's default network type, `all`, does not ask the Overpass API for.
UNASKED = "abandoned|construction|no|planned|platform|proposed|raceway|razed|rest_area|services"


def highways(path):
    ways = osmium.FileProcessor(path).with_locations()
    return ways.with_filter(osmium.filter.EntityFilter(osmium.osm.WAY)).with_filter(
        osmium.filter.KeyFilter("highway")
    )


def default_graph(path, folder):
    """As `graph_from_place` would give it, with no call to the network."""
    osmnx = pytest.importorskip("osmnx")
    with osmium.BackReferenceWriter(folder / "town.osm", path, overwrite=True) as writer:
        for way in highways(path):
            is_whole = all(node.location.valid() for node in way.nodes)
            is_asked = way.tags.get("area") != "yes" and not re.search(UNASKED, way.tags["highway"])
            if is_whole and is_asked:
                writer.add(way)
    return osmnx.graph_from_xml(folder / "town.osm")


def trips_between_homes(path, count=1000):
    homes = [
        (node.lon, node.lat)
        for way in highways(path)
        if way.tags["highway"] == "residential"
        for node in way.nodes
        if node.location.valid()
    ]
    ends = np.random.default_rng(0).choice(homes, (count, 2)).reshape(count, 4).tolist()
    return [dict(zip(("from_lon", "from_lat", "to_lon", "to_lat"), it, strict=True)) for it in ends]


def travels(roads, trips, **options):
    routed = mo.import_city(roads, trips=trips, max_snap=5000, **options).instance().data.content
    assert len(routed.trips.start) == len(trips) + 1
    return routed.trips.along[routed.trips.start[1:] - 1]


@pytest.fixture(scope="module")
def monaco():
    path = public_data("osm/monaco.osm.pbf")
    return path, trips_between_homes(path)


@pytest.fixture(scope="module", params=["graph", "lines"])
def other_source(request, monaco, tmp_path_factory):
    if request.param == "graph":
        return default_graph(monaco[0], tmp_path_factory.mktemp("osmnx"))
    return pyogrio.read_dataframe(monaco[0], layer="lines")


@pytest.mark.parametrize("travel", ["drive", "walk", "bike"])
@pytest.mark.parametrize("measure", ["metres", "minutes"])
def test_monaco_has_the_same_mean_travel_from_every_source(monaco, other_source, travel, measure):
    path, trips = monaco
    expected, found = (
        travels(it, trips, travel=travel, measure=measure) for it in (path, other_source)
    )
    assert found.mean() == pytest.approx(expected.mean(), rel=0.02)
