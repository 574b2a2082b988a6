"""The user's inputs, each read as a table under the names of its columns."""

import difflib
import os
from collections.abc import Mapping
from pathlib import Path

from mitlp_opt.city.projection import check_crs
from mitlp_opt.core.checks import check_keys, check_text
from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import first_few
from mitlp_opt.sources.importing import layers as geo
from mitlp_opt.sources.importing.columns import (
    COLUMNS,
    checked_mapping,
    missing,
    renamed,
    wanted_headers,
)
from mitlp_opt.sources.importing.ledger import Ledger
from mitlp_opt.tables.grid import NoHeader
from mitlp_opt.tables.ids import composed
from mitlp_opt.tables.read import read_table
from mitlp_opt.tables.table import Table, header_key, is_text

# Columns whose absence changes the answer and raises no error.
_OPTIONAL = ("length", "oneway", "capacity", "cost", "count", "customer", "arrive", "brand")
_AMOUNTS = ("weight", "demand", "volume", "trips", "people", "persons")
_MAY_BE_EMPTY = ("facilities", "friends")
_SHARED_NAMES = ("customer", "category", "brand")
_AXES = ("lon", "lat", "x", "y")


class Sources:
    def __init__(
        self,
        given: Mapping[str, object],
        columns: object,
        layers: object,
        crs: object,
        ledger: Ledger,
        control: Control,
    ) -> None:
        self.given = {
            name: Path(os.path.expanduser(it)) if isinstance(it, str | os.PathLike) else it  # noqa: PTH111
            for name, it in given.items()
            if it is not None
        }
        self.files = {name: it for name, it in self.given.items() if isinstance(it, Path)}
        self.crs = None if crs is None else check_crs(crs)
        self._mapping = checked_mapping(columns or {})
        self._layers = check_keys(layers or {}, "layers", COLUMNS)
        self.ledger, self._control = ledger, control
        for name, path in self.files.items():
            if not path.is_file():
                raise InputError(f"{name}: there is no file {path}.")
        for name in self._mapping.keys() - self.given.keys() - {"nodes"}:  # a graph has nodes
            raise InputError(f"columns are given for {name}, but there is no such input.")
        for name, layer in self._layers.items():
            check_text(layer, f"layers: {name}")
            if not self._is_layer_file(name):
                raise InputError(f"A layer is given for {name}, which is not a file of map layers.")

    def __contains__(self, name: str) -> bool:
        return name in self.given

    def label(self, name: str) -> str:
        return f"{name} ({self.files[name].name})" if name in self.files else name

    def read_if_any(self, name: str) -> Table | None:
        """An input that need not be given, and may have no rows."""
        table = self.read(name) if name in self else None
        if table is not None and not table.rows:
            self.ledger.warnings.append(f"{table.label} has no rows.")
            return None
        return table

    def read(self, name: str) -> Table:
        self._control.report(f"reading {name}")
        source, label = self.given[name], self.label(name)
        if self._is_layer_file(name):
            source = geo.read_layer(self.files[name], name, label, self._layers.get(name))
        if not geo.is_geo_frame(source):
            table = self.table(source, name, name if isinstance(source, Path) else label)
        else:
            table = self.table(geo.attributes(source), name, label)
            is_mapped = any(self._mapping.get(name, {}).get(axis) for axis in _AXES)
            if "lon" in COLUMNS[name] and not is_mapped:
                points = geo.positions(source, label, self.crs)
                kept = {key: it for key, it in table.columns.items() if key not in _AXES}
                table.columns = kept | points
                table.written = {**table.written, **dict.fromkeys(points, "geometry")}
        self._account_for(table, name)
        return table

    def table(self, source: object, name: str, label: str) -> Table:
        """Any rows, read with the columns of the input `name`."""
        mapping = self._mapping.get(name, {})
        keys = [key for keys in wanted_headers(name, mapping).values() for key in keys]
        try:
            table = read_table(source, label, keys)
        except NoHeader as error:
            bare = renamed(Table(error.label, 0, {}, error.headers), name, mapping)
            what = f"a header row with some of {first_few(list(COLUMNS[name]), most=12)}"
            raise missing(bare, name, next(iter(COLUMNS[name])), what) from error
        if not table.rows and name not in _MAY_BE_EMPTY:
            raise InputError(f"{table.label} has no rows.")
        table = renamed(table, name, mapping)
        for column in _SHARED_NAMES:
            if column in table and is_text(table.columns[column]):
                table.columns[column] = composed(table.columns[column])
        return table

    def _is_layer_file(self, name: str) -> bool:
        return name in self.files and self.files[name].suffix.lower() in geo.EXTENSIONS

    def _account_for(self, table: Table, name: str) -> None:
        mapping = self._mapping.get(name, {})
        guessed = [
            f"{header!r} as {column}"
            for column, header in table.written.items()
            if column not in mapping and header_key(header) not in (header_key(column), "geometry")
        ]
        if guessed:
            self.ledger.notes.append(f"{table.label}: read {', '.join(guessed)}.")
        used = {*map(header_key, table.written.values()), *_AXES, ""}
        unread = [header for header in table.headers if header_key(header) not in used]
        if unread:
            listed = first_few([*map(repr, unread)], most=8)
            self.ledger.notes.append(f"{table.label}: did not read {listed}.")
        absent = [
            column
            for column in _OPTIONAL
            if column in COLUMNS[name] and column not in table and column not in mapping
        ]
        for header in unread:
            key = header_key(header)
            meant = [column for column in absent if column in key and "countr" not in key]
            meant = meant or difflib.get_close_matches(key, absent, 1, 0.8)
            if not meant and key in _AMOUNTS and "count" in absent:
                meant = ["count"]
            if meant and key not in ("country", "county"):
                self.ledger.warnings.append(
                    f"{table.label}: column {header!r} is ignored. To use it, add "
                    f'--columns {name}:{meant[0]}="{header}".'
                )
