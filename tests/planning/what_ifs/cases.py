"""Small seeded instances under any mix of constraints, and every plan that they have."""

import itertools

import numpy as np

import mitlp_opt as mo
from mitlp_opt.core.control import Control
from mitlp_opt.demand.build import build_problem
from mitlp_opt.instance.query import merge_query
from tests.support.problems import best_assignment_value, keeps_the_rules, matrix_of


def random_case(seed):
    """An instance of seven sites, and the keywords of a query."""
    rng = np.random.default_rng(seed)
    values = rng.uniform(-0.2, 1, (7, 8))
    values = np.round(4 * values) if seed % 5 == 0 else values
    values[rng.random(values.shape) < 0.3] = np.nan
    instance = mo.Instance.from_matrix(
        values,
        capacity=rng.integers(2, 9, 7),
        bonus=np.round(rng.normal(-0.3, 0.5, 7), 1),
        counts=rng.integers(1, 3, 8),
        xy=rng.uniform(0, 1000, (7, 2)),
        cost=rng.integers(1, 6, 7),
    )
    extras = {"require": ["2"], "exclude": ["5"], "budget": 8, "min_spacing": 250}
    query = {name: value for name, value in extras.items() if rng.random() < 0.35}
    query["serve_all"] = seed % 7 == 3
    return instance, query | {"k" if seed % 3 else "max_k": int(rng.integers(2, 4))}


def every_plan(instance, **query):
    """The objective of each set of site ids that keeps the constraints."""
    problem = build_problem(instance.data, merge_query(instance.data.query, **query), Control())
    values, required, plans = matrix_of(problem), set(np.flatnonzero(problem.required)), {}
    for size in [problem.k] if problem.exactly_k else range(problem.k + 1):
        for sites in map(list, itertools.combinations(np.flatnonzero(problem.allowed), size)):
            is_legal = required <= {*sites} and keeps_the_rules(problem, sites)
            if is_legal and (earned := best_assignment_value(problem, values, sites)) is not None:
                plans[frozenset(problem.site_ids[sites])] = earned + problem.bonus[sites].sum()
    return plans
