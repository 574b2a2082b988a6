"""What `check` returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mitlp_opt.api.tabulated import Sheet, Tabulated
from mitlp_opt.audit.wording import summarise

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, kw_only=True)
class Audit(Tabulated):
    """The facts of an instance. One that does not apply, or lacks a category or k, is None."""

    description: str
    sizes: Mapping[str, int]
    coordinates: Mapping[str, Any] | None
    trip_snaps: Mapping[str, Any] | None
    site_snaps: Mapping[str, Any] | None
    category: Mapping[str, Any] | None
    load: Mapping[str, Any] | None
    ties: Mapping[str, int] | None

    @property
    def summary(self) -> dict[str, list[str]]:
        """The findings in words, by topic."""
        return summarise(vars(self) | {name: sheet.rows for name, sheet in self._sheets.items()})

    @property
    def left_out(self) -> "pd.DataFrame":
        """Every trip that could not be used, and why."""
        return self._frame("left_out")

    @property
    def unreachable(self) -> "pd.DataFrame":
        """Every customer whom no site can serve, and why."""
        return self._frame("unreachable")

    @property
    def islands(self) -> "pd.DataFrame":
        """The strongly connected pieces other than the main one, largest first."""
        return self._frame("islands")

    @property
    def island_sites(self) -> "pd.DataFrame":
        return self._frame("island_sites")

    @property
    def island_trips(self) -> "pd.DataFrame":
        return self._frame("island_trips")

    def _shown(self) -> Iterator[str | Sheet]:
        findings = [" ".join(lines) for lines in self.summary.values()]
        yield Sheet.of(topic=list(self.summary), finding=findings)
