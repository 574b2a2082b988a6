"""The visits to some sites, each on the moments of its own site."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mitlp_opt.core.arrays import Columns, Counts, Indices
from mitlp_opt.core.control import Control, spans
from mitlp_opt.problem.bays import Moments, moments
from mitlp_opt.problem.columns import ColumnSource, Stops


class Visits(NamedTuple):
    """`place`, `first` and `last` follow the pairs of `columns`."""

    columns: Columns
    stops: Stops
    times: list[Moments]  # by site
    sizes: Counts  # by site: how many moments it has
    place: Indices  # of the site, among those that were asked for
    first: Indices
    last: Indices


def visits_to(source: ColumnSource, sites: Indices, period: float) -> Visits:
    columns, _, stops = source.details(sites)
    assert stops is not None
    ends = zip(columns.start, columns.end, strict=True)
    times = [moments(stops.arrival[a:b], stops.stay[a:b], period) for a, b in ends]
    none = np.empty(0, np.int32)
    return Visits(
        columns,
        stops,
        times,
        np.array([each.size for each in times], np.int64),
        np.repeat(np.arange(len(sites), dtype=np.int32), columns.lengths),
        np.concatenate([none, *(each.first for each in times)]),
        np.concatenate([none, *(each.last for each in times)]),
    )


def list_visits(
    source: ColumnSource,
    sites: Indices,
    period: float,
    wanted: Callable[[Columns, Stops], list[NDArray[Any]]],
    at_once: int,
    control: Control,
) -> list[NDArray[Any]]:
    """`sizes`, `place`, `first`, `last`, the customers, and then the arrays that are `wanted`.

    The rest is dropped for `at_once` sites at a time, since all of it would not fit in memory.
    """

    def listed(span: slice) -> list[NDArray[Any]]:
        columns, stops, _, sizes, place, first, last = visits_to(source, sites[span], period)
        return [sizes, place + span.start, first, last, columns.customer, *wanted(columns, stops)]

    chunks = list(control.map(listed, spans(len(sites), at_once))) or [listed(slice(0, 0))]
    return [np.concatenate(parts) for parts in zip(*chunks, strict=True)]
