"""What an audit looks at: loading, and the pieces of the network."""

from typing import Any, NamedTuple

import numpy as np

from mitlp_opt.city.city import OFF_ROAD, Arcs, City, Intake, TripEnds, why_left_out
from mitlp_opt.city.network import build_network, road_keys, tails
from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask, Texts
from mitlp_opt.instance.data import InstanceData, StraightLines, TravelTable
from mitlp_opt.results.tabulated import Row, Sheet
from mitlp_opt.tables.ids import as_text
from mitlp_opt.tables.numbers import read_numbers, read_whole_numbers

_FARTHEST_NAMED = 10
_ENDS = ("from", "to")


class TripRecord(NamedTuple):
    """The trips that were snapped or left out."""

    row: Counts
    customer: Texts
    reason: Texts  # "" if it was kept
    snap: Floats


def intake_of(data: InstanceData) -> Intake:
    city = data.content
    if isinstance(city, City) and city.intake is not None:
        return city.intake
    return Intake(0, 0, np.empty(0), TripEnds.none(), *np.empty((2, 2, 0), np.int32))


def sizes(data: InstanceData, record: TripRecord) -> dict[str, float]:
    content, counts = data.content, data.customers.counts
    found: dict[str, float] = {"sites": len(data.sites.ids), "customers": counts.sum().item()}
    found["customer_ids"] = len(counts)
    facilities = len(data.existing.sites.ids) if data.existing else 0
    if isinstance(content, StraightLines):
        return found | {"points": len(counts), "facilities": facilities}
    if isinstance(content, TravelTable):
        return found | {"pairs": len(content.columns.value), "facilities": facilities}
    if not isinstance(content, City):
        return found | {"values": data.value_count}
    nodes, arcs, _, _, terminals, _ = intake_of(data)
    # Each site that splits a road adds one node and one road.
    cuts = len(content.xy) - nodes - terminals.shape[1]
    roads = len(road_keys(_rejoined(content, terminals)[0])) - cuts
    if content.points is not None:
        found["points"] = len(counts)
    return found | {
        "nodes": nodes,
        "roads": roads,
        "one_way_roads": 2 * roads - arcs,
        "trips": len(content.trips.customer),
        "trips_left_out": int(np.count_nonzero(record.reason != "")),
        "friendships": len(content.friends.friend) // 2,
        "checkins": round(float(content.checkins.total.sum())),
        "facilities": len(data.existing.sites.ids if data.existing else content.facilities.xy),
    }


def coordinates(data: InstanceData) -> dict[str, Any] | None:
    """None for a value instance without positions."""
    sites = data.sites
    if sites.xy is None:
        return None
    plane, xy = (
        sites.plane,
        data.content.xy if isinstance(data.content, City | StraightLines) else sites.xy,
    )
    system, measured = plane.describe() if plane else ("planar", "in x and y as given")
    width, height = np.ptp(xy, axis=0).tolist()
    return {
        "columns": list(sites.position),
        "crs": plane.given_crs if plane else "planar",
        "system": system,
        "measured": measured,
        "width": width,
        "height": height,
    }


def trip_record(data: InstanceData) -> TripRecord:
    """What loading did, after what an import did."""
    row, customer, snap, is_kept, fault = intake_of(data).trip_ends
    reason = np.where(is_kept | (fault != ""), fault, why_left_out(snap, data.settings.max_snap))
    own = TripRecord(row, data.customers.ids[customer], reason, snap)
    if (table := data.imported_trips) is None:
        return own
    customers, reasons = (
        np.asarray(as_text(table.column(it)).fill_null(""), object) for it in ("customer", "reason")
    )
    snap = np.column_stack([read_numbers(table, f"{end}_metres", np.nan) for end in _ENDS])
    earlier = read_whole_numbers(table, "row", 0, least=0), customers, reasons, snap
    return TripRecord._make(map(np.concatenate, zip(earlier, own, strict=True)))


