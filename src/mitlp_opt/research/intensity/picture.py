"""The map of an intensity, with the predicted sites."""

import textwrap
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from mitlp_opt.city.city import OFF_ROAD
from mitlp_opt.core.arrays import Floats
from mitlp_opt.demand.build import find_sites
from mitlp_opt.instance.settings import Category
from mitlp_opt.research.evaluation.plots import roads_in
from mitlp_opt.research.intensity.features import SQUARE
from mitlp_opt.research.learning.folds import members
from mitlp_opt.research.learning.survey import Survey
from mitlp_opt.results.layers import COLOURS
from mitlp_opt.results.picture import draw_scale_bar, drawable, number_sites
from mitlp_opt.results.privacy import CELL_METRES, cell_middles, shown_places
from mitlp_opt.results.words import clipped
from mitlp_opt.tables.write import write_png

_CORNERS = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])
_WIDTH, _HEIGHT, _MAP = 9.4, 9.8, 7.6  # inches
_MARGIN = 1000.0  # metres
_RANGE_OF_COLOURS = 300.0


def shown_intensity(
    survey: Survey, squares: Floats, shares: Floats, least: int
) -> tuple[Floats, Floats, float]:
    """The cells that may be drawn, the mean share of a square in each, and their side.

    The intensity rises round the end of a single trip, so it is drawn only where many people pass.
    """
    if least == 1:
        return squares, shares, SQUARE
    city, counts = survey.city, survey.data.customers.counts
    node, who = city.trips.node, np.repeat(city.trips.customer, np.diff(city.trips.start))
    if city.points is not None:
        who = np.flatnonzero(city.points.node != OFF_ROAD).astype(np.int32)
        node = city.points.node[who]
    busy = shown_places(city.xy[node], who, counts[who], least)
    cells = cell_middles(squares, CELL_METRES) @ [1, 1j]
    is_shown = np.isin(cells, busy @ [1, 1j])
    cells, cell = np.unique(cells[is_shown], return_inverse=True)
    means = np.bincount(cell, shares[is_shown]) / np.bincount(cell)
    return np.column_stack([cells.real, cells.imag]), means, CELL_METRES


class Drawn(NamedTuple):
    """What the map shows of a forecast."""

    site_ids: tuple[str, ...]
    category: str
    instance: str  # marked, if it is synthetic
    headline: str
    description: str


def write_map(
    forecast: Drawn, survey: Survey, squares: Floats, shares: Floats, least: int, path: Path
) -> None:
    candidates = survey.data.sites
    assert candidates.xy is not None
    sites = candidates.xy[find_sites(candidates.ids, forecast.site_ids, "sites")]
    side = 1.05 * np.ptp(sites, axis=0).max() + 2 * _MARGIN
    corner = (sites.min(axis=0) + sites.max(axis=0) - side) / 2
    view, scale = np.array([corner, corner + side]), 72 * _MAP / side

    figure = Figure((_WIDTH, _HEIGHT))
    axes = figure.add_axes((0.3 / _WIDTH, 1.05 / _HEIGHT, _MAP / _WIDTH, _MAP / _HEIGHT))
    axes.set(xlim=view[:, 0], ylim=view[:, 1], xticks=[], yticks=[], facecolor=COLOURS["ground"])
    cells, means, width = shown_intensity(survey, squares, shares, least)
    if len(cells):
        per_km2 = means * (1000 / SQUARE) ** 2
        norm = LogNorm(max(per_km2.min(), per_km2.max() / _RANGE_OF_COLOURS), per_km2.max())
        outlines = list(cells[:, None] + width * _CORNERS)
        tiles = PolyCollection(outlines, array=per_km2, cmap="Blues", norm=norm, antialiaseds=False)
        axes.add_collection(tiles)
        bar = figure.colorbar(tiles, axes.inset_axes((1.03, 0.2, 0.025, 0.6)))
        bar.set_label("Share of the fitted intensity, for each square kilometre")
        bar.ax.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
        bar.ax.yaxis.set_minor_formatter(NullFormatter())
    roads = list(1000 * roads_in(survey.city, corner, side) + corner)
    axes.add_collection(LineCollection(roads, colors=COLOURS["candidate"], lw=0.25, alpha=0.5))
    existing = survey.places.xy[members(survey, Category(forecast.category))]
    axes.plot(*existing.T, "^", ms=5, mfc=COLOURS["rival"], mec="white", mew=0.4, label="Existing")
    axes.plot(*sites.T, "o", ms=7, mfc=COLOURS["site"], mec="white", label="Predicted, by rank")
    number_sites(axes, sites, scale)
    draw_scale_bar(axes, view, scale)
    axes.legend(loc="upper left", fontsize=9)

    title = f"{forecast.instance}: {forecast.category}"
    notes = textwrap.wrap(forecast.description, 150, max_lines=4, placeholder=" ...")
    notes += [f"The intensity is drawn only where {least} or more people pass."] * (least > 1)
    lines = [(9.45, 15, clipped(title, 70))]
    headline = textwrap.wrap(forecast.headline, 115)
    lines += [(9.18 - 0.2 * at, 10, text) for at, text in enumerate(headline)]
    lines += [(0.82 - 0.15 * at, 8, text) for at, text in enumerate(notes)]
    for y, size, text in lines:
        words = drawable(text, "normal")
        figure.text(0.3 / _WIDTH, y / _HEIGHT, words, size=size, parse_math=False)
    write_png(path, figure, dpi=110)
