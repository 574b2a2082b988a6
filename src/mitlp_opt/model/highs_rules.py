"""The budget and the spacing as rows of a HiGHS model."""

import math
from typing import Any

import numpy as np

from mitlp_opt.arrays import Indices
from mitlp_opt.model.rules import Rules


def add_rules(highs: Any, rules: Rules, sites: Indices, first: int = 0) -> None:
    """The columns from `first` on open `sites`."""
    if rules.budget < math.inf:
        cost, budget = rules.budget_row(sites)
        columns = first + np.arange(len(sites), dtype=np.int32)
        highs.addRow(-np.inf, budget, len(sites), columns, cost)
    if rows := len(pairs := first + rules.clashes(sites)):
        starts = np.arange(0, 2 * rows, 2, dtype=np.int32)
        limits = np.full(rows, -np.inf), np.ones(rows)
        highs.addRows(rows, *limits, 2 * rows, starts, pairs.ravel(), np.ones(2 * rows))
