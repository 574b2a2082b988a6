"""The way back to a city's tables, for the columns that only learning and evaluation read."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from mitlp_opt.arrays import Counts
from mitlp_opt.errors import InputError
from mitlp_opt.io.read import read_table
from mitlp_opt.io.table import Table, header_key

_POSITION = ("x", "y", "lon", "lat")
_COLUMNS = {
    # With `customer`, a row that names no facility is still a row.
    "trips": ("customer", "from_facility", "to_facility"),
    "checkins": ("customer", "category", "count", "facility", *_POSITION, "weekday", "time"),
    "facilities": ("id", *_POSITION, "category", "brand", "opened"),
}
_Stamp = tuple[int, int] | None


def stamps_of(sources: Mapping[str, object]) -> dict[str, _Stamp]:
    """Taken before reading, they tell later whether a file has changed."""
    return {name: _stamp(sources.get(name)) for name in _COLUMNS}


class Origin:
    def __init__(
        self,
        sources: Mapping[str, object],
        stamps: Mapping[str, _Stamp],
        crs: str | None,
        trip_rows: Counts,
    ) -> None:
        self.crs = crs
        self.trip_rows = trip_rows  # by trip: its row of the table
        self._stamps = stamps
        self._sources = {
            name: _kept(sources[name], columns)
            for name, columns in _COLUMNS.items()
            if sources.get(name) is not None
        }

    def read(self, name: str) -> Table:
        """A table that was not given is empty."""
        source = self._sources.get(name)
        if source is None:
            return Table(name, 0, {})
        if _stamp(source) != self._stamps[name]:
            raise InputError(f"{source} has changed since the instance was loaded. Load it again.")
        return read_table(source, name, _COLUMNS[name])


def _stamp(source: object) -> _Stamp:
    if not isinstance(source, str | os.PathLike):
        return None
    try:
        status = Path(source).stat()
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns


def _kept(source: Any, columns: tuple[str, ...]) -> object:
    """A path, or a copy of those columns: the caller may change a table, and paths are large."""
    if isinstance(source, str | os.PathLike):
        return Path(source).absolute()
    keys = set(map(header_key, columns))
    if isinstance(source, pa.Table):
        return source.select([it for it in source.column_names if header_key(it) in keys])
    if not isinstance(source, list | tuple):
        return source.loc[:, [header_key(header) in keys for header in source.columns]].copy()
    headers = [header for header in set().union(*source) if header_key(header) in keys]
    return [{header: row[header] for header in headers if header in row} for row in source]
