"""The paper's methods with served peers, against the plain ones."""

import json
from dataclasses import replace

import numpy as np
import pytest

import mitlp_opt as mo
from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.methods.assignment.flow import assign_optimally
from mitlp_opt.methods.forest import candidates
from mitlp_opt.methods.forest import ranking as served
from mitlp_opt.methods.forest.build import build_forest
from mitlp_opt.methods.forest.candidates import best_alone
from mitlp_opt.methods.forest.query import pick_sites
from mitlp_opt.methods.forest.ranking import GroupRanking
from mitlp_opt.methods.kmedoids import solve_kmedoids
from mitlp_opt.methods.served import groups
from mitlp_opt.planning import gap as contest
from mitlp_opt.problem.problem import Options
from mitlp_opt.problem.switches import Switches
from tests.support.heuristics import PlainServed, assert_same_forest, groups_of, served_problem


@pytest.fixture(scope="module")
def problems():
    return [served_problem(seed) for seed in range(40)]


@pytest.fixture(scope="module")
def served_fig1(fig1_path):
    document = json.loads(fig1_path.read_text())
    tables = {key: document[key] for key in document.keys() - {"format", "description"}}
    return mo.Instance(**tables | {"model": tables["model"] | {"peers": "served"}})


def ranking_for(seed):
    return "popularity" if seed % 3 == 0 else "value"


@pytest.mark.parametrize("pairing", ["falling", "matching"])
@pytest.mark.parametrize("merges", ["greedy", "exact"])
def test_trees_and_answers_match(problems, merges, pairing):
    for seed, problem in enumerate(problems):
        switches = Switches("greedy", merges, pairing, ranking_for(seed))
        plain = PlainServed(problem, switches.rank_by, merges)
        roots = plain.forest(pairing=pairing)
        forest = build_forest(problem, Control(), exact=False, switches=switches)
        assert_same_forest(forest, plain, roots, seed)
        for pick in "level", "best":
            sites, claimed = pick_sites(forest, problem.k, problem, pick=pick)
            expected_sites, expected_claim = plain.pick(roots, problem.k, pick)
            assert sites.tolist() == expected_sites, seed
            assert claimed == pytest.approx(expected_claim, abs=1e-9), seed


def test_the_exact_forest_grows_from_the_optimal_assignment(problems):
    for seed, problem in enumerate(problems[:12]):
        plain = PlainServed(problem, merges="exact")
        leaves = assign_optimally(problem, np.array(plain.candidates, np.int32), Control())
        forest = build_forest(problem, Control(), exact=True)
        assert_same_forest(forest, plain, plain.forest(groups_of(leaves)), seed)


def test_exact_merges_sometimes_beat_greedy_ones(problems):
    def values(problem, merges):
        switches = Switches(merges=merges)
        return build_forest(problem, Control(), exact=False, switches=switches).value.sum()

    assert any(values(problem, "exact") > values(problem, "greedy") + 1e-6 for problem in problems)


@pytest.mark.parametrize("merges", ["greedy", "exact"])
def test_stand_alone_values_match(problems, monkeypatch, merges):
    monkeypatch.setattr(candidates, "_SITES_A_CHUNK", 1)  # so that bounds rule sites out
    for seed, problem in enumerate(problems[:20]):
        problem = replace(problem, capacity=np.minimum(problem.capacity, 3))
        ranking, none = GroupRanking(problem, ranking_for(seed)), np.empty(0, np.int32)
        found = best_alone(ranking, none, 2, Control(threads=1), exact=merges == "exact")
        assert sorted(found) == PlainServed(problem, ranking_for(seed), merges).fill([], 2), seed


def test_kmedoids_matches(problems, monkeypatch):
    monkeypatch.setattr(candidates, "_SITES_A_CHUNK", 1)
    for seed, problem in enumerate(problems):
        problem = replace(problem, k=1 + seed % 4)
        options = Options(switches=Switches(rank_by=ranking_for(seed)))
        plan = solve_kmedoids(problem, options, Control(threads=1)).plan
        found = plan and (plan.sites.tolist(), groups_of(plan.assignment))
        assert found == PlainServed(problem, ranking_for(seed)).kmedoids(), seed


@pytest.mark.parametrize("method", ["forest", "forest-exact"])
def test_the_worked_example(served_fig1, method):
    result = mo.solve(served_fig1, 2, method=method)
    assert result.sites["id"].tolist() == ["l2", "l4"]
    assert (result.objective, result.claimed) == pytest.approx((10.146021, 10.146021), abs=1e-6)


def test_gap_does_without_an_optimal_assignment_that_is_out_of_reach(served_fig1, monkeypatch):
    def refuse(*_):
        raise InputError("too large")

    monkeypatch.setattr(contest, "assign_optimally", refuse)
    row = mo.gap(served_fig1, 3, methods=["forest"]).records[-1]
    assert row.bound == pytest.approx(10.273534, abs=2e-5)
    assert row.gap > 0 and row.gap_sites is None and row.gap_assignment is None


def test_a_forest_of_served_peers_is_refused_for_passing_ones(served_fig1, fig1):
    with pytest.raises(InputError, match="`peers` was served"):
        mo.query_forest(mo.build_forest(served_fig1), fig1)


def test_too_many_leaves_are_refused(served_fig1, monkeypatch):
    monkeypatch.setattr(served, "MOST_LEAVES", 2)
    with pytest.raises(InputError, match=r"at most 2 leaves.*`kmedoids`"):
        mo.solve(served_fig1, method="forest")


def test_leaves_too_large_for_an_exact_merge_are_refused(served_fig1, monkeypatch):
    monkeypatch.setattr(groups, "MOST_CUSTOMERS", 3)
    with pytest.raises(InputError, match=r"largest leaves have 4.*`merges` to `greedy`"):
        mo.solve(served_fig1, method="forest", merges="exact")
    assert mo.solve(served_fig1, method="forest").has_plan
