"""A MIP on the sites and pairs that the Lagrangian bound could not rule out."""

import math
from typing import Any, NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Columns, Counts, Indices, Mask, offsets
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.highs import new_highs, run_highs
from mitlp_opt.methods.branching.pruner import Pruner
from mitlp_opt.methods.exact.node import Node
from mitlp_opt.methods.exact.pricing import Pricer
from mitlp_opt.methods.exact.relaxation import Relaxation
from mitlp_opt.methods.rules_in_mip import add_rules
from mitlp_opt.problem.problem import Problem

_TOLERANCE = 1e-7  # of HiGHS, on a reduced cost
_SITES_A_CHUNK = 64


class Residual(NamedTuple):
    """Every plan of a node that beats `cutoff` uses only these pairs."""

    sites: Indices
    forced: int
    columns: Columns
    left_out: float  # a bound on the node's other plans

    @property
    def owner(self) -> Counts:
        """By pair, its site's place in `sites`."""
        return np.repeat(np.arange(len(self.sites)), self.columns.lengths)

    def can_fill(self, problem: Problem) -> Mask:
        """By site, whether its pairs ask for more than its capacity."""
        asked = np.bincount(self.owner, problem.counts[self.columns.customer], len(self.sites))
        return np.asarray(asked > problem.capacity[self.sites])


class Amounts(NamedTuple):
    """The MIP's continuous variables.

    A customer's pairs of equal value share one, if their sites cannot fill. The formulation is as
    strong, and a covering problem then has a variable for each customer instead of each pair.
    """

    of_pair: Counts
    first_pair: Counts

    @classmethod
    def of(cls, problem: Problem, residual: Residual) -> "Amounts":
        owner, (_, _, customer, value) = residual.owner, residual.columns
        keys = np.where(residual.can_fill(problem)[owner], owner, -1), value, customer
        order = np.lexsort(keys)
        is_first = np.ones(len(order), np.bool_)
        is_first[1:] = np.any([np.diff(key[order]) != 0 for key in keys], axis=0)
        of_pair = np.empty(len(order), np.int64)
        of_pair[order] = np.cumsum(is_first) - 1
        return cls(of_pair, order[is_first])


class MipAnswer(NamedTuple):
    sites: Indices | None
    bound: float  # on the residual's plans
    is_final: bool  # whether the solver ran to its end


def residual_of(
    node: Node, relaxation: Relaxation, pricer: Pricer, pruner: Pruner, most_pairs: int
) -> Residual | None:
    """None if more than `most_pairs` are left."""
    price, store = node.descent.price, pricer.store
    relaxation.price(node, exact=len(node.sites))
    # Using a pair lowers the bound by its site's penalty and by how far it is below the threshold.
    at_best = node.value - relaxation.penalties(node)[0] - pricer.threshold[node.sites]
    unseen = at_best + store.rest[node.sites] - price.min() > pruner.cutoff
    kept, left_out, pairs = [], -math.inf, 0
    for span in spans(len(node.sites), _SITES_A_CHUNK):
        sites = node.sites[span]
        store.complete(sites[unseen[span]])
        columns = store.columns.take(sites)
        bound = np.repeat(at_best[span], columns.lengths) + columns.value - price[columns.customer]
        keep = bound > pruner.cutoff
        hidden = (at_best[span] + store.rest[sites]).max() - price.min()
        left_out = max(left_out, bound[~keep].max(initial=hidden))
        kept.append(columns.only(keep))
        if (pairs := pairs + len(kept[-1].value)) > most_pairs:
            return None
    return Residual(node.sites, node.forced, Columns.joined(kept), float(left_out))


