"""The tables of an instance and their columns."""

import difflib
import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from mitlp_opt.core.arrays import Mask
from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.tables.ids import as_text
from mitlp_opt.tables.read import paths_of, read_table
from mitlp_opt.tables.table import Table, WithOthers, header_key, without_seconds
from mitlp_opt.tables.times import is_in_utc
from mitlp_opt.tables.totals import totals_row

HOW_TO_LEAVE_UTC = "Write local times, or convert them with `import --timezone`."
MOST_LEFT_OUT = 0.1  # the share of a table's rows that may be unusable

_POSITION = ("x", "y", "lon", "lat")
_ENDS = tuple(f"{end}_{axis}" for end in ("from", "to") for axis in _POSITION)

BAY_COLUMNS = ("bays", "min_bays", "max_bays", "bay_cost", "open", "hours")
_DEMAND = ("count", "depart", "date", "window", "stay")
_FACILITIES = ("id", "category", "capacity", *BAY_COLUMNS, "ports", "plugs")

CITY_COLUMNS = {
    "nodes": ("id", *_POSITION, "through"),
    "roads": ("from", "to", "length", "oneway", "directed", "minutes", "speed", "street"),
    "sites": ("id", "node", *_POSITION, "capacity", "cost", *BAY_COLUMNS, "bare_node"),
    "customers": ("id", "stay", "count"),
    "trips": (
        *("customer", "depart", "arrive", "path", "times", "from", "to", *_ENDS),
        *("count", "date", "window"),
    ),
    "points": ("id", "node", *_POSITION, *_DEMAND),
    "friends": ("a", "b"),
    "checkins": ("customer", "category", "count"),
    "facilities": ("node", *_POSITION, "brand", *_FACILITIES),
    "imported_trips": ("row", "customer", "reason", "from_metres", "to_metres"),
}
VALUE_COLUMNS = {
    "sites": ("id", *_POSITION, "capacity", "bonus", "cost"),
    "customers": ("id", "count"),
    "values": ("site", "customer", "value"),
}
TRAVEL_COLUMNS = {
    "sites": ("id", *_POSITION, "capacity", "cost", *BAY_COLUMNS, "existing"),
    "customers": ("id", *_POSITION, *_DEMAND),
    "facilities": (*_POSITION, *_FACILITIES),
    "travel": ("site", "customer", "travel"),
}
TABLE_NAMES = tuple(CITY_COLUMNS | VALUE_COLUMNS | TRAVEL_COLUMNS)
POPULATION = ("population", "pop", "people", "persons", "residents", "inhabitants", "weight")

PLACES = ("sites", "facilities")  # whose other columns come through to results
GIVEN = "given_"  # goes before such a column's header, where the header alone means something else

_LISTS = ("sites", "customers", "points", "facilities")  # which may end in a row of totals
# Columns whose absence changes the answer and raises no error.
_OPTIONAL = (
    *("length", "oneway", "directed", "minutes", "speed", "through"),
    *("capacity", "bonus", "cost", "stay", "count", "arrive", "times", "brand"),
    *("min_bays", "max_bays", "bay_cost", "window"),
)
_OTHER_NAMES = {
    "length": ("lengthm", "lengthmetres", "lengthmeters"),
    "stay": ("staymin", "staymins", "stayminutes"),
    "count": ("flow", "demand"),
    "arrive": ("arrival", "arrivaltime", "arrivetime"),
    "capacity": ("capacities",),
    "window": ("windowmin", "windowminutes"),
}
# These may well be the column, but cannot be read as it.
_IN_DOUBT = {
    "length": r"length(in)?(km|kilomet(re|er)s|ft|feet|mi|miles)",
    "stay": r"stay(in)?(h|hrs|hours|sec|secs|seconds)",
    "count": "weight",
}
_UNITS = {"length": "in metres", "stay": "in minutes", "count": "in people"}
_UNRELATED = ("country", "county", "account", "amount", "time")


def filled_positions(table: Table, prefix: str = "") -> Mask:
    """The rows that have both coordinates. A column that is absent is left to be named later."""
    filled = np.zeros(table.rows, np.bool_)
    for pair in (("x", "y"), ("lon", "lat")):
        if axes := [prefix + axis for axis in pair if prefix + axis in table]:
            filled |= np.logical_and.reduce([table.filled(axis) for axis in axes])
    return filled


def _starts_in_utc(table: Table) -> bool:
    """The first few times tell, which spares a pass over millions."""
    firsts = {it: table.column(it)[:100] for it in ("depart", "arrive") if it in table}
    return any(is_in_utc(replace(table, columns=firsts), column) for column in firsts)


