"""`floor` and `quota` in each call, with their reasons and refusals."""

import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mitlp_opt as mo
from mitlp_opt.cli.main import main
from mitlp_opt.core.control import Control
from mitlp_opt.demand.build import build_problem
from mitlp_opt.instance.query import recorded_query
from mitlp_opt.problem.problem import Assignment, Plan
from mitlp_opt.problem.scorer import BrokenPlan, score_plan

PAGE = Path(__file__).parents[3] / "docs" / "groups.md"
# Each site reaches only the village beside it.
VILLAGES = pd.DataFrame(
    {
        "id": [*"abcde"],
        "x": 1000 * np.arange(5),
        "y": 0,
        "count": [100, 90, 10, 30, 20],
        "parish": ["Town", "Town", "Town", "Hills", "Hills"],
    }
)
SITES = VILLAGES.drop(columns="count").assign(id=[*"ABCDE"])
COVERAGE = {"goal": "coverage", "within": 100, "by": "parish"}


def valley(sites=SITES, points=VILLAGES, **tables):
    return mo.Instance(points=points, sites=sites, **tables)


def chosen(result):
    return "".join(sorted(result.sites["id"]))


@pytest.mark.parametrize("method", ["exact", "local-search", "mip", "exact-total"])
def test_a_floor_moves_a_site_to_the_hills(method):
    assert chosen(mo.solve(valley(), 2, method=method, **COVERAGE)) == "AB"
    result = mo.solve(valley(), 2, method=method, floor=0.5, **COVERAGE)
    assert chosen(result) == "AD" and result.groups["share"].tolist() == [0.6, 0.5]


def test_a_floor_does_not_excuse_a_plan_from_serving_everyone():
    assert mo.solve(valley(), 4, floor=0.5, serve_all=True, **COVERAGE).status == "infeasible"
    assert mo.solve(valley(), 5, floor=0.5, serve_all=True, **COVERAGE).served == 250


def test_with_a_floor_fewest_needs_no_target():
    asked = COVERAGE | {"goal": "fewest", "floor": 0.5}
    assert chosen(mo.solve(valley(), **asked)) == "AD"
    assert chosen(mo.solve(valley(), target=0.8, **asked)) == "ABD"


@pytest.mark.parametrize("share", [1, 0.03])
def test_a_full_site_keeps_places_for_the_group_that_is_further_off(share):
    points = VILLAGES.assign(count=VILLAGES["count"] / share)
    town = valley(SITES[:1].assign(capacity=150), points)
    result = mo.score(town, ["A"], **COVERAGE | {"within": 5000, "floor": 0.5, "share": share})
    assert result.groups["served"].tolist() == pytest.approx([25, 125])


@pytest.mark.parametrize("method", ["exact", "mip", "local-search"])
def test_a_floor_that_is_too_high_gives_the_highest_that_was_found(method):
    result = mo.solve(valley(), 3, floor=0.7, method=method, **COVERAGE)
    assert result.status == ("unknown" if method == "local-search" else "infeasible")
    assert result.reason.endswith("floor of 70%. The highest that was found is 60%")


def test_groups_that_no_plan_can_serve_are_named_but_not_in_what_is_passed_round():
    result = mo.solve(valley(), 3, floor=0.7, exclude=["D"], **COVERAGE)
    assert result.status == "infeasible" and result.reason.endswith("reach only 40% of 'Hills'")
    assert "Hills" not in result._repr_html_()


def test_own_sites_that_miss_a_floor_or_a_quota_are_told_why():
    result = mo.score(valley(), ["A", "B"], floor=0.5, **COVERAGE)
    assert result.status == "infeasible" and "serve only 0% of 'Hills'" in result.reason
    own = mo.solve(valley(), 2, method=lambda view: ["A", "B"], floor=0.5, **COVERAGE)
    assert not own.has_plan and "0% of 'Hills'" in own.reason
    with pytest.raises(mo.InputError, match="in parish 'Hills' count 0, and it is at least 1"):
        mo.score(valley(), ["A", "B"], quota="parish=1:", **COVERAGE)


def test_a_function_of_your_own_sees_the_floor():
    def choose(view):
        assert (view.floor, view.group.tolist()) == (0.5, VILLAGES["parish"].tolist())
        assert view.objective(["A", "B"]) == -np.inf
        return ["A", "D"]

    assert mo.solve(valley(), 2, method=choose, floor=0.5, **COVERAGE).status == "optimal"


def test_the_scorer_checks_the_floor():
    data = valley().data
    problem = build_problem(data, mo.Query(k=2, floor=0.5, **COVERAGE), Control())
    pair = np.array([0, 3], np.int32)
    plan = Plan(pair, Assignment(pair, pair, np.array([100, 24]), np.ones(2)))
    with pytest.raises(BrokenPlan, match="below the floor"):
        score_plan(problem, plan)
    score_plan(replace(problem, allocation=replace(problem.allocation, share=0.48)), plan)


@pytest.mark.parametrize("limit", [{"floor": 0.5}, {"quota": {"parish": [1, None]}}])
def test_a_curve_keeps_them_at_each_step(limit):
    curve = mo.curve(valley(), [1, 2, 3], **COVERAGE, **limit)
    assert [it.objective for it in curve.results.values()] == [None, 130, 220]


def test_today_is_shown_as_it_is_although_it_misses_the_floor():
    town = valley(SITES[1:], facilities=SITES[:1])
    result = mo.solve(town, 1, floor=0.5, **COVERAGE)
    assert (result.before, result.objective) == (100, 130)
    assert result.groups["share_before"].tolist() == [0, 0.5]
    assert result.sites["loss"].isna().all()
    assert "0% of 'Hills'" in mo.solve(town, 0, floor=0.5, **COVERAGE).reason


