"""A curve as a picture. It uses no pyplot, and so no window or global state."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from mitlp_opt.io.atomic import atomic_path

_LINE = {"color": "#1f5f8b", "marker": "o", "markersize": 4}


def write_plot(curve: Mapping[str, Any], path: Path) -> None:
    """`curve` is as `Curve.to_dict` gives it."""
    k, objective, bound, gain, share = (
        np.array([point[name] for point in curve["points"]], float)
        for name in ("k", "objective", "bound", "gain", "served_share")
    )
    figure = Figure((7.5, 8), layout="constrained")
    total, served, marginal = panels = figure.subplots(3, sharex=True)
    total.plot(k, objective, label="best plan found", **_LINE)
    total.plot(k, bound, "_--", color="#d1802a", linewidth=1, label="no plan is above this")
    total.legend(frameon=False)
    served.plot(k, share, **_LINE)
    served.yaxis.set_major_formatter(PercentFormatter(1))
    marginal.plot(k, gain, **_LINE)
    marginal.set_xlabel(f"{'Sites' if curve['exactly_k'] else 'Most sites'} open (k)")
    marginal.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    titles = "Objective", f"Customers served, of {curve['customers']:,}", "Gain for each added site"
    for axes, title in zip(panels, titles, strict=True):
        axes.set_title(title, loc="left", fontsize=11)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.axhline(0, color="grey", linewidth=0.6)  # keeps small differences looking small
        for missing in k[np.isnan(objective)]:
            axes.axvline(missing, color="grey", linestyle=":")
    name = curve["instance"] + (" (synthetic)" if curve["synthetic"] else "")
    note = "dotted: no plan" if np.isnan(objective).any() else None
    figure.suptitle(", ".join(filter(None, [name, curve["category"], note])), parse_math=False)
    with atomic_path(path) as draft:
        figure.savefig(draft, dpi=110)
