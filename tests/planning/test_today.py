"""Today's network as a user meets it: the columns, the headline, the refusals and the manual."""

import re
import shlex
from pathlib import Path

import highspy
import numpy as np
import pandas as pd
import pytest

import mitlp_opt as mo
from mitlp_opt.cli.main import main
from mitlp_opt.problem.problem import relative_gap

PAGE = Path(__file__).parents[2] / "docs" / "today.md"
NEAR = {"goal": "coverage", "within": 300}


def street(capacity=None, sites=(("new", 1000), ("spare", 10)), **more):
    """Homes at 0, 200, 600 and 1,000 m, and facilities at 0, 250 and 600 m."""
    homes = {"id": list("abcd"), "x": [0, 200, 600, 1000], "y": 0, "count": [10, 20, 30, 40]}
    old = {"id": ["west", "middle", "east"], "x": [0, 250, 600], "y": 0, "capacity": capacity}
    return mo.Instance(
        points=pd.DataFrame(homes | {"ward": list("ppqq"), "site": list("1234")}),
        facilities=pd.DataFrame(old | {"owner": ["city", "church", "city"]} | more),
        sites=[{"id": name, "x": x, "y": 0} for name, x in sites],
    )


def test_an_assessment_gives_each_load_and_loss():
    result = mo.solve(street(), 0, goal="median")
    assert (result.status, result.objective, result.before, result.gain) == (
        *("optimal", 17_000, 17_000, 0),
    )
    table = result.existing.set_index("id")
    assert table["loss"].to_dict() == {"west": 2500, "middle": 3000, "east": 24_500}
    assert table["served"].equals(table["served_before"])
    assert result.sites.empty and result.closed.empty and result.worse_off == 0
    assert "network serves everyone with a mean" in result._repr_html_()


@pytest.mark.parametrize("method", ["exact", "local-search", "mip"])
@pytest.mark.parametrize("form", ["matrix", "lines"])
def test_an_instance_needs_no_candidates(form, method):
    instance = mo.Instance.from_travel([[1, 5], [4, 2]], existing=[True, True])
    if form == "lines":
        sites = [{"x": x, "y": 0, "existing": True} for x in (1, 4)]
        instance = mo.Instance(points=[{"x": x, "y": 0} for x in (0, 6)], sites=sites)
    assert mo.solve(instance, 0, goal="median", method=method).objective == 3
    assert mo.solve(instance, goal="median", close=1, method=method).objective == 6
    assert mo.solve(instance, goal="median", move=1, method=method).objective == 3
    with pytest.raises(mo.InputError, match="number of candidate sites is 0"):
        mo.solve(instance, 1, goal="median")


def test_closing_says_who_goes_where_and_who_is_worse_off():
    result = mo.solve(street(), goal="median", close=1)
    assert result.k == 0 and result.gain == -2500
    assert result.closed[["id", "served", "served_before", "owner"]].values.tolist() == [
        ["west", 0, 10, "city"]
    ]
    assert list(result.closed) == list(result.existing)
    rows = result.assignments
    assert rows["site_before"].tolist() == ["west", "middle", "east", "east"]
    assert (rows["travel"] - rows["travel_before"]).tolist() == [250, 0, 0, 0]
    assert rows["ward"].tolist() == list("ppqq") and rows["site"][0] == "middle"
    assert (result.worse_off, result.no_longer_served, result.extra_travel) == (10, 0, 250)
    assert result.headline == (
        "closes 1 facility, and raises the mean travel from 170 to 195 metres, measured in "
        "straight lines. Against today, 10 people travel further, by 250 metres on average"
    )


def test_a_move_counts_those_who_lose_their_service():
    result = mo.solve(street(), move=1, exclude=["east"], **NEAR)
    assert result.sites["id"].tolist() == ["new"] and result.gain == 10
    assert result.assignments["site_before"].isna().tolist() == [False, False, True]
    assert result.headline.startswith("moves 1 facility, and gains 10 people")
    assert result.headline.endswith("30 people are no longer served")


def test_only_the_part_of_a_split_customer_that_goes_further_is_worse_off():
    result = mo.solve(street(capacity=[50, 15, 100]), 0, goal="median", exclude=["middle"])
    assert (result.worse_off, result.extra_travel) == (15, 150)


def test_no_more_move_than_gain_anything():
    result = mo.solve(street(), move=3, **NEAR)
    assert (len(result.closed), result.gain) == (1, 40)
    kept = mo.solve(street(), move=3, exclude=["new"], **NEAR)
    assert kept.closed.empty and kept.headline.startswith("moves no facility")


