"""Forests that are built once, saved, and queried for any k."""

import json
import math
import os
import threading
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import pandas as pd

from mitlp_opt.core.atomic import atomic_path
from mitlp_opt.core.checks import check_whole_number
from mitlp_opt.core.defaults import FOREST_METHODS, RESULT_FORMAT
from mitlp_opt.core.errors import InputError
from mitlp_opt.demand.build import build_problem, category_of
from mitlp_opt.instance.query import merge_query
from mitlp_opt.methods.forest import build, storage
from mitlp_opt.methods.forest.fingerprint import differences, fingerprint
from mitlp_opt.methods.forest.forest import Forest as Trees
from mitlp_opt.methods.forest.forest import forest_nodes, forest_statistics, method_name, tree_text
from mitlp_opt.methods.forest.method import solve_forest, solve_forest_exact
from mitlp_opt.methods.forest.query import pick_sites
from mitlp_opt.planning.load import Source, data_of
from mitlp_opt.planning.solve import solve_query
from mitlp_opt.problem.run import OnProgress, checked_run, checked_switches
from mitlp_opt.results.result import Result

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


def build_forest(
    instance: Source,
    *,
    exact: bool = False,
    category: str | None = None,
    serve_all: bool | None = None,
    exclude: Sequence[str] | None = None,
    leaves: str | None = None,
    merges: str | None = None,
    pairing: str | None = None,
    rank_by: str | None = None,
    threads: int | None = None,
    progress: OnProgress | None = None,
) -> Forest:
    """Build the forest of the method `forest`, or with `exact` that of `forest-exact`."""
    switches = checked_switches(
        FOREST_METHODS, leaves=leaves, merges=merges, pairing=pairing, rank_by=rank_by
    )
    run = checked_run(threads=threads, progress=progress)
    data = data_of(instance, run)
    given = {"category": category, "serve_all": serve_all, "exclude": exclude}
    # A forest does not depend on k or on rules for the choice of sites, but a problem needs a k.
    query = merge_query(data.query, k=1, require=(), budget=math.inf, min_spacing=0, **given)
    with run.control() as control:
        problem = build_problem(data, query, control)
        trees = build.build_forest(problem, control, exact=exact, switches=switches)
        seconds = control.seconds
    kind = category_of(data, query)
    origin = Origin(
        instance=data.name,
        synthetic=data.synthetic,
        category=kind.name if kind else None,
        seconds=seconds,
        overrides={name: getattr(query, name) for name in given if given[name] is not None},
        fingerprint=fingerprint(data, query),
    )
    return Forest(origin, trees)


def query_forest(
    forest: Forest | str | os.PathLike[str],
    instance: Source,
    k: int | None = None,
    *,
    pick: str | None = None,
    assign: str | None = None,
    threads: int | None = None,
    progress: OnProgress | None = None,
    stop: threading.Event | None = None,
) -> Result:
    """The forest's plan for k. `instance` must be the one that it was built from."""
    asked = checked_switches(FOREST_METHODS, pick=pick, assign=assign)
    if not isinstance(forest, Forest):
        forest = load_forest(forest)
    switches = asked.over(forest.structure.switches)
    run = checked_run(threads=threads, switches=switches, progress=progress, stop=stop)
    data = data_of(instance, run)
    query = merge_query(data.query, **{**forest.origin.overrides, "k": k})
    if changes := differences(forest.origin.fingerprint, fingerprint(data, query)):
        raise InputError(
            f"The forest was built from another instance or query: {'; '.join(changes)}. "
            "Build it again."
        )
    solve = solve_forest_exact if forest.structure.exact else solve_forest
    return solve_query(data, query, forest.method, partial(solve, forest=forest.structure), run)
