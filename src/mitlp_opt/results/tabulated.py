"""What the answers of `check` and the what-ifs share: tables, files, and display in a notebook."""

import csv
import io
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mitlp_opt.core.checks import one_of
from mitlp_opt.core.defaults import RESULT_FORMAT
from mitlp_opt.tables.write import checked_extension, write_csv, write_json
from mitlp_opt.version import __version__

if TYPE_CHECKING:
    import pandas as pd  # slow to import, and the command never needs it

Row = dict[str, Any]
_MOST_SHOWN_ROWS, _MOST_SHOWN_ITEMS = 40, 8


class Sheet(NamedTuple):
    """A table of plain values. A missing one is None."""

    columns: Sequence[str]
    rows: list[Row]

    @classmethod
    def of(cls, **columns: ArrayLike) -> "Sheet":
        cells = zip(*map(_plain, columns.values()), strict=True)
        return cls(list(columns), [dict(zip(columns, row, strict=True)) for row in cells])


@dataclass(frozen=True, eq=False, kw_only=True)
class Tabulated:
    """A field that is left out of `repr` is also left out of `to_dict`."""

    EXTENSIONS: ClassVar[tuple[str, ...]] = (".json", ".csv")

    instance: str
    synthetic: bool
    seconds: float
    warnings: tuple[str, ...]
    _sheets: Mapping[str, Sheet] = field(repr=False)  # the main one comes first

    def rows(self, table: str) -> list[Row]:
        """A table as plain values."""
        return [dict(row) for row in self._sheet(table).rows]

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for strict JSON."""
        facts = {each.name: getattr(self, each.name) for each in fields(self) if each.repr}
        return {
            "format": RESULT_FORMAT,
            "version": __version__,
            **{name: list(it) if isinstance(it, tuple) else it for name, it in facts.items()},
            **{table: self.rows(table) for table in self._sheets},
        }

    def write(self, path: str | os.PathLike[str], table: str | None = None) -> None:
        """Write everything as `.json`, or one table, by default the first, as `.csv`."""
        path = Path(path)
        if checked_extension(path, self.EXTENSIONS) == ".json":
            write_json(path, self.to_dict())
            return
        columns, rows = self._sheet(next(iter(self._sheets)) if table is None else table)
        label = {"data": "synthetic"} if self.synthetic else {}
        flat = ({name: _csv_cell(cell) for name, cell in row.items()} | label for row in rows)
        write_csv(path, [*columns, *label], flat)

    def _sheet(self, table: str) -> Sheet:
        return self._sheets[one_of("table", table, list(self._sheets))]

    def _frame(self, table: str) -> "pd.DataFrame":
        import pandas as pd

        columns, rows = self._sheets[table]
        return pd.DataFrame(rows, columns=list(columns))

    def _shown(self) -> Iterator[str | Sheet]:
        """The paragraphs and tables that a notebook displays."""
        yield from self._sheets.values()

    def _repr_html_(self) -> str:
        name = self.instance + (" (synthetic)" if self.synthetic else "")
        parts = [
            f"<p><b>{type(self).__name__}: {escape(name)}</b></p>",
            *(_html(part) for part in self._shown()),
            *(_html(f"Warning: {warning}") for warning in self.warnings),
        ]
        # The classes keep a notebook from reading dollar signs in ids as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _plain(column: ArrayLike) -> list[Any]:
    cells = column.tolist() if isinstance(column, np.ndarray) else column
    return [None if cell != cell else cell for cell in cells]  # type: ignore[union-attr]


def _csv_cell(cell: object) -> object:
    """A list of ids is written as the command's options take it."""
    if not isinstance(cell, list):
        return cell
    line = io.StringIO()
    csv.writer(line).writerow(cell)
    return line.getvalue().removesuffix("\r\n")


def _html(part: str | Sheet) -> str:
    if isinstance(part, str):
        return f"<p>{escape(part)}</p>"
    columns, rows = part
    head = "".join(f"<th>{escape(name)}</th>" for name in columns)
    body = "".join(
        "<tr>" + "".join(f"<td>{escape(_cell_text(row[name]))}</td>" for name in columns) + "</tr>"
        for row in rows[:_MOST_SHOWN_ROWS]
    )
    hidden = len(rows) - _MOST_SHOWN_ROWS
    more = _html(f"and {hidden:,} more rows") if hidden > 0 else ""
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{more}"


def _cell_text(cell: object) -> str:
    if isinstance(cell, list):
        return ", ".join(cell[:_MOST_SHOWN_ITEMS]) + (", ..." * (len(cell) > _MOST_SHOWN_ITEMS))
    if isinstance(cell, float):
        return f"{cell:,.7g}"
    return "" if cell is None else str(cell)
