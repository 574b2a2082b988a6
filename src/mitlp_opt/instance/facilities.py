"""The `facilities` table: rivals in the paper's model, and places that serve under the goals."""

from collections import Counter
from dataclasses import replace

import numpy as np

from mitlp_opt.city.city import OFF_ROAD, Checkins, Facilities
from mitlp_opt.core.arrays import Counts, Floats, Indices, Texts
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding, left_out
from mitlp_opt.core.names import counted, first_few, suggest
from mitlp_opt.instance.data import FROM_CATEGORY, Existing, OffRoad, Sites
from mitlp_opt.instance.limits import read_bay_columns, read_min_loads
from mitlp_opt.instance.people import People, read_checkins
from mitlp_opt.instance.positions import has_position, read_points
from mitlp_opt.instance.roads import RoadMap
from mitlp_opt.instance.schema import MOST_LEFT_OUT, Tables, filled_positions
from mitlp_opt.instance.settings import Settings, name_key
from mitlp_opt.instance.sites import other_columns
from mitlp_opt.tables.ids import as_text, read_labels
from mitlp_opt.tables.numbers import read_whole_numbers
from mitlp_opt.tables.table import Table


def read_checkin_table(tables: Tables, people: People) -> tuple[Checkins, tuple[str, ...]]:
    """The check-ins, and the keys of their categories."""
    table = tables.read("checkins")
    table.required("category")
    visited, keys = _by_key(*read_labels(table, "category"))
    return read_checkins(table, visited, people, tables.warnings), keys


def read_facilities(
    tables: Tables, roads: RoadMap, site_ids: Texts, settings: Settings
) -> tuple[Facilities, tuple[str, ...], Existing | None]:
    """The rivals, the keys of their categories, and the facilities as they serve."""
    table = with_positions(tables.read("facilities"), tables.warnings)
    offered, keys = _by_key(*read_kinds(table))
    xy, given = _positions(table, roads, settings, tables.warnings)
    brand = np.full(table.rows, "", object)
    if "brand" in table:
        place, labels = read_labels(table, "brand")
        brand = np.array([name_key(label) for label in labels], object)[place]
    tables.warnings += unknown_brands(settings, brand)
    existing = None
    if table.rows:
        kinds = np.array(keys, object)[offered]
        ids = facility_ids(table, np.lexsort((brand.astype(str), *xy.T, offered)), site_ids)
        existing = _existing(table, ids, kinds, xy, given, roads)
    return in_order(Facilities(xy, offered, brand)), keys, existing


def _by_key(place: Indices, labels: list[str]) -> tuple[Indices, tuple[str, ...]]:
    """Each row's place among the sorted keys of the labels, and those keys."""
    keys = sorted(set(map(name_key, labels)))
    number = {key: index for index, key in enumerate(keys)}
    return np.array([number[name_key(label)] for label in labels], np.int32)[place], tuple(keys)


def read_kinds(facilities: Table) -> tuple[Indices, list[str]]:
    """As `read_labels`. Where no row has a category, all are of whichever is asked about."""
    if not facilities.filled("category").any():
        return np.zeros(facilities.rows, np.int32), [""] if facilities.rows else []
    facilities.required("category")
    return read_labels(facilities, "category")


def with_positions(facilities: Table, warnings: list[Finding]) -> Table:
    blank = ~(filled_positions(facilities) | facilities.filled("node"))
    if not blank.any() or not has_position(facilities):
        return facilities
    names = [facilities.row_name(row) for row in np.flatnonzero(blank)[:5].tolist()]
    listed = first_few(names, number := int(blank.sum()))
    if blank.mean() > MOST_LEFT_OUT:
        raise InputError(
            f"{facilities.label}: over a tenth cannot be used. Found {counted(number, 'row')} "
            f"with no position: {listed}."
        )
    warnings.append(left_out(facilities.label, number, "row", "with no position", listed))
    return facilities.select(~blank)


