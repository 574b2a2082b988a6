"""The map as a picture, with its title and key. It uses no pyplot, and so no global state."""

import math
import textwrap
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path as Outline
from matplotlib.patheffects import withStroke

from mitlp_opt.core.arrays import Floats
from mitlp_opt.core.figures import quantity
from mitlp_opt.core.names import counted
from mitlp_opt.results import words
from mitlp_opt.results.facts import Summary
from mitlp_opt.results.figures import plan_figures
from mitlp_opt.results.formats import places_customers
from mitlp_opt.results.layers import (
    COLOURS,
    DEMAND_COLOURS,
    GRADE_WIDTHS,
    Layers,
    load_radii,
    make_layers,
    unserved_label,
)
from mitlp_opt.results.notices import unchecked_sites
from mitlp_opt.results.scene import Scene
from mitlp_opt.results.verdict import caution, lead, left_out, verdict

_ROADS_A_PATH = 10_000  # Agg overflows on much longer paths
_DISC = 15.0
_MOST_NUMBERED = 999
_MOST_STREETS, _STREET_SIZE = 14, 7.0
_POINTS_A_PIXEL = 0.75
# Lengths are inches from the lower left corner.
_WIDTH, _HEIGHT, MARGIN, KEY_WIDTH = 12.0, 8.6, 0.35, 2.75
KEY_LEFT = _WIDTH - MARGIN - KEY_WIDTH
LINE, _CREDIT_LINE = 0.2, 0.15
GREY = "#56626e"
_ALARM = "#a12416"


def make_figure(summary: Summary, scene: Scene) -> Figure:
    figure, top = titled_figure(words.title(summary, 50))
    top = _write_findings(figure, summary, top)
    notes = [it.shared for it in unchecked_sites(scene.data) if summary.sites]
    if places_customers(scene.data) and (least := summary.least_people) > 1:
        notes.append(f"People and trips are drawn only where there are {least} or more people.")
    notes.append(f"Made with mitlp-opt {summary.version}.")
    bottom = write_credit(figure, summary.description, notes)
    axes, size = map_axes(figure, top, bottom)
    key = _draw_map(axes, make_layers(summary, scene), summary, scene, size)
    _list_sites(figure, summary, draw_key(figure, key, top), bottom)
    return figure


def titled_figure(title: str) -> tuple[Figure, float]:
    """With where the title ends."""
    figure = Figure((_WIDTH, _HEIGHT), facecolor="white")
    figure.set_layout_engine("none")
    write_text(figure, MARGIN, _HEIGHT - 0.52, title, 18, weight="bold", most=75)
    return figure, _HEIGHT - 0.56


def write_credit(figure: Figure, description: str, notes: list[str]) -> float:
    """At the foot. Returns where it begins."""
    lines = textwrap.wrap(description, 170, max_lines=12, placeholder=" ...") + notes
    for line, text in enumerate(reversed(lines)):
        write_text(figure, MARGIN, 0.2 + line * _CREDIT_LINE, text, 8, color=GREY)
    return 0.25 + len(lines) * _CREDIT_LINE


def map_axes(figure: Figure, top: float, bottom: float) -> tuple[Axes, tuple[float, float]]:
    """With their size in points."""
    width, height = KEY_LEFT - 0.25 - MARGIN, top - bottom
    axes = figure.add_axes((MARGIN / _WIDTH, bottom / _HEIGHT, width / _WIDTH, height / _HEIGHT))
    axes.set_facecolor(COLOURS["ground"])
    axes.spines[:].set_color(COLOURS["road"])
    return axes, (72 * width, 72 * height)


def look_at(axes: Axes, box: Floats, size: tuple[float, float]) -> tuple[Floats, float]:
    """Returns the box that is then in view, and the scale in points a metre."""
    scale = float((size / np.ptp(box, axis=0)).min())
    view = box.mean(0) + np.outer([-0.5, 0.5], size) / scale
    axes.set(xlim=view[:, 0], ylim=view[:, 1], xticks=[], yticks=[], aspect="equal")
    return view, scale


