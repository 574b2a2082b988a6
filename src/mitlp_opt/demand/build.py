"""From an instance and a query to a problem."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from mitlp_opt.city.city import City
from mitlp_opt.core.arrays import UNLIMITED, Floats, Indices, Mask, Texts
from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding
from mitlp_opt.core.names import counted, first_few, plain_text, suggest
from mitlp_opt.demand.bays.build import site_bays, unused_bays, with_bays, with_departures
from mitlp_opt.demand.closures import Closures
from mitlp_opt.demand.dates import days_of
from mitlp_opt.demand.existing import existing_of
from mitlp_opt.demand.groups import check_groups, quota_rows, uncounted_facilities, with_floors
from mitlp_opt.demand.headcount import places_of, whole_units
from mitlp_opt.demand.loads import min_loads, with_loads
from mitlp_opt.demand.market import market_warnings, rivals_among, with_market, without_limits
from mitlp_opt.demand.model import DemandModel
from mitlp_opt.demand.paper.model import PaperModel
from mitlp_opt.demand.values import ValueModel
from mitlp_opt.demand.windows import spread_over_windows
from mitlp_opt.instance.areas import AREA_KEYS, area_warnings, is_elsewhere, lie_in
from mitlp_opt.instance.data import InstanceData, Sites, StraightLines, TravelTable, Values
from mitlp_opt.instance.limits import SiteBays, bays_of
from mitlp_opt.instance.query import Query, has_size
from mitlp_opt.instance.schema import HOW_TO_LEAVE_UTC
from mitlp_opt.instance.settings import Category, name_key
from mitlp_opt.instance.value_form import require_something_to_gain
from mitlp_opt.problem.bays import Bays
from mitlp_opt.problem.goal import Goal
from mitlp_opt.problem.goals import GOALS, TRAVEL_GOALS, goals_taking
from mitlp_opt.problem.loads import Loads
from mitlp_opt.problem.problem import SPLIT, Problem, Served
from mitlp_opt.problem.rows import most_affordable


def goal_of(data: InstanceData, query: Query) -> Goal:
    """It refuses a goal that the instance cannot answer, and keys that do not apply to it."""
    name, kind = query.goal, query.kind
    if not kind.is_by_travel and (cause := _why_a_goal_is_needed(data)):
        listed = "".join(f"\n  {goal}: {GOALS[goal].seeks}" for goal in TRAVEL_GOALS)
        raise InputError(f"{cause}, so a `goal` is needed (--goal). The goals are:{listed}")
    if kind.is_by_travel and isinstance(data.content, Values):
        raise InputError(
            f"The goal `{name}` needs travel, and this instance has `values`. If they are travel "
            "times or distances, give them as a `travel` table."
        )
    for key in (given := query.given()):
        if name not in (goals := goals_taking(key)):
            advice = "It finds the number of sites, which `max_k` may limit." if key == "k" else ""
            raise InputError(
                f"`{key}` does not apply to the goal `{name}`. "
                + (advice or f"Leave it out, or set `goal` to one of: {', '.join(goals)}.")
            )
    if query.decay not in kind.decays:
        raise InputError(f"Under the goal `{name}`, `decay` is one of: {', '.join(kind.decays)}.")
    table = data.content if isinstance(data.content, TravelTable) else None
    measure = table.measure if table else data.settings.measure
    own = {it.name: given[it.name] for it in fields(kind) if it.name in given}
    if kind.counts_sites and query.floor:
        own.setdefault("target", query.floor)  # serving everyone would leave the floor no part
    is_straight = isinstance(data.content, StraightLines)
    goal = kind(measure if kind.is_by_travel else None, **own, is_straight=is_straight)
    goal.check()
    return goal


def _why_a_goal_is_needed(data: InstanceData) -> str | None:
    content = data.content
    if isinstance(content, TravelTable):
        return "This instance is a table of travel"
    if isinstance(content, StraightLines) or (isinstance(content, City) and content.points):
        return "This instance has points and no trips"
    if isinstance(content, City) and data.settings.measure == "minutes":
        return "This instance measures travel in minutes"
    return None


def category_of(data: InstanceData, query: Query) -> Category | None:
    """The category that the query names. Only the paper's model, on roads, must have one."""
    goal = goal_of(data, query)
    if isinstance(data.content, Values):
        if query.category is not None:
            raise InputError("category: a value instance has no categories")
        return None
    names = [category.name for category in data.categories.values()]
    if query.category is None:
        if goal.is_by_travel:
            return None
        raise InputError(
            f"no category is given. Set `category` in the query or as an option: {', '.join(names)}"
        )
    key = name_key(query.category)
    if (category := data.categories.get(key)) is not None:
        if goal.is_by_travel and category.has_built_in_capacity:  # that is the paper's assumption
            return replace(category, capacity=UNLIMITED, has_built_in_capacity=False)
        return category
    kinds = set(data.existing.category if data.existing else ()) - {""}
    kinds |= set(data.content.category_keys if isinstance(data.content, City) else ())
    if key not in kinds:
        names += sorted(kinds - data.categories.keys()) if goal.is_by_travel else []
        raise InputError(f"unknown category {query.category!r}.{suggest(query.category, names)}")
    if goal.is_by_travel:  # it only picks among the facilities
        return Category(query.category)
    raise InputError(
        f"category {query.category!r} has no capacity or stay. Add it to `categories`."
    )


