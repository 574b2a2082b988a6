"""The user's inputs, each read as a table under the names of its columns."""

import difflib
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mitlp_opt.city.projection import check_crs
from mitlp_opt.core.checks import check_keys, check_text
from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import first_few
from mitlp_opt.instance.schema import PLACES
from mitlp_opt.instance.shapes import (
    RowShapes,
    has_lines,
    join_areas,
    looks_like_shapes,
    parse_shapes,
    with_lines,
    with_points,
)
from mitlp_opt.sources.importing import tntp
from mitlp_opt.sources.importing.columns import (
    COLUMNS,
    checked_mapping,
    has_pair,
    missing,
    renamed,
    wanted_headers,
)
from mitlp_opt.sources.importing.ledger import Ledger
from mitlp_opt.tables import layers as geo
from mitlp_opt.tables.grid import NoHeader
from mitlp_opt.tables.ids import as_text, composed
from mitlp_opt.tables.read import paths_of, read_table
from mitlp_opt.tables.table import Table, WithOthers, header_key, is_text, without_seconds
from mitlp_opt.tables.totals import totals_row

# Columns whose absence changes the answer and raises no error.
_OPTIONAL = ("length", "oneway", "capacity", "cost", "count", "customer", "arrive", "brand")
# Without these the plan would be for other demand or other sites, so a header that all but names
# one is refused.
_DECISIVE = {
    "count": r"(trip|person|total)s?count|weight|demand|volume|(n|num)?(trips|people|persons)",
    "customer": r"customer(name|no|nr|number|code|key)",
    "depart": r"time|timestamp|datetime|.*depart(?!ment).*|.*pickup(date)?time",
    "capacity": r".*capacity.*",
    "cost": r".*costs?",
    "length": r"(link|road|edge|seg(ment)?|shape)?(len(g|gth)?|dist(ance)?)\W?(k?m|ft|mi.*)?\W?",
    "oneway": r".*(oneway|twoway).*|(traf(fic)?|travel)?dir(ection|flag)?|isdirected|bidirectional",
}
_POPULATION = r"(tot(al)?)?pop.*|.*population.*|households|dwellings"
_UNRELATED = ("country", "county", "account", "coast")
_MAY_BE_EMPTY = ("facilities", "friends")
_SHARED_NAMES = ("customer", "category", "brand")
_AXES = ("lon", "lat", "x", "y")
_LISTS = ("points", "zones", "sites", "facilities")  # which may end in a row of totals
_ROUTES = ("trips", "flows")
# How R, SQL and pandas write a blank. In a column of ids or names these are text like any other.
_BLANK_WORDS = pa.array(["NA", "N/A", "n/a", "NaN", "nan", "NaT", "NULL", "null", "None", "\\N"])
_MEASURED = (
    *_AXES,
    "time",
    "date",
    "depart",
    "arrive",
    "hour",
    "flow",
    "geometry",
    "window",
    "stay",
)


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
        self.given: dict[str, Any] = {name: it for name, it in given.items() if it is not None}
        self._paths = {
            name: [Path(os.path.expanduser(path)) for path in paths]  # noqa: PTH111
            for name, source in self.given.items()
            if (paths := paths_of(source))
        }
        self.given |= {name: it if it[1:] else it[0] for name, it in self._paths.items()}
        self.files = {name: paths[0] for name, paths in self._paths.items()}
        self.paths = [path for paths in self._paths.values() for path in paths]
        self.crs = None if crs is None else check_crs(crs)
        self._mapping = checked_mapping(columns or {})
        self._layers = check_keys(layers or {}, "layers", COLUMNS)
        self.ledger, self._control = ledger, control
        for name, paths in self._paths.items():
            for path in paths:
                if not path.exists():
                    raise InputError(f"{name}: there is no file {path}.")
        for name in self._mapping.keys() - self.given.keys() - {"nodes"}:  # a graph has nodes
            raise InputError(f"columns are given for {name}, but there is no such input.")
        for name, layer in self._layers.items():
            check_text(layer, f"layers: {name}")
            if not self._layer_files(name):
                raise InputError(f"A layer is given for {name}, which is not a file of map layers.")

    def __contains__(self, name: str) -> bool:
        return name in self.given

    def label(self, name: str) -> str:
        files = first_few([path.name for path in self._paths.get(name, [])], most=1)
        return f"{name} ({files})" if files else name

    def read_if_any(self, name: str) -> Table | None:
        """An input that need not be given, and may have no rows."""
        table = self.read(name) if name in self else None
        if table is not None and not table.rows:
            self.ledger.warnings.append(f"{table.label} has no rows.")
            return None
        return table

    def read(self, name: str) -> Table:
        table = self.load(name)
        self.account_for(table, name)
        if name in _LISTS and (totals := totals_row(table)).any():
            self.ledger.leave_out_rows(table, totals, "row", "of totals")
            return table.select(~totals)
        return table

    def load(self, name: str) -> Table:
        """An input's table, with any shapes turned into positions."""
        self._control.report(f"reading {name}")
        source, label = self.given[name], self.label(name)
        if files := self._layer_files(name):
            frame, sizes = self._read_layers(files, name)
            table = self._from_frame(frame, name, files, sizes)
        elif geo.is_geo_frame(source):
            table = self._from_frame(source, name)
        elif tntp.is_tntp(source):
            table = self.table(tntp.read_tntp(source, name, label), name, label)
        else:
            table = self._from_table(source, name, name if name in self.files else label)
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

    def _from_table(self, source: object, name: str, label: str) -> Table:
        """A column of shapes is read only if it is needed, as it may be large or binary."""
        if "geometry" not in COLUMNS[name]:
            return self.table(source, name, label)
        if isinstance(source, Path) and geo.is_geoparquet(source):
            table = self.table(source, name, label, needs_columns=False)
            is_placed = self._is_placed(table, name)
            return table if is_placed else self._from_frame(geo.read_geoparquet(source), name)
        table = self.table(source, name, label, needs_columns=False)
        column = "path" if looks_like_shapes(table, "path") else "geometry"
        if column == "geometry":
            keys = wanted_headers(name, self._mapping.get(name, {}))[column]
            has_shapes = not set(keys).isdisjoint(map(header_key, table.headers))
            is_wanted = has_shapes and not self._is_placed(table, name)
            if table.columns and not is_wanted and not self._mapping.get(name, {}).get(column):
                return table
            table = self.table(source, name, label, with_shapes=True)
            # Beside `from` and `to`, a column such as `route` may well hold names.
            is_named = "from" in table and not looks_like_shapes(table, column)
            if column not in table or is_named:
                return table
        shapes = parse_shapes(table, column, self.crs)
        del table.columns[column]
        return self._with_shapes(table, shapes, name)

    def _from_frame(
        self, frame: Any, name: str, files: Sequence[Path] = (), sizes: Sequence[int] = ()
    ) -> Table:
        table = self.table(
            self._with_feature_ids(geo.attributes(frame), name), name, self.label(name)
        )
        if len(files) > 1:
            root = os.path.commonpath([path.absolute().parent for path in files])
            table.files = [path.absolute().relative_to(root).as_posix() for path in files]
            table.file_of = np.repeat(np.arange(len(files), dtype=np.int32), sizes)
            table.row_numbers = np.concatenate([np.arange(1, size + 1) for size in sizes])
        shapes = RowShapes(frame.geometry.to_numpy(), frame.crs)
        is_wanted = self._wants_shapes(table, shapes, name)
        return self._with_shapes(table, shapes, name) if is_wanted else table

    def _wants_shapes(self, table: Table, shapes: RowShapes, name: str) -> bool:
        """Whether a layer's rows are placed by its shapes, and not by its columns."""
        mapping = self._mapping.get(name, {})
        if name == "roads" or "geometry" not in COLUMNS[name]:
            return False
        if "geometry" in mapping:
            return bool(mapping["geometry"])
        if name not in _ROUTES:
            return not any(mapping.get(axis) for axis in _AXES)
        return not self._is_placed(table, name) and (has_lines(shapes) or "from" not in table)

    def _is_placed(self, table: Table, name: str) -> bool:
        """Whether the table's own columns say where its rows are."""
        if name not in _ROUTES:
            return has_pair(table) or "node" in table
        is_zoned = "zones" in self and "from" in table and "to" in table
        return is_zoned or "path" in table or (has_pair(table, "from_") and has_pair(table, "to_"))

    def _with_shapes(self, table: Table, shapes: RowShapes, name: str) -> Table:
        if name in _ROUTES:
            # The line gives the ends, whatever else names them.
            kept = table.columns.keys() - {"from", "to", "path"}
            table.columns = {key: it for key, it in table.columns.items() if key in kept}
            return with_lines(table, shapes, self.crs)
        if name == "traces" and has_lines(shapes):
            raise InputError(f"{table.label} holds lines, not timed points. Give it as --trips.")
        return with_points(
            table,
            join_areas(table, shapes) if name == "zones" and "id" in table else shapes,
            self.crs,
        )

    def _with_feature_ids(self, frame: Any, name: str) -> Any:
        """GeoJSON's own ids are the `id` only where no property is: exports add row numbers."""
        mapping = self._mapping.get(name, {})
        if geo.FEATURE_ID not in frame.columns or "id" not in COLUMNS[name]:
            return frame
        keys = wanted_headers(name, mapping)["id"]
        if "id" not in keys or not set(keys).isdisjoint(map(header_key, frame.columns)):
            return frame
        if name == "zones" and "id" not in mapping and (other := geo.other_numbering(frame)):
            raise InputError(
                f"{self.label(name)}: the features' own ids and the property {other!r} could both "
                f'be the zones\' numbers. Choose with --columns zones:id="{other}" or zones:id=id.'
            )
        return frame.rename(columns={geo.FEATURE_ID: "id"})

    def table(
        self,
        source: object,
        name: str,
        label: str,
        with_shapes: bool = False,
        needs_columns: bool = True,
    ) -> Table:
        """Any rows, read with the columns of the input `name`."""
        mapping = self._mapping.get(name, {})
        if not with_shapes and "geometry" in COLUMNS[name]:
            mapping = {**mapping, "geometry": ""}
        keys = [key for keys in wanted_headers(name, mapping).values() for key in keys]
        known = WithOthers(keys) if name in PLACES else keys
        try:
            table = read_table(source, label, known, any(map(str.isdecimal, mapping.values())))
        except NoHeader as error:
            bare = renamed(Table(error.label, 0, {}, error.headers), name, mapping)
            if not needs_columns:
                return bare
            what = f"a header row with some of {first_few(list(COLUMNS[name]), most=12)}"
            column = next(iter(COLUMNS[name]))
            raise InputError(
                f"{missing(bare, name, column, what)} Without a header, give each column's "
                f"position, as in --columns {name}:{column}=1."
            ) from error
        if not table.rows and name not in _MAY_BE_EMPTY:
            raise InputError(f"{table.label} has no rows.")
        table = renamed(table, name, mapping)
        for column, cells in table.columns.items():
            if column in _SHARED_NAMES and is_text(cells):
                table.columns[column] = composed(cells)
            elif column.split("_")[-1] in _MEASURED and is_text(cells):
                table.columns[column] = pc.if_else(pc.is_in(cells, _BLANK_WORDS), None, cells)
        return table

    def _read_layers(self, files: Sequence[Path], name: str) -> tuple[Any, list[int]]:
        return geo.read_layers(files, name, self._layers.get(name), "id" in COLUMNS[name])

    def _layer_files(self, name: str) -> list[Path]:
        paths = self._paths.get(name, [])
        files = geo.layer_files(paths)
        if files and (tables := [path for path in paths if not geo.layer_files([path])]):
            raise InputError(
                f"{name}: {files[0].name} is a map layer and {tables[0].name} is not. "
                "Give files of one kind."
            )
        return files

    def account_for(self, table: Table, name: str) -> None:
        """Note which headers were read, and question those that perhaps should have been."""
        mapping = self._mapping.get(name, {})
        guessed = [
            f"{header!r} as {column}"
            for column, header in table.written.items()
            if column in COLUMNS[name] and column not in mapping
            if header_key(header) not in (header_key(column), "geometry")
            if column == "geometry" or header != table.written.get("geometry")
        ]
        if guessed:
            self.ledger.notes.append(f"{table.label}: read {', '.join(guessed)}.")
        used = {*map(header_key, table.written.values()), *_AXES, "", header_key(geo.FEATURE_ID)}
        unread = [
            header
            for header in table.headers
            if used.isdisjoint((header_key(header), without_seconds(header)))
        ]
        if unread:
            listed = first_few([*map(repr, unread)], most=8)
            verb = "only passes on to results" if name in PLACES else "did not read"
            self.ledger.notes.append(f"{table.label}: {verb} {listed}.")
        present = {*table.columns, *mapping, *(["depart"] if "hour" in table else [])}
        present |= {"oneway"} if "directed" in present else set()
        absent = [column for column in COLUMNS[name] if column not in present]
        for header in unread:
            self._question(table, name, header, absent)

    def _question(self, table: Table, name: str, header: str, absent: list[str]) -> None:
        key, optional = header_key(header), [it for it in absent if it in _OPTIONAL]
        if key in _UNRELATED or "countr" in key:
            return
        misspelt = difflib.get_close_matches(key, optional, 1, 0.8)
        if name == "points" and re.fullmatch(_POPULATION, key):
            misspelt.append("count")
        for column, pattern in _DECISIVE.items():
            # Open data on what exists has capacities in kilowatts, beds and much else.
            if (name, column) == ("facilities", "capacity"):
                continue
            if column in absent and (column in misspelt or re.fullmatch(pattern, key)):
                raise InputError(
                    f"{table.label}: column {header!r} may be the {column}. To use it, add "
                    f'--columns {name}:{column}="{header}"; to do without, {name}:{column}=.'
                )
        if meant := [column for column in optional if column in key] or misspelt:
            self.ledger.warnings.append(
                f"{table.label}: column {header!r} is ignored. To use it, add "
                f'--columns {name}:{meant[0]}="{header}".'
            )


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
