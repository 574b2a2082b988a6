"""A cover whose well covered rows are granted has the optimum of the plain MIP."""

import numpy as np
import pytest

import mitlp_opt as mo
from mitlp_opt.methods.covering import max_cover


@pytest.mark.seeds(range(3))
def test_the_bound_from_scarce_rows_holds_for_all_rows(seed, monkeypatch):
    random = np.random.default_rng(seed)
    is_near = random.random((16, 200)) < random.choice([0.1, 0.2, 0.8], 200)
    counts = random.integers(1, 4, 200)
    instance = mo.Instance.from_travel(np.where(is_near, 1, 9), counts=counts)
    query = {"goal": "coverage", "within": 2, "k": 4, "threads": 1}
    best, relaxed = mo.solve(instance, method="mip", **query).objective, []
    solve_program = max_cover.solve_program

    def watched(program, *others):
        relaxed.append(program.start is not None)
        return solve_program(program, *others)

    changes = {"_MANY_PAIRS": 0, "_SCARCE_SHARE": 1, "_SWEEPS_IF_SCARCE": 1, "_FEW_PAIRS": 0}
    for name, value in (changes | {"solve_program": watched}).items():
        monkeypatch.setattr(max_cover, name, value)
    result = mo.solve(instance, **query)
    assert (result.objective, result.bound) == (best, best)
    assert relaxed[0]