def asked_k(data: InstanceData, query: Query) -> int:
    """With a budget or `total_bays` alone, or if the goal finds k, any number of sites may open."""
    return next(it for it in (query.k, query.max_k, len(data.sites.ids)) if it is not None)


def unused_costs(data: InstanceData, query: Query) -> list[Finding]:
    """A warning, where a `cost` may have been meant as a charge."""
    sites = data.sites
    is_bare = isinstance(data.content, Values) and not sites.bonus.any()
    if not is_bare or sites.cost is None or query.budget is not None:
        return []
    return [
        Finding(
            "costs_unused",
            "sites: `cost` counts only against a `budget`, and there is none. "
            "To charge for opening a site, give it a negative `bonus`.",
            "The costs of the sites play no part, as no budget was set.",
        )
    ]


def question_warnings(data: InstanceData, query: Query) -> list[Finding]:
    """Those of the instance, and of whatever in it this query leaves unused."""
    category = category_of(data, query)
    existing = existing_of(data, query, category)
    unused = unused_costs(data, query) + market_warnings(data, query, existing.rows)
    unused += unused_bays(without_limits(data, query, category), query, category, existing)
    unused += uncounted_facilities(data, query, existing.rows)
    for key in AREA_KEYS:
        unused += area_warnings(data.sites, getattr(query, key), key)
    return [*data.warnings, *existing.warnings, *unused]


def buildable_sites(sites: Sites, query: Query) -> Mask:
    """The candidates that `only_in` and `avoid` leave. It refuses to bar a required one, or all."""
    is_left = np.ones(len(sites.ids), np.bool_)
    for key, side in zip(AREA_KEYS, ("outside", "inside"), strict=True):
        if not (areas := getattr(query, key)):
            continue
        fits = lie_in(sites, areas, key) == (key == "only_in")
        where = f"{side} `{key}` ({first_few([area.name for area in areas])})"
        required = set(map(plain_text, query.require))
        if required and (barred := [it for it in sites.ids[~fits] if plain_text(it) in required]):
            raise InputError(f"A required site cannot lie {where}: {first_few(barred)}.")
        if len(fits) and not (is_left & fits).any():
            which = "Every candidate site" if is_left.all() else "Every candidate in `only_in`"
            hint = " Is the layer in another coordinate system?" * is_elsewhere(
                sites, areas[0], key
            )
            raise InputError(f"{which} lies {where}.{hint}")
        is_left &= fits
    return is_left


def allowed_sites(sites: Sites, query: Query) -> Mask:
    """The candidates that `exclude`, `only_in` and `avoid` leave."""
    allowed = buildable_sites(sites, query)
    allowed[find_sites(sites.ids, query.exclude, "exclude")] = False
    return allowed


