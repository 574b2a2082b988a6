"""The parts of the page. All that needs no drawing is here, and reads without the script."""

import base64
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from mitlp_opt.core.figures import a_day
from mitlp_opt.core.findings import STRAIGHT_LABEL
from mitlp_opt.core.names import counted
from mitlp_opt.instance.data import StraightLines
from mitlp_opt.results import bays, words
from mitlp_opt.results.facts import Summary
from mitlp_opt.results.formats import places_customers
from mitlp_opt.results.markup import Child, bullets, fact_list, tag
from mitlp_opt.results.occupancy import SLOT_MINUTES
from mitlp_opt.results.privacy import CELL_METRES
from mitlp_opt.results.report.profiles import Profile
from mitlp_opt.results.report.settings import setting_groups
from mitlp_opt.results.scene import Scene
from mitlp_opt.tables.write import csv_bytes

_CAPACITY = (
    "Capacity counts all the customers that a site serves, not those at one moment, so it is no "
    "limit on these curves. Trips with no date all fall on one day. With dates, each period shows "
    "its busiest day."
)
_BAYS = (
    "They show the best case, in which no site has more customers than bays. If there are several "
    "days, each period shows its busiest."
)
_SCORE = "The score is in points, not in money or people. It serves to compare plans for this data."
_CAVEAT = "Figures and proofs hold for this data and these settings. Others may favour other sites."
_REASONS = {
    "out of reach": "No site is both near enough and open.",
    "sites full": "The sites within their reach have used up their capacity.",
    "no free bay": "The sites within their reach have no bay free for their whole stay.",
    "not worth serving": "Serving them would not raise the score.",
}
_COLUMN_NOTES = {
    "Capacity": "customers over the whole period",
    "On route": "customers whose trip passes the site",
    "Peak": "the most customers there at once",
    "Value": "the site's part of the score",
    "First come": "served if each takes the nearest bay that will be free",
    "Turned away": "those who then try here first, and find room nowhere",
    "Bays": "how many can be there at once",
}
_MOST_PRINTED = 30  # existing facilities
_LAST = 1e300  # where a missing figure, such as no limit, is sorted
_MAP_HELP = (
    "Map. Arrow keys pan, plus and minus zoom, N and P select the next and previous site, and "
    "Escape clears the selection."
)


def map_figure(summary: Summary, scene: Scene) -> Element:
    buttons = {
        "zoom-in": ("+", "Zoom in"),
        "zoom-out": ("\N{MINUS SIGN}", "Zoom out"),
        "fit-plan": ("Plan", "Show the plan"),
        "fit-all": ("All", "Show the whole map"),
    }
    least = summary.least_people
    privacy = (
        f"So that nobody can be singled out, trips are drawn only on roads that {least} or more "
        f"people use, and their starts only as {CELL_METRES:g} m squares that hold as many."
    )
    if not scene.has_trips:
        privacy = (
            f"So that nobody can be singled out, a circle stands for {least} or more people. "
            f"Smaller groups are gathered in squares of {CELL_METRES:g} m, or else not drawn."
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
        tag("p", privacy, class_="note") if places_customers(scene.data) and least > 1 else None,
        tag("figcaption", summary.description) if summary.description else None,
        class_="card",
    )


def site_table(summary: Summary, scene: Scene, profiles: Sequence[Profile]) -> Element:
    names, meanings = list(profiles[0].cells), _column_notes(summary, scene)
    heads = [
        tag("th", tag("button", name), scope="col", title=meanings.get(name, ""))
        for name in ("#", "Site", *names)
    ]
    heads[0].set("aria-sort", "ascending")
    new, existing = len(summary.sites), len(summary.existing)
    rows = (
        tag(
            "tr",
            tag("td", str(profile.rank or "\N{BLACK SQUARE}"), data_order=place),
            _name_cell(profile),
            *(
                tag("td", text, data_order=_LAST if value is None else value)
                for text, value in profile.cells.values()
            ),
            data_site=place,
            class_="existing" * (place >= new) + " unprinted" * (place >= new + _MOST_PRINTED),
        )
        for place, profile in enumerate(profiles)
    )
    table = tag("table", tag("thead", tag("tr", *heads)), tag("tbody", *rows), id="sites")
    notes = [f"{name}: {meanings[name]}." for name in names if name in meanings]
    notes += [f"Under each name: {axes.lower()}." for axes in profiles[0].position]
    heading = f"{new:,} new and {existing:,} existing" if existing else counted(new, "chosen site")
    unprinted = f"Only the first {_MOST_PRINTED} existing facilities are printed."
    return tag(
        "section",
        tag("div", tag("h2", heading), _download(summary, profiles), class_="bar"),
        tag("div", table, class_="scroll"),
        tag("p", unprinted, class_="note printed") if existing > _MOST_PRINTED else None,
        tag("p", " ".join(notes), class_="note", id="column-notes"),
        tag("div", id="selection", aria_live="polite"),
        id="site-card",
        class_="card",
    )


def _column_notes(summary: Summary, scene: Scene) -> dict[str, str]:
    notes = dict(_COLUMN_NOTES)
    unit = summary.measure or "the data's own unit"
    notes["Mean travel"] = f"{'the detour, ' * scene.has_trips}in {unit}"
    if case := a_day(summary.days) + bays.at_best(summary):
        notes["Served"] = f"people{case}"
    if summary.days > 1:
        notes["Capacity"] = "people a day"
    return notes


