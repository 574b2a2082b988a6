"""From saved runs to tidy rows, and their means with confidence intervals."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from mitlp_opt.problem.goals import DEFAULT_GOAL, GOALS
from mitlp_opt.problem.problem import OPTIMAL_GAP, relative_gap
from mitlp_opt.research.studies.design import Case, Record, StudyRun, Variant, settings_text
from mitlp_opt.results.making import FalseBound

_TEXT, _FIGURE, _COUNT, _FLAG = "object", "float64", "Int64", "boolean"
COLUMNS = {
    "case": _COUNT,
    "grid": _TEXT,
    "instance": _TEXT,
    "synthetic": _FLAG,
    "seed": _COUNT,
    **dict.fromkeys(("replicate", "category", "model", "size", "query", "peers"), _TEXT),
    "service_reward": _FIGURE,
    **dict.fromkeys(("customers", "candidates", "k"), _COUNT),
    **dict.fromkeys(("capacity", "target_load", "load"), _FIGURE),
    **dict.fromkeys(("method", "base_method", "switches"), _TEXT),
    "time_limit": _FIGURE,
    "status": _TEXT,
    **dict.fromkeys(("objective", "bound"), _FIGURE),
    "proved": "bool",
    **dict.fromkeys(("gap", "gap_low", "gap_high", "gain"), _FIGURE),
    **dict.fromkeys(("popularity", "popularity_gap"), _FIGURE),
    "served": _COUNT,
    **dict.fromkeys(("served_gap", "claimed", "overclaim"), _FIGURE),
    "sites_changed": _COUNT,
    **dict.fromkeys(("seconds", "memory"), _FIGURE),
    **dict.fromkeys(("version", "sites", "warnings", "error", "goal", "unit"), _TEXT),
    **dict.fromkeys(("before", "before_bound", "first_come", "first_come_gap"), _FIGURE),
}
_CONFIDENCE = 0.95
_MEANS = ("gain", "popularity_gap", "served_gap", "overclaim", "first_come_gap")
_SUMMARY_COLUMNS = [
    *("runs", "no_plan", "proved", "seeds", "replicates"),
    *("gap_low", "gap_high", "gap_ci_low", "gap_ci_high"),
    *("worst_gap_low", "worst_gap_high"),
    *(name + suffix for name in _MEANS for suffix in ("", "_ci_low", "_ci_high")),
    *("median_seconds", "most_memory"),
]
_ONE_PROBLEM = ["grid", "instance", "replicate", "category", "model", "size", "query", "method"]


def make_rows(
    plan: Sequence[tuple[Case, Sequence[StudyRun]]], records: Mapping[str, Record]
) -> pd.DataFrame:
    """In the order of the spec, whatever the order in which the runs ended."""
    rows, names = [], dict[object, str]()
    for number, (case, runs) in enumerate(plan):
        finished = [(run, records[run.key]) for run in runs if run.key in records]
        source, replicate = case.source, f"seed {case.seed}"
        if source.is_fixed:
            replicate = names.setdefault(source.origin, source.name)
        for row in _case_rows(case, finished):
            row["replicate"] = replicate
            rows.append([number, *(row.get(name) for name in list(COLUMNS)[1:])])
    frame = pd.DataFrame(rows, columns=list(COLUMNS), dtype=object)
    fractional = [name for name in ("customers", "served") if (frame[name].dropna() % 1).any()]
    return frame.astype(COLUMNS | dict.fromkeys(fractional, _FIGURE))


def _case_rows(case: Case, finished: Sequence[tuple[StudyRun, Record]]) -> Iterator[dict[str, Any]]:
    records = [record for _, record in finished]
    plans = [record for record in records if record.get("objective") is not None]
    # Runs that were saved before there were goals name none.
    goal = GOALS[next((it["goal"] for it in records if "goal" in it), DEFAULT_GOAL)]()
    best, tightest, sign = (min, max, -1) if goal.seeks_least else (max, min, 1)
    # With bays each run has its own bound on `before`, and every one of them holds.
    befores = (plan.get("before_bound") or plan.get("before") or 0.0 for plan in plans)
    baseline = goal.baseline(min(befores, default=None))

    def gap(objective: float, bound: float) -> float:
        return relative_gap(sign * objective, sign * bound, baseline)

    bound = tightest((it["bound"] for it in records if it.get("bound") is not None), default=None)
    top = best((plan["objective"] for plan in plans), default=None)
    proved, reference = False, None
    if top is not None:
        # Of plans that tie, the first with a bound: rounding must not pick the reference.
        tied = [plan for plan in plans if gap(plan["objective"], top) <= OPTIMAL_GAP]
        reference = min(tied, key=lambda plan: plan["bound"] is None)
        if bound is not None:
            if relative_gap(sign * bound, sign * top) > OPTIMAL_GAP:
                where = f"grid {case.grid!r}, {case.source.name}, seed {case.seed}"
                raise FalseBound(f"{where}: the bound {bound!r} is beaten by a plan's {top!r}")
            bound = best(bound, top)
            proved = gap(top, bound) <= OPTIMAL_GAP
    size = {"k": case.k, "load": case.load}
    plain = {
        _apart_from_switches(variant): record.get("objective")
        for (_, variant), record in finished
        if not variant.switches
    }
    for (_, variant), record in finished:
        row: dict[str, Any] = {"category": case.category, "k": case.k} | record
        row |= {
            "grid": case.grid,
            "instance": case.source.name,
            "seed": case.seed,
            "model": settings_text(case.model),
            "size": settings_text({key: value for key, value in size.items() if value}),
            "query": settings_text(case.query),
            "time_limit": variant.time_limit if variant.base.is_timed else None,
            "target_load": case.load,
            "method": variant.name,
            "base_method": variant.method,
            "switches": settings_text(variant.switches),
            "goal": goal.name,
            "bound": bound,
            "proved": proved,
            "sites": json.dumps(record.get("sites", []), ensure_ascii=False),
            "warnings": " ".join(record.get("warnings", ())),
        }
        if (objective := record.get("objective")) is not None:
            assert reference and top is not None
            row |= _against(record, reference, sign)
            row["gap_low"] = gap(objective, top)
            row["gap_high"] = None if bound is None else gap(objective, bound)
            row["gap"] = row["gap_low"] if proved else None
            if (
                variant.switches
                and (before := plain.get(_apart_from_switches(variant))) is not None
            ):
                row["gain"] = gap(before, top) - row["gap_low"]
        yield row


def _apart_from_switches(variant: Variant) -> tuple[object, ...]:
    assume = json.dumps(variant.assume, sort_keys=True)
    return variant.method, assume, variant.without, variant.reassign


def _against(record: Record, reference: Record, sign: int) -> dict[str, Any]:
    claimed, objective = record["claimed"], record["objective"]
    popularity = record["popularity"]
    has_ratio = claimed is not None and objective != 0
    return {
        "popularity_gap": None
        if popularity is None
        else _shortfall(popularity, reference["popularity"]),
        "served_gap": _shortfall(record["served"], reference["served"]),
        "first_come_gap": None
        if record.get("first_come") is None
        else _shortfall(record["first_come"], reference["first_come"]),
        "overclaim": sign * (claimed - objective) / abs(objective) if has_ratio else None,
        "sites_changed": len(set(record["sites"]) - set(reference["sites"])),
    }


def _shortfall(value: float, reference: float) -> float:
    """As a gap, but negative where the value is the greater."""
    return relative_gap(value, reference) - relative_gap(reference, value)


def mean_interval(rows: pd.DataFrame, column: str) -> tuple[float, float, float]:
    """The column's mean and its 95% interval, which is NaN with a single replicate.

    Rows of one replicate are not independent, so this is Student's t with a standard error
    clustered by replicate. A column `weight`, if there is one, weighs the rows.
    """
    values = rows[column].to_numpy(float, na_value=np.nan)
    known = ~np.isnan(values)
    if not known.any():
        return math.nan, math.nan, math.nan
    weights = rows["weight"].to_numpy(float) if "weight" in rows else np.ones(len(rows))
    values, weights = values[known], weights[known]
    mean = float(np.average(values, weights=weights))
    cluster, _ = pd.factorize(rows["replicate"][known])
    deviations = np.bincount(cluster, weights * (values - mean))
    if (count := len(deviations)) < 2:
        return mean, math.nan, math.nan
    error = math.sqrt(count / (count - 1) * (deviations**2).sum()) / weights.sum()
    half = float(stdtrit(count - 1, (1 + _CONFIDENCE) / 2)) * error
    return mean, mean - half, mean + half


def _counted_once(rows: pd.DataFrame) -> pd.DataFrame:
    """The runs of one method on one problem, which only their seeds tell apart, weigh 1 together.

    If they all gave the same plan, the first stands for them.
    """
    problem = rows.groupby(_ONE_PROBLEM, sort=False, dropna=False).ngroup()
    outcome = rows.groupby(["status", "objective", "sites"], sort=False, dropna=False).ngroup()
    is_repeat = problem.duplicated() & (outcome.groupby(problem).transform("nunique") == 1)
    problem = problem[~is_repeat]
    return rows[~is_repeat].assign(weight=1 / problem.groupby(problem).transform("size"))


def summarise(rows: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """One row for each group. The gap's interval covers both ends of its range."""
    lines = []
    for key, every_run in rows.groupby(list(by), sort=False, dropna=False):
        group = _counted_once(every_run)
        low, ci_low, _ = mean_interval(group, "gap_low")
        high, _, ci_high = mean_interval(group, "gap_high")
        worst_high = group["gap_high"].max()
        if group["gap_high"].count() < group["gap_low"].count():  # some case has no bound
            high = ci_high = worst_high = math.nan
        line = [*key, len(group), int(group["objective"].isna().sum()), int(group["proved"].sum())]
        line += [every_run["seed"].nunique(), group["replicate"].nunique()]
        line += [low, high, np.maximum(ci_low, 0.0), ci_high]
        line += [group["gap_low"].max(), worst_high]
        line += [figure for name in _MEANS for figure in mean_interval(group, name)]
        times = every_run["seconds"].dropna()
        lines.append([*line, times.median() if len(times) else math.nan, every_run["memory"].max()])
    return pd.DataFrame(lines, columns=[*by, *_SUMMARY_COLUMNS])
