"""The kernels under pytest-benchmark: `pytest benchmarks/test_kernels.py`."""

from dataclasses import replace

import numpy as np
import pytest

import mitlp_opt as mo
from benchmarks.jobs.kernels import count_pairs, fingerprint, problem_of
from mitlp_opt.core.control import Control
from mitlp_opt.methods.assignment.flow import assign_optimally
from mitlp_opt.methods.assignment.greedy import assign_greedily
from tests.support.utilities import PlainModel, instance_of, random_city


@pytest.fixture(scope="module")
def city():
    return mo.generate("beijing-tenth").instance()


@pytest.fixture(scope="module")
def problem(city):
    return problem_of(city)


def some_sites(problem, count):
    order = np.random.default_rng(0).permutation(len(problem.site_ids))
    return np.sort(order[:count]).astype(np.int32)


@pytest.mark.benchmark(group="500 columns of beijing-tenth")
@pytest.mark.parametrize("threads", [1, 2])
def test_columns(benchmark, problem, threads):
    sites = some_sites(problem, 500)
    assert fingerprint(problem, sites, threads) == fingerprint(problem, sites, 1)
    assert benchmark(count_pairs, problem, sites, threads) > 0


@pytest.mark.benchmark(group="every column of a random city of 60 nodes and 60 customers")
@pytest.mark.parametrize("how", ["kernel", "plain reference"])
def test_columns_against_the_reference(benchmark, how):
    town = random_city(0, nodes=60, customers=60)
    source = problem_of(instance_of(town, query={"category": "VCS", "k": 1})).source
    plain, sites = PlainModel(town), np.arange(60, dtype=np.int32)
    expected = sorted(plain.utilities().values())
    assert np.sort(source.details(sites).utility) == pytest.approx(expected, abs=1e-6)
    benchmark(plain.utilities if how == "plain reference" else lambda: source.values(sites))


@pytest.mark.benchmark(group="outline of beijing-tenth")
@pytest.mark.parametrize("threads", [1, 2])
def test_outline(benchmark, city, threads):
    def fresh_source():  # a source keeps its outline
        return (problem_of(city).source,), {}

    with Control(threads=threads) as control:
        outline = benchmark.pedantic(
            lambda source: source.outline(control), setup=fresh_source, rounds=5, warmup_rounds=1
        )
    assert len(outline.rest) == len(city.data.sites.ids)


@pytest.mark.benchmark(group="columns and assignment of 100 sites with room for half the city")
@pytest.mark.parametrize("assign", [assign_greedily, assign_optimally])
def test_assignment(benchmark, problem, assign):
    crowded = replace(problem, capacity=np.full_like(problem.capacity, len(problem.counts) // 200))
    sites = some_sites(problem, 100)
    assignment = benchmark.pedantic(assign, (crowded, sites, Control()), rounds=3, warmup_rounds=1)
    assert 0 < assignment.amount.sum() <= crowded.capacity[sites].sum()
