"""Two searches over sets of open columns: one to cover every row, and one to cover the most."""

import math
from typing import NamedTuple

import numpy as np
from numba import int64

from mitlp_opt.core.arrays import Counts, Floats, Indices
from mitlp_opt.core.jit import inner, kernel
from mitlp_opt.methods.covering.cover import Cover, Lists
from mitlp_opt.problem.rules import NO_ROWS, Room, Rules, may_swap

# The places of `Opening.tally`.
_OPEN, _UNCOVERED, _STEP, _EFFORT, _RANDOM = range(5)
_EFFORT_A_STEP = 200  # beside the pairs that it reads
_NEGLIGIBLE = 10  # temperatures below the best gain
# A group's penalty changes by these powers of e in a sweep, while it is short and while it is not.
_RISE, _FALL, _LEAST_PENALTY, _MOST_PENALTY = 0.3, -0.03, 0.5, 1000.0


class Opening(NamedTuple):
    """Some open columns, and what opening or closing any column would change."""

    columns: Lists
    rows: Lists
    weight: Floats  # by row
    times: Indices  # by row: how many open columns cover it
    owner: Indices  # by row: the XOR of those columns, which names the only one
    gain: Floats  # by column: the weight of its uncovered rows
    loss: Floats  # by column: the weight of the rows that it alone covers
    moved: Counts  # by column: the step at which it last opened or closed
    opened: Indices  # the first `tally[_OPEN]` count
    uncovered: Indices  # the first `tally[_UNCOVERED]` count
    place: Indices  # by uncovered row: where it is in `uncovered`
    tally: Counts

    @classmethod
    def of(cls, cover: Cover, weight: Floats, columns: Indices, seed: int) -> "Opening":
        size, rows = len(cover.sites), np.arange(len(weight), dtype=np.int32)
        opening = cls(
            *(cover.columns, cover.rows, weight, np.zeros_like(rows), np.zeros_like(rows)),
            *(cover.worth(weight), np.zeros(size), np.full(size, -9), np.empty(size, np.int32)),
            *(rows, rows.copy(), np.array([0, len(rows), 0, 0, seed % 2**63])),
        )
        _open_all(opening, columns)
        return opening

    @property
    def chosen(self) -> Indices:
        return self.opened[: self.tally[_OPEN]].copy()

    @property
    def effort(self) -> int:
        """About how many pairs have been read."""
        return int(self.tally[_EFFORT])


class Fairness(NamedTuple):
    """Beside an `Opening` of a cover's pieces: its open columns, and how each group stands."""

    first: Counts  # by column: its first piece
    group: Indices  # by piece
    chosen: Indices
    surplus: Floats  # by group: the weight that is covered beyond its floor
    penalty: Floats  # by group: for each unit of weight that it is short

    @classmethod
    def of(cls, cover: Cover, chosen: Indices, seed: int) -> tuple[Opening, "Fairness"]:
        assert cover.floors is not None
        pieces, (start, row) = cover.pieces, cover.pieces.columns
        opening = Opening.of(pieces, cover.weight, pieces.columns_of(chosen), seed)
        first = np.searchsorted(pieces.sites, np.arange(len(cover.sites) + 1))
        surplus = cover.floors.surplus(cover.weight * (opening.times > 0))
        group = cover.floors.group[row[start[:-1]]]
        return opening, cls(first, group, chosen.copy(), surplus, np.ones(len(surplus)))


class Limits(NamedTuple):
    """`Rules`, as kernels read them."""

    room: Room  # its `spare` is worked out at each step, and it knows no lows
    high: Floats
    xy: Floats
    too_close: float

    @classmethod
    def of(cls, rules: Rules | None) -> "Limits":
        if rules is None:
            return cls(NO_ROWS, np.empty(0), np.empty((0, 2)), 0.0)
        room = Room(rules.row, rules.use, rules.high.copy(), np.full(len(rules.high), np.inf))
        xy = np.ascontiguousarray(rules.spacing.xy, np.float64)
        return cls(room, rules.high, xy, float(rules.spacing.too_close))


@inner
def _random(it: Opening) -> float:
    """From 0 to below 1, by a linear congruential generator."""
    state = np.uint64(it.tally[_RANDOM]) * np.uint64(6364136223846793005) + np.uint64(1)
    it.tally[_RANDOM] = state
    return float(state >> np.uint64(11)) * 2.0**-53


@inner
def _add_gain(it: Opening, row: int, weight: float) -> None:
    columns = it.rows.item[it.rows.start[row] : it.rows.start[row + 1]]
    for column in columns:
        it.gain[np.uint32(column)] += weight
    it.tally[_EFFORT] += len(columns)


