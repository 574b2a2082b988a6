"""An instance whose travel is given, from its tables."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from mitlp_opt.city.city import OFF_ROAD, Measure
from mitlp_opt.city.network import pair_keys
from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import counted, first_few
from mitlp_opt.instance.data import FROM_CATEGORY, Customers, Existing, Sites, TravelTable
from mitlp_opt.instance.facilities import read_kinds
from mitlp_opt.instance.limits import read_bay_columns
from mitlp_opt.instance.points import read_listed_people, without_nobody
from mitlp_opt.instance.positions import Frame, has_position, read_points
from mitlp_opt.instance.schema import POPULATION, TRAVEL_COLUMNS, Tables
from mitlp_opt.instance.settings import name_key
from mitlp_opt.instance.sites import other_columns, read_costs
from mitlp_opt.instance.travel_layout import SIDES, Layout, Pairs, Side, headers_of, read_pairs
from mitlp_opt.tables.ids import MISSING, IdIndex
from mitlp_opt.tables.numbers import read_flags, read_whole_numbers
from mitlp_opt.tables.table import Table, header_key

_LISTS = {"sites": "site", "customers": "customer", "facilities": "site"}


def read_travel(
    tables: Tables, layout: Layout, crs: str | None, measure: Measure | None, outbound: bool
) -> tuple[Sites, Customers, TravelTable, Existing | None]:
    """`measure` is the model's, if it names one."""
    warnings = tables.warnings
    lists = {name: _read_list(tables, name, noun) for name, noun in _LISTS.items()}
    listed = {name: IdIndex.listed(it, _LISTS[name]) for name, it in lists.items() if it.rows}
    pairs = read_pairs(tables.source("travel"), layout, list(listed.values()), warnings)
    side = _site_side(pairs, layout, listed, outbound, warnings)
    of_sites, of_people = pairs.sides[side], pairs.sides[1 - side]
    if layout.unit and measure not in (None, pairs.measure):
        raise InputError(f"travel_unit is {layout.unit!r}, but the model's measure is {measure}.")

    everyone = lists["customers"] if "customers" in listed else _table_of(of_people, "customers")
    _compare([everyone], of_people, pairs.label, "customer", warnings)
    customers = without_nobody(everyone, warnings)
    people, departures = read_listed_people(customers, warnings)

    table, facilities = lists["sites"], lists["facilities"]
    if not table.rows:
        table = _table_of(of_sites, "sites")
    if "facilities" in listed:
        table = table.select(listed["facilities"].find(table.column("id")) == MISSING)
    _compare([table, facilities], of_sites, pairs.label, "site", warnings)
    if (exists := read_flags(table, "existing")).any():
        if facilities.rows:
            raise InputError(f"{table.label}: give a column `existing` or `facilities`, not both.")
        table, facilities = table.select(~exists), table.select(exists)
    if not table.rows:
        raise InputError(f"{pairs.label}: every site exists already, so there are no candidates.")
    frame = Frame(table, crs) if has_position(table) else None
    sites, ids = _sites(table, frame, warnings)
    column, existing = _find(ids, of_sites), None
    if facilities.rows:
        standing, ids = _sites(facilities, frame, warnings)
        place, labels = read_kinds(facilities)
        kinds = np.array([name_key(label) for label in labels], object)[place][ids.rows]
        node = np.full(len(ids), OFF_ROAD, np.int32)
        existing = Existing(replace(standing, cost=None), kinds, node)
        found = _find(ids, of_sites)
        column = np.where(found == MISSING, column, found + len(sites.ids))

    site, customer = column[of_sites.of_pair], _find(people.ids, of_people)[of_people.of_pair]
    columns = _pack(pairs, site, customer, len(sites.ids) + facilities.rows)
    if len(idle := np.flatnonzero(columns.lengths[: len(sites.ids)] == 0)):
        names = first_few(list(sites.ids[idle[:5]]), len(idle))
        warnings.append(f"{pairs.label} has no travel for {counted(len(idle), 'site')}: {names}.")
    xy = _positions(customers, frame, people.ids.rows)[0]
    content = TravelTable(columns, measure or pairs.measure, people.stay, xy)
    return sites, Customers(people.ids.names(), people.counts, departures), content, existing


def _read_list(tables: Tables, name: str, noun: str) -> Table:
    """Its ids are under `id`, or a header such as `site` or `zone_id`, or else come first."""
    if name not in tables:
        return tables.read(name)
    known = (*TRAVEL_COLUMNS[name], *POPULATION)
    headers = headers_of(tables.source(name), name, (*known, noun, "name"))
    keys = {header_key(it): it for it in headers if it.strip()}
    options = [noun, f"{noun}id", *(it for it in keys if it.endswith("id")), "name", *keys]
    header = next((keys[it] for it in options if it in keys and it not in known), None)
    return tables.read(name, ids=None if "id" in keys else header)


def _names(ids: IdIndex) -> pa.ChunkedArray:
    return pa.chunked_array([ids.names().tolist()], pa.large_string())


def _find(ids: IdIndex, side: Side) -> Indices:
    return ids.find(_names(side.ids))


def _table_of(side: Side, label: str) -> Table:
    columns = {"id": _names(side.ids)}
    if side.lon_lat is not None:
        columns["lon"], columns["lat"] = (pa.chunked_array([it]) for it in side.lon_lat.T)
    return Table(label, len(side.ids), columns, is_stored=True)


