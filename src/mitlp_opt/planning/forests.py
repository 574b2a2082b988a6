"""Forests that are built once, saved, and queried for any k."""

import json
import math
import os
import threading
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any, Unpack

import pandas as pd

from mitlp_opt.core.atomic import atomic_path
from mitlp_opt.core.checks import check_whole_number
from mitlp_opt.core.defaults import RESULT_FORMAT
from mitlp_opt.core.errors import InputError
from mitlp_opt.demand.build import build_problem, category_of
from mitlp_opt.instance.fingerprint import differences, fingerprint
from mitlp_opt.instance.query import ConstraintKeywords, Query, merge_query
from mitlp_opt.methods.forest import build, storage
from mitlp_opt.methods.forest.forest import (
    ForestStructure,
    forest_nodes,
    forest_statistics,
    method_name,
    tree_text,
)
from mitlp_opt.methods.forest.method import solve_forest, solve_forest_exact
from mitlp_opt.methods.forest.query import pick_sites
from mitlp_opt.methods.registry import FOREST_METHODS, checked_switches, method_named
from mitlp_opt.planning.keywords import run_from, with_keywords
from mitlp_opt.planning.load import Source, data_of, query_of
from mitlp_opt.planning.solve import solve_query
from mitlp_opt.problem.goals import GOALS
from mitlp_opt.problem.run import WorkKeywords
from mitlp_opt.problem.switches import BuildingKeywords, Pick, QueryingKeywords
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
    """A CLSTC-forest, which answers any k.

    Attributes:
        origin: The instance and the query that it was built from.
        structure: Its trees, as arrays.
    """

    origin: Origin
    structure: ForestStructure = field(repr=False)

    @property
    def method(self) -> str:
        """`forest` or `forest-exact`."""
        return method_name(self.structure.exact)

    @property
    def switches(self) -> dict[str, str]:
        """How it was built: `leaves`, `merges`, `pairing` and `rank_by`."""
        return self.structure.switches.given()

    @property
    def statistics(self) -> dict[str, int | list[int]]:
        """Counts that describe its size and shape."""
        return forest_statistics(self.structure)

    @property
    def nodes(self) -> pd.DataFrame:
        """A row for each node of the trees."""
        return forest_nodes(self.structure)

    @property
    def trees(self) -> list[str]:
        """One string a tree, such as `b(a, b)`."""
        return tree_text(self.structure)

    def pick(self, k: int, *, pick: Pick | None = None) -> list[str]:
        """The ids of k sites, without the instance and so without an assignment.

        Args:
            k: The number of sites, at most that of the forest's leaves.
            pick: `level` takes a level of the forest, and `best` the best of all its labels.
        """
        rule = checked_switches([method_named(self.method)], pick=pick).pick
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
        """Store the forest for `load_forest`.

        Args:
            path: The file to write.
        """
        with atomic_path(path) as draft:
            storage.save_forest(self.structure, draft, self.origin.fingerprint)
            with zipfile.ZipFile(draft, "a") as archive:
                archive.writestr(_ORIGIN, json.dumps(asdict(self.origin)))


def load_forest(path: str | os.PathLike[str]) -> Forest:
    """Read a saved forest.

    Args:
        path: The file that `Forest.save` wrote.

    Returns:
        The forest, for `query_forest`.

    Raises:
        InputError: The file is missing or damaged.
    """
    structure = storage.load_forest(path)
    try:
        with zipfile.ZipFile(path) as archive:
            return Forest(Origin(**json.loads(archive.read(_ORIGIN))), structure)
    except (OSError, zipfile.BadZipFile, zlib.error, KeyError, ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged. Build the forest again.") from error


class BuildKeywords(ConstraintKeywords, BuildingKeywords, WorkKeywords, total=False):
    pass


class AnswerKeywords(QueryingKeywords, WorkKeywords, total=False):
    stop: threading.Event | None


@with_keywords()
def build_forest(
    instance: Source, *, exact: bool = False, **keywords: Unpack[BuildKeywords]
) -> Forest:
    """Build the paper's CLSTC-forest, a heuristic index that then answers any k.

    Args:
        exact: Whether to build the forest of the method `forest-exact`, and not that of `forest`.

    Returns:
        The forest, for `query_forest`.

    Raises:
        InputError: The input is invalid, or a forest cannot honour the query.
    """
    method = method_named(method_name(exact))
    run = run_from(keywords, [method])
    data = data_of(instance, run)
    # A forest does not depend on k or on rules for the choice of sites, but a problem needs a k.
    usual = merge_query(
        data.query, k=1, require=(), budget=math.inf, min_spacing=0, total_bays=math.inf
    )
    query = query_of(data, keywords, 1, usual)
    _refuse_unstorable(query)
    method.refuse_unsupported(query)
    overrides = {
        name: value
        for name, value in vars(query).items()
        if keywords.get(name) is not None or value != getattr(usual, name)
    }
    with run.control() as control:
        problem = build_problem(data, query, control).by_totals()
        trees = build.build_forest(problem, control, exact=exact, switches=run.options.switches)
        seconds = control.seconds
    kind = category_of(data, query)
    origin = Origin(
        instance=data.name,
        synthetic=data.synthetic,
        category=kind.name if kind else None,
        seconds=seconds,
        overrides=overrides,
        fingerprint=fingerprint(data, query, category_of(data, query)),
    )
    return Forest(origin, trees)


@with_keywords()
def query_forest(
    forest: Forest | str | os.PathLike[str],
    instance: Source,
    k: int | None = None,
    **keywords: Unpack[AnswerKeywords],
) -> Result:
    """Take the plan for k sites from a forest.

    Args:
        forest: A forest, or the path of a saved one.

    Returns:
        The plan, which has no bound.

    Raises:
        InputError: The input is invalid, or the forest was built from another instance.
    """
    run = run_from(keywords, map(method_named, FOREST_METHODS))
    if not isinstance(forest, Forest):
        forest = load_forest(forest)
    switches = run.options.switches.over(forest.structure.switches)
    run = replace(run, options=replace(run.options, switches=switches))
    data = data_of(instance, run)
    query = merge_query(data.query, **{**forest.origin.overrides, "k": k})
    _refuse_unstorable(query)
    if changes := differences(
        forest.origin.fingerprint, fingerprint(data, query, category_of(data, query))
    ):
        raise InputError(
            f"The forest was built from another instance or query: {'; '.join(changes)}. "
            "Build it again."
        )
    solve = solve_forest_exact if forest.structure.exact else solve_forest
    answer = partial(solve, forest=forest.structure)
    method = method_named(forest.method).solving_by(answer)
    return solve_query(data, query, method, run)


def _refuse_unstorable(query: Query) -> None:
    if GOALS[query.goal].is_by_travel or query.share is not None:
        raise InputError(
            "A stored forest is for the goal `paper`, with no `share`. "
            "Otherwise use `solve` or `gap` with the method `forest`."
        )
