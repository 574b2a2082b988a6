"""The audit of loading: sizes, coordinates, snap distances and the trips left out."""

from typing import Any

import numpy as np

from mitlp_opt.api.tabulated import Row, Sheet
from mitlp_opt.arrays import Floats
from mitlp_opt.city.city import City
from mitlp_opt.city.intake import Intake, TripEnds
from mitlp_opt.city.network import road_keys
from mitlp_opt.instance.data import InstanceData

_FARTHEST_NAMED = 10
_ENDS = ("from", "to")


def intake_of(data: InstanceData) -> Intake:
    city = data.content
    if isinstance(city, City) and city.intake is not None:
        return city.intake
    return Intake(0, 0, np.empty(0), TripEnds.none())


def sizes(data: InstanceData) -> dict[str, int]:
    content, counts = data.content, data.customers.counts
    found = {"sites": len(data.sites.ids), "customers": int(counts.sum())}
    found["customer_ids"] = len(counts)
    if not isinstance(content, City):
        return found | {"values": len(content.value)}
    nodes, arcs, _, ends = intake_of(data)
    # Each site that splits a road adds one node and one road.
    roads = len(road_keys(content.network.forward)) - (len(content.xy) - nodes)
    return found | {
        "nodes": nodes,
        "roads": roads,
        "one_way_roads": 2 * roads - arcs,
        "trips": len(content.trips.customer),
        "trips_left_out": int(np.count_nonzero(~ends.is_kept)),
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


def trip_snaps(data: InstanceData) -> dict[str, Any] | None:
    """Of the trips that were kept. None if no end was given as a position."""
    row, customer, snap, is_kept = intake_of(data).trip_ends
    distance = np.where(is_kept[:, None], snap, np.nan).ravel()
    farthest: list[Row] = [
        {
            "row": int(row[place // 2]),
            "customer": data.customers.ids[customer[place // 2]],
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


def trips_left_out(data: InstanceData) -> Sheet:
    ends, most = intake_of(data).trip_ends, data.settings.max_snap
    lost = ~ends.is_kept
    row, customer, snap = ends.row[lost], ends.customer[lost], ends.snap[lost]
    reasons = [
        "no road leads from its start to its end",
        f"its start is over {most:g} m from any node",
        f"its end is over {most:g} m from any node",
        f"both its ends are over {most:g} m from any node",
    ]
    return Sheet.of(
        row=row,
        customer=data.customers.ids[customer],
        reason=np.array(reasons, object)[(snap > most) @ np.array([1, 2])],
        from_metres=snap[:, 0],
        to_metres=snap[:, 1],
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