def solve_residual(
    problem: Problem,
    node: Node,
    residual: Residual,
    amounts: Amounts,
    pruner: Pruner,
    most_nodes: int,
    control: Control,
) -> MipAnswer:
    import highspy  # most runs end without a MIP

    model = _model(problem, node, residual, amounts)
    # HiGHS's tolerances are absolute, so the costs are scaled, and its bound is given their room.
    costs = np.array(model.col_cost_)
    scale = 2.0 ** (20 - max(-200, math.frexp(np.abs(costs).max())[1]))
    model.col_cost_ = -scale * costs
    unseen = _TOLERANCE * len(costs) / scale
    # The best plan is seldom among the residual's, so HiGHS is stopped once it cannot win.
    to_beat = pruner.cutoff - 2 * unseen
    highs = new_highs(
        mip_rel_gap=pruner.gap / 2,
        mip_abs_gap=0.0,
        mip_allow_restart=False,  # the Lagrangian bound has already fixed what it would fix
        mip_max_nodes=most_nodes,
        time_limit=control.remaining,
    )
    highs.passModel(model)
    if problem.rules:
        add_rules(highs, problem.rules, residual.sites)

    def end_if_beaten(event: Any) -> None:  # its `objective_bound` is not for MIPs
        if event.data_out.mip_dual_bound >= -scale * to_beat:
            event.interrupt()

    highs.cbMipInterrupt.subscribe(end_if_beaten)
    run_highs(highs, control, "closing the gap by MIP")

    status, info, kinds = highs.getModelStatus(), highs.getInfo(), highspy.HighsModelStatus
    sites, bound = None, math.inf
    if info.primal_solution_status == highspy.kSolutionStatusFeasible:
        sites = residual.sites[np.array(highs.getSolution().col_value[: len(residual.sites)]) > 0.5]
    trusted = status in (kinds.kOptimal, kinds.kTimeLimit, kinds.kInterrupt, kinds.kSolutionLimit)
    if status == kinds.kInfeasible:
        bound = to_beat
    elif trusted and math.isfinite(info.mip_dual_bound):
        bound = max(to_beat, -info.mip_dual_bound / scale)
    return MipAnswer(sites, float(bound + unseen), status == kinds.kOptimal or bound == to_beat)


def _model(problem: Problem, node: Node, residual: Residual, amounts: Amounts) -> Any:
    """The strong formulation. Columns: sites, then amounts. Rows: customers, sites, amounts, k.

    Each amount is a share of the most that it can be, and each row is divided by its limit. So the
    size of the counts changes nothing but the costs.
    """
    import highspy

    sites, forced, columns, _ = residual
    of_pair, first_pair = amounts
    size, variables, customers = len(sites), len(first_pair), len(problem.counts)
    customer, owner = columns.customer[first_pair], residual.owner[first_pair]
    most = np.minimum(problem.counts[customer], problem.capacity[sites][owner])
    can_fill = residual.can_fill(problem)
    load, is_load = most / problem.capacity[sites][owner].clip(1), can_fill[owner]
    site, amount = np.arange(size), size + np.arange(variables)
    first_link, last_row = customers + size, customers + size + variables
    blocks: list[tuple[Any, Any, Any]] = [
        (customer, amount, most / problem.counts[customer].clip(1)),
        (customers + owner[is_load], amount[is_load], load[is_load]),
        (customers + site[can_fill], site[can_fill], -1.0),
        (first_link + amount - size, amount, 1.0),
        (first_link + of_pair, residual.owner, -1.0),
        (last_row, site, 1.0),
    ]
    entries = [np.broadcast_arrays(*block) for block in blocks]
    row, column, entry = (np.concatenate(part) for part in zip(*entries, strict=True))
    order = np.argsort(row, kind="stable")

    model = highspy.HighsLp()
    model.num_col_, model.num_row_ = size + variables, last_row + 1
    model.col_cost_ = np.append(problem.bonus[sites], columns.value[first_pair] * most)
    model.col_lower_ = (np.arange(size + variables) < forced).astype(np.float64)
    model.col_upper_ = np.ones(size + variables)
    demand = (problem.counts > 0).astype(np.float64)
    no_floor = np.full(size + variables, -np.inf)
    model.row_lower_ = np.concatenate([demand * problem.serve_all, no_floor, [node.fewest]])
    model.row_upper_ = np.concatenate([demand, np.zeros(size + variables), [node.most]])
    kinds = highspy.HighsVarType
    model.integrality_ = [kinds.kInteger] * size + [kinds.kContinuous] * variables
    matrix = model.a_matrix_
    matrix.format_ = highspy.MatrixFormat.kRowwise
    matrix.start_ = offsets(np.bincount(row, minlength=last_row + 1))
    matrix.index_, matrix.value_ = column[order], entry[order]
    return model
