"""A plan comes early, and a run that must end keeps it. No test here goes by the clock."""

import signal
import threading

import pytest

import mitlp_opt as mo
from mitlp_opt.core import control
from mitlp_opt.methods import reduction
from mitlp_opt.methods.covering import method as covering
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
