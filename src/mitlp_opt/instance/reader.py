"""The one reader of the user's tables, layers and rasters, for instances and `import`."""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mitlp_opt.core.arrays import Mask
from mitlp_opt.core.checks import check_keys, check_text
from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import UNSAID, Finding
from mitlp_opt.core.names import first_few, suggest
from mitlp_opt.instance import names
from mitlp_opt.instance.names import CARRIED, GIVEN, LISTS, POSITION, SAME_TABLE, Columns, fits
from mitlp_opt.instance.raster_points import RasterPoints
from mitlp_opt.instance.shapes import RowShapes, parse_shapes, with_points
from mitlp_opt.instance.squares import gathered_table
from mitlp_opt.tables import layers as geo
from mitlp_opt.tables.grid import NoHeader
from mitlp_opt.tables.ids import as_text, read_labels
from mitlp_opt.tables.numbers import NO, YES, read_numbers
from mitlp_opt.tables.rasters import raster_files
from mitlp_opt.tables.read import paths_of, read_table
from mitlp_opt.tables.table import (
    Table,
    WithOthers,
    header_key,
    is_text,
    plain_cells,
    without_seconds,
)

# For each table, the header or the position of some of its columns. "" turns one off.
Headers = Mapping[str, Mapping[str, str]]

# How R, SQL and pandas write a blank. In a column of ids or names these are text like any other.
_BLANK_WORDS = ("NA", "N/A", "n/a", "NaN", "nan", "NaT", "NULL", "null", "None", "\\N")
_MEASURED = (*POSITION, "time", "date", "depart", "arrive", "hour", "flow", "geometry")
_MEASURED += ("window", "stay")
# With other cells than yes and no, or than numbers, such a column is the user's own.
_YES_OR_NO, _METRES = {"off_road", "roadside", "access_only"}, {"moved_east", "moved_north"}


def joined_headers(*given: object) -> dict[str, dict[str, Any]]:
    """Under each table's own name. Of two headers for one column, the later holds."""
    joined: dict[str, dict[str, Any]] = {}
    for each in given:
        for name, headers in check_keys(each or {}, "columns").items():
            own = joined.setdefault(SAME_TABLE.get(name, name), {})
            own |= check_keys(headers, f"columns: {name}")
    return joined


def checked_headers(given: object, columns: Mapping[str, Collection[str]]) -> Headers:
    return {
        name: {
            column: str(it) if type(it) is int else check_text(it, f"columns: {name}: {column}")
            for column, it in check_keys(headers, f"columns: {name}", columns[name]).items()
        }
        for name, headers in check_keys(joined_headers(given), "columns", columns).items()
    }


