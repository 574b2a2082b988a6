"""What a city keeps of its loading: for changed copies, and for the columns that `learn` reads."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from mitlp_opt.core.arrays import Counts
from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.city_form import CityParts
from mitlp_opt.instance.schema import CITY_COLUMNS, Reading, Tables
from mitlp_opt.tables.read import paths_of
from mitlp_opt.tables.table import Table, header_key

_POSITION = ("x", "y", "lon", "lat")
_COLUMNS = {
    # With `customer`, a row that names no facility is still a row.
    "trips": (
        "customer",
        *(end + it for end in ("from_", "to_") for it in ("facility", *_POSITION)),
    ),
    "checkins": ("customer", "category", "count", "facility", *_POSITION, "weekday", "time"),
    "facilities": ("id", *_POSITION, "category", "brand", "opened"),
}
_KEPT = ("trips", "customers", "friends", "checkins", "facilities")
_Stamp = tuple[int, int] | None


def stamps_of(sources: Mapping[str, object]) -> dict[str, _Stamp]:
    """Taken before reading, they tell later whether a file has changed."""
    return {name: _stamp(source) for name, source in sources.items() if name in _KEPT}


def kept_sources(sources: Mapping[str, object]) -> dict[str, object]:
    return {name: _kept(source, name) for name, source in sources.items() if name in _KEPT}


@dataclass(frozen=True, eq=False, repr=False)
class Origin:
    parts: CityParts
    crs: str | None
    sources: Mapping[str, object]
    stamps: Mapping[str, _Stamp]
    reading: Reading
    has_other_trips: bool = False  # than those of its source

    @property
    def trip_rows(self) -> Counts:
        """By trip: its row of the table."""
        rows = self.parts.demand.rows
        return np.empty(0, np.int64) if rows is None else rows.order

    def read(self, name: str) -> Table:
        """A table that was not given is empty."""
        if name == "trips" and self.has_other_trips:
            raise InputError("This needs the trips as one table. Load the instance from that.")
        if self._source(name) is None:
            return Table(name, 0, {})
        own, tables = CITY_COLUMNS[name], self.tables({}, (name,), Control())
        columns = {it: own.get(it, ()) for it in (*_COLUMNS[name], *own.keys() & {"geometry"})}
        tables.columns = {**tables.columns, name: columns}
        return tables.load(name)

    def tables(self, given: Mapping[str, object], own: tuple[str, ...], control: Control) -> Tables:
        """The `given` tables, and its `own` where they are not given. The others have no rows."""
        sources = {name: self._source(name) for name in own if name not in given} | dict(given)
        return Tables({"nodes": (), "roads": (), "trips": ()} | sources, control, self.reading)

    def changed(self, given: Mapping[str, object]) -> "Origin":
        """With those tables in place of its own."""
        sources, stamps = (
            {**self.sources, **kept_sources(given)},
            {**self.stamps, **stamps_of(given)},
        )
        return replace(self, sources=sources, stamps=stamps)

    def _source(self, name: str) -> object:
        source = self.sources.get(name)
        if _stamp(source) != self.stamps.get(name):
            raise InputError(f"{source} has changed since the instance was loaded. Load it again.")
        return source


def _stamp(source: object) -> _Stamp:
    """The total size of the source's files, and when the last of them changed."""
    try:
        files = [it for path in paths_of(source) for it in (path, *path.rglob("*"))]
        statuses = [file.stat() for file in files]
    except (OSError, ValueError):
        return None
    if not statuses:
        return None
    return sum(it.st_size for it in statuses), max(it.st_mtime_ns for it in statuses)


def _kept(source: Any, name: str) -> object:
    """A path, or a copy, since the caller may change a table. That of trips has no paths."""
    if paths := paths_of(source):
        return paths[0].absolute() if len(paths) == 1 else [path.absolute() for path in paths]
    keys = set(map(header_key, _COLUMNS["trips"]))

    def is_kept(header: object) -> bool:
        return name != "trips" or header_key(header) in keys

    if isinstance(source, pa.Table):
        return source.select([*filter(is_kept, source.column_names)]) if name == "trips" else source
    if isinstance(source, list | tuple):
        headers = set(filter(is_kept, set().union(*source)))
        return [{key: cell for key, cell in row.items() if key in headers} for row in source]
    return None if source is None else source.loc[:, [*map(is_kept, source.columns)]].copy()
