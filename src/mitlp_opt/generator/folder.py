"""Writes a generated city to a folder, replacing nothing but an earlier generated city."""

import json
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from mitlp_opt.errors import InputError

INSTANCE_FILE = "instance.json"
# Opens the description and sits in each table's metadata: this is how our files are known.
SIGNATURE = "Synthetic city from the mitlp-opt generator"
_SIGNED = {b"made_by": SIGNATURE.encode()}
_TABLES = ("nodes", "roads", "sites", "trips", "friends", "checkins", "facilities")
_ROWS_A_GROUP = {"trips": 32_768}  # paths are long, and readers share groups among threads


def check_folder(directory: str | Path) -> None:
    """Refuse a folder in which a city would replace someone else's file."""
    directory = Path(directory).expanduser()
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} is a file. A generated city needs a folder.")
    for path in [directory / INSTANCE_FILE, *(directory / _file(name) for name in _TABLES)]:
        if path.exists() and not _is_ours(path):
            raise InputError(
                f"{path} is not part of a generated city, and would be replaced. "
                "Move it or choose another folder."
            )


def write_folder(
    directory: Path, header: Mapping[str, Any], tables: Mapping[str, pa.Table]
) -> Path:
    """The instance file goes first and comes back last, so it never names a mix of cities."""
    document = {**header, **{name: _file(name) for name in tables}}
    instance = directory / INSTANCE_FILE
    is_new = False
    try:
        check_folder(directory)
        is_new = not directory.exists()
        directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=directory) as name:
            staging = Path(name)
            for key, table in tables.items():
                signed = table.replace_schema_metadata(_SIGNED)
                pq.write_table(signed, staging / _file(key), _ROWS_A_GROUP.get(key))
            (staging / INSTANCE_FILE).write_text(json.dumps(document, indent=2) + "\n")
            instance.unlink(missing_ok=True)
            for key in _TABLES:
                if key in tables:
                    (staging / _file(key)).replace(directory / _file(key))
                else:
                    (directory / _file(key)).unlink(missing_ok=True)
            (staging / INSTANCE_FILE).replace(instance)
    except OSError as error:
        raise InputError(f"Cannot write to {directory}: {error.strerror or error}.") from error
    finally:
        if is_new and not instance.exists():
            with suppress(OSError):
                directory.rmdir()
    return instance


def _file(table: str) -> str:
    return f"{table}.parquet"


def _is_ours(path: Path) -> bool:
    try:
        if path.name != INSTANCE_FILE:
            return bool(pq.read_schema(path).metadata == _SIGNED)
        return str(json.loads(path.read_bytes())["description"]).startswith(SIGNATURE)
    except (OSError, ValueError, KeyError, TypeError):
        return False
