"""The user's inputs, each read as a table under the names of its columns."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from mitlp_opt.city.projection import check_crs
from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding
from mitlp_opt.instance.names import LISTS
from mitlp_opt.instance.reader import Reader, checked_headers, has_pair
from mitlp_opt.instance.shapes import (
    RowShapes,
    has_lines,
    join_areas,
    looks_like_shapes,
    parse_shapes,
    with_lines,
)
from mitlp_opt.sources.importing import tntp
from mitlp_opt.sources.importing.columns import COLUMNS
from mitlp_opt.sources.importing.ledger import Ledger
from mitlp_opt.tables import layers as geo
from mitlp_opt.tables.ids import as_text, composed
from mitlp_opt.tables.read import paths_of
from mitlp_opt.tables.table import Table, header_key, is_text
from mitlp_opt.tables.totals import totals_row

_MAY_BE_EMPTY = ("facilities", "friends")
_SHARED_NAMES = ("customer", "category", "brand")
_ROUTES = ("trips", "flows")


class Sources(Reader):
    """The reader of points and sites, which here also takes roads, routes and logs."""

    def __init__(
        self,
        given: Mapping[str, object],
        columns: object,
        layers: object,
        crs: object,
        ledger: Ledger,
        control: Control,
    ) -> None:
        named = {
            name: [Path(os.path.expanduser(path)) for path in paths]  # noqa: PTH111
            for name, source in given.items()
            if (paths := paths_of(source))
        }
        for name, paths in named.items():
            for path in paths:
                if not path.exists():
                    raise InputError(f"{name}: there is no file {path}.")
        given = {**given, **{name: it if it[1:] else it[0] for name, it in named.items()}}
        system = None if crs is None else check_crs(crs)
        super().__init__(given, COLUMNS, checked_headers(columns, COLUMNS), layers, system)
        self.files = {name: paths[0] for name, paths in named.items()}
        self.paths = [path for paths in named.values() for path in paths]
        self.ledger, self._control = ledger, control
        self.warnings = ledger.warnings
        self._existing_sites: Table | None = None
        for name in self.headers.keys() - self.given.keys() - {"nodes"}:  # a graph has nodes
            raise InputError(f"columns are given for {name}, but there is no such input.")
        for name in self.layers.keys() - self.given.keys():
            raise InputError(f"A layer is given for {name}, which is not a file of map layers.")

    def _note(self, notes: list[Finding]) -> None:
        self.ledger.notes += notes

    def read_if_any(self, name: str) -> Table | None:
        """An input that need not be given, and may have no rows.

        The facilities may be rows of the sites, which are read first.
        """
        if name not in self:
            return self._existing_sites if name == "facilities" else None
        if not (table := self.read(name)).rows:
            self.warnings.append(
                Finding(
                    "empty_table",
                    "{label} has no rows.",
                    "A table of the data is empty.",
                    private={"label": table.label},
                )
            )
            return None
        return table

    def read(self, name: str) -> Table:
        table = self.load(name)
        self.account_for(table, name)
        if name in LISTS and (totals := totals_row(table)).any():
            self.ledger.leave_out_rows(table, totals, "row", "of totals")
            table = table.select(~totals)
        if name == "facilities":
            exists = self.existing_rows(table, name)
            self.ledger.leave_out_rows(table, ~exists, "facility", "that do not exist")
            return table.select(exists)
        if name == "sites":
            table, existing = self.split_existing(table, "facilities" in self)
            if existing.rows:
                self._existing_sites = existing
                self.ledger.notes.append(
                    f"{table.label}: the {existing.rows:,} that exist are facilities."
                )
        return table

    def load(self, name: str) -> Table:
        self._control.report(f"reading {name}")
        if tntp.is_tntp(source := self.given[name]):
            label = self.label(name)
            return self.table(tntp.read_tntp(source, name, label), name, label)
        table = super().load(name)
        return _with_file_as_customer(table) if name == "traces" else table

    def load_roads(self) -> tuple[Table, RowShapes | None]:
        """The roads, with their lines if they have some and lack nodes or lengths."""
        source, label = self.given["roads"], self.label("roads")
        if tntp.is_tntp(source):
            return self.load("roads"), None
        if files := self._layer_files("roads"):
            source = self._read_layers(files, "roads")[0]
        if not geo.is_geo_frame(source):
            label = "roads" if "roads" in self.files else label
            table = self.table(source, "roads", label, needs_columns="nodes" in self)
            if "nodes" in self and table.filled("length").all():
                return table, None
            if not (isinstance(source, Path) and geo.is_geoparquet(source)):
                table = self.table(source, "roads", label, with_shapes=True)
                has_shapes = table.filled("geometry").any()
                return table, parse_shapes(table, "geometry", self.crs) if has_shapes else None
            source = geo.read_geoparquet(source)
        return self._from_frame(source, "roads"), RowShapes(source.geometry.to_numpy(), source.crs)

    def _with_written_shapes(self, table: Table, source: object, name: str) -> Table:
        if looks_like_shapes(table, "path"):
            return self._with_shapes(table, parse_shapes(table, "path", self.crs), name)
        return super()._with_written_shapes(table, source, name)

    def _needs_shapes(self, table: Table, name: str) -> bool:
        return "from" not in table or looks_like_shapes(table, "geometry")

    def _wants_shapes(self, table: Table, shapes: RowShapes, name: str) -> bool:
        if name not in _ROUTES:
            return super()._wants_shapes(table, shapes, name)
        return not self._is_placed(table, name) and (has_lines(shapes) or "from" not in table)

    def _is_placed(self, table: Table, name: str) -> bool:
        if name not in _ROUTES:
            return super()._is_placed(table, name)
        is_zoned = "zones" in self and "from" in table and "to" in table
        return is_zoned or "path" in table or (has_pair(table, "from_") and has_pair(table, "to_"))

    def _with_shapes(self, table: Table, shapes: RowShapes, name: str) -> Table:
        if name == "roads":
            return table
        if name in _ROUTES:
            # The line gives the ends, whatever else names them.
            kept = table.columns.keys() - {"from", "to", "path"}
            table.columns = {key: it for key, it in table.columns.items() if key in kept}
            return with_lines(table, shapes, self.crs)
        if name == "traces" and has_lines(shapes):
            raise InputError(f"{table.label} holds lines, not timed points. Give it as --trips.")
        is_zoned = name == "zones" and "id" in table
        return super()._with_shapes(table, join_areas(table, shapes) if is_zoned else shapes, name)

    def _read(
        self, source: object, name: str, label: str, keys: list[str], by_position: bool
    ) -> Table:
        table = super()._read(source, name, label, keys, by_position)
        if not table.rows and name not in _MAY_BE_EMPTY:
            raise InputError(f"{table.label} has no rows.")
        return table

    def _renamed(self, table: Table, name: str, mapping: Mapping[str, str]) -> Table:
        table = super()._renamed(table, name, mapping)
        for column in _SHARED_NAMES:
            if column in table and is_text(cells := table.column(column)):
                table.columns[column] = composed(cells)
        return table


def _with_file_as_customer(table: Table) -> Table:
    """Of several logs that name nobody, each is one customer's; so is each track of a GPX file."""
    files = table.file_names()
    is_track = header_key(table.written.get("customer", "")) == header_key("track_fid")
    if files is None or ("customer" in table and not is_track):
        return table
    if is_track:
        track = as_text(table.column("customer"))
        files = pc.binary_join_element_wise(files, track, pa.scalar(" track ", track.type))
    return replace(table, columns={**table.columns, "customer": files})
