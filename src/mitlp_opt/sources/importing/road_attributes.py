"""What the columns of a table of roads, a layer of lines or a graph's edges say of each road."""

import re
from collections.abc import Callable

import numpy as np

from mitlp_opt.city.network import distinct, pair_keys
from mitlp_opt.core.arrays import Floats, Indices, Mask, Texts
from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.lengths import METRES_IN
from mitlp_opt.instance.roads import read_minutes, read_speeds
from mitlp_opt.sources.importing.ledger import Ledger
from mitlp_opt.sources.importing.options import ImportOptions
from mitlp_opt.sources.importing.osm_rules import MOTORWAYS, is_never_open
from mitlp_opt.sources.importing.osm_speeds import KMH_IN_MPH, class_speed, speed_limit
from mitlp_opt.sources.importing.ways import Stopping, Traits
from mitlp_opt.tables.ids import read_labels
from mitlp_opt.tables.numbers import YES, read_flags, read_numbers
from mitlp_opt.tables.table import Table, cell_text, header_key

BOTH_WAYS, FORWARD, BACKWARD = 0, 1, -1

# How OpenStreetMap and centreline files write a direction, beside yes and no.
_DIRECTION_CODES = {
    **dict.fromkeys(("b", "both", "alternating"), BOTH_WAYS),
    **dict.fromkeys(("ft", "forward"), FORWARD),
    **dict.fromkeys(("tf", "-1", "-1.0", "backward", "reverse"), BACKWARD),
}
# Beside B for both, F and T name the end that traffic starts from, and are not false and true.
_END_CODES = {"f": FORWARD, "t": BACKWARD}
_STRUCTURES = YES | {"viaduct", "movable", "cantilever", "covered", "trestle", "boardwalk"}
_STRUCTURES |= {"aqueduct", "avalanche_protector", "culvert"}


def read_lengths(table: Table, options: ImportOptions) -> Floats:
    """In metres, and NaN where there is none."""
    return read_numbers(table, "length", np.nan, least=0) * METRES_IN[options.length_unit or "m"]


def read_directions(
    table: Table, options: ImportOptions, tail: Indices, head: Indices, ledger: Ledger
) -> Indices:
    """Which way each row runs. `tail` and `head` are the pairs of points that the rows join."""
    column = next((name for name in ("oneway", "directed") if name in table), None)
    if options.directed is None and column:
        return _stated_directions(table, column)
    is_directed = options.directed
    if is_directed is None:
        is_directed = _lists_each_direction(table, tail, head, ledger)
    return np.full(table.rows, FORWARD if is_directed else BOTH_WAYS, np.int32)


def _stated_directions(table: Table, column: str) -> Indices:
    place, labels = read_labels(table, column)
    words = [label.casefold() for label in labels]
    codes = _DIRECTION_CODES | (_END_CODES if "b" in words else {})
    if {"ft", "tf"} & {*words} and "n" in words:
        problem = "may mean that the road is closed, or two-way. Remove the road, or write B."
        table.refuse(place == words.index("n"), column, problem)
    direction = np.array([codes.get(word, BOTH_WAYS) for word in words], np.int32)[place]
    is_flag = np.array([word not in codes for word in words])[place]
    direction[is_flag] = read_flags(table.select(is_flag), column)
    return direction


def _lists_each_direction(table: Table, tail: Indices, head: Indices, ledger: Ledger) -> bool:
    links = distinct(pair_keys(tail, head)[tail != head])
    paired = int(np.isin(links, distinct(pair_keys(head, tail)), assume_unique=True).sum())
    if 2 * paired <= len(links):
        return False
    if paired < len(links):
        raise InputError(
            f"{table.label} lists most roads in both directions, and {len(links) - paired:,} in "
            "one only, but has no column `oneway` or `directed`. Add --directed if each row runs "
            "one way, or --no-directed if every road runs both ways."
        )
    ledger.notes.append(f"{table.label}: each road is listed both ways, so each row is one way.")
    return True


def is_other_traffic(table: Table, options: ImportOptions) -> Mask:
    """The rows whose OpenStreetMap class is not for this way of travel."""

    def is_barred(kinds: list[str]) -> bool:
        return bool(kinds) and all(is_never_open(kind, options.travel) for kind in kinds)

    return _by_cell(table, "highway", is_barred) > 0


def read_traits(
    table: Table,
    options: ImportOptions,
    ledger: Ledger,
    is_graph: bool = False,
    simplified: bool = False,
) -> Traits:
    """Speeds and times are kept under `metres` too, so that the measure can be changed later."""
    try:
        speed, minutes = _timing(table, options, is_graph)
    except InputError as error:
        if options.measure == "minutes":
            raise
        ledger.notes.append(f"Kept no speeds or times, which metres do not need. {error}")
        speed = minutes = np.full(table.rows, np.nan)
    speed, minutes = (np.column_stack([it, it]) for it in (speed, minutes))
    return Traits(_stopping(table, is_graph, simplified), speed, minutes, _street_names(table))


