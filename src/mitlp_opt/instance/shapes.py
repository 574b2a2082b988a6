"""The shapes of a layer or of a column of text, as columns of coordinates."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mitlp_opt.city.projection import LON_LAT, PLANAR, Plane, check_crs, convert
from mitlp_opt.core.arrays import Floats, Mask, offsets
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.extras import require
from mitlp_opt.tables.ids import as_text, read_labels
from mitlp_opt.tables.numbers import read_flags
from mitlp_opt.tables.table import Table

# The column for a trip's line: the two coordinates of each of its points in turn.
LINE = "line"
_DEGREES, _GRID = ("lon", "lat"), ("x", "y")
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_PAIR = re.compile(rf"[\[(]\s*({_NUMBER})[\s,]+({_NUMBER})(?:[\s,]+{_NUMBER})*\s*[\])]")
_SRID = re.compile(r"^SRID=(\d+);", re.IGNORECASE)
_WKT = re.compile(r"(SRID=\d+;)?(MULTI)?(POINT|LINESTRING|POLYGON)\b", re.IGNORECASE)


class RowShapes(NamedTuple):
    shapes: Any  # an array of shapely's geometries, with None for a blank
    system: Any  # pyproj's, or None if the source names none
    header: str = "geometry"


def looks_like_shapes(table: Table, column: str) -> bool:
    """Whether a column starts with WKT or a list of coordinates, and not with a list of ids."""
    if not (filled := table.filled(column)).any():
        return False
    first = str(as_text(table.column(column).slice(int(filled.argmax()), 1))[0])
    return bool(_WKT.match(first) or re.match(r"""[\[(]\s*['"]?[\[(]""", first))


def parse_shapes(table: Table, column: str, crs: str | None) -> RowShapes:
    """From WKT, WKB in hexadecimal, GeoJSON geometries or lists of coordinates."""
    require("shapely", "geo", f"Reading the shapes of {table.label}")
    import pyproj
    import shapely

    texts = as_text(table.column(column)).to_pylist()
    shapes = np.fromiter((text and _parse_shape(text) for text in texts), object, len(texts))
    problem = "is not a shape. Write WKT, such as POINT (24.94 60.17), or a list of coordinates."
    table.refuse(table.filled(column) & shapely.is_missing(shapes), column, problem)
    codes = np.setdiff1d(shapely.get_srid(shapes), [-1, 0])
    if len(codes) > 1:
        raise InputError(f"{table.label}: its shapes have the SRIDs {codes[0]} and {codes[1]}.")
    system = None
    if len(codes):
        system = pyproj.CRS(check_crs(int(codes[0])))
    elif crs is None and (np.abs(shapely.get_coordinates(shapes)) <= 180).all():
        system = pyproj.CRS(LON_LAT)
    return RowShapes(shapes, system, table.written.get(column, column))


def _parse_shape(text: str) -> Any:
    import shapely

    if text.startswith("{"):
        return shapely.from_geojson(text.replace("'", '"'), on_invalid="ignore")
    if text.startswith(("[", "(")):
        text = re.sub(r"np\.\w+\(([^()]*)\)", r"\1", text)  # as numpy prints a number
        if re.search(r"[^\s,'\"\[\]()]", _PAIR.sub("", text)):
            return None
        points = [(float(x), float(y)) for x, y in _PAIR.findall(text)]
        return shapely.Point(points[0]) if len(points) == 1 else shapely.LineString(points)
    if text.startswith("0"):
        return shapely.from_wkb(text, on_invalid="ignore")
    shape = shapely.from_wkt(_SRID.sub("", text), on_invalid="ignore")
    return shapely.set_srid(shape, int(srid[1])) if (srid := _SRID.match(text)) else shape


def has_lines(shapes: RowShapes) -> bool:
    import shapely

    return bool((shapely.get_dimensions(shapes.shapes) == 1).any())


def join_areas(table: Table, shapes: RowShapes) -> RowShapes:
    """Polygons that share an id each become their union, and so give the same point."""
    import shapely

    joined = shapes.shapes.copy()
    areas = np.flatnonzero((shapely.get_dimensions(joined) == 2) & table.filled("id"))
    label = read_labels(table, "id")[0][areas]
    order = np.argsort(label, kind="stable")
    for rows in np.split(areas[order], np.flatnonzero(np.diff(label[order])) + 1):
        if len(rows) > 1:
            joined[rows] = shapely.union_all(shapely.make_valid(joined[rows]))
    return shapes._replace(shapes=joined)


def with_points(table: Table, shapes: RowShapes, crs: str | None) -> Table:
    """The table with a point on or in each shape as its position. Polygons stay, in `geometry`."""
    import shapely

    blank = shapely.is_missing(shapes.shapes) | shapely.is_empty(shapes.shapes)
    inside = shapely.get_coordinates(shapely.point_on_surface(shapes.shapes[~blank]))
    points, axes = in_known_system(inside, shapes.system, table.label, crs)
    table = _with_columns(table, _position_columns(points, blank, axes), shapes.header)
    if (is_area := shapely.get_dimensions(shapes.shapes) == 2).any():
        # The point only stands for its area, so its own way to the road means nothing.
        is_stated = table.filled("off_road")
        flags = pa.array(read_flags(table, "off_road"), mask=~(is_stated | is_area))
        areas = _as_text(np.where(is_area, shapes.shapes, np.array(None)), shapes.system, axes, crs)
        kept = {"off_road": pa.chunked_array([flags]), "geometry": pa.chunked_array([areas])}
        table = replace(table, columns=table.columns | kept)
    return table


def _as_text(areas: Any, system: Any, axes: tuple[str, str], crs: str | None) -> pa.Array:
    """For maps, as WKB in hexadecimal. Those in degrees have an SRID, and the others none."""
    import shapely

    source = system.to_wkt() if axes == _DEGREES else crs or PLANAR
    if source != PLANAR:
        areas = shapely.transform(areas, lambda xy: convert(xy, source, LON_LAT))
    areas = shapely.set_srid(areas, 0 if source == PLANAR else 4326)
    texts = shapely.to_wkb(areas, hex=True, output_dimension=2, include_srid=True)
    return pa.array(texts, pa.large_string())


def on_the_plane(areas: pa.ChunkedArray, plane: Plane) -> Any:
    """The polygons that `with_points` kept, in metres."""
    import shapely

    shapes = shapely.from_wkb(areas.to_numpy(), on_invalid="ignore")
    crs = LON_LAT if shapely.get_srid(shapes).max() > 0 and plane.on_earth else plane.given_crs
    return shapely.transform(shapes, lambda xy: plane.metres(xy, crs))


def with_lines(table: Table, shapes: RowShapes, crs: str | None) -> Table:
    """The table with the ends of each line, and all its points. Any other shape has no ends."""
    import shapely

    sizes = shapely.get_num_coordinates(shapes.shapes)
    blank = (sizes < 2) | (shapely.get_dimensions(shapes.shapes) > 1)
    given = shapely.get_coordinates(shapes.shapes[~blank])
    points, axes = in_known_system(given, shapes.system, table.label, crs)
    start = offsets(np.where(blank, 0, sizes))
    columns = {
        **_position_columns(points[start[:-1][~blank]], blank, axes, "from_"),
        **_position_columns(points[start[1:][~blank] - 1], blank, axes, "to_"),
        LINE: pa.chunked_array([pa.LargeListArray.from_arrays(2 * start, points.ravel())]),
    }
    return _with_columns(table, columns, shapes.header)


def in_known_system(
    points: Floats, system: Any, label: str, crs: str | None
) -> tuple[Floats, tuple[str, str]]:
    """As `lon` and `lat`; or, where the source names no system, as `x` and `y`."""
    if system is not None and system.is_geographic and (np.abs(points) > 180).any():
        # GeoJSON without a `crs` member counts as degrees, whatever it holds.
        if crs is None:
            raise InputError(
                f"{label} should be in degrees, but holds {np.nanmax(np.abs(points)):,.0f}. "
                "Name its system with --crs, such as EPSG:32616."
            )
        system = None
    if system is not None and (system.is_geographic or system.is_projected):
        return convert(points, system.to_wkt(), LON_LAT), _DEGREES
    return points, _GRID


def _position_columns(
    points: Floats, blank: Mask, axes: tuple[str, str], prefix: str = ""
) -> dict[str, pa.ChunkedArray]:
    values = np.full((2, len(blank)), np.nan)
    values[:, ~blank] = points.T
    return {
        prefix + axis: pa.chunked_array([pa.array(column, from_pandas=True)])
        for axis, column in zip(axes, values, strict=True)
    }


def _with_columns(table: Table, columns: dict[str, pa.ChunkedArray], header: str) -> Table:
    """The new positions take the place of any that the table has."""
    kept = {
        name: cells
        for name, cells in table.columns.items()
        if name.split("_")[-1] not in (*_DEGREES, *_GRID, "geometry")
    }
    written = {**table.written, **dict.fromkeys(columns, header)}
    return replace(table, columns=kept | columns, written=written)
