"""The customers whom two plans serve differently."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mitlp_opt.arrays import Columns
from mitlp_opt.city.network import pair_keys
from mitlp_opt.model.problem import Plan, Problem
from mitlp_opt.model.scorer import score_plan
from mitlp_opt.model.value_source import ValueSource
from mitlp_opt.what_ifs.attempt import Found
from mitlp_opt.what_ifs.variants import exactly
from mitlp_opt.what_ifs.workbench import Workbench

_NUDGE = 1e-10  # of the greatest value: enough to break a tie, and no more
_ROUNDING = 1e-12


class Move(NamedTuple):
    """A site of None means unserved."""

    customer: int
    before: int | None
    after: int | None
    people: int


def with_fewest_moves(
    bench: Workbench, problem: Problem, before: Plan, found: Found, label: str
) -> Found:
    """The same sites, with ties in their assignment broken towards `before`.

    Customers who pass several sites tie by the hundred, and would seem to move for no reason.
    """
    if found.plan is None or problem.peers is not None:
        return found
    sites, old = np.sort(found.plan.sites), before.assignment
    start, end, customer, value = problem.values(sites)
    pairs = pair_keys(np.repeat(sites, end - start), customer)
    stays = np.isin(pairs, pair_keys(old.site, old.customer))
    was_unserved = ~np.isin(customer, old.customer)
    nudge = _NUDGE * np.abs(value).max(initial=0.0)
    value += nudge * stays - nudge * was_unserved
    lengths = np.zeros(len(problem.site_ids), np.int64)
    lengths[sites] = end - start
    source = ValueSource(Columns.packed(lengths, customer, value), len(problem.counts))
    nudged = exactly(replace(problem, source=source), sites)
    if (plan := bench.solve(nudged, label, bench.share(1), insist=False).plan) is None:
        return found
    score = score_plan(problem, plan, bench.control.threads)
    if score.objective < found.objective - _ROUNDING * abs(found.objective):
        return found
    return found._replace(plan=plan, score=score, bound=max(found.bound, score.objective))


def moves_between(before: Plan, after: Plan) -> Iterator[Move]:
    """In the order of the customers. Of a customer with a count, as few people as possible move."""
    old, new = _served(before), _served(after)
    left: dict[int, list[tuple[int | None, int]]] = defaultdict(list)
    came: dict[int, list[tuple[int | None, int]]] = defaultdict(list)
    for side, pairs in ((left, old - new), (came, new - old)):
        for (customer, site), people in sorted(pairs.items()):
            side[customer].append((site, people))
    for customer in sorted(left.keys() | came.keys()):
        sources, targets = left[customer], came[customer]
        while sources or targets:
            source, leaving = sources.pop() if sources else (None, 0)
            target, coming = targets.pop() if targets else (None, 0)
            people = min(leaving or coming, coming or leaving)
            yield Move(customer, source, target, people)
            if leaving > people:
                sources.append((source, leaving - people))
            if coming > people:
                targets.append((target, coming - people))


def _served(plan: Plan) -> Counter[tuple[int, int]]:
    site, customer, amount, _ = (column.tolist() for column in plan.assignment)
    served: Counter[tuple[int, int]] = Counter()
    for *pair, people in zip(customer, site, amount, strict=True):
        served[pair[0], pair[1]] += people
    return served
