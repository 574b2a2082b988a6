"""Seeded demand on the roads of Chicago, in every shape for which a time limit must hold."""

import heapq
import math
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

import mitlp_opt as mo
from benchmarks.jobs.new_york import write_instance
from mitlp_opt.core.arrays import offsets
from mitlp_opt.core.control import Control
from mitlp_opt.core.jit import kernel, watch_compiler
from mitlp_opt.demand.build import build_problem
from mitlp_opt.problem.bays import Bays, free_bays, moments, take_bays
from mitlp_opt.problem.problem import Assignment, Plan
from mitlp_opt.problem.scorer import score_plan

DAYS, STAY = 30, 60  # of the dated trips, and in minutes
WITHIN = {"points": 800, "trips": 300, "dates": 300}  # metres, for `coverage` and `fewest`
_CENTRES, _SPREAD = 12, 700  # half of the demand lies about so many places, within so many metres
# The room at all sites, as a share of what serving everyone takes.
_ROOM = {"paper": 0.7, "coverage": 0.7, "median": 1.25, "center": 1.25, "fewest": 1.25}


def write(log, data, target, goal, limit, demand, customers, candidates, k, seed):
    """`limit` is none, capacities or bays, and `demand` is points, trips or dates."""
    folder, random = Path(data) / "chicago-gps", np.random.default_rng(seed)
    ids, xy = _connected_nodes(folder)
    centres = xy[random.choice(len(xy), _CENTRES)]
    pull = np.exp(-np.square(xy[:, None] - centres).sum(axis=2) / (2 * _SPREAD**2)).sum(axis=1)
    chance = (pull / pull.sum() + 1 / len(xy)) / 2
    home, away = ids[random.choice(len(xy), (2, customers), p=chance)]
    peaks = random.normal(random.choice([510, 750, 1050], customers), 100)
    minute = np.rint(peaks).astype(int) % 1440
    day = random.integers(0, DAYS if demand == "dates" else 1, customers)
    depart = [f"{it // 60:02}:{it % 60:02}" for it in minute]
    if demand == "dates":
        depart = [f"2026-06-{date + 1:02} {time}" for date, time in zip(day, depart, strict=True)]
    names = [f"c{i}" for i in range(customers)]
    chosen = ids[random.choice(len(xy), candidates, replace=False)]
    tables = {"sites": pa.table({"id": chosen, "node": chosen})}
    if demand == "points":
        tables["points"] = pa.table({"id": names, "node": home, "depart": depart})
    else:
        tables["trips"] = pa.table({"customer": names, "from": home, "to": away, "depart": depart})

    category = {"stay_mean": STAY, "stay_sd": STAY / 4, "capacity": customers}
    if limit == "capacities":
        busiest = customers if goal == "paper" else np.bincount(day).max()
        category["capacity"] = math.ceil(_ROOM[goal] * busiest / k)
    elif goal != "paper" or limit == "bays":
        del category["capacity"]
    if limit == "bays":
        leave = np.sort(minute + 1440 * day)
        peak = (np.arange(customers) - np.searchsorted(leave, leave - STAY)).max()
        category["bays"] = math.ceil(_ROOM[goal] * peak / k)
    query = {"category": "site", "goal": goal}
    query |= {"target": 0.8} if goal == "fewest" else {"k": k}
    if goal in ("coverage", "fewest"):
        query["within"] = WITHIN[demand]
    write_instance(folder, target, tables, categories={"site": category}, query=query)


def _connected_nodes(folder):
    """The ids and positions of the largest piece of the map."""
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    nodes, roads = (csv.read_csv(folder / f"{name}.csv.gz") for name in ("nodes", "roads"))
    ids = nodes["id"].to_numpy()
    order = np.argsort(ids)
    ends = [order[np.searchsorted(ids[order], roads[it].to_numpy())] for it in ("from", "to")]
    links = sparse.coo_array((np.ones(len(roads)), ends), (len(ids), len(ids)))
    piece = connected_components(links, directed=False)[1]
    kept = piece == np.bincount(piece).argmax()
    return ids[kept], np.column_stack([nodes["x"], nodes["y"]])[kept]


