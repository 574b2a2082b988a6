"""One prediction beside the facilities that it was to find."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from mitlp_opt.arrays import Counts, Floats
from mitlp_opt.city.city import City
from mitlp_opt.city.network import tails
from mitlp_opt.io.atomic import atomic_path
from mitlp_opt.learning.matching import hits
from mitlp_opt.learning.survey import Survey
from mitlp_opt.model.build import find_sites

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
    roads = _roads(survey.city, corner, 2 * half)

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
    with atomic_path(path) as draft:
        figure.savefig(draft, dpi=100)


def _roads(city: City, corner: Floats, side: float) -> Floats:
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
