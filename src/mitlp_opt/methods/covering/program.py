"""A cover as a small MIP on HiGHS, whose cuts and branching close what the relaxation leaves."""

import math
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack

from mitlp_opt.core.arrays import Floats, Indices
from mitlp_opt.core.control import Control
from mitlp_opt.core.highs import new_highs
from mitlp_opt.methods.covering.cover import RowFloors
from mitlp_opt.methods.mip.backends import Reporter, SolverNews, follow_highs
from mitlp_opt.methods.mip.supervise import SolverFailed, supervise
from mitlp_opt.methods.rules_in_mip import add_rules
from mitlp_opt.problem.rules import Rules

# HiGHS cannot be stopped in its first LP, so a larger MIP gets a process that can be ended.
MOST_PAIRS_IN_PROCESS = 40_000
_MOST_PAIRS, _MOST_CLASHES = 5_000_000, 200_000
_FIRST_BRANCHES, _FIRST_SECONDS = 500, 5.0
_TOLERANCE = 1e-6
# On a large cover the simplex method takes ten times as long over the first LP, and the local
# search finds better plans than HiGHS's heuristics do.
_NO_HEURISTICS = {
    "mip_heuristic_effort": 0.0,
    **dict.fromkeys(
        (f"mip_heuristic_run_{it}" for it in ("rins", "rens", "root_reduced_cost")), False
    ),
}
_LARGE_OPTIONS = {"mip_lp_solver": "ipm", **_NO_HEURISTICS}
# Floors and scarce rows leave a wide gap at the root, which many cheap branches close soonest.
_BRANCHING_OPTIONS = {"mip_pscost_minreliable": 0, "mip_allow_restart": False, **_NO_HEURISTICS}


class Program(NamedTuple):
    """It maximises the weight covered or, with no `weight`, minus the columns that cover all."""

    sites: Indices
    matrix: Any  # as in `Cover`
    weight: Floats | None
    fewest: int
    most: int
    to_beat: float  # a whole number
    rules: Rules | None = None
    floors: RowFloors | None = None
    start: Floats | None = None  # a good plan's columns and rows; then only a bound is sought


def solve_program(
    program: Program,
    level: int,
    control: Control,
    hear: Callable[[Indices | None, float], bool],
    search: Callable[[], bool] | None = None,
) -> bool:
    """Returns whether a higher `level`, which gives it more branches and time, could tell more.

    `hear` gets each plan's sites or None, and a whole bound that is at least `to_beat`. Where
    the MIP is large and there is a second thread, `search` is called over and over meanwhile, and
    the MIP has all the time. Either ends the run by returning True.
    """
    rules, size = program.rules, int(program.matrix.nnz)
    places = np.arange(len(program.sites), dtype=np.int32)
    clashes = rules.spacing.count_clashes(places) if rules else 0
    if size > _MOST_PAIRS or clashes > _MOST_CLASHES:
        return True
    is_small = size + clashes <= MOST_PAIRS_IN_PROCESS
    search = None if is_small or control.threads == 1 else search
    seconds = min(control.remaining, math.inf if is_small or search else _FIRST_SECONDS * 3**level)
    news: deque[SolverNews] = deque()
    reached, bound, is_enough, has_failed = program.to_beat, math.inf, False, False

    def attend() -> bool:
        nonlocal reached, bound, is_enough
        while news and not is_enough:  # what comes later would depend on timing
            found = news.popleft()
            if found.infeasible:
                bound = program.to_beat
            if found.bound is not None:
                whole = math.floor(found.bound + _TOLERANCE + 1e-9 * abs(found.bound))
                bound = max(program.to_beat, min(bound, whole))
            if found.objective is not None:
                reached = max(reached, round(found.objective))
            is_enough |= hear(
                None if found.sites is None else np.array(found.sites, np.int32), bound
            )
        return is_enough

    def meanwhile() -> bool:
        return attend() or bool(search and search())

    deadline = time.time() + seconds
    branches = min(2**30, _FIRST_BRANCHES * 6 ** (level + bool(search)))
    options = {"mip_max_nodes": branches, **({} if is_small or rules else _LARGE_OPTIONS)}
    options |= _BRANCHING_OPTIONS if program.floors else {}
    options |= {} if program.start is None else _LARGE_OPTIONS | _BRANCHING_OPTIONS
    solve = partial(_solve, program, options, deadline)
    try:
        supervise(solve, is_small, deadline, control, news.append, meanwhile, bool(search))
    except SolverFailed:
        has_failed = True  # what it had found still holds
    finally:
        attend()
    return reached < bound and not has_failed


def _solve(
    program: Program,
    options: dict[str, object],
    deadline: float,
    tell: Callable[[SolverNews], None],
    must_stop: Callable[[], bool],
) -> None:
    import highspy

    highs = new_highs(
        mip_rel_gap=0.0,
        mip_abs_gap=0.5,
        time_limit=max(0.01, deadline - time.time()),
        **options,
    )
    size, rows = program.matrix.shape
    matrix, weight = program.matrix.T.astype(np.float64), program.weight
    cost = np.ones(size)
    if weight is not None:
        matrix, cost = hstack([matrix, -eye_array(rows)]), np.append(np.zeros(size), -weight)
    matrix, places = matrix.tocsr(), np.arange(size, dtype=np.int32)
    highs.addVars(len(cost), np.zeros(len(cost)), np.ones(len(cost)))
    highs.changeColsCost(len(cost), np.arange(len(cost), dtype=np.int32), cost)
    highs.changeColsIntegrality(size, places, np.full(size, highspy.HighsVarType.kInteger))
    limits = np.full(rows, float(weight is None)), np.full(rows, np.inf)
    highs.addRows(rows, *limits, matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data)
    highs.addRow(program.fewest, program.most, size, places, np.ones(size))
    if program.floors:
        group, needed = program.floors
        members = csr_array((weight, (group, np.arange(rows))), shape=(len(needed), rows))
        # Each floor is also a knapsack of the columns alone, from which HiGHS can make cuts.
        alone = (members @ program.matrix.T).tocsr()
        alone.data = np.minimum(alone.data, needed.repeat(np.diff(alone.indptr)))
        limits = needed - 0.5, np.full(len(needed), np.inf)  # whole columns cover whole weights
        for it, first in ((members, size), (alone, 0)):
            highs.addRows(len(needed), *limits, it.nnz, it.indptr[:-1], first + it.indices, it.data)
    if program.rules:
        add_rules(highs, program.rules, places)
    if program.start is not None:
        highs.setSolution(len(cost), np.arange(len(cost), dtype=np.int32), program.start)
    follow_highs(highs, places, Reporter(program.sites, 1.0, tell, must_stop))
