"""A forest together with what it was built from."""

import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import pandas as pd

from mitlp_opt.api.defaults import RESULT_FORMAT
from mitlp_opt.api.run import checked_switches
from mitlp_opt.errors import InputError
from mitlp_opt.forest import storage
from mitlp_opt.forest.forest import Forest as Trees
from mitlp_opt.forest.forest import method_name
from mitlp_opt.forest.query import pick_sites
from mitlp_opt.forest.show import forest_nodes, forest_statistics, tree_text
from mitlp_opt.instance.checks import check_whole_number
from mitlp_opt.io.atomic import atomic_path

_ORIGIN = "origin.json"  # one more member of the saved archive
_MOST_NODES_AS_TEXT = 200


@dataclass(frozen=True)
class Origin:
    instance: str
    synthetic: bool
    category: str | None
    seconds: float
    overrides: Mapping[str, Any]  # of the instance's query; a query of the forest repeats them
    fingerprint: Mapping[str, str]


@dataclass(frozen=True, eq=False)
class Forest:
    """A CLSTC-forest, which answers any k."""

    origin: Origin
    structure: Trees = field(repr=False)

    @property
    def method(self) -> str:
        return method_name(self.structure.exact)

    @property
    def switches(self) -> dict[str, str]:
        """How it was built: `leaves`, `merges`, `pairing` and `rank_by`."""
        return self.structure.switches.given()

    @property
    def statistics(self) -> dict[str, int | list[int]]:
        return forest_statistics(self.structure)

    @property
    def nodes(self) -> pd.DataFrame:
        return forest_nodes(self.structure)

    @property
    def trees(self) -> list[str]:
        """One string a tree, such as `b(a, b)`."""
        return tree_text(self.structure)

    def pick(self, k: int, *, pick: str | None = None) -> list[str]:
        """The ids of the k sites, without the instance and so without an assignment."""
        rule = checked_switches([self.method], pick=pick).pick
        sites, _ = pick_sites(self.structure, check_whole_number(k, "k", 1), pick=rule)
        return list(self.structure.site_ids[sites])

    def to_dict(self) -> dict[str, Any]:
        """A summary, ready for JSON. `trees` is None for a large forest."""
        origin, is_small = self.origin, len(self.structure.label) <= _MOST_NODES_AS_TEXT
        return {
            "format": RESULT_FORMAT,
            "instance": origin.instance,
            "synthetic": origin.synthetic,
            "method": self.method,
            "category": origin.category,
            **self.switches,
            "seconds": origin.seconds,
            "statistics": self.statistics,
            "trees": self.trees if is_small else None,
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        with atomic_path(path) as draft:
            storage.save_forest(self.structure, draft, self.origin.fingerprint)
            with zipfile.ZipFile(draft, "a") as archive:
                archive.writestr(_ORIGIN, json.dumps(asdict(self.origin)))


def load_forest(path: str | os.PathLike[str]) -> Forest:
    """Read what `Forest.save` wrote."""
    structure = storage.load_forest(path)
    try:
        with zipfile.ZipFile(path) as archive:
            return Forest(Origin(**json.loads(archive.read(_ORIGIN))), structure)
    except (OSError, zipfile.BadZipFile, zlib.error, KeyError, ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged. Build the forest again.") from error
