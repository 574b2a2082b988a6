"""The map as a picture, with its title and key. It uses no pyplot, and so no global state."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path as Outline
from matplotlib.patheffects import withStroke

from mitlp_opt.city.basemap import Outlines
from mitlp_opt.core.arrays import Counts, Floats, Mask, runs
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
    crowd_labels,
    hidden_unserved,
    kind_labels,
    load_radii,
    make_layers,
    site_kinds,
)
from mitlp_opt.results.notices import unchecked_sites
from mitlp_opt.results.scene import Scene
from mitlp_opt.results.verdict import caution, lead, left_out, verdict

_ROADS_A_PATH = 10_000  # Agg overflows on much longer paths
_DISC = 15.0
_MOST_NUMBERED = 999
_MOST_STREETS, _STREET_SIZE, _MOST_PLACES = 14, 7.0, 45
_MOST_JOINED = 300  # crowds; lines from more would hide the map
_SHAPES = {"new": "o", "existing": "s", "rival": "^", "closed": "s"}
_AROUND = (0, -11), (0, 11), (1, 0), (-1, 0), (0, -20), (0, 20)  # a side, and points upwards
_POINTS_A_PIXEL = 0.75
_ON_A_MARK: dict[str, Any] = {"ha": "center", "va": "center_baseline", "weight": "bold"}
_ON_A_MARK |= {"zorder": 3.5}
# Lengths are inches from the lower left corner.
_WIDTH, _HEIGHT, MARGIN, KEY_WIDTH = 12.0, 8.6, 0.35, 3.3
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
    layers = make_layers(summary, scene)
    notes += filter(None, [hidden_unserved(summary, layers)])
    notes.append(f"Made with mitlp-opt {summary.version}.")
    bottom = write_credit(figure, summary.description, notes)
    axes, size = map_axes(figure, top, bottom)
    key = _draw_map(axes, layers, summary, scene, size)
    _list_sites(
        figure, summary, _site_fills(summary, scene, layers), draw_key(figure, key, top), bottom
    )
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
    people = _draw_people(axes, layers, summary, scene)
    lines = draw_roads(axes, layers, view, scale)
    site_xy = scene.site_xy
    few = layers.candidates if layers.has_few_candidates else layers.candidates[:0]
    rival_size = 7.5 if len(layers.rivals) <= 100 else 5
    marks: dict[str, tuple[Floats, str, float, dict[str, Any]]] = {
        "Rival": (layers.rivals, "^", rival_size, {"mfc": COLOURS["rival"], "mew": 0.5}),
        "Excluded site": (site_xy[layers.excluded], "x", 6, {"mec": COLOURS["ink"], "mew": 1.4}),
        "Candidate, not chosen": (site_xy[few], "o", 4, {"mec": COLOURS["candidate"], "mew": 0.9}),
        "Trip that stays in place": (layers.stayers, "s", 3, {"mfc": DEMAND_COLOURS[3], "mew": 0}),
    }
    others = {
        label: mark(axes, xy, marker, width, zorder=2.8, **style)
        for label, (xy, marker, width, style) in marks.items()
        if len(xy)
    }
    sites, taken = _draw_sites(axes, layers, summary, _site_fills(summary, scene, layers), scale)
    write_names(axes, layers, view, scale, np.concatenate([taken, layers.unserved.xy[:50]]))
    draw_scale_bar(axes, view, scale)
    return sites | people | others | lines


def _site_fills(summary: Summary, scene: Scene, layers: Layers) -> list[str]:
    """Sites have their own colours where their people are drawn in them."""
    plain = {**COLOURS, "new": COLOURS["site"], "closed": "#ffffff"}
    has_catchments = bool(layers.views) and not scene.has_trips
    return [
        colour if has_catchments and kind in ("new", "existing") else plain[kind]
        for kind, colour in zip(site_kinds(summary), layers.colours, strict=True)
    ]


def _draw_people(axes: Axes, layers: Layers, summary: Summary, scene: Scene) -> dict[str, Artist]:
    """As circles or polygons. Trips are on the roads instead. Returns the entries of the key."""
    both, (served, left_out) = (layers.people, layers.unserved), crowd_labels(summary, scene)
    xy, radii = (
        np.concatenate([it.xy for it in both]),
        np.concatenate([*map(layers.crowd_radii, both)]),
    )
    is_left_out = np.arange(len(xy)) >= len(layers.people.xy)
    colours, kind = [DEMAND_COLOURS[2]], -1 * is_left_out
    if layers.views:
        colours, kind, served = (
            [*layers.colours],
            layers.views[0].kind,
            "People, in the colour of "
            + ("our strongest site" if summary.goal.has_rivals else "their site"),
        )
    fill = np.array([*colours, COLOURS["unserved"]])[kind]
    for colour in np.unique(fill[layers.areas.owner]).tolist():
        style = {"ec": "white", "lw": 0.2, "alpha": 1 if colour == COLOURS["unserved"] else 0.8}
        _draw_outlines(axes, layers.areas, fill[layers.areas.owner] == colour, fc=colour, **style)
    shown = np.setdiff1d(np.flatnonzero(is_left_out | (not scene.has_trips)), layers.areas.owner)
    shown = shown[np.lexsort((-radii[shown], is_left_out[shown]))]
    sites = np.concatenate([layers.sites, layers.existing])
    if layers.views and len(xy) <= _MOST_JOINED:
        joined = shown[(kind[shown] >= 0) & (kind[shown] < len(sites))]
        ends = np.stack([xy[joined], sites[kind[joined]]], axis=1)
        axes.add_collection(LineCollection([*ends], colors=fill[joined], lw=0.9, zorder=2), False)
    width, crossed = 2 * _POINTS_A_PIXEL * radii, shown[is_left_out[shown] & (radii[shown] > 3)]
    edge = COLOURS["ink"] + "70"
    _scatter(
        axes, xy, width, fill, shown, ec=edge, lw=np.minimum(0.4, width[shown] / 16), zorder=2.5
    )
    _scatter(axes, xy, 0.42 * width, np.full(len(xy), "w"), crossed, marker="x", lw=0.9, zorder=2.6)
    key = {served: colours[0]} if len(layers.people.xy) and not scene.has_trips else {}
    key |= {left_out: COLOURS["unserved"]} if is_left_out.any() else {}
    return {label: Line2D([], [], ls="", marker="o", ms=7, c=it) for label, it in key.items()}


def _draw_sites(
    axes: Axes, layers: Layers, summary: Summary, fills: Sequence[str], scale: float
) -> tuple[dict[str, Artist], Floats]:
    """Each has its mark wherever that would not cover a better site's. Returns the entries of the
    key, and where those marks are."""
    xy, ink = np.concatenate([layers.sites, layers.existing]), COLOURS["ink"]
    kinds, marks = (
        np.array(it[: len(xy)], str) for it in (site_kinds(summary), words.site_marks(summary))
    )
    is_sized = marks == ""
    marked, hidden = _write_marks(axes, xy, marks.tolist(), fills, scale)
    width, fill = np.full(len(xy), 7.0), np.array(fills[: len(xy)], str)
    load = load_radii(summary)[: len(layers.existing)]
    width[is_sized], width[marked] = np.where(load > 0, 2 * _POINTS_A_PIXEL * load, 3), _DISC - 1
    fill[is_sized] = np.where(load > 0, fill[is_sized], "#ffffff")
    key: dict[str, Artist] = {}
    for kind in dict.fromkeys(kinds.tolist()):
        of, shape = np.flatnonzero(kinds == kind), _SHAPES[kind]
        for group, line in ((np.setdiff1d(of, marked), 0.3), (np.intersect1d(of, marked), 1.1)):
            _scatter(
                axes, xy, width, fill, group, marker=shape, ec=ink, lw=line, zorder=2.8 + line / 5
            )
        sized = ", sized by its load; hollow if idle" if is_sized[of[0]] else ""
        label, own = kind_labels(summary)[kind] + sized, {fills[it] for it in of.tolist()}
        colour = own.pop() if len(own) == 1 else "white"
        key[label] = Line2D([], [], ls="", marker=shape, ms=7, mfc=colour, mec=ink)
        if kind == "closed":
            key[label] = Line2D([], [], ls="", marker="x", ms=7, mec=COLOURS["closed"], mew=2)
            mark(axes, xy[of], "x", 1.5 * _DISC, mec=COLOURS["closed"], mew=2, zorder=2.8)
    for old, new in layers.moves:
        arrow = {"arrowstyle": "-|>", "color": ink, "shrinkA": 8, "shrinkB": 8}
        axes.annotate("", tuple(xy[new]), tuple(xy[old]), arrowprops=arrow, zorder=2.9)
        key["Moves"] = Line2D([], [], ls="", marker=r"$\rightarrow$", ms=10, c=ink)
    if hidden:
        key["Sites hidden under a mark"] = Line2D([], [], ls="", marker="+", ms=5, c=ink)
    return key, xy[marked]


def number_sites(axes: Axes, sites: Floats, scale: float) -> None:
    ranks, colour = [*map(str, range(1, len(sites) + 1))], COLOURS["site"]
    marked, _ = _write_marks(axes, sites, ranks, [colour] * len(sites), scale)
    mark(axes, sites[marked], "o", _DISC, mfc=colour, mew=1)


def _write_marks(
    axes: Axes, xy: Floats, marks: Sequence[str], fills: Sequence[str], scale: float
) -> tuple[list[int], int]:
    """Wherever one would not cover a better site's. Returns those sites, and how many they hide."""
    listed, marked, hidden, ink = (
        np.flatnonzero(np.array(marks, str) != ""),
        list[int](),
        0,
        COLOURS["ink"],
    )
    for site in listed[:_MOST_NUMBERED].tolist():
        if (np.hypot(*(xy[marked] - xy[site]).T) * scale >= _DISC).all():
            marked.append(site)
    badge = {"boxstyle": "round,pad=0.15", "fc": "white", "ec": ink, "lw": 0.6}
    for site in marked:
        (x, y), shift, size = xy[site], 0.45 * _DISC / scale, 7.5 if len(marks[site]) < 3 else 5.5
        axes.text(x, y, marks[site], size=size, c=_ink_on(fills[site]), **_ON_A_MARK)
        if beneath := int((np.hypot(*(xy[listed] - (x, y)).T) * scale < _DISC / 2).sum()) - 1:
            axes.text(x + shift, y - shift, f"+{beneath}", size=5, c=ink, bbox=badge, **_ON_A_MARK)
            hidden += beneath
    return marked, hidden


