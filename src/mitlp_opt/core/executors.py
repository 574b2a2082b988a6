"""Where many jobs run: in local workers, on a Dask cluster, or on the caller's own executor."""

import os
import queue
import socket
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
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from itertools import count
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar

from mitlp_opt.core.checks import check_whole_number
from mitlp_opt.core.control import usable_cores
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.extras import require
from mitlp_opt.core.workers import Worker, WorkerDied
from mitlp_opt.version import __version__

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")
Content = TypeVar("Content")
Item = TypeVar("Item")

_ASSUMED_WORKERS = 64  # an executor does not say how many it has
_MOST_WORKERS = 4096
_SECONDS_TO_CONNECT = 10
_POLL_SECONDS = 0.2
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

# The latest shared input to have reached this process, if it is a worker. Threads never use it.
_ARRIVED: dict[str, Any] = {}


class ExecutorChoice(NamedTuple):
    """The caller's executor, or else the address of a Dask scheduler, or else local workers."""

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


def checked_executor(
    executor: Executor | None, scheduler: str | None, workers: int | None
) -> ExecutorChoice:
    if workers is not None:
        workers = check_whole_number(workers, "workers", 1, _MOST_WORKERS)
    if executor is not None and not hasattr(executor, "submit"):
        raise InputError(f"executor must be a concurrent.futures.Executor, not {executor!r}")
    if executor is not None and scheduler is not None:
        raise InputError("Give either an executor or a scheduler, not both.")
    return ExecutorChoice(executor, scheduler, workers or usable_cores())


@contextmanager
def dask_executor(address: str) -> Iterator[Executor]:
    distributed = require("distributed", "dask", "A scheduler")
    if not isinstance(address, str) or not address.strip():  # Dask would start a cluster itself
        raise InputError(f"scheduler must be an address such as tcp://HOST:8786, not {address!r}")
    try:
        client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        yield client.get_executor(pure=False)


class LocalWorkers(Executor):
    """Each process starts with its first call. Shutting down ends the calls in progress.

    A worker that dies fails only its own call, and another takes its place.
    """

    def __init__(self, count: int) -> None:
        self._calls: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None]
        self._calls = queue.SimpleQueue()
        self._workers: set[Worker] = set()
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
            for worker in self._workers:
                worker.kill()
        for _ in self._threads:
            self._calls.put(None)
        for thread in self._threads if wait else ():
            thread.join()

    def _serve(self) -> None:
        worker = None
        while (entry := self._calls.get()) is not None:
            future, call = entry
            if not future.set_running_or_notify_cancel():
                continue
            try:
                worker = worker or self._start()
                future.set_result(worker.call(call))
            except Exception as error:
                self._end(worker)
                worker = None
                future.set_exception(error)
        self._end(worker)

    def _start(self) -> Worker:
        with self._lock:
            if self._closed:
                raise WorkerDied("the workers have been shut down")
            worker = Worker(environment=_ONE_THREAD | os.environ)
            self._workers.add(worker)
        return worker

    def _end(self, worker: Worker | None) -> None:
        if worker is not None:
            with self._lock:
                self._workers.discard(worker)
            worker.close()


class SharedInput(Generic[Content]):
    """A large object that many calls need, which is sent to each worker only once.

    An executor cannot address a worker. So a call first goes out with the object's key alone, and
    again with the object if the worker that took it does not have that yet. The calls that were
    queued behind it find the same lack, and go out again with the key alone.
    """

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
                    reference = _Reference(self._key, self._content, is_full)
                    call = partial(_perform, work, reference, items[index])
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


class _Reference:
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


def _perform(work: Callable[[Any, Any], object], reference: _Reference, item: object) -> object:
    try:
        content = reference.open()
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
