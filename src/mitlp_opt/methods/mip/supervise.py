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
from mitlp_opt.methods.mip.backends import SolverNews

STAGE = "solving the MIP"
_GRACE_SECONDS = 0.8

# It is given a function to tell its findings to, and one that says when it must stop.
Solve = Callable[[Callable[[SolverNews], None], Callable[[], bool]], None]


class SolverFailed(Exception):
    """The solver crashed or gave up. What it had found before still holds."""


def supervise(
    solve: Solve,
    is_small: bool,
    deadline: float,
    control: Control,
    tell: Callable[[SolverNews], None],
    meanwhile: Callable[[], bool] = lambda: False,
    is_busy: bool = False,
) -> None:
    """Run the solver until it ends, `deadline` passes, `control` stops or `meanwhile` says so.

    `tell` is called from another thread. If `is_busy`, `meanwhile` is called without a pause.
    """

    def attend(running: Future[None]) -> None:
        while wait([running], 0 if is_busy else POLL_SECONDS).not_done:
            if control.remaining <= 0 or time.time() >= deadline or meanwhile():
                return
            control.report(STAGE)

    if is_small:
        _run_in_thread(solve, tell, attend)
        return
    with tempfile.TemporaryDirectory(prefix="mitlp-", ignore_cleanup_errors=True) as folder:
        _run_in_worker(solve, tell, attend, Path(folder))


def _run_in_thread(
    solve: Solve, tell: Callable[[SolverNews], None], attend: Callable[[Future[None]], None]
) -> None:
    stop = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        try:
            running = thread.submit(solve, tell, stop.is_set)
            attend(running)
        finally:
            stop.set()
    _check(running)


def _run_in_worker(
    solve: Solve,
    tell: Callable[[SolverNews], None],
    attend: Callable[[Future[None]], None],
    folder: Path,
) -> None:
    # PuLP splits its solvers' command lines at spaces, so their files get relative paths.
    environment = os.environ | dict.fromkeys(("TMPDIR", "TMP", "TEMP"), os.curdir)
    stop = folder / "stop"
    with Worker(folder, environment) as worker, ThreadPoolExecutor(1) as thread:
        try:
            running = thread.submit(worker.call, partial(solve, tell_parent, stop.exists), tell)
            try:
                attend(running)
                if running.done():
                    _check(running)
            finally:
                # A solver that is a program of its own, such as CBC, writes its plan on Ctrl-C.
                stop.touch()
                if worker.interrupt_programs():
                    wait([running], _GRACE_SECONDS)
        finally:
            worker.kill()


def _check(finished: Future[None]) -> None:
    try:
        finished.result()
    except RuntimeError as error:
        raise SolverFailed(str(error)) from error
