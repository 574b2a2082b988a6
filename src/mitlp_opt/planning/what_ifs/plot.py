"""A curve as a picture."""

import textwrap
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from mitlp_opt.core.arrays import Floats
from mitlp_opt.core.figures import a_day, quantity
from mitlp_opt.core.names import marked
from mitlp_opt.planning.what_ifs.defaults import AXES
from mitlp_opt.planning.what_ifs.series import WhatIf
from mitlp_opt.results.verdict import ending
from mitlp_opt.tables.write import write_png

_MOST_TICKS = 6
_LINE: dict[str, Any] = {"color": "#1f5f8b", "marker": "o", "markersize": 4}
_SECOND_LINE: dict[str, Any] = {"color": "#8b3a62", "marker": "s", "markersize": 4}


def write_plot(
    curve: WhatIf, over: str, exactly_k: bool, customers: float, standing: str, path: Path
) -> None:
    steps, objective = _column(curve, over), _column(curve, "objective")
    figure = Figure((7.5, 8), layout="constrained")
    total, people, marginal = panels = figure.subplots(3, sharex=True)
    is_by_travel = curve._goal.counts_travel and not _has(curve, "first_come")
    titles = (
        _draw_objective(total, steps, curve),
        _draw_travel(people, steps, curve)
        if is_by_travel
        else _draw_served(people, steps, curve, customers),
        _draw_gain(marginal, steps, curve, over, exactly_k),
    )
    for axes, title in zip(panels, titles, strict=True):
        axes.set_title(title, loc="left", fontsize=11)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.axhline(0, color="grey", linewidth=0.6)  # keeps small differences looking small
        for missing in steps[np.isnan(objective)]:
            axes.axvline(missing, color="grey", linestyle=":")
    name = marked(curve.instance, curve.synthetic)
    how = "travel in straight lines" * curve._goal.is_straight
    note = "dotted: no plan" if np.isnan(objective).any() else None
    lines = [f"{ending(curve.cut_short)}; better plans may exist."] if curve.cut_short else []
    lines.append(", ".join(filter(None, [name, curve.category, how, note])))
    lines += textwrap.wrap(standing, 75)
    figure.suptitle("\n".join(lines), parse_math=False)
    write_png(path, figure, dpi=110)


def _has(curve: WhatIf, name: str) -> bool:
    return any(name in point for point in curve.rows("points"))


def _column(curve: WhatIf, name: str) -> Floats:
    return np.array([point[name] for point in curve.rows("points")], float)


def _draw_objective(axes: Axes, steps: Floats, curve: WhatIf) -> str:
    side = "below" if curve._goal.seeks_least else "above"
    label = "nested plan" if (is_nested := _has(curve, "own_best")) else "best plan found"
    axes.plot(steps, _column(curve, "objective"), label=label, **_LINE)
    if is_nested:
        own, label = _column(curve, "own_best"), "best plan for that stage alone"
        axes.plot(steps, own, "s", label=label, color="#8b3a62", markersize=8, fillstyle="none")
    label = f"no plan is {side} this"
    axes.plot(steps, _column(curve, "bound"), "_--", color="#d1802a", linewidth=1, label=label)
    if curve.before:
        axes.axhline(curve.before, color="#555", linestyle="-.", linewidth=1, label="today")
    axes.legend(frameon=False)
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    return curve._goal.title(curve.days)


def _draw_served(axes: Axes, steps: Floats, curve: WhatIf, customers: float) -> str:
    axes.plot(steps, _column(curve, "served_share"), label="at best", **_LINE)
    if _has(curve, "first_come"):
        share = _column(curve, "first_come") / _column(curve, "first_come_customers")
        axes.plot(steps, share, label="first come, first served", **_SECOND_LINE)
        axes.legend(frameon=False)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return f"Customers served, of {quantity(customers)}{a_day(curve.days)}"


def _draw_travel(axes: Axes, steps: Floats, curve: WhatIf) -> str:
    axes.plot(steps, _column(curve, "mean_travel"), label="mean", **_LINE)
    axes.plot(steps, _column(curve, "worst_travel"), label="worst", **_SECOND_LINE)
    axes.legend(frameon=False)
    return "Travel" + (f", in {curve.measure}" if curve.measure else "")


def _draw_gain(axes: Axes, steps: Floats, curve: WhatIf, over: str, exactly_k: bool) -> str:
    axes.plot(steps, _column(curve, "gain"), **_LINE)
    axes.xaxis.set_major_locator(
        MaxNLocator(_MOST_TICKS, integer=not (steps % 1).any(), min_n_ticks=1)
    )
    if 1 < len(steps) <= _MOST_TICKS and np.diff(steps).min() >= np.ptp(steps) / _MOST_TICKS:
        axes.set_xticks(steps)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(StrMethodFormatter("{x:,.12g}"))
    unit = f", in {curve.unit}" if curve.unit else ""
    _, label, step = AXES[over]
    axes.set_xlabel("Most new sites (k)" if over == "k" and not exactly_k else label)
    return f"Gain for each {step}{unit}" if step else f"Gain over the plan before{unit}"