@pytest.mark.parametrize("name", ["west", "middle"])
def test_a_start_keeps_its_closure_where_another_is_as_good(name):
    earlier = mo.solve(street(), close=1, exclude=[name], **NEAR)
    for start in (earlier, earlier.to_dict()):
        assert mo.solve(street(), close=1, start=start, **NEAR).closed["id"].tolist() == [name]


def test_the_instances_own_k_does_not_come_with_a_closure():
    instance = mo.Instance.from_travel(
        [[1, 5], [4, 2], [0, 0]], existing=[True, True, False], query={"goal": "median", "k": 1}
    )
    assert mo.solve(instance, close=1).sites.empty
    assert mo.solve(instance, 1, close=2).objective == 0


def test_the_gap_is_a_share_of_the_change():
    assert relative_gap(900, 950, baseline=1000) == 0.5
    assert relative_gap(1050, 1100, baseline=1000) == 0.5
    scored = mo.score(street(), closed=["east", "west"], **NEAR)
    assert (scored.before, scored.objective, scored.bound, scored.close) == (60, 30, 30, 2)
    scored = mo.score(street(), closed=["east"], **NEAR)
    assert (scored.objective, scored.bound, scored.gap) == (30, 60, 1)


@pytest.mark.parametrize("goal", [NEAR, {"goal": "median"}, {"goal": "fewest", "within": 300}])
def test_the_exported_model_has_the_same_optimum(goal, tmp_path):
    mo.export(street(), tmp_path / "model.lp", move=1, **goal)
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.readModel(str(tmp_path / "model.lp"))
    highs.run()
    best = mo.solve(street(), move=1, **goal).objective
    assert abs(highs.getObjectiveValue()) == pytest.approx(best)


def with_bays():
    points = [{"x": 0, "y": 0, "depart": "08:00", "stay": 60, "count": 3}]
    old = [{"id": name, "x": 10, "y": 0, "bays": bays} for name, bays in (("one", 1), ("two", 2))]
    return mo.Instance(points=points, facilities=old, sites=[{"x": 5, "y": 0, "bays": 1}])


def test_bays_are_assessed():
    result = mo.solve(with_bays(), 0, **NEAR)
    assert (result.status, result.served, result.first_come_before) == ("optimal", 3, 3)
    assert result.existing.set_index("id")["loss"].to_dict() == {"one": 1, "two": 2}


@pytest.mark.parametrize(
    ("instance", "keywords", "message"),
    [
        (street, {"close": 4}, "close is 4, but the instance has 3 existing facilities"),
        (street, {"close": 3}, "at least 1, since every existing facility closes"),
        (street, {"close": 3, "k": 1, "require": "west"}, "2 existing facilities that may close"),
        (street, {"close": 1, "exclude": ["west", "east"]}, "must close by `exclude`, but close"),
        (street, {"close": 1, "existing": False}, "`close` needs existing facilities"),
        (street, {"k": 0, "existing": False}, "k must be at least 1, since no facility exists"),
        (street, {"close": 1, "require": "new"}, "required, but k is 0"),
        (street, {"close": -1}, "close must be at least 0"),
        (street, {"close": 1, "exclude": "wets"}, "no site 'wets'.*west"),
        (street, {"close": 1, "method": "kmedoids"}, "`kmedoids` cannot honour `close`"),
        (with_bays, {"move": 1}, "`move` cannot be combined with bays"),
        (with_bays, {"k": 1, "exclude": "one"}, "`exclude` of a facility cannot be combined"),
    ],
)
def test_what_cannot_be_asked_is_refused(instance, keywords, message):
    with pytest.raises(mo.InputError, match=message):
        mo.solve(instance(), **NEAR, **keywords)


@pytest.mark.parametrize("keywords", [{"k": 0}, {"close": 1}])
def test_no_site_is_explained_where_none_may_open(keywords):
    with pytest.raises(mo.InputError, match="`explain` cannot be combined with"):
        mo.explain(street(), ["new"], **NEAR, **keywords)


def test_a_change_too_small_to_show_is_said_to_be_so():
    points = [{"x": 1000, "y": 0, "count": 9000}, {"x": -10, "y": 0, "count": 5}]
    old = [{"x": x, "y": 0} for x in (0, -10)]
    instance = mo.Instance(points=points, facilities=old)
    assert "travel very slightly, to 999" in mo.solve(instance, goal="median", close=1).headline
    assert "covers as many people as today" in mo.solve(instance, close=1, **NEAR).headline


