"""The weights as a point of a cube, which is what the optimiser searches."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from scipy.linalg import helmert
from scipy.special import softmax

from mitlp_opt.arrays import Floats
from mitlp_opt.instance.settings import Settings

# A group of weights is the softmax of its coordinates times this. Customers are worth tens at a
# site and rivals a few, so the popularity weights need the widest range of ratios.
_STRETCH = {"utility_weights": 3.5, "social_weights": 3.5, "popularity_weights": 5.0}
_LEAST_OF_A_BRAND = 3
_DIGITS = 6


class Space:
    """Each coordinate runs from -1 to 1. At the centre, weights are equal and brands count 0."""

    def __init__(
        self, start: Settings, brands: Sequence[str], most_brands: int, is_social: bool
    ) -> None:
        self.start = start
        # With neither friends nor check-ins, there is nothing for the social weights to choose.
        self.groups = [name for name in _STRETCH if is_social or name != "social_weights"]
        self.brands = brand_groups(brands, most_brands)
        self.size = sum(len(getattr(start, name)) - 1 for name in self.groups) + len(self.brands)

    def settings_at(self, point: Floats) -> Settings:
        changes = {}
        for name in self.groups:
            count = len(getattr(self.start, name))
            own, point = point[: count - 1], point[count - 1 :]
            weights = softmax(_STRETCH[name] * (helmert(count) * own[:, None]).sum(axis=0))
            changes[name] = tuple(round(float(weight), _DIGITS) for weight in weights)
        brands = {
            brand: round(float(weight), _DIGITS)
            for group, weight in zip(self.brands, point, strict=True)
            for brand in group
        }
        given = {**self.start.brand_weights, **brands}
        return replace(self.start, **changes, brand_weights=given)  # type: ignore[arg-type]


def brand_groups(brands: Sequence[str], most: int) -> list[tuple[str, ...]]:
    """The commonest brands each alone, and then all the others together."""
    counts = Counter(brands)
    ranked = sorted(counts, key=lambda brand: (-counts[brand], brand))
    own = [brand for brand in ranked if counts[brand] >= _LEAST_OF_A_BRAND][:most]
    rest = tuple(ranked[len(own) :])
    return [(brand,) for brand in own] + ([rest] if rest else [])
