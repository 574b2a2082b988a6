"""What `gap` returns."""

import os
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mitlp_opt.api.defaults import RESULT_FORMAT
from mitlp_opt.api.files import checked_extension, write_csv, write_json
from mitlp_opt.api.result import Status
from mitlp_opt.io.names import counted
from mitlp_opt.version import __version__

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class GapRow:
    """One method at one k. `gap_sites` and `gap_assignment` add up to `gap`."""

    instance: str
    k: int
    method: str
    status: Status
    objective: float | None
    popularity: float | None
    served: int
    bound: float | None  # the best that any method proved at this k
    gap: float | None
    gap_sites: float | None
    gap_assignment: float | None
    bound_is_tight: bool  # some plan reaches the bound, so it is the optimum
    claimed: float | None
    seconds: float  # what this answer would take alone
    shared_seconds: float  # the part of `seconds` that was spent once for every k
    synthetic: bool
    # The switches as they ran; None where the method has no such step.
    leaves: str | None
    merges: str | None
    pairing: str | None
    rank_by: str | None
    pick: str | None
    assign: str | None


_COLUMNS = [each.name for each in fields(GapRow)]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Every method against the best bound of the run."""

    records: tuple[GapRow, ...]
    warnings: tuple[str, ...]

    @cached_property
    def rows(self) -> "pd.DataFrame":
        import pandas as pd

        figures = [each.name for each in fields(GapRow) if each.type == float | None]
        frame = pd.DataFrame([asdict(row) for row in self.records], columns=_COLUMNS)
        return frame.astype(dict.fromkeys(figures, float))

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for strict JSON."""
        return {
            "format": RESULT_FORMAT,
            "version": __version__,
            "rows": [asdict(row) for row in self.records],
            "warnings": list(self.warnings),
        }

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write everything as `.json`, or the rows as `.csv`."""
        path = Path(path)
        if checked_extension(path) == ".json":
            write_json(path, self.to_dict())
        else:
            write_csv(path, _COLUMNS, map(asdict, self.records))

    def __repr__(self) -> str:
        sizes = counted(len(self.records), "row"), counted(len(self.warnings), "warning")
        return f"<Comparison: {', '.join(sizes)}>"

    def _repr_html_(self) -> str:
        from mitlp_opt.report.notebook import comparison_html

        return comparison_html([vars(row) for row in self.records], self.warnings)
