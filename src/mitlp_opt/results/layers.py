"""What a map shows, in metres. The page and the picture draw the same layers."""

from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from mitlp_opt.city.city import Arcs, City, StreetLabels, Trips
from mitlp_opt.city.network import key_pairs, pair_keys, road_keys, tails
from mitlp_opt.core.arrays import Counts, Floats, Indices, Texts, where
from mitlp_opt.core.jit import kernel
from mitlp_opt.demand.build import find_sites
from mitlp_opt.demand.existing import of_candidates
from mitlp_opt.instance.data import Amounts, StraightLines
from mitlp_opt.results.facts import Summary
from mitlp_opt.results.privacy import Crowds, are_enough, shown_crowds, shown_places
from mitlp_opt.results.scene import Scene

GRADES = 5
_ROUND_NUMBERS = np.outer(10 ** np.arange(18), [1, 2, 3, 5]).ravel()
COLOURS = MappingProxyType(
    {
        "ground": "#fbfaf7",
        "road": "#d5d5d0",
        "ink": "#1c2733",
        "site": "#d1410c",
        "rival": "#6a2c91",
        "existing": "#0b7a6b",
        "unserved": "#b0176b",
        "street": "#56626e",
        "candidate": "#66717d",
    }
)
# By grade, from 1.
DEMAND_COLOURS = ("#b5d3e7", "#8dbbdc", "#5f9ccb", "#3577b3", "#17508c")
TRIP_COLOURS = ("#f6bd7c", "#f3a04f", "#ea7d26", "#cf560f", "#9c3506")
GRADE_WIDTHS = (1.0, 1.25, 1.6, 2.1, 2.8)
_FEW_CANDIDATES = 1000  # more would hide the roads, so the page shows them only on request
_FEW_MARKS = 100
_MOST_CANDIDATES = 20_000
_MOST_NODES = 0.7  # an import bars those on motorways and bridges and in tunnels
_OUTLYING = 0.02


class Grades(NamedTuple):
    """`grade` is 0 for no flow, and otherwise a key of `labels`."""

    grade: Counts
    labels: dict[int, str]


class RoadFlows:
    """Each pair of joined nodes once, whichever ways the road runs."""

    def __init__(self, city: City) -> None:
        self._arcs, self._trips = city.network.forward, city.trips
        keys, tail, head = road_keys(self._arcs), tails(self._arcs), self._arcs.head
        self.ends = np.column_stack(key_pairs(keys))
        self._of_arc = np.searchsorted(
            keys, pair_keys(np.minimum(tail, head), np.maximum(tail, head))
        )

    def flows(
        self, trips: Indices, counts: Amounts, least: int = 1, demand: Amounts | None = None
    ) -> Counts:
        """By road, how often these trips pass, if each is made by `counts` people, rounded up.

        It is 0 where fewer than `least` distinct people pass. A customer's trips come together.
        Where only some of each trip's people count, `demand` says how many.
        """
        flow, people = np.zeros((2, len(self.ends)))
        nobody = np.full(len(flow), -1, np.int32)
        amounts = 1.0 * counts, 1.0 * (counts if demand is None else demand)
        _add_flows(self._arcs, self._of_arc, self._trips, trips, *amounts, flow, people, nobody)
        shown, whole = np.flatnonzero(are_enough(people, least)), np.zeros(len(flow), np.int64)
        whole[shown] = np.ceil(flow[shown].round(6)).clip(min=1)
        return whole


def graded(flow: Counts) -> Grades:
    """Grades that start at round numbers and grow by a like factor, since flows are skewed."""
    most = int(flow.max(initial=0))
    if not most:
        return Grades(flow, {})
    aims = np.geomspace(flow[flow > 0].min(), most, GRADES, endpoint=False)
    nearest = _ROUND_NUMBERS[np.abs(np.log(_ROUND_NUMBERS / aims[:, None])).argmin(1)]
    least = int(flow[flow > 0].min())
    lows = sorted({least, *(low for low in nearest[1:].tolist() if least < low <= most)})
    highs = [*(low - 1 for low in lows[1:]), most]
    # Fewer grades than there are colours still span them all.
    grades = np.linspace(GRADES, 2 if len(lows) < GRADES else 1, len(lows))[::-1].round()
    steps = np.append(0, grades).astype(np.int64)
    labels = {
        int(grade): f"{low:,}" if low == high else f"{low:,}\N{EN DASH}{high:,}"
        for grade, low, high in zip(grades, lows, highs, strict=True)
    }
    return Grades(steps[np.searchsorted(lows, flow, side="right")], labels)


