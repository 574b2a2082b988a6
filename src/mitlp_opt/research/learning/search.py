"""The search for the weights of least loss, by CMA-ES."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import helmert
from scipy.special import softmax

from mitlp_opt.core.arrays import Floats
from mitlp_opt.core.checks import check_whole_number
from mitlp_opt.core.findings import Finding
from mitlp_opt.demand.build import allowed_sites, category_of
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.query import merge_query
from mitlp_opt.instance.settings import Category, Settings
from mitlp_opt.research.learning.dpln import Dpln, fit_dpln
from mitlp_opt.research.learning.folds import Fit, Fold, mean_fit, measure, members
from mitlp_opt.research.learning.predictor import Predictor, Solver
from mitlp_opt.research.learning.survey import Survey

# A group of weights is the softmax of its coordinates times this. Customers are worth tens at a
# site and rivals a few, so the popularity weights need the widest range of ratios.
_STRETCH = {"utility_weights": 3.5, "social_weights": 3.5, "popularity_weights": 5.0}
_LEAST_OF_A_BRAND = 3
_DIGITS = 6


class Space:
    """Each coordinate runs from -1 to 1. At the centre, weights are equal and brands count 0."""

    def __init__(
        self, start: Settings, brands: Sequence[str], most_brands: int, is_social: bool
    ) -> None:
        self.start = start
        # With neither friends nor check-ins, there is nothing for the social weights to choose.
        self.groups = [name for name in _STRETCH if is_social or name != "social_weights"]
        self.brands = brand_groups(brands, most_brands)
        self.size = sum(len(getattr(start, name)) - 1 for name in self.groups) + len(self.brands)

    def settings_at(self, point: Floats) -> Settings:
        changes = {}
        for name in self.groups:
            count = len(getattr(self.start, name))
            own, point = point[: count - 1], point[count - 1 :]
            weights = softmax(_STRETCH[name] * (helmert(count) * own[:, None]).sum(axis=0))
            changes[name] = tuple(round(float(weight), _DIGITS) for weight in weights)
        brands = {
            brand: round(float(weight), _DIGITS)
            for group, weight in zip(self.brands, point, strict=True)
            for brand in group
        }
        given = {**self.start.brand_weights, **brands}
        return replace(self.start, **changes, brand_weights=given)  # type: ignore[arg-type]


def brand_groups(brands: Sequence[str], most: int) -> list[tuple[str, ...]]:
    """The commonest brands each alone, and then all the others together."""
    counts = Counter(brands)
    ranked = sorted(counts, key=lambda brand: (-counts[brand], brand))
    own = [brand for brand in ranked if counts[brand] >= _LEAST_OF_A_BRAND][:most]
    rest = tuple(ranked[len(own) :])
    return [(brand,) for brand in own] + ([rest] if rest else [])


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


class FoldScorer:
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


MOST = 1_000_000


def checked_budget(trials: int, population: int, brands: int) -> Budget:
    return Budget(
        check_whole_number(trials, "trials", 1, MOST),
        check_whole_number(population, "population", 4, MOST),
        check_whole_number(brands, "brands", 0, MOST),
    )


def category_named(data: InstanceData, name: str | None) -> Category:
    category = category_of(data, merge_query(data.query, category=name))
    assert category is not None
    return category


def open_candidates(data: InstanceData) -> int:
    return int(allowed_sites(data.sites, data.query).sum())


def unused_constraints(data: InstanceData, names: tuple[str, ...] = ()) -> Iterator[Finding]:
    """A warning about these parts of the query, and those that no prediction honours."""
    names = ("serve_all", "require", "budget", *names)
    if given := [name for name in names if getattr(data.query, name) not in (None, False, ())]:
        yield Finding(
            "constraints_unused",
            "query: {names} plays no part in a prediction.",
            "The limits that were set for plans play no part in a prediction.",
            names=", ".join(given),
        )
