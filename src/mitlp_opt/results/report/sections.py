"""The parts of the page. All that needs no drawing is here, and reads without the script."""

from collections import Counter
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from mitlp_opt.core.defaults import NAMED_PEOPLE
from mitlp_opt.core.figures import a_day
from mitlp_opt.core.names import counted, in_words
from mitlp_opt.instance.data import StraightLines
from mitlp_opt.results import bays, words
from mitlp_opt.results.facts import Summary
from mitlp_opt.results.formats import places_customers
from mitlp_opt.results.layers import Layers, hidden_unserved, kind_labels
from mitlp_opt.results.markup import bullets, card, fact_list, tag
from mitlp_opt.results.occupancy import SLOT_MINUTES
from mitlp_opt.results.privacy import CELL_METRES, are_named
from mitlp_opt.results.report.download import download_link
from mitlp_opt.results.report.named_customers import MOST_NAMED
from mitlp_opt.results.report.profiles import NOT_SHOWN, Cell, Profile
from mitlp_opt.results.report.settings import setting_groups
from mitlp_opt.results.scene import Scene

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
    "Today": "served before any change",
}
_KINDS = {"closed": "to close", "rival": "of rivals"}  # to follow a number
_MOST_PRINTED = 30  # existing facilities
_NO_LIMIT = 1e300  # as it is sorted
_MAP_HELP = (
    "Map. Arrow keys pan, plus and minus zoom, N and P select the next and previous site, and "
    "Escape clears the selection."
)


