"""Each switch against the plain forest, and its rules on problems small enough to follow."""

import itertools

import numpy as np
import pytest

from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.methods.assignment.flow import assign_optimally
from mitlp_opt.methods.forest import pairing as matching
from mitlp_opt.methods.forest.build import MOST_LEAVES_TO_MATCH, build_forest
from mitlp_opt.methods.forest.forest import tree_text
from mitlp_opt.methods.forest.method import solve_forest, solve_forest_exact
from mitlp_opt.methods.forest.query import pick_sites
from mitlp_opt.problem.problem import Options
from mitlp_opt.problem.switches import CHOICES, Switches
from tests.support.heuristics import Plain, assert_same_forest, groups_of, heuristic_problem
from tests.support.problems import problem_from

NAN = np.nan
EVERY_SETTING = [Switches(*choices) for choices in itertools.product(*CHOICES.values())]


def forest_of(problem, **switches):
    return build_forest(problem, Control(), exact=False, switches=Switches(**switches))


def trees(problem, **switches):
    return [tree.replace("s000", "") for tree in tree_text(forest_of(problem, **switches))]


def assigned(plain, sites, effort):
    if effort == "greedy":
        return plain.assign(sites)
    return groups_of(assign_optimally(plain.problem, np.array(sites, np.int32), Control()))


def test_every_setting_matches_the_plain_forest_whichever_the_method():
    for seed, switches in enumerate(4 * EVERY_SETTING):
        problem = heuristic_problem(seed)
        plain = Plain(problem, switches.rank_by)
        roots = plain.forest(assigned(plain, plain.candidates, switches.leaves), switches.pairing)
        exact = seed % 3 == 0
        forest = build_forest(problem, Control(), exact=exact, switches=switches)
        assert_same_forest(forest, plain, roots, seed)

        sites, claimed = plain.pick(roots, problem.k, switches.pick)
        groups = assigned(plain, sites, switches.assign)
        solve = solve_forest_exact if exact else solve_forest
        outcome = solve(problem, Options(switches=switches), Control())
        if problem.serve_all and sum(map(len, groups.values())) < problem.counts.sum():
            assert outcome.plan is None, seed
        else:
            assert outcome.plan.sites.tolist() == sites, seed
            assert groups_of(outcome.plan.assignment) == groups, seed
            assert outcome.claimed == pytest.approx(claimed, abs=1e-9), seed


def test_ruling_pairs_out_never_changes_a_matching(monkeypatch):
    for seed in range(120):
        rng = np.random.default_rng(seed)
        count = rng.integers(2, 30)
        weight = rng.uniform(0, 4, (count, count)) + rng.choice([0, 20]) * rng.random(count)
        weight *= rng.random(weight.shape) < rng.choice([0.1, 0.4, 1])
        weight = np.triu(weight.round(rng.choice([0, 9])), 1)  # whole numbers tie often
        found = []
        for few_pairs in 0, weight.size:
            monkeypatch.setattr(matching, "_FEW_PAIRS", few_pairs)
            found.append(matching.best_matching(weight))
        assert found[0] == found[1], seed


def test_matching_gives_up_the_best_pair_for_two_good_ones():
    chain = [[3, 2, NAN, NAN], [NAN, 3, 2.5, NAN], [NAN, NAN, 3, 2], [NAN, NAN, NAN, 3]]
    problem = problem_from(chain, k=1, capacity=2)
    assert trees(problem) == ["1(0, 1(1, 2))", "3"]
    assert trees(problem, pairing="matching") == ["0(0, 1)", "2(2, 3)"]


def test_matching_still_merges_pairs_of_no_positive_score():
    problem = problem_from(1 + np.eye(2), k=1, bonus=[-10, -9])
    assert trees(problem, pairing="matching") == ["1(0, 1)"]


def test_matching_refuses_too_many_leaves():
    problem = problem_from(np.eye(MOST_LEAVES_TO_MATCH + 1), k=1)
    with pytest.raises(InputError, match=r"at most 400 leaves.* has 401.*`falling`"):
        forest_of(problem, pairing="matching")


def test_the_best_labels_may_come_from_one_tree():
    problem = problem_from([[9, 1, NAN], [NAN, 8, NAN], [NAN, NAN, 1]], k=2)
    forest = forest_of(problem)
    for pick, expected in ("level", ([0, 2], 11)), ("best", ([0, 1], 18)):
        sites, claimed = pick_sites(forest, 2, pick=pick)
        assert (sites.tolist(), claimed) == expected
