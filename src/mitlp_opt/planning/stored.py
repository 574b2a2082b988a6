"""A plan that was made earlier, in each form that a user may have it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Real
from pathlib import Path
from typing import Any, TypeAlias

from mitlp_opt.core.control import CutShort
from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.parameters import recorded_model
from mitlp_opt.instance.query import Query, recorded_query
from mitlp_opt.results.result import Result
from mitlp_opt.results.tabulated import Row
from mitlp_opt.tables.document import read_document

PlanSource: TypeAlias = Result | Mapping[str, Any] | str | os.PathLike[str]

# What a result of the first release means by the keys that it lacks.
_EARLIER: dict[str, Any] = {"existing": [], "closed": [], "has_bays": False, "days": 1}
_NEEDED = {"instance": str, "synthetic": bool, "served": Real, "customers": Real, "days": int}
_NEEDED_IN_ROWS: dict[str, dict[str, type]] = {
    "sites": {"id": str, "served": Real},
    "existing": {"id": str, "served": Real},
    "closed": {"id": str},
    "assignments": {"customer": str, "site": str, "count": Real},
}


@dataclass(frozen=True)
class StoredPlan:
    """Named as in a result's JSON. One of an earlier release may lack those with a default."""

    label: str  # the name of its file, or that of the argument
    query: Query
    model: Mapping[str, Any]
    instance: str
    synthetic: bool
    objective: float
    served: float
    customers: float
    days: int
    has_bays: bool
    sites: list[Row]
    existing: list[Row]
    closed: list[Row]
    assignments: list[Row]
    description: str = ""
    category: str | None = None
    measure: str | None = None
    sites_crs: str | None = None
    cut_short: CutShort | None = None
    drawn: bool = False
    gap: float | None = None
    cost: float | None = None
    added_bays: int | None = None
    first_come: float | None = None
    mean_travel: float | None = None
    worst_travel: float | None = None
    market_share: float | None = None
    cannibalised: float | None = None
    home_sites: Sequence[int] = ()
    warnings: Sequence[str] = ()

    @property
    def homes(self) -> frozenset[str]:
        """The sites whose id is a person's."""
        rows = frozenset(self.home_sites)
        return frozenset(site["id"] for at, site in enumerate(self.sites) if at in rows)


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
    known = {it.name: facts[it.name] for it in fields(StoredPlan) if it.name in facts}
    known |= {"label": name, "query": query, "model": recorded_model(facts)}
    return StoredPlan(**known)


def _is_result(facts: Mapping[str, Any]) -> bool:
    def has(row: object, kinds: Mapping[str, type]) -> bool:
        return isinstance(row, Mapping) and all(isinstance(row.get(it), kinds[it]) for it in kinds)

    return (
        facts.keys() >= {"objective", "k", "exactly_k"}
        and has(facts, _NEEDED | dict.fromkeys(_NEEDED_IN_ROWS, list))
        and all(has(row, kinds) for name, kinds in _NEEDED_IN_ROWS.items() for row in facts[name])
    )
