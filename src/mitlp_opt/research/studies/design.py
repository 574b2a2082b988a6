"""What a study is made of. A case is one problem, and a run is one method on one case."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from mitlp_opt.core.defaults import GAP, SOLVER
from mitlp_opt.instance.areas import Area
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.methods.custom import Heuristic, method_from
from mitlp_opt.methods.registry import Method
from mitlp_opt.version import RUNS_VERSION

TERMS = ("friendship", "checkins", "timing")  # the parts of utility that a run can go without

Record = dict[str, Any]  # a finished run, as plain values


class Sample(NamedTuple):
    """How many to draw. None keeps them all."""

    customers: int | None
    sites: int | None


@dataclass(frozen=True)
class Source:
    """A file or an instance in memory, samples of one, or the generator's settings."""

    name: str
    file: Path | None = None
    data: InstanceData | None = field(default=None, compare=False, repr=False)
    sample: Sample | None = None
    generate: Mapping[str, Any] | None = None
    capacity: int | None = None

    @property
    def origin(self) -> Path | int | None:
        """The same for all sources that come from one file, or from one instance in memory."""
        return self.file if self.data is None else id(self.data)

    @property
    def is_fixed(self) -> bool:
        """Whether it is the same instance under every seed."""
        return self.generate is None and self.sample is None


@dataclass(frozen=True)
class Variant:
    """A method with its options. It may choose its plan under another model than the case's."""

    name: str
    method: str
    switches: Mapping[str, Any]
    assume: Mapping[str, Any]
    without: tuple[str, ...]
    reassign: bool
    time_limit: float
    gap: float = GAP
    solver: str = SOLVER
    heuristic: Heuristic | None = None  # the user's own function, which `method` then names
    version: str | None = None  # of that function, as the user gives it

    @property
    def base(self) -> Method:
        return method_from(self.method if self.heuristic is None else self.heuristic)

    @property
    def has_own_model(self) -> bool:
        return bool(self.assume or self.without)

    @property
    def is_reusable(self) -> bool:
        """Nothing else tells whether a function, or the code that it calls, has changed."""
        return self.heuristic is None or self.version is not None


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
    query: Mapping[str, Any]  # the other keys of the query that the spec sets
    variants: tuple[Variant, ...]


class StudyRun(NamedTuple):
    key: str
    variant: Variant


def runs_of(case: Case, instance_digest: str | None) -> list[StudyRun]:
    """A key covers all that decides a run's outcome, and none of the labels."""
    source = case.source
    instance = RUNS_VERSION, instance_digest, source.sample, source.generate, source.capacity
    problem = *instance, case.seed, case.category, case.model, case.k, case.load
    runs = []
    for it in case.variants:
        content: list[object] = [
            (*problem, it.time_limit),
            it.method,
            it.switches,
            it.assume,
            it.without,
        ]
        # These count only where they are set, so that the keys of stored studies stay the same.
        newer = {
            "query": case.query,
            "gap": it.gap != GAP and [it.gap],
            "solver": it.solver != SOLVER and it.solver,
            "heuristic": it.heuristic is not None and [it.version],
        }
        content += [it.reassign, *([name, value] for name, value in newer.items() if value)]
        runs.append(StudyRun(_digest(content), it))
    return runs


def settings_text(settings: Mapping[str, Any]) -> str:
    """`peers=served service_reward=0`."""
    encode = json.JSONEncoder(separators=(",", ":"), default=_area_text).encode
    return " ".join(
        f"{key}={value if isinstance(value, str) else encode(value)}"
        for key, value in settings.items()
    )


def _area_text(area: Area) -> str:
    """Two layers may have one name."""
    return f"{area.name} {area.digest[:6]}"


def _digest(content: object) -> str:
    text = json.dumps(content, sort_keys=True, default=lambda area: area.digest)
    return hashlib.sha256(text.encode()).hexdigest()[:24]
