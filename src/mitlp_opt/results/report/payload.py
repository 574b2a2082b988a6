"""The data that the report's script draws. Whoever has the file can read all of it."""

import base64
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mitlp_opt.city.basemap import Outlines
from mitlp_opt.core.arrays import Counts, Floats, offsets
from mitlp_opt.core.figures import a_day, quantity
from mitlp_opt.results import layers as style
from mitlp_opt.results.facts import Summary
from mitlp_opt.results.formats import places_customers
from mitlp_opt.results.layers import Layers, crowd_labels, graded, kind_labels, load_radii
from mitlp_opt.results.occupancy import day_of_all
from mitlp_opt.results.privacy import (
    are_enough,
    people_behind,
    shown_crowds,
    shown_places,
)
from mitlp_opt.results.report.named_customers import customer_list, named_customers
from mitlp_opt.results.report.profiles import Profile, customer_columns, peak_text
from mitlp_opt.results.scene import Scene
from mitlp_opt.results.words import clipped, site_name

_MOST_TRIP_ROADS = 4_000_000  # over all sites, at about a byte each
_GRID_METRES = 0.25
_RADIUS_STEPS = 4  # in a pixel
_MOST_LETTERS = 32  # of a name on the map
_MOST_ORIGINS = 60_000  # over all sites
Json = dict[str, Any]


class _Trips(NamedTuple):
    roads: Counts
    flow: Counts
    origins: Floats
    turn_offs: NDArray[np.integer]
    sample: str | None  # how many are drawn, unless all are


def make_payload(
    summary: Summary, scene: Scene, profiles: Sequence[Profile], layers: Layers | None
) -> Json:
    least, is_personal = summary.least_people, summary.personal
    sites = [
        {
            "name": it.name,
            "short": site_name(it.site, _MOST_LETTERS),
            "label": it.label,
            "kind": it.kind,
            "mark": it.mark,
            "facts": list(it.facts.items()),
            "bays": it.site.get("bays"),
            "rows": len(it.rows),
            "customers": customer_columns(summary, scene, it.rows) if is_personal else None,
        }
        for it in profiles
    ]
    named = named_customers(scene)
    payload: Json = {"sites": sites, "named": customer_list(summary, scene, named)}
    payload["map"] = _map(summary, scene, layers, named) if layers else None
    if profiles and profiles[0].day:
        total = day_of_all(scene, [profile.rows for profile in profiles], least)
        days = [total, *(profile.day for profile in profiles if profile.day)]
        # The bays of a site that nobody uses are of no help to anyone, and would look spare.
        bays = [it.site.get("bays") for it in profiles if it.site["served"]]
        idle = sum(not it.site["served"] and it.kind != "closed" for it in profiles)
        payload["occupancy"] = {
            "curves": pack_runs([day.curve for day in days]),
            "peak": peak_text(total),
            "bays": None if None in bays or not bays else sum(it or 0 for it in bays),
            "idle": idle,
        }
    if scene.stops and layers and profiles and places_customers(scene.data):
        payload["trips"] = _demand_by_site(summary, scene, profiles, layers)
    return payload


def pack(numbers: NDArray[np.integer]) -> Json:
    """Whole numbers as text, for `unpack` in data.js.

    Neighbours are close, so their differences are kept, with the sign in the lowest bit. All the
    first bytes go before all the second ones, which leaves long runs of zeros to compress.
    """
    steps = np.diff(numbers, prepend=0).astype(np.int64)
    folded = (steps << 1 ^ steps >> 63).astype("<u8")
    width = (int(folded.max(initial=0)).bit_length() + 7) // 8
    planes = folded.view(np.uint8).reshape(-1, 8)[:, :width].T.tobytes()
    return {"packed": base64.b64encode(zlib.compress(planes)).decode(), "length": len(numbers)}


def pack_runs(runs: Sequence[NDArray[np.integer]]) -> Json:
    starts = offsets(np.array([len(run) for run in runs]))
    return {"starts": pack(starts), "values": pack(np.concatenate(runs))}


def _unit(layers: Layers) -> float:
    """In metres. Positions are sent as whole numbers of it."""
    return min(_GRID_METRES, float(np.ptp(layers.focus, axis=0).max()) / 2**14)


def _on_grid(layers: Layers, xy: Floats) -> Counts:
    cells: Counts = np.rint((xy - layers.whole[0]) / _unit(layers)).astype(np.int64)
    return cells


