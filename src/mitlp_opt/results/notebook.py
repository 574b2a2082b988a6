"""Short HTML for a notebook's output cell. It has no script, and takes the notebook's style."""

from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree.ElementTree import Element

from mitlp_opt.results.markup import Child, bullets, html_text, tag
from mitlp_opt.results.scene import Summary
from mitlp_opt.results.words import at_most, clipped, number, subtitle, title, verdict

_MOST_SITES, _MOST_ROWS, _MOST_WARNINGS = 10, 40, 5
_MOST_LETTERS, _MOST_IN_A_CELL = 600, 40
_GAP_COLUMNS = ("instance", "k", "method", "status", "objective", "served", "bound", "gap")
Row = Mapping[str, Any]


def result_html(summary: Summary) -> str:
    _, headline, explanation = verdict(summary)
    return _block(
        tag("p", tag("strong", title(summary)), f": {subtitle(summary)}"),
        tag("p", tag("strong", f"{headline}. "), clipped(explanation, _MOST_LETTERS)),
        *_table(summary["sites"], _MOST_SITES, "sites"),
        *_warnings([each for each in summary["warnings"] if each != summary["reason"]]),
    )


def comparison_html(records: Sequence[Row], warnings: Sequence[str]) -> str:
    rows = [
        {name: record[name] for name in (*_GAP_COLUMNS, "seconds")}
        | {"instance": title(record, _MOST_IN_A_CELL - len(" (synthetic)"))}
        for record in records
    ]
    heading = tag("p", tag("strong", "Each method against the best proved bound"))
    return _block(heading, *_table(rows, _MOST_ROWS, "rows"), *_warnings(warnings))


def _block(*children: Child) -> str:
    # These classes keep MathJax 2 and 3 from setting an id such as $x$ as a formula.
    return html_text(tag("div", *children, class_="tex2jax_ignore mathjax_ignore"))


def _table(rows: Sequence[Row], most: int, member: str) -> list[Element]:
    if not rows:
        return []
    head = tag("tr", *(tag("th", name) for name in rows[0]))
    body = (tag("tr", *(tag("td", _cell(*pair)) for pair in row.items())) for row in rows[:most])
    table = tag("table", tag("thead", head), tag("tbody", *body), class_="dataframe")
    return [table, *_rest(len(rows) - most, member)]


def _warnings(warnings: Sequence[str]) -> list[Element]:
    lines = [f"Warning: {clipped(each, _MOST_LETTERS)}" for each in warnings[:_MOST_WARNINGS]]
    return [bullets(lines), *_rest(len(warnings) - len(lines), "warnings")] if lines else []


def _rest(more: int, member: str) -> list[Element]:
    return [tag("p", f"{more:,} more are in ", tag("code", f".{member}"))] if more > 0 else []


def _cell(name: str, value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, str):
        return clipped(value, _MOST_IN_A_CELL)
    if name == "gap":
        return f"{at_most(round(100 * value, 9))}%"
    if name in ("lon", "lat"):
        return f"{value:.6f}"
    return number(value) if isinstance(value, float) else f"{value:,}"
