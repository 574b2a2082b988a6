import pytest

import mitlp_opt as mo
from tests.planning.what_ifs.cases import every_plan, random_case


def test_the_worked_example(fig1):
    curve = mo.curve(fig1)
    points = curve.points
    objectives = [6.541392, 10.146021, 10.257132, 10.312688]
    assert points["objective"].tolist() == pytest.approx(objectives)
    assert points["gain"].cumsum().tolist() == pytest.approx(objectives)
    assert points["opened"].tolist() == [["l2"], ["l4"], ["l3"], ["l1"]]
    assert points["served"].tolist() == [4, 6, 6, 6] and set(points["status"]) == {"optimal"}
    assert len(curve.sites) == 10 and set(curve.results[2].sites["id"]) == {"l2", "l4"}


@pytest.mark.parametrize("seed", range(15))
def test_each_point_is_the_optimum_under_every_constraint(seed):
    instance, query = random_case(seed)
    size = "k" if query.pop("k", None) else "max_k"
    query.pop("max_k", None)
    curve = mo.curve(instance, [4, 1, 2], at_most=size == "max_k", **query)
    assert curve.points["k"].tolist() == [1, 2, 4]
    for point in curve.rows("points"):
        plans = every_plan(instance, **query, **{size: point["k"]})
        assert point["status"] == ("optimal" if plans else "infeasible")
        if plans:
            assert point["objective"] == pytest.approx(max(plans.values()))
            assert point["objective"] == pytest.approx(plans[frozenset(point["sites"])])


def test_gain_is_for_each_added_site(fig1):
    first, second = mo.curve(fig1, [2, 4]).rows("points")
    assert first["gain"] is None and second["gain"] == pytest.approx(1 / 12)


def test_sizes_that_cannot_be_are_left_out(fig1):
    curve = mo.curve(fig1, range(1, 7), require=["l1", "l3"])
    assert list(curve.results) == [2, 3, 4] and "k = 1, 5, 6" in curve.warnings[0]


@pytest.mark.parametrize("k", [[], [0], [2.5], "1-3", [9], range(10**9)])
def test_bad_sizes(fig1, k):
    with pytest.raises(mo.InputError, match="k"):
        mo.curve(fig1, k)
