import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import mitlp_opt as mo
from mitlp_opt.demand.paper.model import OFF_ROUTE
from tests.instance.towns import street
from tests.planning.what_ifs.cases import every_plan, random_case
from tests.support.utilities import PlainModel, instance_of, random_city


def plain_features(model, site, name, group):
    """With served peers, `group` is who is served there; otherwise it is None."""
    alpha, beta, gamma = model.settings["utility_weights"]
    if visit := model.best_visit(site, name):
        return {"on_route": 1 - alpha * visit[0] / (model.longest or 1), "detour_metres": None}
    ways = {it: model.best_visit(site, it) for it in group or model.city["people"] if it != name}
    ways = {it: way or (group and model.least_detour(site, it)) for it, way in ways.items()}
    peers = {it: way[1] for it, way in ways.items() if way}
    metres, arrival = model.least_detour(site, name)
    found = {"detour_metres": metres, "timing": -gamma * model.conflict(name, arrival, peers)}
    weights = model.settings["social_weights"]
    for part, alone in zip(("friends", "taste", "influence"), np.diag(weights), strict=True):
        model.settings["social_weights"] = alone
        found[f"social_{part}"] = beta * model.social(name, peers)
    model.settings["social_weights"] = weights
    return found | {"on_route": 0}


@pytest.mark.parametrize("peers", ["passing", "served"])
@pytest.mark.parametrize("seed", range(5))
def test_features_match_the_plain_model_and_sum_to_the_scorers_figures(seed, peers):
    city = random_city(seed, customers=7)
    city["model"] |= {"peers": peers, "reach": 5000}
    for person in city["people"].values() if peers == "served" else ():
        person["count"] = 1
    nodes = ["n01", "n05", "n09"]
    sites = pd.DataFrame({"id": nodes, "node": nodes, "capacity": 4})
    rivals = pd.DataFrame({"x": [300, 1700], "y": 100, "category": "VCS"})
    instance, model = instance_of(city, sites=sites, facilities=rivals), PlainModel(city)
    answer = mo.explain(instance, nodes, 2, category="VCS")
    assert answer.customers["detour"].any()
    for site in answer.rows("sites"):
        name, forced = site["id"], answer.forced[site["id"]]
        result = answer.result if site["is_open"] else forced
        rows = [row for row in answer.rows("customers") if row["site"] == name]
        group = [row["customer"] for row in rows] if peers == "served" else None
        scored = result.assignments.query("site == @name").set_index("customer")["utility"]
        assert {row["customer"]: row["utility"] for row in rows} == scored.to_dict()
        for row in rows:
            expected = plain_features(model, name, row["customer"], group)
            assert {key: row[key] for key in expected} == pytest.approx(expected)
            total = math.fsum(row[key] for key in ("on_route", *OFF_ROUTE))
            assert total == pytest.approx(row["utility"], abs=1e-13)
        value, change = answer.features.query("site == @name")[["value", "change"]].sum()
        assert value == pytest.approx(result.sites.set_index("id")["value"][name], abs=1e-12)
        assert change == pytest.approx(forced.objective - answer.objective, abs=1e-12)


@pytest.mark.parametrize("gap", [1e-6, 0.3])
@pytest.mark.parametrize("seed", range(15))
def test_the_cost_of_forcing_is_that_of_enumeration_or_a_range_around_it(seed, gap):
    instance, query = random_case(seed)
    plans = every_plan(instance, **query)
    answer = mo.explain(instance, list("1257"), gap=gap, **query)
    assert len(answer.sites) == (4 if plans else 0)
    for site in answer.rows("sites"):
        name = site["id"]
        lifted = {key: None for key in ("require", "exclude") if name in query.get(key, ())}
        assert bool(site["constraint"]) == bool(lifted)
        rivals = every_plan(instance, **query | lifted) if lifted else plans
        values = [value for plan, value in rivals.items() if (name in plan) != site["is_open"]]
        assert bool(site["impossible"]) == (not values)
        if values:
            cost = max(plans.values()) - max(values)
            assert site["forcing_cost_low"] - 1e-9 <= cost <= site["forcing_cost_high"] + 1e-9
            assert site["is_proved"] or gap > 1e-6
            assert not site["is_proved"] or site["forcing_cost"] == pytest.approx(cost, abs=1e-4)
            assert after_moves(answer, name) == seats(answer.forced[name])


def seats(result):
    return Counter({(it["customer"], it["site"]): it["count"] for it in result.rows("assignments")})


