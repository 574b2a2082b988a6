"""One way in for every kind of table."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pyarrow as pa

from mitlp_opt.core.errors import InputError
from mitlp_opt.tables.files import read_files
from mitlp_opt.tables.table import (
    Table,
    column_of,
    match_headers,
    other_column,
    other_places,
    plain_cells,
    tidy,
)

if TYPE_CHECKING:
    import pandas as pd

TableSource: TypeAlias = (
    "pd.DataFrame | Sequence[Mapping[str, Any]] | str | os.PathLike[str]"
    " | Sequence[str | os.PathLike[str]]"
)


def read_table(
    source: object, name: str, known: Collection[str], by_position: bool = False
) -> Table:
    """The `known` columns of files, a folder, a list of rows, a DataFrame or an Arrow table.

    With `by_position`, a known name such as "2" is the second column of a text file or a sheet,
    which then needs no header.
    """
    try:
        if paths := paths_of(source):
            return read_files(paths, name, known, by_position)
        return _from_memory(source, name, known)
    except UnicodeError as error:
        raise InputError(f"{name} holds text that is not valid Unicode: {error}.") from error


def paths_of(source: object) -> list[Path]:
    """The files or folders that a source names. A table in memory names none."""
    items = source if isinstance(source, list | tuple) else [source]
    paths = [Path(item) for item in items if isinstance(item, str | os.PathLike)]
    return paths if len(paths) == len(items) else []


def _from_memory(source: object, name: str, known: Collection[str]) -> Table:
    if isinstance(source, list | tuple):
        return _from_rows(source, name, known)
    if isinstance(source, pa.Table):
        places = match_headers(source.column_names, known, name)
        columns = {column: tidy(source.column(place)) for column, place in places.items()}
        rest = other_places(source.column_names, known, places)
        others = {header: plain_cells(source.column(place)) for header, place in rest.items()}
        return Table(name, len(source), columns, source.column_names, others=others)
    import pandas as pd

    if isinstance(source, pd.DataFrame):
        return _from_frame(source, name, known)
    raise InputError(
        f"{name} must be a list of rows, a file name or a DataFrame, not {type(source).__name__}."
    )


def _from_rows(rows: Sequence[object], label: str, known: Collection[str]) -> Table:
    records = [row for row in rows if isinstance(row, Mapping)]
    if len(records) < len(rows):
        number = 1 + [isinstance(row, Mapping) for row in rows].index(False)
        raise InputError(f"{label}, row {number}: a row must be an object of column: value pairs.")
    headers = list(dict.fromkeys(key for row in records for key in row))
    columns, omitted, places = {}, {}, match_headers(headers, known, label)
    for name, place in places.items():
        columns[name] = column_of([row.get(headers[place]) for row in records])
        omitted[name] = np.array([headers[place] not in row for row in records], np.bool_)
    others = {
        name: other_column([row.get(headers[place]) for row in records])
        for name, place in other_places(headers, known, places).items()
    }
    written = list(map(str, headers))
    return Table(label, len(records), columns, written, omitted=omitted, others=others)


def _from_frame(frame: "pd.DataFrame", label: str, known: Collection[str]) -> Table:
    places = match_headers(list(frame.columns), known, label)
    series = {name: frame.iloc[:, place] for name, place in places.items()}
    for name, level in match_headers(list(frame.index.names), known, label).items():
        if name:
            series.setdefault(name, frame.index.get_level_values(level).to_series())
    columns = {name: _from_series(cells) for name, cells in series.items()}
    others = {
        name: other_column(_values(frame.iloc[:, place]))
        for name, place in other_places(list(frame.columns), known, places).items()
    }
    return Table(label, len(frame), columns, list(map(str, frame.columns)), others=others)


def _from_series(cells: "pd.Series[Any]") -> pa.ChunkedArray:
    # Left to itself, Arrow would read a text among lists as a list of letters, and would move
    # times of several zones into one.
    kinds = set(map(type, cells.dropna())) if cells.dtype == object else set()
    if len(kinds) <= 1 and kinds <= {str, int, float, bool, list, tuple, np.ndarray}:
        try:
            return tidy(pa.array(cells, from_pandas=True))
        except (pa.ArrowException, OverflowError, TypeError):
            pass  # no one Arrow type holds these cells
    return column_of(_values(cells))


def _values(cells: "pd.Series[Any]") -> list[Any]:
    pairs = zip(cells.tolist(), cells.isna(), strict=True)
    return [None if blank else cell for cell, blank in pairs]
