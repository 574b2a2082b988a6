"""The parts of the page. All that needs no drawing is here, and reads without the script."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from mitlp_opt.core.arrays import Counts
from mitlp_opt.core.names import counted
from mitlp_opt.instance.data import FROM_CATEGORY
from mitlp_opt.instance.settings import Settings
from mitlp_opt.problem.columns import Stops
from mitlp_opt.results import words
from mitlp_opt.results.markup import Child, bullets, fact_list, tag
from mitlp_opt.results.scene import Scene, Summary
from mitlp_opt.results.stops import SLOT_MINUTES, occupancy_of
from mitlp_opt.results.words import clock, constraint_facts, number, plain_number

_MOST_IDS = 200
_UNITS = {"speed": " km/h"} | dict.fromkeys(
    ("reach", "min_detour", "competition_radius", "max_snap"), " m"
)
Facts = dict[str, str]


def setting_groups(summary: Summary, scene: Scene) -> dict[str, Facts]:
    groups = {
        "Constraints": _constraints(summary, scene),
        "Data": _data(summary, scene),
        "Search": _search(summary, scene),
    }
    return groups | ({"Model": _model(scene.data.settings)} if scene.city else {})


def _constraints(summary: Summary, scene: Scene) -> Facts:
    k = summary["k"]
    at_most = "any number" if k >= len(scene.data.sites.ids) else f"at most {k:,}"
    return {
        "Sites to open": f"exactly {k:,}" if summary["exactly_k"] else at_most,
        **constraint_facts(summary, _MOST_IDS),
    }


def _data(summary: Summary, scene: Scene) -> Facts:
    sites, city, category = scene.data.sites, scene.city, scene.category
    facts = {"Candidate sites": f"{len(sites.ids):,}", "Customers": f"{summary['customers']:,}"}
    if city and category:
        facts |= {
            "Trips": f"{len(city.trips.customer):,}",
            "Road nodes": f"{city.intake.nodes if city.intake else len(city.xy):,}",
            "Category": category.name,
            "Default capacity": f"{category.capacity:,}",
            **(
                {"Bays": f"{category.bays:,}, for {category.hours:g} hours"}
                if category.bays
                else {}
            ),
            "Default stay": f"{category.stay_mean:g} \N{PLUS-MINUS SIGN} {category.stay_sd:g} min",
        }
    return facts | ({"Coordinates": sites.plane.given_crs} if sites.plane else {})


def _search(summary: Summary, scene: Scene) -> Facts:
    is_own, search = summary["method"] == "score", scene.search
    facts = {"Method": "your own sites, scored" if is_own else summary["method"]}
    facts |= summary["switches"]
    if "solver" in search:
        facts["Solver"] = str(search["solver"])
    if "time_limit" in search:
        limit = search["time_limit"]
        facts["Time limit"] = "none" if limit == math.inf else f"{limit:g} s"
    if "gap" in search:
        facts["Stop at a gap of"] = f"{100 * float(search['gap']):g}%"
    if summary["claimed"] is not None:
        facts["The forest's own sum"] = number(summary["claimed"])
    return facts | {"Seed": str(summary["seed"]), "Time taken": f"{summary['seconds']:,.2f} s"}


def _model(settings: Settings) -> Facts:
    usual = vars(Settings())
    return {
        name: _setting(value)
        + _UNITS.get(name, "")
        + ("" if value == usual[name] else " (changed)")
        for name, value in vars(settings).items()
    }


def _setting(value: Any) -> str:
    if isinstance(value, Mapping):
        listed = [f"{brand}: {weight:g}" for brand, weight in value.items()]
        return ", ".join([*listed, "others: -1"]) if listed else "-1 for every brand"
    if isinstance(value, tuple):
        return ", ".join(f"{each:.3g}" for each in value)
    return plain_number(value) if isinstance(value, float) else str(value)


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


def make_profiles(summary: Summary, scene: Scene, stops: Stops | None) -> list[Profile]:
    profiles, required = [], set(summary["require"])
    surroundings = scene.model.bonus_facts(scene.sites, scene.bonus, number)
    for site, rows, around in zip(
        summary["sites"], scene.rows_by_site(), surroundings, strict=True
    ):
        occupancy = occupancy_of(scene, rows) if stops else None
        cells, facts = _service(site)
        if stops and occupancy is not None:
            passing = int(scene.count[rows][stops.travel[rows] == 0].sum())
            cells["On route"] = Cell(f"{passing:,}", passing)
            cells["Peak"] = Cell(f"{occupancy.max():,}", int(occupancy.max()))
            facts |= {"On route": f"{passing:,}", "By a detour": _detours(scene, stops, rows)}
            facts["Most at once"] = peak_text(occupancy)
        cells["Value"] = Cell(number(site["value"]), site["value"])
        facts["Value"] = number(site["value"])
        facts |= {label: number(site[name]) for name, label in scene.model.figures.items() if label}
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
        columns["Arrives"] = [clock(time) for time in stops.arrival[rows].tolist()]
        columns["Stay, min"] = [f"{stay:.0f}" for stay in stops.stay[rows].tolist()]
        detours = stops.travel[rows].tolist()
        columns["Detour, m"] = [f"{detour:,.0f}" if detour else "on route" for detour in detours]
    worth = [number(utility) for utility in scene.utility[rows].tolist()]
    return columns | {scene.model.utility_label: worth}


def _service(site: dict[str, Any]) -> tuple[dict[str, Cell], dict[str, str]]:
    served, capacity = site["served"], site["capacity"]
    cells = {"Served": Cell(f"{served:,}", served)}
    if capacity is None:
        return cells | {"Capacity": Cell("no limit", 1e300)}, {"Served": f"{served:,}"}
    fact = f"{served:,} of {capacity:,}" + (", full" if served == capacity else "")
    return cells | {"Capacity": Cell(f"{capacity:,}", capacity)}, {"Served": fact}


def _detours(scene: Scene, stops: Stops, rows: Counts) -> str:
    rows = rows[stops.travel[rows] > 0]
    if not len(rows):
        return "0"
    mean = np.average(stops.travel[rows], weights=scene.count[rows])
    return f"{scene.count[rows].sum():,}, of {mean:,.0f} m on average"


def _position(site: dict[str, Any]) -> dict[str, str]:
    if "lon" in site:
        return {"Lat, lon": f"{site['lat']:.6f}, {site['lon']:.6f}"}
    return {"x, y": f"{site['x']:.9g}, {site['y']:.9g}"} if "x" in site else {}


_CAPACITY = (
    "Capacity counts the customers that a site serves over the whole period that the trips cover, "
    "not at one moment, so it is no limit on these curves. They show the most customers present "
    f"at once in each {SLOT_MINUTES} minutes, from the model's arrival times and stays. Trips of "
    "all days fall on one 24-hour clock: if they cover several days, the curves add those days up."
)
_CAVEAT = "Scores and proofs hold for this data and these settings. Others may favour other sites."
_COLUMN_NOTES = {
    "Capacity": "customers over the whole period",
    "On route": "customers whose trip passes the site",
    "Peak": "the most customers there at once",
    "Value": "the site's part of the score",
}
_MAP_HELP = (
    "Map. Arrow keys pan, plus and minus zoom, N and P select the next and previous site, and "
    "Escape clears the selection."
)


def header(summary: Summary) -> Element:
    warnings = _warnings_of(summary)
    kind, headline, explanation = words.verdict(summary)
    return tag(
        "header",
        tag(
            "div",
            tag(
                "h1",
                tag("bdi", summary["instance"]),
                tag("span", "synthetic data", class_="badge") if summary["synthetic"] else None,
                tag("a", counted(len(warnings), "warning"), class_="badge", href="#warnings")
                if warnings
                else None,
            ),
            tag("p", words.subtitle(summary), class_="subtitle"),
            fact_list(_figures(summary), class_="figures"),
        ),
        tag("div", tag("h2", headline), tag("p", explanation), id="verdict", class_=kind),
    )


def map_figure(summary: Summary) -> Element:
    buttons = {
        "zoom-in": ("+", "Zoom in"),
        "zoom-out": ("\N{MINUS SIGN}", "Zoom out"),
        "fit-plan": ("Plan", "Show the plan"),
        "fit-all": ("All", "Show the whole map"),
    }
    tools = (
        tag("button", text, id=name, title=purpose, aria_label=purpose)
        for name, (text, purpose) in buttons.items()
    )
    return tag(
        "figure",
        tag(
            "div",
            tag("canvas", id="map", tabindex=0, role="application", aria_label=_MAP_HELP),
            tag("div", *tools, class_="tools"),
            tag("div", id="tip", hidden=""),
            class_="frame",
        ),
        tag("noscript", "The map and the charts need JavaScript."),
        tag("div", id="legend"),
        tag("figcaption", summary["description"]) if summary["description"] else None,
        class_="card",
    )


def site_table(profiles: Sequence[Profile]) -> Element:
    names = list(profiles[0].cells)
    heads = [
        tag("th", tag("button", name), scope="col", title=_COLUMN_NOTES.get(name, ""))
        for name in ("#", "Site", *names)
    ]
    heads[0].set("aria-sort", "ascending")
    rows = (
        tag(
            "tr",
            tag("td", str(place + 1), data_order=place),
            tag("th", tag("button", profile.id, aria_pressed="false"), scope="row"),
            *(tag("td", text, data_order=order) for text, order in profile.cells.values()),
            data_site=place,
        )
        for place, profile in enumerate(profiles)
    )
    table = tag("table", tag("thead", tag("tr", *heads)), tag("tbody", *rows), id="sites")
    notes = " ".join(f"{name}: {_COLUMN_NOTES[name]}." for name in names if name in _COLUMN_NOTES)
    return _card(
        counted(len(profiles), "chosen site"),
        tag("div", table, class_="scroll"),
        tag("p", notes, class_="note", id="column-notes"),
        tag("div", id="selection", aria_live="polite"),
        id="site-card",
    )


def occupancy(scene: Scene, profiles: Sequence[Profile]) -> Element:
    charts = (tag("div", tag("h3"), tag("div"), id=name) for name in ("all-day", "site-day"))
    return _card(
        "Occupancy through the day",
        tag("div", *charts, class_="charts"),
        _over_bays(scene, profiles),
        tag("p", _CAPACITY, class_="note"),
    )


def _over_bays(scene: Scene, profiles: Sequence[Profile]) -> Element | None:
    """A site with a capacity of its own need not have the category's bays."""
    if scene.category is None or (bays := scene.category.bays) is None:
        return None
    is_usual = scene.data.sites.capacity[scene.sites] == FROM_CATEGORY
    peaks = [it.cells["Peak"].order for it, usual in zip(profiles, is_usual, strict=True) if usual]
    if not (over := sum(peak > bays for peak in peaks)):
        return None
    text = (
        f"At {counted(over, 'site')}, more customers are present at once than the "
        f"{counted(bays, 'bay')} can hold: up to {max(peaks):,.0f}. The plan assumes that they "
        "wait or come at another time."
    )
    return tag("p", text, id="over-bays")


