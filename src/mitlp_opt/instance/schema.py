"""The tables of an instance and their columns."""

import difflib
from collections.abc import Mapping

import numpy as np

from mitlp_opt.core.arrays import Counts
from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.tables.read import read_table
from mitlp_opt.tables.table import Table, header_key

_POSITION = ("x", "y", "lon", "lat")
_ENDS = tuple(f"{end}_{axis}" for end in ("from", "to") for axis in _POSITION)

CITY_COLUMNS = {
    "nodes": ("id", *_POSITION),
    "roads": ("from", "to", "length", "oneway"),
    "sites": ("id", "node", *_POSITION, "capacity", "cost"),
    "customers": ("id", "stay", "count"),
    "trips": ("customer", "depart", "arrive", "path", "times", "from", "to", *_ENDS),
    "friends": ("a", "b"),
    "checkins": ("customer", "category", "count"),
    "facilities": (*_POSITION, "category", "brand"),
    "imported_trips": ("row", "customer", "reason", "from_metres", "to_metres"),
}
VALUE_COLUMNS = {
    "sites": ("id", *_POSITION, "capacity", "bonus", "cost"),
    "customers": ("id", "count"),
    "values": ("site", "customer", "value"),
}
TABLE_NAMES = tuple(CITY_COLUMNS | VALUE_COLUMNS)

# Columns whose absence changes the answer and raises no error.
_OPTIONAL = ("length", "oneway", "capacity", "bonus", "stay", "count", "arrive", "times", "brand")
_AMOUNTS = ("count", "flow", "weight", "demand")
_UNRELATED = ("country", "county", "account", "amount", "time")


class Tables:
    """Reads each table when it is needed, and gathers the warnings of one load."""

    def __init__(self, sources: Mapping[str, object], control: Control) -> None:
        self._sources = {name: source for name, source in sources.items() if source is not None}
        self._control = control
        self.has_values = "values" in self._sources
        self._columns = VALUE_COLUMNS if self.has_values else CITY_COLUMNS
        self.warnings: list[str] = []
        self.trip_rows: Counts = np.empty(0, np.int64)  # by trip, once they are read
        if stray := [name for name in self._sources if name not in self._columns]:
            raise InputError(
                f"An instance has `values` or a city, not both. Remove `values` or `{stray[0]}`."
            )
        missing = [name for name in ("nodes", "roads", "trips") if name not in self._sources]
        if missing and not self.has_values:
            raise InputError(
                f"The instance has no {', '.join(missing)}. A city needs nodes, roads and trips; "
                "a value instance needs sites, customers and values."
            )

    def __contains__(self, name: str) -> bool:
        return name in self._sources

    def aside(self) -> "Tables":
        """The same tables for another thread: it reports no progress and has its own warnings."""
        return Tables(self._sources, Control())

    def read(self, name: str, needs_rows: bool = False) -> Table:
        """A table that was not given is empty."""
        if name not in self._sources:
            return Table(name, 0, {})
        self._control.report(f"reading {name}")
        table = read_table(self._sources[name], name, self._columns[name])
        if needs_rows and not table.rows:
            raise InputError(f"{table.label} has no rows.")
        if table.rows >= 2**31:
            raise InputError(f"{table.label} has {table.rows:,} rows; the limit is 2^31.")
        # In inline rows a key can be misspelt once and right elsewhere.
        absent = [
            key
            for key in self._columns[name]
            if key in _OPTIONAL and (key not in table or key in table.omitted)
        ]
        known = set(map(header_key, self._columns[name]))
        for header in table.headers:
            if header_key(header) not in known and (hint := self._hint(name, header, absent)):
                self.warnings.append(f"{table.label}: column {header!r} is ignored. {hint}")
        return table

    def _hint(self, name: str, header: str, absent: list[str]) -> str | None:
        """What to do, if an ignored column was probably meant to be read."""
        key = header_key(header)
        if key in _AMOUNTS and (name == "trips" or (name == "customers" and "count" in absent)):
            return "To let one customer stand for several, give a `count` in the customers table."
        meant = [column for column in absent if key.startswith(column)]
        meant = meant or difflib.get_close_matches(key, absent, 1, 0.75)
        return f"To use it, name it {meant[0]!r}." if meant and key not in _UNRELATED else None
