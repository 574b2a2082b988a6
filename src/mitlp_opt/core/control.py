"""One home for a run's threads, clock, progress and interruption."""

import math
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Literal, Protocol, Self, TypeVar

from mitlp_opt.core.jit import watch_compiler

Chunk = TypeVar("Chunk")
Answer = TypeVar("Answer")

COMPILING = "compiling"
POLL_SECONDS = 0.02  # how often a thread that waits for a solver looks at the clock
GRACE_SECONDS = 1.0  # for the finish, after a stop or a limit that has already passed

CutShort = Literal["time_limit", "stop"]


class Stopped(Exception):
    """The time is up, or the caller asked to stop."""


@dataclass(frozen=True)
class Progress:
    """What a run is doing, as its `progress` function is told.

    Attributes:
        stage: The work in hand, in a few words.
        seconds: The time used so far.
        fraction: How much of the stage is done, from 0 to 1, if that is known.
        objective: That of the best plan so far, in the goal's unit, once there is one.
        bound: The best bound so far.
        gap: The relative gap between the two.
    """

    stage: str
    seconds: float
    fraction: float | None = None
    objective: float | None = None
    bound: float | None = None
    gap: float | None = None


class Scale(Protocol):
    """How the figures that a method maximises are told to the user."""

    def stated(self, objective: float) -> float: ...

    def gap(self, objective: float, bound: float) -> float: ...


def usable_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


class Control:
    """The clock, threads and stop signal of long work. As a context manager, it owns the threads.

    Outside a `with` block it runs everything on the calling thread.

    Args:
        time_limit: The seconds for the whole run. The search ends sooner by what is reserved for
            the finish: the last assignment and the scoring.
        threads: How many threads to use. The default is every core.
        progress: A function that is given each `Progress`.
        stop: An event that ends the work when it is set.
    """

    def __init__(
        self,
        time_limit: float = math.inf,
        threads: int | None = None,
        progress: Callable[[Progress], None] | None = None,
        stop: threading.Event | None = None,
    ) -> None:
        self.time_limit = time_limit
        self.threads = threads or usable_cores()
        self.stop = stop or threading.Event()
        self.objective: float | None = None
        self.bound: float | None = None
        self.scale: Scale | None = None  # known once there is a problem
        self.cut_short: CutShort | None = None  # what ended the search before its work was done
        self._reserved: dict[str, float] = {}
        self._ended_at = math.inf  # when the search was first told to end
        self._progress = progress
        self._started = time.perf_counter()
        self._paused: float | None = None
        self._pool: ThreadPoolExecutor | None = None
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        self._resources.enter_context(watch_compiler(self._pause, self._resume))
        if self.threads > 1:
            self._pool = self._resources.enter_context(ThreadPoolExecutor(self.threads))
        return self

    def __exit__(self, *_: object) -> None:
        self._pool = None
        self._resources.close()

    @property
    def seconds(self) -> float:
        """Time used. Compiling is left out, so that a first run gets the same answer."""
        return (self._paused or time.perf_counter()) - self._started

    @property
    def remaining(self) -> float:
        """The seconds left for the search."""
        seconds = self.seconds
        left = self.time_limit - sum(self._reserved.values()) - seconds
        if left > 0 and not self.stop.is_set():
            return left
        self._ended_at = min(self._ended_at, seconds)
        return 0.0

    def reserve(self, step: str, seconds: float) -> None:
        """End the search so much sooner, for a step of the finish. The last figure counts.

        Args:
            step: The step's name.
            seconds: How long it is expected to take.
        """
        self._reserved = self._reserved | {step: seconds}  # other threads may be reading it

    def finishing(self, step: str) -> "Control":
        """For that step of the finish, which must have something to fall back on if it is stopped.

        It may use what was reserved for it. It ends soon after a stop, but not at once.

        Args:
            step: The name under which its time was reserved.
        """
        return _FinishControl(self, step)

    def note_cut_short(self) -> None:
        """The search has ended with work left. If the limit or a stop was why, that is recorded."""
        if self.remaining <= 0:
            self.cut_short = "stop" if self.stop.is_set() else "time_limit"

    def check(self) -> None:
        """Raise `Stopped` if the run must end."""
        if self.remaining <= 0:
            raise Stopped

    def report(self, stage: str, fraction: float | None = None) -> None:
        """Tell `progress` what the run is doing.

        Args:
            stage: The work in hand, in a few words.
            fraction: How much of it is done, from 0 to 1, if that is known.
        """
        if not self._progress:
            return
        objective, bound, gap = self.objective, self.bound, None
        if scale := self.scale:
            if objective is not None and bound is not None and math.isfinite(bound - objective):
                gap = scale.gap(objective, bound)
            objective, bound = (it if it is None else scale.stated(it) for it in (objective, bound))
        self._progress(Progress(stage, self.seconds, fraction, objective, bound, gap))

    def map(
        self, work: Callable[[Chunk], Answer], chunks: Sequence[Chunk], stage: str | None = None
    ) -> Iterator[Answer]:
        """Run `work` on the chunks in threads and yield the answers in order.

        Only a few chunks are in flight, which bounds both memory and the delay of a stop.
        `work` must not call `map` itself.

        Args:
            work: A function of one chunk.
            chunks: The pieces of the work.
            stage: What to report meanwhile.
        """
        pool = self._pool if len(chunks) > 1 else None
        running: deque[Future[Answer]] = deque()
        for done, chunk in enumerate(chunks):
            self.check()
            if stage:
                self.report(stage, done / len(chunks))
            if pool is None:
                yield work(chunk)
                continue
            running.append(pool.submit(work, chunk))
            if len(running) > 2 * self.threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()

    def _pause(self) -> None:
        self._paused = time.perf_counter()
        self.report(COMPILING)

    def _resume(self) -> None:
        if self._paused is not None:
            self._started += time.perf_counter() - self._paused
            self._paused = None


