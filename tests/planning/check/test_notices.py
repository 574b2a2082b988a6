import numpy as np
import pytest

import mitlp_opt as mo
from mitlp_opt.core.control import Control
from mitlp_opt.results.notices import UNCHECKED_SITES, count_ties
from tests.instance.towns import street
from tests.support.problems import half_hidden, matrix_of, problem_from


def both(instance, *args, **query):
    warnings = mo.solve(instance, *args, **query).warnings
    warnings = tuple(it for it in warnings if it != UNCHECKED_SITES)  # that one is about a plan
    assert mo.check(instance, *args, **query).warnings == warnings
    return warnings


def test_small_instances_draw_no_notice(fig1_path):
    for path in fig1_path.parent.glob("*.json"):
        assert mo.check(path).warnings == ()
    assert both(fig1_path, 1) == ()


@pytest.mark.parametrize(("people", "is_noticed"), [(500, False), (501, True)])
def test_a_sliver_is_under_a_tenth(people, is_noticed):
    instance = street(customers=[{"id": "u", "count": people}])
    warnings = both(instance, 1, category="VCS")
    assert len(warnings) == is_noticed
    for warning in warnings:
        assert "at most 50 of the 501" in warning and "the whole period" in warning
        assert "`bays` limit how many are there at one moment" in warning


@pytest.mark.parametrize(("equal", "is_noticed"), [(49, False), (50, True)])
def test_many_near_ties_are_counted(equal, is_noticed):
    worth = np.append(np.linspace(1, 0.995, equal), np.full(20, 0.98))
    instance = mo.Instance.from_matrix(np.diag(worth), capacity=1)
    warnings = both(instance, 2)
    assert len(warnings) == is_noticed
    assert all("at least 50 of 70" in it and "Capacity counts" in it for it in warnings)
    assert mo.solve(instance, 2, method="forest").warnings == warnings


@pytest.mark.parametrize("seed", range(20))
def test_the_count_is_exact_on_whole_columns_and_never_too_high_on_an_outline(seed):
    rng = np.random.default_rng(seed)
    values = rng.uniform(0.9, 1, (40, 30)) * rng.choice([1, 1, 1, -1, np.nan], (40, 30))
    counts, k = rng.integers(1, 3, 30), int(rng.integers(1, 9))
    problem = problem_from(values, k, 3, rng.uniform(-0.05, 0, 40), counts)
    alone = problem.bonus + [
        np.sort(np.repeat(np.nan_to_num(row).clip(0), counts))[-3:].sum()
        for row in matrix_of(problem)
    ]
    tied = np.count_nonzero(alone >= 0.99 * np.sort(alone)[-k])
    found = [
        count_ties(it, it.source.outline(Control()), Control()).tied
        for it in (problem, half_hidden(problem))
    ]
    assert found[0] == tied >= found[1]
