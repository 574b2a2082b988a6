"""What the bound leaves of the problem, as a table of pairs for the general exact search."""

import numpy as np
from scipy.sparse import csr_array

from mitlp_opt.core.arrays import UNLIMITED, Columns, Floats, Indices, where
from mitlp_opt.core.control import Control, InnerControl
from mitlp_opt.demand.values import ValueSource
from mitlp_opt.methods.branching.pruner import Pruner
from mitlp_opt.methods.exact.method import solve_exact
from mitlp_opt.methods.spatial.plans import Plans
from mitlp_opt.methods.spatial.rows import Rows, near_rows
from mitlp_opt.methods.spatial.space import Space
from mitlp_opt.problem.problem import Options, Problem


def solve_residual(
    space: Space,
    sites: Indices,
    limit: Floats,
    plans: Plans,
    pruner: Pruner,
    seed: int,
    control: Control,
) -> None:
    """Every plan that beats the best has only `sites`, and nobody in it pays above their `limit`.

    A pair's value is what it saves below that limit.
    """
    limit = np.minimum(space.cap, np.ceil(limit)) if space.tariff.rounding else limit
    rows = Rows.joined(near_rows(space, sites, limit, control))
    saving = np.repeat(limit, np.diff(rows.start)) - rows.cost
    table = csr_array((saving, rows.site, rows.start), (len(limit), len(sites))).tocsc()
    columns = Columns.packed(np.diff(table.indptr), table.indices.astype(np.int32), table.data)
    nowhere = np.zeros(len(sites), np.bool_)
    problem = Problem(
        site_ids=np.full(len(sites), "", object),
        capacity=np.full(len(sites), UNLIMITED),
        bonus=np.zeros(len(sites)),
        xy=None,
        customer_ids=np.full(len(limit), "", object),
        counts=space.weight.astype(np.int64),
        source=ValueSource(columns, len(limit)),
        k=space.k,
        exactly_k=True,
        serve_all=False,
        required=nowhere,
        allowed=~nowhere,
        existing=nowhere,
        start=where(plans.best.state.is_open[sites]),
    )
    offset = plans.ceiling - float(space.weight @ limit)
    gap = pruner.gap * abs(plans.value) / max(plans.value - offset, 1e-300)
    outcome = solve_exact(problem, Options(gap, seed), InnerControl(control))
    if outcome.plan is not None:
        plans.take(sites[outcome.plan.sites])
    if outcome.bound is not None:
        pruner.note(max(offset + outcome.bound, plans.value), "branching")
