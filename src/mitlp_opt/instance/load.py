"""An instance from its JSON file, or from a travel matrix or a table of points alone."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import pyarrow as pa

from mitlp_opt.core.arrays import UNLIMITED
from mitlp_opt.core.checks import check_keys, check_number, check_whole_number
from mitlp_opt.core.control import Control, Progress
from mitlp_opt.core.defaults import Side, TravelUnit
from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.areas import AREA_KEYS, layers_beside
from mitlp_opt.instance.data import FROM_CATEGORY, Sites
from mitlp_opt.instance.instance import KEYS, Instance
from mitlp_opt.instance.points_or_matrix import holds_points, is_layer
from mitlp_opt.instance.prepared import Prepared
from mitlp_opt.instance.reader import joined_headers
from mitlp_opt.instance.schema import TABLE_NAMES, Reading, Tables
from mitlp_opt.tables.document import read_document
from mitlp_opt.tables.ids import as_text
from mitlp_opt.tables.read import TableSource
from mitlp_opt.tables.table import Table

FORMAT = 1
_OF_MATRICES = ("travel_columns", "travel_unit", "sites_in", "no_route", "counts")
_OF_LINES = ("circuity", "speed", "cell")


class MatrixKeywords(TypedDict, total=False):
    """What can be said of a matrix or a table of points that is loaded without an instance file."""

    travel_columns: Mapping[str, str] | None
    travel_unit: TravelUnit | None
    sites_in: Side | None
    no_route: float | str | list[float] | None
    counts: "TableSource | None"
    candidates: "TableSource | None"
    facilities: "TableSource | None"
    crs: str | int | None
    circuity: float | None
    min_load: int | None
    speed: float | None
    cell: float | None


def load(
    path: str | os.PathLike[str],
    *,
    threads: int | None = None,
    progress: Callable[[Progress], None] | None = None,
    tables: Mapping[str, "TableSource"] | None = None,
    columns: object = None,
    layers: Mapping[str, str] | None = None,
    prepared: Prepared | None = None,
) -> Instance:
    """Read an instance file and the tables that it names, but for `tables`, which replace some.

    `columns` and `layers` add to the file's own.
    """
    file = Path(path)
    document = read_document(file)
    try:
        arguments: dict[str, Any] = _arguments(document, file) | dict(tables or {})
        arguments["columns"] = joined_headers(arguments.get("columns"), columns)
        arguments["layers"] = check_keys(arguments.get("layers", {}), "layers") | dict(layers or {})
        return Instance(
            **arguments, threads=threads, progress=progress, _prepared=prepared or Prepared(file)
        )
    except InputError as error:
        raise InputError(f"{file}: {error}") from error.__cause__


def load_table(
    source: "TableSource",
    keywords: Mapping[str, object],
    capacity: int | None,
    progress: Callable[[Progress], None] | None,
) -> Instance:
    """`capacity` and `min_load` are those of every site that has none of its own."""
    given: dict[str, Any] = dict(keywords)
    if _is_of_points(source, given):
        if stray := [it for it in _OF_MATRICES if it in given]:
            raise InputError(f"`{stray[0]}` is for a travel matrix, and this is a table of points.")
        speed = given.pop("speed", None)
        given["points"] = source
        if speed is not None:
            given["model"] = {"measure": "minutes", "speed": check_number(speed, "speed", above=0)}
    elif stray := [it for it in _OF_LINES if it in given]:
        raise InputError(
            f"`{stray[0]}` is for a table of points, and this seems to be a travel matrix. If it "
            'is not, name its positions, as in --columns points:lon="HEADER" lat="HEADER".'
        )
    elif not isinstance(source, Path):
        raise InputError(
            "A table in memory must be one of points, with lon and lat or x and y. For a matrix, "
            "use `Instance(travel=...)`."
        )
    else:
        given |= {"travel": source, "customers": given.pop("counts", None)}
    given["sites"] = given.pop("candidates", None)
    least = given.pop("min_load", None)
    name = source.stem if isinstance(source, Path) else "points"
    instance = Instance(name=name, progress=progress, _is_export=True, **given)
    limits = {"capacity": (capacity, 1), "min_load": (least, 0)}
    usual = {
        key: check_whole_number(value, key, lowest, UNLIMITED)
        for key, (value, lowest) in limits.items()
        if value is not None
    }

    def limited(sites: Sites) -> Sites:
        for key, value in usual.items():
            own = (
                np.full(len(sites.ids), FROM_CATEGORY)
                if (it := getattr(sites, key)) is None
                else it
            )
            filled: dict[str, Any] = {key: np.where(own == FROM_CATEGORY, value, own)}
            sites = replace(sites, **filled)
        return sites

    if usual:
        data, existing = instance.data, instance.data.existing
        existing = existing and replace(existing, sites=limited(existing.sites))
        instance.data = replace(data, sites=limited(data.sites), existing=existing)
    return instance


def _is_of_points(source: "TableSource", given: Mapping[str, Any]) -> bool:
    """What is said of the table settles it. Failing that, its own columns do."""
    named = {
        *joined_headers(given.get("columns")),
        *check_keys(given.get("layers") or {}, "layers"),
    }
    if "points" in named or is_layer(source):
        return True
    is_meant = not given.keys().isdisjoint(_OF_LINES)
    if named & {"travel", "customers"} or not given.keys().isdisjoint(_OF_MATRICES):
        return False

    def listed() -> set[str]:
        lists = {"sites": given.get("candidates"), "facilities": given.get("facilities")}
        reading = Reading(given.get("columns"), given.get("layers"), is_export=True)
        tables = Tables(lists | {"travel": source}, Control(), reading)
        columns = [it for name in lists for it in _columns_of(tables.load(name))]
        return {cell for it in columns for cell in as_text(it).to_pylist()}

    return holds_points(source, listed, is_meant)


def _columns_of(table: Table) -> list[pa.ChunkedArray]:
    """Those that may hold its ids."""
    return [*table.others.values(), *([table.column("id")] if "id" in table else [])]


def _arguments(document: dict[str, Any], file: Path) -> dict[str, Any]:
    version = document.get("format")
    if "format" in document and (version != FORMAT or isinstance(version, bool)):
        raise InputError(f"format is {version!r}, and this version reads only format {FORMAT}.")
    check_keys(document, "top level", (*KEYS, "format"))
    if version is None:
        raise InputError(f'the key "format" is missing. Add "format": {FORMAT}.')
    given = {key: value for key, value in document.items() if value is not None}
    del given["format"]
    for name in TABLE_NAMES:
        names = given.get(name)
        if names and isinstance(names, list) and all(isinstance(each, str) for each in names):
            given[name] = [_beside(file, each) for each in names]
        elif isinstance(names, str):
            given[name] = _beside(file, names)
    if isinstance(query := given.get("query"), dict):
        layers = {key: layers_beside(query[key], file.parent) for key in AREA_KEYS if key in query}
        given["query"] = query | layers
    return {"name": file.stem} | given


def _beside(file: Path, name: str) -> Path:
    """An instance that was written on Windows must load anywhere."""
    return file.parent / name.replace("\\", "/")
