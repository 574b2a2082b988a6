"""Whole customers and least loads, as a user meets them."""

import io
import re
import shlex
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mitlp_opt as mo
from mitlp_opt.cli.main import main
from mitlp_opt.methods import reduction
from mitlp_opt.methods.whole import allocator, method
from tests.support.districts import matrix_town
from tests.support.public_data import public_data

PAGE = Path(__file__).parents[2] / "docs" / "whole-customers.md"
# Everyone is nearest to site 1, which has room for 10 of the 16.
TRAVEL, COUNTS = [[1, 2, 3], [5, 5, 4], [9, 9, 9]], [6, 6, 4]


def town(**given):
    return matrix_town(TRAVEL, **{"counts": COUNTS, "capacity": 10} | given)


def test_a_plan_counts_those_who_are_split_or_sent_further():
    split, whole = (mo.solve(town(), goal="median", k=2, whole=it) for it in (False, True))
    assert (split.split, split.past_nearest, split.objective) == (1, 6, 40)
    assert (whole.split, whole.past_nearest, whole.objective) == (0, 6, 48)
    assert whole.to_dict()["whole"] and len(whole.assignments) == 3
    free = mo.solve(town(capacity=None), goal="median", k=2, whole=True)
    assert (free.split, free.past_nearest, free.objective) == (None, None, 30)


def test_a_facility_that_cannot_close_is_reported_and_one_that_may_close_is_held():
    city = town(capacity=16, min_load=[0, 5, 5], existing=[True, True, True])
    today = mo.solve(city, goal="median", k=0)
    assert today.objective == 30 and today.existing["min_load"].tolist() == [0, 5, 5]
    assert any("2 (0 of 5), 3 (0 of 5)" in it.replace(" and", ",") for it in today.warnings)
    fewer = mo.solve(city, goal="median", close=1)
    assert (fewer.objective, fewer.before, fewer.closed["id"].tolist()) == (37, 30, ["3"])
    assert mo.solve(city, goal="median", close=1, require=["2"]).objective == 30


@pytest.mark.parametrize(
    ("given", "query", "reason"),
    [
        (
            {"counts": [11, 2, 3]},
            {},
            "customer '1' has 11 people, and the largest site .* holds 10",
        ),
        (
            {"min_load": 9},
            {},
            "2 open sites must serve at least 18 people in all, and there are 16",
        ),
        ({"min_load": 7}, {"require": ["1"], "within": 1, "goal": "coverage"}, "reach are 6"),
        ({"capacity": 9}, {}, "no choice of 2 sites serves everyone and keeps each customer whole"),
    ],
)
def test_the_reason_names_the_cause(given, query, reason):
    query = {"goal": "median", "k": 2, "whole": True} | query
    result, audit = mo.solve(town(**given), **query), mo.check(town(**given), **query)
    assert result.status == "infeasible" and re.search(reason, result.reason)
    assert "no choice" in reason or re.search(f"no plan: .*{reason}", " ".join(audit.warnings))
    assert "customer '" not in audit._repr_html_().replace("&#x27;", "'")
    assert "customer '" not in result._repr_html_().replace("&#x27;", "'")


def test_a_site_that_only_fills_its_least_load_has_a_negative_loss():
    city = town(capacity=16, min_load=[0, 5, 0], existing=[True, False, False])
    result = mo.solve(city, goal="median", k=1, require=["2"])
    assert (result.before, result.objective, result.sites["loss"].tolist()) == (30, 37, [-7])


def test_an_instance_gives_back_its_least_loads():
    city = town(min_load=[None, 0, 5], existing=[False, False, True])
    assert city.sites["min_load"].tolist() == [pd.NA, 0]
    assert city.facilities["min_load"].tolist() == [5] and "min_load" not in town().sites


@pytest.mark.parametrize("query", [{"k": 2}, {"k": 2, "close": 1}])
def test_the_bound_with_customers_split_keeps_the_gain_over_today(query, monkeypatch):
    """A facility with room for all in its reach is folded away, and so was today's figure."""
    monkeypatch.setattr(method, "_MANY_PAIRS", 0)
    monkeypatch.setattr(method, "_MOST_PAIRS", 0)
    monkeypatch.setattr(method._Search, "_search", lambda *_, **__: None)
    travel = [[1, 9, 9, 9], [9, 1, 9, 9], [9, 9, 1, 9], [9, 9, 9, 1], [9, 9, 9, 1]]
    limits = {"capacity": [5, 5, 5, 9, 9], "existing": [False, False, False, True, True]}
    city = matrix_town(travel, [5, 4, 3, 8], **limits)
    result = mo.solve(city, goal="coverage", within=2, whole=True, **query)
    assert (result.objective, result.bound) == (17, 17)


def test_the_first_plan_leaves_out_the_sites_that_cannot_be_filled(monkeypatch):
    monkeypatch.setattr(method._Search, "_search", lambda *_, **__: None)
    city = matrix_town([[1, 9, 9], [9, 1, 9], [9, 9, 1]], [6, 6, 4], capacity=10, min_load=5)
    result = mo.solve(city, goal="coverage", within=2, max_k=3, whole=True)
    assert (result.objective, result.sites["id"].tolist()) == (12, ["1", "2"])


def test_the_ties_of_today_leave_most_of_the_time_for_a_plan(monkeypatch):
    limits, settle = [], allocator._least_travel

    def noting(problem, plan, sites, control, *solve):
        limits.append(control.time_limit - control.seconds)
        return settle(problem, plan, sites, control, *solve)

    monkeypatch.setattr(allocator, "_least_travel", noting)
    city = town(existing=[True, True, False])
    assert mo.solve(city, goal="coverage", within=9, k=1, whole=True, time_limit=40).has_plan
    assert limits[0] <= 10 < limits[-1]


