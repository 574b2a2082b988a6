"""What a notebook needs: frames, sites by name or position, joins and several plans in a table."""

import json

import numpy as np
import pandas as pd
import pytest

import mitlp_opt as mo
from mitlp_opt.cli.main import main
from tests.sources.importing.maps import grid

POINTS = pd.DataFrame(
    {"x": [0.0, 1000, 2000, 3000], "y": 0.0, "count": [10, 20, 30, 40], "parish": [*"AABB"]}
)
SITES = pd.DataFrame(
    {
        "id": ["s1", "s2", "s3", "s4"],
        "x": [0.0, 1000, 2000, 3000],
        "y": 100.0,
        "name": ["São João", "Mill", "Mill", "s1"],
    }
)
FACILITIES = pd.DataFrame({"id": ["f1", "f2"], "x": [0.0, 2500], "y": 0.0, "name": ["Old", "Far"]})


@pytest.fixture(scope="module")
def town():
    facilities = FACILITIES.assign(category="clinic")
    return mo.Instance(points=POINTS, sites=SITES, facilities=facilities, query={"goal": "median"})


@pytest.mark.parametrize(
    ("word", "meant"),
    [("sa\u0303o  JOÃO", "s1"), ("s1", "s1"), ((1900, 300), "s3"), (np.array([990.0, 0]), "s2")],
)
def test_a_site_is_required_by_name_or_position(town, word, meant):
    result = mo.solve(town, 1, require=[word])
    assert list(result.sites["id"]) == list(result.require) == [meant]
    curve = mo.curve(town, [1], query=mo.Query(goal="median", require=[word]))
    assert curve.points["sites"][0] == [meant]


@pytest.mark.parametrize(
    ("word", "closed"), [("far", ["f2"]), ((2510, 0), ["f2"]), ((2600, 0), [])]
)
def test_a_facility_closes_by_its_name_or_its_own_position(town, word, closed):
    assert list(mo.solve(town, 1, exclude=[word]).closed["id"]) == closed


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("mill", "2 sites are named 'mill'.* s2, s3"),
        ("Sao Joao", "Did you mean 'São João'"),
        ((1500, 100), "equally near"),
        ((1e6, 0), "no candidate is within 20 km"),
        ((1, 2, 3), "must list site ids"),
    ],
)
def test_a_doubtful_site_is_refused(town, word, message):
    with pytest.raises(mo.InputError, match=message):
        mo.solve(town, 1, require=[word])


def test_the_command_takes_names_and_positions(tmp_path, capsys):
    POINTS.to_csv(points := tmp_path / "points.csv", index=False)
    SITES.to_csv(sites := tmp_path / "sites.csv", index=False)
    words = ["--goal", "median", "-k", "2", "--require-at", "990", "-5", "--require", "São João"]
    assert main(["solve", str(points), "--candidates", str(sites), "--json", *words]) == 0
    assert json.loads(capsys.readouterr().out)["require"] == ["s2", "s1"]


def test_several_plans_stand_in_one_table(town, tmp_path, capsys):
    plans = {"today": mo.solve(town, 0), "one": mo.solve(town, 1), "shut": mo.solve(town, close=1)}
    answer = mo.compare(plans)
    table = answer.plans.set_index("plan")
    assert list(table["objective"]) == [it.objective for it in plans.values()]
    assert list(table["facilities_closed"]) == [0, 0, 1] and not answer.warnings[1:]
    assert table[["travel_less", "travel_more"]][1:].to_numpy().tolist() == [[20, 0], [0, 30]]
    assert answer.changes["shut"].sites[["change", "id"]].to_numpy().tolist() == [["closed", "f1"]]
    assert list(mo.compare(*plans.values()).plans["plan"]) == [*"ABC"]

    for name, plan in plans.items():
        plan.write(tmp_path / f"{name}.json")
    assert main(["compare", *(str(tmp_path / f"{name}.json") for name in plans)]) == 0
    assert "today.json  one.json  shut.json" in capsys.readouterr().out
    with pytest.raises(mo.InputError, match="at least two"):
        mo.compare(plans["one"])


