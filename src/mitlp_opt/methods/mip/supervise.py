"""Holding a solver to the time limit and to Ctrl-C, which solvers ignore during presolve."""

import os
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

from mitlp_opt.core.control import POLL_SECONDS, Control
from mitlp_opt.core.workers import Worker, tell_parent
from mitlp_opt.methods.mip.backends import HIGHS, AnyFormulation, Finding, SolverJob, run_solver
from mitlp_opt.methods.mip.formulation import Formulation

STAGE = "solving the MIP"
_MOST_PAIRS_IN_PROCESS = 1000  # so few that starting a process would take longer than solving
_GRACE_SECONDS = 0.8


class SolverFailed(Exception):
    """The solver crashed or gave up. What it had found before still holds."""


def supervise(
    form: AnyFormulation, job: SolverJob, control: Control, tell: Callable[[Finding], None]
) -> None:
    """Run the solver until it ends, the job's deadline passes or `control` is stopped."""
    size = len(form.value) + len(form.clashes)
    size += len(form.sites) if isinstance(form, Formulation) else 0
    if job.solver == HIGHS and size <= _MOST_PAIRS_IN_PROCESS:
        _run_in_thread(form, job._replace(threads=1), control, tell)
        return
    with tempfile.TemporaryDirectory(prefix="mitlp-", ignore_cleanup_errors=True) as folder:
        _run_in_worker(form, job, control, tell, Path(folder))


def _run_in_thread(
    form: AnyFormulation, job: SolverJob, control: Control, tell: Callable[[Finding], None]
) -> None:
    stop = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        try:
            running = thread.submit(run_solver, form, job, tell, stop.is_set)
            _wait(running, job, control)
        finally:
            stop.set()
    _check(running)


def _run_in_worker(
    form: AnyFormulation,
    job: SolverJob,
    control: Control,
    tell: Callable[[Finding], None],
    folder: Path,
) -> None:
    # PuLP splits its solvers' command lines at spaces, so their files get relative paths.
    environment = os.environ | dict.fromkeys(("TMPDIR", "TMP", "TEMP"), os.curdir)
    stop = folder / "stop"
    solve = partial(run_solver, form, job, tell_parent, stop.exists)
    with Worker(folder, environment) as worker, ThreadPoolExecutor(1) as thread:
        try:
            running = thread.submit(worker.call, solve, tell)
            try:
                _wait(running, job, control)
                if running.done():
                    _check(running)
            finally:
                # A solver that is a program of its own, such as CBC, writes its plan on Ctrl-C.
                stop.touch()
                if worker.interrupt_programs():
                    wait([running], _GRACE_SECONDS)
        finally:
            worker.kill()


def _wait(running: Future[None], job: SolverJob, control: Control) -> None:
    while wait([running], POLL_SECONDS).not_done:
        if control.remaining <= 0 or time.time() >= job.deadline:
            return
        control.report(STAGE)


def _check(finished: Future[None]) -> None:
    try:
        finished.result()
    except RuntimeError as error:
        raise SolverFailed(str(error)) from error
