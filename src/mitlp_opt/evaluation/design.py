"""From the options of `evaluate` to its jobs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from mitlp_opt.errors import InputError
from mitlp_opt.evaluation.defaults import LEARNERS, SIZES
from mitlp_opt.evaluation.jobs import Job, Tuning
from mitlp_opt.evaluation.splits import Split, make_split
from mitlp_opt.instance.settings import Category
from mitlp_opt.learning.defaults import PREDICTORS
from mitlp_opt.learning.options import open_candidates
from mitlp_opt.learning.survey import Survey


@dataclass(frozen=True)
class Design:
    protocols: Sequence[str]
    categories: Sequence[Category]
    methods: Sequence[str]
    sizes: Sequence[int] | None
    repeats: int
    test_share: float
    seed: int
    tuning: Tuning
    ablations: bool
    share_weights: bool

    def jobs(self, survey: Survey, warnings: list[str]) -> list[Job]:
        """Repeat by repeat, so that a run that is stopped has whole repeats."""
        splits = [
            make_split(survey, protocol, category, self.test_share, self.seed, repeat)
            for repeat in range(self.repeats)
            for protocol in self.protocols
            for category in self.categories
        ]
        first = next((name for name in self.methods if name in LEARNERS), None)
        # The spaced method solves another problem, so other weights suit it.
        pair = [name for name in self.methods if name in PREDICTORS and self.share_weights]
        borrowers = {name: tuple(pair[1:]) for name in pair[:1]}
        jobs = [
            Job(
                split,
                method,
                sizes,
                self.tuning,
                self.ablations and method == first,
                borrowers.get(method, ()),
            )
            for split in splits
            if (sizes := self._sizes(survey, split, warnings))
            for method in self.methods
            if method not in pair[1:]
        ]
        if not jobs:
            raise InputError(f"No k is small enough. {warnings[-1]}")
        return jobs

    def _sizes(self, survey: Survey, split: Split, warnings: list[str]) -> tuple[int, ...]:
        targets, candidates = int(split.targets.sum()), open_candidates(survey.data)
        most = min(targets, candidates)
        if self.sizes is None:
            return tuple(k for k in SIZES if k <= most) or (min(most, survey.data.query.k or most),)
        if too_large := [str(k) for k in self.sizes if k > most]:
            warnings.append(
                f"{split.protocol}, {split.category.name}: k = {', '.join(too_large)} is left out, "
                f"with {targets:,} facilities to predict and {candidates:,} candidates."
            )
        return tuple(sorted(k for k in self.sizes if k <= most))


def listed(given: Any, what: str) -> list[Any]:
    """One item or several, each once."""
    is_several = isinstance(given, Iterable) and not isinstance(given, str)
    items: list[Any] = []
    for item in given if is_several else [given]:
        items += [] if item in items else [item]
    if not items:
        raise InputError(f"{what} is empty. Leave it out for the default.")
    return items
