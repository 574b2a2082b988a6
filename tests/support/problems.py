"""Small problems made straight from numbers, and a plain way to solve them."""

import itertools
import math
from dataclasses import replace

import networkx as nx
import numpy as np

from mitlp_opt.core.arrays import UNLIMITED, Columns
from mitlp_opt.demand.values import ValueSource
from mitlp_opt.problem.columns import Outline
from mitlp_opt.problem.problem import Problem
from mitlp_opt.problem.rows import Row


def problem_from(values, k, capacity=None, bonus=None, counts=None, **changes):
    """`values` is a site-by-customer matrix, with NaN where a pair cannot be served."""
    values = np.asarray(values, float)
    sites, customers = values.shape
    known = ~np.isnan(values)
    columns = Columns.packed(known.sum(1), np.nonzero(known)[1].astype(np.int32), values[known])
    problem = Problem(
        site_ids=np.array([f"s{i:04}" for i in range(sites)], object),
        capacity=np.full(sites, UNLIMITED if capacity is None else capacity, np.int64),
        bonus=np.full(sites, 0 if bonus is None else bonus, float),
        xy=None,
        customer_ids=np.array([f"c{j:04}" for j in range(customers)], object),
        counts=np.full(customers, 1 if counts is None else counts, np.int64),
        source=ValueSource(columns, customers),
        k=k,
        exactly_k=True,
        serve_all=False,
        required=np.zeros(sites, bool),
        allowed=np.ones(sites, bool),
        existing=np.zeros(sites, bool),
    )
    return replace(problem, **changes)


def matrix_of(problem):
    """The dense values of a small problem, with NaN where a pair cannot be served."""
    sites = np.arange(len(problem.site_ids), dtype=np.int32)
    columns = problem.values(sites)
    values = np.full((len(sites), len(problem.counts)), np.nan)
    values[np.repeat(sites, columns.lengths), columns.customer] = columns.value
    return values


class HalfHiddenSource(ValueSource):
    """Like a city, it shows only some pairs in its outline and bounds the others."""

    def outline(self, control):
        whole = self._columns
        site = np.repeat(np.arange(len(whole.start)), whole.lengths)
        shown = (site + whole.customer) % 2 == 0
        rest = np.full(len(whole.start), -np.inf)
        np.maximum.at(rest, site[~shown], whole.value[~shown] + 0.05)
        lengths = np.bincount(site[shown], minlength=len(rest))
        return Outline(Columns.packed(lengths, whole.customer[shown], whole.value[shown]), rest)


def half_hidden(problem):
    columns = problem.values(np.arange(len(problem.site_ids), dtype=np.int32))
    return replace(problem, source=HalfHiddenSource(columns, len(problem.counts)))


