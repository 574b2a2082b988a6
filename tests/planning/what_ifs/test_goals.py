"""The what-ifs under the goals in travel, against enumeration."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mitlp_opt as mo
from tests.support.goals import Question, random_query

GOALS = ["coverage", "median", "center", "fewest"]
CASES = [(goal, seed) for goal in GOALS for seed in range(4)]


def case(goal, seed):
    """Five candidates, and in every other case an existing facility."""
    random = np.random.default_rng([seed, GOALS.index(goal)])
    ids, people, built = list("abcde"), [f"p{i}" for i in range(7)], ["z"] * (seed % 2)
    size = len(ids) + len(built)
    travel = random.integers(1, 30, (size, len(people))).astype(float)
    travel[1:][random.random((size - 1, len(people))) < 0.15] = np.inf
    counts = random.integers(1, 9, len(people)) / (2 if seed % 3 else 1)
    capacity = random.integers(8, 25, size) * 1.0 if seed % 4 == 3 else np.full(size, np.inf)
    xy, cost = random.uniform(0, 1000, (size, 2)), random.integers(1, 5, size)
    question = Question(travel, counts, capacity, ids, xy[:5], cost[:5])
    question.query = random_query(random, goal, question)
    sites = {"id": ids + built, "x": xy[:, 0], "y": xy[:, 1], "cost": cost}
    sites |= {"capacity": np.where(np.isinf(capacity), np.nan, capacity)}
    pairs = [
        {"site": sites["id"][site], "customer": people[customer], "minutes": minutes}
        for (site, customer), minutes in np.ndenumerate(travel)
        if minutes < np.inf
    ]
    instance = mo.Instance(
        travel=pairs,
        customers=pd.DataFrame({"id": people, "count": counts}),
        sites=pd.DataFrame(sites | {"existing": np.arange(size) >= 5}),
    )
    return instance, question


def every_plan(question, **changes):
    question = replace(question, query=question.query | changes)
    answers = {
        frozenset(question.site_ids[site] for site in sites): question.answer(sites, False)
        for sites in question.choices()
    }
    return {sites: it.objective for sites, it in answers.items() if it.objective is not None}


def sign(goal):
    return 1 if goal == "coverage" else -1


def best_of(goal, objectives):
    return max(objectives, key=lambda it: sign(goal) * it, default=None)


@pytest.mark.parametrize(("goal", "seed"), [it for it in CASES if it[0] != "fewest"])
def test_each_point_of_a_curve_is_the_optimum_and_gains_count_upwards(goal, seed):
    instance, question = case(goal, seed)
    size = "k" if question.query.pop("k", None) else "max_k"
    question.query.pop("max_k", None)
    curve = mo.curve(instance, [1, 3], at_most=size == "max_k", **question.query)
    last, last_k = curve.before, 0
    for point in curve.rows("points"):
        best = best_of(goal, every_plan(question, **{size: point["k"]}).values())
        assert point["status"] == ("infeasible" if best is None else "optimal")
        if best is not None:
            assert (point["objective"], point["bound"]) == pytest.approx((best, best), rel=1e-5)
            gain = None if last is None else sign(goal) * (best - last) / (point["k"] - last_k)
            assert point["gain"] == pytest.approx(gain, abs=1e-6)
            last, last_k = best, point["k"]


@pytest.mark.parametrize(("goal", "seed"), CASES)
def test_the_cost_of_forcing_is_in_the_goals_unit(goal, seed):
    instance, question = case(goal, seed)
    plans = every_plan(question)
    ruled = {*question.query.get("require", ()), *question.query.get("exclude", ())}
    answer = mo.explain(instance, sorted({*"abc"} - ruled), **question.query)
    best = best_of(goal, plans.values())
    assert answer.objective == pytest.approx(best) and json.dumps(answer.to_dict(), allow_nan=False)
    for row in answer.rows("sites"):
        others = (it for sites, it in plans.items() if (row["id"] in sites) != row["is_open"])
        if (forced := best_of(goal, others)) is None:
            assert row["impossible"]
            continue
        cost = sign(goal) * (best - forced)
        assert row["forcing_cost_low"] - 1e-6 <= cost <= row["forcing_cost_high"] + 1e-6
        assert row["is_proved"] and row["forcing_cost"] == pytest.approx(cost, abs=1e-6)
        assert row["change"] == pytest.approx(forced - best, abs=1e-6)
        (own,) = (
            site
            for site in (answer.result if row["is_open"] else answer.forced[row["id"]]).rows(
                "sites"
            )
            if site["id"] == row["id"]
        )
        assert (row["served"], row["value"]) == pytest.approx((own["served"], own["value"]))


@pytest.mark.parametrize(("goal", "seed"), CASES)
def test_each_alternative_is_the_best_that_differs_and_its_bound_holds(goal, seed):
    instance, question = case(goal, seed)
    left, gap = every_plan(question), 0.2 if seed == 2 else 1e-6
    answer = mo.alternatives(instance, plans=4, differ=1, radius=0, gap=gap, **question.query)
    rows = answer.rows("plans")
    for row in rows:
        sites, best = frozenset(row["sites"]), best_of(goal, left.values())
        assert row["objective"] == pytest.approx(left[sites]) and row["gap"] <= gap
        assert sign(goal) * (row["bound"] - best) >= -1e-6
        assert row["loss"] == pytest.approx(sign(goal) * (rows[0]["objective"] - left[sites]))
        is_same = sites.issubset if goal == "fewest" else sites.__eq__
        left = {plan: value for plan, value in left.items() if not is_same(plan)}
    assert len(rows) == 4 or (answer.is_exhausted and not left)


@pytest.fixture
def valley():
    """`old` exists, and reaches only Alp within 10 minutes."""
    minutes = {"old": [4, 20, 30], "north": [9, 6, 25], "south": [30, 12, 5], "far": [40, 40, 40]}
    return mo.Instance(
        travel=[
            {"site": site, "customer": village, "minutes": time}
            for site, times in minutes.items()
            for village, time in zip(["Alp", "Berg", "Dorf"], times, strict=True)
        ],
        customers=pd.DataFrame({"id": ["Alp", "Berg", "Dorf"], "count": [500, 1240, 300]}),
        facilities=[{"id": "old"}],
    )


def test_explain_speaks_of_people_and_minutes(valley):
    text = mo.explain(valley, "south", 1, goal="coverage", within=10).summary["south"]
    assert "it would serve 300 people, with a mean travel of 5 minutes" in text
    assert "costs 940 people (76% of the gain)" in text
    text = mo.explain(valley, "south", 1, goal="center").summary["south"]
    assert "Doing without it costs 13 minutes" in text
    text = mo.explain(valley, "far", goal="fewest", within=10).summary["far"]
    assert "costs 1 site," in text
    with pytest.raises(mo.InputError, match="existing facility"):
        mo.explain(valley, "old", 1, goal="median")


def test_a_given_plan_is_held_against_the_best(valley):
    answer = mo.explain(valley, "far", plan=["far"], goal="coverage", within=10)
    assert answer.objective == 500 and "better by 1,240 people" in answer.warnings[-1]
    plan = mo.solve(valley, goal="fewest", within=10)
    assert mo.explain(valley, "north", plan=plan).rows("sites")[0]["impossible"]


def test_under_fewest_a_curve_shows_the_coverage_of_each_number(valley, tmp_path):
    curve = mo.curve(valley, goal="fewest", within=10, target=0.9, at_most=False)
    assert curve.points["objective"].tolist() == [1740, 2040, 2040] and curve.goal == "coverage"
    assert curve.points["idle"].tolist() == [[], [], ["far"]]
    assert "90% first at 2 sites" in curve.warnings[-1]
    mo.curve(valley, goal="center").write(tmp_path / "curve.png")
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")


def test_check_counts_those_in_reach(valley):
    audit = mo.check(valley, 1, goal="coverage", within=5, share=0.5)
    figures = [audit.goal[name] for name in ("people", "in_reach", "near_existing", "before")]
    assert figures == [1020, 400, 250, 250]
    assert audit.rows("unreachable") == [
        {"customer": "Berg", "count": 620, "reason": "no site is within 5 minutes"}
    ]
    assert "needs one" in mo.check(valley).summary["goal"][0]
