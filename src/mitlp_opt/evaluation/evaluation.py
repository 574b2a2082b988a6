"""What `evaluate` returns."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from mitlp_opt.api.files import checked_extension
from mitlp_opt.api.tabulated import Sheet, Tabulated
from mitlp_opt.errors import InputError
from mitlp_opt.instance.settings import name_key
from mitlp_opt.learning.survey import Survey

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, kw_only=True)
class Evaluation(Tabulated):
    """`summary` is the table that files call `rows`: the means over the repeats."""

    EXTENSIONS: ClassVar[tuple[str, ...]] = (".json", ".csv", ".png")

    repeats: int
    radius: float
    seed: int
    _survey: Survey = field(repr=False)

    @cached_property
    def summary(self) -> "pd.DataFrame":
        return self._frame("rows")

    @cached_property
    def ablations(self) -> "pd.DataFrame":
        return self._frame("ablations")

    @cached_property
    def runs(self) -> "pd.DataFrame":
        """Each prediction, with its sites."""
        return self._frame("runs")

    @cached_property
    def splits(self) -> "pd.DataFrame":
        return self._frame("splits")

    @cached_property
    def tuned(self) -> "pd.DataFrame":
        """The settings that the validation folds chose."""
        return self._frame("tuned")

    def write(self, path: str | os.PathLike[str], table: str | None = None) -> None:
        """Write everything as `.json`, a table as `.csv`, or `rows` or `ablations` as `.png`."""
        if checked_extension(Path(path), self.EXTENSIONS) != ".png":
            return super().write(path, table)
        from mitlp_opt.evaluation import plots  # matplotlib is slow to import

        draw = {"rows": plots.write_curves, "ablations": plots.write_ablations}.get(table or "rows")
        if draw is None or not (rows := self.rows(table or "rows")):
            raise InputError(f"Cannot write {path}: there is nothing to plot in {table or 'rows'}.")
        return draw(rows, self._title, Path(path))

    def write_map(
        self,
        path: str | os.PathLike[str],
        *,
        protocol: str | None = None,
        category: str | None = None,
        method: str | None = None,
        k: int | None = None,
        repeat: int | None = None,
    ) -> None:
        """The first prediction that fits the keywords, beside the facilities, as `.png`."""
        from mitlp_opt.evaluation.map import write_map

        checked_extension(Path(path), [".png"])
        asked = {"protocol": protocol, "category": category, "method": method, "k": k}
        asked = {name: it for name, it in (asked | {"repeat": repeat}).items() if it is not None}
        for run in self.rows("runs"):
            if all(name_key(str(run[name])) == name_key(str(it)) for name, it in asked.items()):
                shared = "protocol", "category", "repeat"
                splits = self.rows("splits")
                (split,) = (it for it in splits if all(it[name] == run[name] for name in shared))
                return write_map(self._survey, run, split, self.radius, self._title, Path(path))
        which = "".join(f", {name} {it!r}" for name, it in asked.items())
        raise InputError(f"Cannot write {path}: there is no such prediction{which}.")

    @property
    def _title(self) -> str:
        return self.instance + (" (synthetic)" if self.synthetic else "")

    def _shown(self) -> Iterator[str | Sheet]:
        yield self._sheets["rows"]
