"""The outcome of an import."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from mitlp_opt.instance.instance import Instance
from mitlp_opt.instance.tables import CITY_COLUMNS
from mitlp_opt.io.folder import FolderKind

FOLDER = FolderKind("an imported city", "Imported by mitlp-opt", tuple(CITY_COLUMNS))


@dataclass(frozen=True, repr=False, eq=False)
class ImportedCity:
    """A city made from the user's files. It has been loaded once, so it is known to be valid."""

    header: Mapping[str, Any]  # the instance file without its tables
    tables: Mapping[str, pa.Table]
    counts: Mapping[str, int]
    left_out: Mapping[str, int]  # by what and why
    share_matched: float | None  # of the GPS points that are not at rest
    notes: tuple[str, ...]  # how the input was read
    warnings: tuple[str, ...]  # what was lost or assumed
    _instance: Instance
    _inputs: tuple[Path, ...]

    def instance(self) -> Instance:
        return self._instance

    def write(self, folder: str | os.PathLike[str]) -> Path:
        """Write Parquet tables and an instance file, and return the path of that file.

        It replaces an earlier import, and never an input or any other file.
        """
        return FOLDER.write(Path(folder).expanduser(), self.header, self.tables, self._inputs)

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.header["name"],
            "description": self.header["description"],
            "counts": dict(self.counts),
            "left_out": dict(self.left_out),
            "share_matched": self.share_matched,
            "notes": list(self.notes),
            "warnings": list(self.warnings),
        }

    def __repr__(self) -> str:
        sizes = ", ".join(f"{self.counts[it]:,} {it}" for it in ("nodes", "sites", "trips"))
        return f"<ImportedCity {self.header['name']!r}: {sizes}; warnings: {len(self.warnings)}>"
