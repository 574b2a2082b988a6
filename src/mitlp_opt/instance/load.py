"""An instance from its JSON file."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mitlp_opt.core.checks import check_keys
from mitlp_opt.core.control import Progress
from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.instance import KEYS, Instance
from mitlp_opt.instance.schema import TABLE_NAMES
from mitlp_opt.tables.document import read_document

FORMAT = 1


def load(
    path: str | os.PathLike[str],
    *,
    threads: int | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> Instance:
    """Read an instance file and the tables that it names. Bad input raises `InputError`."""
    file = Path(path)
    document = read_document(file)
    try:
        return Instance(**_arguments(document, file), threads=threads, progress=progress)
    except InputError as error:
        raise InputError(f"{file}: {error}") from error.__cause__


def _arguments(document: dict[str, Any], file: Path) -> dict[str, Any]:
    version = document.get("format")
    if "format" in document and (version != FORMAT or isinstance(version, bool)):
        raise InputError(f"format is {version!r}, and this version reads only format {FORMAT}.")
    check_keys(document, "top level", (*KEYS, "format"))
    if version is None:
        raise InputError(f'the key "format" is missing. Add "format": {FORMAT}.')
    given = {key: value for key, value in document.items() if value is not None}
    del given["format"]
    for name in TABLE_NAMES:
        names = given.get(name)
        if names and isinstance(names, list) and all(isinstance(each, str) for each in names):
            given[name] = [_beside(file, each) for each in names]
        elif isinstance(names, str):
            given[name] = _beside(file, names)
    return {"name": file.stem} | given


def _beside(file: Path, name: str) -> Path:
    """An instance that was written on Windows must load anywhere."""
    return file.parent / name.replace("\\", "/")
