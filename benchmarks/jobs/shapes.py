"""Seeded families of small problems, each hard for a different reason.

A family is a function from a random generator to a `Case`. Seeds below 100 are for tuning.
"""

import time
from typing import NamedTuple

import numpy as np

from benchmarks.jobs import goal_shapes
from benchmarks.jobs.arrays import Arrays

_UNLIMITED = 10**15


class Case(NamedTuple):
    arrays: Arrays
    required: int = 0  # the first so many sites
    cost: np.ndarray | None = None
    budget: float | None = None
    xy: np.ndarray | None = None
    min_spacing: float | None = None

    def for_us(self):
        """A function from a time limit to the objective and the bound."""
        import mitlp_opt as mo

        values, capacity, bonus, counts, k, exactly_k, serve_all = self.arrays
        instance = mo.Instance.from_matrix(
            values, capacity=capacity, bonus=bonus, counts=counts, xy=self.xy, cost=self.cost
        )
        query = {
            "k" if exactly_k else "max_k": k,
            "serve_all": serve_all,
            "require": [str(site + 1) for site in range(self.required)],
            "budget": self.budget,
            "min_spacing": self.min_spacing,
        }

        def solve(time_limit):
            result = mo.solve(instance, time_limit=time_limit, threads=1, **query)
            return result.objective, result.bound

        return solve

    def for_highs(self):
        """The same for the plain MIP, with the case's rules."""
        from benchmarks.jobs.plain_mip import build, run_on_one_thread

        model, sites = build(self.arrays), np.arange(len(self.arrays.bonus), dtype=np.int32)
        for site in range(self.required):
            model.changeColBounds(site, 1, 1)
        if self.budget is not None:
            model.addRow(-np.inf, self.budget, len(sites), sites, self.cost)
        if self.min_spacing is not None:
            for pair in np.argwhere(np.triu(_distances(self.xy, self.xy) < self.min_spacing, 1)):
                model.addRow(-np.inf, 1, 2, pair.astype(np.int32), np.ones(2))
        return lambda time_limit: run_on_one_thread(model, time_limit)


def _distances(sites, customers):
    return np.linalg.norm(sites[:, None] - customers, axis=2)


def _square(rng, sites, customers):
    """The distances between uniform points of the unit square."""
    return _distances(rng.random((sites, 2)), rng.random((customers, 2)))


def _arrays(values, k, capacity=_UNLIMITED, bonus=0.0, counts=1, *, exactly=True, serve_all=False):
    sites, customers = values.shape
    by_site = np.full(sites, capacity, np.int64), np.full(sites, bonus, float)
    return Arrays(values, *by_site, np.full(customers, counts, np.int64), k, exactly, serve_all)


def _fixed_charge(values, capacity, cost, counts=1, k=None):
    return _arrays(values, k or len(values), capacity, -cost, counts, exactly=False, serve_all=True)


def _within(distance, radius, decay=0.0):
    return np.where(distance <= radius, 1 - decay * distance / radius, np.nan)


def opening_costs(rng):
    """Ten and a half sites would hold everyone, and a site costs more than all the travel."""
    return Case(_fixed_charge(-_square(rng, 40, 105), 10, 100.0))


def _towns(rng, towns):
    values = np.full((5 * towns, 20 * towns), np.nan)
    for town in range(towns):
        values[5 * town : 5 * town + 5, 20 * town : 20 * town + 20] = -_square(rng, 5, 20)
    return Case(_fixed_charge(values, rng.integers(6, 13, 5 * towns), rng.uniform(4, 8, 5 * towns)))


def five_towns(rng):
    return _towns(rng, 5)


def forty_towns(rng):
    return _towns(rng, 40)


def millions(rng):
    """Counts and capacities in millions, with no common divisor."""
    counts, capacity = rng.integers(10**6, 10**7, 138), rng.integers(3 * 10**7, 9 * 10**7, 115)
    cost = rng.uniform(5e6, 1e7, 115)
    return Case(_fixed_charge(-_square(rng, 115, 138), capacity, cost, counts, k=20))


