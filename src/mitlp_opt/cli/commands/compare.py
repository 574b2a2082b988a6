"""`compare`: show what changes from one plan to another."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mitlp_opt as mo
from mitlp_opt.cli import flags
from mitlp_opt.cli.flags import Commands
from mitlp_opt.cli.session import Session
from mitlp_opt.cli.text import and_more, column_table, labelled, paragraph, printable, table
from mitlp_opt.core.figures import MISSING, number, percent, share
from mitlp_opt.planning.what_ifs.defaults import RADIUS

if TYPE_CHECKING:
    from mitlp_opt.results.tabulated import Row

_MOST_ROWS = 60


def add_command(commands: Commands) -> None:
    parser = flags.add_command(commands, "compare", run, "show what changes between plans")
    add = parser.add_argument
    add("a", type=Path, metavar="A.json", help="a result, as `solve --out` writes")
    add("b", type=Path, metavar="B.json", help="the result that it changes to")
    add("others", type=Path, nargs="*", metavar="C.json", help="more, for one table of them all")
    add(
        "--radius",
        type=float,
        metavar="METRES",
        help=f"a site that closes this near one that opens has moved (default: {RADIUS:g})",
    )
    add("--instance", type=Path, metavar="FILE", help="the instance, for the roads of the map")
    flags.add_output(
        parser, "also write the first table (.csv), a map (.png) or everything (.json)"
    )


def run(session: Session) -> int:
    plans = [session.arguments.a, session.arguments.b, *session.arguments.others]
    kind = mo.SideBySide if plans[2:] else mo.Changes
    session.check_output(kind.EXTENSIONS, [*plans, *session.given(["instance"]).values()])
    answer = mo.compare(*plans, **session.given(("radius", "instance")))
    text: Callable[[Any], str] = _side_by_side_text if plans[2:] else _text
    session.deliver(answer, lambda: text(answer))
    return 0


def _side_by_side_text(answer: mo.SideBySide) -> str:
    plans = answer.rows("plans")
    labels = [printable(row["plan"]) for row in plans]
    figures = [
        [name.replace("_", " ")] + [_figure(name, row[name]) for row in plans]
        for name in plans[0]
        if name not in ("plan", "is_comparable")
    ]
    title = f"{labelled(answer.instance, answer.synthetic)}, with changes against {labels[0]}"
    return f"{title}\n\n{table(['', *labels], figures, left=[''])}"


def _text(answer: mo.Changes) -> str:
    title = labelled(answer.instance, answer.synthetic)
    parts = [f"{title}, from A ({printable(answer.a)}) to B ({printable(answer.b)})"]
    parts.append(paragraph(answer.headline))
    if answer.differences and answer.is_comparable:  # otherwise a warning has named the cause
        parts.append(paragraph(f"What was asked: {'; '.join(answer.differences)}."))
    if sites := answer.rows("sites"):
        parts.append(_site_table(sites))
    figures = [
        [
            row["figure"].replace("_", " "),
            *(_figure(row["figure"], row[it]) for it in "ab"),
            _change(row),
        ]
        for row in answer.rows("figures")
    ]
    parts.append(table(["", "A", "B", "change"], figures, left=[""]))
    if people := [[row["change"], _number(row["people"])] for row in answer.rows("people")]:
        parts.append(table(["", "people"], people, left=[""]))
    return "\n\n".join(parts)


def _site_table(sites: list[Row]) -> str:
    def both(row: Row, figure: str) -> str:
        was, now = (_number(row[f"{figure}_{side}"]) for side in "ab")
        if row["change"] in ("opened", "closed"):
            return now if row["change"] == "opened" else was
        return now if was == now else f"{was} -> {now}"

    def origin(row: Row) -> str:
        if row["from_id"] is None:
            return "exists" if row["existing"] else ""
        return f"{row['metres']:,.0f} m from {row['from_name']}"

    shown = sites[:_MOST_ROWS]
    columns = {"change": [row["change"] for row in shown], "site": [row["id"] for row in shown]}
    columns["name"] = [row["name"] * (row["name"] != row["id"]) for row in shown]
    for figure in ("bays", "capacity", "served", "first_come"):
        columns[figure.replace("_", " ")] = [both(row, figure) for row in shown]
    columns["note"] = [origin(row) for row in shown]
    columns = {name: cells for name, cells in columns.items() if set(cells) - {"", MISSING}}
    text = column_table(columns, ("change", "site", "name", "note"))
    return text + and_more(len(sites) - len(shown))


def _number(value: float | None) -> str:
    return MISSING if value is None else f"{value:,.0f}" if value % 1 == 0 else number(value)


def _figure(name: str, value: float | None) -> str:
    if value is not None and name in ("gap", "market_share"):
        return percent(value) if name == "gap" else share(value, 1)
    return _number(value)


def _change(row: Row) -> str:
    if row["figure"] == "market_share" and row["change"]:
        return f"{100 * row['change']:+.2f} points"
    return "+" * ((row["change"] or 0) > 0) + _number(row["change"])
