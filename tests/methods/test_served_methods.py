import json
import math
import threading

import highspy
import pytest

import mitlp_opt as mo
from mitlp_opt.methods.mip import method as mip_method
from mitlp_opt.methods.served import groups, partition
from mitlp_opt.methods.served import method as search
from tests.support.served import PlainServed

FIGURE_1 = {1: 6.541392, 2: 10.146021, 3: 10.273534, 4: 10.329090}


@pytest.fixture(scope="module")
def served(fig1):
    return fig1.with_model(peers="served")


def town(seed=0, **sizes):
    sizes = {"sites": 8, "customers": 24, "capacity": 4, "k": 3} | sizes
    return mo.generate("tiny", seed=seed, **sizes).instance().with_model(peers="served")


@pytest.mark.parametrize("method", ["exact", "mip", "local-search"])
@pytest.mark.parametrize("k", FIGURE_1)
def test_figure_1_has_the_documented_optima(served, method, k):
    result = mo.solve(served, k, method=method)
    assert result.objective == pytest.approx(FIGURE_1[k], abs=5e-7)
    assert result.status == ("feasible" if method == "local-search" else "optimal")


@pytest.mark.seeds(range(40))
def test_methods_agree_with_enumeration_under_every_constraint(seed, monkeypatch):
    plain = PlainServed(seed)
    query = {"max_k" if seed % 2 else "k": 1 + seed // 2 % 3, "serve_all": seed % 7 < 2}
    query |= {"require": plain.sites[: seed % 5 == 1], "exclude": plain.sites[3:][: seed % 6 == 2]}
    optimum = plain.optimum(plain.problem(**query))

    def solve(method):
        return mo.solve(plain.instance, category="VCS", method=method, threads=1, **query)

    results, searched = [solve("exact"), solve("mip")], solve("local-search")
    monkeypatch.setattr(
        search.ServedSearch, "run", lambda *_: None
    )  # the proof needs no good start
    for result in [*results, solve("exact")]:
        if optimum == -math.inf:
            assert result.status == "infeasible"
        else:
            assert result.status == "optimal"
            assert result.objective == pytest.approx(optimum, abs=1e-8)
    assert searched.objective is None or searched.objective <= optimum + 1e-9


def test_a_fractional_relaxation_is_closed_by_the_listed_groups(monkeypatch):
    listed, near_best = [], partition.Partition._near_best
    monkeypatch.setattr(
        partition.Partition, "_near_best", lambda *given: listed.append(1) or near_best(*given)
    )
    monkeypatch.setattr(search.ServedSearch, "run", lambda *_: None)
    monkeypatch.setattr(mip_method, "_MOST_PAIRS_IN_PROCESS", 10_000)
    for seed in range(10):
        instance = town(seed, sites=5, customers=11, capacity=3, k=4)
        exact, mip = mo.solve(instance), mo.solve(instance, method="mip")
        assert exact.status == mip.status == "optimal"
        assert exact.objective == pytest.approx(mip.objective, abs=1e-8)
    assert listed


def test_a_run_stopped_at_any_report_has_a_true_bound():
    instance, heard = town(), []
    best = mo.solve(instance, progress=heard.append)
    assert best.status == "optimal"
    assert all(it.objective is None or it.objective <= best.objective + 1e-9 for it in heard)
    for last in range(1, len(heard), 1 + len(heard) // 10):
        stop, reports = threading.Event(), iter(range(last, -1000, -1))

        def count(_, stop=stop, reports=reports):
            if next(reports) == 0:
                stop.set()

        result = mo.solve(instance, progress=count, stop=stop)
        assert result.bound is None or result.bound >= best.objective - 1e-9


def test_past_its_limits_exact_keeps_a_true_bound_and_score_says_what_it_did(monkeypatch):
    instance = town(capacity=8)
    best = mo.solve(instance)
    monkeypatch.setattr(groups, "MOST_CUSTOMERS", 2)
    result = mo.solve(instance)
    assert result.status == "feasible" and "at most 2 customers" in result.warnings[0]
    assert result.objective <= best.objective + 1e-9 < result.bound
    scored = mo.score(instance, best.sites["id"].tolist())
    assert "assigned by local search" in scored.warnings[0]
    assert scored.objective <= best.objective + 1e-9
    (row,) = mo.gap(instance, methods=["exact"]).to_dict()["rows"]
    assert row["gap"] > 0 and row["gap_sites"] is None


def test_score_assigns_optimally(served):
    result = mo.score(served, ["l2", "l3", "l4"])
    assert (result.status, result.warnings) == ("optimal", ())
    assert result.objective == pytest.approx(FIGURE_1[3], abs=5e-7)


def test_the_mip_runs_in_a_worker_too(served, monkeypatch):
    monkeypatch.setattr(mip_method, "_MOST_PAIRS_IN_PROCESS", 0)
    result = mo.solve(served, 3, method="mip")
    assert (result.status, result.objective) == ("optimal", pytest.approx(FIGURE_1[3], abs=5e-7))


def test_the_mip_refuses_too_many_groups():
    with pytest.raises(mo.InputError, match="at most 200,000 groups"):
        mo.solve(town(customers=60, capacity=10), method="mip")


@pytest.mark.parametrize("name", ["model.lp", "model.mps"])
def test_the_exported_model_has_the_optimum_and_names_its_groups(served, tmp_path, name):
    ids = json.loads(mo.export(served, tmp_path / name, 3).read_text())
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.readModel(str(tmp_path / name))
    highs.run()
    optimum = -FIGURE_1[3] if name.endswith(".mps") else FIGURE_1[3]  # an MPS file minimises
    assert highs.getInfo().objective_function_value == pytest.approx(optimum, abs=5e-7)
    shares = zip(highs.getLp().col_names_, highs.getSolution().col_value, strict=True)
    chosen = [variable.split("_") for variable, share in shares if share > 0.5]
    assert sorted(ids["sites"][int(site)] for _, site, _ in chosen) == ["l2", "l3", "l4"]
    assert sorted(u for *_, group in chosen for u in ids["groups"][int(group)]) == list(range(6))
