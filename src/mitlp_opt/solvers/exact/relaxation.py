"""The Lagrangian bound on a part of the search.

Give each customer a price and drop the rule that they are served once. The sum of the prices plus
the worths of the best sites then bounds every plan. Prices are improved on a small core of sites
and pairs, but a bound is only ever taken from pricing all sites of the part.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from mitlp_opt.arrays import Floats, Indices, Mask, where
from mitlp_opt.model.problem import Problem
from mitlp_opt.runtime.control import Control
from mitlp_opt.solvers.exact.core import Core, Cores
from mitlp_opt.solvers.exact.goal import Goal
from mitlp_opt.solvers.exact.pricing import Pricer, greatest
from mitlp_opt.solvers.exact.volume import NO_AVERAGE, Quota, Scratch, Walk, walk_prices

_PAIR_STEPS_BETWEEN_CHECKS = 50_000_000
NEGLIGIBLE_SHARE = 0.002
_SPARE_BASE = 30
_FIRST_PACE = 0.1
_NARROWEST = 1.5
# A core is too narrow once its limits hold back more than this share of the prices.
_MOST_HELD = 0.03


@dataclass
class Part:
    """The plans that open the first `forced` of `sites` and no site outside them."""

    sites: Indices
    forced: int
    walk: Walk  # its `share` follows `sites`
    bound: float = math.inf
    # At the walk's prices: the bound that they give, and upper bounds on the sites' worths.
    value: float = math.inf
    worth: Floats | None = None
    spare: float = 1.0  # how many sites the core has beyond those chosen, as a multiple of them
    breadth: float = 2.0  # the core's pairs at a site, as a multiple of those it takes

    @classmethod
    def whole(cls, problem: Problem, price: Floats) -> "Part":
        required = where(problem.required)
        sites = np.append(required, where(problem.allowed & ~problem.required))
        pace = np.array([_FIRST_PACE, NO_AVERAGE])
        walk = Walk(price, np.zeros(len(price)), np.zeros(len(sites)), pace)
        return cls(sites, len(required), walk)

    def restart(self) -> None:
        """Take long steps again, since a decision has moved the optimum."""
        self.walk.pace[0] = max(self.walk.pace[0], _FIRST_PACE)

    def narrowed(self, opened: Mask, closed: Mask) -> "Part":
        """A copy with more sites decided. The masks follow `sites`."""
        opened = opened | (np.arange(len(self.sites)) < self.forced)
        order = np.append(where(opened), where(~opened & ~closed))
        price, shortfall, share, pace = self.walk
        return replace(
            self,
            sites=self.sites[order],
            forced=int(opened.sum()),
            walk=Walk(price.copy(), shortfall.copy(), share[order], pace.copy()),
            worth=None if self.worth is None else self.worth[order],
        )


class Relaxation:
    def __init__(self, problem: Problem, pricer: Pricer, goal: Goal, control: Control) -> None:
        self._problem = problem
        self._pricer = pricer
        self._goal = goal
        self._cores = Cores(pricer, control)
        self._control = control

    def quota(self, part: Part) -> Quota:
        slots = min(self._problem.k, len(part.sites)) - part.forced
        return Quota(part.forced, slots, self._problem.exactly_k)

    def is_decided(self, part: Part) -> bool:
        """Whether the part holds one choice of sites, which is then `rounded(part)`."""
        forced, slots, exactly = self.quota(part)
        return slots == 0 or (exactly and forced + slots == len(part.sites))

    def rounded(self, part: Part) -> Indices:
        """The sites that the relaxation chose most often."""
        forced, slots, exactly = self.quota(part)
        share = part.walk.share[forced:]
        if not exactly:
            slots = min(slots, math.ceil(share.sum() - 0.2))
        return np.append(part.sites[:forced], part.sites[forced + greatest(share, slots)])

    def price(self, part: Part, every_site: bool = False) -> Floats:
        """Bound the part at its walk's prices, and return its sites' worths."""
        forced, slots, exactly = self.quota(part)
        price = part.walk.price
        exact = len(part.sites) - forced if every_site else self._core_sites(part)
        part.worth = self._pricer.worths(part.sites, price, exact, forced)
        chosen = part.worth[forced + greatest(part.worth[forced:], slots)]
        part.value = float(
            (price * self._problem.counts).sum()
            + part.worth[:forced].sum()
            + (chosen if exactly else chosen[chosen > 0]).sum()
        )
        part.bound = min(part.bound, part.value)
        return part.worth

    def improve(self, part: Part, steps: int, target: float, enough: float) -> bool:
        """Walk the prices on a fresh core, aiming the bound at `target` and stopping at `enough`.

        Returns False if sites outside the core spoiled the walk, which is then taken back.
        """
        worth = self.price(part) if part.worth is None else part.worth
        quota, before, start = self.quota(part), part.value, part.walk.price.copy()
        in_core = part.walk.share > NEGLIGIBLE_SHARE
        in_core[: part.forced] = True
        in_core[part.forced + greatest(worth[part.forced :], self._core_sites(part))] = True
        sites = part.sites[in_core]
        core = self._cores.make(sites, start, part.breadth)

        # The core and the pricing after it cost passes over the whole columns. Walk as long.
        whole = int(self._pricer.store.columns.view(part.sites).lengths.sum())
        size = len(core.market.columns.value) + len(start)
        steps = max(steps, min(4 * steps, 3 * whole // size))
        walk = part.walk._replace(share=part.walk.share[in_core])
        hoped = self._walk(core, quota, walk, steps, (target, enough))
        part.walk.share[:] = 0.0
        part.walk.share[in_core] = walk.share
        self._pricer.threshold[sites] = core.market.threshold + core.shift

        if _share_held(core, walk) > _MOST_HELD:
            part.breadth = min(part.breadth * 1.5, len(start))
        else:
            part.breadth = max(_NARROWEST, part.breadth * 0.85)
        new_worth = self.price(part)
        part.spare = min(part.spare, len(part.sites) / (quota.slots + _SPARE_BASE))
        if part.value - hoped > 0.3 * (before - hoped) + 1e-12 * abs(hoped):
            part.spare *= 2
            leaders = part.forced + greatest(new_worth[part.forced :], quota.slots)
            part.walk.share[leaders] = part.walk.share[leaders].clip(5 * NEGLIGIBLE_SHARE)
        else:
            part.spare = max(1.0, part.spare * 0.7)
        if part.value <= before:
            return True
        spoiled = part.value - before > 1e-10 * abs(before)
        part.walk.price[:], part.worth, part.value = start, worth, before
        return not spoiled

    def _walk(
        self, core: Core, quota: Quota, walk: Walk, steps: int, aim: tuple[float, float]
    ) -> float:
        market, (target, enough) = core.market, aim
        lowest = core.lowest_price if self._problem.serve_all else core.lowest_price.clip(0)
        scratch = Scratch.empty(len(market.bonus), len(market.counts))
        step_cost = len(market.columns.value) + 4 * len(market.counts)
        hoped = math.inf
        while steps > 0 and hoped > enough:
            self._control.check()
            now = min(steps, 5 + _PAIR_STEPS_BETWEEN_CHECKS // step_cost)
            hoped = walk_prices(market, quota, lowest, target, enough, now, walk, scratch)
            self._pricer.effort += now * step_cost
            steps -= now
        return hoped

    def penalties(self, part: Part) -> tuple[Floats, Floats]:
        """By site, how far the bound at the walk's prices falls if it is opened, or closed."""
        assert part.worth is not None
        forced, slots, exactly = self.quota(part)
        worth = part.worth
        leaders = np.sort(worth[forced + greatest(worth[forced:], slots + 1)])[::-1]
        last_in = leaders[slots - 1] if slots else np.inf
        first_out = leaders[slots] if slots < len(leaders) else -np.inf
        if not exactly:
            last_in, first_out = max(last_in, 0.0), max(first_out, 0.0)
        opening, closing = (last_in - worth).clip(0), (worth - first_out).clip(0)
        opening[:forced], closing[:forced] = 0.0, np.inf
        return opening, closing

    def fix(self, part: Part) -> Part:
        """The part without the choices that its bound rules out."""
        if part.value <= self._goal.cutoff:
            return part
        opening, closing = self.penalties(part)
        margin = part.value - self._goal.cutoff
        closed, opened = opening >= margin, closing >= margin
        if not closed.any() and not opened[part.forced :].any():
            return part
        least = min(opening[closed].min(initial=np.inf), closing[opened].min(initial=np.inf))
        self._goal.give_up(part.value - least)
        return part.narrowed(opened, closed)

    def _core_sites(self, part: Part) -> int:
        slots = self.quota(part).slots
        return min(len(part.sites) - part.forced, slots + int(part.spare * (slots + _SPARE_BASE)))


def _share_held(core: Core, walk: Walk) -> float:
    """The share of the prices, or a third of that of the chosen sites, at the core's limits."""
    customers = np.count_nonzero(walk.price <= core.lowest_price) / len(walk.price)
    sites = walk.share[(core.market.threshold == 0) & (core.shift > 0)].sum()
    return float(max(customers, sites / max(1.0, walk.share.sum()) / 3))
