"""Every goal in every format, with demand as trips, points or a table of travel."""

import json

import pytest

import mitlp_opt as mo
from mitlp_opt.results.verdict import verdict
from tests.results.towns import EAST, NORTH, UTM, fig1_with, high_street

GOALS = [
    {"goal": "coverage", "within": 1000, "k": 1, "decay": "linear", "share": 0.3},
    {"goal": "median", "k": 1},
    {"goal": "center", "k": 1},
    {"goal": "fewest", "within": 1600},
    {"goal": "median", "k": 1, "within": 1},  # with no plan
]


def travel_table(are_placed=True):
    def listed(*ids):
        places = [{"x": EAST + 900 * i, "y": NORTH + 50 * len(ids)} for i in range(len(ids))]
        return [{"id": it} | (at if are_placed else {}) for it, at in zip(ids, places, strict=True)]

    travel = [
        {"site": site, "customer": who, "travel": 10 + 900 * abs(i - j)}
        for i, site in enumerate(["old", "a", "b"])
        for j, who in enumerate("uvwx")
    ]
    sites = [it | {"existing": it["id"] == "old"} for it in listed("old", "a", "b")]
    customers = [it | {"count": 6} for it in listed(*"uvwx")]
    return mo.Instance(travel=travel, sites=sites, customers=customers, crs=UTM)


def trips():
    return fig1_with(on_earth=True, query=None)


@pytest.mark.parametrize("make", [trips, lambda: high_street(query=None), travel_table])
def test_each_goal_is_drawn_and_has_shapes(tmp_path, make):
    instance = make()
    for query in GOALS:
        result = mo.solve(instance, **query)
        for personal in (False, True):
            result.write(tmp_path / "a.html", personal=personal)
        if result.has_plan:
            texts = " ".join(it.get_text() for it in result.to_figure().texts)
            for output in ((tmp_path / "a.html").read_text("utf-8"), texts, result._repr_html_()):
                assert result.headline in output and "scores" not in output
        for table in ("sites", "existing", "assignments", "unserved"):
            result.write(tmp_path / "a.geojson", table)
            features = json.loads((tmp_path / "a.geojson").read_text())["features"]
            assert len(features) == len(result.rows(table))
            assert all(it["geometry"] for it in features)


def test_points_are_joined_to_their_sites_and_the_unserved_stand_at_home():
    pytest.importorskip("geopandas")
    result = mo.solve(high_street([(2, 9, "08:00"), (6, 7, "08:00")]), within=600, exclude=["10"])
    (line,) = result.to_geodataframe("assignments").to_crs(UTM).geometry
    (home,) = result.to_geodataframe("unserved").to_crs(UTM).geometry
    (clinic,) = result.to_geodataframe("existing").to_crs(UTM).geometry
    assert [round(x) - EAST for x, _ in line.coords] == [1000, 1500]
    assert (round(home.x) - EAST, round(clinic.x) - EAST) == (3000, 0)
    with pytest.raises(mo.InputError, match="table of hours"):
        result.to_geodataframe("turned_away")


def test_a_table_without_positions_has_a_report_but_no_shapes(tmp_path):
    result = mo.solve(travel_table(are_placed=False), 1, goal="center")
    result.write(tmp_path / "a.html")
    assert "cuts the worst travel from 2,710 to 910" in (tmp_path / "a.html").read_text("utf-8")
    with pytest.raises(mo.InputError, match="no place on a map"):
        result.write(tmp_path / "a.geojson", "unserved")


def test_what_is_left_to_gain_is_in_the_goals_unit():
    def said(query, site):
        return ". ".join(verdict(mo.score(high_street(query=query), [site])._summary())[1:])

    covering = said({"goal": "coverage", "within": 400}, "10")
    assert covering.startswith("Not proved") and "than 30 people" in covering
    # Site 10 leaves 30 people 1,000 m and 7 people 2,500 m away, and site 3 only the 7, 1,500 m.
    assert "more than 481 metres a person" in said({"goal": "median"}, "10")
    assert "more than 1,000 metres" in said({"goal": "center"}, "10")
