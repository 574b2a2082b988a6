"""Trips that are given by their ends, and the account of those that are left out."""

from typing import NamedTuple

import numpy as np

from mitlp_opt.arrays import Floats, Indices, Mask
from mitlp_opt.city.intake import TripEnds
from mitlp_opt.city.snapping import nearest_nodes
from mitlp_opt.errors import InputError
from mitlp_opt.instance.positions import Points, has_position, read_points
from mitlp_opt.instance.roads import RoadMap
from mitlp_opt.io.cells import cell_text
from mitlp_opt.io.names import counted, first_few
from mitlp_opt.io.table import Table

_MOST_LEFT_OUT = 0.1


class Ends(NamedTuple):
    source: Indices
    target: Indices
    snapped: Mask  # both ends are at a node or near one
    far: Points | None  # the positions that are not
    snap: Floats  # (2, n): from each end to its node; NaN where the row names the node


def read_ends(table: Table, roads: RoadMap, max_snap: float) -> Ends:
    """Each end is a node where the row names one, and otherwise a position."""
    node, near = np.zeros((2, table.rows), np.int32), np.ones((2, table.rows), np.bool_)
    free, given = np.zeros((2, table.rows), np.bool_), []
    snap = np.full((2, table.rows), np.nan)
    for side, end in enumerate(("from", "to")):
        if has_position(table, f"{end}_"):
            free[side] = ~table.filled(end)
        elif end not in table:
            raise InputError(
                f"{table.label} needs a column 'path', or 'from' and 'to', or 'from_lon', "
                "'from_lat', 'to_lon' and 'to_lat' (or the same with x and y)."
            )
        node[side, ~free[side]] = roads.look_up(table.select(~free[side]), end)
        if free[side].any():
            given.append(read_points(table.select(free[side]), roads.frame.crs, f"{end}_"))
    if not given:
        return Ends(node[0], node[1], near[0] & near[1], None, snap)
    if given[0].crs != given[-1].crs:
        raise InputError(f"{table.label}: give both ends as lon and lat, or both as x and y.")
    points = given[0]._replace(values=np.concatenate([part.values for part in given]))
    roads.frame.refuse_degrees(table, points)
    node[free], distance = nearest_nodes(roads.xy, roads.frame.metres(table, points))
    near[free], snap[free] = distance <= max_snap, distance
    far = points._replace(values=points.values[distance > max_snap])
    return Ends(node[0], node[1], near[0] & near[1], far, snap)


def record_ends(table: Table, customer: Indices, ends: Ends, routed: Mask) -> TripEnds:
    rows = np.flatnonzero(~routed | ~np.isnan(ends.snap).all(axis=0))
    numbers = rows + 1 if table.row_numbers is None else table.row_numbers[rows]
    return TripEnds(numbers, customer[rows], ends.snap.T[rows], routed[rows])


def report_left_out(
    table: Table, ends: Ends, routed: Mask | None, trips: int, roads: RoadMap, max_snap: float
) -> list[str]:
    """Warnings that name the trips left out, or an error if they are too many of all `trips`.

    Before routing, `routed` is None.
    """
    far = ~ends.snapped
    cut_off = np.zeros_like(far) if routed is None else ends.snapped & ~routed
    causes = [
        f"{counted(int(rows.sum()), 'trip')} with {cause}: {_name_rows(table, rows)}"
        for rows, cause in (
            (far, f"an end over {max_snap:g} m from any node"),
            (cut_off, "no road from start to end"),
        )
        if rows.any()
    ]
    left_out = int(far.sum() + cut_off.sum())
    if left_out <= _MOST_LEFT_OUT * trips:
        return [f"{table.label}: left out {cause}." for cause in causes]
    if ends.far is not None and far.sum() >= cut_off.sum():
        likely = roads.frame.why_far(table, ends.far, max_snap)
    else:
        likely = "The network may be in pieces, or its one-way roads may point the wrong way."
    raise InputError(
        f"{table.label}: {left_out:,} of {counted(trips, 'trip')} cannot be used, which is more "
        f"than a tenth. {likely} Found {'; '.join(causes)}."
    )


def _name_rows(table: Table, rows: Mask) -> str:
    customers = table.column("customer")
    names = [
        f"row {table.row_number(row)} ({cell_text(customers[row].as_py())})"
        for row in np.flatnonzero(rows)[:5].tolist()
    ]
    return first_few(names, int(rows.sum()))
