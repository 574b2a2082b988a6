"""A table from a file, an archive, a folder or several files."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import ParseError

import numpy as np
import pyarrow as pa

from mitlp_opt.core.errors import InputError
from mitlp_opt.core.memory import require_memory
from mitlp_opt.tables.grid import BLOCK_BYTES, read_spreadsheet, read_text_table
from mitlp_opt.tables.ids import as_text
from mitlp_opt.tables.parquet import read_parquet
from mitlp_opt.tables.table import Table, header_key, is_list, match_headers, tidy

_TEXT = (".csv", ".tsv", ".tab", ".txt")
_SPREADSHEET = (".xlsx", ".xlsm", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
TABLE_KINDS = (*_TEXT, *_SPREADSHEET, *_PARQUET)
_UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_FORMATS = "a .csv or .tsv file (compressed or not), .parquet or .xlsx"
_MEMORY_PER_BYTE = 6  # the bytes, their text, its UTF-8 and the parsed columns
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# `zipfile` raises RuntimeError for a password, and for a compression method that it lacks.
_UNREADABLE = (
    *(OSError, EOFError, RuntimeError, ParseError, pa.ArrowException),
    *(zlib.error, lzma.LZMAError, zipfile.BadZipFile),
)


class _File(NamedTuple):
    path: Path | zipfile.Path
    name: str  # within its folder or archive, if it has one


def read_files(
    paths: Sequence[Path], name: str, known: Collection[str], by_position: bool
) -> Table:
    """One table of all their rows."""
    label = f"{name} ({paths[0].name if len(paths) == 1 else f'{len(paths):,} files'})"
    with ExitStack() as archives:
        with _naming_failures(label):
            files = [file for path in paths for file in _list_files(path, name, archives)]
        if len({file.name for file in files}) < len(files):
            files = [_File(file.path, str(file.path)) for file in files]
        tables = []
        for file in files:
            own = label if len(files) == 1 else f"{name} ({file.name})"
            with _naming_failures(own):
                table = _read_file(file.path, own, name, known, by_position)
            tables.append(_with_partition(table, file.name, known))
    return tables[0] if len(tables) == 1 else _join(tables, [it.name for it in files], label)


@contextmanager
def _naming_failures(label: str) -> Iterator[None]:
    try:
        yield
    except _UNREADABLE as error:
        raise InputError(f"{label} cannot be read: {error}") from error


def kind_of(name: str) -> str:
    """A file's extension, apart from that of its compression."""
    path = PurePosixPath(name.lower())
    return (path.with_suffix("") if path.suffix in _UNPACKERS else path).suffix


def _list_files(path: Path, name: str, archives: ExitStack) -> list[_File]:
    """Of a folder or an archive, the files that are called `name`, or else all its tables."""
    if path.is_dir():
        found = [_File(it, it.relative_to(path).as_posix()) for it in path.rglob("*")]
    elif not path.is_file():
        raise InputError(f"{name}: there is no file {path}.")
    elif path.suffix.lower() == ".zip":
        archive = archives.enter_context(zipfile.ZipFile(path))
        found = [_File(zipfile.Path(archive, it), it) for it in archive.namelist()]
    else:
        return [_File(path, path.name)]
    # Spark, macOS and Excel leave files of their own, whose names start in these ways.
    tables = [
        file
        for file in sorted(found, key=lambda file: file.name)
        if kind_of(file.name) in TABLE_KINDS
        and not any(part.startswith((".", "_", "~$")) for part in file.name.split("/"))
        and not file.path.name.lower().startswith(("readme", "licen"))
        and file.path.is_file()
    ]
    if not tables:
        raise InputError(f"{name}: {path} holds no table. Use {_FORMATS}.")
    named = [it for it in tables if header_key(it.path.name.split(".")[0]) == header_key(name)]
    # Beside `trips.csv`, `trips-2.csv` is more of the table, and `nodes.csv` is another table.
    return [it for it in tables if not named or header_key(name) in header_key(it.path.name)]


