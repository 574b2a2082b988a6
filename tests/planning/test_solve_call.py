import csv
import json
import math
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mitlp_opt as mo
from mitlp_opt.methods.registry import METHODS, method_named
from mitlp_opt.methods.running import solve_by
from mitlp_opt.planning import solve as solving
from mitlp_opt.problem.problem import Outcome
from mitlp_opt.results.making import FalseBound

PROVING_METHODS = [name for name, method in METHODS.items() if method.proves]
OPTIMA = {1: 6.541392, 2: 10.146021, 3: 10.257132, 4: 10.312688}


@pytest.mark.parametrize("method", PROVING_METHODS)
@pytest.mark.parametrize("k", OPTIMA)
def test_the_worked_example_is_proved(fig1, method, k):
    result = mo.solve(fig1, k, method=method)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(OPTIMA[k], abs=1e-6)
    assert result.objective <= result.bound and result.gap <= 1e-6


@pytest.mark.parametrize("method", METHODS)
def test_every_method_gives_the_same_kind_of_result(fig1, method, capfd):
    result = mo.solve(fig1, method=method)
    assert (result.method, result.category, result.k) == (method, "VCS", 2)
    assert result.sites["value"].is_monotonic_decreasing
    assert result.sites["value"].sum() == pytest.approx(result.objective)
    assert result.assignments["utility"].sum() == pytest.approx(result.popularity)
    assert result.assignments["count"].sum() == result.served == result.customers == 6
    assert (result.claimed is not None) == method.startswith("forest")
    if method not in PROVING_METHODS:
        assert (result.status, result.bound, result.gap) == ("feasible", None, None)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False)) == result.to_dict()
    assert capfd.readouterr() == ("", "")


def test_the_tables_hold_the_plan(fig1_path):
    result = mo.solve(fig1_path)
    served = result.assignments.groupby("site")["customer"].agg(list).to_dict()
    assert served == {"l2": ["u1", "u3", "u4"], "l4": ["u2", "u5", "u6"]}
    columns = ["id", "served", "capacity", "x", "y"]
    assert result.sites[columns].to_numpy().tolist() == [
        ["l2", 3, 4, 1000, 500],
        ["l4", 3, 3, 2000, 500],
    ]


def test_an_unlimited_capacity_is_missing():
    result = mo.solve(mo.Instance.from_matrix([[1, 2]]), 1)
    assert result.sites["capacity"].isna().all()
    assert result.to_dict()["sites"][0]["capacity"] is None


@pytest.mark.parametrize("method", ["exact", "mip", "local-search"])
def test_max_k_may_open_nothing(method):
    result = mo.solve(mo.Instance.from_matrix([[1, 2]], bonus=-5), max_k=1, method=method)
    assert (result.objective, len(result.sites), result.exactly_k) == (0, 0, False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "exakt"}, "Did you mean 'exact'"),
        ({"time_limit": math.nan}, "time_limit"),
        ({"time_limit": -1}, "time_limit"),
        ({"time_limit": "60"}, "time_limit"),
        ({"gap": math.nan}, "gap"),
        ({"gap": 5}, "fraction"),
        ({"seed": -1}, "seed"),
        ({"threads": 0}, "threads"),
        ({"rank_by": "size"}, "rank_by"),
        ({"k": 0}, "k"),
        ({"k": 5}, "k is 5.* 4"),
        ({"k": 1, "max_k": 2}, "not both"),
        ({"exclude": ["l9"]}, "no site 'l9'"),
        ({"method": "mip", "solver": "abacus"}, "Available"),
    ],
)
def test_a_bad_option_is_named(fig1, options, message):
    with pytest.raises(mo.InputError, match=message):
        mo.solve(fig1, **options)


@pytest.mark.parametrize("method", METHODS)
def test_a_stop_before_the_start_gives_no_plan(fig1, method):
    stop = threading.Event()
    stop.set()
    result = mo.solve(fig1, method=method, stop=stop)
    assert (result.status, result.objective, result.served) == ("unknown", None, 0)
    assert result.sites.empty and list(result.assignments)[:2] == ["customer", "site"]


def test_ctrl_c_while_the_model_is_built_gives_no_plan(fig1):
    def interrupt(progress):
        raise KeyboardInterrupt

    assert mo.solve(fig1, progress=interrupt).status == "unknown"


def test_a_false_bound_is_raised(fig1, monkeypatch):
    def boastful(problem, options, control):
        return Outcome(
            solve_by(method_named("exact"), problem, options, control).plan, bound=10.146
        )

    monkeypatch.setattr(solving, "method_from", lambda name: METHODS[name].solving_by(boastful))
    with pytest.raises(FalseBound):
        mo.solve(fig1)


def test_threads_can_share_an_instance(fig1):
    jobs = [(method, k) for method in METHODS for k in OPTIMA]

    def objective(job):
        return mo.solve(fig1, job[1], method=job[0]).objective

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(objective, jobs)) == list(map(objective, jobs))


def test_stored_json_is_the_whole_result(fig1, tmp_path):
    result = mo.solve(fig1)
    result.write(tmp_path / "plan.json")
    stored = json.loads((tmp_path / "plan.json").read_text())
    assert stored == result.to_dict()
    assert (stored["format"], stored["version"], stored["synthetic"]) == (1, mo.__version__, False)


def test_csv_keeps_ids_from_being_formulas(tmp_path):
    ids = ["=1+1", "-2", "007", "@a", "café"]
    values = [{"site": site, "customer": site, "value": -i + 9} for i, site in enumerate(ids)]
    result = mo.solve(mo.Instance(values=values, synthetic=True), 5)
    result.write(tmp_path / "sites.csv")
    with (tmp_path / "sites.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["id"] for row in rows] == ["'=1+1", "'-2", "007", "'@a", "café"]
    assert (rows[0]["value"], rows[0]["data"]) == ("9.0", "synthetic")


def test_a_published_file_loads_like_an_instance(tmp_path):
    (tmp_path / "line.txt").write_text("3 2 1\n1 2 4\n2 3 5\n")
    result = mo.solve(mo.load(tmp_path / "line.txt"))
    assert (result.objective, result.sites["id"].tolist()) == (-9, ["2"])


def test_every_public_name_exists():
    assert all(getattr(mo, name) for name in mo.__all__)


def test_a_script_without_a_main_guard_can_use_the_worker(tmp_path):
    script = tmp_path / "plan.py"
    script.write_text(
        "import numpy, mitlp_opt as mo\n"
        "instance = mo.Instance.from_matrix(numpy.arange(1.0, 1201).reshape(2, 600))\n"
        "result = mo.solve(instance, 1, method='mip')\n"
        "print(result.status, result.objective, result.warnings)\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == (f"optimal {np.arange(601.0, 1201).sum()} ()\n", "")
