import json
import threading

import numpy as np
import pytest

import mitlp_opt as mo
from mitlp_opt.methods.mip import formulation as gather
from mitlp_opt.methods.registry import METHODS
from mitlp_opt.methods.running import solve_by
from mitlp_opt.planning import gap as comparing

NAN = np.nan


def test_every_method_is_held_against_one_bound(fig1):
    comparison = mo.gap(fig1, [1, 2, 3])
    rows = comparison.rows.set_index(["k", "method"])
    assert list(rows.index) == [(k, method) for k in (1, 2, 3) for method in METHODS]
    assert rows.loc[3, "bound"].tolist() == pytest.approx([10.257132] * len(METHODS), abs=2e-5)
    forest = rows.loc[3, "forest"]
    assert (forest["status"], round(forest["objective"], 6)) == ("feasible", 10.201577)
    assert round(100 * forest["gap"], 2) == round(100 * forest["gap_sites"], 2) == 0.54
    assert rows["bound_is_tight"].all() and comparison.warnings == ()
    json.dumps(comparison.to_dict(), allow_nan=False)


def test_the_gap_is_split_between_sites_and_assignment():
    # Greedy gives the first customer to the first site, which strands the second.
    instance = mo.Instance.from_matrix([[10, 9], [9, NAN]], capacity=1)
    row = mo.gap(instance, 2, methods=["kmedoids"]).records[-1]
    assert (row.objective, row.bound) == (10, pytest.approx(18))
    assert (row.gap_sites, row.gap_assignment) == pytest.approx((0, 8 / 18), abs=1e-6)


def test_a_forest_is_built_once_and_its_time_counts_at_every_k(fig1, monkeypatch):
    builds, build = [], comparing.build_forest
    monkeypatch.setattr(
        comparing, "build_forest", lambda *a, **k: builds.append(1) or build(*a, **k)
    )
    rows = mo.gap(fig1, [1, 2, 3], methods=["forest"]).rows.query("method == 'forest'")
    assert len(builds) == rows["shared_seconds"].nunique() == 1
    assert (rows["seconds"] >= rows["shared_seconds"]).all()


def test_a_method_that_refuses_is_skipped_unless_it_was_asked_for(fig1, monkeypatch):
    monkeypatch.setattr(gather, "MOST_PAIRS", 3)
    comparison = mo.gap(fig1, max_k=2)
    assert comparison.rows["method"].tolist() == ["exact", "local-search"]
    assert sum("is skipped" in warning for warning in comparison.warnings) == 6
    with pytest.raises(mo.InputError, match="at most 3"):
        mo.gap(fig1, methods=["mip"])


def test_a_loose_bound_is_said_to_be():
    instance = mo.Instance.from_matrix(np.random.default_rng(0).random((40, 100)), capacity=16)
    comparison = mo.gap(instance, 6, methods=["exact"], gap=0.3)
    assert not comparison.records[0].bound_is_tight
    assert "not proved tight" in comparison.warnings[0]


def test_an_infeasible_query_has_rows_without_figures():
    comparison = mo.gap(mo.Instance.from_matrix([[1, NAN]]), 1, serve_all=True)
    assert set(comparison.rows["status"]) == {"infeasible"}
    assert comparison.rows["gap"].isna().all() and "'2'" in comparison.warnings[0]


def test_a_stop_keeps_the_finished_rows(fig1):
    stop = threading.Event()

    def stop_at_second_k(progress):
        if "k = 2" in progress.stage:
            stop.set()

    comparison = mo.gap([fig1, fig1], [1, 2, 3], stop=stop, progress=stop_at_second_k)
    assert comparison.rows["k"].value_counts()[1] == len(METHODS)
    assert 3 not in comparison.rows["k"].tolist()
    assert "Stopped" in comparison.warnings[-1]


def test_own_sites_are_held_against_the_optimum(fig1):
    result = mo.score(fig1, ["l4", "l1", "l2"])
    assert (result.method, result.k, result.status) == ("score", 3, "feasible")
    assert (result.objective, result.bound) == pytest.approx((10.201577, 10.257132), abs=2e-5)
    assert result.warnings == ()
    assert mo.score(fig1, ["l2", "l4"]).status == "optimal"


def test_own_sites_are_scored_even_with_no_time_for_a_bound(fig1):
    result = mo.score(fig1, ["l2"], time_limit=0)
    assert (round(result.objective, 6), result.gap) == (6.541392, None)
    assert "no gap" in result.warnings[0]


def test_own_sites_that_strand_someone_are_infeasible():
    values = [[1, 1, NAN], [NAN, NAN, 1], [1, 1, 1]]
    result = mo.score(mo.Instance.from_matrix(values, capacity=[1, 5, 5]), [1, 2], serve_all=True)
    assert result.status == "infeasible" and "customers '1', '2' need 2 places" in result.reason


@pytest.mark.parametrize(
    ("sites", "options", "message"),
    [
        ([], {}, "at least one"),
        ("l1", {}, "list"),
        (["l1", "l1"], {}, "more than once"),
        (["l7"], {}, "no site 'l7'"),
        (["l1"], {"exclude": ["l1"]}, "'l1' is excluded"),
        (["l1"], {"require": ["l2"]}, "'l2' is required"),
    ],
)
def test_bad_sites_are_named(fig1, sites, options, message):
    with pytest.raises(mo.InputError, match=message):
        mo.score(fig1, sites, **options)


def test_a_method_that_refuses_one_k_still_runs_at_the_others(fig1, monkeypatch):
    def only_two(problem, options, control):
        if problem.k != 2:
            raise mo.InputError("It takes only two sites.")
        return solve_by(METHODS["netclus"], problem, options, control)

    monkeypatch.setitem(METHODS, "kmedoids", METHODS["kmedoids"].solving_by(only_two))
    comparison = mo.gap(fig1, [1, 2, 3])
    assert comparison.rows.query("method == 'kmedoids'")["k"].tolist() == [2]
    assert len(comparison.warnings) == 1
