"""A JSON file, read strictly."""

import json
from pathlib import Path
from typing import Any

from mitlp_opt.core.errors import InputError
from mitlp_opt.core.memory import require_memory
from mitlp_opt.tables.grid import decode

_MEMORY_PER_BYTE = 12  # as Python objects


def _whole_number(digits: str) -> int | str:
    """A very long number can only be an id, and Python refuses to convert the longest."""
    return int(digits) if len(digits) < 100 else digits


def read_document(path: Path) -> dict[str, Any]:
    """The file's one object. NaN and Infinity are kept, to be named where they are used."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        content = dict(pairs)
        if len(content) < len(pairs):
            keys = [key for key, _ in pairs]
            repeated = next(key for key in keys if keys.count(key) > 1)
            raise InputError(f"{path}: the key {repeated!r} appears twice in one object.")
        return content

    try:
        needed = path.stat().st_size * _MEMORY_PER_BYTE
        require_memory(needed, f"Reading {path}", "Move its tables to Parquet files.")
        text = decode(path.read_bytes(), str(path))
        document = json.loads(text, object_pairs_hook=without_repeats, parse_int=_whole_number)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno}, column {error.colno}: this is not JSON ({error.msg})."
        ) from error
    except RecursionError as error:
        raise InputError(f"{path}: the JSON is nested too deeply.") from error
    if not isinstance(document, dict):
        raise InputError(f"{path} must hold one JSON object, not a {type(document).__name__}.")
    return document
