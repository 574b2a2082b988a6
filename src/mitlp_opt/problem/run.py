"""The checked options of one call."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from mitlp_opt.core.control import Control, Progress
from mitlp_opt.core.defaults import GAP, METHODS, TIMED_METHODS
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import suggest
from mitlp_opt.problem.problem import Options
from mitlp_opt.problem.switches import CHOICES, UNSET, Switches

OnProgress = Callable[[Progress], None]
_MOST_THREADS = 1024
_SEARCH_SHARE = 0.98  # of the time limit; the rest is for stopping and scoring


@dataclass(frozen=True)
class Run:
    options: Options
    time_limit: float
    threads: int | None
    progress: OnProgress | None
    stop: threading.Event

    def control(self, method: str | None = None, spent: float = 0.0) -> Control:
        """A clock that starts now, less the seconds `spent`. Only some methods have a limit."""
        limit = self.time_limit * _SEARCH_SHARE - spent if method in TIMED_METHODS else math.inf
        return Control(limit, self.threads, self.progress, self.stop)


def checked_run(
    *,
    time_limit: float | None = None,
    gap: float = GAP,
    seed: int = 0,
    threads: int | None = None,
    solver: str = "highs",
    switches: Switches = UNSET,
    progress: OnProgress | None = None,
    stop: threading.Event | None = None,
) -> Run:
    if not isinstance(solver, str):
        raise InputError(f"solver must be a name such as 'highs', not {solver!r}")
    if progress is not None and not callable(progress):
        raise InputError(f"progress must be a function, not {progress!r}")
    if stop is not None and not hasattr(stop, "is_set"):
        raise InputError(f"stop must be a threading.Event, not {stop!r}")
    options = Options(
        gap=_number("gap", gap, "a fraction from 0 to below 1, such as 0.001 for 0.1%", 1),
        seed=_whole_number("seed", seed, 0, 2**63 - 1),
        solver=solver,
        switches=switches,
    )
    if time_limit is None or time_limit == math.inf:
        seconds = math.inf
    else:
        seconds = _number("time_limit", time_limit, "a number of seconds, at least 0", math.inf)
    return Run(options, seconds, checked_threads(threads), progress, stop or threading.Event())


def checked_switches(methods: Sequence[str], **choices: Any) -> Switches:
    """Each that is not None must be a known choice, and a switch of one of `methods`."""
    for name, choice in choices.items():
        if choice is None:
            continue
        one_of(name, choice, CHOICES[name])
        owners = [method for method in METHODS if name in UNSET.for_method(method).given()]
        if not set(owners) & set(methods):
            raise InputError(
                f"`{name}` does not apply to {' or '.join(methods)}. "
                f"Leave it out, or use one of these methods: {', '.join(owners)}."
            )
    return Switches(**choices)


def checked_threads(threads: int | None) -> int | None:
    return None if threads is None else _whole_number("threads", threads, 1, _MOST_THREADS)


def checked_method(method: str) -> str:
    return one_of("method", method, METHODS)


def one_of(what: str, name: str, known: Sequence[str]) -> str:
    if not isinstance(name, str) or name not in known:
        raise InputError(f"unknown {what} {name!r}.{suggest(str(name), known)}")
    return name


def _number(name: str, value: Any, meaning: str, above_all: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < above_all:
        raise InputError(f"{name} must be {meaning}, not {value!r}")
    return float(value)


def _whole_number(name: str, value: Any, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}")
    if not least <= int(value) <= most:
        raise InputError(f"{name} must be from {least} to {most:,}, not {value}")
    return int(value)