def test_a_quota_counts_the_facilities_and_warns_if_it_cannot():
    asked = COVERAGE | {"k": 1, "quota": {"Parish": [None, 1]}}
    assert chosen(mo.solve(valley(SITES[1:], facilities=SITES[:1]), **asked)) == "D"
    result = mo.solve(valley(SITES[1:], facilities=SITES[:1].drop(columns="parish")), **asked)
    assert chosen(result) == "B" and any("none of them is counted" in it for it in result.warnings)


def test_a_quota_reads_the_column_of_single_homes_that_are_the_candidates():
    homes = mo.Instance(points=VILLAGES.assign(count=[4, 3, 1, 2, 1]))
    result = mo.solve(homes, 2, quota="parish=1:", **COVERAGE)
    assert chosen(result) == "ad" and "parish" not in result.sites
    assert "Hills" not in mo.solve(homes, 4, quota="parish=3:", **COVERAGE).reason


@pytest.mark.parametrize(
    ("asked", "reason"),
    [
        ({"k": 1}, "quota cannot hold: it takes at least 2 sites, and k is 1"),
        ({"k": 2, "exclude": [*"DE"]}, "may open in parish 'Hills' count 0, and it is at least 1"),
        ({"k": 3, "require": [*"ABC"]}, "required sites in parish 'Town' count 3, and it is 2"),
    ],
)
def test_a_quota_that_cannot_hold_says_why(asked, reason):
    result = mo.solve(valley(), quota="parish=1:2", **COVERAGE | asked)
    assert result.status == "infeasible" and result.reason.endswith(reason)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"floor": 0.5, "by": None}, "`floor` needs `by`"),
        ({"floor": 80}, "such as 0.9 for 90%"),
        ({"floor": 0.5, "goal": "median"}, "`floor` does not apply to the goal `median`"),
        ({"floor": 0.5, "within": None, "decay": "exponential", "beta": 1}, "needs `within`"),
        ({"floor": 0.5, "method": "kmedoids"}, "cannot honour `floor`"),
        ({"quota": "parish"}, 'as in "parish=1:"'),
        ({"quota": {"parish": 1}}, 'as in "parish=1:"'),
        ({"quota": {"parish": [2, 1]}}, "the most in parish"),
        ({"quota": {"parish": [0.5, None]}}, "the fewest in parish"),
        ({"quota": ["parish=1:", "parish=:2"]}, "names 'parish' twice"),
        ({"quota": "parsh=1:"}, "no column 'parsh'.*parish"),
    ],
)
def test_what_makes_no_question_is_refused(asked, message):
    with pytest.raises(mo.InputError, match=message):
        mo.solve(valley(), 2, **COVERAGE | asked)


def test_a_floor_is_refused_with_bays():
    town = valley(SITES.assign(bays=9), VILLAGES.assign(depart="09:00", stay=5))
    with pytest.raises(mo.InputError, match="`floor` cannot be combined with bays"):
        mo.solve(town, 2, floor=0.5, **COVERAGE)


def test_the_command_takes_them_and_a_result_records_them(tmp_path, capsys):
    VILLAGES.to_csv(points := tmp_path / "villages.csv", index=False)
    words = ["--goal=coverage", "--within=100", "-k3", "--by=parish", "--floor=0.5"]
    outputs = ["--json", "--out", str(page := tmp_path / "plan.html")]
    assert main(["solve", str(points), *words, "--quota", "parish=:2", *outputs]) == 0
    stored = json.loads(capsys.readouterr().out)
    assert (stored["floor"], stored["quota"]) == (0.5, {"parish": [0, 2]})
    assert recorded_query(stored) == mo.Query(k=3, floor=0.5, quota="parish=:2", **COVERAGE)
    assert "at most 2 open in each parish" in page.read_text(encoding="utf-8")


def test_the_recipe_prints_what_its_page_shows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (_, people), *steps = re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    Path("villages.csv").write_text(people)
    assert [kind for kind, _ in steps] == ["sh", "text"] * 5
    for (_, command), (_, shown) in zip(steps[::2], steps[1::2], strict=True):
        assert main([*shlex.split(command)[1:], "-q"]) == ("infeasible" in shown)
        assert " ".join(shown.split()) in " ".join(capsys.readouterr().out.split())


def test_the_fewest_blame_the_floor_and_not_the_target_that_follows_it():
    fewest = COVERAGE | {"goal": "fewest", "floor": 0.99}
    assert "The highest that was found is 50%" in mo.solve(valley(), max_k=2, **fewest).reason
    reason = mo.solve(valley(), max_k=2, **fewest | {"floor": 0.5, "target": 0.9}).reason
    assert reason.startswith("target cannot hold")


def test_a_curve_of_the_fewest_has_the_target_that_the_floor_implies():
    curve = mo.curve(valley(), [2, 3, 4, 5], **COVERAGE | {"goal": "fewest", "floor": 0.5})
    assert any("target of 50% first at 2 sites" in it for it in curve.warnings)


def test_losses_under_a_floor_need_no_assignment_of_their_own(monkeypatch):
    monkeypatch.setattr("mitlp_opt.methods.losses._assigned_anew", pytest.fail)
    town = valley(SITES[:1], facilities=SITES[1:])
    result = mo.solve(town, 1, floor=0.55, **COVERAGE)
    losses = pd.concat([result.sites, result.existing]).set_index("id")["loss"]
    assert losses.dropna().to_dict() == {"B": 90, "C": 10, "E": 20}