def _map(summary: Summary, scene: Scene, layers: Layers, named: Counts) -> Json:
    sites, unit = scene.data.sites, _unit(layers)
    assert sites.xy is not None

    def points(xy: Floats) -> Json:
        x, y = _on_grid(layers, xy).T
        return {"x": pack(x), "y": pack(y)}

    def layer(label: str, xy: Floats, names: Iterable[str] = (), shown: bool = True) -> Json:
        return points(xy) | {"label": label, "names": list(names), "shown": shown}

    def sized(radii: Floats) -> Json:
        return {"radii": pack(np.rint(radii * _RADIUS_STEPS).astype(np.int64))}

    def outlines(found: Outlines) -> Json:
        return points(found.xy) | {"starts": pack(found.start), "owner": pack(found.owner)}

    both, row = (layers.people, layers.unserved), np.full(len(scene.data.customers.ids) + 1, -1)
    row[named] = np.arange(len(named))
    unmarked = layers.existing[: len(radii := load_radii(summary))]
    others, excluded = layers.candidates, layers.excluded
    return {
        "metresPerUnit": unit,
        "hasTrips": scene.has_trips,
        "whole": _on_grid(layers, layers.whole).ravel().tolist(),
        "focus": _on_grid(layers, layers.focus).ravel().tolist(),
        "nodes": points(layers.nodes),
        "roads": {"from": pack(layers.ends[:, 0]), "to": pack(layers.ends[:, 1])},
        "demand": {"grades": pack(layers.demand.grade), "labels": layers.demand.labels},
        "sites": points(np.concatenate([layers.sites, layers.existing])),
        "newSites": len(layers.sites),
        "kinds": kind_labels(summary),
        "moves": layers.moves.tolist(),
        "siteColours": layers.colours,
        "crowds": points(np.concatenate([it.xy for it in both]))
        | sized(np.concatenate([*map(layers.crowd_radii, both)]))
        | {
            "served": len(layers.people.xy),
            "people": [
                quantity(n) + a_day(summary.days) for it in both for n in it.people.tolist()
            ],
            "row": pack(row[np.concatenate([it.alone for it in both])]),
            "labels": crowd_labels(summary, scene),
        },
        "views": [it._asdict() | {"kind": pack(it.kind)} for it in layers.views],
        "areas": outlines(layers.areas),
        "water": outlines(layers.water),
        "places": layers.places
        and points(layers.places.xy)
        | {
            "names": [clipped(name, _MOST_LETTERS) for name in layers.places.names],
            "isTown": pack(layers.places.is_town),
        },
        "radiusSteps": _RADIUS_STEPS,
        "streets": layers.streets
        and points(layers.streets.xy)
        | {
            "names": [clipped(name, _MOST_LETTERS) for name in layers.streets.names],
            "street": pack(layers.streets.street),
            "degrees": pack(np.rint(layers.streets.degrees).astype(np.int64)),
        },
        # Each of these has a box in the legend, and a mark of the same name in marks.js.
        "points": {
            "stayers": layer("Trips that stay in place", layers.stayers),
            "excluded": layer("Excluded site", sites.xy[excluded], sites.ids[excluded]),
            "candidates": layer(
                "Candidate, not chosen",
                sites.xy[others],
                sites.ids[others],
                layers.has_few_candidates,
            ),
            "rivals": layer("Rival", layers.rivals, layers.brands),
            "existing": layer("Existing, sized by its load; hollow if idle", unmarked)
            | sized(radii),
        },
        "colours": {**style.COLOURS, "demand": style.DEMAND_COLOURS, "trips": style.TRIP_COLOURS},
        "widths": style.GRADE_WIDTHS,
    }


def _demand_by_site(
    summary: Summary, scene: Scene, profiles: Sequence[Profile], layers: Layers
) -> Json:
    """Each site's points, or its trips as flows on roads, which take far less room than paths."""
    homes, none = scene.customer_xy, np.empty(0, np.int64)
    assert homes is not None
    runs: dict[str, list[Any]] = defaultdict(list)
    labels, samples = [], []
    for rows in (profile.rows for profile in profiles):
        if scene.has_trips:
            found = _trips(summary, scene, rows, layers, _MOST_TRIP_ROADS // len(profiles))
        else:
            people, most = (scene.customer[rows], scene.count[rows]), _MOST_ORIGINS // len(profiles)
            crowds = shown_crowds(summary, scene, homes, *people, int(np.clip(most, 20, 2000)))
            found = _Trips(none, none, crowds.xy, none, None)
        grades, (x, y) = graded(found.flow), _on_grid(layers, found.origins).T
        parts = {"roads": found.roads, "grades": grades.grade, "turnOffs": found.turn_offs}
        for name, run in (parts | {"originsX": x, "originsY": y}).items():
            runs[name].append(run)
        labels.append(grades.labels)
        samples.append(found.sample)
    facts = {"labels": labels, "samples": samples, "arePoints": not scene.has_trips}
    return {name: pack_runs(run) for name, run in runs.items()} | facts


def _trips(summary: Summary, scene: Scene, rows: Counts, layers: Layers, most_roads: int) -> _Trips:
    city, roads, stops, least = scene.city, layers.roads, scene.stops, summary.least_people
    assert city is not None and roads is not None and stops is not None
    # A trip may have a row for each of its people, or for each day that was drawn.
    every, first, row = np.unique(stops.trip[rows], return_index=True, return_inverse=True)
    count, rows = np.bincount(row, scene.count[rows], len(every)), rows[first]
    people = people_behind(summary, scene, scene.customer[rows], count)
    # The roads' demand is a total over the dates, but of one day where days are drawn.
    served = count if summary.drawn else count * summary.days
    while True:
        flow = roads.flows(stops.trip[rows], people, least, served) if len(rows) else rows
        if len(rows) <= 1 or np.count_nonzero(flow) <= most_roads:
            break
        rows, people, served = rows[::2], people[::2], served[::2]
    starts = city.xy[city.trips.node[city.trips.start[stops.trip[rows]]]]
    origins = shown_places(starts, scene.customer[rows], people, least)
    turns = np.flatnonzero((stops.travel[rows] > 0) & (stops.turn_off[rows] >= 0))
    who = np.column_stack([stops.turn_off[rows], scene.customer[rows]])[turns]
    turns = turns[np.unique(who, axis=0, return_index=True)[1]]
    nodes, node = np.unique(stops.turn_off[rows[turns]], return_inverse=True)
    turn_offs = nodes[are_enough(np.bincount(node, people[turns], len(nodes)), least)]
    sample = f"{len(rows):,} of its {len(every):,} trips" if len(rows) < len(every) else None
    used = np.flatnonzero(flow)
    return _Trips(used, flow[used], origins, turn_offs, sample)
