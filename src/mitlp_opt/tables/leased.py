"""A mapping of a file that later writes to the file cannot reach, on Linux.

Under a lease, whoever opens the file for writing waits until its holder lets go. A thread watches
for that, and first puts a private copy at the mapping's own address.
"""

import ctypes
import mmap
import os
import signal
import sys
import threading
import time
import weakref
from contextlib import suppress
from pathlib import Path

_POLL_SECONDS = 0.05
_MOVE_TO_ADDRESS = 1 | 2  # MREMAP_MAYMOVE and MREMAP_FIXED

_mappings: "weakref.WeakSet[LeasedMapping]" = weakref.WeakSet()


class LeasedMapping(mmap.mmap):
    """It raises `OSError` where there is no lease: on other systems, on most network drives, on
    another user's file, and on one that is open for writing.
    """

    _path: Path
    _handle: int
    _stamp: tuple[int, int]
    _is_copy: bool

    def __new__(cls, path: Path) -> "LeasedMapping":
        with path.open("rb") as file:
            _lease(file.fileno())
            # Nothing writes to the arrays, but kernels are compiled anew for read-only ones.
            made = super().__new__(cls, file.fileno(), 0, access=mmap.ACCESS_COPY)
            made._path, made._stamp, made._is_copy = path, _stamp(file.fileno()), False
            made._handle = os.dup(file.fileno())
        weakref.finalize(made, os.close, made._handle).atexit = False  # the thread outlives that
        _mappings.add(made)
        made._start_watching()
        return made

    def put_aside(self, start: int, size: int) -> None:
        """Let the process hold those bytes only once it reads them again."""
        with self._lock:
            if not self._is_copy:
                self.madvise(mmap.MADV_DONTNEED, start // mmap.PAGESIZE * mmap.PAGESIZE, size)

    def _start_watching(self) -> None:
        self._lock = threading.Lock()
        threading.Thread(target=_watch, args=[weakref.ref(self)], daemon=True).start()

    def _has_yielded(self) -> bool:
        """If a writer is waiting, this makes the copy and lets it go on."""
        import fcntl

        if fcntl.fcntl(self._handle, fcntl.F_GETLEASE) == fcntl.F_RDLCK:
            return False
        with self._lock:
            # The system waits 45 seconds, so only a process that was suspended can come too late.
            is_safe = _stamp(self._handle) == self._stamp and _make_private(self)
            if not is_safe or _stamp(self._handle) != self._stamp:
                print(f"mitlp-opt: {self._path} was written into while in use.", file=sys.stderr)
                os._exit(1)
            self._is_copy = True
        _mappings.discard(self)
        with suppress(OSError):
            fcntl.fcntl(self._handle, fcntl.F_SETLEASE, fcntl.F_UNLCK)
        return True


def _lease(handle: int) -> None:
    if sys.platform != "linux":
        raise OSError("only Linux has leases")
    import fcntl

    fcntl.fcntl(handle, fcntl.F_SETSIG, signal.SIGURG)  # unlike SIGIO, it does not end the process
    fcntl.fcntl(handle, fcntl.F_SETLEASE, fcntl.F_RDLCK)


def _stamp(handle: int) -> tuple[int, int]:
    facts = os.fstat(handle)
    return facts.st_size, facts.st_mtime_ns


def _watch(reference: "weakref.ref[LeasedMapping]") -> None:
    while (mapping := reference()) is not None and not mapping._has_yielded():
        del mapping
        time.sleep(_POLL_SECONDS)


def _make_private(mapping: mmap.mmap) -> bool:
    """Other threads may go on reading, since the copy takes the mapping's place in one step."""
    libc, size = ctypes.CDLL(None), ctypes.c_size_t(len(mapping))
    libc.mmap.restype = libc.mremap.restype = ctypes.c_ssize_t
    address = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(mapping)))
    access, kind = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
    if (copy := libc.mmap(None, size, access, kind, -1, ctypes.c_long(0))) == -1:
        return False
    ctypes.memmove(copy, address, size.value)
    return bool(libc.mremap(ctypes.c_void_p(copy), size, size, _MOVE_TO_ADDRESS, address) != -1)


def _lease_again() -> None:
    """A forked process has the mappings without their threads, and shares its parent's leases."""
    for mapping in list(_mappings):
        with suppress(OSError), Path(f"/proc/self/fd/{mapping._handle}").open("rb") as file:
            _lease(file.fileno())
            os.dup2(file.fileno(), mapping._handle, inheritable=False)
        mapping._start_watching()


if sys.platform == "linux":
    os.register_at_fork(after_in_child=_lease_again)
