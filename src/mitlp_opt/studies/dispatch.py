"""Handing tasks to an executor, and saving what comes back."""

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
from threading import Event

from mitlp_opt.errors import InputError
from mitlp_opt.studies.design import Record
from mitlp_opt.studies.task import Task, failure, perform
from mitlp_opt.version import __version__

_POLL_SECONDS = 0.2


def dispatch(
    tasks: Iterator[Task],
    executor: Executor,
    window: int,
    save: Callable[[Sequence[Record]], None],
    stop: Event,
) -> None:
    """Keep up to `window` tasks with the executor until all are done, or `stop` is set."""
    running: dict[Future[list[Record]], Task] = {}
    again: deque[Task] = deque()
    try:
        while not stop.is_set():
            task = None
            if len(running) < window:
                task = again.popleft() if again else next(tasks, None)
            if task:
                try:
                    running[executor.submit(perform, task)] = task
                except Exception as error:
                    raise _lost(error) from error
            elif not running:
                return
            for future in wait(running, 0 if task else _POLL_SECONDS, FIRST_COMPLETED).done:
                again += _settle(running.pop(future), future, save)
    finally:
        for future in running:
            future.cancel()


def _settle(
    task: Task, future: Future[list[Record]], save: Callable[[Sequence[Record]], None]
) -> list[Task]:
    """Save the task's records, and return what is left of it."""
    try:
        records = future.result()
    except (BrokenExecutor, CancelledError) as error:
        raise _lost(error) from error
    except Exception as error:
        if not task.is_retry:  # each run gets a try of its own, so only the guilty one fails
            return [task._replace(runs=[run], is_retry=True) for run in task.runs]
        records = [failure(run, error) for run in task.runs]
    if (version := records[0]["version"]) != __version__:
        raise InputError(f"A worker has mitlp-opt {version}. Install {__version__} on every one.")
    save(records)
    rest = task.runs[len(records) :]
    return [task._replace(runs=rest)] if rest else []


def _lost(error: BaseException) -> InputError:
    return InputError(
        f"The executor stopped working ({type(error).__name__}: {error}). "
        "Run the study again: it resumes from the runs in its folder."
    )