def _name_cell(profile: Profile) -> Element:
    site = profile.site
    details = [it for it in (site.get("street"), site["id"]) if it and it != profile.name]
    lines = (tag("small", str(line)) for line in (*details, *profile.position.values()))
    flags = ["existing"] * (profile.rank is None) + ["serves nobody"] * (not site["served"])
    flag = tag("small", ", ".join(flags), class_="flag") if flags else None
    name = tag("button", words.clipped(profile.name, 200), aria_pressed="false")
    return tag("th", name, flag, *lines, scope="row")


def _download(summary: Summary, profiles: Sequence[Profile]) -> Element:
    """The result's `sites` and `existing`, with the rank and the columns that only the page has."""
    label = {"data": "synthetic"} if summary.synthetic else {}
    label |= STRAIGHT_LABEL if summary.goal.is_straight else {}
    rows = []
    for profile in profiles:
        cells = {name.lower().replace(" ", "_"): it.value for name, it in profile.cells.items()}
        kind = {"existing": "no" if profile.rank else "yes"} if summary.existing else {}
        rows.append({"rank": profile.rank} | kind | profile.site | cells | label)
    blank = dict.fromkeys(name for row in rows for name in row)
    content = base64.b64encode(csv_bytes(list(blank), (blank | row for row in rows))).decode()
    return tag("a", "Download CSV", href=f"data:text/csv;base64,{content}", download="sites.csv")


def occupancy(summary: Summary, scene: Scene) -> Element:
    least = summary.least_people
    periods = f"in each {SLOT_MINUTES} minutes."
    if least > 1:
        periods = (
            "in periods of whole hours. So that nobody's times can be read from them, a period "
            f"lasts until {least} people have come or gone. A grey band is a period with too few "
            "people for its hours to be shown truly."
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
    served, bonus = summary.served, float(scene.bonus.sum())
    # A model that has no popularity pays no reward for a customer beside their value.
    assert summary.objective is not None
    unrewarded = summary.objective if summary.popularity is None else summary.popularity
    reward = summary.objective - unrewarded
    parts = {"How well the sites suit the customers that they serve": unrewarded - bonus}
    if reward and served:
        each = f"{served:,} \N{MULTIPLICATION SIGN} {reward / served:,.10g}"
        parts[f"A reward for each customer served: {each}"] = reward
    if bonus:
        parts[
            "What the sites themselves gain or lose" + " from rivals nearby" * bool(scene.city)
        ] = bonus
    *terms, total = words.sum_in_figures(list(parts.values()), summary.objective)

    def line(name: str, figure: str) -> Element:
        return tag("tr", tag("th", name, scope="row"), tag("td", figure))

    table = tag("table", tag("tbody", *map(line, parts, terms)), tag("tfoot", line("Score", total)))
    limit = " The upper bound is a score that no plan can beat." * (summary.bound is not None)
    return _card(
        "How the score adds up",
        table,
        tag("p", f"{_SCORE}{limit} {scene.model.meaning} {_CAVEAT}", class_="note"),
        id="score",
    )


def terms(summary: Summary, scene: Scene) -> Element | None:
    """What the words of the first screen mean, for those that this plan uses."""
    goal, meanings = summary.goal, {}
    if goal.is_by_travel:
        meanings = {"The aim": goal.aim, "Travel": _travel_meaning(summary, scene)}
    if summary.existing:
        meanings["Today"] = (
            "The existing facilities alone, with the best use of them that was found."
        )
    meanings |= goal.terms(bool(summary.existing)) | bays.terms(summary)
    if not meanings:
        return None
    meanings |= {why.capitalize(): _REASONS[why] for why in summary.unserved if why in _REASONS}
    caveat = tag("p", _CAVEAT, class_="note") if goal.is_by_travel else None
    return _card("What the figures mean", fact_list(meanings), caveat, id="terms")


def _travel_meaning(summary: Summary, scene: Scene) -> str:
    unit = f", in {summary.measure}" if summary.measure else ""
    if isinstance(lines := scene.data.content, StraightLines):
        return (
            f"From a person to their site{unit}. It is measured {lines.words(scene.data.settings)}."
        )
    if scene.city is None:
        return f"As the data gives it for each site and customer{unit}."
    if scene.has_trips:
        return f"How much longer a trip becomes if it calls at the site{unit}."
    way = "a site to a person" if scene.data.settings.outbound else "a person to their site"
    least = "quickest" if summary.measure == "minutes" else "shortest"
    return f"The {least} way along the roads from {way}{unit}."


def warnings(summary: Summary) -> Element:
    listed, full = summary.warnings, summary.full_warnings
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
        tag("p", summary.description, id="credit") if summary.description else None,
        tag("p", "The data is synthetic, and shows no real place.") if summary.synthetic else None,
        tag("p", f"Made with mitlp-opt {summary.version}."),
    )


def _card(heading: str, *content: Child, **attributes: object) -> Element:
    return tag("section", tag("h2", heading), *content, class_="card", **attributes)
