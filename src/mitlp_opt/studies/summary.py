"""Means over rows, with confidence intervals."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit

_CONFIDENCE = 0.95
_MEANS = ("gain", "popularity_gap", "served_gap", "overclaim")
_COLUMNS = [
    *("runs", "no_plan", "proved", "seeds", "gap_low", "gap_high", "gap_ci_low", "gap_ci_high"),
    *("worst_gap_low", "worst_gap_high"),
    *(name + suffix for name in _MEANS for suffix in ("", "_ci_low", "_ci_high")),
    *("median_seconds", "most_memory"),
]


def mean_interval(rows: pd.DataFrame, column: str) -> tuple[float, float, float]:
    """The column's mean and its 95% interval, which is NaN with a single seed.

    Rows with one seed share a city, so seeds count as the independent draws: this is Student's t
    with a standard error clustered by seed.
    """
    values = rows[column].to_numpy(float, na_value=np.nan)
    known = ~np.isnan(values)
    if not known.any():
        return math.nan, math.nan, math.nan
    values = values[known]
    mean = float(values.mean())
    _, cluster = np.unique(rows["seed"].to_numpy(np.int64)[known], return_inverse=True)
    deviations = np.bincount(cluster, values - mean)
    if (count := len(deviations)) < 2:
        return mean, math.nan, math.nan
    error = math.sqrt(count / (count - 1) * (deviations**2).sum()) / len(values)
    half = float(stdtrit(count - 1, (1 + _CONFIDENCE) / 2)) * error
    return mean, mean - half, mean + half


def summarise(rows: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """One row for each group. The gap's interval covers both ends of its range."""
    lines = []
    for key, group in rows.groupby(list(by), sort=False, dropna=False):
        low, ci_low, _ = mean_interval(group, "gap_low")
        high, _, ci_high = mean_interval(group, "gap_high")
        worst_high = group["gap_high"].max()
        if group["gap_high"].count() < group["gap_low"].count():  # some case has no bound
            high = ci_high = worst_high = math.nan
        line = [*key, len(group), int(group["objective"].isna().sum()), int(group["proved"].sum())]
        line += [group["seed"].nunique(), low, high, np.maximum(ci_low, 0.0), ci_high]
        line += [group["gap_low"].max(), worst_high]
        line += [figure for name in _MEANS for figure in mean_interval(group, name)]
        times = group["seconds"].dropna()
        lines.append([*line, times.median() if len(times) else math.nan, group["memory"].max()])
    return pd.DataFrame(lines, columns=[*by, *_COLUMNS])
