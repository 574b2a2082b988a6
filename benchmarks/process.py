"""Runs one job in a fresh process, and measures it from outside.

This process stays small, since on Linux a child's peak memory starts from its parent's.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FINISHED, CUT_OFF, FAILED = "finished", "cut off", "failed"
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def baseline() -> Path | None:
    """The checkout of an earlier release that `MITLP_BASELINE` names."""
    return Path(os.environ["MITLP_BASELINE"]).resolve() if "MITLP_BASELINE" in os.environ else None


def run_job(job: str, arguments: dict, cap: float, threads: int, checkout=None) -> dict:
    """How the process ended, its wall time and peak memory, and whatever the job noted.

    With another `checkout`, the job and the source are its own.
    """
    source = {"PYTHONPATH": str(checkout / "src")} if checkout else {}
    with tempfile.TemporaryDirectory(prefix="mitlp-benchmark-") as folder:
        notes, output = Path(folder, "notes"), Path(folder, "output")
        notes.touch()
        order = {"job": job, "arguments": arguments, "threads": threads, "notes": str(notes)}
        with output.open("wb") as sink:
            started = time.monotonic()
            child = subprocess.Popen(
                [sys.executable, "-m", "benchmarks.worker", json.dumps(order), str(started)],
                cwd=checkout or ROOT,
                env={
                    **os.environ,
                    **source,
                    "TMPDIR": folder,
                },  # a killed job leaves nothing behind
                stdin=subprocess.DEVNULL,
                stdout=sink,
                stderr=sink,
                start_new_session=True,
            )
            ended, usage = _wait(child, started + cap)
        record = {"ended": ended, "seconds": time.monotonic() - started, "cap": cap}
        record["gigabytes"] = usage.ru_maxrss * _RSS_UNIT / 1e9
        if ended == FAILED:
            record["error"] = output.read_text(errors="replace")[-2000:]
        # What follows the last newline is empty, or a note that the kill cut short.
        for line in notes.read_text().split("\n")[:-1]:
            record.update(json.loads(line))
    return record


def _wait(child: subprocess.Popen, deadline: float):
    try:
        while time.monotonic() < deadline:
            pid, status, usage = os.wait4(child.pid, os.WNOHANG)
            if pid:
                child.returncode = os.waitstatus_to_exitcode(status)
                return FAILED if child.returncode else FINISHED, usage
            time.sleep(0.01)
    finally:
        if child.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)  # the group holds a peer's own solver too
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
    return CUT_OFF, usage
