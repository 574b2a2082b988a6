"""`evaluate`."""

import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import nullcontext, suppress
from pathlib import Path

from mitlp_opt.api.loading import Source, load
from mitlp_opt.api.run import OnProgress, checked_run, one_of
from mitlp_opt.errors import InputError
from mitlp_opt.evaluation import defaults
from mitlp_opt.evaluation.design import Design, listed
from mitlp_opt.evaluation.evaluation import Evaluation
from mitlp_opt.evaluation.jobs import Job, Record, Tuning, perform
from mitlp_opt.evaluation.keys import job_keys
from mitlp_opt.evaluation.sheets import make_sheets
from mitlp_opt.generator.presets import whole_number
from mitlp_opt.instance.checks import check_flag, check_number
from mitlp_opt.instance.instance import Instance
from mitlp_opt.instance.settings import Settings
from mitlp_opt.io.names import counted
from mitlp_opt.learning import defaults as learning
from mitlp_opt.learning.learned import WEIGHT_NAMES
from mitlp_opt.learning.options import MOST, category_named, checked_budget, unused_constraints
from mitlp_opt.learning.reading import SurveyReader
from mitlp_opt.learning.survey import Survey
from mitlp_opt.runtime.control import Control
from mitlp_opt.studies.farm import Farm, checked_farm
from mitlp_opt.studies.journal import Journal, open_journal
from mitlp_opt.studies.shipment import Shipment

_MOST_REPEATS = 1000
_WEIGHTS = (*WEIGHT_NAMES, "brand_weights")


def evaluate(
    instance: Source,
    k: int | Sequence[int] | None = None,
    *,
    category: str | Sequence[str] | None = None,
    protocols: str | Sequence[str] | None = None,
    methods: str | Sequence[str] | None = None,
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

    With the folder `resume`, finished jobs are saved there and never repeated. `stop`, or Ctrl-C,
    ends the run with the splits on which every method has finished.
    """
    run = checked_run(gap=gap, seed=seed, progress=progress, stop=stop)
    farm = checked_farm(executor, scheduler, workers)
    tuning = Tuning(
        checked_budget(trials, population, brands),
        whole_number("folds", folds, 1, MOST),
        check_number(radius, "radius", above=0),
        run.options.gap,
        whole_number("effort", effort, 0, 2**62),
    )
    if check_number(test_share, "test_share", above=0) >= 1:
        raise InputError(f"test_share must be below 1, such as 0.2 for 20%, not {test_share:g}.")
    if resume is not None and not isinstance(resume, str | os.PathLike):
        raise InputError(f"resume must be the path of a folder, not {resume!r}")
    instance = instance if isinstance(instance, Instance) else load(instance, progress=progress)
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
        None if k is None else [whole_number("k", it, 1) for it in listed(k, "k")],
        whole_number("repeats", repeats, 1, _MOST_REPEATS),
        float(test_share),
        run.options.seed,
        tuning,
        check_flag(ablations, "ablations"),
        check_flag(share_weights, "share_weights"),
    )
    survey = reader.read(with_dates=learning.BY_DATE in design.protocols)
    warnings = [*data.warnings, *unused_constraints(data, ("min_spacing",))]
    if set(design.protocols) != {learning.PAPER}:
        warnings += reader.leaks
    if any(getattr(data.settings, name) != getattr(Settings(), name) for name in _WEIGHTS):
        warnings.append(
            "The instance has weights of its own, which `kmedoids` and each first trial use. If "
            "they were learned from these facilities, the test is not blind."
        )
    jobs = design.jobs(survey, warnings)
    records = _run(survey, jobs, farm, resume, control)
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
    farm: Farm,
    resume: str | os.PathLike[str] | None,
    control: Control,
) -> list[Record | None]:
    folder = None if resume is None else Path(os.path.expanduser(resume))  # noqa: PTH111
    keys = job_keys(survey, jobs) if folder else list(map(str, range(len(jobs))))
    with open_journal(folder, ()) if folder else nullcontext(Journal()) as journal:
        # What was skipped is tried again: the library that it lacked may be there by now.
        due = [at for at, key in enumerate(keys) if "plans" not in journal.records.get(key, ())]
        done = len(jobs) - len(due)
        with farm.open() as pool, suppress(KeyboardInterrupt):
            shipment = Shipment(survey, pool, farm.window)
            control.report(f"{done:,} of {len(jobs):,} jobs", done / len(jobs))
            for at, record in shipment.run(perform, [jobs[at] for at in due], control.stop.is_set):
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
) -> Iterator[str]:
    for job, record in finished:
        if reason := record.get("skipped"):
            yield f"`{job.method}` is left out for {job.split.category.name}: {reason.rstrip('.')}."
    if left := len({job.split.name for job in jobs} - {job.split.name for job, _ in finished}):
        yield f"Stopped on request, with {counted(left, 'split')} unfinished and left out."
    if learning.PAPER in design.protocols:
        yield "Under `paper` the methods see the facilities that they are to predict."
    if learning.BY_DATE in design.protocols and design.repeats > 1:
        yield "`by-date` has one split: its intervals cover only the seeds of the methods."