def uncapacitated(rng):
    return Case(_fixed_charge(-_square(rng, 150, 300), _UNLIMITED, rng.uniform(1.5, 2, 150)))


def set_covering(rng):
    """The fewest sites that reach everyone."""
    distance = _square(rng, 250, 400)
    is_near = distance <= np.maximum(0.12, distance.min(axis=0))
    return Case(_fixed_charge(np.where(is_near, 0.0, np.nan), _UNLIMITED, 1.0))


def coverage(rng):
    values = _within(_square(rng, 400, 1200), 0.1)
    return Case(_arrays(values, 20, counts=rng.integers(1, 100, 1200)))


def capacitated_coverage(rng):
    values = _within(_square(rng, 150, 500), 0.15, decay=1.0)
    return Case(_arrays(values, 15, rng.integers(60, 160, 150), counts=rng.integers(1, 10, 500)))


def median(rng):
    """Five of the twenty sites exist already."""
    counts = rng.integers(1, 100, 400)
    return Case(_arrays(-_square(rng, 200, 400), 20, counts=counts, serve_all=True), required=5)


def capacitated_median(rng):
    counts = rng.integers(1, 20, 150)
    room = int(counts.sum() / 10 / 0.9)
    return Case(_arrays(-_square(rng, 80, 150), 10, room, counts=counts, serve_all=True))


def ties(rng):
    """Whole distances along a grid of streets."""
    points = np.stack(np.divmod(rng.choice(16 * 16, 200, replace=False), 16), axis=1)
    distance = np.abs(points[:, None] - points).sum(axis=2)
    return Case(_arrays(-distance.astype(float), 14, serve_all=True))


def budget(rng):
    capacity = rng.integers(15, 60, 120)
    arrays = _arrays(_within(_square(rng, 120, 400), 0.3, 1.0), 120, capacity, exactly=False)
    return Case(arrays, cost=np.round(20 + capacity * rng.uniform(0.8, 1.2, 120)), budget=550.0)


def spacing(rng):
    xy, customers = rng.random((150, 2)), rng.normal(0.5, 0.2, (400, 2))
    values = _within(_distances(xy, customers), 0.25, 1.0)
    return Case(_arrays(values, 10, 40), xy=1000 * xy, min_spacing=200.0)


def unrelated_values(rng):
    """With no geometry the linear relaxation is weak."""
    return Case(_arrays(rng.random((30, 100)), 5, 20))


def few_choices(rng):
    """Each customer has three sites, drawn at random. Cuts do most of the work here."""
    travel, counts = rng.random((70, 90)), rng.integers(1, 10, 90)
    values = np.where(travel <= np.sort(travel, axis=0)[2], -10 * travel, np.nan)
    return Case(_fixed_charge(values, rng.integers(12, 25, 70), rng.uniform(7, 13, 70), counts))


FAMILIES = {
    family.__name__.replace("_", " "): family
    for family in (
        *(opening_costs, five_towns, forty_towns, millions, uncapacitated, set_covering, coverage),
        *(capacitated_coverage, median, capacitated_median, ties, budget, spacing),
        *(unrelated_values, few_choices, *goal_shapes.FAMILIES),
    )
}


def solve_seeds(log, solver_name, family, seeds, time_limit):
    """A first run on a tuning seed pays for imports and for loading kernels."""
    import highspy  # noqa: F401

    def solver(seed):
        case = FAMILIES[family](np.random.default_rng(seed))
        return case.for_highs() if solver_name == "HiGHS" else case.for_us()

    answers = []
    if solver_name != "HiGHS":
        solver(0)(time_limit)
    for seed in seeds:
        solve, started = solver(seed), time.perf_counter()
        objective, bound = solve(time_limit)
        seconds = time.perf_counter() - started
        answers.append({"objective": objective, "bound": bound, "seconds": seconds})
        log.note(answers=answers)
