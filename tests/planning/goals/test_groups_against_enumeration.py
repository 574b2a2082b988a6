"""`floor` and `quota` on seeded directed towns, alone and mixed, against enumeration."""

import itertools
import math
from dataclasses import dataclass
from fractions import Fraction

import highspy
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import mitlp_opt as mo
from tests.planning.goals.test_goals_against_enumeration import (
    CANDIDATES,
    CUSTOMERS,
    NODES,
    make_roads,
    near,
)
from tests.support.goals import ASSIGNED_GOALS, Question

WARDS = np.array(["north", "south", "east", None])


@dataclass
class Town:
    """The rows of `travel` are the candidates and then the facilities."""

    instance: mo.Instance
    travel: np.ndarray
    counts: np.ndarray
    day: np.ndarray
    ward: np.ndarray  # by customer
    sites: pd.DataFrame
    query: dict

    def choices(self):
        query, sites = self.query, self.sites
        old = len(sites) - CANDIDATES
        for is_open in map(np.array, itertools.product([False, True], repeat=len(sites))):
            moved = old - is_open[CANDIDATES:].sum() - query.get("close", 0)
            added, names = is_open[:CANDIDATES].sum() - moved, set(sites["id"].to_numpy()[is_open])
            if (
                0 <= moved <= query.get("move", 0)
                and 0 <= added == query.get("k", added) <= query.get("max_k", CANDIDATES)
                and names >= set(query.get("require", ()))
                and not names & set(query.get("exclude", ()))
                and sites["cost"].to_numpy()[is_open].sum() <= query.get("budget", math.inf)
                and self.keeps_quota(is_open)
            ):
                yield np.flatnonzero(is_open), added

    def keeps_quota(self, is_open):
        return all(
            (low or 0)
            <= is_open[self.sites[column] == value].sum()
            <= (99 if high is None else high)
            for column, (low, high) in self.query.get("quota", {}).items()
            for value in self.sites[column].dropna().unique()
        )

    def answer(self, opened, added, floor=None):
        """The objective and the least travel that it allows, or None."""
        query, goal = self.query, self.query["goal"]
        if "floor" in query:
            return self.with_floor(opened, added, query["floor"] if floor is None else floor)
        capacity = self.sites["capacity"].fillna(np.inf).to_numpy(float)
        cost, everyone = self.sites["cost"].to_numpy(), self.sites["id"].tolist()
        question = Question(self.travel, self.counts, capacity, everyone, None, cost, query)
        if not len(opened):
            return None if goal != "coverage" or "serve_all" in query else (0, 0)
        objective, _, travel = question.answer(opened)
        return None if objective is None else (added if goal == "fewest" else objective, travel)

    def with_floor(self, opened, added, floor):
        query, counts, days = self.query, self.counts, self.day.max() + 1
        site, customer = np.nonzero(self.travel[opened] <= query["within"] + 1e-6)
        length = self.travel[opened][site, customer]
        worth = np.ones(len(site))
        if query.get("decay") == "linear":
            worth = np.maximum(0, 1 - length / query["within"])
        shares = {"all": query.get("target", floor) * (query["goal"] == "fewest")}
        shares["all"] = 1 if query.get("serve_all") else shares["all"]
        shares |= dict.fromkeys(WARDS[:-1], floor)
        members = np.array([(self.ward == it) | (it == "all") for it in shares])
        needed = [
            math.ceil(Fraction(str(share)) * int(people))
            for share, people in zip(shares.values(), members @ counts, strict=True)
        ]
        if (members @ (counts * np.isin(np.arange(len(counts)), customer)) < needed).any():
            return None
        if not len(site):
            return 0, 0
        capacity = np.repeat(self.sites["capacity"].fillna(999).to_numpy(float)[opened], days)
        load = np.eye(len(capacity))[:, site * days + self.day[customer]]
        rows = np.vstack([np.eye(len(counts))[:, customer], load, -1.0 * members[:, customer]])
        limits = [*counts, *capacity, *np.negative(needed)]
        # No chain of moves passes 100 sites, so this much travel only settles ties.
        found = linprog(length / query["within"] / 100 - worth, rows, limits)
        if found.x is None:
            return None
        value = added if query["goal"] == "fewest" else worth @ found.x / days
        return value, length @ found.x / days

    def best(self, floor=None):
        values = []
        for choice in sorted(self.choices(), key=lambda it: it[1]):
            if (answer := self.answer(*choice, floor)) is not None:
                values.append(answer[0])
                if self.query["goal"] == "fewest" or floor is not None:
                    break
        return (max if self.query["goal"] == "coverage" else min)(values, default=None)


