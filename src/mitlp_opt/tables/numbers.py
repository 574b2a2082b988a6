"""Numbers and yes-or-no cells, however they are spelled."""

import math
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mitlp_opt.core.arrays import UNLIMITED, Counts, Floats, Mask
from mitlp_opt.tables.ids import as_text, composed, read_labels
from mitlp_opt.tables.table import Table, as_array, as_mask, is_text

YES = {"yes", "y", "true", "t", "1", "1.0", "on", "x", "ja", "wahr", "oui", "vrai", "sí", "si"}
NO = {"no", "n", "false", "f", "0", "0.0", "off", "", "nein", "falsch", "non", "faux", "falso"}
_SPACERS = " '\u00a0\u202f\u2019"  # what else people put between thousands
LARGEST = 1e100  # sums of products of such numbers stay finite


def _number_pattern(decimal: str, thousands: str) -> str:
    whole = rf"([0-9]+|[1-9][0-9]{{0,2}}([{thousands}{_SPACERS}][0-9]{{3}})+)"
    return rf"^[+-]?({whole}([{decimal}][0-9]*)?|[{decimal}][0-9]+)([eE][+-]?[0-9]+)?$"


_WITH_POINT, _WITH_COMMA = _number_pattern(".", ","), _number_pattern(",", ".")
_CURRENCY = r"(?P<sign>[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|CAD|AUD|INR|JPY|CNY|kr\.?|zł)"
_NUMBER_COLUMNS = ("x", "y", "lon", "lat", "length", "stay", "value", "bonus", "cost")


def read_numbers(
    table: Table, column: str, default: float | None = None, least: float = -math.inf
) -> Floats:
    """Finite numbers. With a `default`, cells may be blank and the column may be absent."""
    if default is not None and column not in table:
        return np.full(table.rows, default, np.float64)
    cells = table.required(column) if default is None else table.column(column)
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        numbers = as_array(cells, np.float64)
    else:
        numbers = as_array(_parse(table, column, as_text(cells)), np.float64)
    filled = table.filled(column)
    table.refuse(filled & ~np.isfinite(numbers), column, "is not a finite number.")
    table.refuse(np.abs(numbers) > LARGEST, column, f"is beyond ±{LARGEST:g}.")
    table.refuse(numbers < least, column, f"is below {least:g}.")
    if default is not None:
        numbers[~filled] = default
    return numbers


def read_whole_numbers(table: Table, column: str, default: int, least: int) -> Counts:
    """Whole numbers, of which any above UNLIMITED count as UNLIMITED."""
    if column not in table:
        return np.full(table.rows, default, np.int64)
    numbers = read_numbers(table, column, default, least)
    table.refuse(numbers != np.floor(numbers), column, "is not a whole number.")
    return np.minimum(numbers, UNLIMITED).astype(np.int64)


def read_flags(table: Table, column: str) -> Mask:
    """Yes or no; a blank or an absent column is no."""
    if column not in table:
        return np.zeros(table.rows, np.bool_)
    place, labels = read_labels(table, column)
    words = [label.casefold() for label in labels]
    yes = np.array([word in YES for word in words], np.bool_)[place]
    no = np.array([word in NO for word in words], np.bool_)[place]
    table.refuse(~(yes | no), column, "is neither yes nor no. Write yes, no, 1 or 0.")
    return yes


def _parse(table: Table, column: str, texts: pa.ChunkedArray) -> pa.ChunkedArray:
    if table.separator in (",", None):
        try:
            return texts.cast(pa.float64())
        except pa.ArrowInvalid:
            pass  # another spelling, or a bad cell to be named
    texts = pc.replace_substring(texts, "\u2212", "-")
    texts = _without_currency(table, column, texts) if column.endswith("cost") else texts
    point, comma = _fits(texts)
    if not (point | comma).all():
        # Accountants write a negative number as (7.25) or 7.25-.
        texts = pc.replace_substring_regex(composed(texts), r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2")
        point, comma = _fits(texts)
    table.refuse(~(point | comma), column, "is not a finite number.")
    if point.all() and comma.all():
        decimal = _settle_mark(table, column, texts)
    else:
        decimal = "." if point.sum() >= comma.sum() else ","
        problem = f"does not fit the other rows, whose decimal mark is {decimal!r}."
        table.refuse(~(point if decimal == "." else comma), column, problem)
        if decimal == "," and table.separator in (",", None):
            # Here one stray `2,5` must not turn every `1.234` into thousands.
            dotted = as_mask(pc.match_substring(texts, "."))
            table.refuse(dotted & point, column, problem)
    thousands = "," if decimal == "." else "."
    texts = pc.replace_substring_regex(texts, f"[{thousands}{_SPACERS}]", "")
    return pc.replace_substring(texts, decimal, ".").cast(pa.float64())


def _without_currency(table: Table, column: str, texts: pa.ChunkedArray) -> pa.ChunkedArray:
    found = pc.extract_regex(texts, _CURRENCY).combine_chunks().flatten()[0]
    signs = found.drop_null().unique().to_pylist()
    if len(signs) > 1:
        problem = f"is not in {signs[0]}, as an earlier row is. Give all in one currency."
        table.refuse(as_mask(pa.chunked_array([pc.not_equal(found, signs[0])])), column, problem)
    return pc.utf8_trim_whitespace(pc.replace_substring(texts, signs[0], "")) if signs else texts


def _fits(texts: pa.ChunkedArray) -> tuple[Mask, Mask]:
    """Which cells can be read with a decimal point, and which with a decimal comma."""
    return (
        as_mask(pc.match_substring_regex(texts, _WITH_POINT), null=True),
        as_mask(pc.match_substring_regex(texts, _WITH_COMMA), null=True),
    )


def _mark_of_people(table: Table, column: str, texts: pa.ChunkedArray, marked: Mask) -> str | None:
    """A population of `1,420` beside one of `95` has thousands. A weight may have decimals."""
    thousands, decimal = (".", ",") if table.separator == ";" else (",", ".")
    is_weight = re.search("weight|flow|demand", table.written.get(column, column), re.IGNORECASE)
    plain = as_array(pc.utf8_length(texts).fill_null(0), np.int64)[~marked]
    has_thousands = as_mask(pc.match_substring(texts, thousands))[marked].all()
    # Decimals to three places would be written so in every row, or else without a last 0.
    is_padded = plain.any() and pc.any(pc.ends_with(texts.filter(marked), "0")).as_py()
    is_likely = is_padded or (not is_weight and (plain.any() or table.separator == ","))
    return decimal if has_thousands and is_likely and (plain <= 3).all() else None


def _settle_mark(table: Table, column: str, texts: pa.ChunkedArray) -> str:
    """The decimal mark of a column such as `1,250`, going by the table's other numbers."""
    marked = as_mask(pc.match_substring_regex(texts, "[.,]"))
    if not marked.any():
        return "."
    marks = set()
    for name, cells in table.columns.items():
        if name.split("_")[-1] in _NUMBER_COLUMNS and is_text(cells):
            point, comma = _fits(cells)
            if point.all() != comma.all():
                marks.add("." if point.all() else ",")
    if len(marks) == 1:
        return marks.pop()
    if column in ("count", "capacity", "cost") and (
        decimal := _mark_of_people(table, column, texts, marked)
    ):
        return decimal
    if table.separator == ";" or pc.any(pc.match_substring(texts, ",")).as_py():
        problem = (
            "is ambiguous: the mark may be a decimal mark or may separate thousands. "
            "Remove thousands separators, or give one number another count of decimals."
        )
        table.refuse(marked, column, problem)
    return "."
