"""Where the open sites are known and none can fill up, only each customer's two nearest matter.

The second is for the loss of the first. Each of a few growing samples of the sites limits how far
the next must look, so the pairs beyond are never made.
"""

from dataclasses import replace

import numpy as np

from mitlp_opt.core.arrays import Columns, Indices, where
from mitlp_opt.core.control import Control, spans
from mitlp_opt.methods.assignment.pairs import two_best
from mitlp_opt.problem.columns import ColumnSource, DetailedColumns, Stops, WrappedSource
from mitlp_opt.problem.problem import Problem

_FEWEST_PAIRS, _FIRST_SAMPLE, _GROWTH = 30_000_000, 16, 4
_SITES_A_CHUNK = 8
_MARGIN = 1e-6  # so that rounding cannot leave out the pair that set the limit


def with_nearest_two(problem: Problem, control: Control) -> Problem:
    """The same problem, for which a pass over the open sites is quick. It may be `problem`."""
    sites, everyone = where(problem.required), np.arange(len(problem.counts), dtype=np.int32)
    is_large = len(sites) > _GROWTH * _FIRST_SAMPLE and len(sites) * len(everyone) > _FEWEST_PAIRS
    has_room = (problem.daily_capacity[sites] >= problem.counts.sum()).all()
    can_narrow = problem.allocation.reductions >= {"fold", "narrow"} and problem.goal.counts_travel
    if not (problem.is_decided and is_large and has_room and can_narrow):
        return problem
    order, near, size = np.random.default_rng(0).permutation(sites), problem.source, _FIRST_SAMPLE
    while 2 * size < len(sites):
        sample = replace(problem, source=_Held(near, order[:size], control, with_stops=False))
        second = two_best(sample, order[:size], control).value[1]
        narrower = problem.source.among(everyone, second * (1 + _MARGIN) - _MARGIN, control)
        if narrower is None:
            return problem
        near, size = narrower, size * _GROWTH
    return replace(problem, source=_Held(near, sites, control, with_stops=True))


class _Held(WrappedSource):
    """It keeps the columns of `sites`, since a short one can be as slow to make as a whole one."""

    def __init__(
        self, source: ColumnSource, sites: Indices, control: Control, *, with_stops: bool
    ) -> None:
        super().__init__(source)

        def make(chunk: Indices) -> DetailedColumns:
            if with_stops:
                return source.details(chunk)
            return DetailedColumns(columns := source.values(chunk), columns.value, None)

        chunks = [sites[span] for span in spans(len(sites), _SITES_A_CHUNK)]
        self._held = {
            site: (details, place)
            for chunk, details in zip(chunks, control.map(make, chunks), strict=True)
            for place, site in enumerate(chunk.tolist())
        }

    def values(self, sites: Indices) -> Columns:
        if not len(sites) or not self._held.keys() >= set(sites.tolist()):
            return self._source.values(sites)
        held = (self._held[site] for site in sites.tolist())
        return Columns.joined([it.columns.take(np.array([place], np.int32)) for it, place in held])

    def details(self, sites: Indices) -> DetailedColumns:
        if not len(sites) or not self._held.keys() >= set(sites.tolist()):
            return self._source.details(sites)
        stops = []
        for (columns, _, theirs), place in map(self._held.__getitem__, sites.tolist()):
            assert theirs is not None
            stops.append(theirs.take(np.arange(columns.start[place], columns.end[place])))
        columns = self.values(sites)
        return DetailedColumns(columns, columns.value, Stops.joined(stops))
