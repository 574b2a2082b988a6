"""How much memory is at hand, so that work too large for it is refused before it starts."""

from pathlib import Path

import psutil

from mitlp_opt.core.errors import InputError

# A container's limit, under cgroups 2 and 1. psutil sees only the host.
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def available_bytes() -> int:
    """What this process can still take."""
    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available]
    for path in map(Path, _CONTAINER_LIMITS):
        if path.exists() and (limit := path.read_text().strip()).isdigit():
            room.append(int(limit) - used.rss)
    if limit_bytes := address_space_limit():
        room.append(limit_bytes - used.vms)
    return max(0, min(room))


def address_space_limit() -> int | None:
    """In bytes, as `ulimit -v` and some clusters set it."""
    if not hasattr(psutil, "RLIMIT_AS"):
        return None
    limit: int = psutil.Process().rlimit(psutil.RLIMIT_AS)[0]
    return None if limit == psutil.RLIM_INFINITY else limit


def require_memory(needed: float, job: str, way_round: str) -> None:
    """Refuse `job` if its `needed` bytes are not at hand."""
    available = available_bytes()
    if needed > available:
        raise InputError(
            f"{job} needs about {needed / 1e9:.1f} GB of memory and {available / 1e9:.1f} GB "
            f"is free. {way_round}"
        )
