"""k = 0, `close` and `move` on seeded towns, against enumeration: on roads, matrices and lines."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

import mitlp_opt as mo
from tests.planning.goals.test_goals_against_enumeration import (
    CUSTOMERS,
    NODES,
    make_points,
    make_roads,
    make_trips,
    near,
)
from tests.support.goals import Question, random_query

GOALS = ("coverage", "median", "center", "fewest", "cost")
CANDIDATES, FACILITIES = 4, 4
SITES = CANDIDATES + FACILITIES
IDS = [f"s{i}" for i in range(CANDIDATES)] + [f"f{FACILITIES - i}" for i in range(FACILITIES)]
TODAY = tuple(range(CANDIDATES, SITES))


def make_town(seed, goal):
    """In the question every site is a candidate, so that any of them can be left closed."""
    random = np.random.default_rng([seed, GOALS.index(goal), 23])
    xy, roads, distance = make_roads(random, "metres")
    counts, day = random.integers(1, 5, CUSTOMERS) / random.choice([1, 1, 4]), None
    nodes = random.choice(NODES - 1, SITES, replace=False)
    cost = random.integers(1, 6, SITES) * (np.arange(SITES) < CANDIDATES)
    is_limited = random.random(SITES) < random.choice([0, 0, 0.5, 1])
    capacity = np.where(is_limited, random.integers(4, 16, SITES), np.inf)
    form = random.choice(["points", "trips", "matrix", "lines"])
    on_roads = form in ("points", "trips")
    places = [
        {"id": name, "capacity": capacity[i] if is_limited[i] else None}
        | ({"node": nodes[i]} if on_roads else dict(zip("xy", xy[nodes[i]], strict=True)))
        | ({"cost": cost[i]} if i < CANDIDATES else {"category": "clinic"})
        for i, name in enumerate(IDS)
    ]
    tables = {"sites": places[:CANDIDATES], "facilities": places[CANDIDATES:]}
    if form == "lines":
        homes = random.integers(0, 2000, (CUSTOMERS, 2))
        points = [{"x": x, "y": y, "count": it} for (x, y), it in zip(homes, counts, strict=True)]
        instance = mo.Instance(points=points, **tables)
        travel = np.linalg.norm(xy[nodes, None] - homes, axis=2)
    elif form == "matrix":
        travel = random.integers(1, random.choice([5, 100]), (SITES, CUSTOMERS)).astype(float)
        pairs = [
            {"site": IDS[site], "customer": f"c{customer}", "travel": it}
            for (site, customer), it in np.ndenumerate(travel)
        ]
        customers = [{"id": f"c{i}", "count": count} for i, count in enumerate(counts)]
        instance = mo.Instance(travel=pairs, customers=customers, **tables)
    else:
        if form == "points":
            demand, travel, counts, day = make_points(random, distance, counts, False)
        else:
            demand, travel, counts, day = make_trips(random, distance, counts)
        junctions = [{"id": node, "x": x, "y": y} for node, (x, y) in enumerate(xy)]
        instance = mo.Instance(nodes=junctions, roads=roads, length_unit="m", **tables, **demand)
        travel = travel[nodes]
    question = Question(travel, counts, capacity, IDS, xy[nodes], cost, day=day)
    question.query = network_query(random, goal, question)
    return instance, question


def network_query(random, goal, question):
    query = random_query(random, goal, replace(question, site_ids=IDS[:CANDIDATES]))
    kind = random.choice(
        ["assess", "close", "move", "both", "exclude"], p=[0.1, 0.3, 0.3, 0.2, 0.1]
    )
    query.pop("existing", None)
    if kind == "assess" or (kind != "exclude" and random.random() < 0.6):
        query = {key: it for key, it in query.items() if key not in ("k", "max_k")}
        if kind in ("assess", "close"):
            query.pop("require", None)
    query |= {"k": 0} if kind == "assess" else {}
    query |= {"close": int(random.integers(1, 3))} if kind in ("close", "both") else {}
    query |= {"move": int(random.integers(1, 4))} if kind in ("move", "both") else {}
    for key, name in zip(
        ("require", "exclude"), random.permutation(IDS[CANDIDATES:]), strict=False
    ):
        if kind == key or (kind != "assess" and random.random() < 0.2):
            query[key] = [*query.get(key, ()), str(name)]
    return query


def choices(question):
    """Each permitted set of open sites, with how many facilities it moves and sites it adds."""
    query = question.query
    excluded, moves = set(query.get("exclude", ())), query.get("move", 0)
    close = query.get("close", max(0, len(excluded & {*IDS[CANDIDATES:]}) - moves))
    most = query.get("k", query.get("max_k", SITES if question.goal in ("fewest", "cost") else 0))
    for size in range(1, SITES + 1):
        for sites in itertools.combinations(range(SITES), size):
            new, names = [it for it in sites if it < CANDIDATES], {IDS[it] for it in sites}
            moved = FACILITIES - close - (size - len(new))
            apart = [math.dist(*question.xy[[a, b]]) for a, b in itertools.combinations(new, 2)]
            if (
                0 <= moved <= moves
                and query.get("k", 0) <= len(new) - moved <= most
                and names >= set(query.get("require", ()))
                and not names & excluded
                and question.cost[new].sum() <= query.get("budget", math.inf)
                and min(apart, default=math.inf) >= query.get("min_spacing", 0)
            ):
                yield sites, moved, len(new) - moved


def enumerated(question):
    """The objective, the moves and the added sites of each feasible choice, and the optimum."""
    plans = {}
    for sites, moved, added in choices(question):
        if (objective := question.answer(sites, shortest=False).objective) is not None:
            plans[sites] = added if question.goal == "fewest" else objective, moved, added
    best = max if question.goal == "coverage" else min
    return plans, best((it[0] for it in plans.values()), default=None)


def open_sites(result):
    return tuple(sorted(map(IDS.index, [*result.sites["id"], *result.existing["id"]])))


@pytest.mark.seeds(range(10))
@pytest.mark.parametrize("goal", GOALS)
def test_a_change_to_the_network_agrees_with_enumeration(goal, seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr("mitlp_opt.methods.only_existing._FEWEST_CANDIDATES", 0)
    instance, question = make_town(seed, goal)
    query, (plans, best) = question.query, enumerated(question)
    result = mo.solve(instance, threads=1, **query)
    assert result.status == ("infeasible" if best is None else "optimal")
    assert result.objective == near(best)
    if goal != "fewest":
        assert result.before == near(question.answer(TODAY, shortest=False).objective)
    if best is None:
        return
    sites = open_sites(result)
    assert plans[sites][0] == near(best) and result.bound == near(best)
    assert set(result.closed["id"]) == {IDS[it] for it in TODAY if it not in sites}
    if query.get("move"):
        tied = (it[1:] for it in plans.values() if it[0] == pytest.approx(best, rel=1e-10))
        assert plans[sites][1:] == min(tied)

    whole = question.answer(sites, shortest=False).objective
    for row in result.rows("sites") + result.rows("existing"):
        site = IDS.index(row["id"])
        rest = [it for it in sites if it != site]
        if not rest:
            continue
        loss = question.answer(rest, shortest=False).objective
        if loss is not None:
            loss = (whole - loss) * (1 if goal == "coverage" else -1)
            loss = -(site < CANDIDATES) if goal == "fewest" else loss
        assert row["loss"] == near(loss)


@pytest.mark.seeds(range(3))
@pytest.mark.parametrize("goal", GOALS)
def test_every_way_to_choose_takes_closures_and_moves(goal, seed):
    instance, question = make_town(1000 + seed, goal)
    query, (plans, best) = question.query, enumerated(question)
    assert mo.solve(instance, method="mip", threads=1, **query).objective == near(best)
    if (found := mo.solve(instance, method="local-search", threads=1, **query)).has_plan:
        assert plans[open_sites(found)][0] == near(found.objective)
    if best is None:
        return
    sites = list(plans)[seed % len(plans)]
    names = [IDS[it] for it in sites]
    own = mo.solve(instance, method=lambda view: {*names} & {*view.site_ids}, threads=1, **query)
    assert (own.objective, own.bound) == (near(plans[sites][0]), near(best))
    if sites != TODAY:
        new, closed = names[: sum(it < CANDIDATES for it in sites)], {*IDS[CANDIDATES:]} - {*names}
        query = {key: it for key, it in query.items() if key not in ("k", "max_k")}
        scored = mo.score(instance, new, closed=closed, threads=1, **query)
        assert open_sites(scored) == sites and scored.objective == near(plans[sites][0])


@pytest.mark.seeds(range(6))
@pytest.mark.parametrize("goal", ["coverage", "median", "center", "cost"])
def test_a_large_move_that_opens_first_has_the_same_optimum(goal, seed, monkeypatch):
    monkeypatch.setattr("mitlp_opt.methods.moves._MANY_PAIRS", 0)
    towns = (make_town(2000 + 50 * seed + step, goal) for step in itertools.count())
    instance, question = next(it for it in towns if "move" in it[1].query)
    plans, best = enumerated(question)
    result = mo.solve(instance, threads=1, **question.query)
    assert (result.objective, result.bound) == (near(best), near(best))
    if best is not None:
        tied = (it[1:] for it in plans.values() if it[0] == pytest.approx(best, rel=1e-10))
        assert plans[open_sites(result)][1:] == min(tied)


@pytest.mark.seeds(range(6))
@pytest.mark.parametrize("goal", ["median", "center", "cost"])
def test_the_two_nearest_sites_give_the_same_assessment(goal, seed, monkeypatch):
    towns = (make_town(3000 + 50 * seed + step, goal) for step in itertools.count())
    instance, _ = next(it for it in towns if np.isinf(it[1].capacity).all())
    query = {"goal": goal, "k": 2, "require": IDS[:2], "exclude": IDS[-1:][: seed % 2]}
    plain = mo.solve(instance, **query).to_dict()
    for name, value in {"_FEWEST_PAIRS": 0, "_FIRST_SAMPLE": 2, "_GROWTH": 2}.items():
        monkeypatch.setattr(f"mitlp_opt.methods.nearest_two.{name}", value)
    assert mo.solve(instance, **query).to_dict() | {"seconds": 0} == plain | {"seconds": 0}
