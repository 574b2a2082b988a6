"""The tables of an evaluation. Only here do predictions meet the test facilities."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, timedelta

import numpy as np
from scipy.spatial import KDTree
from scipy.special import stdtrit

from mitlp_opt.research.evaluation.jobs import Job, Record
from mitlp_opt.research.evaluation.splits import Split
from mitlp_opt.research.learning.folds import measure, members
from mitlp_opt.research.learning.survey import Survey
from mitlp_opt.results.tabulated import Row, Sheet

_CASE = ("protocol", "method", "category", "k")
_TOPS = {"precision": 1.0, "rmse": math.inf, "change": 1.0}
_CONFIDENCE = 0.95


def make_sheets(
    survey: Survey, finished: Sequence[tuple[Job, Record]], radius: float
) -> dict[str, Sheet]:
    runs = [run for job, record in finished for run in _runs(survey, job, record, radius)]
    splits = {job.split.name: job.split for job, _ in finished}
    tuned = [
        _head(job.split) | {"method": job.method, "settings": record["settings"]}
        for job, record in finished
        if "settings" in record
    ]
    whole = [run for run in runs if not run["without"]]
    about = ("protocol", "category", "repeat")
    return {
        "rows": _means(whole, _CASE, ("precision", "rmse")),
        "ablations": _means(_changes(runs), (*_CASE, "without"), ("precision", "rmse", "change")),
        "runs": Sheet((*_CASE, "repeat", "without", "precision", "rmse", "gap", "sites"), runs),
        "splits": Sheet(
            (*about, "visible", "near_visible", "opened_from", "targets"),
            [_split_row(survey, split, radius) for split in splits.values()],
        ),
        "tuned": Sheet((*about, "method", "settings"), tuned),
    }


def mean_interval(values: Sequence[float]) -> tuple[float, float | None]:
    """The mean, and half the width of its 95% interval by Student's t. One value has none."""
    mean, count = math.fsum(values) / len(values), len(values)
    if count < 2:
        return mean, None
    error = np.std(values, ddof=1) / math.sqrt(count)
    return mean, float(stdtrit(count - 1, (1 + _CONFIDENCE) / 2) * error)


def _head(split: Split) -> Row:
    return {"protocol": split.protocol, "category": split.category.name, "repeat": split.repeat}


def _runs(survey: Survey, job: Job, record: Record, radius: float) -> Iterator[Row]:
    sites, targets = survey.data.sites, survey.places.xy[job.split.targets]
    assert sites.xy is not None
    for plan in record.get("plans", ()):
        fit = measure(sites.xy[plan["sites"]], targets, radius)
        yield _head(job.split) | {
            "method": plan["method"],
            "k": len(plan["sites"]),
            "without": plan["without"],
            "precision": fit.precision,
            "rmse": fit.rmse,
            "gap": plan["gap"],
            "sites": sites.ids[plan["sites"]].tolist(),
        }


def _changes(runs: Sequence[Row]) -> list[Row]:
    """The ablations, each with its precision less that of the whole model on the same split."""

    def case(run: Row) -> tuple[object, ...]:
        return tuple(run[name] for name in (*_CASE, "repeat"))

    whole = {case(run): run["precision"] for run in runs if not run["without"]}
    return [run | {"change": run["precision"] - whole[case(run)]} for run in runs if run["without"]]


def _means(runs: Sequence[Row], by: Sequence[str], measures: Sequence[str]) -> Sheet:
    groups = defaultdict(list)
    for run in runs:
        groups[tuple(run[name] for name in by)].append(run)
    rows = []
    for key, group in groups.items():
        row = dict(zip(by, key, strict=True))
        for name in measures:
            mean, half = mean_interval([run[name] for run in group])
            least = -1.0 if name == "change" else 0.0
            row[name] = mean
            row[f"{name}_low"] = None if half is None else max(least, mean - half)
            row[f"{name}_high"] = None if half is None else min(_TOPS[name], mean + half)
        gaps = [run["gap"] for run in group if run["gap"] is not None]
        rows.append(row | {"repeats": len(group), "worst_gap": max(gaps, default=None)})
    figures = [name + end for name in measures for end in ("", "_low", "_high")]
    return Sheet((*by, *figures, "repeats", "worst_gap"), rows)


def _split_row(survey: Survey, split: Split, radius: float) -> Row:
    places = survey.places
    visible = members(survey, split.category) & ~split.hidden
    distance, _ = KDTree(places.xy[visible]).query(places.xy[split.targets])
    opened = None if split.cut is None else date(1970, 1, 1) + timedelta(split.cut)
    return _head(split) | {
        "visible": int(visible.sum()),
        "near_visible": float((distance <= radius).mean()),
        "opened_from": opened and opened.isoformat(),
        "targets": places.id[split.targets].tolist(),
    }
