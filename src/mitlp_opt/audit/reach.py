"""The customers whom no site can serve."""

import numpy as np

from mitlp_opt.api.tabulated import Sheet
from mitlp_opt.arrays import Mask, where
from mitlp_opt.audit.intake import intake_of
from mitlp_opt.city.city import City
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.model.problem import Problem
from mitlp_opt.model.store import stream_columns
from mitlp_opt.runtime.control import Control

_FIRST_BATCH = 64


def unreachable_customers(data: InstanceData, problem: Problem, control: Control) -> Sheet:
    """Sites that are excluded, or have no capacity, reach nobody."""
    usable = problem.allowed & (problem.capacity > 0)
    content, size = data.content, len(problem.counts)
    which = "site" if usable.all() else "site that may open and has room"
    if isinstance(content, City):
        unreached = _beyond_detours(problem, usable, ~_on_route(content, usable), control)
        reason = np.full(size, "has no trip", object)
        reason[intake_of(data).trip_ends.customer] = "all their trips were left out"
        reason[content.trips.customer] = (
            f"no {which} is within reach ({data.settings.reach:g} m) of their trips"
        )
    else:
        unreached = np.ones(size, np.bool_)
        unreached[content.customer[np.repeat(usable, content.lengths)]] = False
        reason = np.full(size, f"has no value at any {which}", object)
    ids, counts = problem.customer_ids[unreached], problem.counts[unreached]
    return Sheet.of(customer=ids, count=counts, reason=reason[unreached])


def _on_route(city: City, usable: Mask) -> Mask:
    """By customer: whether a trip of theirs passes a usable site."""
    has_site = np.zeros(len(city.xy), np.bool_)
    has_site[city.site_node[usable]] = True
    passes = np.logical_or.reduceat(has_site[city.trips.node], city.trips.start[:-1])
    found = np.zeros(len(city.stay), np.bool_)
    found[city.trips.customer[passes]] = True
    return found


def _beyond_detours(problem: Problem, usable: Mask, unreached: Mask, control: Control) -> Mask:
    """Those of `unreached` who are in no usable site's column.

    A few scattered sites reach most of them, and then few sites are still near the rest.
    """
    untried, batch, random = usable.copy(), _FIRST_BATCH, np.random.default_rng(0)
    while unreached.any():
        near = problem.source.sites_near(where(unreached))
        if not len(sites := random.permutation(near[untried[near]])[:batch]):
            break
        for _, columns in stream_columns(problem, sites, control, "finding who is within reach"):
            unreached[columns.customer] = False
        untried[sites] = False
        batch *= 2
    return unreached