@kernel
def _add_flows(
    arcs: Arcs,
    road_of_arc: Counts,
    trips: Trips,
    chosen: Indices,
    counts: Floats,
    demand: Floats,
    flow: Floats,
    people: Floats,
    last_customer: Indices,
) -> None:
    for i, trip in enumerate(chosen):
        for step in range(trips.start[trip] + 1, trips.start[trip + 1]):
            here, there = trips.node[step - 1], trips.node[step]
            for arc in range(arcs.start[here], arcs.start[here + 1]):  # none, for a wait
                if arcs.head[arc] == there:
                    road = road_of_arc[arc]
                    flow[road] += demand[i]
                    if last_customer[road] != trips.customer[trip]:
                        last_customer[road] = trips.customer[trip]
                        people[road] += counts[i]
                    break


@dataclass(frozen=True)
class Layers:
    """A box is its least corner, then its greatest. Without roads there are only points."""

    sites: Floats
    existing: Floats  # in the order of their table; empty if they have no positions
    candidates: Indices  # sites that were not chosen, unless there are too many to tell apart
    excluded: Indices
    people: Crowds  # those at points, but for the unserved
    unserved: Crowds
    whole: Floats
    focus: Floats  # the box round the sites and most of the demand
    nodes: Floats = field(default_factory=lambda: np.empty((0, 2)))
    roads: RoadFlows | None = None
    demand: Grades = field(default_factory=lambda: graded(np.empty(0, np.int64)))
    stayers: Floats = field(default_factory=lambda: np.empty((0, 2)))  # where trips go nowhere
    rivals: Floats = field(default_factory=lambda: np.empty((0, 2)))
    brands: Texts = field(default_factory=lambda: np.empty(0, object))
    streets: StreetLabels | None = None

    @property
    def ends(self) -> Indices:
        """The two nodes of each road."""
        return np.empty((0, 2), np.int32) if self.roads is None else self.roads.ends

    @property
    def road_length(self) -> float:
        """The typical one, by which lines are drawn thinner on a crowded map."""
        steps = self.nodes[self.ends[:, 0]] - self.nodes[self.ends[:, 1]]
        return float(np.median(np.hypot(*steps.T))) if len(steps) else 0.0

    @property
    def has_few_candidates(self) -> bool:
        """Few enough to be shown at first, where existing facilities do not fill the map."""
        is_full = len(self.existing) > _FEW_MARKS
        return len(self.candidates) <= (_FEW_MARKS if is_full else _FEW_CANDIDATES)

    def crowd_radii(self, crowds: Crowds) -> Floats:
        """In pixels. Both layers of people have one scale, which is smaller if they are many."""
        both = np.append(self.people.people, self.unserved.people)
        largest = np.clip(110 / np.sqrt(len(both) or 1), 3.5, 15)
        return np.asarray(
            np.maximum(1.5, largest * np.sqrt(crowds.people / both.max(initial=1e-300)))
        )


def load_radii(summary: Summary) -> Floats:
    """In pixels, half the side of each existing facility's square. It is 0 if it serves nobody."""
    served = np.array([row["served"] for row in summary.existing], np.float64)
    largest = 9.0 if len(served) <= _FEW_MARKS else 5.5
    radii = largest * (0.3 + 0.7 * np.sqrt(served / (served.max(initial=0) or 1)))
    return np.where(served > 0, radii, 0.0)


def unserved_label(scene: Scene) -> str:
    return "Not served" + " (where they start)" * scene.has_trips


