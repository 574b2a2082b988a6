"""Coverage in a value instance, where a customer's best sites stand in for short detours."""

import numpy as np

from mitlp_opt.arrays import Columns, Indices, Mask, offsets, where
from mitlp_opt.assignment.pairs import worth_serving_above
from mitlp_opt.model.problem import Problem


class ValueCoverage:
    """Of n candidates, a customer is covered by their best n / 2k and any that tie with those."""

    def __init__(self, problem: Problem) -> None:
        candidates = where(problem.allowed)
        columns = problem.values(candidates)
        customer, value = columns.customer, columns.value
        options = np.bincount(customer, minlength=len(problem.counts))
        liked = np.minimum(options, -(-len(candidates) // (2 * problem.k)))
        last_liked = (offsets(options)[:-1] + liked - 1)[customer]
        covers = value >= value[np.lexsort((-value, customer))][last_liked]
        covers &= value > worth_serving_above(problem)
        site = np.repeat(candidates, columns.lengths)[covers]
        lengths = np.bincount(site, minlength=len(problem.allowed))
        self._covered = Columns.packed(lengths, customer[covers], value[covers])

    def focus(self, wanted: Mask) -> None:
        """The lists are at hand, so there is nothing to save."""

    def trips(self, sites: Indices) -> Indices:
        return np.unique(self._covered.take(sites).customer)
