"""A travel table as one row for each pair, whatever its layout was."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mitlp_opt.core.arrays import Floats, Indices
from mitlp_opt.core.defaults import Measure
from mitlp_opt.core.findings import Finding
from mitlp_opt.instance.travel_cells import NO_WAY, UNITS, Layout, read_travel_cells, without_marks
from mitlp_opt.tables.ids import MISSING, IdIndex
from mitlp_opt.tables.table import Table, as_mask, is_text

NAME_THEM = "--travel-columns site=HEADER,customer=HEADER,travel=HEADER"
_SAMPLE = 200  # cells that tell whether a column holds numbers


class Side(NamedTuple):
    ids: IdIndex
    of_pair: Indices
    details: Table | None = None  # `id`, and what the table says of each under its own headers


class Pairs(NamedTuple):
    """The two sides are origins and destinations, or rows and columns."""

    label: str
    sides: tuple[Side, Side]
    travel: Floats  # NaN for no way
    unit: str | None  # of `travel`
    site_side: int | None = None  # if the headers say
    is_directed: bool = False  # the headers say that travel runs from the first side
    rows: Table | None = None  # of a long table, to name a pair's row
    is_turned: bool = False  # the first side is the matrix's columns
    described: Mapping[str, str] = {}  # by header, the column of customers or sites that it may be
    unread: Sequence[str] = ()
    needs_unit: bool = False  # the header shows that the numbers are no metres

    @property
    def measure(self) -> Measure | None:
        return None if self.unit is None else UNITS[self.unit][0]


@dataclass(frozen=True)
class Asked:
    """What is known before the table is read."""

    layout: Layout
    mapping: Mapping[str, str]  # the user's headers
    listed: Sequence[IdIndex]  # each column of the other tables that may hold their ids
    warnings: list[Finding]
    keeps_unit: bool  # the numbers stay in the header's unit, since an instance's `within` is in it

    def known(self, cells: pa.ChunkedArray) -> int:
        """How many of the cells are ids in one of the other tables."""
        return max((int((it.find(cells) != MISSING).sum()) for it in self.listed), default=0)

    def lists(self, *names: str) -> bool:
        return self.known(pa.chunked_array([names], pa.large_string())) > 0


def holds_words(table: Table, header: str) -> bool:
    """Whether a column is text, and not travel with a slip or with its unit in each cell."""
    if not is_text(cells := table.column(header)):
        return False
    cells = cells.drop_null()[:_SAMPLE]
    cells = cells.filter(pc.invert(pc.is_in(pc.utf8_lower(cells), pa.array(NO_WAY, cells.type))))
    begin, are = (
        int(as_mask(pc.match_substring_regex(cells, f"^[-+\u2212(]?[.,]?[0-9]{rest}")).sum())
        for rest in ("", "[^a-zA-Z]*$")
    )
    return 2 * begin < len(cells) or (not are and begin < len(cells))


def repeats(table: Table, *headers: str) -> bool:
    """Whether two rows agree in all those columns."""
    rows = pa.table([table.column(it) for it in headers], [*map(str, range(len(headers)))])
    return len(rows.group_by(rows.column_names, use_threads=False).aggregate([])) < table.rows


def travel_in(table: Table, column: str, asked: Asked) -> Floats:
    travel = read_travel_cells(table, column)
    return without_marks(
        travel, asked.layout, lambda row, text: table.error(row, column, text), asked.warnings
    )


def grid_sides(down: Table, across: Table) -> tuple[Side, Side]:
    """Of a matrix whose cells are taken column by column."""
    rows, columns = IdIndex.listed(down, "id"), IdIndex.listed(across, "id")
    row, column = (np.argsort(it.rows).astype(np.int32) for it in (rows, columns))
    return (
        Side(rows, np.tile(row, len(columns)), down),
        Side(columns, np.repeat(column, len(rows)), across),
    )
