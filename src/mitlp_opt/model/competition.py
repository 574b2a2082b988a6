"""How the existing facilities around a site count for or against it."""

import numpy as np

from mitlp_opt.arrays import Floats
from mitlp_opt.city.city import City
from mitlp_opt.instance.settings import Category, Settings, name_key
from mitlp_opt.model.city_columns.people import category_index
from mitlp_opt.runtime.control import Control, spans

_UNLISTED_BRAND_WEIGHT = -1.0


def competition(
    city: City, xy: Floats, category: Category, settings: Settings, control: Control
) -> Floats:
    """For each position, the brand weights of the rivals, fading to zero at the radius."""
    is_rival = city.facilities.category == category_index(city, category)
    if not is_rival.any():
        return np.zeros(len(xy))
    from scipy.spatial import KDTree  # slow to import, and many instances have no rivals

    radius = settings.competition_radius
    rivals = KDTree(city.facilities.xy[is_rival])
    brands = city.facilities.brand[is_rival]
    weight = np.array(
        [settings.brand_weights.get(name_key(brand), _UNLISTED_BRAND_WEIGHT) for brand in brands]
    )

    def around(span: slice) -> Floats:
        pairs = KDTree(xy[span]).sparse_distance_matrix(rivals, radius, output_type="ndarray")
        effect = weight[pairs["j"]] * (1 - pairs["v"] / radius)
        return np.bincount(pairs["i"], effect, span.stop - span.start).astype(np.float64)

    # Even if every rival is near every site, a chunk's pairs stay within a few hundred MB.
    return np.concatenate(list(control.map(around, spans(len(xy), 1 + 10**7 // len(weight)))))
