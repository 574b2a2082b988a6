"""The sites that cover the most of an intensity, by the goal `coverage`."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import block_diag, csr_array, eye_array

from mitlp_opt.core.arrays import UNLIMITED, Columns, Counts, Floats, Indices, Texts, where
from mitlp_opt.core.control import Control
from mitlp_opt.core.memory import require_memory
from mitlp_opt.demand.build import allowed_sites
from mitlp_opt.demand.travel.table import TableSource
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.methods.registry import method_named
from mitlp_opt.methods.running import run_method
from mitlp_opt.problem.goals import Coverage
from mitlp_opt.problem.problem import Options, Problem, Today, relative_gap
from mitlp_opt.problem.scorer import score_plan
from mitlp_opt.research.baselines.evidence import best_apart, tree_of

_UNITS = 10**9  # in the whole intensity, since a problem counts in whole numbers
_SHORTLIST = 40  # candidates for each site, at first
_BYTES_A_PAIR = 64


class Choice(NamedTuple):
    """Figures are shares of the whole intensity."""

    sites: Indices  # each adds at least as much as the next
    gains: Floats  # what each covers that those before it do not
    bound: float  # no choice of as many candidates covers more

    @property
    def gap(self) -> float:
        return relative_gap(float(self.gains.sum()), self.bound)


class Chooser:
    """A site covers the squares whose middles are within the radius, in a straight line."""

    def __init__(self, data: InstanceData, squares: Floats, radius: float) -> None:
        assert data.sites.xy is not None
        self._allowed = where(allowed_sites(data.sites, data.query))
        self._xy, self._radius = data.sites.xy[self._allowed], radius
        sites, land = tree_of(self._xy), tree_of(squares)
        size = _BYTES_A_PAIR * int(sites.count_neighbors(land, radius))
        require_memory(size, "Each site's list of squares", "Use a smaller `radius`.")
        pairs = sites.sparse_distance_matrix(land, radius, output_type="ndarray")
        cells = np.ones(len(pairs), np.int64), (pairs["i"], pairs["j"])
        self._covers = csr_array(cells, (sites.n, land.n))

    def choose(self, shares: Floats, k: int, options: Options, control: Control) -> Choice:
        """The solver sees only the candidates that cover most alone, and k stand-ins for the rest.

        A stand-in covers as much as the best of the rest and overlaps nothing, so the bound holds
        for every candidate. The shortlist grows until the plan uses no stand-in.
        """
        weight = np.rint(shares * _UNITS).astype(np.int64)
        alone = self._covers @ weight
        order = np.argsort(-alone, kind="stable")
        listed, bound, chosen = _SHORTLIST * k, float(alone[order[:k]].sum()), order[:0]
        while len(chosen) < k and control.remaining > 0:
            shortlist = np.sort(order[:listed])
            problem = self._problem(shortlist, weight, np.repeat(alone[order[listed:][:1]], k), k)
            control.objective = control.bound = None
            outcome = run_method(method_named("exact"), problem, options, control)
            if outcome.plan is None:
                break
            score_plan(problem, outcome.plan, threads=1)
            bound = min(bound, np.inf if outcome.bound is None else outcome.bound)
            chosen = shortlist[outcome.plan.sites[outcome.plan.sites < len(shortlist)]]
            listed *= 4
        if len(chosen) < k:  # it was stopped
            spare = best_apart(self._xy, alone, k, self._radius, Control())
            chosen = np.append(chosen, spare[~np.isin(spare, chosen)])[:k].astype(np.intp)
        sites, gains = self._by_gain(np.sort(chosen), weight, k)
        return Choice(self._allowed[sites], gains / _UNITS, max(bound, gains.sum()) / _UNITS)

    def greedy(self, shares: Floats, k: int) -> Indices:
        """Each site in turn covers the most that is left."""
        weight = np.rint(shares * _UNITS).astype(np.int64)
        return self._allowed[self._by_gain(np.arange(len(self._allowed)), weight, k)[0]]

    def _problem(self, shortlist: Counts, weight: Counts, stand_ins: Counts, k: int) -> Problem:
        covers = self._covers[shortlist]
        squares = np.unique(covers.indices)
        pairs = block_diag([covers[:, squares], eye_array(len(stand_ins))], "csr")
        sites, customers = pairs.shape
        # The goal asks only whether a pair is in reach, so its travel and times play no part.
        goal, no_times = Coverage("metres", self._radius), np.full(customers, np.nan)
        customer = pairs.indices.astype(np.int32)
        travel = Columns.packed(np.diff(pairs.indptr), customer, np.zeros(pairs.nnz))
        return Problem(
            site_ids=_names(sites),
            capacity=np.full(sites, UNLIMITED),
            bonus=np.zeros(sites),
            xy=None,
            customer_ids=_names(customers),
            counts=np.append(weight[squares], stand_ins),
            source=TableSource(goal, travel, no_times, 1.0, no_times),
            k=k,
            exactly_k=True,
            serve_all=False,
            required=np.zeros(sites, np.bool_),
            allowed=np.ones(sites, np.bool_),
            existing=np.zeros(sites, np.bool_),
            goal=goal,
            today=Today(0.0),
        )

    def _by_gain(self, chosen: Counts, weight: Counts, k: int) -> tuple[Counts, Counts]:
        covers, left = self._covers[chosen], weight.copy()
        order, gains = np.empty((2, k), np.int64)
        for rank in range(k):
            gain = covers @ left
            gain[order[:rank]] = -1
            order[rank] = best = gain.argmax()
            gains[rank] = gain[best]
            left[covers.indices[covers.indptr[best] : covers.indptr[best + 1]]] = 0
        return chosen[order], gains


def _names(count: int) -> Texts:
    return np.array([f"{number:09}" for number in range(count)], object)
