"""Better sites, by shifting each to one that suits its customers. Flows judge the shifts."""

from dataclasses import replace

import numpy as np

from mitlp_opt.core.arrays import Floats, Indices, where
from mitlp_opt.core.control import Control
from mitlp_opt.methods.whole.node import Node
from mitlp_opt.methods.whole.plans import Plans
from mitlp_opt.problem.problem import ROUNDING, Problem

_TRIES_A_SITE, _MOST_MISSES = 2, 40
_MOST_CELLS = 20_000_000


def shifted(
    problem: Problem, root: Node, places: Indices, plans: Plans, control: Control
) -> Node | None:
    """A leaf of `root` that is no worse than the sites at `places`. None if they have no flow."""
    places = places.copy()
    leaf = plans.flow(root.opening(problem, places))
    if leaf is None or len(places) * len(root.sites) > _MOST_CELLS or not len(leaf.counts):
        return leaf and replace(leaf, surety=leaf.surety[:0])
    tried, has_changed = set[tuple[int, int]](), True
    while has_changed:
        gain, has_changed = _gains(problem, root, leaf, places), False
        plans.effort += 20 * len(root.columns.value)
        best = np.argsort(-gain, axis=1)[:, :_TRIES_A_SITE]
        slot, joining = np.repeat(np.arange(len(places)), best.shape[1]), best.ravel()
        order = np.argsort(-gain[slot, joining])[: np.isfinite(gain[slot, joining]).sum()]
        moved, misses = set[int](), 0
        for at, site in zip(slot[order].tolist(), joining[order].tolist(), strict=True):
            if (
                at in moved
                or site in places
                or (places[at], site) in tried
                or misses > _MOST_MISSES
            ):
                continue
            control.check()
            tried.add((int(places[at]), site))
            trial = places.copy()
            trial[at] = site
            if (other := root.opening(problem, trial)) is not None:
                other = plans.flow(replace(other, level=leaf.level))
            misses += 1
            if other is not None and other.bound > leaf.bound + ROUNDING * abs(leaf.bound):
                leaf, places, has_changed, misses = other, trial, len(other.counts) > 0, 0
                moved.add(at)
    return replace(leaf, surety=leaf.surety[:0])


def _gains(problem: Problem, root: Node, leaf: Node, places: Indices) -> Floats:
    """By open site and other site: what the first's customers would gain at the second."""
    columns, size = root.columns, len(places)
    slot = np.full(len(problem.counts), size)
    served = where(leaf.surety > 0)
    slot[leaf.customers[served]] = leaf.owner(leaf.favourite[served])
    slot, lowest = slot[root.customers], float(columns.value.min(initial=0.0)) * problem.serve_all
    cell = slot[columns.customer] * len(root.sites)
    cell += np.repeat(np.arange(len(root.sites)), columns.lengths)
    above = (columns.value - lowest) * root.counts[columns.customer]
    worth = np.bincount(cell, above, (size + 1) * len(root.sites)).reshape(size + 1, -1)[:size]
    gain: Floats = worth + root.base
    gain -= gain[np.arange(size), places][:, None]
    load = np.bincount(slot, root.counts, size + 1)[:size]
    gain[root.most < np.minimum(load, leaf.most)[:, None]] = -np.inf
    gain[root.is_open[places]] = gain[:, places] = -np.inf
    return gain