def make_town(seed, keys):
    random = np.random.default_rng([seed, *map(len, keys)])
    form, size = ("roads", "matrix", "lines")[seed % 3], CANDIDATES + random.integers(0, 4)
    xy, roads, distance = make_roads(random, "metres")
    at, homes = random.choice(NODES, size, replace=False), random.integers(0, NODES - 1, CUSTOMERS)
    counts, ward = (
        random.integers(1, 9, CUSTOMERS),
        random.choice(WARDS, CUSTOMERS, p=[0.3] * 3 + [0.1]),
    )
    day = np.zeros(CUSTOMERS, int)
    people = pd.DataFrame(
        {"id": [f"c{i}" for i in range(CUSTOMERS)], "count": counts, "ward": ward}
    )
    if "floor" in keys and random.random() < 0.15:
        day = random.permutation(np.arange(CUSTOMERS) % 2)
        people["date"] = [f"2026-03-0{2 + it}" for it in day]
    has_limit = random.random(size) < random.choice([0, 0.6, 1])
    sites = pd.DataFrame(
        {
            "id": [f"s{i}" for i in range(size)],
            "capacity": np.where(
                has_limit, random.integers(4, 25, size) // (day.max() + 1), np.nan
            ),
            "cost": random.integers(1, 6, size) * (np.arange(size) < CANDIDATES),
            "ward": [WARDS[0], *random.choice(WARDS, size - 1)],
            "plot": random.integers(0, 4, size),
        }
    )
    tables, travel = {"points": people}, distance[homes][:, at].T
    if form == "roads":
        people["node"], sites["node"] = homes, at
        nodes = [{"id": node, "x": x, "y": y} for node, (x, y) in enumerate(xy)]
        tables |= {"nodes": nodes, "roads": roads, "length_unit": "m"}
    elif form == "lines":
        people[["x", "y"]], sites[["x", "y"]] = xy[homes], xy[at]
        travel = np.linalg.norm(xy[at, None] - xy[homes], axis=2)
    else:
        travel = np.minimum(travel, 99_000)
        site, customer = np.indices(travel.shape).reshape(2, -1)
        pairs = {
            "site": sites["id"].to_numpy()[site],
            "customer": people["id"].to_numpy()[customer],
        }
        tables = {"travel": pd.DataFrame(pairs | {"metres": travel.ravel()}), "customers": people}
    old = sites[CANDIDATES:].drop(columns="cost").assign(category="clinic")
    instance = mo.Instance(sites=sites[:CANDIDATES], facilities=old if len(old) else None, **tables)
    query = make_query(random, keys, travel, len(old))
    return Town(instance, travel, counts, day, ward, sites, query)


