"""The parts of the page. All that needs no drawing is here, and reads without the script."""

import base64
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from mitlp_opt.core.names import counted
from mitlp_opt.results import words
from mitlp_opt.results.markup import Child, bullets, fact_list, tag
from mitlp_opt.results.occupancy import SLOT_MINUTES
from mitlp_opt.results.privacy import CELL_METRES
from mitlp_opt.results.report.profiles import Profile
from mitlp_opt.results.report.settings import setting_groups
from mitlp_opt.results.scene import Scene, Summary
from mitlp_opt.tables.write import csv_bytes

_CAPACITY = (
    "Capacity counts the customers that a site serves over the whole period that the trips cover, "
    "not at one moment, so it is no limit on these curves. Trips of all days fall on one 24-hour "
    "clock: if they cover several days, the curves add those days up."
)
_BAYS = (
    "They show the best case, in which no site has more customers than bays. If there are several "
    "days, each period shows its busiest."
)
_SCORE = "The score is in points, not in money or people. It serves to compare plans for this data."
_CAVEAT = "Scores and proofs hold for this data and these settings. Others may favour other sites."
_COLUMN_NOTES = {
    "Capacity": "customers over the whole period",
    "On route": "customers whose trip passes the site",
    "Peak": "the most customers there at once",
    "Value": "the site's part of the score",
}
_LAST = 1e300  # where a missing figure, such as no limit, is sorted
_MAP_HELP = (
    "Map. Arrow keys pan, plus and minus zoom, N and P select the next and previous site, and "
    "Escape clears the selection."
)


def header(summary: Summary) -> Element:
    warnings = summary["warnings"]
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
                tag("span", "holds personal data", class_="badge")
                if summary["personal"] and not summary["synthetic"]
                else None,
            ),
            tag("p", words.subtitle(summary), class_="subtitle"),
            fact_list(_figures(summary), class_="figures"),
        ),
        tag("div", tag("h2", headline), tag("p", explanation), id="verdict", class_=kind),
    )


def map_figure(summary: Summary, scene: Scene) -> Element:
    buttons = {
        "zoom-in": ("+", "Zoom in"),
        "zoom-out": ("\N{MINUS SIGN}", "Zoom out"),
        "fit-plan": ("Plan", "Show the plan"),
        "fit-all": ("All", "Show the whole map"),
    }
    least = summary["least_people"]
    privacy = (
        f"So that nobody can be singled out, trips are drawn only on roads that {least} or more "
        f"people use, and their starts only as {CELL_METRES:g} m squares that hold as many."
    )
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
        tag("p", privacy, class_="note") if scene.city and least > 1 else None,
        tag("figcaption", summary["description"]) if summary["description"] else None,
        class_="card",
    )


def site_table(summary: Summary, profiles: Sequence[Profile]) -> Element:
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
            _name_cell(profile),
            *(
                tag("td", text, data_order=_LAST if value is None else value)
                for text, value in profile.cells.values()
            ),
            data_site=place,
        )
        for place, profile in enumerate(profiles)
    )
    table = tag("table", tag("thead", tag("tr", *heads)), tag("tbody", *rows), id="sites")
    notes = [f"{name}: {_COLUMN_NOTES[name]}." for name in names if name in _COLUMN_NOTES]
    notes += [f"Under each name: {axes.lower()}." for axes in profiles[0].position]
    heading = tag("h2", counted(len(profiles), "chosen site"))
    return tag(
        "section",
        tag("div", heading, _download(summary, profiles), class_="bar"),
        tag("div", table, class_="scroll"),
        tag("p", " ".join(notes), class_="note", id="column-notes"),
        tag("div", id="selection", aria_live="polite"),
        id="site-card",
        class_="card",
    )


def _name_cell(profile: Profile) -> Element:
    site = profile.site
    details = [it for it in (site.get("street"), site["id"]) if it and it != profile.name]
    lines = (tag("small", str(line)) for line in (*details, *profile.position.values()))
    return tag("th", tag("button", profile.name, aria_pressed="false"), *lines, scope="row")


