"""Seeded resamples of an instance's demand, and a new order for its candidates."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csc_array, csr_array

from mitlp_opt.city.city import DAY, Checkins, City, DemandPoints, Friends, TripEnds
from mitlp_opt.city.network import index_visits
from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, offsets, runs, where
from mitlp_opt.core.control import Control
from mitlp_opt.instance.data import Distances, InstanceData, StraightLines, TravelTable

_MOST_SHIFT = 60.0  # minutes, earlier or later


def resampled(
    data: InstanceData, unit: str, times_matter: bool, random: np.random.Generator
) -> InstanceData:
    """As many `customers` (rows of demand) or `people` as there are, drawn with replacement.

    Where times matter, a customer who is drawn again comes as a new one, up to an hour earlier or
    later. Otherwise the two would always want a bay at the same instant, as no real pair does.
    """
    counts, size = data.customers.counts, len(data.customers.ids)
    if unit == "people":
        counts = random.multinomial(counts.sum(), counts / counts.sum())
    else:
        drawn = np.sort(random.choice(where(counts > 0), np.count_nonzero(counts)))
        if times_matter:
            return _with_repeats_apart(with_customers(data, drawn), drawn, random)
        counts = counts * np.bincount(drawn, minlength=size)
    weighted = replace(data, customers=replace(data.customers, counts=counts))
    return with_customers(weighted, where(counts > 0))


def with_customers(data: InstanceData, rows: Indices) -> InstanceData:
    """The instance with just these customers, who are in rising order and may repeat."""
    content, size = data.content, len(data.customers.ids)
    if isinstance(content, City):
        content = _city_of(content, rows)
    elif isinstance(content, StraightLines):
        content = replace(content, xy=content.xy[rows], stay=content.stay[rows])
    elif isinstance(content, Distances):
        content = Distances(content.homes[rows])
    elif isinstance(content, TravelTable):
        content = replace(
            content,
            columns=_columns_of(content.columns, size, rows, slice(None)),
            stay=content.stay[rows] if len(content.stay) else content.stay,
            xy=None if content.xy is None else content.xy[rows],
        )
    else:
        content = _columns_of(content, size, rows, slice(None))
    return replace(data, customers=data.customers.take(rows), content=content, imported_trips=None)


def with_site_order(data: InstanceData, order: Indices) -> InstanceData:
    """Candidate i is the one that was `order[i]`. Their ids become numbers that sort that way.

    Methods break ties by id, which would make the same one of two equal sites win every time.
    """
    content, customers = data.content, len(data.customers.ids)
    if isinstance(content, City):
        content = replace(content, site_node=content.site_node[order])
    elif not isinstance(content, StraightLines | Distances):
        columns = content.columns if isinstance(content, TravelTable) else content
        facilities = np.arange(len(order), len(columns.start))
        sites = np.concatenate([order, facilities]).astype(np.int32)
        columns = _columns_of(columns, customers, slice(None), sites)
        content = replace(content, columns=columns) if isinstance(content, TravelTable) else columns
    ids = np.array([f"{number:09}" for number in range(len(order))], object)
    return replace(data, sites=replace(data.sites.take(order), ids=ids), content=content)


def _with_repeats_apart(
    data: InstanceData, rows: Indices, random: np.random.Generator
) -> InstanceData:
    """Each repeat gets its own time and its own id, from which its stay is drawn."""
    customers, content = data.customers, data.content
    repeats = where(np.diff(rows, prepend=-1) == 0)
    ids, shift = customers.ids.copy(), np.zeros(len(rows))
    ids[repeats] = [f"{ids[at]}\x01{at:09}" for at in repeats]  # which keeps them sorted
    shift[repeats] = random.uniform(-_MOST_SHIFT, _MOST_SHIFT, len(repeats))
    if (times := customers.departures) is not None:
        times = times._replace(depart=_shifted(times.depart, np.arange(len(rows)), shift))
    elif isinstance(content, City):
        trips = content.trips
        depart = _shifted(trips.depart, trips.customer, shift)
        content = replace(content, trips=trips._replace(depart=depart))
    return replace(data, customers=replace(customers, ids=ids, departures=times), content=content)


def _shifted(depart: Floats, customer: Indices | Counts, shift: Floats) -> Floats:
    """All of a customer's trips move together, and stay on their day."""
    first, last = np.full(len(shift), DAY), np.zeros(len(shift))
    np.fmin.at(first, customer, depart)
    np.fmax.at(last, customer, depart)
    fits = (first + shift >= 0) & (last + shift < DAY)
    fits_reversed = (first - shift >= 0) & (last - shift < DAY)
    return np.asarray(depart + np.select([fits, fits_reversed], [shift, -shift])[customer])


def _city_of(city: City, rows: Indices) -> City:
    size = len(city.stay)
    chosen, traveller = _belonging_to(city.trips.customer, rows)
    trips = city.trips.take(chosen)._replace(customer=traveller)
    chosen, visitor = _belonging_to(city.checkins.customer, rows)
    start, friend = city.friends
    links = csr_array((np.ones(len(friend), np.bool_), friend, start), (size, size))[rows][:, rows]
    links.sort_indices()
    return replace(
        city,
        trips=trips,
        visits=index_visits(trips, len(city.xy), Control()),
        stay=city.stay[rows],
        friends=Friends(links.indptr.astype(np.int64), links.indices.astype(np.int32)),
        checkins=Checkins(visitor, city.checkins.category[chosen], city.checkins.total[chosen]),
        points=city.points and DemandPoints._make(each[rows] for each in city.points),
        intake=city.intake and city.intake._replace(trip_ends=TripEnds.none()),
    )


def _belonging_to(owner: Indices, rows: Indices) -> tuple[Indices, Indices]:
    """The items of each of `rows` in turn, and for each the place of its owner among `rows`."""
    order = np.argsort(owner, kind="stable")
    first, end = (np.searchsorted(owner[order], rows, side) for side in ("left", "right"))
    place = np.repeat(np.arange(len(rows), dtype=np.int32), end - first)
    return order[runs(first, end - first)].astype(np.int32), place


def _columns_of(
    columns: Columns, customers: int, rows: Indices | slice, sites: Indices | slice
) -> Columns:
    """Packed columns. The matrix holds the places of the values, since a value may be zero."""
    start, places = offsets(columns.lengths), np.arange(1, len(columns.value) + 1)
    table = csc_array((places, columns.customer, start), (customers, len(start) - 1))
    table = table[:, sites] if isinstance(rows, slice) else table[rows]
    table.sort_indices()
    start = table.indptr.astype(np.int64)
    return Columns(
        start[:-1], start[1:], table.indices.astype(np.int32), columns.value[table.data - 1]
    )