def _scatter(axes: Axes, xy: Floats, width: Floats, fill: Any, rows: Counts, **style: Any) -> None:
    axes.scatter(xy[rows, 0], xy[rows, 1], width[rows] ** 2, fill[rows].tolist(), **style)


def _ink_on(colour: str) -> str:
    red, green, _ = to_rgb(colour)
    return COLOURS["ink"] if 255 * (red + 2 * green) > 430 else "white"


def write_names(axes: Axes, layers: Layers, view: Floats, scale: float, taken: Floats) -> None:
    """Places, and then main streets, where a name covers no other and no point that is `taken`."""
    style: dict[str, Any] = {"ha": "center", "va": "center", "rotation_mode": "anchor"}
    style |= {"parse_math": False, "usetex": False, "clip_on": True, "zorder": 3.2}
    style["path_effects"] = [withStroke(linewidth=2, foreground=COLOURS["ground"] + "d0")]

    def write(name: str, xy: Floats, size: float, degrees: float = 0, **more: Any) -> bool:
        nonlocal taken
        along = np.linspace(-0.29, 0.29, len(name)) * len(name) * size / scale
        letters = xy + np.outer(along, (np.cos(np.radians(degrees)), np.sin(np.radians(degrees))))
        is_clear = (np.linalg.norm(letters[:, None] - taken, axis=2) * scale > 0.7 * _DISC).all()
        # The foot of the map is the scale bar's.
        is_inside = ((letters > view[0] + (0, 32 / scale)) & (letters < view[1] - 5 / scale)).all()
        if fits := bool(is_clear and is_inside and drawable(name, "normal") == name):
            axes.text(xy[0], xy[1], name, size=size, rotation=degrees, **style, **more)
            taken = np.concatenate([taken, letters])
        return fits

    def in_view(xy: Floats) -> list[int]:
        return list(np.flatnonzero(((xy > view[0]) & (xy < view[1])).all(1)).tolist())

    written, named, places, streets = 0, set[int](), layers.places, layers.streets
    for place in in_view(places.xy)[: 10 * _MOST_PLACES] if places else ():
        assert places is not None
        name = words.clipped(places.names[place], 32)
        size, weight = (9, "bold") if places.is_town[place] else (7.5, "normal")
        shifts = (
            np.array(_AROUND[: 6 if places.is_town[place] else 4])
            * (12 + 0.3 * len(name) * size, 1)
            / scale
        )
        written += written < _MOST_PLACES and any(
            write(name, places.xy[place] + it, size, c=COLOURS["ink"], weight=weight)
            for it in shifts
        )
    for place in in_view(streets.xy) if streets else ():
        assert streets is not None
        if (street := int(streets.street[place])) in named or len(named) + written >= _MOST_STREETS:
            continue
        name, degrees = words.clipped(streets.names[street], 32), streets.degrees[place]
        if write(name, streets.xy[place], _STREET_SIZE, degrees, c=COLOURS["street"]):
            named.add(street)


