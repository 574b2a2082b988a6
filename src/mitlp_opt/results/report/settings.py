"""The constraints, the data's sizes and the options behind a result, as labelled facts."""

import math
from collections.abc import Mapping
from typing import Any

from mitlp_opt.core.arrays import UNLIMITED
from mitlp_opt.core.figures import a_day, number, plain_number, quantity
from mitlp_opt.instance.settings import Settings
from mitlp_opt.results.bays import lifts_capacity
from mitlp_opt.results.facts import Summary
from mitlp_opt.results.scene import Scene
from mitlp_opt.results.words import constraint_facts

_MOST_IDS = 200
# Each setting in a lay reader's words, with its unit. The first six bear on the goals in travel.
_SETTINGS = {
    "measure": ("Travel is counted in", ""),
    "speed": ("Speed where a road has none", " km/h"),
    "outbound": ("The service travels to the people", ""),
    "max_snap": ("Farthest that a place may be from a road", " m"),
    "off_road": ("The way to the road counts", ""),
    "off_road_speed": ("Speed on the way to the road", " km/h"),
    "utility_weights": ("Weights of the three parts of a customer's score", ""),
    "social_weights": ("Weights of friends, taste and influence", ""),
    "popularity_weights": ("Weights of customers and rivals", ""),
    "brand_weights": ("What a rival nearby counts", ""),
    "smoothing": ("How gently scores fall off", ""),
    "service_reward": ("Reward for each customer served", ""),
    "reach": ("Longest detour", " m"),
    "min_detour": ("Shortest detour that counts", " m"),
    "competition_radius": ("A rival is nearby within", " m"),
    "dpln": ("Shape of the dislike of detours", ""),
    "peers": ("Other customers count if they are", ""),
    "detour_scale": ("Detours are scaled by", ""),
    "stay_seed": ("Number for drawing unknown stays", ""),
}
_TRAVEL_SETTINGS = tuple(_SETTINGS)[:6]
_SPEEDS = ("speed", "off_road_speed")
Facts = dict[str, str]


def setting_groups(summary: Summary, scene: Scene) -> dict[str, Facts]:
    groups = {
        "Constraints": _constraints(summary, scene),
        "Data": _data(summary, scene),
        "Search": _search(summary, scene),
    }
    if not scene.city:
        return groups
    names = _TRAVEL_SETTINGS if summary.goal.is_by_travel else tuple(_SETTINGS)
    if summary.goal.is_by_travel and summary.measure != "minutes" and scene.visitors is None:
        names = tuple(it for it in names if it not in _SPEEDS)
    if not summary.goal.is_by_travel:  # it never reads these
        names = tuple(it for it in names if not it.startswith(("off_road", "outbound")))
    return groups | {"Model": _model(scene.data.settings, names)}


def _constraints(summary: Summary, scene: Scene) -> Facts:
    k, facts = summary.k, {}
    at_most = "any number" if k >= len(scene.data.sites.ids) else f"at most {k:,}"
    facts["Sites to open"] = f"exactly {k:,}" if summary.exactly_k else at_most
    facts["Sites to open"] = facts["Sites to open"] if k else "none"
    if summary.query.move:
        facts = {"Sites to open, beside those that move": facts["Sites to open"]} if k else {}
    return facts | summary.goal.limits() | constraint_facts(summary, _MOST_IDS)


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
        facts["Points on the roads"] = f"{city.intake.nodes if city.intake else len(city.xy):,}"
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
        facts["Time limit"] = "no limit" if limit == math.inf else f"{limit:g} s"
    if "gap" in search:
        facts["Stop when proved within"] = f"{100 * float(search['gap']):g}%"
    if summary.claimed is not None:
        facts["The forest's own sum"] = number(summary.claimed)
    return facts | {
        "Number for random choices": str(summary.seed),
        "Time taken": f"{summary.seconds:,.2f} s",
    }


def _model(settings: Settings, names: tuple[str, ...]) -> Facts:
    return {_SETTINGS[it][0]: _setting(getattr(settings, it)) + _SETTINGS[it][1] for it in names}


def _setting(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Mapping):
        listed = [f"{brand}: {weight:g}" for brand, weight in value.items()]
        return ", ".join([*listed, "others: -1"]) if listed else "-1 for every brand"
    if isinstance(value, tuple):
        return ", ".join(f"{each:.3g}" for each in value)
    return plain_number(value) if isinstance(value, float) else str(value)
