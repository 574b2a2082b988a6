"""A source that keeps what it has made, for the next solve of the same city."""

import threading

import numpy as np

from mitlp_opt.arrays import Columns, Counts, Floats, Indices
from mitlp_opt.model.problem import ColumnSource, Outline
from mitlp_opt.model.store import PAIR_BYTES
from mitlp_opt.runtime.control import Control
from mitlp_opt.runtime.memory import available_bytes

_MOST_KEPT_PAIRS = 50_000_000
_PAIRS_A_SITE = 32  # what the Python objects around a kept column weigh


class RememberingSource:
    def __init__(self, source: ColumnSource) -> None:
        self.scale, self.reward, self.floor = source.scale, source.reward, source.floor
        self.outline, self.sites_near = source.outline, source.sites_near
        self._source = source
        self._short: tuple[Counts, Outline] | None = None
        self._kept: dict[int, tuple[Indices, Floats]] = {}
        self._room = min(_MOST_KEPT_PAIRS, available_bytes() // (8 * PAIR_BYTES))
        self._lock = threading.Lock()

    def short_outline(self, most: Counts, control: Control) -> Outline:
        if self._short is None or not np.array_equal(self._short[0], most):
            self._short = most, self._source.short_outline(most, control)
        return self._short[1]

    def utilities(self, sites: Indices) -> Columns:
        wanted = sites.tolist()
        missing = [site for site in wanted if site not in self._kept]
        made = self._source.utilities(np.array(missing, np.int32))
        fresh = {site: made.column(i) for i, site in enumerate(missing)}
        with self._lock:
            if self._room > 0:  # the first columns asked for are those of the best sites
                self._room -= len(made.value) + _PAIRS_A_SITE * len(missing)
                self._kept.update(fresh)
        columns = [fresh[site] if site in fresh else self._kept[site] for site in wanted]
        return Columns.packed(
            np.array([len(value) for _, value in columns], np.int64),
            np.concatenate([made.customer[:0], *(customer for customer, _ in columns)]),
            np.concatenate([made.value[:0], *(value for _, value in columns)]),
        )