def after_moves(answer, site):
    served = seats(answer.result)
    for move in answer.rows("moves"):
        if move["site"] == site:
            served[move["customer"], move["before"]] -= move["count"]
            served[move["customer"], move["after"]] += move["count"]
    return Counter({pair: count for pair, count in served.items() if pair[1] and count})


def test_customers_who_tie_between_sites_stay_where_they_are():
    values = np.ones((4, 40))
    instance = mo.Instance.from_matrix(values, capacity=10, bonus=[0, 3, 2, 1])
    (site,) = mo.explain(instance, "1", 3).rows("sites")
    assert (site["closed"], site["moved"], site["newly_served"]) == (["4"], 10, 0)


def test_the_sentences_on_the_worked_example(fig1):
    answer = mo.explain(fig1, ["l1", "l3"], 3)
    assert "l1 is not in the plan" in answer.summary["l1"]
    assert "Opening it costs 0.05556" in answer.summary["l1"]  # 10.257132 less 10.201577
    assert "opens l1 and closes l3" in answer.summary["l1"] and "proved" in answer.summary["l1"]
    assert "Doing without it costs 0.05556" in answer.summary["l3"]


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ({"exclude": ["a"]}, "because it is excluded"),
        ({"require": ["a"]}, "because it is required"),
        ({"require": ["b"], "min_spacing": 150}, "too close to the required site b (100 m)"),
        ({"min_spacing": 150}, "too close to the plan's site b (100 m)"),
        ({"budget": 5}, "No plan can open it: it costs 6, and the budget is 5."),
        ({"budget": 7}, "It costs 6, and the plan leaves 5 of the budget of 7."),
        ({"require": ["b", "e"]}, "No plan can open it: 3 sites are required, but k is 2"),
    ],
)
def test_the_plain_reason(query, words):
    costs = {"a": (6, 1), "b": (1, 5), "e": (1, 5)}
    sites = [{"id": it, "node": it, "cost": c, "capacity": n} for it, (c, n) in costs.items()]
    instance = street(sites=sites, customers=[{"id": "u", "count": 20}])
    answer = mo.explain(instance, "a", 2, category="VCS", **query)
    assert words in answer.summary["a"] and answer.rows("sites")[0]["served"] == 1


def test_an_excluded_site_of_unknown_cost_cannot_be_forced_under_a_budget():
    sites = [{"id": "a", "node": "a"}, {"id": "b", "node": "b", "cost": 1}]
    answer = mo.explain(street(sites=sites), "a", category="VCS", budget=3, exclude=["a"])
    assert "its cost is blank" in answer.summary["a"] and answer.plan == ("b",)


def test_a_position_means_the_nearest_candidate():
    nodes = [{"id": it, "lon": -74 + i / 1000, "lat": 40.7} for i, it in enumerate("abcde")]
    instance = street(nodes=nodes, crs=None, query={"category": "VCS", "k": 1})
    (site,) = mo.explain(instance, at=[(-73.998, 40.701)]).rows("sites")
    assert site["id"] == "c" and site["metres_away"] == pytest.approx(111, abs=1)
    with pytest.raises(mo.InputError, match="lon and lat, in that order"):
        mo.explain(instance, at=[(40.701, -73.998)])


def test_a_plan_of_ones_own(fig1):
    answer = mo.explain(fig1, "l3", plan=["l1", "l2", "l4"])
    (site,) = answer.rows("sites")
    assert answer.objective == pytest.approx(10.201577) and "not the best" in answer.warnings[0]
    assert site["forcing_cost"] == pytest.approx(0) and site["change"] == pytest.approx(1 / 18)
    earlier = mo.solve(fig1, 1, exclude=["l2"])
    assert "is excluded" in mo.explain(fig1, "l2", plan=earlier).summary["l2"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "at least one site"),
        ({"sites": ["l9"]}, "there is no site 'l9'"),
        ({"sites": [None]}, "sites must list site ids"),
        ({"at": [(1, 2, 3)]}, "a pair of numbers"),
        ({"at": "here"}, "a pair of numbers"),
        ({"sites": "l1", "plan": ["l1"], "k": 2}, "but k is 2"),
        ({"sites": "l1", "plan": ["l1"], "exclude": ["l1"]}, "'l1' is excluded"),
        ({"sites": "l1", "plan": ["l1"], "serve_all": True}, "plan: serve_all cannot hold"),
    ],
)
def test_bad_questions(fig1, options, message):
    with pytest.raises(mo.InputError, match=message):
        mo.explain(fig1, **options)
