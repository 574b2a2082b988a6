"""Checks on the files that a command is to write, made before any long work."""

import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from mitlp_opt.core.errors import InputError


def check_targets(targets: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Refuse a target that cannot be written, or would replace an input or one of its tables."""
    seen = set()
    for target in targets:
        try:
            _check_target(target, inputs)
        except OSError as error:
            raise InputError(f"Cannot write {target}: {error.strerror or error}.") from error
        if target.resolve() in seen:
            raise InputError(f"Cannot write {target} twice.")
        seen.add(target.resolve())


def _check_target(target: Path, inputs: Sequence[Path]) -> None:
    if target.exists():
        if not target.is_file():
            raise InputError(f"Cannot write {target}: it is not a plain file.")
        if not os.access(target, os.W_OK):
            raise InputError(f"Cannot write {target}: it is read-only.")
        for source in inputs:
            if any(_is_same(target, path) for path in _files_of(source)):
                raise InputError(f"Cannot write {target}: it is part of the input {source}.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {target}: there is no folder {target.parent}.")
    tempfile.TemporaryFile(dir=target.parent).close()


def _files_of(source: Path) -> Iterator[Path]:
    """The file, and every file that it may name as a table."""
    yield source
    try:
        # A pipe can be read only once.
        content = source.read_bytes() if source.is_file() else b""
        document = json.loads(content.decode(json.detect_encoding(content), "replace"))
    except (OSError, ValueError, RecursionError):
        return
    if isinstance(document, dict):
        yield from (source.parent / name for name in document.values() if isinstance(name, str))


def _is_same(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second.expanduser())
    except (OSError, ValueError, RuntimeError):
        return False