def _street_names(table: Table) -> Texts:
    """An edge that OSMnx joined from several ways lists their names, and gets the first."""
    if "street" not in table:
        return np.full(table.rows, None, object)
    cells = table.column("street").to_pylist()
    return np.array([_first_name(cell) if cell else None for cell in cells], object)


def _first_name(cell: object) -> str | None:
    if isinstance(cell, list):  # among lists, a plain name was read as a list of its words
        words = [str(word) for word in cell]
        return words[0] if any(" " in word for word in words) else " ".join(words)
    listed = re.match(r"""\[(['"])(.+?)\1[,\]]""", str(cell))  # as GraphML holds a list
    return listed[2] if listed else cell_text(cell)


def _timing(table: Table, options: ImportOptions, is_graph: bool) -> tuple[Floats, Floats]:
    speeds = [read_speeds(table), read_speeds(table, "speed_mph") * KMH_IN_MPH]
    minutes = [read_minutes(table), read_minutes(table, "seconds") / 60]
    if "free_speed" in table and not table.columns.keys() & {"speed", "speed_mph"}:
        if options.length_unit in ("ft", "mi"):
            raise _unit_error(table, "free_speed", "speed_mph", "speed")
        speeds.append(read_speeds(table, "free_speed"))
    if "travel_time" in table and not table.columns.keys() & {"minutes", "seconds"}:
        # OSMnx, whose edges are often saved as a table, counts in seconds.
        if not is_graph and header_key("speed_kph") not in map(header_key, table.headers):
            raise _unit_error(table, "travel_time", "minutes", "seconds")
        minutes.append(read_minutes(table, "travel_time") / 60)
    if options.travel == "drive":
        for column, speed_of in (("maxspeed", speed_limit), ("highway", class_speed)):
            speeds.append(_by_cell(table, column, _mean_of(speed_of)))
    return _first_known(speeds), _first_known(minutes)


def _unit_error(table: Table, column: str, one: str, other: str) -> InputError:
    header = table.written.get(column, column)
    return InputError(
        f"{table.label}: the unit of {header!r} is not known. Add "
        f'--columns roads:{one}="{header}" or roads:{other}="{header}".'
    )


def _mean_of(speed_of: Callable[[str], float | None]) -> Callable[[list[str]], float]:
    def mean(values: list[str]) -> float:
        known = [speed for speed in map(speed_of, values) if speed]
        return sum(known) / len(known) if known else np.nan

    return mean


def _first_known(columns: list[Floats]) -> Floats:
    found = columns[0]
    for column in columns[1:]:
        found = np.where(np.isnan(found), column, found)
    return found


def _stopping(table: Table, is_graph: bool, simplified: bool) -> Indices:
    """OSMnx joins ways into one edge, which gets a tag if any of them has it."""
    bridge, tunnel = (
        _by_cell(table, name, lambda values: not _STRUCTURES.isdisjoint(values)) > 0
        for name in ("bridge", "tunnel")
    )
    # An edge names its ways, which are several if it was joined. A line that names none is one.
    ways = np.zeros(table.rows)
    ways[bridge | tunnel] = _by_cell(table.select(bridge | tunnel), "osmid", len)
    ways[(bridge | tunnel) & (ways == 0)] = 2 if simplified else 0 if is_graph else 1
    is_motorway = _by_cell(table, "highway", lambda kinds: not MOTORWAYS.isdisjoint(kinds)) > 0
    cases = {
        Stopping.NOWHERE: is_motorway | (ways == 1),
        Stopping.AT_ENDS: tunnel | (bridge & (ways == 0)),
        Stopping.WHERE_ASKED: bridge,
    }
    return np.select([*cases.values()], [*cases], Stopping.ANYWHERE).astype(np.int32)


def _by_cell(table: Table, column: str, rule: Callable[[list[str]], float]) -> Floats:
    """A rule on each cell's values, of which a list, its text or `a;b` has several."""
    if column not in table or not table.rows:
        return np.full(table.rows, rule([]), np.float64)
    place, labels = read_labels(table, column)
    return np.array([rule(_values(label)) for label in labels], np.float64)[place]


def _values(cell: str) -> list[str]:
    text = re.sub(r"""[\[\]'"]""", "", cell.casefold())
    # Among lists, a plain text such as `30 mph` was read as a list of its words.
    values = re.split(r"[;,|]", re.sub(r",\s*(mph|km/h|knots)", r" \1", text))
    return [value for value in map(str.strip, values) if value not in ("", "nan")]
