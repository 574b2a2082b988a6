"""What a study is made of. A case is one problem, and a run is one method on one case."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from mitlp_opt.version import __version__

TERMS = ("friendship", "checkins", "timing")  # the parts of utility that a run can go without

Record = dict[str, Any]  # a finished run, as plain values


class Sample(NamedTuple):
    """How many to draw. None keeps them all."""

    customers: int | None
    sites: int | None


@dataclass(frozen=True)
class Source:
    """A file, samples of a file, or the generator's settings."""

    name: str
    file: Path | None = None
    sample: Sample | None = None
    generate: Mapping[str, Any] | None = None
    capacity: int | None = None


@dataclass(frozen=True)
class Variant:
    """A method with its switches. It may choose its plan under another model than the case's."""

    name: str
    method: str
    switches: Mapping[str, Any]
    assume: Mapping[str, Any]
    without: tuple[str, ...]
    reassign: bool

    @property
    def is_misled(self) -> bool:
        return bool(self.assume or self.without)


@dataclass(frozen=True)
class Case:
    """With both `k` and `load`, the capacity follows from them; with `load` alone, k does."""

    grid: str
    source: Source
    seed: int
    category: str | None
    model: Mapping[str, Any]
    k: int | None
    load: float | None
    time_limit: float
    variants: tuple[Variant, ...]


class Run(NamedTuple):
    key: str
    variant: Variant


def runs_of(case: Case, file_digest: str | None) -> list[Run]:
    """A key covers all that decides a run's outcome, and none of the names."""
    source = case.source
    instance = __version__, file_digest, source.sample, source.generate, source.capacity
    problem = *instance, case.seed, case.category, case.model, case.k, case.load, case.time_limit
    return [
        Run(_digest([problem, it.method, it.switches, it.assume, it.without, it.reassign]), it)
        for it in case.variants
    ]


def settings_text(settings: Mapping[str, Any]) -> str:
    """`peers=served service_reward=0`."""
    return " ".join(
        f"{key}={value if isinstance(value, str) else json.dumps(value, separators=(',', ':'))}"
        for key, value in settings.items()
    )


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:24]