class Reader:
    """Reads tables under the names of their columns, and accounts for every other header."""

    is_export = True  # the tables were written for something else, so more headers are in doubt
    is_saved = False  # an instance file must go on opening, so only a clear case is in doubt
    cell: float | None = None  # the side of the squares in which points are gathered, in metres
    _control: Control

    def __init__(
        self,
        given: Mapping[str, object],
        columns: Mapping[str, Columns],
        headers: Headers,
        layers: object,
        crs: str | None,
    ) -> None:
        self.given: dict[str, Any] = {name: it for name, it in given.items() if it is not None}
        self.columns, self.headers, self.crs = columns, headers, crs
        asked = check_keys(layers or {}, "layers", [*columns, *SAME_TABLE])
        self.layers = {SAME_TABLE.get(name, name): it for name, it in asked.items()}
        self.warnings: list[Finding] = []  # what was lost or assumed
        for name, layer in self.layers.items():
            check_text(layer, f"layers: {name}")
            if name in self and not (self.raster_files(name) or self._layer_files(name)):
                raise InputError(f"A layer is given for {name}, which is not a file of map layers.")

    def __contains__(self, name: str) -> bool:
        return name in self.given

    def label(self, name: str) -> str:
        files = first_few([path.name for path in paths_of(self.given.get(name))], most=1)
        return f"{name} ({files})" if files else name

    def flag_name(self, name: str) -> str:
        """What the user calls the table."""
        return name

    def load(self, name: str) -> Table:
        """A table, with any shapes turned into positions."""
        source = self.given[name]
        if files := self.raster_files(name):
            points = RasterPoints(self.label(name), self.crs, self.cell, self._control)
            rows = points.read(files, name, self.layers.get(name))
            self.warnings += points.warnings
            self._note(points.notes)
            return self.table(rows, name, self.label(name))
        if files := self._layer_files(name):
            frame, sizes = self._read_layers(files, name)
            return self._from_frame(frame, name, files, sizes)
        if geo.is_geo_frame(source):
            return self._from_frame(source, name)
        if "geometry" not in self.columns[name]:
            return self.table(source, name, name)
        # A column of shapes is read only if it is needed, as it may be large or binary.
        table = self.table(source, name, name, needs_columns=False)
        paths = paths_of(source)
        if len(paths) == 1 and geo.is_geoparquet(paths[0]):
            is_placed = self._is_placed(table, name)
            return table if is_placed else self._from_frame(geo.read_geoparquet(paths[0]), name)
        return self._with_written_shapes(table, source, name)

    def gathered(self, points: Table, crs: str | None, unit: float = 1) -> Table:
        """In the squares of `cell`. On a plane with no system, `unit` is that of x and y."""
        if self.cell is None or not points.rows or self.raster_files("points"):
            return points  # a raster is gathered as it is read
        table, notes = gathered_table(points, self.cell, crs, unit)
        self._note(notes)
        return table

    def raster_files(self, name: str) -> list[Path]:
        paths = paths_of(self.given.get(name))
        files = raster_files(paths)
        if files and name != "points":
            raise InputError(
                f"{self.flag_name(name)}: {files[0].name} is a raster, so can only be the points."
            )
        if files and (others := [path for path in paths if path not in files]):
            raise InputError(
                f"{name}: {files[0].name} is a raster and {others[0].name} is not. "
                "Give files of one kind."
            )
        return files

    def _with_written_shapes(self, table: Table, source: object, name: str) -> Table:
        is_mapped = bool(self.headers.get(name, {}).get("geometry"))
        keys = self._wanted(name, self.headers.get(name, {}))["geometry"]
        has_shapes = not set(keys).isdisjoint(map(header_key, table.headers))
        is_wanted = is_mapped or (has_shapes and not self._is_placed(table, name))
        if table.columns and not is_wanted:
            return table
        whole = self.table(source, name, name, with_shapes=True)
        if "geometry" not in whole:
            return whole
        # Where rows need no place, or name their ends, `shape` or `route` may well hold words.
        is_needed = is_mapped or self._needs_shapes(whole, name)
        with suppress(*(() if is_needed else (InputError,))):
            return self._with_shapes(whole, parse_shapes(whole, "geometry", self.crs), name)
        return table

    def _from_frame(
        self, frame: Any, name: str, files: Sequence[Path] = (), sizes: Sequence[int] = ()
    ) -> Table:
        rows = self._with_feature_ids(geo.attributes(frame), name)
        table = self.table(rows, name, self.label(name))
        if len(files) > 1:
            root = os.path.commonpath([path.absolute().parent for path in files])
            table.files = [path.absolute().relative_to(root).as_posix() for path in files]
            table.file_of = np.repeat(np.arange(len(files), dtype=np.int32), sizes)
            table.row_numbers = np.concatenate([np.arange(1, size + 1) for size in sizes])
        shapes, mapping = (
            RowShapes(frame.geometry.to_numpy(), frame.crs),
            self.headers.get(name, {}),
        )
        if "geometry" not in self.columns[name] or mapping.get("geometry") == "":
            return table
        is_wanted = "geometry" in mapping or self._wants_shapes(table, shapes, name)
        return self._with_shapes(table, shapes, name) if is_wanted and table.rows else table

    def _needs_shapes(self, table: Table, name: str) -> bool:
        return "node" in self.columns[name]

    def _wants_shapes(self, table: Table, shapes: RowShapes, name: str) -> bool:
        """Whether a layer's rows are placed by its shapes, and not by its columns."""
        if not self.is_export and not self._layer_files(name) and self._is_placed(table, name):
            return False  # a GeoDataFrame is a table of an instance like any other DataFrame
        return not any(self.headers.get(name, {}).get(axis) for axis in POSITION)

    def _is_placed(self, table: Table, name: str) -> bool:
        """Whether the table's own columns say where its rows are."""
        return has_pair(table) or "node" in table

    def _with_shapes(self, table: Table, shapes: RowShapes, name: str) -> Table:
        return with_points(table, shapes, self.crs)

    def _with_feature_ids(self, frame: Any, name: str) -> Any:
        """GeoJSON's own ids are the `id` only where no property is: exports add row numbers."""
        mapping = self.headers.get(name, {})
        if geo.FEATURE_ID not in frame.columns or "id" not in self.columns[name]:
            return frame
        keys = self._wanted(name, mapping)["id"]
        if "id" not in keys or not set(keys).isdisjoint(map(header_key, frame.columns)):
            return frame
        if name == "zones" and "id" not in mapping and (other := geo.other_numbering(frame)):
            raise InputError(
                f"{self.label(name)}: the features' own ids and the property {other!r} could both "
                f'be the zones\' numbers. Choose with --columns zones:id="{other}" or zones:id=id.'
            )
        return frame.rename(columns={geo.FEATURE_ID: "id"})

    def _read_layers(self, files: Sequence[Path], name: str) -> tuple[Any, list[int]]:
        return geo.read_layers(files, name, self.layers.get(name), "id" in self.columns[name])

    def _layer_files(self, name: str) -> list[Path]:
        paths = paths_of(self.given.get(name))
        files = geo.layer_files(paths) if self.is_export or "geometry" in self.columns[name] else []
        if files and (tables := [path for path in paths if not geo.layer_files([path])]):
            raise InputError(
                f"{name}: {files[0].name} is a map layer and {tables[0].name} is not. "
                "Give files of one kind."
            )
        return files

    def table(
        self,
        source: object,
        name: str,
        label: str,
        with_shapes: bool = False,
        needs_columns: bool = True,
    ) -> Table:
        """Any rows, read with the columns of the table `name`."""
        mapping = self.headers.get(name, {})
        if not with_shapes and "geometry" in self.columns[name]:
            mapping = {**mapping, "geometry": ""}
        keys = [key for keys in self._wanted(name, mapping).values() for key in keys]
        by_position = any(map(str.isdecimal, mapping.values()))
        try:
            table = self._read(source, name, label, keys, by_position)
        except NoHeader as error:
            bare = self._renamed(Table(error.label, 0, {}, error.headers), name, mapping)
            if not needs_columns:
                return bare
            what = f"a header row with some of {first_few(list(self.columns[name]), most=12)}"
            flag, column = self.flag_name(name), next(iter(self.columns[name]))
            raise InputError(
                f"{missing(bare, flag, column, what)} Without a header, give each column's "
                f"position, as in --columns {flag}:{column}=1."
            ) from error
        table = self._renamed(table, name, mapping)
        for column in (_YES_OR_NO | _METRES) & table.columns.keys() - mapping.keys():
            if _is_own(table, column):
                header, cells = table.written[column], table.columns.pop(column)
                table.others = {**table.others, header: plain_cells(cells)}
                table.written = {it: table.written[it] for it in table.columns}
        for column in names.MARKET.keys() & self.columns[name].keys():
            _pass_on(table, column, is_off=mapping.get(column) == "")
        for column, header in self._misspelt(table, name):
            other = read_table(source, label, [*keys, header], by_position)
            table = _with_column(table, column, other, header)
        for column, cells in table.columns.items():
            if column.split("_")[-1] in _MEASURED and is_text(cells):
                is_blank = pc.is_in(cells, pa.array(_BLANK_WORDS, cells.type))
                table.columns[column] = pc.if_else(is_blank, None, cells)
        return table

    def _read(
        self, source: object, name: str, label: str, keys: list[str], by_position: bool
    ) -> Table:
        return read_table(source, label, WithOthers(keys) if name in CARRIED else keys, by_position)

    def _wanted(self, name: str, mapping: Mapping[str, str]) -> dict[str, list[str]]:
        """For each column, the keys of the headers that may hold it, the best first."""
        taken = set(map(header_key, mapping.values()))
        wanted = {}
        for column, others in self.columns[name].items():
            if column in mapping:
                wanted[column] = [header_key(mapping[column])] if mapping[column] else []
            else:
                wanted[column] = [
                    it for it in map(header_key, (column, *others)) if it not in taken
                ]
        # Mapped positions must win over the other kind, which the table may have as well.
        for prefix in ("", "from_", "to_"):
            for pair, other in ((("x", "y"), ("lon", "lat")), (("lon", "lat"), ("x", "y"))):
                if any(mapping.get(prefix + axis) for axis in pair):
                    wanted |= {prefix + axis: [] for axis in other if prefix + axis not in mapping}
        return wanted

    def _renamed(self, table: Table, name: str, mapping: Mapping[str, str]) -> Table:
        """A table that was read by the keys of its headers, under the names of its columns."""
        as_written = {header_key(header): header for header in table.headers}
        chosen = {}
        for column, keys in self._wanted(name, mapping).items():
            found = [key for key in keys if key in table]
            if mapping.get(column) and not found and table.headers:
                raise InputError(
                    f"{table.label}: there is no column {mapping[column]!r}, which was given for "
                    f"{column}.{suggest(mapping[column], filter(None, table.headers))}"
                )
            if len(found) > 1 and found[0] != header_key(column):
                one, two = (as_written.get(key, key) for key in found[:2])
                raise InputError(
                    f"{table.label}: {one!r} and {two!r} could both be the column {column}. "
                    f'Choose one, as in --columns {self.flag_name(name)}:{column}="{one}".'
                )
            if found:
                chosen[column] = found[0]
        spare = table.columns.keys() - chosen.values() if name in LISTS else set()
        others = {as_written.get(it, it): plain_cells(table.columns[it]) for it in sorted(spare)}
        omitted = table.omitted
        return replace(
            table,
            others=others | dict(table.others),
            columns={column: table.columns[key] for column, key in chosen.items()},
            omitted={column: omitted[key] for column, key in chosen.items() if key in omitted},
            written={
                column: as_written.get(key, column if key == header_key(column) else key)
                for column, key in chosen.items()
            },
        )

    def _misspelt(self, table: Table, name: str) -> list[tuple[str, str]]:
        """Optional columns, each with a header that is nearly its name."""
        # In inline rows a key can be misspelt once and right elsewhere.
        partly = [column for column, rows in table.omitted.items() if rows.any()]
        lacking = {it: self.columns[name][it] for it in (*self._absent(table, name), *partly)}
        found = ((names.misspelt(it, lacking), it) for it in self._unread(table) if table.rows)
        return [(column, header) for column, header in found if column]

    def _absent(self, table: Table, name: str) -> list[str]:
        present = {*table.columns, *self.headers.get(name, {})}
        present |= {"depart"} if "hour" in table else set()
        present |= {"oneway"} if "directed" in present else set()
        return [column for column in self.columns[name] if column not in present]

    def _unread(self, table: Table) -> list[str]:
        used = {*table.written.values(), *table.columns, geo.FEATURE_ID, *POSITION}
        used |= {*names.MARKET, "brand"}
        keys = {"", *map(header_key, used)}
        return [
            it for it in table.headers if keys.isdisjoint((header_key(it), without_seconds(it)))
        ]

    def _note(self, notes: list[Finding]) -> None:
        """How a table was read. An instance has no notes apart from its warnings."""
        self.warnings += notes

    def account_for(self, table: Table, name: str, elsewhere: Collection[str] = ()) -> None:
        """Note which headers were read, and question those that perhaps should have been.

        Another table gives the columns `elsewhere`.
        """
        mapping, flag = self.headers.get(name, {}), self.flag_name(name)
        notes = [
            Finding(
                "column_read_as",
                "{label}: read column {header!r} as {column!r}.",
                UNSAID,
                column=column,
                private={"label": table.label, "header": header},
            )
            for column, header in table.written.items()
            if column in self.columns[name] and column not in mapping
            if header_key(header) not in (header_key(column), "geometry")
            if header != table.written.get("geometry")
        ]
        unread = [it for it in self._unread(table) if not it.startswith(GIVEN) and table.rows]
        if unread and (self.is_export or name in ("points", "customers")):
            verb = "only passes on to results" if name in CARRIED else "did not read"
            notes.append(unread_columns(table.label, unread, verb))
        self._note(notes)
        absent = [it for it in self._absent(table, name) if it not in elsewhere]
        doubts = [(it, names.doubted(it, name, absent, self.is_export)) for it in unread]
        if "existing" in absent:
            doubts += [(it, "existing") for it in _statuses(table, name, unread, self.is_export)]
        for header, column in doubts:
            meant = names.mentioned(header, absent)
            if column and self.is_saved and not _is_clearly(column, header, table):
                column, meant = None, column if column == "capacity" else None
            if column:
                what = "tell which of them exist" if column == "existing" else f"be the {column}"
                unit = f", if it is {names.UNITS[column]}" if column in names.UNITS else ""
                raise InputError(
                    f"{table.label}: column {header!r} may {what}. To use it{unit}, add "
                    f'--columns {flag}:{column}="{header}"; to do without, {flag}:{column}=.'
                )
            if meant:
                self.warnings.append(
                    Finding(
                        "column_ignored",
                        "{label}: column {header!r} is ignored. To use it, add "
                        '--columns {flag}:{meant}="{header}".',
                        "A column of the data was not used.",
                        flag=flag,
                        meant=meant,
                        private={"label": table.label, "header": header},
                    )
                )

    def existing_rows(self, table: Table, name: str) -> Mask:
        """By its column `existing`. Without one, or in a blank, sites do not and facilities do."""
        if "existing" not in table:
            return np.full(table.rows, name == "facilities")
        place, labels = read_labels(table, "existing")
        header = table.written.get("existing", "existing")
        words = np.array([*map(names.status_word, labels)])[place]
        is_flag = np.isin(words, [*YES, *NO]) & (words != "")
        yes, no = (
            np.isin(words, [*YES, *names.EXISTS]),
            np.isin(words, [*NO, *names.DOES_NOT_EXIST]),
        )
        if fits(header, "(is)?(new|candidate)"):
            yes, no = np.where(is_flag, no, yes), np.where(is_flag, yes, no)
        no |= (words == "3") & fits(header, "facilityty(pe)?")
        problem = (
            "does not say whether this is one of yours that exists. Write yes or no, or turn the "
            f"column off with --columns {self.flag_name(name)}:existing=."
        )
        table.refuse(~(yes | no), "existing", problem)
        return np.asarray(yes | ((words == "") & (name == "facilities")))

    def split_existing(
        self, sites: Table, has_facilities: bool, name: str = "sites"
    ) -> tuple[Table, Table]:
        """The candidates, and the sites that exist already."""
        exists = self.existing_rows(sites, name)
        if exists.any() and has_facilities:
            raise InputError(
                f"{sites.label}: give a column `existing` or `facilities`, not both. To turn the "
                f"column off, add --columns {self.flag_name(name)}:existing=."
            )
        return sites.select(~exists), sites.select(exists)


