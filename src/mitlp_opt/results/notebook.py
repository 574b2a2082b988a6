"""Short HTML for a notebook's output cell. It has no script, and takes the notebook's style."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from xml.etree.ElementTree import Element

from mitlp_opt.core.figures import percent
from mitlp_opt.core.findings import impersonal, shared_reason
from mitlp_opt.results.markup import bullets, html_text, tag
from mitlp_opt.results.words import clipped

_Table = tuple[Sequence[str], list[dict[str, Any]]]  # its columns and its rows

_MOST_ROWS, _MOST_ITEMS, _MOST_WARNINGS = 40, 8, 5
_MOST_LETTERS, _MOST_IN_A_NAME = 600, 40
_SENTENCES = ("finding", "reason")


def notebook_html(
    caution: str | None, heading: str, parts: Iterable[str | _Table], warnings: Sequence[str]
) -> str:
    """Notebooks are saved and sent with their output, so no warning or reason names anybody."""
    content = [tag("p", tag("strong", line)) for line in (caution, heading) if line]
    for part in parts:
        content += (
            [tag("p", clipped(part, _MOST_LETTERS))] if isinstance(part, str) else _table(part)
        )
    shown = [*filter(None, map(impersonal, warnings))][:_MOST_WARNINGS]
    if shown:
        content.append(bullets(f"Warning: {clipped(each, _MOST_LETTERS)}" for each in shown))
    if more := len(warnings) - len(shown):
        content.append(tag("p", f"{more:,} more are in ", tag("code", ".warnings")))
    # These classes keep MathJax 2 and 3 from setting an id such as $x$ as a formula.
    return html_text(tag("div", *content, class_="tex2jax_ignore mathjax_ignore"))


def _table(sheet: _Table) -> Iterator[Element]:
    columns, rows = sheet
    if not rows:
        return
    head = tag("tr", *(tag("th", name) for name in columns))
    body = (
        tag("tr", *(tag("td", _cell(name, row[name])) for name in columns))
        for row in rows[:_MOST_ROWS]
    )
    yield tag("table", tag("thead", head), tag("tbody", *body), class_="dataframe")
    if len(rows) > _MOST_ROWS:
        yield tag("p", f"and {len(rows) - _MOST_ROWS:,} more rows")


def _cell(name: str, value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, list):
        listed = [_cell(name, item) for item in value[:_MOST_ITEMS]]
        return ", ".join(listed + ["..."] * (len(value) > _MOST_ITEMS))
    if name == "gap":
        return percent(value)
    if name == "reason":
        value = shared_reason(value)
    if isinstance(value, float):
        return f"{value:.6f}" if name in ("lon", "lat") else f"{value:,.7g}"
    return clipped(str(value), _MOST_LETTERS if name in _SENTENCES else _MOST_IN_A_NAME)
