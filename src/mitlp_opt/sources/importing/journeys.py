"""Trips as far as the data tells them, and the roads that fill their gaps."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mitlp_opt.city.network import key_pairs, pair_keys
from mitlp_opt.city.paths import require_room_for_steps
from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask, offsets, runs
from mitlp_opt.core.control import Control
from mitlp_opt.sources.importing.context import Context
from mitlp_opt.sources.importing.local_times import date_cells
from mitlp_opt.sources.importing.streets import Streets

NO_ROAD = "with no road from start to end"
WHY_NO_ROAD = "The network may be in pieces, or its one-way roads may point the wrong way."
MOST_DETOUR = 2.0  # times the shortest road
_MOST_KNOWN_ROUTES = 200  # for one gap, which keeps the work linear

Routes = tuple[Counts, Indices]  # where each starts, and their nodes end to end


class Journeys(NamedTuple):
    """The steps of trip t are `start[t]:start[t + 1]`. Times are seconds on the local clock."""

    start: Counts
    node: Indices  # by step
    gap: Mask  # by step: the way to the next step is unknown, though there is one
    seconds: Floats  # by step; NaN throughout a trip that has only `depart` and `arrive`
    # By trip: customer, count, depart, arrive (NaN if unknown), and any columns to pass on.
    facts: pa.Table

    def trip_of_steps(self) -> Counts:
        return np.repeat(np.arange(len(self.start) - 1), np.diff(self.start))

    def only(self, kept: Mask) -> "Journeys":
        lengths = np.diff(self.start)
        steps = np.repeat(kept, lengths)
        by_step = self.node[steps], self.gap[steps], self.seconds[steps]
        return Journeys(offsets(lengths[kept]), *by_step, self.facts.filter(kept))


def trip_facts(
    customer: pa.ChunkedArray,
    depart: Floats,
    arrive: Floats,
    day: Floats | float,
    count: Floats | None = None,
    **others: pa.Array | pa.ChunkedArray,
) -> pa.Table:
    """Times are seconds from the midnight that begins `day`, which is NaN if there is no date."""
    count = np.ones(len(depart)) if count is None else count
    columns = {"customer": customer, "count": count, "depart": depart, "arrive": arrive}
    if not np.isnan(day).all():
        columns["date"] = date_cells(day + np.zeros(len(depart)), depart)
    return pa.table(columns | others)


def between_ends(source: Indices, target: Indices, facts: pa.Table) -> Journeys:
    trips = len(source)
    node = np.column_stack([source, target]).ravel()
    gap = np.tile([True, False], trips)
    return Journeys(np.arange(trips + 1) * 2, node, gap, np.full(2 * trips, np.nan), facts)


def joined(parts: Sequence[Journeys]) -> Journeys:
    return Journeys(
        offsets(np.concatenate([np.diff(part.start) for part in parts])),
        np.concatenate([part.node for part in parts]),
        np.concatenate([part.gap for part in parts]),
        np.concatenate([part.seconds for part in parts]),
        pa.concat_tables([part.facts for part in parts], promote_options="default"),
    )


def popular_routes(
    streets: Streets, journeys: Journeys, shortest: Routes, demand: Floats, control: Control
) -> Routes:
    """A route between the ends of each shortest one, which `demand` people are to take."""
    start, node = shortest
    source, target = node[start[:-1]], node[start[1:] - 1]
    weight = np.repeat(journeys.facts["count"].to_numpy(), np.diff(journeys.start)).astype(float)
    seen = ~journeys.gap  # by step: the road to the next step was seen to be taken
    seen[journeys.start[1:] - 1] = False
    use = _use(streets, journeys.node, weight * seen)
    if not use.any():  # with nothing but ends, the others' shortest roads are all there is
        guessed = np.repeat(demand, np.diff(start))
        guessed[start[1:] - 1] = 0
        use = _use(streets, node, guessed)
    discount = (1 - 1 / MOST_DETOUR) * np.log1p(use) / (np.log1p(use.max()) or 1)
    first, cheapest = streets.routes(source, target, control, streets.arcs.length * (1 - discount))

    along = streets.along(node)
    longest = MOST_DETOUR * (along[start[1:] - 1] - along[start[:-1]])
    routes = np.split(cheapest, first[1:-1])
    known = _KnownRoutes(streets, journeys.node, seen, weight)
    for gap in np.flatnonzero(known.pass_both(source, target)).tolist():
        if (route := known.most_used(source[gap], target[gap], longest[gap])) is not None:
            routes[gap] = route
    return offsets(np.array([len(route) for route in routes])), np.concatenate(routes)


def _use(streets: Streets, node: Indices, weight: Floats) -> Floats:
    """By arc, the weight of the steps that leave along it."""
    arc = streets.find_arcs(node[:-1], node[1:])
    return np.bincount(arc + 1, weight[:-1], len(streets.arcs.head) + 1)[1:].astype(np.float64)


class _KnownRoutes:
    """The stretches of trips that have no gap, by the nodes that they pass."""

    def __init__(self, streets: Streets, node: Indices, seen: Mask, weight: Floats) -> None:
        self._node, self._weight, self._along = node, weight, streets.along(node)
        self._stretch = np.append(0, np.cumsum(~seen[:-1]))
        steps = np.flatnonzero(seen | np.append(False, seen[:-1]))
        self._steps = steps[np.argsort(node[steps], kind="stable")]
        self._start = offsets(np.bincount(node[steps], minlength=len(streets.xy)))

    def pass_both(self, source: Indices, target: Indices) -> Mask:
        is_passed = np.diff(self._start) > 0
        return np.asarray(is_passed[source] & is_passed[target] & (source != target))

    def most_used(self, source: int, target: int, longest: float) -> Indices | None:
        """The way that most people took from one node to the other; among equals, the shortest."""
        leave, reach = (
            self._steps[self._start[it] : self._start[it + 1]] for it in (source, target)
        )
        leave = leave[:: len(leave) // _MOST_KNOWN_ROUTES + 1]
        arrive = reach[np.searchsorted(reach, leave).clip(max=len(reach) - 1)]
        length = self._along[arrive] - self._along[leave]
        fits = (arrive > leave) & (self._stretch[arrive] == self._stretch[leave])
        votes: defaultdict[bytes, float] = defaultdict(float)
        for at in sorted(np.flatnonzero(fits & (length <= longest)), key=length.__getitem__):
            votes[self._node[leave[at] : arrive[at] + 1].tobytes()] += self._weight[leave[at]]
        return np.frombuffer(max(votes, key=votes.__getitem__), np.int32) if votes else None


def fill_gaps(context: Context, journeys: Journeys) -> Journeys:
    """The same trips with a road from every step to the next."""
    streets, control = context.streets, context.control
    steps = np.flatnonzero(journeys.gap)
    context.ledger.counts["gaps_filled"] = len(steps)
    if not len(steps):
        return journeys
    ends = pair_keys(journeys.node[steps], journeys.node[steps + 1])
    keys, route = np.unique(ends, return_inverse=True)
    control.report("preparing roads")
    route_start, route_node = streets.routes(*key_pairs(keys), control)
    if context.options.gaps == "popular":
        context.ledger.caveats.append("Unknown routes follow those that other trips use most.")
        people = journeys.facts["count"].to_numpy()[journeys.trip_of_steps()[steps]]
        demand = np.bincount(route, people).astype(np.float64)
        shortest = route_start, route_node
        route_start, route_node = popular_routes(streets, journeys, shortest, demand, control)

    # A step before a gap becomes its route without the last node, which is the next step.
    first, lengths = np.arange(len(journeys.node)), np.ones(len(journeys.node), np.int64)
    first[steps] = len(journeys.node) + route_start[route]
    lengths[steps] = np.diff(route_start)[route] - 1
    place = offsets(lengths)
    require_room_for_steps(int(place[-1]))
    node = np.append(journeys.node, route_node)[runs(first, lengths)]
    seconds = np.full(len(node), np.nan)
    seconds[place[:-1][lengths > 0]] = journeys.seconds[lengths > 0]
    start = place[journeys.start]
    _time_new_steps(streets, start, node, seconds)
    return Journeys(start, node, np.zeros(len(node), np.bool_), seconds, journeys.facts)


def _time_new_steps(streets: Streets, start: Counts, node: Indices, seconds: Floats) -> None:
    """In trips that have times, a gap is crossed at constant speed."""
    steps = np.flatnonzero(np.repeat(~np.isnan(seconds[start[:-1]]), np.diff(start)))
    is_new = np.isnan(seconds[steps])
    if is_new.any():
        along = streets.along(node[steps]) + 1e-3 * np.arange(len(steps))  # it must always rise
        seconds[steps[is_new]] = np.interp(along[is_new], along[~is_new], seconds[steps[~is_new]])
