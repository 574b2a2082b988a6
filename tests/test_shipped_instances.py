from pathlib import Path

import pytest

import mitlp_opt as mo

FOLDER = Path(__file__).parents[1] / "instances"
HEURISTICS = ("kmedoids", "forest", "forest-exact")
# The gaps of HEURISTICS in percent, as docs/generator.md gives them.
LOSSES = {
    "crowded-town": (11.3, 32.7, 27.4),
    "roomy-town": (16.6, 24.5, 24.5),
    "catchments": (12.8, 14.5, 14.5),
}


@pytest.mark.parametrize("name", LOSSES)
def test_the_papers_methods_lose_against_a_twice_proved_optimum(name):
    instance = mo.load(FOLDER / f"{name}.json")
    exact, mip = mo.solve(instance), mo.solve(instance, method="mip")
    assert (exact.status, mip.status) == ("optimal", "optimal")
    assert exact.objective == pytest.approx(mip.objective)
    found = [mo.solve(instance, method=method).objective for method in HEURISTICS]
    losses = [100 * (1 - objective / exact.objective) for objective in found]
    assert losses == pytest.approx(LOSSES[name], abs=0.05)


@pytest.mark.parametrize("name", LOSSES)
def test_an_example_is_small_and_labelled_synthetic(name):
    path = FOLDER / f"{name}.json"
    assert path.stat().st_size < 60_000
    assert mo.load(path).data.synthetic
    assert mo.load(path).warnings == ()