def test_the_few_who_travel_further_are_not_shown_to_others():
    points = [{"x": x, "y": 0, "count": count} for x, count in ((37, 1), (5000, 900))]
    old = [{"id": str(x), "x": x, "y": 0} for x in (0, 5000)]
    result = mo.solve(mo.Instance(points=points, facilities=old), goal="median", close=1)
    assert result.extra_travel == 4926
    assert result.headline.endswith("1 person travels further")
    assessed = mo.solve(mo.Instance(points=points, facilities=old), 0, goal="median")
    assert 4926 in np.array(assessed.existing["loss"]) and "4,926" not in assessed._repr_html_()


def test_the_manuals_recipes_print_what_it_shows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    blocks, shown = re.findall(r"(.*?)```(\w+)\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL), 0
    for words, kind, block in blocks:
        if kind == "csv":
            Path(re.findall(r"`(\w+\.csv)`", words)[0]).write_text(block)
        elif kind == "sh":
            assert (
                main([*shlex.split(block)[1:], "-q", "--out", "map.html", "--out", "map.png"]) == 0
            )
        else:
            assert " ".join(block.split()) in " ".join(capsys.readouterr().out.split())
            shown += 1
    assert shown == 3


def test_an_assessment_with_bays_changes_nothing():
    points = [{"x": x, "y": 0, "depart": "08:00", "stay": 30, "count": 60} for x in (0, 100)]
    old, sites = [{"x": 0, "y": 0, "bays": 20}], [{"x": 9000, "y": 0, "bays": 1}]
    for order in (1, -1):
        town = mo.Instance(points=points[::order], facilities=old, sites=sites)
        for k in (1, 0):
            result = mo.solve(town, k, **NEAR)
            assert result.assignments[["travel", "travel_before"]].values.tolist() == [[0, 0]]
        assert result.headline.startswith("serves 20 of 120 people first come, first served; at")


def test_a_large_cover_closes_the_facility_that_nobody_misses():
    rng = np.random.default_rng(0)
    homes = pd.DataFrame(rng.uniform(0, 1000, (3000, 2)), columns=["x", "y"])
    old = pd.DataFrame(rng.uniform(0, 1000, (80, 2)), columns=["x", "y"])
    old.loc[40] = (9000, 9000)
    town = mo.Instance(points=homes, facilities=old, sites=[{"id": "new", "x": 0, "y": 0}])
    result = mo.solve(town, close=1, goal="coverage", within=400)
    assert (result.gain, result.worse_off, result.closed["x"].tolist()) == (0, 0, [9000])


def test_no_sites_are_scored_as_todays_network():
    assert mo.score(street(), goal="median").objective == 17_000
    with pytest.raises(mo.InputError, match="give at least one site"):
        mo.score(street(), goal="median", existing=False)


def test_stability_needs_a_site_to_test():
    with pytest.raises(mo.InputError, match="`stability` cannot be combined with a k of 0"):
        mo.stability(street(), k=0, **NEAR)


def test_a_reason_speaks_of_the_closures():
    town = street(ward=list("pqr"))
    result = mo.solve(town, goal="median", close=1, quota={"ward": [1, None]})
    assert result.reason.startswith("quota cannot hold: it takes at least 3 open sites, and only 2")
    result = mo.solve(street(), goal="median", within=400, close=2)
    assert "no choice of 2 closures serves everyone" in result.reason


def test_a_curve_shows_no_gain_that_is_only_rounding():
    rng = np.random.default_rng(1)
    travel = np.vstack([rng.random((5, 400)), np.full((3, 400), 9.0)])[rng.permutation(8)]
    town = mo.Instance.from_travel(travel, existing=[True] * 8)
    points = mo.curve(town, close=range(4), goal="median", nested=True).points
    assert points["gain"].tolist()[1:] == [0, 0, 0] and not points["loss"].any()


def test_the_command_writes_the_closed_and_repeats_no_column(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("homes.csv").write_text("x,y,count,ward\n0,0,10,p\n900,0,20,q\n")
    Path("old.csv").write_text("id,x,y\nwest,0,0\neast,900,0\n")
    solve = ["solve", "homes.csv", "--facilities", "old.csv", "--goal", "median", "--by", "ward"]
    assert main([*solve, "-k", "0"]) == 0 and "share today" not in capsys.readouterr().out
    assert main([*solve, "--close", "1", "--table", "closed", "closed.csv"]) == 0
    assert "share today" in capsys.readouterr().out
    assert pd.read_csv("closed.csv")["id"].tolist() == ["west"]
