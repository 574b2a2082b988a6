"""What the report says of each chosen site: its row of the table, its facts and its customers.

A new column is one more entry in `cells`, and a new fact one more in `facts`. The table, its
download, the print and the selected site's details all follow from those.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mitlp_opt.core.arrays import Counts
from mitlp_opt.results.occupancy import Day, day_of
from mitlp_opt.results.scene import Scene, Summary
from mitlp_opt.results.words import clock, number, plain_number, site_name

_LISTED_A_SITE, _LISTED_IN_ALL = 500, 30_000
_NOT_SHOWN = "\N{EN DASH}"


class Cell(NamedTuple):
    text: str
    value: float | None  # for sorting and the download


@dataclass(frozen=True)
class Profile:
    site: dict[str, Any]  # its row of the result's `sites`
    rows: Counts  # of the assignments
    day: Day | None
    cells: dict[str, Cell] = field(default_factory=dict)
    facts: dict[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return site_name(self.site)

    @property
    def position(self) -> dict[str, str]:
        site = self.site
        if "lon" in site:
            return {"Lat, lon": f"{site['lat']:.6f}, {site['lon']:.6f}"}
        return {"x, y": f"{site['x']:.9g}, {site['y']:.9g}"} if "x" in site else {}


def make_profiles(summary: Summary, scene: Scene) -> list[Profile]:
    profiles, required, least = [], set(summary["require"]), summary["least_people"]
    surroundings = scene.model.bonus_facts(scene.sites, scene.bonus, number)
    for site, rows, around in zip(
        summary["sites"], scene.rows_by_site(), surroundings, strict=True
    ):
        profile = Profile(site, rows, day_of(scene, rows, least) if scene.stops else None)
        cells, facts = profile.cells, profile.facts
        _add_service(profile)
        if scene.stops:
            _add_visits(profile, scene, least)
        cells["Value"] = Cell(number(site["value"]), site["value"])
        facts["Value"] = cells["Value"].text
        facts |= {label: number(site[name]) for name, label in scene.model.figures.items() if label}
        facts |= around
        if "cost" in site:
            cells["Cost"] = Cell(plain_number(site["cost"]), site["cost"])
            facts["Cost"] = cells["Cost"].text
        facts |= {"Id": site["id"]} if profile.name != site["id"] else {}
        facts |= profile.position | ({"Required": "yes"} if site["id"] in required else {})
        profiles.append(profile)
    return profiles


def peak_text(day: Day) -> str:
    if day.peak_period is None:
        return f"{day.peak:,}"
    return f"{day.peak:,}, at " + "\N{EN DASH}".join(map(clock, day.peak_period))


def customer_columns(scene: Scene, rows: Counts) -> dict[str, list[str]]:
    """The first of `rows`, for a personal report. It cannot hold everyone in a large city."""
    rows = rows[: min(_LISTED_A_SITE, 1 + _LISTED_IN_ALL // len(scene.sites))]
    columns = {"Customer": scene.data.customers.ids[scene.customer[rows]].tolist()}
    if scene.count.max(initial=1) > 1:
        columns["Count"] = [f"{count:,}" for count in scene.count[rows].tolist()]
    if stops := scene.stops:
        columns["Arrives"] = [clock(time) for time in stops.arrival[rows].tolist()]
        columns["Stay, min"] = [f"{stay:.0f}" for stay in stops.stay[rows].tolist()]
        detours = stops.travel[rows].tolist()
        columns["Detour, m"] = [f"{detour:,.0f}" if detour else "on route" for detour in detours]
    worth = [number(utility) for utility in scene.utility[rows].tolist()]
    return columns | {scene.model.utility_label: worth}


def _add_service(profile: Profile) -> None:
    served, capacity = profile.site["served"], profile.site["capacity"]
    profile.cells["Served"] = Cell(f"{served:,}", served)
    profile.cells["Capacity"] = Cell("no limit" if capacity is None else f"{capacity:,}", capacity)
    of = "" if capacity is None else f" of {capacity:,}" + (", full" if served == capacity else "")
    profile.facts["Served"] = f"{served:,}{of}"


def _add_visits(profile: Profile, scene: Scene, least: int) -> None:
    assert profile.day is not None and scene.stops is not None
    detour, people = scene.stops.travel[profile.rows], scene.count[profile.rows]
    passing, turning = int(people[detour == 0].sum()), int(people[detour > 0].sum())
    if 0 < passing + turning < least:
        profile.cells["On route"] = Cell(_NOT_SHOWN, None)
    else:
        profile.cells["On route"] = Cell(f"{passing:,}", passing)
        profile.facts["On route"] = f"{passing:,}"
        mean = f", of {detour @ people / turning:,.0f} m on average" if turning >= least else ""
        profile.facts["By a detour"] = f"{turning:,}{mean}"
    profile.cells["Peak"] = Cell(f"{profile.day.peak:,}", profile.day.peak)
    profile.facts["Most at once"] = peak_text(profile.day)
