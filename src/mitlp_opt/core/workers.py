"""The one way in which work runs in another process: solvers, the map matcher and studies.

A worker is a fresh Python that never runs the caller's main module, so scripts need no guard. It
can be killed at any moment, with whatever it has started, and it ends when its parent does.
`multiprocessing` and the pools built on it give none of that by themselves.

Calls and answers are pickled over the worker's own pipes. Nothing else is ever unpickled.
"""

import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, Self, TypeVar, cast

import cloudpickle
import psutil

from mitlp_opt.core.errors import InputError

Answer = TypeVar("Answer")

_PROGRAM = f"import sys; from {__name__} import serve; serve(*sys.argv[1:])"
_NEWS, _ANSWER, _REFUSAL, _FAILURE = range(4)
_WATCH_SECONDS = 0.1
_SECONDS_TO_EXIT = 5
_LAST_BYTES = 1000

_to_parent: BinaryIO | None = None  # in a worker, the pipe for its answers
_sending = threading.Lock()


class WorkerDied(RuntimeError):
    """The process ended in the middle of a call."""


class Worker:
    """A process that answers one call at a time. Leaving its `with` block kills it.

    With `scratch` it works in that temporary folder, and removes it if the parent is killed.
    """

    def __init__(
        self, scratch: Path | None = None, environment: Mapping[str, str] = os.environ
    ) -> None:
        paths = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._is_killed = False
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM, str(os.getpid()), str(scratch or "")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            cwd=scratch,
            env={**environment, "PYTHONPATH": paths},
            start_new_session=True,  # a terminal's Ctrl-C is for the parent to act on
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def call(self, work: Callable[[], Answer], hear: Callable[[Any], None] | None = None) -> Answer:
        """Wait for the answer of `work`, and `hear` whatever it passes to `tell_parent`.

        An `InputError` comes back as such, and any other error as a `RuntimeError`.
        """
        request = cloudpickle.dumps(work)
        calls, answers = self._process.stdin, self._process.stdout
        assert calls and answers
        with suppress(OSError):  # the answer's absence will show that it has died
            pickle.dump(request, calls)
            calls.flush()
        while True:
            try:
                kind, pickled = pickle.load(answers)
            except (OSError, EOFError, pickle.UnpicklingError):
                raise WorkerDied(self._cause_of_death()) from None
            content = pickle.loads(pickled)
            if kind == _ANSWER:
                return cast(Answer, content)
            if kind != _NEWS:
                raise InputError(content) if kind == _REFUSAL else RuntimeError(content)
            if hear:
                hear(content)

    def interrupt_programs(self) -> bool:
        """Send Ctrl-C to the programs that it has started. False if there are none to send to."""
        with suppress(psutil.Error):
            if sys.platform != "win32":
                programs = psutil.Process(self._process.pid).children(recursive=True)
                for program in programs:
                    program.send_signal(signal.SIGINT)
                return bool(programs)
        return False

    def kill(self) -> None:
        """Any thread may call this. A call in progress then raises `WorkerDied`."""
        if not self._is_killed:  # later, its number may be another process's
            self._is_killed = True
            _kill_tree(self._process.pid)

    def close(self) -> None:
        self.kill()
        with suppress(OSError), self._log, self._process:  # closes the pipes and waits
            pass

    def _cause_of_death(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_SECONDS_TO_EXIT)
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LAST_BYTES))
        said = self._log.read().decode(errors="replace").strip().splitlines()
        cause = f"the worker ended with status {self._process.returncode}"
        return f"{cause}, and last wrote: {said[-1]}" if said else cause


def _kill_tree(pid: int) -> None:
    """A worker leads a process group of its own, which holds the programs it has started."""
    with suppress(ProcessLookupError, PermissionError, psutil.Error):
        if sys.platform == "win32":
            worker = psutil.Process(pid)
            for process in [*worker.children(recursive=True), worker]:
                process.kill()
        else:
            os.killpg(pid, signal.SIGKILL)


def tell_parent(news: object) -> None:
    """In a worker, pass something to the caller's `hear` before the call has ended."""
    _send(_NEWS, news)


def serve(parent: str, scratch: str) -> None:
    """The worker's program.

    No thread waits on a pipe while another imports, which can hang on Windows: the main thread
    alone reads the calls, and standard input is not that pipe.
    """
    global _to_parent
    calls, _to_parent = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)  # whatever a solver prints must stay out of the answers
    threading.Thread(target=_watch, args=(int(parent), scratch), daemon=True).start()
    with suppress(EOFError, OSError, pickle.UnpicklingError):  # the parent has gone
        while True:
            _answer(pickle.load(calls))
    _end(scratch)


def _answer(request: bytes) -> None:
    try:
        _send(_ANSWER, pickle.loads(request)())
    except InputError as error:
        _send(_REFUSAL, str(error))
    except Exception as error:
        _send(_FAILURE, f"{type(error).__name__}: {error}")


def _send(kind: int, content: object) -> None:
    assert _to_parent, "this process is not a worker"
    pickled = cloudpickle.dumps(content)  # first, so that a failure leaves the pipe in order
    with _sending:
        pickle.dump((kind, pickled), _to_parent)
        _to_parent.flush()


def _watch(pid: int, scratch: str) -> None:
    """A closed pipe would not do as the sign: the parent's forked children hold it open."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_WATCH_SECONDS)
    _end(scratch)


def _end(scratch: str) -> None:
    if scratch:
        shutil.rmtree(scratch, ignore_errors=True)
    _kill_tree(os.getpid())
