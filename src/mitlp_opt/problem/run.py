"""How one call runs: its limits, threads and switches, as keywords and once checked."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import TypedDict

from mitlp_opt.core.checks import check_number, check_seed, check_text, check_whole_number
from mitlp_opt.core.control import Control, Progress
from mitlp_opt.core.defaults import GAP, SOLVER
from mitlp_opt.core.errors import InputError
from mitlp_opt.problem.problem import Options
from mitlp_opt.problem.switches import UNSET, Switches

OnProgress = Callable[[Progress], None]
_MOST_THREADS = 1024
_SEARCH_SHARE = 0.98  # of the time limit; the rest is for stopping and scoring


class WorkKeywords(TypedDict, total=False):
    """Those of every call that may take long."""

    threads: int | None
    progress: OnProgress | None


class SearchKeywords(WorkKeywords, total=False):
    """Those of every call that searches for a plan."""

    time_limit: float | None
    gap: float | None
    seed: int
    stop: threading.Event | None


@dataclass(frozen=True)
class Run:
    options: Options
    time_limit: float
    threads: int | None
    progress: OnProgress | None
    stop: threading.Event

    def control(self, timed: bool = False, spent: float = 0.0) -> Control:
        """A clock that starts now. If it is `timed`, it has the limit less the seconds `spent`."""
        limit = self.time_limit * _SEARCH_SHARE - spent if timed else math.inf
        return Control(limit, self.threads, self.progress, self.stop)


def checked_run(
    *,
    time_limit: float | None = None,
    gap: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    solver: str = SOLVER,
    switches: Switches = UNSET,
    progress: OnProgress | None = None,
    stop: threading.Event | None = None,
) -> Run:
    if progress is not None and not callable(progress):
        raise InputError(f"progress must be a function, not {progress!r}")
    if stop is not None and not hasattr(stop, "is_set"):
        raise InputError(f"stop must be a threading.Event, not {stop!r}")
    options = Options(checked_gap(gap), check_seed(seed), check_text(solver, "solver"), switches)
    is_unlimited = time_limit is None or (isinstance(time_limit, Real) and time_limit == math.inf)
    seconds = math.inf if is_unlimited else check_number(time_limit, "time_limit", least=0)
    return Run(options, seconds, checked_threads(threads), progress, stop or threading.Event())


def checked_gap(gap: float | None) -> float:
    share = GAP if gap is None else check_number(gap, "gap")
    if not 0 <= share < 1:
        raise InputError(
            f"gap must be a fraction from 0 to below 1, such as 0.001 for 0.1%, not {gap!r}"
        )
    return share


def checked_threads(threads: int | None) -> int | None:
    return None if threads is None else check_whole_number(threads, "threads", 1, _MOST_THREADS)
