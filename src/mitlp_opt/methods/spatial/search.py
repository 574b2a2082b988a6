"""The steps of the search by position: swaps, the relaxation, dives, and then regions."""

import itertools
import math

import numpy as np

from mitlp_opt.core.arrays import Floats, Indices, where
from mitlp_opt.core.control import Control
from mitlp_opt.methods.branching.pruner import Pruner
from mitlp_opt.methods.spatial.plans import Plans, dive
from mitlp_opt.methods.spatial.pricing import Worths, price_sites
from mitlp_opt.methods.spatial.regions import Regions
from mitlp_opt.methods.spatial.relaxation import Descent, best_of_runs
from mitlp_opt.methods.spatial.residual import solve_residual
from mitlp_opt.methods.spatial.space import Space, least_cost

_STEPS_A_ROUND = 60
_FIRST_ROUNDS, _MOST_ROUNDS = 5, 30
# The relaxation has settled once what it may still gain is less than this share of the gap.
_FIRST_STALL, _LAST_STALL = 0.2, 0.03
_ERROR, _MOST_ERROR = 0.3, 0.02  # of a worth: as a share of the gap, and at all
_NEIGHBOURHOODS = (16, 32, 64), (32, 64, 64, 128)  # of the dives: at first, and in later cycles
_FIRST_REGION = 24  # open sites
_LAST_REGION = 4  # times k: the whole problem has been settled twice
_EFFORT_FOR_REGIONS = 0.7  # in a cycle, as a share of all the relaxation's so far
_CANDIDATES_A_SITE = 10
_MOST_PAIRS = 25_000_000  # that regions or the residual may list


class Search:
    """`plans.best` and `pruner.bound` are true at every moment, so it can always be stopped."""

    def __init__(self, space: Space, plans: Plans, gap: float, seed: int, control: Control) -> None:
        self._space, self.plans, self._control = space, plans, control
        self._random, self._seed = np.random.default_rng(seed), seed
        self.pruner = Pruner(plans, gap, control)
        self._region_size = min(_FIRST_REGION, space.k)
        self._descent: Descent
        self._worths: Worths  # at its mean prices
        self.pruner.step = float(space.tariff.rounding or not space.tariff.slope)

    def run(self) -> None:
        space, plans = self._space, self.plans
        self._note(least_cost(space))
        if self.pruner.finished:
            return
        self._descent = Descent(space, plans.best, self._control)
        self._worths = self._descent.price(_MOST_ERROR)
        self._descend(_FIRST_ROUNDS, _FIRST_STALL)
        self._offer(self._descent.likeliest())
        share = _EFFORT_FOR_REGIONS
        for cycle in itertools.count():
            if self.pruner.finished:
                return
            self._descend(_MOST_ROUNDS, _LAST_STALL)
            before = plans.value
            for near_by in _NEIGHBOURHOODS[min(cycle, 1)]:
                if not self.pruner.finished:
                    self._offer(dive(space, self._descent, near_by, self._random, self._error))
            if not self.pruner.finished:
                self._descend(_MOST_ROUNDS, _LAST_STALL)
            share *= 1 if plans.value > before else 2  # dives have stopped paying
            effort = share * self._descent.effort
            if not self.pruner.finished and self._go_beyond(effort):
                return

    @property
    def _gap(self) -> float:
        """In cost."""
        return self.pruner.bound - self.plans.value

    @property
    def _error(self) -> float:
        rents = self._space.k * self._descent.mean.rent
        return min(_MOST_ERROR, _ERROR * self._gap / rents)

    def _note(self, least_cost: float, stage: str = "bounding") -> None:
        self.pruner.note(self.plans.ceiling - least_cost, stage)

    def _descend(self, rounds: int, stall: float) -> None:
        space, descent, estimates = self._space, self._descent, []
        before = self.pruner.open_bound
        for _ in range(rounds):
            if self.pruner.finished:
                return
            descent.step(_STEPS_A_ROUND)
            self._worths = descent.price(self._error)
            share, price, rent = descent.mean
            self._note(bound := self._worths.bound(space, price))
            rents = share @ (self._worths.worth - rent) + space.k * rent
            estimates.append(space.weight @ price - rents)
            doubt = estimates[-1] - bound + np.ptp(estimates[-3:])
            if len(estimates) >= 3 and doubt < stall * self._gap:
                return
        if self.pruner.open_bound >= before:
            descent.slow_down()

    @property
    def _candidates(self) -> Indices:
        worth = self._worths.worth
        is_good = best_of_runs(worth, self._worths.room(_CANDIDATES_A_SITE * self._space.k))
        is_good &= worth > 0.9 * self._descent.mean.rent
        return where(is_good | self._descent.core)

    def _offer(self, sites: Indices) -> None:
        self.plans.offer(sites, self._candidates, self._descent.mean.rent)
        self.pruner.note(math.inf, "improving the plan")

    def _go_beyond(self, effort: float) -> bool:
        """Raise the bound above the relaxation's. Returns whether nothing is left to try."""
        space, control, descent, best = self._space, self._control, self._descent, self.plans.best
        _, price, rent = descent.mean
        slack = rent - self._worths.worth
        least = float(space.weight @ price - space.k * rent + slack.clip(None, 0).sum())
        # A plan that opens any other site, or has anyone pay more, is no better than the best.
        room, gap, size = best.cost - least, self._gap, self._region_size
        sites = where((slack < room) | best.state.is_open)
        highest = space.limits(price + room / space.weight)
        if size >= _LAST_REGION * space.k and self._can_list(sites, highest):
            solve_residual(space, sites, highest, self.plans, self.pruner, self._seed, control)
            return True
        limit = space.limits(np.minimum(highest, price + descent.scale * (1 + size / space.k)))
        if not self._can_list(sites, limit):  # the relaxation's last digits are all that is left
            self._descend(_MOST_ROUNDS, _LAST_STALL / 10)
            return False
        regions = Regions(space, descent, sites, limit, best, size, self._random, control)
        for bound in regions.search(effort, gap):
            self._note(min(bound, best.cost), "branching in regions")
            if self.pruner.finished:
                return True
        self._offer(regions.sites())
        if regions.is_settled:
            self._region_size *= 2
        return False

    def _can_list(self, sites: Indices, limit: Floats) -> bool:
        crowd = price_sites(self._space, limit, _MOST_ERROR, self._control).crowd
        return bool(crowd[sites].sum() <= _MOST_PAIRS)
