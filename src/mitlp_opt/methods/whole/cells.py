"""A smaller problem that chooses nearly the same sites. It gives plans, and never a bound."""

from dataclasses import replace

import numpy as np

from mitlp_opt.core.arrays import Columns, Indices, offsets, where
from mitlp_opt.core.control import Control
from mitlp_opt.demand.values import ValueSource
from mitlp_opt.methods.assignment.pairs import two_best
from mitlp_opt.problem.loads import Loads, loads_in
from mitlp_opt.problem.problem import Problem
from mitlp_opt.problem.store import stream_columns

_CUSTOMERS_A_SITE = 10  # with fewer, there would be about as many cells as customers
_MOST_PAIRS = 50_000_000
_CAP_RADII = 3.0  # times the mean travel to the two nearest open sites


def in_cells(problem: Problem, opened: Indices, control: Control) -> tuple[Problem, float] | None:
    """Customers with the same two best sites are one, who may be split. None if that cannot pay.

    Where all must be served, the travel is capped by that to the sites `opened` of a fair plan.
    With the problem comes what its objective lacks.
    """
    from scipy import sparse

    sites, counts, goal = where(problem.allowed), problem.counts, problem.goal
    is_capped = problem.serve_all and goal.sums_travel
    if len(counts) < _CUSTOMERS_A_SITE * len(sites) or goal.ignores_travel:
        return None
    if problem.serve_all and not is_capped:
        return None
    least, near = np.zeros(len(counts)), problem
    if is_capped:
        least = _CAP_RADII * two_best(problem, opened, control).value.mean(0)
        least = least.clip(problem.source.floor)
        source = problem.source.among(np.arange(len(counts), dtype=np.int32), least, control)
        near = replace(problem, source=source or problem.source)
    parts, pairs = [], 0
    for _, columns in stream_columns(near, sites, control, "listing pairs"):
        gain = columns.value - least[columns.customer]
        parts.append(columns._replace(value=gain).only(gain > 0))
        if (pairs := pairs + len(parts[-1].value)) > _MOST_PAIRS:
            return None
    columns, lengths = Columns.joined(parts), np.zeros(len(problem.site_ids), np.int64)
    lengths[sites] = columns.lengths
    source = ValueSource(Columns.packed(lengths, columns.customer, columns.value), len(counts))
    first, second = two_best(replace(problem, source=source), sites, control).slot
    cell = np.unique(first.astype(np.int64) * (len(sites) + 1) + second, return_inverse=True)[1]
    people = np.bincount(cell, counts).astype(np.int64)
    gains = sparse.csr_array(
        (columns.value, columns.customer, offsets(lengths)), (len(lengths), len(counts))
    )
    means = gains @ sparse.csr_array(
        (counts / people.clip(1)[cell], (np.arange(len(counts)), cell))
    )
    columns = Columns.packed(np.diff(means.indptr), means.indices.astype(np.int32), means.data)
    loads = loads_in(problem)
    cells = replace(
        problem,
        source=ValueSource(columns, len(people)),
        counts=people,
        customer_ids=problem.customer_ids[: len(people)],
        serve_all=False,
        allocation=Loads(loads.stated, loads.least),
        incumbent=None,
    )
    return cells, float(least @ counts)
