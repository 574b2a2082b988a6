"""What a map shows, in metres. The page and the picture draw the same layers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from mitlp_opt.city.basemap import Outlines, PlaceLabels
from mitlp_opt.city.city import Arcs, City, StreetLabels, Trips
from mitlp_opt.city.network import key_pairs, pair_keys, road_keys, tails
from mitlp_opt.core.arrays import Counts, Floats, Indices, Texts, offsets, where
from mitlp_opt.core.figures import a_day, quantity
from mitlp_opt.core.jit import kernel
from mitlp_opt.demand.build import find_sites
from mitlp_opt.demand.existing import of_candidates
from mitlp_opt.instance.basemap import localities
from mitlp_opt.instance.data import Amounts, StraightLines
from mitlp_opt.results.catchments import View, demand_polygons, make_views, site_colours
from mitlp_opt.results.facts import Summary
from mitlp_opt.results.privacy import Crowds, are_enough, are_named, shown_crowds, shown_places
from mitlp_opt.results.scene import Scene
from mitlp_opt.results.words import clipped, site_marks
from mitlp_opt.tables.table import cell_text, header_key

GRADES = 5
_ROUND_NUMBERS = np.outer(10 ** np.arange(18), [1, 2, 3, 5]).ravel()
COLOURS = MappingProxyType(
    {
        "ground": "#fbfaf7",
        "road": "#a9adb0",
        "water": "#bfdcee",
        "river": "#7db3d8",
        "ink": "#1c2733",
        "site": "#d1410c",
        "rival": "#6a2c91",
        "existing": "#0b7a6b",
        "unserved": "#7d0a2e",
        "closed": "#d7191c",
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
_MOST_PLACES, _MOST_OUTLINE_POINTS = 5000, 300_000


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
    existing: Floats  # those that stay, then those that close; empty if they have no positions
    candidates: Indices  # sites that were not chosen, unless there are too many to tell apart
    excluded: Indices
    people: Crowds  # all but the unserved; travellers are where they start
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
    places: PlaceLabels | None = None
    water: Outlines = field(default_factory=Outlines.none)
    # The owners of these rings, and the kinds of the views, are `people` and then `unserved`.
    areas: Outlines = field(default_factory=Outlines.none)
    views: Sequence[View] = ()
    colours: Sequence[str] = ()  # of `sites` and then `existing`
    moves: Counts = field(default_factory=lambda: np.empty((0, 2), np.int64))  # among those too

    @property
    def ends(self) -> Indices:
        """The two nodes of each road."""
        return np.empty((0, 2), np.int32) if self.roads is None else self.roads.ends

    @property
    def has_few_candidates(self) -> bool:
        """Few enough to be shown at first, where existing facilities do not fill the map."""
        is_full = len(self.existing) > _FEW_MARKS
        return len(self.candidates) <= (_FEW_MARKS if is_full else _FEW_CANDIDATES)

    def crowd_radii(self, crowds: Crowds) -> Floats:
        """In pixels. Both layers of people have one scale, which is smaller if they are many."""
        both = np.append(self.people.people, self.unserved.people)
        if not len(crowds.people):
            return np.empty(0)
        sizes, own = (0.2 + 0.8 * np.sqrt(it / both.max()) for it in (both, crowds.people))
        typical = np.clip(110 / np.sqrt(len(both)), 3.5, 9)
        radii = own * min(np.clip(200 / np.sqrt(len(both)), 4.5, 24), typical / sizes.mean())
        is_marked_out = crowds is self.unserved and len(radii) <= _FEW_CANDIDATES
        return np.asarray(radii.clip(min=3.5 * is_marked_out))


def load_radii(summary: Summary) -> Floats:
    """In pixels, half the side of each facility's square, where they are too many for letters.

    It is 0 if it serves nobody.
    """
    marked = zip(summary.existing, site_marks(summary)[len(summary.sites) :], strict=False)
    served = np.array([row["served"] for row, mark in marked if not mark], np.float64)
    largest = 9.0 if len(served) <= _FEW_MARKS else 5.5
    radii = largest * (0.3 + 0.7 * np.sqrt(served / (served.max(initial=0) or 1)))
    return np.where(served > 0, radii, 0.0)


def crowd_labels(summary: Summary, scene: Scene) -> tuple[str, str]:
    """Of the layers `people` and `unserved`."""
    where = " (where they start)" * scene.has_trips
    if summary.goal.has_rivals:
        return f"People{where}", f"Out of our reach{where}"
    return "People" + " served" * (summary.objective is not None) + where, f"Not served{where}"


def kind_labels(summary: Summary) -> dict[str, str]:
    new = "New site" if summary.has_existing else "Chosen site"
    return {"new": new, "existing": "Existing", "rival": "Rival", "closed": "Closes"}


def site_kinds(summary: Summary) -> list[str]:
    """For each of the scene's `listed` sites, a key of `kind_labels`."""
    standing = ["rival" if is_rival else "existing" for is_rival in summary.rivals]
    return ["new"] * len(summary.sites) + standing + ["closed"] * len(summary.closed)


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
    sites, existing = xy[scene.sites], scene.site_xy[scene.listed[len(scene.sites) :]]
    existing = existing[:0] if np.isnan(existing).any() else existing
    people, unserved = _crowds(summary, scene)
    areas = _areas(scene, people, unserved)
    busy = unserved.xy if scene.has_trips else np.concatenate([people.xy, unserved.xy])
    framed = np.concatenate([sites, xy[excluded]]) if are_homes and len(busy) + len(sites) else xy
    whole = _box(np.concatenate([city.xy if city else busy, framed, existing, areas.xy]))
    points = Layers(sites, existing, where(is_candidate), excluded, people, unserved, whole, whole)
    colours = site_colours(summary, scene)
    points = replace(
        points,
        places=_places(scene, people, unserved),
        areas=areas,
        views=make_views(summary, scene, people, unserved, colours),
        colours=colours,
        moves=_moves(summary, sites, existing),
    )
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
        focus=_focus(
            busy, sites if len(busy) > _FEW_MARKS else np.vstack([sites, areas.xy]), whole
        ),
        nodes=city.xy,
        roads=roads,
        demand=demand,
        stayers=stayers,
        rivals=city.facilities.xy[is_rival],
        brands=city.facilities.brand[is_rival],
        streets=city.street_labels,
        water=_water(city),
    )


