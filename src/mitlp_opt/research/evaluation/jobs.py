"""What a worker does: one method on one split. It is tuned, predicts, and never sees its test."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Indices, Texts, where
from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.demand.build import allowed_sites
from mitlp_opt.demand.paper.competition import brand_weights
from mitlp_opt.instance.digest import digest
from mitlp_opt.instance.instance import plain_settings
from mitlp_opt.instance.settings import Settings, name_key
from mitlp_opt.problem.problem import Options
from mitlp_opt.research.baselines.evidence import SPACING, CheckinLog, Evidence, Unsupported
from mitlp_opt.research.baselines.registry import BASELINES, GRIDS
from mitlp_opt.research.evaluation.defaults import FINAL_EFFORT, INTENSITY, SPACED
from mitlp_opt.research.evaluation.splits import Split
from mitlp_opt.research.intensity.choice import Chooser
from mitlp_opt.research.intensity.features import features_of
from mitlp_opt.research.intensity.fit import Intensity, fit_intensity
from mitlp_opt.research.learning.defaults import BY_DATE, COVERAGE_GAP
from mitlp_opt.research.learning.folds import Fold, make_folds, mean_fit, measure, members, size_for
from mitlp_opt.research.learning.learned import WEIGHT_NAMES
from mitlp_opt.research.learning.predictor import Prediction, Predictor, Solver, StepLimit
from mitlp_opt.research.learning.search import Budget, FoldScorer, best_of, search, space_of
from mitlp_opt.research.learning.survey import Survey, rows_of


def ablations(
    learned: Settings, unlearned: Settings, brands: Texts
) -> Iterator[tuple[str, Settings]]:
    """`brands` are those of the visible facilities."""
    yield "learning", unlearned
    for group, names in WEIGHT_NAMES.items():
        for name in names:
            weights = zip(names, getattr(learned, group), strict=True)
            rest = tuple(0.0 if other == name else weight for other, weight in weights)
            yield name, replace(learned, **{group: rest})  # type: ignore[arg-type]
    if len(set(brands)) > 1:
        mean = float(brand_weights(brands, learned).mean())
        yield "brands", replace(learned, brand_weights=dict.fromkeys(brands, mean))


Record = dict[str, Any]


@dataclass(frozen=True)
class Tuning:
    budget: Budget
    folds: int
    radius: float
    gap: float
    effort: int


class Job(NamedTuple):
    split: Split
    method: str
    sizes: tuple[int, ...]  # rising; tuning and ablations are at the first
    tuning: Tuning
    ablate: bool
    borrowers: tuple[str, ...]  # the methods that predict with this one's weights


def perform(whole: Survey, job: Job) -> Record:
    """`plans`, the `settings` chosen and any `impossible` k, or why the method was `skipped`."""
    training, seen = job.split.surveys(whole)
    method = _baseline if job.method in BASELINES else _model
    try:
        return (_intensity if job.method == INTENSITY else method)(training, seen, job)
    except (Unsupported, InputError) as error:
        return {"skipped": str(error)}


def _folds(training: Survey, job: Job) -> tuple[list[Fold], int]:
    """The same for every method."""
    split, rng = job.split, np.random.default_rng([job.split.seed, 1])
    folds = make_folds(training, split.category, split.protocol, job.tuning.folds, rng)
    return folds, size_for(folds, job.sizes[0])


def _model(training: Survey, seen: Survey, job: Job) -> Record:
    category, tuning, settings = job.split.category, job.tuning, seen.data.settings
    solver = _as(job.method, Solver("exact", tuning.gap, tuning.effort, job.split.seed))
    if job.method != "kmedoids":  # the paper runs it without learning
        folds, k = _folds(training, job)
        space, _ = space_of(training, category, tuning.budget.brands)
        scorer = FoldScorer(folds, category, k, solver, tuning.radius)
        trials = search(space, len(folds), tuning.budget, job.split.seed, scorer.run_here)
        settings = best_of(trials).settings
        del scorer, folds
    predictor = Predictor(seen.data, category)
    solver = replace(solver, effort=FINAL_EFFORT * solver.effort)

    record: Record = {"plans": [], "settings": plain_settings(settings), "impossible": []}

    def predict(method: str, model: Settings, sizes: Sequence[int], without: str | None) -> None:
        """A k at which the method has no plan costs only that k."""
        try:
            predictions = predictor.predict(model, sizes, _as(method, solver))
        except InputError as error:
            if len(sizes) == 1:
                record["impossible"].append([method, sizes[0], str(error)])
            for k in sizes if len(sizes) > 1 else ():
                predict(method, model, [k], without)
        else:
            record["plans"] += [_plan(method, each, without) for each in predictions]

    predict(job.method, settings, job.sizes, None)
    can_ablate = job.ablate and any(len(it["sites"]) == job.sizes[0] for it in record["plans"])
    for method in job.borrowers:
        predict(method, settings, job.sizes, None)
    brands = seen.places.brand[members(seen, category)]
    for name, less in ablations(settings, seen.data.settings, brands) if can_ablate else ():
        predict(job.method, less, job.sizes[:1], name)
    return record


def _as(method: str, solver: Solver) -> Solver:
    if method == SPACED:
        return replace(solver, method="exact", min_spacing=SPACING)
    return replace(solver, method=method, min_spacing=None)


def _intensity(training: Survey, seen: Survey, job: Job) -> Record:
    """It has nothing to tune. Each ablation is fitted anew."""
    category, tuning, control = job.split.category, job.tuning, Control(threads=1)
    learned = features_of(training, category, control)
    features = learned if seen is training else features_of(seen, category, control)
    chooser = Chooser(seen.data, features.squares, tuning.radius)
    options = Options(COVERAGE_GAP, job.split.seed)

    def plan(intensity: Intensity, k: int, without: str | None = None) -> Record:
        limit = StepLimit(FINAL_EFFORT * tuning.effort)
        choice = chooser.choose(intensity.shares(features), k, options, limit)
        return _plan(job.method, Prediction(choice.sites, choice.gap), without)

    whole = fit_intensity(learned)
    plans = [plan(whole, k) for k in job.sizes]
    for group in dict.fromkeys(it.group for it in learned.columns) if job.ablate else ():
        plans.append(plan(fit_intensity(learned, group), job.sizes[0], group))
    return {"plans": plans, "settings": whole.coefficients}


def _baseline(training: Survey, seen: Survey, job: Job) -> Record:
    folds, k = _folds(training, job)
    xy = seen.data.sites.xy
    assert xy is not None

    def loss(settings: dict[str, Any]) -> float:
        radius = job.tuning.radius
        fits = [measure(xy[_ranked(it.seen, job, k, settings)], it.targets, radius) for it in folds]
        return mean_fit(fits).loss

    grid = GRIDS[job.method]
    settings = min(grid, key=loss) if len(grid) > 1 else grid[0]
    ranked = _ranked(seen, job, job.sizes[-1], settings)
    plans = [_plan(job.method, Prediction(ranked[:k])) for k in job.sizes]
    return {"plans": plans, "settings": settings}


def _ranked(survey: Survey, job: Job, k: int, settings: dict[str, Any]) -> Indices:
    data, log = survey.data, rows_of(survey.log, ~np.isnan(survey.log.xy[:, 0]))
    times = log.times.astype(np.float64)
    placed = CheckinLog(log.customer, log.category, log.xy, log.weekday, log.minute, times)
    # An excluded site that was chosen and then dropped would still shut out its neighbours.
    allowed = allowed_sites(data.sites, data.query)
    city = replace(survey.city, site_node=survey.city.site_node[allowed])
    data = replace(data, sites=data.sites.take(allowed), content=city)
    evidence = Evidence(data, name_key(job.split.category.name), placed)
    baseline, control = BASELINES[job.method], Control(threads=1)
    return where(allowed)[baseline(evidence, k, job.split.seed, control, **settings)]


def _plan(method: str, prediction: Prediction, without: str | None = None) -> Record:
    gap = prediction.gap if prediction.gap is not None and np.isfinite(prediction.gap) else None
    return {"method": method, "sites": prediction.sites.tolist(), "gap": gap, "without": without}


def job_keys(survey: Survey, jobs: Sequence[Job]) -> list[str]:
    """Dates count only where they are used, since they are read only then."""
    city = _survey_digest(survey)
    dated = digest(city, survey.places.opened)
    return [digest(dated if job.split.protocol == BY_DATE else city, job) for job in jobs]


def _survey_digest(survey: Survey) -> str:
    """Names, notes and the default query play no part."""
    data = survey.data
    sites: tuple[object, ...] = (
        data.sites.ids,
        data.sites.capacity,
        data.sites.xy,
        data.query.exclude,
    )
    if data.query.only_in or data.query.avoid:
        sites += data.query.only_in, data.query.avoid
    undated = survey.city.trips._replace(day=np.empty(0, np.int32))
    city = replace(survey.city, trips=undated, intake=None)
    places = survey.places._replace(opened=np.empty(0))
    return digest(
        sites, data.customers, data.settings, city, places, survey.log, survey.trip_places
    )
