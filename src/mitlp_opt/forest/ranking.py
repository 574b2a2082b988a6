"""What a site makes of a set of customers, and the score by which such groups are ranked."""

import numpy as np

from mitlp_opt.arrays import Counts, Floats, Indices
from mitlp_opt.assignment.pairs import worth_serving_above
from mitlp_opt.model.problem import Assignment, Problem
from mitlp_opt.model.switches import RankBy

_DECIMALS = 9
_DIGITS = 13


def rounded(sums: Floats) -> Floats:
    """To 9 decimals and at most 13 digits, so that the order of adding decides no tie."""
    if np.abs(sums).max(initial=0.0) < 10.0 ** (_DIGITS - _DECIMALS):
        return np.round(sums, _DECIMALS)
    whole_digits = np.floor(np.log10(np.maximum(np.abs(sums), 1.0))) + 1
    scale = 10.0 ** np.clip(_DIGITS - whole_digits, 0, _DECIMALS)
    return np.asarray(np.rint(sums * scale) / scale)


def rows_of(assignment: Assignment, chosen: Counts) -> Assignment:
    site, customer, amount, value = assignment
    return Assignment(site[chosen], customer[chosen], amount[chosen], value[chosen])


class Ranking:
    """A group's score is its site's bonus plus `value + shift` for each unit served."""

    def __init__(self, problem: Problem, rank_by: RankBy | None) -> None:
        self.problem = problem
        self.least = worth_serving_above(problem)
        source = problem.source
        self.reward = source.scale * source.reward
        # Where everyone must be served at a loss, a site would score best by serving nobody.
        lift = max(0.0, -source.floor) if problem.serve_all else 0.0
        self.shift = float(lift - self.reward if rank_by == "popularity" else lift)
        # A served group may leave out anyone, so in a bound no pair may lower the score.
        self.least_in_bounds = None if problem.peers is None else -self.shift

    def best_subsets(self, offered: Assignment) -> Assignment:
        """What each site keeps of the rows offered to it, by rising site and falling value."""
        rows = rows_of(offered, np.flatnonzero(offered.value > self.least))
        rows = rows_of(rows, np.lexsort((rows.customer, -rows.value, rows.site)))
        ahead = np.cumsum(rows.amount) - rows.amount
        ahead -= ahead[np.searchsorted(rows.site, rows.site)]
        amount = np.minimum(rows.amount, self.problem.capacity[rows.site] - ahead)
        return rows_of(rows._replace(amount=amount), np.flatnonzero(amount > 0))

    def totals(self, sites: Indices, held: Assignment) -> tuple[Counts, Floats, Floats]:
        """The units served, value and score of `sites`, which rise and cover all of `held`."""
        place = np.searchsorted(sites, held.site)
        served = np.bincount(place, held.amount, len(sites)).astype(np.int64)
        value = self.problem.bonus[sites] + np.bincount(place, held.amount * held.value, len(sites))
        return served, value, rounded(value + self.shift * served)
