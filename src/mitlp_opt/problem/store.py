"""Every site's column as far as one run has seen it, in flat arrays that kernels can read."""

from collections.abc import Iterator

import numpy as np

from mitlp_opt.core.arrays import Columns, Indices, where
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.memory import require_memory
from mitlp_opt.problem.cache import BUDGET
from mitlp_opt.problem.columns import Outline, sites_at_once
from mitlp_opt.problem.problem import Problem

PAIR_BYTES = 12
_PAIRS_A_PLACE, _EXTRA_PAIRS = 3, 50
_PAIRS_A_COPY = 1 << 21


def stream_columns(
    problem: Problem, sites: Indices, control: Control, stage: str | None = None
) -> Iterator[tuple[Indices, Columns]]:
    """The whole columns of `sites`, a few at a time and in order, made in threads."""
    chunks = [sites[span] for span in spans(len(sites), sites_at_once(len(problem.counts)))]
    return zip(chunks, control.map(problem.values, chunks, stage), strict=True)


class ColumnStore:
    """Starts as a short outline, and holds a site's whole column once it is asked for.

    `columns` holds values and is indexed by site; `rest` is as in `Outline`. Any call may
    replace them, so callers must not keep a reference.
    """

    def __init__(self, problem: Problem, control: Control) -> None:
        self._problem = problem
        self._control = control
        # A busy site is passed by far more people than it can serve, so the outline lists only
        # a few pairs for each unit of its capacity.
        typical_count = max(1, int(problem.counts.sum()) // max(1, len(problem.counts)))
        places = np.minimum(problem.capacity // typical_count, len(problem.counts))
        most = _PAIRS_A_PLACE * places + _EXTRA_PAIRS
        self._outline = problem.source.short_outline(most, control)
        first = self._outline.columns
        self.columns = first._replace(start=first.start.copy(), end=first.end.copy())
        self.rest = self._outline.rest.copy()
        self._used = len(first.value)
        self._outline_size = self._needed = self._used
        BUDGET.add(self)

    @property
    def nbytes(self) -> int:
        """Of the whole columns. The outline cannot be dropped, so it is outside the budget."""
        return PAIR_BYTES * (self._used - self._outline_size)

    @property
    def over_budget(self) -> bool:
        """Whether a caller that can do without its columns should `forget` them."""
        return self._used > self._most_pairs()

    def complete(self, sites: Indices, stage: str | None = None) -> None:
        """Make the columns of the distinct `sites` whole."""
        missing = sites[self.rest[sites] > -np.inf]
        for chunk, columns in stream_columns(self._problem, missing, self._control, stage):
            self._put(chunk, columns)

    def forget(self, keep: Indices) -> None:
        """Go back to the outline, except for the sites in `keep`."""
        first, first_rest = self._outline
        completed = self.rest != first_rest
        kept = np.intersect1d(keep, where(completed)).astype(np.int32)
        columns = self.columns.take(kept)
        self.columns.start[:], self.columns.end[:] = first.start, first.end
        self.rest[:] = first_rest
        self._used = len(first.value)
        self._put(kept, columns)
        # What must be kept cannot count against the budget, or every call would forget again.
        self._needed = max(self._needed, self._used + len(columns.value) // 2)

    def retain(self, sites: Indices) -> None:
        """Keep only the distinct `sites`, if that saves much. No other may be used afterwards."""
        if 4 * self.columns.view(sites).lengths.sum() > self._used:
            return
        kept = self.columns.take(sites)
        start, end = np.zeros((2, len(self.rest)), np.int64)
        start[sites], end[sites] = kept.start, kept.end
        self._outline = Outline(kept._replace(start=start.copy(), end=end.copy()), self.rest.copy())
        self.columns = kept._replace(start=start, end=end)
        self._outline_size = self._used = len(kept.value)

    def _most_pairs(self) -> int:
        used, limit = BUDGET.state()
        return max(self._needed, self._used + (limit - used) // PAIR_BYTES)

    def _put(self, sites: Indices, columns: Columns) -> None:
        end = self._used + len(columns.value)
        if end > len(self.columns.value):
            self._grow(end)
        if end > self._used:
            self.columns.customer[self._used : end] = columns.customer
            self.columns.value[self._used : end] = columns.value
        self.columns.start[sites] = columns.start + self._used
        self.columns.end[sites] = columns.end + self._used
        self.rest[sites] = -np.inf
        self._used = end

    def _grow(self, needed: int) -> None:
        require_memory(
            needed * PAIR_BYTES,
            f"Holding {needed:,} site-customer pairs",
            "Lower `reach` or k, or list fewer sites.",
        )
        # Pages that are never written cost no memory, so growing generously is cheap.
        size = max(needed + needed // 4, min(4 * needed, self._most_pairs() * 9 // 8))
        customer, value = np.empty(size, np.int32), np.zeros(size)

        def copy(span: slice) -> None:
            customer[span], value[span] = self.columns.customer[span], self.columns.value[span]

        list(self._control.map(copy, spans(self._used, _PAIRS_A_COPY)))
        self.columns = self.columns._replace(customer=customer, value=value)
