"""`exact` and `local-search` for whole customers and least loads, where the goal is a sum.

Splitting customers and ignoring least loads is a relaxation. In a large problem its search gives
the sites and a bound, and its flow is made whole. What that leaves open goes to the tree.
"""

import math
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from mitlp_opt.core.arrays import Columns, Indices, where
from mitlp_opt.core.control import Control, InnerControl, Stopped, TrialControl
from mitlp_opt.methods.branching.pruner import Pruner
from mitlp_opt.methods.exact.method import solve_greedily
from mitlp_opt.methods.registry import method_named
from mitlp_opt.methods.running import run_method
from mitlp_opt.methods.start import requiring
from mitlp_opt.methods.units import are_whole
from mitlp_opt.methods.whole.bounding import AT_THE_ROOT, Bounds
from mitlp_opt.methods.whole.branching import Branching
from mitlp_opt.methods.whole.cells import in_cells
from mitlp_opt.methods.whole.node import Node
from mitlp_opt.methods.whole.plans import Plans
from mitlp_opt.problem.feasibility import no_choice, none_found
from mitlp_opt.problem.loads import loads_in, when_split
from mitlp_opt.problem.problem import OPTIMAL_GAP, Options, Outcome, Plan, Problem, Today
from mitlp_opt.problem.store import stream_columns

_MANY_PAIRS = 500_000  # in reach or not; beyond them, the search with split customers comes first
_MOST_PAIRS = 5_000_000  # that the tree holds, unless the sites of one plan have more
_CLOSED_FULLY_UP_TO = 500  # pairs
_SHARE_OF_THE_GAP, _ROUGH_GAP = 0.9, 0.002  # for the search with split customers
_SHARE_FOR_CELLS, _SHARE_FOR_SPLIT = 0.5, 0.3  # of the time that is left
_FIRST_SWEEPS = 60
_ROOT_STALL, _ROOT_ROUNDS = 0.05, 30
_MISSES = 12  # of `local-search`: searches in a row that find nothing better


def solve_whole(problem: Problem, options: Options, control: Control) -> Outcome:
    return _Search(problem, options, control, proves=True).run()


def search_whole(problem: Problem, options: Options, control: Control) -> Outcome:
    return _Search(problem, options, control, proves=False).run()


def first_whole(problem: Problem, options: Options, control: Control) -> Outcome:
    """Just the plan that the searches start from, if that comes off."""
    return _Search(problem, options, control, proves=False).run(is_hasty=True)


