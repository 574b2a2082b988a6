"""The sites that the model chooses in one city, under any weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mitlp_opt.city.city import City
from mitlp_opt.core.arrays import Indices
from mitlp_opt.core.control import Control, Stopped
from mitlp_opt.core.errors import InputError
from mitlp_opt.demand.bays.build import without_bays
from mitlp_opt.demand.build import build_problem
from mitlp_opt.demand.paper.competition import Nearness, brand_weights, nearness, rivals_of
from mitlp_opt.demand.paper.reweighting import CityFeatures
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.query import Query
from mitlp_opt.instance.settings import Category, Settings
from mitlp_opt.methods.forest.build import build_forest
from mitlp_opt.methods.forest.query import pick_sites
from mitlp_opt.methods.registry import method_named
from mitlp_opt.methods.running import solve_by
from mitlp_opt.problem.problem import Options, Problem, relative_gap


class Prediction(NamedTuple):
    sites: Indices
    gap: float | None = None  # as proved by `exact`


@dataclass(frozen=True)
class Solver:
    method: str
    gap: float
    effort: int  # the steps that `exact` may take once it has a plan
    seed: int
    min_spacing: float | None = None


class Predictor:
    """Whatever the weights do not change is worked out at the first call, and kept."""

    def __init__(self, data: InstanceData, category: Category) -> None:
        data, category = without_bays(data, category)
        assert isinstance(data.content, City) and data.sites.xy is not None
        self.xy = data.sites.xy
        self._data, self._city, self._category = data, data.content, category
        self._rivals, self._brands = rivals_of(self._city, category)

    def predict(self, settings: Settings, sizes: Sequence[int], solver: Solver) -> list[Prediction]:
        """One for each number of sites."""
        problem = self.problem(settings)
        if solver.method != "forest":
            return [_solve(problem, k, solver) for k in sizes]
        switches = method_named("forest").switches
        forest = build_forest(problem, Control(threads=1), exact=False, switches=switches)
        return [Prediction(pick_sites(forest, k, problem, Control(threads=1))[0]) for k in sizes]

    def problem(self, settings: Settings) -> Problem:
        """For one site."""
        if settings.peers == "served":  # its utilities depend on the plan, and cannot be kept
            return build_problem(replace(self._data, settings=settings), self._query, Control())
        problem, features, near = self._unweighed
        rivalry = near.weighed(brand_weights(self._brands, settings), len(self.xy))
        bonus = settings.popularity_weights[1] * rivalry
        return replace(problem, bonus=bonus, source=features.weighed(settings, Control()))

    @property
    def _query(self) -> Query:
        own = self._data.query
        return Query(
            self._category.name, 1, exclude=own.exclude, only_in=own.only_in, avoid=own.avoid
        )

    @cached_property
    def _unweighed(self) -> tuple[Problem, CityFeatures, Nearness]:
        data, control = self._data, Control()
        # Only its capacities and constraints are used, so it is built with nothing to search for.
        bare = replace(
            data,
            content=replace(self._city, category_keys=()),
            settings=replace(data.settings, detour_scale="reach"),
        )
        return (
            build_problem(bare, self._query, control),
            CityFeatures(self._city, data.customers, self._category, data.settings, control),
            nearness(self.xy, self._rivals, data.settings.competition_radius, control),
        )


class StepLimit(Control):
    """A limit on work and not on time, so that a busy machine gives the same plan."""

    def __init__(self, steps: float) -> None:
        super().__init__(threads=1)
        self._steps = steps

    def check(self) -> None:
        if self.objective is not None:
            self._steps -= 1
        if self._steps < 0:
            raise Stopped


def _solve(problem: Problem, k: int, solver: Solver) -> Prediction:
    problem = replace(problem, k=k, min_spacing=solver.min_spacing)
    control = StepLimit(solver.effort if solver.method == "exact" else np.inf)
    outcome = solve_by(
        method_named(solver.method), problem, Options(solver.gap, solver.seed), control
    )
    if outcome.plan is None:
        raise InputError(outcome.infeasible or f"`{solver.method}` found no plan of {k:,} sites.")
    if outcome.bound is None or control.objective is None:
        return Prediction(outcome.plan.sites)
    return Prediction(outcome.plan.sites, relative_gap(control.objective, outcome.bound))
