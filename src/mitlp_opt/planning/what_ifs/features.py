"""A plan's utilities, feature by feature.

A utility is linear in the weights. So the scorer gives each feature, when it scores the same plan
with the other features' weights at zero.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from mitlp_opt.city.city import City
from mitlp_opt.core.arrays import Floats
from mitlp_opt.core.control import Control
from mitlp_opt.demand.build import build_problem, category_of, with_query
from mitlp_opt.demand.paper.people import own_appeal
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.settings import Query
from mitlp_opt.problem.problem import Plan, Problem
from mitlp_opt.problem.scorer import score_plan

OFF_ROUTE = ("detour", "social_friends", "social_taste", "social_influence", "timing")
_ROUNDING = 1e-14


def feature_names(data: InstanceData) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The parts of a customer's utility, and the other parts of a site's value."""
    if isinstance(data.content, City):
        return ("on_route", *OFF_ROUTE), ("rivals", "service_reward")
    return ("values",), ("bonus",)


class Features:
    """It takes any open sites with their customers, whether or not they make a whole plan."""

    def __init__(self, data: InstanceData, query: Query, problem: Problem) -> None:
        self._data = data
        self._free = Query(query.category, max_k=len(problem.site_ids))
        self._problem = with_query(problem, self._free)
        if not isinstance(city := data.content, City):
            return
        settings, category = data.settings, category_of(data, query)
        assert category is not None
        _, social, timing = settings.utility_weights
        friends, taste, influence = settings.social_weights
        self._distance = self._weighted(city, utility_weights=(1, 0, 0))
        self._timing = self._weighted(city, utility_weights=(0, 0, timing))
        self._friends = self._weighted(
            city, utility_weights=(0, social, 0), social_weights=(friends, 0, 0)
        )
        self._taste, self._influence = (
            own_appeal(city, category, replace(settings, social_weights=weights))
            for weights in ((0, taste, 0), (0, 0, influence))
        )

    def by_row(self, plan: Plan) -> dict[str, Floats]:
        """`utility`, the features that sum to it and, in a city, `detour_metres`."""
        utility = score_plan(self._problem, plan, 1).utility
        if not isinstance(self._data.content, City):
            return {"utility": utility, "values": utility}
        distance, timing, friends = (
            score_plan(problem, plan, 1).utility
            for problem in (self._distance, self._timing, self._friends)
        )
        is_off = timing <= 0  # with no weight on distance, every on-route utility is 1
        customer = plan.assignment.customer
        others = [friends, self._taste[customer], self._influence[customer], timing]
        # What is left is the detour's, so that its scale need not be observed again.
        detour = utility - sum(others)
        detour[np.abs(detour) < _ROUNDING] = 0.0
        parts = [np.where(is_off, part, 0.0) for part in (detour, *others)]
        least, reach = self._data.settings.min_detour, self._data.settings.reach
        return {
            "utility": utility,
            "on_route": np.where(is_off, 0.0, utility),
            **dict(zip(OFF_ROUTE, parts, strict=True)),
            "detour_metres": np.where(is_off, least * (2 * reach / least) ** -distance, np.nan),
        }

    def totals(self, plan: Plan) -> dict[str, float]:
        """They sum to the value of the plan's sites."""
        rows, amount, source = self.by_row(plan), plan.assignment.amount, self._problem.source
        of_utility, of_site = feature_names(self._data)
        totals = {name: source.scale * math.fsum(rows[name] * amount) for name in of_utility}
        bonus = math.fsum(self._problem.bonus[plan.sites])
        reward = source.scale * source.reward * int(amount.sum())
        return totals | dict(zip(of_site, (bonus, reward), strict=False))

    def _weighted(self, city: City, **weights: Any) -> Problem:
        settings = replace(self._data.settings, detour_scale="reach", **weights)
        # Rivals are no part of a utility, and counting them is most of the work of a build.
        facilities = city.facilities._replace(category=np.full_like(city.facilities.category, -2))
        data = replace(self._data, settings=settings, content=replace(city, facilities=facilities))
        return build_problem(data, self._free, Control())