def _site_side(
    pairs: Pairs, layout: Layout, listed: dict[str, IdIndex], outbound: bool, warnings: list[str]
) -> int:
    """Which side of the pairs the sites are on."""
    if pairs.site_side is not None and pairs.rows is not None:
        return pairs.site_side
    if layout.sites_in is not None:
        is_turned = pairs.is_turned and layout.sites_in in ("rows", "columns")
        return SIDES[layout.sites_in] ^ is_turned
    if pairs.site_side is not None:
        return pairs.site_side
    fits = [0, 0]
    for name, ids in listed.items():
        for place, each in enumerate(pairs.sides):
            # Where both sides are numbered from 1, the one with no ids to spare fits best.
            shared = int((_find(ids, each) != MISSING).sum())
            is_whole = shared == len(ids) == len(each.ids) and name != "facilities"
            fits[place ^ (name == "customers")] += shared + is_whole
    if fits[0] != fits[1]:
        return int(fits[1] > fits[0])
    first, second = pairs.sides
    if np.array_equal(first.ids.names(), second.ids.names()) and _is_symmetric(pairs):
        return 0
    # People travel to a site, and there are seldom more candidates than customers. Where the
    # two agree, nothing else can well be meant.
    side = int(not outbound)
    sites, people = len(pairs.sides[side].ids), len(pairs.sides[1 - side].ids)
    words = ("origins", "destinations") if pairs.is_directed else ("rows", "columns")
    if pairs.is_directed and sites <= people:
        warnings.append(
            f"{pairs.label}: the {sites:,} {words[side]} are taken as the sites. If the "
            f"{people:,} {words[1 - side]} are, give --sites-in {words[1 - side]}."
        )
        return side
    shown = [first_few(list(it.ids.names()[:3]), len(it.ids)) for it in pairs.sides]
    raise InputError(
        f"{pairs.label}: are the sites its {words[0]} ({shown[0]}) or its {words[1]} "
        f"({shown[1]})? Give --sites-in {words[0]} or --sites-in {words[1]} (`sites_in`)."
    )


def _is_symmetric(pairs: Pairs) -> bool:
    known = ~np.isnan(pairs.travel)
    a, b = (side.of_pair[known] for side in pairs.sides)
    there, back = pair_keys(a, b), pair_keys(b, a)
    one, other, travel = np.argsort(there), np.argsort(back), pairs.travel[known]
    return np.array_equal(there[one], back[other]) and np.array_equal(travel[one], travel[other])


def _compare(
    tables: Sequence[Table], side: Side, label: str, noun: str, warnings: list[str]
) -> None:
    """A list may pick from the travel table's ids, or add to them. Doing both suggests a slip."""
    unlisted, absent = np.ones(len(side.ids), np.bool_), []
    for table in (it for it in tables if it.rows):
        found = side.ids.find(table.column("id"))
        unlisted[found[found != MISSING]] = False
        absent += [(table, row) for row in np.flatnonzero(found == MISSING).tolist()]
    names = [str(table.column("id")[row].as_py()) for table, row in absent[:5]]
    spare = first_few(list(side.ids.names()[unlisted][:5]), int(unlisted.sum()))
    if absent and unlisted.any():
        table, row = absent[0]
        problem = (
            f"{label} has no {noun} {names[0]!r}, and has others that are not listed: {spare}."
        )
        raise table.error(row, "id", problem)
    if absent and noun == "customer":  # sites with no travel are named once it is packed
        listed = first_few(names, len(absent))
        warnings.append(f"{label} has no row for {counted(len(absent), noun)}: {listed}.")
    elif unlisted.any():
        left_out = counted(int(unlisted.sum()), noun)
        warnings.append(f"{label}: left out {left_out} that {tables[0].label} lacks: {spare}.")


def _sites(table: Table, frame: Frame | None, warnings: list[str]) -> tuple[Sites, IdIndex]:
    ids = IdIndex.listed(table, "site")
    rows = ids.rows
    capacity = read_whole_numbers(table, "capacity", FROM_CATEGORY, least=0)[rows]
    xy, position = _positions(table, frame, rows)
    plane = frame.plane if frame and position else None
    cost, bays = read_costs(table, rows), read_bay_columns(table, rows, warnings)
    bonus, others = np.zeros(len(ids)), other_columns(table, rows)
    return Sites(ids.names(), capacity, bonus, xy, position, plane, cost, bays, others), ids


def _positions(
    table: Table, frame: Frame | None, rows: Counts
) -> tuple[Floats | None, dict[str, Floats]]:
    if frame is None or not has_position(table):
        return None, {}
    points = read_points(table, frame.crs)
    return frame.metres(table, points)[rows], frame.position(frame.as_own(points)[rows])


def _pack(pairs: Pairs, site: Indices, customer: Indices, sites: int) -> Columns:
    kept = np.flatnonzero((site != MISSING) & (customer != MISSING) & ~np.isnan(pairs.travel))
    if not len(kept):
        raise InputError(f"{pairs.label} gives no travel between any site and any customer.")
    keys = pair_keys(site[kept], customer[kept])
    order = np.argsort(keys, kind="stable")
    kept, repeats = kept[order], np.flatnonzero(np.diff(keys[order]) == 0)
    if len(repeats):
        assert pairs.rows is not None  # a matrix has one cell for each pair
        earlier, later = (pairs.rows.row_name(it) for it in kept[repeats[0] : repeats[0] + 2])
        raise InputError(f"{pairs.label}, {later}: this pair already has a travel, in {earlier}.")
    lengths = np.bincount(site[kept], minlength=sites)
    return Columns.packed(lengths, customer[kept], pairs.travel[kept])
