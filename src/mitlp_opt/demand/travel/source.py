"""Columns whose values follow from travel, however that is found."""

from abc import abstractmethod

import numpy as np

from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, offsets, where
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.memory import require_memory
from mitlp_opt.problem.columns import ColumnSource, DetailedColumns, Outline, Stops
from mitlp_opt.problem.goal import Goal
from mitlp_opt.problem.store import PAIR_BYTES

# Beyond this, an outline has only each site's best pairs.
_MOST_OUTLINE_PAIRS = 200_000_000
_SAMPLED_SITES = 256
_PAIRS_A_CHUNK = 2_000_000
_FEWEST_A_CHUNK, _MOST_A_CHUNK = 8, 256  # sites


class TravelSource(ColumnSource):
    """It has the pairs within the goal's `longest_travel`. A pair's utility is its value."""

    def __init__(self, goal: Goal, sites: int, customers: int, longest: float) -> None:
        """No travel along the roads is longer than `longest`."""
        self.goal = goal
        self.floor = 0.0
        if goal.counts_travel and goal.travel_weight:
            self.floor -= goal.travel_weight * min(longest, goal.longest_travel)
        self._sites, self._customers = sites, customers
        self._outline: Outline | None = None

    @abstractmethod
    def travel(self, sites: Indices) -> Columns:
        """As `values`, but holding each pair's travel."""

    @abstractmethod
    def stops(self, sites: Indices) -> tuple[Columns, Stops]:
        """The columns of `travel`, and their stops."""

    def values(self, sites: Indices) -> Columns:
        return self._valued(self.travel(sites))

    def details(self, sites: Indices) -> DetailedColumns:
        travel, stops = self.stops(sites)
        columns = self._valued(travel)
        return DetailedColumns(columns, columns.value, stops)

    def outline(self, control: Control) -> Outline:
        """A part of a column takes as long to find as the whole, so whole ones are kept."""
        if self._outline is None:
            self._outline = self._make_outline(control)
        return self._outline

    def _valued(self, travel: Columns) -> Columns:
        return travel._replace(value=self.goal.pair_values(travel.value))

    def _make_outline(self, control: Control) -> Outline:
        sites = np.arange(self._sites, dtype=np.int32)
        most, room = self._outline_size(control)
        lengths, rest = np.zeros(len(sites), np.int64), np.full(len(sites), -np.inf)

        def find(span: slice) -> Columns:
            return _best_pairs(self.values(sites[span]), most, rest[span])

        # Pages that are never written cost no memory, and the parts need not all be held twice.
        customer, value, used = np.empty(room, np.int32), np.empty(room), 0
        chunks = spans(len(sites), self._sites_a_chunk())
        for span, part in zip(chunks, control.map(find, chunks, "measuring travel"), strict=True):
            if used + len(part.value) > room:  # the sample was misleading
                part = _best_pairs(part, (room - used) // (len(sites) - span.start), rest[span])
            end = used + len(part.value)
            customer[used:end], value[used:end] = part.customer, part.value
            lengths[span], used = part.lengths, end
        return Outline(Columns.packed(lengths, customer[:used], value[:used]), rest)

    def _sites_a_chunk(self) -> int:
        sites = _PAIRS_A_CHUNK // max(1, self._customers) // _FEWEST_A_CHUNK * _FEWEST_A_CHUNK
        return min(_MOST_A_CHUNK, max(_FEWEST_A_CHUNK, sites))

    def _outline_size(self, control: Control) -> tuple[int, int]:
        """To judge by a sample: the longest column that may be kept, and ample room for all."""
        if self._sites * self._customers <= (small := _MOST_OUTLINE_PAIRS // 10):
            return self._customers, self._sites * self._customers
        sample = np.unique(np.linspace(0, self._sites - 1, _SAMPLED_SITES).astype(np.int32))
        chunks = [sample[span] for span in spans(len(sample), self._sites_a_chunk())]
        lengths = np.concatenate([*control.map(lambda it: self.travel(it).lengths, chunks)])
        most = self._customers
        while (pairs := int(lengths.clip(0, most).mean() * self._sites)) > _MOST_OUTLINE_PAIRS:
            most = min(most, int(lengths.max())) * 3 // 4
        way_round = "Lower `within`, or list fewer sites."
        require_memory(PAIR_BYTES * pairs, f"Holding {pairs:,} site-customer pairs", way_round)
        return most, min(_MOST_OUTLINE_PAIRS, small + 10 * pairs)


def _best_pairs(columns: Columns, most: int, rest: Floats) -> Columns:
    """At most `most` pairs of each packed column. `rest` rises to the best that is left out."""
    too_long = where(columns.lengths > most)
    if not len(too_long):
        return columns
    kept = np.ones(len(columns.value), np.bool_)
    for site in too_long.tolist():
        values = columns.column(site)[1]
        left_out = np.argpartition(-values, most)[most:]
        kept[columns.start[site] + left_out] = False
        rest[site] = max(rest[site], values[left_out[0]])
    return columns.only(kept)


def stops_at_points(travel: Columns, begin: Floats, pace: float, stay: Floats) -> Stops:
    """For customers who have no trips and no roads. `begin` and `stay` are by customer."""
    _, _, customer, way = travel
    no_trip, no_node = np.full((2, len(way)), -1, np.int32)
    return Stops(way, begin[customer] + way / pace, stay[customer], no_trip, no_node)


def members_of(group: Indices, groups: int) -> tuple[Counts, Indices]:
    """The members of group g are `members[start[g]:start[g + 1]]`, in rising order."""
    order = np.argsort(group, kind="stable").astype(np.int32)
    return offsets(np.bincount(group, minlength=groups)), order