def _read_file(
    path: Path | zipfile.Path, label: str, name: str, known: Collection[str], by_position: bool
) -> Table:
    kind = kind_of(path.name)
    if kind in _TEXT:
        return read_text_table(_read_bytes(path, label), label, known, by_position)
    if kind in _SPREADSHEET:
        return read_spreadsheet(_read_bytes(path, label), label, name, known, by_position)
    if kind not in _PARQUET:
        raise InputError(f"{label}: use {_FORMATS}.")
    source = str(path) if isinstance(path, Path) else io.BytesIO(_read_bytes(path, label))
    return read_parquet(source, label, known)


def _read_bytes(path: Path | zipfile.Path, label: str) -> bytes:
    """A packed file's size is known only by unpacking it, so memory is checked as it grows."""
    blocks, size = [], 0
    stored = path.stat().st_size if isinstance(path, Path) else 0
    unpack = _UNPACKERS.get(path.suffix.lower())
    with path.open("rb") as packed, unpack(packed) if unpack else packed as file:
        while block := file.read(BLOCK_BYTES):
            blocks.append(block)
            size += len(block)
            needed = max(size, stored) * _MEMORY_PER_BYTE
            require_memory(needed, f"Reading {label}", "Save it as Parquet.")
    return b"".join(blocks)


def _with_partition(table: Table, file: str, known: Collection[str]) -> Table:
    """A partitioned table keeps some columns only in its folders' names: `customer=7/…`."""
    pairs = [part.split("=", 1) for part in file.split("/")[:-1] if "=" in part]
    keys = [unquote(key) for key, _ in pairs]
    for name, place in match_headers(keys, known, table.label).items():
        if name not in table:
            text = unquote(pairs[place][1])
            cell = pa.scalar(None if text == _NO_PARTITION else text, pa.large_string())
            table.columns[name] = tidy(pa.repeat(cell, table.rows))
            table.headers = [*table.headers, keys[place]]
    return table


def _join(tables: Sequence[Table], files: Sequence[str], label: str) -> Table:
    parts = [table for table in tables if table.rows] or tables[:1]
    first = parts[0]
    for table in parts:
        if differing := sorted(table.columns.keys() ^ first.columns.keys()):
            has, lacks = (table, first) if differing[0] in table else (first, table)
            raise InputError(
                f"{has.label} has a column {differing[0]!r} and {lacks.label} has none. "
                "Files that make one table need the same columns."
            )
    separators = {table.separator for table in parts}
    others = {
        name: _join_cells(
            [it.others.get(name, pa.chunked_array([pa.nulls(it.rows)])) for it in parts]
        )
        for name in dict.fromkeys(name for table in parts for name in table.others)
    }
    return Table(
        label,
        sum(table.rows for table in parts),
        {name: _join_cells([table.columns[name] for table in parts]) for name in first.columns},
        list(dict.fromkeys(header for table in parts for header in table.headers)),
        np.concatenate([table.numbers() for table in parts]),
        ";" if ";" in separators else first.separator,  # which leaves `1.250` in doubt
        files=tuple(files),
        file_of=np.repeat(np.arange(len(tables), dtype=np.int32), [it.rows for it in tables]),
        others=others,
    )


def _join_cells(parts: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    kinds = {part.type for part in parts if part.null_count < len(part)} or {parts[0].type}
    if len(kinds) == 1:
        kind = kinds.pop()
        parts = [
            it if it.type == kind else pa.chunked_array([pa.nulls(len(it), kind)]) for it in parts
        ]
    elif all(map(is_list, parts)):
        parts = [part.cast(pa.large_list(pa.large_string())) for part in parts]
    else:
        parts = [as_text(part) for part in parts]
    return pa.chunked_array([chunk for part in parts for chunk in part.chunks], parts[0].type)