def _statuses(table: Table, name: str, unread: Sequence[str], is_export: bool) -> list[str]:
    """The columns whose cells say that some sites exist, or that some facilities do not."""
    columns = {it: table.others[it] for it in unread if it in table.others}
    if "open" in table and is_export:  # yes or no, in place of opening hours
        columns[table.written["open"]] = table.column("open")
    found = []
    for header, cells in columns.items():
        if is_text(cells) or fits(header, names.TELLS_STATUS):
            words = set(pc.utf8_lower(as_text(cells).unique()).drop_null().to_pylist())
            signs = {"candidate"} if name == "facilities" else {"existing"}
            if fits(header, names.TELLS_STATUS):
                words = set(map(names.status_word, words)) if is_export else words
                signs = (
                    {*names.DOES_NOT_EXIST}
                    if name == "facilities"
                    else {*names.EXISTS, "competitor"}
                )
                signs -= {"new", "fixed", *(() if is_export else ("open", "active"))}
            if fits(header, names.ASKS_IF_IT_EXISTS):
                is_turned = fits(header, "(is)?(new|candidate)") != (name == "facilities")
                signs |= NO if is_turned else {*YES, "2"}
            found += [header] if words & signs else []
    return found


def _pass_on(table: Table, column: str, *, is_off: bool) -> None:
    """Make it one of the others, under its name if its header is another."""
    if is_off or column in table:
        table.others = {it: cells for it, cells in table.others.items() if header_key(it) != column}
    if column in table:
        header, cells = table.written[column], plain_cells(table.columns.pop(column))
        if header_key(header) == column:
            table.written = {it: name for it, name in table.written.items() if it != column}
        table.others = {**table.others, header if header_key(header) == column else column: cells}


