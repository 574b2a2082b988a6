"""Tables with a row for each trip, or for each flow from an origin to a destination."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mitlp_opt.core.arrays import UNLIMITED, Counts, Floats, Indices, Mask, offsets
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import counted
from mitlp_opt.instance.positions import Points
from mitlp_opt.sources.importing.columns import has_pair, missing, need, need_position
from mitlp_opt.sources.importing.context import Context
from mitlp_opt.sources.importing.journeys import Journeys, trip_facts
from mitlp_opt.sources.importing.ledger import row_names
from mitlp_opt.sources.importing.places import numbered
from mitlp_opt.tables.ids import MISSING, IdIndex, as_text, id_cells, read_items, read_labels
from mitlp_opt.tables.numbers import read_numbers, read_whole_numbers
from mitlp_opt.tables.table import Table
from mitlp_opt.tables.times import is_in_utc, read_times, read_timestamps

_GOLDEN = (5**0.5 - 1) / 2  # its multiples fill an interval evenly, however many are taken
_HOUR = 3600


def read_counts(
    context: Context, table: Table, name: str, order: Counts
) -> tuple[pa.ChunkedArray, Counts]:
    """Each row's customer, and how many people that stands for. `order` lists the usable rows."""
    column = "flow" if name == "flows" else "count"
    amount = read_numbers(table, column, None if column in table else 1, least=0)
    table.refuse(amount >= UNLIMITED / table.rows, column, "is too large.")
    if "customer" in table:
        customer = as_text(id_cells(table, "customer"))
        who = read_labels(table, "customer")[0].astype(np.int64)
    else:
        customer, who = numbered(name[:-1], table.rows), np.arange(table.rows)
    each = amount[np.unique(who, return_index=True)[1]]
    problem = (
        "differs from an earlier row of the same customer. To count each row by itself, "
        "give the table as --flows."
    )
    table.refuse(amount != each[who], column, problem)

    people = who[order][np.sort(np.unique(who[order], return_index=True)[1])]
    count = np.zeros(len(each), np.int64)
    count[people] = round_keeping_total(each[people])
    if fractional := int((each[people] % 1 > 0).sum()):
        context.ledger.warnings.append(
            f"{table.label}: rounded {counted(fractional, column)} to whole people, carrying each "
            f"remainder on. The total of {each[people].sum():,.2f} became {count.sum():,}, and "
            f"{int(((count == 0) & (each > 0))[people].sum()):,} fell to 0."
        )
    if empty := int((amount[order] == 0).sum()):
        context.ledger.notes.append(f"{table.label}: passed over {counted(empty, 'row')} of 0.")
    return customer, count[who]


def round_keeping_total(amounts: Floats) -> Counts:
    """Each goes up or down, and every run of them keeps its sum to within 1."""
    whole = np.floor(amounts)
    carried = np.floor(np.cumsum(amounts - whole) + 0.5)
    return np.asarray(whole + np.diff(carried, prepend=0), np.int64)


def read_schedule(
    context: Context, table: Table, name: str, order: Counts
) -> tuple[Floats, Floats]:
    """Seconds on the clock at departure, and at arrival or NaN."""
    depart, arrive = (_read_clock(context, table, column) for column in ("depart", "arrive"))
    untimed = np.isnan(depart)
    _refuse_bare_dates(table, name)
    table.refuse(untimed & ~np.isnan(arrive), "arrive", "is an arrival with no departure.")
    hour = read_whole_numbers(table, "hour", -1, least=0) if untimed.any() else np.zeros(table.rows)
    table.refuse(hour > 24, "hour", "is not an hour of the day.")
    rows = order[untimed[order]]
    share = (0.5 + np.arange(len(rows)) * _GOLDEN) % 1
    start, length = context.options.period_seconds
    has_hour = hour[rows] >= 0
    depart[rows] = np.where(has_hour, (hour[rows] + share) * _HOUR, start + share * length)
    if guessed := int((~has_hour).sum()):
        context.ledger.caveats.append(
            f"Departures within {context.options.period} are assumed for "
            f"{counted(guessed, name[:-1])}."
        )
        context.ledger.warnings.append(
            f"{table.label}: spread {counted(guessed, 'row')} with no time of departure "
            f"evenly over {context.options.period}. Change that with --period, or name the column "
            f'with --columns {name}:depart="HEADER".'
        )
    return depart, arrive


