"""Checks of single values in settings and queries."""

import math
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

import numpy as np

from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import suggest


def check_keys(given: object, where: str, known: Collection[str] | None = None) -> dict[str, Any]:
    """An object whose keys are texts and, if `known` is given, are among those."""
    if not isinstance(given, Mapping):
        raise InputError(f"{where} must be an object of name: value pairs, not {_shown(given)}.")
    for key in given:
        if known is not None and key not in known:
            raise InputError(f"{where}: unknown key {key!r}.{suggest(str(key), known)}")
    return {str(key): value for key, value in given.items()}


def check_number(
    value: Any, where: str, least: float = -math.inf, above: float = -math.inf
) -> float:
    if not _is_number(value) or not abs(value) < 1e100:
        raise InputError(f"{where} must be a finite number, not {_shown(value)}.")
    number = float(value)
    if number < least:
        raise InputError(f"{where} must be at least {least:g}, not {number:g}.")
    if number <= above:
        raise InputError(f"{where} must be above {above:g}, not {number:g}.")
    return number


def check_whole_number(value: Any, where: str, least: int) -> int:
    if not _is_number(value) or not abs(value) < math.inf or value % 1:
        raise InputError(f"{where} must be a whole number, not {_shown(value)}.")
    check_number(value, where, least)
    return int(value)


def check_flag(value: object, where: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{where} must be true or false, not {_shown(value)}.")
    return bool(value)


def check_text(value: object, where: str) -> str:
    if not isinstance(value, str):
        raise InputError(f"{where} must be text, not {_shown(value)}.")
    return value


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _shown(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 60 else f"a {type(value).__name__}"
