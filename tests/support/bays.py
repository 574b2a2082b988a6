"""Small problems with bays, and plain ways to check and to solve them."""

import itertools
import math
from dataclasses import replace

import numpy as np
from ortools.sat.python import cp_model

from mitlp_opt.core.arrays import UNLIMITED
from mitlp_opt.problem.bays import Bays, bays_in
from mitlp_opt.problem.columns import DetailedColumns, Stops, WrappedSource
from tests.support.problems import matrix_of, problem_from


class TimedSource(WrappedSource):
    """`arrival` and `travel` are site-by-customer matrices, and `stay` is by customer."""

    def __init__(self, source, arrival, stay, travel):
        super().__init__(source)
        self.arrival, self.stay, self.travel = arrival, stay, travel

    def details(self, sites):
        columns = self.values(sites)
        site, customer = np.repeat(sites, columns.lengths), columns.customer
        none = np.full(len(site), -1, np.int32)
        times = self.arrival[site, customer], self.stay[customer]
        stops = Stops(self.travel[site, customer], *times, none, none)
        return DetailedColumns(columns, columns.value, stops)


def random_problem(seed, sites=5, customers=14):
    """Times lie on a coarse grid, so that stays often end just as others begin, or at midnight."""
    random = np.random.default_rng(seed)

    def sometimes(chance=0.3):
        return random.random() < chance

    values = random.integers(-1, 9, (sites, customers)) / random.choice([1, 8])
    values = np.ones_like(values) if sometimes(0.2) else values
    values[random.random(values.shape) < 0.25] = np.nan
    period = random.choice([1440.0, 1440.0, 2880.0, math.inf])
    span = min(period, 4320)
    arrival = 120.0 * (
        random.integers(span // 120, size=customers) + random.integers(2, size=values.shape)
    )
    stay = 120.0 * random.integers(1, random.choice([3, 7, 13]), customers)
    least = random.integers(1, 3, sites)
    is_sized = sometimes(0.5)
    most = least + is_sized * random.integers(0, 4, sites)
    built, required = np.zeros(sites, np.int64), np.arange(sites) < sometimes()
    built[required] = least[required]
    if sometimes(0.15):
        built[-1] = least[-1] = most[-1] = UNLIMITED
    k = int(random.integers(1, 4))
    total = int(random.integers(k, 3 * k + 2)) if is_sized and sometimes(0.6) else None
    problem = problem_from(
        values,
        k + int(required.sum()),
        capacity=random.integers(2, 8, sites) if sometimes() else None,
        bonus=random.integers(-6, 3, sites) if sometimes() else None,
        counts=random.integers(1, 4, customers) if sometimes() else None,
        exactly_k=sometimes(0.6),
        serve_all=sometimes(0.2),
        required=required,
        xy=random.uniform(0, 100, (sites, 2)),
        cost=random.integers(0, 5, sites).astype(float),
        budget=float(random.integers(3, 16)) if sometimes() else None,
        min_spacing=35.0 if sometimes(0.2) else None,
    )
    bays = Bays(built, least, most, random.integers(0, 3, sites) / 2, total, period)
    travel = random.integers(0, 20, values.shape).astype(float)
    return replace(
        problem, allocation=bays, source=TimedSource(problem.source, arrival, stay, travel)
    )


def present_at(instant, arrival, stay, period):
    since = instant - arrival
    return (since % period if math.isfinite(period) else np.where(since < 0, np.inf, since)) < stay


def plain_peak(arrival, stay, amount, period):
    return max((amount[present_at(at, arrival, stay, period)].sum() for at in arrival), default=0)


def checked_value(problem, plan):
    """The value of a plan that breaks no rule, by plain counting."""
    bays, source, (site, customer, amount, _) = bays_in(problem), problem.source, plan.assignment
    assert np.isin(site, plan.sites).all() and (amount > 0).all()
    assert problem.permits(plan.sites) and len(set(plan.sites)) == len(plan.sites) <= problem.k
    assert np.isin(np.flatnonzero(problem.required), plan.sites).all()
    served = np.bincount(customer, amount, len(problem.counts))
    assert (
        (served == problem.counts).all() if problem.serve_all else (served <= problem.counts).all()
    )
    added = cost = 0
    for each in plan.sites:
        here = site == each
        times = source.arrival[each, customer[here]], source.stay[customer[here]]
        size = max(bays.least[each], plain_peak(*times, amount[here], bays.period))
        assert size <= bays.most[each] and amount[here].sum() <= problem.capacity[each]
        added += size - bays.built[each]
        cost += problem.cost[each] + bays.bay_cost[each] * (size - bays.built[each])
    assert bays.total is None or added <= bays.total
    assert problem.budget is None or cost <= problem.budget
    return matrix_of(problem)[site, customer] @ amount + problem.bonus[plan.sites].sum()


def plain_optimum(problem):
    """By CP-SAT, with a row for each arrival. Values are eighths. None if there is no plan."""
    bays, source, values, model = (
        bays_in(problem),
        problem.source,
        matrix_of(problem),
        cp_model.CpModel(),
    )
    sites, customers = map(range, values.shape)
    opens = [model.new_bool_var("") for _ in sites]
    amount = np.zeros(values.shape, object)
    added = []
    for s in sites:
        known = np.flatnonzero(~np.isnan(values[s]))
        for c in known:
            amount[s, c] = model.new_int_var(0, int(problem.counts[c]), "")
        model.add(sum(amount[s]) <= int(min(problem.capacity[s], 1000)) * opens[s])
        model.add(opens[s] >= int(problem.required[s]))
        built, least, most = (int(min(1000, by[s])) for by in (bays.built, bays.least, bays.most))
        size = model.new_int_var(0, most, "")
        model.add(size >= least * opens[s])
        added.append(size - built * opens[s])
        for at in source.arrival[s, known]:
            there = present_at(at, source.arrival[s], source.stay, bays.period)
            model.add(sum(amount[s, there]) <= size)
    for c in customers:
        count, served = int(problem.counts[c]), sum(amount[:, c])
        model.add(served == count if problem.serve_all else served <= count)
    model.add(sum(opens) == problem.k if problem.exactly_k else sum(opens) <= problem.k)
    if bays.total is not None:
        model.add(sum(added) <= bays.total)
    if problem.budget is not None:
        twice = [
            int(2 * problem.cost[s]) * opens[s] + int(2 * bays.bay_cost[s]) * added[s]
            for s in sites
        ]
        model.add(sum(twice) <= int(2 * problem.budget))
    for row in problem.rows:
        quarters = sum(int(4 * use) * opens[s] for s, use in zip(row.sites, row.use, strict=True))
        model.add_linear_constraint(quarters, int(4 * row.low), int(4 * min(row.high, 1000)))
    for a, b in itertools.combinations(sites, 2):
        if math.dist(problem.xy[a], problem.xy[b]) < (problem.min_spacing or 0):
            model.add(opens[a] + opens[b] <= 1)
    eighths = np.rint(8 * np.nan_to_num(values)).astype(int).astype(object)
    model.maximize(
        (eighths * amount).sum() + sum(int(8 * problem.bonus[s]) * opens[s] for s in sites)
    )
    solver = cp_model.CpSolver()
    solver.parameters.num_workers, solver.parameters.linearization_level = 1, 2
    return solver.objective_value / 8 if solver.solve(model) == cp_model.OPTIMAL else None
