"""Where work runs: in local processes, on a Dask cluster, or on the caller's own executor."""

from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from mitlp_opt.errors import InputError
from mitlp_opt.generator.presets import whole_number
from mitlp_opt.runtime.control import usable_cores
from mitlp_opt.studies.cluster import dask_executor
from mitlp_opt.studies.local import LocalWorkers

_ASSUMED_WORKERS = 64  # an executor does not say how many it has
_MOST_WORKERS = 4096


class Farm(NamedTuple):
    executor: Executor | None
    scheduler: str | None
    workers: int

    @property
    def window(self) -> int:
        """How many calls to keep with the executor."""
        if self.executor is None and self.scheduler is None:
            return 4 * self.workers
        return 2 * max(self.workers, _ASSUMED_WORKERS)

    def open(self) -> AbstractContextManager[Executor]:
        if self.executor is not None:
            return nullcontext(self.executor)
        if self.scheduler is not None:
            return dask_executor(self.scheduler)
        return LocalWorkers(self.workers)


def checked_farm(executor: Executor | None, scheduler: str | None, workers: int | None) -> Farm:
    if workers is not None:
        whole_number("workers", workers, 1, _MOST_WORKERS)
    if executor is not None and not hasattr(executor, "submit"):
        raise InputError(f"executor must be a concurrent.futures.Executor, not {executor!r}")
    if executor is not None and scheduler is not None:
        raise InputError("Give either an executor or a scheduler, not both.")
    return Farm(executor, scheduler, workers or usable_cores())
