"""The worked example of the paper's Figure 1, and the forest on other small cities."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from mitlp_opt.core.control import Control
from mitlp_opt.demand.build import build_problem
from mitlp_opt.instance.instance import Instance
from mitlp_opt.instance.load import load
from mitlp_opt.methods.forest.build import build_forest, make_leaves
from mitlp_opt.methods.forest.forest import forest_nodes, forest_statistics, tree_text
from mitlp_opt.methods.forest.method import solve_forest, solve_forest_exact
from mitlp_opt.methods.kmedoids import solve_kmedoids
from mitlp_opt.problem.problem import Options
from mitlp_opt.problem.scorer import score_plan
from tests.support.heuristics import Plain, groups_of, shrink_limits

FIG1 = Path(__file__).parents[3] / "instances" / "fig1.json"


@pytest.fixture(scope="module")
def fig1():
    data = load(FIG1).data
    return build_problem(data, data.query, Control())


@pytest.mark.parametrize("exact", [False, True])
def test_figure_1_is_one_tree(fig1, exact):
    assert groups_of(make_leaves(fig1, Control(), exact=exact)[1]) == {
        0: [2],
        1: [0, 3],
        2: [1],
        3: [4, 5],
    }
    forest = build_forest(fig1, Control(), exact=exact)
    assert tree_text(forest) == ["l2(l2(l1, l2), l4(l3, l4))"]


@pytest.mark.parametrize("exact", [False, True])
def test_two_full_roots_stay_apart(fig1, exact):
    forest = build_forest(replace(fig1, capacity=np.array([4, 3, 3, 3])), Control(), exact=exact)
    assert tree_text(forest) == ["l2(l1, l2)", "l4(l3, l4)"]
    assert forest_statistics(forest) == {
        "height": 2,
        "leaves": 4,
        "non_full_leaves": 4,
        "full_leaves": 0,
        "roots": 2,
        "non_full_roots": 0,
        "full_roots": 2,
        "level_sizes": [2, 4],
    }


@pytest.mark.parametrize("solve", [solve_forest, solve_forest_exact])
@pytest.mark.parametrize(
    ("sites", "objective", "claimed"),
    [
        (["l2"], 6.541392, 6.541392),
        (["l2", "l4"], 10.146021, 10.146021),
        (["l1", "l2", "l4"], 10.201577, 12.146021),  # l1 and its parent both claim u3
        (["l1", "l2", "l3", "l4"], 10.312688, 10.312688),
    ],
)
def test_answers(fig1, solve, sites, objective, claimed):
    problem = replace(fig1, k=len(sites))
    outcome = solve(problem, Options(), Control())
    assert problem.site_ids[outcome.plan.sites].tolist() == sites
    assert score_plan(problem, outcome.plan).objective == pytest.approx(objective, abs=1e-6)
    assert outcome.claimed == pytest.approx(claimed, abs=1e-6)


def test_the_table_of_nodes(fig1):
    nodes = forest_nodes(build_forest(fig1, Control(), exact=False))
    assert nodes["site"].tolist() == ["l2", "l2", "l4", "l2", "l4", "l1", "l3"]
    assert nodes["parent"].fillna(-1).tolist() == [-1, 0, 0, 1, 2, 1, 2]
    assert nodes["served"].tolist() == [4, 3, 3, 2, 2, 1, 1]
    assert nodes["full"].tolist() == [True, False, True, False, False, False, False]
    assert (nodes["value"] - nodes["popularity"]).tolist() == pytest.approx(
        nodes["served"].tolist()
    )


@pytest.mark.parametrize("seed", range(12))
def test_cities_match_the_plain_methods(monkeypatch, seed):
    """Random trips on the example's streets, where equal lengths make many ties."""
    rng = np.random.default_rng(seed)
    streets = json.loads(FIG1.read_text())
    ends = rng.choice([node["id"] for node in streets["nodes"]], (40, 2)).tolist()
    data = Instance(
        crs="planar",
        nodes=streets["nodes"],
        roads=streets["roads"],
        trips=[
            {"customer": f"u{i}", "from": a, "to": b, "depart": f"{rng.integers(6, 10):02}:00"}
            for i, (a, b) in enumerate(ends)
        ],
        facilities=[{"x": 900, "y": 400, "category": "cafe"}],
        categories={"cafe": {"capacity": 1 + seed % 6, "stay_mean": 30, "stay_sd": 5}},
        model={"reach": 600, "service_reward": seed % 2},
        query={"category": "cafe", "k": 4},
    ).data
    problem = build_problem(data, data.query, Control())
    shrink_limits(monkeypatch, seed)
    plain = Plain(problem)
    forest = build_forest(problem, Control(), exact=False)
    assert tree_text(forest) == [plain.text(root) for root in plain.forest()]
    plan = solve_kmedoids(problem, Options(), Control()).plan
    assert (plan.sites.tolist(), groups_of(plan.assignment)) == plain.kmedoids()
