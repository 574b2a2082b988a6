"""The pulls that a search holds, each as a multiple of all that competes with it.

With s the sum of the open sites' multiples, a row gives us its weight times f(s) = s / (1 + s).
The table never understates a plan, so its bounds hold for the true customers:

- Where all pairs would be too many, a row is several near customers, with the mean of their
  multiples. Since f is concave, that can only raise their share.
- Rows lie in blocks, and a site leaves out those in which it wins next to nothing. Since f is
  subadditive, counting all that it could win there, as its `rest`, can only raise a plan.
"""

import math
from typing import NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, offsets, where
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.jit import inner, kernel, summing
from mitlp_opt.problem.market import NO_PULL, market_of, part, pulls_of, ratios, site_chunks
from mitlp_opt.problem.problem import Problem
from mitlp_opt.problem.spacing import point_tree

MOST_CELLS = 160_000_000  # 1.3 GB
_BLOCK = 32  # rows
_FEW_CELLS = 200_000  # so few are not worth ordering
_CELLS_A_TASK = 1_000_000
_SAMPLED_SITES = 16
_NEGLIGIBLE = 1e-15  # of what a site wins alone


class Blocks(NamedTuple):
    """Site j has the entries `first[j]:last[j]`. Entry e fills the rows of the block `block[e]`."""

    first: Counts
    last: Counts
    block: Indices
    multiple: Floats  # of entry e, from `e * _BLOCK` on


class Rest(NamedTuple):
    """By row, beside some open sites: what is still to be won, and the factor on a multiple."""

    weight: Floats
    factor: Floats
    held: Floats  # the sum of their multiples
    bonus: float  # and of their rests

    @property
    def value(self) -> float:
        return float(self.weight @ self.held) + self.bonus


