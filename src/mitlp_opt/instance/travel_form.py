"""An instance whose travel is given, from its tables."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa

from mitlp_opt.city.city import OFF_ROAD
from mitlp_opt.city.network import pair_keys
from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices
from mitlp_opt.core.defaults import Measure
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding, left_out
from mitlp_opt.core.names import counted, first_few
from mitlp_opt.instance.data import FROM_CATEGORY, Customers, Existing, Sites, TravelTable
from mitlp_opt.instance.facilities import read_kinds
from mitlp_opt.instance.limits import read_bay_columns, read_min_loads
from mitlp_opt.instance.names import AMOUNTS, POINTS, POSITION, bare_key, column_of_header, fits
from mitlp_opt.instance.points import read_listed_people, without_nobody
from mitlp_opt.instance.positions import Frame, has_position, read_points
from mitlp_opt.instance.reader import missing, unread_columns
from mitlp_opt.instance.schema import TRAVEL_COLUMNS, Tables
from mitlp_opt.instance.settings import name_key
from mitlp_opt.instance.sites import other_columns, read_costs
from mitlp_opt.instance.travel_cells import SIDES, UNITS, Layout
from mitlp_opt.instance.travel_headers import IDS, ROW_NUMBERS, role_of
from mitlp_opt.instance.travel_layout import read_pairs
from mitlp_opt.instance.travel_pairs import Asked, Pairs, Side
from mitlp_opt.instance.value_form import without_values
from mitlp_opt.tables.ids import MISSING, IdIndex, id_cells
from mitlp_opt.tables.numbers import read_numbers, read_whole_numbers
from mitlp_opt.tables.table import Table

_LISTS = {"sites": "site", "customers": "customer", "facilities": "site"}


def read_travel(
    tables: Tables, layout: Layout, crs: str | None, measure: Measure | None, outbound: bool
) -> tuple[Sites, Customers, TravelTable, Existing | None]:
    """`measure` is the model's, if it names one."""
    warnings = tables.warnings
    lists = {name: tables.load(name) for name in _LISTS}
    for name in ("sites", "customers"):
        if tables.is_export and name in tables and not lists[name].rows:
            raise InputError(f"{lists[name].label} has no rows.")
    options = {name: _id_options(tables, it, name) for name, it in lists.items() if it.rows}
    offered = [IdIndex(it, "id") for its in options.values() for it in its.values()]
    keeps_unit = layout.is_saved and measure is None
    asked = Asked(layout, tables.headers.get("travel", {}), offered, warnings, keeps_unit)
    pairs = read_pairs(tables.source("travel"), asked)
    is_converted = layout.unit or (pairs.unit and UNITS[pairs.unit][1] != 1)
    if is_converted and measure not in (None, pairs.measure):
        stated = "travel_unit is" if layout.unit else f"{pairs.label} is in"
        raise InputError(f"{stated} {pairs.unit!r}, but the model's measure is {measure}.")
    for name, its in options.items():
        lists[name] = _with_ids(lists[name], its, pairs, tables.flag_name(name))
    named = {name: IdIndex(_distinct(lists[name].column("id")), "id") for name in options}
    side = _site_side(pairs, layout, named, outbound, warnings)
    of_sites, of_people = pairs.sides[side], pairs.sides[1 - side]
    own = _own_tables(tables, pairs, {"sites": of_sites, "customers": of_people}, lists)
    lists["customers"] = _with_same_count(lists["customers"], own["customers"])
    lists = {name: tables.settled(it, name) for name, it in lists.items()}

    everyone = _merged(lists["customers"], own["customers"], warnings)
    has_counts = "count" in everyone or "count" in tables.headers.get("customers", {})
    if tables.is_export and "customers" in tables and not has_counts:
        raise missing(everyone, "counts", "count")
    _compare([everyone], of_people, pairs.label, "customer", warnings)
    customers = without_nobody(everyone, warnings)
    people, departures = read_listed_people(customers, warnings)

    table, facilities = _merged(lists["sites"], own["sites"], warnings), lists["facilities"]
    if not (exists := tables.existing_rows(facilities, "facilities")).all():
        absent = int((~exists).sum())
        warnings.append(left_out(facilities.label, absent, "facility", "that do not exist"))
        facilities = facilities.select(exists)
    if facilities.rows:
        facilities = _merged(facilities, own["sites"], warnings)
        table = table.select(IdIndex.listed(facilities, "site").find(table.column("id")) == MISSING)
    _compare([table, facilities], of_sites, pairs.label, "site", warnings)
    table, standing_rows = tables.split_existing(table, bool(facilities.rows))
    facilities = standing_rows if standing_rows.rows else facilities
    frame = Frame(table, crs) if has_position(table) else None
    sites, ids = listed_sites(table, frame, warnings)
    column, existing = _find(ids, of_sites), None
    if facilities.rows:
        standing, ids = listed_sites(facilities, frame, warnings)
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
        warnings.append(
            Finding(
                "no_travel",
                "{label} has no travel for {sites}: {names}.",
                "The data gives no travel for {sites}.",
                sites=counted(len(idle), "site"),
                private={"label": pairs.label, "names": names},
            )
        )
    xy = _positions(customers, frame, people.ids.rows)[0]
    needs_unit = tables.is_export or pairs.needs_unit
    content = TravelTable(columns, measure or pairs.measure, people.stay, xy, needs_unit)
    return sites, people.as_customers(departures), content, existing