def make_query(random, keys, travel, facilities):
    def sometimes(chance):
        return random.random() < chance

    goals = ["coverage", "coverage", "fewest"] if "floor" in keys else ASSIGNED_GOALS
    query = {"goal": (goal := str(random.choice(goals))), "by": "ward"}
    if goal in ("coverage", "fewest"):
        lengths = travel[np.isfinite(travel) & (travel > 0)]
        query["within"] = float(np.quantile(lengths, random.uniform(0.15, 0.6), method="lower"))
    if goal == "coverage" and sometimes(0.4):
        query["decay"] = "linear"
    if goal == "fewest" and sometimes(0.6):
        query["target"] = float(random.choice([0.3, 0.7, 0.9]))
    if goal == "cost":
        query["travel_cost"] = 0.0005
    if goal != "fewest":
        query["k" if sometimes(0.7) else "max_k"] = int(random.integers(1, 4))
    if "floor" in keys:
        query["floor"] = float(random.choice([0.2, 0.4, 0.5, 0.6, 0.8, 1]))
    if "quota" in keys:
        limits = {"ward": [[1, None], [1, 2], [None, 2]], "plot": [[None, 1], [0, 2]]}
        columns = [["ward"], ["ward"], ["plot"], ["ward", "plot"]][random.integers(4)]
        query["quota"] = {it: limits[it][random.integers(len(limits[it]))] for it in columns}
    if "move" in keys and facilities:
        query |= {"close": int(sometimes(0.5)), "move": int(random.integers(0, 3))}
    extras = {"require": ["s1"], "exclude": ["s2"], "budget": int(random.integers(5, 12))}
    if goal == "coverage" and sometimes(0.1):
        query |= {"serve_all": True, "within": 2.5 * query["within"]}
    return query | {key: value for key, value in extras.items() if sometimes(0.15)}


def check(town, result):
    """The plan is one of the choices, and has their objective with the least travel."""
    ids = {*result.sites["id"], *result.existing["id"]}
    opened = np.flatnonzero(town.sites["id"].isin(ids))
    [added] = [added for sites, added in town.choices() if np.array_equal(sites, opened)]
    objective, travel = town.answer(opened, added)
    assert result.objective == near(objective)
    if "decay" not in town.query:
        rows = result.assignments
        assert rows["count"] @ rows["travel"] == pytest.approx(travel, rel=1e-5, abs=1e-3)
    named = result.groups.dropna(subset="group")
    assert (named["share"] >= town.query.get("floor", 0) - 1e-12).all()


MIXES = ["floor", "quota", "floor quota", "floor move", "quota move", "floor quota move"]


@pytest.mark.seeds(range(9))
@pytest.mark.parametrize("keys", MIXES)
def test_exact_agrees_with_enumeration(keys, seed):
    town = make_town(seed, keys.split())
    result, best = mo.solve(town.instance, threads=1, **town.query), town.best()
    assert result.status == ("infeasible" if best is None else "optimal")
    assert result.objective == near(best)
    if best is not None:
        check(town, result)
    elif result.reason.code == "highest_floor":
        highest = float(result.reason.public["highest"][:-1]) / 100
        assert town.best(floor=highest) is not None
        if "target" in town.query or town.query["goal"] == "coverage":
            assert town.best(floor=min(town.query["floor"], round(highest + 0.004, 3))) is None


def test_a_plan_that_fits_only_the_totals_over_the_days_decides_no_trial():
    town = make_town(20036, ["floor", "quota", "move"])
    assert town.day.any() and town.best() is None
    assert mo.solve(town.instance, threads=1, **town.query).status == "infeasible"


@pytest.mark.seeds(range(100, 103))
@pytest.mark.parametrize("keys", MIXES)
def test_the_other_methods_agree_with_exact(keys, seed, tmp_path):
    town = make_town(seed, keys.split())
    asked = {"threads": 1, **town.query}
    best = mo.solve(town.instance, **asked)
    by_mip, searched = (
        mo.solve(town.instance, method=it, **asked) for it in ("mip", "local-search")
    )
    assert (by_mip.status, by_mip.objective) == (best.status, near(best.objective))
    assert best.has_plan or not searched.has_plan
    for result in (by_mip, searched):
        if result.has_plan:
            check(town, result)

    mo.export(town.instance, path := tmp_path / "model.lp", **town.query)
    model = highspy.Highs()
    model.setOptionValue("output_flag", False)
    model.readModel(str(path))
    model.run()
    assert (model.getModelStatus() == highspy.HighsModelStatus.kOptimal) == best.has_plan
    if best.has_plan:
        assert model.getObjectiveValue() == pytest.approx(best.objective, rel=2e-4, abs=1e-5)
        ids = {*best.sites["id"], *best.existing["id"]}
        own = mo.solve(town.instance, method=lambda it: ids & set(it.site_ids), **asked)
        assert (own.status, own.objective) == ("optimal", near(best.objective))
