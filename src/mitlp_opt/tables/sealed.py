"""A file of bytes with checksums.

It is a signature, the size and checksum of a JSON index, that index, and then the data. The index
holds a checksum of every block of the data. This module imports no large library, so that a
command can read a file while it imports them.

Later writes to the file must not reach the data, and Windows refuses to replace a file that is
mapped. So the data is copied into memory and checked there, unless it is large and can be leased.
"""

import json
import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread
from typing import TYPE_CHECKING, Any

import xxhash

from mitlp_opt.core.atomic import atomic_path
from mitlp_opt.tables.leased import LeasedMapping

if TYPE_CHECKING:
    from mitlp_opt.core.control import Control

PREPARED_SUFFIX = ".mitlp-prepared"  # no file of a user's has it, so replacing one loses nothing
_SIGNATURE = b"mitlp-opt arrays"
_HEADER = struct.Struct("<16sQQ")
_ALIGNMENT = 64
_BLOCK = 1 << 26
_MOST_COPIED = 1 << 25  # bytes; a larger copy takes long enough to notice

_opened_ahead: dict[Path, "SealedFile"] = {}


def prepared_path(instance: Path) -> Path:
    """Where `prepare` stores what it works out."""
    return instance.with_name(f"{instance.name}{PREPARED_SUFFIX}")


def aligned(place: int) -> int:
    """The next place at which an array of any type may start."""
    return -(-place // _ALIGNMENT) * _ALIGNMENT


def write_sealed(
    path: Path,
    index: dict[str, Any],
    parts: list[tuple[int, memoryview]],
    mode: int,
    control: "Control",
) -> None:
    """Each part goes at its own place in the data. The file has no permission that `mode` lacks."""
    blocks = [
        (start + first, data[first : first + _BLOCK])
        for start, data in parts
        for first in range(0, len(data), _BLOCK)
    ]
    sums = control.map(lambda block: xxhash.xxh3_64_intdigest(block[1]), blocks)
    seals = [(at, len(data), it) for (at, data), it in zip(blocks, sums, strict=True)]
    text = json.dumps(index | {"blocks": seals}).encode()
    with atomic_path(path) as draft, draft.open("wb") as file:
        draft.chmod(draft.stat().st_mode & (mode | 0o600))
        file.write(_HEADER.pack(_SIGNATURE, len(text), xxhash.xxh3_64_intdigest(text)) + text)
        first = aligned(file.tell())
        for done, (at, data) in enumerate(blocks):
            control.report("writing prepared data", done / len(blocks))
            file.seek(first + at)
            file.write(data)


class SealedFile:
    """A file that is missing, damaged or of another kind raises `OSError` or `ValueError`."""

    def __init__(self, path: Path) -> None:
        if not path.is_file() or (length := path.stat().st_size) < _HEADER.size:
            raise ValueError(f"{path} has no header")
        with path.open("rb") as file:
            signature, size, checksum = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size))
            text = file.read(min(size, length)) if signature == _SIGNATURE else b""
        if not text or xxhash.xxh3_64_intdigest(text) != checksum:
            raise ValueError(f"{path} has a damaged index")
        self.index: dict[str, Any] = json.loads(text)
        self._path, self._first = path, aligned(_HEADER.size + size)
        self._mapping: LeasedMapping | None = None
        if length > _MOST_COPIED:
            with suppress(OSError):
                self._mapping = LeasedMapping(path)
        whole = self._mapping or mmap.mmap(-1, length, access=mmap.ACCESS_COPY)
        self._data = memoryview(whole)[self._first :]
        self._is_taken = Event()
        self._reader: Thread | None = None
        self._intact: set[int] = set()

    @classmethod
    def open(cls, path: Path) -> "SealedFile":
        """It takes over from `reading_ahead`."""
        file = _opened_ahead.pop(path, None) or cls(path)
        file._stop_reading_ahead()
        return file

    def checked_data(self, control: "Control") -> memoryview:
        left = [block for block in self.index["blocks"] if block[0] not in self._intact]
        if not all([*control.map(self._read, left, "reading prepared data")]):
            raise ValueError("the data is damaged")
        return self._data

    def _read(self, block: list[int]) -> bool:
        """Whether the block is intact."""
        start, size, checksum = block
        part = self._data[start : start + size]
        if self._mapping is None:
            with self._path.open("rb") as file:
                file.seek(self._first + start)
                file.readinto(part)
        if xxhash.xxh3_64_intdigest(part) != checksum:
            return False
        if self._mapping is not None:
            self._mapping.put_aside(self._first + start, size)
        return True

    def _read_until_taken(self) -> None:
        # Each block waits for the interpreter's lock, which is worth it only for the large ones.
        with suppress(OSError):
            for block in sorted(self.index["blocks"], key=lambda it: -it[1]):
                if self._is_taken.is_set() or not self._read(block):
                    return
                self._intact.add(block[0])

    def _stop_reading_ahead(self) -> None:
        self._is_taken.set()
        if self._reader is not None:
            self._reader.join()


@contextmanager
def reading_ahead(path: Path) -> Iterator[None]:
    """Read the file in another thread, if there is one, until somebody opens it."""
    with suppress(OSError, ValueError):
        file = _opened_ahead[path] = SealedFile(path)
        file._reader = Thread(target=file._read_until_taken)
        file._reader.start()
        del file  # it may prove stale, and its memory is then wanted
    try:
        yield
    finally:
        if path in _opened_ahead:
            _opened_ahead.pop(path)._stop_reading_ahead()
