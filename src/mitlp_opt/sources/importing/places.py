"""Candidate sites and existing facilities."""

from difflib import get_close_matches
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mitlp_opt.core.arrays import Floats
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding
from mitlp_opt.core.names import counted, first_few, suggest
from mitlp_opt.instance.groups import own_column
from mitlp_opt.instance.limits import read_bay_columns, read_min_loads
from mitlp_opt.instance.reader import has_pair
from mitlp_opt.instance.roads import has_stretch
from mitlp_opt.instance.schema import KNOWS_MIN_LOAD, KNOWS_STRETCHES, stored_header
from mitlp_opt.instance.settings import name_key
from mitlp_opt.sources.importing.columns import COLUMNS, need_position
from mitlp_opt.sources.importing.context import Context
from mitlp_opt.sources.importing.dirty_rows import FOR_SITES, UsableRows
from mitlp_opt.tables.ids import MISSING, IdIndex, as_text, id_cells
from mitlp_opt.tables.layers import FEATURE_ID
from mitlp_opt.tables.numbers import read_numbers, read_whole_numbers
from mitlp_opt.tables.parquet import MADE_BY
from mitlp_opt.tables.read import read_table
from mitlp_opt.tables.table import Table, WithOthers, header_key

_BLANK = -1
_ANOTHER_REGION = 50_000.0  # metres from the roads
_BESIDE_A_ROAD = 100.0  # metres
_MISSPELT = 0.8  # the likeness of two names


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
        if (streets.candidates == streets.through).all() or not streets.candidates.any():
            return None
        barred = counted(int((streets.through & ~streets.candidates).sum()), "node")
        context.ledger.notes.append(
            f"Every node is a candidate site, but for {barred} on motorways and bridges and in "
            "tunnels."
        )
        ids = streets.ids.filter(streets.candidates)
        return pa.table({"id": ids, "node": ids, "bare_node": np.ones(len(ids), np.bool_)})

    return _site_rows(context, context.sources.read("sites"))


def tagged_sites(context: Context, found: list[dict[str, Any]], label: str) -> pa.Table:
    """Candidates found by their tags. Any number may be off the roads, as nobody picked them."""
    streets, ledger, max_snap = context.streets, context.ledger, context.options.max_snap
    table = read_table(found, "tagged sites", WithOthers(["id", "lon", "lat", "name"]))
    xy = streets.place(table)[1]
    is_near = streets.is_near(xy, max_snap) & ~(
        streets.nearest_roadside(xy, max_snap)[0] > max_snap
    )
    names = np.array([row["name"] or row["id"] for row in found], object)
    why = f"over {max_snap:g} m from the roads"
    if not is_near.any():
        raise InputError(f"{label}: every place with a site tag is {why}.")
    ledger.leave_out(
        label, int((~is_near).sum()), "tagged site", why, first_few([*names[~is_near]])
    )
    if len(remote := names[is_near & ~streets.is_near(xy, _BESIDE_A_ROAD)]):
        ledger.warnings.append(
            Finding(
                "remote_sites",
                "{label}: kept {sites} over {metres:g} m from the roads, which the goals reach "
                "in a straight line: {names}.",
                "For {sites} over {metres:g} m from a road, the last stretch is taken as "
                "straight: {names}.",
                sites=counted(len(remote), "tagged site"),
                metres=_BESIDE_A_ROAD,
                names=first_few([*remote]),
                private={"label": label},
            )
        )
    if below := sum(row["underground"] for row, it in zip(found, is_near, strict=True) if it):
        ledger.notes.append(
            f"Kept {counted(below, 'tagged site')} underground. Each is reached from the nearest "
            "street, which may not be where its entrance is."
        )
    return _site_rows(context, table.select(is_near))


def _site_rows(context: Context, table: Table) -> pa.Table:
    ids, rows = listed_ids(table, "site"), UsableRows(context.ledger, table, "site", FOR_SITES)
    table = rows.leave_out_blank("with no id", "id")
    columns: dict[str, Any]
    if names_nodes(table):
        columns = {"node": named_nodes(context, rows)}
    else:
        need_position(table, "sites")
        columns = _site_positions(context, rows, ids)
    table, columns = rows.table, {"id": ids.take(rows.index), **columns}
    if "cost" in table:
        columns["cost"] = pa.array(read_numbers(table, "cost", np.nan, least=0), from_pandas=True)
    return _settled(columns | _limits(context, table) | carried_columns(table, "sites"))