def draw_roads(axes: Axes, layers: Layers, view: Floats, scale: float) -> dict[str, Artist]:
    ends = layers.nodes[layers.ends]
    in_view = ((ends.max(1) >= view[0]) & (ends.min(1) <= view[1])).all(1)
    # They are as wide as lets them cover a like share of any map.
    length = float(np.hypot(*(ends[in_view, 0] - ends[in_view, 1]).T).sum()) or 1.0
    thickness = float(np.clip(0.08 * np.ptp(view, axis=0).prod() * scale / length, 0.25, 1.1))
    road = COLOURS["ink"] + "60" if len(layers.areas.owner) else COLOURS["road"]
    styles = {0: ("Road", road, 1.0)} if len(ends) else {}
    for grade, label in layers.demand.labels.items():
        name = f"{label} trip{'' if label == '1' else 's'} along it"
        styles[grade] = name, DEMAND_COLOURS[grade - 1], GRADE_WIDTHS[grade - 1]
    key = _draw_water(axes, layers.water)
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


def _draw_water(axes: Axes, water: Outlines) -> dict[str, Artist]:
    styles = (COLOURS["water"], 0.4), (COLOURS["ground"], 0.4), ("none", 1.3), ("none", 0.55)
    for kind, (fill, width) in enumerate(styles):
        _draw_outlines(axes, water, water.owner == kind, fc=fill, ec=COLOURS["river"], lw=width)
    return {"Water": Line2D([], [], color=COLOURS["river"], lw=2)} if len(water.owner) else {}


