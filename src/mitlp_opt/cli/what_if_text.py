"""Several plans side by side, as readable text."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from mitlp_opt.cli.plan_parts import MOST_IDS, amount, column_table, unit_text, with_unit
from mitlp_opt.cli.text import (
    MISSING,
    fixed,
    labelled,
    percent,
    printable,
)
from mitlp_opt.core.figures import plain_number, quantity, share
from mitlp_opt.core.names import first_few

if TYPE_CHECKING:
    from mitlp_opt.planning.what_ifs.series import WhatIf
    from mitlp_opt.results.tabulated import Row


def what_if_title(answer: WhatIf) -> str:
    parts = [labelled(answer.instance, answer.synthetic)]
    parts += [f"category {printable(answer.category)}"] if answer.category else []
    if answer.unit:
        within = "" if answer.within is None else f" within {plain_number(answer.within)}"
        measure = f" {answer.measure}" if within and answer.measure else ""
        parts.append(f"goal {answer.goal}{within}{measure}")
    return ", ".join([*parts, f"{answer.seconds:.2f} seconds"])


def plans_text(
    answer: WhatIf, label: str, plans: Mapping[int, Row], difference: str, everyone: float | None
) -> str:
    """Plans side by side, under their numbers. With `everyone`, each says what share it serves."""

    def column(name: str, form: Callable[[Any], str]) -> list[str]:
        cells = ((plan[name], plan["objective"]) for plan in plans.values())
        return [MISSING if None in cell else form(cell[0]) for cell in cells]

    def served(count: float) -> str:
        return quantity(count) + (f" ({share(count, everyone)})" if everyone else "")

    in_unit, rows = partial(amount, answer), plans.values()
    columns = {
        label: [f"{number:,}" for number in plans],
        "status": [plan["status"] for plan in rows],
        unit_text(answer) if answer.unit else "objective": column("objective", in_unit),
        difference: column(difference, in_unit if answer.unit else fixed),
        "bound": [in_unit(plan["bound"]) for plan in rows],
        "gap": column("gap", percent),
    }
    if answer.goal in ("paper", "coverage", "fewest") or answer.has_bays:
        columns["served at best" if answer.has_bays else "served"] = column("served", served)
    if answer.has_bays:
        columns["first come"] = column("first_come", quantity)
        columns["bays"] = column("added_bays", quantity)
    if answer.has_bays and answer.goal != "fewest":
        columns["new sites"] = column("sites", lambda sites: f"{len(sites):,}")
    if answer.goal in ("median", "center"):
        columns["mean"] = column("mean_travel", quantity)
    if answer.goal == "median":
        columns["worst"] = column("worst_travel", quantity)
    if any(plan["cost"] is not None for plan in rows):
        columns["cost"] = column("cost", plain_number)
    lists = {"opened": "opened", "closed": "closed"}
    lists |= {"serve nobody": "idle"} if any(plan.get("idle") for plan in rows) else {}
    for title, name in lists.items():
        columns[title] = [first_few(plan[name], most=MOST_IDS) for plan in rows]
    return column_table(columns, {"status", *lists})


def before_text(answer: WhatIf) -> str:
    if not answer.before:
        return ""
    return f"With no new site: {with_unit(answer, answer.before)}."
