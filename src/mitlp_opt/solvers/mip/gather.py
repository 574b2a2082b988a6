"""Collecting every pair of a problem, or refusing one that has too many."""

from typing import Any

import numpy as np

from mitlp_opt.arrays import Columns, Mask, where
from mitlp_opt.errors import InputError
from mitlp_opt.model.problem import Problem
from mitlp_opt.model.store import stream_columns
from mitlp_opt.runtime.control import Control
from mitlp_opt.runtime.memory import require_memory
from mitlp_opt.solvers.mip.formulation import Formulation

MOST_PAIRS = 1_000_000
_BYTES_A_PAIR = 4000  # PuLP's objects and a solver's copies of the model
_WAY_ROUND = "Use the method `exact`, which has no such limit, or list fewer sites."


def gather(problem: Problem, control: Control) -> Formulation:
    rules = gather_rules(problem)
    known, rest = problem.source.outline(control)
    sites = where(problem.allowed)
    usable = sites[problem.capacity[sites] > 0]
    # The longest columns first, so that a refusal comes soon.
    usable = usable[np.argsort(-known.lengths[usable], kind="stable")]
    usable = usable[(known.lengths[usable] > 0) | (rest[usable] > -np.inf)]
    parts, pairs = [], 0
    for _, columns in stream_columns(problem, usable, control, "listing pairs"):
        parts.append(_kept(columns, problem.serve_all | (columns.value > 0)))
        pairs += len(parts[-1].value)
        if pairs > MOST_PAIRS:
            raise InputError(
                f"The plain MIP takes at most {MOST_PAIRS:,} site-customer pairs, and this "
                f"instance has more. {_WAY_ROUND}"
            )
    needed = _BYTES_A_PAIR * (pairs + len(sites) + len(rules.get("clashes", ())))
    require_memory(needed, f"The plain MIP of {pairs:,} site-customer pairs", _WAY_ROUND)
    whole = Columns.joined(parts).take(np.argsort(usable).astype(np.int32))
    lengths = np.zeros(len(problem.site_ids), np.int64)
    lengths[np.sort(usable)] = whole.lengths
    return Formulation(
        sites=sites,
        capacity=problem.capacity[sites],
        bonus=problem.bonus[sites],
        required=problem.required[sites],
        lengths=lengths[sites],
        customer=whole.customer,
        value=whole.value,
        counts=problem.counts,
        k=problem.k,
        exactly_k=problem.exactly_k,
        serve_all=problem.serve_all,
        **rules,
    )


def gather_rules(problem: Problem) -> dict[str, Any]:
    """The fields of a formulation that hold the budget and the spacing."""
    if (rules := problem.rules) is None:
        return {}
    sites = where(problem.allowed)
    if (clashes := rules.count_clashes(sites)) > MOST_PAIRS:
        raise InputError(
            f"The plain MIP takes at most {MOST_PAIRS:,} pairs of sites within `min_spacing`, and "
            f"this instance has {clashes:,}. {_WAY_ROUND}"
        )
    fields: dict[str, Any] = {"clashes": sites[rules.clashes(sites)]}
    if problem.budget is not None:
        fields["cost"], fields["budget"] = rules.budget_row(sites)
    return fields


def _kept(columns: Columns, keep: Mask) -> Columns:
    before = np.concatenate([[0], np.cumsum(keep)])
    lengths = before[columns.end] - before[columns.start]
    return Columns.packed(lengths, columns.customer[keep], columns.value[keep])
