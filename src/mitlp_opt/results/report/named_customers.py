"""The list of customers who are places, not persons: where their people go, and how far."""

from typing import Any

import numpy as np

from mitlp_opt.core.arrays import Counts, Floats, Mask
from mitlp_opt.core.figures import a_day, quantity
from mitlp_opt.instance.groups import customer_groups
from mitlp_opt.results.facts import Summary
from mitlp_opt.results.layers import customer_names
from mitlp_opt.results.privacy import are_enough, are_named, people_behind, shared_journeys
from mitlp_opt.results.report.profiles import NOT_SHOWN
from mitlp_opt.results.scene import Journeys, Scene

MOST_NAMED = 10_000
# A site's place in the table of sites, or else words; the people; and their travel.
_Part = tuple[int | str, str, str]


def named_customers(scene: Scene) -> Counts:
    """The largest first."""
    counts, named = scene.data.customers.counts, np.flatnonzero(are_named(scene.data))
    return named[np.argsort(-counts[named], kind="stable")[:MOST_NAMED]]


def customer_list(summary: Summary, scene: Scene, named: Counts) -> dict[str, Any] | None:
    """For each of `named`, its parts under the plan, and today if that may differ."""
    if not len(named) or summary.objective is None:
        return None
    row = np.full(len(scene.data.customers.ids), -1)
    row[named] = np.arange(len(named))
    journeys, today = shared_journeys(summary, scene)
    plan, left = _parts(summary, scene, journeys, row), scene.unserved
    for at in np.flatnonzero(row[left.customer] >= 0):
        part = f"{summary.unserved_label}: {left.reason[at]}", quantity(left.count[at]), ""
        plan[row[left.customer[at]]].append(part)
    return {
        "names": customer_names(scene, named),
        "people": ("Choose us" if summary.goal.has_rivals else "People") + a_day(summary.days),
        "site": "Our strongest site" if summary.goal.has_rivals else "Site",
        "isShared": summary.goal.has_rivals,
        "travel": summary.goal.is_by_travel
        and ", ".join(filter(None, ("Travel", summary.measure))),
        "plan": plan,
        "today": today and _parts(summary, scene, today, row),
    }


def _parts(summary: Summary, scene: Scene, rows: Journeys, row: Counts) -> list[list[_Part]]:
    """A part is a customer's people at one site. The largest comes first."""
    size = len(scene.listed)
    keys = rows.customer.astype(np.int64) * size + scene.place_in_list[rows.site]
    keys, part = np.unique(keys, return_inverse=True)
    customer, site = np.divmod(keys, max(size, 1))
    count = np.bincount(part, rows.count, len(keys)).astype(np.float64)
    travel = np.bincount(part, rows.count * rows.travel, len(keys)) / count.clip(1e-300)
    is_told = (row[customer] >= 0) & ~np.isnan(travel)
    people = people_behind(summary, scene, customer.astype(np.int32), count)
    by = summary.query.by
    for group in (site, *([customer_groups(scene.data, by).of[customer]] if by else ())):
        _keep_enough_untold(is_told, group, people, summary.least_people)
    parts: list[list[_Part]] = [[] for _ in range(row.max() + 1)]
    listed = np.flatnonzero(row[customer] >= 0)
    for it in listed[np.argsort(-count[listed], kind="stable")]:
        text = quantity(travel[it]) if is_told[it] else NOT_SHOWN
        text *= summary.goal.is_by_travel
        parts[row[customer[it]]].append((int(site[it]), quantity(count[it]), text))
    return parts


def _keep_enough_untold(is_told: Mask, group: Counts, people: Floats, least: int) -> None:
    """The mean travel of a site or a group, less that of those who are told, is that of the rest.

    Where the rest are few, the smallest that are told join them.
    """
    rest = np.bincount(group, people * ~is_told)
    is_few = (rest > 0) & ~are_enough(rest, least)
    told = np.flatnonzero(is_told & is_few[group])
    for part in told[np.argsort(people[told], kind="stable")]:
        if not are_enough(rest[group[part]], least):
            is_told[part] = False
            rest[group[part]] += people[part]
