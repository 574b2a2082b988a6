"""`exact` and `local-search` with served peers: the linear method on best cases, then the truth."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from mitlp_opt.assignment.served.groups import TooLarge
from mitlp_opt.assignment.served.partition import MOST_PEOPLE, MOST_SITES, Effort, Partition
from mitlp_opt.assignment.served.plans import worth
from mitlp_opt.model.problem import Options, Outcome, Problem, relative_gap
from mitlp_opt.runtime.control import Answer, Chunk, Control, Stopped
from mitlp_opt.solvers.exact import method as linear
from mitlp_opt.solvers.served.search import TrueSearch

_LINEAR_SHARE = 0.75  # of the time left
_SHARE_BEFORE_A_PROOF = 0.3  # for the linear method, and again for the search
_EFFORT = Effort(math.inf, math.inf, groups=(1000, 4000, 16_000, 64_000), nodes=1_000_000)


class _Stage(Control):
    """A share of a run's remaining time. Its objective is passed on only if `is_true`."""

    def __init__(self, whole: Control, share: float, *, is_true: bool) -> None:
        limit = whole.seconds + share * whole.remaining
        super().__init__(limit, whole.threads, stop=whole.stop)
        self._whole, self._is_true = whole, is_true

    @property
    def seconds(self) -> float:
        return self._whole.seconds

    def report(self, stage: str, fraction: float | None = None) -> None:
        if self.bound is not None:
            self._whole.bound = self.bound
        if self._is_true:
            self._whole.objective = self.objective
        self._whole.report(stage, fraction)

    def map(
        self, work: Callable[[Chunk], Answer], chunks: Sequence[Chunk], stage: str | None = None
    ) -> Iterator[Answer]:
        for answer in self._whole.map(work, chunks, stage):
            yield answer
            self.check()


def solve_exact(problem: Problem, options: Options, control: Control) -> Outcome:
    small = problem.allowed.sum() <= MOST_SITES and len(problem.counts) <= MOST_PEOPLE
    # Half the gap is left for what the truth takes off the best cases.
    closer = replace(options, gap=options.gap / 2)
    share = _SHARE_BEFORE_A_PROOF if small else _LINEAR_SHARE
    first, interrupted = _best_case(linear.solve_exact, problem, closer, share, control)
    if first.plan is None:
        return first  # the same plans are feasible whatever the values
    bound = math.inf if first.bound is None else first.bound
    stage = _Stage(control, _SHARE_BEFORE_A_PROOF if small else 1.0, is_true=True)
    search, partition = TrueSearch(problem, first.plan, stage), None
    enough = bound - max(options.gap * (1 - 1e-3) * abs(search.value), 5e-10)
    warnings: tuple[str, ...] = ()
    with suppress(Stopped, KeyboardInterrupt):
        if interrupted:
            raise Stopped
        with suppress(Stopped):
            search.run(enough)
        control.objective = search.value
        if small and search.value < enough:
            try:
                partition = Partition(problem, search.plan, options.gap, _EFFORT, control)
                partition.run()
            except TooLarge as refusal:
                warnings = (f"The gap is left open: a proof takes at most {refusal.limit}.",)
                if stage.remaining <= 0:
                    stage.time_limit = control.time_limit
                    search.run(enough)
    plan, value = search.plan, search.value
    if partition is not None:
        bound = min(bound, partition.bound)
        if partition.value > value:
            plan, value = partition.plan, partition.value
    if math.isfinite(bound) and relative_gap(value, bound) <= options.gap:
        warnings = ()
    return Outcome(plan, bound, warnings=warnings)


def solve_local_search(problem: Problem, options: Options, control: Control) -> Outcome:
    first, interrupted = _best_case(
        linear.solve_local_search, problem, options, _LINEAR_SHARE, control
    )
    if first.plan is None:
        return first
    search = TrueSearch(problem, first.plan, control)
    if not interrupted:
        with suppress(Stopped, KeyboardInterrupt):
            search.run()
    return Outcome(search.plan)


def _best_case(
    method: Callable[[Problem, Options, Control], Outcome],
    problem: Problem,
    options: Options,
    share: float,
    control: Control,
) -> tuple[Outcome, bool]:
    """The linear method's answer, and whether it was interrupted."""
    linear_problem = replace(problem, peers=None)
    stage = _Stage(control, share, is_true=False)
    outcome = method(linear_problem, options, stage)
    if outcome.plan is None and not outcome.infeasible and stage.remaining <= 0:
        stage.time_limit = control.time_limit  # any plan comes before a better one
        outcome = method(linear_problem, options, stage)
    # The method keeps Ctrl-C to itself, but nothing else ends it early with its gap open.
    interrupted = (
        outcome.plan is not None
        and outcome.bound is not None
        and stage.remaining > 0
        and relative_gap(worth(problem, outcome.plan), outcome.bound) > 2 * options.gap + 1e-6
    )
    return outcome, interrupted
