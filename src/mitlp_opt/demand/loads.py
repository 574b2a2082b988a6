"""`whole` and `min_load`, as a problem's allocation."""

from dataclasses import replace

import numpy as np

from mitlp_opt.core.arrays import Counts
from mitlp_opt.core.errors import InputError
from mitlp_opt.demand.existing import Existing
from mitlp_opt.demand.headcount import places_of
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.limits import min_load_of
from mitlp_opt.instance.settings import Category
from mitlp_opt.problem.loads import Loads, Whole
from mitlp_opt.problem.problem import SPLIT, Problem


def min_loads(data: InstanceData, category: Category | None, existing: Existing) -> Counts:
    """In people, for the candidates and then the facilities."""
    facilities = (data.existing.sites if data.existing else data.sites).take(existing.rows)
    return np.append(min_load_of(data.sites, category), min_load_of(facilities, category))


def with_loads(problem: Problem, is_whole: bool, people: Counts) -> Problem:
    stated = places_of(people, problem.headcount)
    loads = (Whole if is_whole else Loads)(stated, stated).beside(problem.fixed)
    if not is_whole and not stated.any():
        return problem
    other = None if problem.allocation is SPLIT else problem.allocation.words
    other = other or "demand on several dates" * (problem.headcount.days > 1)
    if not other:
        return replace(problem, allocation=loads)
    if is_whole or loads.least.any():
        raise InputError(f"{loads.words} cannot be combined with {other}.")
    return problem
