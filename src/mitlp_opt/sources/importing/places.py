"""Candidate sites and existing facilities."""

from typing import Any

import numpy as np
import pyarrow as pa

from mitlp_opt.core.arrays import Floats
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import counted, first_few, suggest
from mitlp_opt.instance.settings import name_key
from mitlp_opt.sources.importing.columns import has_pair, missing, need_position
from mitlp_opt.sources.importing.context import Context
from mitlp_opt.tables.ids import IdIndex, as_text
from mitlp_opt.tables.numbers import read_numbers, read_whole_numbers
from mitlp_opt.tables.read import read_table
from mitlp_opt.tables.table import Table

_BLANK = -1


def numbered(word: str, rows: int) -> pa.ChunkedArray:
    """Ids for rows that have none: `site-1`, `site-2` and so on."""
    return pa.chunked_array([[f"{word}-{row + 1}" for row in range(rows)]], pa.large_string())


def texts(table: Table, column: str) -> pa.ChunkedArray:
    """An optional column as text."""
    if column in table:
        return as_text(table.column(column))
    return pa.chunked_array([pa.nulls(table.rows, pa.large_string())])


def read_sites(context: Context) -> pa.Table | None:
    """None where every node is a candidate."""
    streets = context.streets
    if "sites" not in context.sources:
        if streets.roadside.all() or not streets.roadside.any():
            return None
        barred = counted(int((~streets.roadside).sum()), "node")
        context.ledger.notes.append(
            f"Every node is a candidate site, but for {barred} on motorways and bridges and in "
            "tunnels."
        )
        ids = streets.ids.filter(streets.roadside)
        return pa.table({"id": ids, "node": ids})

    table = context.sources.read("sites")
    columns: dict[str, Any] = {"id": _site_ids(table)}
    near = np.ones(table.rows, np.bool_)
    if "node" in table and (table.filled("node").all() or not has_pair(table)):
        columns["node"] = streets.ids.take(streets.look_up(table, "node"))
    else:
        need_position(table, "sites")
        points, xy = streets.place(table)
        max_snap = context.options.max_snap
        # Loading joins a site to the nearest road, which may be a tunnel beneath it.
        shift, kerb = streets.nearest_roadside(xy, max_snap)
        near = streets.is_near(xy, max_snap) & ~(shift > max_snap)
        context.leave_out_far(table, ~near, points._replace(values=points.values[~near]), "site", 0)
        columns |= streets.position(points)
        if (moved := shift <= max_snap).any():
            for axis, values in streets.frame.position(kerb).items():
                columns[axis][moved] = values[moved]
            _warn_of_moves(context, table, columns["id"].filter(moved).to_pylist(), shift[moved])
    if "capacity" in table:
        capacity = read_whole_numbers(table, "capacity", _BLANK, least=0)
        columns["capacity"] = pa.array(capacity, mask=capacity == _BLANK)
    if "cost" in table:
        columns["cost"] = pa.array(read_numbers(table, "cost", np.nan, least=0), from_pandas=True)
    return pa.table(columns).filter(near)


def _warn_of_moves(context: Context, table: Table, ids: list[str], metres: Floats) -> None:
    named = first_few([f"{ids[it]} ({metres[it]:,.0f} m)" for it in np.argsort(-metres)])
    context.ledger.warnings.append(
        f"{table.label}: moved {counted(len(ids), 'site')} to a street, as the nearest road is a "
        f"motorway, a bridge or a tunnel: {named}."
    )


def _site_ids(table: Table) -> pa.ChunkedArray:
    if "id" in table:
        IdIndex.listed(table, "site")
        return texts(table, "id")
    names = texts(table, "name")
    is_distinct = not names.null_count and len(names.unique()) == table.rows
    return names if is_distinct else numbered("site", table.rows)


def facility_rows(context: Context, table: Table) -> pa.Table:
    """Without a column of categories, all are of the one that is being planned."""
    need_position(table, "facilities")
    streets, category = context.streets, context.options.category
    if "category" in table:
        categories = as_text(table.required("category"))
    elif category is None:
        raise missing(table, "facilities", "category", "a column category, or else --category")
    else:
        categories = pa.repeat(pa.scalar(category, pa.large_string()), table.rows)
    points, _ = streets.place(table)
    if hint := streets.frame.swap_hint(table, points, context.options.max_snap):
        raise InputError(f"{table.label}: {hint}")
    named = {"id": texts(table, "id"), "category": categories, "brand": texts(table, "brand")}
    return pa.table({**named, **streets.position(points)})


def tagged_rows(context: Context, rows: list[dict[str, Any]]) -> pa.Table:
    """Facilities found by their tags. They are rivals of the category that is being planned."""
    known = ["id", "lon", "lat", "brand", *([] if context.options.category else ["category"])]
    return facility_rows(context, read_table(rows, "tagged facilities", known))


def warn_of_no_rivals(context: Context, facilities: pa.Table) -> None:
    category, named = context.options.category, facilities["category"].unique().to_pylist()
    if category and name_key(category) not in map(name_key, named):
        context.ledger.warnings.append(
            f"No facility has the category {category!r}, so there are no rivals."
            f"{suggest(category, named)}"
        )
