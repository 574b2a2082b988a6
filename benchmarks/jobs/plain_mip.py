"""The plain strong MIP on HiGHS, SCIP and CBC.

It is built once from arrays, in HiGHS, which writes it as MPS for the other two. No solver
pays for a modelling layer. Each minimises minus the objective and calls `trace` as it goes.
"""

import os
import pty
import re
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import highspy
import numpy as np

from benchmarks.jobs.arrays import Arrays


def build(problem: Arrays) -> highspy.Highs:
    """Columns: a binary for each site, then the share of each pair's customer served there."""
    values, capacity, bonus, counts, k, exactly_k, serve_all = problem
    sites, customers = values.shape
    site, customer = np.nonzero(~np.isnan(values) if serve_all else values > 0)
    pairs = len(site)
    share, every_site = sites + np.arange(pairs), np.arange(sites)
    limited = capacity < np.bincount(site, counts[customer], sites)
    first_capacity = 1 + customers + pairs
    capacity_row = first_capacity + np.cumsum(limited) - 1
    link_row, loaded = 1 + customers + np.arange(pairs), limited[site]
    entries = [  # rows, columns, coefficients
        (0, every_site, 1),
        (1 + customer, share, 1),
        (link_row, share, 1),
        (link_row, site, -1),
        (capacity_row[site[loaded]], share[loaded], counts[customer[loaded]]),
        (capacity_row[limited], every_site[limited], -capacity[limited]),
    ]
    blocks = [np.broadcast_arrays(*entry) for entry in entries]
    row, column, coefficient = (np.concatenate(part) for part in zip(*blocks, strict=True))
    rows, columns = first_capacity + int(limited.sum()), sites + pairs
    lower, upper = np.full(rows, -np.inf), np.zeros(rows)
    upper[0], upper[1 : 1 + customers] = k, 1
    if exactly_k:
        lower[0] = k
    if serve_all:
        lower[1 : 1 + customers] = 1
    order = np.argsort(column, kind="stable")
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    status = highs.passModel(
        *(columns, rows, len(row), highspy.MatrixFormat.kColwise, highspy.ObjSense.kMinimize, 0),
        -np.concatenate([bonus, values[site, customer] * counts[customer]]),
        *(np.zeros(columns), np.ones(columns), lower, upper),
        np.searchsorted(column[order], np.arange(columns)).astype(np.int32),
        row[order].astype(np.int32),
        coefficient[order].astype(float),
        (np.arange(columns) < sites).astype(np.int32),
    )
    if status == highspy.HighsStatus.kError:
        raise RuntimeError("HiGHS refused the model")
    return highs


def run_on_one_thread(highs: highspy.Highs, time_limit: float) -> tuple[float | None, ...]:
    """The objective and the bound, where it has them."""
    options = {"threads": 1, "mip_rel_gap": 1e-6, "time_limit": float(time_limit)}
    for option, value in options.items():
        highs.setOptionValue(option, value)
    highs.run()
    info = highs.getInfo()
    found = -info.objective_function_value, -info.mip_dual_bound
    return tuple(it if np.isfinite(it) else None for it in found)


def run_highs(highs: highspy.Highs, trace) -> None:
    def follow(event):
        trace(-event.data_out.mip_primal_bound, -event.data_out.mip_dual_bound)

    highs.cbMipInterrupt.subscribe(follow)
    highs.cbMipImprovingSolution.subscribe(follow)
    highs.run()
    if highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
        raise RuntimeError(f"HiGHS ended with {highs.getModelStatus()}")
    trace(-highs.getInfo().objective_function_value, -highs.getInfo().mip_dual_bound)


def on_highs(problem: Arrays, gap: float, threads: int, trace) -> None:
    highs = build(problem)
    highs.setOptionValue("mip_rel_gap", gap)
    highs.setOptionValue("threads", threads)
    run_highs(highs, trace)


def on_scip(problem: Arrays, gap: float, threads: int, trace) -> None:
    with _as_mps(problem) as path:
        model = read_into_scip(path, gap, threads)
    run_scip(model, trace)


def read_into_scip(path: str, gap: float, threads: int):
    import pyscipopt

    model = pyscipopt.Model()
    model.hideOutput()
    model.readProblem(path)
    model.setParam("limits/gap", gap)
    model.setParam("lp/threads", threads)
    return model


def run_scip(model, trace) -> None:
    import pyscipopt

    def follow(model, _=None):
        # While a new plan is being announced, the primal bound is still the old one.
        best = model.getSolObjVal(model.getBestSol()) if model.getNSols() else np.inf
        trace(-best, -model.getDualbound())

    events = pyscipopt.SCIP_EVENTTYPE
    model.attachEventHandlerCallback(follow, [events.BESTSOLFOUND, events.DUALBOUNDIMPROVED])
    model.optimize()
    follow(model)


_NUMBER = r"(-?[\d.]+(?:e[-+]?\d+)?)"
_CBC_PLAN = re.compile(
    rf"(?:Integer solution of|Solution found of|Relaxing continuous gives|^Objective value:)"
    rf"\s+{_NUMBER}"
)
_CBC_BOUND = re.compile(
    rf"(?:^Continuous objective value is|best possible|objective from \S+ to)\s+{_NUMBER}"
)


def on_cbc(problem: Arrays, gap: float, threads: int, trace) -> None:
    """The CBC program that PuLP ships. Its log is read through a terminal, which is unbuffered."""
    import pulp

    objective = bound = None
    is_solved = False
    with _as_mps(problem) as path:
        reader, writer = pty.openpty()
        options = ["-ratioGap", str(gap), "-threads", str(threads), "-solve"]
        command = [pulp.PULP_CBC_CMD.pulp_cbc_path, path, *options]
        with subprocess.Popen(command, stdout=writer), os.fdopen(reader) as log:
            os.close(writer)
            with suppress(OSError):  # how Linux reports the end of a terminal's output
                for line in log:
                    is_solved |= line.startswith("Result - Optimal solution found")
                    if found := _CBC_PLAN.search(line):
                        objective = -float(found[1])
                    if found := _CBC_BOUND.search(line):
                        bound = -float(found[1])
                    trace(objective, bound)
    if not is_solved:
        raise RuntimeError("CBC ended without a proof")
    # CBC prints no final bound; all it has proved is the gap that it was asked for.
    trace(objective, objective + 0.999 * gap * abs(objective))


@contextmanager
def _as_mps(problem: Arrays):
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "model.mps"))
        build(problem).writeModel(path)
        yield path