def _is_own(table: Table, column: str) -> bool:
    if column in _YES_OR_NO:
        return not {it.casefold() for it in read_labels(table, column)[1]} <= YES | NO
    try:
        read_numbers(table, column, 0)
    except InputError:
        return True
    return False


def _is_clearly(column: str, header: str, table: Table) -> bool:
    """A `supply` of `11 kV` is no capacity, and `existing_parking` is not said of the site."""
    if header not in table.others:
        return True
    cells = as_text(table.others[header]).drop_null()
    has_words = bool(pc.any(pc.match_substring_regex(cells, r"\pL\pL")).as_py())
    if column != "existing":
        return not has_words and not fits(header, "cap|supply")
    return fits(header, names.OWN_STATUS) and (has_words or not fits(header, ".*status"))


def _with_column(table: Table, column: str, other: Table, header: str) -> Table:
    """`table`, with the cells that `other` has under `header` filling the blanks of `column`."""
    cells, omitted = other.column(header), dict(table.omitted)
    if column in table:
        both = table.filled(column) & other.filled(header)
        table.refuse(both, column, f"is given beside {header!r}, which means the same. Remove one.")
        cells = pc.coalesce(as_text(table.column(column)), as_text(cells))
    if header in other.omitted:
        omitted[column] = other.omitted[header] & omitted.get(column, True)
    return replace(table.with_column(column, header, cells), omitted=omitted)


def missing(table: Table, name: str, column: str, what: str | None = None) -> InputError:
    """The error for a table without a column that it needs."""
    headers = first_few([repr(header) for header in table.headers if header], most=20)
    return InputError(
        f"{table.label} needs {what or f'a column {column}'}. It has {headers or 'no headers'}. "
        f'Say which is which, as in --columns {name}:{column}="HEADER".'
    )


def has_pair(table: Table, prefix: str = "") -> bool:
    pairs = (("lon", "lat"), ("x", "y"))
    return any(all(prefix + axis in table for axis in pair) for pair in pairs)


def unread_columns(label: str, headers: Sequence[str], verb: str = "did not read") -> Finding:
    names = first_few([*map(repr, headers)], most=8)
    return Finding(
        "columns_unread",
        "{label}: {verb} {names}.",
        UNSAID,
        verb=verb,
        private={"label": label, "names": names},
    )
