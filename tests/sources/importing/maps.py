"""Small maps, and ways to read what was imported."""

import numpy as np
import pandas as pd
import pytest

LON, LAT = 24.935, 60.164
EAST, NORTH = 1 / 55_530, 1 / 111_415  # degrees in a metre there


def degrees(x, y):
    return LON + x * EAST, LAT + y * NORTH


def write_osm(path, nodes, ways, relations=()):
    """`nodes` maps ids to (x, y) in metres, or (x, y, tags). `ways` are (node ids, tags)."""
    osmium = pytest.importorskip("osmium")
    new = osmium.osm.mutable
    with osmium.SimpleWriter(str(path), overwrite=True) as writer:
        for node, (x, y, *tags) in sorted(nodes.items()):
            writer.add_node(new.Node(id=node, location=degrees(x, y), tags=(*tags, {})[0]))
        for way, (refs, tags) in enumerate(ways, 1):
            writer.add_way(new.Way(id=way, nodes=refs, tags=tags))
        for relation, (members, tags) in enumerate(relations, 1):
            writer.add_relation(new.Relation(id=relation, members=members, tags=tags))
    return path


def grid(columns=6, rows=4, spacing=200.0):
    """Two-way streets on a plane. The node in column 3 and row 1 is `3_1`."""
    cells = [(column, row) for column in range(columns) for row in range(rows)]
    nodes = [(f"{column}_{row}", column * spacing, row * spacing) for column, row in cells]
    roads = [
        (f"{column}_{row}", f"{column + east}_{row + 1 - east}")
        for column, row in cells
        for east in (0, 1)
        if column + east < columns and row + 1 - east < rows
    ]
    return {
        "roads": pd.DataFrame(roads, columns=["from", "to"]),
        "nodes": pd.DataFrame(nodes, columns=["id", "x", "y"]),
        "crs": "planar",
    }


def trace(corners, who="ann", start="2024-03-05 08:00", speed=10.0, every=5.0):
    """A GPS log along straight lines. A corner (x, y, seconds) is a wait of that long."""
    points, times = [corners[0][:2]], [0.0]
    for x, y, *wait in corners:
        points += [(x, y)] * 2
        times.append(times[-1] + np.hypot(x - points[-3][0], y - points[-3][1]) / speed)
        times.append(times[-1] + sum(wait))
    seconds = np.append(np.arange(0, times[-1], every), times[-1])
    x, y = (np.interp(seconds, times, axis) for axis in np.array(points, float).T)
    time = pd.Timestamp(start) + pd.to_timedelta(seconds.round(), "s")
    return pd.DataFrame({"customer": who, "time": time, "x": x, "y": y})


def rows(city, table):
    return city.tables[table].to_pylist()


def paths(city):
    return [" ".join(map(str, path)) for path in city.tables["trips"]["path"].to_pylist()]


def arcs(city, column="length"):
    """A column of the road from one node to another, for each way that it may be used."""
    found = {}
    for road in rows(city, "roads"):
        found[road["from"], road["to"]] = road[column]
        if not road["oneway"]:
            found[road["to"], road["from"]] = road[column]
    return found
