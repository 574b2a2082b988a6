"""Many calls on one large object, which travels to each worker only once.

An executor cannot address a worker. So a call first goes out with the object's key alone, and
again with the object if the worker that took it does not have that yet. The calls that were queued
behind it find the same lack, and go out again with the key alone.
"""

import os
import socket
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
from functools import partial
from itertools import count
from typing import Any, Generic, TypeVar

from mitlp_opt.errors import InputError
from mitlp_opt.studies.local import WorkerDied
from mitlp_opt.version import __version__

Content = TypeVar("Content")
Item = TypeVar("Item")
Answer = TypeVar("Answer")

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