def test_a_curve_keeps_customers_whole_at_each_k():
    curve = mo.curve(town(), goal="median", k=[2, 3], whole=True)
    assert [it.objective for it in curve.results.values()] == [48, 48]


def test_fractional_people_stay_whole_and_meet_least_loads():
    city = mo.Instance.from_travel(TRAVEL, counts=[6.1, 5.7, 3.9], capacity=10, min_load=[0, 6, 0])
    result = mo.solve(city, goal="median", k=2, whole=True)
    assert result.status == "optimal" and sorted(result.sites["served"]) == pytest.approx(
        [6.1, 9.6]
    )


def test_customers_at_one_place_are_not_merged(monkeypatch):
    monkeypatch.setattr(reduction, "_FEWEST_TO_MERGE", 0)
    monkeypatch.setattr(method, "_MANY_PAIRS", 0)
    city = mo.Instance(
        nodes=pd.DataFrame({"id": [*"abc"], "x": [0, 100, 300], "y": 0}),
        roads=pd.DataFrame({"from": [*"ab"], "to": [*"bc"], "length": [100, 200]}),
        points=pd.DataFrame({"id": [*"pqr"], "node": "a", "count": [5, 4, 3]}),
        sites=pd.DataFrame({"id": [*"ABC"], "node": [*"abc"], "capacity": [6, 7, 7]}),
    )
    result = mo.solve(city, goal="median", k=2, whole=True)
    assert (result.status, result.objective, result.split) == ("optimal", 700, 0)


def test_a_least_load_comes_from_a_site_or_else_its_category_through_an_import(tmp_path):
    imported = mo.import_city(
        pd.DataFrame({"from": [*"ab"], "to": [*"bc"]}),
        nodes=pd.DataFrame({"id": [*"abc"], "x": [0, 100, 300], "y": 0}),
        points=pd.DataFrame({"id": [*"pqr"], "x": [0, 100, 300], "y": 0, "count": [5, 4, 3]}),
        sites=pd.DataFrame({"id": [*"AB"], "x": [0, 100], "y": 0, "Min Load": [None, 1]}),
        facilities=pd.DataFrame({"id": ["old"], "x": [300], "y": 0, "min_load": [20]}),
        category="School",
        min_load=7,
    )
    result = mo.solve(imported.write(tmp_path), goal="median", k=2)
    assert dict(result.sites[["id", "served"]].to_numpy()) == {"A": 7, "B": 2}
    assert result.existing["min_load"].tolist() == [20]


@pytest.mark.parametrize(
    ("given", "query", "message"),
    [
        ({"min_load": 11}, {}, "is above the row's capacity"),
        ({"min_load": 0.8}, {}, "is not a whole number"),
        ({"min_load": 2}, {"method": "kmedoids"}, "`kmedoids` cannot honour `min_load`"),
        ({"capacity": None}, {"goal": "market", "whole": True, "min_travel": 1}, "with `whole`"),
        (
            {},
            {"goal": "coverage", "within": 4, "by": "id", "floor": 0.5, "whole": True},
            "with `whole`",
        ),
    ],
)
def test_what_cannot_be_honoured_is_refused(given, query, message):
    with pytest.raises(mo.InputError, match=message):
        mo.solve(town(**given), **{"goal": "median", "k": 2} | query)


def test_bays_are_refused():
    place = {"x": [0.0], "y": 0.0}
    points, sites = pd.DataFrame(place | {"stay": 30}), pd.DataFrame(place | {"bays": 2})
    with pytest.raises(mo.InputError, match="`whole` cannot be combined with bays"):
        mo.solve(mo.Instance(points=points, sites=sites), goal="median", k=1, whole=True)


@pytest.mark.parametrize("query", [{"goal": "median"}, {"goal": "coverage", "within": 0.4}])
def test_a_stop_after_the_first_plan_leaves_that_plan(query):
    random, stop = np.random.default_rng(0), threading.Event()
    travel = np.linalg.norm(random.random((30, 1, 2)) - random.random((200, 2)), axis=2)
    city = mo.Instance.from_travel(travel, counts=random.integers(1, 50, 200), capacity=700)

    def watch(progress):
        if progress.objective is not None:
            stop.set()

    result = mo.solve(city, **query, k=8, whole=True, stop=stop, progress=watch)
    assert result.has_plan and result.split == 0


def test_the_recipe_lists_each_district_with_its_own_columns(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"(.*?)```(\w+)\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    for words, kind, block in blocks:
        if kind == "csv":
            Path(re.findall(r"`(\w+\.csv)`", words)[0]).write_text(block)
        elif kind == "sh":
            command = shlex.split(block.replace("\\\n", ""))[1:]
            assert main(command) == 0
        else:
            shown, listed = pd.read_fwf(io.StringIO(block)), pd.read_csv("by_district.csv")
            assert len(listed) == 8 and listed[shown.columns].head(4).equals(shown)
    assert kind == "text" and "--whole" not in capsys.readouterr().out
    main([it for it in command if it != "--whole"])
    assert "--whole" in capsys.readouterr().out


def test_the_tracts_of_san_francisco_stay_whole_within_both_loads():
    name = "san-francisco/SF_network_distance_candidateStore_16_censusTract_205_new.csv"
    ends = {"site": "name", "customer": "DestinationName", "travel": "distance"}
    city = mo.load(public_data(name), travel_columns=ends, capacity=170_000, min_load=140_000)
    result = mo.solve(city, goal="median", k=6, whole=True, gap=0.001)
    assert result.gap <= 0.001 and len(result.assignments) == 205
    assert result.sites["served"].between(140_000, 170_000).all()
