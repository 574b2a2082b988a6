"""What the report says of each open site: its row of the table, its facts and its customers.

A new column is one more entry in `cells`, and a new fact one more in `facts`. The table, its
download, the print and the selected site's details all follow from those.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mitlp_opt.city.city import DAY
from mitlp_opt.core.arrays import Counts
from mitlp_opt.core.figures import number, plain_number, quantity
from mitlp_opt.core.names import counted
from mitlp_opt.instance.site_names import ADDRESS
from mitlp_opt.results import bays
from mitlp_opt.results.facts import Summary
from mitlp_opt.results.layers import site_kinds
from mitlp_opt.results.occupancy import Day, day_of, has_days
from mitlp_opt.results.own_columns import own_cells
from mitlp_opt.results.privacy import are_enough
from mitlp_opt.results.scene import Scene
from mitlp_opt.results.words import clipped, clock, site_marks, site_name

_LISTED_A_SITE, _LISTED_IN_ALL = 500, 30_000
_MOST_LETTERS = 300  # of a cell of the user's own; the download has them all
NOT_SHOWN = "\N{EN DASH}"
_SOURCES = {
    "from_own": "Taken from our own sites",
    "from_rivals": "Won from rivals",
    "from_nowhere": "New to the market",
}


class Cell(NamedTuple):
    text: str
    value: float | None  # for sorting and the download


@dataclass(frozen=True)
class Profile:
    site: dict[str, Any]  # its row of the result's `sites`, `existing` or `closed`
    rank: int | None  # None for an existing facility
    kind: str  # see `site_kinds`
    mark: str  # see `site_marks`
    rows: Counts  # of the assignments
    day: Day | None
    cells: dict[str, Cell] = field(default_factory=dict)
    facts: dict[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return site_name(self.site)

    @property
    def label(self) -> str:
        """Two sites may share a name, but not a mark."""
        return site_name(self.site, 80) + f" ({self.mark})" * self.mark.isalnum()

    @property
    def position(self) -> dict[str, str]:
        site = self.site
        if site.get("lon") is not None:
            return {"Lat, lon": f"{site['lat']:.6f}, {site['lon']:.6f}"}
        return {} if site.get("x") is None else {"x, y": f"{site['x']:.9g}, {site['y']:.9g}"}

    def add(self, column: str, text: str, value: float | None, fact: str | None = None) -> None:
        """A cell, and the same as a fact, which may have a longer label."""
        self.cells[column] = Cell(text, value)
        self.facts[fact or column] = text


def make_profiles(summary: Summary, scene: Scene) -> list[Profile]:
    """The new sites by rank, then the facilities that stay, and then those that close."""
    profiles, required, least = [], set(summary.query.require), summary.least_people
    sites, is_paper = (
        summary.sites + summary.existing + summary.closed,
        not summary.goal.is_by_travel,
    )
    surroundings = scene.model.bonus_facts(scene.sites, scene.bonus, number)
    has_limits = is_paper and not bays.at_best(summary)
    has_limits |= any(site["capacity"] is not None for site in sites)
    kinds, marks = site_kinds(summary), site_marks(summary)
    withholds = [*summary.withholds_travel, *[True] * len(summary.closed)]
    for place, (site, rows) in enumerate(zip(sites, scene.rows_by_site(), strict=True)):
        rank = place + 1 if place < len(scene.sites) else None
        day = day_of(scene, rows, least, site.get("bays")) if has_days(summary, scene) else None
        profile = Profile(site, rank, kinds[place], marks[place], rows, day)
        facts = profile.facts
        _add_service(profile, has_limits, bays.at_best(summary))
        if summary.served_before is not None and not summary.is_assessment:
            before = site.get("served_before")
            profile.cells["Today"] = Cell(NOT_SHOWN, None) if before is None else _cell(before)
        if "bays" in site:
            _add_bays(profile)
        if not is_paper:
            _add_travel(profile, summary, scene, withholds[place])
        elif scene.stops:
            _add_detours(profile, scene, least)
        if day:
            profile.cells.update({} if "bays" in site else {"Peak": _cell(day.peak)})
            facts["Most at once"] = peak_text(day)
        if is_paper:
            profile.add("Value", number(site["value"]), site["value"])
            facts |= {text: number(site[it]) for it, text in scene.model.figures.items() if text}
            facts |= surroundings[place]
        facts |= {text: quantity(site[it]) for it, text in _SOURCES.items() if it in site}
        if "loss" in site:
            _add_loss(profile, summary)
        if site.get("cost") is not None:
            profile.add("Cost", plain_number(site["cost"]), site["cost"])
        elif "cost" in site:
            profile.cells["Cost"] = Cell(NOT_SHOWN, None)
        facts |= {"Id": site["id"]} if profile.name != site["id"] else {}
        facts |= profile.position | ({"Required": "yes"} if site["id"] in required else {})
        for header, text in own_cells(site).items():
            if text != profile.name or header not in ADDRESS:
                label = f"{header} (as given)" if header in facts else header
                facts[clipped(label, 40)] = clipped(text, _MOST_LETTERS)
        profiles.append(profile)
    return profiles


def peak_text(day: Day) -> str:
    text = f"{day.peak:,}"
    if day.minutes_full is not None:
        hours = round(day.minutes_full / 60)
        span = f"about {counted(hours, 'hour')}" if day.minutes_full >= 60 else "under an hour"
        return f"{text}; full for {span} a day"
    if day.peak_period is None:
        return text
    period = "\N{EN DASH}".join(map(clock, day.peak_period))
    return f"{text}, at {period}" + " and at other times" * day.peaks_again


def customer_columns(summary: Summary, scene: Scene, rows: Counts) -> dict[str, list[str]]:
    """The first of `rows`, for a personal report. It cannot hold everyone in a large city."""
    sites = len(scene.listed)
    rows, stops = rows[: min(_LISTED_A_SITE, 1 + _LISTED_IN_ALL // sites)], scene.stops
    columns = {"Customer": scene.data.customers.ids[scene.customer[rows]].tolist()}
    counts = scene.count if scene.visitors is None else scene.visitors
    if (counts != 1).any():
        heading = "At any site of ours" if summary.goal.has_rivals else "Count"
        columns[heading] = [*map(quantity, counts[rows].tolist())]
    if stops and has_days(summary, scene):
        if scene.period > DAY:
            columns["Day"] = [f"{day + 1:.0f}" for day in stops.arrival[rows] % scene.period // DAY]
        columns["Arrives"] = [clock(time) for time in stops.arrival[rows].tolist()]
        columns["Stay, min"] = [f"{stay:.0f}" for stay in stops.stay[rows].tolist()]
    if stops and summary.goal.is_by_travel:
        heading = ", ".join(filter(None, ("Travel", summary.measure)))
        return columns | {heading: [*map(quantity, stops.travel[rows].tolist())]}
    if stops:
        detours = stops.travel[rows].tolist()
        columns["Detour, m"] = [f"{detour:,.0f}" if detour else "on route" for detour in detours]
    worth = [number(utility) for utility in scene.utility[rows].tolist()]
    return columns | {scene.model.utility_label: worth}


def _cell(people: float) -> Cell:
    return Cell(quantity(people), people)


def _add_service(profile: Profile, has_limits: bool, case: str) -> None:
    served, capacity = profile.site["served"], profile.site["capacity"]
    profile.cells["Served"] = _cell(served)
    if has_limits:
        profile.cells["Capacity"] = Cell("no limit", None) if capacity is None else _cell(capacity)
    of = "" if capacity is None else f" of {capacity:,}" + (", full" if served == capacity else "")
    profile.facts[f"Served{case}"] = f"{quantity(served)}{of}" if served else "nobody"
    if profile.site.get("min_load"):
        profile.facts["Least that it must serve"] = quantity(profile.site["min_load"])
    if "served_before" in profile.site:
        profile.facts[f"Served today{case}"] = quantity(profile.site["served_before"])


def _add_loss(profile: Profile, summary: Summary) -> None:
    goal, loss = summary.goal, profile.site["loss"]
    text = NOT_SHOWN if loss is None else number(loss) if goal.unit is None else quantity(loss)
    if loss is not None:
        profile.facts["Lost if it alone closed"] = goal.amount(text, summary.days)
    if summary.is_assessment:  # for which this is the main answer
        profile.cells["Loss"] = Cell(text, loss)


def _add_bays(profile: Profile) -> None:
    site = profile.site
    for column, key, fact in (
        ("First come", "first_come", "Served first come, first served"),
        ("Turned away", "turned_away", "Turned away from here, and served nowhere"),
    ):
        profile.add(column, *_cell(site[key]), fact)
    if "first_come_before" in site:
        profile.facts["Served today, first come"] = quantity(site["first_come_before"])
    size, added = site["bays"], site["added_bays"]
    grown = f" (+{added:,})" if added and profile.rank is None else ""
    profile.add("Bays", "no limit" if size is None else f"{size:,}{grown}", size)


def _add_travel(profile: Profile, summary: Summary, scene: Scene, is_withheld: bool) -> None:
    people = scene.count[profile.rows]
    mean = profile.site.get("mean_travel")  # under `market`, whose rows are not by site
    if mean is None and scene.stops and people.any():
        mean = float(scene.stops.travel[profile.rows] @ people / people.sum())
    if mean is None or is_withheld:
        profile.cells["Mean travel"] = Cell(NOT_SHOWN, None)
        return
    profile.cells["Mean travel"] = _cell(mean)
    profile.facts["Mean detour" if scene.has_trips else "Mean travel"] = summary.goal.travel(mean)


def _add_detours(profile: Profile, scene: Scene, least: int) -> None:
    assert scene.stops is not None
    detour, people = scene.stops.travel[profile.rows], scene.count[profile.rows]
    passing, turning = people[detour == 0].sum().item(), people[detour > 0].sum().item()
    if passing + turning and not are_enough(passing + turning, least):
        profile.cells["On route"] = Cell(NOT_SHOWN, None)
        return
    profile.add("On route", *_cell(passing))
    is_told = are_enough(turning, least)
    mean = f", of {detour @ people / turning:,.0f} m on average" if is_told else ""
    profile.facts["By a detour"] = f"{quantity(turning)}{mean}"
