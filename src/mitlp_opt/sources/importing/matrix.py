"""An origin-destination matrix with a row for each origin and a column for each destination."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from mitlp_opt.core.arrays import Mask
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import counted
from mitlp_opt.sources.importing.columns import COLUMNS
from mitlp_opt.sources.importing.inputs import Sources
from mitlp_opt.tables.ids import MISSING, IdIndex, as_text
from mitlp_opt.tables.numbers import read_numbers
from mitlp_opt.tables.read import read_table
from mitlp_opt.tables.table import Table, cell_text
from mitlp_opt.tables.totals import says_total

_CORNERS = ("", "from", *COLUMNS["flows"]["from"], "id", *COLUMNS["zones"]["id"])
_LEAST_KNOWN = 0.5  # of the headers, for them to be taken for places


def read_matrix(sources: Sources, places: IdIndex) -> Table | None:
    """The flows as `from`, `to` and `flow`, with a row for each cell above 0. None if the headers
    of the input are not `places`.
    """
    source, label = sources.given["flows"], "flows"
    if hasattr(source, "reset_index") and _are_known(places, list(source.columns[:1])).all():
        source = source.rename_axis(index="from").reset_index()  # the index holds the origins
    try:
        headers = read_table(source, label, [*_CORNERS, *places.names()]).headers
    except InputError:
        return None
    corner, destinations = headers[0], [header for header in headers[1:] if header.strip()]
    destinations = [it for it in destinations if not _is_total(places, it)]
    if not destinations or _are_known(places, destinations).mean() < _LEAST_KNOWN:
        return None
    if _are_known(places, [corner]).any():  # a row of data, or a matrix without its origins
        return None
    table = read_table(source, label, [corner, *destinations])
    origins = as_text(table.column(corner))
    cells = np.column_stack([read_numbers(table, it, 0, least=0) for it in destinations])
    cells[[_is_total(places, origin or "") for origin in origins.to_pylist()]] = 0
    row, column = np.nonzero(cells)
    if not len(row):
        raise InputError(f"{table.label}: every flow of the matrix is 0.")
    sources.ledger.notes.append(
        f"{table.label}: read as a matrix from the origins in its rows to the "
        f"{counted(len(destinations), 'destination')} in its columns."
    )
    columns = {
        "from": origins.take(row),
        "to": pa.chunked_array([pa.array(destinations, pa.large_string()).take(column)]),
        "flow": pa.chunked_array([cells[row, column]]),
    }
    file_of = None if table.file_of is None else table.file_of[row]
    numbers = table.numbers()[row]
    return replace(
        table, rows=len(row), columns=columns, row_numbers=numbers, file_of=file_of, omitted={}
    )


def _are_known(places: IdIndex, names: Sequence[object]) -> Mask:
    cells = pa.chunked_array([[(cell_text(it) or "").strip() for it in names]], pa.large_string())
    return np.asarray(places.find(cells) != MISSING)


def _is_total(places: IdIndex, name: str) -> bool:
    return says_total(name) and not _are_known(places, [name]).any()