def model_of(data: InstanceData, query: Query) -> DemandModel:
    """The demand model that values this instance for this query."""
    goal, category = goal_of(data, query), category_of(data, query)
    if not goal.is_by_travel:
        return ValueModel(data) if category is None else PaperModel(data, category)
    from mitlp_opt.demand.travel.model import TravelModel

    return TravelModel(data, goal, category, existing_of(data, query, category).rows)


def build_problem(data: InstanceData, query: Query, control: Control) -> Problem:
    _require_local_times(data, query)
    check_groups(data, query)
    goal, category, sites = goal_of(data, query), category_of(data, query), data.sites
    data = without_limits(data, query, category)
    existing = existing_of(data, query, category)
    for_free, cost = np.zeros(len(existing.ids)), sites.cost
    if (bays := site_bays(data, category, existing)) is not None:
        if data.settings.peers == "served" and not goal.is_by_travel:
            raise InputError(
                '`peers: "served"` cannot be combined with bays or opening hours. '
                "Use `passing` peers, or give a `capacity` in place of the bays."
            )
        if isinstance(data.content, TravelTable) and data.content.needs_unit and not goal.measure:
            raise InputError(
                "Bays and opening hours depend on when people arrive, and nothing says what the "
                "travel is in. Give --travel-unit (`travel_unit`), or the model's `measure`."
            )
        data = with_departures(data, bays)
        cost = np.zeros(len(sites.ids)) if cost is None and bays.bay_cost.any() else cost
    elif goal.is_by_travel:  # the paper's model does this itself, with bays or without
        data = spread_over_windows(data)
    buildable = None
    if query.only_in or query.avoid:
        buildable = np.append(buildable_sites(sites, query), np.ones(len(existing.ids), np.bool_))
    facilities = existing.ids, rivals_among(data, query, existing.rows)
    asked = _constraints(sites.ids, sites.xy, cost, buildable, *facilities, goal, query, bays)
    asked["rows"] = (*asked["rows"], *quota_rows(data, query, existing.rows))
    if isinstance(data.content, Values) and not query.serve_all:
        require_something_to_gain(sites, data.content)
    source, capacity, bonus, peers, rows, days = model_of(data, query).valuation(control)
    if goal.charges_sites and cost is not None:
        bonus = bonus - np.nan_to_num(cost)  # only a site that may not open has none
    each = slice(None) if rows is None else rows
    counts, headcount = whole_units(data.customers.counts[each], query.share, days)
    if peers is not None and headcount.divisor > 1:
        raise InputError('`peers: "served"` needs whole people, with no `share`.')
    places = places_of(np.append(capacity, existing.capacity), headcount)
    is_daily = days > 1 and (places < UNLIMITED).any()
    xy = None if sites.xy is None else np.vstack([sites.xy, existing.xy])
    plane = sites.plane
    problem = Problem(
        site_ids=np.append(sites.ids, existing.ids),
        capacity=places,
        bonus=np.append(bonus * headcount.divisor, for_free),
        xy=xy,
        on_globe=plane.in_space(xy) if plane and plane.radius and xy is not None else None,
        customer_ids=data.customers.ids[each],
        counts=counts,
        source=source,
        allocation=SPLIT if peers is None else Served(peers),
        cost=None if cost is None else np.append(cost, for_free),
        goal=goal,
        headcount=headcount,
        existing=np.arange(len(places)) >= len(sites.ids),
        customer_rows=rows,
        day=days_of(data, rows) if is_daily else None,
        buildable=buildable,
        **asked,
    )
    if bays is not None:
        problem = with_bays(problem, data, query, category, bays)
    problem = with_loads(problem, query.whole, min_loads(data, category, existing))
    if (problem.closing or problem.moves) and not problem.allocation.can_close:
        key = "close" if query.close else "move" if query.move else "exclude"
        what = "`exclude` of a facility" if key == "exclude" else f"`{key}`"
        raise InputError(f"{what} cannot be combined with {problem.allocation.words}.")
    if not problem.allocation.takes(goal):
        raise InputError(
            f"The goal `{goal.name}` cannot be combined with {problem.allocation.words}."
        )
    return with_floors(with_market(problem, data, query, existing.rows, control), data, query)


