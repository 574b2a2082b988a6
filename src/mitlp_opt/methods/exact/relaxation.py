"""The Lagrangian bound on a part of the search.

Give each customer a price and drop the rule that they are served once. The sum of the prices plus
the worths of the best sites then bounds every plan. Prices are improved on a small core of sites
and pairs, but a bound is only ever taken from pricing all sites of the part.
"""

import math

import numpy as np

from mitlp_opt.core.arrays import Floats, Indices
from mitlp_opt.core.control import Control
from mitlp_opt.methods.exact.core import Core, Cores
from mitlp_opt.methods.exact.node import Part
from mitlp_opt.methods.exact.plans import Goal
from mitlp_opt.methods.exact.pricing import Pricer, greatest
from mitlp_opt.methods.exact.rule_multipliers import Tolls
from mitlp_opt.methods.exact.volume import NO_TARIFF, Quota, Scratch, Tariff, Walk, walk_prices
from mitlp_opt.problem.problem import Problem

_PAIR_STEPS_BETWEEN_CHECKS = 50_000_000
NEGLIGIBLE_SHARE = 0.002
_SPARE_BASE = 30
_NARROWEST = 1.5
# A core is too narrow once its limits hold back more than this share of the prices.
_MOST_HELD = 0.03

Aim = tuple[float, float]  # the bound that the steps aim for, and one that is low enough to stop at


class Relaxation:
    def __init__(self, problem: Problem, pricer: Pricer, goal: Goal, control: Control) -> None:
        self._problem = problem
        self._pricer = pricer
        self._goal = goal
        self._cores = Cores(pricer, control)
        self._tolls = Tolls(problem, problem.rules, control) if problem.rules else None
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
        charges = self._tolls.charges(part.toll) if self._tolls else None
        part.worth = self._pricer.worths(part.sites, price, exact, forced, charges)
        chosen = part.worth[forced + greatest(part.worth[forced:], slots)]
        part.value = float(
            (price * self._problem.counts).sum()
            + part.toll.sum()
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
        if self._tolls:
            self._tolls.update(part)
        quota, before = self.quota(part), part.value
        start, first_toll = part.walk.price.copy(), part.toll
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
        if self._tolls:
            hoped = self._walk_with_tolls(part, sites, core, walk, steps, (target, enough))
        else:
            hoped = self._walk(core, quota, NO_TARIFF, walk, steps, (target, enough))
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
        part.walk.price[:], part.toll, part.worth, part.value = start, first_toll, worth, before
        return not spoiled

    def _walk_with_tolls(
        self, part: Part, sites: Indices, core: Core, walk: Walk, steps: int, aim: Aim
    ) -> float:
        """The rules' rows join the walk as customers whom no site serves."""
        assert self._tolls is not None
        market, people = core.market, len(walk.price)
        rows, tariff = self._tolls.tariff(sites, part.toll, market.bonus)
        weight = self._tolls.weight[rows]
        market = market._replace(bonus=market.bonus.copy(), counts=np.append(market.counts, weight))
        longer = walk._replace(
            price=np.append(walk.price, part.toll[rows] / weight),
            shortfall=np.append(walk.shortfall, part.slack[rows]),
        )
        core = Core(market, core.shift, np.append(core.lowest_price, np.zeros(len(rows))))
        hoped = self._walk(core, self.quota(part), tariff, longer, steps, aim)
        walk.price[:], walk.shortfall[:] = longer.price[:people], longer.shortfall[:people]
        part.toll, part.slack = part.toll.copy(), part.slack.copy()
        part.toll[rows], part.slack[rows] = (
            longer.price[people:] * weight,
            longer.shortfall[people:],
        )
        return hoped

    def _walk(
        self, core: Core, quota: Quota, tariff: Tariff, walk: Walk, steps: int, aim: Aim
    ) -> float:
        market, (target, enough) = core.market, aim
        lowest = core.lowest_price if self._problem.serve_all else core.lowest_price.clip(0)
        scratch = Scratch.empty(len(market.bonus), len(market.counts))
        step_cost = len(market.columns.value) + 4 * (len(market.counts) + len(tariff.row))
        hoped = math.inf
        while steps > 0 and hoped > enough:
            self._control.check()
            now = min(steps, 5 + _PAIR_STEPS_BETWEEN_CHECKS // step_cost)
            hoped = walk_prices(market, quota, tariff, lowest, target, enough, now, walk, scratch)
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
        return part.narrowed(self._problem, opened, closed)

    def _core_sites(self, part: Part) -> int:
        slots = self.quota(part).slots
        return min(len(part.sites) - part.forced, slots + int(part.spare * (slots + _SPARE_BASE)))


def _share_held(core: Core, walk: Walk) -> float:
    """The share of the prices, or a third of that of the chosen sites, at the core's limits."""
    customers = np.count_nonzero(walk.price <= core.lowest_price) / len(walk.price)
    sites = walk.share[(core.market.threshold == 0) & (core.shift > 0)].sum()
    return float(max(customers, sites / max(1.0, walk.share.sum()) / 3))