def _write_findings(figure: Figure, summary: Summary, y: float) -> float:
    """Returns where they end."""
    lines = [
        (text, 11.5, "bold", colour)
        for sentence, colour in ((caution(summary), _ALARM), (lead(summary), COLOURS["ink"]))
        for text in textwrap.wrap(sentence or "", 112)
    ]
    served = words.subtitle(summary)
    lines += [(text, 11.5, "normal", COLOURS["ink"]) for text in textwrap.wrap(served, 128)]
    for sentence in (left_out(summary), _standing(summary)):
        lines += [(text, 10.5, "normal", GREY) for text in textwrap.wrap(sentence or "", 145)]
    for text, size, weight, colour in lines:
        y -= 0.24
        write_text(figure, MARGIN, y, text, size, weight, color=colour)
    return y - 0.16


def _draw_map(
    axes: Axes, layers: Layers, summary: Summary, scene: Scene, size: tuple[float, float]
) -> dict[str, Artist]:
    """Returns the entries of the key."""
    view, scale = look_at(axes, layers.focus, size)
    lines = draw_roads(axes, layers, view, scale)
    name_streets(axes, layers, view, scale)
    sized = _draw_people_and_existing(axes, layers, summary, scene)
    site_xy, chosen = scene.site_xy, "New site" if summary.existing else "Chosen site"
    few = layers.candidates if layers.has_few_candidates else layers.candidates[:0]
    rival_size = 7.5 if len(layers.rivals) <= 100 else 5
    marks: dict[str, tuple[Floats, str, float, dict[str, Any]]] = {
        "Trip that stays in place": (layers.stayers, "s", 3, {"mfc": DEMAND_COLOURS[3], "mew": 0}),
        "Candidate, not chosen": (site_xy[few], "o", 4, {"mec": COLOURS["candidate"], "mew": 0.9}),
        "Excluded site": (site_xy[layers.excluded], "x", 6, {"mec": COLOURS["ink"], "mew": 1.4}),
        "Rival": (layers.rivals, "^", rival_size, {"mfc": COLOURS["rival"], "mew": 0.5}),
        chosen: (layers.sites, "o", 7, {"mfc": COLOURS["site"], "mew": 0.8}),
    }
    key: dict[str, Artist] = {
        label: mark(axes, xy, marker, width, **style)
        for label, (xy, marker, width, style) in marks.items()
        if len(xy)
    }
    if number_sites(axes, layers.sites, scale):
        badge = Line2D([], [], ls="", marker="+", ms=5, color=COLOURS["site"])
        key["Sites hidden under a mark"] = badge
    draw_scale_bar(axes, view, scale)
    return dict(reversed(key.items())) | sized | lines


def _draw_people_and_existing(
    axes: Axes, layers: Layers, summary: Summary, scene: Scene
) -> dict[str, Artist]:
    """Marks whose size is a number of people. Returns their entries of the key."""
    load, green = load_radii(summary)[: len(layers.existing)], COLOURS["existing"]
    is_idle = load == 0
    people, unserved = layers.people, layers.unserved
    served = "People" if summary.objective is None else "People served"
    kinds = {
        served: (people.xy, layers.crowd_radii(people), "o", DEMAND_COLOURS[3] + "77", "white"),
        unserved_label(scene): (
            *(unserved.xy, layers.crowd_radii(unserved)),
            *("o", COLOURS["unserved"] + "55", COLOURS["unserved"]),
        ),
        "Existing, serves nobody": (
            layers.existing[is_idle],
            load[is_idle] + 2,
            "s",
            "white",
            green,
        ),
        "Existing, sized by its load": (
            layers.existing[~is_idle],
            load[~is_idle],
            "s",
            green,
            "white",
        ),
    }
    key: dict[str, Artist] = {}
    for label, (xy, radius, marker, fill, edge) in kinds.items():
        if len(xy):
            order = 2.7 if xy is unserved.xy else 2.5
            area = (2 * _POINTS_A_PIXEL * radius) ** 2
            axes.scatter(
                xy[:, 0], xy[:, 1], area, marker=marker, fc=fill, ec=edge, lw=0.5, zorder=order
            )
            key[label] = Line2D([], [], ls="", marker=marker, ms=7, mfc=fill, mec=edge, mew=0.5)
    return dict(reversed(key.items()))