def _positions(
    table: Table, roads: RoadMap, settings: Settings, warnings: list[Finding]
) -> tuple[Floats, Floats]:
    """In metres, and in the nodes' kind of coordinates."""
    frame, (xy, given) = roads.frame, np.empty((2, table.rows, 2))
    at_node = ~filled_positions(table) & ("node" in table)
    node = roads.look_up(table.select(at_node), "node")
    xy[at_node], given[at_node] = roads.xy[node], roads.given[node]
    if (free := table.select(~at_node)).rows:
        points = read_points(free, frame.crs)
        frame.refuse_degrees(free, points)
        xy[~at_node], given[~at_node] = frame.metres(free, points), frame.as_own(points)
        margin = settings.competition_radius + settings.max_snap
        if not frame.share_inside(xy, margin):
            if hint := frame.swap_hint(free, points, margin):
                raise InputError(f"{table.label}: no facility is near the roads. {hint}")
            cause = frame.why_far(free, points, margin)
            warnings.append(
                Finding(
                    "no_facility_near",
                    "{label}: no facility is near the roads. {cause}",
                    "No existing facility lies near these roads, so rivals may be missing.",
                    private={"label": table.label, "cause": cause},
                )
            )
    return xy, given


def facility_ids(table: Table, order: Counts, site_ids: Texts) -> Texts:
    """By row. A plan names facilities beside sites, so ids are made up or marked where needed."""
    given = as_text(table.column("id")).to_pylist() if "id" in table else [None] * table.rows
    taken, copies = set(site_ids), Counter[str]()
    ids = np.empty(table.rows, object)
    for number, row in enumerate(order.tolist(), 1):
        name = stem = given[row] or f"facility {number}"
        while name in taken:
            copies[stem] += 1
            name = f"{stem} (existing{f' {copies[stem]}' if copies[stem] > 1 else ''})"
        taken.add(name)
        ids[row] = name
    return ids


def _existing(
    table: Table, ids: Texts, kinds: Texts, xy: Floats, given: Floats, roads: RoadMap
) -> Existing:
    rows, size, frame = np.argsort(ids), table.rows, roads.frame
    capacity, node = np.full(size, FROM_CATEGORY, np.int64), np.full(size, OFF_ROAD, np.int32)
    position = frame.position(given[rows])
    sites = Sites(ids[rows], capacity, np.zeros(size), xy[rows], position, frame.plane, None)
    sites = replace(sites, others=other_columns(table, rows))
    try:
        sites = replace(sites, off_road=OffRoad(xy[rows], roads.has_stretch(table)[rows]))
        named = table.filled("node")
        node[named] = roads.look_up(table.select(named), "node")
        node[named & ~roads.through[node]] = OFF_ROAD  # so it goes to the nearest real road
        capacity = read_whole_numbers(table, "capacity", FROM_CATEGORY, least=0)[rows]
        sites = replace(sites, capacity=capacity, bays=read_bay_columns(table, rows, []))
        sites = replace(sites, min_load=read_min_loads(table, rows))
    except InputError as error:
        return Existing(sites, kinds[rows], node[rows], str(error))
    return Existing(sites, kinds[rows], node[rows])


def unknown_brands(settings: Settings, brand: Texts) -> list[Finding]:
    """Warnings. The name "" stands for the facilities without a brand."""
    brands = set(brand) - {""}
    return [
        Finding(
            "unknown_brand",
            "model: no facility has the brand {name!r} of `brand_weights`.{hint}",
            "A brand that was given a weight has no facility here.",
            private={"name": name, "hint": suggest(name, brands)},
        )
        for name in settings.brand_weights
        if name and name not in brands
    ]


def in_order(facilities: Facilities) -> Facilities:
    """An order that the table's own does not change."""
    xy, category, brand = facilities
    order = np.lexsort((brand.astype(str), xy[:, 1], xy[:, 0], category))
    return Facilities(xy[order], category[order], brand[order])
