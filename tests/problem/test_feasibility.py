import itertools
import re
from dataclasses import replace

import numpy as np

from mitlp_opt.core.control import Control
from mitlp_opt.problem.feasibility import why_infeasible
from tests.support.problems import best_assignment_value, matrix_of, problem_from, random_problem

NAN = np.nan


def test_two_customers_whose_only_site_has_room_for_one_are_named():
    problem = problem_from([[1, 1, 1], [NAN, NAN, 1]], 2, capacity=[1, 9], serve_all=True)
    assert why_infeasible(problem, Control()) == (
        "serve_all cannot hold: customers 'c0000', 'c0001' need 2 places, and the only site that "
        "can serve them, 's0000', has room for 1, which is 1 short"
    )


def test_with_every_site_open_a_reason_is_given_exactly_when_there_is_no_plan():
    named = 0
    for seed in range(400):
        problem = random_problem(seed, most_sites=5, most_customers=5)
        sites = np.flatnonzero(problem.allowed)
        problem = replace(problem, serve_all=True, k=len(sites))
        values, reason = matrix_of(problem), why_infeasible(problem, Control())
        assert (reason is None) == (best_assignment_value(problem, values, sites) is not None)
        if reason and "the only" in reason:
            who, full = ([int(n) for n in re.findall(rf"'{it}(\d+)'", reason)] for it in "cs")
            reached = itertools.compress(sites, ~np.isnan(values[sites][:, who]).all(axis=1))
            assert list(reached) == full
            assert problem.counts[who].sum() > problem.capacity[full].sum()
            named += 1
    assert named > 10
