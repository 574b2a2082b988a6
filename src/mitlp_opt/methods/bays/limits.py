"""What ties sites with bays to one another: the budget, the bays in all, and the spacing.

Each is a row that the open sites together may use up at most once. The relaxation prices a row as
if it were a customer of `weight` people, whom a site claims as far as it uses the row.
"""

import math
from dataclasses import replace

import numpy as np
from scipy import sparse

from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask, where
from mitlp_opt.methods.cliques import greedy_clique, overused_cliques
from mitlp_opt.problem.bays import Bays
from mitlp_opt.problem.problem import Problem
from mitlp_opt.problem.rules import Rules

_LEAST_SHARE = 0.01
_MOST_ENTRIES = 5_000_000


class Limits:
    """Rows are only ever added, and each holds for the whole problem."""

    def __init__(self, problem: Problem, bays: Bays) -> None:
        self._problem, self._bays = problem, bays
        size, people = len(problem.site_ids), int(problem.counts.sum())
        self.least, self.most = np.minimum(bays.least, people), np.minimum(bays.most, people)
        first_bays = (bays.least - bays.built).astype(np.float64)
        # Each rule charges a site for opening with its least bays, and a rate for each one more.
        self.rules: list[tuple[Rules, Floats]] = []
        if (rules := problem.rules) is not None:
            rate = bays.bay_cost * math.isfinite(rules.budget)
            cost = rules.cost + rate * first_bays
            self.rules.append((replace(rules, cost=cost), rate))
        if bays.total is not None:
            total = Rules(first_bays, bays.total, np.empty((0, 2)), 0, ~problem.existing)
            self.rules.append((total, np.ones(size)))
        for rule, rate in self.rules:
            if math.isfinite(rule.budget):
                spare = np.maximum(0, rule.limit - rule.cost)
                more = np.divide(spare, rate, out=np.full(size, np.inf), where=rate > 0)
                self.most = np.minimum(self.most, self.least + np.floor(more)).astype(np.int64)
        priced = [(rule, rate) for rule, rate in self.rules if 0 < rule.budget < math.inf]
        openings = [np.minimum(rule.cost / rule.limit, 2.0) for rule, _ in priced]
        self._opening = sparse.csr_array(np.reshape(openings, (-1, size)))
        self._by_site = self._opening.T  # scipy takes longer to make this than to multiply by it
        self._growing = np.reshape([rate / rule.limit for rule, rate in priced], (-1, size))
        self.load = max(1.0, people / max(1, problem.k))
        self.weight: Floats = np.full(len(priced), self.load * problem.k)

    def expect(self, served: int, sites: int) -> None:
        """Weigh the rows by a first plan, so that their prices move at the customers' pace."""
        self.load = max(1.0, served / max(1, sites))
        self.weight[:] = self.load * max(1, sites)

    def charges(self, price: Floats) -> tuple[Floats, Floats]:
        """By site: for opening with its least bays, and for each one more."""
        rate = self.weight * price
        return self._by_site @ rate, rate[: len(self._growing)] @ self._growing

    def claims(self, sites: Indices, share: Floats, more_bays: Floats) -> Floats:
        opened = np.zeros(len(self.least))
        opened[sites] = share
        used = self._opening @ opened
        used[: len(self._growing)] += self._growing[:, sites] @ more_bays
        return np.asarray(self.weight * used)

    def joinable(self, opened: Indices, others: Indices) -> Mask | None:
        """Which of `others` may join `opened`. None if no plan has `opened`."""
        needed = self._problem.still_needed(len(opened))
        fits = np.full(len(others), len(opened) < self._problem.k)
        for rule, _ in self.rules:
            if (clear := rule.joinable(opened, others, needed)) is None:
                return None
            fits &= clear
        return fits if np.count_nonzero(fits) >= needed else None

    def permits(self, sites: Indices, bays: Counts) -> bool:
        more = np.maximum(0, bays - self.least[sites])
        return self._problem.permits(sites) and all(
            rule.spare(sites) >= math.fsum(rate[sites] * more) for rule, rate in self.rules
        )

    def allot(self, sites: Indices, wanted: Floats) -> Counts:
        """As many bays as the limits allow, each to the site that is furthest below `wanted`."""
        bays, most = self.least[sites], self.most[sites]
        if self.permits(sites, most):
            return most
        spare = np.array([rule.spare(sites) for rule, _ in self.rules])
        rates = np.array([rate[sites] for _, rate in self.rules])
        while (can := (bays < most) & (rates <= spare[:, None]).all(axis=0)).any():
            place = np.argmax(np.where(can, wanted - bays, -np.inf))
            bays[place] += 1
            spare -= rates[:, place]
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

    def separate(self, sites: Indices, share: Floats) -> None:
        """Add the cliques of clashing sites that `share` overuses, grown over all of `sites`."""
        rules = self._problem.rules
        if rules is None or not rules.min_spacing or self._opening.nnz > _MOST_ENTRIES:
            return
        in_use = sites[share > _LEAST_SHARE]
        for members in overused_cliques(rules, in_use, share[share > _LEAST_SHARE]):
            first = in_use[members]
            if (self._opening[len(self._growing) :][:, first].sum(axis=1) == len(first)).any():
                continue
            distance = np.hypot(*(rules.xy[sites] - rules.xy[first].mean(axis=0)).T)
            near = where((distance <= rules.too_close) & rules.is_spaced[sites])
            near = sites[near[np.argsort(distance[near], kind="stable")]]
            queue = np.append(first, near[~np.isin(near, first)])
            row = np.zeros((1, len(self.least)))
            row[0, queue[greedy_clique(rules.xy[queue], rules.too_close)]] = 1
            self._opening = sparse.vstack([self._opening, sparse.csr_array(row)], format="csr")
            self._by_site = self._opening.T
            self.weight = np.append(self.weight, self.load)
