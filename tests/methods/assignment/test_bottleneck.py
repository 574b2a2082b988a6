import numpy as np
import pytest

from mitlp_opt.core.arrays import Columns
from mitlp_opt.core.control import Control
from mitlp_opt.methods.assignment.bottleneck import solve_bottleneck
from tests.support.goals import Question


@pytest.mark.parametrize("seed", range(30))
def test_the_bottleneck_agrees_with_a_linear_program_at_each_travel(seed):
    random = np.random.default_rng(seed)
    travel = random.integers(0, 9, (4, 9)).astype(float)
    travel[random.random(travel.shape) < 0.2] = np.inf
    counts, capacity = random.integers(1, 4, 9), random.integers(0, 13, 4)
    site, customer = np.nonzero(travel < np.inf)
    lengths = np.bincount(site, minlength=4)
    columns = Columns.packed(lengths, customer.astype(np.int32), -travel[site, customer])
    rows = solve_bottleneck(columns, capacity, counts, Control())
    question = Question(travel, counts, capacity, list("abcd"), None, None, {"goal": "center"})
    worst = question.answer(range(4), shortest=False).objective
    if worst is None:
        assert rows is None
        return
    assert travel[rows.site, rows.customer].max() == worst
    assert (np.bincount(rows.customer, rows.amount) == counts).all()
    assert (np.bincount(rows.site, rows.amount, 4) <= capacity).all()
