"""The learned settings with one thing taken away. The other weights stay as they are."""

from collections.abc import Iterator
from dataclasses import replace

from mitlp_opt.arrays import Texts
from mitlp_opt.instance.settings import Settings
from mitlp_opt.learning.learned import WEIGHT_NAMES
from mitlp_opt.model.competition import brand_weights


def ablations(
    learned: Settings, unlearned: Settings, brands: Texts
) -> Iterator[tuple[str, Settings]]:
    """`brands` are those of the visible facilities."""
    yield "learning", unlearned
    for group, names in WEIGHT_NAMES.items():
        for name in names:
            weights = zip(names, getattr(learned, group), strict=True)
            rest = tuple(0.0 if other == name else weight for other, weight in weights)
            yield name, replace(learned, **{group: rest})  # type: ignore[arg-type]
    if len(set(brands)) > 1:
        mean = float(brand_weights(brands, learned).mean())
        yield "brands", replace(learned, brand_weights=dict.fromkeys(brands, mean))
