"""Questions with bays whose answers can be worked out by hand."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import mitlp_opt as mo
from mitlp_opt.methods.bays.method import search_bays
from tests.support.bay_towns import check_by_counting, town

ONE_BAY = {"bays": 1, "stay_mean": 60, "stay_sd": 0}
SITE = {"id": ["a"], "node": [0]}
COVER = {"goal": "coverage", "within": 500}


def at_the_site(category=ONE_BAY, sites=SITE, facilities=None, **points):
    """Points that are no distance from the site at node 0."""
    size = max(len(it) for it in points.values())
    ids = {"id": [f"p{i:03}" for i in range(size)], "node": 0}
    tables = {} if facilities is None else {"facilities": facilities}
    return town(category, sites=sites, points=ids | points, **tables)


def commuters(category=ONE_BAY, **trips):
    return town(category, sites=SITE, trips={"customer": "u", "from": 0, "to": 1} | trips)


@pytest.mark.parametrize(
    ("departs", "served"),
    [
        (["08:00", "09:00"], 2),
        (["08:00", "08:59:59"], 1),
        (["23:30", "00:29"], 1),
        (["23:30", "00:30"], 2),
        (["2024-05-01 23:30", "2024-05-01 00:29"], 2),
        (["2024-05-01 23:30", "2024-05-02 00:29"], 0.5),
        (["2024-05-01 08:00", "2024-05-04 08:00"], 1),
    ],
)
@pytest.mark.parametrize("query", [{}, COVER], ids=["paper", "coverage"])
def test_a_bay_is_free_again_as_a_stay_ends(departs, served, query):
    result = mo.solve(commuters(customer=["u", "v"], depart=departs), 1, **query)
    assert (result.served, result.first_come, result.status) == (served, served, "optimal")
    assert set(result.unserved["reason"]) <= {"no free bay"}


@pytest.mark.parametrize("query", [{}, COVER], ids=["paper", "coverage"])
def test_a_customer_is_demand_on_each_date(query):
    departs = ["2024-05-03 07:00", "2024-05-01 09:00", "2024-05-01 18:00"]
    result = mo.solve(commuters(customer=["u"] * 3, depart=departs), 1, **query)
    assert (result.days, result.customers, result.served) == (2, 1, 1)
    rows = result.assignments[["customer", "count", "arrival", "stay"]].to_numpy().tolist()
    assert rows == [["u", 1, 540, 60], ["u", 1, 2880 + 420, 60]]


def test_a_group_arrives_together_unless_it_has_a_window():
    group = {"count": [6], "depart": ["08:00"]}
    assert mo.solve(at_the_site(**group), 1, **COVER).served == 1
    result = mo.solve(at_the_site(window=[360], **group), 1, **COVER)
    assert list(result.assignments["arrival"]) == [480 + 60 * i for i in range(6)]


def test_points_with_no_time_take_turns_over_the_opening_hours():
    result = mo.solve(at_the_site(ONE_BAY | {"open": "22:00-08:00"}, count=[1] * 10), 1, **COVER)
    assert sorted(result.assignments["arrival"]) == [*range(0, 480, 60), 1320, 1380]


def test_a_visit_must_fit_inside_the_opening_hours():
    departs = ["06:59", "07:00", "21:00", "21:01"]
    category = {"stay_mean": 60, "stay_sd": 0, "open": "07:00-22:00"}
    result = mo.solve(at_the_site(category, depart=departs), 1, **COVER)
    assert list(result.assignments["customer"]) == ["p001", "p002"]
    assert result.rows("sites")[0]["bays"] is None


def test_foresight_beats_first_come_and_the_turned_away_have_their_hour():
    city = at_the_site(depart=["08:00", "09:10", "10:10"], stay=[240, 30, 30])
    result = mo.solve(city, 1, **COVER)
    assert (result.served, result.first_come) == (2, 1)
    assert {it["hour"]: it["count"] for it in result.rows("turned_away") if it["count"]} == {
        9: 1,
        10: 1,
    }
    assert result.headline.startswith(
        "serves 1 of 3 people first come, first served; at best it covers 2 people"
    )


def test_days_are_drawn_from_the_demands_own_seed():
    city = at_the_site(ONE_BAY | {"bays": 2}, count=[3] * 50)
    one, same, other = (
        mo.solve(city, 1, share=0.21, **COVER, **more)
        for more in ({}, {"seed": 3}, {"demand_seed": 1})
    )
    check_by_counting(one, 7 * 1440)
    assert (one.drawn, one.days) == (True, 7) and abs(one.customers - 31.5) <= 0.5
    assert one.objective == same.objective and one.first_come == same.first_come
    assert set(one.assignments["arrival"]).isdisjoint(other.assignments["arrival"])
    assert set(one.assignments["arrival"] // 1440) == set(range(7))
    assert one.turned_away["arriving"].sum() == pytest.approx(one.first_come_customers)
    assert not mo.solve(city, 1, share=1 / 3, **COVER).drawn


@pytest.mark.parametrize(
    ("limit", "added"),
    [({"total_bays": 1}, (None, 1)), ({"total_bays": 4}, (2, 2)), ({"budget": 25}, (None, 2))],
)
def test_bays_are_added_where_they_serve(limit, added):
    category = {"min_bays": 2, "max_bays": 9, "bay_cost": 10, "stay_mean": 60}
    facilities = {"id": ["old"], "node": [0], "ports": [1], "max_bays": [3]}
    city = at_the_site(
        category, SITE | {"cost": [50]}, count=[8], depart=["08:00"], facilities=facilities
    )
    result = mo.solve(city, **COVER, **limit)
    new = next((it["added_bays"] for it in result.rows("sites")), None)
    assert (result.before, result.before_bound, result.status) == (1, 1, "optimal")
    assert result.gain == result.added_bays == sum(filter(None, added))
    assert (new is None) == (added[0] is None)
    assert result.cost == (20 if "budget" in limit else None)


def test_an_unproved_before_widens_the_gap_and_the_gain(monkeypatch):
    def loosely(*arguments):
        outcome = search_bays(*arguments)
        return replace(outcome, bound=outcome.bound + 1)

    monkeypatch.setattr("mitlp_opt.methods.bays.dispatch.solve_bays", loosely)
    sites, old = {"id": ["a", "b"], "node": 0, "bays": [2, 5]}, {"id": ["old"], "node": [0]}
    result = mo.score(at_the_site(ONE_BAY, sites, old, count=[9], depart=["08:00"]), ["a"], **COVER)
    assert (result.before, result.before_bound, result.objective, result.bound) == (1, 2, 3, 6)
    assert (
        result.gap == 3 / 4
        and "at best (3, against 1) it gains from 1 to 2 people" in result.headline
    )
    assert any("may be overstated" in warning for warning in result.warnings)


def test_no_bay_stands_idle_beyond_the_fewest():
    category = {"min_bays": 2, "max_bays": 9, "stay_mean": 60}
    for count, bays in ((1, 2), (5, 5)):
        result = mo.solve(at_the_site(category, count=[count], depart=["08:00"]), 1, **COVER)
        assert result.sites[["bays", "peak"]].to_numpy().tolist() == [[bays, count]]


@pytest.mark.parametrize(("more", "served"), [({"hours": 2}, 2), ({"capacity": 3}, 3), ({}, 24)])
def test_a_capacity_holds_beside_bays(more, served):
    result = mo.solve(at_the_site(ONE_BAY | more, count=[24]), 1, **COVER)
    assert result.served == result.first_come == served
    assert set(result.unserved["reason"]) <= {"sites full"}


def test_a_built_in_capacity_does_not_hold_beside_bays():
    city = town(
        {},
        sites=SITE | {"bays": [40]},
        trips={"customer": ["u"], "from": 0, "to": 1, "depart": "8:00", "count": 40},
    )
    assert mo.solve(city, 1, category="BSP").served == 40


def test_what_cannot_be_answered_is_refused():
    city = commuters(depart=["08:00"])
    with pytest.raises(mo.InputError, match="cannot be combined with bays"):
        mo.solve(city.with_model(peers="served"), 1)
    with pytest.raises(mo.InputError, match="`total_bays` needs sites with bays"):
        mo.solve(city, category="VCS", total_bays=3)
    with pytest.raises(mo.InputError, match="needs stay_mean"):
        mo.solve(at_the_site({"bays": 1}, count=[1]), 1, **COVER)
    with pytest.raises(mo.InputError, match="at most 20,000,000 people"):
        mo.solve(at_the_site(count=[10**9]), 1, **COVER)
    assert mo.solve(city, 1, total_bays=0).reason.startswith("total_bays cannot hold")


def test_a_goal_that_needs_everyone_names_who_finds_no_bay():
    city = at_the_site(depart=["08:00", "08:30"])
    for result in (mo.solve(city, 1, goal="median"), mo.score(city, ["a"], goal="median")):
        assert result.status == "infeasible" and list(result.unserved["reason"]) == ["no free bay"]


@pytest.fixture(scope="module")
def rush():
    """Five pass `crowd` at once, and three pass `steady` in turn."""
    departs = ["08:00"] * 5 + ["08:00", "10:00", "12:00"]
    trips = {
        "customer": range(8),
        "from": [0] * 5 + [15] * 3,
        "to": [1] * 5 + [14] * 3,
        "depart": departs,
    }
    sites = {"id": ["crowd", "steady"], "node": [0, 15]}
    return town(ONE_BAY, sites=sites, trips=trips, model={"reach": 100})


def test_gap_and_study_measure_what_planning_by_totals_loses(rush):
    methods = ["exact", "exact-total", "kmedoids"]
    spec = {"instances": [rush], "k": [1], "methods": methods}
    with ThreadPoolExecutor(1) as pool:
        study = mo.study(spec, executor=pool)
    for rows in (mo.gap(rush, 1).rows, study.rows):
        rows = rows.set_index("method").loc[methods]
        assert list(rows["first_come"]) == [3, 1, 1]
        assert np.allclose(rows["gap"], [0, 2 / 3, 2 / 3])


def test_a_saved_forest_is_seated_and_knows_its_bays(rush, tmp_path):
    mo.build_forest(rush).save(tmp_path / "saved.forest")
    result = mo.query_forest(tmp_path / "saved.forest", rush, 1)
    assert (list(result.sites["id"]), result.served) == (["crowd"], 1)
    result.write(tmp_path / "plan.json")
    assert json.loads((tmp_path / "plan.json").read_text())["first_come"] == 1
