"""Curves over every key, nested or not, against enumeration."""

import itertools
import json
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mitlp_opt as mo
from mitlp_opt.cli.main import main
from mitlp_opt.core.control import Stopped
from mitlp_opt.methods import plan_first
from tests.planning.goals import test_network_against_enumeration as network
from tests.planning.goals.test_goals_against_enumeration import near
from tests.planning.what_ifs.cases import every_plan, random_case
from tests.support.crowded import crowded_town

STEPS = {"k": [1, 2, 3], "budget": [2, 4.5, 8], "close": [1, 2, 3], "move": [0, 1, 2]}


def best_sum(stages, best):
    """Each stage gives the objective of each set of changes. One with no plan is left out."""
    sums = {frozenset(): 0.0}
    for plans in filter(None, stages):
        kept = {it: [sums[old] for old in sums if old <= it] for it in plans}
        sums = {it: plans[it] + best(earlier) for it, earlier in kept.items() if earlier}
    return best(sums.values(), default=None) if any(stages) else None


def changes(result):
    return frozenset([*result.sites["id"], *result.closed["id"]])


def check(instance, query, over, stages, best):
    own = [best(plans.values(), default=None) for plans in stages]
    query = query | ({"at_most": False} if over == "k" else {})
    plain = mo.curve(instance, threads=1, **query | {over: STEPS[over]})
    assert [it["objective"] for it in plain.rows("points")] == [near(it) for it in own]
    assert (plain.over, plain.objective) == (over, None)

    curve = mo.curve(instance, nested=True, threads=1, **query | {over: STEPS[over]})
    total, points = best_sum(stages, best), curve.rows("points")
    assert (curve.objective, curve.bound, curve.cut_short) == (near(total), near(total), None)
    assert [it["own_best"] for it in points] == [near(it) for it in own]
    if total is None:
        assert {it["status"] for it in points} == {"infeasible"}
        return
    assert curve.gap <= 1e-6
    made = []
    for point, result, plans in zip(points, curve.results.values(), stages, strict=True):
        if plans:
            made.append(changes(result))
            assert point["objective"] == near(plans[made[-1]])
            assert point["bound"] == near(point["own_best"])
            assert point["loss"] == near(abs(point["own_best"] - point["objective"]))
    assert all(this <= then for this, then in itertools.pairwise(made))
    assert sum(it["objective"] or 0 for it in points) == near(total)


@pytest.mark.seeds(range(3))
@pytest.mark.parametrize("over", STEPS)
@pytest.mark.parametrize("goal", network.GOALS)
def test_stages_in_a_town_agree_with_enumeration(goal, over, seed):
    instance, question = network.make_town(2000 + 4 * seed + [*STEPS].index(over), goal)
    query = question.query
    if over == "k" and goal == "fewest":
        over = "budget"
    if over in ("k", "budget"):
        query = {key: it for key, it in query.items() if key not in ("k", "max_k")}
        query |= {"max_k": network.CANDIDATES} if over == "budget" else {}
    else:
        query = {key: it for key, it in query.items() if key not in ("require", "exclude", "move")}
    today, stages = {network.IDS[it] for it in network.TODAY}, []
    for step in STEPS[over]:
        plans, _ = network.enumerated(replace(question, query=query | {over: step}))
        names = (frozenset(today ^ {network.IDS[it] for it in sites}) for sites in plans)
        stages.append({it: plan[0] for it, plan in zip(names, plans.values(), strict=True)})
    check(instance, query, over, stages, max if goal == "coverage" else min)


@pytest.mark.seeds(range(12))
@pytest.mark.parametrize("over", ["k", "budget"])
def test_stages_among_values_agree_with_enumeration(over, seed):
    instance, query = random_case(seed)
    if over == "k":
        query = {key: it for key, it in query.items() if key not in ("k", "max_k")}
    stages = [every_plan(instance, **query | {over: step}) for step in STEPS[over]]
    check(instance, query, over, stages, max)


def compromise():
    """Alone, one site is best at 1 and two at 2 and 3. The best sum opens 4 and then 5."""
    values = [[5, 5], [9, 0], [0, 9], [8.9, 1], [1, 8.8]]
    return mo.Instance.from_matrix(values, cost=[1e6] * 5)


def test_the_best_sum_may_share_no_site_with_any_stages_own_best():
    curve = mo.curve(compromise(), budget=[1e6, 2e6], nested=True)
    assert [set(it) for it in curve.points["sites"]] == [{"4"}, {"3", "4"}]
    assert curve.objective == curve.bound == pytest.approx(27.8)
    assert list(curve.points["loss"]) == pytest.approx([0.1, 0.1])
    assert list(curve.results) == [1_000_000, 2_000_000]
    assert "proved to be the best" in curve._repr_html_()


def test_a_stop_leaves_nested_plans_and_a_true_bound():
    stop = threading.Event()

    def stop_when_nesting(progress):
        if progress.stage.startswith("nesting"):
            stop.set()

    curve = mo.curve(compromise(), [1, 2], nested=True, stop=stop, progress=stop_when_nesting)
    first, second = map(set, curve.points["sites"])
    assert first < second and curve.cut_short == "stop"
    assert curve.objective < 27.8 <= curve.bound and curve.gap > 0


