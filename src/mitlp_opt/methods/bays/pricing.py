"""The worth of sites with bays when customers have prices, with as few flows as that allows."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numba import uint32

from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, offsets
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.jit import inner, kernel
from mitlp_opt.core.memory import require_memory
from mitlp_opt.methods.bays.schedule import (
    Graph,
    Offers,
    Terms,
    Timetable,
    clock_of,
    day_of,
    rent,
    schedule,
    worth_bound,
)
from mitlp_opt.problem.bays import Bays, Moments, moments
from mitlp_opt.problem.problem import Problem

# A visit is offered to a flow only if it gains a share of what its moments cost last time. A busy
# site raises that share until it has only so many offers for each that it takes.
LOWEST_RETURN, _HIGHEST_RETURN, _OFFERS_A_VISIT, _FEW_OFFERS = 0.5, 0.95, 6, 300
_MOST_FLOWS, _CLOSE_ENOUGH = 3, 3e-4
_FIRST_OFFERS = 1500
_SITES_A_CHUNK = 8
_PAIR_BYTES = 36
_PAIRS_FOR_THREADS, _PAIRS_A_CHUNK = 20_000, 8_000_000
_FLOW_COST = 40  # how many times as long a pair takes in a flow as in a bound


@inner
def _offer(
    table: Timetable,
    site: int,
    counts: Counts,
    price: Floats,
    stride: int,
    least_return: float,
    offers: Offers,
) -> int:
    before, level, size = table.price_before[clock_of(table, site)], table.level[site], 0
    for pair in range(table.start[site], table.end[site], stride):
        customer = uint32(table.customer[pair])
        gain = table.value[pair] - price[customer]
        offers.pair[size], offers.gain[size], offers.units[size] = pair, gain, counts[customer]
        cost = level[day_of(table, pair)] + rent(before, table.first[pair], table.last[pair])
        size += (gain > least_return * cost) & (counts[customer] > 0)
    return size


@inner
def _adjust_return(table: Timetable, site: int, offers: Offers, size: int) -> None:
    wanted = _FEW_OFFERS
    for i in range(size):
        wanted += _OFFERS_A_VISIT * (offers.amount[i] > 0)
    shortfall = (1 - table.least_return[site]) * np.sqrt(wanted / (size + 1))
    table.least_return[site] = min(_HIGHEST_RETURN, max(LOWEST_RETURN, 1 - shortfall))


@kernel
def price_sites(
    table: Timetable,
    terms: Terms,
    sites: Indices,
    matters_above: Floats,
    is_rough: bool,
    counts: Counts,
    price: Floats,
    offers: Offers,
    graph: Graph,
    worth: Floats,
    bays: Counts,
) -> None:
    """Bound each site's worth. One that may be worth over `matters_above` is scheduled afresh.

    `bays` is -1 for the others, whose `taken` is out of date. With `is_rough`, a scheduled site
    gets one flow, and its worth is what that found, which may be a little too low.
    """
    for i, site in enumerate(sites):
        worth[i], bays[i] = np.inf, -1
        if matters_above[i] > -np.inf:
            worth[i] = worth_bound(table, terms, site, counts, price)
        # A sample of a long column gives first prices, which spare the flow most of the rest.
        is_unpriced = table.price_before[table.clock[site] + table.moments[site]] == 0
        stride = 1 + is_unpriced * (table.end[site] - table.start[site]) // _FIRST_OFFERS
        for _ in range(_MOST_FLOWS + 2 * (stride > 1)):
            if worth[i] <= matters_above[i]:
                break
            least_return = table.least_return[site] if is_rough else LOWEST_RETURN
            size = _offer(table, site, counts, price, stride, least_return, offers)
            gain, bays[i] = schedule(table, terms, site, offers, size, graph)
            if is_rough and not is_unpriced:
                _adjust_return(table, site, offers, size)
                worth[i] = gain
                break
            worth[i], stride = worth_bound(table, terms, site, counts, price), 1
            if worth[i] - gain <= _CLOSE_ENOUGH * worth[i]:
                break


@kernel
def count_claims(table: Timetable, sites: Indices, share: Floats, claims: Floats) -> None:
    """Add how many of each customer `sites` took, each site as far as its `share`."""
    for i, site in enumerate(sites):
        for pair in range(table.start[site], table.end[site]):
            if table.taken[pair]:
                claims[table.customer[pair]] += share[i] * table.taken[pair]


@kernel
def _raise_to_best(table: Timetable, sites: Indices, best: Floats) -> None:
    for site in sites:
        for pair in range(table.start[site], table.end[site]):
            best[table.customer[pair]] = max(best[table.customer[pair]], table.value[pair])


class Pricer:
    """Holds the visits of the sites that have been loaded, and prices them."""

    def __init__(self, problem: Problem, bays: Bays, control: Control) -> None:
        size, people = len(problem.site_ids), int(problem.counts.sum())
        start, end, clock, moment_counts = np.zeros((4, size), np.int64)
        indices, floats = np.empty(0, np.int32), np.empty(0)
        prices = np.zeros((size, problem.day_count)), np.full(size, LOWEST_RETURN)
        by_pair = indices, floats, indices, indices, np.empty(0, np.int64)
        by_site = start, end, clock, moment_counts, *prices
        self.table = Timetable(*by_site, problem.day_of, *by_pair, floats)
        self.is_loaded = np.zeros(size, np.bool_)
        self.capacity = np.minimum(problem.daily_capacity, people)
        self.highest, self.is_whole = 0.0, True  # of the values seen
        # Roughly the pairs looked at so far: a clock that is the same on every run.
        self.effort = 0
        self._problem, self._bays, self._control = problem, bays, control
        self._pairs = self._moments = self._longest = 0
        self._rooms: list[tuple[Offers, Graph]] = []

    def lengths(self, sites: Indices) -> Counts:
        return np.asarray(self.table.end[sites] - self.table.start[sites])

    def column(self, site: int) -> slice:
        return slice(self.table.start[site], self.table.end[site])

    def moments_of(self, site: int) -> Moments:
        table, pairs = self.table, self.column(site)
        return Moments(table.first[pairs], table.last[pairs], int(table.moments[site]))

    def reduced_gains(self, site: int, price: Floats) -> Floats:
        """By pair: its value less the prices of its customer, its place and its moments."""
        table, pairs, (first, last, size) = self.table, self.column(site), self.moments_of(site)
        before = table.price_before[table.clock[site] : table.clock[site] + size + 1]
        rents = before[last] - before[first] + before[size] * (last <= first)
        gains = table.value[pairs] - price[table.customer[pairs]]
        return np.asarray(gains - table.level[site, table.day[table.customer[pairs]]] - rents)

    def load(self, sites: Indices, stage: str | None = "listing visits") -> None:
        missing = sites[~self.is_loaded[sites]]
        chunks = [missing[span] for span in spans(len(missing), _SITES_A_CHUNK)]
        made = self._control.map(self._timetabled, chunks, stage)
        for chunk, (columns, times) in zip(chunks, made, strict=True):
            self._put(chunk, columns, times)

    @contextmanager
    def room(self) -> Iterator[tuple[Offers, Graph]]:
        """Working space for any loaded site, which no other thread has meanwhile."""
        try:
            room = self._rooms.pop()
        except IndexError:
            offers = 2 * self._longest + 1
            room = Offers.empty(offers), Graph.empty(offers, self._problem.day_count)
        yield room
        self._rooms.append(room)

    def worths(
        self,
        terms: Terms,
        sites: Indices,
        matters_above: Floats,
        counts: Counts,
        price: Floats,
        is_rough: bool = False,
    ) -> tuple[Floats, Counts]:
        """As `price_sites`, for loaded sites."""
        worth, bays = np.empty(len(sites)), np.empty(len(sites), np.int64)
        lengths = self.lengths(sites)
        pairs = int(lengths.sum())
        work_at_most = pairs + _FLOW_COST * int(lengths[matters_above < np.inf].sum())
        parts = max(self._control.threads, work_at_most // _PAIRS_A_CHUNK)
        parts = 1 if pairs < _PAIRS_FOR_THREADS else min(parts, len(sites))

        def work(part: int) -> None:
            some, needs = sites[part::parts].copy(), matters_above[part::parts].copy()
            found = np.empty(len(some)), np.empty(len(some), np.int64)
            with self.room() as room:
                price_sites(self.table, terms, some, needs, is_rough, counts, price, *room, *found)
            worth[part::parts], bays[part::parts] = found

        list(self._control.map(work, range(parts)))
        self.effort += pairs + _FLOW_COST * int(lengths[bays >= 0].sum()) + 20_000
        return worth, bays

    def best_values(self, sites: Indices) -> Floats:
        """By customer, their greatest value at the loaded `sites`, or -inf."""
        best = np.full(len(self._problem.counts), -np.inf)
        _raise_to_best(self.table, sites, best)
        return best

    def runs_of(self, sites: Indices) -> list[Indices]:
        """`sites` in order, in runs that are each scheduled in a moment."""
        if self._pairs * _FLOW_COST <= _PAIRS_A_CHUNK:
            return [sites]
        run = np.cumsum(self.lengths(sites)) * _FLOW_COST // _PAIRS_A_CHUNK
        return np.split(sites, 1 + np.flatnonzero(np.diff(run)))

    def claims(self, sites: Indices, share: Floats) -> Floats:
        claims = np.zeros(len(self._problem.counts))
        count_claims(self.table, sites, share, claims)
        return claims

    def _timetabled(self, sites: Indices) -> tuple[Columns, list[Moments]]:
        columns, _, visits = self._problem.source.details(sites)
        assert visits is not None
        is_useful = self._problem.serve_all | (columns.value > 0)
        kept, times = [], []
        for first, end in zip(columns.start, columns.end, strict=True):
            pairs = first + np.flatnonzero(is_useful[first:end])
            times.append(moments(visits.arrival[pairs], visits.stay[pairs], self._bays.period))
            kept.append(pairs)
        pairs, lengths = np.concatenate(kept), np.array([len(part) for part in kept])
        return Columns.packed(lengths, columns.customer[pairs], columns.value[pairs]), times

    def _put(self, sites: Indices, columns: Columns, times: list[Moments]) -> None:
        sizes = np.array([each.size for each in times], np.int64)
        clocks = self._moments + offsets(sizes + 1)
        pairs = slice(self._pairs, self._pairs + len(columns.value))
        if pairs.stop > len(self.table.value) or clocks[-1] > len(self.table.price_before):
            self._grow(pairs.stop, int(clocks[-1]))
        table = self.table
        table.start[sites], table.end[sites] = pairs.start + np.array(columns[:2])
        table.clock[sites], table.moments[sites] = clocks[:-1], sizes
        table.customer[pairs], table.value[pairs] = columns.customer, columns.value
        table.first[pairs] = np.concatenate([each.first for each in times])
        table.last[pairs] = np.concatenate([each.last for each in times])
        self._pairs, self._moments = pairs.stop, int(clocks[-1])
        self.is_loaded[sites] = True
        self.highest = max(self.highest, float(columns.value.max(initial=0.0)))
        self.is_whole &= bool((columns.value == np.rint(columns.value)).all())
        if (longest := int(columns.lengths.max())) > self._longest:
            self._longest, self._rooms = longest, []

    def _grow(self, pairs: int, moment_count: int) -> None:
        require_memory(
            pairs * _PAIR_BYTES,
            f"Holding {pairs:,} visits",
            "Lower `within` or `reach`, or list fewer sites.",
        )

        # Pages that are never written cost no memory, so growing generously is cheap.
        def grown(name: str, used: int, size: int) -> None:
            old = getattr(self.table, name)
            new = np.zeros(3 * size, old.dtype)
            new[:used] = old[:used]
            self.table = self.table._replace(**{name: new})

        for name in ("customer", "value", "first", "last", "taken"):
            grown(name, self._pairs, pairs)
        grown("price_before", self._moments, max(pairs, moment_count))
