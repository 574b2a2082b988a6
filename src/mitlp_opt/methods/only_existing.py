"""Where no candidate may open, the outline leaves them out. They may be every node of a city."""

from dataclasses import replace

import numpy as np

from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, Mask, where
from mitlp_opt.core.control import Control, spans
from mitlp_opt.problem.columns import ColumnSource, Merged, Outline, Positions, WrappedSource
from mitlp_opt.problem.problem import Problem

_FEWEST_CANDIDATES, _SITES_A_CHUNK = 1000, 16
_MOST_PAIRS = 200_000_000  # beyond which the source's own outline, which is cut short, is smaller


def only_existing(problem: Problem) -> Problem:
    """For a search of just this problem, since other constraints may let candidates open."""
    new = problem.candidates
    if len(new) < _FEWEST_CANDIDATES or problem.allowed[new].any():
        return problem
    is_vast = problem.goal.within is None and (
        problem.existing_count * len(problem.counts) > _MOST_PAIRS
    )
    return replace(problem, source=_Outlined(problem.source, problem.existing, is_vast))


class _Outlined(WrappedSource):
    """Its outline has no pairs for the sites that are not `wanted`."""

    def __init__(self, source: ColumnSource, wanted: Mask, is_vast: bool = False) -> None:
        super().__init__(source)
        self._wanted, self._is_vast = wanted, is_vast
        self._outline: Outline | None = None

    def outline(self, control: Control) -> Outline:
        if self._is_vast:
            return self._source.outline(control)
        if self._outline is None:
            sites, lengths = where(self._wanted), np.zeros(len(self._wanted), np.int64)
            chunks = [sites[span] for span in spans(len(sites), _SITES_A_CHUNK)]
            found = Columns.joined([*control.map(self.values, chunks, "measuring travel")])
            lengths[sites] = found.lengths
            columns = Columns.packed(lengths, found.customer, found.value)
            self._outline = Outline(columns, np.full(len(lengths), -np.inf))
        return self._outline

    def short_outline(self, most: Counts, control: Control) -> Outline:
        return self.outline(control)

    def merged(self, counts: Counts, control: Control) -> Merged | None:
        found = self._source.merged(counts, control)
        return found and found._replace(source=_Outlined(found.source, self._wanted, self._is_vast))

    def among(self, customers: Indices, least: Floats, control: Control) -> ColumnSource | None:
        source = self._source.among(customers, least, control)
        return source and _Outlined(source, self._wanted)

    def positions(self) -> Positions | None:
        return self._source.positions()