def customers() -> Element:
    return tag("section", id="customers", class_="card", hidden="")


def warnings(summary: Summary) -> Element:
    listed = _warnings_of(summary)
    return _card("Warnings", bullets(listed) if listed else tag("p", "None."), id="warnings")


def settings(summary: Summary, scene: Scene) -> Element:
    groups = (
        tag("div", tag("h3", name), fact_list(facts, class_="facts"), class_=name.lower())
        for name, facts in setting_groups(summary, scene).items()
    )
    return _card(
        "Settings and constraints",
        tag("div", *groups, class_="groups"),
        tag("p", f"{scene.model.meaning} {_CAVEAT}", class_="note"),
        id="settings",
    )


def footer(summary: Summary) -> Element:
    return tag(
        "footer",
        tag("p", summary["description"], id="credit") if summary["description"] else None,
        tag("p", "The data is synthetic, and shows no real place.")
        if summary["synthetic"]
        else None,
        tag("p", f"Made with mitlp-opt {summary['version']}."),
    )


def _card(heading: str, *content: Child, **attributes: object) -> Element:
    return tag("section", tag("h2", heading), *content, class_="card", **attributes)


def _warnings_of(summary: Summary) -> list[str]:
    return [warning for warning in summary["warnings"] if warning != summary["reason"]]


def _figures(summary: Summary) -> dict[str, str]:
    figures = {}
    if summary["objective"] is not None:
        figures["Score (objective)"] = words.number(summary["objective"])
    if summary["bound"] is not None:
        figures["Upper bound"] = words.number(summary["bound"])
    capacities = [site["capacity"] for site in summary["sites"]]
    if None not in capacities and sum(capacities):
        figures["Capacity used"] = words.share(summary["served"], sum(capacities))
    if summary["cost"] is not None:
        spent, budget = map(words.plain_number, (summary["cost"], summary["budget"]))
        figures["Budget spent"] = f"{spent} of {budget}"
    return figures
