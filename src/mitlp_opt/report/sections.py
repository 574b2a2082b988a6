"""The parts of the page. All that needs no drawing is here, and reads without the script."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

from mitlp_opt.instance.data import FROM_CATEGORY
from mitlp_opt.io.names import counted
from mitlp_opt.report import words
from mitlp_opt.report.markup import Child, bullets, fact_list, tag
from mitlp_opt.report.profiles import Profile
from mitlp_opt.report.scene import Scene, Summary
from mitlp_opt.report.settings import setting_groups
from mitlp_opt.report.stops import SLOT_MINUTES

_CAPACITY = (
    "Capacity counts the customers that a site serves over the whole period that the trips cover, "
    "not at one moment, so it is no limit on these curves. They show the most customers present "
    f"at once in each {SLOT_MINUTES} minutes, from the model's arrival times and stays. Trips of "
    "all days fall on one 24-hour clock: if they cover several days, the curves add those days up."
)
_CITY_SCORE = (
    "The score adds up how well each site suits the customers that it serves (their utility), a "
    "reward for each one served, and the effect of nearby rivals. Popularity leaves out the reward."
)
_VALUE_SCORE = "The score adds up the values of those served and the bonuses of the open sites."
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
    meaning = _CITY_SCORE if scene.city else _VALUE_SCORE
    return _card(
        "Settings and constraints",
        tag("div", *groups, class_="groups"),
        tag("p", f"{meaning} {_CAVEAT}", class_="note"),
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