def random_problem(seed, most_sites=7, most_customers=12):
    """Any mix of ties, losses, missing pairs, counts, bonuses and constraints."""
    rng = np.random.default_rng(seed)
    sites, customers = rng.integers(1, most_sites + 1), rng.integers(1, most_customers + 1)
    values = rng.uniform(rng.choice([-1, -0.2, 0.1]), 1, (sites, customers))
    if rng.random() < 0.3:
        values = np.round(values * 4)
    values[rng.random(values.shape) < rng.choice([0, 0.2, 0.6])] = np.nan
    counts = rng.integers(1, rng.choice([2, 2, 6]), customers)
    k = int(rng.integers(1, sites + 1))
    order = rng.permutation(sites)
    required, allowed = np.zeros(sites, bool), np.ones(sites, bool)
    if rng.random() < 0.25:
        required[order[: rng.integers(0, k + 1)]] = True
        allowed[order[rng.integers(k, sites + 1) :]] = False
    problem = problem_from(
        values,
        k,
        capacity=None if rng.random() < 0.2 else rng.integers(1, 2 + 2 * counts.sum() // k, sites),
        bonus=np.round(rng.normal(-0.3, 1, sites), 1) * rng.integers(0, 2),
        counts=counts,
        exactly_k=bool(rng.random() < 0.7),
        serve_all=bool(rng.random() < 0.25),
        required=required,
        allowed=allowed,
    )
    return half_hidden(problem) if rng.random() < 0.5 else problem


def crowded_problem(seed, sites=22, customers=50):
    """Too large to enumerate, and with enough competition that the bound alone proves little."""
    rng = np.random.default_rng(seed)
    distance = np.linalg.norm(rng.random((sites, 1, 2)) - rng.random((customers, 2)), axis=2)
    values = np.where(distance < 0.55, 1 - distance * rng.uniform(1, 2, distance.shape), np.nan)
    counts, k = rng.integers(1, 4, customers), int(rng.integers(4, 8))
    problem = problem_from(
        np.round(values * 20) if seed % 3 == 0 else values,
        k,
        capacity=rng.integers(counts.sum() // k - 3, counts.sum() // k + 6, sites),
        bonus=-rng.integers(0, 3, sites),
        counts=counts,
        exactly_k=seed % 4 != 0,
        serve_all=seed % 5 == 0,
    )
    return half_hidden(problem) if seed % 2 else problem


def best_assignment_value(problem, values, sites):
    """The most that `sites` can earn from customers, or None if `serve_all` cannot hold."""
    graph = nx.DiGraph()
    graph.add_node("sink", demand=int(problem.counts.sum()))
    for j, count in enumerate(problem.counts):
        graph.add_node(("customer", j), demand=-int(count))
        if not problem.serve_all:
            graph.add_edge(("customer", j), "sink", weight=0)
    for i in sites:
        graph.add_edge(("site", i), "sink", capacity=int(problem.capacity[i]), weight=0)
        for j in np.flatnonzero(~np.isnan(values[i])):
            graph.add_edge(("customer", j), ("site", i), weight=-round(values[i, j] * 1e12))
    try:
        return -nx.network_simplex(graph)[0] / 1e12
    except nx.NetworkXUnfeasible:
        return None


def with_random_rows(problem, seed):
    """Quotas, equalities and weighted rows, which may overlap and may leave no plan."""
    rng, size, rows = np.random.default_rng([seed, 1]), len(problem.site_ids), []
    # Limits near what some choice uses bind often, and are seldom plainly impossible.
    is_open = problem.required.copy()
    free = rng.permutation(np.flatnonzero(problem.allowed & ~problem.required))
    slots = problem.k - is_open.sum()
    is_open[free[: slots if problem.exactly_k else rng.integers(slots + 1)]] = True
    for _ in range(rng.integers(1, 4)):
        sites = np.flatnonzero(rng.random(size) < 0.55).astype(np.int32)
        use = rng.integers(0, 9, len(sites)) / 4 if rng.random() < 0.4 else np.ones(len(sites))
        used = float(use @ is_open[sites] + (rng.random() < 0.1))
        low, high = [(used, math.inf), (0, used), (used, used), (used - 1, used + 0.5)][
            rng.integers(4)
        ]
        rows.append(Row("quota", sites, use, max(0.0, low), high))
    return replace(problem, rows=tuple(rows))


def keeps_the_rules(problem, sites):
    for row in problem.rows:
        is_open = np.isin(row.sites, sites) | problem.existing[row.sites]
        if not row.low - 1e-6 <= math.fsum(row.use[is_open]) <= row.high + 1e-6:
            return False
    if problem.budget is not None and sum(problem.cost[i] for i in sites) > problem.budget + 1e-9:
        return False
    return problem.min_spacing is None or all(
        math.dist(problem.xy[a], problem.xy[b]) >= problem.min_spacing
        for a, b in itertools.combinations(sites, 2)
    )


def enumerated_optimum(problem):
    """The best objective over every choice of sites, or None if there is no plan."""
    values = matrix_of(problem)
    required = set(np.flatnonzero(problem.required))
    objectives = []
    for size in [problem.k] if problem.exactly_k else range(problem.k + 1):
        for sites in itertools.combinations(np.flatnonzero(problem.allowed), size):
            is_legal = required <= {*sites} and keeps_the_rules(problem, sites)
            earned = best_assignment_value(problem, values, sites) if is_legal else None
            if earned is not None:
                objectives.append(earned + problem.bonus[list(sites)].sum())
    return max(objectives, default=None)
