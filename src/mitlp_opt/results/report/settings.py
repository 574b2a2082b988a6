"""The constraints, the data's sizes and the options behind a result, as labelled facts."""

import math
from collections.abc import Mapping
from typing import Any

from mitlp_opt.core.arrays import UNLIMITED
from mitlp_opt.core.figures import a_day, number, plain_number, quantity
from mitlp_opt.instance.query import KEYS
from mitlp_opt.instance.settings import Settings
from mitlp_opt.results.bays import lifts_capacity
from mitlp_opt.results.facts import Summary
from mitlp_opt.results.scene import Scene
from mitlp_opt.results.words import constraint_facts

_MOST_IDS = 200
_UNITS = {"speed": " km/h"} | dict.fromkeys(
    ("reach", "min_detour", "competition_radius", "max_snap"), " m"
)
_TRAVEL_SETTINGS = ("measure", "speed", "outbound", "max_snap")
Facts = dict[str, str]


def setting_groups(summary: Summary, scene: Scene) -> dict[str, Facts]:
    groups = {
        "Constraints": _constraints(summary, scene),
        "Data": _data(summary, scene),
        "Search": _search(summary, scene),
    }
    if not scene.city:
        return groups
    model = _model(scene.data.settings)
    if summary.goal.is_by_travel:
        model = {name: fact for name, fact in model.items() if name in _TRAVEL_SETTINGS}
    return groups | {"Model": model}


def _constraints(summary: Summary, scene: Scene) -> Facts:
    k, facts = summary.k, {}
    at_most = "any number" if k >= len(scene.data.sites.ids) else f"at most {k:,}"
    facts["Sites to open"] = f"exactly {k:,}" if summary.exactly_k else at_most
    facts |= summary.goal.limits() | constraint_facts(summary, _MOST_IDS)
    if summary.goal.seeks_least and not summary.query.serve_all:
        del facts[str(KEYS["serve_all"].label)]  # the goal itself says who must be served
    return facts


def _data(summary: Summary, scene: Scene) -> Facts:
    sites, city, category = scene.data.sites, scene.city, scene.category
    facts = {"Candidate sites": f"{len(sites.ids):,}"}
    facts[f"Customers{a_day(summary.days)}"] = quantity(summary.customers)
    if summary.query.share is not None and summary.query.share != 1:
        facts["Share of the data's people"] = f"{100 * summary.query.share:g}%"
    if summary.days > 1:
        facts["Days"] = f"{summary.days:,}" + ", drawn" * summary.drawn
    if not summary.query.existing:
        facts["Existing facilities"] = "left out"
    if city:
        facts |= {"Trips": f"{len(city.trips.customer):,}"} if scene.has_trips else {}
        facts["Road nodes"] = f"{city.intake.nodes if city.intake else len(city.xy):,}"
    if category:
        facts["Category"] = category.name
        is_assumed = lifts_capacity(summary, category)
        if category.capacity < UNLIMITED and not is_assumed:
            facts["Default capacity"] = f"{category.capacity:,}"
        facts |= {"Default bays": f"{category.bays:,}"} if category.bays else {}
        facts |= {"Hours": f"{category.hours:g}"} if category.hours else {}
        if category.stay_mean is not None:
            spread = f"\N{PLUS-MINUS SIGN} {category.stay_sd or 0:g}"
            facts["Default stay"] = f"{category.stay_mean:g} {spread} min"
    return facts | ({"Coordinates": sites.plane.given_crs} if sites.plane else {})


def _search(summary: Summary, scene: Scene) -> Facts:
    is_own, search = summary.is_users_own, scene.search
    facts = {"Method": "your own sites, scored" if is_own else summary.method}
    facts |= summary.switches
    if "solver" in search:
        facts["Solver"] = str(search["solver"])
    if "time_limit" in search:
        limit = search["time_limit"]
        facts["Time limit"] = "none" if limit == math.inf else f"{limit:g} s"
    if "gap" in search:
        facts["Stop at a gap of"] = f"{100 * float(search['gap']):g}%"
    if summary.claimed is not None:
        facts["The forest's own sum"] = number(summary.claimed)
    return facts | {"Seed": str(summary.seed), "Time taken": f"{summary.seconds:,.2f} s"}


def _model(settings: Settings) -> Facts:
    usual = vars(Settings())
    return {
        name: _setting(value)
        + _UNITS.get(name, "")
        + ("" if value == usual[name] else " (changed)")
        for name, value in vars(settings).items()
    }


def _setting(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Mapping):
        listed = [f"{brand}: {weight:g}" for brand, weight in value.items()]
        return ", ".join([*listed, "others: -1"]) if listed else "-1 for every brand"
    if isinstance(value, tuple):
        return ", ".join(f"{each:.3g}" for each in value)
    return plain_number(value) if isinstance(value, float) else str(value)
