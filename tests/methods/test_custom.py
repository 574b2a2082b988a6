"""A user's own heuristic, in `solve`, `gap`, `study` and on the command line."""

import itertools
import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mitlp_opt as mo
from mitlp_opt.cli.main import main


@pytest.fixture
def street():
    xy = [[0, 0], [100, 0], [900, 0]]
    values = [[5, 4, np.nan], [4, 5, np.nan], [1, np.nan, 1]]
    return mo.Instance.from_matrix(values, capacity=2, xy=xy, cost=[3, 3, 1])


def test_the_manuals_heuristic_runs_everywhere_even_in_a_worker(fig1_path, monkeypatch):
    root = fig1_path.parents[1]
    section = (root / "docs/library.md").read_text().split("## Your own heuristic")[1]
    code = re.search(r"```python\n(.*?)```", section, re.DOTALL)[1]
    assert len(code.splitlines()) < 20
    monkeypatch.chdir(root)
    names = {"__name__": "__main__"}
    exec(code, names)
    result, comparison, study = names["result"], names["comparison"], names["study"]
    assert (result.method, result.bound) == ("greedy", pytest.approx(10.257132))
    own = comparison.rows.query("method == 'greedy'").set_index("k")
    assert own.loc[3, "objective"] == result.objective
    rows = study.rows.query("method == 'greedy'")
    assert rows["proved"].all()
    assert rows["gap"].tolist() == pytest.approx(own["gap"].tolist(), abs=1e-5)


@pytest.mark.parametrize("choice", [[0, 2], ["1", "3"], np.array([2, 0]), {"1", 2}])
def test_sites_are_numbers_or_ids_and_are_held_against_the_bound(street, choice):
    result = mo.solve(street, 2, method=lambda problem: choice)
    assert sorted(result.sites["id"]) == ["1", "3"]
    assert result.objective == result.bound == 10


def test_a_poor_choice_has_a_gap(street):
    result = mo.solve(street, 1, method=lambda problem: [2])
    assert (result.status, result.objective, result.bound) == ("feasible", 2, pytest.approx(9))


@pytest.mark.parametrize(
    ("choice", "query", "message"),
    [
        ([0], {}, "it has 1 site, but k is 2"),
        ([0, 0], {}, "'1' is given more than once"),
        ([0, 3], {}, "site numbers run from 0 to 2, not 3"),
        ([0, -1], {}, "not -1"),
        (["1", "9"], {}, "no site '9'"),
        ([True, False, True], {}, "True is neither"),
        (None, {}, "expected a list"),
        ([0, 1], {"exclude": ["2"]}, "'2' is excluded"),
        ([0, 1], {"require": ["3"]}, "'3' is required"),
        ([0, 1], {"budget": 5}, "the sites cost 6"),
        ([0, 1], {"min_spacing": 200}, "100 m apart"),
    ],
)
def test_a_choice_that_breaks_a_rule_is_named(street, choice, query, message):
    def mine(problem):
        return choice

    with pytest.raises(mo.InputError, match=f"the choice of `mine`: .*{message}"):
        mo.solve(street, 2, method=mine, **query)


def test_sites_that_leave_someone_out_prove_nothing(street):
    rows = mo.gap(street, 2, methods=[lambda problem: [0, 1]], serve_all=True).rows
    assert rows["status"].tolist() == ["optimal", "unknown"]


def test_the_view_is_read_only_and_agrees_with_the_scorer(fig1):
    def inspect(problem):
        for array in problem.capacity, problem.allowed, problem.counts, problem.xy:
            with pytest.raises(ValueError, match="read-only"):
                array[0] = 0
        customers, values = problem.column("l2")
        assert problem.matrix()[1, customers].tolist() == values.tolist()
        values[:] = 0  # a copy, so the scorer is not misled
        for pair in itertools.combinations(problem.site_ids, 2):
            assert problem.objective(pair) == pytest.approx(mo.score(fig1, pair).objective)
        assert problem.permits([1]) and not problem.permits([0]) and not problem.permits([1, 2, 3])
        return ["l2", "l4"]

    assert mo.solve(fig1, method=inspect, exclude=["l1"]).objective == pytest.approx(10.146021)


def test_it_is_scored_under_served_peers(fig1):
    served = fig1.with_model(peers="served")
    own = mo.solve(served, method=lambda problem: ["l1", "l2"])
    assert own.objective == pytest.approx(mo.score(served, ["l1", "l2"]).objective)


def test_functions_of_one_name_stay_apart(street):
    def forest(problem):
        return [1]

    methods = [lambda problem: [0], lambda problem: [2], forest]
    names = ["exact", "<lambda>", "<lambda> 2", "forest 2"]
    with ThreadPoolExecutor(1) as pool:
        study = mo.study({"instances": street, "k": 1, "methods": methods}, executor=pool)
    for rows in mo.gap(street, 1, methods=methods).rows, study.rows:
        assert (rows["method"].tolist(), rows["objective"].tolist()) == (names, [9, 9, 2, 9])


def test_a_study_reuses_a_functions_runs_only_under_a_version(street, tmp_path, monkeypatch):
    monkeypatch.setattr("mitlp_opt.research.studies.plots.write_plots", lambda *_: [])

    def objective(site, **version):
        spec = {"instances": street, "k": 1, "methods": {"method": lambda _: [site], **version}}
        with ThreadPoolExecutor(1) as pool:
            return mo.study(spec, tmp_path, executor=pool).rows["objective"][1]

    assert [objective(0), objective(2)] == [9, 2]
    assert [objective(0, version="a"), objective(2, version="a")] == [9, 9]
    assert objective(2, version="b") == 2


def test_the_commands_take_a_file_and_its_function(fig1_path, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "my_rules.py").write_text("def first(problem):\n    return range(problem.k)\n")
    method = f"{tmp_path / 'my_rules.py'}:first"
    assert main(["solve", str(fig1_path), "--method", method, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["method"] == "first" and result["gap"] > 0
    assert main(["gap", str(fig1_path), "--methods", "forest,my_rules:first"]) == 0
    assert "first" in capsys.readouterr().out
    assert main(["solve", str(fig1_path), "--method", "my_rules:second"]) == 2
    assert "Cannot load the method my_rules:second" in capsys.readouterr().err
