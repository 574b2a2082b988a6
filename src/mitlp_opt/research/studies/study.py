"""`study`: handing tasks to an executor, and saving what comes back."""

import os
import threading
import time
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
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from threading import Event
from typing import Any

import pandas as pd

from mitlp_opt.core.checks import one_of
from mitlp_opt.core.control import Progress
from mitlp_opt.core.docstrings import described
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.executors import checked_executor
from mitlp_opt.core.findings import UNSAID, Finding
from mitlp_opt.core.journal import Journal, open_journal
from mitlp_opt.core.names import counted
from mitlp_opt.methods.custom import Heuristic
from mitlp_opt.methods.registry import MethodName
from mitlp_opt.problem.run import OnProgress, checked_run
from mitlp_opt.research.studies.design import Case, Record, StudyRun, runs_of
from mitlp_opt.research.studies.instances import StudyInstances
from mitlp_opt.research.studies.rows import COLUMNS, make_rows, summarise
from mitlp_opt.research.studies.spec import Spec, read_spec
from mitlp_opt.research.studies.task import Task, failure, perform
from mitlp_opt.results.tabulated import Answer, Sheet, stamped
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
        if not task.is_retry:  # each run gets a try of its own, so only the one at fault fails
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


_OUTPUTS = ("rows.csv", "summary.csv", "gap-by-load.png", "gap-by-time.png", "loss-by-step.png")
_Plan = list[tuple[Case, list[StudyRun]]]


@dataclass(frozen=True, eq=False)
class Study(Answer):
    """The runs of a study.

    Attributes:
        rows: A row for each finished run.
        planned: How many runs the spec asks for.
        reused: How many were found in the folder.
    """

    rows: pd.DataFrame = field(repr=False)
    planned: int
    reused: int
    warnings: tuple[Finding, ...]

    @cached_property
    def summary(self) -> pd.DataFrame:
        """By grid, instance, model, size, query and method: over seeds and categories."""
        return summarise(self.rows, ["grid", "instance", "model", "size", "query", "method"])

    def summarise(self, *by: str) -> pd.DataFrame:
        """The summary by other columns.

        Args:
            by: Columns of `rows`. The default is the method.
        """
        return summarise(
            self.rows, [one_of("column", it, list(COLUMNS)) for it in by or ["method"]]
        )

    def _table_names(self) -> Sequence[str]:
        return "rows", "summary"

    def _sheet(self, table: str) -> Sheet:
        frame: pd.DataFrame = getattr(self, table)
        cells = frame.astype(object).where(frame.notna(), None)
        return Sheet.of(**{name: cells[name].to_numpy() for name in frame.columns})

    def _facts(self) -> dict[str, Any]:
        return stamped(planned=self.planned, reused=self.reused, warnings=self.warnings)

    def _shown(self) -> Iterator[str | Sheet]:
        yield self._sheet("summary")


