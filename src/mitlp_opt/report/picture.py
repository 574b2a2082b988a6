"""The map as a picture, with its title and key. It uses no pyplot, and so no global state."""

import textwrap
from pathlib import Path
from typing import Any

from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font

from mitlp_opt.io.atomic import atomic_path
from mitlp_opt.io.names import counted
from mitlp_opt.report import words
from mitlp_opt.report.layers import COLOURS, make_layers
from mitlp_opt.report.picture_map import draw_map
from mitlp_opt.report.scene import Scene, Summary

# Lengths are inches from the lower left corner.
_WIDTH, _HEIGHT, _MARGIN, _KEY_WIDTH = 12.0, 8.6, 0.35, 2.6
_KEY_LEFT, _TOP = _WIDTH - _MARGIN - _KEY_WIDTH, _HEIGHT - 1.2
_LINE, _CREDIT_LINE = 0.2, 0.15
_DPI = 150
_GREY = "#56626e"


def write_picture(path: Path, summary: Summary, scene: Scene) -> None:
    figure = make_figure(summary, scene)
    with atomic_path(path) as draft:
        figure.savefig(draft, format="png", dpi=_DPI, facecolor="white")


def make_figure(summary: Summary, scene: Scene) -> Figure:
    figure = Figure((_WIDTH, _HEIGHT), facecolor="white")
    figure.set_layout_engine("none")
    _write(figure, _MARGIN, _HEIGHT - 0.52, words.title(summary, 50), 18, weight="bold")
    _write(figure, _MARGIN, _HEIGHT - 0.8, words.subtitle(summary), 11.5)
    _write(figure, _MARGIN, _HEIGHT - 1.04, _standing(summary), 10.5, color=_GREY)
    credit = textwrap.wrap(summary["description"], 170, max_lines=12, placeholder=" ...")
    credit.append(f"Made with mitlp-opt {summary['version']}.")
    for line, text in enumerate(reversed(credit)):
        _write(figure, _MARGIN, 0.2 + line * _CREDIT_LINE, text, 8, color=_GREY)

    bottom = 0.25 + len(credit) * _CREDIT_LINE
    width, height = _KEY_LEFT - 0.25 - _MARGIN, _TOP - bottom
    axes = figure.add_axes((_MARGIN / _WIDTH, bottom / _HEIGHT, width / _WIDTH, height / _HEIGHT))
    layers = make_layers(scene, tuple(summary["exclude"]))
    assert scene.data.sites.xy is not None
    key = draw_map(axes, layers, scene.data.sites.xy, (72 * width, 72 * height))
    _list_sites(figure, summary, _draw_key(figure, key), bottom)
    return figure


def _standing(summary: Summary) -> str:
    text = words.verdict(summary).headline
    if limits := words.constraints(summary):
        text += f" ({limits})"
    if summary["objective"] is not None:
        text += f". Score {words.number(summary['objective'])}"
    warnings = len(set(summary["warnings"]) - {summary["reason"]})
    more = f". The HTML report lists {counted(warnings, 'warning')}" if warnings else ""
    return f"{text}{more}."


def _draw_key(figure: Figure, key: dict[str, Artist]) -> float:
    """Returns where it ends."""
    legend = figure.legend(
        key.values(),
        key.keys(),
        loc="upper left",
        bbox_to_anchor=(_KEY_LEFT / _WIDTH, _TOP / _HEIGHT),
        frameon=False,
        fontsize=9,
        labelcolor=COLOURS["ink"],
        labelspacing=0.6,
        borderpad=0,
        borderaxespad=0,
    )
    return _TOP - len(legend.get_texts()) * _LINE


def _list_sites(figure: Figure, summary: Summary, top: float, bottom: float) -> None:
    sites, room = summary["sites"], int((top - bottom) / _LINE) - 2
    if not sites:
        return
    shown = sites if len(sites) <= room else sites[: room - 1]
    lines = [("#", "Site", "Served")]
    lines += [(str(rank), each["id"], f"{each['served']:,}") for rank, each in enumerate(shown, 1)]
    if len(shown) < len(sites):
        lines.append(("", f"and {len(sites) - len(shown):,} more", ""))
    for line, (rank, name, served) in enumerate(lines):
        y, weight = top - (line + 2) * _LINE, "normal" if line else "bold"
        _write(figure, _KEY_LEFT + 0.22, y, rank, 9, weight=weight, ha="right")
        _write(figure, _KEY_LEFT + 0.36, y, name, 9, weight=weight, most=20)
        _write(figure, _KEY_LEFT + _KEY_WIDTH, y, served, 9, weight=weight, ha="right")


def _write(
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
    text = words.clipped(_drawable(text, weight), most)
    plain: dict[str, Any] = {"color": COLOURS["ink"], "parse_math": False, "usetex": False}
    figure.text(x / _WIDTH, y / _HEIGHT, text, size=size, weight=weight, **plain | style)


def _drawable(text: str, weight: str) -> str:
    """A letter that the fonts lack is given as its code, where matplotlib would print a warning."""
    families = FontProperties().get_family()
    fonts = [get_font(findfont(FontProperties(family=[name], weight=weight))) for name in families]
    return "".join(
        letter
        if letter.isprintable() and any(font.get_char_index(ord(letter)) for font in fonts)
        else ascii(letter)[1:-1]
        for letter in text
    )