def is_timed(data: InstanceData, query: Query) -> bool:
    """As the allocation of its problem would say, without building that."""
    category = category_of(data, query)
    data = without_limits(data, query, category)
    return site_bays(data, category, existing_of(data, query, category)) is not None


def _require_local_times(data: InstanceData, query: Query) -> None:
    """The paper's utilities only compare times with each other, so any zone will do for them."""
    goal, category = goal_of(data, query), category_of(data, query)
    if data.has_utc_times and (goal.is_by_travel or bays_of(data.sites, category).has_limits):
        raise InputError(
            "The instance's times are in UTC, and this question needs the local days and hours. "
            + HOW_TO_LEAVE_UTC
        )


def with_query(problem: Problem, query: Query) -> Problem:
    """The same sites and values under other constraints. The goal, areas and groups stay."""
    new = problem.candidates
    cost = None if problem.cost is None else problem.cost[new]
    allocation, bays = problem.allocation, None
    if isinstance(allocation, Bays):
        allocation = bays = replace(allocation, total=query.total_bays)
    sites = problem.site_ids[new], problem.xy, cost, problem.buildable
    facilities = problem.site_ids[problem.existing], allocation.rivals(problem)[problem.existing]
    asked = _constraints(*sites, *facilities, problem.goal, query, bays)
    asked["rows"] = (*asked["rows"], *(it for it in problem.rows if it.name == "quota"))
    if isinstance(allocation, Loads):
        allocation = allocation.beside(problem.existing & asked["required"])
    if asked["serve_all"] != problem.serve_all:
        problem = replace(problem, today=None)
    return replace(problem, allocation=allocation, **asked)


def find_sites(site_ids: Texts, names: tuple[str, ...], what: str) -> Indices:
    """The places of `names` among the sorted `site_ids`, or an error that starts with `what`."""
    places = np.searchsorted(site_ids, np.array(names, object))
    by_spelling: dict[str, int] = {}
    for index, (name, place) in enumerate(zip(names, places, strict=True)):
        if place == len(site_ids) or site_ids[place] != name:
            # Nobody can see, or type, the no-break space that an id may have.
            by_spelling = by_spelling or {plain_text(it): at for at, it in enumerate(site_ids)}
            if plain_text(name) not in by_spelling:
                neighbours = list(site_ids[max(0, place - 500) : place + 500])
                raise InputError(f"{what}: there is no site {name!r}.{suggest(name, neighbours)}")
            places[index] = by_spelling[plain_text(name)]
    return places.astype(np.int32)


def find_among(site_ids: Texts, names: tuple[str, ...], what: str) -> Indices:
    """As `find_sites`, for ids in any order."""
    order = np.argsort(site_ids[: len(site_ids) if names else 0], kind="stable")
    return order[find_sites(site_ids[order], names, what)].astype(np.int32)


