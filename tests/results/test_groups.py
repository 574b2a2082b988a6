"""The table `groups`: its figures, where it comes from, and what of it is passed round."""

import json
import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest

import mitlp_opt as mo
from mitlp_opt.cli.main import main

POINTS = pd.DataFrame(
    {
        "id": ["d", "c", "b", "a", "e", "f"],
        "x": [0, 100, 1000, 1300, 3000, 2000],
        "y": 0,
        "count": [10, 30, 20, 20, 40, 8],
        "Parish": ["West", "west ", "Mid", "Mid", "East", None],
    }
)
SITES = pd.DataFrame({"id": ["s", "t"], "x": [1000, 3000], "y": 0})
FACILITIES = pd.DataFrame({"id": ["old"], "x": [0], "y": [0]})
NODES = pd.DataFrame({"id": range(31), "x": 100 * np.arange(31), "y": 0})
ROADS = pd.DataFrame({"from": range(30), "to": range(1, 31)})
ASKED = {"goal": "coverage", "within": 250, "k": 1, "require": ["s"], "by": "parish"}
COLUMNS = ["group", "people", "served", "share", "mean_travel", "worst_travel"]
COLUMNS += [f"{name}_before" for name in COLUMNS[2:]]
EXPECTED = [
    ["East", 40, 0, 0, None, None, 0, 0, None, None],
    ["Mid", 40, 20, 0.5, 0, 0, 0, 0, None, None],
    ["West", 40, 40, 1, 75, 100, 40, 1, 75, 100],
    [None, 8, 0, 0, None, None, 0, 0, None, None],
]


def lines(points=POINTS, **tables):
    return mo.Instance(points=points, **{"sites": SITES, "facilities": FACILITIES} | tables)


def matrix(_):
    places = pd.concat([SITES, FACILITIES])
    pairs = places.merge(POINTS, how="cross")
    travel = {"site": pairs.id_x, "customer": pairs.id_y, "travel": abs(pairs.x_x - pairs.x_y)}
    customers = POINTS[["id", "count", "Parish"]]
    return mo.Instance(
        travel=pd.DataFrame(travel), customers=customers, facilities=FACILITIES[["id"]]
    )


def imported(folder):
    city = mo.import_city(ROADS, nodes=NODES, points=POINTS, sites=SITES, facilities=FACILITIES)
    return city.write(folder / "city")


def prepared(folder):
    mo.prepare(file := imported(folder))
    return file


FORMS = {
    "lines": lambda _: lines(),
    "roads": lambda _: lines(nodes=NODES, roads=ROADS),
    "matrix": matrix,
    "imported": imported,
    "prepared": prepared,
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_instance_gives_the_same_groups(form, tmp_path):
    rows = mo.solve(FORMS[form](tmp_path), **ASKED).rows("groups")
    assert rows == [pytest.approx(dict(zip(COLUMNS, row, strict=True))) for row in EXPECTED]


@pytest.mark.parametrize(
    ("goal", "limit"),
    [
        *product(["coverage", "median", "center", "fewest", "cost"], [{}, {"capacity": 50}]),
        ("coverage", {"bays": 30}),
    ],
)
def test_the_groups_add_up_to_the_result(goal, limit):
    points = POINTS.assign(depart="09:00", stay=30) if "bays" in limit else POINTS
    sites = SITES.assign(cost=1, **{name: 3 * most for name, most in limit.items()})
    town = lines(points, sites=sites, facilities=FACILITIES.assign(**limit), model={"speed": 30})
    result = mo.solve(town, goal=goal, within=2500, max_k=2, by="Parish")
    groups, rows = result.groups, result.assignments
    assert groups["people"].sum() == result.customers
    assert groups["served"].sum() == result.served
    assert groups["served_before"].sum() == result.served_before
    assert groups["worst_travel"].max() == result.worst_travel
    west = rows[rows["customer"].isin(["c", "d"])]
    assert groups["mean_travel"][2] == pytest.approx(np.average(west.travel, weights=west["count"]))


def test_groups_of_a_value_instance_have_no_travel():
    values = pd.DataFrame({"site": "s", "customer": ["a", "c"], "value": 1})
    town = mo.Instance(values=values, customers=POINTS[["id", "count", "Parish"]])
    groups = mo.solve(town, 1, by="parish").groups
    assert groups["served"].tolist() == [0, 20, 30, 0] and groups["mean_travel"].isna().all()


def test_numbered_groups_are_in_order_and_a_share_scales_them():
    points = POINTS.assign(ward=[10, 10, 2, 2, 1, 1])
    groups = mo.solve(lines(points), **ASKED | {"by": "ward", "share": 0.1}).groups
    assert groups["group"].tolist() == ["1", "2", "10"]
    assert groups["people"].tolist() == [4.8, 4, 4]


def test_an_unknown_column_is_refused_with_those_that_exist():
    with pytest.raises(mo.InputError, match=r"no column 'parsh'.*Parish"):
        mo.solve(lines(), **ASKED | {"by": "parsh"})
    with pytest.raises(mo.InputError, match="gathers in squares keep none"):
        mo.solve(lines(cell=500), **ASKED)


def test_what_is_passed_round_shows_no_single_person():
    points = POINTS.assign(count=[1, 50, 2, 20, 60, 8], Parish=["Ann Lee", "W", "M", "M", "E", "F"])
    result = mo.solve(lines(points), **ASKED)
    assert "Ann Lee" in result.groups["group"].tolist()
    for each in (result, pickle.loads(pickle.dumps(result))):
        assert "Ann Lee" not in each._repr_html_() and "(2 small groups)" in each._repr_html_()
    shared = {row["group"]: row for row in result._summary().groups}
    assert shared["(2 small groups)"]["people"] == 9
    assert shared["M"]["served"] == 2 and shared["M"]["mean_travel"] is None
    assert result._summary(personal=True).groups == result.rows("groups")


def test_the_command_prints_and_writes_the_groups(tmp_path, capsys):
    out, table = tmp_path / "plan.json", tmp_path / "groups.csv"
    words = [
        "--goal",
        "coverage",
        "--within",
        "250",
        "-k",
        "1",
        "--require",
        "s",
        "--by",
        "parish",
        "-q",
    ]
    files = ["--out", str(out), "--table", "groups", str(table)]
    assert main(["solve", str(imported(tmp_path)), *words, *files]) == 0
    printed = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["Mid", "40", "20", "50%", "0%", "0", "-", "0", "-"] in printed
    assert pd.read_csv(table).columns.tolist() == COLUMNS
    stored = json.loads(out.read_text())
    assert stored["by"] == "parish" and stored["groups"][1]["share"] == 0.5
