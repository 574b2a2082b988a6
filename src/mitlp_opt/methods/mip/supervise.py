"""Holding a solver to the time limit and to Ctrl-C, which solvers ignore during presolve."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import psutil

from mitlp_opt.core.control import Control
from mitlp_opt.methods.mip import worker
from mitlp_opt.methods.mip.backends import HIGHS, AnyFormulation, Finding, Job, run_solver
from mitlp_opt.methods.mip.formulation import Formulation

STAGE = "solving the MIP"
_MOST_PAIRS_IN_PROCESS = 1000  # so few that starting a process would take longer than solving
_POLL_SECONDS = 0.02
_GRACE_SECONDS = 0.8


class SolverFailed(Exception):
    """The solver crashed or gave up. What it had found before still holds."""


def supervise(
    form: AnyFormulation, job: Job, control: Control, tell: Callable[[Finding], None]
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
    form: AnyFormulation, job: Job, control: Control, tell: Callable[[Finding], None]
) -> None:
    """A fresh thread leaves this one free for signals, and gets its own HiGHS scheduler."""
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        try:
            running = pool.submit(run_solver, form, job, tell, stop.is_set)
            while wait([running], _POLL_SECONDS).not_done and control.remaining > 0:
                control.report(STAGE)
        finally:
            stop.set()
    try:
        running.result()
    except RuntimeError as error:
        raise SolverFailed(str(error)) from error


def _run_in_worker(
    form: AnyFormulation, job: Job, control: Control, tell: Callable[[Finding], None], folder: Path
) -> None:
    fields: dict[str, Any] = form._asdict()
    np.savez(folder / worker.FORMULATION, **fields)
    (folder / worker.JOB).write_text(json.dumps(job))
    (folder / worker.FINDINGS).touch()
    log = folder / "worker.log"
    with (folder / worker.FINDINGS).open("rb") as findings, _start(folder, log) as process:
        try:
            while process.poll() is None and control.remaining > 0 and time.time() < job.deadline:
                time.sleep(_POLL_SECONDS)
                _pass_on(findings, tell)
                control.report(STAGE)
        finally:
            failed = process.poll() not in (None, 0)
            try:
                _ask_for_last_plan(process, folder)
            finally:
                worker.end_process_tree(process.pid)
            _pass_on(findings, tell)
    if failed:
        last_words = log.read_text(errors="replace").strip().splitlines()[-1:]
        raise SolverFailed("".join(last_words) or f"exit status {process.returncode}")


def _start(folder: Path, log: Path) -> "subprocess.Popen[bytes]":
    # PuLP splits its solvers' command lines at spaces, so their files get relative paths.
    environment = os.environ | dict.fromkeys(("TMPDIR", "TMP", "TEMP"), os.curdir)
    environment["PYTHONPATH"] = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
    with log.open("wb") as output:
        return subprocess.Popen(
            [sys.executable, "-m", worker.__name__, str(folder)],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            cwd=folder,
            env=environment,
            start_new_session=True,  # a terminal's Ctrl-C is for the parent to act on
        )


def _ask_for_last_plan(process: "subprocess.Popen[bytes]", folder: Path) -> None:
    """A solver that is a program of its own, such as CBC, writes its plan when interrupted."""
    if process.poll() is not None or sys.platform == "win32":
        return
    (folder / worker.STOP).touch()
    with suppress(psutil.Error, subprocess.TimeoutExpired):
        if programs := psutil.Process(process.pid).children(recursive=True):
            for program in programs:
                program.send_signal(signal.SIGINT)
            process.wait(_GRACE_SECONDS)


def _pass_on(findings: BinaryIO, tell: Callable[[Finding], None]) -> None:
    while (line := findings.readline()).endswith(b"\n"):
        tell(Finding(*json.loads(line)))
    findings.seek(-len(line), os.SEEK_CUR)  # the rest of this line is not written yet
