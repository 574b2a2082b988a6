import re
from pathlib import Path

import pytest

import mitlp_opt as mo

FOLDER = Path(__file__).parents[3] / "instances"


@pytest.mark.parametrize("method", ["local-search", "kmedoids", "forest", "forest-exact"])
def test_a_shrunk_case_loses_what_it_says_against_a_twice_proved_optimum(method):
    path = FOLDER / f"worst-{method}.json"
    instance = mo.load(path)
    assert instance.data.synthetic and path.stat().st_size < 60_000
    exact, mip = mo.solve(instance), mo.solve(instance, method="mip")
    assert (exact.status, mip.status) == ("optimal", "optimal")
    assert exact.objective == pytest.approx(mip.objective)
    found = mo.solve(instance, method=method).objective
    stated = re.search(r"scores (\S+) where the optimum is (\S+)\.", path.read_text())
    assert (found, exact.objective) == pytest.approx(tuple(map(float, stated.groups())), abs=1e-4)
    assert exact.objective - found > 0.005 * abs(exact.objective)