class _Search:
    def __init__(self, problem: Problem, options: Options, control: Control, proves: bool) -> None:
        self._problem, self._options, self._proves = problem, options, proves
        self._control, self._plans = control, Plans(problem, options.seed, control)
        self._size = int(problem.allowed.sum()) * len(problem.counts)
        is_tiny = options.gap <= OPTIMAL_GAP and self._size <= _CLOSED_FULLY_UP_TO
        self._gap = 0.0 if is_tiny else options.gap
        self._pruner = Pruner(self._plans, self._gap, control if proves else InnerControl(control))
        self._priced: Node | None = None  # the sites of the best flow, with its prices

    def run(self, is_hasty: bool = False, is_large: bool | None = None) -> Outcome:
        problem, pruner = self._problem, self._pruner
        is_large = self._size > _MANY_PAIRS if is_large is None else is_large
        with suppress(Stopped, KeyboardInterrupt):
            self._control.check()
            is_done = is_hasty
            if not (problem.allowed & ~problem.required).any() or problem.is_decided:
                pruner.note(self._try(where(problem.required)), "bounding")
            else:
                first, began = self._first_split(is_large), self._control.seconds
                self._adopt(first)
                if is_large and not is_hasty:
                    is_done = self._as_if_split(first, 2 * (self._control.seconds - began))
            if not (is_done or pruner.finished):
                self._search(is_vast=is_large and self._size > _MOST_PAIRS)
            if self._plans.best is None and not (pruner.finished and self._proves):
                return Outcome(warnings=(none_found(problem),))
        if self._plans.best is None and pruner.finished and self._proves:
            return Outcome(infeasible=no_choice(problem))
        is_bounded = self._proves and math.isfinite(pruner.bound)
        return Outcome(self._plans.best, pruner.bound if is_bounded else None)

    @cached_property
    def _split(self) -> Problem:
        return replace(when_split(self._problem), today=Today(-math.inf), incumbent=None)

    def _first_split(self, is_large: bool) -> Plan | None:
        options, control = self._options, self._control
        if not is_large:
            return solve_greedily(self._split, options, InnerControl(control)).plan
        hasty = TrialControl(control, math.inf, lambda objective, _: objective is not None)
        return run_method(method_named("local-search"), self._split, options, hasty).plan

    def _adopt(self, split: Plan | None) -> None:
        """Try its sites, and failing that those of them that reach their least loads in it."""
        if split is None:
            return
        problem, (sites, rows) = self._problem, split
        if self._try(sites) == -math.inf:
            load = np.bincount(rows.site, rows.amount, len(problem.site_ids))
            stays = (problem.required | (load >= loads_in(problem).least))[sites]
            if stays.any() and not stays.all():
                self._try(sites[stays])

    def _as_if_split(self, first: Plan | None, rounding: float) -> bool:
        """Each step leaves so many seconds for `rounding`. Whether `local-search` may end."""
        control, plans, gap = self._control, self._plans, _SHARE_OF_THE_GAP * self._options.gap
        if first is not None and (found := in_cells(self._problem, first.sites, control)):
            cells, constant = found
            # Their objective lacks the constant, so their gap is a share of another sum.
            value = self._priced.bound if self._priced else constant / 2
            share = abs(value / (value - constant)) if value != constant else 1.0
            rough = replace(self._options, gap=_SHARE_OF_THE_GAP * gap * min(share, 1.0))
            brief = TrialControl(control, _SHARE_FOR_CELLS * control.remaining - rounding)
            if plan := _Search(cells, rough, brief, proves=False).run(is_large=False).plan:
                self._try(plan.sites)
            if plans.best and not self._proves:
                return True
        if self._size > _MOST_PAIRS:
            self._split_search(gap, control.remaining - rounding)
        else:
            self._split_search(max(gap, _ROUGH_GAP), _SHARE_FOR_SPLIT * control.remaining)
        return False

    def _split_search(self, gap: float, seconds: float) -> None:
        """It ends as soon as its bound proves our own plan."""

        def is_proved(_: float | None, bound: float | None) -> bool:
            if bound is not None and bound < self._pruner.open_bound:
                self._pruner.note(bound, "bounding")
            return self._pruner.finished

        method = method_named("exact" if self._proves else "local-search")
        brief = TrialControl(self._control, seconds, is_proved)
        found = run_method(
            method, replace(self._split, start=None), replace(self._options, gap=gap), brief
        )
        is_proved(None, -math.inf if found.infeasible else found.bound)
        if not self._pruner.finished:
            self._adopt(found.plan)

    def _try(self, sites: Indices) -> float:
        """Make the flow to these sites whole. Returns a bound on their plans."""
        problem, plans = self._problem, self._plans
        self._control.report("assigning whole customers")
        given = requiring(problem, sites)
        node = self._root(given, np.sort(sites), 0)[0] if problem.permits(sites) else None
        if (node := plans.flow(node)) is None:
            return -math.inf
        if self._priced is None or node.bound > self._priced.bound:
            self._priced = node
        plans.make_whole(node, _FIRST_SWEEPS)
        return node.bound

    def _root(self, problem: Problem, sites: Indices, most: int) -> tuple[Node | None, bool]:
        """Of as many of `sites` as have `most` pairs, if that is not 0, and whether that is all."""
        parts, pairs = [], 0
        for _, columns in stream_columns(problem, sites, self._control, "listing pairs"):
            parts.append(columns)
            if most and (pairs := pairs + len(columns.value)) > most:
                break
        columns = Columns.joined(parts)
        listed = sites[: len(columns.start)]
        return Node.root(problem, listed, columns), len(listed) == len(sites)

    def _search(self, is_vast: bool) -> None:
        problem, plans, control, priced = self._problem, self._plans, self._control, self._priced
        sites, most = where(problem.allowed), 0
        if is_vast:  # the best plan's sites come first, and then any others
            found = plans.best or priced
            known = np.union1d(where(problem.required), found.sites if found else sites[:0])
            sites = np.append(known, plans.random.permutation(np.setdiff1d(sites, known)))
            most = max(_MOST_PAIRS, (len(known) + 16) * len(problem.counts))
        root, is_all = self._root(problem, sites.astype(np.int32), most)
        # Among only some of the sites, the search proves nothing.
        pruner = self._pruner if is_all else Pruner(plans, self._gap, InnerControl(control))
        if root is None:
            pruner.note(-math.inf, "bounding")
            return
        pruner.step = _objective_step(root, loads_in(problem).is_whole)
        pruner.least_noise = 1e-12 * plans.scale
        price = np.zeros(len(problem.counts))
        if priced is not None:
            price[priced.customers] = priced.price
        elif problem.serve_all:
            price[:] = -np.inf
            np.maximum.at(price, root.customers[root.columns.customer], root.columns.value)
        root.price = price[root.customers].clip(None if problem.serve_all else 0.0, np.inf)
        self._priced = None
        bounds = Bounds(problem, root, plans, control)
        branching = Branching(problem, bounds, plans, pruner, control)
        if (root := self._bound_root(root, bounds, branching, pruner)) is None:
            pruner.note(-math.inf, "bounding")
        elif self._proves and is_all:
            branching.tree(root).run()
        else:
            misses = 0
            while misses < _MISSES and not (pruner.finished or self._pruner.finished):
                before = plans.value
                control.report("improving the plan")
                branching.dive(root, root)
                misses = misses + 1 if plans.value == before else 0

    def _bound_root(
        self, root: Node | None, bounds: Bounds, branching: Branching, pruner: Pruner
    ) -> Node | None:
        """None once nothing is left of it."""
        for number in range(_ROOT_ROUNDS):
            assert root is not None
            before = root.bound
            bounds.lower(root, pruner, AT_THE_ROOT)
            pruner.note(root.bound, "bounding")
            if root.bound > pruner.cutoff:
                branching.plunge(root, root)
            if root.bound <= pruner.cutoff:
                pruner.prune(root.bound)
                return None
            gap = root.bound - pruner.target
            # Plans that gain less than the gap are still worth finding, so they are kept.
            root, left_out = bounds.narrowed(
                root, pruner.target if self._plans.best else pruner.cutoff
            )
            pruner.prune(left_out)
            if root is None:
                return None
            if self._pruner.finished or (number and before - root.bound < _ROOT_STALL * gap):
                break
        return root


def _objective_step(root: Node, is_whole: bool) -> float:
    """A whole number of which the best plan for any sites is a multiple, or 0."""
    columns = root.columns
    terms = columns.value * root.counts[columns.customer] if is_whole else columns.value
    terms = np.append(terms, root.base)
    if np.abs(terms).max(initial=0.0) > 1e12 or not are_whole(terms, ulps=16):
        return 0.0
    return float(np.gcd.reduce(np.rint(terms).astype(np.int64)))