def _refuse_bare_dates(table: Table, name: str) -> None:
    """A spreadsheet holds a bare date as its midnight."""
    if not (filled := table.filled("depart")).any():
        return
    texts = as_text(table.column("depart"))
    if pc.all(pc.match_substring_regex(texts, r"^\d{4}-\d\d-\d\d[ T]00:00(:00(\.0+)?)?$")).as_py():
        problem = (
            "is a date with no time of day, as are all the others. Name a column of times with "
            f'--columns {name}:depart="HEADER", or do without one with --columns {name}:depart=.'
        )
        table.refuse(filled, "depart", problem)


def _read_clock(context: Context, table: Table, column: str) -> Floats:
    """The clock as written, unless it says that it is UTC."""
    filled = table.filled(column)
    if not filled.any() or not is_in_utc(table, column):
        if filled.any() and context.options.zone and column == "depart":
            context.ledger.warnings.append(
                f"{table.label}: the times do not say that they are UTC, so they are kept as "
                "written, whatever --timezone is."
            )
        return read_times(table, column) * 60
    options = context.options
    stamps = read_timestamps(table.select(filled), column, options.zone, options.date_order)
    seconds = np.full(table.rows, np.nan)
    seconds[filled] = stamps.seconds + stamps.shift
    return seconds


_USUALLY_LOST = 0.1  # as in loading an instance


class Zones(NamedTuple):
    ids: IdIndex
    points: Points
    xy: Floats


def read_zones(context: Context) -> Zones:
    table = context.sources.read("zones")
    need(table, "zones", "id")
    need_position(table, "zones")
    return Zones(IdIndex.listed(table, "zone"), *context.streets.place(table))


def read_trip_table(context: Context, name: str, zones: Zones | None) -> Journeys:
    """The input `trips` or `flows`."""
    table, streets, noun = context.sources.read(name), context.streets, name[:-1]
    if name == "flows" and "flow" not in table:
        raise missing(table, name, "flow", "a row for each pair of places, and a column flow")
    has_path = table.filled("path")
    path_start, path = _read_paths(context, table)
    lengths = np.where(has_path, np.diff(path_start), 2)
    start, in_path = offsets(lengths), np.repeat(has_path, lengths)
    node, snap = np.empty(start[-1], np.int32), np.full((table.rows, 2), np.nan)
    node[in_path], points, max_snap = path, None, context.options.max_snap
    if not has_path.all():
        ends, snap[~has_path], points = _read_ends(context, table.select(~has_path), name, zones)
        node[~in_path] = ends.ravel()
    far = np.asarray((snap > max_snap).any(1))
    if points is not None:
        context.leave_out_far(table, far, points, noun, _USUALLY_LOST)

    gap = ~in_path
    gap[:-1] |= (node[:-1] != node[1:]) & (streets.find_arcs(node[:-1], node[1:]) < 0)
    gap[start[1:] - 1] = False
    steps = np.flatnonzero(gap & np.repeat(~far, lengths))
    cut_off = np.zeros(table.rows, np.bool_)
    blocked = steps[~streets.connects(node[steps], node[steps + 1], context.control)]
    cut_off[np.searchsorted(start, blocked, "right") - 1] = True
    _leave_out_cut_off(context, table, cut_off, noun)

    # Rules that go row by row take this order, so that the order of the file does not matter.
    order = np.lexsort((*streets.xy[node[start[1:] - 1]].T, *streets.xy[node[start[:-1]]].T))
    order = order[~(far | cut_off)[order]]
    customer, count = read_counts(context, table, name, order)
    depart, arrive = read_schedule(context, table, name, order)
    facts = trip_facts(customer, depart, arrive, count)
    context.ledger.counts[f"rows_of_{name}"] = table.rows
    rows = np.flatnonzero(far | cut_off | (count > 0))
    record = customer.take(rows), snap[rows], cut_off[rows]
    context.ledger.record_trips(table, rows, *record, max_snap)
    journeys = Journeys(start, node, gap, np.full(len(node), np.nan), facts)
    return journeys.only(~(far | cut_off) & (count > 0))


