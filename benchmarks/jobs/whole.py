"""Whole customers: the published problems for each solver, and the two cities."""

import gzip
import time
from pathlib import Path

import numpy as np

from benchmarks.jobs.arrays import Arrays


def read(path) -> Arrays:
    """The folder names the family. Each gives what a customer costs whole, whatever their count."""
    with gzip.open(path) as file:
        numbers, family = np.array(file.read().split(), float), Path(path).parent.name
    if family in ("holmberg", "yang"):
        k, customers = numbers[:2].astype(int)
        capacity, charge, counts, cost = np.split(numbers[2:], np.cumsum([k, k, customers]))
        cost = cost[: k * customers].reshape(customers, k).T
    else:
        if family == "pmedcap":
            k, rows = numbers[3], numbers[5:].reshape(-1, 4)
            xy, counts, capacity = rows[:, 1:3], rows[:, 3], np.full(len(rows), numbers[4])
        else:
            k, rows = numbers[1], numbers[2:].reshape(-1, 4)
            xy, counts, capacity = rows[:, :2], rows[:, 3], rows[:, 2]
        cost, charge = np.hypot(*(xy[:, None] - xy).T), 0 * capacity
        cost = np.floor(cost) if family == "pmedcap" else cost
    return Arrays(-cost / counts, capacity, -charge, counts, int(k), not charge.any(), True)


def _ours(problem: Arrays, seconds, threads):
    import mitlp_opt as mo

    values, capacity, bonus, counts, k, exactly_k, _ = problem
    instance = mo.Instance.from_matrix(values, capacity=capacity, bonus=bonus, counts=counts)
    query = {"k" if exactly_k else "max_k": k, "serve_all": True, "whole": True}
    result = mo.solve(instance, **query, time_limit=seconds, threads=threads)
    return result.objective, result.bound


def _highs(problem: Arrays, seconds, threads):
    from benchmarks.jobs.plain_mip import build

    highs = build(problem)
    size = highs.getNumCol()
    highs.changeColsIntegrality(size, np.arange(size, dtype=np.int32), np.ones(size, np.uint8))
    for name, value in {"threads": threads, "mip_rel_gap": 1e-6, "time_limit": seconds}.items():
        highs.setOptionValue(name, value)
    highs.run()
    found = -highs.getInfo().objective_function_value, -highs.getInfo().mip_dual_bound
    return tuple(it if np.isfinite(it) else None for it in found)


def _cp_sat(problem: Arrays, seconds, threads):
    from ortools.sat.python import cp_model

    values, capacity, bonus, counts, k, exactly_k, _ = problem
    model, weighted = cp_model.CpModel(), cp_model.LinearExpr.weighted_sum
    opens = [model.new_bool_var("") for _ in capacity]
    serves = [[model.new_bool_var("") for _ in counts] for _ in capacity]
    for row, is_open, room in zip(serves, opens, capacity, strict=True):
        model.add(weighted(row, counts.astype(int).tolist()) <= int(room) * is_open)
        for pair in row:
            model.add_implication(pair, is_open)
    for column in zip(*serves, strict=True):
        model.add_exactly_one(column)
    model.add_linear_constraint(sum(opens), k * exactly_k, k)
    gains = np.append(bonus, values * counts)
    gains = np.rint(gains).astype(int) if np.allclose(gains, np.rint(gains)) else gains
    model.maximize(weighted([*opens, *(it for row in serves for it in row)], gains.tolist()))
    solver = cp_model.CpSolver()
    solver.parameters.num_workers, solver.parameters.max_time_in_seconds = threads, seconds
    solver.parameters.relative_gap_limit = 1e-6
    if solver.solve(model) not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return None, None
    return solver.objective_value, solver.best_objective_bound


SOLVERS = {"mitlp-opt": _ours, "HiGHS": _highs, "CP-SAT": _cp_sat}


def published(log, name, paths, seconds):
    """Each file is timed from its arrays, and has `seconds`."""
    from mitlp_opt.core.jit import watch_compiler

    answers = {}
    with watch_compiler(lambda: log.note(compiled=True), lambda: None):
        for case, path in paths.items():
            problem, began = read(path), time.perf_counter()
            objective, bound = SOLVERS[name](problem, float(seconds), log.threads)
            took = time.perf_counter() - began
            answers[case] = {"objective": objective, "bound": bound, "seconds": took}
            log.note(answers=answers)


def porto_alegre(log, data, target, candidates, k, spare, least, seed=0):
    """The peopled hexagons on foot. The candidates are drawn from those near a road."""
    import pandas as pd

    import mitlp_opt as mo

    folder = Path(data) / "porto-alegre"
    points = pd.read_csv(folder / "hexagons.csv").query("population > 0")
    roads, points = folder / "porto-alegre.osm.pbf", points[["id", "lon", "lat", "population"]]
    options = {"points": points, "travel": "walk", "measure": "minutes", "clip": True}
    people = mo.import_city(roads, **options).instance().data.customers
    sites = points[points.id.isin(people.ids)].sample(candidates, random_state=seed)
    capacity = int(people.counts.sum() * (1 + spare) / k)
    sites = sites.drop(columns="population").assign(capacity=capacity)
    sites["min_load"] = int(least * capacity)
    mo.import_city(roads, sites=sites, **options).write(Path(target).parent)


def districts(log, data, target, points, candidates, k, spare, seed=0):
    """The points of `new_york.residents`, with a log-normal count: 80 people on average."""
    from pyarrow import parquet

    from benchmarks.jobs.new_york import residents

    residents(log, data, target, points, candidates, seed)
    counts = np.ceil(np.random.default_rng(seed).lognormal(4, 0.85, points)).astype(int)
    capacity = np.full(candidates, int(counts.sum() * (1 + spare) / k))
    for name, column, cells in (("points", "count", counts), ("sites", "capacity", capacity)):
        path = Path(target).with_name(f"{name}.parquet")
        parquet.write_table(parquet.read_table(path).append_column(column, [cells]), path)
