"""Sites as points and assignments as trips, for GeoJSON and GeoDataFrames."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mitlp_opt.city.city import DAY
from mitlp_opt.city.projection import LON_LAT, PLANAR, convert
from mitlp_opt.core.arrays import Floats
from mitlp_opt.core.atomic import atomic_path
from mitlp_opt.core.extras import require
from mitlp_opt.problem.columns import Stops
from mitlp_opt.results.scene import Scene

Table = Mapping[str, NDArray[Any]]
Row = dict[str, Any]
_DAY_SECONDS = 86_400
_DECIMALS = 7  # about a centimetre
_DATE_OR_TIME = re.compile(r"\d+[-/:]\d")
_encode = json.JSONEncoder(allow_nan=False).encode


class Shapes(NamedTuple):
    """For each row of a table, its positions and more columns. One position is a point."""

    positions: Iterator[Floats]
    columns: Table


def site_shapes(sites: Table, crs: str, is_ranked: bool) -> Shapes:
    axes = ("lon", "lat") if "lon" in sites else ("x", "y")
    points = np.column_stack([sites[axis] for axis in axes])
    points = points if crs == PLANAR else convert(points, crs, LON_LAT)
    ranks = {"rank": np.arange(1, len(points) + 1)} if is_ranked else {}
    return Shapes(map(_line, points[:, None]), ranks)


def unserved_shapes(scene: Scene) -> Shapes:
    xy = scene.customer_xy
    assert xy is not None
    return Shapes(map(_line, written_positions(scene, xy[scene.unserved.customer])[:, None]), {})


def assignment_shapes(scene: Scene, is_detour: bool) -> Shapes:
    """The trip that brings each customer, or else a straight line from their point to the site."""
    city, stops = scene.city, scene.stops or Stops.empty(0)
    if city and scene.has_trips:
        trips, nodes = city.trips, written_positions(scene, city.xy)
        start = trips.start
        paths = (nodes[trips.node[start[it] : start[it + 1]]] for it in stops.trip.tolist())
    else:
        homes = scene.customer_xy
        assert homes is not None
        ends = homes[scene.customer], scene.site_xy[scene.site]
        paths = (pair for pair in np.stack([written_positions(scene, xy) for xy in ends], axis=1))
    plane = scene.data.sites.plane
    lines = map(_line, map(_unwrapped, paths) if plane and plane.on_earth else paths)

    columns: dict[str, NDArray[Any]] = {}
    if not np.isnan(stops.arrival).any():
        seconds = np.rint(60 * (stops.arrival % scene.period)).astype(np.int64)
        clock = (seconds % _DAY_SECONDS).tolist()
        times = [f"{time // 3600:02}:{time // 60 % 60:02}:{time % 60:02}" for time in clock]
        columns["arrival"] = np.array(times, object)
        if scene.period > DAY:
            columns["day"] = seconds // _DAY_SECONDS + 1
    if not np.isnan(stops.stay).any():
        columns["stay"] = stops.stay
    return Shapes(lines, columns | ({"detour": stops.travel} if is_detour else {}))


def written_positions(scene: Scene, xy: Floats) -> Floats:
    plane = scene.data.sites.plane
    assert plane is not None
    return plane.lon_lat(xy) if plane.on_earth else xy


def _unwrapped(path: Floats) -> Floats:
    """Or a line over the 180th meridian would run round the world."""
    path[:, 0] = np.unwrap(path[:, 0], period=360)
    return path


def _line(path: Floats) -> Floats:
    """Without its waits, and without any position that is not known."""
    path = path[np.isfinite(path).all(1)]
    moves: Floats = path[np.append(True, (path[1:] != path[:-1]).any(1))[: len(path)]]
    return moves


def geodataframe(frame: Any, shapes: Shapes, crs: str) -> Any:
    geopandas, shapely = (
        require(name, "geo", "A GeoDataFrame") for name in ("geopandas", "shapely")
    )
    geometry = [
        shapely.LineString(each) if len(each) > 1 else shapely.Point(*each)
        for each in shapes.positions
    ]
    system = None if crs == PLANAR else LON_LAT
    return geopandas.GeoDataFrame(frame.assign(**shapes.columns), geometry=geometry, crs=system)


def write_geojson(path: Path, figures: Row, rows: Sequence[Row], shapes: Shapes) -> None:
    """A feature a line, written as it is made: a city's trips can run to gigabytes."""
    facts = dict(figures)
    with atomic_path(path) as draft, draft.open("w", encoding="ascii", newline="\n") as file:
        file.write('{"type": "FeatureCollection",\n')
        file.write(f'"description": {_encode(facts.pop("description"))},\n')
        file.write(f'"result": {_encode(facts)},\n"features": [')
        for place, feature in enumerate(_features(rows, shapes)):
            file.write(f"{',' if place else ''}\n{_encode(feature)}")
        file.write("\n]}\n")


def _features(rows: Sequence[Row], shapes: Shapes) -> Iterator[Row]:
    # GDAL, and so QGIS, infers a field's type from its values. With only nulls it says text.
    limits = ("capacity", "bays", "added_bays")
    left_out = {name for name in limits if all(row.get(name) is None for row in rows)}
    # It takes a property whose values all look like dates for one, but never the feature's `id`.
    if all(_DATE_OR_TIME.match(row.get("id", "")) for row in rows):
        left_out.add("id")
    more = {name: column.tolist() for name, column in shapes.columns.items()}
    for place, (row, positions) in enumerate(zip(rows, shapes.positions, strict=True)):
        line = positions.round(_DECIMALS).tolist()
        kind, coordinates = ("Point", line[0]) if len(line) == 1 else ("LineString", line)
        properties = {name: cell for name, cell in row.items() if name not in left_out}
        yield {
            "type": "Feature",
            **({"id": row["id"]} if "id" in row else {}),
            "properties": properties | {name: cells[place] for name, cells in more.items()},
            "geometry": {"type": kind, "coordinates": coordinates} if line else None,
        }
