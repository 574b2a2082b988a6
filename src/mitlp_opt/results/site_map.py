"""A picture of sites of several kinds on the roads. It shows no demand, and so no person."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mitlp_opt.city.city import City
from mitlp_opt.core.arrays import Floats
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.results import picture
from mitlp_opt.results.layers import COLOURS, road_layers
from mitlp_opt.results.picture import GREY, KEY_LEFT, KEY_WIDTH, LINE, MARGIN, write_text
from mitlp_opt.version import __version__

# Each kind has a shape as well as a colour, for readers who cannot tell the colours apart.
_STYLES = {
    "opened": ("o", "#0b7a6b"),
    "closed": ("X", "#b0176b"),
    "moved": ("D", "#d1410c"),
    "resized": ("s", "#1f5fa8"),
    "kept": ("h", "#7b8794"),
    "firm": ("o", "#0b7a6b"),
    "likely": ("s", "#b87700"),
    "weak": ("v", "#b0176b"),
}
_MOST_NUMBERED = 60
_NUMBER_SPACING = 13.0  # points
_LEAST_SPAN = 1000.0  # metres


class Mark(NamedTuple):
    kind: str
    name: str
    note: str
    xy: Floats
    origin: Floats  # where an arrow comes from, if that is elsewhere


def draw_sites(
    title: str, lines: Sequence[str], marks: Sequence[Mark], data: InstanceData | None, credit: str
) -> Figure:
    """The first of `lines` is the finding. `data` gives the roads, on the plane of the marks."""
    figure, top = picture.titled_figure(title)
    for at, line in enumerate(lines):
        size, width, colour = (11.5, 130, COLOURS["ink"]) if at == 0 else (10, 150, GREY)
        for text in textwrap.wrap(line, width, max_lines=3, placeholder=" ..."):
            top -= 0.24
            write_text(figure, MARGIN, top, text, size, color=colour)
    top -= 0.16
    bottom = picture.write_credit(figure, credit, [f"Made with mitlp-opt {__version__}."])
    axes, size_in_points = picture.map_axes(figure, top, bottom)
    marks = [mark for mark in marks if np.isfinite(mark.xy).all()]
    xy = np.array([mark.xy for mark in marks])
    view, scale = picture.look_at(axes, _box_round(marks), size_in_points)
    roads: dict[str, Artist] = {}
    if data is not None and isinstance(data.content, City):
        layers = road_layers(data.content, xy)
        roads = picture.draw_roads(axes, layers, view, scale)
        picture.write_names(axes, layers, view, scale, xy)
    key = _draw_marks(axes, marks, scale)
    picture.draw_scale_bar(axes, view, scale)
    _list_marks(figure, marks, picture.draw_key(figure, key | roads, top), bottom)
    return figure


def _box_round(marks: Sequence[Mark]) -> Floats:
    points = np.array([place for mark in marks for place in (mark.xy, mark.origin)])
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    return np.asarray((low + high) / 2 + np.outer([-0.6, 0.6], (high - low).clip(_LEAST_SPAN)))


def _draw_marks(axes: Axes, marks: Sequence[Mark], scale: float) -> dict[str, Artist]:
    """Returns the entries of the key."""
    key: dict[str, Artist] = {}
    for rank, (kind, (shape, colour)) in enumerate(_STYLES.items()):
        if places := [mark.xy for mark in marks if mark.kind == kind]:
            style = {"mfc": colour, "mew": 0.7, "zorder": 4 - rank / 10}
            label = f"{kind.capitalize()} ({len(places):,})"
            key[label] = picture.mark(axes, np.array(places), shape, 10, **style)
    if moves := [mark for mark in marks if np.hypot(*(mark.xy - mark.origin)) > 0]:
        colour, origins = _STYLES["moved"][1], np.array([mark.origin for mark in moves])
        key["Where it was"] = picture.mark(axes, origins, "D", 6, mec=colour, mew=1.2)
        arrow = {"arrowstyle": "-|>", "color": colour, "shrinkA": 4, "shrinkB": 6}
        for mark in moves:
            axes.annotate("", tuple(mark.xy), tuple(mark.origin), arrowprops=arrow, zorder=3)
    taken = np.empty((0, 2))
    for number, mark in enumerate(marks[:_MOST_NUMBERED], 1):
        if (np.hypot(*(taken - mark.xy).T) * scale >= _NUMBER_SPACING).all():
            taken, (x, y) = np.vstack([taken, mark.xy]), mark.xy + 6 / scale
            axes.text(x, y, str(number), size=8, weight="bold", c=COLOURS["ink"], zorder=5)
    return key


def _list_marks(figure: Figure, marks: Sequence[Mark], top: float, bottom: float) -> None:
    room = int((top - bottom) / LINE) - 1
    shown = marks if len(marks) <= room else marks[: room - 1]
    for number, mark in enumerate(shown, 1):
        y, note = top - (number + 1) * LINE, mark.note or mark.kind
        write_text(figure, KEY_LEFT + 0.22, y, str(number), 9, ha="right")
        write_text(figure, KEY_LEFT + 0.36, y, mark.name, 9, most=max(10, 38 - len(note)))
        write_text(
            figure, KEY_LEFT + KEY_WIDTH, y, note, 9, ha="right", color=_STYLES[mark.kind][1]
        )
    if more := len(marks) - len(shown):
        write_text(figure, KEY_LEFT + 0.36, top - (room + 1) * LINE, f"and {more:,} more", 9)
