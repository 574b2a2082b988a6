"""People who are somewhere and make no trips: villages, census areas, calls."""

from typing import Any

import numpy as np
import pyarrow as pa

from mitlp_opt.instance.people import read_stays
from mitlp_opt.instance.points import windows
from mitlp_opt.instance.roads import has_stretch
from mitlp_opt.sources.importing.columns import need_position
from mitlp_opt.sources.importing.context import Context
from mitlp_opt.sources.importing.dirty_rows import UsableRows
from mitlp_opt.sources.importing.local_times import date_cells, read_local_trip_times
from mitlp_opt.sources.importing.places import carried_columns, listed_ids, named_nodes, names_nodes
from mitlp_opt.tables.numbers import read_numbers
from mitlp_opt.tables.parquet import MADE_BY
from mitlp_opt.tables.table import Table
from mitlp_opt.tables.times import clock_cells


def read_points(context: Context) -> pa.Table:
    """The instance's table `points`."""
    sources, streets = context.sources, context.streets
    table = sources.gathered(sources.read("points"), streets.frame.crs, streets.scale)
    ids = listed_ids(table, "point")
    count = read_numbers(table, "count", np.nan if "count" in table else 1, least=0)
    if (empty := count == 0).any() and not empty.all():
        context.ledger.notes.append(f"{table.label}: passed over {empty.sum():,} of count 0.")
        table, ids, count = table.select(~empty), ids.filter(~empty), count[~empty]
    usual = count[count > 0].mean() if (count > 0).any() else 1.0
    rows = UsableRows(context.ledger, table, "point", people=np.nan_to_num(count, nan=usual))
    rows.leave_out_blank("with no id", "id")
    rows.leave_out_blank("with a blank count", "count")
    place = {"node": named_nodes(context, rows)} if names_nodes(table) else _snap(context, rows)
    columns = {"id": ids.take(rows.index), **place, "count": count[rows.index]}
    columns |= _times(context, rows.table) | carried_columns(rows.table, "points")
    if "geometry" in rows.table:
        columns["geometry"] = rows.table.column("geometry")
    return pa.table(columns, metadata={MADE_BY: b""})


def _snap(context: Context, rows: UsableRows) -> dict[str, Any]:
    """The node is named for when stretches are left out, as the nearest may be in a tunnel."""
    need_position(rows.table, "points")
    streets = context.streets
    points, xy = streets.place(context.leave_out_unplaced(rows))
    (node, to_node), to_road = streets.snap(xy), streets.to_roadside(xy)
    distance = np.minimum(to_node, to_road)
    near = distance <= context.options.max_snap
    table = context.leave_out_far(rows, ~near, points._replace(values=points.values[~near]))
    context.ledger.notes.append(
        f"{table.label}: the points lie {np.median(distance[near]):,.0f} m from the roads at "
        f"the median, and {distance[near].max():,.0f} m at most."
    )
    position = streets.position(points._replace(values=points.values[near]))
    counts = has_stretch(table)
    # Loading would keep a row with a node and no stretch at that node.
    node_cells = pa.array(node[near], mask=~counts & (to_road <= to_node)[near])
    return {"node": streets.ids.take(node_cells), **position, "off_road": counts}


def _times(context: Context, table: Table) -> dict[str, Any]:
    times, columns = read_local_trip_times(table, context.options), {}
    if table.filled("depart").any():
        columns["depart"] = clock_cells(times.depart).cast(pa.string())
    if not np.isnan(times.date).all():
        columns["date"] = date_cells(times.date, times.depart)
    if len(window := windows(table, np.arange(table.rows), context.options.window or 0)):
        columns["window"] = pa.array(window)
    if "stay" in table:
        columns["stay"] = pa.array(read_stays(table), from_pandas=True)
    return columns
