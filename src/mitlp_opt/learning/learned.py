"""What `learn` returns."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from mitlp_opt.api.files import checked_extension
from mitlp_opt.api.tabulated import Row, Sheet, Tabulated
from mitlp_opt.instance.instance import USED_IN_LOADING
from mitlp_opt.instance.settings import Settings
from mitlp_opt.instance.settings_file import SETTINGS_FORMAT
from mitlp_opt.learning.search import Trial
from mitlp_opt.learning.space import Space

if TYPE_CHECKING:
    import pandas as pd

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
    """

    EXTENSIONS: ClassVar[tuple[str, ...]] = (".json", ".csv", ".png")

    category: str
    model: dict[str, Any]
    start: dict[str, Any]
    brand_groups: list[list[str]]  # the brands of a group share a weight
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
        return self._frame("trials")

    def weights(self) -> list[Row]:
        """Rows of `group`, `name`, `start` and `learned`."""
        start, learned = (named_weights(it, self.brand_groups) for it in (self.start, self.model))
        return [
            {"group": group, "name": name, "start": start[group, name], "learned": weight}
            for (group, name), weight in learned.items()
        ]

    def to_dict(self) -> dict[str, Any]:
        return {"settings_format": SETTINGS_FORMAT, **super().to_dict()}

    def write(self, path: str | os.PathLike[str], table: str | None = None) -> None:
        """Write the settings file as `.json`, the trials as `.csv`, or a plot as `.png`."""
        if checked_extension(Path(path), self.EXTENSIONS) != ".png":
            return super().write(path, table)
        from mitlp_opt.learning.plot import write_plot  # matplotlib is slow to import

        return write_plot(self.to_dict(), self.weights(), Path(path))

    def _shown(self) -> Iterator[str | Sheet]:
        yield Sheet(("group", "name", "start", "learned"), self.weights())


def model_of(settings: Settings) -> dict[str, Any]:
    """The weights were fitted to the other settings, and a default may have replaced the
    instance's own. Only those used in loading cannot have, and are left out at their defaults.
    """
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in vars(settings).items()
        if name not in USED_IN_LOADING or value != getattr(Settings(), name)
    }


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
        named = named_weights(model_of(settings), space.brands)
        return {
            f"brand {name}" if group == "brand" else name: weight
            for (group, name), weight in named.items()
        }

    rows = [{"trial": it.number, **it.fit._asdict(), **weights(it.settings)} for it in trials]
    return Sheet(["trial", "precision", "rmse", "loss", *weights(space.start)], rows)
