"""The audit of loading: sizes, coordinates, snap distances and the trips left out."""

from typing import Any, NamedTuple

import numpy as np

from mitlp_opt.api.tabulated import Row, Sheet
from mitlp_opt.arrays import Counts, Floats, Texts
from mitlp_opt.city.city import City
from mitlp_opt.city.intake import Intake, TripEnds, why_left_out
from mitlp_opt.city.network import road_keys
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.io.ids import as_text
from mitlp_opt.io.numbers import read_numbers, read_whole_numbers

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
    return Intake(0, 0, np.empty(0), TripEnds.none())


def sizes(data: InstanceData, record: TripRecord) -> dict[str, int]:
    content, counts = data.content, data.customers.counts
    found = {"sites": len(data.sites.ids), "customers": int(counts.sum())}
    found["customer_ids"] = len(counts)
    if not isinstance(content, City):
        return found | {"values": len(content.value)}
    nodes, arcs, *_ = intake_of(data)
    # Each site that splits a road adds one node and one road.
    roads = len(road_keys(content.network.forward)) - (len(content.xy) - nodes)
    return found | {
        "nodes": nodes,
        "roads": roads,
        "one_way_roads": 2 * roads - arcs,
        "trips": len(content.trips.customer),
        "trips_left_out": int(np.count_nonzero(record.reason != "")),
        "friendships": len(content.friends.friend) // 2,
        "checkins": round(float(content.checkins.total.sum())),
        "facilities": len(content.facilities.xy),
    }


def coordinates(data: InstanceData) -> dict[str, Any] | None:
    """None for a value instance without positions."""
    sites = data.sites
    if sites.xy is None:
        return None
    plane, xy = sites.plane, data.content.xy if isinstance(data.content, City) else sites.xy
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
    row, customer, snap, is_kept = intake_of(data).trip_ends
    reason = np.where(is_kept, "", why_left_out(snap, data.settings.max_snap))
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


def site_snaps(data: InstanceData) -> dict[str, Any] | None:
    distance, ids = intake_of(data).site_snap, data.sites.ids
    farthest = [{"site": ids[i], "metres": float(distance[i])} for i in _farthest(distance)]
    return _spread(distance, farthest)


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
