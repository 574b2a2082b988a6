"""GeoJSON, GeoPackage and GeoDataFrames, as tables of points."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from mitlp_opt.city.projection import LON_LAT, convert
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.extras import require
from mitlp_opt.core.names import suggest
from mitlp_opt.tables.table import header_key

EXTENSIONS = (".geojson", ".json", ".gpkg", ".shp", ".fgb", ".gpx")


def is_geo_frame(source: object) -> bool:
    return hasattr(type(source), "active_geometry_name") and hasattr(source, "geometry")


def read_layer(path: Path, name: str, label: str, layer: str | None) -> Any:
    """The layer that is asked for, or the only one, or the one that is called `name`."""
    require("geopandas", "geo", f"Reading {path.name}")
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError
    from shapely.errors import ShapelyError

    if not path.is_file():
        raise InputError(f"{name}: there is no file {path}.")
    try:
        with warnings.catch_warnings(action="ignore"):  # what GDAL cannot read is named later
            names = [str(row[0]) for row in pyogrio.list_layers(path)]
            layer = _choose(names, name, label, layer, path.suffix.lower() == ".gpx")
            frame = pyogrio.read_dataframe(path, layer=layer, fid_as_index=True)
            info = pyogrio.read_info(path, layer=layer)
    except InputError:
        raise
    except (DataSourceError, DataLayerError, ShapelyError, ValueError) as error:
        raise InputError(f"{label} cannot be read as a map layer: {error}") from error
    # GDAL hides a table's key, and GeoJSON's numeric ids, among its own feature numbers.
    numbers = frame.index.to_numpy()
    has_own_ids = info["driver"] == "GeoJSON" and (numbers != np.arange(len(frame))).any()
    key = "id" if has_own_ids else info["fid_column"]
    if key and header_key(key) not in map(header_key, frame.columns):
        frame[key] = numbers
    return frame.reset_index(drop=True)


def _choose(names: list[str], name: str, label: str, layer: str | None, is_gpx: bool) -> str:
    if layer is None and len(names) == 1:
        return names[0]
    wanted = layer or ("track_points" if is_gpx else name)
    if found := [each for each in names if header_key(each) == header_key(wanted)]:
        return wanted if wanted in found else found[0]
    if layer is not None:
        raise InputError(f"{label} has no layer {layer!r}.{suggest(layer, names)}")
    raise InputError(
        f"{label} has the layers {', '.join(map(repr, names))}. Choose with --layer {name}=NAME."
    )


def attributes(frame: Any) -> Any:
    return frame.drop(columns=frame.active_geometry_name)


def positions(frame: Any, label: str, crs: str | None) -> dict[str, pa.ChunkedArray]:
    """A point on or in each shape. In a layer with no system, they are `x` and `y`."""
    import shapely

    shapes = frame.geometry.to_numpy()
    blank = shapely.is_missing(shapes) | shapely.is_empty(shapes)
    points = np.full((len(shapes), 2), np.nan)
    points[~blank] = shapely.get_coordinates(shapely.point_on_surface(shapes[~blank]))
    system = frame.crs
    if system is not None and system.is_geographic and (np.abs(points) > 180).any():
        # GeoJSON without a `crs` member counts as degrees, whatever it holds.
        if crs is None:
            raise InputError(
                f"{label} should be in degrees, but holds {np.nanmax(np.abs(points)):,.0f}. "
                "Name its system with --crs, such as EPSG:32616."
            )
        system = None
    axes = ("x", "y")
    if system is not None and (system.is_geographic or system.is_projected):
        points, axes = convert(points, system.to_wkt(), LON_LAT), ("lon", "lat")
    return {
        axis: pa.chunked_array([pa.array(points[:, place], mask=blank)])
        for place, axis in enumerate(axes)
    }
