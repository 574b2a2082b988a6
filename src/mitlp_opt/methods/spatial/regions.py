"""A bound above the linear relaxation's, from regions that are solved one by one.

The customers are divided into regions, and each site's rent is divided among the regions that it
could serve. Each region then opens what sites it likes. The sum of their least costs, less k rents,
is a lower bound (a Lagrangian decomposition). Dividing the rents by the relaxation's prices makes
it at least the relaxation's own. It is higher wherever a region holds a whole knot of partly open
sites, so the borders are drawn between the knots.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse import csr_array

from mitlp_opt.core.arrays import Counts, Floats, Indices, where
from mitlp_opt.core.control import Control
from mitlp_opt.methods.spatial.branching import Region, RegionSearch
from mitlp_opt.methods.spatial.relaxation import Descent
from mitlp_opt.methods.spatial.rows import Rows, near_rows
from mitlp_opt.methods.spatial.space import Space
from mitlp_opt.methods.spatial.steps import Point
from mitlp_opt.methods.spatial.swaps import Siting

_SETTLED = 0.01  # of the gap: about how much of it the regions may leave unsearched


class Regions:
    def __init__(
        self,
        space: Space,
        descent: Descent,
        sites: Indices,
        limit: Floats,
        best: Siting,
        size: float,
        random: np.random.Generator,
        control: Control,
    ) -> None:
        """Regions of up to `size` open sites. Only `sites` open, and nobody pays over `limit`."""
        (share, price, rent), weight = descent.mean, space.weight
        rows = Rows.joined(near_rows(space, sites, limit, control))
        slack = rent - rows.worths(weight, price, len(sites))
        # Sharing the slack out by what a site could save leaves no site free in any region.
        slack /= rows.worths(weight, limit, len(sites)).clip(1e-300)
        k = space.k if size >= space.k else None
        label = np.zeros(len(weight), np.int64) if k else _labels(space, share, size, random)
        order = np.argsort(label, kind="stable").astype(np.int32)
        self.is_settled = False  # no region has more to give
        self._searches, self._rents, self._control = [], 0.0 if k else space.k * rent, control
        for people in np.split(order, np.flatnonzero(np.diff(label[order])) + 1):
            control.check()
            own = rows.of_customers(people)
            here, site = np.unique(own.site, return_inverse=True)
            own, ours = own._replace(site=site.astype(np.int32)), sites[here]
            own_rent = own.worths(weight[people], price[people], len(here))
            own_rent += slack[here] * own.worths(weight[people], limit[people], len(here))
            customers = weight[people], limit[people], descent.scale[people]
            point, place = Point(share[ours], price[people], rent), space.sites.place[ours]
            region = Region(ours, place, own_rent / rent, own, *customers, point, k)
            self._searches.append(RegionSearch(region, best.state.is_open[ours], control))

    def search(self, effort: float, gap: float) -> Iterator[float]:
        """Yields a rising bound on the cost. The regions with most to gain for their work go first.

        It ends after about so much `effort`, or with a small part of the `gap` left to gain.
        """
        searches = [it for it in self._searches if it.room > 0]
        settled = -self._rents - sum(it.bound for it in self._searches if it.room <= 0)
        live, least = searches, _SETTLED * gap / math.sqrt(1 + len(searches))
        for search in searches:
            search.pruner.absolute_gap = least
        while live := [it for it in live if it.room > least and not it.pruner.finished]:
            if sum(it.effort for it in searches) > effort:
                return
            live.sort(key=lambda it: it.room / (it.effort + effort / len(searches) / 10))
            for _ in self._control.map(RegionSearch.advance, live[-2 - len(live) // 4 :]):
                pass
            yield settled - sum(it.bound for it in searches)
        self.is_settled = True

    def sites(self) -> Indices:
        """Those of the regions' best plans that lie mostly in the region."""
        return np.unique(np.concatenate([it.own_sites for it in self._searches]))


def _labels(space: Space, share: Floats, size: float, random: np.random.Generator) -> Counts:
    """By customer, their region. Sites that share customers join, the most doubtful first."""
    support = where(share > 0.02)
    near = Siting(space, support).state.near
    number = np.cumsum(np.append(share > 0.02, True)) - 1
    one, two = number[near[near[:, 1] >= 0]].T
    ends = np.minimum(one, two), np.maximum(one, two)
    links = csr_array((np.ones(len(one)), ends), (len(support), len(support))).tocoo()
    doubt = np.minimum(share, 1 - share)[support].clip(0)
    a, b = doubt[links.row], doubt[links.col]
    strength = (
        (4 * np.minimum(a, b) + np.maximum(a, b) + 0.01)
        * links.data**0.5
        * random.uniform(1, 2, len(a))
    )
    order = np.argsort(-strength)
    groups, held = DisjointSet(range(len(support) + 1)), share[support].tolist()
    for first, second in zip(links.row[order].tolist(), links.col[order].tolist(), strict=True):
        first, second = groups[first], groups[second]
        if first != second and (both := held[first] + held[second]) <= size:
            groups.merge(first, second)
            held[first] = held[second] = both
    label = np.array([groups[it] for it in range(len(support) + 1)])
    return np.asarray(label[number[near[:, 0]]])
