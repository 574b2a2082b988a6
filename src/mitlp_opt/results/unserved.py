"""Who is not served by a plan, and why."""

from typing import NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Counts, Floats, Indices, Texts, where
from mitlp_opt.core.names import first_few
from mitlp_opt.problem.problem import Plan, Problem
from mitlp_opt.problem.scorer import Score

REASONS = np.array(["out of reach", "sites full", "not worth serving", "no free bay"], object)
_OUT_OF_REACH, _SITES_FULL, _NOT_WORTH_SERVING = range(3)
_MOST_NAMED = 5


class Unserved(NamedTuple):
    """One row for each customer and reason."""

    customer: Indices  # among the instance's
    count: Counts | Floats  # type: ignore[assignment]
    reason: Texts

    @classmethod
    def nobody(cls) -> "Unserved":
        return cls(np.empty(0, np.int32), np.empty(0, np.int64), REASONS[:0])

    def named(self, customer_ids: Texts) -> str:
        first = zip(customer_ids[self.customer[:_MOST_NAMED]], self.reason, strict=False)
        return first_few([f"{name!r} ({reason})" for name, reason in first], len(self.customer))


def unserved_by(problem: Problem, plan: Plan, score: Score) -> Unserved:
    rows = plan.assignment
    served = np.bincount(rows.customer, rows.amount, len(problem.counts)).astype(np.int64)
    left = where(served < problem.counts)
    reason = _reasons(problem, score)[left]
    customer = left if problem.customer_rows is None else problem.customer_rows[left]
    kinds, kind = np.unique(customer.astype(np.int64) * len(REASONS) + reason, return_inverse=True)
    count = np.bincount(kind, (problem.counts - served)[left], len(kinds)).astype(np.int64)
    return Unserved(
        (kinds // len(REASONS)).astype(np.int32),
        problem.headcount.people(count),
        REASONS[kinds % len(REASONS)],
    )


def _reasons(problem: Problem, score: Score) -> Counts:
    """For each customer, why any of them would be left out."""
    reason = np.where(score.rows.in_reach, _SITES_FULL, _OUT_OF_REACH)
    reason[score.rows.near_room] = REASONS.tolist().index(problem.allocation.why_turned_away)
    if not problem.goal.is_by_travel or problem.goal.is_weighted:  # at the edge of `within`
        reason[score.rows.in_reach & ~score.rows.worthwhile] = _NOT_WORTH_SERVING
    return reason
