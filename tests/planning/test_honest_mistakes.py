"""Inputs that look right to their author, and must not change the answer unnoticed."""

import json

import numpy as np
import pandas as pd
import pytest

import mitlp_opt as mo
from mitlp_opt.cli.main import main

VALUES = [{"site": "a", "customer": "x", "value": 1}, {"site": "b", "customer": "x", "value": 2}]


@pytest.mark.parametrize("method", ["exact", "mip", "forest-exact"])
def test_a_huge_unused_penalty_does_not_blur_small_differences(method):
    values = -0.4 + 1e-5 * np.roll(np.eye(6), 1, axis=1)
    values[0, 3] = -1e12
    instance = mo.Instance.from_matrix(values, capacity=1)
    result = mo.solve(instance, 6, serve_all=True, method=method)
    assert result.objective == pytest.approx(-2.4 + 6e-5, abs=1e-9)
    assert result.bound is None or result.bound >= -2.4 + 6e-5 - 1e-9


def test_a_penalty_past_the_limit_is_refused_with_the_way_round():
    with pytest.raises(mo.InputError, match=r"row 1, column 2.*NaN"):
        mo.Instance.from_matrix([[1, -1e20]])
    with pytest.raises(mo.InputError, match=r"row 1, column 'value'.*leave its row out"):
        mo.Instance(values=[{"site": "a", "customer": "x", "value": -1e20}])


def test_a_masked_pair_cannot_be_served():
    instance = mo.Instance.from_matrix(np.ma.masked_greater([[1.0, 99], [3, 4]], 10))
    assert mo.solve(instance, 1).objective == 7


def test_a_labelled_matrix_keeps_its_labels_and_aligns_series():
    frame = pd.DataFrame([[5, 5], [4, 3]], index=["A", "B"], columns=["y", "x"])
    result = mo.solve(mo.Instance.from_matrix(frame, capacity=pd.Series({"B": 1, "A": 0})), 1)
    assert result.assignments[["customer", "site"]].to_numpy().tolist() == [["y", "B"]]
    with pytest.raises(mo.InputError, match="each of its labels"):
        mo.Instance.from_matrix(frame, capacity=pd.Series([1, 0]))


def test_an_infinite_capacity_is_no_limit():
    sites = pd.DataFrame({"id": ["a", "b"], "capacity": [np.inf, 0]})
    assert mo.solve(mo.Instance(sites=sites, values=VALUES), 2).objective == 1


@pytest.mark.parametrize(
    ("tables", "advice"),
    [
        ({"sites": [{"id": "a", "capacity": 1}, {"id": "b", "capcity": 1}]}, "as 'capacity'"),
        ({"customers": [{"id": "x", "demand": 9}]}, "as 'count'"),
    ],
)
def test_a_column_that_was_meant_to_count_is_read_and_pointed_out(tables, advice):
    (warning,) = mo.Instance(values=VALUES, **tables).warnings
    assert advice in warning


def test_a_cost_without_a_budget_is_pointed_out():
    instance = mo.Instance(values=VALUES, sites=[{"id": "a", "cost": 9}, {"id": "b", "cost": 9}])
    assert "negative `bonus`" in mo.solve(instance, 1).warnings[0]
    assert not mo.solve(instance, 1, budget=9).warnings


def test_rivals_under_a_misspelt_category_are_pointed_out(fig1_path):
    tables = json.loads(fig1_path.read_text())
    tables = {key: tables[key] for key in ("crs", "nodes", "roads", "trips")}
    rivals = [{"x": 0, "y": 0, "category": "VSC"}]
    (warning,) = mo.Instance(**tables, facilities=rivals).warnings
    assert "'VCS'" in warning and "'vsc'" in warning


def test_gap_keeps_every_k_given(fig1_path, capsys):
    main(["gap", str(fig1_path), "-k", "1", "-k", "2", "--method", "exact", "--json"])
    assert [row["k"] for row in json.loads(capsys.readouterr().out)["rows"]] == [1, 2]
