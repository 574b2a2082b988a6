"""The learned weights as a picture, with the course of the search."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mitlp_opt.io.atomic import atomic_path

_LEARNED, _START = "#1f5f8b", "#b9c0c7"
_TITLES = {
    "popularity": "Popularity weights",
    "utility": "Utility weights",
    "social": "Social weights",
    "brand": "Brand weights",
}
_LONGEST_NAME = 24


def write_plot(
    learned: Mapping[str, Any], weights: Sequence[Mapping[str, Any]], path: Path
) -> None:
    """The arguments are as `Learned.to_dict` and `Learned.weights` give them."""
    figure = Figure((10, 6.4), layout="constrained")
    top, bottom = figure.subfigures(2, squeeze=False).flat
    panels = [*top.subplots(1, 3), *bottom.subplots(1, 2)]
    for axes, (group, title) in zip(panels, _TITLES.items(), strict=False):
        _bars(axes, [row for row in weights if row["group"] == group])
        axes.set_title(title, loc="left", fontsize=11)
        axes.set_xlim((-1.3, 1.3) if group == "brand" else (0, 1.15))
    _course(panels[-1], learned)
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    top.legend(
        *panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=2, frameon=False
    )
    name = learned["instance"] + (" (synthetic)" if learned["synthetic"] else "")
    title = f"{name}, {learned['category']}: {learned['method']}, k = {learned['k']}"
    figure.suptitle(title, parse_math=False)
    with atomic_path(path) as draft:
        figure.savefig(draft, dpi=100)


def _bars(axes: Axes, rows: Sequence[Mapping[str, Any]]) -> None:
    place = np.arange(len(rows))
    axes.barh(place - 0.2, [row["start"] for row in rows], 0.4, color=_START, label="start")
    bars = axes.barh(
        place + 0.2, [row["learned"] for row in rows], 0.4, color=_LEARNED, label="learned"
    )
    axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=9)
    axes.set_yticks(place, [row["name"][:_LONGEST_NAME] for row in rows], parse_math=False)
    axes.axvline(0, color="grey", linewidth=0.6)
    axes.invert_yaxis()


def _course(axes: Axes, learned: Mapping[str, Any]) -> None:
    number = [trial["trial"] for trial in learned["trials"]]
    error = np.sqrt(np.array([trial["loss"] for trial in learned["trials"]]) / learned["k"])
    axes.plot(number, error, ".", color=_START)
    axes.step(number, np.minimum.accumulate(error), where="post", color=_LEARNED)
    axes.set_title("Each trial's loss, and the least so far", loc="left", fontsize=11)
    axes.set(xlabel="Trial", ylabel="√(loss / k), metres", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
