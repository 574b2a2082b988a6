"""The constraints, the data's sizes and the options behind a result, as labelled facts."""

import math
from collections.abc import Mapping
from typing import Any

from mitlp_opt.core.arrays import UNLIMITED
from mitlp_opt.instance.settings import Settings
from mitlp_opt.results.scene import Scene, Summary
from mitlp_opt.results.words import constraint_facts, number, plain_number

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
            "Default capacity": f"{category.capacity:,}"
            if category.capacity < UNLIMITED
            else "none",
            **({"Default bays": f"{category.bays:,}"} if category.bays else {}),
            **({"Hours": f"{category.hours:g}"} if category.hours else {}),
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
