"""A MIP on the sites and pairs that the Lagrangian bound could not rule out."""

import math
from typing import Any, NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, offsets
from mitlp_opt.core.control import Control
from mitlp_opt.core.highs import new_highs, run_highs
from mitlp_opt.methods.exact.node import Node
from mitlp_opt.methods.exact.plans import Pruner, Solution
from mitlp_opt.methods.exact.pricing import Pricer
from mitlp_opt.methods.exact.relaxation import Relaxation
from mitlp_opt.methods.mip.formulation import amount_unit
from mitlp_opt.problem.problem import Problem
from mitlp_opt.problem.rules import add_rules

_TOLERANCE = 1e-7  # of HiGHS, on a reduced cost


class Residual(NamedTuple):
    """Every plan of a node that beats `cutoff` uses only these pairs."""

    sites: Indices
    forced: int
    columns: Columns
    left_out: float  # a bound on the node's other plans


class MipAnswer(NamedTuple):
    sites: Indices | None
    bound: float  # on the residual's plans


def residual_of(
    node: Node, relaxation: Relaxation, pricer: Pricer, pruner: Pruner, most_pairs: int
) -> Residual | None:
    """None if more than `most_pairs` are left."""
    price = node.descent.price
    relaxation.price(node, every_site=True)
    # Using a pair lowers the bound by its site's penalty and by how far it is below the threshold.
    at_best = node.value - relaxation.penalties(node)[0] - pricer.threshold[node.sites]
    unseen = at_best + pricer.store.rest[node.sites] - price.min() > pruner.cutoff
    kept, left_out, pairs = [], -math.inf, 0
    for place, site in enumerate(node.sites):
        if unseen[place]:
            pricer.store.complete(node.sites[place : place + 1])
        customers, values = pricer.store.columns.column(site)
        bound = at_best[place] + values - price[customers]
        keep = bound > pruner.cutoff
        hidden = at_best[place] + pricer.store.rest[site] - price.min()
        left_out = max(left_out, bound[~keep].max(initial=hidden))
        kept.append(Columns.packed(np.array([keep.sum()]), customers[keep], values[keep]))
        pairs += int(keep.sum())
        if pairs > most_pairs:
            return None
    return Residual(node.sites, node.forced, Columns.joined(kept), left_out)


def solve_residual(
    problem: Problem,
    residual: Residual,
    start: Solution | None,
    gap: float,
    most_nodes: int,
    control: Control,
) -> MipAnswer:
    import highspy  # most runs end without a MIP

    highs = new_highs(
        mip_rel_gap=gap, mip_abs_gap=0.0, mip_max_nodes=most_nodes, time_limit=control.remaining
    )
    # HiGHS's tolerances are absolute, so the costs are scaled, and its bound is given their room.
    most = _most_served(problem, residual)
    costs = np.append(problem.bonus[residual.sites], residual.columns.value * amount_unit(most))
    scale = 2.0 ** (20 - max(-200, math.frexp(np.abs(costs).max())[1]))
    places = min(problem.counts.sum(), (most / amount_unit(most)).sum())
    unseen = _TOLERANCE * (places + len(residual.sites)) / scale
    highs.passModel(_model(problem, residual, costs * scale, highspy))
    if problem.rules:
        add_rules(highs, problem.rules, residual.sites)
    size = len(residual.sites)
    if start is not None and np.isin(start.sites, residual.sites).all():
        is_open = np.isin(residual.sites, start.sites).astype(np.float64)
        highs.setSolution(size, np.arange(size, dtype=np.int32), is_open)

    run_highs(highs, control, "closing the gap by MIP")

    status, info = highs.getModelStatus(), highs.getInfo()
    kinds = highspy.HighsModelStatus
    if status == kinds.kInfeasible:
        return MipAnswer(None, -math.inf)
    sites = None
    if info.primal_solution_status == highspy.kSolutionStatusFeasible:
        sites = residual.sites[np.array(highs.getSolution().col_value[:size]) > 0.5]
    trusted = status in (kinds.kOptimal, kinds.kTimeLimit, kinds.kInterrupt, kinds.kSolutionLimit)
    bound = info.mip_dual_bound if trusted and math.isfinite(info.mip_dual_bound) else math.inf
    return MipAnswer(sites, float(bound / scale + unseen))


def _most_served(problem: Problem, residual: Residual) -> Counts:
    """By pair."""
    capacity = np.repeat(problem.capacity[residual.sites], residual.columns.lengths)
    return np.minimum(problem.counts[residual.columns.customer], capacity)


def _model(problem: Problem, residual: Residual, costs: Floats, highspy: Any) -> Any:
    """The strong formulation. Columns: sites, then pairs. Rows: customers, sites, pairs, k."""
    sites, forced, columns, _ = residual
    size, pairs, customers = len(sites), len(columns.value), len(problem.counts)
    owner = np.repeat(np.arange(size), columns.lengths)
    most = _most_served(problem, residual)
    capacity = np.minimum(problem.capacity[sites], np.bincount(owner, most, size))
    unit, load_unit, demand_unit = map(amount_unit, (most, capacity, problem.counts))
    most, demand = most / unit, problem.counts / demand_unit
    site, pair = np.arange(size), size + np.arange(pairs)
    first_link, last_row = customers + size, customers + size + pairs
    blocks: list[tuple[Any, Any, Any]] = [
        (columns.customer, pair, unit / demand_unit[columns.customer]),
        (customers + owner, pair, unit / load_unit[owner]),
        (customers + site, site, -capacity / load_unit),
        (first_link + pair - size, pair, 1.0),
        (first_link + pair - size, owner, -most),
        (last_row, site, 1.0),
    ]
    entries = [np.broadcast_arrays(*block) for block in blocks]
    row, column, entry = (np.concatenate(node) for node in zip(*entries, strict=True))
    order = np.argsort(row, kind="stable")

    model = highspy.HighsLp()
    model.sense_ = highspy.ObjSense.kMaximize
    model.num_col_, model.num_row_ = size + pairs, last_row + 1
    model.col_cost_ = costs
    model.col_lower_ = (np.arange(size + pairs) < forced).astype(np.float64)
    model.col_upper_ = np.append(np.ones(size), most)
    least_served = demand * problem.serve_all
    no_floor = np.full(size + pairs, -np.inf)
    model.row_lower_ = np.concatenate([least_served, no_floor, [problem.k * problem.exactly_k]])
    model.row_upper_ = np.concatenate([demand, np.zeros(size + pairs), [problem.k]])
    kinds = highspy.HighsVarType
    model.integrality_ = [kinds.kInteger] * size + [kinds.kContinuous] * pairs
    matrix = model.a_matrix_
    matrix.format_ = highspy.MatrixFormat.kRowwise
    matrix.start_ = offsets(np.bincount(row, minlength=last_row + 1))
    matrix.index_, matrix.value_ = column[order], entry[order]
    return model