def solve(log, path, **options):
    """The whole call is timed, on an instance that is loaded already."""
    with watch_compiler(lambda: log.note(compiled=True), lambda: None):
        instance = mo.load(path, threads=log.threads)
        started = log.seconds
        result = mo.solve(instance, threads=log.threads, **options)
    log.note(solve_seconds=log.seconds - started)
    log.note(**{key: getattr(result, key) for key in ("status", "objective", "bound", "gap")})


def greedy(log, path):
    """Add the site that gains most, and send people in turn to the best open site with room."""
    data = mo.load(path, threads=log.threads).data
    with Control(threads=log.threads) as control:
        problem = build_problem(data, data.query, control)
    order = _greedy_order(problem)
    sizes = range(1, len(problem.site_ids) + 1) if problem.goal.finds_k else [problem.k]
    sites, visits = [], []
    for size in sizes:
        while len(sites) < size:
            sites.append(next(order))
            visits.append(problem.source.details(np.array(sites[-1:], np.int32)))
        plan = _in_turn(problem, np.array(sites, np.int32), visits)
        if plan.assignment.amount.sum() >= problem.least_served:
            log.note(objective=problem.stated(score_plan(problem, plan).objective))
            return


def _greedy_order(problem):
    """A site gains by its best customers, as many as its capacity or its bays could serve."""
    sites, people = np.arange(len(problem.site_ids), dtype=np.int32), len(problem.counts)
    columns, room = problem.values(sites), np.minimum(problem.by_totals().capacity, people)
    # Where everyone must be served, any site is far better than none.
    best = np.full(people, 2 * columns.value.min() if problem.serve_all else 0.0)

    def gains(site):
        customer, value = columns.column(site)
        places = np.flatnonzero(value > best[customer])
        gain = value[places] - best[customer[places]]
        kept = np.argpartition(-gain, min(room[site], len(gain)) - 1)[: room[site]]
        return gain[kept].sum() + problem.bonus[site], customer[places[kept]], value[places[kept]]

    queue = [(-math.inf, site) for site in sites.tolist()]
    while queue:
        site = heapq.heappop(queue)[1]
        gain, customers, values = gains(site)
        if queue and gain < -queue[0][0]:
            heapq.heappush(queue, (-gain, site))
        else:
            best[customers] = values
            yield site


def _in_turn(problem, sites, visits):
    place = np.repeat(np.arange(len(sites)), [len(it.columns.value) for it in visits])
    customer, value = (np.concatenate([it.columns[i] for it in visits]) for i in (2, 3))
    arrival = np.concatenate([it.stops.arrival for it in visits])
    first = last = np.zeros(len(place), np.int32)
    clock, spare = np.arange(len(sites) + 1), np.full(len(sites), len(problem.counts))
    if isinstance(bays := problem.allocation, Bays):
        times = [moments(it.stops.arrival, it.stops.stay, bays.period) for it in visits]
        first, last = (np.concatenate([it[i] for it in times]) for i in (0, 1))
        clock = offsets(np.array([it.size for it in times]))
        spare = np.repeat(bays.most[sites], np.diff(clock))
    turn = np.full(len(problem.counts), np.inf)
    np.minimum.at(turn, customer, arrival)
    pairs = np.lexsort((-value, customer, turn[customer]))
    pairs = pairs[problem.serve_all | (value[pairs] > 0)]
    room = np.repeat(problem.daily_capacity[sites, None], problem.day_count, axis=1)
    taken = np.zeros(len(place), np.bool_)
    by_pair = customer, place, first, last, taken
    _take_in_turn(pairs, by_pair, problem.day_of, clock, spare, room)
    ones = np.ones(np.count_nonzero(taken), np.int64)
    return Plan(sites, Assignment(sites[place[taken]], customer[taken], ones, value[taken]))


@kernel
def _take_in_turn(pairs, by_pair, day, clock, spare, room):
    customer, place, first, last, taken = by_pair
    seated = -1
    for pair in pairs:
        who, site = customer[pair], place[pair]
        here = spare[clock[site] : clock[site + 1]]
        if who != seated and room[site, day[who]] and free_bays(here, first[pair], last[pair], 1):
            take_bays(here, first[pair], last[pair], 1)
            room[site, day[who]] -= 1
            seated, taken[pair] = who, True
