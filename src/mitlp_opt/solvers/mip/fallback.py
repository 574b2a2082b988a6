"""A choice of sites and a bound that need no solver, for a run that ends before it has either."""

import numpy as np

from mitlp_opt.arrays import Floats, Indices, offsets
from mitlp_opt.solvers.mip.formulation import Formulation


def simple_choice(form: Formulation) -> tuple[Indices, float]:
    """The sites that are worth most when each stands alone, and a bound on every plan.

    The bound is the lower of two: no site earns more than it would alone, and no customer
    gives more than at their best site.
    """
    slots, alone = _best_sites(form, form.bonus + _earned_alone(form))
    best = np.full(len(form.counts), -np.inf if form.serve_all else 0.0)
    np.maximum.at(best, form.customer, form.value)
    best[best == -np.inf] = 0.0
    by_customer = float(best @ form.counts) + _best_sites(form, form.bonus)[1]
    return form.sites[slots], min(alone, by_customer)


def _earned_alone(form: Formulation) -> Floats:
    slot = np.repeat(np.arange(len(form.sites)), form.lengths)
    order = np.lexsort((-form.value, slot))
    wanted = form.counts[form.customer[order]]
    total = offsets(wanted)
    ahead = total[:-1] - total[offsets(form.lengths)[slot]]
    amount = np.clip(form.capacity[slot] - ahead, 0, wanted)
    earned = np.bincount(slot, amount * np.maximum(form.value[order], 0), len(form.sites))
    return earned.astype(np.float64)


def _best_sites(form: Formulation, worth: Floats) -> tuple[Indices, float]:
    slots = np.lexsort((-worth, ~form.required))[: form.k]
    if not form.exactly_k:
        slots = slots[form.required[slots] | (worth[slots] > 0)]
    return np.sort(slots).astype(np.int32), float(worth[slots].sum())
