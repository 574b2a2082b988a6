"""Writing tables as the layers of a GeoPackage."""

import warnings
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from mitlp_opt.core.atomic import atomic_path
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.extras import require


class Geometry(NamedTuple):
    kind: str  # as GDAL calls it, such as "Point"
    shapes: Iterator[Any]  # shapely's, or None, for each row. All trips together may not fit memory


def require_geopackage(path: Path) -> Any:
    """The library that writes it, if the file can be replaced."""
    if Path(f"{path}-wal").exists() and path.exists():  # SQLite would apply it to the new file
        raise InputError(f"Cannot write {path}: another program has it open. Close it there first.")
    return require("pyogrio", "geo", f"Writing {path.name}")


def write_geopackage(
    path: Path, tables: Mapping[str, pa.Table], geometries: Mapping[str, Geometry], crs: str | None
) -> None:
    """A field's `unit` goes in its alias, which a GIS shows in place of its name."""
    pyogrio = require_geopackage(path)
    with atomic_path(path) as draft, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        for name, table in tables.items():
            # The file's own two columns give way to any of the user's.
            *names, fid, geom = _distinct([*table.column_names, "fid", "geom"])
            fields = [*map(_with_alias, table.schema, names)]
            stream = table = pa.table(table.columns, pa.schema(fields))
            if geometry := geometries.get(name):
                schema = table.schema.append(pa.field(geom, pa.binary()))
                stream = pa.RecordBatchReader.from_batches(
                    schema, _batches(table, geometry, schema)
                )
            try:
                pyogrio.write_arrow(
                    stream,
                    draft,
                    layer=name,
                    driver="GPKG",
                    geometry_name=geometry and geom,
                    geometry_type=geometry and geometry.kind,
                    crs=geometry and crs,
                    dataset_options={"VERSION": "1.2"},  # an older GIS warns of a later one
                    layer_options={"FID": fid, "GEOMETRY_NAME": geom},
                )
            except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
                raise OSError(str(error)) from error


def _distinct(names: list[str]) -> list[str]:
    """SQLite takes `Value` and `value` for one name."""
    distinct: dict[str, str] = {}
    for name in names:
        while name.lower() in distinct:
            name += "_"
        distinct[name.lower()] = name
    return list(distinct.values())


def _with_alias(field: pa.Field, name: str) -> pa.Field:
    unit = (field.metadata or {}).get(b"unit", b"").decode()
    alias = {"GDAL:OGR:alternative_name": f"{name} ({unit})"} if unit else None
    return pa.field(name, field.type, metadata=alias)


def _batches(table: pa.Table, geometry: Geometry, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    import shapely

    for batch in table.to_batches(10_000):
        shapes = shapely.to_wkb(list(islice(geometry.shapes, len(batch))))
        yield pa.record_batch([*batch.columns, pa.array(shapes, pa.binary())], schema=schema)