def _draw_outlines(axes: Axes, outlines: Outlines, chosen: Mask, **style: Any) -> None:
    if len(lines := np.flatnonzero(chosen)):
        points = runs(outlines.start[lines], np.diff(outlines.start)[lines])
        codes = np.where(np.isin(points, outlines.start), Outline.MOVETO, Outline.LINETO)
        axes.add_artist(PathPatch(Outline(outlines.xy[points], codes), **style))


def mark(axes: Axes, xy: Floats, marker: str, size: float, **style: Any) -> Line2D:
    plain: dict[str, Any] = {"mfc": "white", "mec": "white", "zorder": 3}
    return axes.plot(*xy.T, linestyle="", marker=marker, markersize=size, **plain | style)[0]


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


def _list_sites(
    figure: Figure, summary: Summary, fills: Sequence[str], top: float, bottom: float
) -> None:
    """Those that have a mark on the map."""
    rows = summary.sites + summary.existing + summary.closed
    kinds, marks = site_kinds(summary), words.site_marks(summary)
    listed, room = [at for at, it in enumerate(marks) if it], int((top - bottom) / LINE) - 2
    if not listed:
        return
    shown = listed if len(listed) <= room else listed[: room - 1]
    other = "bays" if "bays" in rows[0] else "served_before"
    has_other = any(rows[at].get(other) is not None for at in shown)
    has_other &= other == "bays" or not summary.is_assessment
    lines = [("#", "Site", ("Bays" if other == "bays" else "Today") * has_other, "Served")]
    for at in shown:
        site, none = rows[at], "closes" if kinds[at] == "closed" else "nobody"
        beside = quantity(site[other]) if has_other and site.get(other) is not None else ""
        served = quantity(site["served"]) if site["served"] else none
        lines.append((marks[at], words.site_name(site, 32 if has_other else 39), beside, served))
    if len(shown) < len(listed):
        lines.append(("", f"and {len(listed) - len(shown):,} more", "", ""))
    for line, (place, name, beside, served) in enumerate(lines):
        y, weight = top - (line + 2) * LINE, "normal" if line else "bold"
        badge: dict[str, Any] = {}
        if line and place:
            fill, shape = fills[shown[line - 1]], "round" if place.isdigit() else "square"
            box = {"boxstyle": f"{shape},pad=0.2", "fc": fill, "lw": 0}
            badge = {"bbox": box, "color": _ink_on(fill)}
        write_text(figure, KEY_LEFT + 0.08, y, place, 7.5, weight="bold", ha="center", **badge)
        write_text(figure, KEY_LEFT + 0.26, y, name, 8.5, weight=weight)
        write_text(figure, KEY_LEFT + KEY_WIDTH - 0.56, y, beside, 8.5, weight=weight, ha="right")
        write_text(figure, KEY_LEFT + KEY_WIDTH, y, served, 8.5, weight=weight, ha="right")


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