def test_an_imported_city_is_an_instance_to_any_call():
    points = POINTS.assign(x=POINTS["x"] / 10)
    city = mo.import_city(**grid(5, 5), points=points, goal="median")
    assert mo.solve(city, 2).objective == mo.solve(city.instance(), 2).objective
    assert mo.curve(city, [1, 2]).points["objective"].is_monotonic_decreasing
    assert len(mo.gap(city, 2, methods=["exact"]).rows) == 1


def test_what_knows_only_new_sites_refuses_closures_and_takes_an_excluded_facility(town):
    plan = mo.solve(town, 1, close=1)
    for call in (
        lambda: mo.explain(town, "s1", plan=plan),
        lambda: mo.stability(town, plan=plan),
        lambda: mo.alternatives(town, move=1),
    ):
        with pytest.raises(mo.InputError, match="cannot be combined with"):
            call()
    plan = mo.solve(town, 1, exclude=["Old"])
    assert mo.explain(town, "São João", plan=plan).objective == plan.objective
    assert mo.stability(town, plan=plan, samples=2).solved == 2
    assert mo.explain(town, "s1", 1, close=1).objective == mo.solve(town, 1, close=1).objective


def test_score_and_check_take_names_too(town):
    assert list(mo.score(town, ["São João"], closed=["Far"]).closed["id"]) == ["f2"]
    assert list(mo.score(town, ["s2"], exclude=["Far"]).closed["id"]) == ["f2"]
    assert not [it for it in mo.check(town, 1, require=["São João"]).warnings if "São" in it]


def test_an_instance_gives_back_its_tables(town):
    pd.testing.assert_frame_equal(town.sites, SITES, check_dtype=False)
    pd.testing.assert_frame_equal(town.facilities[[*FACILITIES]], FACILITIES, check_dtype=False)
    pd.testing.assert_frame_equal(town.customers.drop(columns="id"), POINTS, check_dtype=False)
    frame = town.sites
    frame.loc[0, ["id", "x"]] = "changed", 5.0
    assert town.sites.loc[0, ["id", "x"]].tolist() == ["s1", 0]
    bare = mo.Instance.from_matrix([[1, 2]], capacity=3)
    assert bare.sites.to_dict("list") == {"id": ["1"], "capacity": [3]} and bare.facilities.empty


def test_the_frame_of_sites_can_be_given_again():
    sites = SITES.assign(x=SITES["x"] / 10, cost=[1, 2, None, 4], bays=[2, None, 1, 3])
    sites["open"] = ["08:00-17:30", "22:00-06:00", "24/7", None]
    city = mo.Instance(**grid(5, 5), points=POINTS.assign(x=0), sites=sites)
    again = city.with_sites(city.sites)
    pd.testing.assert_frame_equal(again.sites, city.sites)
    np.testing.assert_array_equal(again.data.sites.bays.open, city.data.sites.bays.open)
    assert list(city.sites["open"][:2]) == ["08:00-17:30", "22:00-06:00"]


def test_each_customer_keeps_one_row_in_a_join():
    travel = pd.DataFrame([[1, 9, 99], [3, 2, 99]], index=["old", "new"], columns=[7, 8, 9])
    town = mo.Instance.from_travel(travel, counts=[4, 1, 2], capacity=3, existing=[True, False])
    result = mo.solve(town, 1, goal="coverage", within=10)
    own = pd.DataFrame({"code": [9, 7, 8], "site": "own"})
    people = result.join(own, "code", "assignments")
    assert list(people["served"]) == [0, 4, 1] and list(people["site"]) == ["own"] * 3
    assert list(people["plan_site"][1:]) == ["old", "new"] and pd.isna(people["plan_site"][0])
    assert list(people["travel"][1:]) == [1.5, 2]
    assert people.loc[1, ["site_before", "travel_before"]].tolist() == ["old", 1]


def test_a_row_number_from_zero_is_not_taken_for_an_id(town):
    result = mo.solve(town, 1)
    assert list(result.join(town.customers, table="assignments")["served"]) == [10, 20, 30, 40]
    with pytest.raises(mo.InputError, match="its index is not the ids"):
        result.join(POINTS, table="assignments")
