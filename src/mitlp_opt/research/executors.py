"""Where work runs: in local processes, on a Dask cluster, or on the caller's own executor.

`ProcessPoolExecutor` does not serve: it runs the caller's main module again, one death breaks the
whole pool, and its workers outlive a parent that is killed.

An executor cannot address a worker. So a call first goes out with the object's key alone, and
again with the object if the worker that took it does not have that yet. The calls that were queued
behind it find the same lack, and go out again with the key alone.
"""

import os
import pickle
import queue
import socket
import subprocess
import sys
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    wait,
)
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar

from mitlp_opt.core.control import usable_cores
from mitlp_opt.core.errors import InputError
from mitlp_opt.sources.generator.presets import whole_number
from mitlp_opt.version import __version__

_SECONDS_TO_CONNECT = 10


@contextmanager
def dask_executor(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            'A scheduler needs Dask. In a clone of mitlp-opt, run: pip install ".[dask]"'
        ) from error
    if not isinstance(address, str) or not address.strip():  # Dask would start a cluster itself
        raise InputError(f"scheduler must be an address such as tcp://HOST:8786, not {address!r}")
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        yield client.get_executor(pure=False)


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
                [sys.executable, "-P", "-m", "mitlp_opt.research.worker"],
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


_ASSUMED_WORKERS = 64  # an executor does not say how many it has
_MOST_WORKERS = 4096


class Farm(NamedTuple):
    executor: Executor | None
    scheduler: str | None
    workers: int

    @property
    def window(self) -> int:
        """How many calls to keep with the executor."""
        if self.executor is None and self.scheduler is None:
            return 4 * self.workers
        return 2 * max(self.workers, _ASSUMED_WORKERS)

    def open(self) -> AbstractContextManager[Executor]:
        if self.executor is not None:
            return nullcontext(self.executor)
        if self.scheduler is not None:
            return dask_executor(self.scheduler)
        return LocalWorkers(self.workers)


def checked_farm(executor: Executor | None, scheduler: str | None, workers: int | None) -> Farm:
    if workers is not None:
        whole_number("workers", workers, 1, _MOST_WORKERS)
    if executor is not None and not hasattr(executor, "submit"):
        raise InputError(f"executor must be a concurrent.futures.Executor, not {executor!r}")
    if executor is not None and scheduler is not None:
        raise InputError("Give either an executor or a scheduler, not both.")
    return Farm(executor, scheduler, workers or usable_cores())


Content = TypeVar("Content")
Item = TypeVar("Item")

_POLL_SECONDS = 0.2
# The latest object to have reached this process, if it is a worker. Threads never use it.
_ARRIVED: dict[str, Any] = {}


class Shipment(Generic[Content]):
    def __init__(self, content: Content, executor: Executor, window: int) -> None:
        self._content, self._executor, self._window = content, executor, window
        self._key = uuid.uuid4().hex

    def run(
        self,
        work: Callable[[Content, Item], Answer],
        items: Sequence[Item],
        must_stop: Callable[[], bool],
    ) -> Iterator[tuple[int, Answer]]:
        """Each item's index and answer as they finish, until all have or `must_stop`."""
        due = deque((index, False) for index in range(len(items)))
        running: dict[Future[Any], tuple[int, int]] = {}
        clock = count()
        supplied: dict[object, int] = {}  # by worker: when its lack was last answered
        try:
            while (due or running) and not must_stop():
                while due and len(running) < self._window:
                    index, is_full = due.popleft()
                    parcel = _Parcel(self._key, self._content, is_full)
                    call = partial(_perform, work, parcel, items[index])
                    running[self._submit(call)] = index, next(clock)
                for future in wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
                    (index, sent), answer = running.pop(future), _result(future)
                    if not isinstance(answer, _Absent):
                        yield index, answer
                    elif sent > supplied.get(answer.worker, -1):
                        supplied[answer.worker] = next(clock)
                        due.appendleft((index, True))
                    else:
                        due.append((index, False))
        finally:
            for future in running:
                future.cancel()

    def _submit(self, call: Callable[[], Any]) -> Future[Any]:
        try:
            return self._executor.submit(call)
        except Exception as error:
            raise _lost(error) from error


class _Absent:
    """The answer of a worker that lacks the object."""

    def __init__(self) -> None:
        self.worker = socket.gethostname(), os.getpid()


class _Parcel:
    """Threads take the object from it directly. Only pickling leaves the object behind."""

    def __init__(self, key: str, content: object, is_full: bool) -> None:
        self.key, self.content, self.is_full = key, content, is_full
        self.version, self.has_travelled = __version__, False

    def __getstate__(self) -> dict[str, Any]:
        content = self.content if self.is_full else _Absent()
        return vars(self) | {"content": content, "has_travelled": True}

    def open(self) -> object:
        if not self.has_travelled:
            return self.content
        if self.version != __version__:
            raise InputError(
                f"A worker has mitlp-opt {__version__}. Install {self.version} on every one."
            )
        if self.is_full and self.key not in _ARRIVED:
            _ARRIVED.clear()
            _ARRIVED[self.key] = self.content
        return _ARRIVED.get(self.key, self.content)


def _perform(work: Callable[[Any, Any], object], parcel: _Parcel, item: object) -> object:
    try:
        content = parcel.open()
        return _Absent() if isinstance(content, _Absent) else work(content, item)
    except InputError as error:  # not every executor keeps the type of what is raised
        return error


def _result(future: Future[Any]) -> Any:
    try:
        answer = future.result()
    except (BrokenExecutor, CancelledError, WorkerDied) as error:
        raise _lost(error) from error
    if isinstance(answer, InputError):
        raise answer
    return answer


def _lost(error: BaseException) -> InputError:
    return InputError(
        f"The executor stopped working ({type(error).__name__}: {error}). "
        "If memory ran out, use fewer workers."
    )