@described()
def study(
    spec: Spec,
    out: str | os.PathLike[str] | None = None,
    *,
    methods: Sequence[MethodName | Heuristic] = (),
    executor: Executor | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    retry_failed: bool = False,
    progress: OnProgress | None = None,
    stop: threading.Event | None = None,
) -> Study:
    """Run methods over a grid of instances, queries and seeds, and hold each against a bound.

    Args:
        spec: The grids, as a mapping or the path of its file.
        out: A folder in which runs are saved, so that they are never repeated.
        methods: Methods that join those of every grid. They may be functions of your own, as may
            those of a spec in Python.
        retry_failed: Whether to repeat the saved runs that failed.

    Returns:
        A row for each finished run, and their summary.

    Raises:
        InputError: The spec or an argument is invalid.
    """
    stop = checked_run(progress=progress, stop=stop).stop
    where = checked_executor(executor, scheduler, workers)
    if out is not None and not isinstance(out, str | os.PathLike):
        raise InputError(f"out must be the path of a folder, not {out!r}")
    cases = read_spec(spec, [methods] if isinstance(methods, str) or callable(methods) else methods)
    instances = StudyInstances(cases)
    plan = [(case, runs_of(case, instances.run_digest(case))) for case in cases]
    keys = {run.key for _, runs in plan for run in runs}
    folder = None if out is None else Path(os.path.expanduser(out))  # noqa: PTH111
    with open_journal(folder, _OUTPUTS) if folder else nullcontext(Journal()) as journal:
        warnings = []
        if stale := len(journal.records.keys() - keys):
            warnings.append(
                Finding(
                    "stale_runs",
                    "Left out {runs} of another spec, instance or version.",
                    runs=counted(stale, "saved run"),
                )
            )
        done = {
            run.key
            for _, runs in plan
            for run in runs
            if run.key in journal.records
            and run.variant.is_reusable
            and not (retry_failed and journal.records[run.key]["status"] == "failed")
        }
        outdated = {run.key for _, runs in plan for run in runs if not run.variant.is_reusable}
        for key in outdated:  # or a study that is stopped would show an older function's rows
            journal.records.pop(key, None)
        if due := _due(plan, done):
            with where.open() as pool:
                warnings += instances.load((case for case, _ in due), progress)
                recorder = _Recorder(journal, len(done), len(keys), progress)
                dispatch(_tasks(due, instances, recorder), pool, where.window, recorder.save, stop)
        rows, planned = make_rows(plan, journal.records), sum(len(runs) for _, runs in plan)
        reused = sum(run.key in done for _, runs in plan for run in runs)
        finished = Study(rows, planned, reused, (*warnings, *_doubts(rows, planned)))
        if folder:
            _write(finished, folder)
    return finished


class _Recorder:
    """Saves records and reports how far the study is."""

    def __init__(
        self, journal: Journal, done: int, total: int, progress: OnProgress | None
    ) -> None:
        self._journal, self._done, self._total, self._progress = journal, done, total, progress
        self._started = time.perf_counter()
        self._report()

    def save(self, records: Sequence[Record]) -> None:
        self._journal.add(records)
        self._done += len(records)
        self._report()

    def _report(self) -> None:
        if self._progress:
            stage = f"{self._done:,} of {self._total:,} runs"
            seconds = time.perf_counter() - self._started
            self._progress(Progress(stage, seconds, self._done / self._total))


def _due(plan: _Plan, done: set[str]) -> _Plan:
    """A run that several grids ask for is made once."""
    seen, due = set(done), []
    for case, runs in plan:
        if new := {run.key: run for run in runs if run.key not in seen}:
            seen.update(new)
            due.append((case, list(new.values())))
    return due


def _tasks(due: _Plan, instances: StudyInstances, recorder: _Recorder) -> Iterator[Task]:
    for case, runs in due:
        try:
            data = instances.data_for(case)
        except InputError as error:
            recorder.save([failure(run, error) for run in runs])
        else:
            # A sample should not bring the whole instance along.
            yield Task(replace(case, source=replace(case.source, data=None)), runs, data)


def _doubts(rows: pd.DataFrame, planned: int) -> Iterator[Finding]:
    if len(rows) < planned:
        yield Finding(
            "study_stopped",
            "Stopped on request, with {runs} left.",
            runs=counted(planned - len(rows), "run"),
        )
    if len(errors := rows["error"].dropna()):
        yield Finding(
            "runs_failed",
            "{runs} failed. The first: {error}",
            "{runs} failed.",
            runs=counted(len(errors), "run"),
            private={"error": errors.iloc[0]},
        )
    if missed := rows.loc[(rows["load"] / rows["target_load"] - 1).abs() > 0.1, "case"].nunique():
        yield Finding(
            "load_missed",
            "With k and capacity rounded, the load is over a tenth off its target in {cases}. "
            "The column `load` has the real one.",
            UNSAID,
            cases=counted(missed, "case"),
        )
    if unproved := rows.loc[rows["objective"].notna() & ~rows["proved"], "case"].nunique():
        yield Finding(
            "cases_unproved",
            "The optimum is not proved in {cases}, whose gaps are ranges.",
            cases=counted(unproved, "case"),
        )


def _write(finished: Study, folder: Path) -> None:
    from mitlp_opt.research.studies.plots import write_plots  # matplotlib is slow to import

    for table in ("rows", "summary"):
        finished.write(folder / f"{table}.csv", table)
    write_plots(finished.rows, folder)
