"""The goal `market` against enumeration, and its bound and table against their definitions."""

import itertools
import threading

import numpy as np
import pandas as pd
import pytest

import mitlp_opt as mo
from mitlp_opt.core.control import Control
from mitlp_opt.demand.build import build_problem
from mitlp_opt.instance.query import Query
from mitlp_opt.methods.market import method, relaxation, table
from mitlp_opt.methods.market.plans import Plans
from tests.support.markets import random_town


def agrees(town, **keywords):
    result, best = mo.solve(town.instance(), threads=1, **town.query, **keywords), town.best()
    if best is None:
        assert result.status == "infeasible"
        return result
    assert result.status == "optimal"
    near = 1e-6 * abs(best - result.before) + 1e-10 * best if result.unit == "people" else 0
    assert abs(result.objective - best) <= near and abs(result.bound - best) <= near
    opened = town.opened_by(result)
    assert result.served == pytest.approx(town.won(opened), rel=1e-9, abs=0)
    assert sorted(opened) in (sorted(it) for _, it in town.plans())
    return result


@pytest.mark.seeds(range(200))
def test_the_optimum_is_that_of_enumeration(seed):
    agrees(random_town(seed))


@pytest.mark.seeds(range(200, 240))
def test_the_tree_alone_finds_it(seed, monkeypatch):
    """So no good first plan can hide a false bound."""
    monkeypatch.setattr(Plans, "begin", lambda *_: None)
    monkeypatch.setattr(relaxation.Relaxation, "dive", lambda *_: None)
    monkeypatch.setattr(relaxation.Relaxation, "round", lambda *_: None)
    monkeypatch.setattr(relaxation, "_FEW_CELLS", 0)
    monkeypatch.setattr(relaxation, "_SPARE_SITES", 0)
    agrees(random_town(seed, sites=11))


@pytest.mark.seeds(range(240, 270))
def test_a_bound_on_gathered_customers_holds_for_the_true_ones(seed, monkeypatch):
    monkeypatch.setattr(table, "MOST_CELLS", 400)
    agrees(random_town(seed, sites=7, customers=150))


@pytest.mark.seeds(range(300, 312))
def test_a_finer_table_of_a_few_sites_bounds_them_all(seed, monkeypatch):
    """Its first sites are the worst, and nothing is left to branching."""
    town = random_town(seed, sites=16, customers=300, with_rules=False)
    town.query |= {"k": 3, "require": ["s00"] * (seed % 2)}
    best, gaps, sharpen = town.best(), [], method.Search._sharpen
    monkeypatch.setattr(table, "MOST_CELLS", 1200)
    monkeypatch.setattr(Plans, "improve", lambda *_: None)
    monkeypatch.setattr(method.Tree, "steps", lambda _: iter(()))
    for step in (lambda *_: None, lambda search, core: sharpen(search, core[:3])):
        monkeypatch.setattr(method.Search, "_sharpen", step)
        result = mo.solve(town.instance(), threads=1, **town.query)
        gaps.append(result.bound - best)
    assert -1e-9 * best <= gaps[1] <= gaps[0]


def scattered():
    random = np.random.default_rng(0)
    tables = {
        name: pd.DataFrame(random.uniform(0, 10_000, (size, 2)), columns=["x", "y"])
        for name, size in (("points", 3000), ("sites", 300), ("facilities", 30))
    }
    return mo.Instance(**tables)


def test_the_bound_on_gathered_customers_tightens(monkeypatch):
    instance, query = scattered(), {"goal": "market", "within": 1500, "gap": 0.01}
    whole = mo.solve(instance, 4, **query)
    monkeypatch.setattr(table, "MOST_CELLS", 45_000)
    monkeypatch.setattr(method.Tree, "steps", lambda _: iter(()))
    sharp = mo.solve(instance, 4, **query)
    monkeypatch.setattr(method.Search, "_sharpen", lambda *_: None)
    assert sharp.gap <= 0.01 < mo.solve(instance, 4, **query).gap
    assert sharp.bound >= whole.objective * (1 - 1e-12)


def test_a_first_plan_for_a_target_is_small_and_outlasts_a_stop(monkeypatch):
    """Though the gathered customers overstate it, and only some sites have been measured."""
    instance, stop = scattered(), threading.Event()
    monkeypatch.setattr(table, "MOST_CELLS", 20_000)
    load, calls = table.Table.load, itertools.count()

    def interrupted(held, sites, control):
        if next(calls) == 2:
            stop.set()
        load(held, sites[:100], control)

    monkeypatch.setattr(table.Table, "load", interrupted)
    monkeypatch.setattr(method.TrialControl, "remaining", 1.0)
    result = mo.solve(instance, goal="market", target=0.3, stop=stop)
    assert result.cut_short == "stop" and result.market_share >= 0.3 and result.objective <= 13


@pytest.mark.seeds(range(270, 290))
def test_local_search_keeps_the_rules_and_comes_close(seed):
    town = random_town(seed)
    result, best = mo.solve(town.instance(), method="local-search", **town.query), town.best()
    assert result.has_plan == (best is not None) and result.bound is None
    if best is not None:
        assert sorted(town.opened_by(result)) in (sorted(it) for _, it in town.plans())
        assert result.objective == pytest.approx(best, rel=0.02, abs=result.unit == "sites")


