"""What `solve`, `score` and `query_forest` return."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from mitlp_opt.api.defaults import RESULT_FORMAT
from mitlp_opt.api.files import checked_extension, write_csv, write_json
from mitlp_opt.api.run import one_of
from mitlp_opt.arrays import UNLIMITED

if TYPE_CHECKING:
    import pandas as pd  # slow to import, and the command never needs it

Status = Literal["optimal", "feasible", "infeasible", "unknown"]
Table = Mapping[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Result:
    """A plan and what is known of it. Without a plan, the tables are empty and `reason` says why.

    `bound` holds for every choice of sites; it and `gap` are None for a heuristic.
    """

    instance: str
    synthetic: bool
    method: str
    category: str | None
    k: int
    exactly_k: bool
    serve_all: bool
    require: tuple[str, ...]
    exclude: tuple[str, ...]
    budget: float | None
    min_spacing: float | None
    switches: Mapping[str, str]  # as they ran; empty for a method that has none
    seed: int
    version: str
    seconds: float
    status: Status
    reason: str | None
    objective: float | None
    popularity: float | None
    bound: float | None
    gap: float | None
    claimed: float | None
    cost: float | None  # of the open sites, under a budget
    served: int
    customers: int
    warnings: tuple[str, ...]
    _tables: Mapping[str, Table] = field(repr=False)

    @property
    def has_plan(self) -> bool:
        return self.objective is not None

    @cached_property
    def sites(self) -> "pd.DataFrame":
        """The open sites, most valuable first. An unlimited capacity is missing."""
        import pandas as pd

        frame = pd.DataFrame(dict(self._tables["sites"]))
        limited = frame["capacity"] < UNLIMITED
        return frame.assign(capacity=frame["capacity"].astype("Int64").where(limited))

    @cached_property
    def assignments(self) -> "pd.DataFrame":
        """Who is served where, by customer."""
        import pandas as pd

        return pd.DataFrame(dict(self._tables["assignments"]))

    def rows(self, table: str) -> list[dict[str, Any]]:
        """`sites` or `assignments` as plain values."""
        columns = dict(self._tables[one_of("table", table, list(self._tables))])
        if "capacity" in columns:
            capacity = columns["capacity"]
            columns["capacity"] = np.where(capacity < UNLIMITED, capacity, np.array(None))
        cells = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in cells]

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for strict JSON."""
        names = [each.name for each in fields(self) if each.name != "_tables"]
        return {
            "format": RESULT_FORMAT,
            **{name: getattr(self, name) for name in names},
            "switches": dict(self.switches),
            **{name: list(getattr(self, name)) for name in ("require", "exclude", "warnings")},
            **{table: self.rows(table) for table in self._tables},
        }

    def write(self, path: str | os.PathLike[str], table: str = "sites") -> None:
        """Write everything as `.json`, or one table as `.csv`."""
        path = Path(path)
        if checked_extension(path) == ".json":
            write_json(path, self.to_dict())
            return
        label = {"data": "synthetic"} if self.synthetic else {}
        rows = [row | label for row in self.rows(table)]
        write_csv(path, [*self._tables[table], *label], rows)
