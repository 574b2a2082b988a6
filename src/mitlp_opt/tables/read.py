"""One way in for every kind of table."""

import os
import zlib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pyarrow as pa

from mitlp_opt.core.errors import InputError
from mitlp_opt.core.memory import require_memory
from mitlp_opt.tables.grid import read_spreadsheet, read_text_table
from mitlp_opt.tables.table import Table, column_of, match_headers, tidy

if TYPE_CHECKING:
    import pandas as pd

TableSource: TypeAlias = "pd.DataFrame | Sequence[Mapping[str, Any]] | str | os.PathLike[str]"

_TEXT = (".csv", ".tsv", ".tab", ".txt")
_SPREADSHEET = (".xlsx", ".xlsm", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
_MEMORY_PER_VALUE = 16  # a Parquet value as it is read, and as an index or a number


def read_table(source: object, name: str, known: Collection[str]) -> Table:
    """The `known` columns of a file, a list of rows, a DataFrame or an Arrow table."""
    try:
        return _from_any(source, name, known)
    except UnicodeError as error:
        raise InputError(f"{name} holds text that is not valid Unicode: {error}.") from error


def _from_any(source: object, name: str, known: Collection[str]) -> Table:
    if isinstance(source, str | os.PathLike):
        return _from_file(Path(source), name, known)
    if isinstance(source, list | tuple):
        return _from_rows(source, name, known)
    if isinstance(source, pa.Table):
        places = match_headers(source.column_names, known, name)
        columns = {column: tidy(source.column(place)) for column, place in places.items()}
        return Table(name, len(source), columns, source.column_names)
    import pandas as pd

    if isinstance(source, pd.DataFrame):
        return _from_frame(source, name, known)
    raise InputError(
        f"{name} must be a list of rows, a file name or a DataFrame, not {type(source).__name__}."
    )


def _from_file(path: Path, name: str, known: Collection[str]) -> Table:
    label = f"{name} ({path.name})"
    kind = Path(path.name.lower().removesuffix(".gz")).suffix
    if not path.is_file():
        raise InputError(f"{name}: there is no file {path}.")
    try:
        if kind in _TEXT:
            return read_text_table(path, label, known)
        if kind in _SPREADSHEET:
            return read_spreadsheet(path, label, name, known)
        if kind in _PARQUET:
            return _from_parquet(path, label, known)
    except (OSError, EOFError, zlib.error, pa.ArrowException) as error:
        raise InputError(f"{label} cannot be read: {error}") from error
    raise InputError(f"{label}: use a .csv or .tsv file (gzipped or not), .parquet or .xlsx.")


def _from_parquet(path: Path, label: str, known: Collection[str]) -> Table:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        headers = file.schema_arrow.names
        wanted = {name: headers[at] for name, at in match_headers(headers, known, label).items()}
        groups = [file.metadata.row_group(group) for group in range(file.num_row_groups)]
        chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
        values = sum(
            chunk.num_values
            for chunk in chunks
            if chunk.path_in_schema.split(".")[0] in wanted.values()
        )
        require_memory(
            values * _MEMORY_PER_VALUE,
            f"Reading the {values:,} values of {label}",
            "Use a sample of its rows, or a machine with more memory.",
        )
        # Small batches keep the reader's own buffers small, and in the processor's cache.
        rows = file.metadata.num_rows
        batch = max(1, rows * 1_000_000 // max(values, 1_000_000))
        batches = list(file.iter_batches(batch, columns=list(wanted.values())))
    if not batches:
        return Table(label, 0 if wanted else rows, {}, headers)
    table = pa.Table.from_batches(batches)
    return Table(label, rows, {name: tidy(table[at]) for name, at in wanted.items()}, headers)


def _from_rows(rows: Sequence[object], label: str, known: Collection[str]) -> Table:
    records = [row for row in rows if isinstance(row, Mapping)]
    if len(records) < len(rows):
        number = 1 + [isinstance(row, Mapping) for row in rows].index(False)
        raise InputError(f"{label}, row {number}: a row must be an object of column: value pairs.")
    headers = list(dict.fromkeys(key for row in records for key in row))
    columns, omitted = {}, {}
    for name, place in match_headers(headers, known, label).items():
        columns[name] = column_of([row.get(headers[place]) for row in records])
        omitted[name] = np.array([headers[place] not in row for row in records], np.bool_)
    return Table(label, len(records), columns, list(map(str, headers)), omitted=omitted)


def _from_frame(frame: "pd.DataFrame", label: str, known: Collection[str]) -> Table:
    series = {
        name: frame.iloc[:, place]
        for name, place in match_headers(list(frame.columns), known, label).items()
    }
    for name, level in match_headers(list(frame.index.names), known, label).items():
        series.setdefault(name, frame.index.get_level_values(level).to_series())
    columns = {name: _from_series(cells) for name, cells in series.items()}
    return Table(label, len(frame), columns, list(map(str, frame.columns)))


def _from_series(cells: "pd.Series[Any]") -> pa.ChunkedArray:
    # Left to itself, Arrow would read a text among lists as a list of letters, and would move
    # times of several zones into one.
    kinds = set(map(type, cells.dropna())) if cells.dtype == object else set()
    if len(kinds) <= 1 and kinds <= {str, int, float, bool, list, tuple, np.ndarray}:
        try:
            return tidy(pa.array(cells, from_pandas=True))
        except (pa.ArrowException, OverflowError, TypeError):
            pass  # no one Arrow type holds these cells
    return column_of(
        [None if blank else cell for cell, blank in zip(cells, cells.isna(), strict=True)]
    )
