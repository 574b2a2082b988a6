"""The data that the report's script draws. Whoever has the file can read all of it."""

import base64
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mitlp_opt.core.arrays import Counts, Floats, offsets
from mitlp_opt.results import layers as style
from mitlp_opt.results.layers import Layers, graded
from mitlp_opt.results.occupancy import day_of_all
from mitlp_opt.results.privacy import shown_places
from mitlp_opt.results.report.profiles import Profile, customer_columns, peak_text
from mitlp_opt.results.scene import Scene, Summary

_MOST_TRIP_ROADS = 4_000_000  # over all sites, at about a byte each
_GRID_METRES = 0.25
Json = dict[str, Any]


def make_payload(
    summary: Summary, scene: Scene, profiles: Sequence[Profile], layers: Layers | None
) -> Json:
    least = summary["least_people"]
    sites = [
        {
            "name": profile.name,
            "facts": list(profile.facts.items()),
            "rows": len(profile.rows),
            "customers": customer_columns(scene, profile.rows) if summary["personal"] else None,
        }
        for profile in profiles
    ]
    payload: Json = {"sites": sites, "map": _map(scene, layers) if layers else None}
    if scene.stops and layers and profiles:
        total = day_of_all(scene, [profile.rows for profile in profiles], least)
        days = [total, *(profile.day for profile in profiles if profile.day)]
        payload["occupancy"] = {
            "curves": pack_runs([day.curve for day in days]),
            "peak": peak_text(total),
            "fewPeople": f"under {least} people",
        }
        payload["trips"] = _trips(scene, profiles, layers, least)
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


def _map(scene: Scene, layers: Layers) -> Json:
    sites, unit = scene.data.sites, _unit(layers)
    assert sites.xy is not None

    def points(xy: Floats) -> Json:
        x, y = _on_grid(layers, xy).T
        return {"x": pack(x), "y": pack(y)}

    def layer(label: str, xy: Floats, names: Iterable[str] = (), shown: bool = True) -> Json:
        return points(xy) | {"label": label, "names": list(names), "shown": shown}

    others, excluded = layers.candidates, layers.excluded
    are_few = len(others) <= style.FEW_CANDIDATES
    return {
        "metresPerUnit": unit,
        "roadLength": layers.road_length / unit,
        "whole": _on_grid(layers, layers.whole).ravel().tolist(),
        "focus": _on_grid(layers, layers.focus).ravel().tolist(),
        "nodes": points(layers.nodes),
        "roads": {"from": pack(layers.ends[:, 0]), "to": pack(layers.ends[:, 1])},
        "demand": {"grades": pack(layers.demand.grade), "labels": layers.demand.labels},
        "sites": points(layers.sites),
        # Each of these has a box in the legend, and a mark of the same name in marks.js.
        "points": {
            "stayers": layer("Trips that stay in place", layers.stayers),
            "excluded": layer("Excluded site", sites.xy[excluded], sites.ids[excluded]),
            "candidates": layer(
                "Candidate, not chosen", sites.xy[others], sites.ids[others], are_few
            ),
            "rivals": layer("Rival", layers.rivals, layers.brands),
        },
        "colours": {**style.COLOURS, "demand": style.DEMAND_COLOURS, "trips": style.TRIP_COLOURS},
        "widths": style.GRADE_WIDTHS,
    }


def _trips(scene: Scene, profiles: Sequence[Profile], layers: Layers, least: int) -> Json:
    """Each site's trips as flows on roads, which take far less room than their paths."""
    city, roads, stops = scene.city, layers.roads, scene.stops
    assert city is not None and roads is not None and stops is not None
    runs: dict[str, list[Any]] = defaultdict(list)
    labels, drawn = [], []
    for profile in profiles:
        rows = profile.rows
        while True:
            flow = roads.flows(stops.trip[rows], scene.count[rows], least)
            if len(rows) <= 1 or np.count_nonzero(flow) <= _MOST_TRIP_ROADS // len(profiles):
                break
            rows = rows[::2]
        used = np.flatnonzero(flow)
        grades = graded(flow[used])
        runs["roads"].append(used)
        runs["grades"].append(grades.grade)
        who = scene.customer[rows], scene.count[rows]
        starts = city.xy[city.trips.node[city.trips.start[stops.trip[rows]]]]
        x, y = _on_grid(layers, shown_places(starts, *who, least)).T
        runs["originsX"].append(x)
        runs["originsY"].append(y)
        turns = rows[stops.travel[rows] > 0]
        nodes, node = np.unique(stops.turn_off[turns], return_inverse=True)
        runs["turnOffs"].append(nodes[np.bincount(node, scene.count[turns], len(nodes)) >= least])
        labels.append(grades.labels)
        drawn.append(len(rows))
    return {name: pack_runs(run) for name, run in runs.items()} | {"labels": labels, "drawn": drawn}