def name_streets(axes: Axes, layers: Layers, view: Floats, scale: float) -> None:
    """The main ones in view, each once, where the name covers no other and no chosen site."""
    if (streets := layers.streets) is None:
        return
    taken, named = layers.sites, set[int]()
    style: dict[str, Any] = {"ha": "center", "va": "center", "rotation_mode": "anchor"}
    style |= {"parse_math": False, "usetex": False, "clip_on": True, "zorder": 2.2}
    halo = [withStroke(linewidth=2.5, foreground=COLOURS["ground"])]
    for place in np.flatnonzero(((streets.xy > view[0]) & (streets.xy < view[1])).all(1)):
        street, degrees = int(streets.street[place]), streets.degrees[place]
        name = words.clipped(streets.names[street], 32)
        if street in named:
            continue
        along = np.linspace(-0.3, 0.3, len(name)) * len(name) * _STREET_SIZE / scale
        direction = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        letters = streets.xy[place] + np.outer(along, direction)
        is_clear = (np.linalg.norm(letters[:, None] - taken, axis=2) * scale > _DISC).all()
        # The foot of the map is the scale bar's.
        is_inside = ((letters > view[0] + (0, 32 / scale)) & (letters < view[1])).all()
        if is_clear and is_inside and drawable(name, "normal") == name:
            x, y = streets.xy[place]
            text = axes.text(x, y, name, size=_STREET_SIZE, c=COLOURS["street"], **style)
            text.set(rotation=degrees, path_effects=halo)
            taken = np.concatenate([taken, letters])
            named.add(street)
            if len(named) == _MOST_STREETS:
                return


def draw_roads(axes: Axes, layers: Layers, view: Floats, scale: float) -> dict[str, Artist]:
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
            path = Outline(
                part.reshape(-1, 2), np.tile([Outline.MOVETO, Outline.LINETO], len(part))
            )
            line: dict[str, Any] = {"lw": width * thickness, "capstyle": "round", "snap": False}
            axes.add_artist(PathPatch(path, fill=False, edgecolor=colour, **line))
        key[name] = Line2D([], [], color=colour, linewidth=max(thickness, 0.9) * width)
    return key


def mark(axes: Axes, xy: Floats, marker: str, size: float, **style: Any) -> Line2D:
    plain: dict[str, Any] = {"mfc": "white", "mec": "white", "zorder": 3}
    return axes.plot(*xy.T, linestyle="", marker=marker, markersize=size, **plain | style)[0]


def number_sites(axes: Axes, sites: Floats, scale: float) -> int:
    """By rank, wherever a number would not cover a better site's. Returns how many are hidden."""
    numbered: list[int] = []
    for site, xy in enumerate(sites[:_MOST_NUMBERED]):
        if (np.hypot(*(sites[numbered] - xy).T) * scale >= _DISC).all():
            numbered.append(site)
    colour, hidden = COLOURS["site"], 0
    mark(axes, sites[numbered], "o", _DISC, mfc=colour, mew=1)
    style: dict[str, Any] = {"ha": "center", "va": "center_baseline", "weight": "bold"}
    badge = {"boxstyle": "round,pad=0.15", "fc": "white", "ec": colour, "lw": 0.6}
    for site in numbered:
        (x, y), shift = sites[site], 0.45 * _DISC / scale
        axes.text(x, y, str(site + 1), size=7.5 if site < 99 else 5.5, color="white", **style)
        if beneath := int((np.hypot(*(sites - (x, y)).T) * scale < _DISC / 2).sum()) - 1:
            axes.text(x + shift, y - shift, f"+{beneath}", size=5, c=colour, bbox=badge, **style)
            hidden += beneath
    return hidden


