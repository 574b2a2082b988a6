"""Precision and RMSE over k, the ablations, and one prediction on a map."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter, StrMethodFormatter

from mitlp_opt.city.city import City
from mitlp_opt.city.network import tails
from mitlp_opt.core.arrays import Counts, Floats
from mitlp_opt.demand.build import find_sites
from mitlp_opt.research.learning.folds import hits
from mitlp_opt.research.learning.survey import Survey
from mitlp_opt.tables.write import write_png

Rows = Sequence[Mapping[str, Any]]

# The models are solid, the baselines dashed and warm, and the controls dotted and grey.
_STYLES = {
    "exact": ("#08306b", "o-"),
    "forest": ("#2b8cbe", "s-"),
    "exact-spaced": ("#1b9e77", "D-"),
    "intensity": ("#d7191c", "o-"),
    "kmedoids": ("#9e6ebd", "v--"),
    "netclus": ("#e6550d", "^--"),
    "netclus-clustered": ("#f0a848", "<--"),
    "api": ("#c51b7d", "P--"),
    "serm": ("#8c510a", "X--"),
    "facility-density": ("#000000", "*:"),
    "venue-density": ("#404040", "p:"),
    "trip-density": ("#6b6b6b", "d:"),
    "random": ("#b0b0b0", ".:"),
}
_DODGE = 0.12  # of the range of k, over which the methods are spread so that intervals show


def write_curves(
    rows: Rows, title: str, path: Path, measures: Sequence[str] = ("precision", "rmse")
) -> None:
    """A column for each category, and a row for each protocol and measure."""
    protocols, categories = _distinct(rows, "protocol"), _distinct(rows, "category")
    lines = [(protocol, measure) for protocol in protocols for measure in measures]
    shape = (
        (len(lines), len(categories)) if len(categories) > 1 else (len(protocols), len(measures))
    )
    figure, panels = _grid(*shape, title)
    methods, handles = _distinct(rows, "method"), {}
    cells = [
        (protocol, measure, category) for protocol, measure in lines for category in categories
    ]
    for axes, (protocol, measure, category) in zip(panels, cells, strict=True):
        if not (part := _part(axes, rows, protocol, category)):
            continue
        sizes = _distinct(part, "k")
        width = _DODGE * max(1, max(sizes) - min(sizes))
        for place, method in enumerate(methods):
            own, (colour, form) = [row for row in part if row["method"] == method], _STYLES[method]
            k = np.array([row["k"] for row in own]) + width * ((place + 0.5) / len(methods) - 0.5)
            mean, errors = _with_errors(own, measure)
            (handles[method],) = axes.plot(k, mean, form, color=colour, markersize=4, linewidth=1.2)
            axes.errorbar(k, mean, errors, fmt="none", ecolor=colour, elinewidth=0.8, alpha=0.35)
        axes.set(xticks=sizes, xlabel="k")
        _scale(axes, measure, [row[measure] for row in part])
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=4, frameon=False)
    write_png(path, figure)


def write_ablations(rows: Rows, title: str, path: Path) -> None:
    protocols, categories = _distinct(rows, "protocol"), _distinct(rows, "category")
    heading = f"{title}: without each feature"
    figure, panels = _grid(len(protocols), len(categories), heading)
    cells = [(protocol, category) for protocol in protocols for category in categories]
    for axes, cell in zip(panels, cells, strict=True):
        if part := _part(axes, rows, *cell):
            mean, errors = _with_errors(part, "change")
            names = [f"{row['method']}: {row['without']}" for row in part]
            axes.barh(names, mean, xerr=errors, color="#2b8cbe")
            axes.tick_params("y", labelsize=7)
            axes.axvline(0, color="grey", linewidth=0.6)
            axes.invert_yaxis()
            axes.xaxis.set_major_formatter(PercentFormatter(1))
            axes.set_xlabel(f"Change in precision at k = {part[0]['k']}")
    write_png(path, figure)


def _distinct(rows: Rows, name: str) -> list[Any]:
    return list(dict.fromkeys(row[name] for row in rows))


def _grid(lines: int, columns: int, title: str) -> tuple[Figure, list[Axes]]:
    figure = Figure((max(8, 3.1 * columns), 2.8 * lines + 1.1), layout="constrained")
    figure.suptitle(f"{title}. Means, with 95% intervals over repeats", parse_math=False)
    return figure, list(figure.subplots(lines, columns, squeeze=False).flat)


def _part(axes: Axes, rows: Rows, protocol: str, category: str) -> Rows:
    """The rows of one panel, which is made ready for them, or hidden if there are none."""
    part = [row for row in rows if (row["protocol"], row["category"]) == (protocol, category)]
    axes.set_visible(bool(part))
    axes.set_title(f"{category}, {protocol}", loc="left", fontsize=10, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.2)
    return part


def _with_errors(rows: Rows, measure: str) -> tuple[Floats, Floats]:
    mean, low, high = (
        np.array([row[measure + end] for row in rows], float) for end in ("", "_low", "_high")
    )
    return mean, np.nan_to_num([mean - low, high - mean]).clip(0)


def _scale(axes: Axes, measure: str, means: Sequence[float]) -> None:
    if measure == "precision":
        axes.set(ylabel="Precision", ylim=(0, min(1.02, max(0.1, 1.3 * max(means)))))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        return
    limits = max(1, min(means)) / 1.6, max(1, *means) * 1.6
    axes.set(ylabel="RMSE, metres", yscale="log", ylim=limits)
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())


_HIT, _MISS, _ROAD = "#1f5f8b", "#d1802a", "#d5d8dc"


def write_map(
    survey: Survey,
    run: Mapping[str, Any],
    split: Mapping[str, Any],
    radius: float,
    title: str,
    path: Path,
) -> None:
    """`run` and `split` are rows of an evaluation."""
    sites = survey.data.sites
    assert sites.xy is not None
    predicted = sites.xy[find_sites(sites.ids, tuple(run["sites"]), "sites")]
    wanted = set(split["targets"])
    targets = survey.places.xy[[name in wanted for name in survey.places.id]]
    both = np.concatenate([predicted, targets])
    half = 0.55 * np.ptp(both, axis=0).max() + radius
    corner = (both.min(axis=0) + both.max(axis=0)) / 2 - half
    roads = roads_in(survey.city, corner, 2 * half)

    figure = Figure((11, 6.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    found, matched = hits(predicted, targets, radius)
    _marks(left, predicted, found, corner, "o", (f"hit, within {radius:g} m", "miss"))
    _marks(right, targets, matched, corner, "^", ("predicted", "not predicted"))
    for axes, name in (left, "Predicted sites"), (right, "Facilities to predict"):
        axes.add_collection(LineCollection(list(roads), colors=_ROAD, linewidths=0.5, zorder=0))
        axes.set(xlim=(0, half / 500), ylim=(0, half / 500), aspect="equal", xlabel="km")
        axes.set_title(name, loc="left", fontsize=11)
    figure.suptitle(
        f"{title}, {run['category']}, {run['protocol']}: {run['method']} at k = {run['k']}, "
        f"precision {run['precision']:.0%}, RMSE {run['rmse']:,.0f} m",
        parse_math=False,
    )
    write_png(path, figure)


def roads_in(city: City, corner: Floats, side: float) -> Floats:
    """Those with an end in the square, in kilometres from its corner."""
    arcs = city.network.forward
    inside = np.abs(city.xy - corner - side / 2).max(axis=1) <= side / 2
    ends = np.sort(np.column_stack([tails(arcs), arcs.head]))
    roads: Floats = city.xy[np.unique(ends[inside[ends].any(axis=1)], axis=0)]
    return (roads - corner) / 1000


def _marks(
    axes: Axes, xy: Floats, matched: Counts, corner: Floats, marker: str, names: tuple[str, str]
) -> None:
    points, is_hit = (xy - corner) / 1000, np.isin(np.arange(len(xy)), matched)
    hit, miss = (
        f"{name} ({count:,})"
        for name, count in zip(names, np.bincount(~is_hit, minlength=2), strict=True)
    )
    x, y = points.T
    axes.scatter(x[is_hit], y[is_hit], color=_HIT, marker=marker, label=hit, zorder=3)
    axes.scatter(
        x[~is_hit], y[~is_hit], marker=marker, facecolors="none", edgecolors=_MISS, label=miss
    )
    axes.legend(loc="upper right", fontsize=9)
