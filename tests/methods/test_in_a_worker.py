"""Every method gives the same answer in a worker process, on every kind of demand."""

from functools import partial

import numpy as np
import pytest

import mitlp_opt as mo
from mitlp_opt.core.workers import Worker, tell_parent
from mitlp_opt.methods.mip import method as mip
from mitlp_opt.methods.registry import BAY_METHODS, METHODS
from tests.support.crowded import crowded_town

_NUMBERS = np.random.default_rng(0).integers(1, 20, (6, 12))
_XY = np.column_stack([100.0 * np.arange(6), np.zeros(6)])
_COVERAGE = {"goal": "coverage", "within": 150}
_town = partial(crowded_town, customers=30, candidates=6, side=6)
KINDS = {
    "values": (partial(mo.Instance.from_matrix, _NUMBERS, capacity=4, xy=_XY), {}),
    "matrix": (partial(mo.Instance.from_travel, _NUMBERS, xy=_XY), _COVERAGE | {"within": 5}),
    "points": (partial(_town, "points", capacity=9), _COVERAGE),
    "trips": (partial(_town, "trips", capacity=9), {}),
    "dates": (partial(_town, "dates", capacity=4), _COVERAGE),
    "bays on points": (partial(_town, "points", bays=1), _COVERAGE),
    "bays on trips": (partial(_town, "trips", bays=1, capacity=30), {}),
}


def answer(kind, method):
    make, query = KINDS[kind]
    try:
        return mo.solve(make(), 2, method=method, threads=1, **query).objective
    except mo.InputError as refusal:
        return str(refusal)


@pytest.fixture(scope="module")
def worker():
    with Worker() as shared:
        yield shared


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", METHODS | BAY_METHODS)
def test_a_method_runs_in_a_worker(method, kind, worker):
    expected = answer(kind, method)
    assert worker.call(partial(answer, kind, method)) == expected
    needs_trips = method == "netclus-clustered" and not kind.endswith("trips")
    assert needs_trips or expected > 0


@pytest.mark.parametrize("kind", KINDS)
def test_mip_can_send_its_model_to_a_worker(kind, worker, monkeypatch):
    """A model of over 1,000 pairs goes there. These are made to, and share one worker."""
    sent = []

    def supervise(solve, is_small, deadline, control, tell):
        sent.append(worker.call(partial(solve, tell_parent, bool), tell))

    monkeypatch.setattr(mip, "supervise", supervise)
    assert answer(kind, "mip") == pytest.approx(answer(kind, "exact"))
    assert sent


def test_mip_and_gap_solve_a_large_model_with_bays_on_roads():
    town = crowded_town("points", customers=130, candidates=8, side=4, bays=1)
    query = {"goal": "coverage", "within": 1000}
    result = mo.solve(town, 1, method="mip", **query)
    assert result.status == "optimal"
    rows = mo.gap(town, 1, methods=["mip"], **query).rows
    assert rows["objective"].tolist() == [result.objective] * len(rows)
