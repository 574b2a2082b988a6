"""Worker processes on this machine.

`ProcessPoolExecutor` does not serve: it runs the caller's main module again, one death breaks the
whole pool, and its workers outlive a parent that is killed.
"""

import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")
_Process = subprocess.Popen[bytes]

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class WorkerDied(Exception):
    """The process ended in the middle of a call. Another takes its place."""


class LocalWorkers(Executor):
    """Each process starts with its first call. Shutting down ends the calls in progress."""

    def __init__(self, count: int) -> None:
        self._calls: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None]
        self._calls = queue.SimpleQueue()
        self._processes: set[_Process] = set()
        self._lock = threading.Lock()
        self._closed = False
        self._threads = [threading.Thread(target=self._serve, daemon=True) for _ in range(count)]
        for thread in self._threads:
            thread.start()

    def submit(
        self, fn: Callable[Arguments, Answer], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[Answer]:
        if self._closed:
            raise RuntimeError("the workers have been shut down")
        future: Future[Answer] = Future()
        self._calls.put((future, partial(fn, *args, **kwargs)))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        with self._lock:
            self._closed = True
            for process in self._processes:
                process.kill()
        for _ in self._threads:
            self._calls.put(None)
        for thread in self._threads if wait else ():
            thread.join()

    def _serve(self) -> None:
        process = None
        while (entry := self._calls.get()) is not None:
            future, call = entry
            if not future.set_running_or_notify_cancel():
                continue
            try:
                process = process or self._start()
                future.set_result(_ask(process, call))
            except Exception as error:
                self._end(process)
                process = None
                future.set_exception(error)
        self._end(process)

    def _start(self) -> _Process:
        paths = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
        with self._lock:
            if self._closed:
                raise WorkerDied("the workers have been shut down")
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "mitlp_opt.studies.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=_ONE_THREAD | os.environ | {"PYTHONPATH": paths},
                start_new_session=True,  # a terminal's Ctrl-C is for the parent to act on
            )
            self._processes.add(process)
        return process

    def _end(self, process: _Process | None) -> None:
        if process is None:
            return
        with self._lock:
            self._processes.discard(process)
        with suppress(OSError), process:  # closes the pipes and waits
            process.kill()


def _ask(process: _Process, call: Callable[[], Answer]) -> Answer:
    assert process.stdin and process.stdout
    try:
        # Pickled twice, so that the worker can take the message in before it imports anything.
        pickle.dump(pickle.dumps(call), process.stdin)
        process.stdin.flush()
        answer: Answer
        answer, failure = pickle.load(process.stdout)
    except (OSError, EOFError, pickle.UnpicklingError):
        with suppress(subprocess.TimeoutExpired):
            process.wait(5)
        raise WorkerDied(f"the worker ended with status {process.returncode}") from None
    if failure:
        raise RuntimeError(failure)
    return answer
