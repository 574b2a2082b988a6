"""Columns kept for reuse, within one memory budget for the whole process.

What is kept changes how long a run takes, and never its answer.
"""

import math
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, Protocol, TypeVar
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices
from mitlp_opt.core.control import Control
from mitlp_opt.core.memory import available_bytes
from mitlp_opt.problem.columns import (
    ColumnSource,
    DetailedColumns,
    Merged,
    Outline,
    PairSource,
    Positions,
    Stops,
    VisitTimes,
    WrappedSource,
)

MOST_BYTES = 3_000_000_000
_SHARE_OF_MEMORY = 0.4
_BYTES_BETWEEN_MEASUREMENTS = 32_000_000
# The rest of the budget is left to the exact search, which slows badly without its columns.
_SHARE_OF_CACHES = 0.8
_OVERHEAD_BYTES = 400  # of the Python objects around one column
_FEWEST_RECENT = 16

Arrays = tuple[NDArray[Any], ...]
Column = TypeVar("Column", bound=Arrays)


class Holder(Protocol):
    @property
    def nbytes(self) -> int: ...


class MemoryBudget:
    """The bytes that all holders of columns may use together. A holder counts while it lives."""

    def __init__(self) -> None:
        self._holders: WeakSet[Holder] = WeakSet()
        self._lock = threading.Lock()
        self._memory, self._measured_at = 0, -math.inf

    def add(self, holder: Holder) -> None:
        with self._lock:
            self._holders.add(holder)
            self._measured_at = -math.inf

    def state(self) -> tuple[int, int]:
        """The bytes in use, and the limit.

        Free memory is measured again as use grows, since worker processes compete for it.
        """
        with self._lock:
            used = sum(holder.nbytes for holder in self._holders)
            if abs(used - self._measured_at) > _BYTES_BETWEEN_MEASUREMENTS:
                self._memory, self._measured_at = used + available_bytes(), used
            return used, min(MOST_BYTES, int(_SHARE_OF_MEMORY * self._memory))


BUDGET = MemoryBudget()


class ColumnCache(Generic[Column]):
    """Keeps a tuple of arrays for each site, in at most `share` of the budget.

    When it is full it keeps what it has, which suits a caller that goes over the same sites again
    and again. With `keep_recent` it drops the least recently used instead. Threads may share it.
    """

    def __init__(self, share: float = 1.0, *, keep_recent: bool = False) -> None:
        self.nbytes = 0
        self._share, self._keep_recent = share, keep_recent
        self._kept: dict[int, Column] = {}  # the least recently used comes first
        self._lock = threading.Lock()
        BUDGET.add(self)

    def __contains__(self, site: int) -> bool:
        return site in self._kept

    def fetch(
        self, sites: Sequence[int], make: Callable[[Indices], Iterable[Column]]
    ) -> list[Column]:
        """The columns of `sites`, which callers must not write to.

        `make` gives the missing ones. Each must own its arrays, since a view would keep more alive.
        """
        found = {}
        with self._lock:
            for site in sites:
                if (column := self._kept.pop(site, None)) is not None:
                    found[site] = self._kept[site] = column
        if missing := [site for site in sites if site not in found]:
            made = dict(zip(missing, make(np.array(missing, np.int32)), strict=True))
            self._keep(made)
            found |= made
        return [found[site] for site in sites]

    def drop(self, sites: Iterable[int]) -> None:
        with self._lock:
            for site in sites:
                if site in self._kept:
                    self.nbytes -= _size(self._kept.pop(site))

    def shrink(self, smaller: Callable[[Column], Column]) -> None:
        """Replace every kept column by `smaller` of it."""
        with self._lock:
            for site, column in self._kept.items():
                self._kept[site] = smaller(column)
                self.nbytes += _size(self._kept[site]) - _size(column)

    def _keep(self, made: dict[int, Column]) -> None:
        used, limit = BUDGET.state()
        with self._lock:
            most = min(self._share * limit, _SHARE_OF_CACHES * limit - used + self.nbytes)
            for site, column in made.items():
                size = _size(column)
                if site not in self._kept and (self._keep_recent or self.nbytes + size <= most):
                    self._kept[site] = column
                    self.nbytes += size
            while self._keep_recent and self.nbytes > most and len(self._kept) > _FEWEST_RECENT:
                self.nbytes -= _size(self._kept.pop(next(iter(self._kept))))


def _size(column: Arrays) -> int:
    return _OVERHEAD_BYTES + sum(array.nbytes for array in column)


def split_columns(columns: Columns, *alongside: NDArray[Any]) -> Iterator[Arrays]:
    """A copy of each column's customers, its values and its part of the arrays `alongside`."""
    arrays: Arrays = (columns.customer, columns.value, *alongside)
    for start, end in zip(columns.start.tolist(), columns.end.tolist(), strict=True):
        yield tuple(array[start:end].copy() for array in arrays)


def join_columns(parts: Sequence[Arrays]) -> tuple[Columns, list[NDArray[Any]]]:
    """The inverse of `split_columns`, for at least one column."""
    lengths = np.array([len(customers) for customers, *_ in parts], np.int64)
    customer, value, *alongside = (np.concatenate(each) for each in zip(*parts, strict=True))
    return Columns.packed(lengths, customer, value), alongside


class CachedSource(WrappedSource):
    """For a caller that solves many problems with the same values."""

    def __init__(self, source: ColumnSource) -> None:
        super().__init__(source)
        self._short: tuple[Counts, Outline] | None = None
        self._values: ColumnCache[Arrays] = ColumnCache(share=0.2)
        self._details: ColumnCache[Arrays] = ColumnCache(share=0.05, keep_recent=True)

    def visit_times(self) -> VisitTimes | None:
        return self._source.visit_times()

    def short_outline(self, most: Counts, control: Control) -> Outline:
        if self._short is None or not np.array_equal(self._short[0], most):
            self._short = most, self._source.short_outline(most, control)
        return self._short[1]

    def merged(self, counts: Counts, control: Control) -> Merged | None:
        return self._source.merged(counts, control)

    def among(self, customers: Indices, least: Floats, control: Control) -> ColumnSource | None:
        return self._source.among(customers, least, control)

    def pair_source(self) -> PairSource | None:
        return self._source.pair_source()

    def positions(self) -> Positions | None:
        return self._source.positions()

    def values(self, sites: Indices) -> Columns:
        def make(missing: Indices) -> Iterator[Arrays]:
            return split_columns(self._source.values(missing))

        if not len(sites):
            return self._source.values(sites)
        return join_columns(self._values.fetch(sites.tolist(), make))[0]

    def details(self, sites: Indices) -> DetailedColumns:
        def make(missing: Indices) -> Iterator[Arrays]:
            columns, utility, stops = self._source.details(missing)
            return split_columns(columns, utility, *(stops or ()))

        if not len(sites):
            return self._source.details(sites)
        columns, (utility, *stops) = join_columns(self._details.fetch(sites.tolist(), make))
        return DetailedColumns(columns, utility, Stops(*stops) if stops else None)