def make_layers(summary: Summary, scene: Scene) -> Layers:
    data, city = scene.data, scene.city
    xy = data.sites.xy
    assert xy is not None
    excluded = find_sites(data.sites.ids, of_candidates(data, summary.query.exclude), "exclude")
    is_listed = len(xy) <= _MOST_CANDIDATES and (city is None or not _is_most_nodes(city))
    are_homes = isinstance(data.content, StraightLines) and data.content.are_candidates
    is_candidate = np.full(len(xy), is_listed and not are_homes)
    if scene.buildable is not None:
        is_candidate &= scene.buildable[: len(xy)]
    is_candidate[scene.sites] = is_candidate[excluded] = False
    sites, existing = xy[scene.sites], scene.site_xy[scene.standing]
    existing = existing[:0] if np.isnan(existing).any() else existing
    people, unserved = _crowds(summary, scene)
    busy = np.concatenate([people.xy, unserved.xy])
    framed = np.concatenate([sites, xy[excluded]]) if are_homes and len(busy) + len(sites) else xy
    whole = _box(np.concatenate([city.xy if city else busy, framed, existing]))
    points = Layers(sites, existing, where(is_candidate), excluded, people, unserved, whole, whole)
    if city is None:
        return points

    trips, roads = city.trips, RoadFlows(city)
    every_trip = np.arange(len(trips.customer), dtype=np.int32)
    counts, least = data.customers.counts[trips.customer], summary.least_people
    demand = graded(roads.flows(every_trip, counts, least, counts * (summary.query.share or 1)))
    first, last = trips.start[:-1], trips.start[1:] - 1
    stays = trips.along[last] == 0
    stayers = shown_places(
        city.xy[trips.node[first[stays]]], trips.customer[stays], counts[stays], least
    )
    is_rival = np.flatnonzero(scene.model.facilities_around(whole))
    if len(unserved.xy) > _FEW_MARKS and scene.has_trips:
        busy = unserved.xy
    elif scene.has_trips and least > 1:  # a box round the ends of a few trips would show them
        busy = np.concatenate([city.xy[roads.ends[demand.grade > 0].ravel()], stayers])
    elif scene.has_trips:
        busy = city.xy[trips.node[np.append(first, last)]]
    return replace(
        points,
        focus=_focus(busy, sites, whole),
        nodes=city.xy,
        roads=roads,
        demand=demand,
        stayers=stayers,
        rivals=city.facilities.xy[is_rival],
        brands=city.facilities.brand[is_rival],
        streets=city.street_labels,
    )


def road_layers(city: City, sites: Floats) -> Layers:
    """The roads and their names, with no demand."""
    roads, none, whole = RoadFlows(city), np.empty(0, np.int32), _box(city.xy)
    points = Layers(sites, sites[:0], none, none, Crowds.none(), Crowds.none(), whole, whole)
    demand = graded(np.zeros(len(roads.ends), np.int64))
    return replace(points, nodes=city.xy, roads=roads, demand=demand, streets=city.street_labels)


def _crowds(summary: Summary, scene: Scene) -> tuple[Crowds, Crowds]:
    """Nobody is in both, so that taking one from the other tells nothing."""
    if (homes := scene.customer_xy) is None:
        return Crowds.none(), Crowds.none()
    left = scene.unserved
    unserved = shown_crowds(summary, scene, homes, left.customer, left.count)
    if scene.has_trips:
        return Crowds.none(), unserved
    customer, count = scene.customer, scene.count
    if summary.objective is None:
        customer = np.setdiff1d(np.arange(len(homes), dtype=np.int32), left.customer)
        count = scene.data.customers.counts[customer] * (summary.query.share or 1) / summary.days
    return shown_crowds(summary, scene, homes, customer, count), unserved


def _is_most_nodes(city: City) -> bool:
    """Then the roads show where the candidates are. Sites given by position do not count."""
    snaps = np.empty(0) if city.intake is None else city.intake.site_snap
    at_nodes = len(city.site_node) - np.count_nonzero(~np.isnan(snaps))
    return bool(at_nodes > _MOST_NODES * len(city.xy))


def _focus(busy: Floats, sites: Floats, whole: Floats) -> Floats:
    if not len(busy):
        return whole
    bulk = np.quantile(busy, [_OUTLYING, 1 - _OUTLYING], axis=0) if len(busy) > _FEW_MARKS else busy
    focus = _box(np.concatenate([bulk, sites]))
    return whole if (np.ptp(focus, axis=0) > 0.6 * np.ptp(whole, axis=0)).all() else focus


def _box(points: Floats) -> Floats:
    """With a margin, so that it has a size even round one point or a line."""
    low, high = points.min(0), points.max(0)
    margin = 0.04 * float((high - low).max()) or 250.0
    return np.array([low - margin, high + margin])
