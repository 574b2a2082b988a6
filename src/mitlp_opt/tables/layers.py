"""Files of map layers, read as GeoDataFrames."""

import json
import warnings
import zipfile
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from mitlp_opt.core.errors import InputError
from mitlp_opt.core.extras import require
from mitlp_opt.core.names import suggest
from mitlp_opt.tables.parquet import parquet_metadata
from mitlp_opt.tables.rasters import sidecars
from mitlp_opt.tables.table import cell_text, header_key

EXTENSIONS = (".geojson", ".json", ".gpkg", ".shp", ".fgb", ".gpx")
# The column for the ids that features have apart from their properties.
FEATURE_ID = "feature_id"
_GEOJSON = (".geojson", ".json")
# A zip file or a folder of tables often describes itself in a `.json` file.
_ONLY_LAYERS = tuple(set(EXTENSIONS) - {".json"})


class WantedLayer(NamedTuple):
    name: str  # of the input
    layer: str | None
    how_to_choose: str  # among several layers
    with_ids: bool = False  # GeoJSON's own ids become the column FEATURE_ID


def is_geo_frame(source: object) -> bool:
    return hasattr(type(source), "active_geometry_name") and hasattr(source, "geometry")


def layer_files(paths: Sequence[Path]) -> list[Path]:
    """The files of map layers among some files and folders."""
    found = []
    for path in paths:
        if path.is_dir():
            files = sorted(it.relative_to(path).as_posix() for it in path.rglob("*"))
            found += [path / file for file in files if _is_layer(file)]
        elif path.suffix.lower() in EXTENSIONS or _zipped_layers(path):
            found.append(path)
    return found


def with_companions(path: Path) -> list[Path]:
    """A shapefile keeps its columns and its system in other files, and a raster may."""
    kinds = (".dbf", ".prj", ".cpg") if path.suffix.lower() == ".shp" else ()
    others = (path.with_suffix(it if path.suffix.islower() else it.upper()) for it in kinds)
    return [path, *filter(Path.is_file, others), *sidecars(path)]


def is_geoparquet(path: Path) -> bool:
    return b"geo" in parquet_metadata(path)


def read_geoparquet(path: Path) -> Any:
    require("geopandas", "geo", f"Reading {path.name}")
    import geopandas

    return geopandas.read_parquet(path)


def read_layers(
    paths: Sequence[Path], name: str, layer: str | None, with_ids: bool
) -> tuple[Any, list[int]]:
    """The features of several files in the system of the first, and how many each file has."""
    import pandas as pd

    wanted = WantedLayer(name, layer, f"--layer {name}=NAME", with_ids)
    frames = [read_layer(path, wanted) for path in paths]
    system = frames[0].crs
    for path, frame in zip(paths, frames, strict=True):
        if (frame.crs is None) != (system is None):
            raise InputError(
                f"{name}: only one of {paths[0].name} and {path.name} names its coordinate system."
            )
    alike = [frame if frame.crs == system else frame.to_crs(system) for frame in frames]
    filled = [frame for frame in alike if len(frame)] or alike
    return pd.concat(filled, ignore_index=True), [len(frame) for frame in frames]


def read_layer(path: Path, wanted: WantedLayer) -> Any:
    """The layer that is asked for, or the only one, or the one that is named as the input is."""
    require("geopandas", "geo", f"Reading {path.name}")
    from pyogrio.errors import DataLayerError, DataSourceError
    from shapely.errors import ShapelyError

    label = f"{wanted.name} ({path.name})"
    if not path.is_file():
        raise InputError(f"{wanted.name}: there is no file {path}.")
    try:
        with warnings.catch_warnings(action="ignore"):  # what GDAL cannot read is named later
            return _read_layer(path, wanted, label)
    except InputError:
        raise
    except (DataSourceError, DataLayerError, ShapelyError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{label} cannot be read as a map layer: {error}") from error


def _read_layer(path: Path, wanted: WantedLayer, label: str) -> Any:
    import pyogrio

    source: str | bytes = str(path)
    kind, member = path.suffix.lower(), None
    if members := {PurePosixPath(it).stem: it for it in _zipped_layers(path)}:
        member = next(iter(members.values()))
        if len(members) > 1:
            member, wanted = members[_choose(members, wanted, label)], wanted._replace(layer=None)
        source, kind = f"/vsizip/{path.absolute()}/{member}", PurePosixPath(member).suffix.lower()
    names = [str(row[0]) for row in pyogrio.list_layers(source)]
    if kind == ".gpx" and wanted.layer is None:
        wanted = wanted._replace(layer="tracks" if wanted.name == "trips" else "track_points")
    layer = _choose(names, wanted, label)
    if kind in _GEOJSON:
        if wanted.with_ids:
            data = (zipfile.Path(path, member) if member else path).read_bytes()
            source = _with_ids_as_properties(data) or source
        # Left to itself, GDAL takes any text that looks like a date for one.
        return pyogrio.read_dataframe(source, DATE_AS_STRING="YES")
    frame = pyogrio.read_dataframe(source, layer=layer, fid_as_index=True)
    key = pyogrio.read_info(source, layer=layer)["fid_column"]
    if key and header_key(key) not in map(header_key, frame.columns):
        frame[key] = frame.index.to_numpy()
    return frame.reset_index(drop=True)


def _with_ids_as_properties(data: bytes) -> bytes | None:
    """GDAL takes GeoJSON's ids for its own feature numbers, and renumbers those that repeat."""
    document = json.loads(data)
    features = document.get("features", [document]) if isinstance(document, dict) else None
    if not isinstance(features, list):
        return None
    named = [it for it in features if isinstance(it, dict) and it.get("id") is not None]
    for feature in named:
        properties = feature.get("properties")
        own = properties if isinstance(properties, dict) else {}
        feature["properties"] = {FEATURE_ID: cell_text(feature.pop("id"))} | own
    return json.dumps(document).encode() if named else None


def _choose(names: Collection[str], asked: WantedLayer, label: str) -> str:
    name, layer, how_to_choose, _ = asked
    if layer is None and len(names) == 1:
        return next(iter(names))
    wanted = layer or name
    if found := [each for each in names if header_key(each) == header_key(wanted)]:
        return wanted if wanted in found else found[0]
    if layer is not None:
        raise InputError(f"{label} has no layer {layer!r}.{suggest(layer, names)}")
    raise InputError(
        f"{label} has the layers {', '.join(map(repr, names))}. Choose with {how_to_choose}."
    )


def _zipped_layers(path: Path) -> list[str]:
    if path.suffix.lower() != ".zip" or not zipfile.is_zipfile(path):
        return []
    with zipfile.ZipFile(path) as archive:
        return [member for member in archive.namelist() if _is_layer(member)]


def _is_layer(file: str) -> bool:
    is_hidden = any(part.startswith((".", "__MACOSX")) for part in PurePosixPath(file).parts)
    return file.lower().endswith(_ONLY_LAYERS) and not is_hidden


def other_numbering(frame: Any) -> str | None:
    """A property that gives the features much the same ids as their own, but to other features."""
    own = frame[FEATURE_ID].tolist()
    for column in frame.columns:
        ids = [cell_text(cell) for cell in frame[column].tolist()]
        if ids != own and len(set(ids) & set(own)) >= len(set(own)) / 2:
            return str(column)
    return None


def attributes(frame: Any) -> Any:
    return frame.drop(columns=frame.active_geometry_name)
