"""The search for the weights of least loss, by CMA-ES."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from mitlp_opt.instance.settings import Category, Settings
from mitlp_opt.learning.dpln import Dpln, fit_dpln
from mitlp_opt.learning.folds import Fold, members
from mitlp_opt.learning.matching import Fit, mean_fit, measure
from mitlp_opt.learning.predictor import Predictor, Solver
from mitlp_opt.learning.space import Space
from mitlp_opt.learning.survey import Survey

_REGULARISER = 1e-8
_FIRST_STEP = 0.5
Attempt = tuple[Settings, int]  # the weights, and the index of a fold
RunAll = Callable[[Sequence[Attempt]], Iterable[tuple[int, Fit]]]


@dataclass(frozen=True)
class Budget:
    trials: int
    population: int
    brands: int


class Trial(NamedTuple):
    number: int
    settings: Settings
    fit: Fit  # the mean over the folds, with the penalty in its loss


class Bench:
    """The folds, ready to score any weights."""

    def __init__(
        self, folds: Sequence[Fold], category: Category, k: int, solver: Solver, radius: float
    ) -> None:
        self.folds = len(folds)
        self._targets = [fold.targets for fold in folds]
        self._cities = [fold.seen.data for fold in folds]
        self._category, self._k, self._solver, self._radius = category, k, solver, radius
        self._predictors: dict[int, Predictor] = {}

    def score(self, attempt: Attempt) -> Fit:
        settings, fold = attempt
        fresh = Predictor(self._cities[fold], self._category)
        predictor = self._predictors.setdefault(fold, fresh)
        (prediction,) = predictor.predict(settings, [self._k], self._solver)
        return measure(predictor.xy[prediction.sites], self._targets[fold], self._radius)

    def run_here(self, attempts: Sequence[Attempt]) -> Iterable[tuple[int, Fit]]:
        return enumerate(map(self.score, attempts))


def space_of(survey: Survey, category: Category, most_brands: int) -> tuple[Space, Dpln | None]:
    """Its start is the city's own settings, with the fitted distribution if there is one."""
    city, start = survey.city, survey.data.settings
    if dpln := fit_dpln(np.diff(city.friends.start)):
        start = replace(start, dpln=(round(dpln.a, 4), round(dpln.b, 4)))
    brands = survey.places.brand[members(survey, category)].tolist()
    is_social = bool(len(city.friends.friend) or len(city.checkins.total))
    return Space(start, brands, most_brands, is_social), dpln


def search(space: Space, folds: int, budget: Budget, seed: int, run_all: RunAll) -> Iterator[Trial]:
    """The trials as they finish, the start first. It ends early if `run_all` does."""
    rng, strategy, done = np.random.default_rng(seed), None, 1
    first = list(_score([space.start], 0, folds, run_all))
    yield from first
    while first and done < budget.trials:
        if strategy is None or strategy.stop():  # it has converged, or met only equal losses
            strategy = _strategy(space.size, budget.population, rng)
        points = strategy.ask()
        batch = [space.settings_at(point) for point in points[: budget.trials - done]]
        losses = {}
        for trial in _score(batch, done, folds, run_all):
            losses[trial.number] = trial.fit.loss
            yield trial
        if len(losses) < len(points):
            return
        strategy.tell(points, [losses[number] for number in sorted(losses)])
        done += len(points)


def best_of(trials: Iterable[Trial]) -> Trial:
    return min(trials, key=lambda trial: (trial.fit.loss, trial.number))


def _score(batch: list[Settings], first: int, folds: int, run_all: RunAll) -> Iterator[Trial]:
    fits = defaultdict(list)
    for index, fit in run_all([(settings, fold) for settings in batch for fold in range(folds)]):
        fits[place := index // folds].append(fit)
        if len(fits[place]) == folds:
            mean, settings = mean_fit(fits[place]), batch[place]
            yield Trial(first + place, settings, mean._replace(loss=mean.loss + _penalty(settings)))


def _penalty(settings: Settings) -> float:
    weights = (
        *settings.utility_weights,
        *settings.social_weights,
        *settings.popularity_weights,
        *settings.brand_weights.values(),
    )
    return _REGULARISER * math.fsum(weight**2 for weight in weights)


def _strategy(size: int, population: int, rng: np.random.Generator) -> Any:
    cma = import_module("cma")  # it imports pyplot, which is slow

    options = {
        "bounds": [-1, 1],
        "popsize": population,
        # Otherwise it seeds and draws from NumPy's global generator, prints, and uses files.
        "randn": lambda *shape: rng.standard_normal(shape),
        "seed": np.nan,
        "CMA_mirrors": 0,
        "verbose": -9,
        "signals_filename": "",
    }
    return cma.CMAEvolutionStrategy(np.zeros(size), _FIRST_STEP, options)
