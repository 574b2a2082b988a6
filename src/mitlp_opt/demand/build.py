"""From an instance and a query to a problem."""

from dataclasses import replace
from typing import Any

import numpy as np

from mitlp_opt.core.arrays import Columns, Floats, Indices, Mask, Texts
from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import counted, first_few, plain_text, suggest
from mitlp_opt.demand.model import DemandModel
from mitlp_opt.demand.paper.model import PaperModel
from mitlp_opt.demand.values import ValueModel
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.query import Query
from mitlp_opt.instance.settings import Category, name_key
from mitlp_opt.instance.value_form import require_something_to_gain
from mitlp_opt.problem.problem import Problem
from mitlp_opt.problem.rules import most_affordable


def category_of(data: InstanceData, query: Query) -> Category | None:
    """The category that the query names. A value instance has none."""
    if isinstance(data.content, Columns):
        if query.category is not None:
            raise InputError("category: a value instance has no categories")
        return None
    names = [category.name for category in data.categories.values()]
    if query.category is None:
        raise InputError(
            f"no category is given. Set `category` in the query or as an option: {', '.join(names)}"
        )
    key = name_key(query.category)
    if key in data.categories:
        return data.categories[key]
    if key in data.content.category_keys:
        raise InputError(
            f"category {query.category!r} has no capacity or stay. Add it to `categories`."
        )
    raise InputError(f"unknown category {query.category!r}.{suggest(query.category, names)}")


def asked_k(data: InstanceData, query: Query) -> int:
    """With a budget alone, any number of sites may open."""
    return query.k or query.max_k or len(data.sites.ids)


def unused_costs(data: InstanceData, query: Query) -> list[str]:
    """A warning, where a `cost` may have been meant as a charge."""
    sites = data.sites
    is_bare = isinstance(data.content, Columns) and not sites.bonus.any()
    if not is_bare or sites.cost is None or query.budget is not None:
        return []
    return [
        "sites: `cost` counts only against a `budget`, and there is none. "
        "To charge for opening a site, give it a negative `bonus`."
    ]


def model_of(data: InstanceData, query: Query) -> DemandModel:
    """The demand model that values this instance for this query."""
    category = category_of(data, query)
    return ValueModel(data) if category is None else PaperModel(data, category)


def build_problem(data: InstanceData, query: Query, control: Control) -> Problem:
    model, sites, customers = model_of(data, query), data.sites, data.customers
    asked = _constraints(sites.ids, sites.xy, sites.cost, query)
    if isinstance(data.content, Columns) and not query.serve_all:
        require_something_to_gain(sites, data.content)
    source, capacity, bonus, peers, *_ = model.valuation(control)
    return Problem(
        site_ids=sites.ids,
        capacity=capacity,
        bonus=bonus,
        xy=sites.xy,
        customer_ids=customers.ids,
        counts=customers.counts,
        source=source,
        peers=peers,
        cost=sites.cost,
        **asked,
    )


def with_query(problem: Problem, query: Query) -> Problem:
    """The same sites and values under other constraints. The category stays."""
    return replace(problem, **_constraints(problem.site_ids, problem.xy, problem.cost, query))


def find_sites(site_ids: Texts, names: tuple[str, ...], what: str) -> Indices:
    """The indices of the named sites, or an error that starts with `what`."""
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


def _constraints(
    site_ids: Texts, xy: Floats | None, cost: Floats | None, query: Query
) -> dict[str, Any]:
    """The fields of a problem that a query sets."""
    required, allowed = np.zeros(len(site_ids), np.bool_), np.ones(len(site_ids), np.bool_)
    required[find_sites(site_ids, query.require, "require")] = True
    allowed[find_sites(site_ids, query.exclude, "exclude")] = False
    if (both := required & ~allowed).any():
        raise InputError(f"site {site_ids[both][0]!r} is both required and excluded")
    name, k = ("k", query.k) if query.k is not None else ("max_k", query.max_k)
    if k is None and query.budget is not None:
        k = len(site_ids)
    if k is None:
        raise InputError(
            "no number of sites is given. Set `k` or `max_k` in the query, or pass -k."
        )
    candidates = int(allowed.sum())
    if required.sum() > k:
        raise InputError(f"{required.sum()} sites are required, but {name} is {k}")
    if query.k is not None and k > candidates:
        left = "" if allowed.all() else " left after `exclude`"
        raise InputError(f"k is {k}, but the number of candidate sites{left} is {candidates}")
    if query.min_spacing is not None and xy is None:
        raise InputError(
            "min_spacing needs the sites' positions. Give them `lon` and `lat`, or `x` and `y`."
        )
    if query.budget is not None:
        affordable = most_affordable(_known_costs(site_ids, cost, allowed), query.budget)
        k = k if query.k is not None else min(k, max(1, int(required.sum()), affordable))
    return {
        "k": min(k, candidates),
        "exactly_k": query.k is not None,
        "serve_all": query.serve_all,
        "required": required,
        "allowed": allowed,
        "budget": query.budget,
        "min_spacing": query.min_spacing,
    }


def _known_costs(site_ids: Texts, cost: Floats | None, allowed: Mask) -> Floats:
    if cost is None:
        raise InputError("budget needs a `sites` table with a column `cost`.")
    if (blank := site_ids[np.isnan(cost) & allowed]).size:
        raise InputError(
            f"budget: sites, column 'cost' is blank for {counted(len(blank), 'site')}: "
            f"{first_few(list(blank[:5]), len(blank))}. Give each a cost, or exclude it."
        )
    return cost[~np.isnan(cost)]