@pytest.mark.seeds(range(6))
def test_the_tables_gains_are_those_of_their_formula(seed):
    town, random = random_town(seed, customers=100, with_rules=False), np.random.default_rng(seed)
    problem = build_problem(town.instance().data, Query(**town.query), Control())
    held, sites = table.Table.of(problem, Control()), problem.candidates
    held.load(sites, Control())
    rest, root = held.beside(sites[:2]), random.random(len(held.weight))
    worth, _ = held.worths(sites[2:], rest, root, Control())

    people, utility, r = problem.counts, town.utilities(), root[:100]
    stand = np.logaddexp.reduce(utility[[0, 1, *town.today, -1]]).clip(-1e300)
    ours = town.chances([0, 1, *town.today])[:-1][town.is_ours].sum(axis=0)
    v = np.exp((utility[2:9] - stand).clip(max=50))
    gain = np.where(v / (1 + v) < r, (1 - r) ** 2 * v, v / (1 + v) - r**2)
    assert worth == pytest.approx(gain @ (people * (1 - ours)), abs=1e-9 * people.sum())
    assert held.base + rest.value == pytest.approx(people @ ours)


def test_pulls_that_differ_by_200_orders_of_magnitude_lose_nothing():
    """Both candidates win next to nothing, and one of them twice as much as the other."""
    travel = np.log([[1e200, 1e250], [5e199, 1e250], [1, 1]])
    instance = mo.Instance.from_travel(travel, existing=[False, False, True])
    result = mo.solve(instance, 1, goal="market", decay="exponential", beta=1)
    assert result.status == "optimal" and list(result.sites["id"]) == ["2"]
    assert result.objective == pytest.approx(2e-200, rel=1e-9, abs=0)
    # All pulls may also be far below the smallest number, since only their ratios count.
    far = mo.Instance.from_travel(5000 + np.log([[3], [1], [1]]), existing=[False, False, True])
    assert mo.solve(far, 2, goal="market", decay="exponential", beta=1).served == pytest.approx(
        4 / 7
    )


@pytest.mark.seeds(range(8))
def test_a_steep_decay_gives_the_plan_of_nearest_wins(seed):
    random = np.random.default_rng(seed)
    travel, counts = random.permutation(12 * 50).reshape(12, 50), random.integers(1, 1000, 50)
    instance = mo.Instance.from_travel(travel, counts=counts, existing=np.arange(12) >= 9)
    result = mo.solve(instance, 3, goal="market", decay="exponential", beta=50)
    wins = travel[:9] < travel[9:].min(axis=0)
    best = max(counts @ wins[[*it]].any(axis=0) for it in itertools.combinations(range(9), 3))
    assert counts @ wins[result.sites["id"].astype(int) - 1].any(axis=0) == best
    assert result.objective == pytest.approx(best)


@pytest.mark.parametrize("beta", [1, 1e6, 1e12])
def test_sites_that_are_equally_near_divide_by_their_attractions_however_steep_the_decay(beta):
    points = pd.DataFrame({"x": [0], "y": [0], "count": [60]})
    stores = pd.DataFrame({"id": ["a", "b", "c"], "x": 777.7, "y": 0, "attraction": [1, 2, 3]})
    instance = mo.Instance(points=points, sites=stores[:2], facilities=stores[2:])
    result = mo.solve(instance, 2, goal="market", decay="exponential", beta=beta)
    assert list(result.sites["served"]) == pytest.approx([20, 10], rel=1e-12)


def test_straight_lines_give_what_their_matrix_does():
    town, random = random_town(3, with_rules=False), np.random.default_rng(0)
    homes = pd.DataFrame(random.uniform(0, 3000, (40, 2)), columns=["x", "y"])
    places = pd.concat([town.sites, town.facilities])[["x", "y"]].to_numpy()
    town.travel = np.linalg.norm(places[:, None] - homes.to_numpy(), axis=2)
    town.query = {"goal": "market", "k": 3, "within": 1500}
    points = homes.assign(count=town.counts)
    instance = mo.Instance(points=points, sites=town.sites, facilities=town.facilities)
    result = mo.solve(instance, **town.query)
    town.query["min_travel"] = 100
    assert result.objective == pytest.approx(town.best())


def test_a_stop_while_travel_is_measured_leaves_a_plan_and_a_true_bound(monkeypatch):
    town, stop = random_town(1, sites=60, with_rules=False), threading.Event()
    town.query["k"] = 2
    monkeypatch.setattr(method, "_SHARE_BEFORE_A_PLAN", -1)

    def follow(progress):
        if progress.objective is not None and progress.stage == "measuring travel":
            stop.set()

    result = mo.solve(town.instance(), **town.query, stop=stop, progress=follow)
    assert result.cut_short == "stop" and result.objective <= town.best() * (1 + 1e-9)
    assert result.bound == pytest.approx(town.counts.sum())  # most sites were never seen
