"""Its optimum is tested with the other goals' enumeration."""

import math

import pytest

import mitlp_opt as mo

HALVING = {"goal": "coverage", "decay": "exponential", "beta": math.log(2), "k": 1}
TRAVEL = [[0, 2, 3], [1, 1, 1]]


@pytest.mark.parametrize("method", ["exact", "mip", "local-search"])
@pytest.mark.parametrize(
    ("keys", "site", "score"),
    [({}, "2", 12), ({"within": 0.5}, "1", 8), ({"decay": "linear", "within": 1}, "1", 8)],
)
def test_a_person_counts_half_for_each_step(method, keys, site, score):
    instance = mo.Instance.from_travel(TRAVEL, counts=[8, 8, 8])
    result = mo.solve(instance, method=method, query=mo.Query(**HALVING), **keys)
    assert list(result.sites["id"]) == [site] and result.objective == pytest.approx(score)


def test_with_no_limit_nobody_is_said_to_be_covered(tmp_path):
    mo.solve(mo.Instance.from_travel(TRAVEL), **HALVING).write(tmp_path / "plan.html")
    page = (tmp_path / "plan.html").read_text(encoding="utf-8")
    assert "has a nearness score of 1.5 for 3 people" in page and "halves with every 1" in page


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"beta": None}, "needs `beta`"),
        ({"beta": 0}, "beta must be above 0"),
        ({"decay": "linear", "within": 2}, "applies only to `decay: exponential`"),
        ({"goal": "median", "decay": None}, "`beta` does not apply to the goal `median`"),
    ],
)
def test_beta_goes_with_it_and_with_nothing_else(keys, message):
    with pytest.raises(mo.InputError, match=message):
        mo.solve(mo.Instance.from_travel(TRAVEL), **HALVING | keys)
