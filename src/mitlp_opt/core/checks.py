"""Checks of single values that a user gives: in a file, a call or a command.

The command's help imports this module, so it imports nothing heavy.
"""

import math
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import suggest

MOST_SEED = 2**63 - 1


def check_keys(given: object, where: str, known: Collection[str] | None = None) -> dict[str, Any]:
    """An object whose keys are texts and, if `known` is given, are among those."""
    if not isinstance(given, Mapping):
        raise InputError(f"{where} must be an object of name: value pairs, not {_shown(given)}.")
    for key in given:
        if known is not None and key not in known:
            raise InputError(f"{where}: unknown key {key!r}.{suggest(str(key), known)}")
    return {str(key): value for key, value in given.items()}


def check_number(
    value: Any,
    where: str,
    least: float = -math.inf,
    most: float = math.inf,
    *,
    above: float = -math.inf,
) -> float:
    if not _is_number(value) or not abs(value) < 1e100:
        raise InputError(f"{where} must be a finite number, not {_shown(value)}.")
    number = float(value)
    _check_range(number, where, least, most)
    if number <= above:
        raise InputError(f"{where} must be above {above:g}, not {number:g}.")
    return number


def check_whole_number(value: Any, where: str, least: int, most: float = math.inf) -> int:
    """2.0 counts as 2, since JSON, pandas and spreadsheets often turn one into the other."""
    if not _is_number(value) or not abs(value) < math.inf or value % 1:
        raise InputError(f"{where} must be a whole number, not {_shown(value)}.")
    check_number(value, where)
    _check_range(int(value), where, least, most)
    return int(value)


def check_seed(value: Any, where: str = "seed") -> int:
    return check_whole_number(value, where, 0, MOST_SEED)


def check_flag(value: Any, where: str) -> bool:
    is_numpy_flag = getattr(value, "shape", None) == () and value.dtype == bool
    if not (isinstance(value, bool) or is_numpy_flag):
        raise InputError(f"{where} must be true or false, not {_shown(value)}.")
    return bool(value)


def check_text(value: object, where: str) -> str:
    if not isinstance(value, str):
        raise InputError(f"{where} must be text, not {_shown(value)}.")
    return value


def one_of(what: str, name: object, known: Collection[str]) -> str:
    if not isinstance(name, str) or name not in known:
        raise InputError(f"unknown {what} {name!r}.{suggest(str(name), known)}")
    return name


def _check_range(number: float, where: str, least: float, most: float) -> None:
    if not least <= number <= most:
        limits = f"at least {least:g}"
        if most < math.inf:
            limits = f"from {least:,} to {most:,}"
        raise InputError(f"{where} must be {limits}, not {number:.15g}.")


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _shown(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 60 else f"a {type(value).__name__}"
