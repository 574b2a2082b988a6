"""The layers of a map on matplotlib axes. Sizes are in points."""

import math
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from mitlp_opt.arrays import Floats
from mitlp_opt.report.layers import COLOURS, DEMAND_COLOURS, FEW_CANDIDATES, GRADE_WIDTHS, Layers

_ROADS_A_PATH = 10_000  # Agg overflows on much longer paths
_DISC = 15.0
_MOST_NUMBERED = 999


def draw_map(
    axes: Axes, layers: Layers, site_xy: Floats, size: tuple[float, float]
) -> dict[str, Artist]:
    """Returns the entries of the key."""
    scale = float((size / np.ptp(layers.focus, axis=0)).min())  # points a metre
    view = layers.focus.mean(0) + np.outer([-0.5, 0.5], size) / scale
    axes.set(xlim=view[:, 0], ylim=view[:, 1], xticks=[], yticks=[], aspect="equal")
    axes.set_facecolor(COLOURS["ground"])
    axes.spines[:].set_color(COLOURS["road"])
    lines = _draw_roads(axes, layers, view, scale)
    few = layers.candidates if len(layers.candidates) <= FEW_CANDIDATES else layers.candidates[:0]
    rival_size = 7.5 if len(layers.rivals) <= 100 else 5
    marks: dict[str, tuple[Floats, str, float, dict[str, Any]]] = {
        "Trip that stays in place": (layers.stayers, "s", 3, {"mfc": DEMAND_COLOURS[3], "mew": 0}),
        "Candidate, not chosen": (site_xy[few], "o", 4, {"mec": COLOURS["candidate"], "mew": 0.9}),
        "Excluded site": (site_xy[layers.excluded], "x", 6, {"mec": COLOURS["ink"], "mew": 1.4}),
        "Rival": (layers.rivals, "^", rival_size, {"mfc": COLOURS["rival"], "mew": 0.5}),
        "Chosen site": (layers.sites, "o", 7, {"mfc": COLOURS["site"], "mew": 0.8}),
    }
    key: dict[str, Artist] = {
        label: _mark(axes, xy, marker, width, **style)
        for label, (xy, marker, width, style) in marks.items()
        if len(xy)
    }
    if _number_sites(axes, layers.sites, scale):
        badge = Line2D([], [], ls="", marker="+", ms=5, color=COLOURS["site"])
        key["Sites hidden under a mark"] = badge
    _draw_scale_bar(axes, view, scale)
    return dict(reversed(key.items())) | lines


def _draw_roads(axes: Axes, layers: Layers, view: Floats, scale: float) -> dict[str, Artist]:
    ends = layers.nodes[layers.ends]
    in_view = ((ends.max(1) >= view[0]) & (ends.min(1) <= view[1])).all(1)
    thickness = float(np.clip(0.25 * math.sqrt(layers.road_length * scale), 0.3, 1.6))
    styles = {0: ("Road", COLOURS["road"], 0.8)} if len(ends) else {}
    for grade, label in layers.demand.labels.items():
        name = f"{label} trip{'' if label == '1' else 's'} along it"
        styles[grade] = name, DEMAND_COLOURS[grade - 1], GRADE_WIDTHS[grade - 1]
    key: dict[str, Artist] = {}
    for grade, (name, colour, width) in styles.items():
        shown = ends[in_view & (layers.demand.grade == grade)]
        for first in range(0, len(shown), _ROADS_A_PATH):
            part = shown[first : first + _ROADS_A_PATH]
            path = Path(part.reshape(-1, 2), np.tile([Path.MOVETO, Path.LINETO], len(part)))
            line: dict[str, Any] = {"lw": width * thickness, "capstyle": "round", "snap": False}
            axes.add_artist(PathPatch(path, fill=False, edgecolor=colour, **line))
        key[name] = Line2D([], [], color=colour, linewidth=max(thickness, 0.9) * width)
    return key


def _mark(axes: Axes, xy: Floats, marker: str, size: float, **style: Any) -> Line2D:
    plain: dict[str, Any] = {"mfc": "white", "mec": "white", "zorder": 3}
    return axes.plot(*xy.T, linestyle="", marker=marker, markersize=size, **plain | style)[0]


def _number_sites(axes: Axes, sites: Floats, scale: float) -> int:
    """By rank, wherever a number would not cover a better site's. Returns how many are hidden."""
    numbered: list[int] = []
    for site, xy in enumerate(sites[:_MOST_NUMBERED]):
        if (np.hypot(*(sites[numbered] - xy).T) * scale >= _DISC).all():
            numbered.append(site)
    colour, hidden = COLOURS["site"], 0
    _mark(axes, sites[numbered], "o", _DISC, mfc=colour, mew=1)
    style: dict[str, Any] = {"ha": "center", "va": "center_baseline", "weight": "bold"}
    badge = {"boxstyle": "round,pad=0.15", "fc": "white", "ec": colour, "lw": 0.6}
    for site in numbered:
        (x, y), shift = sites[site], 0.45 * _DISC / scale
        axes.text(x, y, str(site + 1), size=7.5 if site < 99 else 5.5, color="white", **style)
        if beneath := int((np.hypot(*(sites - (x, y)).T) * scale < _DISC / 2).sum()) - 1:
            axes.text(x + shift, y - shift, f"+{beneath}", size=5, c=colour, bbox=badge, **style)
            hidden += beneath
    return hidden


def _draw_scale_bar(axes: Axes, view: Floats, scale: float) -> None:
    most = 110 / scale
    power = 10.0 ** math.floor(math.log10(most))
    metres = max(step * power for step in (1, 2, 5) if step == 1 or step * power <= most)
    x, y = view[0] + 14 / scale
    ink, tick = COLOURS["ink"], 4 / scale
    axes.plot(
        [x, x, x + metres, x + metres], [y + tick, y, y, y + tick], color=ink, lw=1.2, zorder=5
    )
    label = f"{metres / 1000:,g} km" if metres >= 1000 else f"{metres:g} m"
    backing = {"facecolor": COLOURS["ground"], "linewidth": 0, "pad": 1.5, "alpha": 0.85}
    axes.text(
        x + metres / 2, y + tick, label, ha="center", size=9, color=ink, bbox=backing, zorder=4
    )
