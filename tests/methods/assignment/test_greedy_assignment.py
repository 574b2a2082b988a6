import numpy as np
import pytest

from mitlp_opt.core.arrays import where
from mitlp_opt.core.control import Control
from mitlp_opt.methods.assignment import greedy, pairs
from mitlp_opt.methods.assignment.greedy import assign_greedily
from tests.support.heuristics import Plain, groups_of, heuristic_problem, shrink_limits
from tests.support.problems import problem_from

NAN = np.nan


def assign_to_all(problem):
    return groups_of(assign_greedily(problem, where(problem.allowed), Control()))


@pytest.mark.parametrize("tiny_limits", [False, True])
def test_matches_the_plain_rule(monkeypatch, tiny_limits):
    for seed in range(300):
        if tiny_limits:
            shrink_limits(monkeypatch, seed)
        problem, control = heuristic_problem(seed), Control()
        rng = np.random.default_rng(seed)
        sites = rng.permutation(where(rng.random(len(problem.site_ids)) < 0.8))
        plain = Plain(problem)
        assignment = assign_greedily(problem, sites, control)
        assert groups_of(assignment) == plain.assign(sites), seed
        assert (assignment.value == plain.values[assignment.site, assignment.customer]).all()


def test_the_best_pair_goes_first_even_at_a_loss_overall():
    assert assign_to_all(problem_from([[5, 4], [4, NAN]], k=2, capacity=1)) == {0: [0]}


def test_ties_go_to_the_lower_site_and_then_the_lower_customer(monkeypatch):
    problem = problem_from(np.ones((3, 5)), k=3, capacity=2)
    assert assign_to_all(problem) == {0: [0, 1], 1: [2, 3], 2: [4]}
    monkeypatch.setattr(greedy, "_PAIRS_A_BAND", 1)
    monkeypatch.setattr(pairs, "_PAIRS_A_CHUNK", 1)
    assert assign_to_all(problem) == {0: [0, 1], 1: [2, 3], 2: [4]}


def test_a_customer_with_a_count_is_split():
    problem = problem_from([[2], [1]], k=2, capacity=2, counts=3)
    assert assign_to_all(problem) == {0: [0, 0], 1: [0]}


def test_only_serve_all_serves_without_a_gain():
    assert assign_to_all(problem_from([[1, 0, -1]], k=1)) == {0: [0]}
    assert assign_to_all(problem_from([[1, 0, -1]], k=1, serve_all=True)) == {0: [0, 1, 2]}
