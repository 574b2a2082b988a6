"""Writing a file so that it is whole or absent, and leaving nothing else behind."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from mitlp_opt.core.errors import InputError

_PREFIX = ".writing-"
_LOCK = ".mitlp-opt.lock"  # marks a staging folder as ours, and is held while its writer lives


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write to, which replaces `path` if the block ends without an error.

    It has the same name as `path`, since writers pick formats by extension. It lies in a
    temporary folder beside `path`, so the writer creates it with the usual permissions.
    """
    target = Path(path)
    with naming_failures(target), staging_folder(target.parent) as folder:
        draft = folder / target.name
        yield draft
        draft.replace(target)


@contextmanager
def naming_failures(target: str | os.PathLike[str]) -> Iterator[None]:
    """The system's error for a full disk names no file, and others name the draft."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise InputError(f"Cannot write {target}: {cause}.") from error


@contextmanager
def staging_folder(parent: Path) -> Iterator[Path]:
    """A temporary folder in `parent`. Those that killed writers left there are removed first."""
    for abandoned in list(parent.glob(f"{_PREFIX}*")):
        with suppress(OSError):
            _remove_if_abandoned(abandoned)
    while (claimed := _claim(folder := Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent)))) is None:
        pass
    try:
        yield folder
    finally:
        _remove(folder, claimed)


def _claim(folder: Path) -> BinaryIO | None:
    """None if another writer took the new folder for an abandoned one, and is removing it."""
    try:
        lock = (folder / _LOCK).open("wb")
    except OSError as error:
        with suppress(OSError):
            folder.rmdir()
        if isinstance(error, FileNotFoundError):
            return None
        raise
    try:
        is_ours = try_lock(lock) and (folder / _LOCK).exists()
    except OSError:  # where there are no locks, nobody can take it for abandoned either
        is_ours = True
    if is_ours:
        return lock
    lock.close()
    return None


def _remove_if_abandoned(folder: Path) -> None:
    if not (folder / _LOCK).exists():
        folder.rmdir()  # if it is empty, its writer was killed at once
        return
    with (folder / _LOCK).open("r+b") as lock:
        if try_lock(lock):
            _remove(folder, lock)


def _remove(folder: Path, lock: BinaryIO) -> None:
    """The mark goes last, so that a kill in the middle leaves a folder that is still known."""
    with lock, suppress(OSError):
        for path in list(folder.iterdir()):
            if path.is_dir():
                shutil.rmtree(path)
            elif path.name != _LOCK:
                path.unlink()
        (folder / _LOCK).unlink()  # Windows refuses this until it is closed
    shutil.rmtree(folder, ignore_errors=True)


def try_lock(file: BinaryIO) -> bool:
    """Hold `file` against others, unless one holds it. The system lets go if this process dies."""
    try:
        _lock(file, hold=True)
    except (BlockingIOError, PermissionError):
        return False
    return True


def unlock(file: BinaryIO) -> None:
    """Closing the file is not enough if the process has forked meanwhile."""
    _lock(file, hold=False)


def _lock(file: BinaryIO, hold: bool) -> None:
    if sys.platform == "win32":
        import msvcrt

        os.lseek(file.fileno(), 0, os.SEEK_SET)
        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK if hold else msvcrt.LK_UNLCK, 1)
    else:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB if hold else fcntl.LOCK_UN)
