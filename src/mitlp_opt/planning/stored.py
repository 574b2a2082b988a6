"""A plan that was made earlier, in each form that a user may have it."""

import os
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.parameters import recorded_model
from mitlp_opt.instance.query import Query, recorded_query
from mitlp_opt.results.result import Result
from mitlp_opt.results.tabulated import Row
from mitlp_opt.tables.document import read_document

PlanSource: TypeAlias = Result | Mapping[str, Any] | str | os.PathLike[str]

# What a result of the first release means by the keys that it lacks.
_EARLIER: dict[str, Any] = {"existing": [], "has_bays": False, "days": 1}
_NEEDED = {"instance": str, "synthetic": bool, "served": Real, "customers": Real, "days": int}
_NEEDED_IN_ROWS: dict[str, dict[str, type]] = {
    "sites": {"id": str, "served": Real},
    "existing": {"id": str, "served": Real},
    "assignments": {"customer": str, "site": str, "count": Real},
}


class StoredPlan(NamedTuple):
    label: str  # the name of its file, or that of the argument
    facts: Mapping[str, Any]  # as in a result's JSON
    query: Query

    @property
    def sites(self) -> list[Row]:
        return list(self.facts["sites"])


def read_plan(source: PlanSource, name: str) -> StoredPlan:
    """A result, its `to_dict()` or its JSON file. One that has no plan is refused."""
    facts: Mapping[str, Any]
    if isinstance(source, Result):
        facts = source.to_dict()
    elif isinstance(source, str | os.PathLike):
        path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path's own fails on ~name)
        name, facts = path.name, read_document(path)
    elif isinstance(source, Mapping):
        facts = source
    else:
        raise InputError(
            f"{name} must be a result or its JSON file, not a {type(source).__name__}."
        )
    facts = _EARLIER | dict(facts)
    if not _is_result(facts):
        raise InputError(f"{name} is not a result, such as `solve --out plan.json` writes.")
    if facts["objective"] is None:
        raise InputError(f"{name} holds no plan.")
    query = source.query if isinstance(source, Result) else recorded_query(facts)
    facts = {**facts, "model": recorded_model(facts)}
    return StoredPlan(name, facts, query)


def _is_result(facts: Mapping[str, Any]) -> bool:
    def has(row: object, kinds: Mapping[str, type]) -> bool:
        return isinstance(row, Mapping) and all(isinstance(row.get(it), kinds[it]) for it in kinds)

    return (
        facts.keys() >= {"objective", "k", "exactly_k"}
        and has(facts, _NEEDED | dict.fromkeys(_NEEDED_IN_ROWS, list))
        and all(has(row, kinds) for name, kinds in _NEEDED_IN_ROWS.items() for row in facts[name])
    )
