"""What the page says of each chosen site."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from mitlp_opt.arrays import Counts
from mitlp_opt.io.names import counted
from mitlp_opt.report.layers import Layers
from mitlp_opt.report.scene import Scene, Summary
from mitlp_opt.report.stops import SLOT_MINUTES, Stops
from mitlp_opt.report.words import clock, number, plain_number

_LISTED_A_SITE, _LISTED_IN_ALL = 500, 30_000


class Cell(NamedTuple):
    text: str
    order: float


@dataclass(frozen=True)
class Profile:
    id: str
    rows: Counts  # of the assignments
    cells: dict[str, Cell]  # for the site table
    facts: dict[str, str]
    occupancy: Counts | None


def make_profiles(
    summary: Summary, scene: Scene, stops: Stops | None, layers: Layers | None
) -> list[Profile]:
    profiles, required = [], set(summary["require"])
    surroundings = _surroundings(scene, layers)
    for site, rows, around in zip(
        summary["sites"], scene.rows_by_site(), surroundings, strict=True
    ):
        occupancy = stops.occupancy(rows) if stops else None
        cells, facts = _service(site)
        if stops and occupancy is not None:
            passing = int(scene.count[rows][stops.arrivals.detour[rows] == 0].sum())
            cells["On route"] = Cell(f"{passing:,}", passing)
            cells["Peak"] = Cell(f"{occupancy.max():,}", int(occupancy.max()))
            facts |= {"On route": f"{passing:,}", "By a detour": _detours(stops, rows)}
            facts["Most at once"] = peak_text(occupancy)
        cells["Value"] = Cell(number(site["value"]), site["value"])
        facts["Value"] = number(site["value"])
        if stops:
            facts["Popularity"] = number(site["popularity"])
        facts |= around
        if "cost" in site:
            cells["Cost"] = Cell(plain_number(site["cost"]), site["cost"])
            facts["Cost"] = cells["Cost"].text
        facts |= _position(site) | ({"Required": "yes"} if site["id"] in required else {})
        profiles.append(Profile(site["id"], rows, cells, facts, occupancy))
    return profiles


def peak_text(occupancy: Counts) -> str:
    most, start = int(occupancy.max()), int(occupancy.argmax()) * SLOT_MINUTES
    slot = f"{clock(start)}\N{EN DASH}{clock(start + SLOT_MINUTES)}"
    return f"{most:,}, at {slot}" if most else "0"


def customer_columns(scene: Scene, stops: Stops | None, rows: Counts) -> dict[str, list[str]]:
    """The first of `rows` as a table. The page cannot hold every customer of a large city."""
    rows = rows[: min(_LISTED_A_SITE, 1 + _LISTED_IN_ALL // len(scene.sites))]
    columns = {"Customer": scene.data.customers.ids[scene.customer[rows]].tolist()}
    if scene.count.max(initial=1) > 1:
        columns["Count"] = [f"{count:,}" for count in scene.count[rows].tolist()]
    if stops:
        columns["Arrives"] = [clock(time) for time in stops.arrivals.time[rows].tolist()]
        columns["Stay, min"] = [f"{stay:.0f}" for stay in stops.stay[rows].tolist()]
        detours = stops.arrivals.detour[rows].tolist()
        columns["Detour, m"] = [f"{detour:,.0f}" if detour else "on route" for detour in detours]
    worth = [number(utility) for utility in scene.utility[rows].tolist()]
    return columns | {"Utility" if stops else "Value": worth}


def _service(site: dict[str, Any]) -> tuple[dict[str, Cell], dict[str, str]]:
    served, capacity = site["served"], site["capacity"]
    cells = {"Served": Cell(f"{served:,}", served)}
    if capacity is None:
        return cells | {"Capacity": Cell("no limit", 1e300)}, {"Served": f"{served:,}"}
    fact = f"{served:,} of {capacity:,}" + (", full" if served == capacity else "")
    return cells | {"Capacity": Cell(f"{capacity:,}", capacity)}, {"Served": fact}


def _detours(stops: Stops, rows: Counts) -> str:
    rows = rows[stops.arrivals.detour[rows] > 0]
    if not len(rows):
        return "0"
    mean = np.average(stops.arrivals.detour[rows], weights=stops.people[rows])
    return f"{stops.people[rows].sum():,}, of {mean:,.0f} m on average"


def _surroundings(scene: Scene, layers: Layers | None) -> list[dict[str, str]]:
    """The part of each site's value that no customer brings."""
    bonuses = scene.bonus.tolist()
    if scene.city is None or layers is None:
        return [{"Bonus": number(bonus)} if bonus else {} for bonus in bonuses]
    radius = scene.data.settings.competition_radius
    near = KDTree(layers.rivals).query_ball_point(layers.sites, radius, return_length=True)
    return [
        {
            f"Within {plain_number(radius)} m": counted(int(rivals), "rival")
            + (f", worth {number(bonus)}" if rivals else "")
        }
        for rivals, bonus in zip(near, bonuses, strict=True)
    ]


def _position(site: dict[str, Any]) -> dict[str, str]:
    if "lon" in site:
        return {"Lat, lon": f"{site['lat']:.6f}, {site['lon']:.6f}"}
    return {"x, y": f"{site['x']:.9g}, {site['y']:.9g}"} if "x" in site else {}