class InnerControl(Control):
    """Shares the clock, threads and reports of `whole`, but has its own objective and bound."""

    def __init__(self, whole: Control) -> None:
        super().__init__(whole.time_limit, whole.threads, stop=whole.stop)
        self._whole = whole

    @property
    def seconds(self) -> float:
        return self._whole.seconds

    @property
    def remaining(self) -> float:
        return self._whole.remaining

    def reserve(self, step: str, seconds: float) -> None:
        self._whole.reserve(step, seconds)

    def finishing(self, step: str) -> Control:
        return self._whole.finishing(step)

    def report(self, stage: str, fraction: float | None = None) -> None:
        self._whole.report(stage, fraction)

    def map(
        self, work: Callable[[Chunk], Answer], chunks: Sequence[Chunk], stage: str | None = None
    ) -> Iterator[Answer]:
        return self._whole.map(work, chunks, stage)


class _FinishControl(InnerControl):
    def __init__(self, whole: Control, step: str) -> None:
        super().__init__(whole)
        self._pool = whole._pool
        others = sum(seconds for name, seconds in whole._reserved.items() if name != step)
        self._deadline = whole.time_limit - others

    @property
    def remaining(self) -> float:
        whole = self._whole
        if left := whole.remaining:
            return max(left + GRACE_SECONDS, self._deadline - self.seconds)
        deadline = -math.inf if self.stop.is_set() else self._deadline
        return max(0.0, max(deadline, whole._ended_at + GRACE_SECONDS) - self.seconds)

    def map(
        self, work: Callable[[Chunk], Answer], chunks: Sequence[Chunk], stage: str | None = None
    ) -> Iterator[Answer]:
        return Control.map(self, work, chunks, stage)


class ConvertedControl(InnerControl):
    """Passes objectives and bounds on to `whole`, in its terms."""

    def __init__(self, whole: Control, convert: Callable[[float], float]) -> None:
        super().__init__(whole)
        self._convert = convert

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, value)
        if name in ("objective", "bound") and isinstance(value, float):
            setattr(self._whole, name, self._convert(value))


class TrialControl(InnerControl):
    """It stops after `seconds`, or once its own objective and bound decide the trial."""

    def __init__(
        self,
        whole: Control,
        seconds: float,
        is_decided: Callable[[float | None, float | None], bool] = lambda *_: False,
    ) -> None:
        super().__init__(whole)
        self._deadline, self._is_decided = whole.seconds + seconds, is_decided

    @property
    def remaining(self) -> float:
        if self._is_decided(self.objective, self.bound):
            return 0.0
        return max(0.0, min(self._whole.remaining, self._deadline - self.seconds))


class Start(Protocol):
    def __call__(self, work: Callable[[], Answer], /) -> Callable[[], Answer]: ...


@contextmanager
def in_background(control: Control) -> Iterator[Start]:
    """Starts work beside the steps that use one core, and gives the call that waits for it.

    With one thread, that call does the work.
    """
    if control.threads == 1:
        yield lambda work: work
        return
    with ThreadPoolExecutor(2) as pool:
        yield lambda work: pool.submit(work).result


@contextmanager
def stopping_on_ctrl_c(stop: threading.Event) -> Iterator[None]:
    """A method keeps KeyboardInterrupt to itself, so that would end only one solve of many."""
    usual = signal.default_int_handler
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not usual:
        yield
        return

    def on_signal(*_: object) -> None:
        signal.signal(signal.SIGINT, usual)
        stop.set()

    signal.signal(signal.SIGINT, on_signal)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)


def spans(total: int, size: int) -> list[slice]:
    """`range(total)` cut into chunks of at most `size`."""
    return [slice(first, min(first + size, total)) for first in range(0, total, size)]
