"""Sites as points and assignments as trips, for GeoJSON and GeoDataFrames."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mitlp_opt.city.projection import LON_LAT, PLANAR, convert
from mitlp_opt.core.arrays import Floats
from mitlp_opt.core.atomic import atomic_path
from mitlp_opt.core.extras import require
from mitlp_opt.problem.columns import Stops
from mitlp_opt.results.scene import Scene

Table = Mapping[str, NDArray[Any]]


class Shapes(NamedTuple):
    """For each row of a table, its positions and more columns. One position is a point."""

    positions: Iterator[Floats]
    columns: Table


def site_shapes(sites: Table, crs: str) -> Shapes:
    axes = ("lon", "lat") if "lon" in sites else ("x", "y")
    points = np.column_stack([sites[axis] for axis in axes])
    points = points if crs == PLANAR else convert(points, crs, LON_LAT)
    return Shapes(iter(points[:, None]), {"rank": np.arange(1, len(points) + 1)})


def trip_shapes(scene: Scene) -> Shapes:
    city, plane = scene.city, scene.data.sites.plane
    assert city is not None and plane is not None
    trips, stops = city.trips, scene.stops or Stops.empty(0)
    points = plane.lon_lat(city.xy) if plane.on_earth else city.xy

    def path(trip: int) -> Floats:
        passed = points[trips.node[trips.start[trip] : trips.start[trip + 1]]]
        if plane.on_earth:  # or a line over the 180th meridian would run round the world
            passed[:, 0] = np.unwrap(passed[:, 0], period=360)
        moves: Floats = passed[np.append(True, (passed[1:] != passed[:-1]).any(1))]
        return moves

    seconds = (np.rint(60 * stops.arrival).astype(np.int64) % 86_400).tolist()
    times = [f"{time // 3600:02}:{time // 60 % 60:02}:{time % 60:02}" for time in seconds]
    columns = {"arrival": np.array(times, object), "stay": stops.stay, "detour": stops.travel}
    return Shapes(map(path, stops.trip.tolist()), columns)


def geodataframe(frame: Any, shapes: Shapes, crs: str) -> Any:
    geopandas, shapely = (
        require(name, "geo", "A GeoDataFrame") for name in ("geopandas", "shapely")
    )
    geometry = [
        shapely.Point(each[0]) if len(each) == 1 else shapely.LineString(each)
        for each in shapes.positions
    ]
    system = None if crs == PLANAR else LON_LAT
    return geopandas.GeoDataFrame(frame.assign(**shapes.columns), geometry=geometry, crs=system)


_DECIMALS = 7  # about a centimetre
_DATE_OR_TIME = re.compile(r"\d+[-/:]\d")
_encode = json.JSONEncoder(allow_nan=False).encode
Row = dict[str, Any]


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
    left_out = {"capacity"} if all(row.get("capacity") is None for row in rows) else set()
    # It takes a property whose values all look like dates for one, but never the feature's `id`.
    if all(_DATE_OR_TIME.match(row.get("id", "")) for row in rows):
        left_out.add("id")
    more = zip(*(column.tolist() for column in shapes.columns.values()), strict=True)
    for row, cells, positions in zip(rows, more, shapes.positions, strict=True):
        line = positions.round(_DECIMALS).tolist()
        kind, coordinates = ("Point", line[0]) if len(line) == 1 else ("LineString", line)
        properties = {name: cell for name, cell in row.items() if name not in left_out}
        yield {
            "type": "Feature",
            **({"id": row["id"]} if "id" in row else {}),
            "properties": properties | dict(zip(shapes.columns, cells, strict=True)),
            "geometry": {"type": kind, "coordinates": coordinates},
        }
