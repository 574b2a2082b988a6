"""No plan, status or gap depends on the unit of the values, or on the size of the counts."""

import numpy as np
import pytest

import mitlp_opt as mo
from mitlp_opt.methods.units import normalised


def instance_in(unit, seed, crowd=1):
    """Thirds and tenths tie in sums that rounding would tell apart. Sites have twins."""
    rng = np.random.default_rng(seed)
    shape = int(rng.integers(4, 7)), int(rng.integers(4, 12))
    steps = rng.integers(-1, 5, shape)
    values = [steps / 10, steps / 3, rng.uniform(-0.2, 1, shape)][seed % 3]
    values[rng.random(shape) < 0.2] = np.nan
    values[0, 0] = 1
    values[-1] = values[0]
    return mo.Instance.from_matrix(
        values * unit / crowd,
        bonus=rng.integers(-9, 1, shape[0]) / 10 * (seed % 2) * unit,
        counts=rng.integers(1, 3, shape[1]) * crowd,
        capacity=rng.integers(2, 12, shape[0]) * crowd,
    )


def answers(instance, seed):
    size = {"k": 2} if seed % 4 < 2 else {"max_k": 3}
    size["serve_all"] = seed % 5 == 0
    results = [mo.solve(instance, method=it, **size) for it in ("exact", "mip", "local-search")]
    results.append(mo.score(instance, [1, 2]))
    found = [
        (it.status, it.gap, sorted(it.sites["id"]), it.assignments[["customer", "site", "count"]])
        for it in results
    ]
    words = [(*it[:1], it[2], it[3].values.tolist()) for it in found]
    gaps = [it[1] for it in found]
    curve, others = mo.curve(instance, [1, 2, 3]), mo.alternatives(instance, plans=3, **size)
    why = mo.explain(instance, ["1", "3"], **size)
    words += [curve.points["status"].tolist(), why.status, why.plan, why.rows("moves")]
    words += [sorted((row["k"], row["id"]) for row in curve.rows("sites"))]
    words += [sorted((row["rank"], row["id"]) for row in others.rows("sites"))]
    words += [[(row["opened"], row["closed"], row["is_proved"]) for row in why.rows("sites")]]
    words += [["costs nothing" in text for text in why.summary.values()]]
    return words, gaps + [row["gap"] for row in curve.rows("points") + others.rows("plans")]


@pytest.mark.parametrize("seed", range(9))
def test_a_power_of_ten_changes_no_plan_status_or_gap(seed):
    words, gaps = answers(instance_in(1, seed), seed)
    for power in (-1 - 3 * seed, 3 + seed):
        scaled_words, scaled_gaps = answers(instance_in(10.0**power, seed), seed)
        assert scaled_words == words
        np.testing.assert_allclose(np.array(scaled_gaps, float), np.array(gaps, float), 1e-9)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("method", ["exact", "mip"])
def test_huge_counts_with_tiny_values_have_the_same_optimum(seed, method):
    query = {"max_k": 3, "serve_all": seed % 4 == 0, "method": method}
    few, many = (mo.solve(instance_in(1, seed, crowd), **query) for crowd in (1, 499_999_999))
    assert many.status == few.status
    assert many.objective == pytest.approx(few.objective, abs=1e-9)


def test_a_tiny_loss_is_still_a_gap():
    result = mo.score(mo.Instance.from_matrix([[1e-10], [9e-10]]), [1])
    assert result.status == "feasible" and result.gap == pytest.approx(8 / 9)


@pytest.mark.parametrize("method", ["exact", "mip"])
def test_tiny_values_add_up_over_huge_counts(method):
    instance = mo.Instance.from_matrix(
        np.array([[0, 3, 2, 4], [0, 0, 2, 3], [0, 4, 3, 2]]) / 1e10,
        bonus=[-1, -4, -8],
        counts=10**10,
        capacity=np.array([3, 4, 3]) * 10**10,
    )
    result = mo.solve(instance, max_k=3, method=method)
    assert result.status == "optimal" and result.objective == pytest.approx(8)


def test_normalising_never_lowers_a_value_beyond_noise():
    values = np.random.default_rng(0).normal(0, 30, 1000)
    unit, (rounded,) = normalised(values)
    error = (rounded * unit - values) / np.abs(values)
    assert error.min() > -1e-14 and error.max() < 1e-11
