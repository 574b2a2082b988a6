"""What all answers share: named tables, one writer, and display in a notebook."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mitlp_opt.core.checks import one_of
from mitlp_opt.core.defaults import RESULT_FORMAT
from mitlp_opt.core.findings import STRAIGHT_LABEL, STRAIGHT_LINES, Finding, as_finding
from mitlp_opt.core.names import marked
from mitlp_opt.tables.write import EXTENSIONS, checked_extension, write_csv, write_json
from mitlp_opt.version import __version__

if TYPE_CHECKING:
    import pandas as pd  # slow to import, and the command never needs it

Row = dict[str, Any]
A_HOME = "a home"  # in place of a person's id, in what is passed round


class Sheet(NamedTuple):
    """A table of plain values. A missing one is None."""

    columns: Sequence[str]
    rows: list[Row]

    @classmethod
    def of(cls, /, **columns: ArrayLike) -> "Sheet":
        cells = zip(*map(_plain, columns.values()), strict=True)
        return cls(list(columns), [dict(zip(columns, row, strict=True)) for row in cells])


class Answer(ABC):
    """Some facts and any number of named tables, of which the first is the main one."""

    EXTENSIONS: ClassVar[tuple[str, ...]] = EXTENSIONS

    warnings: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for strict JSON."""
        facts = {name: _as_text(it) for name, it in self._facts().items()}
        return facts | {table: self._rows(table) for table in self._table_names()}

    def write(
        self, path: str | os.PathLike[str], table: str | None = None, *, personal: bool = False
    ) -> None:
        """Write the answer to a file, in the format of its extension.

        Args:
            path: A `.json` file takes everything, and a `.csv` one table. `EXTENSIONS` lists the
                others, such as maps and reports.
            table: The table's name. The default is the main one.
            personal: Whether a report or a map may show single people.

        Raises:
            InputError: The extension or the table is unknown.
        """
        path, table = Path(path), self._checked_table(table)
        extension = checked_extension(path, self.EXTENSIONS)
        if extension == ".json":
            write_json(path, self.to_dict())
        elif extension == ".csv":
            columns, rows = self._labelled(table)
            write_csv(path, columns, rows)
        else:
            self._draw(path, table, personal)

    def _repr_html_(self) -> str:
        from mitlp_opt.results.notebook import notebook_html

        homes: frozenset[str] = getattr(self, "_homes", frozenset())
        parts = (it if isinstance(it, str) else _unnamed(it, homes) for it in self._shown())
        return notebook_html(self._caution(), self._heading(), parts, self._shown_warnings())

    @abstractmethod
    def _table_names(self) -> Sequence[str]: ...

    @abstractmethod
    def _sheet(self, table: str) -> Sheet: ...

    @abstractmethod
    def _facts(self) -> dict[str, Any]:
        """All that JSON holds beside the tables."""

    def _draw(self, path: Path, table: str, personal: bool) -> None:
        """Write one of the formats that a subclass adds to `EXTENSIONS`."""
        raise NotImplementedError

    def _label(self) -> dict[str, str]:
        """The columns that say, once a table has left the answer, what its figures rest on."""
        label = {"data": "synthetic"} if getattr(self, "synthetic", False) else {}
        codes = (as_finding(it).code for it in getattr(self, "warnings", ()))
        return label | (STRAIGHT_LABEL if STRAIGHT_LINES in codes else {})

    def _caution(self) -> str | None:
        """What a reader must be told before anything else."""
        return None

    def _heading(self) -> str:
        return type(self).__name__

    def _shown(self) -> Iterator[str | Sheet]:
        """The paragraphs and tables that a notebook displays. None may name a customer."""
        yield self._sheet(self._table_names()[0])

    def _shown_warnings(self) -> Sequence[str]:
        return self.warnings

    def _checked_table(self, table: str | None) -> str:
        names = list(self._table_names())
        return names[0] if table is None else one_of("table", table, names)

    def _rows(self, table: str) -> list[Row]:
        return [dict(row) for row in self._sheet(self._checked_table(table)).rows]

    def _labelled(self, table: str) -> Sheet:
        (columns, rows), label = self._sheet(table), self._label()
        return Sheet([*columns, *label], [row | label for row in rows])

    def _frame(self, table: str) -> "pd.DataFrame":
        import pandas as pd

        columns, rows = self._sheet(table)
        return pd.DataFrame(rows, columns=list(columns))


@dataclass(frozen=True, eq=False, kw_only=True)
class Tabulated(Answer):
    """An answer about one instance, whose tables are made at once.

    A field that is left out of `repr` is also left out of `to_dict`.
    """

    instance: str
    synthetic: bool
    seconds: float
    warnings: tuple[Finding, ...]
    _sheets: Mapping[str, Sheet] = field(repr=False)
    _homes: frozenset[str] = field(default=frozenset(), repr=False)  # sites with a person's id

    def rows(self, table: str) -> list[Row]:
        """A table as plain values.

        Args:
            table: The table's name.
        """
        return self._rows(table)

    def _rows(self, table: str) -> list[Row]:
        rows = self._sheet(self._checked_table(table)).rows
        return [{name: _as_text(cell) for name, cell in row.items()} for row in rows]

    def _table_names(self) -> Sequence[str]:
        return list(self._sheets)

    def _sheet(self, table: str) -> Sheet:
        return self._sheets[table]

    def _facts(self) -> dict[str, Any]:
        facts = {each.name: getattr(self, each.name) for each in fields(self) if each.repr}
        return stamped(**facts)

    def _heading(self) -> str:
        return f"{type(self).__name__}: {marked(self.instance, self.synthetic)}"


def stamped(**facts: object) -> dict[str, Any]:
    """The facts for a JSON document, after its format and the program's version."""
    listed = {name: list(it) if isinstance(it, tuple) else it for name, it in facts.items()}
    return {"format": RESULT_FORMAT, "version": __version__, **listed}


def _unnamed(sheet: Sheet, homes: frozenset[str]) -> Sheet:
    def shown(cell: Any) -> Any:
        if isinstance(cell, list):
            return [*map(shown, cell)]
        return A_HOME if isinstance(cell, str) and cell in homes else cell

    return Sheet(sheet.columns, [{key: shown(row[key]) for key in row} for row in sheet.rows])


def _as_text(value: Any) -> Any:
    """Some libraries, such as PyYAML, refuse a subclass of `str`."""
    if isinstance(value, list):
        return [*map(_as_text, value)]
    return str(value) if isinstance(value, Finding) else value


def _plain(column: ArrayLike) -> list[Any]:
    cells = column.tolist() if isinstance(column, np.ndarray) else column
    return [None if cell != cell else cell for cell in cells]  # type: ignore[union-attr]
