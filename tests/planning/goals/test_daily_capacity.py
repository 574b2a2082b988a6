"""A capacity holds on each date, against enumeration with linear programs."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mitlp_opt as mo
from mitlp_opt.core.control import Control
from mitlp_opt.demand.build import build_problem
from mitlp_opt.instance.query import merge_query
from mitlp_opt.methods.goals import plan_for
from mitlp_opt.problem.scorer import BrokenPlan, score_plan
from tests.support.bay_towns import SIDE, town
from tests.support.goals import Answer, Question, random_query

DATES = np.array(["2024-03-01", "2024-03-02", "2024-03-05"])
COVER = {"goal": "coverage", "within": 500}
BAYS = {"bays": 20, "stay_mean": 10, "stay_sd": 0}


def uneven(category, count=1, **tables):
    """Fifteen trips pass the site on one date, and five on another."""
    trips = {"customer": [f"c{i:02}" for i in range(20)], "from": 0, "to": 1, "depart": "08:00"}
    trips["date"] = DATES[[0] * 15 + [1] * 5]
    customers = {"id": trips["customer"], "count": count}
    sites = {"id": ["a"], "node": [0]}
    return town(category, **{"sites": sites, "trips": trips, "customers": customers} | tables)


@pytest.mark.parametrize("method", ["exact", "mip", "local-search", "kmedoids", "forest"])
@pytest.mark.parametrize("bays", [{}, BAYS], ids=["plain", "bays"])
def test_ten_a_day_are_not_fifteen_and_five(method, bays):
    result = mo.solve(uneven({"capacity": 10} | bays), 1, method=method, **COVER)
    assert result.objective == 7.5 and list(result.sites["capacity"]) == [10]
    assert set(result.unserved["reason"]) == {"sites full"}
    assert result.first_come == (7.5 if bays else None) and result.has_bays == bool(bays)


def test_it_holds_under_the_papers_model_beside_bays():
    assert mo.solve(uneven({"capacity": 10} | BAYS), 1).served == 7.5


def test_it_holds_for_what_exists_and_for_sites_of_ones_own():
    facilities = {"id": ["old"], "node": [1], "category": "Charging", "capacity": 8}
    instance = uneven({"capacity": 4}, facilities=facilities)
    results = (
        mo.score(instance, ["a"], **COVER),
        mo.solve(instance, 1, method=lambda _: [0], **COVER),
    )
    assert [(it.before, it.objective, it.status) for it in results] == [(6.5, 8.5, "optimal")] * 2


def test_it_holds_on_each_day_that_is_drawn():
    points = {"id": ["p"], "node": [0], "count": [2.5], "depart": "08:00"}
    instance = town({"capacity": 2} | BAYS, sites={"id": ["a"], "node": [0]}, points=points)
    result = mo.solve(instance, 1, days=8, **COVER)
    assert result.served == result.first_come == 2 and set(result.assignments["count"]) == {2}


def test_the_busiest_day_is_named_as_the_cause():
    result = mo.solve(uneven({"capacity": 10}), 1, goal="median")
    assert result.status == "infeasible" and "5 short on the busiest day" in result.reason


def test_the_scorer_refuses_a_plan_that_fits_only_on_average():
    data = uneven({"capacity": 10}).data
    problem = build_problem(data, merge_query(data.query, k=1, **COVER), Control())
    plan = plan_for(replace(problem, day=None), np.zeros(1, np.int32), 1)
    with pytest.raises(BrokenPlan, match="overfills"):
        score_plan(problem, plan)


class DatedQuestion(Question):
    """Each site has a row of `travel` for each date, which reaches only that date's customers."""

    day: np.ndarray

    def answer(self, sites, shortest=True):
        new, days = len(self.site_ids), np.unique(self.day)
        existing = range(new, len(self.travel)) if self.query.get("existing", True) else ()
        rows = [*sites, *existing]
        travel = [np.where(self.day == day, self.travel[rows], np.inf) for day in days]
        capacity, query = np.tile(self.capacity[rows], len(days)), self.query | {"existing": True}
        split = Question(np.vstack(travel), self.counts, capacity, [], self.xy, self.cost, query)
        objective, *rest = split.answer((), shortest) if rows else super().answer(sites, shortest)
        if objective is not None and self.goal != "center":
            objective = len(sites) if self.goal == "fewest" else objective / len(days)
            objective += self.cost[list(sites)].sum() * (self.goal == "cost")
        return Answer(objective, *rest)


def random_case(seed, goal, bays=False, sites=5, size=12):
    """With `bays` there are so many that they turn nobody away."""
    random = np.random.default_rng(seed)
    nodes, homes = random.choice(SIDE**2, sites + 1, replace=False), random.choice(SIDE**2, size)
    xy, home_xy = (500.0 * np.column_stack([it % SIDE, it // SIDE]) for it in (nodes, homes))
    counts = random.integers(1, 4, size) if bays or seed % 3 else random.uniform(0.5, 3, size)
    capacity = random.integers(2, 8 if goal == "coverage" else 14, sites + 1) * (size // 12)
    ids, cost = [f"s{i}" for i in range(sites)], random.integers(1, 6, sites)
    travel = np.abs(xy[:, None] - home_xy).sum(axis=2)
    question = DatedQuestion(travel, counts, capacity, ids, xy[:-1], cost)
    question.day = random.choice(3, size, p=[0.6, 0.25, 0.15])
    question.query = random_query(random, goal, question)
    if bays:
        question.query.pop("share", None)
    points = {"id": range(size), "node": homes, "count": counts, "date": DATES[question.day]}
    tables = {
        "points": points | {"depart": "08:00"},
        "sites": {"id": ids, "node": nodes[:-1], "capacity": capacity[:-1], "cost": cost},
        "facilities": {"id": "old", "node": nodes[-1:], "capacity": capacity[-1:]},
    }
    return town(BAYS | {"bays": 30} if bays else {}, **tables), question


def check_against_enumeration(instance, question, method):
    result, best = mo.solve(instance, method=method, threads=1, **question.query), question.best()
    if best is None:
        assert result.status == "infeasible"
        return
    assert result.status == "optimal" and result.objective == pytest.approx(best, rel=2e-6)
    if not result.has_bays:
        answer = question.answer([question.site_ids.index(it) for it in result.sites["id"]])
        total = result.assignments["travel"] @ result.assignments["count"] * result.days
        assert total == pytest.approx(answer.travel, rel=1e-5, abs=1e-3)
    rows = result.assignments.assign(day=lambda it: question.day[it["customer"].astype(int)])
    load = rows.groupby(["site", "day"])["count"].sum() * (1 if result.has_bays else result.days)
    capacity = pd.Series(question.capacity, [*question.site_ids, "old"])
    assert (load <= capacity[load.index.get_level_values("site")].to_numpy() + 1e-9).all()


@pytest.mark.parametrize("goal", ["coverage", "median", "center", "fewest", "cost"])
@pytest.mark.parametrize("method", ["exact", "mip"])
@pytest.mark.seeds(range(5))
def test_against_enumeration(goal, method, seed):
    bays = seed % 5 == 4 and goal != "cost"
    check_against_enumeration(*random_case(seed, goal, bays), method)


def test_weights_with_nine_decimals_give_no_false_bound():
    check_against_enumeration(*random_case(111, "median", sites=9, size=84), "exact")
