"""Who goes where and how far, as colours: of the sites, and of the people on a map."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import coo_array

from mitlp_opt.core.arrays import Counts, Floats
from mitlp_opt.core.figures import plain_number
from mitlp_opt.instance.shapes import on_the_plane
from mitlp_opt.results.facts import Summary
from mitlp_opt.results.privacy import (
    Crowds,
    are_enough,
    people_behind,
    shared_journeys,
    shown_crowds,
)
from mitlp_opt.results.scene import Journeys, Scene

# Okabe and Ito's, which readers with any common colour blindness can tell apart.
SITE_COLOURS = ("#e69f00", "#0072b2", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442")
# From little to much. They darken steadily, so they can be read without their hue.
BAND_COLOURS = ("#fdf08a", "#b0dcb0", "#55b3b0", "#3079b8", "#333088")
NOT_SERVED = -1
WITHHELD, _WITHHELD_COLOUR = "withheld", "#cfd4d9"
_OUTLYING = 0.01  # of the people; the last band takes them in, however far they travel
_WIDTHS = (1, 1.5, 2, 3, 4, 5, 6, 8, 10)
_TODAYS_BORDER = 1e-3  # what it counts, beside one of the plan's


class Bands(NamedTuple):
    """Of travel. Each takes in its upper end, as `within` does."""

    ends: Floats  # of all but the last
    labels: list[str]

    def of(self, travel: Floats) -> Counts:
        """Travel that is withheld is in one more band, after the last."""
        return np.searchsorted(self.ends, travel.round(9)) + np.isnan(travel)


class View(NamedTuple):
    """One way to colour the people on a map."""

    name: str
    kind: Counts  # by crowd: an index of `colours`, or NOT_SERVED
    colours: Sequence[str]
    labels: Sequence[str] | None  # by colour; None if the kinds are the sites
    unit: str = ""


def demand_polygons(scene: Scene) -> Any:
    """By customer, as shapely's geometries in metres. None unless the demand came as polygons."""
    areas, plane = scene.data.customers.areas, scene.data.sites.plane
    if areas is None or plane is None or (xy := scene.customer_xy) is None:
        return None
    try:
        import shapely
    except ImportError:  # the city was imported on another machine
        return None
    polygons = on_the_plane(areas, plane)
    # One that named no system, and was moved or scaled by an import, no longer holds its point.
    box = shapely.bounds(polygons)
    polygons[~((box[:, :2] <= xy) & (xy <= box[:, 2:])).all(1)] = None
    return polygons


def site_colours(summary: Summary, scene: Scene) -> list[str]:
    """For each of the scene's `listed` sites. Neighbouring catchments differ, today's too."""
    import networkx as nx  # type: ignore[import-untyped]

    graph = nx.empty_graph(len(scene.listed))
    if len(scene.listed) > len(SITE_COLOURS) and scene.data.sites.xy is not None:
        for journeys, weight in ((scene.today, _TODAYS_BORDER), (scene.journeys, 1.0)):
            graph.add_edges_from(_neighbours(summary, scene, journeys), weight=weight)
    # In this order no site of a flat map has more than five neighbours before it.
    order = nx.coloring.strategy_smallest_last(graph, None) if graph.size() else graph
    colour, uses = np.full(len(graph), len(SITE_COLOURS)), np.zeros(len(SITE_COLOURS))
    for site in order:
        clashes = np.zeros(len(uses) + 1)
        for other, border in graph[site].items():
            clashes[colour[other]] += border["weight"]
        colour[site] = np.lexsort((uses, clashes[:-1]))[0]
        uses[colour[site]] += 1
    return [SITE_COLOURS[it] for it in colour]


def _neighbours(summary: Summary, scene: Scene, journeys: Journeys | None) -> list[list[int]]:
    """Pairs of sites that lie side by side, or whose people on the map do."""
    from scipy.spatial import Delaunay

    if journeys is None:
        return []
    site = np.unique(scene.place_in_list[journeys.site])
    xy = scene.site_xy[scene.listed[site]]
    if (homes := scene.customer_xy) is not None and not scene.has_trips:
        crowds = shown_crowds(summary, scene, homes, journeys.customer, journeys.count)
        site = np.append(main_sites(scene, crowds, journeys), site)
        xy = np.concatenate([crowds.xy, xy])
    site, xy = site[is_placed := np.isfinite(xy).all(1)], xy[is_placed]
    if len(xy) < 4 or not np.ptp(xy, axis=0).any():
        pairs = site[np.column_stack(np.triu_indices(min(len(xy), len(SITE_COLOURS)), 1))]
    else:  # the jiggle is for points in one line
        corners = site[Delaunay(xy - xy.mean(0), qhull_options="QJ").simplices]
        pairs = np.column_stack([corners.ravel(), np.roll(corners, 1, axis=1).ravel()])
    return list(np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0).tolist())


def main_sites(scene: Scene, crowds: Crowds, journeys: Journeys) -> Counts:
    """For each crowd, the place in `listed` of the site that most of them go to."""
    crowd, main = crowds.of[journeys.customer], np.full(len(crowds.xy), NOT_SERVED)
    if (is_shown := crowd >= 0).any():
        where = crowd[is_shown], scene.place_in_list[journeys.site[is_shown]]
        pairs = coo_array((journeys.count[is_shown], where)).tocsr().tocoo()
        rising = np.argsort(pairs.data, kind="stable")
        main[pairs.row[rising]] = pairs.col[rising]
    return main


