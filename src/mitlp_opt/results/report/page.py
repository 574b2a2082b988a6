"""The report as one HTML file, with the data that its script draws."""

import base64
import hashlib
import json
import zlib
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from mitlp_opt.core.arrays import Counts, Floats, offsets
from mitlp_opt.core.atomic import atomic_path
from mitlp_opt.problem.columns import Stops
from mitlp_opt.results import layers as style
from mitlp_opt.results.layers import Layers, Roads, graded, make_layers
from mitlp_opt.results.markup import html_text, tag
from mitlp_opt.results.report import sections
from mitlp_opt.results.report.sections import Profile, customer_columns, make_profiles, peak_text
from mitlp_opt.results.scene import Scene, Summary
from mitlp_opt.results.stops import occupancy_of
from mitlp_opt.results.words import subtitle, title

_MOST_TRIP_ROADS = 4_000_000  # over all sites, at about a byte each
_GRID_METRES = 0.25
Json = dict[str, Any]


def make_payload(
    scene: Scene, profiles: Sequence[Profile], stops: Stops | None, layers: Layers | None
) -> Json:
    sites = [
        {
            "id": profile.id,
            "facts": list(profile.facts.items()),
            "rows": len(profile.rows),
            "customers": customer_columns(scene, stops, profile.rows),
        }
        for profile in profiles
    ]
    payload: Json = {"sites": sites, "map": _map(scene, layers) if layers else None}
    if stops and layers and layers.roads and profiles:
        total = occupancy_of(scene)
        curves = [total, *(each.occupancy for each in profiles if each.occupancy is not None)]
        payload["occupancy"] = {"curves": pack_runs(curves), "peak": peak_text(total)}
        payload["trips"] = _trips(scene, profiles, stops, layers.roads)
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


def _map(scene: Scene, layers: Layers) -> Json:
    corner, sites = layers.whole[0], scene.data.sites
    assert sites.xy is not None
    unit = min(_GRID_METRES, float(np.ptp(layers.focus, axis=0).max()) / 2**14)

    def on_grid(xy: Floats) -> Counts:
        cells: Counts = np.rint((xy - corner) / unit).astype(np.int64)
        return cells

    def points(xy: Floats, names: Sequence[str] = ()) -> Json:
        x, y = on_grid(xy).T
        return {"x": pack(x), "y": pack(y), "names": list(names)}

    return {
        "metresPerUnit": unit,
        "roadLength": layers.road_length / unit,
        "whole": on_grid(layers.whole).ravel().tolist(),
        "focus": on_grid(layers.focus).ravel().tolist(),
        "nodes": points(layers.nodes),
        "roads": {"from": pack(layers.ends[:, 0]), "to": pack(layers.ends[:, 1])},
        "demand": {"grades": pack(layers.demand.grade), "labels": layers.demand.labels},
        "stayers": points(layers.stayers),
        "rivals": points(layers.rivals, layers.brands.tolist()),
        "sites": points(layers.sites),
        **{
            name: points(sites.xy[chosen], sites.ids[chosen].tolist())
            for name, chosen in (("candidates", layers.candidates), ("excluded", layers.excluded))
        },
        "fewCandidates": len(layers.candidates) <= style.FEW_CANDIDATES,
        "colours": {**style.COLOURS, "demand": style.DEMAND_COLOURS, "trips": style.TRIP_COLOURS},
        "widths": style.GRADE_WIDTHS,
    }


def _trips(scene: Scene, profiles: Sequence[Profile], stops: Stops, roads: Roads) -> Json:
    """Each site's trips as flows on roads, which take far less room than their paths."""
    assert scene.city is not None
    trips = scene.city.trips
    runs: dict[str, list[Any]] = {"roads": [], "grades": [], "origins": [], "turnOffs": []}
    labels, drawn = [], []
    for profile in profiles:
        rows = profile.rows
        while True:
            flow = roads.flows(stops.trip[rows], scene.count[rows])
            if len(rows) <= 1 or np.count_nonzero(flow) <= _MOST_TRIP_ROADS // len(profiles):
                break
            rows = rows[::2]
        used = np.flatnonzero(flow)
        grades = graded(flow[used])
        runs["roads"].append(used)
        runs["grades"].append(grades.grade)
        runs["origins"].append(np.unique(trips.node[trips.start[stops.trip[rows]]]))
        runs["turnOffs"].append(np.unique(stops.turn_off[rows][stops.travel[rows] > 0]))
        labels.append(grades.labels)
        drawn.append(len(rows))
    return {name: pack_runs(run) for name, run in runs.items()} | {"labels": labels, "drawn": drawn}


_STYLES = ("page.css", "map.css", "media.css")
# They are joined into one module, in which each may use those before it.
_SCRIPTS = (
    *("data.js", "dom.js", "view.js", "lines.js", "marks.js", "legend.js", "gestures.js"),
    *("map.js", "chart.js", "table.js", "selection.js", "main.js"),
)


def write_page(path: Path, summary: Summary, scene: Scene) -> None:
    text = f"<!doctype html>\n{html_text(_page(summary, scene))}\n"
    with atomic_path(path) as draft:
        draft.write_bytes(text.encode(errors="replace"))


def _page(summary: Summary, scene: Scene) -> Element:
    has_map = scene.data.sites.xy is not None
    layers = make_layers(scene, tuple(summary["exclude"])) if has_map else None
    stops = scene.stops if summary["sites"] else None
    profiles = make_profiles(summary, scene, stops)
    payload = json.dumps(make_payload(scene, profiles, stops, layers), separators=(",", ":"))
    style, script = _joined(_STYLES), _joined(_SCRIPTS)
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{title(summary)}: {subtitle(summary)}"),
        tag("link", rel="icon", href="data:,"),  # or a browser asks the server for one
        tag("style", style),
    )
    plan = tag(
        "div",
        sections.map_figure(summary) if layers else None,
        sections.site_table(profiles) if profiles else None,
        class_="plan",
    )
    content = tag(
        "main",
        plan if len(plan) else None,
        sections.occupancy(scene, profiles) if stops else None,
        sections.customers(),
        sections.warnings(summary),
        sections.settings(summary, scene),
    )
    body = tag(
        "body",
        sections.header(summary),
        content,
        sections.footer(summary),
        # Without a "<", no id can close the element or open a comment in it.
        tag("script", payload.replace("<", r"\u003c"), type="application/json", id="data"),
        tag("script", script, type="module"),
    )
    return tag("html", head, body, lang="en")


def _joined(names: tuple[str, ...]) -> str:
    assets = files("mitlp_opt.results.report") / "assets"
    return "\n".join((assets / name).read_text("utf-8") for name in names)


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
