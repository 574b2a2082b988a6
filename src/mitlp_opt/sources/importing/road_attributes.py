"""What the columns of a table of roads, a layer of lines or a graph's edges say of each road."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mitlp_opt.city.network import distinct, pair_keys
from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask, Texts
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import counted
from mitlp_opt.instance.lengths import METRES_IN
from mitlp_opt.instance.roads import read_minutes, read_speeds
from mitlp_opt.sources.importing.ledger import Ledger
from mitlp_opt.sources.importing.options import ImportOptions
from mitlp_opt.sources.importing.profiles import CLOSED, USUAL, Profile, no_roadside
from mitlp_opt.sources.importing.road_tags import cell_values, kinds_of_road
from mitlp_opt.sources.importing.speed_limits import KMH_IN_MPH
from mitlp_opt.sources.importing.ways import Stopping, Traits, along_traffic
from mitlp_opt.tables.ids import read_labels
from mitlp_opt.tables.numbers import read_flags, read_numbers
from mitlp_opt.tables.table import Table, cell_text, header_key

# Each row's direction, as a place among the values of the tag `oneway`.
_ONEWAY = ["no", "yes", "-1", "reversible", ""]
BOTH_WAYS, FORWARD, _BACKWARD, REVERSIBLE, _UNSTATED = range(5)

# How OpenStreetMap and centreline files write a direction, beside yes and no.
_DIRECTION_CODES = {
    **dict.fromkeys(("b", "both", "alternating"), BOTH_WAYS),
    **dict.fromkeys(("ft", "forward"), FORWARD),
    **dict.fromkeys(("tf", "-1", "-1.0", "backward", "reverse"), _BACKWARD),
    "reversible": REVERSIBLE,
}
# Beside B for both, F and T name the end that traffic starts from, and are not false and true.
_END_CODES = {"f": FORWARD, "t": _BACKWARD}
_MOST_ROADS = 0.9  # so that a ferry or a slip does not decide whose speeds a table has


class Links(NamedTuple):
    """The rows of a table as they lie on the map."""

    tail: Indices
    head: Indices
    length: Floats  # metres


class OpenRoads(NamedTuple):
    """The rows that the mode of travel may use. All but `is_open` are by such row."""

    is_open: Mask
    is_turned: Mask  # it runs only against its row
    oneway: Mask
    traits: Traits


def read_lengths(table: Table, options: ImportOptions) -> Floats:
    """In metres, and NaN where there is none."""
    return read_numbers(table, "length", np.nan, least=0) * METRES_IN[options.length_unit or "m"]


def read_directions(
    table: Table, options: ImportOptions, tail: Indices, head: Indices, ledger: Ledger
) -> Indices:
    """Which way traffic runs on each row. `tail` and `head` are the points that the rows join."""
    column = next((name for name in ("oneway", "directed") if table.filled(name).any()), None)
    if options.directed is None and (column or ("oneway" in table and "highway" in table)):
        return _stated_directions(table, column or "oneway")
    is_directed = options.directed
    if is_directed is None and options.travel != "walk":
        is_directed = _lists_each_direction(table, tail, head, ledger)
    # Walkers go both ways on any row, but one that is listed both ways may have two times.
    is_directed = is_directed or options.travel == "walk"
    return np.full(table.rows, FORWARD if is_directed else BOTH_WAYS, np.int32)


def _stated_directions(table: Table, column: str) -> Indices:
    place, labels = read_labels(table, column)
    words = [label.casefold() for label in labels]
    is_geofabrik = header_key(table.written.get("highway", "")) == "fclass"
    codes = _DIRECTION_CODES | (_END_CODES if "b" in words or is_geofabrik else {})
    codes |= {"": _UNSTATED} if column == "oneway" else {}
    if {"ft", "tf"} & {*words} and "n" in words:
        problem = "may mean that the road is closed, or two-way. Remove the road, or write B."
        table.refuse(place == words.index("n"), column, problem)
    direction = np.array([codes.get(word, BOTH_WAYS) for word in words], np.int32)[place]
    is_flag = np.array([word not in codes for word in words])[place]
    # OpenStreetMap's tags are free text, and in an extract too an odd one says nothing.
    is_flag &= ~table.filled("other_tags") | np.isin(words, ("yes", "true", "1"))[place]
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


def read_open_roads(
    table: Table,
    links: Links,
    direction: Indices,
    options: ImportOptions,
    ledger: Ledger,
    ways_in_a_row: int = 1,
) -> OpenRoads:
    """What the mode's profile makes of each row.

    `ways_in_a_row` is for a row with no `osmid`: 2 if several may have been joined, 0 if unknown.
    """
    profile = options.profile
    # OSMnx's edge against a two-way street has the tags of the street as it was drawn.
    is_reversed = np.zeros(table.rows, np.bool_)
    if "reversed" in table:
        place, labels = read_labels(table, "reversed")
        is_reversed = np.array([cell_values(it) == ["true"] for it in labels])[place]
    direction = np.where(is_reversed & (direction == FORWARD), _BACKWARD, direction)
    kind, parts = kinds_of_road(table, profile, {"oneway": (direction, _ONEWAY)})
    found = np.array([_passage(it, profile) for it in parts])[kind]
    speed = np.where(is_reversed[:, None], found[:, 1::-1], found[:, :2])
    speed[_has_own_reverse(links, speed, direction), 1] = CLOSED
    is_open = speed.max(axis=1) > CLOSED
    if not is_open.any():
        raise InputError(f"{table.label} has no roads on which to {options.travel}.")
    note_closed(table.label, is_open, "road", options, ledger)

    table, kind = table.select(is_open), kind[is_open]
    is_turned, oneway, speed = along_traffic(speed[is_open])
    own_speed, minutes = _timing(table, links.length[is_open], options, ledger, ways_in_a_row != 1)
    # A cyclist's own speed and time are not those of pushing against the traffic.
    pace = np.nan_to_num(speed, nan=profile.speed)
    is_pushed = profile.pushes & (pace < pace[:, ::-1])
    speed = np.where(is_pushed | np.isnan(own_speed[:, None]), speed, own_speed[:, None])
    minutes = np.where(is_pushed, np.nan, minutes[:, None])
    causes = [{no_roadside(tags) for tags in it} for it in parts]
    stopping = _stopping(table, causes, kind, ways_in_a_row)
    traits = Traits(stopping, speed, minutes, _street_names(table), found[is_open, 2] > 0)
    return OpenRoads(is_open, is_turned, oneway, traits)


def note_closed(
    label: str, is_open: Mask, noun: str, options: ImportOptions, ledger: Ledger
) -> None:
    if closed := int((~is_open).sum()):
        who = options.profile.who
        ledger.notes.append(f"{label}: passed over {counted(closed, noun)} not open to {who}.")


def _passage(parts: list[dict[str, str]], profile: Profile) -> tuple[float, float, bool]:
    """A joined road is open where all its parts are, at the mean of their speeds."""

    def joined(speeds: tuple[float, ...]) -> float:
        if CLOSED in speeds or len(set(speeds)) == 1:
            return min(speeds)
        return sum(profile.speed if it == USUAL else it for it in speeds) / len(speeds)

    forward, backward, is_local = zip(*map(profile.passage, parts), strict=True)
    return joined(forward), joined(backward), any(is_local)


def _has_own_reverse(links: Links, speed: Floats, direction: Indices) -> Mask:
    """The one-way rows whose way back is another open row, which may have a time of its own."""
    is_oneway = np.isin(direction, (FORWARD, _BACKWARD)) & (speed[:, 0] != CLOSED)
    found = np.zeros(len(speed), np.bool_)
    if (is_oneway & (speed[:, 1] != CLOSED)).any():
        tail, head, length = (column[is_oneway] for column in links)
        ends = np.column_stack([np.append(tail, head), np.append(head, tail)])
        rows = np.column_stack([ends, np.tile(length.round(1), 2)])
        there, back = np.split(np.unique(rows, axis=0, return_inverse=True)[1].ravel(), 2)
        found[is_oneway] = np.isin(back, there) & (tail != head)
    return found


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


def _timing(
    table: Table, length: Floats, options: ImportOptions, ledger: Ledger, is_graph: bool
) -> tuple[Floats, Floats]:
    """The rows' own speeds and minutes. Under `metres` they are kept for a change of measure."""
    profile, unknown = options.profile, np.full(table.rows, np.nan)
    if not profile.is_motor:  # GMNS defines it as the speed of free-flowing traffic
        table = replace(table, columns={**table.columns})
        table.columns.pop("free_speed", None)
    try:
        speed, minutes = _stated_timing(table, options, is_graph)
    except InputError as error:
        if options.measure == "minutes":
            raise
        ledger.notes.append(f"Kept no speeds or times, which metres do not need. {error}")
        return unknown, unknown
    implied = np.divide(length * 0.06, minutes, out=unknown.copy(), where=minutes * length > 0)
    timing = {"speeds": speed, "times": minutes}
    for name, speeds in (("speeds", speed), ("times", implied)):
        known = speeds[~np.isnan(speeds)]
        if len(known) and (high := np.quantile(known, _MOST_ROADS)) > profile.fastest:
            timing[name] = unknown
            ledger.notes.append(
                f"{table.label}: its {name} reach {high:.3g} km/h, so they are not those of "
                f"{profile.who}, who go at {profile.speed:g} km/h."
            )
    return timing["speeds"], timing["times"]