@inner
def _open(it: Opening, column: int) -> None:
    it.opened[it.tally[_OPEN]], it.moved[column] = column, it.tally[_STEP]
    it.tally[_OPEN] += 1
    for row in it.columns.item[it.columns.start[column] : it.columns.start[column + 1]]:
        if it.times[row] == 0:
            _add_gain(it, row, -it.weight[row])
            it.loss[column] += it.weight[row]
            it.tally[_UNCOVERED] -= 1
            last = it.uncovered[it.tally[_UNCOVERED]]
            it.uncovered[it.place[row]], it.place[last] = last, it.place[row]
        elif it.times[row] == 1:
            it.loss[it.owner[row]] -= it.weight[row]
        it.times[row] += 1
        it.owner[row] ^= column


@inner
def _close(it: Opening, slot: int) -> None:
    column = it.opened[slot]
    it.tally[_OPEN] -= 1
    it.opened[slot] = it.opened[it.tally[_OPEN]]
    it.loss[column], it.moved[column] = 0.0, it.tally[_STEP]
    it.tally[_EFFORT] += 4 * (it.columns.start[column + 1] - it.columns.start[column])
    for row in it.columns.item[it.columns.start[column] : it.columns.start[column + 1]]:
        it.times[row] -= 1
        it.owner[row] ^= column
        if it.times[row] == 0:
            _add_gain(it, row, it.weight[row])
            it.uncovered[it.tally[_UNCOVERED]], it.place[row] = row, it.tally[_UNCOVERED]
            it.tally[_UNCOVERED] += 1
        elif it.times[row] == 1:
            it.loss[it.owner[row]] += it.weight[row]


@kernel
def _open_all(it: Opening, columns: Indices) -> None:
    for column in columns:
        _open(it, int(column))


@kernel
def open_greedily(it: Opening, most: int) -> None:
    while it.tally[_OPEN] < most and it.tally[_UNCOVERED]:
        column = int(np.argmax(it.gain))
        if it.gain[column] <= 0:
            return
        _open(it, column)


@kernel
def cover_every_row(it: Opening, limits: Limits, most: int, effort: int) -> bool:
    """Look for a cover of at most `most` columns, until `it.effort` reaches `effort`.

    Each step covers a random uncovered row by the best swap. A row that is still uncovered then
    gains weight, which in time forces the search out of any local optimum. No row may be empty.
    """
    while it.tally[_OPEN] > most:
        _close(it, _least_loss(it, 0, it.tally[_OPEN], limits.room, int64(-1)))
    while it.tally[_UNCOVERED] and it.tally[_EFFORT] < effort:
        it.tally[_STEP] += 1
        it.tally[_EFFORT] += _EFFORT_A_STEP
        column, slot = _best_move(it, limits, most, _any_uncovered(it))
        if column < 0 and it.tally[_OPEN]:  # the rules or the last moves bar every swap
            slot = int(_random(it) * it.tally[_OPEN])
        if column >= 0:
            _open(it, column)
        if slot >= 0:
            _close(it, slot)
        if slot >= 0 and it.tally[_UNCOVERED]:
            row = _any_uncovered(it)
            it.weight[row] += 1
            _add_gain(it, row, np.float64(1.0))
    return bool(it.tally[_UNCOVERED] == 0)


@inner
def _any_uncovered(it: Opening) -> int:
    return it.uncovered[int(_random(it) * it.tally[_UNCOVERED])]  # type: ignore[no-any-return]


@inner
def _best_move(it: Opening, limits: Limits, most: int, row: int) -> tuple[int, int]:
    """A column of `row` to open, and the slot of one to close. Either may be -1."""
    size, room = it.tally[_OPEN], limits.room
    for number, high in enumerate(limits.high):
        room.spare[number] = high
    for column in it.opened[:size]:
        for i in range(room.row.shape[1]):
            room.spare[room.row[column, i]] -= room.use[column, i]
    best, best_column, best_slot = -np.inf, -1, -1
    for column in it.rows.item[it.rows.start[row] : it.rows.start[row + 1]]:
        if it.tally[_STEP] - it.moved[column] <= 1 + it.tally[_STEP] % 2:
            continue
        first, last = _slots_to_free(it, limits, column)
        change, slot = it.gain[column], -1
        if size == most or last >= 0 or not may_swap(room, int64(column), int64(-1)):
            _discount_shared_rows(it, column, -1.0)
            slot = _least_loss(it, first, size if last < 0 else last, room, int64(column))
            change -= it.loss[it.opened[slot]] if slot >= 0 else np.inf
            _discount_shared_rows(it, column, 1.0)
        is_older = best_column >= 0 and it.moved[column] < it.moved[best_column]
        if change > best or (change == best and is_older):
            best, best_column, best_slot = change, column, slot
    return best_column, best_slot


