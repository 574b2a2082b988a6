"""The linear relaxation of a cover, by a restarted primal-dual method with Halpern's averaging.

Each row has a price, of at most its weight. Any such prices give a true bound, so the method can
stop at any step. A floor's multiplier lifts the weights of its group.
"""

import math

import numpy as np

from mitlp_opt.core.arrays import Counts, Floats, offsets
from mitlp_opt.core.control import Control
from mitlp_opt.core.jit import kernel
from mitlp_opt.methods.covering.cover import Cover, spread

_STEPS_A_ROUND = 20
_ROUNDING = 1e-11  # of a sum of many prices
_DOUBT = 3.0  # shares that miss a floor are judged as if it took so many times more to meet it
# It restarts when a step has shrunk by these shares, or the run is this share of all steps.
_ENOUGH, _ENOUGH_IF_RISING, _LONG_RUN = 0.2, 0.8, 0.36


class Relaxation:
    """The most weight that `slots` columns can cover.

    With `slots` None, it is minus the fewest columns that cover every row. That is the same with
    weights of 1 and a charge of 1 for each column, less the number of rows.
    """

    def __init__(self, cover: Cover, slots: int | None) -> None:
        self._cover, self._slots = cover, slots
        columns, rows = len(cover.sites), len(cover.weight)
        self._weight = np.ones(rows) if slots is None else cover.weight
        self._offset = -rows if slots is None else 0
        self._column_step = 1 / np.maximum(1, cover.columns.lengths)
        self._row_step = 1 / np.maximum(1, cover.rows.lengths)
        # A point is the columns' shares, their worths, the rows' prices and their coverage.
        self._cuts = np.cumsum([columns, columns, rows])
        self._point = np.zeros(2 * (columns + rows))
        self._anchor = self._point.copy()
        self._balance = float(self._row_step.mean() if slots is None else self._weight.mean() / 4)
        self._charge = 1.0
        if floors := cover.floors:
            self._first = offsets(np.bincount(floors.group, minlength=len(floors.needed)))
            self._lift, self._spare = np.ones(len(floors.needed)), floors.surplus(cover.weight)
            self._weight = cover.weight.copy()
        self._steps = self._run = 0
        self._first_move = self._last_move = math.inf
        self.bound = math.inf
        self.reached = -math.inf  # the relaxation's optimum lies between this and `bound`
        self.share = np.zeros(columns)
        self.coverage = np.zeros(rows)  # by row, the sum of its columns' shares
        self._worth = np.zeros(columns)  # at the prices that gave `bound`

    def improve(self, control: Control) -> None:
        for _ in range(_STEPS_A_ROUND):
            control.check()
            before, after = self._point, self._step()
            self._steps, self._run = self._steps + 1, self._run + 1
            if self._run == 1:
                self._first_move = self._last_move = math.hypot(*self._moves(before, after, True))
            pull = 1 / (self._run + 1)
            self._point = (1 - pull) * (2 * after - before) + pull * self._anchor
        self._read(after)
        move = math.hypot(*self._moves(before, after, True))
        enough = _ENOUGH_IF_RISING if move > self._last_move else _ENOUGH
        self._last_move = move
        if move <= enough * self._first_move or self._run >= _LONG_RUN * self._steps:
            primal, dual = self._moves(self._anchor, after, False)
            if min(primal, dual) > 1e-12:
                self._balance = math.sqrt(self._balance * dual / primal)
            self._point, self._anchor, self._run = after, after, 0

    def bounds_if_open(self) -> Floats:
        """By column, a bound on the plans that open it."""
        return self.bound - np.maximum(0.0, self._margin(self._worth) - self._worth)

    def _margin(self, worth: Floats) -> float:
        """What a column must be worth to open."""
        if self._slots is None:
            return 1.0
        return float(np.partition(worth, -self._slots)[-self._slots])

    def _step(self) -> Floats:
        share, worth, price, coverage = np.split(self._point, self._cuts)
        after = np.zeros(len(self._point))
        new_share, new_worth, new_price, new_coverage = np.split(after, self._cuts)
        step = self._column_step / self._balance
        wanted = share + step * worth
        if self._slots is not None:
            self._charge = _charge_for(wanted, step, self._slots, self._charge)
        np.clip(wanted - step * self._charge, 0, 1, out=new_share)
        spread(self._cover.columns, new_share, new_coverage)
        rise = self._balance * self._row_step * (1 - 2 * new_coverage + coverage)
        if self._cover.floors:
            rows = self._cover.weight, price + rise, self._row_step
            _lift_weights(self._first, *rows, self._balance * self._spare, self._lift, self._weight)
        np.clip(price + rise, 0, self._weight, out=new_price)
        spread(self._cover.rows, new_price, new_worth)
        return after

    def _moves(self, before: Floats, after: Floats, balanced: bool) -> tuple[float, float]:
        share, _, price, _ = np.split(np.square(after - before), self._cuts)
        balance = self._balance if balanced else 1.0
        primal, dual = (share / self._column_step).sum(), (price / self._row_step).sum()
        return math.sqrt(primal * balance), math.sqrt(dual / balance)

    def _read(self, point: Floats) -> None:
        self.share, worth, price, coverage = np.split(point, self._cuts)
        self.coverage = coverage
        margin = self._margin(worth)
        earned = np.maximum(0.0, worth - margin).sum() + margin * (self._slots or 0)
        total = self._weight.sum()
        bound = float(total - price.sum() + earned + _ROUNDING * (total + earned)) + self._offset
        value = (self._weight * np.minimum(1.0, coverage)).sum() + self._offset
        if floors := self._cover.floors:
            bound -= float((self._lift - 1) @ floors.needed)
            covered = self._cover.weight * np.minimum(1.0, coverage)
            value = covered.sum() + _DOUBT * self._lift @ floors.surplus(covered).clip(max=0)
        if bound < self.bound:
            self.bound, self._worth = bound, worth
        self.reached = max(self.reached, value - (self.share.sum() if self._slots is None else 0))


