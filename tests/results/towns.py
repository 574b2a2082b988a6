"""Small instances for the outputs."""

import json
from pathlib import Path

import numpy as np
import pytest

import mitlp_opt as mo

FIG1 = Path(__file__).parents[2] / "instances" / "fig1.json"
HOSTILE = (
    "</script><script>document.title='run'</script>",
    "<img src=x onerror=alert(1)>",
    "$x$ \\frac{ <!-- &amp; 北京",
    "=1+1",
)
# Figure 1 in UTM zone 16N, with its origin in Chicago.
EAST, NORTH, UTM = 447_000, 4_636_000, "EPSG:32616"


def fig1_with(site_ids=None, on_earth=False, **changes):
    tables = json.loads(FIG1.read_text())
    del tables["format"]
    for site, name in zip(tables["sites"], site_ids or (), strict=False):
        site["id"] = name
    if on_earth:
        tables["crs"] = UTM
        for node in tables["nodes"]:
            node["x"], node["y"] = node["x"] + EAST, node["y"] + NORTH
    return mo.Instance(**tables | changes)


def hostile_result():
    """Markup and formulas in every place where users' words go."""
    name = " ".join(HOSTILE)
    instance = fig1_with(
        HOSTILE,
        name=name,
        description=name,
        customers=None,
        friends=[{"a": name, "b": "nobody"}],
        checkins=None,
        trips=[{"customer": u, "from": "a1", "to": "g3", "depart": "08:00"} for u in HOSTILE],
        facilities=[{"x": 250, "y": 750, "category": name, "brand": name}],
        categories={name: {"capacity": 3, "stay_mean": 30, "stay_sd": 0}},
        query={"category": name, "k": 4, "require": HOSTILE[:1]},
    )
    return mo.solve(instance)


def high_street(points=None, **changes):
    return mo.Instance(**street_tables(points) | changes)


def street_tables(points=None):
    """Nodes 0 to 6 lie 500 m apart along one road. A clinic stands at 0 already."""
    points = points or [(0, 40, "08:00"), (3, 30, "09:00"), (6, 7, "10:00")]
    return {
        "crs": UTM,
        "nodes": [{"id": i, "x": EAST + 500 * i, "y": NORTH} for i in range(7)],
        "roads": [{"from": i, "to": i + 1, "street": "High <b>Street"} for i in range(6)],
        "points": [
            {"id": f"person-{i}", "node": node, "count": count, "depart": time}
            for i, (node, count, time) in enumerate(points)
        ],
        "sites": [
            {"id": 3, "node": 3, "name": "=Old school", "postcode": "007", "value": 12.5},
            {"id": 10, "node": 1, "name": "Depot"},
        ],
        "facilities": [{"id": "clinic", "node": 0, "operator": "Town"}],
        "query": {"goal": "coverage", "within": 400, "k": 1},
    }


def with_bays(points=None, bays=20, **changes):
    query = {"goal": "coverage", "within": 400, "k": 1, "category": "care"}
    care = {"bays": bays, "stay_mean": 30, "stay_sd": 0}
    return high_street(points, categories={"care": care}, query=query, **changes)


def values(**more):
    """Each site can serve one customer alone."""
    return mo.Instance.from_matrix([[3, np.nan], [np.nan, 2]], **more)


def valley(**changes):
    """Named villages along the high street, by a river. A hospital stands at the west end."""
    villages = [(0, "Aixàs", 400), (1, "<b>Mill", 60), (3, "Tarter", 300), (4, "Farm", 20)]
    villages += [(6, "Far End", 100)]
    river = [{"kind": "river", "x": EAST + x, "y": NORTH + 500} for x in (0, 3000)]
    tables = {
        "roads": [{"from": i, "to": i + 1, "street": "High Street"} for i in range(6)],
        "sites": [{"id": 3, "node": 3}, {"id": 6, "node": 6}],
        "facilities": [{"id": 70, "node": 0, "name": "Hospital"}],
        "basemap": [
            {"kind": "town", "name": "Aixàs", "x": EAST + 200, "y": NORTH - 300},
            {"name": "Tarter", "x": EAST + 1700, "y": NORTH - 300},
            *river,
        ],
        "query": None,
    }
    points = [
        {"id": node, "node": node, "name": name, "count": count, "side": "WE"[node > 1]}
        for node, name, count in villages
    ]
    return mo.Instance(**street_tables() | {"points": points} | tables | changes)


def squares(counts):
    """Census areas of 400 m side by side, each with a pond in it."""
    geopandas, shapely = pytest.importorskip("geopandas"), pytest.importorskip("shapely")
    wests = EAST + 400 * np.arange(len(counts))
    whole = shapely.box(wests, NORTH - 200, wests + 400, NORTH + 200)
    ponds = shapely.box(wests + 50, NORTH + 100, wests + 100, NORTH + 150)
    rows = {"id": [f"area {it}" for it in range(len(counts))], "count": counts}
    return geopandas.GeoDataFrame(rows, geometry=shapely.difference(whole, ponds), crs=UTM)
