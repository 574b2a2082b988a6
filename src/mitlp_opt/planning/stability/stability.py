"""`stability`: which of a plan's choices hold when the demand is drawn again."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Unpack

import numpy as np

from mitlp_opt.city.city import City
from mitlp_opt.core.arrays import Floats, Indices
from mitlp_opt.core.checks import check_number, check_whole_number, one_of
from mitlp_opt.core.control import Control, stopping_on_ctrl_c
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.executors import ExecutorChoice, SharedInput, checked_executor
from mitlp_opt.core.figures import percent, plain_number, quantity, with_unit
from mitlp_opt.core.findings import STRAIGHT_LINES, Finding, impersonal_warnings
from mitlp_opt.core.names import counted, marked
from mitlp_opt.demand.build import (
    build_problem,
    category_of,
    find_sites,
    goal_of,
    is_timed,
    question_warnings,
)
from mitlp_opt.demand.existing import existing_of
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.instance import plain_settings
from mitlp_opt.instance.query import Query
from mitlp_opt.methods.custom import check_choice
from mitlp_opt.methods.registry import method_named
from mitlp_opt.planning.keywords import ExactKeywords, run_from, with_keywords
from mitlp_opt.planning.load import Source, data_of, query_of
from mitlp_opt.planning.solve import solve_query
from mitlp_opt.planning.stability.trial import FIGURES, Question, Trial, run_trial
from mitlp_opt.planning.stored import PlanSource, StoredPlan, read_plan
from mitlp_opt.planning.what_ifs.defaults import (
    MANY_SITES,
    NEAR_RADIUS,
    RESAMPLED,
    SAMPLE_GAP,
    SAMPLE_SECONDS,
    SAMPLES,
    Resampled,
)
from mitlp_opt.planning.what_ifs.series import refuse_closures
from mitlp_opt.problem.goal import Goal
from mitlp_opt.problem.problem import OPTIMAL_GAP
from mitlp_opt.problem.run import Run
from mitlp_opt.problem.spacing import point_tree
from mitlp_opt.results.notices import unchecked_sites
from mitlp_opt.results.own_columns import own_columns
from mitlp_opt.results.privacy import homes_among
from mitlp_opt.results.tabulated import A_HOME, Row, Sheet, Tabulated
from mitlp_opt.results.words import site_name
from mitlp_opt.tables.write import EXTENSIONS, write_png

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

FIRM, LIKELY = 0.8, 0.5  # the shares of resamples from which a site is called so
_MOST_SAMPLES = 10_000
_FEW_CUSTOMERS = 30
_FEW_PAIRS = 50_000  # such resamples are solved before a worker would have started


@dataclass(frozen=True, eq=False, kw_only=True)
class Stability(Tabulated):
    """How a plan fares on resamples of its demand. It names no customer, and its map shows none.

    Attributes:
        headline: The finding, in words.
        objective: That of the plan, on the demand as it was given.
        solved: How many resamples have a plan of their own.
        failed: On how many of those the plan does not meet the goal.
        mean_loss: The plan's mean loss on the others, in `unit`, against each one's own best plan.
        mean_loss_at_most: The same against each one's bound.
        mean_share_lost: `mean_loss` as a share, measured as `gap` is.
        mean_share_lost_at_most: `mean_loss_at_most` as a share.
        worst_share_lost: The greatest share lost on a resample.
        resample: What was drawn.
        radius: The metres within which a site is near, or None if the sites have no positions.
    """

    EXTENSIONS: ClassVar[tuple[str, ...]] = (*EXTENSIONS, ".png")

    goal: str
    unit: str | None
    objective: float
    headline: str
    seed: int
    resample: str
    radius: float | None
    solved: int
    failed: int
    mean_loss: float | None
    mean_loss_at_most: float | None
    mean_share_lost: float | None
    mean_share_lost_at_most: float | None
    worst_share_lost: float | None
    _data: InstanceData = field(repr=False)
    _sites: Indices = field(repr=False)

    @cached_property
    def sites(self) -> "pd.DataFrame":
        """For each site, the share of resamples that chose it (`same`) or one close by (`near`)."""
        return self._frame("sites")

    @cached_property
    def samples(self) -> "pd.DataFrame":
        """For each resample, what the plan achieves, and its own best plan and bound."""
        return self._frame("samples")

    @cached_property
    def others(self) -> "pd.DataFrame":
        """The sites outside the plan that resamples chose, the most often chosen first."""
        return self._frame("others")

    def to_figure(self) -> "Figure":
        """The map of a `.png`, as a matplotlib figure that pyplot does not know of."""
        from mitlp_opt.results.site_map import Mark, draw_sites

        data = self._data
        if data.sites.xy is None or not self.solved or not len(self._sites):
            raise InputError("Cannot draw a map: it needs sites with positions, and a resample.")
        marks = [
            Mark(row["verdict"], row["name"], f"{row['near']:.0%}", xy, xy)
            for row, xy in zip(self.rows("sites"), data.sites.xy[self._sites], strict=True)
        ]
        title = f"{marked(self.instance, self.synthetic)}: how firm each site is"
        key = f"A site is firm from {FIRM:.0%} of the resamples, and likely from {LIKELY:.0%}."
        lines = [self.headline, key, *unchecked_sites(data)]
        lines += [it.shared for it in data.warnings if it.code == STRAIGHT_LINES]
        return draw_sites(title, lines, marks, data, data.description)

    def _draw(self, path: Path, table: str, personal: bool) -> None:
        write_png(path, self.to_figure(), 150)

    def _shown(self) -> Iterator[str | Sheet]:
        yield self.headline
        yield self._sheet("sites")


@with_keywords(time_limit=SAMPLE_SECONDS, gap=None)
def stability(
    instance: Source,
    k: int | None = None,
    *,
    plan: PlanSource | None = None,
    samples: int = SAMPLES,
    radius: float = NEAR_RADIUS,
    resample: Resampled = RESAMPLED[0],
    workers: int | None = None,
    executor: Executor | None = None,
    scheduler: str | None = None,
    **keywords: Unpack[ExactKeywords],
) -> Stability:
    """Solve on bootstrap resamples of the demand, and hold one plan against them.

    `time_limit` is for each solve. `gap` defaults to 1e-6, or 5e-3 among over 1,000 sites.

    Args:
        plan: A result or its JSON file, whose query is then the default. Without it, the instance
            is solved first.
        samples: The number of resamples.
        radius: A site that opens within so many metres of one of the plan's counts as near it.
        resample: What is drawn with replacement: `customers`, the rows of demand, or the `people`
            that they count.

    Returns:
        How often each site is chosen again, and what the plan loses on each resample.

    Raises:
        InputError: The input is invalid, or there is no plan to test.
    """
    samples = check_whole_number(samples, "samples", 1, _MOST_SAMPLES)
    radius, unit = check_number(radius, "radius", least=0), one_of("resample", resample, RESAMPLED)
    run, choice = run_from(keywords), checked_executor(executor, scheduler, workers)
    if workers is None and run.threads is not None:
        choice = choice._replace(workers=run.threads)
    stored = None if plan is None else read_plan(plan, "plan")
    data = data_of(instance, run)
    if unit == "people" and data.customers.counts.dtype.kind != "i":
        raise InputError("Only whole people can be drawn, and these counts are fractional.")
    if keywords.get("gap") is None and len(data.sites.ids) > MANY_SITES:
        run = replace(run, options=replace(run.options, gap=SAMPLE_GAP))
    asked = {**keywords, "query": keywords.get("query") or (stored and stored.query)}
    query = query_of(data, asked, k)
    refuse_closures(query, "`stability`")
    if 0 in (query.k, query.max_k):
        raise InputError("`stability` cannot be combined with a k of 0, at which no site may open.")
    with run.control() as control, stopping_on_ctrl_c(run.stop):
        if stored is None:
            result = solve_query(data, query, method_named("exact"), run)
            if not result.has_plan:
                advice = " Raise `time_limit`, or give a `plan`." * (result.status == "unknown")
                raise InputError(f"There is no plan to test: {result.reason}.{advice}")
            stored = read_plan(result, "plan")
        question = _question(data, query, stored, unit, run)
        if plan is not None:
            problem = build_problem(data, query, Control(threads=run.threads))
            check_choice(problem, problem.with_existing(question.sites), stored.label)
        is_small = len(data.sites.ids) * len(data.customers.ids) <= _FEW_PAIRS
        is_small &= not (workers or is_timed(data, query))
        trials = _run_all(question, samples, choice, is_small, control)
        warnings = impersonal_warnings(question_warnings(data, query))
        warnings += [*_doubts(question, stored, trials, samples), *unchecked_sites(data)]
        return _answer(question, stored, trials, radius, warnings, control.seconds)


def _question(data: InstanceData, query: Query, plan: StoredPlan, unit: str, run: Run) -> Question:
    sites = find_sites(data.sites.ids, tuple(row["id"] for row in plan.sites), plan.label)
    facilities = existing_of(data, query, category_of(data, query)).ids
    number = {name: len(data.sites.ids) + at for at, name in enumerate(facilities)}
    number |= {row["id"]: site for row, site in zip(plan.sites, sites.tolist(), strict=True)}
    rows = [row for row in (*plan.sites, *plan.existing) if row["id"] in number]
    bays = {number[row["id"]]: row["bays"] for row in rows if row.get("bays") is not None}
    return Question(data, query, sites, bays, unit, run.options, run.time_limit)


def _run_all(
    question: Question, samples: int, choice: ExecutorChoice, is_small: bool, control: Control
) -> list[Trial]:
    """In the order of their numbers. After a stop, those that had finished."""
    done: dict[int, Trial] = {}

    def report() -> None:
        control.report(f"resample {min(len(done) + 1, samples)} of {samples}", len(done) / samples)

    report()
    if choice.executor is None and choice.scheduler is None and (is_small or choice.workers == 1):
        for number in range(samples):
            trial = run_trial(question, number, 1, control.stop)
            if control.stop.is_set():
                break
            done[number] = trial
            report()
    else:
        with choice._replace(workers=min(choice.workers, samples)).open() as executor:
            shared = SharedInput(question, executor, choice.window)
            for number, trial in shared.run(run_trial, range(samples), control.stop.is_set):
                done[number] = trial
                report()
    return [done[number] for number in sorted(done)]


def _doubts(
    question: Question, plan: StoredPlan, trials: Sequence[Trial], samples: int
) -> Iterator[Finding]:
    data, rows = question.data, [trial.figures for trial in trials]
    asked = question.options.gap + OPTIMAL_GAP
    if len(trials) < samples:
        yield Finding(
            "resampling_stopped",
            "Stopped on request, after {done:,} of {asked}.",
            done=len(trials),
            asked=counted(samples, "resample"),
        )
    if unsolved := [trial.figures["reason"] for trial in trials if trial.chosen is None]:
        yield Finding(
            "resamples_unsolved",
            "Left out {resamples} with no plan: {reason}.",
            resamples=counted(len(unsolved), "resample"),
            reason=unsolved[0],
        )
    gaps = [1 if row["gap"] is None else row["gap"] for row in rows if row["best"] is not None]
    if loose := [gap for gap in gaps if gap > asked]:
        yield Finding(
            "resamples_unproved",
            "{resamples} ended with a gap of up to {gap}, so the search's own slack is part of "
            "what moves the sites. Raise `time_limit`.",
            "The search for {resamples} ended early, which is part of what moves the sites.",
            resamples=counted(len(loose), "resample"),
            gap=percent(max(loose)),
        )
    if (own_gap := plan.gap or 0) > asked:
        yield Finding(
            "own_gap",
            "The plan's own gap is {gap}, which may be part of what it loses.",
            "The plan may be up to {gap} from the best, which may be part of what it loses.",
            gap=percent(own_gap),
        )
    if question.unit == "customers" and (size := len(data.customers.ids)) < _FEW_CUSTOMERS:
        yield Finding(
            "few_to_resample",
            "The demand has only {rows}, so resamples of it are a rough guide.",
            rows=counted(size, "row"),
        )
    if goal_of(data, question.query).is_worst_travel:
        yield Finding(
            "nobody_further",
            "A resample holds nobody who is not in the data, so it cannot show a new customer "
            "who is further away than all of these.",
        )
    model = plan.model
    if model and isinstance(data.content, City) and model != plain_settings(data.settings):
        yield Finding(
            "other_settings",
            "{plan} was made with other settings than those it is tested with here.",
            plan=plan.label,
        )


def _answer(
    question: Question,
    plan: StoredPlan,
    trials: Sequence[Trial],
    radius: float,
    warnings: Sequence[Finding],
    seconds: float,
) -> Stability:
    data, goal = question.data, goal_of(question.data, question.query)
    solved = [trial for trial in trials if trial.chosen is not None]
    met = [trial.figures for trial in solved if trial.figures["objective"] is not None]

    def mean(figure: str) -> float | None:
        values = [row[figure] for row in met]
        return None if not values or None in values else float(np.mean(values))

    sites, others = _site_sheets(data, question.sites, solved, radius)
    samples = Sheet(("sample", *FIGURES), [trial.figures for trial in trials])
    answer = Stability(
        _homes=homes_among(data, data.sites.ids),
        instance=data.name,
        synthetic=data.synthetic,
        goal=goal.name,
        unit=goal.unit,
        objective=plan.objective,
        headline="",
        seed=question.options.seed,
        resample=question.unit,
        radius=None if data.sites.xy is None else radius,
        solved=len(solved),
        failed=len(solved) - len(met),
        mean_loss=mean("loss"),
        mean_loss_at_most=mean("loss_at_most"),
        mean_share_lost=mean("share_lost"),
        mean_share_lost_at_most=mean("share_lost_at_most"),
        worst_share_lost=max((row["share_lost"] for row in met), default=None),
        seconds=seconds,
        warnings=tuple(warnings),
        _sheets={"sites": sites, "samples": samples, "others": others},
        _data=data,
        _sites=question.sites,
    )
    return replace(answer, headline=_headline(answer, goal))


def _site_sheets(
    data: InstanceData, sites: Indices, solved: Sequence[Trial], radius: float
) -> tuple[Sheet, Sheet]:
    """Those of the plan, and the others that were chosen."""
    xy = data.sites.xy
    chosen, kept = np.zeros((2, len(data.sites.ids)))
    near = np.zeros(len(sites))
    for _, fresh, warm in solved:
        assert fresh is not None and warm is not None
        chosen[fresh] += 1
        kept[warm] += 1
        near += np.isin(sites, fresh) if xy is None else _nearest(xy[sites], xy[fresh]) <= radius
    total = len(solved) or np.nan
    near /= total
    verdict = np.select([near >= FIRM, near >= LIKELY, near >= 0], ["firm", "likely", "weak"], "")
    shares = {"same": chosen[sites] / total, "near": near, "kept": kept[sites] / total}
    others = np.setdiff1d(np.flatnonzero(chosen), sites).astype(np.int32)
    others = others[np.argsort(-chosen[others], kind="stable")]
    apart = {} if xy is None else {"metres_from_plan": _nearest(xy[others], xy[sites])}
    return (
        _sheet(data, sites, verdict=verdict, **shares),
        _sheet(data, others, same=chosen[others] / total, **apart),
    )


def _nearest(points: Floats, others: Floats) -> Floats:
    return np.asarray(point_tree(others).query(points)[0]) if len(others) else np.nan * points[:, 0]


def _sheet(data: InstanceData, sites: Indices, **figures: Floats) -> Sheet:
    ids = data.sites.ids[sites]
    rows, homes = Sheet.of(id=ids, **own_columns(data.sites, sites)).rows, homes_among(data, ids)
    names = [A_HOME if row["id"] in homes else site_name(row) for row in rows]
    position = {axis: values[sites] for axis, values in data.sites.position.items()}
    return Sheet.of(id=ids, name=names, **figures, **position)


def _headline(answer: Stability, goal: Goal) -> str:
    if not answer.solved:
        return "No resample was solved."
    rows: list[Row] = answer.rows("sites")
    firm = sum(row["verdict"] == "firm" for row in rows)
    which = "it" if not answer.radius else f"a site within {plain_number(answer.radius)} m"
    sentences = [
        f"{firm:,} of {counted(len(rows), 'site')} {'is' if firm == 1 else 'are'} firm: at least "
        f"{FIRM:.0%} of {counted(answer.solved, 'resample')} choose {which}."
    ]
    if tied := sum(row["verdict"] != "firm" and row["kept"] >= FIRM for row in rows):
        sentences.append(f"{tied:,} more can as often stay at no loss, among equal choices.")
    if answer.failed:
        sentences.append(f"On {answer.failed:,} of them the plan does not meet the goal.")
    if answer.mean_loss is not None and answer.mean_share_lost is not None:
        lost = with_unit(quantity(answer.mean_loss), goal.unit or "points of score")
        whole = " of the gain" * goal.gap_is_of_gain
        text = (
            f"Against each {'other ' * bool(answer.failed)}resample's own best, the plan loses "
            f"{lost} on average ({percent(answer.mean_share_lost)}{whole})"
        )
        most = answer.mean_loss_at_most
        if most is not None and quantity(most) != quantity(answer.mean_loss):
            text += f", and against their bounds {quantity(most)}"
        sentences.append(f"{text}.")
    return " ".join(sentences)
