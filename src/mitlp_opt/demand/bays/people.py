"""Whole people from the rows of demand: spread over their windows, or drawn for several days."""

from typing import NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask, offsets
from mitlp_opt.core.errors import InputError

MOST_PEOPLE = 20_000_000  # who are each given a time of their own


class People(NamedTuple):
    """An entry is one person of a row with a window, or a group that comes together.

    Entries are in the order of their row, and then of time.
    """

    row: Indices  # a customer of the demand model
    count: Counts  # type: ignore[assignment]
    draw: Indices  # which of the drawn days it belongs to
    lateness: Floats  # the share of its window that has passed when it leaves


def whole_people(counts: Counts, depart: Floats, window: Floats) -> People:
    """The arrays are by row. `window` is 0 for a row that has none."""
    rows = np.arange(len(counts), dtype=np.int32)
    _refuse_too_many(float(np.where(window > 0, counts, 1).sum()))
    return _spread(People(rows, counts, 0 * rows, _turns(depart, window)), window > 0)


def drawn_people(
    expected: Floats, has_window: Mask, draws: int, random: np.random.Generator
) -> People:
    """Each draw rounds every row up or down, so that the mean is `expected`.

    The sample is systematic, so a draw's total is within one person of the expected total.
    """
    _refuse_too_many(draws * float(np.where(has_window, expected, expected.clip(max=1)).sum()))
    whole, parts = np.floor(expected), []
    for draw in range(draws):
        order, counts = np.argsort(random.random(len(expected))), whole.astype(np.int64)
        reached = np.floor(np.cumsum((expected - whole)[order]) + random.random())
        counts[order] += np.diff(reached, prepend=0).astype(np.int64)
        rows = np.flatnonzero(counts).astype(np.int32)
        parts.append(People(rows, counts[rows], np.full_like(rows, draw), random.random(len(rows))))
    groups = People._make(map(np.concatenate, zip(*parts, strict=True)))
    order = np.argsort(groups.row, kind="stable")
    return _spread(People._make(array[order] for array in groups), has_window)


def _spread(groups: People, has_window: Mask) -> People:
    """A group's `lateness` is its first person's, as a share of the time between two people."""
    is_spread = has_window[groups.row]
    entries = np.where(is_spread, groups.count, groups.count > 0)
    group = np.repeat(np.arange(len(entries)), entries)
    row, count, draw, first = People._make(array[group] for array in groups)
    place = np.arange(len(group)) - offsets(entries)[group]
    return People(row, np.where(is_spread[group], 1, count), draw, (place + first) / count)


def _turns(depart: Floats, window: Floats) -> Floats:
    """Rows with the same window take turns, or a thousand rows of one would all leave at once.

    The turns are shuffled, since ids often follow the map.
    """
    order = np.lexsort((np.random.default_rng(0).random(len(depart)), window, depart))
    is_first = np.append(True, (np.diff(depart[order]) != 0) | (np.diff(window[order]) != 0))
    kind, turns = np.cumsum(is_first) - 1, np.empty(len(depart))
    turns[order] = (np.arange(len(order)) - np.flatnonzero(is_first)[kind]) / np.bincount(kind)[
        kind
    ]
    return turns


def _refuse_too_many(people: float) -> None:
    if people > MOST_PEOPLE:
        raise InputError(
            f"Bays give each person a time, for at most {MOST_PEOPLE:,} people, and there are "
            f"{people:,.0f}. If only some of them come, set `share`. Or draw fewer `days`."
        )