def draw_scale_bar(axes: Axes, view: Floats, scale: float) -> None:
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


def _standing(summary: Summary) -> str:
    text = verdict(summary).headline
    if limits := words.constraints(summary):
        text += f" ({limits})"
    # There is room for one, and the lead has given those before it.
    for figure in [it for it in plan_figures(summary) if it.label and it.text_before][-1:]:
        both = f"{figure.text_before} today, {figure.text} with the plan"
        text += f". {figure.label}{figure.case}: {both}"
    if summary.objective is not None and summary.is_bare_score:
        text += "".join(f". {it.label} {it.text}" for it in summary.goal.figures(summary.achieved))
    warnings = len(summary.warnings)
    more = f". The HTML report lists {counted(warnings, 'warning')}" if warnings else ""
    return f"{text}{more}."


def draw_key(figure: Figure, key: dict[str, Artist], top: float) -> float:
    """Returns where it ends."""
    legend = figure.legend(
        key.values(),
        key.keys(),
        loc="upper left",
        bbox_to_anchor=(KEY_LEFT / _WIDTH, top / _HEIGHT),
        frameon=False,
        fontsize=9,
        labelcolor=COLOURS["ink"],
        labelspacing=0.6,
        borderpad=0,
        borderaxespad=0,
    )
    return top - len(legend.get_texts()) * LINE


def _list_sites(figure: Figure, summary: Summary, top: float, bottom: float) -> None:
    sites, room = summary.sites, int((top - bottom) / LINE) - 2
    if not sites:
        return
    shown = sites if len(sites) <= room else sites[: room - 1]
    has_bays = "bays" in sites[0]
    lines = [("#", "Site", "Bays" * has_bays, "Served")]
    for rank, site in enumerate(shown, 1):
        bays = f"{site['bays']:,}" if site.get("bays") is not None else ""
        served = quantity(site["served"]) if site["served"] else "nobody"
        lines.append((str(rank), words.site_name(site), bays, served))
    if len(shown) < len(sites):
        lines.append(("", f"and {len(sites) - len(shown):,} more", "", ""))
    for line, (place, name, bays, served) in enumerate(lines):
        y, weight = top - (line + 2) * LINE, "normal" if line else "bold"
        write_text(figure, KEY_LEFT + 0.22, y, place, 9, weight=weight, ha="right")
        write_text(figure, KEY_LEFT + 0.36, y, name, 9, weight=weight, most=17 if has_bays else 24)
        write_text(figure, KEY_LEFT + KEY_WIDTH - 0.6, y, bays, 9, weight=weight, ha="right")
        write_text(figure, KEY_LEFT + KEY_WIDTH, y, served, 9, weight=weight, ha="right")


def write_text(
    figure: Figure,
    x: float,
    y: float,
    text: str,
    size: float,
    weight: str = "normal",
    most: int = 400,
    **style: Any,
) -> None:
    """Users' words, letter for letter: never as a formula."""
    text = words.clipped(drawable(text, weight), most)
    plain: dict[str, Any] = {"color": COLOURS["ink"], "parse_math": False, "usetex": False}
    figure.text(x / _WIDTH, y / _HEIGHT, text, size=size, weight=weight, **plain | style)


def drawable(text: str, weight: str) -> str:
    """A letter that the fonts lack is given as its code, where matplotlib would print a warning."""
    families = FontProperties().get_family()
    fonts = [get_font(findfont(FontProperties(family=[name], weight=weight))) for name in families]
    return "".join(
        letter
        if letter.isprintable() and any(font.get_char_index(ord(letter)) for font in fonts)
        else ascii(letter)[1:-1]
        for letter in text
    )
