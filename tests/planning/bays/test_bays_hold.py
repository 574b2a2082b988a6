"""No plan from any method has more present than its bays."""

import numpy as np
import pandas as pd
import pytest

import mitlp_opt as mo
from tests.support.bay_towns import check_by_counting, period_of, random_tables, town

GOALS = [
    {},
    {"goal": "coverage", "within": 1000},
    {"goal": "coverage", "within": 1500, "decay": "linear"},
    {"goal": "median"},
]
BLIND = ["kmedoids", "forest", "forest-exact", "netclus", "exact-total"]


def first_sites(view):
    return range(view.k)


def asked(seed):
    goal = GOALS[seed % len(GOALS)]
    category, tables = random_tables(seed, points=bool(goal) and seed % 3 == 0)
    if goal.get("goal") == "median" and "max_bays" in category:
        category["max_bays"] = 8
    return category, tables, goal | {"days": 2}


@pytest.mark.seeds(range(20))
def test_exact_keeps_to_bays_and_limits(seed):
    category, tables, query = asked(seed)
    query |= [{"k": 2}, {"total_bays": 4}, {"budget": 6}, {"k": 2, "total_bays": 5}, {"max_k": 4}][
        seed % 5
    ]
    result = mo.solve(town(category, **tables), **query)
    assert result.status == "optimal" or (result.status, result.goal) == ("infeasible", "median")
    if result.has_plan:
        check_by_counting(result, period_of(result, tables))
        assert (
            result.drawn
            or result.decay == "linear"
            or result.goal == "paper"
            or (result.first_come <= result.served + 1e-9)
        )


@pytest.mark.parametrize("seed", range(100, 106))
def test_every_other_method_is_seated_and_stays_under_the_bound(seed):
    category, tables, query = asked(4 * seed + seed % 3)
    tables.pop("facilities", None)
    city = town(category, **tables)
    best = mo.solve(city, 2, **query)
    others = [mo.solve(city, 2, method=it, **query) for it in ("local-search", *BLIND, first_sites)]
    for result in (*others, mo.score(city, ["a", "b"], **query)):
        check_by_counting(result, period_of(result, tables))
        assert result.objective <= best.bound + 1e-9
    assert others[-1].objective == pytest.approx(result.objective)


@pytest.mark.parametrize("seed", range(200, 206))
def test_neither_the_order_of_rows_nor_the_seed_changes_the_problem(seed):
    category, tables, query = asked(4 * seed + seed % 3)
    shuffled = {
        name: pd.DataFrame(it).sample(frac=1, random_state=0) for name, it in tables.items()
    }
    one = mo.solve(town(category, **tables), 2, **query)
    other = mo.solve(town(category, **shuffled), 2, seed=5, **query)
    assert other.objective == pytest.approx(one.objective) and other.customers == one.customers


@pytest.mark.parametrize("seed", range(300, 310))
def test_center_and_fewest_keep_to_bays(seed):
    category, tables = random_tables(seed, points=seed % 3 == 0)
    category = {"stay_mean": 6, "min_bays": 1, "max_bays": 4}
    city = town(category, **tables)
    query = (
        {"goal": "fewest", "within": 1500, "target": 0.8}
        if seed % 2
        else {"goal": "center", "k": 3}
    )
    best = mo.solve(city, days=2, **query)
    assert best.status in ("optimal", "infeasible")
    for method in ("exact", "local-search", "exact-total"):
        if (result := mo.solve(city, days=2, method=method, **query)).has_plan:
            check_by_counting(result, period_of(result, tables))
            assert result.objective >= best.objective
            assert result.served >= query.get("target", 1) * result.customers - 1e-9
            assert seed % 2 or result.objective == result.worst_travel
    if best.has_plan and len(best.sites):
        query.pop("k", None)
        assert mo.score(city, list(best.sites["id"]), days=2, **query).objective == best.objective


def plain_first_come(visits, bays):
    """`visits` holds, for each person in turn, their (travel, site, arrival, stay) at each site."""
    taken, served = {site: np.zeros(1440, int) for site in bays}, dict.fromkeys(bays, 0)
    for choices in visits:
        for _, site, arrival, stay in sorted(choices):
            minutes = np.arange(arrival, arrival + stay) % 1440
            if taken[site][minutes].max() < bays[site]:
                taken[site][minutes] += 1
                served[site] += 1
                break
    return served


@pytest.mark.seeds(range(12))
def test_first_come_agrees_with_a_plain_replay(seed):
    random, size = np.random.default_rng(seed), 40
    travel = random.integers(0, 7, (4, size))
    depart, stay = (1425 + random.integers(0, 30, size)) % 1440, random.integers(1, 15, size)
    counts, ids = random.integers(1, 3, size), [f"c{i:02}" for i in range(size)]
    bays = dict(zip("bdca", random.integers(1, 4, 4).tolist(), strict=True))
    pairs = [(s, c, travel[i, j]) for i, s in enumerate(bays) for j, c in enumerate(ids)]
    times = [f"{at // 60}:{at % 60:02}" for at in depart]
    instance = mo.Instance(
        travel=pd.DataFrame(pairs, columns=["site", "customer", "travel"]),
        customers=pd.DataFrame({"id": ids, "count": counts, "depart": times, "stay": stay}),
        sites=pd.DataFrame({"id": [*bays], "bays": [*bays.values()], "existing": [0, 0, 0, 1]}),
        model={"measure": "minutes"},
    )
    result = mo.solve(instance, 3, goal="coverage", within=4, method="local-search")
    visits = [
        [(t, s, depart[j] + t, stay[j]) for s, t in zip(bays, travel[:, j], strict=True) if t <= 4]
        for j in np.argsort(depart, kind="stable")
        for _ in range(counts[j])
    ]
    found = {it["id"]: it["first_come"] for it in result.rows("sites") + result.rows("existing")}
    assert found == plain_first_come(visits, bays)


@pytest.mark.seeds(range(400, 406))
def test_the_plain_mip_agrees(seed):
    category, tables, query = asked(seed)
    if seed % 6 in (2, 3):
        category = {"stay_mean": 6, "min_bays": 1, "max_bays": 4}
        query = (
            {"goal": "center"} if seed % 2 else {"goal": "fewest", "within": 1500, "target": 0.8}
        )
    city, query = town(category, **tables), query | {"max_k": 3, "total_bays": 9, "days": 1}
    exact, plain = (mo.solve(city, method=method, **query) for method in ("exact", "mip"))
    assert plain.status == exact.status and plain.objective == pytest.approx(exact.objective)
    if plain.has_plan:
        check_by_counting(plain, period_of(plain, tables))