def trip_snaps(record: TripRecord) -> dict[str, Any] | None:
    """Of the trips that were kept. None if no end was given as a position."""
    row, customer, reason, snap = record
    distance = np.where((reason == "")[:, None], snap, np.nan).ravel()
    farthest: list[Row] = [
        {
            "row": int(row[place // 2]),
            "customer": customer[place // 2],
            "end": _ENDS[place % 2],
            "metres": float(distance[place]),
        }
        for place in _farthest(distance)
    ]
    return _spread(distance, farthest)


def point_snaps(data: InstanceData) -> dict[str, Any] | None:
    if not isinstance(data.content, City) or data.content.points is None:
        return None
    points, ids = data.content.points, data.customers.ids
    xy = data.content.xy
    has_position = ~np.isnan(points.snap) | (points.xy != xy[points.node]).any(1)
    low, high, fraction = points.joins(data.settings.off_road, data.settings.max_snap)
    distance = np.hypot(*(xy[low] + fraction[:, None] * (xy[high] - xy[low]) - points.xy).T)
    distance[(points.node == OFF_ROAD) | ~has_position] = np.nan
    farthest = [{"customer": ids[i], "metres": float(distance[i])} for i in _farthest(distance)]
    return _with_stretches(_spread(distance, farthest), points.stretch, data)


def site_snaps(data: InstanceData) -> dict[str, Any] | None:
    distance, (city, sites) = intake_of(data).site_snap, (data.content, data.sites)
    if not len(distance) or not isinstance(city, City) or sites.off_road is None:
        return None
    stretch = sites.off_road.metres_from(city.xy[city.site_node])
    distance = np.where(stretch > 0, stretch, distance)
    farthest = [{"site": sites.ids[i], "metres": float(distance[i])} for i in _farthest(distance)]
    return _with_stretches(_spread(distance, farthest), stretch, data)


def _with_stretches(
    facts: dict[str, Any] | None, stretch: Floats, data: InstanceData
) -> dict[str, Any] | None:
    settings = data.settings
    speed = settings.off_road_speed if settings.measure == "minutes" else None
    stretches = int(np.count_nonzero(stretch)) * settings.off_road
    return facts and facts | {"stretches": stretches, "off_road_speed": speed}


def trips_left_out(record: TripRecord) -> Sheet:
    row, customer, reason, snap = (column[record.reason != ""] for column in record)
    return Sheet.of(
        row=row, customer=customer, reason=reason, from_metres=snap[:, 0], to_metres=snap[:, 1]
    )


def _farthest(distance: Floats) -> list[int]:
    known = np.flatnonzero(~np.isnan(distance))
    return list(known[np.argsort(-distance[known], kind="stable")[:_FARTHEST_NAMED]].tolist())


def _spread(distance: Floats, farthest: list[Row]) -> dict[str, Any] | None:
    if not len(known := distance[~np.isnan(distance)]):
        return None
    median, most, worst = np.percentile(known, [50, 95, 100]).tolist()
    return {
        "count": len(known),
        "median": median,
        "p95": most,
        "worst": worst,
        "farthest": farthest,
    }


def island_sheets(data: InstanceData) -> dict[str, Sheet]:
    """Within a piece, roads lead from every node to every other. The main one is number 0."""
    city, sites = data.content, data.sites
    if not isinstance(city, City):
        return {
            "islands": Sheet(["island", "nodes", "sites", "trips"], []),
            "island_sites": Sheet(["site", "island"], []),
            "island_trips": Sheet(["customer", "depart", "from_island", "to_island"], []),
        }
    terminals, trips = intake_of(data).terminals, city.trips
    roads, same = _rejoined(city, terminals)
    is_given = same == np.arange(len(same))
    piece = _pieces(roads, is_given)[same]
    _, first_node = np.unique(piece, return_index=True)
    nodes = np.bincount(piece[is_given])
    site_piece = piece[city.site_node]
    # A trip that starts and ends in one piece never leaves it, so its ends tell all.
    start, end = piece[trips.node[trips.start[:-1]]], piece[trips.node[trips.start[1:] - 1]]
    strays = np.flatnonzero(start + end)
    touched = np.append(start, end[end != start])
    assert sites.plane is not None
    position = sites.plane.as_given(city.xy[first_node[1:]]).T
    seconds = np.rint(60 * trips.depart[strays]).astype(np.int64).tolist()
    return {
        "islands": Sheet.of(
            island=np.arange(1, len(nodes)),
            nodes=nodes[1:],
            sites=np.bincount(site_piece, minlength=len(nodes))[1:],
            trips=np.bincount(touched, minlength=len(nodes))[1:],
            **dict(zip(sites.position, position, strict=True)),
        ),
        "island_sites": Sheet.of(site=sites.ids[site_piece > 0], island=site_piece[site_piece > 0]),
        "island_trips": Sheet.of(
            customer=data.customers.ids[trips.customer[strays]],
            depart=[f"{s // 3600 % 24:02}:{s // 60 % 60:02}:{s % 60:02}" for s in seconds],
            from_island=start[strays],
            to_island=end[strays],
        ),
    }


def _rejoined(city: City, terminals: Indices) -> tuple[Arcs, Indices]:
    """The roads with both nodes of each terminal as one, and the node that each node became."""
    roads, same = city.network.forward, np.arange(len(city.xy), dtype=np.int32)
    if terminals.size:
        same[terminals[1]] = terminals[0]
        roads = build_network(len(same), tails(roads), same[roads.head], roads.length).forward
    return roads, same


def _pieces(roads: Arcs, is_counted: Mask) -> Counts:
    """Each node's strongly connected piece, numbered from the one with the most nodes."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    size = len(roads.start) - 1
    # Not the lengths: a road of length 0 would be read as no road.
    graph = csr_array((np.ones(len(roads.head)), roads.head, roads.start), (size, size))
    _, label = connected_components(graph, connection="strong")
    rank: Counts = np.argsort(np.argsort(-np.bincount(label, is_counted), kind="stable"))[label]
    return rank
