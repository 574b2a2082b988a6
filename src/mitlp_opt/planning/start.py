"""`start`: the sites of an earlier plan, in each form that a user may have them."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import UNSAID, Finding
from mitlp_opt.core.names import counted, first_few, plain_text
from mitlp_opt.problem.problem import Problem
from mitlp_opt.results.result import Result
from mitlp_opt.tables.document import read_document

Start: TypeAlias = Result | Mapping[str, Any] | str | os.PathLike[str] | Iterable[str]


def read_start(start: Start) -> tuple[str, ...]:
    """The site ids of a result, its `to_dict()`, its JSON file, or a list of them."""
    label = "start"
    if isinstance(start, Result):
        return tuple(start.sites["id"])
    if isinstance(start, str | os.PathLike):
        label, start = f"start: {start}", read_document(Path(start).expanduser())
    if isinstance(start, Mapping):
        rows = start.get("sites")
        if "status" not in start or not isinstance(rows, list) or not all(map(_has_id, rows)):
            raise InputError(f"{label} is not a result, such as `solve --out plan.json` writes.")
        return tuple(str(row["id"]) for row in rows)
    return _listed_ids(start)


def _listed_ids(start: object) -> tuple[str, ...]:
    if not isinstance(start, Iterable) or hasattr(start, "columns"):  # a table lists its headers
        raise InputError(
            "start must be a result, its JSON file or a list of site ids, "
            f"not a {type(start).__name__}."
        )
    return tuple(str(site).strip() for site in start)


def _has_id(row: object) -> bool:
    return isinstance(row, Mapping) and "id" in row


def with_start(problem: Problem, names: tuple[str, ...]) -> tuple[Problem, tuple[Finding, ...]]:
    """The problem that begins from those sites, and a warning of any that it does not have."""
    if not names:
        return problem, ()
    ids, names = problem.site_ids[problem.candidates], tuple(dict.fromkeys(names))
    places = np.searchsorted(ids, np.array(names, object)).clip(max=len(ids) - 1)
    found = {name: at for name, at in zip(names, places, strict=True) if ids[at] == name}
    if spaced := [name for name in names if name not in found and not name.isalnum()]:
        # Nobody can see, or type, the no-break space that an id may have.
        odd = {plain_text(it): at for at, it in enumerate(ids) if not it.isascii()}
        found |= {name: odd[plain_text(name)] for name in spaced if plain_text(name) in odd}
    sites = problem.candidates[[*dict.fromkeys(found[name] for name in names if name in found)]]
    problem = replace(problem, start=sites if len(sites) else None)
    if not (gone := [name for name in names if name not in found]):
        return problem, ()
    warning = Finding(
        "unknown_start",
        "start: left out {ids} that no candidate has: {names}.",
        UNSAID,
        ids=counted(len(gone), "id"),
        private={"names": first_few(gone[:5], len(gone))},
    )
    return problem, (warning,)
