import math

import pytest

import mitlp_opt as mo
from tests.planning.what_ifs.cases import every_plan, random_case
from tests.support.served import PlainServed


@pytest.mark.parametrize("seed", range(25))
def test_the_plain_ranking_equals_enumeration(seed):
    instance, query = random_case(seed)
    plans = every_plan(instance, **query)
    answer = mo.alternatives(instance, plans=8, differ=1, radius=0, **query)
    rows = answer.rows("plans")
    best = sorted(plans.values(), reverse=True)[:8]
    assert [row["objective"] for row in rows] == pytest.approx(best)
    assert [plans[frozenset(row["sites"])] for row in rows] == pytest.approx(best)
    assert len({frozenset(row["sites"]) for row in rows}) == len(rows)
    assert all(row["status"] == "optimal" for row in rows)
    assert answer.is_exhausted == (len(plans) < 8) and (answer.reason is None) == bool(plans)


@pytest.mark.parametrize("gap", [1e-6, 0.2])
@pytest.mark.parametrize("seed", range(20))
def test_each_plan_is_the_best_of_those_that_differ_and_its_bound_holds(seed, gap):
    instance, query = random_case(seed)
    differ, radius = [(1, 300), (2, 0), (2, 200), (1, 150)][seed % 4]
    xy = dict(zip(instance.data.sites.ids, instance.data.sites.xy, strict=True))

    def differs(plan, earlier):
        gone = [all(math.dist(xy[old], xy[new]) > radius for new in plan) for old in earlier]
        return sum(gone) >= differ

    answer = mo.alternatives(instance, plans=4, differ=differ, radius=radius, gap=gap, **query)
    left = every_plan(instance, **query)
    for row in answer.rows("plans"):
        assert row["objective"] <= left[frozenset(row["sites"])] + 1e-9
        assert row["bound"] >= max(left.values()) - 1e-9 and row["gap"] <= gap
        left = {plan: value for plan, value in left.items() if differs(plan, row["sites"])}
    assert len(answer.results) == 4 or (answer.is_exhausted and not left)


def test_served_peers():
    case = PlainServed(5, sites=4, customers=5)
    bonus = case.problem().bonus
    pairs = [[a, b] for a in range(4) for b in range(a)]
    values = [max(case.best_by_served(it).values()) + bonus[it].sum() for it in pairs]
    answer = mo.alternatives(case.instance, 2, category="VCS", plans=9, radius=0)
    assert answer.plans["objective"].tolist() == pytest.approx(sorted(values, reverse=True))


def test_by_default_a_neighbouring_node_is_no_alternative():
    city = mo.generate("small", nodes=300, roads=400, customers=60, sites=300, seed=1).instance()
    answer = mo.alternatives(city, 1, plans=3)
    spots = answer.sites[list(city.data.sites.position)].to_numpy()
    metres = city.data.sites.plane.metres(spots, city.data.sites.plane.given_crs)
    assert min(math.dist(metres[i], metres[i - 1]) for i in range(3)) > answer.radius == 500
    assert answer.rule.endswith("counts as given up only if none opens within 500 m.")


def test_a_whole_result_is_held_against_the_overall_bound(fig1):
    answer = mo.alternatives(fig1, plans=2)
    assert answer.plans["status"].tolist() == ["optimal", "optimal"]
    assert [result.status for result in answer.results] == ["optimal", "feasible"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"plans": 0}, "plans must be at least 1"),
        ({"differ": 3}, "at most 2 sites"),
        ({"radius": -1}, "radius must be at least 0"),
        ({"radius": 5}, "needs the sites' positions"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(mo.InputError, match=message):
        mo.alternatives(mo.Instance.from_matrix([[1], [2], [3]]), 2, **options)
