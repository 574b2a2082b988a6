"""A table as it was read: typed columns, and enough to say where a cell came from."""

import datetime as dt
import math
import re
import uuid
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mitlp_opt.core.arrays import Counts, Indices, Mask
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import suggest

Scalar = TypeVar("Scalar", bound=np.generic)

_LONG_FORMS = {"longitude": "lon", "lng": "lon", "latitude": "lat"}
_IN_SECONDS = re.compile(r"((?:depart|arriv|time|start|end).*?)\(?(?:in)?(?:seconds|secs?|s)\)?")
_LISTS = (list, tuple, np.ndarray)
_EXACT_FLOATS = 2**53


class EveryColumn(tuple[str, ...]):
    """In place of the known columns, for a table whose headers may be data, as a matrix's are.

    Each column is read under its header as written. The names only help to find the header.
    """

    __slots__ = ()


class WithOthers(tuple[str, ...]):
    """The known columns of a table whose other columns are wanted too, as `Table.others`."""

    __slots__ = ()


def header_key(header: object) -> str:
    """What a column is matched by: `From Longitude`, `from-lon` and `from_lon` are alike."""
    key = re.sub(r"[\s_\-\ufeff\u200b-\u200f\u2060]+", "", str(header)).casefold()
    for long, short in _LONG_FORMS.items():
        key = key.replace(long, short)
    return key


def without_seconds(header: object) -> str | None:
    """The key of `depart`, for a header that adds the unit: `depart_s`, `Depart (seconds)`."""
    found = _IN_SECONDS.fullmatch(header_key(header))
    has_unit = re.search(r"(?i)(sec|secs|seconds|[\W_]s)\W*$", str(header))
    return found[1] if found and has_unit else None


def match_headers(headers: Sequence[object], known: Collection[str], label: str) -> dict[str, int]:
    """The place among `headers` of each known column that is there."""
    if isinstance(known, EveryColumn):
        return _every_place(headers, label)
    by_key = {header_key(name): name for name in known}
    places: dict[str, int] = {}
    for place, header in enumerate(headers):
        name = by_key.get(header_key(header))
        if name in places:
            raise InputError(
                f"{label}: columns {headers[places[name]]!r} and {header!r} both mean {name!r}. "
                "Remove or rename one."
            )
        if name is not None:
            places[name] = place
    for place, header in enumerate(headers):
        if (name := by_key.get(without_seconds(header) or "")) and place not in places.values():
            places.setdefault(name, place)
    return places


def other_places(
    headers: Sequence[object], known: Collection[str], places: Mapping[str, int]
) -> dict[str, int]:
    """The place of each column that is not known, by its header. A repeated header is numbered."""
    others: dict[str, int] = {}
    for place, header in enumerate(headers if isinstance(known, WithOthers) else ()):
        name = (cell_text(header) or "").strip()
        is_unnamed = not name or name.startswith(("Unnamed: ", "__index_level_"))  # by pandas
        if not is_unnamed and place not in places.values() and header_key(name) != "geometry":
            others[f"{name} ({place + 1})" if name in others else name] = place
    return others


def _every_place(headers: Sequence[object], label: str) -> dict[str, int]:
    """A blank header becomes spaces, as many as there are columns before it."""
    places: dict[str, int] = {}
    for place, header in enumerate(headers):
        name = (cell_text(header) or "").strip() or " " * place
        if places.setdefault(name, place) != place:
            if all(re.fullmatch(r"[\d.,]*", cell_text(it) or "") for it in headers[1:]):
                raise InputError(
                    f"{label} has no header: its first row holds numbers, with {name} twice. A "
                    "matrix needs ids along its first row and down its first column."
                )
            raise InputError(
                f"{label}: two columns are headed {name!r}. Each needs a header of its own."
            )
    return places


