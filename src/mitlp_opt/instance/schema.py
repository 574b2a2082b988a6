"""The tables of an instance and their columns."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mitlp_opt.core.arrays import Mask
from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding
from mitlp_opt.instance import names
from mitlp_opt.instance.names import BAY_COLUMNS, CARRIED, GIVEN, LISTS, PLACES, SAME_TABLE, Columns
from mitlp_opt.instance.reader import Reader, checked_headers, missing
from mitlp_opt.tables.grid import NoHeader
from mitlp_opt.tables.parquet import MADE_BY, parquet_metadata
from mitlp_opt.tables.read import paths_of, read_table
from mitlp_opt.tables.table import Table, WithOthers, header_key
from mitlp_opt.tables.times import is_in_utc
from mitlp_opt.tables.totals import totals_left_out, totals_row

HOW_TO_LEAVE_UTC = "Write local times, or convert them with `import --timezone`."
MOST_LEFT_OUT = 0.1  # the share of a table's rows that may be unusable
# In the metadata of an import's places. Without it, columns of these names are the user's own.
KNOWS_MIN_LOAD = b"min_load"  # earlier imports only carried a column of that name
KNOWS_STRETCHES, _OF_STRETCHES = b"stretches", ("off_road", "moved_east", "moved_north")


def _plain(*columns: str) -> dict[str, tuple[str, ...]]:
    return dict.fromkeys(columns, ())


def _without(columns: Columns, *others: str) -> dict[str, tuple[str, ...]]:
    return {name: it for name, it in columns.items() if name not in others}


_ENDS = [f"{end}_{axis}" for end in ("from", "to") for axis in names.POSITION]
_COUNT = {"count": ("flow", "demand")}
# Instances have always done without an `id` or a `depart`, so to find one under another header
# would change what a stored one means. A row with no `bays` has its `ports`, or else its `plugs`.
_POINTS = {**names.POINTS, **_plain("id", "depart")}
_FACILITIES = {**names.FACILITIES, **_plain("id", "bays", "ports", "plugs")}

CITY_COLUMNS: Mapping[str, Columns] = {
    "nodes": _plain("id", *names.POSITION, "through", "access_only"),
    "roads": _plain("from", "to", "length", "oneway", "directed", "minutes", "speed", "street")
    | _plain("roadside"),
    "sites": {**names.SITES, **_plain("bare_node", "moved_east", "moved_north")},
    "customers": _plain("id", "stay") | _COUNT,
    "trips": _plain("customer", "depart", "arrive", "path", "times", "from", "to", *_ENDS)
    | _COUNT
    | _plain("date", "window"),
    "points": _POINTS,
    "friends": _plain("a", "b"),
    "checkins": _plain("customer", "category") | _COUNT,
    "facilities": _without(_FACILITIES, "existing"),
    "imported_trips": _plain("row", "customer", "reason", "from_metres", "to_metres"),
    "basemap": _plain("kind", "name", "line", *names.POSITION),
}
VALUE_COLUMNS: Mapping[str, Columns] = {
    "sites": {**_without(names.SITES, "node", "off_road", *BAY_COLUMNS), "bonus": ()},
    "customers": _plain("id") | _COUNT,
    "values": _plain("site", "customer", "value"),
}
# Beside a matrix, the ids are whichever column has the matrix's own.
_SITES = _without(names.SITES, "node", "off_road") | _plain("id")
_CUSTOMERS = _without(_POINTS, "node", "off_road")
TRAVEL_COLUMNS: Mapping[str, Columns] = {
    "sites": _SITES,
    "customers": _CUSTOMERS,
    "facilities": _without(_FACILITIES, "node", "brand", "off_road"),
    "travel": _plain(
        "site", "customer", "from", "to", "travel", *_without(_SITES, *names.MARKET), *_CUSTOMERS
    ),
}
LINE_COLUMNS: Mapping[str, Columns] = {
    "points": _CUSTOMERS,
    "sites": _SITES,
    "facilities": TRAVEL_COLUMNS["facilities"],
}
# Points that are the candidates too may have a site's columns.
_AS_CANDIDATES: Mapping[str, Columns] = {**LINE_COLUMNS, "points": _SITES | _CUSTOMERS}
TABLE_NAMES = tuple({**CITY_COLUMNS, **VALUE_COLUMNS, **TRAVEL_COLUMNS})
# These help to find the header of a table whose ids may be under any.
_ID_WORDS = ("name", "site", "siteid", "customer", "customerid", "facility", "zone", "zoneid")


class Reading(NamedTuple):
    """What an instance says of how its tables are read."""

    columns: object = None
    layers: object = None
    crs: str | None = None
    is_export: bool = False  # they come with a bare matrix, and were written for something else
    is_saved: bool = False  # an instance file names them
    cell: float | None = None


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


class Tables(Reader):
    """Reads each table of an instance when it is needed, and gathers the warnings of one load."""

    def __init__(self, sources: Mapping[str, object], control: Control, reading: Reading) -> None:
        self.given = {name: source for name, source in sources.items() if source is not None}
        self._control, self.reading, self.is_export = control, reading, reading.is_export
        self.is_saved, self.cell = reading.is_saved, reading.cell
        self.has_values, self.has_travel = "values" in self, "travel" in self
        columns = VALUE_COLUMNS if self.has_values else CITY_COLUMNS
        columns = TRAVEL_COLUMNS if self.has_travel else columns
        self.has_lines = "points" in self and self.given.keys() <= LINE_COLUMNS.keys()
        if self.has_lines:
            columns = LINE_COLUMNS if "sites" in self else _AS_CANDIDATES
        self.has_utc_times = False
        if stray := [name for name in self.given if name not in columns]:
            own = "travel" if self.has_travel else "values"
            other = "`values`" if stray[0] == "values" else "a city"
            raise InputError(
                f"An instance has `{own}` or {other}, not both. Remove `{own}` or `{stray[0]}`."
            )
        absent = [name for name in ("nodes", "roads") if name not in self]
        absent += [] if "trips" in self or "points" in self else ["trips"]
        if absent and columns is CITY_COLUMNS:
            raise InputError(
                f"The instance has no {', '.join(absent)}. A city needs nodes, roads, and trips "
                "or points; an instance without roads needs `travel` or `values`, or else just "
                "`points` with any `sites` and `facilities`."
            )
        if "points" in self and (others := [it for it in ("trips", "customers") if it in self]):
            raise InputError(
                f"The `points` are the customers and all their demand. Remove `{others[0]}` or "
                "`points`."
            )
        headers = checked_headers(reading.columns, columns)
        super().__init__(self.given, columns, headers, reading.layers, reading.crs)

    def source(self, name: str) -> object:
        return self.given[name]

    def flag_name(self, name: str) -> str:
        flags = {table: flag for flag, table in SAME_TABLE.items() if table != "travel"}
        return flags.get(name, name) if self.is_export else name

    def aside(self) -> "Tables":
        """The same tables for another thread: it reports no progress and has its own warnings."""
        return Tables(self.given, Control(), self.reading)

    def read(self, name: str, needs_rows: bool = False) -> Table:
        """A table that was not given is empty."""
        table = self.settled(self.load(name), name)
        is_file = bool(paths_of(self.given.get(name)))
        if name == "sites" and is_file and not table.rows and self.columns is CITY_COLUMNS:
            raise InputError(
                f"{table.label} has no rows. To make every node a candidate, leave `sites` out."
            )
        if (needs_rows or (name == "roads" and is_file)) and not table.rows:
            raise InputError(f"{table.label} has no rows.")
        if name == "sites" and table.rows and "id" not in table:
            raise missing(table, name, "id")
        if name == "sites":
            problem = (
                "says that the site exists. A city lists those under `facilities`, and `require` "
                "opens a site. To keep it a candidate, add --columns sites:existing=."
            )
            table.refuse(self.existing_rows(table, name), "existing", problem)
        return table

    def load(self, name: str) -> Table:
        if name not in self:
            return Table(name, 0, {})
        self._control.report(f"reading {name}")
        if MADE_BY in (marks := self._marks(name)):
            own: tuple[str, ...]
            own = _OF_STRETCHES if name in PLACES and KNOWS_STRETCHES not in marks else ()
            own += ("geometry",) * (name != "points")  # there it is as `with_points` left it
            own += ("min_load",) * (KNOWS_MIN_LOAD not in marks)
            known = [*_without(self.columns[name], "existing", *own)]
            table = read_table(
                self.given[name], name, WithOthers(known) if name in CARRIED else known
            )
        else:
            table = super().load(name)
        paths = paths_of(self.given[name])
        table.is_stored = len(paths) == 1 and paths[0].suffix == ".parquet"
        return table

    def _marks(self, name: str) -> Collection[bytes]:
        """An import has settled what each header means, whatever later releases make of it."""
        source = None if name in self.headers else self.given.get(name)
        if isinstance(source, pa.Table):
            return source.schema.metadata or {}
        return parquet_metadata(paths[0]) if len(paths := paths_of(source)) == 1 else {}

    def _read(
        self, source: object, name: str, label: str, keys: list[str], by_position: bool
    ) -> Table:
        if self.has_lines:  # any column may hold the ids
            return read_table(source, label, WithOthers(keys), by_position)
        if not self.has_travel:
            return super()._read(source, name, label, keys, by_position)
        try:
            table = read_table(source, label, WithOthers([*keys, *_ID_WORDS]), by_position)
            if table.others or any(it in table for it in ("id", *_ID_WORDS)):
                return table
            headers = table.headers[:1]  # pandas and R leave the header of the ids blank
        except NoHeader as error:
            headers = list(filter(None, error.headers))
        return read_table(
            source, label, WithOthers([*keys, *map(header_key, headers)]), by_position
        )

    def _needs_shapes(self, table: Table, name: str) -> bool:
        return self.has_lines or super()._needs_shapes(table, name)

    def _renamed(self, table: Table, name: str, mapping: Mapping[str, str]) -> Table:
        if "lon" in table and "lat" in table:  # so an `easting` may be in any system
            mapping = {**{it: "" for it in ("x", "y") if it not in table}, **mapping}
        return super()._renamed(table, name, mapping)

    def settled(self, table: Table, name: str) -> Table:
        """A table as `load` gave it, once its headers are accounted for and its totals are off."""
        if MADE_BY not in self._marks(name):
            self.account_for(table, name)
        table.others = {
            _own_header(header, name): cells
            for header, cells in table.others.items()
            if name in CARRIED
            if header not in table.written.values()
        }
        if name in LISTS and (totals := totals_row(table)).any():
            row = table.row_name(table.rows - 1)
            self.warnings.append(totals_left_out(table.label, row))
            table = table.select(~totals)
        if table.rows >= 2**31:
            raise InputError(f"{table.label} has {table.rows:,} rows; the limit is 2^31.")
        if name != "imported_trips" and _starts_in_utc(table):
            self.has_utc_times = True
            self.warnings.append(
                Finding(
                    "times_in_utc",
                    "{label}: the times are in UTC. {advice}",
                    "Times of day are in UTC, which may not be the local time.",
                    advice=HOW_TO_LEAVE_UTC,
                    private={"label": table.label},
                )
            )
        return self.gathered(table, self.crs) if name == "points" else table

    def within_matrix(self, rows: Table, name: str, listed: Table) -> Table:
        """What the matrix says of its sites or customers, read as their own table, `listed`, is."""
        content = pa.table(rows.columns)
        given = self.headers.get("travel", {})
        asked = {it: header for it, header in given.items() if it in self.columns[name]}
        asked = {it: header for it, header in asked.items() if it != "id"}
        keys = {"", *map(header_key, rows.columns)}
        asked = {it: header for it, header in asked.items() if header_key(header) in keys}
        reader = _WithinMatrix({name: content}, self.columns, {name: asked}, None, self.crs)
        reader.warnings = self.warnings
        table = reader.table(content, name, rows.label)
        reader.account_for(table, name, listed.columns)
        return replace(
            rows, columns=table.columns, written={**table.written, **rows.written}, others={}
        )


class _WithinMatrix(Reader):
    def flag_name(self, name: str) -> str:
        return "travel"


def stored_header(header: str, table: str) -> str:
    """How an import saves a column that it only carries, so that loading takes it for no other."""
    columns = CITY_COLUMNS[table]
    is_heeded = names.column_of_header(header, table, columns) or names.mentioned(header, columns)
    return GIVEN + header if is_heeded else header


def _own_header(stored: str, table: str) -> str:
    header = stored.removeprefix(GIVEN)
    return header if stored_header(header, table) == stored else stored
