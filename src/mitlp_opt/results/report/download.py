"""The report's table of sites, as a file for a spreadsheet."""

import base64
import codecs
import re
from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import Element

from mitlp_opt.core.findings import STRAIGHT_LABEL
from mitlp_opt.core.names import counted
from mitlp_opt.results.all_tables import units_of
from mitlp_opt.results.facts import Summary
from mitlp_opt.results.markup import tag
from mitlp_opt.results.own_columns import RESULT_COLUMNS
from mitlp_opt.results.report.profiles import Profile
from mitlp_opt.tables.write import csv_bytes

_ROUNDED = RESULT_COLUMNS - {"cost"}
_DECIMALS = {"lon": 6, "lat": 6}


def download_link(summary: Summary, profiles: Sequence[Profile]) -> Element:
    """The result's tables of sites, with the rank and the columns that only the page has."""
    label = {"data": "synthetic"} if summary.synthetic else {}
    label |= STRAIGHT_LABEL if summary.goal.is_straight else {}
    units, rows = units_of(summary.goal, summary.days), []
    headers = {name: f"{name} ({unit})" for name, unit in units.items() if name in RESULT_COLUMNS}
    for profile in profiles:
        cells = {name.lower().replace(" ", "_"): it.value for name, it in profile.cells.items()}
        cells.pop("today", None)  # that is `served_before`
        row: dict[str, Any] = {"rank": profile.rank}
        row |= {"existing": "no" if profile.rank else "yes"} if summary.has_existing else {}
        row |= {"closes": "yes" if profile.kind == "closed" else "no"} if summary.closed else {}
        row |= profile.site | cells | label
        rows.append({headers.get(name, name): _rounded(name, it) for name, it in row.items()})
    blank = dict.fromkeys(name for row in rows for name in row)
    filled = [name for name in blank if any(row.get(name) is not None for row in rows)]
    content = csv_bytes(filled, (blank | row for row in rows))
    # The mark tells Excel the encoding, also for what the reader goes on to type.
    content = base64.b64encode(codecs.BOM_UTF8 + content.removeprefix(codecs.BOM_UTF8))
    parts = summary.instance[:60], summary.query.goal, counted(len(summary.sites), "new site")
    name = "-".join(re.findall(r"\w+", " ".join(map(str, parts)))).lower()
    link = f"data:text/csv;base64,{content.decode()}"
    return tag("a", "Download CSV", href=link, download=f"{name}.csv")


def _rounded(name: str, cell: Any) -> Any:
    """The user's own columns, and their costs, stay as they were given."""
    if not isinstance(cell, float) or name not in _ROUNDED:
        return cell
    return (
        round(cell, _DECIMALS.get(name, 2))
        if abs(cell) >= 1 or name in _DECIMALS
        else float(f"{cell:.3g}")
    )