def _distinct(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pa.chunked_array([cells.drop_null().unique()])


def _id_options(tables: Tables, table: Table, name: str) -> dict[str, pa.ChunkedArray]:
    """By header, the distinct cells of each column that may hold its ids, the likeliest first."""
    headers = [it for it in table.headers if it in table.others]
    headers = [] if "id" in tables.headers.get(name, {}) else headers
    own = {table.written.get("id", "id"): table.column("id")} if "id" in table else {}
    columns = own | {it: table.others[it] for it in sorted(headers, key=unlike_ids)}
    if not columns:
        raise missing(table, tables.flag_name(name), "id")
    # A column of a few values, or of measurements, may match some ids by chance.
    return {
        header: distinct
        for at, (header, cells) in enumerate(columns.items())
        for distinct in [_distinct(cells)]
        if not at or len(distinct) == len(cells) - cells.null_count
    }


def unlike_ids(header: str) -> int:
    """0 for a header such as `site`, 1 for `zone_id`, 2 for `name`, and 3 for any other."""
    if fits(header, ROW_NUMBERS):
        return 3
    likely = (fits(header, "(site|customer)?(id)?"), bare_key(header).endswith("id"))
    return [*likely, bool(role_of(header)) or fits(header, IDS), True].index(True)


def _with_ids(
    table: Table, options: Mapping[str, pa.ChunkedArray], pairs: Pairs, flag: str
) -> Table:
    """Its ids are the likeliest column, unless another has over twice as many of the matrix's."""
    found = {
        header: [int((side.ids.find(cells) != MISSING).sum()) for side in pairs.sides]
        for header, cells in options.items()
    }
    most = max(map(max, found.values()))
    header, *rivals = [it for it, counts in found.items() if 2 * max(counts) >= most]
    cells = table.others[header] if header in table.others else table.column("id")
    rivals = [
        it for it in rivals if found[it] == found[header] and not cells.equals(table.others[it])
    ]
    if most and rivals and unlike_ids(header) == 3 and header in table.others:
        raise InputError(
            f"{table.label}: {header!r} and {rivals[0]!r} could both be the column id. Choose one, "
            f'as in --columns {flag}:id="{rivals[0]}".'
        )
    as_id = pa.chunked_array([[header]])
    if any(side.ids.find(as_id)[0] != MISSING for side in pairs.sides) and unlike_ids(header) == 3:
        raise InputError(
            f"{table.label} has no header, since {header!r} is an id. Add one, or give each "
            f"column's position, as in --columns {flag}:id=1."
        )
    if "id" in table and header in table.others:
        table.others = {table.written["id"]: table.column("id"), **table.others}
    return table.with_column("id", header, cells)


def _own_tables(
    tables: Tables, pairs: Pairs, sides: Mapping[str, Side], lists: Mapping[str, Table]
) -> dict[str, Table]:
    """The sites and the customers, with what the matrix itself says of them."""
    mapping, found = tables.headers.get("travel", {}), {}
    left = {header: it for header, it in pairs.described.items() if mapping.get(it) != ""}
    taken: set[str] = set()
    for name, side in sides.items():
        rows = side.details or Table(pairs.label, len(side.ids), {"id": _names(side.ids)})
        own = [it for it, column in left.items() if it in rows and column in TRAVEL_COLUMNS[name]]
        rows = replace(rows, columns={it: rows.column(it) for it in ("id", *own)}, is_stored=True)
        found[name] = tables.within_matrix(rows, name, lists[name]) if own else rows
        taken |= set(own)
    for header, column in left.items():
        # In a long table, a cost, a status or a volume may well be that of the pair.
        is_amount = fits(header, AMOUNTS) and not column_of_header(header, "points", POINTS)
        is_listed = any(column in it for it in lists.values())
        may_vary = pairs.rows is not None and column not in mapping
        may_vary &= column in ("cost", "existing") or is_amount or is_listed
        if header not in taken and not may_vary:
            noun = "customer" if column in TRAVEL_COLUMNS["customers"] else "site"
            raise InputError(
                f"{pairs.label}: {header!r} seems to be the {column}, but it does not give one "
                f"for each {noun}. To do without, add --columns travel:{column}=."
                + (
                    " If it is a place, list it in --candidates or --counts."
                    if pairs.rows is None
                    else ""
                )
            )
    if unread := [*pairs.unread, *(it for it in pairs.described if it not in taken)]:
        tables.warnings.append(unread_columns(pairs.label, unread))
    return found


def _beside(table: Table, own: Table) -> Table:
    """The rows of `own` in the order of the table's ids, and blank where it has no such id."""
    ids = IdIndex(own.column("id"), "id")
    found = ids.find(table.column("id"))
    rows = pa.array(ids.rows[found], mask=found == MISSING)
    columns = {name: cells.take(rows) for name, cells in own.columns.items()}
    omitted = dict.fromkeys(columns, found == MISSING)
    return Table(
        own.label,
        table.rows,
        columns,
        (),
        own.numbers()[ids.rows[found]],
        own.separator,
        omitted,
        own.written,
    )


def _is_same_count(table: Table, own: Table) -> bool:
    ours, theirs = (read_numbers(it, "count", np.nan) for it in (table, _beside(table, own)))
    shared = ~np.isnan(theirs)
    return bool(shared.any() and np.allclose(ours[shared], theirs[shared]))


def _with_same_count(table: Table, own: Table) -> Table:
    """A column that repeats the matrix's own counts is the count, whatever its header."""
    for header, cells in table.others.items() if "count" in own and "count" not in table else ():
        with suppress(InputError):
            if _is_same_count(counted_table := table.with_column("count", header, cells), own):
                return counted_table
    return table


def _merged(table: Table, own: Table, warnings: list[Finding]) -> Table:
    """A list with the columns that only the matrix has. Without a list, the matrix is one."""
    if not table.rows:
        return own
    if "count" in table and "count" in own and not _is_same_count(table, own):
        warnings.append(
            Finding(
                "counts_replaced",
                "{label}: its counts replace others in {other}.",
                "The data counts people twice, differently. The separate list of counts was used.",
                private={"label": table.label, "other": own.label},
            )
        )
    beside = _beside(table, own)
    added = [it for it in own.columns if it not in table]
    added = [
        it
        for it in added
        if it not in POSITION or (beside.filled(it).all() and not has_position(table))
    ]
    return replace(
        table,
        columns=table.columns | {it: beside.column(it) for it in added},
        omitted={**table.omitted, **{it: beside.omitted[it] for it in added}},
        written={**own.written, **table.written},
    )


def _names(ids: IdIndex) -> pa.ChunkedArray:
    return pa.chunked_array([ids.cells()])


def _find(ids: IdIndex, side: Side) -> Indices:
    return ids.find(_names(side.ids))


def _site_side(
    pairs: Pairs,
    layout: Layout,
    listed: dict[str, IdIndex],
    outbound: bool,
    warnings: list[Finding],
) -> int:
    """Which side of the pairs the sites are on."""
    if pairs.site_side is not None and pairs.rows is not None:
        return pairs.site_side
    if layout.sites_in is not None:
        is_turned = pairs.is_turned and layout.sites_in in ("rows", "columns")
        return SIDES[layout.sites_in] ^ is_turned
    if pairs.site_side is not None:
        return pairs.site_side
    for column, of_customers in (("count", True), ("capacity", False)):
        headers = [header for header, it in pairs.described.items() if it == column]
        has = [any(each.details and it in each.details for it in headers) for each in pairs.sides]
        if has[0] != has[1]:
            return int(has[0] == of_customers)
    fitting = [0, 0]
    for name, ids in listed.items():
        for place, each in enumerate(pairs.sides):
            # Where both sides are numbered from 1, the one with no ids to spare fits best.
            shared = int((_find(ids, each) != MISSING).sum())
            is_whole = shared == len(ids) == len(each.ids) and name != "facilities"
            fitting[place ^ (name == "customers")] += shared + is_whole
    if fitting[0] != fitting[1]:
        return int(fitting[1] > fitting[0])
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
            Finding(
                "side_assumed",
                "{label}: the {sites:,} {side} are taken as the sites. If the {people:,} {other} "
                "are, give --sites-in {other}.",
                "The {sites:,} {side} in the table of travel are taken to be the sites.",
                sites=sites,
                side=words[side],
                people=people,
                other=words[1 - side],
                private={"label": pairs.label},
            )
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
    tables: Sequence[Table], side: Side, label: str, noun: str, warnings: list[Finding]
) -> None:
    """A list may pick from the travel table's ids, or add to them. Doing both suggests a slip."""
    unlisted, absent = np.ones(len(side.ids), np.bool_), []
    for table in (it for it in tables if it.rows):
        found = side.ids.find(id_cells(table, "id"))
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
        warnings.append(without_values(label, len(absent), noun, listed))
    elif unlisted.any():
        warnings.append(
            Finding(
                "unlisted",
                "{label}: left out {rows} that {listing} lacks: {names}.",
                "The data leaves out {rows} found only in the table of travel.",
                rows=counted(int(unlisted.sum()), noun),
                private={"label": label, "listing": tables[0].label, "names": spare},
            )
        )


def listed_sites(
    table: Table, frame: Frame | None, warnings: list[Finding]
) -> tuple[Sites, IdIndex]:
    ids = IdIndex.listed(table, "site")
    rows = ids.rows
    capacity = read_whole_numbers(table, "capacity", FROM_CATEGORY, least=0)[rows]
    xy, position = _positions(table, frame, rows)
    plane = frame.plane if frame and position else None
    cost, bays = read_costs(table, rows), read_bay_columns(table, rows, warnings)
    bonus, others = np.zeros(len(ids)), other_columns(table, rows)
    limits = cost, bays, read_min_loads(table, rows)
    return Sites(ids.names(), capacity, bonus, xy, position, plane, *limits, others), ids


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
