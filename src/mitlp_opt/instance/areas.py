"""The polygons of `only_in` and `avoid`, and the sites that lie in them.

The command's help imports this module, so the heavy libraries are imported on use.
"""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from mitlp_opt.core.errors import InputError
from mitlp_opt.core.extras import require
from mitlp_opt.core.findings import Finding

if TYPE_CHECKING:
    from mitlp_opt.city.projection import Plane
    from mitlp_opt.core.arrays import Floats, Mask, Texts

AREA_KEYS = ("only_in", "avoid")
_MOST_DEGREES = 360
_POLYGON, _FIRST_COLLECTION = 3, 4  # among shapely's numbers for the types of geometry


class Placed(Protocol):
    """What is needed of an instance's `Sites`."""

    @property
    def ids(self) -> "Texts": ...

    @property
    def position(self) -> "Mapping[str, Floats]": ...

    @property
    def plane(self) -> "Plane | None": ...


@dataclass(frozen=True)
class Area:
    """The polygons of one layer. Two areas are equal if their polygons are, whatever their names.

    A result records only `summary`, so an area that is read back from one has no `wkb`.
    """

    digest: str
    name: str = field(compare=False)
    polygons: int = field(compare=False)
    others: int = field(default=0, compare=False, repr=False)  # points and lines
    crs: str | None = field(default=None, compare=False, repr=False)  # None: that of the sites
    wkb: str | None = field(default=None, compare=False, repr=False)  # in hexadecimal
    # So it is in degrees, unless the sites have no place on Earth.
    is_geojson: bool = field(default=False, compare=False, repr=False)

    def summary(self) -> dict[str, Any]:
        return {"name": self.name, "polygons": self.polygons, "digest": self.digest}

    def __str__(self) -> str:
        return self.name


def check_areas(value: Any, where: str) -> tuple[Area, ...]:
    """One layer or several. The loose geometries of a list make one layer together."""
    is_array = getattr(value, "ndim", 0) == 1 and not hasattr(value, "geometry")
    if is_array and not len(value):  # a selection that came out empty must not lift the limit
        raise InputError(f"{where}: the layer has no polygons.")
    items = list(value) if is_array or isinstance(value, list | tuple) else [value]
    shapes = [it for it in items if _is_geometry(it)]
    crs = getattr(value, "crs", None)
    layers = [it for it in items if not _is_geometry(it) and not (isinstance(it, str) and not it)]
    areas = [_area_from(layer, where) for layer in layers]
    return tuple(dict.fromkeys([*areas, *([_area_of(shapes, crs, where)] if shapes else [])]))


def layers_beside(value: object, folder: Path) -> Any:
    """The value of a key in a file, with its paths made relative to that file's `folder`."""
    if isinstance(value, list):
        return [layers_beside(each, folder) for each in value]
    return folder / value.replace("\\", "/") if isinstance(value, str) and value else value


def named_files(query: Any, folder: Path = Path()) -> Iterator[Path]:
    """The files that the keys of a query name, before they are read."""
    for key in AREA_KEYS if isinstance(query, Mapping) else ():
        value = layers_beside(query.get(key), folder)
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, Path):
                yield _file_and_layer(each)[0]


def lie_in(sites: Placed, areas: Sequence[Area], key: str) -> "Mask":
    """By site, whether it is inside any of the polygons, or on an edge."""
    import numpy as np

    shapely = require("shapely", "geo", f"`{key}`")
    is_inside = np.zeros(len(sites.ids), np.bool_)
    for area in areas:
        points = shapely.STRtree(shapely.points(_positions(sites, area, key)))
        is_inside[points.query(_polygons(area, key), predicate="intersects")[1]] = True
    return is_inside


def area_warnings(sites: Placed, areas: Sequence[Area], key: str) -> Iterator[Finding]:
    """What may make a layer do less than was meant."""
    for area in areas:
        if area.others:
            yield Finding(
                "shapes_passed_over",
                "{key}: {shapes:,} of the shapes in {area} are points or lines, which "
                "enclose nothing and were passed over.",
                "A map of where sites may go holds points or lines, which had no effect.",
                key=key,
                shapes=area.others,
                private={"area": str(area)},
            )
        if is_elsewhere(sites, area, key):
            yield Finding(
                "area_elsewhere",
                "{key}: {area} lies far from every site. Is it in another coordinate system?",
                "A map of where sites may go lies far from every site, and may be misplaced.",
                key=key,
                private={"area": str(area)},
            )


def is_elsewhere(sites: Placed, area: Area, key: str) -> bool:
    """Whether the polygons are further from the sites than the two are wide."""
    import numpy as np

    shapely = require("shapely", "geo", f"`{key}`")
    low, high = shapely.total_bounds(_polygons(area, key)).reshape(2, 2)
    points = _positions(sites, area, key)
    if not len(points := points[np.isfinite(points).all(1)]):
        return True
    apart = np.maximum(low - points.max(0), points.min(0) - high).max()
    return bool(apart > 3 * max(np.ptp(points, axis=0).max(), (high - low).max()))


def _is_geometry(item: object) -> bool:
    return isinstance(getattr(item, "geom_type", None), str)


