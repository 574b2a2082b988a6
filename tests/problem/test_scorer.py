from dataclasses import replace

import numpy as np
import pytest

from mitlp_opt.problem.bays import Bays
from mitlp_opt.problem.goals import Fewest
from mitlp_opt.problem.problem import Assignment, Plan
from mitlp_opt.problem.scorer import BrokenPlan, score_plan
from tests.support.bays import TimedSource
from tests.support.problems import problem_from

VALUES = [[1, 2, np.nan], [4, 8, 16], [32, 64, 128]]


def plan(sites, *rows):
    site, customer, amount = np.array(rows, np.int64).reshape(-1, 3).T
    wrong_values = np.full(len(rows), 999.0)
    rows = Assignment(site.astype(np.int32), customer.astype(np.int32), amount, wrong_values)
    return Plan(np.array(sites, np.int32), rows)


def problem(**changes):
    return problem_from(VALUES, 2, capacity=3, bonus=[0.5, -0.25, 0], counts=[1, 3, 1], **changes)


def test_the_objective_comes_from_the_source_and_not_from_the_plan():
    score = score_plan(problem(), plan([1, 0], (0, 1, 2), (1, 1, 1), (1, 2, 1)))
    assert score.objective == 28.25
    assert score.site_value.tolist() == [23.75, 4.5]
    assert score.site_served.tolist() == [2, 2]


@pytest.mark.parametrize(
    ("rule", "broken", "changes"),
    [
        ("twice", plan([0, 0]), {}),
        ("too many", plan([0, 1, 2]), {}),
        ("too few", plan([0]), {}),
        ("excluded", plan([0, 1]), {"allowed": np.array([False, True, True])}),
        ("required", plan([0, 1]), {"required": np.array([False, False, True])}),
        ("closed site", plan([0, 1], (2, 0, 1)), {}),
        ("below one", plan([0, 1], (0, 0, 0)), {}),
        ("overfills", plan([0, 1], (0, 0, 1), (0, 1, 3)), {}),
        ("customer twice", plan([0, 1], (0, 0, 1), (1, 0, 1)), {}),
        ("leaves a customer out", plan([0, 1], (0, 0, 1)), {"serve_all": True}),
        ("cannot reach", plan([0, 1], (0, 2, 1)), {}),
    ],
)
def test_every_rule_is_checked(rule, broken, changes):
    with pytest.raises(BrokenPlan, match=rule):
        score_plan(problem(**changes), broken)


def with_bays(total=None, **changes):
    """All visits overlap. A site has one bay or two, at a cost of 1 each."""
    plain, ones = problem(**changes), np.ones(3, np.int64)
    times = np.zeros((3, 3)), np.full(3, 60.0), np.zeros((3, 3))
    bays = Bays(0 * ones, ones, 2 * ones, np.ones(3), total, 1440.0)
    return replace(plain, allocation=bays, source=TimedSource(plain.source, *times))


@pytest.mark.parametrize(
    ("rule", "visitors", "changes"),
    [
        ("at once than it has bays", 3, {}),
        ("breaks the limit on bays", 2, {"total": 2}),
        ("breaks the budget", 2, {"cost": np.ones(3), "budget": 4.5}),
    ],
)
def test_every_rule_of_bays_is_checked(rule, visitors, changes):
    assert score_plan(with_bays(**changes), plan([0, 1], (0, 1, visitors - 1))).objective
    with pytest.raises(BrokenPlan, match=rule):
        score_plan(with_bays(**changes), plan([0, 1], (0, 1, visitors)))


def test_the_target_is_checked():
    fewest = replace(problem(), goal=Fewest(target=0.6))
    assert score_plan(fewest, plan([0, 1], (0, 1, 3))).objective == -2
    with pytest.raises(BrokenPlan, match="misses the target"):
        score_plan(fewest, plan([0, 1], (0, 1, 2)))
