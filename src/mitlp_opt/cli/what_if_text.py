"""Several plans side by side, as readable text."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from mitlp_opt.cli.plan_parts import MOST_IDS
from mitlp_opt.cli.text import column_table, fixed, labelled, paragraph, printable
from mitlp_opt.core.figures import MISSING, percent, plain_number, quantity, share
from mitlp_opt.core.names import first_few
from mitlp_opt.results.figures import objective_text

if TYPE_CHECKING:
    from mitlp_opt.planning.what_ifs.series import WhatIf
    from mitlp_opt.results.tabulated import Row


def what_if_title(answer: WhatIf) -> str:
    parts = [labelled(answer.instance, answer.synthetic)]
    parts += [f"category {printable(answer.category)}"] if answer.category else []
    parts += [f"goal {answer.goal}{answer._goal.reach}"] if answer.unit else []
    title = ", ".join([*parts, f"{answer.seconds:.2f} seconds"])
    return "\n\n".join(filter(None, [answer._caution(), title]))


def no_plan_text(answer: WhatIf, reason: str) -> str:
    return f"{what_if_title(answer)}\n\n{paragraph(f'No plan: {reason}.')}"


def plans_text(
    answer: WhatIf, label: str, plans: Mapping[Any, Row], difference: str, everyone: float | None
) -> str:
    """Plans side by side, under their numbers. With `everyone`, each says what share it serves."""

    def column(name: str, form: Callable[[Any], str]) -> list[str]:
        cells = ((plan[name], plan["objective"]) for plan in plans.values())
        return [MISSING if None in cell else form(cell[0]) for cell in cells]

    def served(count: float) -> str:
        return quantity(count) + (f" ({share(count, everyone)})" if everyone else "")

    goal, rows = answer._goal, plans.values()
    in_unit = partial(objective_text, goal)
    columns = {
        label: [f"{number:,}" for number in plans],
        "status": [plan["status"] for plan in rows],
        goal.unit_over(answer.days) or "objective": column("objective", in_unit),
        difference: column(difference, in_unit if answer.unit else fixed),
        "bound": [in_unit(plan["bound"]) for plan in rows],
        "gap": column("gap", percent),
    }
    if any("own_best" in plan for plan in rows):  # nested plans are proved together, not singly
        for name in ("status", "bound", "gap"):
            del columns[name]
        columns["loss"] = column("loss", in_unit if answer.unit else fixed)
    is_seated = any("first_come" in plan for plan in rows)
    if is_seated:
        columns["first come"] = column("first_come", quantity)
        columns["served at best"] = column("served", served)
        columns["bays"] = column("added_bays", quantity)
    elif not goal.counts_travel:
        columns["served"] = column("served", served)
    if (is_seated or goal.finds_k) and not goal.counts_sites:
        columns["new sites"] = column("sites", lambda sites: f"{len(sites):,}")
    if goal.counts_travel:
        columns["mean"] = column("mean_travel", quantity)
    if goal.counts_travel and not goal.is_worst_travel:
        columns["worst"] = column("worst_travel", quantity)
    if any(plan["cost"] is not None for plan in rows):
        columns["cost"] = column("cost", plain_number)
    for name, form in (
        ("market_share", lambda part: share(part, 1)),
        ("cannibalised", quantity),
        ("worse_off", quantity),
    ):
        if any(name in plan for plan in rows):
            columns[name.replace("_", " ")] = column(name, form)
    lists = {"opened": "opened", "closed": "closed"}
    if any("facilities_closed" in plan for plan in rows):
        lists = {it: it for it in lists if any(plan[it] for plan in rows)}
        lists["facilities closed"] = "facilities_closed"
    lists |= {"serve nobody": "idle"} if any(plan.get("idle") for plan in rows) else {}
    for title, name in lists.items():
        columns[title] = [first_few(plan[name], most=MOST_IDS) for plan in rows]
    return column_table(columns, {"status", *lists})


def before_text(answer: WhatIf) -> str:
    if not answer.before:
        return ""
    before = answer._goal.amount(objective_text(answer._goal, answer.before), answer.days)
    return f"Today: {before}."
