from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

from mitlp_opt.core.arrays import where
from mitlp_opt.core.control import Control
from mitlp_opt.methods.assignment.flow import assign_optimally
from mitlp_opt.problem.problem import Plan
from mitlp_opt.problem.scorer import score_plan
from tests.support.heuristics import groups_of, heuristic_problem, shrink_limits
from tests.support.problems import best_assignment_value, matrix_of, problem_from

NAN = np.nan


def assign_to_all(problem):
    return assign_optimally(problem, where(problem.allowed), Control())


def most_served_and_their_value(problem, values, sites):
    graph = nx.DiGraph()
    graph.add_nodes_from(["source", "sink"])
    for j, count in enumerate(problem.counts):
        graph.add_edge("source", ("customer", j), capacity=int(count))
    for i in sites:
        graph.add_edge(("site", i), "sink", capacity=int(problem.capacity[i]))
        for j in np.flatnonzero(~np.isnan(values[i])):
            graph.add_edge(("customer", j), ("site", i), weight=-round(values[i, j] * 1e12))
    flow = nx.max_flow_min_cost(graph, "source", "sink")
    return sum(flow["source"].values()), -nx.cost_of_flow(graph, flow) / 1e12


@pytest.mark.seeds(range(300))
@pytest.mark.parametrize("tiny_limits", [False, True])
def test_matches_network_simplex(monkeypatch, tiny_limits, seed):
    if tiny_limits:
        shrink_limits(monkeypatch, seed)
    problem, control = heuristic_problem(seed, 10, 24), Control()
    if seed % 2:  # few places, so that the sites do the choosing
        problem = replace(problem, capacity=np.minimum(problem.capacity, 2))
    rng = np.random.default_rng(seed)
    sites = rng.permutation(where(problem.allowed & (rng.random(len(problem.allowed)) < 0.8)))
    assignment = assign_optimally(problem, sites, control)
    if problem.serve_all:
        served, best = most_served_and_their_value(problem, matrix_of(problem), sites)
        assert assignment.amount.sum() == served, seed
    else:
        best = best_assignment_value(problem, matrix_of(problem), sites)
    assert assignment.amount @ assignment.value == pytest.approx(best, abs=1e-8), seed
    score = score_plan(replace(problem, k=len(sites), serve_all=False), Plan(sites, assignment), 1)
    assert score.objective == pytest.approx(best + problem.bonus[sites].sum(), abs=1e-8)


def test_gives_up_the_best_pair_for_a_better_whole():
    problem = problem_from([[5, 4], [4, NAN]], k=2, capacity=1)
    assert groups_of(assign_to_all(problem)) == {0: [1], 1: [0]}


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 1, 0], [1, 2, 0]])
def test_small_values_still_count_beside_huge_ones(order):
    values = np.array([[1e9, 0.1, 0.4], [1e9, 0.4, 0.1], [1e9 + 0.1, 0.1, 0.1]])[:, order]
    assignment = assign_to_all(problem_from(values, k=3, capacity=1))
    assert assignment.value.tolist() == [0.4, 0.4, 1e9 + 0.1]


def test_huge_counts_times_huge_values_do_not_overflow():
    values = [[5e9, 4e9], [4e9, 1.0]]
    assignment = assign_to_all(problem_from(values, k=2, capacity=10**12, counts=10**12))
    assert assignment.customer.tolist() == [1, 0]
    assert assignment.amount.tolist() == [10**12, 10**12]


def test_serve_all_shifts_a_long_chain_to_serve_one_more():
    size = 400
    values = np.full((size, size), NAN)
    values[np.arange(size), np.arange(size)] = -1e9
    values[np.arange(1, size), np.arange(size - 1)] = 1e9
    assignment = assign_to_all(problem_from(values, k=size, capacity=1, serve_all=True))
    assert groups_of(assignment) == {i: [i] for i in range(size)}


def test_serve_all_strands_the_least_valuable_when_places_are_short():
    problem = problem_from([[-3, -1, -2, NAN]], k=1, capacity=2, serve_all=True)
    assert groups_of(assign_to_all(problem)) == {0: [1, 2]}