def _area_from(layer: Any, where: str) -> Area:
    if isinstance(layer, Area):
        return layer
    if isinstance(layer, str | os.PathLike):
        return _read_file(Path(os.path.expanduser(layer)), where)  # noqa: PTH111 (~name may fail)
    if hasattr(layer, "geometry") and hasattr(layer, "crs"):
        return _area_of(layer.geometry.to_numpy(), layer.crs, where)
    if isinstance(layer, Mapping) and "digest" in layer:
        try:
            return Area(**layer)
        except TypeError:
            pass
    elif isinstance(layer, Mapping) and "type" in layer:
        shapely = require("shapely", "geo", f"`{where}`")
        try:
            shape = shapely.from_geojson(json.dumps(layer))
        except (shapely.errors.ShapelyError, TypeError) as error:
            raise InputError(f"{where} cannot be read as GeoJSON: {error}") from error
        return _geojson_area(shape, layer.get("crs"), where)
    raise InputError(
        f"{where} takes polygons: the file of a map layer, a GeoDataFrame, a shapely geometry or "
        f"GeoJSON, and not a {type(layer).__name__}."
    )


def _geojson_area(shape: Any, named: Any, where: str) -> Area:
    """As in a file, it is in WGS 84 unless it names a system, as older GeoJSON may."""
    import pyproj

    if named:
        try:
            return _area_of([shape], pyproj.CRS(named["properties"]["name"]), where)
        except (KeyError, TypeError, pyproj.exceptions.CRSError) as error:
            raise InputError(f"{where}: its `crs` is no known coordinate system.") from error
    area = _area_of([shape], None, where)
    return replace(area, is_geojson=max(map(abs, shape.bounds)) <= _MOST_DEGREES)


def _file_and_layer(path: Path) -> tuple[Path, str | None]:
    """`zones.gpkg:parks` names one layer of a file that has several."""
    file, _, layer = path.name.rpartition(":")
    is_whole = not file or os.path.exists(path)  # noqa: PTH110 (Path's own fails on a long name)
    return (path, None) if is_whole else (path.with_name(file), layer)


def _read_file(path: Path, where: str) -> Area:
    from mitlp_opt.tables.layers import WantedLayer, is_geoparquet, read_geoparquet, read_layer

    file, layer = _file_and_layer(path)
    if file.suffix.lower() in (".parquet", ".geoparquet") and is_geoparquet(file):
        frame = read_geoparquet(file)
    else:
        frame = read_layer(file, WantedLayer(where, layer, f"{file.name}:NAME"))
    if not hasattr(frame, "crs"):
        raise InputError(f"{where}: {path.name} has no shapes. It must be a layer of polygons.")
    return _area_of(frame.geometry.to_numpy(), frame.crs, where, path.name)


def _area_of(shapes: Any, crs: Any, where: str, name: str | None = None) -> Area:
    import numpy as np

    shapely = require("shapely", "geo", f"`{where}`")
    parts = _single_parts(shapes)
    is_polygon = shapely.get_type_id(parts) == _POLYGON
    if not np.isfinite(shapely.get_coordinates(parts)).all():
        raise InputError(f"{where}: {name or 'the layer'} has coordinates that are not numbers.")
    # An outline that crosses itself, as those drawn by hand do, encloses each of its loops.
    polygons = _single_parts(shapely.make_valid(shapely.force_2d(parts[is_polygon])))
    polygons = polygons[shapely.get_type_id(polygons) == _POLYGON]
    if not len(polygons):
        advice = " Points and lines enclose nothing, so give them a buffer." * bool(len(parts))
        raise InputError(f"{where}: {name or 'the layer'} has no polygons.{advice}")
    if crs and crs.is_geographic and np.abs(shapely.total_bounds(polygons)).max() > _MOST_DEGREES:
        crs = None  # GeoJSON is read as degrees whatever it holds
    system = crs.to_string() if crs else None
    content = b"".join(sorted(shapely.to_wkb(shapely.normalize(polygons), byte_order=1)))
    digest = hashlib.sha256(str(system).encode() + content).hexdigest()[:16]
    wkb = shapely.to_wkb(shapely.geometrycollections(polygons), hex=True)
    name = name or f"{len(polygons):,} given polygon{'s' * (len(polygons) > 1)}"
    return Area(digest, name, len(polygons), int((~is_polygon).sum()), system, wkb)


def _single_parts(shapes: Any) -> Any:
    import shapely

    parts = shapely.get_parts(shapes)
    while (shapely.get_type_id(parts) >= _FIRST_COLLECTION).any():
        parts = shapely.get_parts(parts)
    return parts[~shapely.is_empty(parts)]


def _polygons(area: Area, key: str) -> Any:
    import shapely

    if area.wkb is None:
        raise InputError(
            f"The plan was made with `{key}` ({area}), and a result does not hold the polygons. "
            f"Give them again (--{key.replace('_', '-')})."
        )
    return shapely.get_parts(shapely.from_wkb(area.wkb))


def _positions(sites: Placed, area: Area, key: str) -> "Floats":
    """In the layer's own system, where its edges are straight."""
    import numpy as np

    from mitlp_opt.city.projection import LON_LAT, convert

    if sites.plane is None:
        raise InputError(
            f"`{key}` needs the sites' positions. Give them `lon` and `lat`, or `x` and `y`."
        )
    if area.crs is not None and not sites.plane.on_earth:
        raise InputError(
            f"{key}: {area} has a place on Earth, and this instance is planar. Set its `crs` to "
            "the system of x and y, such as 'EPSG:32616', or give polygons that have no system."
        )
    own = sites.plane.given_crs
    usual = LON_LAT if area.is_geojson and sites.plane.on_earth else own
    return convert(np.column_stack(list(sites.position.values())), own, area.crs or usual)
