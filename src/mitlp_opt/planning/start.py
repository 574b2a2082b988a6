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
    """The site ids of a result, its `to_dict()`, its JSON file, or a list of them.

    Where a result closes facilities, those that stay are part of its plan.
    """
    label = "start"
    if isinstance(start, Result):
        return (*start.sites["id"], *start.existing["id"][: None if len(start.closed) else 0])
    if isinstance(start, str | os.PathLike):
        label, start = f"start: {start}", read_document(Path(start).expanduser())
    if isinstance(start, Mapping):
        rows = start.get("sites")
        if "status" not in start or not isinstance(rows, list) or not all(map(_has_id, rows)):
            raise InputError(f"{label} is not a result, such as `solve --out plan.json` writes.")
        stay = start.get("existing") if start.get("closed") else None
        stay = [*filter(_has_id, stay)] if isinstance(stay, list) else []
        return tuple(str(row["id"]) for row in rows + stay)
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
    order = np.argsort(problem.site_ids, kind="stable").astype(np.int32)
    ids, names = problem.site_ids[order], tuple(dict.fromkeys(names))
    places = np.searchsorted(ids, np.array(names, object)).clip(max=len(ids) - 1)
    found = {name: at for name, at in zip(names, places, strict=True) if ids[at] == name}
    if spaced := [name for name in names if name not in found and not name.isalnum()]:
        # Nobody can see, or type, the no-break space that an id may have.
        odd = {plain_text(it): at for at, it in enumerate(ids) if not it.isascii()}
        found |= {name: odd[plain_text(name)] for name in spaced if plain_text(name) in odd}
    sites = problem.chosen(order[[*dict.fromkeys(found[it] for it in names if it in found)]])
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
