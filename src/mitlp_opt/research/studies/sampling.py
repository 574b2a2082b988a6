"""A seeded part of a loaded city, small enough to send to a worker."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from mitlp_opt.city.city import Arcs, Checkins, City, Friends, Network, Trips
from mitlp_opt.city.network import index_visits
from mitlp_opt.core.arrays import Counts, Indices, Mask, offsets, where
from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.research.studies.design import Sample


def renumbering(kept: Mask) -> Indices:
    return (np.cumsum(kept) - 1).astype(np.int32)


def trips_among(trips: Trips, kept: Mask, people: Mask) -> Trips:
    """The `kept` trips, all of which are made by the kept `people`."""
    theirs = trips.take(where(kept))
    return theirs._replace(customer=renumbering(people)[theirs.customer])


def links_among(start: Counts, head: Indices, kept: Mask) -> tuple[Counts, Indices, Mask]:
    """The adjacency lists of the kept items, and which links those are."""
    tail = np.repeat(np.arange(len(kept)), np.diff(start))
    links = kept[tail] & kept[head]
    degree = np.bincount(tail[links], minlength=len(kept))[kept]
    return offsets(degree), renumbering(kept)[head[links]], links


_MARGIN = 1.0  # metres beyond `reach`, which is applied with a tolerance


def draw_sample(data: InstanceData, sample: Sample, seed: int, reach: float) -> InstanceData:
    """Customers at random, then candidates at random among those that their trips pass.

    Roads are kept where a trip runs or a drawn site is within `reach`; no others can matter.
    """
    city = data.content
    if not isinstance(city, City) or city.points is not None:
        raise InputError("`sample` needs a city with trips, and this instance has none.")
    for_customers, for_sites = np.random.default_rng(seed).spawn(2)
    everyone = np.ones(len(data.customers.ids), np.bool_)
    people = _draw(everyone, sample.customers, for_customers, "customers")
    trips = trips_among(city.trips, people[city.trips.customer], people)
    used = np.zeros(len(city.visits.start) - 1, np.bool_)
    used[trips.node] = True
    if sample.sites is None:
        sites = np.ones(len(city.site_node), np.bool_)
    else:
        sites = _draw(used[city.site_node], sample.sites, for_sites, "sites on the drawn trips")
    for arcs in city.network:
        roads = csr_array((arcs.length, arcs.head, arcs.start), (len(used), len(used)))
        starts = city.site_node[sites]
        used |= dijkstra(roads, indices=starts, min_only=True, limit=reach + _MARGIN) < np.inf

    node = renumbering(used)
    trips = trips._replace(node=node[trips.node])
    who, category, total = city.checkins
    theirs = people[who]
    part = replace(
        city,
        network=Network(*(_arcs_among(arcs, used) for arcs in city.network)),
        xy=city.xy[used],
        trips=trips,
        visits=index_visits(trips, int(used.sum()), Control()),
        site_node=node[city.site_node[sites]],
        stay=city.stay[people],
        friends=Friends(*links_among(*city.friends, people)[:2]),
        checkins=Checkins(renumbering(people)[who[theirs]], category[theirs], total[theirs]),
        intake=None,
        access_only=None if city.access_only is None else city.access_only[used],
    )
    kept = data.sites.take(sites)
    exclude = tuple(sorted(set(data.query.exclude).intersection(kept.ids)))
    return replace(
        data,
        sites=kept,
        customers=data.customers.take(people),
        content=part,
        query=replace(data.query, exclude=exclude),
        warnings=(),
        imported_trips=None,
    )


def _draw(pool: Mask, count: int | None, rng: np.random.Generator, what: str) -> Mask:
    if count is None:
        return pool
    if count > pool.sum():
        raise InputError(f"The sample asks for {count:,} {what}, and there are {pool.sum():,}.")
    drawn = np.zeros_like(pool)
    drawn[rng.permutation(where(pool))[:count]] = True
    return drawn


def _arcs_among(arcs: Arcs, kept: Mask) -> Arcs:
    start, head, links = links_among(arcs.start, arcs.head, kept)
    return Arcs(start, head, arcs.length[links])
