"""Parquet files, with what pandas and Spark keep outside the columns' types."""

from collections.abc import Collection
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from mitlp_opt.core.memory import require_memory
from mitlp_opt.tables.table import (
    Table,
    header_key,
    match_headers,
    other_places,
    plain_cells,
    tidy,
)

MADE_BY = b"made_by"  # in the metadata of a table that a command of ours wrote
_MEMORY_PER_VALUE = 16  # a value as it is read, and as an index or a number
_ID_HEADERS = ("site", "zone", "node", "facility", "venue")


def parquet_metadata(path: Path) -> dict[bytes, bytes]:
    """Nothing, for any other file."""
    try:
        if not path.is_file():
            return {}
        with path.open("rb") as file:
            if file.read(4) != b"PAR1":
                return {}
        import pyarrow.parquet as pq

        return pq.read_schema(path).metadata or {}
    except (OSError, pa.ArrowException):
        return {}


def read_parquet(source: str | IO[bytes], label: str, known: Collection[str]) -> Table:
    import pyarrow.parquet as pq

    with pq.ParquetFile(source, coerce_int96_timestamp_unit="us") as file:
        stored, rows = file.schema_arrow.names, file.metadata.num_rows
        ranges, headers = _pandas_index(file.schema_arrow, rows, known)
        places = match_headers(headers, known, label)
        wanted = {name: stored[at] for name, at in places.items() if at < len(stored)}
        rest = other_places(headers[: len(stored)], known, places)
        rest = {name: at for name, at in rest.items() if stored.count(stored[at]) == 1}
        names = [*wanted.values(), *(stored[at] for at in rest.values())]
        table = _read_columns(file, names, label)
        int96 = {column.path for column in file.schema if column.physical_type == "INT96"}
    columns = {}
    for name, at in places.items():
        cells = tidy(table[stored[at]] if name in wanted else ranges[at - len(stored)])
        if wanted.get(name) in int96 and not cells.type.tz:
            cells = cells.cast(pa.timestamp(cells.type.unit, "UTC"))  # as Spark and Hive mean them
        columns[name] = cells
    others = {name: plain_cells(table[stored[at]]) for name, at in rest.items()}
    return Table(label, rows, columns, headers, others=others)


def _read_columns(file: Any, names: list[str], label: str) -> pa.Table:
    groups = [file.metadata.row_group(group) for group in range(file.num_row_groups)]
    chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
    values = sum(it.num_values for it in chunks if it.path_in_schema.split(".")[0] in names)
    require_memory(
        values * _MEMORY_PER_VALUE,
        f"Reading the {values:,} values of {label}",
        "Use a sample of its rows, or a machine with more memory.",
    )
    # Small batches keep the reader's own buffers small, and in the processor's cache.
    batch = max(1, file.metadata.num_rows * 1_000_000 // max(values, 1_000_000))
    batches = list(file.iter_batches(batch, columns=names))
    return pa.Table.from_batches(batches) if batches else file.schema_arrow.empty_table()


def _pandas_index(
    schema: pa.Schema, rows: int, known: Collection[str]
) -> tuple[list[pa.Array], list[str]]:
    """The index, if pandas stored it as a range and not as a column; and all the headers.

    An index without a name is taken for `id` if it is not 0, 1, 2… and no column could be the id.
    """
    headers = list(schema.names)
    levels = (schema.pandas_metadata or {}).get("index_columns", [])
    if len(levels) != 1:
        return [], headers
    keys = set(map(header_key, headers))
    lacks_id = "id" in known and not any(key.endswith("id") or key in _ID_HEADERS for key in keys)
    index = levels[0]
    if not isinstance(index, dict):
        return [], ["id" if lacks_id and it == "__index_level_0__" else it for it in headers]
    numbers = range(index["start"], index["stop"], index["step"])
    name = index["name"] or ("id" if lacks_id and numbers != range(rows) else None)
    # A program that drops rows may keep the metadata, which then describes other rows.
    if name is None or header_key(name) in keys or len(numbers) != rows:
        return [], headers
    return [pa.array(np.arange(numbers.start, numbers.stop, numbers.step))], [*headers, str(name)]
