"""The model of the goals as the rest of the program sees it."""

import math
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from mitlp_opt.core.arrays import Floats, Indices
from mitlp_opt.core.control import Control
from mitlp_opt.demand.dates import CustomerDates
from mitlp_opt.demand.model import Breakdown, DemandModel, Valuation
from mitlp_opt.demand.paper.people import draw_stays
from mitlp_opt.demand.travel.legs import legs_of_points, legs_of_trips, on_calendar
from mitlp_opt.demand.travel.source import TravelSource
from mitlp_opt.demand.travel.table import TableSource
from mitlp_opt.instance.data import InstanceData, StraightLines, TravelTable
from mitlp_opt.instance.existing import city_with
from mitlp_opt.instance.limits import capacity_of
from mitlp_opt.instance.settings import Category
from mitlp_opt.problem.goal import Goal
from mitlp_opt.problem.problem import Plan, Problem
from mitlp_opt.problem.scorer import score_rows


class TravelModel(DemandModel):
    """Its sites are the candidates, and then the rows `facilities` of `data.existing`."""

    meaning = "Each customer is judged only by their travel to the site that serves them."
    utility_label = "Value"
    feature_words: ClassVar[Mapping[str, str]] = {
        "served": "people served",
        "travel": "travel",
        "cost": "the cost of opening",
    }
    row_columns = ("travel",)

    def __init__(
        self, data: InstanceData, goal: Goal, category: Category | None, facilities: Indices
    ) -> None:
        self._data, self._goal, self._category, self._facilities = data, goal, category, facilities

    @property
    def pace(self) -> float:
        """The travel that someone without a trip covers in a minute."""
        settings = self._data.settings
        is_timed = (self._goal.measure or settings.measure) == "minutes"
        return 1.0 if is_timed else settings.speed * 1000 / 60

    def valuation(self, control: Control) -> Valuation:
        data, rows = self._data, None
        content, departures = data.content, data.customers.departures
        capacity = capacity_of(data.sites, self._category)
        day = departures.day if departures else np.empty(0, np.int32)
        source: TravelSource
        if isinstance(content, TravelTable):
            source = self._from_table(content)
        elif isinstance(content, StraightLines):
            source = self._from_lines(content)
        else:
            from mitlp_opt.demand.travel.off_road import homes_of, shared_spots, site_stretches
            from mitlp_opt.demand.travel.roads import Roads, source_on_roads

            city = city_with(data, self._facilities, control)
            stay = self._stays(city.stay)
            roads = Roads(city)
            existing = [data.existing.sites.take(self._facilities)] if data.existing else []
            site_xy, roads.stretch = site_stretches(city, [data.sites, *existing], data.settings)
            if city.points is None:
                customer, day = city.trips.customer, city.trips.day
                if len(day):
                    customer, rows, _ = CustomerDates.of(city.trips)
                legs = legs_of_trips(city, customer, stay if rows is None else stay[rows])
            else:
                outbound = data.settings.outbound
                spot, roads.spot = shared_spots(city.points.xy, site_xy)
                adds_up = self._goal.sums_travel and self._goal.within is None
                homes = homes_of(city, data.settings, spot, adds_up=adds_up)
                legs = legs_of_points(homes, self._departures(), self.pace, stay, outbound=outbound)
            source = source_on_roads(self._goal, roads, roads.started(legs), control)
        days = max(1, len(np.unique(day)))
        return Valuation(source, capacity, data.sites.bonus, None, rows, days)

    def breakdown(self, problem: Problem, plan: Plan) -> Breakdown:
        """In the problem's units: each one served counts 1 or nothing, less their travel."""
        rows, amount = score_rows(problem, plan, threads=1), plan.assignment.amount
        assert rows.stops is not None
        totals = {}
        if self._goal.counts_people:
            totals["served"] = float(amount.sum())
        if not self._goal.counts_people or self._goal.is_weighted:
            totals["travel"] = math.fsum(rows.value * amount) - totals.get("served", 0.0)
        if self._goal.charges_sites:
            totals["cost"] = float(problem.bonus[plan.sites].sum())
        return Breakdown({"utility": rows.value, "travel": rows.stops.travel}, totals)

    def _from_table(self, table: TravelTable) -> TableSource:
        columns, candidates = table.columns, len(self._data.sites.ids)
        sites = np.append(np.arange(candidates), candidates + self._facilities).astype(np.int32)
        if len(sites) < len(columns.start):
            columns = columns.take(sites)
        stay = self._stays(table.stay)
        return TableSource(self._goal, columns, self._departures(), self.pace, stay)

    def _from_lines(self, lines: StraightLines) -> TravelSource:
        from mitlp_opt.demand.travel.lines import Homes, LineSource, Ruler

        data, plane, xy = self._data, self._data.sites.plane, self._data.sites.xy
        assert plane is not None and xy is not None
        if data.existing and data.existing.sites.xy is not None:
            xy = np.vstack([xy, data.existing.sites.xy[self._facilities]])
        limit = np.full(len(lines.xy), self._goal.longest_travel)
        times = self._departures(), self._stays(lines.stay)
        homes = Homes(lines.xy, plane.in_space(lines.xy), *times, limit)
        ruler = Ruler(plane.radius, lines.per_metre(data.settings), self.pace)
        return LineSource(self._goal, plane.in_space(xy), homes, ruler)

    def _departures(self) -> Floats:
        customers = self._data.customers
        if customers.departures is None:
            return np.full(len(customers.ids), np.nan)
        return on_calendar(customers.departures.depart, customers.departures.day)

    def _stays(self, given: Floats) -> Floats:
        """Those that are not given are drawn, if the category says how long people stay."""
        ids, category = self._data.customers.ids, self._category
        stays = given.copy() if len(given) else np.full(len(ids), np.nan)
        if category and category.stay_mean is not None and (missing := np.isnan(stays)).any():
            stays[missing] = draw_stays(ids[missing], category, self._data.settings.stay_seed)
        return stays
