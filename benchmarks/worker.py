"""The measured process. It imports only what its job needs."""

import importlib
import json
import math
import sys
import time
from pathlib import Path

# The gaps whose first proof is timed, by the name they have in a record.
MILESTONES = {"to_1%": 1e-2, "to_0.5%": 5e-3, "to_0.1%": 1e-3, "to_optimum": 1e-6}


def relative_gap(objective: float, bound: float) -> float:
    return max(0.0, bound - objective) / max(abs(bound), abs(objective), 1e-9)


class Log:
    """Notes are written at once, so a run that is cut off still shows how far it got."""

    def __init__(self, path: Path, started: float, threads: int) -> None:
        self.threads = threads
        self._path, self._started = path, started
        self._reached: set[str] = set()
        self._last: dict = {}

    @property
    def seconds(self) -> float:
        """Since the process was started, imports included."""
        return time.monotonic() - self._started

    def note(self, **facts) -> None:
        with self._path.open("a") as file:
            file.write(json.dumps(facts) + "\n")

    def trace(self, objective: float | None, bound: float | None) -> None:
        """Follow a maximisation. A figure not yet known is None or infinite."""
        objective, bound = (
            None if figure is None or not abs(figure) < 1e19 else figure
            for figure in (objective, bound)
        )
        gap = None if None in (objective, bound) else relative_gap(objective, bound)
        state = {"objective": objective, "bound": bound, "gap": gap}
        if state == self._last:
            return
        self._last = state
        proved = math.inf if gap is None else gap
        reached = {name for name, most in MILESTONES.items() if proved <= most} - self._reached
        self._reached |= reached
        self.note(**state, **dict.fromkeys(reached, self.seconds))


def main() -> None:
    order = json.loads(sys.argv[1])
    module, _, function = order["job"].rpartition(".")
    log = Log(Path(order["notes"]), float(sys.argv[2]), order["threads"])
    job = getattr(importlib.import_module(f"benchmarks.jobs.{module}"), function)
    job(log, **order["arguments"])


if __name__ == "__main__":
    main()