def road_layers(city: City, sites: Floats) -> Layers:
    """The roads and their names, with no demand."""
    roads, none, whole = RoadFlows(city), np.empty(0, np.int32), _box(city.xy)
    points = Layers(sites, sites[:0], none, none, Crowds.none(), Crowds.none(), whole, whole)
    demand = graded(np.zeros(len(roads.ends), np.int64))
    points = replace(points, water=_water(city), places=city.basemap and city.basemap.places)
    return replace(points, nodes=city.xy, roads=roads, demand=demand, streets=city.street_labels)


def _water(city: City) -> Outlines:
    return city.basemap.water.thinned(_MOST_OUTLINE_POINTS) if city.basemap else Outlines.none()


def _places(scene: Scene, *layers: Crowds) -> PlaceLabels | None:
    """Those of the basemap, or else the largest customers, if they may be named and have names."""
    if (city := scene.city) and city.basemap and len(city.basemap.places.xy):
        return PlaceLabels._make(it[:_MOST_PLACES] for it in city.basemap.places)
    customer = np.setdiff1d(np.concatenate([it.alone for it in layers]), -1)
    customer = customer[are_named(scene.data)[customer]]
    if not len(customer) or (xy := scene.customer_xy) is None:
        return None
    customer = customer[np.argsort(-scene.data.customers.counts[customer], kind="stable")]
    names = np.array(customer_names(scene, customer), object)
    worded = np.flatnonzero([not any(map(str.isdigit, it)) for it in names])[:_MOST_PLACES]
    return PlaceLabels(names[worded], xy[customer[worded]], np.zeros(len(worded), np.int32))


def customer_names(scene: Scene, customer: Counts) -> list[str]:
    """Each one's `name`, or else its id with its locality. Only for those that `are_named`."""
    customers, city = scene.data.customers, scene.city
    nearest = names = [None] * len(customer)
    if city and city.basemap and (xy := scene.customer_xy) is not None:
        nearest = localities(city.basemap.places, xy[customer]).to_pylist()
    for header, cells in customers.others.items():
        names = cells.take(customer).to_pylist() if header_key(header) == "name" else names
    return [
        clipped(cell_text(name) or own + f", {near}" * bool(near and near not in own), 80)
        for name, own, near in zip(names, customers.ids[customer], nearest, strict=True)
    ]


def _areas(scene: Scene, people: Crowds, unserved: Crowds) -> Outlines:
    """Where only some of a polygon's people are unserved, they stay a mark on it."""
    customer = np.append(people.alone, unserved.alone)
    customer[len(people.alone) :][np.isin(unserved.alone, people.alone)] = -1
    crowd = np.flatnonzero(customer >= 0)
    if not len(crowd) or (polygons := demand_polygons(scene)) is None:
        return Outlines.none()
    import shapely

    # In the normal form, holes run against their polygon, so that any rule of filling spares them.
    parts, whole = shapely.get_parts(
        shapely.normalize(polygons[customer[crowd]]), return_index=True
    )
    rings, part = shapely.get_rings(parts, return_index=True)
    start, owner = offsets(shapely.get_num_coordinates(rings)), crowd[whole[part]].astype(np.int32)
    return Outlines(shapely.get_coordinates(rings), start, owner).thinned(_MOST_OUTLINE_POINTS)


def _moves(summary: Summary, sites: Floats, existing: Floats) -> Counts:
    """Pairs of a facility that closes and a new site. The plan pairs none, so the nearest are."""
    from scipy.optimize import linear_sum_assignment

    closed, moved = existing[len(summary.existing) :], summary.moved
    apart = np.linalg.norm(closed[:, None] - sites[: len(sites) * bool(moved)], axis=2)
    old, new = linear_sum_assignment(apart)
    pairs = np.column_stack([old + len(sites) + len(summary.existing), new])
    return pairs[np.argsort(apart[old, new], kind="stable")[:moved]]


def hidden_unserved(summary: Summary, layers: Layers) -> str | None:
    """What a reader must know who adds up the unserved on the map."""
    total, shown = sum(summary.unserved.values()), float(layers.unserved.people.sum())
    if total - shown <= 1e-6 * total:
        return None
    return (
        f"The map shows {quantity(shown)} of the {quantity(total)} people{a_day(summary.days)} "
        f"who are {summary.unserved_label.lower()}. The other {quantity(total - shown)} are too "
        "scattered to draw without singling someone out, or have no position."
    )


def _crowds(summary: Summary, scene: Scene) -> tuple[Crowds, Crowds]:
    """Nobody is in both, so that taking one from the other tells nothing."""
    if (homes := scene.customer_xy) is None:
        return Crowds.none(), Crowds.none()
    left = scene.unserved
    unserved = shown_crowds(summary, scene, homes, left.customer, left.count)
    if scene.has_trips and summary.objective is None:
        return Crowds.none(), unserved
    customer, count = scene.customer, scene.count
    if summary.objective is None or summary.goal.has_rivals:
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
