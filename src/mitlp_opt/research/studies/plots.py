"""A study's plots, a panel for each grid. They use no pyplot, and so no window or global state."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from mitlp_opt.research.studies.rows import summarise
from mitlp_opt.tables.write import write_png

_MARKERS = "osD^vPX*"
_MOST_COLUMNS, _MOST_PANELS = 3, 24
_Styles = dict[str, dict[str, Any]]


def write_plots(rows: pd.DataFrame, folder: Path) -> list[Path]:
    """Those that the rows allow. One that they do not is removed, since it would be out of date."""
    rows = rows[rows["gap_low"].notna()]
    whole = rows[rows["switches"] == ""]
    whole = whole if len(whole) else rows
    plots = {
        "gap-by-load.png": (whole[whole["load"].notna()], _gap_by_load),
        "gap-by-time.png": (whole, _gap_by_time),
        "loss-by-step.png": (rows[rows["gain"].notna()], _loss_by_step),
    }
    for name, (shown, draw) in plots.items():
        if len(shown):
            write_png(folder / name, _figure(shown, draw), dpi=90)
        else:
            (folder / name).unlink(missing_ok=True)
    return [folder / name for name, (shown, _) in plots.items() if len(shown)]


def _figure(rows: pd.DataFrame, draw: Callable[[Axes, pd.DataFrame, _Styles], None]) -> Figure:
    grids = list(rows.groupby("grid", sort=False))[:_MOST_PANELS]
    columns = 2 if len(grids) == 4 else min(len(grids), _MOST_COLUMNS)
    lines = math.ceil(len(grids) / columns)
    figure = Figure((max(7.5, 5 * columns), 3.6 * lines + 0.9), layout="constrained")
    styles: _Styles = {
        method: {"color": colormaps["tab10"](i % 10), "marker": _MARKERS[i % len(_MARKERS)]}
        for i, method in enumerate(rows["method"].unique())
    }
    legend: dict[str, Any] = {}
    for place, (grid, part) in enumerate(grids, 1):
        axes = figure.add_subplot(lines, columns, place)
        label = " (synthetic)" if part["synthetic"].all() else ""
        axes.set_title(_literal(f"{grid}{label}"), loc="left", fontsize=11)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.set_axisbelow(True)
        draw(axes, part, styles)
        handles, names = axes.get_legend_handles_labels()
        legend |= dict(zip(names, handles, strict=True))
    if legend:
        layout: dict[str, Any] = {"ncols": 3 if columns == 1 else 5, "frameon": False}
        figure.legend(legend.values(), legend, loc="outside lower center", **layout)
    return figure


def _gap_by_load(axes: Axes, rows: pd.DataFrame, styles: _Styles) -> None:
    # Cases that aimed at one load stay together, at the mean of the loads that they really have.
    aim = rows["target_load"].fillna(rows["load"])
    rows = rows.assign(load=(100 * rows["load"].groupby(aim).transform("mean")).round(2))
    for method, part in _by_method(summarise(rows, ["method", "load"]).sort_values("load")):
        load, style = part["load"], styles[method]
        axes.plot(load, 100 * part["gap_low"], label=_literal(method), markersize=4, **style)
        if (part["gap_high"] - part["gap_low"]).max() > 1e-4:
            axes.plot(load, 100 * part["gap_high"], ":", color=style["color"])
        band = 100 * part["gap_ci_low"], 100 * part["gap_ci_high"]
        axes.fill_between(load, *band, color=style["color"], alpha=0.12, linewidth=0)
    axes.set_xscale("log")
    if len(loads := sorted(rows["load"].unique())) <= 8:
        axes.set_xticks(loads)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda load, _: f"{load:.4g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set(xlabel="load, % (band: 95% interval; dotted: to the bound)", ylabel="mean gap, %")


def _gap_by_time(axes: Axes, rows: pd.DataFrame, styles: _Styles) -> None:
    for method, part in _by_method(rows):
        style, seconds = styles[method], part["seconds"]
        low, high = 100 * part["gap_low"], 100 * part["gap_high"].fillna(part["gap_low"])
        axes.plot(seconds, low, ".", color=style["color"], alpha=0.25, markersize=3)
        axes.vlines(seconds, low, high, color=style["color"], alpha=0.25, linewidth=0.6)
        marks: dict[str, Any] = {"ms": 8, "markeredgecolor": "black", "linestyle": "", **style}
        axes.plot(seconds.median(), low.mean(), label=_literal(method), zorder=3, **marks)
    axes.set_xscale("log")
    least, most = (math.log10(end) for end in axes.get_xlim())
    axes.set_xlim(10 ** math.floor(least), 10 ** math.ceil(most))  # so two ticks have labels
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set(xlabel="seconds (large mark: median time, mean gap)", ylabel="gap, %")


def _loss_by_step(axes: Axes, rows: pd.DataFrame, _: _Styles) -> None:
    steps = summarise(rows, ["method"])
    gain, spread = 100 * steps["gain"], 100 * (steps["gain_ci_high"] - steps["gain"]).fillna(0)
    places = range(len(steps))
    axes.barh(places, gain, xerr=spread, color=["C0" if each >= 0 else "C3" for each in gain])
    axes.set_yticks(places, [_literal(name) for name in steps["method"]], fontsize=9)
    axes.invert_yaxis()
    axes.locator_params("x", nbins=5)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_xlabel("points of gap won back (95% interval)")


def _by_method(rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    return ((str(method), part) for method, part in rows.groupby("method", sort=False))


def _literal(text: str) -> str:
    """Matplotlib reads `$` as the start of a formula, and hides a label that starts with `_`."""
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")
