"""`budget` and `min_spacing` as users meet them."""

import json
from itertools import combinations

import highspy
import numpy as np
import pytest

import mitlp_opt as mo
from mitlp_opt.cli.main import main

NAMES = "abcd"


def street(costs=(0.1, 0.2, 0.3, 5), **query):
    """Four sites 100 m apart, worth 1 to 4, each with a customer of its own."""
    sites = [{"id": name, "x": 100 * i, "y": 0, "cost": costs[i]} for i, name in enumerate(NAMES)]
    values = [{"site": name, "customer": name, "value": i + 1} for i, name in enumerate(NAMES)]
    return mo.Instance(sites=sites, values=values, query=query)


def opened(result):
    return "".join(sorted(result.sites["id"]))


@pytest.mark.parametrize("method", ["exact", "mip", "local-search"])
@pytest.mark.parametrize(
    ("query", "sites"),
    [
        ({"k": 2, "budget": 0.3}, "ab"),  # though 0.1 + 0.2 is above 0.3 in binary
        ({"budget": 0.6}, "abc"),
        ({"budget": 0.05}, ""),
        ({"max_k": 1, "budget": 1}, "c"),
        ({"k": 2, "min_spacing": 100}, "cd"),
        ({"k": 2, "min_spacing": 100.01}, "bd"),
        ({"k": 2, "min_spacing": 150, "budget": 1}, "ac"),
        ({"max_k": 4, "min_spacing": 150, "require": ["c"]}, "ac"),
    ],
)
def test_the_best_legal_choice_is_made(method, query, sites):
    assert opened(mo.solve(street(), method=method, **query)) == sites


@pytest.mark.parametrize("method", ["exact", "mip"])
@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"k": 2, "min_spacing": 150, "require": ["b", "c"]}, "'b' and 'c' are 100 m apart"),
        ({"max_k": 2, "budget": 4, "require": ["d"]}, "the required sites cost 5, and it is 4"),
        ({"k": 3, "budget": 0.5}, "cheapest choice of 3 sites costs at least 0.6"),
        ({"k": 2, "min_spacing": 1000}, "room for at most 1 site 1,000 m apart"),
        ({"k": 3, "min_spacing": 101}, "min_spacing cannot hold: no choice of 3 sites keeps"),
        ({"k": 2, "min_spacing": 250, "budget": 1}, "budget and min_spacing cannot hold together"),
        ({"budget": 5.6, "min_spacing": 150, "serve_all": True}, "serve_all and budget and min_"),
    ],
)
def test_infeasibility_names_its_cause(method, query, cause):
    result = mo.solve(street(), method=method, **query)
    assert result.status == "infeasible" and cause in result.reason


def test_a_result_gives_the_constraints_and_the_cost():
    result = mo.solve(street(budget=1, min_spacing=150), 2).to_dict()
    assert (result["budget"], result["min_spacing"]) == (1, 150)
    assert result["cost"] == pytest.approx(0.4)
    assert [site["cost"] for site in result["sites"]] == [0.3, 0.1]


def test_the_instances_own_limits_can_be_lifted():
    instance = street(budget=1, min_spacing=150)
    assert opened(mo.solve(instance, 2, budget=np.inf, min_spacing=0)) == "cd"


def test_a_blank_cost_is_never_taken_as_free():
    instance = street(costs=(1, None, 1, 1))
    with pytest.raises(mo.InputError, match="'cost' is blank for 1 site: b"):
        mo.solve(instance, 2, budget=2)
    assert opened(mo.solve(instance, 2, budget=2, exclude=["b"])) == "cd"


def test_each_needs_its_column(fig1):
    with pytest.raises(mo.InputError, match="column `cost`"):
        mo.solve(fig1, budget=1)
    with pytest.raises(mo.InputError, match="needs the sites' positions"):
        mo.solve(mo.Instance.from_matrix([[1]]), 1, min_spacing=1)


@pytest.mark.parametrize("method", ["kmedoids", "forest", "forest-exact"])
@pytest.mark.parametrize("rule", ["budget", "min_spacing"])
def test_the_papers_methods_refuse(method, rule):
    with pytest.raises(mo.InputError, match=f"cannot honour `{rule}`"):
        mo.solve(street(), 1, method=method, **{rule: 1})


def test_a_plan_of_ones_own_is_held_to_the_same_rules():
    assert mo.score(street(), ["a", "c"], min_spacing=150).bound == pytest.approx(6)
    with pytest.raises(mo.InputError, match="'c' and 'd' are 100 m apart"):
        mo.score(street(), ["c", "d"], min_spacing=150)


@pytest.mark.parametrize("name", ["model.lp", "model.mps"])
def test_an_exported_model_has_the_rules(tmp_path, name):
    mo.export(street(), tmp_path / name, 2, budget=1, min_spacing=150)
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.readModel(str(tmp_path / name))
    highs.run()
    # An MPS file minimises minus the objective.
    assert highs.getInfo().objective_function_value == pytest.approx(4 if "lp" in name else -4)


def test_the_command_takes_both(fig1_path, capsys):
    assert main(["solve", str(fig1_path), "--min-spacing", "1001", "--json"]) == 0
    first, second = json.loads(capsys.readouterr().out)["sites"]
    assert np.hypot(first["x"] - second["x"], first["y"] - second["y"]) >= 1001
    assert main(["solve", str(fig1_path), "--budget", "-1"]) == 2


@pytest.mark.parametrize("method", ["exact", "mip"])
@pytest.mark.parametrize("goal", ["center", "median"])
def test_costs_of_millions_that_differ_by_cents_are_told_apart(goal, method):
    for seed in range(12):
        random = np.random.default_rng(seed)
        travel, cents = random.integers(1, 60, (7, 9)), random.integers(0, 3, 7)
        spare = np.sort(cents)[:3].sum() + seed % 2
        fitting = [it for it in map(list, combinations(range(7), 3)) if cents[it].sum() <= spare]
        of_travel = np.max if goal == "center" else np.sum
        best = min(of_travel(travel[it].min(axis=0)) for it in fitting)
        instance = mo.Instance.from_travel(travel, cost=1e7 + cents / 100)
        result = mo.solve(instance, 3, goal=goal, budget=3e7 + spare / 100, method=method)
        assert (result.status, result.objective) == ("optimal", best), seed