def _stated_timing(table: Table, options: ImportOptions, is_graph: bool) -> tuple[Floats, Floats]:
    speeds = [read_speeds(table), read_speeds(table, "speed_mph") * KMH_IN_MPH]
    minutes = [read_minutes(table), read_minutes(table, "seconds") / 60]
    if table.filled("free_speed").any() and not table.columns.keys() & {"speed", "speed_mph"}:
        if options.length_unit in ("ft", "mi"):
            raise _unit_error(table, "free_speed", "speed_mph", "speed")
        speeds.append(read_speeds(table, "free_speed"))
    if "travel_time" in table and not table.columns.keys() & {"minutes", "seconds"}:
        # OSMnx, whose edges are often saved as a table, counts in seconds.
        if not is_graph and header_key("speed_kph") not in map(header_key, table.headers):
            raise _unit_error(table, "travel_time", "minutes", "seconds")
        minutes.append(read_minutes(table, "travel_time") / 60)
    return _first_known(speeds), _first_known(minutes)


def _unit_error(table: Table, column: str, one: str, other: str) -> InputError:
    header = table.written.get(column, column)
    return InputError(
        f"{table.label}: the unit of {header!r} is not known. Add "
        f'--columns roads:{one}="{header}" or roads:{other}="{header}".'
    )


def _first_known(columns: list[Floats]) -> Floats:
    found = columns[0]
    for column in columns[1:]:
        found = np.where(np.isnan(found), column, found)
    return found


def _stopping(
    table: Table, causes: list[set[str | None]], kind: Counts, ways_in_a_row: int
) -> Indices:
    """OSMnx joins ways into one edge, which gets a tag if any of them has it."""
    motorway, tunnel, bridge = (
        np.array([cause in it for it in causes])[kind] for cause in ("motorway", "tunnel", "bridge")
    )
    ways = np.full(table.rows, ways_in_a_row)
    if (named := (bridge | tunnel) & table.filled("osmid")).any():
        place, labels = read_labels(table.select(named), "osmid")
        ways[named] = np.array([len(re.split("[;,|]", it)) for it in labels])[place]
    cases = {
        Stopping.NOWHERE: motorway | ((bridge | tunnel) & (ways == 1)),
        Stopping.AT_ENDS: tunnel | (bridge & (ways == 0)),
        Stopping.WHERE_ASKED: bridge,
    }
    return np.select([*cases.values()], [*cases], Stopping.ANYWHERE).astype(np.int32)
