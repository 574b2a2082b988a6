"""The linear relaxation of the whole problem, on a core of sites that pricing keeps up to date."""

import numpy as np

from mitlp_opt.core.arrays import Floats, Indices, Mask, where
from mitlp_opt.core.boxes import Points
from mitlp_opt.core.control import Control
from mitlp_opt.methods.spatial.pricing import Worths, price_sites
from mitlp_opt.methods.spatial.rows import Rows, near_rows
from mitlp_opt.methods.spatial.space import Space
from mitlp_opt.methods.spatial.steps import Point, Program, price_scales, take_steps
from mitlp_opt.methods.spatial.swaps import Siting

_A_SHARE = 0.02
ENTRANTS_A_SITE = 10
NEAR_THE_RENT = 0.003  # a site of the core stays while its worth is within this share of the rent


def best_of_runs(values: Floats, room: Floats) -> Mask:
    """The first greatest of each run of sites that take up 1 of `room` between them."""
    first = np.flatnonzero(np.diff(np.cumsum(room).astype(np.int64), prepend=-1))
    best = np.repeat(np.maximum.reduceat(values, first), np.diff(first, append=len(values)))
    places = np.where(values == best, np.arange(len(values)), len(values))
    is_best = np.zeros(len(values), np.bool_)
    is_best[np.minimum.reduceat(places, first)] = True
    return is_best


def next_core(
    core: Mask, share: Floats, profit: Floats, rent: Floats | float, room: Floats
) -> Mask:
    """Neighbouring sites are nearly alike, so only the most profitable of each run may enter."""
    enters = best_of_runs(np.where(share > 0, -np.inf, profit), room) & (profit > 0)
    return (share > 0) | enters | (core & (profit > -NEAR_THE_RENT * rent))


class Descent:
    """No array is changed in place, so a shallow copy can go its own way."""

    def __init__(self, space: Space, siting: Siting, control: Control) -> None:
        """It starts from prices at which no site of `siting` is worth more than the rent."""
        self._space, self._control = space, control
        state = siting.state
        losses = state.loss[:-1][state.is_open]
        losses = losses[losses > 0]
        rent = 0.9 * float(np.quantile(losses, 0.05)) if len(losses) else siting.cost / space.k
        nearest, spare = state.cost[:, 0], state.cost[:, 1] - state.cost[:, 0]
        price = nearest + spare * (rent / state.loss[state.near[:, 0]].clip(rent))
        self.mean = self._last = Point(state.is_open.astype(np.float64), price, rent)
        self.scale = 0.2 * state.cost[:, 1]  # by customer: about how far their price may move
        self.core = state.is_open.copy()
        self.effort = 0  # in pairs
        self._pace = 1.0

    def slow_down(self) -> None:
        """The step sizes are estimates, and the steps go round in circles if they are too long."""
        self._pace = max(0.3, 0.7 * self._pace)

    def likeliest(self) -> Indices:
        """About k sites: in each run of neighbours that holds one share, that with the most."""
        sites = where(self.mean.share > 0)
        share = self.mean.share[sites]
        return sites[best_of_runs(share, share)]

    def settle(self, is_open: Mask) -> bool:
        """Open these sites for good, and drop the customers whom no other site with a share wants.

        The prices then bound nothing. Returns False, and changes nothing, if nothing would be left.
        """
        space, (share, price, _) = self._space, self.mean
        cap = Siting(space, where(is_open)).state.cost[:, 0]
        others, limit = where((share > _A_SHARE) & ~is_open), np.minimum(cap, price + self.scale)
        kept = where(np.diff(Rows.joined(near_rows(space, others, limit, self._control)).start) > 0)
        if (k := space.k - int(np.count_nonzero(is_open))) < 1 or not len(kept):
            return False
        homes, cap = Points.of(space.homes.place[kept]), cap[kept]
        self._space = space._replace(homes=homes, weight=space.weight[kept], cap=cap, k=k)
        self.scale, self.core = self.scale[kept], self.core & ~is_open
        self.mean, self._last = (
            Point(it.share * ~is_open, np.minimum(it.price[kept], cap), it.rent)
            for it in (self.mean, self._last)
        )
        return True

    def price(self, error: float) -> Worths:
        """Price all the sites at the mean prices, and let the best of them into the core."""
        worths = price_sites(self._space, self.mean.price, error, self._control)
        share, _, rent = self.mean
        room = worths.room(ENTRANTS_A_SITE * self._space.k)
        self.core = next_core(self.core, share, worths.worth - rent, rent, room)
        return worths

    def step(self, steps: int, fixed: Mask | None = None) -> None:
        """The `fixed` sites stay open."""
        space, sites = self._space, where(self.core)
        limit = space.limits(np.maximum(self._last.price, self.mean.price) + self.scale)
        chunks = near_rows(space, sites, limit, self._control)
        self.effort += steps * (len(limit) + sum(it.pairs for it in chunks))
        self.scale = price_scales(chunks, len(sites), space.weight, self._last)
        fixed = np.zeros(len(sites), np.bool_) if fixed is None else fixed[sites]
        whole = np.ones(len(sites))
        program = Program(sites, chunks, space.weight, limit, self.scale, fixed, space.k, whole)
        self._last, self.mean = take_steps(program, self._last, steps, self._control, self._pace)
