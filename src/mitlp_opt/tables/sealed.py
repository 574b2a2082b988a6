"""A file of bytes with checksums, which is mapped into memory.

It is a signature, the size and checksum of a JSON index, that index, and then the data. The index
holds a checksum of every block of the data. This module imports no large library, so that a
command can check a file while it imports them.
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

if TYPE_CHECKING:
    from mitlp_opt.core.control import Control

PREPARED_SUFFIX = ".mitlp-prepared"  # no file of a user's has it, so replacing one loses nothing
_SIGNATURE = b"mitlp-opt arrays"
_HEADER = struct.Struct("<16sQQ")
_ALIGNMENT = 64
_BLOCK = 1 << 26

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
        if not path.is_file() or path.stat().st_size < _HEADER.size:
            raise ValueError(f"{path} has no header")
        with path.open("rb") as file:
            # Nothing writes to the arrays, but kernels are compiled anew for read-only ones.
            self._mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        whole = memoryview(self._mapping)
        signature, size, checksum = _HEADER.unpack_from(whole)
        text = whole[_HEADER.size : _HEADER.size + size]
        if signature != _SIGNATURE or xxhash.xxh3_64_intdigest(text) != checksum:
            raise ValueError(f"{path} has a damaged index")
        self.index: dict[str, Any] = json.loads(bytes(text))
        self._first = aligned(_HEADER.size + size)
        self._data, self._intact = whole[self._first :], set[int]()
        self._is_taken = Event()

    @classmethod
    def open(cls, path: Path) -> "SealedFile":
        """It takes over from `checking_ahead`."""
        file = _opened_ahead.pop(path, None) or cls(path)
        file._is_taken.set()
        return file

    def checked_data(self, control: "Control") -> memoryview:
        left = [block for block in self.index["blocks"] if block[0] not in self._intact]
        if not all(control.map(self._is_intact, left, "checking prepared data")):
            raise ValueError("the data is damaged")
        return self._data

    def _is_intact(self, block: list[int]) -> bool:
        start, size, checksum = block
        if xxhash.xxh3_64_intdigest(self._data[start : start + size]) != checksum:
            return False
        if hasattr(mmap, "MADV_DONTNEED"):  # so that the process holds only what it goes on to use
            page = (self._first + start) // mmap.PAGESIZE * mmap.PAGESIZE
            self._mapping.madvise(mmap.MADV_DONTNEED, page, size)
        return True

    def _check_until_taken(self) -> None:
        # Each block waits for the interpreter's lock, which is worth it only for the large ones.
        for block in sorted(self.index["blocks"], key=lambda it: -it[1]):
            if self._is_taken.is_set() or not self._is_intact(block):
                return
            self._intact.add(block[0])


@contextmanager
def checking_ahead(path: Path) -> Iterator[None]:
    """Check the file in another thread, if there is one, until somebody opens it."""
    with suppress(OSError, ValueError):
        _opened_ahead[path] = SealedFile(path)
    if path not in _opened_ahead:
        yield
        return
    # Nothing here keeps the file, since it may prove stale and have to be replaced.
    is_taken = _opened_ahead[path]._is_taken
    thread = Thread(target=_opened_ahead[path]._check_until_taken)
    thread.start()
    try:
        yield
    finally:
        is_taken.set()
        _opened_ahead.pop(path, None)
        thread.join()
