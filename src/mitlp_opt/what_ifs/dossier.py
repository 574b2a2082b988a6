"""The tables of an explanation, filled site by site."""

import math
from collections.abc import Sequence

import numpy as np

from mitlp_opt.api.tabulated import Row, Sheet
from mitlp_opt.arrays import UNLIMITED
from mitlp_opt.city.city import City
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.model.problem import Assignment, Plan, Problem
from mitlp_opt.what_ifs.attempt import Found
from mitlp_opt.what_ifs.features import Features, feature_names
from mitlp_opt.what_ifs.forcing import Cost, Forcing, obstacles
from mitlp_opt.what_ifs.moves import Move, moves_between
from mitlp_opt.what_ifs.variants import only_in, part_of
from mitlp_opt.what_ifs.wording import sentences

_SITE_COLUMNS = (
    *("id", "is_open", "constraint", "metres_away"),
    *("basis", "value", "served", "capacity", "in_reach", "on_route", "served_elsewhere"),
    *("forcing_cost", "forcing_cost_low", "forcing_cost_high", "is_proved", "impossible"),
    *("change", "opened", "closed", "moved", "newly_served", "no_longer_served"),
    *("least_change", "least_change_opened", "least_change_closed"),
)


def empty_sheets(data: InstanceData) -> dict[str, Sheet]:
    parts = (*feature_names(data)[0], *["detour_metres"] * isinstance(data.content, City))
    return {
        "sites": Sheet((*_SITE_COLUMNS, *data.sites.position, "summary"), []),
        "features": Sheet(("site", "feature", "value", "change"), []),
        "customers": Sheet(("site", "customer", "count", "utility", *parts), []),
        "moves": Sheet(("site", "customer", "count", "before", "after"), []),
    }


class Dossier:
    def __init__(self, data: InstanceData, problem: Problem, plan: Found, parts: Features) -> None:
        assert plan.plan is not None
        self.sheets = empty_sheets(data)
        self._data, self._problem, self._features = data, problem, parts
        self._plan, self._objective = plan.plan, plan.objective

    def add(self, forcing: Forcing, cost: Cost, metres_away: float | None) -> None:
        problem, site, forced = self._problem, forcing.site, forcing.found.plan
        name = problem.site_ids[site]
        basis, own = self._own_part(forcing)
        totals = self._features.totals(own)
        moves = [] if forced is None else list(moves_between(self._plan, forced))
        change = {} if forced is None else self._change_by_feature(forced, moves)
        constraint = "required" if forcing.is_open else "excluded"
        capacity = int(problem.capacity[site])
        row: Row = dict.fromkeys(self.sheets["sites"].columns) | {
            "id": name,
            "is_open": forcing.is_open,
            "constraint": constraint if forcing.is_lifted else None,
            "metres_away": metres_away,
            "basis": basis,
            "value": math.fsum(totals.values()),
            "served": int(own.assignment.amount.sum()),
            "capacity": capacity if capacity < UNLIMITED else None,
            **self._catchment(site),
            "forcing_cost": cost.found,
            "forcing_cost_low": cost.low,
            "forcing_cost_high": cost.high,
            "is_proved": cost.is_proved,
            "impossible": forcing.found.infeasible,
            **self._difference(forcing.found, "change", ""),
            **({} if forced is None else _count_moves(moves)),
            **self._difference(forcing.least_change, "least_change", "least_change_"),
            **{axis: float(values[site]) for axis, values in self._data.sites.position.items()},
        }
        hindrances = [] if forcing.is_open else obstacles(problem, self._plan.sites, site)
        row["summary"] = " ".join(sentences(row, totals, change, hindrances, self._objective))
        self.sheets["sites"].rows.append(row)
        self.sheets["features"].rows.extend(
            {"site": name, "feature": feature, "value": value, "change": change.get(feature)}
            for feature, value in totals.items()
        )
        self._add_customers(name, own)
        self._add_moves(name, moves)

    def _own_part(self, forcing: Forcing) -> tuple[str, Plan]:
        """The site with the customers whom it serves, or would serve."""
        site = np.array([forcing.site], np.int32)
        if forcing.is_open:
            return "plan", part_of(self._plan, site)
        if forcing.found.plan is not None:
            return "forced", part_of(forcing.found.plan, site)
        customer, value = self._problem.values(site).column(0)
        order = np.lexsort((customer, -value))[: np.count_nonzero(value > 0)]
        counts = self._problem.counts[customer[order]]
        amount = np.clip(self._problem.capacity[site] - np.cumsum(counts) + counts, 0, counts)
        order, amount = order[amount > 0], amount[amount > 0]
        served = Assignment(np.repeat(site, len(order)), customer[order], amount, value[order])
        return "alone", Plan(site, served)

    def _catchment(self, site: int) -> Row:
        problem, city, rows = self._problem, self._data.content, self._plan.assignment
        customers = problem.source.utilities(np.array([site], np.int32)).customer
        elsewhere = np.isin(rows.customer, customers) & (rows.site != site)
        found = {
            "in_reach": int(problem.counts[customers].sum()),
            "served_elsewhere": int(rows.amount[elsewhere].sum()),
        }
        if isinstance(city, City):
            node, visits = city.site_node[site], city.visits
            passing = city.trips.customer[visits.trip[visits.start[node] : visits.start[node + 1]]]
            found["on_route"] = int(problem.counts[np.unique(passing)].sum())
        return found

    def _difference(self, found: Found, name: str, prefix: str) -> Row:
        if found.plan is None:
            return {}
        return {
            name: found.objective - self._objective,
            f"{prefix}opened": only_in(self._problem, found.plan, self._plan),
            f"{prefix}closed": only_in(self._problem, self._plan, found.plan),
        }

    def _change_by_feature(self, forced: Plan, moves: Sequence[Move]) -> dict[str, float]:
        """Only the sites that open, close or change customers can add to it."""
        touched = {site for move in moves for site in (move.before, move.after) if site is not None}
        sites = np.array([*touched, *np.setxor1d(forced.sites, self._plan.sites)], np.int32)
        before, after = (self._features.totals(part_of(it, sites)) for it in (self._plan, forced))
        return {feature: after[feature] - before[feature] for feature in after}

    def _add_customers(self, name: str, own: Plan) -> None:
        parts, (_, customer, amount, _) = self._features.by_row(own), own.assignment
        order = np.lexsort((customer, -parts["utility"]))
        sheet = Sheet.of(
            site=[name] * len(order),
            customer=self._problem.customer_ids[customer[order]],
            count=amount[order],
            **{feature: values[order] for feature, values in parts.items()},
        )
        self.sheets["customers"].rows.extend(sheet.rows)

    def _add_moves(self, name: str, moves: Sequence[Move]) -> None:
        ids = self._problem.site_ids
        self.sheets["moves"].rows.extend(
            {
                "site": name,
                "customer": self._problem.customer_ids[customer],
                "count": people,
                "before": None if before is None else ids[before],
                "after": None if after is None else ids[after],
            }
            for customer, before, after, people in moves
        )


def _count_moves(moves: Sequence[Move]) -> Row:
    return {
        "moved": sum(it.people for it in moves if it.before is not None and it.after is not None),
        "newly_served": sum(it.people for it in moves if it.before is None),
        "no_longer_served": sum(it.people for it in moves if it.after is None),
    }
