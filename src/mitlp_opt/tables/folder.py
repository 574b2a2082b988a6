"""An instance as a folder of Parquet tables, which replaces nothing but an earlier one."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from mitlp_opt.core.atomic import naming_failures, staging_folder
from mitlp_opt.core.errors import InputError
from mitlp_opt.tables.parquet import MADE_BY, parquet_metadata
from mitlp_opt.tables.sealed import prepared_path

INSTANCE_FILE = "instance.json"
_MADE_WITH = b"made_with"
_ROWS_A_GROUP = {"trips": 32_768}  # paths are long, and readers share groups among threads


@dataclass(frozen=True)
class FolderKind:
    """The folders that one command writes."""

    noun: str  # such as "a generated city"
    signature: str  # opens the description and sits in each table's metadata
    tables: tuple[str, ...]

    def check(self, directory: str | Path, inputs: Sequence[Path] = ()) -> None:
        """Refuse a folder in which someone else's file, or one of `inputs`, would be replaced."""
        directory = Path(directory).expanduser()
        if directory.exists() and not directory.is_dir():
            raise InputError(f"{directory} is a file, and {self.noun} needs a folder.")
        for path in filter(Path.exists, (directory / name for name in self._files())):
            if any(source.exists() and path.samefile(source) for source in inputs):
                problem = "is an input"
            elif not self._is_ours(path):
                problem = f"is not part of {self.noun}"
            elif path.name == INSTANCE_FILE and self._is_edited(path):
                problem = "has been edited"
            else:
                continue
            raise InputError(
                f"{path} {problem}, and would be replaced. Move it or choose another folder."
            )

    def write(
        self,
        directory: Path,
        header: Mapping[str, Any],
        tables: Mapping[str, pa.Table],
        inputs: Sequence[Path] = (),
    ) -> Path:
        """Write the tables and the instance file, or leave the folder as it was."""
        document = {**header, **{name: _file(name) for name in tables}}
        instance = directory / INSTANCE_FILE
        metadata = {MADE_BY: self.signature.encode(), _MADE_WITH: _digest(document)}
        is_new = False
        try:
            with naming_failures(f"to {directory}"):
                self.check(directory, inputs)
                is_new = not directory.exists()
                directory.mkdir(parents=True, exist_ok=True)
                with staging_folder(directory) as staging:
                    for key, table in tables.items():
                        signed = table.replace_schema_metadata(
                            (table.schema.metadata or {}) | metadata
                        )
                        with naming_failures(directory / _file(key)):
                            pq.write_table(signed, staging / _file(key), _ROWS_A_GROUP.get(key))
                    with naming_failures(instance):
                        (staging / INSTANCE_FILE).write_text(json.dumps(document, indent=2) + "\n")
                    self._swap(directory, staging)
        finally:
            if is_new and not instance.exists():
                with suppress(OSError):
                    directory.rmdir()
        return instance

    def _swap(self, directory: Path, staging: Path) -> None:
        """The instance file goes first and comes back last, so it never names a mix of cities."""
        old = [*self._files(), prepared_path(Path(INSTANCE_FILE)).name]
        moves = [(directory / name, staging / f"old-{name}") for name in old]
        moves += [(staging / name, directory / name) for name in reversed(self._files())]
        done = []
        try:
            for source, target in moves:
                if source.exists():
                    done.append((source, target))
                    source.replace(target)
        except BaseException:
            for source, target in reversed(done):
                if not source.exists():
                    target.replace(source)
            raise

    def _files(self) -> list[str]:
        return [INSTANCE_FILE, *map(_file, self.tables)]

    def _is_ours(self, path: Path) -> bool:
        try:
            if path.name != INSTANCE_FILE:
                return parquet_metadata(path).get(MADE_BY) == self.signature.encode()
            return str(json.loads(path.read_bytes())["description"]).startswith(self.signature)
        except (OSError, ValueError, KeyError, TypeError):
            return False

    def _is_edited(self, instance: Path) -> bool:
        """Settings and constraints are added there by hand. The tables know how it was written."""
        written = {
            parquet_metadata(instance.with_name(_file(it))).get(_MADE_WITH) for it in self.tables
        }
        return bool(written - {None, _digest(json.loads(instance.read_bytes()))})


def _digest(document: object) -> bytes:
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest().encode()


def _file(table: str) -> str:
    return f"{table}.parquet"