def _constraints(
    site_ids: Texts,
    xy: Floats | None,
    cost: Floats | None,
    buildable: Mask | None,
    facilities: Texts,
    is_rival: Mask,
    goal: Goal,
    query: Query,
    bays: Bays | SiteBays | None,
) -> dict[str, Any]:
    """The fields of a problem that a query sets. The arrays given are the candidates'."""
    every_id = np.append(site_ids, facilities)
    required, allowed = np.zeros(len(every_id), np.bool_), np.ones(len(every_id), np.bool_)
    required[find_among(every_id, query.require, "require")] = True
    allowed[find_among(every_id, query.exclude, "exclude")] = False
    if len(theirs := facilities[is_rival & ~allowed[len(site_ids) :]]):
        raise InputError(f"exclude: {theirs[0]!r} is a rival's, and only our own can close.")
    required[len(site_ids) :] |= is_rival
    closures = Closures.of(query, required[len(site_ids) :], allowed[len(site_ids) :])
    required, allowed = required[: len(site_ids)], allowed[: len(site_ids)]
    standing, moves = len(facilities) - closures.closing, closures.moves
    if buildable is not None:
        allowed &= buildable[: len(site_ids)]
    if (both := required & ~allowed).any():
        raise InputError(f"site {site_ids[both][0]!r} is both required and excluded")
    name, k = ("k", query.k) if query.k is not None else ("max_k", query.max_k)
    if query.total_bays is not None and (bays is None or (bays.most == UNLIMITED).all()):
        raise InputError(
            "`total_bays` needs sites with bays. Give the category or the sites `bays`, or "
            "`min_bays` and `max_bays`."
        )
    if k is None and has_size(query):
        k = len(site_ids)
    if k is None:
        raise InputError(
            "no number of sites is given. Set `k` or `max_k` in the query, or pass -k."
        )
    candidates = int(allowed.sum())
    if required.sum() > k + moves:
        moving = f" and at most {moves} may move" * bool(moves)
        sites = "1 site is" if required.sum() == 1 else f"{required.sum()} sites are"
        raise InputError(f"{sites} required, but {name} is {k}{moving}")
    if not k + standing:
        cause = "every existing facility closes" if len(facilities) else "no facility exists"
        raise InputError(f"{name} must be at least 1, since {cause}.")
    if standing + (query.k or 0) - closures.allowed.sum() > candidates >= (query.k or 0):
        raise InputError("too few candidate sites are left to replace the excluded facilities")
    if query.k is not None and k > candidates:
        causes = [f"`{key}`" for key in ("exclude", *AREA_KEYS) if getattr(query, key)]
        left = "" if allowed.all() else f" left after {' and '.join(causes)}"
        raise InputError(f"k is {k}, but the number of candidate sites{left} is {candidates}")
    allowed &= k + moves > 0
    if goal.charges_sites and allowed.any():
        _known_costs(site_ids, cost, allowed, f"The goal `{goal.name}`")
    if query.min_spacing is not None and xy is None:
        raise InputError(
            "min_spacing needs the sites' positions. Give them `lon` and `lat`, or `x` and `y`."
        )
    fewest_bays, bay_cost = np.zeros((2, len(site_ids)))
    if bays is not None:
        fewest_bays[:] = (bays.least - bays.built)[: len(site_ids)]
        bay_cost[:] = bays.bay_cost[: len(site_ids)]
    limits = [] if query.total_bays is None else [(fewest_bays, float(query.total_bays))]
    if query.budget is not None:
        cost = None if cost is None else cost + bay_cost * fewest_bays
        limits.append((_known_costs(site_ids, cost, allowed), query.budget))
    for charges, limit in limits:
        affordable = most_affordable(charges, limit)
        k = k if query.k is not None else min(k, max(1, int(required.sum()), affordable))
    return {
        "k": (k := min(k, candidates)) + standing,
        "closing": closures.closing,
        "moves": moves,
        "rows": closures.rows(len(site_ids), k, query.k is not None),
        "exactly_k": query.k is not None,
        "serve_all": query.serve_all or goal.needs_everyone,
        "required": np.append(required, closures.required),
        "allowed": np.append(allowed, closures.allowed),
        "budget": query.budget,
        "min_spacing": query.min_spacing,
    }


def _known_costs(
    site_ids: Texts, cost: Floats | None, allowed: Mask, asker: str = "budget"
) -> Floats:
    if cost is None:
        raise InputError(f"{asker} needs a `sites` table with a column `cost`.")
    if (blank := site_ids[np.isnan(cost) & allowed]).size:
        raise InputError(
            f"{asker}: sites, column 'cost' is blank for {counted(len(blank), 'site')}: "
            f"{first_few(list(blank[:5]), len(blank))}. Give each a cost, or exclude it."
        )
    return cost[~np.isnan(cost)]
