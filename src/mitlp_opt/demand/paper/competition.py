"""How the existing facilities around a site count for or against it."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from mitlp_opt.city.city import City
from mitlp_opt.core.arrays import Floats, Indices, Mask, Texts
from mitlp_opt.core.control import Control, spans
from mitlp_opt.demand.paper.people import category_index
from mitlp_opt.instance.settings import Category, Settings, name_key

Part = TypeVar("Part")
_UNLISTED_BRAND_WEIGHT = -1.0


class Nearness(NamedTuple):
    """The pairs of a position and a rival within the radius, before any weight."""

    position: Indices
    rival: Indices
    share: Floats  # 1 at the rival, fading to 0 at the radius

    def weighed(self, weight: Floats, positions: int) -> Floats:
        effect = weight[self.rival] * self.share
        return np.bincount(self.position, effect, positions).astype(np.float64)


def is_rival(city: City, category: Category) -> Mask:
    """By existing facility."""
    kinds = [category_index(city, it) for it in (category, Category(""))]  # no name is any kind
    return np.isin(city.facilities.category, kinds)


def rivals_of(city: City, category: Category) -> tuple[Floats, Texts]:
    """Their positions and brands."""
    chosen = is_rival(city, category)
    return city.facilities.xy[chosen], city.facilities.brand[chosen]


def brand_weights(brands: Texts, settings: Settings) -> Floats:
    given = settings.brand_weights
    return np.array([given.get(name_key(brand), _UNLISTED_BRAND_WEIGHT) for brand in brands])


def competition(
    city: City, xy: Floats, category: Category, settings: Settings, control: Control
) -> Floats:
    """For each position, the brand weights of the rivals, fading to zero at the radius."""
    rivals, brands = rivals_of(city, category)
    if not len(rivals):
        return np.zeros(len(xy))
    weight, radius = brand_weights(brands, settings), settings.competition_radius

    def total(span: slice, pairs: Nearness) -> Floats:
        return pairs.weighed(weight, span.stop - span.start)

    def make() -> Floats:
        return np.concatenate(_in_chunks(total, xy, rivals, radius, control))

    return city.memo.get("rivals", (xy, rivals, weight, radius), make)


def nearness(xy: Floats, rivals: Floats, radius: float, control: Control) -> Nearness:
    """All the pairs at once, for a caller that weighs them many times."""

    def placed(span: slice, pairs: Nearness) -> Nearness:
        return pairs._replace(position=pairs.position + span.start)

    parts = _in_chunks(placed, xy, rivals, radius, control)
    return Nearness(*map(np.concatenate, zip(*parts, strict=True)))


def _in_chunks(
    use: Callable[[slice, Nearness], Part],
    xy: Floats,
    rivals: Floats,
    radius: float,
    control: Control,
) -> list[Part]:
    from scipy.spatial import KDTree  # slow to import, and many instances have no rivals

    tree = KDTree(rivals)

    def around(span: slice) -> Part:
        positions = KDTree(xy[span], balanced_tree=False, compact_nodes=False)  # quicker to make
        pairs = positions.sparse_distance_matrix(tree, radius, output_type="ndarray")
        ends = pairs["i"].astype(np.int32), pairs["j"].astype(np.int32)
        return use(span, Nearness(*ends, 1 - pairs["v"] / radius))

    # Even if every rival is near every site, a chunk's pairs stay within a few hundred MB.
    return list(control.map(around, spans(len(xy), 1 + 10**7 // max(1, len(rivals)))))
