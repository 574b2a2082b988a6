"""One rule of the forest a test, each on a problem small enough to follow by eye."""

from dataclasses import replace

import numpy as np
import pytest

import mitlp_opt as mo
from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.methods.forest.build import build_forest, merge_distance
from mitlp_opt.methods.forest.forest import forest_nodes, forest_statistics, tree_text
from mitlp_opt.methods.forest.method import solve_forest, solve_forest_exact
from mitlp_opt.methods.forest.query import pick_sites
from mitlp_opt.methods.forest.ranking import rounded
from mitlp_opt.problem.problem import Options
from mitlp_opt.problem.switches import Switches
from tests.support.heuristics import with_reward
from tests.support.problems import problem_from

NAN = np.nan
SOLVERS = [solve_forest, solve_forest_exact]


def forest_of(problem, rank_by="value"):
    forest = build_forest(problem, Control(), exact=False, switches=Switches(rank_by=rank_by))
    return replace(forest, site_ids=np.array(list("abcdefgh")[: len(forest.site_ids)], object))


def test_roots_that_cannot_serve_each_other_stay_apart():
    assert tree_text(forest_of(problem_from([[1, NAN], [NAN, 2]], k=1))) == ["b", "a"]


def test_a_parent_need_not_be_the_one_that_can_serve_the_other():
    forest = forest_of(problem_from([[1, 1], [NAN, 5]], k=1))
    assert tree_text(forest) == ["b(a, b)"]
    assert forest.served[forest.depth == 0] == 1


def test_labels_merge_up_to_exactly_delta_apart():
    problem = problem_from(1 + np.eye(3), k=1)
    at_delta = np.array([[0, 0], [0.3, 0], [0.6, 0]])
    assert tree_text(forest_of(replace(problem, xy=at_delta))) == ["a(a, b)", "c"]
    beyond = np.array([[0, 0], [0.31, 0], [0.6, 0]])
    assert tree_text(forest_of(replace(problem, xy=beyond))) == ["b(b, c)", "a"]


@pytest.mark.parametrize("shape", ["cloud", "line", "point"])
def test_delta_of_many_sites(shape):
    xy = np.random.default_rng(0).normal(0, 1000, (700, 2))
    xy = {"cloud": xy, "line": xy[:, :1] * [0, 1], "point": 0 * xy}[shape]
    widest = np.linalg.norm(xy[:, None] - xy, axis=2).max()
    assert merge_distance(problem_from(np.ones((700, 1)), k=1, xy=xy)) == pytest.approx(widest / 2)


def test_the_order_of_adding_decides_no_tie():
    assert tree_text(forest_of(problem_from([[0.3, 0.3], [0.2, 0.4]], k=1))) == ["a(a, b)"]
    large = rounded(np.array([1e9 + 0.1 + 0.2 + 0.3, 0.3 + 0.2 + 0.1 + 1e9, 1e9 + 0.601, 1e-9]))
    assert large.tolist() == [1e9 + 0.6, 1e9 + 0.6, 1e9 + 0.601, 1e-9]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "how",
    [{"method": "kmedoids"}, {"method": "forest"}, {"method": "forest", "pairing": "matching"}],
)
def test_tiny_values_give_the_same_sites_as_ordinary_ones(seed, how):
    values = np.random.default_rng(seed).random((9, 20))
    instances = (mo.Instance.from_matrix(values * unit, capacity=6) for unit in (1, 1e-12))
    usual, tiny = (sorted(mo.solve(it, 3, **how).sites["id"]) for it in instances)
    assert tiny == usual


def test_popularity_gives_nothing_for_merely_serving():
    problem = with_reward(problem_from([[0.9, 0.9, 0.9], [NAN, NAN, 2.5]], k=1), 1.0)
    assert tree_text(forest_of(problem, "value")) == ["a(a, b)"]
    assert tree_text(forest_of(problem, "popularity")) == ["b(a, b)"]


def test_serve_all_does_not_reward_serving_fewer():
    problem = problem_from([[NAN, -1, NAN], [-2, -2, -2], [-9, NAN, NAN]], k=1, serve_all=True)
    outcome = solve_forest(problem, Options(), Control())
    assert outcome.plan.sites.tolist() == [1]
    assert outcome.claimed == -6


def test_too_few_leaves_are_made_up_by_stand_alone_value():
    problem = problem_from([[5, 5], [1, 1], [4, NAN]], k=2)
    forest = forest_of(problem)
    sites, claimed = pick_sites(forest, 2, problem)
    assert (sites.tolist(), claimed) == ([0, 2], 10)
    with pytest.raises(InputError, match="fewer than k = 2"):
        pick_sites(forest, 2)
    with pytest.raises(InputError, match="only 3 candidates"):
        pick_sites(forest, 4, problem)


@pytest.mark.parametrize("solve", SOLVERS)
def test_a_forest_may_have_no_leaves(solve):
    problem = problem_from([[-1], [NAN]], k=1, bonus=[0, 2])
    forest = forest_of(problem)
    assert (tree_text(forest), len(forest_nodes(forest))) == ([], 0)
    assert forest_statistics(forest)["height"] == 0
    assert solve(problem, Options(), Control()).plan.sites.tolist() == [1]


def test_a_hub_takes_one_root_a_round():
    values = np.where(np.eye(5), 2, NAN)
    values[0] = [9, 1.1, 1.4, 1.2, 1.3]
    forest = forest_of(problem_from(values, k=1))
    assert tree_text(forest) == ["a(a(a(a(a, c), e), d), b)"]
    assert forest.level_sizes.tolist() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("solve", SOLVERS)
def test_names_a_stranded_customer(solve):
    outcome = solve(problem_from([[2, NAN], [NAN, 1]], k=1, serve_all=True), Options(), Control())
    assert outcome.plan is None and outcome.infeasible is None
    assert "'c0001'" in outcome.warnings[0]


@pytest.mark.parametrize("solve", SOLVERS)
def test_a_stop_gives_a_warning_and_no_plan(solve):
    def interrupt(progress):
        if progress.stage.startswith("merging"):
            raise KeyboardInterrupt

    for control in Control(time_limit=0), Control(progress=interrupt):
        outcome = solve(problem_from(1 + np.eye(2), k=1), Options(), control)
        assert outcome.plan is None
        assert "stopped" in outcome.warnings[0]
