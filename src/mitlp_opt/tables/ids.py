"""Ids, which are text whatever type a file gave them, and how they become indices."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mitlp_opt.core.arrays import Counts, Indices, Texts, offsets
from mitlp_opt.core.counting import translate
from mitlp_opt.core.findings import Finding
from mitlp_opt.core.names import INVISIBLE, plain_text, suggest
from mitlp_opt.tables.table import Table, as_array, as_mask, cell_text, is_list, is_text, tidy

MISSING = -1
_WHOLE_NUMBER = r"^(0|-?[1-9][0-9]{0,17})$"


class Items(NamedTuple):
    """A column of lists. The items of row r are `cells[start[r]:start[r + 1]]`."""

    start: Counts
    cells: pa.ChunkedArray

    def row_of(self, item: int) -> int:
        return int(np.searchsorted(self.start, item, "right")) - 1


def read_items(table: Table, column: str) -> Items:
    """Lists, or texts with spaces between the items."""
    cells = table.column(column)
    if not is_list(cells):
        cells = as_text(cells)
        bracketed = pc.match_substring_regex(cells, r"^\[.*\]$")
        if pc.any(bracketed).as_py():  # a list as pandas or JSON writes it
            bare = pc.replace_substring_regex(cells, r"""[\[\],'"]""", " ")
            cells = tidy(pc.if_else(bracketed, bare, cells))
        cells = pc.utf8_split_whitespace(cells)
    lengths = np.asarray(pc.list_value_length(cells).fill_null(0))
    return Items(offsets(lengths), tidy(pc.list_flatten(cells)))


def as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if is_text(cells) or pa.types.is_integer(cells.type):
        return cells.cast(pa.large_string())
    if pa.types.is_nested(cells.type):
        return pa.chunked_array([[*map(cell_text, cells.to_pylist())]], pa.large_string())
    distinct = cells.unique()
    texts = pa.array([cell_text(cell) for cell in distinct.to_pylist()], pa.large_string())
    return texts.take(pc.index_in(cells, distinct))


def composed(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Each as `plain_text`, so that the names of several files can be put together."""
    is_printable = pc.all(pc.ascii_is_printable(texts), min_count=0).as_py()
    if is_printable and not pc.any(pc.match_substring(texts, "  ")).as_py():
        return texts
    distinct = texts.unique()
    written = distinct.to_pylist()
    forms = [text and plain_text(text) for text in written]
    # A zero-width space may also stand where another row has a visible one.
    taken = set(forms)
    for place, text in enumerate(written):
        if text and INVISIBLE.search(text) and plain_text(text, " ") in taken:
            forms[place] = plain_text(text, " ")
    return pc.take(pa.array(forms, texts.type), pc.index_in(texts, distinct))


def id_cells(table: Table, column: str) -> pa.ChunkedArray:
    """A column of ids, each of which is there and intact."""
    cells = table.required(column)
    if pa.types.is_nested(cells.type):
        table.refuse(table.filled(column), column, "is not a single id.")
    if pa.types.is_floating(cells.type):
        exact = 2.0 ** (np.finfo(cells.type.to_pandas_dtype()).nmant + 1)
        problem = "is too long a number to keep all its digits. Store the ids as text."
        table.refuse(np.abs(np.asarray(cells)) >= exact, column, problem)
    return cells


class IdIndex:
    """Distinct ids, sorted as text."""

    def __init__(self, distinct: pa.ChunkedArray, noun: str) -> None:
        texts = as_text(distinct).combine_chunks()
        self.rows: Counts = as_array(pc.sort_indices(texts), np.int64)  # where each id was given
        self._texts = texts.take(self.rows)
        self._noun = noun

    @classmethod
    def listed(cls, table: Table, noun: str) -> "IdIndex":
        """The `id` column, in which no id may be repeated."""
        cells = id_cells(table, "id")
        index = alike = cls(cells, noun)
        if is_text(cells) and not table.is_stored and (plain := composed(cells)) is not cells:
            alike = cls(plain, noun)
        repeats = np.flatnonzero(as_mask(pc.equal(alike._texts[1:], alike._texts[:-1])))
        if len(repeats):
            first = int(repeats[alike.rows[repeats + 1].argmin()])
            earlier = table.row_name(alike.rows[first])
            problem = f"{alike.name(first)!r} is already the id of {earlier}."
            raise table.error(alike.rows[first + 1], "id", problem)
        return index

    @classmethod
    def named(cls, table: Table, column: str, noun: str) -> "IdIndex":
        """Every id that a column names. One that is spelled in several ways gets the plain one."""
        distinct = pa.chunked_array([id_cells(table, column).unique()])
        if is_text(distinct) and (plain := composed(distinct)) is not distinct:
            spelling: dict[str, str] = {}
            for form, text in zip(plain.to_pylist(), distinct.to_pylist(), strict=True):
                spelling[form] = form if form in spelling else text
            distinct = pa.chunked_array([list(spelling.values())], distinct.type)
        return cls(distinct, noun)

    def __len__(self) -> int:
        return len(self._texts)

    def name(self, index: int) -> str:
        return str(self._texts[int(index)].as_py())

    def cells(self, indices: Indices | None = None) -> pa.Array:
        return self._texts if indices is None else self._texts.take(indices)

    def names(self) -> Texts:
        return np.array(self._texts.to_pylist(), object)

    def case_warnings(self, label: str) -> list[Finding]:
        """Case and a final stop count in an id, but where no table lists the ids may be a slip."""
        lower = pc.utf8_rtrim(pc.utf8_lower(self._texts), ".,;")
        if lower.equals(self._texts):
            return []
        counts = pc.value_counts(lower)
        repeated = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
        if not len(repeated):
            return []
        one, two = self._texts.filter(pc.equal(lower, repeated[0])).to_pylist()[:2]
        return [
            Finding(
                "ids_alike",
                "{label}: {one!r} and {two!r} are two {noun}s, since case and punctuation "
                "count in ids. If they are one, spell them alike.",
                "Two {noun}s have nearly the same name. They are counted apart, but may be one.",
                noun=self._noun,
                private={"label": label, "one": one, "two": two},
            )
        ]

    def find(self, cells: pa.ChunkedArray) -> Indices:
        """The index of each cell's id, or MISSING."""
        if not len(cells):
            return np.empty(0, np.int32)
        if cells.type == pa.uint64() and (pc.max(cells).as_py() or 0) < 2**63:
            cells = cells.cast(pa.int64())
        if pa.types.is_integer(cells.type) and cells.type != pa.uint64() and not cells.null_count:
            found = self._find_numbers(cells)
        else:
            found = _index_in(as_text(cells), self._texts)
        if found.min(initial=0) == MISSING:
            missing = np.flatnonzero(found == MISSING)
            found[missing] = self._find_loosely(cells.take(missing))
        return found

    def look_up(self, table: Table, column: str) -> Indices:
        """The indices of a column of ids, which must all be known."""
        cells = id_cells(table, column)
        found = self.find(cells)
        if found.min(initial=0) == MISSING:
            row = int(found.argmin())
            raise table.error(row, column, self.unknown(cells[row].as_py()))
        return found

    def unknown(self, cell: object) -> str:
        name = cell_text(cell) or ""
        return f"there is no {self._noun} {name!r}.{suggest(name, self._texts.to_pylist())}"

    def _find_numbers(self, cells: pa.ChunkedArray) -> Indices:
        """Tens of millions of whole numbers are looked up without becoming text."""
        numbers, indices = self._numbers
        if not len(numbers):
            return np.full(len(cells), MISSING, np.int32)
        least, span = int(numbers.min()), int(np.ptp(numbers)) + 2
        if span > max(len(cells), 8 * len(numbers)):
            place = _index_in(cells.cast(pa.int64()), pa.array(numbers))
            return np.append(indices, np.int32(MISSING))[place]
        by_number = np.full(span, MISSING, np.int32)  # the last stands for all other numbers
        by_number[numbers - least] = indices
        found, done = np.empty(len(cells), np.int32), 0
        for chunk in cells.chunks:
            translate(chunk.to_numpy(), by_number, least, found[done : done + len(chunk)])
            done += len(chunk)
        return found

    @cached_property
    def _numbers(self) -> tuple[Counts, Indices]:
        """The ids that are whole numbers as a computer writes them, and their indices."""
        plain = np.flatnonzero(as_mask(pc.match_substring_regex(self._texts, _WHOLE_NUMBER)))
        return np.asarray(self._texts.take(plain).cast(pa.int64())), plain.astype(np.int32)

    def _find_loosely(self, cells: pa.ChunkedArray) -> Indices:
        cells = as_text(cells) if pa.types.is_nested(cells.type) else cells
        distinct = cells.unique()
        both = composed(
            pa.chunked_array([self._texts, *as_text(pa.chunked_array([distinct])).chunks])
        )
        # A program that reads the id 7 as a number may write it again as 7.0.
        both = pc.replace_substring_regex(both, r"^(-?[0-9]+)[.,]0+$", r"\1")
        found = _index_in(both[len(self) :], both[: len(self)].combine_chunks())
        return found[_index_in(cells, distinct)]


def _index_in(cells: pa.ChunkedArray, known: pa.Array) -> Indices:
    return as_array(pc.index_in(cells, known).fill_null(MISSING), np.int32)


def encoded(cells: pa.ChunkedArray) -> tuple[Indices, pa.Array]:
    """Each cell's place among the distinct cells, and those. A blank is one of them."""
    codes = cells.dictionary_encode("encode").combine_chunks()
    return as_array(codes.indices, np.int32), codes.dictionary


def read_labels(table: Table, column: str) -> tuple[Indices, list[str]]:
    """A column of few distinct texts: each row's place among them, and they. A blank is ""."""
    cells = table.column(column)
    place, distinct = encoded(as_text(cells) if pa.types.is_nested(cells.type) else cells)
    return place, [cell_text(cell) or "" for cell in distinct.to_pylist()]
