"""The one validator of query values, whether from a file, a call or the command line."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from numbers import Real
from typing import Any

from mitlp_opt.core.checks import (
    check_flag,
    check_keys,
    check_number,
    check_text,
    check_whole_number,
)
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import first_few
from mitlp_opt.instance.settings import Query
from mitlp_opt.tables.table import cell_text

_KEYS = tuple(field.name for field in fields(Query))


def merge_query(base: Query, /, **overrides: object) -> Query:
    """`base` with the overrides that are not None. Either of k and max_k replaces both."""
    given = check_keys(overrides, "query", _KEYS)
    given = {key: value for key, value in given.items() if value is not None}
    changes: dict[str, Any] = {}
    if "k" in given and "max_k" in given:
        raise InputError("Give either k (exactly) or max_k (at most), not both.")
    for key, value in given.items():
        if key in ("k", "max_k"):
            changes |= {"k": None, "max_k": None, key: check_whole_number(value, key, 1)}
        elif key == "serve_all":
            changes[key] = check_flag(value, key)
        elif key == "budget":
            is_lifted = isinstance(value, Real) and value == math.inf
            changes[key] = None if is_lifted else check_number(value, key, least=0)
        elif key == "min_spacing":
            changes[key] = check_number(value, key, least=0) or None
        elif key == "category":
            changes[key] = check_text(value, key)
        else:
            changes[key] = _site_ids(value, key)
    query = replace(base, **changes)
    if both := sorted(set(query.require) & set(query.exclude)):
        raise InputError(f"A site cannot be both required and excluded: {first_few(both)}.")
    return query


def _site_ids(value: object, key: str) -> tuple[str, ...]:
    several = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    ids = []
    for item in value if several else [value]:  # type: ignore[attr-defined]
        is_id = isinstance(item, str | Real) and not isinstance(item, bool)
        text = (cell_text(item) or "").strip() if is_id else ""
        if not text:
            raise InputError(f"{key} must list site ids, and {item!r} is not one.")
        ids.append(text)
    return tuple(dict.fromkeys(ids))