def _settled(columns: dict[str, Any]) -> pa.Table:
    """Marked as ours, so that loading does not question its headers again."""
    return pa.table(columns, metadata={MADE_BY: b"", KNOWS_STRETCHES: b"", KNOWS_MIN_LOAD: b""})


def carried_columns(table: Table, name: str) -> dict[str, pa.ChunkedArray]:
    """The columns that only describe the places. They come through to results."""
    shapes = map(header_key, (FEATURE_ID, *COLUMNS[name]["geometry"]))
    used = {*shapes, *map(header_key, table.written.values())}
    others = {"name": texts(table, "name")} if table.filled("name").any() else {}
    return others | {
        stored_header(header, name): cells
        for header, cells in table.others.items()
        if header_key(header) not in used and header not in others
    }


def names_nodes(table: Table) -> bool:
    return "node" in table and (bool(table.filled("node").all()) or not has_pair(table))


def named_nodes(context: Context, rows: UsableRows) -> pa.Array:
    """The nodes of the rows that remain once those with none, or an unknown one, are out."""
    streets, table = context.streets, rows.leave_out_blank("with no node", "node")
    unknown = streets.index.find(id_cells(table, "node")) == MISSING
    first = table.column("node")[int(unknown.argmax())].as_py()
    table = rows.leave_out(
        unknown,
        "at a node that is not listed",
        lambda: f"In the roads, {streets.index.unknown(first)}",
    )
    return streets.ids.take(streets.look_up(table, "node"))


def _limits(context: Context, table: Table) -> dict[str, Any]:
    """The limits on load and bays, checked here so that a fault names the user's own row."""
    columns = {}
    if "capacity" in table:
        capacity = read_whole_numbers(table, "capacity", _BLANK, least=0)
        columns["capacity"] = pa.array(capacity, mask=capacity == _BLANK)
    if (least := read_min_loads(table, np.arange(table.rows))) is not None:
        columns["min_load"] = pa.array(least, mask=least < 0)
    if bays := read_bay_columns(table, np.arange(table.rows), context.ledger.warnings):
        for name, values in bays._asdict().items():
            if not np.isnan(values).all():
                is_text = name == "open"
                columns[name] = (
                    texts(table, name) if is_text else pa.array(values, from_pandas=True)
                )
    return columns


def _site_positions(context: Context, rows: UsableRows, ids: pa.ChunkedArray) -> dict[str, Any]:
    streets, max_snap = context.streets, context.options.max_snap
    points, xy = streets.place(context.leave_out_unplaced(rows))
    shift, kerb = streets.nearest_roadside(xy, max_snap)
    near = streets.is_near(xy, max_snap) & ~(shift > max_snap)
    columns: dict[str, Any] = streets.position(points)
    moved = shift <= max_snap
    if moved.any():
        for axis, values in streets.frame.position(kerb).items():
            columns[axis][moved] = values[moved]
        way = streets.frame.metres(rows.table, streets.frame.own._replace(values=kerb)) - xy
        columns["moved_east"], columns["moved_north"] = np.where(moved, way.T, 0)
        _warn_of_moves(context, rows.table.select(moved), ids.take(rows.index[moved]), shift[moved])
    if not (counts := has_stretch(rows.table)).all():
        columns["off_road"] = counts
    context.leave_out_far(rows, ~near, points._replace(values=points.values[~near]))
    return {axis: values[near] for axis, values in columns.items()}


