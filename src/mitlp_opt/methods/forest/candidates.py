"""Finding the candidates that score best for a group of customers, from few whole columns."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, Mask, offsets, where
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.jit import kernel
from mitlp_opt.methods.assignment.pairs import select_pairs
from mitlp_opt.methods.forest.columns import PreparedColumns
from mitlp_opt.methods.forest.ranking import GroupRanking, group_score
from mitlp_opt.problem.problem import Assignment

_BOUNDS_AT_ONCE = 16_000_000
_SITES_A_SCAN = 8192
_SITES_A_CHUNK = 16


class Holders(NamedTuple):
    """Customer u is in the groups `group[start[u]:start[u + 1]]`, with those amounts."""

    start: Counts
    group: Indices
    amount: Counts

    @classmethod
    def of(cls, group: Indices, customer: Indices, amount: Counts, customers: int) -> "Holders":
        order = np.argsort(customer, kind="stable")
        return cls(offsets(np.bincount(customer, minlength=customers)), group[order], amount[order])


class CandidateSearch:
    """`exact` says how a best subset is found with served peers."""

    def __init__(self, ranking: GroupRanking, control: Control, *, exact: bool = False) -> None:
        self._ranking = ranking
        self._problem = ranking.problem
        self._control = control
        self._exact = exact
        self._cache = PreparedColumns(ranking.problem, at_least=ranking.least_in_bounds)

    def bounds(
        self, group: Indices, customer: Indices, amount: Counts, groups: int
    ) -> Iterator[Floats]:
        """For each group in turn, an upper bound on every site's score for it.

        Every place counts as filled at the site's bound on hidden pairs, and each pair in the
        outline adds what it has above that.
        """
        problem, shift = self._problem, self._ranking.shift
        outline, rest = problem.source.outline(self._control)
        base = np.maximum(rest + shift, 0.0)
        sizes = np.bincount(group, amount, groups)
        for block in spans(groups, max(1, _BOUNDS_AT_ONCE // len(base))):
            rows = (group >= block.start) & (group < block.stop)
            holders = Holders.of(
                group[rows] - block.start, customer[rows], amount[rows], len(problem.counts)
            )
            excess, peak = self._excess(outline, base - shift, holders, block.stop - block.start)
            for size, extra in zip(sizes[block], excess, strict=True):
                places = np.minimum(problem.capacity, size)
                yield problem.bonus + places * base + np.minimum(extra, places * peak)

    def best(
        self, amounts: Counts, bound: Floats, eligible: Mask, count: int, above: float = -np.inf
    ) -> Indices:
        """Up to `count` eligible sites that score more than `above`, the best first.

        `amounts` gives the group by customer, and `bound` is its bound.
        """
        # The looser test first, since rounding every site's bound would take longer than the rest.
        queue = where(eligible & (bound > above - 1e-9 * (1 + abs(above))))
        queue = queue[np.argsort(-bound[queue], kind="stable")]
        queue = queue[self._ranking.rounded(bound[queue]) > above]
        sites, scores = queue[:0], np.empty(0)
        batch_size, narrowed = _SITES_A_CHUNK * self._control.threads, False
        while len(queue):
            batch, queue = np.sort(queue[:batch_size]), queue[batch_size:]
            chunks = [batch[span] for span in spans(len(batch), _SITES_A_CHUNK)]
            to_match = scores.min(initial=np.inf) if len(sites) == count else above
            found = self._control.map(partial(self._scores, amounts, max(to_match, above)), chunks)
            sites, scores = np.append(sites, batch), np.concatenate([scores, *found])
            if not narrowed and len(queue) > batch_size:
                narrowed = True
                near = np.isin(queue, self._problem.source.sites_near(where(amounts > 0)))
                far, queue = queue[~near], queue[near]
                sites = np.append(sites, far)
                scores = np.append(scores, self._ranking.rounded(self._problem.bonus[far]))
            order = np.lexsort((sites, -scores))[:count]
            sites, scores = sites[order], scores[order]
            if len(sites) == count:
                most = self._ranking.rounded(bound[queue])
                queue = queue[(most > scores[-1]) | ((most == scores[-1]) & (queue < sites[-1]))]
            batch_size = min(2 * batch_size, 32 * _SITES_A_CHUNK)
        return sites[scores > above]

    def _scores(self, amounts: Counts, to_match: float, sites: Indices) -> Floats:
        """The score of each of the rising `sites` for its best subset of the group.

        One that is below `to_match` may be only a bound.
        """
        ranking = self._ranking
        pairs = select_pairs(sites, self._cache.columns(sites), amounts, ranking.least)
        offered = Assignment(pairs.site, pairs.customer, amounts[pairs.customer], pairs.value)
        scores = ranking.totals(sites, ranking.best_subsets(offered))[2]
        if self._problem.peers is not None:
            group = where(amounts > 0)
            for i in np.flatnonzero(scores >= to_match):
                scores[i] = group_score(ranking, int(sites[i]), group, exact=self._exact)
        return scores

    def _excess(
        self, outline: Columns, level: Floats, holders: Holders, groups: int
    ) -> tuple[Floats, Floats]:
        """By group and site, the sum of values above `level`; by site, the most for one unit."""
        excess, peak = np.zeros((groups, len(level))), np.zeros(len(level))
        held = np.diff(holders.start) > 0

        def scan(span: slice) -> None:
            _add_excess(span.start, span.stop, outline, level, held, holders, excess, peak)

        list(self._control.map(scan, spans(len(level), _SITES_A_SCAN)))
        return excess, peak


def best_alone(
    ranking: GroupRanking, taken: Indices, count: int, control: Control, *, exact: bool = False
) -> Indices:
    """The `count` unused candidates that would score most with all customers to choose from."""
    problem = ranking.problem
    unused = problem.allowed.copy()
    unused[taken] = False
    everyone = np.arange(len(problem.counts), dtype=np.int32)
    search = CandidateSearch(ranking, control, exact=exact)
    bound = next(search.bounds(np.zeros_like(everyone), everyone, problem.counts, 1))
    return search.best(problem.counts, bound, unused, count)


@kernel
def _add_excess(
    first: int,
    last: int,
    outline: Columns,
    level: Floats,
    held: Mask,
    holders: Holders,
    excess: Floats,
    peak: Floats,
) -> None:
    for site in range(first, last):
        for pair in range(outline.start[site], outline.end[site]):
            customer = outline.customer[pair]
            if held[customer] and outline.value[pair] > level[site]:
                extra = outline.value[pair] - level[site]
                peak[site] = max(peak[site], extra)
                for row in range(holders.start[customer], holders.start[customer + 1]):
                    excess[holders.group[row], site] += extra * holders.amount[row]