def _download(summary: Summary, profiles: Sequence[Profile]) -> Element:
    """The result's `sites` table, with the rank and the columns that only the page has."""
    label = {"data": "synthetic"} if summary["synthetic"] else {}
    rows = []
    for rank, profile in enumerate(profiles, 1):
        cells = {name.lower().replace(" ", "_"): it.value for name, it in profile.cells.items()}
        rows.append({"rank": rank} | profile.site | cells | label)
    content = base64.b64encode(csv_bytes(list(rows[0]), rows)).decode()
    return tag("a", "Download CSV", href=f"data:text/csv;base64,{content}", download="sites.csv")


def occupancy(summary: Summary, scene: Scene, profiles: Sequence[Profile]) -> Element:
    least = summary["least_people"]
    periods = f"in each {SLOT_MINUTES} minutes."
    if least > 1:
        periods = (
            "in periods of whole hours. So that nobody's times can be read from them, a period "
            f"lasts until {least} people have come or gone, and one with fewer than {least} people "
            "is a grey band."
        )
    meaning = f"The curves estimate the most customers present at once {periods} "
    meaning += _CAPACITY if scene.visitors is None else _BAYS
    charts = (tag("div", tag("h3"), tag("div"), id=name) for name in ("all-day", "site-day"))
    return _card(
        "Occupancy through the day",
        tag("div", *charts, class_="charts"),
        tag("p", meaning, class_="note"),
    )


def customers() -> Element:
    return tag("section", id="customers", class_="card", hidden="")


def score(summary: Summary, scene: Scene) -> Element:
    """The score as a sum that the reader can check."""
    served, bonus = summary["served"], float(scene.bonus.sum())
    # A model that has no popularity pays no reward for a customer beside their value.
    unrewarded = summary["objective" if summary["popularity"] is None else "popularity"]
    reward = summary["objective"] - unrewarded
    parts = {"How well the sites suit the customers that they serve": unrewarded - bonus}
    if reward and served:
        each = f"{served:,} \N{MULTIPLICATION SIGN} {reward / served:,.10g}"
        parts[f"A reward for each customer served: {each}"] = reward
    if bonus:
        parts[
            "What the sites themselves gain or lose" + " from rivals nearby" * bool(scene.city)
        ] = bonus
    *terms, total = words.sum_in_figures(list(parts.values()), summary["objective"])

    def line(name: str, figure: str) -> Element:
        return tag("tr", tag("th", name, scope="row"), tag("td", figure))

    table = tag("table", tag("tbody", *map(line, parts, terms)), tag("tfoot", line("Score", total)))
    limit = " The upper bound is a score that no plan can beat." * (summary["bound"] is not None)
    return _card(
        "How the score adds up",
        table,
        tag("p", f"{_SCORE}{limit} {scene.model.meaning} {_CAVEAT}", class_="note"),
        id="score",
    )


def warnings(summary: Summary) -> Element:
    listed, full = summary["warnings"], summary.get("full_warnings")
    return _card(
        "Warnings",
        bullets(listed) if listed else tag("p", "None."),
        tag("details", tag("summary", "In the program's own words"), bullets(full))
        if full
        else None,
        id="warnings",
    )


def settings(summary: Summary, scene: Scene) -> Element:
    groups = (
        tag("div", tag("h3", name), fact_list(facts, class_="facts"), class_=name.lower())
        for name, facts in setting_groups(summary, scene).items()
    )
    return _card("Settings and constraints", tag("div", *groups, class_="groups"), id="settings")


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


def _figures(summary: Summary) -> dict[str, str]:
    figures = {}
    if summary["objective"] is not None:
        figures["Score"] = words.number(summary["objective"])
    if summary["bound"] is not None:
        figures["Upper bound"] = words.number(summary["bound"])
    if summary["first_come"] is not None:
        figures["Served at best"] = words.quantity(summary["served"])
        figures["First come, first served"] = words.quantity(summary["first_come"])
    capacities = [site["capacity"] for site in summary["sites"]]
    if None not in capacities and sum(capacities):
        figures["Capacity used"] = words.share(summary["served"], sum(capacities))
    if summary["cost"] is not None:
        spent, budget = map(words.plain_number, (summary["cost"], summary["budget"]))
        figures["Budget spent"] = f"{spent} of {budget}"
    return figures
