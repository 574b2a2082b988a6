"""All that a baseline may see, and the one way from its scores of places to k sites."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.spatial import KDTree

from mitlp_opt.city.city import City
from mitlp_opt.core.arrays import Floats, Indices
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.data import InstanceData


class CheckinLog(NamedTuple):
    """The check-ins that have a position, by customer and then in time order."""

    customer: Indices
    category: Indices  # indexes `City.category_keys`
    xy: Floats
    weekday: Indices  # from Monday = 0; -1 if unknown
    minute: Floats  # of the day; NaN if unknown
    count: Floats  # type: ignore[assignment]


@dataclass(frozen=True)
class Evidence:
    data: InstanceData  # a city; its facilities are the visible ones
    category: str  # as `name_key` gives it
    log: CheckinLog


# Called as (evidence, k, seed, control, **settings). It gives k distinct sites,
# best first, so that the first j of them are its answer for j.
Baseline = Callable[..., Indices]


class Unsupported(Exception):
    """The evidence lacks what a baseline needs. The message says what."""


SPACING = 200.0  # the distance within which a prediction counts as a hit
_POINTS_A_CHUNK = 4096


def city_and_sites(evidence: Evidence, k: int) -> tuple[City, Floats]:
    """The city and its candidates' positions, once it is clear that there are k of them."""
    city, xy = evidence.data.content, evidence.data.sites.xy
    if not isinstance(city, City) or xy is None:
        raise Unsupported("it needs a city, and this is a value instance")
    if not 1 <= k <= len(xy):
        raise InputError(f"k is {k}, but must be from 1 to the number of candidates, {len(xy)}")
    return city, xy


def target_category(evidence: Evidence, city: City) -> int:
    """The index of the category to predict, or -1 if no table names it."""
    keys = city.category_keys
    return keys.index(evidence.category) if evidence.category in keys else -1


def require_positive(**settings: float) -> None:
    for name, setting in settings.items():
        if not 0 < setting < np.inf:
            raise InputError(f"{name} must be above 0, not {setting}")


def tree_of(xy: Floats) -> KDTree:
    """A tree that is quick to build, since each is searched only once."""
    return KDTree(xy, balanced_tree=False, compact_nodes=False)


def kernel_weights(places: KDTree, points: Floats, radius: float) -> coo_array:
    """By place and point, an Epanechnikov kernel that is 1 at the point and ends at `radius`."""
    pairs = KDTree(points).sparse_distance_matrix(places, radius, output_type="ndarray")
    weights = 1 - (pairs["v"] / radius) ** 2
    return coo_array((weights, (pairs["j"], pairs["i"])), (places.n, len(points)))


def density(xy: Floats, points: Floats, weight: Floats, radius: float, control: Control) -> Floats:
    """At each of `xy`, the points' weights under the kernel. `weight` may have several columns."""
    require_positive(radius=radius)
    places, shape = tree_of(xy), (len(xy), *weight.shape[1:])

    def spread(span: slice) -> Floats:
        return np.reshape(kernel_weights(places, points[span], radius) @ weight[span], shape)

    return sum(control.map(spread, spans(len(points), _POINTS_A_CHUNK)), np.zeros(shape))


def best_apart(xy: Floats, score: Floats, k: int, spacing: float, control: Control) -> Indices:
    """By falling score, each site that is more than `spacing` from all taken before it.

    Sites with no positive score wait until those passed over have had their turn, in further
    rounds of the same rule. Ties go to the lower site.
    """
    order = np.argsort(-score, kind="stable")
    hopeful = np.count_nonzero(score > 0)
    chosen: list[int] = []
    for waiting in order[:hopeful], order[hopeful:]:
        while len(chosen) < k and len(waiting):
            taken = _one_round(xy[waiting], k - len(chosen), spacing, control)
            chosen += waiting[taken].tolist()
            waiting = np.delete(waiting, taken)
    return np.array(chosen, np.int32)


def _one_round(xy: Floats, most: int, spacing: float, control: Control) -> list[int]:
    tree, is_free = tree_of(xy), np.ones(len(xy), np.bool_)
    taken: list[int] = []
    while len(taken) < most and is_free[first := int(is_free.argmax())]:
        control.check()
        taken.append(first)
        is_free[tree.query_ball_point(xy[first], spacing)] = False
        is_free[first] = False
    return taken
