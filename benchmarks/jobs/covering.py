"""The peers on `center`, `coverage` and `fewest`. Figures are traced as if they were maximised."""

from pathlib import Path

import highspy
import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from benchmarks.jobs.arrays import Arrays
from benchmarks.jobs.peers import traced_highs
from benchmarks.jobs.plain_mip import run_highs


def distances(path) -> np.ndarray:
    """Between the points of a TSPLIB file, in straight lines and not rounded."""
    words = Path(path).read_text().split("NODE_COORD_SECTION")[1].replace("EOF", "").split()
    points = np.array(words, float).reshape(-1, 3)[:, 1:]
    return cdist(points, points)


def centers_on_spopt(log, paths):
    from spopt.locate import PCenter

    answers, latest = {}, {}

    def trace(objective, bound):
        latest.update(objective=objective, bound=bound)

    for name, path in paths.items():
        problem = Arrays.load(path)
        model = PCenter.from_cost_matrix(-problem.values.T, problem.k)
        model.solve(traced_highs(1e-6, log.threads, trace), results=False)
        answers[name] = dict(latest)
        log.note(answers=answers)


def on_spopt(log, path, within, k=None):
    from spopt.locate import LSCP, MCLP

    travel = distances(path)
    if k is None:
        model = LSCP.from_cost_matrix(travel, within)
    else:
        model = MCLP.from_cost_matrix(travel, np.ones(len(travel)), within, k)
    model.solve(traced_highs(1e-6, log.threads, log.trace), results=False)


def on_highs(log, path, within, k=None):
    """Set covering, or with `k` maximal covering, built straight from a sparse matrix."""
    reach = sparse.csr_array(distances(path) <= within).astype(float)
    size, cost = reach.shape[0], np.ones(reach.shape[0])
    if k is not None:
        reach = sparse.hstack([reach, -sparse.eye_array(size)], format="csr")
        cost = np.repeat([0.0, -1.0], size)
    highs, sites = highspy.Highs(), np.arange(size, dtype=np.int32)
    for name, value in {"output_flag": False, "threads": log.threads, "mip_rel_gap": 1e-6}.items():
        highs.setOptionValue(name, value)
    highs.addVars(len(cost), np.zeros(len(cost)), np.ones(len(cost)))
    highs.changeColsCost(len(cost), np.arange(len(cost), dtype=np.int32), cost)
    highs.changeColsIntegrality(size, sites, np.full(size, highspy.HighsVarType.kInteger))
    limits = np.full(size, float(k is None)), np.full(size, np.inf)
    highs.addRows(size, *limits, reach.nnz, reach.indptr[:-1], reach.indices, reach.data)
    if k is not None:
        highs.addRow(k, k, size, sites, np.ones(size))
    run_highs(highs, log.trace)
