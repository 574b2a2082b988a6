"""Tables laid out as people lay them out: CSV and TSV files, and spreadsheets."""

import csv
import io
import itertools
import math
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mitlp_opt.core.errors import InputError
from mitlp_opt.tables.table import (
    EveryColumn,
    Table,
    as_mask,
    cell_text,
    column_of,
    header_key,
    is_text,
    match_headers,
    other_places,
    plain_cells,
    tidy,
)
from mitlp_opt.tables.workbook import BadCell, Worksheet, error_value, read_sheets, with_bad_cells

BLOCK_BYTES = 1 << 24
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = ",;\t|"
_LONGEST_CELL = 2**31 - 1
_TITLE_ROWS = 50  # how far down the header may be
_NUMBER = re.compile(r"\s*[-+]?\d[\d.,:/ TZ+-]*")  # or a date or a time
# What a spreadsheet writes into a text file for an error cell, in English and in German.
_ERROR_VALUES = (
    *("#N/A", "#DIV/0!", "#REF!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"),
    *("#ERROR!", "#NV", "#BEZUG!", "#WERT!", "#ZAHL!"),
)


class _Layout(NamedTuple):
    headers: list[str]
    body: int  # the first row of data, counting from 0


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


def read_text_table(data: bytes, label: str, known: Collection[str], by_position: bool) -> Table:
    data = decode(data, label).encode()
    if not data.strip():
        return Table(label, 0, {})
    csv.field_size_limit(_LONGEST_CELL)  # a long route passes the default
    lines = list(itertools.islice(_lines(data), _TITLE_ROWS))
    splits = {mark: [_split(line.decode(), mark) for line in lines] for mark in _SEPARATORS}
    words = _words(known, by_position)
    separator = max(splits, key=lambda mark: _fit(splits[mark], words))
    layout = _find_layout(splits[separator], known, by_position)
    places = _places(layout.headers, known, label)
    body = data[sum(map(len, lines[: layout.body])) :]
    columns = _parse(body, separator, len(layout.headers), label, layout.body + 1)
    return _table(label, layout, columns, known, places, separator)


def read_spreadsheet(
    data: bytes, label: str, name: str, known: Collection[str], by_position: bool
) -> Table:
    """Reads the sheet that is called `name`, or else the one with the table's columns."""
    sheets = read_sheets(data, label, name)
    if not sheets:
        return Table(label, 0, {})
    matches = [_find_header(sheet.rows, _words(known, by_position))[0] for sheet in sheets]
    best = [sheet for sheet, count in zip(sheets, matches, strict=True) if count == max(matches)]
    if len(best) > 1 and (max(matches) or by_position):
        raise InputError(
            f"{label}: sheets {best[0].name!r} and {best[1].name!r} could both be the table. "
            f"Name the right one {name!r}."
        )
    sheet = with_bad_cells(best[0], data)
    layout = _unmerge(sheet, known, by_position)
    places, body = _places(layout.headers, known, label), sheet.rows[layout.body :]
    for row in body:
        for place in places.values():
            if isinstance(cell := row[place], BadCell):
                raise InputError(
                    f"{label}, row {cell.row + 1}, column {layout.headers[place]!r}: "
                    f"cell {cell.address} holds {cell.content}."
                )
    columns = [
        column_of([None if row[at] == "" or type(row[at]) is BadCell else row[at] for row in body])
        for at in range(len(layout.headers))
    ]
    return _table(label, layout, columns, known, places, None)


def _unmerge(sheet: Worksheet, known: Collection[str], by_position: bool) -> _Layout:
    """Gives every cell of a merged range its value. A title or a header is not spread sideways."""
    rows = sheet.rows
    merges = [it for it in sheet.merges if it.top < len(rows) and it.left < len(rows[0])]
    for top, left, bottom, _ in merges:
        for row in rows[top + 1 : bottom + 1]:
            row[left] = rows[top][left]
    headers, body = _find_layout(rows[:_TITLE_ROWS], known, by_position)
    read = [at for at, it in enumerate(headers) if header_key(it) in map(header_key, known)]
    # A header may be merged over two rows.
    body = max([body, *(it.bottom + 1 for it in merges if it.top < body and it.left in read)])
    for top, left, bottom, right in merges:
        for row in rows[top : bottom + 1] if top >= body else ():
            row[left : right + 1] = [row[left]] * len(row[left : right + 1])
    return _Layout(headers, body)


def _lines(data: bytes) -> Iterator[bytes]:
    """The lines with their ends, whichever system wrote them."""
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    return (line.encode() for line in text)


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line.rstrip("\r\n")], delimiter=separator, skipinitialspace=True), [])


def _fit(rows: Sequence[Sequence[object]], known: Collection[str]) -> tuple[int, int]:
    """How well a separator suits the rows: by the known columns, or with none by the width."""
    matches, header_row = _find_header(rows, known)
    if isinstance(known, EveryColumn):  # decimal commas also make rows wide, but not the header
        width = len(rows[header_row])
        return sum(len(row) == width > 1 for row in rows), width
    return matches, 0 if matches else len(rows[header_row])


