"""Finished jobs on disk, so that long work can resume: a line of JSON each, only appended to."""

import json
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from mitlp_opt.core.atomic import naming_failures, try_lock, unlock
from mitlp_opt.core.errors import InputError

Record = dict[str, Any]  # a finished job as plain values, of which "key" names the job

JOURNAL = "runs.jsonl"
_HEADER = b'{"mitlp-opt study": 1}\n'


class Journal:
    """`records` holds the latest record of each key. Without a file, nothing is saved."""

    def __init__(self, file: BinaryIO | None = None) -> None:
        self.records: dict[str, Record] = {}
        self._file = file
        if file:
            self._recover(file)

    def add(self, records: Sequence[Record]) -> None:
        if self._file:
            _append(self._file, b"".join(map(_line, records)))
        self.records |= {record["key"]: record for record in records}

    def _recover(self, file: BinaryIO) -> None:
        file.seek(0)
        header = file.readline()
        if not _HEADER.startswith(header):
            raise InputError(
                f"{file.name} is not a list of runs that this version can read. "
                "Choose another folder."
            )
        if header != _HEADER:
            file.truncate(0)
            _append(file, _HEADER)
            return
        end = len(header)
        for number, line in enumerate(file.readlines(), 2):
            if not line.endswith(b"\n"):  # a write was cut short
                file.truncate(end)
                break
            if (record := _record(line)) is None:
                raise InputError(
                    f"{file.name}, line {number} is damaged. Delete that line to repeat its run."
                )
            self.records[record["key"]] = record
            end += len(line)


@contextmanager
def open_journal(folder: Path, outputs: Sequence[str]) -> Iterator[Journal]:
    """Holds the folder against other studies. The system lets go if this process is killed."""
    path = folder / JOURNAL
    if (taken := [name for name in outputs if (folder / name).exists()]) and not path.exists():
        raise InputError(
            f"{folder / taken[0]} is not part of a study, and would be replaced. "
            "Move it or choose another folder."
        )
    with naming_failures(path):
        folder.mkdir(parents=True, exist_ok=True)
        file = path.open("a+b")
    try:
        if not try_lock(file):
            raise InputError(
                f"Another study is using {folder}. Wait for it, or choose another folder."
            )
        try:
            yield Journal(file)
        finally:
            unlock(file)
    finally:
        with suppress(OSError):  # closing repeats a write that failed, and was reported
            file.close()


def _append(file: BinaryIO, content: bytes) -> None:
    with naming_failures(file.name):
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _checksum(record: Record) -> int:
    return zlib.crc32(json.dumps(record).encode())


def _line(record: Record) -> bytes:
    return json.dumps({**record, "crc": _checksum(record)}).encode() + b"\n"


def _record(line: bytes) -> Record | None:
    try:
        record = json.loads(line)
    except ValueError:
        return None
    is_whole = isinstance(record, dict) and record.pop("crc", None) == _checksum(record)
    return record if is_whole else None
