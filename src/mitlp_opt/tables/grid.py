"""Tables laid out as people lay them out: CSV and TSV files, and spreadsheets."""

import csv
import gzip
import io
import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from mitlp_opt.core.errors import InputError
from mitlp_opt.core.memory import require_memory
from mitlp_opt.tables.table import Table, as_mask, column_of, header_key, match_headers, tidy

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = ",;\t|"
_LONGEST_HEADER = 100_000
_TITLE_ROWS = 50  # how far down the header may be
_BLOCK_BYTES = 1 << 24
_MEMORY_PER_BYTE = 6  # the bytes, their text, its UTF-8 and the parsed columns


class NoHeader(InputError):
    """No row names a known column. `headers` is the row that looks most like a header."""

    headers: Sequence[str] = ()
    label = ""


def decode(data: bytes, label: str) -> str:
    from charset_normalizer import from_bytes

    # Every encoding that fits is kept and the strictest wins. Ranked by how natural the text
    # looks, a few Chinese names among numbers are taken for Windows-1252.
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf)
    if not matches:
        raise InputError(f"{label} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return str(min(matches, key=lambda match: _ENCODINGS.index(match.encoding)))


def read_text_table(path: Path, label: str, known: Collection[str]) -> Table:
    data = decode(_read_bytes(path, label), label).encode()
    if not data.strip():
        return Table(label, 0, {})
    lines = list(itertools.islice(_lines(data), _TITLE_ROWS))
    top = [line[:_LONGEST_HEADER].decode(errors="ignore") for line in lines]
    splits = {mark: [_split(line, mark) for line in top] for mark in _SEPARATORS}
    separator = max(splits, key=lambda mark: _fit(splits[mark], known))
    header_row = _find_header(splits[separator], known)[1]
    headers = splits[separator][header_row]
    body = data[sum(map(len, lines[: header_row + 1])) :]
    columns = _parse(body, separator, len(headers), label, header_row + 2)
    return _without_empty_rows(label, headers, columns, known, header_row + 2, separator)


def read_spreadsheet(path: Path, label: str, name: str, known: Collection[str]) -> Table:
    """Reads the sheet that is called `name`, or else the one with the table's columns."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            named = [sheet for sheet in book.sheet_names if header_key(sheet) == header_key(name)]
            sheets = {
                sheet: book.get_sheet_by_name(sheet).to_python(skip_empty_area=False)
                for sheet in named or book.sheet_names
            }
    except CalamineError as error:
        raise InputError(f"{label} cannot be read as a spreadsheet: {error}.") from error
    matches = {sheet: _find_header(rows, known)[0] for sheet, rows in sheets.items() if rows}
    best = [sheet for sheet in matches if matches[sheet] == max(matches.values())]
    if not best:
        return Table(label, 0, {})
    if len(best) > 1 and matches[best[0]]:
        raise InputError(
            f"{label}: sheets {best[0]!r} and {best[1]!r} could both be the table. "
            f"Name the right one {name!r}."
        )
    rows = sheets[best[0]]
    header_row = _find_header(rows, known)[1]
    body = rows[header_row + 1 :]
    headers = [str(cell) for cell in rows[header_row]]
    columns = [
        column_of([None if row[place] == "" else row[place] for row in body])
        for place in range(len(headers))
    ]
    return _without_empty_rows(label, headers, columns, known, header_row + 2, None)


def _read_bytes(path: Path, label: str) -> bytes:
    """A packed file's size is known only by unpacking it, so memory is checked as it grows."""
    blocks, size = [], 0
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            blocks.append(block)
            size += len(block)
            needed = max(size, path.stat().st_size) * _MEMORY_PER_BYTE
            require_memory(needed, f"Reading {label}", "Save it as Parquet.")
    return b"".join(blocks)


def _lines(data: bytes) -> Iterator[bytes]:
    """The lines with their ends, whichever system wrote them."""
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    return (line.encode() for line in text)


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line.rstrip("\r\n")], delimiter=separator, skipinitialspace=True), [])


def _fit(rows: Sequence[Sequence[object]], known: Collection[str]) -> tuple[int, int]:
    """How well a separator suits the rows: by the known columns, or with none by the width."""
    matches, header_row = _find_header(rows, known)
    return matches, 0 if matches else len(rows[header_row])


def _find_header(rows: Sequence[Sequence[object]], known: Collection[str]) -> tuple[int, int]:
    """How many known columns the likeliest header names, and which row it is."""
    keys = {header_key(name) for name in known}
    scores = []
    for row in rows[:_TITLE_ROWS]:
        matches = len(keys & {header_key(cell) for cell in row})
        scores.append((matches, 0 if matches else sum(bool(str(cell).strip()) for cell in row)))
    best = max(scores)
    return best[0], scores.index(best)


def _parse(body: bytes, separator: str, width: int, label: str, first_row: int) -> list[Any]:
    # Arrow reads an unclosed quote to the end of the file, and keeps a quote after a space.
    if body.count(b'"') % 2 == 0 and f'{separator} "'.encode() not in body:
        names = [str(place) for place in range(width)]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(_in_arrow_memory(body)),
                pyarrow.csv.ReadOptions(column_names=names, block_size=_BLOCK_BYTES),
                pyarrow.csv.ParseOptions(
                    delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
            )
            return [tidy(cells) for cells in table.columns]
        except pa.ArrowInvalid:
            pass  # rows of uneven length, which are read or named below
    rows: list[list[str]] = []
    lines = io.StringIO(body.decode(), newline="")
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            if any(cell.strip() for cell in row[width:]):
                raise InputError(
                    f"{label}, row {first_row + len(rows)}: there are {len(row)} cells under "
                    f"{width} headers. Put quotes round a cell that holds {separator!r}."
                )
            rows.append(row + [""] * (width - len(row)))
    except csv.Error as error:
        raise InputError(
            f"{label}, row {first_row + len(rows)}: a quote is misplaced or unclosed ({error})."
        ) from error
    return [column_of([row[place] for row in rows]) for place in range(width)]


def _in_arrow_memory(data: bytes) -> pa.Buffer:
    """Arrow's threads let go of their input late. If it is Python's, and Python is exiting by
    then, the process aborts.
    """
    buffer = pa.allocate_buffer(len(data))
    pa.FixedSizeBufferWriter(buffer).write(data)
    return buffer


def _without_empty_rows(
    label: str,
    headers: Sequence[str],
    columns: Sequence[pa.ChunkedArray],
    known: Collection[str],
    first_row: int,
    separator: str | None,
) -> Table:
    places = match_headers(headers, known, label)
    if not places:
        error = NoHeader(
            f"{label}: no row near the top names its columns. The header should have some of: "
            f"{', '.join(known)}."
        )
        error.label, error.headers = label, headers
        raise error
    rows = len(columns[0])
    chosen = {name: columns[place] for name, place in places.items()}
    table = Table(label, rows, chosen, headers, np.arange(first_row, first_row + rows), separator)
    return table.select(np.logical_or.reduce([as_mask(cells.is_valid()) for cells in columns]))
