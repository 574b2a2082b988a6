"""No what-if assigns as if there were no bays."""

import itertools
import json

import pytest

import mitlp_opt as mo
from tests.support.bay_towns import check_by_counting, period_of, random_tables, town

QUERIES = [
    {},
    {"goal": "coverage", "within": 1000},
    {"goal": "coverage", "within": 1500, "decay": "linear"},
    {"goal": "fewest", "within": 1500, "target": 0.4},
]


def case(seed):
    query = QUERIES[seed % len(QUERIES)]
    category, tables = random_tables(seed)
    size = {} if query.get("goal") == "fewest" else {"k": 2}
    return town(category, **tables), tables, query, size


@pytest.mark.parametrize("seed", range(4))
def test_a_curve_over_bays_agrees_with_solve(seed):
    instance, tables, query, size = case(seed)
    curve = mo.curve(instance, total_bays=[4, 1, 2], **size, **query)
    assert curve.over == "total_bays" and list(curve.results) == [1, 2, 4]
    for point in curve.rows("points"):
        alone = mo.solve(instance, total_bays=point["total_bays"], **size, **query)
        assert (point["status"], point["objective"]) == (
            alone.status,
            pytest.approx(alone.objective),
        )
        if alone.has_plan:
            result = curve.results[point["total_bays"]]
            check_by_counting(result, period_of(result, tables))
            hours = curve.turned_away.query(f"total_bays == {point['total_bays']}")
            assert point["turned_away"] == pytest.approx(hours["count"].sum())
            assert point["first_come"] == result.first_come


@pytest.mark.parametrize("seed", range(3))
def test_alternatives_and_forcing_agree_with_scoring_every_choice(seed):
    instance, tables, query, _ = case(seed)
    plans = {
        pair: mo.solve(instance, 2, require=pair, **query).objective
        for pair in itertools.combinations("abcde", 2)
    }
    ranked = sorted(plans.values(), reverse=True)
    others = mo.alternatives(instance, 2, plans=3, differ=1, radius=0, **query)
    assert others.plans["objective"].tolist() == pytest.approx(ranked[:3])
    answer = mo.explain(instance, ["a", "b"], 2, **query)
    for row in answer.rows("sites"):
        forced = max(it for pair, it in plans.items() if (row["id"] in pair) != row["is_open"])
        assert row["forcing_cost"] == pytest.approx(ranked[0] - forced, abs=1e-6)
        assert "first come, first served" in row["summary"]
    for result in (*others.results, *answer.forced.values()):
        check_by_counting(result, period_of(result, tables))
    assert json.dumps(answer.to_dict(), allow_nan=False)


def crowd(**category):
    """Three come at 08:00 and one at 21:45, each for half an hour."""
    points = {"id": ["early", "late"], "node": 0, "count": [3, 1], "depart": ["08:00", "21:45"]}
    sites = {"id": ["a", "b"], "node": [0, 1]}
    return town({"bays": 1, "stay_mean": 30, "stay_sd": 0} | category, points=points, sites=sites)


def test_a_site_that_no_plan_can_open_is_seated_alone_under_its_bays():
    answer = mo.explain(crowd(), "b", 1, goal="coverage", within=900, require=["a"])
    (row,) = answer.rows("sites")
    assert (row["basis"], row["in_reach"], row["served"]) == ("alone", 4, 2)


def test_a_curve_has_one_axis():
    with pytest.raises(mo.InputError, match="over k or over total_bays"):
        mo.curve(crowd(), [1, 2], total_bays=[1, 2], goal="coverage", within=900)


def test_check_counts_the_visits_that_opening_hours_rule_out():
    audit = mo.check(crowd(open="07:00-22:00"), 1, goal="coverage", within=900)
    names = "people", "days", "visits", "visits_lost", "shut_out"
    assert [audit.bays[name] for name in names] == [4, 1, 8, 2, 1]
    assert "rule out 2 of 8 possible visits" in " ".join(audit.summary["bays"])


def test_check_counts_a_customer_on_each_of_their_dates():
    category, tables = random_tables(4)
    audit = mo.check(town(category, **tables), 2)
    result = mo.solve(town(category, **tables), 2)
    assert (audit.bays["people"], audit.bays["days"]) == (result.customers, result.days)
