"""Plans from the relaxation: round it, or dive, and then swap."""

import math
from dataclasses import replace

import numpy as np

from mitlp_opt.core.arrays import Indices, Mask
from mitlp_opt.core.control import Control
from mitlp_opt.methods.branching.pruner import Pruner
from mitlp_opt.methods.exact.first_plan import greedy_sites
from mitlp_opt.methods.exact.node import Node
from mitlp_opt.methods.exact.plans import Plans, Solution
from mitlp_opt.methods.exact.pricing import Pricer, greatest
from mitlp_opt.methods.exact.relaxation import NEGLIGIBLE_SHARE, Relaxation
from mitlp_opt.methods.exact.swaps import Swapper
from mitlp_opt.problem.problem import Problem

_FAILED_SWAPS_IN_A_ROW = 10
_STEPS_A_LEVEL = 40
_DOUBTFUL_OPENED_A_LEVEL = 0.2
_MOST_SHARED = 0.15  # of a site's customers, with others opened on the same level
_MOST_DOUBT = 3.0  # in sites, for plain rounding to be worth an assignment


class Rounder:
    def __init__(
        self,
        problem: Problem,
        pricer: Pricer,
        relaxation: Relaxation,
        plans: Plans,
        pruner: Pruner,
        seed: int,
        control: Control,
    ) -> None:
        self._problem = problem
        self._pricer = pricer
        self._relaxation = relaxation
        self._plans = plans
        self._pruner = pruner
        self._swapper = Swapper(problem, pricer, plans, control)
        self._control = control
        self._random = np.random.default_rng(seed)
        self._tried: set[bytes] = set()

    def polish(self, solution: Solution, guide: Node, effort: float = math.inf) -> None:
        """Swap with the sites that are worth most at the guide's prices, until its gap closes."""
        last = self._pricer.effort + effort

        def is_enough() -> bool:
            return guide.bound <= self._pruner.cutoff or self._pricer.effort > last

        candidates = guide.sites[self._promising(guide)]
        self._swapper.improve(solution, candidates, _FAILED_SWAPS_IN_A_ROW, is_enough)

    def round(self, node: Node) -> None:
        """Try the sites chosen most often, if the relaxation is nearly sure of them."""
        share = node.descent.share
        sites = np.sort(self._relaxation.rounded(node))
        if np.minimum(share, 1 - share).sum() > _MOST_DOUBT or sites.tobytes() in self._tried:
            return
        self._tried.add(sites.tobytes())
        if not self._problem.permits(sites):
            return
        before = self._plans.best
        solution = self._plans.evaluate(sites, must_beat=before.value if before else -math.inf)
        if self._plans.best is not before:
            self.polish(solution, node)

    def dive(self, start: Node, depth: float, keep: Indices | None = None) -> None:
        """Open the likeliest sites a few at a time, lowering the bound by `depth` in between."""
        problem, relaxation, began = self._problem, self._relaxation, self._pricer.effort
        far = start.descent.share <= NEGLIGIBLE_SHARE
        far[self._promising(start)] = False
        node = start.narrowed(problem, np.isin(start.sites, [] if keep is None else keep), far)
        while not relaxation.is_decided(node):
            if node.forced > start.forced:
                node.restart()
                relaxation.price(node)
                relaxation.improve(node, _STEPS_A_LEVEL, node.value - depth, -math.inf)
            if node.descent.share[node.forced :].sum() < 0.3 and node.forced >= node.fewest:
                break
            opened = self._next_to_open(node)
            node = node.narrowed(problem, opened, np.zeros_like(opened))
        sites = relaxation.rounded(node)
        if not problem.permits(sites):
            sites = self._completed(node.sites[: node.forced], start)
        if problem.permits(sites):
            self.polish(self._plans.evaluate(sites), start, self._pricer.effort - began)

    def _completed(self, opened: Indices, start: Node) -> Indices:
        """Go on greedily with all of the start's sites, once the rules bar the dive's own."""
        required, allowed = np.zeros((2, len(self._problem.allowed)), np.bool_)
        required[opened], allowed[start.sites] = True, True
        rest = replace(self._problem, required=required, allowed=allowed)
        return greedy_sites(rest, self._pricer, self._plans.unserved_value, self._control)[0]

    def _next_to_open(self, node: Node) -> Mask:
        """The sure sites, and the likeliest others that do not want the same customers."""
        share = node.descent.share * self._random.uniform(0.97, 1.0, len(node.sites))
        share[: node.forced] = -1.0
        _, slots, least = self._relaxation.quota(node)
        slots = max(1, least, min(slots, round(share[node.forced :].sum())))
        sure = int(np.count_nonzero(share > 0.9))
        wanted = min(slots, sure + 1 + int(_DOUBTFUL_OPENED_A_LEVEL * (slots - sure)))
        opened = np.zeros(len(share), np.bool_)
        taken = np.zeros(len(self._problem.counts), np.bool_)
        likeliest = greatest(share, min(2 * wanted, len(share) - node.forced))
        for place in likeliest[np.argsort(-share[likeliest], kind="stable")]:
            site = node.sites[place]
            if not self._may_join(node, opened, place):
                continue
            customers, values = self._pricer.store.columns.column(site)
            its = customers[values - node.descent.price[customers] >= self._pricer.threshold[site]]
            if share[place] > 0.9 or np.count_nonzero(taken[its]) <= _MOST_SHARED * len(its):
                opened[place], taken[its] = True, True
                wanted -= 1
                if wanted == 0:
                    break
        return opened

    def _may_join(self, node: Node, opened: Mask, place: int) -> bool:
        if (rules := self._problem.rules) is None or not opened.any():
            return True
        is_open = opened | (np.arange(len(opened)) < node.forced)
        is_open[place] = True
        needed = node.fewest - int(is_open.sum())
        return rules.joinable(node.sites[is_open], node.sites[~is_open], needed) is not None

    def _promising(self, node: Node) -> Indices:
        assert node.worth is not None
        many = 3 * self._problem.k + 100
        return greatest(node.worth, 4 * many if self._problem.min_spacing else many)