def _warn_of_moves(context: Context, table: Table, ids: pa.ChunkedArray, metres: Floats) -> None:
    given = own_column({**table.others, **table.columns}, "name")
    names = (ids if given is None else pc.coalesce(as_text(given), as_text(ids))).to_pylist()
    named = first_few([f"{names[it]} ({metres[it]:,.0f} m)" for it in np.argsort(-metres)])
    context.ledger.warnings.append(
        Finding(
            "sites_moved",
            "{label}: moved {sites} to a street, as the nearest road is a motorway, a bridge, "
            "a tunnel or an island: {names}.",
            "{sites} had to be moved to a street, off a motorway, a bridge or a tunnel: {names}.",
            sites=counted(len(ids), "site"),
            names=named,
            private={"label": table.label},
        )
    )


def listed_ids(table: Table, noun: str) -> pa.ChunkedArray:
    """Its ids, or else its names if they all differ, or else `site-1` and so on."""
    if "id" in table:
        IdIndex.listed(table.select(table.filled("id")), noun)
        return texts(table, "id")
    names = texts(table, "name")
    is_distinct = not names.null_count and len(names.unique()) == table.rows
    return names if is_distinct else numbered(noun, table.rows)


def facility_rows(context: Context, table: Table) -> pa.Table:
    """Without a column of categories, all are of the one that is being planned."""
    streets, category = context.streets, context.options.category
    rows = UsableRows(context.ledger, table, "facility")
    rows.leave_out_blank("with no category", "category")
    if "node" in table and not has_pair(table):
        node = named_nodes(context, rows)
        position = streets.frame.own.values[streets.look_up(rows.table, "node")]
        place = {"node": as_text(pa.chunked_array([node])), **streets.frame.position(position)}
        place["off_road"] = np.zeros(len(node), np.bool_)
    else:
        need_position(table, "facilities")
        place = _facility_positions(context, context.leave_out_unplaced(rows))
    table = rows.table
    is_named = "id" in table or len(texts(table, "name").drop_null().unique()) == table.rows
    categories = texts(table, "category")
    if "category" not in table:
        categories = pa.repeat(pa.scalar(category, pa.large_string()), table.rows)
    ids = listed_ids(table, "facility") if is_named else texts(table, "id")
    named = {"id": ids, "category": categories, "brand": texts(table, "brand")}
    return _settled(named | place | _limits(context, table) | carried_columns(table, "facilities"))


def _facility_positions(context: Context, table: Table) -> dict[str, Any]:
    streets, max_snap = context.streets, context.options.max_snap
    points, xy = streets.place(table)
    if hint := streets.frame.swap_hint(table, points, max_snap):
        raise InputError(f"{table.label}: {hint}")
    if not streets.frame.share_inside(xy, _ANOTHER_REGION):
        raise InputError(
            f"{table.label}: none is within {_ANOTHER_REGION / 1000:g} km of the roads. "
            f"{streets.frame.why_far(table, points, max_snap)}"
        )
    columns: dict[str, Any] = streets.position(points)
    if not (counts := has_stretch(table)).all():
        columns["off_road"] = counts
    return columns


def tagged_rows(context: Context, rows: list[dict[str, Any]]) -> pa.Table:
    """Facilities found by their tags. They are of the category that is being planned."""
    known = ["id", "lon", "lat", "brand", "bays", "name"]
    known += [] if context.options.category else ["category"]
    return facility_rows(context, read_table(rows, "tagged facilities", known))


def check_categories(context: Context, facilities: pa.Table) -> None:
    """A slip in the category's name would hide all the competition."""
    category, named = context.options.category, facilities["category"].unique().to_pylist()
    if None in named and len(named) > 1:
        raise InputError("facilities need a column category, or else --category, beside the tags.")
    keys = {name_key(name): name for name in named if name}
    if not category or name_key(category) in keys:
        return
    alike = get_close_matches(name_key(category), keys, 1, _MISSPELT)
    if alike and "facilities" in context.sources:
        raise InputError(
            f"No facility has the category {category!r}, but some have {keys[alike[0]]!r}. Spell "
            "the two alike, or count all as competitors with --columns facilities:category=."
        )
    context.ledger.warnings.append(
        Finding(
            "no_competitors",
            "No facility has the category {category!r}, so there are no competitors.{hint}",
            "No existing facility of this kind was found here, so rivals may be missing.",
            category=category,
            private={"hint": suggest(category, named)},
        )
    )
