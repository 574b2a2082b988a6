"""What `learn` returns, and its picture."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mitlp_opt.instance.instance import plain_settings
from mitlp_opt.instance.parameters import SETTINGS_FORMAT
from mitlp_opt.instance.settings import Settings
from mitlp_opt.research.learning.search import Space, Trial
from mitlp_opt.results.tabulated import Row, Sheet, Tabulated
from mitlp_opt.tables.write import write_png

if TYPE_CHECKING:
    import pandas as pd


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
    write_png(path, figure)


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


WEIGHT_NAMES = {
    "popularity_weights": ("customers", "competition"),
    "utility_weights": ("distance", "social", "timing"),
    "social_weights": ("friends", "taste", "influence"),
}
_UNLISTED_BRAND = -1.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Learned(Tabulated):
    """`model` holds the settings. As `.json`, the whole is a settings file.

    `fit` and `start_fit` are measured on the folds that chose the weights, so `fit` flatters them.
    Both are None if no trial finished.

    Attributes:
        model: The best settings found.
        start: The settings that the search began from.
        fit: How well the best predict.
        start_fit: How well those at the start do.
        brand_groups: The brands that share each weight.
        dpln_fit: The distribution fitted to the numbers of friends, if there was one to fit.
        protocol: How the facilities were hidden.
        folds: The number of folds.
        radius: The metres within which a prediction is a hit.
    """

    EXTENSIONS: ClassVar[tuple[str, ...]] = (".json", ".csv", ".png")

    category: str
    model: dict[str, Any]
    start: dict[str, Any]
    brand_groups: list[list[str]]
    dpln_fit: dict[str, float] | None
    method: str
    protocol: str
    k: int
    min_spacing: float | None
    folds: int
    radius: float
    seed: int
    fit: dict[str, float] | None
    start_fit: dict[str, float] | None

    @cached_property
    def trials(self) -> "pd.DataFrame":
        """A row for each trial."""
        return self._frame("trials")

    def weights(self) -> list[Row]:
        """Rows of `group`, `name`, `start` and `learned`."""
        start, learned = (named_weights(it, self.brand_groups) for it in (self.start, self.model))
        return [
            {"group": group, "name": name, "start": start[group, name], "learned": weight}
            for (group, name), weight in learned.items()
        ]

    def _facts(self) -> dict[str, Any]:
        return {"settings_format": SETTINGS_FORMAT, **super()._facts()}

    def _draw(self, path: Path, table: str, personal: bool) -> None:
        write_plot(self.to_dict(), self.weights(), path)

    def _shown(self) -> Iterator[str | Sheet]:
        yield Sheet(("group", "name", "start", "learned"), self.weights())


def named_weights(
    model: dict[str, Any], brand_groups: Sequence[Sequence[str]]
) -> dict[tuple[str, str], float]:
    weights = {
        (group.removesuffix("_weights"), name): weight
        for group, names in WEIGHT_NAMES.items()
        for name, weight in zip(names, model[group], strict=True)
    }
    for brands in brand_groups:
        name = brands[0] or "(no brand)"
        name = name if len(brands) == 1 else f"({len(brands):,} brands together)"
        each = [model["brand_weights"].get(brand, _UNLISTED_BRAND) for brand in brands]
        weights["brand", name] = round(sum(each) / len(each), 12)
    return weights


def trials_sheet(trials: Sequence[Trial], space: Space) -> Sheet:
    def weights(settings: Settings) -> Row:
        named = named_weights(plain_settings(settings), space.brands)
        return {
            f"brand {name}" if group == "brand" else name: weight
            for (group, name), weight in named.items()
        }

    rows = [{"trial": it.number, **it.fit._asdict(), **weights(it.settings)} for it in trials]
    return Sheet(["trial", "precision", "rmse", "loss", *weights(space.start)], rows)
