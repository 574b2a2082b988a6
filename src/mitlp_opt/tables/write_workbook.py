"""Writing tables as the sheets of an Excel workbook."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from mitlp_opt.core.atomic import atomic_path

# Excel's limits.
MOST_ROWS = 1_048_575  # under the header
_MOST_CHARACTERS = 32_767
_MOST_DIGITS = 15
_CUT = " [cut here: a cell holds no more]"


def write_workbook(path: Path, tables: Mapping[str, pa.Table]) -> None:
    """A table that is too long goes on in `NAME 2`. A field's `unit` follows its header."""
    with atomic_path(path) as draft:
        options = {"constant_memory": True, "tmpdir": draft.parent, "use_zip64": True}
        book = xlsxwriter.Workbook(draft, options)
        bold = book.add_format({"bold": True})
        for name, table in tables.items():
            for part, first in enumerate(range(0, max(len(table), 1), MOST_ROWS), 1):
                sheet = book.add_worksheet(name if part == 1 else f"{name} {part}")
                _fill(sheet, table.slice(first, MOST_ROWS), bold)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None  # the system's own, which `atomic_path` words


def _fill(sheet: Any, table: pa.Table, bold: Any) -> None:
    for column, field in enumerate(table.schema):
        unit = (field.metadata or {}).get(b"unit", b"").decode()
        header = f"{field.name} ({unit})" if unit else field.name
        longest = max(len(str(it)) for it in (header, *table[column][:100].to_pylist()))
        sheet.set_column(column, column, min(longest, 60) + 3)
        sheet.write_string(0, column, header, bold)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(table), table.num_columns - 1)
    batches = ([it.to_pylist() for it in batch.columns] for batch in table.to_batches(10_000))
    rows = (cells for batch in batches for cells in zip(*batch, strict=True))
    for row, cells in enumerate(rows, 1):
        for column, cell in enumerate(cells):
            if isinstance(cell, bool):
                sheet.write_boolean(row, column, cell)
            elif _is_kept_as_number(cell):
                sheet.write_number(row, column, cell)
            elif cell is not None:
                text = str(cell)
                if len(text) > _MOST_CHARACTERS:
                    text = text[: _MOST_CHARACTERS - len(_CUT)] + _CUT
                sheet.write_string(row, column, text)  # never a formula, a link or a number


def _is_kept_as_number(cell: object) -> bool:
    if isinstance(cell, int):
        return bool(abs(cell) < 10**_MOST_DIGITS)
    return isinstance(cell, float) and math.isfinite(cell)