def _find_header(rows: Sequence[Sequence[object]], known: Collection[str]) -> tuple[int, int]:
    """How many known columns the likeliest header names, and which row it is."""
    keys = {header_key(name) for name in known}
    scores, top = [], rows[:_TITLE_ROWS]
    for row in top:
        texts = [cell_text(cell) or "" for cell in row]
        # One call for the whole row, which may have tens of thousands of cells.
        matches = len(keys.intersection(header_key("\0".join(texts)).split("\0")))
        scores.append((matches, 0 if matches else sum(bool(text.strip()) for text in texts)))
    best = max(scores)
    if isinstance(known, EveryColumn) and best[0] < 2:
        # A matrix's header may have a blank corner, and so one cell fewer than its rows.
        filled = [sum(bool((cell_text(it) or "").strip()) for it in row) for row in top]
        least = max(max(filled) - 1, min(1, max(filled)))
        return 0, next(at for at, count in enumerate(filled) if count >= least)
    return best[0], scores.index(best)


def _words(known: Collection[str], by_position: bool) -> Collection[str]:
    """The names by which a header is recognised."""
    return [name for name in known if not name.isdecimal()] if by_position else known


def _find_layout(
    rows: Sequence[Sequence[object]], known: Collection[str], by_position: bool
) -> _Layout:
    """A column that is asked for by position gets that number as its header."""
    matches, row = _find_header(rows, _words(known, by_position))
    headers = [cell_text(cell) or "" for cell in rows[row]]
    if not by_position:
        return _Layout(headers, row + 1)
    numbers = [str(place) for place in range(max(map(len, rows)) + 1)]
    if len(headers) > 3 and headers == numbers[: len(headers)]:  # as pandas names bare columns
        return _Layout(headers, row + 1)
    if matches < 2:
        # Without names to go by, the table starts at the first row that has a number in it.
        numeric = [any(_NUMBER.fullmatch(str(cell)) for cell in cells) for cells in rows]
        body = numeric.index(True) if any(numeric) else matches * (row + 1)
        if not matches or row >= body:
            return _Layout(numbers[1:], body)
    named = zip(numbers[1:], headers, strict=False)
    return _Layout([at if at in known and at not in headers else it for at, it in named], row + 1)


def _places(headers: Sequence[str], known: Collection[str], label: str) -> dict[str, int]:
    places = match_headers(headers, known, label)
    if not places:
        error = NoHeader(
            f"{label}: no row near the top names its columns. The header should have some of: "
            f"{', '.join(known)}."
        )
        error.label, error.headers = label, headers
        raise error
    return places


def _parse(body: bytes, separator: str, width: int, label: str, first_row: int) -> list[Any]:
    # Arrow reads an unclosed quote to the end of the file, and keeps a quote after a space.
    if body.count(b'"') % 2 == 0 and f'{separator} "'.encode() not in body:
        names = [str(place) for place in range(width)]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(_in_arrow_memory(body)),
                pyarrow.csv.ReadOptions(column_names=names, block_size=BLOCK_BYTES),
                pyarrow.csv.ParseOptions(
                    delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
            )
            return list(table.columns)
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
    return [pa.array([row[place] for row in rows], pa.large_string()) for place in range(width)]


def _in_arrow_memory(data: bytes) -> pa.Buffer:
    """Arrow's threads let go of their input late. If it is Python's, and Python is exiting by
    then, the process aborts.
    """
    buffer = pa.allocate_buffer(len(data))
    pa.FixedSizeBufferWriter(buffer).write(data)
    return buffer


def _table(
    label: str,
    layout: _Layout,
    columns: Sequence[pa.ChunkedArray],
    known: Collection[str],
    places: dict[str, int],
    separator: str | None,
) -> Table:
    """The known columns, without the rows that are empty in every column."""
    rows = len(columns[0])
    chosen = {name: tidy(columns[place]) for name, place in places.items()}
    table = Table(label, rows, chosen, layout.headers, np.arange(rows) + layout.body + 1, separator)
    rest = other_places(layout.headers, known, places)
    table.others = {name: plain_cells(tidy(columns[place])) for name, place in rest.items()}
    for name, cells in chosen.items():
        if is_text(cells) and pc.any(pc.starts_with(cells, "#")).as_py():
            errors = as_mask(pc.is_in(cells, pa.array(_ERROR_VALUES, cells.type)))
            if errors.any():
                row = int(errors.argmax())
                problem = f"the cell holds {error_value(cells[row].as_py())}."
                raise table.error(row, layout.headers[places[name]], problem)
    filled = np.logical_or.reduce([table.filled(name) for name in chosen])
    for cells in columns:
        if filled.all():
            break
        filled[~filled] = as_mask(tidy(cells.filter(~filled)).is_valid())
    return table.select(filled)
