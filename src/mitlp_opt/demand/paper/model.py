"""The paper's model as the rest of the program sees it: its values, and its account of them."""

import math
from collections.abc import Callable, Mapping
from typing import ClassVar

import numpy as np

from mitlp_opt.city.city import City
from mitlp_opt.core.arrays import Floats, Indices, Mask
from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import counted
from mitlp_opt.demand.dates import CustomerDates
from mitlp_opt.demand.model import Breakdown, DemandModel, Valuation
from mitlp_opt.demand.paper.competition import competition, is_rival, rivals_of
from mitlp_opt.demand.paper.people import taste_and_influence
from mitlp_opt.demand.paper.source import PaperSource
from mitlp_opt.demand.windows import spread_over_windows
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.limits import bays_of, capacity_of
from mitlp_opt.instance.settings import Category
from mitlp_opt.problem.problem import Plan, Problem
from mitlp_opt.problem.scorer import score_rows

OFF_ROUTE = ("detour", "social_friends", "social_taste", "social_influence", "timing")


class PaperModel(DemandModel):
    meaning = (
        "The score adds up how well each site suits the customers that it serves (their utility), "
        "a reward for each one served, and the effect of nearby rivals. Popularity leaves out the "
        "reward."
    )
    utility_label = "Utility"
    feature_words: ClassVar[Mapping[str, str]] = {
        "on_route": "customers on route",
        "detour": "detours",
        "social_friends": "the smoothed share of friends",
        "social_taste": "taste for the category",
        "social_influence": "influence",
        "timing": "overlapping stays",
        "rivals": "rivals",
        "service_reward": "the reward for serving",
    }
    row_columns = ("on_route", *OFF_ROUTE, "detour_metres")
    figures: ClassVar[Mapping[str, str | None]] = {"popularity": "Popularity"}

    def __init__(self, data: InstanceData, category: Category) -> None:
        data = spread_over_windows(data)
        assert isinstance(data.content, City) and data.sites.xy is not None
        self._data, self._city, self._xy = data, data.content, data.sites.xy
        self._category, self._settings = category, data.settings

    def valuation(self, control: Control) -> Valuation:
        if self._settings.measure != "metres":
            raise InputError("The paper's model is in metres, and the `measure` is minutes.")
        control.report("preparing the model")
        city, category, settings = self._city, self._category, self._settings
        customers, capacity = self._data.customers, capacity_of(self._data.sites, category)
        rivalry = competition(city, self._xy, category, settings, control)
        bonus = settings.popularity_weights[1] * rivalry
        if settings.peers == "passing":
            # The paper knows no dates, but a bay that is taken on one date is free on another.
            if not city.trips.day.any() or not bays_of(self._data.sites, category).has_limits:
                return Valuation(
                    PaperSource(city, customers, category, settings, control), capacity, bonus
                )
            dates = CustomerDates.of(city.trips)
            days, repeats = len(np.unique(dates.day)), (np.diff(dates.rows) == 0).any()
            source = PaperSource(
                city, customers, category, settings, control, dates if repeats else None
            )
            return Valuation(source, capacity, bonus, None, dates.rows if repeats else None, days)
        from mitlp_opt.demand.paper.served import BestCaseSource  # most runs never need its kernels

        best_case = BestCaseSource(city, customers, category, settings, control, capacity)
        return Valuation(best_case, capacity, bonus, best_case.served_peers())

    def breakdown(self, problem: Problem, plan: Plan) -> Breakdown:
        source, (site, customer, amount, _) = problem.source.origin, plan.assignment
        assert isinstance(source, PaperSource)
        _, utility, stops, *_ = score_rows(problem, plan, threads=1)
        assert stops is not None
        is_off = stops.travel > 0
        detour, friends, timing = terms = np.empty((3, len(site)))
        group = problem.source.in_origin(customer)
        for each in np.unique(site).tolist():
            terms[:, site == each] = source.off_route_terms(each, group[site == each])
        if problem.customer_rows is not None:
            customer = problem.customer_rows[customer]
        _, taste_weight, influence_weight = self._settings.social_weights
        taste, influence = taste_and_influence(self._city, self._category, self._settings)
        social = self._settings.utility_weights[1]
        taste = social * (taste_weight * taste[customer])
        influence = social * (influence_weight * influence[customer])
        features = {"on_route": np.where(is_off, 0.0, utility)} | {
            name: np.where(is_off, part + 0.0, 0.0)  # adding zero turns -0.0 into 0.0
            for name, part in zip(
                OFF_ROUTE, (detour, friends, taste, influence, timing), strict=True
            )
        }
        totals = {name: source.scale * math.fsum(part * amount) for name, part in features.items()}
        totals["rivals"] = math.fsum(problem.bonus[plan.sites])
        totals["service_reward"] = source.base_value * int(amount.sum())
        metres = np.where(is_off, stops.travel, np.nan)
        return Breakdown({"utility": utility, **features, "detour_metres": metres}, totals)

    def bonus_facts(
        self, sites: Indices, bonus: Floats, number: Callable[[float], str]
    ) -> list[dict[str, str]]:
        from scipy.spatial import KDTree  # slow to import

        radius, (rivals, _) = (
            self._settings.competition_radius,
            rivals_of(self._city, self._category),
        )
        near = KDTree(rivals).query_ball_point(self._xy[sites], radius, return_length=True)
        return [
            {
                f"Within {radius:,.12g} m": counted(int(count), "rival")
                + (f", worth {number(worth)}" if count else "")
            }
            for count, worth in zip(near, bonus.tolist(), strict=True)
        ]

    def facilities_around(self, box: Floats) -> Mask:
        xy, radius = self._city.facilities.xy, self._settings.competition_radius
        is_near: Mask = ((xy >= box[0] - radius) & (xy <= box[1] + radius)).all(1)
        return is_near & is_rival(self._city, self._category)
