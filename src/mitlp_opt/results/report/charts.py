"""Tables with bars: the spread of travel, the groups, the market, and where bays are short.

Each figure is written beside its bar, so they read on a phone, in print and without the script.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from mitlp_opt.core.arrays import Floats
from mitlp_opt.core.figures import a_day, quantity, share
from mitlp_opt.core.names import counted
from mitlp_opt.results import bays
from mitlp_opt.results.catchments import WITHHELD, Bands, travel_bands
from mitlp_opt.results.facts import Summary
from mitlp_opt.results.markup import Child, card, tag
from mitlp_opt.results.privacy import people_behind, shared_journeys, withheld_sites
from mitlp_opt.results.report.profiles import NOT_SHOWN, Profile
from mitlp_opt.results.scene import Journeys, Scene
from mitlp_opt.results.words import clipped

_MOST_SHORT, _MOST_GROUPS = 10, 2000
_TODAY, _PLAN = "Today", "With the plan"


def spread(summary: Summary, scene: Scene) -> Element | None:
    if (bands := travel_bands(summary, scene)) is None:
        return None
    plan, today = shared_journeys(summary, scene)
    plans = {_TODAY: today} if today else {}
    plans |= {_TODAY if summary.is_assessment else _PLAN: plan}
    columns = {when: _by_band(summary, scene, bands, it) for when, it in plans.items()}
    most, rows = max(it or 0 for column in columns.values() for it in column), []
    labels = [*bands.labels, WITHHELD, summary.unserved_label]
    for label, *people in zip(labels, *columns.values(), strict=True):
        if label in bands.labels or any(people):
            cells = zip(columns, people, strict=True)
            rows.append([label, *(_people(it, most, summary, when) for when, it in cells)])
    noun = "Detour" if scene.has_trips else "Travel"
    heads = [", ".join(filter(None, (noun, summary.measure))), *columns]
    note = f"People{a_day(summary.days)}{bays.at_best(summary)}, and their share of everyone."
    if any(None in column or column[-2] for column in columns.values()):
        note += " Some figures are withheld, so that nobody's travel can be worked out."
    return card("How far people go", _table(heads, rows), _note(note), id="spread")


def _by_band(summary: Summary, scene: Scene, bands: Bands, rows: Journeys) -> list[float | None]:
    """The people in each band, then those whose travel is withheld, and those not served."""
    band, size = bands.of(rows.travel), len(bands.labels) + 1
    pairs, pair = np.unique(rows.customer.astype(np.int64) * size + band, return_inverse=True)
    customer, count = (pairs // size).astype(np.int32), np.bincount(pair, rows.count, len(pairs))
    behind = np.bincount(pairs % size, people_behind(summary, scene, customer, count), size)
    is_few = withheld_sites(behind.tolist(), size, summary.least_people)
    # Beside empty bands, a dash would tell where the few are.
    withheld = np.array(is_few) | ((behind == 0) & any(is_few))
    people = np.bincount(band, rows.count, size).tolist()
    left = max(0.0, round(summary.customers - sum(people), 6))
    return [*(None if hides else it for it, hides in zip(people, withheld, strict=True)), left]


def _people(people: float | None, most: float, summary: Summary, when: str) -> Child:
    if people is None:
        return NOT_SHOWN
    return _bar(
        people / (most or 1), f"{quantity(people)} ({share(people, summary.customers)})", when
    )


def groups(summary: Summary) -> Element | None:
    if not (listed := summary.groups):
        return None
    is_compared = not summary.is_assessment and listed[0]["served_before"] is not None
    plans = {_TODAY: "_before"} if is_compared else {}
    plans |= {_TODAY if summary.is_assessment else _PLAN: ""}
    longest = max(row[f"mean_travel{it}"] or 0 for row in listed for it in plans.values())

    def served(row: Mapping[str, Any], key: str, when: str) -> Child:
        return _bar(row[key] / (row["people"] or 1), share(row[key], row["people"]), when)

    def travel(row: Mapping[str, Any], key: str, when: str) -> Child:
        if row[key] is None:
            return NOT_SHOWN
        worst = row[key.replace("mean", "worst")]
        return _bar(
            row[key] / (longest or 1),
            quantity(row[key]) + f" ({quantity(worst or 0)})" * (worst is not None),
            when,
        )

    columns = {}
    if not longest or any(
        it["served" + end] < it["people"] for it in listed for end in plans.values()
    ):
        columns["Our share" if summary.goal.has_rivals else f"Served{bays.at_best(summary)}"] = (
            served,
            "served",
        )
    if longest:
        unit = f", {summary.measure}" if summary.measure else ""
        columns[f"Mean (and worst) travel{unit}"] = travel, "mean_travel"
    listed = sorted(listed, key=lambda it: (it["share"] or 0, -(it["mean_travel"] or 0)))
    rows = (
        [
            tag(
                "span",
                clipped(row["group"] or "(blank)", 80),
                tag("small", quantity(row["people"])),
            ),
            *(
                tag("div", *(cell(row, key + end, when) for when, end in plans.items()))
                for cell, key in columns.values()
            ),
        ]
        for row in listed[:_MOST_GROUPS]
    )
    note = "The worst served come first. Under each name are its people."
    note += " The upper, grey bar is today, and the lower one the plan." * is_compared
    note += f" Only {_MOST_GROUPS:,} of {len(listed):,} are listed." * (len(listed) > _MOST_GROUPS)
    if (floor := summary.query.floor) is not None:
        note += f" Each named group must have {100 * floor:g}% served."
    table = _table([clipped(str(summary.query.by), 60), *columns], rows)
    return card("How each group fares", table, _note(note), id="groups")


def market_shares(summary: Summary) -> Element | None:
    if not summary.goal.has_rivals or summary.objective is None:
        return None
    brands = defaultdict[str, Floats](lambda: np.zeros(2))
    ours = summary.sites + summary.closed
    for row, is_rival in zip_longest(summary.existing + ours, summary.rivals):
        rival = "Rivals" + (f": {clipped(brand, 60)}" if (brand := row.get("brand")) else "")
        brands[rival if is_rival else "Our sites"] += row.get("served_before", 0), row["served"]
    names = sorted(brands, key=lambda it: (it != "Our sites", -brands[it][1]))
    shares = {it: brands[it] for it in names[:_MOST_SHORT]}
    shares["Other rivals"] = sum((brands[it] for it in names[_MOST_SHORT:]), np.zeros(2))
    shares["Nowhere"] = (summary.customers - sum(shares.values(), np.zeros(2))).round(6).clip(0)
    plans = {_TODAY: 0} | ({} if summary.is_assessment else {_PLAN: 1})
    most = float(np.max([*shares.values()]))
    rows = (
        [name, *(_people(people[at], most, summary, when) for when, at in plans.items())]
        for name, people in shares.items()
        if people.any()
    )
    note = f"People{a_day(summary.days)}, and their share of everyone."
    return card("Market share", _table(["Goes to", *plans], rows), _note(note), id="market")


def shortages(summary: Summary, profiles: Sequence[Profile]) -> Element | None:
    short = [it for it in profiles if it.site.get("turned_away")]
    if not short:
        return None
    short.sort(key=lambda it: -it.site["turned_away"])
    rows: list[list[Child]] = []
    for it in short[:_MOST_SHORT]:
        part = it.site["turned_away"] / short[0].site["turned_away"]
        rows.append([it.label, it.cells["Bays"].text, _bar(part, it.cells["Turned away"].text)])
    note = (
        f"First come, first served, people are turned away at {len(short):,} of the "
        f"{counted(len(summary.sites) + len(summary.existing), 'site')}. A free bay elsewhere is "
        "too far for them." + f" These are the worst {_MOST_SHORT}." * (len(short) > _MOST_SHORT)
    )
    table = _table(["Site", "Bays", f"Turned away{a_day(summary.days)}"], rows)
    return card("Where bays are short", table, _note(note), id="shortages")


def _bar(part: float, text: str, when: str = _PLAN) -> Element:
    bar = tag("svg", tag("rect", width=f"{100 * part:.1f}%", height="100%"), aria_hidden="true")
    return tag("div", bar, text, class_="gauge" + " today" * (when == _TODAY), title=when)


def _table(heads: Sequence[str], rows: Iterable[Sequence[Child]]) -> Element:
    head = tag("thead", tag("tr", *(tag("th", it, scope="col") for it in heads)))
    lines = (
        tag("tr", tag("th", name, scope="row"), *(tag("td", it) for it in cells))
        for name, *cells in rows
    )
    table = tag("table", head, tag("tbody", *lines), class_="bars")
    return tag("div", table, class_="scroll", tabindex=0)


def _note(text: str) -> Element:
    return tag("p", text, class_="note")