class Table:
    """Our `fixed` facilities are divided out, so a plan's value is what it adds to theirs."""

    def __init__(self, problem: Problem, control: Control) -> None:
        fixed, self._problem, self._market = problem.fixed, problem, market_of(problem)
        self.fixed = fixed
        rivalry, size = self._market.rivalry, len(fixed)
        ours = pulls_of(problem, self._market.ours(where(fixed)), control).total
        self._against = np.logaddexp(ours, rivalry)
        self.base = float(problem.counts @ part(ours, self._against))
        self._open_to_us = problem.counts * np.where(
            ours > NO_PULL, part(rivalry, self._against), 1
        )
        self._against[self._against == NO_PULL] = -1e300  # any pull wins them, and none does not
        cells = self._arrange(where(problem.allowed & ~fixed), control)
        self.is_exact = self.detail == 1
        self.seconds = 0.0  # spent on loading
        self.is_held, self.rest = np.zeros(size, np.bool_), np.zeros(size)
        self.strongest = np.zeros(len(self.weight))  # by row, the greatest multiple
        self.effort = self._entries = 0
        # Pages that are never written cost no memory.
        room = min(len(self.weight) * size, 2 * (cells + MOST_CELLS)) // _BLOCK
        first, last = np.zeros((2, size), np.int64)
        self._blocks = Blocks(first, last, np.empty(room, np.int32), np.empty(room * _BLOCK))

    @classmethod
    def of(cls, problem: Problem, control: Control) -> "Table":
        """The solves of a what-if share one."""
        kept = market_of(problem).kept
        table: Table | None = kept.get("table")
        if table is None or not table._covers(problem):
            kept.clear()
            table = kept["table"] = cls(problem, control)
        return table

    @property
    def detail(self) -> float:
        """The rows that there are for each customer."""
        return (int(self._row.max(initial=0)) + 1) / max(1, len(self._row))

    def load(self, sites: Indices, control: Control) -> None:
        """If it is stopped, the first of them are held."""
        chunks = site_chunks(sites[~self.is_held[sites]], len(self._row))
        first, last, block, multiple = self._blocks
        began = control.seconds - self.seconds
        found = control.map(self._measured, chunks, "measuring travel")
        for chunk, (new, rest) in zip(chunks, found, strict=True):
            control.check()
            begin, end = self._entries, self._entries + len(new.block)
            if end > len(block):  # the sample was misleading
                rest, self.is_exact = np.full(len(chunk), self.weight.sum()), False
            else:
                first[chunk], last[chunk] = begin + new.first, begin + new.last
                block[begin:end], multiple[begin * _BLOCK : end * _BLOCK] = new.block, new.multiple
                _keep_strongest(new, self.strongest)
                self._entries = end
            self.rest[chunk], self.is_held[chunk] = rest, True
            self.seconds = control.seconds - began

    def cells(self, sites: Indices) -> int:
        return _BLOCK * int((self._blocks.last[sites] - self._blocks.first[sites]).sum())

    def beside(self, opened: Indices, earlier: Rest | None = None) -> Rest:
        held = self.sums(opened, np.ones(len(opened)), np.full(len(self.weight), np.inf))
        bonus = float(self.rest[opened].sum())
        if earlier is not None:
            held, bonus = held + earlier.held, bonus + earlier.bonus
        return Rest(self.weight / (1 + held), 1 / (1 + held), held, bonus)

    def sums(self, sites: Indices, share: Floats, level: Floats) -> Floats:
        """By row, of the sites' multiples, each cut off at the row's `level`, times their share."""
        sums = np.zeros(len(level))
        self.effort += _add_up(self._blocks, sites, share, level, sums)
        return sums

    def worths(
        self, sites: Indices, rest: Rest, root: Floats, control: Control
    ) -> tuple[Floats, Floats]:
        """What each site gains over the multipliers `root` squared, and how quickly that falls
        as it opens. With multipliers of 0, the first is just what it would add."""
        worth, bend = self.rest[sites], np.zeros(len(sites))

        def fill(at: slice) -> int:
            return _gains(self._blocks, sites[at], *rest[:2], root, worth[at], bend[at])

        control.check()
        if len(sites) * len(root) <= _CELLS_A_TASK:
            self.effort += fill(slice(None))
        else:
            size = 1 + len(sites) * _CELLS_A_TASK // max(1, self.cells(sites))
            self.effort += sum(control.map(fill, spans(len(sites), size)))
        return worth, bend

    def passing_worths(self, sites: Indices, rest: Rest, root: Floats, control: Control) -> Floats:
        """The first of `worths`, for sites that are measured but not held."""

        def price(chunk: Indices) -> Floats:
            (blocks, worth), each = self._measured(chunk), np.arange(len(chunk), dtype=np.int32)
            _gains(blocks, each, *rest[:2], root, worth, np.zeros(len(chunk)))
            return worth

        chunks = site_chunks(sites, len(self._row))
        return np.concatenate([np.empty(0), *control.map(price, chunks, "bounding")])

    def _measured(self, sites: Indices) -> tuple[Blocks, Floats]:
        return self._packed(self._multiples(sites))

    def _covers(self, other: Problem) -> bool:
        return not ((self.fixed & ~other.fixed) | (other.allowed & ~self._problem.allowed)).any()

    def _arrange(self, sites: Indices, control: Control) -> int:
        """Give the customers their rows. Returns about how many cells the sites will fill."""
        customers = len(self._against)
        self._use_rows(np.arange(customers, dtype=np.int32))
        if customers * len(sites) <= min(_FEW_CELLS, MOST_CELLS):
            return customers * len(sites)
        if (place := self._market.place) is None:
            best = pulls_of(self._problem, sites, control)
            place = np.column_stack([best.site, np.arctan(best.first) / 4])
        sample = sites[:: 1 + len(sites) // _SAMPLED_SITES]
        chunks = site_chunks(sample, customers)
        columns, together = Columns.joined([*control.map(self._multiples, chunks)]), 1
        while True:
            self._use_rows(_near_together(place, together))
            cells = len(self._packed(columns)[0].multiple) * len(sites) // len(sample)
            if cells <= MOST_CELLS or len(self.weight) == _BLOCK or together > customers:
                return cells
            together = math.ceil(1.3 * together * cells / MOST_CELLS)
            control.check()

    def _use_rows(self, row: Indices) -> None:
        rows = (int(row.max(initial=0)) // _BLOCK + 1) * _BLOCK
        self._row, self.weight = row, np.bincount(row, self._open_to_us, rows).astype(np.float64)
        self._part = self._open_to_us / np.where(self.weight > 0, self.weight, 1)[row]

    def _multiples(self, sites: Indices) -> Columns:
        return ratios(self._problem.source.values(sites), self._market.lift[sites], self._against)

    def _packed(self, columns: Columns) -> tuple[Blocks, Floats]:
        sites, blocks = len(columns.start), len(self.weight) // _BLOCK
        room = min(sites * blocks, len(columns.value))
        first, last = np.empty((2, sites), np.int64)
        out = Blocks(first, last, np.empty(room, np.int32), np.empty(room * _BLOCK))
        rest, scratch = np.zeros(sites), (np.zeros(len(self.weight)), np.full(blocks, -1.0))
        size = _pack(columns, self._row, self._part, self.weight, *scratch, out, rest)
        return Blocks(first, last, out.block[:size], out.multiple[: size * _BLOCK]), rest


def _near_together(place: Floats, most: int) -> Indices:
    """By customer, their leaf in a k-d tree. Leaves with close numbers are near."""
    tree, row = point_tree(place, most if most > 1 else 8), np.empty(len(place))
    sizes, nodes = [], [tree.tree] if most > 1 else []
    while nodes:
        if (node := nodes.pop()).lesser is None:
            sizes.append(node.children)
        else:
            nodes += node.greater, node.lesser
    first = offsets(np.array(sizes)) if sizes else np.arange(len(place) + 1)
    row[tree.indices] = np.repeat(np.arange(len(first) - 1), np.diff(first))
    return row.astype(np.int32)


@kernel
def _pack(
    columns: Columns,
    row: Indices,
    share: Floats,
    weight: Floats,
    column: Floats,
    worth: Floats,
    out: Blocks,
    rest: Floats,
) -> int:
    """`column` comes and is left as zeros, and `worth`, by block, as -1. Returns the entries."""
    size = 0
    for site in range(len(rest)):
        for pair in range(columns.start[site], columns.end[site]):
            who = np.uint32(columns.customer[pair])
            at = np.uint32(row[who])
            column[at] += share[who] * columns.value[pair]
            worth[at // _BLOCK] = 0.0
        total = 0.0
        for block in range(len(worth)):
            for i in range(block * _BLOCK, (block + 1) * _BLOCK if worth[block] >= 0 else 0):
                worth[block] += weight[i] * min(column[i], 1.0)
            total += max(worth[block], 0.0)
        out.first[site] = size
        for block in range(len(worth)):
            if worth[block] < 0:
                continue
            for i in range(_BLOCK):
                out.multiple[size * _BLOCK + i] = column[block * _BLOCK + i]
                column[block * _BLOCK + i] = 0.0
            if worth[block] > _NEGLIGIBLE * total:
                out.block[size] = block
                size += 1
            else:
                rest[site] += worth[block]
            worth[block] = -1.0
        out.last[site] = size
    return size


@kernel
def _keep_strongest(blocks: Blocks, strongest: Floats) -> None:
    for entry, block in enumerate(blocks.block):
        for i in range(_BLOCK):
            at = block * _BLOCK + i
            strongest[at] = max(strongest[at], blocks.multiple[entry * _BLOCK + i])


@inner
def _run(blocks: Blocks, entry: int, last: int) -> tuple[int, slice, Floats]:
    """The entries from this one on whose blocks follow each other: their end, rows and cells."""
    end, block = entry + 1, blocks.block[entry]
    while end < last and blocks.block[end] == block + end - entry:
        end += 1
    rows = slice(block * _BLOCK, (block + end - entry) * _BLOCK)
    return end, rows, blocks.multiple[entry * _BLOCK : end * _BLOCK]


@kernel
def _add_up(blocks: Blocks, sites: Indices, share: Floats, level: Floats, sums: Floats) -> int:
    cells = 0
    for i, site in enumerate(sites):
        entry = blocks.first[site]
        while share[i] and entry < blocks.last[site]:
            entry, rows, multiple = _run(blocks, entry, blocks.last[site])
            _add_run(multiple, share[i], level[rows.start : rows.stop], sums[rows.start :])
            cells += len(multiple)
    return cells


@summing
def _add_run(multiple: Floats, share: float, level: Floats, sums: Floats) -> None:
    for i in range(len(multiple)):
        sums[i] += share * (multiple[i] if multiple[i] < level[i] else level[i])


@kernel
def _gains(
    blocks: Blocks,
    sites: Indices,
    weight: Floats,
    factor: Floats,
    root: Floats,
    worth: Floats,
    bend: Floats,
) -> int:
    cells = 0
    for i, site in enumerate(sites):
        entry = blocks.first[site]
        while entry < blocks.last[site]:
            entry, rows, multiple = _run(blocks, entry, blocks.last[site])
            at = rows.start
            gain, fall = _gain_of_run(multiple, weight[at:], factor[at:], root[at:])
            worth[i] += gain
            bend[i] += fall
            cells += len(multiple)
    return cells


@summing
def _gain_of_run(
    multiple: Floats, weight: Floats, factor: Floats, root: Floats
) -> tuple[float, float]:
    gain = fall = 0.0
    for i in range(len(multiple)):
        v, r = multiple[i] * factor[i], root[i]
        share, slope = v / (1 + v), (1 - r) * (1 - r) * v
        is_weak = share < r
        gain += weight[i] * (slope if is_weak else share - r * r)
        fall += weight[i] * r * (slope if is_weak else r - r * r)
    return gain, 2 * fall
