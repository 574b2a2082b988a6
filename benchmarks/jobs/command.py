"""The command as a user runs it."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def solve(log, path, is_first):
    """The first run gets an empty cache of kernels. Otherwise, the median of three runs."""
    command = [str(Path(sys.executable).with_name("mitlp-opt")), "solve", path]
    with tempfile.TemporaryDirectory() as empty:
        environment = {**os.environ, "NUMBA_CACHE_DIR": empty} if is_first else None
        times = []
        for _ in range(1 if is_first else 4):
            started = time.perf_counter()
            subprocess.run(command, env=environment, check=True)
            times.append(time.perf_counter() - started)
    log.note(command_seconds=times[0] if is_first else sorted(times[1:])[1])