def _read_paths(context: Context, table: Table) -> tuple[Counts, Indices]:
    if not table.filled("path").any():
        return np.zeros(table.rows + 1, np.int64), np.empty(0, np.int32)
    items, index = read_items(table, "path"), context.streets.index
    found = index.find(items.cells)
    if len(unknown := np.flatnonzero(found == MISSING)):
        item = int(unknown[0])
        raise table.error(items.row_of(item), "path", index.unknown(items.cells[item].as_py()))
    return items.start, index.rows[found].astype(np.int32)


def _read_ends(
    context: Context, table: Table, name: str, zones: Zones | None
) -> tuple[Indices, Floats, Points | None]:
    """Each row's two nodes, how far its ends are from them, and the positions that are too far."""
    streets = context.streets
    is_named = "from" in table and "to" in table
    if zones is not None and is_named:
        rows = [zones.ids.rows[zones.ids.look_up(table, end)] for end in ("from", "to")]
        zone = np.column_stack(rows).ravel()
        node, distance = (part[zone] for part in streets.snap(zones.xy))
        points = zones.points._replace(values=zones.points.values[zone])
    elif has_pair(table, "from_") and has_pair(table, "to_"):
        (points, origin), (others, destination) = (
            streets.place(table, end) for end in ("from_", "to_")
        )
        if points.crs != others.crs:
            raise InputError(f"{table.label}: give both ends as lon and lat, or both as x and y.")
        node, distance = streets.snap(np.hstack([origin, destination]).reshape(-1, 2))
        points = points._replace(values=np.hstack([points.values, others.values]).reshape(-1, 2))
    elif is_named:
        try:
            nodes = np.column_stack([streets.look_up(table, end) for end in ("from", "to")])
        except InputError as error:
            raise InputError(f"{error} If the ends are zones, add --zones.") from error
        return nodes, np.full((table.rows, 2), np.nan), None
    else:
        wanted = ("from_lon", "from_lat", "to_lon", "to_lat") if zones is None else ("from", "to")
        what = "from_lon, from_lat, to_lon and to_lat (or x and y), or from and to (zones or nodes)"
        raise missing(table, name, next(it for it in wanted if it not in table), what)
    far = distance > context.options.max_snap
    if not far.all():
        context.ledger.notes.append(
            f"{table.label}: the ends lie {np.median(distance[~far]):,.0f} m from their nodes at "
            f"the median, and {distance[~far].max():,.0f} m at most."
        )
    ends = node.astype(np.int32).reshape(-1, 2)
    return (
        ends,
        np.asarray(distance, float).reshape(-1, 2),
        points._replace(values=points.values[far]),
    )


def _leave_out_cut_off(context: Context, table: Table, cut_off: Mask, noun: str) -> None:
    why = "with no road from start to end"
    if cut_off.mean() > _USUALLY_LOST and not context.options.clip:
        raise InputError(
            f"{table.label}: over a tenth are {noun}s {why} ({row_names(table, cut_off)}). The "
            "network may be in pieces, or its one-way roads may point the wrong way. To keep only "
            "the others, add --clip."
        )
    context.ledger.leave_out_rows(table, cut_off, noun, why)