@inner
def _slots_to_free(it: Opening, limits: Limits, column: int) -> tuple[int, int]:
    """The range of slots whose closing lets `column` keep the spacing; (0, -1) if it does now."""
    first, last, xy = 0, -1, limits.xy
    for slot in range(it.tally[_OPEN] if limits.too_close else 0):
        other = it.opened[slot]
        square = 0.0
        for axis in range(xy.shape[1]):
            square += (xy[other, axis] - xy[column, axis]) ** 2
        if square <= limits.too_close**2:
            if last >= 0:
                return 0, 0
            first, last = slot, slot + 1
    return first, last


@inner
def _discount_shared_rows(it: Opening, column: int, sign: float) -> None:
    rows = it.columns.item[it.columns.start[column] : it.columns.start[column + 1]]
    for each in rows:
        row = np.uint32(each)
        if it.times[row] == 1:
            it.loss[np.uint32(it.owner[row])] += sign * it.weight[row]
    it.tally[_EFFORT] += 2 * len(rows) + it.tally[_OPEN]


@inner
def _least_loss(it: Opening, first: int, last: int, room: Room, joining: int) -> int:
    """Among the slots that make room for `joining`. One just filled is the last resort."""
    best, least, oldest = -1, np.inf, 0
    for slot in range(first, last):
        column = it.opened[slot]
        loss = it.loss[column] + 1e15 * (it.moved[column] == it.tally[_STEP] - 1)
        if (
            loss <= least
            and (loss < least or it.moved[column] < oldest)
            and may_swap(room, joining, int64(column))
        ):
            best, least, oldest = slot, loss, it.moved[column]
    return best


@kernel
def anneal(it: Opening, temperatures: Floats, best: Indices, to_beat: float) -> float:
    """At each temperature, close one column and draw another by the weight that it would gain.

    Gains are counted from the start of the call. Returns the greatest, or `to_beat` if that is
    more. In the first case `best` gets the columns that made it.
    """
    gained, size = 0.0, it.tally[_OPEN]
    for temperature in temperatures:
        slot = int(_random(it) * size)
        column = int(it.opened[slot])
        gained -= it.loss[column]
        _close(it, slot)
        leading = it.gain[column] - temperature * math.log(-math.log(_random(it) + 1e-300))
        # Gumbel noise turns the draw into a search for the greatest, and few come near enough.
        least = max(0.0, leading - _NEGLIGIBLE * temperature)
        current = column
        for other in range(len(it.gain)):
            if it.gain[other] > least and other != current:
                draw = it.gain[other] - temperature * math.log(-math.log(_random(it) + 1e-300))
                if draw > leading:
                    column, leading = other, draw
                    least = max(least, leading - _NEGLIGIBLE * temperature)
        gained += it.gain[column]
        _open(it, column)
        it.tally[_EFFORT] += _EFFORT_A_STEP + len(it.gain) // 2
        if gained > to_beat:
            to_beat = gained
            for slot in range(size):
                best[slot] = it.opened[slot]
    return to_beat


@kernel
def anneal_fairly(
    it: Opening, fair: Fairness, temperatures: Floats, best: Indices, to_beat: float
) -> float:
    """As `anneal`, but a shortfall has a penalty, and only columns that keep the floors count."""
    gained, (first, group, chosen, surplus, penalty) = 0.0, fair
    rise, fall = math.exp(_RISE / len(chosen)), math.exp(_FALL / len(chosen))
    for temperature in temperatures:
        slot = int(_random(it) * len(chosen))
        column = current = int(chosen[slot])
        for place in range(it.tally[_OPEN] - 1, -1, -1):
            piece = it.opened[place]
            if first[current] <= piece < first[current + 1]:
                gained -= it.loss[piece]
                surplus[group[piece]] -= it.loss[piece]
                _close(it, place)
        leading = -np.inf
        for other in range(len(first) - 1):
            worth = 0.0
            for piece in range(first[other], first[other + 1]):
                its, gain = np.uint32(group[piece]), it.gain[piece]
                worth += gain + penalty[its] * min(gain, max(0.0, -surplus[its]))
            if other == current or worth > max(0.0, leading - _NEGLIGIBLE * temperature):
                draw = worth - temperature * math.log(-math.log(_random(it) + 1e-300))
                if draw > leading:
                    column, leading = other, draw
        chosen[slot], is_fair = column, True
        for piece in range(first[column], first[column + 1]):
            gained += it.gain[piece]
            surplus[group[piece]] += it.gain[piece]
            _open(it, piece)
        for i, spare in enumerate(surplus):
            is_fair &= spare >= 0
            changed = penalty[i] * (rise if spare < 0 else fall)
            penalty[i] = min(_MOST_PENALTY, max(_LEAST_PENALTY, changed))
        it.tally[_EFFORT] += _EFFORT_A_STEP + 2 * len(group)
        if is_fair and gained > to_beat:
            to_beat = gained
            for slot in range(len(chosen)):
                best[slot] = chosen[slot]
    return to_beat
