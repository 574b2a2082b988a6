"""The budget and the spacing as rows of a PuLP model.

The worker process imports this, so it must not import the compiled kernels.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mitlp_opt.arrays import Floats, Indices

NO_COST: Floats = np.empty(0)
NO_CLASHES: Indices = np.empty((0, 2), np.int32)


def add_rule_rows(
    model: Any, opens: Mapping[int, Any], cost: Floats, budget: float, clashes: Indices
) -> None:
    """`opens` gives each site's variable, and `cost` follows its order or is empty."""
    import pulp

    def add_row(name: str, terms: list[tuple[Any, float]], limit: float) -> None:
        row = pulp.LpAffineExpression(terms)
        model.addConstraint(pulp.LpConstraint(row, pulp.LpConstraintLE, name, limit))

    if cost.any():
        add_row("budget", list(zip(opens.values(), cost.tolist(), strict=True)), budget)
    for first, second in clashes.tolist():
        add_row(f"spacing_{first}_{second}", [(opens[first], 1), (opens[second], 1)], 1)