def test_stages_that_cannot_be_nested_say_so():
    nan = np.nan
    values = [[1, 1], [2, nan], [nan, 2]]
    town = mo.Instance.from_matrix(values, xy=[[0, 0], [-80, 0], [80, 0]])
    curve = mo.curve(town, [1, 2], nested=True, serve_all=True, min_spacing=100)
    assert list(curve.points["own_best"]) == [2, 4] and curve.objective is None
    assert all("keep the sites" in it for it in curve.points["reason"])


def test_a_curve_starts_from_todays_network():
    town = mo.Instance.from_travel([[1, 9], [9, 1], [4, 4]], existing=[True, False, False])
    points = mo.curve(town, range(3), goal="median").points
    assert points[["k", "objective"]].to_numpy().tolist() == [[0, 10], [1, 2], [2, 2]]


def test_two_lists_are_refused():
    with pytest.raises(mo.InputError, match="over k or over budget"):
        mo.curve(compromise(), [1, 2], budget=[1, 2])


@pytest.mark.parametrize("budgets", ["1e6,2e6", "1000000-2e6:1e6", "2000000, 1000000.0"])
def test_the_command_takes_budgets(budgets, tmp_path, capsys):
    path = tmp_path / "town.json"
    sites = [{"id": "a", "cost": 1e6, "budget": "own"}, {"id": "b", "cost": 1e6, "budget": "own"}]
    values = [{"site": it, "customer": it, "value": 1} for it in "ab"]
    path.write_text(json.dumps({"format": 1, "sites": sites, "values": values}))
    picture = tmp_path / "curve.png"
    arguments = ["curve", str(path), "--nested", "--json", "--out", str(picture), "--budget"]
    assert main([*arguments, budgets]) == 0
    curve = json.loads(capsys.readouterr().out)
    assert (curve["objective"], curve["gap"]) == (3, 0) and picture.exists()
    assert [it["budget"] for it in curve["sites"]] == [1_000_000, 2_000_000, 2_000_000]


def test_a_budget_with_its_thousands_parted_is_not_a_list(capsys):
    with pytest.raises(SystemExit):
        main(["curve", "town.json", "--budget", "1,000,000"])
    assert "a comma parts two values" in capsys.readouterr().err


@pytest.mark.parametrize("call", ["curve", "explain", "alternatives"])
def test_a_plan_comes_before_a_slow_before(call, monkeypatch):
    town, stop = crowded_town("points", facilities=2, capacity=330), threading.Event()
    first_plan = plan_first._first_plan

    def too_slow(*_):
        raise Stopped

    def then_stop(*arguments):
        plan = first_plan(*arguments)
        stop.set()
        return plan

    monkeypatch.setattr(plan_first, "with_before", too_slow)
    monkeypatch.setattr(plan_first, "_first_plan", then_stop)
    asked = {"sites": town.data.sites.ids[0]} if call == "explain" else {}
    answer = getattr(mo, call)(town, k=3, goal="coverage", within=300, stop=stop, **asked)
    result = answer.result if call == "explain" else answer.results[3 if call == "curve" else 0]
    assert len(result.sites) == 3 and answer.cut_short == "stop" and answer.before is None


@pytest.mark.parametrize(
    "query",
    [
        {"goal": "coverage", "within": 450, "by": "side", "floor": 0.25},
        {"goal": "median", "quota": {"side": [None, 2]}},
        {"goal": "market", "outside": 300},
        {"goal": "median", "whole": True},
    ],
    ids=lambda query: [*query][-1],
)
@pytest.mark.seeds(range(2))
def test_nesting_takes_any_allocation_and_any_limit(query, seed):
    random = np.random.default_rng(seed)

    def places(size, **more):
        x, y = random.uniform(0, 1000, (2, size))
        return pd.DataFrame({"x": x, "y": y, "side": ["a", "b"] * (size // 2), **more})

    ids = [*"uvwxyz"]
    points = places(12, count=random.integers(1, 9, 12))
    capacity = {"capacity": 17} if "whole" in query else {}
    town = mo.Instance(points=points, sites=places(6, id=ids, **capacity))
    stages = [{}, {}, {}]
    for size, plans in enumerate(stages, 1):
        for sites in itertools.combinations(ids, size):
            if (result := mo.solve(town, size, require=sites, threads=1, **query)).has_plan:
                plans[frozenset(sites)] = result.objective
    check(town, query, "k", stages, min if query["goal"] == "median" else max)


def test_a_curve_of_market_share_says_where_it_meets_a_target():
    town = mo.Instance.from_travel([[1, 1], [1, 1], [1, 1]], existing=[True, False, False])
    curve = mo.curve(town, goal="market", min_travel=1, target=0.6)
    assert list(curve.points["market_share"]) == pytest.approx([1 / 2, 2 / 3])
    assert "target of 60% first at 2 sites" in curve.warnings[-1]
    table = mo.compare(list(curve.results.values())).plans
    assert list(table["market_share"]) == list(curve.points["market_share"])
    assert table["is_comparable"][1] and "newly_served" not in table  # nobody is assigned
