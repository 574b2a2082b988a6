"""For each customer, the near ones among some sites."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import uint32
from numpy.typing import NDArray

from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask, offsets, runs
from mitlp_opt.core.boxes import LEAF, box_of, by_node, held, leaf_of, list_near
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.jit import kernel
from mitlp_opt.methods.spatial.space import Space, cost_between, reach_of

_CUSTOMERS_A_CHUNK = 4096 * LEAF
_ROUND_DOWN = 1 - 2.0**-23  # so that single precision never raises a cost, and bounds hold
_FIRST_ROOM = 8  # pairs for each customer


class Rows(NamedTuple):
    """For a run of customers, the sites that cost less than their limit, cheapest first."""

    first: int  # customer
    start: Counts
    site: Indices  # by its place among the sites that were asked for
    cost: NDArray[np.float32]

    @classmethod
    def joined(cls, chunks: Sequence["Rows"]) -> "Rows":
        start = offsets(np.concatenate([np.diff(it.start) for it in chunks]))
        site = np.concatenate([it.site[: it.pairs] for it in chunks])
        return cls(0, start, site, np.concatenate([it.cost[: it.pairs] for it in chunks]))

    @property
    def pairs(self) -> int:
        return int(self.start[-1])

    def of_customers(self, customers: Indices) -> "Rows":
        lengths = self.start[customers + 1] - self.start[customers]
        pairs = runs(self.start[customers], lengths)
        return Rows(0, offsets(lengths), self.site[pairs], self.cost[pairs])

    def of_sites(self, is_kept: Mask) -> "Rows":
        """The kept sites are numbered afresh."""
        number = np.where(is_kept, np.cumsum(is_kept, dtype=np.int32) - np.int32(1), np.int32(-1))
        kept = Rows(
            0, np.zeros_like(self.start), np.empty_like(self.site), np.empty_like(self.cost)
        )
        _copy_kept(self, number, kept)
        return kept

    def worths(self, weight: Floats, price: Floats, sites: int) -> Floats:
        worth = np.zeros(sites)
        _add_worths(self, weight, price, worth)
        return worth

    def least_costs(self, is_open: Mask, limit: Floats) -> Floats:
        kept = self.of_sites(is_open)
        has_any, least = np.diff(kept.start) > 0, limit.copy()
        least[has_any] = kept.cost[kept.start[:-1][has_any]]
        return least


def near_rows(space: Space, sites: Indices, limit: Floats, control: Control) -> list[Rows]:
    is_wanted = np.zeros(len(space.sites.place), np.bool_)
    is_wanted[sites] = True
    place = np.cumsum(is_wanted, dtype=np.int32) - np.int32(1)
    wanted = is_wanted, by_node(np.maximum, np.where(is_wanted, 0.0, -1.0), -1.0), place

    def rows_of(span: slice) -> Rows:
        count, done, listed = span.stop - span.start, 0, np.empty(len(sites), np.int32)
        start, room = np.zeros(count + 1, np.int64), _FIRST_ROOM * count
        rows = Rows(span.start, start, np.empty(room, np.int32), np.empty(room, np.float32))
        while (done := _fill_rows(space, *wanted, limit, done, listed, rows)) < count:
            room *= 2
            rows = rows._replace(site=np.resize(rows.site, room), cost=np.resize(rows.cost, room))
        return rows

    return [*control.map(rows_of, spans(len(limit), _CUSTOMERS_A_CHUNK))]


@kernel
def _fill_rows(
    space: Space,
    is_wanted: Mask,
    has_wanted: Floats,
    place: Indices,
    limit: Floats,
    done: int,
    listed: Indices,
    rows: Rows,
) -> int:
    """Goes on after `done` customers, until there may be no room. Returns how many are done."""
    while done < len(rows.start) - 1:
        leaf, radius = leaf_of(space.homes, rows.first + done), 0.0
        for j in held(space.homes, leaf):
            radius = max(radius, reach_of(space.tariff, limit[j]))
        box, end = box_of(space.homes, leaf), rows.start[done]
        size = list_near(space.sites, is_wanted, has_wanted, box, radius, listed)
        if end + LEAF * size > len(rows.site):
            break
        for j in held(space.homes, leaf):
            begin = end
            for site in listed[:size]:
                cost = cost_between(space, site, j)
                if cost < limit[j]:
                    hole = end
                    while hole > begin and rows.cost[hole - 1] > cost:
                        rows.site[hole], rows.cost[hole] = rows.site[hole - 1], rows.cost[hole - 1]
                        hole -= 1
                    rows.site[hole], rows.cost[hole] = place[site], cost
                    if rows.cost[hole] > cost:
                        rows.cost[hole] = cost * _ROUND_DOWN
                    end += 1
            done += 1
            rows.start[done] = end
    return done


@kernel
def _copy_kept(rows: Rows, number: Indices, kept: Rows) -> None:
    size = 0
    for row in range(len(rows.start) - 1):
        for pair in range(rows.start[row], rows.start[row + 1]):
            kept.site[size], kept.cost[size] = number[uint32(rows.site[pair])], rows.cost[pair]
            size += kept.site[size] >= 0
        kept.start[row + 1] = size


@kernel
def _add_worths(rows: Rows, weight: Floats, price: Floats, worth: Floats) -> None:
    for row in range(len(rows.start) - 1):
        people, level = weight[rows.first + row], price[rows.first + row]
        for pair in range(rows.start[row], rows.start[row + 1]):
            if rows.cost[pair] >= level:
                break
            worth[uint32(rows.site[pair])] += people * (level - rows.cost[pair])
