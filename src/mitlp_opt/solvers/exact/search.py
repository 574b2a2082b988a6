"""The exact method's course: a first plan, the bound on the whole, then branching."""

import heapq
import itertools
import math

import numpy as np

from mitlp_opt.arrays import Indices
from mitlp_opt.model.problem import Options, Problem
from mitlp_opt.runtime.control import Control
from mitlp_opt.solvers.exact.goal import Goal
from mitlp_opt.solvers.exact.greedy_start import greedy_sites
from mitlp_opt.solvers.exact.plans import Layout, Plans
from mitlp_opt.solvers.exact.pricing import Pricer, greatest
from mitlp_opt.solvers.exact.relaxation import P, Part, Relaxation
from mitlp_opt.solvers.exact.swaps import Swapper
import os
def log(s, *a):
    if os.environ.get("LOG"): print(f"{s._control.seconds:.2f}", *a, "inc", s._control.objective, "bound", s._control.bound, "evals", s.plans.evaluated)


class Search:
    def __init__(self, problem: Problem, options: Options, control: Control) -> None:
        self._problem = problem
        self._control = control
        self._pricer = Pricer(problem, control)
        self.plans = Plans(problem, self._pricer, control)
        self._goal = Goal(problem, self._pricer, self.plans, options.gap)
        self._relaxation = Relaxation(problem, self._pricer, self._goal, control)
        self._swapper = Swapper(problem, self._pricer, self.plans, control)
        self._random = np.random.default_rng(options.seed)
        self._tried: set[bytes] = set()
        self.open_bound = math.inf
        self.nodes = 0

    @property
    def bound(self) -> float:
        return self._goal.proved(self.open_bound)

    def run(self) -> None:
        problem, plans = self._problem, self.plans
        first = plans.evaluate(
            *greedy_sites(problem, self._pricer, plans.unserved_value, self._control)
        )
        log(self, "greedy", first.value)
        root = self._root(first)
        if os.environ.get("MIP") and root.bound > self._goal.cutoff:
            from .residual import residual_of, solve_residual
            root = self._relaxation.fix(root)
            r = residual_of(root, self._relaxation, self._pricer, self._goal, 10**6)
            print("residual", len(r.sites), len(r.columns.value), self._control.seconds)
            a = solve_residual(problem, r, plans.best, self._goal.gap, self._control)
            if a.sites is not None: plans.evaluate(a.sites)
            self._goal.give_up(r.left_out)
            self._note(min(a.bound, root.bound), "x")
            return
        self._branch(root)
        log(self, "end", self.nodes)

    def _note(self, open_bound: float, stage: str) -> None:
        self.open_bound = open_bound
        self._control.bound = self.bound
        self._control.report(stage)

    def _root(self, first: Layout) -> Part:
        problem, relaxation = self._problem, self._relaxation
        best, second, _ = first.transport.preferences
        if problem.serve_all:
            floor = min(0.0, problem.source.floor)
            starts = [np.maximum(best, floor)]
        else:
            starts = [np.zeros(len(best))] if first.transport.unserved > problem.counts.sum() / 4 else [best.copy()]
        part = Part.whole(problem, starts[0])
        relaxation.price(part)
        self._note(part.bound, "bounding")
        log(self, "priced")
        history, stall = [part.bound], P('STALL0', .3)
        for turn in itertools.count(1):
            if part.bound <= self._goal.cutoff:
                break
            part = relaxation.fix(part)
            if relaxation.is_decided(part):
                break
            relaxation.improve(part, int(P("STEPS", 40)), self._goal.target, self._goal.cutoff)
            self._note(part.bound, "bounding")
            history.append(part.value)
            if part.bound <= self._goal.cutoff:
                break
            gap = part.bound - self._goal.target
            progress = min(history[:-3], default=math.inf) - part.bound
            if progress < stall * gap:
                self._dive(part)
                log(self, "dived", turn, len(part.sites))
                if stall < 0.05 and part.bound - self._goal.target > 0.7 * gap:
                    break
                stall = P("STALL", .02)
                history = history[-1:]
        return part

    def _round(self, part: Part, polish: bool) -> None:
        sites = np.sort(self._relaxation.rounded(part))
        if (key := sites.tobytes()) in self._tried:
            return
        self._tried.add(key)
        before = self.plans.best
        layout = self.plans.evaluate(sites)
        if os.environ.get("LOG") and polish: print("   round", layout.value)
        if polish or self.plans.best is not before:
            layout = self._swapper.improve(layout, self._candidates(part), int(P("PAT", 10)))
            if os.environ.get("LOG"): print("   polished", layout.value)

    def _candidates(self, part: Part) -> Indices:
        assert part.worth is not None
        return part.sites[greatest(part.worth, 3 * self._problem.k + 100)]

    def _dive(self, root: Part) -> None:
        relaxation = self._relaxation
        none = np.zeros(len(root.sites), np.bool_)
        far = ~np.isin(root.sites, self._candidates(root)) & (root.walk.share == 0)
        part = root.narrowed(none, far)
        while not relaxation.is_decided(part):
            share = part.walk.share.copy()
            share[: part.forced] = 0
            slots = min(relaxation.quota(part).slots, math.ceil(share.sum()))
            if share.max() < 0.1 and not self._problem.exactly_k:
                break
            opened = np.zeros(len(share), np.bool_)
            many = min(slots, np.count_nonzero(share > 0.95) + 1 + int(np.count_nonzero((share <= .95) & (share > .5)) * P("DIVE", .15)))
            opened[part.forced + greatest(share[part.forced :], max(1, many))] = True
            part = part.narrowed(opened, np.zeros(len(share), np.bool_))
            if relaxation.is_decided(part):
                break
            part.walk.pace[0] = max(part.walk.pace[0], P("PACE", .1))
            relaxation.price(part)
            relaxation.improve(part, int(P("DSTEPS", 60)), part.value - (root.value - self._goal.target), -math.inf)
        part.sites = part.sites
        sites = relaxation.rounded(part)
        layout = self.plans.evaluate(sites)
        if os.environ.get("LOG"): print("   dive", layout.value, part.value, part.forced)
        self._swapper.improve(layout, self._candidates(root), int(P("PAT", 10)))

    def _branch(self, root: Part) -> None:
        relaxation, goal = self._relaxation, self._goal
        order = itertools.count()
        queue = [(-root.bound, next(order), root)]
        while queue:
            self._note(-queue[0][0], "branching")
            part = heapq.heappop(queue)[2]
            self.nodes += 1
            if self.nodes & (self.nodes - 1) == 0: log(self, "node", self.nodes, len(queue), len(part.sites), part.forced)
            if part.bound > goal.cutoff and not relaxation.is_decided(part):
                part.walk.pace[0] = max(part.walk.pace[0], P("PACE", .1))
                relaxation.price(part)
                for _ in range(int(P("ROUNDS", 6))):
                    before = part.value
                    if part.bound <= goal.cutoff: break
                    part = relaxation.fix(part)
                    if relaxation.is_decided(part): break
                    relaxation.improve(part, int(P("NSTEPS", 30)), goal.target - P("UNDER", 0) * (root.bound - goal.target), goal.cutoff)
                    if before - part.value < P("NSTALL", .2) * (part.value - goal.cutoff):
                        break
            if part.bound <= goal.cutoff:
                goal.give_up(part.bound)
                continue
            if not relaxation.is_decided(part):
                part = relaxation.fix(part)
            if relaxation.is_decided(part):
                self.plans.evaluate(relaxation.rounded(part))
                continue
            self._round(part, False)
            if self.nodes >= 16 and self.nodes & (self.nodes - 1) == 0: self._dive(part)
            share = part.walk.share[part.forced :]
            pick = np.arange(len(part.sites)) == part.forced + np.argmax(np.minimum(share, (1 - share) * P("BIAS", 1)))
            none = np.zeros(len(pick), np.bool_)
            for child in part.narrowed(pick, none), part.narrowed(none, pick):
                heapq.heappush(queue, (-child.bound, next(order), child))
        self._note(-math.inf, "branching")
