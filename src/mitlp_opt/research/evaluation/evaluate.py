"""`evaluate`, and what it returns."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from mitlp_opt.core.checks import check_flag, check_number, check_whole_number, one_of
from mitlp_opt.core.control import Control
from mitlp_opt.core.docstrings import described
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.executors import ExecutorChoice, SharedInput, checked_executor
from mitlp_opt.core.findings import UNSAID, Finding, impersonal_warnings
from mitlp_opt.core.journal import Journal, open_journal
from mitlp_opt.core.names import counted
from mitlp_opt.instance.settings import Category, Settings, name_key
from mitlp_opt.planning.load import Source, as_instance
from mitlp_opt.problem.run import OnProgress, checked_run
from mitlp_opt.research.evaluation import defaults
from mitlp_opt.research.evaluation.defaults import INTENSITY, LEARNERS, SIZES
from mitlp_opt.research.evaluation.jobs import Job, Record, Tuning, job_keys, perform
from mitlp_opt.research.evaluation.sheets import make_sheets
from mitlp_opt.research.evaluation.splits import Split, make_split
from mitlp_opt.research.learning import defaults as learning
from mitlp_opt.research.learning.defaults import PREDICTORS
from mitlp_opt.research.learning.learned import WEIGHT_NAMES
from mitlp_opt.research.learning.search import (
    MOST,
    category_named,
    checked_budget,
    open_candidates,
    unused_constraints,
)
from mitlp_opt.research.learning.survey import Survey, SurveyReader
from mitlp_opt.results.tabulated import Tabulated
from mitlp_opt.tables.write import checked_extension

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, kw_only=True)
class Evaluation(Tabulated):
    """`summary` is the table that files call `rows`: the means over the repeats.

    It and `ablations` can also be written as `.png`.

    Attributes:
        repeats: The number of splits.
        radius: The metres within which a prediction is a hit.
    """

    EXTENSIONS: ClassVar[tuple[str, ...]] = (".json", ".csv", ".png")

    repeats: int
    radius: float
    seed: int
    _survey: Survey = field(repr=False)

    @cached_property
    def summary(self) -> "pd.DataFrame":
        """The mean precision and error for each protocol, method, category and k."""
        return self._frame("rows")

    @cached_property
    def ablations(self) -> "pd.DataFrame":
        """The same without each group of features, and the change in precision."""
        return self._frame("ablations")

    @cached_property
    def runs(self) -> "pd.DataFrame":
        """Each prediction, with its sites."""
        return self._frame("runs")

    @cached_property
    def splits(self) -> "pd.DataFrame":
        """The facilities that each split hides."""
        return self._frame("splits")

    @cached_property
    def tuned(self) -> "pd.DataFrame":
        """The settings that the validation folds chose."""
        return self._frame("tuned")

    def write_map(
        self,
        path: str | os.PathLike[str],
        *,
        protocol: str | None = None,
        category: str | None = None,
        method: str | None = None,
        k: int | None = None,
        repeat: int | None = None,
    ) -> None:
        """Draw the first prediction that fits the keywords, beside the facilities.

        Args:
            path: The `.png` file to write.
            protocol: The prediction's protocol, or None for any.
            category: Its category.
            method: Its method.
            k: Its number of sites.
            repeat: Its repeat, as in `runs`.
        """
        from mitlp_opt.research.evaluation.plots import write_map

        checked_extension(Path(path), [".png"])
        asked = {"protocol": protocol, "category": category, "method": method, "k": k}
        asked = {name: it for name, it in (asked | {"repeat": repeat}).items() if it is not None}
        for run in self.rows("runs"):
            if all(name_key(str(run[name])) == name_key(str(it)) for name, it in asked.items()):
                shared = "protocol", "category", "repeat"
                splits = self.rows("splits")
                (split,) = (it for it in splits if all(it[name] == run[name] for name in shared))
                return write_map(self._survey, run, split, self.radius, self._title, Path(path))
        which = "".join(f", {name} {it!r}" for name, it in asked.items())
        raise InputError(f"Cannot write {path}: there is no such prediction{which}.")

    @property
    def _title(self) -> str:
        return self.instance + (" (synthetic)" if self.synthetic else "")

    def _draw(self, path: Path, table: str, personal: bool) -> None:
        from mitlp_opt.research.evaluation import plots  # matplotlib is slow to import

        draw = {"rows": plots.write_curves, "ablations": plots.write_ablations}.get(table)
        if draw is None or not (rows := self.rows(table)):
            raise InputError(f"Cannot write {path}: there is nothing to plot in {table}.")
        draw(rows, self._title, path)


@dataclass(frozen=True)
class Design:
    protocols: Sequence[str]
    categories: Sequence[Category]
    methods: Sequence[str]
    sizes: Sequence[int] | None
    repeats: int
    test_share: float
    seed: int
    tuning: Tuning
    ablations: bool
    share_weights: bool

    def jobs(self, survey: Survey, warnings: list[Finding]) -> list[Job]:
        """Repeat by repeat, so that a run that is stopped has whole repeats."""
        splits = [
            make_split(survey, protocol, category, self.test_share, self.seed, repeat)
            for repeat in range(self.repeats)
            for protocol in self.protocols
            for category in self.categories
        ]
        first = next((name for name in self.methods if name in LEARNERS), None)
        # The spaced method solves another problem, so other weights suit it.
        pair = [name for name in self.methods if name in PREDICTORS and self.share_weights]
        borrowers = {name: tuple(pair[1:]) for name in pair[:1]}
        jobs = [
            Job(
                split,
                method,
                sizes,
                self.tuning,
                self.ablations and method in (first, INTENSITY),
                borrowers.get(method, ()),
            )
            for split in splits
            if (sizes := self._sizes(survey, split, warnings))
            for method in self.methods
            if method not in pair[1:]
        ]
        if not jobs:
            raise InputError(f"No k is small enough. {warnings[-1]}")
        return jobs

    def _sizes(self, survey: Survey, split: Split, warnings: list[Finding]) -> tuple[int, ...]:
        targets, candidates = int(split.targets.sum()), open_candidates(survey.data)
        most = min(targets, candidates)
        if self.sizes is None:
            return tuple(k for k in SIZES if k <= most) or (min(most, survey.data.query.k or most),)
        if too_large := [str(k) for k in self.sizes if k > most]:
            warnings.append(
                Finding(
                    "sizes_too_large",
                    "{protocol}, {category}: k = {sizes} is left out, with {targets:,} facilities "
                    "to predict and {candidates:,} candidates.",
                    UNSAID,
                    protocol=split.protocol,
                    category=split.category.name,
                    sizes=", ".join(too_large),
                    targets=targets,
                    candidates=candidates,
                )
            )
        return tuple(sorted(k for k in self.sizes if k <= most))


def listed(given: Any, what: str) -> list[Any]:
    """One item or several, each once."""
    is_several = isinstance(given, Iterable) and not isinstance(given, str)
    items: list[Any] = []
    for item in given if is_several else [given]:
        items += [] if item in items else [item]
    if not items:
        raise InputError(f"{what} is empty. Leave it out for the default.")
    return items


_MOST_REPEATS = 1000
_WEIGHTS = (*WEIGHT_NAMES, "brand_weights")


@described()
def evaluate(
    instance: Source,
    k: int | Sequence[int] | None = None,
    *,
    category: str | Sequence[str] | None = None,
    protocols: learning.ProtocolName | Sequence[learning.ProtocolName] | None = None,
    methods: defaults.MethodName | Sequence[defaults.MethodName] | None = None,
    repeats: int = defaults.REPEATS,
    test_share: float = defaults.TEST_SHARE,
    ablations: bool = True,
    share_weights: bool = False,
    trials: int = defaults.TRIALS,
    folds: int = defaults.FOLDS,
    population: int = learning.POPULATION,
    brands: int = learning.BRANDS,
    radius: float = learning.HIT_RADIUS,
    gap: float = learning.GAP,
    effort: int = learning.EFFORT,
    seed: int = 0,
    resume: str | os.PathLike[str] | None = None,
    executor: Executor | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: OnProgress | None = None,
    stop: threading.Event | None = None,
) -> Evaluation:
    """Measure how well each method predicts the facilities, after tuning it on validation folds.

    `stop`, or Ctrl-C, ends the run with the splits on which every method has finished.

    Args:
        k: The numbers of sites to predict. The default is 20, 50, 80 and 100, as far as there are
            facilities.
        category: The kinds of facility. The default is the query's.
        protocols: Any of `held-out`, `by-date` and `paper`. By default, all that the data allows.
        methods: The methods, baselines and controls to measure. By default, all.
        repeats: The number of random splits.
        test_share: The share of the facilities that is hidden for the test.
        ablations: Whether to measure the models again without each group of features.
        share_weights: Whether `exact` and `forest` both use the weights of the one listed first.
        radius: A prediction within so many metres of its facility is a hit.
        resume: A folder in which finished jobs are saved, so that they are never repeated.

    Returns:
        The precision and the error of each method.

    Raises:
        InputError: The input is invalid, or a category has too few facilities.
    """
    run = checked_run(gap=gap, seed=seed, progress=progress, stop=stop)
    where = checked_executor(executor, scheduler, workers)
    tuning = Tuning(
        checked_budget(trials, population, brands),
        check_whole_number(folds, "folds", 1, MOST),
        check_number(radius, "radius", above=0),
        run.options.gap,
        check_whole_number(effort, "effort", 0, 2**62),
    )
    if check_number(test_share, "test_share", above=0) >= 1:
        raise InputError(f"test_share must be below 1, such as 0.2 for 20%, not {test_share:g}.")
    if resume is not None and not isinstance(resume, str | os.PathLike):
        raise InputError(f"resume must be the path of a folder, not {resume!r}")
    instance = as_instance(instance, run)
    control = Control(threads=1, progress=progress, stop=run.stop)
    reader, data = SurveyReader(instance), instance.data
    if protocols is None:
        protocols = [it for it in learning.PROTOCOLS if it != learning.BY_DATE or reader.has_dates]
    design = Design(
        [one_of("protocol", it, learning.PROTOCOLS) for it in listed(protocols, "protocols")],
        list(dict.fromkeys(category_named(data, it) for it in listed(category, "category"))),
        [
            one_of("method", it, defaults.METHODS)
            for it in listed(defaults.METHODS if methods is None else methods, "methods")
        ],
        None if k is None else [check_whole_number(it, "k", 1) for it in listed(k, "k")],
        check_whole_number(repeats, "repeats", 1, _MOST_REPEATS),
        float(test_share),
        run.options.seed,
        tuning,
        check_flag(ablations, "ablations"),
        check_flag(share_weights, "share_weights"),
    )
    survey = reader.read(with_dates=learning.BY_DATE in design.protocols)
    warnings = [*impersonal_warnings(data.warnings), *unused_constraints(data, ("min_spacing",))]
    if set(design.protocols) != {learning.PAPER}:
        warnings += reader.leaks
    if any(getattr(data.settings, name) != getattr(Settings(), name) for name in _WEIGHTS):
        warnings.append(
            Finding(
                "own_weights",
                "The instance has weights of its own, which `kmedoids` and each first trial use. "
                "If they were learned from these facilities, the test is not blind.",
                UNSAID,
            )
        )
    jobs = design.jobs(survey, warnings)
    records = _run(survey, jobs, where, resume, control)
    finished = _whole_splits(jobs, records)
    warnings += _doubts(finished, jobs, design)
    return Evaluation(
        instance=data.name,
        synthetic=data.synthetic,
        seconds=control.seconds,
        warnings=tuple(dict.fromkeys(warnings)),
        repeats=design.repeats,
        radius=tuning.radius,
        seed=design.seed,
        _sheets=make_sheets(survey, finished, tuning.radius),
        _survey=survey,
    )


def _run(
    survey: Survey,
    jobs: Sequence[Job],
    where: ExecutorChoice,
    resume: str | os.PathLike[str] | None,
    control: Control,
) -> list[Record | None]:
    folder = None if resume is None else Path(os.path.expanduser(resume))  # noqa: PTH111
    keys = job_keys(survey, jobs) if folder else list(map(str, range(len(jobs))))
    with open_journal(folder, ()) if folder else nullcontext(Journal()) as journal:
        # What was skipped is tried again: the library that it lacked may be there by now.
        due = [at for at, key in enumerate(keys) if "plans" not in journal.records.get(key, ())]
        done = len(jobs) - len(due)
        with where.open() as pool, suppress(KeyboardInterrupt):
            shared = SharedInput(survey, pool, where.window)
            control.report(f"{done:,} of {len(jobs):,} jobs", done / len(jobs))
            for at, record in shared.run(perform, [jobs[at] for at in due], control.stop.is_set):
                journal.add([{"key": keys[due[at]], **record}])
                done += 1
                control.report(f"{done:,} of {len(jobs):,} jobs", done / len(jobs))
        return [journal.records.get(key) for key in keys]


def _whole_splits(
    jobs: Sequence[Job], records: Sequence[Record | None]
) -> list[tuple[Job, Record]]:
    """Means over different splits could not be compared."""
    pairs = list(zip(jobs, records, strict=True))
    unfinished = {job.split.name for job, record in pairs if record is None}
    return [(job, record) for job, record in pairs if record and job.split.name not in unfinished]


def _doubts(
    finished: Sequence[tuple[Job, Record]], jobs: Sequence[Job], design: Design
) -> Iterator[Finding]:
    for job, record in finished:
        category = job.split.category.name
        if reason := record.get("skipped"):
            yield _left_out(job.method, category, reason)
        for method, k, reason in record.get("impossible", ()):
            yield _left_out(method, f"{category} at k = {k:,}", reason)
    if left := len({job.split.name for job in jobs} - {job.split.name for job, _ in finished}):
        yield Finding(
            "splits_stopped",
            "Stopped on request, with {splits} unfinished and left out.",
            splits=counted(left, "split"),
        )
    if learning.PAPER in design.protocols:
        yield Finding(
            "methods_not_blind",
            "Under `paper` the methods see the facilities that they are to predict.",
            UNSAID,
        )
    if learning.BY_DATE in design.protocols and design.repeats > 1:
        yield Finding(
            "one_split",
            "`by-date` has one split: its intervals cover only the seeds of the methods.",
            UNSAID,
        )


def _left_out(method: str, where: str, reason: str) -> Finding:
    return Finding(
        "method_left_out",
        "`{method}` is left out for {where}: {reason}.",
        "The method {method} is left out for {where}.",
        method=method,
        where=where,
        private={"reason": reason.rstrip(".")},
    )
