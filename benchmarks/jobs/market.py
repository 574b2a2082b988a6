"""Market share: the published maximum-capture cases, their peer, and three markets in New York."""

import gzip
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

import mitlp_opt as mo
from benchmarks.jobs.ours import _job
from mitlp_opt.core.highs import new_highs, run_highs

_GAP = 1e-6


def read_capture(path, alpha):
    """The counts, and the distances of the candidates and then the rival, whose are scaled."""
    with gzip.open(path, "rt") as file:
        numbers = np.array(file.read().split(), float)
    customers, _, rivals = numbers[:3].astype(int)
    distance = -numbers[3 + customers :].reshape(-1, customers)
    return numbers[3 : 3 + customers], np.vstack([distance[rivals:], alpha * distance[:rivals]])


def _ours(counts, distance, beta, k, threads, cap):
    is_rival = np.arange(len(distance)) == len(distance) - 1
    instance = mo.Instance.from_travel(distance, counts=counts, existing=is_rival)
    query = {"goal": "market", "decay": "exponential", "beta": beta}
    result = mo.solve(instance, k, **query, gap=_GAP, threads=threads, time_limit=cap)
    return result.objective, result.bound


def outer_approximation(counts, distance, beta, k, threads, cap):
    """Multi-cut: each round solves a MIP, and adds each customer's tangent at that plan.

    A coefficient is cut off where the share would pass 1, which keeps every plan.
    Without that, coefficients reach 1e30 and HiGHS refuses them.
    """
    began, sites, people = time.perf_counter(), len(distance) - 1, len(counts)
    pull = np.exp(-beta * (distance[:-1] - distance[-1]))
    # At its default tolerance, HiGHS's presolve cut off the optimum of a case in the sample.
    highs = new_highs(threads=threads, mip_rel_gap=_GAP / 10, mip_feasibility_tolerance=1e-8)
    highs.addVars(sites + people, np.zeros(sites + people), np.ones(sites + people))
    every = np.arange(sites + people, dtype=np.int32)
    highs.changeColsCost(len(every), every, np.append(np.zeros(sites), -counts))
    highs.changeColsIntegrality(sites, every[:sites], np.ones(sites, np.uint8))
    highs.addRow(k, k, sites, every[:sites], np.ones(sites))
    plan, best, bound = np.zeros(sites), 0.0, float(counts.sum())
    for _ in range(k):  # greedy
        held = plan @ pull + pull
        plan[np.where(plan > 0, -1, held / (1 + held) @ counts).argmax()] = 1
    claimed, start = np.full(people, np.inf), None
    while True:
        share = (held := plan @ pull) / (1 + held)
        if share @ counts > best:
            best, start = float(share @ counts), np.append(plan, share)
        if bound - best <= _GAP * bound or (left := cap - (time.perf_counter() - began)) <= 0:
            return best, bound
        slope = np.minimum(pull / (1 + held) ** 2, 1 - share**2).T
        due = claimed > share
        cuts = csr_array(np.hstack([-slope, np.eye(people)])[due])
        high = share[due] ** 2
        highs.addRows(
            len(high), high - np.inf, high, cuts.nnz, cuts.indptr, cuts.indices, cuts.data
        )
        highs.setOptionValue("time_limit", left)
        highs.setSolution(len(every), every, start)
        run_highs(highs)
        bound = min(bound, -highs.getInfo().mip_dual_bound)
        solution = np.array(highs.getSolution().col_value)
        plan, claimed = solution[:sites].round(), solution[sites:]


@_job
def capture(log, folder, cases, is_peer, most_seconds):
    """Each case is timed from its matrix of distances. One small solve loads the code first."""
    solve, answers = outer_approximation if is_peer else _ours, {}
    solve(np.ones(100), np.random.default_rng(0).random((30, 100)), 9, 4, log.threads, 1)
    for name, (file, beta, alpha, k) in cases.items():
        counts, distance = read_capture(Path(folder, f"{file}.gz"), alpha)
        began = time.perf_counter()
        objective, bound = solve(counts, distance, beta, k, log.threads, most_seconds)
        seconds = min(most_seconds, time.perf_counter() - began)
        answers[name] = {"objective": objective, "bound": bound, "seconds": seconds}
        log.note(answers=answers)


def drop_offs(data, points, candidates, rivals, seed):
    """Taxi drop-offs in straight lines. The candidates and rivals are at others of them."""
    trips = pd.read_csv(Path(data, "new-york/taxi_trips.csv.gz"))
    ends = trips[["to_lon", "to_lat"]].set_axis(["lon", "lat"], axis=1)
    ends = ends[ends["lon"].between(-74.3, -73.6) & ends["lat"].between(40.4, 41)]
    ends = ends.sample(frac=1, random_state=seed).assign(id=np.arange(len(ends)))
    first, last = points + candidates, points + candidates + rivals
    return mo.Instance(points=ends[:points], sites=ends[points:first], facilities=ends[first:last])


def detours(data, candidates):
    """The trips and chargers of `taxi.json`, without its category's capacity."""
    folder = Path(data, "new-york")
    tables = {"nodes": "nodes.csv.gz", "roads": "roads.csv.gz", "trips": "taxi_trips.csv.gz"}
    return mo.Instance(
        **{name: folder / file for name, file in tables.items()},
        facilities=folder / "chargers.csv",
        sites=pd.read_csv(folder / "candidates.csv")[:candidates],
    )


def residents(data, points, candidates, rivals, seed):
    """On New York's roads. People, candidates and rivals are all drawn near random junctions."""
    folder, random = Path(data, "new-york"), np.random.default_rng(seed)
    nodes = pd.read_csv(folder / "nodes.csv.gz")

    def drawn(name, size):
        place = nodes[["lon", "lat"]].to_numpy()[random.integers(len(nodes), size=size)]
        place = pd.DataFrame(place + random.normal(0, 0.0003, (size, 2)), columns=["lon", "lat"])
        return place.assign(id=name + pd.RangeIndex(size).astype(str))

    return mo.Instance(
        nodes=nodes,
        roads=folder / "roads.csv.gz",
        points=drawn("p", points),
        sites=drawn("s", candidates),
        facilities=drawn("r", rivals),
    )


@_job
def solve(log, market, made_of, **query):
    instance = {"drop-offs": drop_offs, "detours": detours, "residents": residents}[market](
        **made_of
    )
    result = mo.solve(instance, goal="market", threads=log.threads, **query)
    figures = "objective", "before", "bound", "gap", "market_share"
    log.note(**{name: getattr(result, name) for name in figures}, cpu_seconds=time.process_time())
