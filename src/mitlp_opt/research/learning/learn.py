"""`learn`."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import suppress

import numpy as np

from mitlp_opt.core.checks import check_number, check_whole_number, one_of
from mitlp_opt.core.control import Control
from mitlp_opt.core.docstrings import described
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.executors import SharedInput, checked_executor
from mitlp_opt.core.findings import UNSAID, Finding, impersonal_warnings
from mitlp_opt.core.names import counted
from mitlp_opt.instance.instance import plain_settings
from mitlp_opt.instance.query import merge_query
from mitlp_opt.planning.load import Source, as_instance
from mitlp_opt.problem.run import OnProgress, checked_run
from mitlp_opt.research.learning import defaults
from mitlp_opt.research.learning.dpln import LEAST_DISTINCT, Dpln
from mitlp_opt.research.learning.folds import Fit, make_folds, size_for
from mitlp_opt.research.learning.learned import Learned, trials_sheet
from mitlp_opt.research.learning.predictor import Solver
from mitlp_opt.research.learning.search import (
    MOST,
    Attempt,
    FoldScorer,
    Trial,
    best_of,
    category_named,
    checked_budget,
    open_candidates,
    search,
    space_of,
    unused_constraints,
)
from mitlp_opt.research.learning.survey import SurveyReader


@described()
def learn(
    instance: Source,
    k: int | None = None,
    *,
    category: str | None = None,
    method: defaults.PredictorName = "exact",
    protocol: defaults.ProtocolName = defaults.HELD_OUT,
    min_spacing: float | None = None,
    trials: int = defaults.TRIALS,
    folds: int = defaults.FOLDS,
    population: int = defaults.POPULATION,
    brands: int = defaults.BRANDS,
    radius: float = defaults.HIT_RADIUS,
    gap: float = defaults.GAP,
    effort: int = defaults.EFFORT,
    time_limit: float | None = None,
    seed: int = 0,
    executor: Executor | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: OnProgress | None = None,
    stop: threading.Event | None = None,
) -> Learned:
    """Find the weights under which a method best predicts the category's facilities.

    Each trial hides each fold of the facilities in turn, and predicts k of it. The weights are the
    same wherever the trials run. The time limit, `stop` and Ctrl-C each end the search with its
    best trial so far.

    Args:
        k: The number of sites to predict in a fold. The default is the query's, or 20.
        method: The method that predicts.
        protocol: `held-out` hides random folds, `by-date` predicts newer facilities from older
            ones, and `paper` hides nothing.
        category: The kind of facility. The default is the query's.
        min_spacing: The least straight distance between predicted sites, in metres, for `exact`.
        radius: A prediction within so many metres of its facility is a hit.

    Returns:
        The weights, for `Instance.with_settings`, and every trial.

    Raises:
        InputError: The input is invalid, or the category has too few facilities.
    """
    run = checked_run(time_limit=time_limit, gap=gap, seed=seed, progress=progress, stop=stop)
    where, budget = (
        checked_executor(executor, scheduler, workers),
        checked_budget(trials, population, brands),
    )
    one_of("method", method, defaults.PREDICTORS)
    one_of("protocol", protocol, defaults.PROTOCOLS)
    folds, effort = (
        check_whole_number(folds, "folds", 1, MOST),
        check_whole_number(effort, "effort", 0, 2**62),
    )
    radius, seed = check_number(radius, "radius", above=0), run.options.seed
    instance = as_instance(instance, run)
    control = Control(run.time_limit, 1, progress, run.stop)
    reader, data = SurveyReader(instance), instance.data
    kind, query = (
        category_named(data, category),
        merge_query(
            data.query, k=k if k is None else check_whole_number(k, "k", 1), min_spacing=min_spacing
        ),
    )
    if query.min_spacing and method != "exact":
        raise InputError(f"The method `{method}` cannot honour `min_spacing`. Use `exact`.")

    control.report("making folds")
    survey = reader.read(with_dates=protocol == defaults.BY_DATE)
    parts = make_folds(survey, kind, protocol, folds, np.random.default_rng([seed, 1]))
    asked = query.k or defaults.K
    size = min(size_for(parts, asked), open_candidates(data))
    space, dpln = space_of(survey, kind, budget.brands)
    solver = Solver(method, run.options.gap, effort, seed, query.min_spacing)
    done: list[Trial] = []
    with where.open() as pool, suppress(KeyboardInterrupt):
        shared = SharedInput(FoldScorer(parts, kind, size, solver, radius), pool, where.window)

        def run_all(attempts: Sequence[Attempt]) -> Iterator[tuple[int, Fit]]:
            return shared.run(FoldScorer.score, attempts, lambda: control.remaining <= 0)

        control.report("computing features")
        for trial in search(space, len(parts), budget, seed, run_all):
            done.append(trial)
            stage = f"{len(done):,} of {budget.trials:,} trials"
            control.report(
                f"{stage}, RMSE {best_of(done).fit.rmse:,.0f} m,", len(done) / budget.trials
            )

    done.sort(key=lambda trial: trial.number)
    best = best_of(done) if done else None
    warnings = [
        *impersonal_warnings(data.warnings),
        *unused_constraints(data),
        *_about_dpln(dpln, survey.city.friends.friend.size),
    ]
    if protocol == defaults.PAPER:
        warnings.append(
            Finding(
                "trial_not_blind",
                "Under `paper` a trial sees the facilities that it is to predict.",
                UNSAID,
            )
        )
    else:
        warnings += reader.leaks
    if size < asked:
        warnings.append(
            Finding(
                "fewer_predictions",
                "k is {size:,}, not {asked:,}: each prediction needs a facility of its own.",
                UNSAID,
                size=size,
                asked=asked,
            )
        )
    if len(done) < budget.trials:
        cause = "at the time limit" if control.seconds >= control.time_limit else "on request"
        warnings.append(
            Finding(
                "trials_stopped",
                "Stopped {cause}, after {trials}.",
                cause=cause,
                trials=counted(len(done), "trial"),
            )
        )
    if len(done) > 1 and best is done[0]:
        warnings.append(
            Finding(
                "no_better_trial",
                "No trial did better than the weights that the instance already has.",
            )
        )
    return Learned(
        instance=data.name,
        synthetic=data.synthetic,
        seconds=control.seconds,
        warnings=tuple(warnings),
        category=kind.name,
        model=plain_settings(best.settings if best else space.start),
        start=plain_settings(data.settings),
        brand_groups=[list(group) for group in space.brands],
        dpln_fit=dpln._asdict() if dpln else None,
        method=method,
        protocol=protocol,
        k=size,
        min_spacing=query.min_spacing,
        folds=len(parts),
        radius=radius,
        seed=seed,
        fit=best.fit._asdict() if best else None,
        start_fit=done[0].fit._asdict() if done else None,
        _sheets={"trials": trials_sheet(done, space)},
    )


def _about_dpln(dpln: Dpln | None, friendships: int) -> Iterator[Finding]:
    if dpln is None and friendships:
        yield Finding(
            "dpln_unfitted",
            "`dpln` is left as it was: a fit needs {least} different counts of friends.",
            UNSAID,
            least=LEAST_DISTINCT,
        )
    if dpln and dpln.is_at_limit:
        yield Finding(
            "dpln_at_limit",
            "An exponent of `dpln` is at the limit of its range: the counts of friends show no "
            "power law on that side.",
            UNSAID,
        )