def map_figure(summary: Summary, scene: Scene, layers: Layers) -> Element:
    buttons = {
        "zoom-in": ("+", "Zoom in"),
        "zoom-out": ("\N{MINUS SIGN}", "Zoom out"),
        "fit-plan": ("Plan", "Show the plan"),
        "fit-all": ("All", "Show the whole map"),
    }
    least, hidden = summary.least_people, hidden_unserved(summary, layers)
    privacy = (
        f"So that nobody can be singled out, trips are drawn only on roads that {least} or more "
        f"people use, and their starts only as {CELL_METRES:g} m squares that hold as many."
    )
    if not scene.has_trips:
        privacy = (
            f"So that nobody can be singled out, a mark stands for {least} or more people. "
            f"Smaller groups are gathered in squares of {CELL_METRES:g} m or more, or not drawn."
        )
    tools = (
        tag("button", text, id=name, title=purpose, aria_label=purpose)
        for name, (text, purpose) in buttons.items()
    )
    return tag(
        "figure",
        tag("div", id="views", role="radiogroup", aria_label="What the colours show"),
        tag(
            "div",
            tag("canvas", id="map", tabindex=0, role="application", aria_label=_MAP_HELP),
            tag("div", *tools, class_="tools"),
            tag("div", id="tip", hidden=""),
            class_="frame",
        ),
        tag("noscript", "The map and the charts need JavaScript."),
        tag("div", id="legend"),
        tag("p", "Two fingers move and zoom the map.", class_="note touch"),
        tag("p", hidden, class_="note", id="hidden-unserved") if hidden else None,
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
    rows = (
        tag(
            "tr",
            tag("td", tag("span", profile.mark or "\N{BLACK SQUARE}"), data_order=place),
            _name_cell(summary, profile),
            *map(_figure_cell, profile.cells.values()),
            data_site=place,
            class_=profile.kind,
        )
        for place, profile in enumerate(profiles)
    )
    table = tag("table", tag("thead", tag("tr", *heads)), tag("tbody", *rows), id="sites")
    notes = [f"{name}: {meanings[name]}." for name in ("#", *names) if name in meanings]
    notes += [f"Under each name: {axes.lower()}." for axes in profiles[0].position]
    kinds = Counter(it.kind for it in profiles)
    parts = {kind: f"{number:,} {_KINDS.get(kind, kind)}" for kind, number in kinds.items()}
    heading = (
        in_words([*parts.values()])
        if summary.has_existing
        else counted(len(profiles), "chosen site")
    )
    options = (tag("option", kind.capitalize(), value=kind) for kind in kinds)
    choice = tag("select", tag("option", "All", value=""), *options, id="only", aria_label="Show")
    unprinted = (
        f"Of the existing facilities, only the first {_MOST_PRINTED} in this order are printed."
    )
    download = download_link(summary, profiles)
    return tag(
        "section",
        tag("div", tag("h2", heading), choice if len(kinds) > 1 else None, download, class_="bar"),
        tag("div", table, class_="scroll", data_most_printed=_MOST_PRINTED),
        tag("p", unprinted, class_="note printed")
        if len(summary.existing) > _MOST_PRINTED
        else None,
        tag("p", " ".join(notes), class_="note", id="column-notes"),
        tag("div", id="selection", aria_live="polite"),
        id="site-card",
        class_="card",
    )


def _column_notes(summary: Summary, scene: Scene) -> dict[str, str]:
    notes, goal = dict(_COLUMN_NOTES), summary.goal
    unit = summary.measure or "the data's own unit"
    notes["Mean travel"] = f"{'the detour, ' * scene.has_trips}in {unit}"
    if case := a_day(summary.days) + bays.at_best(summary):
        notes["Served"] = f"people{case}"
    if summary.first_come is not None:
        notes["Served"] += (
            ". That is the best for all sites together, and sends some people elsewhere, so one "
            "site may have fewer than first come"
        )
    if summary.sites:
        is_by_people = goal.seeks_least or goal.counts_all_alike or goal.has_rivals
        order = "the people that it serves" if is_by_people else "its part of the score"
        notes["#"] = f"a new site's rank, by {order}. It is no order in which to build"
    lost_in = goal.unit_over(summary.days)
    notes["Loss"] = "how much worse the network would be if it alone closed"
    notes["Loss"] += f", in {lost_in}" if lost_in else ""
    if summary.days > 1:
        notes["Capacity"] = "people a day"
    return notes


def _figure_cell(cell: Cell) -> Element:
    """One with no order is sorted last, in either direction."""
    order = _NO_LIMIT if cell.value is None else cell.value
    return tag("td", cell.text, **({} if cell.text == NOT_SHOWN else {"data_order": order}))


def _name_cell(summary: Summary, profile: Profile) -> Element:
    site = profile.site
    details = [
        it for it in (site.get("street"), site["id"]) if it and not profile.name.startswith(str(it))
    ]
    lines = (tag("small", str(line)) for line in (*details, *profile.position.values()))
    flags = [kind_labels(summary)[profile.kind].lower()] * (profile.rank is None)
    flags += ["serves nobody"] * (not site["served"] and profile.kind != "closed")
    flag = tag("small", ", ".join(flags), class_="flag") if flags else None
    name = tag("button", words.clipped(profile.name, 200), aria_pressed="false")
    return tag("th", name, flag, *lines, scope="row")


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
    return card(
        "Occupancy through the day",
        tag("div", *charts, class_="charts"),
        tag("p", meaning, class_="note"),
    )


def named_customers(summary: Summary, scene: Scene) -> Element | None:
    if not (total := int(are_named(scene.data).sum())) or summary.objective is None:
        return None
    note = f" Only those of {NAMED_PEOPLE} or more people are named" + (
        f", and only the largest {MOST_NAMED:,} of those {total:,}." if total > MOST_NAMED else "."
    )
    note += " A dash is withheld, or it would give away how far a few others travel."
    hint = "Find a place or a site"
    box = tag("input", type="search", id="search", placeholder=hint, aria_label=hint)
    return tag(
        "section",
        tag("div", tag("h2", "Who goes where"), box, class_="bar"),
        tag("div", tag("table", tag("thead"), tag("tbody")), class_="scroll", tabindex=0),
        tag("p", tag("span", id="found", aria_live="polite"), note, class_="note"),
        id="named",
        class_="card",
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
    return card(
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
    if summary.has_existing:
        use = ", with the best use of them that was found" * (not goal.has_rivals)
        meanings["Today"] = f"The existing facilities alone{use}."
    meanings |= goal.terms(summary.has_existing and not summary.is_assessment) | bays.terms(summary)
    if not meanings:
        return None
    if not goal.has_rivals:
        meanings |= {it.capitalize(): _REASONS[it] for it in summary.unserved if it in _REASONS}
    caveat = tag("p", _CAVEAT, class_="note") if goal.is_by_travel else None
    return card("What the figures mean", fact_list(meanings), caveat, id="terms")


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
    return card(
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
    return card("Settings and constraints", tag("div", *groups, class_="groups"), id="settings")


def footer(summary: Summary) -> Element:
    return tag(
        "footer",
        tag("p", summary.description, id="credit") if summary.description else None,
        tag("p", "The data is synthetic, and shows no real place.") if summary.synthetic else None,
        tag("p", f"Made with mitlp-opt {summary.version}."),
    )
