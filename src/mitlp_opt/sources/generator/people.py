"""The customers of a generated city: their commutes, routes, friendships and check-ins."""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from mitlp_opt.city.hierarchy import build_hierarchy
from mitlp_opt.city.network import build_network
from mitlp_opt.city.routing import shortest_paths
from mitlp_opt.core.arrays import Counts, Floats, Indices
from mitlp_opt.core.control import Control, spans
from mitlp_opt.sources.generator.presets import CATEGORIES, Preset
from mitlp_opt.sources.generator.streets import StreetGrid, on_circles

SECONDS_A_DAY = 86_400
CHECKIN_CATEGORIES = (*CATEGORIES, "other")

_JOB_OFFERS = 16
# Mornings, evenings and the rest of the day: the share of trips, the mean hour and its
# deviation, and the median speed in km/h.
_PERIODS = np.array([(0.4, 8.0, 0.8, 24), (0.35, 18.0, 1.0, 22), (0.25, 14.0, 4.0, 32)])
_EVENING = 1
_LOCAL_FRIENDS = 0.6
_STUBS_A_CUSTOMER = 16
_TASTES = (1.2, 0.3, 0.3, 0.5, 4.0)  # Dirichlet weights of CHECKIN_CATEGORIES


class Commutes(NamedTuple):
    """By customer."""

    home: Indices
    origin: Indices
    destination: Indices
    depart: Counts  # seconds from midnight
    speed: Floats  # metres a second


def make_commutes(preset: Preset, streets: StreetGrid, rng: np.random.Generator) -> Commutes:
    customers, xy = preset.customers, streets.xy
    home = rng.integers(0, len(xy), customers)
    find_work = _in_any_direction if preset.layout == "round" else _best_offer
    work = find_work(streets, home, preset.trip_length, rng)
    period = rng.choice(len(_PERIODS), customers, p=_PERIODS[:, 0])
    _, hour, deviation, speed = _PERIODS[period].T
    homeward = period == _EVENING
    return Commutes(
        home.astype(np.int32),
        np.where(homeward, work, home).astype(np.int32),
        np.where(homeward, home, work).astype(np.int32),
        (rng.normal(hour, deviation, customers) * 3600).astype(np.int64) % SECONDS_A_DAY,
        speed / 3.6 * rng.lognormal(0, 0.15, customers),
    )


def _best_offer(
    streets: StreetGrid, home: Counts, length: float, rng: np.random.Generator
) -> Counts:
    """Of several job offers, each customer takes the one nearest a distance that suits them."""
    xy, suits = streets.xy, length * rng.lognormal(0, 0.45, len(home))
    work, misfit = (home + 1) % len(xy), np.full(len(home), np.inf)
    for _ in range(_JOB_OFFERS):
        offer = rng.choice(len(xy), len(home), p=streets.activity)
        error = np.abs(np.linalg.norm(xy[offer] - xy[home], axis=1) - suits)
        better = (error < misfit) & (offer != home)
        work[better], misfit[better] = offer[better], error[better]
    return work


def _in_any_direction(
    streets: StreetGrid, home: Counts, length: float, rng: np.random.Generator
) -> Counts:
    """The node, other than the home, that is nearest a point `length` away from it."""
    aim = streets.xy[home] + on_circles(rng.uniform(0, 2 * np.pi, len(home)), length)
    nearest, second = KDTree(streets.xy).query(aim, 2)[1].T
    return np.asarray(np.where(nearest == home, second, nearest))


def make_friendships(
    count: int, homes: Floats, rng: np.random.Generator
) -> tuple[Indices, Indices]:
    """Exactly `count` distinct pairs. A few people have many friends, and most live near theirs."""
    customers = len(homes)
    # The leaves of a k-d tree put neighbours close together in one line.
    line = KDTree(homes).indices
    sociability = np.minimum(1 + rng.pareto(1.8, customers), 2 + math.sqrt(customers))
    crowded = 8 * count > math.comb(customers, 2)
    keys = (_ranked_pairs if crowded else _drawn_pairs)(count, line, sociability, rng)
    first, second = np.divmod(keys, customers)
    return first.astype(np.int32), second.astype(np.int32)


def _drawn_pairs(count: int, line: Counts, sociability: Floats, rng: np.random.Generator) -> Counts:
    customers = len(line)
    stubs = np.repeat(
        line, np.ceil(_STUBS_A_CUSTOMER * sociability / sociability.mean()).astype(int)
    )
    # A neighbourhood holds several times a customer's friends, so that few draws repeat.
    neighbourhood = len(stubs) / customers * (5 + 8 * count / customers)
    keys = np.empty(0, np.int64)
    while missing := count - len(keys):
        here = rng.integers(0, len(stubs), missing)
        near = here + rng.laplace(0, neighbourhood, missing).astype(np.int64)
        far = rng.integers(0, len(stubs), missing)
        there = np.where(rng.random(missing) < _LOCAL_FRIENDS, near % len(stubs), far)
        a, b = stubs[here], stubs[there]
        fresh = np.sort((np.minimum(a, b) * customers + np.maximum(a, b))[a != b])
        keys = np.sort(np.concatenate([keys, fresh]), kind="stable")  # merges two sorted runs
        keys = keys[np.diff(keys, prepend=-1) > 0]
    return keys


def _ranked_pairs(
    count: int, line: Counts, sociability: Floats, rng: np.random.Generator
) -> Counts:
    """Drawing would stall when many of all pairs are wanted, so hold a race among them all."""
    here, there = np.triu_indices(len(line), 1)
    nearness = 1 + 4 * np.exp(-10 * (there - here) / len(line))
    finish = rng.exponential(1 / (sociability[here] * sociability[there] * nearness))
    winners = np.argsort(finish, kind="stable")[:count]
    a, b = line[here[winners]], line[there[winners]]
    return np.sort(np.minimum(a, b) * len(line) + np.maximum(a, b))


def make_checkins(preset: Preset, rng: np.random.Generator) -> tuple[Indices, Indices]:
    """Each check-in's customer, and its index in CHECKIN_CATEGORIES."""
    keenness = rng.lognormal(0, 1, preset.customers)
    totals = rng.multinomial(preset.checkins, keenness / keenness.sum())
    counts = rng.multinomial(totals, rng.dirichlet(_TASTES, preset.customers))
    customer, category = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), len(_TASTES))
    return customer.astype(np.int32), category.astype(np.int32)


_TRIPS_A_CHUNK = 8192


def route_commutes(
    streets: StreetGrid, commutes: Commutes, control: Control
) -> tuple[Counts, Indices, Floats]:
    """Where each path starts, the nodes of all paths, and the paths' lengths."""
    nodes, back = len(streets.xy), ~streets.oneway
    roads = build_network(
        nodes,
        np.concatenate([streets.tail, streets.head[back]]),
        np.concatenate([streets.head, streets.tail[back]]),
        np.concatenate([streets.length, streets.length[back]]),
    ).forward
    control.report("routing trips")
    hierarchy = build_hierarchy(roads)
    start, node = shortest_paths(hierarchy, commutes.origin, commutes.destination, control)
    road_length = csr_array((roads.length, roads.head, roads.start), (nodes, nodes))

    def measure(trips: slice) -> Floats:
        steps = node[start[trips.start] : start[trips.stop]]
        first = start[trips] - start[trips.start]
        leading_here = road_length[np.roll(steps, 1), steps]
        leading_here[first] = 0
        return np.asarray(np.add.reduceat(leading_here, first))

    lengths = control.map(measure, spans(len(start) - 1, _TRIPS_A_CHUNK))
    return start, node, np.concatenate(list(lengths))