def travel_bands(summary: Summary, scene: Scene) -> Bands | None:
    """Of one round width, for the plan and today alike. None if there is no travel to show."""
    if summary.goal.has_rivals:  # a customer's travel is then a mean over several sites
        return None
    tops = []
    for journeys in filter(None, shared_journeys(summary, scene)):
        if summary.goal.is_by_travel and (told := np.isfinite(journeys.travel).sum()):
            falling = np.argsort(-journeys.travel)[:told]
            customer, count = journeys.customer[falling], journeys.count[falling]
            beyond = people_behind(summary, scene, customer, count).cumsum()
            is_bulk = are_enough(beyond, summary.least_people) & (beyond >= _OUTLYING * beyond[-1])
            tops += journeys.travel[falling][is_bulk][:1].tolist()
    if not (top := max(tops, default=0)) > 0:
        return None
    least = top / len(BAND_COLOURS)
    power = 10 ** math.floor(math.log10(least))
    width = min(it * power for it in _WIDTHS if it * power >= least * (1 - 1e-9))
    ends = (width * np.arange(1, math.ceil(top / width - 1e-9))).round(9)
    texts = [*map(plain_number, ends.tolist())]
    is_limited = (within := summary.query.within) is not None and within <= ends[-1] + width
    last = (
        f"{texts[-1]}\N{EN DASH}{plain_number(within or 0)}" if is_limited else f"over {texts[-1]}"
    )
    between = map("{}\N{EN DASH}{}".format, texts, texts[1:])
    return Bands(ends, [f"up to {texts[0]}", *between, last])


def make_views(
    summary: Summary, scene: Scene, people: Crowds, unserved: Crowds, colours: Sequence[str]
) -> list[View]:
    """The first is that of the plan's catchments. Their crowds are `people`, then `unserved`."""
    if summary.objective is None or not len(people.xy) + len(unserved.xy):
        return []
    plan, today = shared_journeys(summary, scene)
    if summary.goal.has_rivals:
        return _market_views(scene, (people, unserved), plan, today, colours)
    bands, nobody = travel_bands(summary, scene), np.full(len(unserved.xy), NOT_SERVED)
    site, travel = _kinds(summary, scene, people, plan, bands)
    kinds = {" with the plan" * bool(today): (np.append(site, nobody), np.append(travel, nobody))}
    if today:
        both = [
            _kinds(summary, scene, it, today, bands, is_today=True) for it in (people, unserved)
        ]
        kinds[" today"] = np.append(both[0][0], both[1][0]), np.append(both[0][1], both[1][1])
    views = [View(f"Site{when}", site, colours, None) for when, (site, _) in kinds.items()]
    if bands:
        noun, unit = "Detour" if scene.has_trips else "Travel", summary.measure or ""
        steps = np.linspace(0, len(BAND_COLOURS) - 1, len(bands.labels)).round().astype(int)
        shades = [*(BAND_COLOURS[it] for it in steps), _WITHHELD_COLOUR]
        for when, (_, band) in kinds.items():
            labels = bands.labels + [WITHHELD] * (len(bands.labels) in band)
            views.append(View(noun + when, band, shades, labels, unit))
    return views


def _market_views(
    scene: Scene,
    layers: Sequence[Crowds],
    plan: Journeys,
    today: Journeys | None,
    colours: Sequence[str],
) -> list[View]:
    strongest = np.concatenate([main_sites(scene, it, plan) for it in layers])
    views, steps = [View("Our strongest site", strongest, colours, None)], len(BAND_COLOURS)
    labels = [f"{100 * it // steps}\N{EN DASH}{100 * (it + 1) // steps}%" for it in range(steps)]
    for when, rows in {" with the plan" * bool(today): plan, " today": today}.items():
        if rows:
            ours = np.concatenate(
                [it.total(rows.customer, rows.count) / it.people for it in layers]
            )
            band = np.minimum(steps * ours, steps - 1).astype(np.int64)
            views.append(View(f"Our share{when}", band, BAND_COLOURS, labels))
    return views


def _kinds(
    summary: Summary,
    scene: Scene,
    crowds: Crowds,
    journeys: Journeys,
    bands: Bands | None,
    is_today: bool = False,
) -> tuple[Counts, Counts]:
    """For each crowd, its main site and the band of its mean travel."""
    customer, count = journeys.customer, journeys.count
    served = crowds.total(customer, count)
    is_served = served > 0
    if is_today:  # the crowd was made for the plan, so a few of it must not stand for all
        plan, left = scene.journeys, scene.unserved
        everyone = crowds.total(plan.customer, plan.count) + crowds.total(left.customer, left.count)
        is_served &= 2 * served >= np.minimum(everyone, 2 * crowds.people)
    site = np.where(is_served, main_sites(scene, crowds, journeys), NOT_SERVED)
    if bands is None:
        return site, site
    mean = crowds.total(customer, count * journeys.travel) / np.where(is_served, served, 1)
    return site, np.where(is_served, bands.of(mean), NOT_SERVED)
