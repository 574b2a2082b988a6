"""Random problems under the goals in travel, and their optima by enumeration."""

import bisect
import itertools
from dataclasses import replace

import numpy as np

from mitlp_opt.problem.goals import GOALS
from tests.support import bays
from tests.support.problems import (
    best_assignment_value,
    half_hidden,
    keeps_the_rules,
    matrix_of,
    problem_from,
)


def plane(seed, points):
    """The distances between random points."""
    xy = np.random.default_rng(seed).uniform(0, 1000, (points, 2))
    return np.linalg.norm(xy[:, None] - xy, axis=2)


def travel_problem(travel, k, name, within=None, target=1.0, **changes):
    """`travel` is a site-by-customer matrix, with NaN where there is no way."""
    goal = GOALS[name](within=within, target=target)
    with np.errstate(invalid="ignore"):
        values = np.where(travel <= goal.longest_travel, -travel, np.nan)
    values = values * 0 + 1 if goal.counts_people else values
    changes = {"serve_all": goal.needs_everyone, "exactly_k": name != "fewest", **changes}
    problem = problem_from(values, k, goal=goal, **changes)
    source = bays.TimedSource(problem.source, travel * 0, np.ones(travel.shape[1]), travel)
    return replace(problem, source=source)


def random_problem(seed, name, most_sites=8, most_customers=14):
    """Any mix of ties, capacities, existing facilities and constraints."""
    random = np.random.default_rng(seed)

    def sometimes(chance=0.3):
        return random.random() < chance

    existing = int(random.integers(1, 3)) * sometimes()
    candidates, customers = random.integers(3, most_sites + 1), random.integers(1, most_customers)
    sites = candidates + existing
    xy = random.uniform(0, 100, (sites, 2))
    travel = np.linalg.norm(xy[:, None] - random.uniform(0, 100, (customers, 2)), axis=2)
    travel = np.round(travel / 10) * 10 if sometimes() else travel
    travel[random.random(travel.shape) < random.choice([0, 0, 0.3])] = np.nan
    counts = random.integers(not sometimes(0.2), 5, customers) + (np.arange(customers) == 0)
    k = int(candidates if name == "fewest" and sometimes(0.7) else random.integers(1, 4))
    required, allowed = np.arange(sites) >= candidates, np.ones(sites, bool)
    required[0], allowed[1] = sometimes(0.2), not sometimes(0.2) or k == candidates
    problem = travel_problem(
        travel,
        k + existing,
        name,
        within=random.uniform(30, 80) if name in ("coverage", "fewest") or sometimes(0.2) else None,
        target=random.choice([1, 1, 0.6, 0.9]) if name == "fewest" else 1.0,
        capacity=random.integers(0, counts.sum() + 2, sites) if sometimes(0.4) else None,
        counts=counts,
        exactly_k=name != "fewest" and sometimes(0.7),
        required=required,
        allowed=allowed,
        existing=np.arange(sites) >= candidates,
        xy=xy,
        cost=random.integers(0, 5, sites) * (np.arange(sites) < candidates) * 1.0,
        budget=float(random.integers(2, 9)) if sometimes() else None,
        min_spacing=35.0 if sometimes() else None,
    )
    if sometimes(0.4):
        problem.source._source = half_hidden(problem).source
    return problem


def enumerated_optimum(problem):
    """As methods maximise it, or None if there is no plan."""
    values, objectives = matrix_of(problem), []
    optional = np.flatnonzero(problem.allowed & ~problem.existing)
    required = set(problem.new_sites(np.flatnonzero(problem.required)))
    for size in [problem.new_k] if problem.exactly_k else range(problem.new_k + 1):
        for new in itertools.combinations(optional, size):
            if required <= set(new) and keeps_the_rules(problem, new):
                sites = problem.with_existing(np.array(new, int))
                objectives += _objective(problem, values, sites, max(objectives, default=-np.inf))
    return max(objectives, default=None)


def _objective(problem, values, sites, to_beat):
    """In a list, which is empty if the sites cannot meet the goal, or perhaps cannot beat."""

    def served(least):
        within = np.where(values >= least, 1.0, np.nan)
        if (problem.capacity[sites] >= problem.counts.sum()).all():
            return problem.counts @ (within[sites] == 1).any(axis=0)
        return round(best_assignment_value(replace(problem, serve_all=False), within, sites))

    if problem.goal.is_a_sum:
        value = best_assignment_value(problem, values, sites)
        return [] if value is None else [value]
    if problem.goal.name == "fewest":
        size = problem.existing_count - len(sites)
        return [size] if size > to_beat and served(0) >= problem.least_served else []
    levels = np.unique(values[sites][values[sites] > to_beat])
    return list(itertools.takewhile(lambda it: served(it) >= problem.least_served, levels))[-1:]


def problem_with_bays(seed, name):
    """Travel is the one that the source gives, and every pair is within reach."""
    problem = bays.random_problem(seed, sites=4, customers=6)
    goal = GOALS[name](target=0.7 if name == "fewest" and seed % 2 else 1.0)
    timed, known = problem.source, matrix_of(problem) * 0
    values = problem_from(known + (1 if name == "fewest" else -timed.travel), 1).source
    return replace(
        problem,
        goal=goal,
        source=bays.TimedSource(values, timed.arrival, timed.stay, timed.travel),
        bonus=0 * problem.bonus,
        serve_all=goal.needs_everyone,
        k=4 if name == "fewest" else 3,
        exactly_k=problem.exactly_k and name != "fewest",
    )


def optimum_with_bays(problem):
    """By asking CP-SAT of each number of sites, or of each radius from the longest down."""
    values, timed = matrix_of(problem), problem.source

    def is_enough(least, k):
        within = problem_from(np.where(values >= least, 1.0, np.nan), 1).source
        source = bays.TimedSource(within, timed.arrival, timed.stay, timed.travel)
        served = bays.plain_optimum(replace(problem, source=source, k=k, serve_all=False))
        return served is not None and served >= problem.least_served

    if problem.goal.name == "fewest":
        return next((-k for k in range(problem.k + 1) if is_enough(0, k)), None)
    levels = np.unique(values[~np.isnan(values)])
    enough = bisect.bisect(levels, False, key=lambda least: not is_enough(least, problem.k))
    return levels[enough - 1] if enough else None
