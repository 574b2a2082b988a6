"""A plan comes early, and a run that must end keeps it. No test here goes by the clock."""

import signal
import threading

import pytest

import mitlp_opt as mo
from mitlp_opt.cli.plan_text import result_text
from mitlp_opt.core import control
from mitlp_opt.methods import dates, plan_first, reduction
from mitlp_opt.methods.bays import dispatch, quick_plan
from mitlp_opt.methods.covering import method as covering
from mitlp_opt.methods.mip import method as mip
from tests.support.crowded import crowded_town

QUERIES = {
    "coverage": {"k": 6, "within": 300},
    "median": {"k": 6},
    "center": {"k": 6},
    "fewest": {"within": 400, "target": 0.8},
}


@pytest.mark.parametrize("demand", ["points", "trips"])
@pytest.mark.parametrize("goal", QUERIES)
def test_with_no_time_for_the_last_assignment_the_searchs_own_stands(goal, demand, monkeypatch):
    monkeypatch.setattr(control, "GRACE_SECONDS", 0.0)
    town = crowded_town(demand, facilities=2, capacity=330)
    stop, seen = threading.Event(), []

    def stop_at_the_first_plan(progress):
        if progress.objective is not None:
            seen.append(progress.objective)
            stop.set()

    keywords = QUERIES[goal] | {"goal": goal, "threads": 1}
    result = mo.solve(town, **keywords, progress=stop_at_the_first_plan, stop=stop)
    assert result.objective == pytest.approx(seen[-1])
    assert result.status == "optimal" or result.cut_short == "stop"
    assert result.sites["served"].max() <= 330


def test_center_with_capacities_has_a_plan_before_any_trial_by_the_inner_method(monkeypatch):
    town = crowded_town("points", customers=160, candidates=16, side=9, capacity=30)
    best = mo.solve(town, 6, goal="center")

    def stop(*_, **__):
        raise control.Stopped

    monkeypatch.setattr(covering._Search, "_ask_inner", stop)
    first = mo.solve(town, 6, goal="center")
    assert best.status == "optimal"
    assert first.bound <= best.objective <= first.objective < 2 * best.objective


def test_ctrl_c_is_recorded_as_a_stop():
    sent = []

    def interrupt(progress):
        if progress.objective is not None and not sent:
            sent.append(signal.raise_signal(signal.SIGINT))

    result = mo.solve(crowded_town("trips", capacity=450), 6, goal="median", progress=interrupt)
    assert (result.status, result.cut_short) == ("feasible", "stop")


def test_sites_from_a_sample_are_kept_though_no_time_is_left_to_assign_everyone(monkeypatch):
    monkeypatch.setattr(control, "GRACE_SECONDS", 0.0)
    monkeypatch.setattr(reduction, "_FEWEST_TO_CAP", 0)
    monkeypatch.setattr(reduction, "_SAMPLED_PAIRS", 8000)
    stop = threading.Event()

    def stop_at_the_first_swap(progress):
        if progress.stage == "swapping sites":
            stop.set()

    town = crowded_town("trips", capacity=450)
    result = mo.solve(town, 6, goal="median", progress=stop_at_the_first_swap, stop=stop)
    assert (result.status, result.cut_short, result.served) == ("feasible", "stop", 2400)


def stopping_at_a_plan():
    stop = threading.Event()
    return {"stop": stop, "progress": lambda it: it.objective is not None and stop.set()}


def small_town(demand, facilities=6):
    capacity = 28 if demand == "dates" else 50
    return crowded_town(demand, 280, side=9, facilities=facilities, capacity=capacity)


@pytest.mark.parametrize("demand", ["trips", "dates"])
@pytest.mark.parametrize("goal", QUERIES)
def test_a_plan_comes_before_a_slow_before_which_may_stay_unknown(goal, demand, monkeypatch):
    town, keywords = small_town(demand), QUERIES[goal] | {"goal": goal, "gap": 0.2}
    whole = mo.solve(town, **keywords)
    monkeypatch.setattr(plan_first, "_MOST_SECONDS_AHEAD", 0.0)
    late = mo.solve(town, **keywords)
    assert (late.before, late.before_bound) == (whole.before, None)

    hasty = mo.solve(town, **keywords, **stopping_at_a_plan())
    assert (hasty.status, hasty.cut_short) == ("feasible", "stop")
    assert hasty.before is hasty.gain is hasty.served_before is None
    assert any("`before` is not known" in str(it) for it in hasty.warnings)
    assert "not found to serve" not in result_text(hasty)
    if goal == "coverage":
        assert hasty.before_bound >= whole.before


def test_where_room_is_short_the_first_plan_is_near_the_best_for_its_sites(monkeypatch):
    monkeypatch.setattr(plan_first, "_MOST_SECONDS_AHEAD", 0.0)
    town = crowded_town("trips", 1000, facilities=40, capacity=25)
    hasty = mo.solve(town, 2, goal="median", **stopping_at_a_plan())
    best = mo.score(town, list(hasty.sites["id"]), goal="median", gap=0.5)
    assert best.objective <= hasty.objective < 2 * best.objective


def test_a_score_that_is_stopped_with_no_plan_says_so_first():
    town, stop = small_town("trips"), threading.Event()
    sites = list(mo.solve(town, 2, goal="median").sites["id"])
    stop.set()
    result = mo.score(town, sites, goal="median", stop=stop)
    assert (result.status, result.cut_short) == ("unknown", "stop")


@pytest.mark.parametrize("goal", QUERIES)
def test_mip_has_a_plan_before_its_model_is_built(goal, monkeypatch):
    monkeypatch.setattr(mip, "simple_choice", None)
    keywords = QUERIES[goal] | {"goal": goal, "method": "mip"}
    result = mo.solve(small_town("trips", facilities=0), **keywords, **stopping_at_a_plan())
    assert (result.status, result.cut_short) == ("feasible", "stop")


def test_mip_keeps_its_solvers_sites_with_no_time_to_assign_them(monkeypatch):
    def stop(problem, sites, finish):
        assert finish.time_limit <= 60
        raise control.Stopped

    monkeypatch.setattr(mip, "assign_least_travel", stop)
    town = crowded_town("points", customers=40, candidates=8, side=6, capacity=15)
    best = mo.solve(town, 3, goal="center")
    found = mo.solve(town, 3, goal="center", method="mip", time_limit=60)
    assert found.bound == best.objective <= found.objective
    assert found.served == 40


def test_a_baseline_that_is_stopped_on_dates_is_seated_in_one_pass(monkeypatch):
    def stop(problem, sites, finish):
        raise control.Stopped

    monkeypatch.setattr(dates, "assign_least_travel", stop)
    result = mo.solve(small_town("dates", 0), 3, goal="coverage", within=300, method="kmedoids")
    assert 0 < result.objective <= 3 * 28


@pytest.mark.parametrize("goal", ["median", "fewest"])
def test_with_bays_the_problem_without_them_gives_an_early_bound(goal, monkeypatch):
    def stop(*_, **__):
        raise control.Stopped

    monkeypatch.setattr(quick_plan, "_MANY_PAIRS", 0)
    monkeypatch.setattr(dispatch, "_pursue", stop)
    keywords = {"median": {"k": 6}, "fewest": {"within": 200, "target": 0.8}}[goal] | {"goal": goal}
    free = mo.solve(crowded_town("points", 280, side=9), **keywords)
    result = mo.solve(crowded_town("points", 280, side=9, bays=5), **keywords)
    assert 1 < 0.9 * free.objective <= result.bound <= free.objective < result.objective
