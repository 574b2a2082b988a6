"""Python values, from JSON, spreadsheets or object columns, as Arrow columns."""

import datetime as dt
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from mitlp_opt.io.table import tidy

_LISTS = (list, tuple, np.ndarray)
_EXACT_FLOATS = 2**53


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


def _list_column(cells: Sequence[Any]) -> pa.ChunkedArray:
    lists = [
        cell if isinstance(cell, _LISTS) else (cell_text(cell) or "").split() for cell in cells
    ]
    flat = [cell_text(item) if isinstance(item, _LISTS) else item for row in lists for item in row]
    starts = np.cumsum([0, *map(len, lists)])
    items = column_of(flat).combine_chunks()
    return pa.chunked_array([pa.LargeListArray.from_arrays(starts, items)])