@kernel
def _lift_weights(
    first: Counts,
    weight: Floats,
    wanted: Floats,
    step: Floats,
    spare: Floats,
    lift: Floats,
    lifted: Floats,
) -> None:
    """For each group, by Newton's method, the least `lift` from 1 on at which the `wanted` prices
    exceed the lifted weights by no more than its floor can `spare`."""
    for group in range(len(lift)):
        for _ in range(20):
            before, excess, slope = lift[group], -spare[group], 0.0
            for row in range(first[group], first[group + 1]):
                over = wanted[row] - before * weight[row]
                if over > 0:
                    excess += weight[row] * over / step[row]
                    slope += weight[row] ** 2 / step[row]
            lift[group] = max(1.0, before + excess / slope if slope else before * (excess >= 0))
            if abs(lift[group] - before) <= 1e-7:
                break
        for row in range(first[group], first[group + 1]):
            lifted[row] = lift[group] * weight[row]


@kernel
def _charge_for(wanted: Floats, step: Floats, slots: int, charge: float) -> float:
    """The least at which the shares add up to at most `slots`, by a guarded Newton's method."""
    low, high = -1.0, np.inf
    for _ in range(100):
        excess, slope = -float(slots), 0.0
        for i in range(len(wanted)):
            share = wanted[i] - step[i] * charge
            excess += min(1.0, max(0.0, share))
            slope += step[i] * (0 < share < 1)
        if abs(excess) <= 1e-9 * slots or (excess < 0 and charge == 0):
            break
        low, high = (charge, high) if excess > 0 else (low, charge)
        charge = max(0.0, charge + excess / slope)
        if not low < charge < high:
            charge = 2 * low + 1 if high == np.inf else (max(0.0, low) + high) / 2
    return charge
