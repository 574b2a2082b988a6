"""The core: a small copy of some columns, on which the prices are improved cheaply.

Each site keeps its best pairs at the current prices. Every customer then gets a lowest price and
every site a lowest threshold. While those limits hold, no omitted pair would be taken, so a bound
cannot fall merely because pairs are missing.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint32, uint64

from mitlp_opt.core.arrays import Columns, Floats, Indices
from mitlp_opt.core.control import Control
from mitlp_opt.core.jit import kernel
from mitlp_opt.methods.exact.pricing import GainBuffer, Pricer, Subproblem, select

_EXTRA_PAIRS = 8


class Core(NamedTuple):
    subproblem: Subproblem  # with each site's lowest threshold moved from its values into its bonus
    shift: Floats  # that threshold
    lowest_price: Floats


class Cores:
    def __init__(self, pricer: Pricer, control: Control) -> None:
        self._pricer = pricer
        self._control = control
        self._depth = np.full(len(pricer.capacity), np.inf)

    def make(self, sites: Indices, price: Floats, breadth: float) -> Core:
        """Each site keeps `breadth` times as many pairs as it takes at `price`, plus a few."""
        subproblem = self._pricer.subproblem

        def trim(chunk: Indices) -> tuple[Columns, Floats, Floats]:
            room = int((subproblem.columns.end[chunk] - subproblem.columns.start[chunk]).sum()) + 1
            start, end = np.empty((2, len(chunk)), np.int64)
            out = Columns(start, end, np.empty(room, np.int32), np.empty(room))
            shift, lowest = np.empty(len(chunk)), np.full(len(price), -np.inf)
            buffer = self._pricer.buffer()
            _trim(subproblem, price, chunk, breadth, self._depth, buffer, out, shift, lowest)
            kept = out.customer[: end[-1]].copy(), out.value[: end[-1]].copy()
            return Columns(start, end, *kept), shift, lowest

        pieces, shifts, lowest_price = [], [], np.full(len(price), -np.inf)
        for piece, shift, lowest in self._control.map(trim, self._pricer.chunks(sites)):
            pieces.append(piece)
            shifts.append(shift)
            np.maximum(lowest_price, lowest, out=lowest_price)
        shift, capacity = np.concatenate(shifts), subproblem.capacity[sites]
        bonus, threshold = (
            subproblem.bonus[sites] + capacity * shift,
            subproblem.threshold[sites] - shift,
        )
        small = Subproblem(Columns.joined(pieces), capacity, bonus, threshold, subproblem.counts)
        return Core(small, shift, np.minimum(lowest_price, price))


@kernel
def _trim(
    subproblem: Subproblem,
    price: Floats,
    sites: Indices,
    breadth: float,
    depth: Floats,
    buffer: GainBuffer,
    out: Columns,
    shift: Floats,
    lowest_price: Floats,
) -> None:
    """`depth` is how far below its threshold each site was last cut: a guess for this time."""
    columns, (gain, weight) = subproblem.columns, buffer
    end = 0
    for i, site in enumerate(sites):
        customers = columns.customer[columns.start[site] : columns.end[site]]
        values = columns.value[columns.start[site] : columns.end[site]]
        threshold, cut = subproblem.threshold[site], -np.inf
        for bottom in (threshold - 1.5 * depth[site], -np.inf):
            size, taken, least = uint64(0), 0, 0.0
            for pair in range(len(values)):
                net = values[pair] - price[uint32(customers[pair])]
                gain[size] = net
                size += uint64(net >= bottom)
                taken += net >= threshold
            wanted, found = int64(breadth * (taken + _EXTRA_PAIRS)), int64(size)
            if wanted < found:
                for pair in range(found):
                    least = min(least, gain[pair])
                for pair in range(found):
                    gain[pair], weight[pair] = gain[pair] - least, 1  # `select` ignores losses
                guess = max(0.0, threshold - depth[site] - least)
                cut = select(buffer, found, wanted, guess)[1] + least
                cut -= 1e-12 * (abs(least) + abs(cut))
                break
            if wanted >= len(values):
                break
        depth[site] = threshold - cut

        # The threshold may fall half way to the cut. The other half is left for prices to fall.
        shift[i] = least_threshold = max(0.0, (threshold + cut) / 2)
        out.start[i] = end
        for pair in range(len(values)):
            customer, value = uint32(customers[pair]), values[pair] - least_threshold
            keep = values[pair] - price[customer] >= cut
            out.customer[end], out.value[end] = customer, value
            end += keep
            lowest_price[customer] = max(lowest_price[customer], -np.inf if keep else value)
        out.end[i] = end
