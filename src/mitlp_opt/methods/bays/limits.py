"""The rows and the spacing, as the search with bays needs them.

Its relaxation prices a row as if it were a customer of `weight` people, whom a site claims as far
as it uses the row.
"""

import math
from functools import cached_property

import numpy as np

from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask, where
from mitlp_opt.methods.priced_rows import PricedRows
from mitlp_opt.problem.bays import Bays
from mitlp_opt.problem.problem import Problem
from mitlp_opt.problem.rules import Rules
from mitlp_opt.problem.spacing import Spacing


class Limits:
    def __init__(self, problem: Problem, bays: Bays) -> None:
        self._problem, people = problem, int(problem.counts.sum())
        self.rules = rules = problem.rules or Rules((), Spacing(problem.allowed), problem.k)
        self.least = np.minimum(bays.least, people)
        grows = rules.per_bay > 0
        more = np.full(grows.shape, np.inf)
        more[grows] = (rules.high[rules.row[grows]] - rules.use[grows]) / rules.per_bay[grows]
        affordable = self.least + np.floor(more.min(axis=1, initial=np.inf).clip(0))
        self.most = np.minimum(np.minimum(bays.most, people), affordable).astype(np.int64)
        self.expect(people, problem.k)

    @cached_property
    def priced(self) -> PricedRows:
        return PricedRows(self.rules, self._problem.allowed, self._problem.k)

    @property
    def weight(self) -> Floats:
        return self.load * np.minimum(self.priced.span, self._expected)

    def expect(self, served: int, sites: int) -> None:
        """Weigh the rows by a first plan, so that their prices move at the customers' pace."""
        self._expected = max(1, sites)
        self.load = max(1.0, served / self._expected)

    def charges(self, price: Floats) -> tuple[Floats, Floats]:
        """By site: for opening with its least bays, and for each one more."""
        multiplier = self.weight * price
        return self.priced.charges(multiplier), self.priced.bay_charges(multiplier)

    def claims(self, sites: Indices, share: Floats, more_bays: Floats) -> Floats:
        """They equal a row's weight where it is just at its limit."""
        return self.weight * (1 - self.priced.slack(sites, share, more_bays))

    def joinable(self, opened: Indices, others: Indices) -> Mask | None:
        """Which of `others` may join `opened`. None if no plan has `opened`."""
        needed = self._problem.still_needed(len(opened))
        if (fits := self.rules.joinable(opened, others, needed)) is None:
            return None
        fits &= len(opened) < self._problem.k
        return fits if np.count_nonzero(fits) >= needed else None

    def permits(self, sites: Indices, bays: Counts) -> bool:
        more = np.maximum(0, bays - self.least[sites])
        return self._problem.permits(sites) and not self.rules.broken(sites, more)

    def allot(self, sites: Indices, wanted: Floats) -> Counts:
        """As many bays as the limits allow, each to the site that is furthest below `wanted`."""
        bays, most, rules = self.least[sites], self.most[sites], self.rules
        if not rules.broken(sites, most - bays, may_grow=True):
            return np.asarray(most)
        spare, row, rate = rules.room(sites).spare, rules.row[sites], rules.per_bay[sites]
        while (can := (bays < most) & (rate <= spare[row]).all(axis=1)).any():
            place = np.argmax(np.where(can, wanted - bays, -np.inf))
            bays[place] += 1
            spare[row[place]] -= rate[place]
        return bays

    def even(self) -> Counts:
        """By site: its bays if those that the limits allow were shared out evenly."""
        problem = self._problem
        forced, free = where(problem.required), where(problem.allowed & ~problem.required)
        sample = np.append(forced, free[: problem.k - len(forced)])
        bays = self.allot(sample, self.least[sample].astype(np.float64))
        more = (bays - self.least[sample])[len(forced) :]
        each = math.ceil(more.mean()) if len(more) else 0
        return np.asarray(np.minimum(self.most, self.least + each))