def is_text(cells: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def is_list(cells: pa.ChunkedArray) -> bool:
    return isinstance(cells.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def as_array(cells: pa.ChunkedArray, dtype: type[Scalar]) -> NDArray[Scalar]:
    """A writable copy. `np.array` would hand back Arrow's own read-only memory."""
    return np.asarray(cells).astype(dtype)


def row_cells(rows: NDArray[Any]) -> pa.Array:
    """Row numbers for Arrow's `take`, whose own conversion imports pandas."""
    numbers = np.ascontiguousarray(rows, np.int64)
    return pa.Array.from_buffers(pa.int64(), len(numbers), [None, pa.py_buffer(numbers)])


def as_mask(flags: pa.ChunkedArray, null: bool = False) -> Mask:
    return as_array(flags.fill_null(null), np.bool_)


def tidy(cells: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    """Cells without padding or dictionary coding, and with every kind of blank as null."""
    if isinstance(cells, pa.Array):
        cells = pa.chunked_array([cells])
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if isinstance(cells.type, pa.BaseExtensionType):
        storage = cells.type.storage_type
        cells = pa.chunked_array([chunk.storage for chunk in cells.chunks], storage)
    if cells.type == pa.binary(16):  # how Parquet stores a UUID
        distinct = cells.unique()
        texts = [cell and str(uuid.UUID(bytes=cell)) for cell in distinct.to_pylist()]
        cells = pc.take(pa.array(texts, pa.large_string()), pc.index_in(cells, distinct))
    if cells.type in (pa.null(), pa.string_view(), pa.binary(), pa.large_binary()):
        cells = cells.cast(pa.string())
    if is_text(cells):
        cells = pc.utf8_trim_whitespace(cells)
        blank = pc.equal(pc.binary_length(cells), 0)
    elif pa.types.is_floating(cells.type):
        blank = pc.is_nan(cells)
    else:
        return cells
    return pc.if_else(blank, None, cells) if pc.any(blank).as_py() else cells


@dataclass
class Table:
    """The known columns of a table, tidied, under their proper names."""

    label: str
    rows: int
    columns: dict[str, pa.ChunkedArray]
    headers: Sequence[str] = ()  # all of them, as written
    row_numbers: Counts | None = None  # as a spreadsheet shows them; otherwise from 1
    separator: str | None = None  # of a text file
    omitted: Mapping[str, Mask] = field(default_factory=dict)  # inline rows without that key
    written: Mapping[str, str] = field(default_factory=dict)  # headers, where they were renamed
    files: Sequence[str] = ()  # if there are several
    file_of: Indices | None = None  # by row: its place in `files`
    # An import may have written it, so what one accepted must stay as it is: listed ids that
    # only look alike, and trips of nearly a day whose dates were dropped.
    is_stored: bool = False
    others: Mapping[str, pa.ChunkedArray] = field(default_factory=dict)  # see `WithOthers`

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    def column(self, name: str) -> pa.ChunkedArray:
        if name in self.columns:
            return self.columns[name]
        if not self.rows:
            return pa.chunked_array([], pa.string())
        raise InputError(f"{self.label}: there is no column {name!r}.{suggest(name, self.headers)}")

    def filled(self, name: str) -> Mask:
        """The rows that have something in that column, which need not exist."""
        if name not in self.columns:
            return np.zeros(self.rows, np.bool_)
        cells = self.columns[name]
        if is_list(cells):
            return as_mask(pc.greater(pc.list_value_length(cells), 0))
        return as_mask(cells.is_valid())

    def select(self, chosen: Mask) -> "Table":
        """Some of the rows, which keep their numbers."""
        if chosen.all():
            return self
        rows = np.flatnonzero(chosen)
        return replace(
            self,
            rows=len(rows),
            columns={name: cells.take(rows) for name, cells in self.columns.items()},
            others={name: cells.take(rows) for name, cells in self.others.items()},
            row_numbers=self.numbers()[rows],
            file_of=None if self.file_of is None else self.file_of[rows],
            omitted={name: mask[rows] for name, mask in self.omitted.items()},
        )

    def with_column(self, name: str, header: str, cells: pa.ChunkedArray) -> "Table":
        """The cells under `header` as that column, and no longer among the others."""
        return replace(
            self,
            columns=self.columns | {name: cells},
            written={**self.written, name: header},
            others={other: it for other, it in self.others.items() if other != header},
        )

    def numbers(self) -> Counts:
        """The number of each row, as messages give it."""
        return np.arange(1, self.rows + 1) if self.row_numbers is None else self.row_numbers

    def file_names(self) -> pa.ChunkedArray | None:
        """The file of each row, if the table has several."""
        if self.file_of is None:
            return None
        return pa.chunked_array([pa.array(self.files, pa.large_string()).take(self.file_of)])

    def row_name(self, row: int) -> str:
        """`row 5`, or `row 5 of may.csv` in a table of several files."""
        file = "" if self.file_of is None else f" of {self.files[self.file_of[row]]}"
        return f"row {self.row_number(row)}{file}"

    def row_number(self, row: int) -> int:
        return int(row) + 1 if self.row_numbers is None else int(self.row_numbers[row])

    def error(self, row: int, column: str, problem: str) -> InputError:
        header = self.written.get(column, column)
        return InputError(f"{self.label}, {self.row_name(row)}, column {header!r}: {problem}")

    def refuse(self, bad: Mask, column: str, problem: str) -> None:
        """Raise for the first bad row, if any. `problem` continues a sentence about its cell."""
        if bad.any():
            row = int(bad.argmax())
            cell = self.column(column)[row].as_py()
            shown = repr(cell) if isinstance(cell, str) else str(cell)
            shown = shown if len(shown) <= 60 else f"{shown[:57]}..."
            raise self.error(row, column, f"{'a blank' if cell is None else shown} {problem}")

    def required(self, name: str) -> pa.ChunkedArray:
        """A column that must have no blanks."""
        cells = self.column(name)
        if cells.null_count:
            raise self.error(int(as_mask(cells.is_null()).argmax()), name, "the cell is blank.")
        return cells


def cell_text(cell: object) -> str | None:
    """The text that a cell stands for. Spreadsheets hold the id 7 as 7.0."""
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, float | np.floating):
        if math.isnan(cell):
            return None
        whole = float(cell).is_integer() and abs(float(cell)) < _EXACT_FLOATS
        return str(int(cell)) if whole else repr(float(cell))
    if isinstance(cell, dt.timedelta):
        return (dt.datetime.min + cell % dt.timedelta(days=1)).time().isoformat()
    return str(cell)


def column_of(cells: Sequence[Any]) -> pa.ChunkedArray:
    """A typed column if the cells agree on a type, and otherwise text."""
    kinds = set(map(type, cells)) - {type(None)}
    if any(issubclass(kind, _LISTS) for kind in kinds):
        return _list_column(cells)
    if kinds <= {int, float} and kinds:
        if all(type(cell) is not int or abs(cell) < _EXACT_FLOATS for cell in cells):
            return tidy(pa.array(cells, pa.int64() if kinds == {int} else pa.float64()))
    elif dt.datetime in kinds:  # a spreadsheet gives midnight as a bare date
        cells = [f"{cell} 00:00" if type(cell) is dt.date else cell for cell in cells]
    return tidy(pa.array(cells if kinds <= {str} else [*map(cell_text, cells)], pa.large_string()))


def plain_cells(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Any column as numbers, flags or text, which every output can hold. Nothing is refused."""
    kind = cells.type
    if pa.types.is_floating(kind):
        cells = cells.cast(pa.float64())
        return pc.if_else(pc.is_finite(cells), cells, None)
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return cells
    if is_text(cells):
        return tidy(cells).cast(pa.large_string())
    return other_column(cells.to_pylist())


def other_column(cells: Sequence[Any]) -> pa.ChunkedArray:
    """As `plain_cells`, from Python's values. Bytes, such as a shape, become blank."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {bool}:
        return pa.chunked_array([cells], pa.bool_())
    if not kinds <= {int, float}:
        cells = [None if isinstance(cell, bytes) else cell_text(cell) for cell in cells]
    return plain_cells(column_of(cells))


def _list_column(cells: Sequence[Any]) -> pa.ChunkedArray:
    lists = [
        cell if isinstance(cell, _LISTS) else (cell_text(cell) or "").split() for cell in cells
    ]
    flat = [cell_text(item) if isinstance(item, _LISTS) else item for row in lists for item in row]
    starts = np.cumsum([0, *map(len, lists)])
    items = column_of(flat).combine_chunks()
    return pa.chunked_array([pa.LargeListArray.from_arrays(starts, items)])