class Tables:
    """Reads each table when it is needed, and gathers the warnings of one load."""

    def __init__(self, sources: Mapping[str, object], control: Control) -> None:
        self._sources = {name: source for name, source in sources.items() if source is not None}
        self._control = control
        self.has_values, self.has_travel = "values" in self._sources, "travel" in self._sources
        self._columns = VALUE_COLUMNS if self.has_values else CITY_COLUMNS
        self._columns = TRAVEL_COLUMNS if self.has_travel else self._columns
        self.warnings: list[str] = []
        self.has_utc_times = False
        if stray := [name for name in self._sources if name not in self._columns]:
            own = "travel" if self.has_travel else "values"
            other = "`values`" if stray[0] == "values" else "a city"
            raise InputError(
                f"An instance has `{own}` or {other}, not both. Remove `{own}` or `{stray[0]}`."
            )
        missing = [name for name in ("nodes", "roads") if name not in self]
        missing += [] if "trips" in self or "points" in self else ["trips"]
        if missing and self._columns is CITY_COLUMNS:
            raise InputError(
                f"The instance has no {', '.join(missing)}. A city needs nodes, roads, and trips "
                "or points; an instance without roads needs `travel` or `values`."
            )
        if "points" in self and (others := [it for it in ("trips", "customers") if it in self]):
            raise InputError(
                f"The `points` are the customers and all their demand. Remove `{others[0]}` or "
                "`points`."
            )

    def source(self, name: str) -> object:
        return self._sources[name]

    def __contains__(self, name: str) -> bool:
        return name in self._sources

    def aside(self) -> "Tables":
        """The same tables for another thread: it reports no progress and has its own warnings."""
        return Tables(self._sources, Control())

    def read(self, name: str, needs_rows: bool = False, ids: str | None = None) -> Table:
        """A table that was not given is empty. `ids` is the header that stands for `id`."""
        if name not in self._sources:
            return Table(name, 0, {})
        self._control.report(f"reading {name}")
        known = self._columns[name] + ((ids,) if ids else ())
        table = read_table(
            self._sources[name], name, WithOthers(known) if name in PLACES else known
        )
        if ids and ids in table:
            table.columns["id"], table.written = table.columns.pop(ids), {"id": ids}
        table = self._with_misspelt(table, name)
        table.others = {
            _own_header(header, name): cells
            for header, cells in table.others.items()
            if header not in table.written.values()
        }
        if name in _LISTS and (totals := totals_row(table)).any():
            row = table.row_name(table.rows - 1)
            self.warnings.append(f"{table.label}: left out {row}, which holds totals.")
            table = table.select(~totals)
        paths = paths_of(self._sources[name])
        table.is_stored = len(paths) == 1 and paths[0].suffix == ".parquet"
        if name == "sites" and paths and not table.rows and self._columns is CITY_COLUMNS:
            raise InputError(
                f"{table.label} has no rows. To make every node a candidate, leave `sites` out."
            )
        if (needs_rows or (name == "roads" and paths)) and not table.rows:
            raise InputError(f"{table.label} has no rows.")
        if table.rows >= 2**31:
            raise InputError(f"{table.label} has {table.rows:,} rows; the limit is 2^31.")
        if name != "imported_trips" and _starts_in_utc(table):
            self.has_utc_times = True
            self.warnings.append(f"{table.label}: the times are in UTC. {HOW_TO_LEAVE_UTC}")
        return table

    def _with_misspelt(self, table: Table, name: str) -> Table:
        """The table with the optional columns that it has under a header that is nearly right."""
        columns = self._columns[name]
        # In inline rows a key can be misspelt once and right elsewhere.
        absent = [
            column
            for column in columns
            if column in _OPTIONAL
            and (column not in table or (column in table.omitted and table.omitted[column].any()))
        ]
        known = set(map(header_key, (*columns, *table.written.values())))
        lists_people = "depart" in columns and name != "trips"
        for header in table.headers if absent and table.rows else ():
            key = re.sub(r"\W", "", header_key(header))
            if known & {header_key(header), without_seconds(header)} or key in _UNRELATED:
                continue
            for column in (it for it in absent if key[:1] == it[0] or it == "count"):
                is_population = lists_people and column == "count" and key in POPULATION
                if is_population or _is_spelling_of(key, column):
                    other = read_table(self._sources[name], name, (*columns, header))
                    table = _with_column(table, column, other, header)
                    self.warnings.append(f"{table.label}: read column {header!r} as {column!r}.")
                elif column not in table and re.fullmatch(_IN_DOUBT.get(column, "-"), key):
                    raise InputError(
                        f"{table.label}: column {header!r} may be meant as {column!r}. If so, "
                        f"name it {column!r} and give it {_UNITS[column]}. If not, remove it."
                    )
                elif key.startswith(column):
                    self.warnings.append(
                        f"{table.label}: column {header!r} is ignored. "
                        f"To use it, name it {column!r}."
                    )
        return table


def stored_header(header: str, table: str) -> str:
    """How an import saves a column that it only carries, so that loading takes it for no other."""
    key, columns = re.sub(r"\W", "", header_key(header)), CITY_COLUMNS[table]
    optional = (column for column in columns if column in _OPTIONAL)
    is_heeded = key in map(header_key, columns) or any(
        key.startswith(column) or _is_spelling_of(key, column) for column in optional
    )
    return GIVEN + header if is_heeded else header


def _own_header(stored: str, table: str) -> str:
    header = stored.removeprefix(GIVEN)
    return header if stored_header(header, table) == stored else stored


def _is_spelling_of(key: str, column: str) -> bool:
    """A plural, swapped letters or, in a name too long to become another word, one wrong letter."""
    if key in (f"{column}s", f"{column}es", *_OTHER_NAMES.get(column, ())):
        return True
    if key[:1] != column[0] or abs(len(key) - len(column)) > 1 or not key.isalpha():
        return False
    is_near = len(column) > 5 and difflib.SequenceMatcher(None, key, column).ratio() >= 0.83
    return is_near or sorted(key) == sorted(column)


def _with_column(table: Table, column: str, other: Table, header: str) -> Table:
    """`table`, with the cells that `other` has under `header` filling the blanks of `column`."""
    cells, omitted = other.column(header), dict(table.omitted)
    if column in table:
        both = table.filled(column) & other.filled(header)
        table.refuse(both, column, f"is given beside {header!r}, which means the same. Remove one.")
        cells = pc.coalesce(as_text(table.column(column)), as_text(cells))
    if header in other.omitted:
        omitted[column] = other.omitted[header] & omitted.get(column, True)
    columns, written = table.columns | {column: cells}, {**table.written, column: header}
    return replace(table, columns=columns, omitted=omitted, written=written)
