"""Sites as points and assignments as trips: in WGS 84, or in metres for a planar instance."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mitlp_opt.arrays import Floats
from mitlp_opt.city.projection import LON_LAT, PLANAR, convert
from mitlp_opt.report.scene import Scene
from mitlp_opt.runtime.extras import require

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
    from mitlp_opt.report.stops import find_stops  # sites alone need no kernel

    city, plane = scene.city, scene.data.sites.plane
    assert city is not None and plane is not None
    trips, (arrivals, stay, _) = city.trips, find_stops(scene)
    points = plane.lon_lat(city.xy) if plane.on_earth else city.xy

    def path(trip: int) -> Floats:
        passed = points[trips.node[trips.start[trip] : trips.start[trip + 1]]]
        moves: Floats = passed[np.append(True, (passed[1:] != passed[:-1]).any(1))]
        return moves

    seconds = (np.rint(60 * arrivals.time).astype(np.int64) % 86_400).tolist()
    times = [f"{time // 3600:02}:{time // 60 % 60:02}:{time % 60:02}" for time in seconds]
    columns = {"arrival": np.array(times, object), "stay": stay, "detour": arrivals.detour}
    return Shapes(map(path, arrivals.trip.tolist()), columns)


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
