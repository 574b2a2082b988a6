"""Writes the ready arrays that every solver of a side-by-side run starts from."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.jobs.arrays import Arrays
from benchmarks.jobs.kernels import problem_of
from mitlp_opt.instance.published import read_published
from mitlp_opt.sources.generator.city import generate_city


def city(log, target, preset, **settings):
    generated = generate_city(preset)
    generated = replace(generated, header={**generated.header, "model": settings})
    _save(arrays_of(generated.instance()), target)


def published(log, paths, folder):
    for name, path in paths.items():
        _save(arrays_of(read_published(path)), Path(folder, f"{name}.npz"))


def capacitated_p_median(log, target, customers, sites, k):
    """Uniform points in a 10 km square, demands from 1 to 100, and 20% spare capacity."""
    rng = np.random.default_rng(0)
    distance = np.linalg.norm(rng.random((sites, 1, 2)) - rng.random((customers, 2)), axis=2)
    demand = rng.integers(1, 101, customers)
    capacity = np.full(sites, math.ceil(1.2 * demand.sum() / k))
    _save(Arrays(-10 * distance, capacity, np.zeros(sites), demand, k, True, True), target)


def arrays_of(instance) -> Arrays:
    problem = problem_of(instance)
    sites = np.arange(len(problem.site_ids), dtype=np.int32)
    columns = problem.values(sites)
    values = np.full((len(sites), len(problem.counts)), np.nan)
    values[np.repeat(sites, columns.lengths), columns.customer] = columns.value
    rules = int(problem.k), problem.exactly_k, problem.serve_all
    return Arrays(values, problem.capacity, problem.bonus, problem.counts, *rules)


def _save(arrays: Arrays, target) -> None:
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    np.savez(target, **arrays._asdict())
