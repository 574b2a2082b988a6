"""A plan as readable text. The help imports this module, so it imports nothing heavy."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from mitlp_opt.cli.text import (
    labelled,
    paragraph,
    printable,
)
from mitlp_opt.methods.registry import METHODS

if TYPE_CHECKING:
    from mitlp_opt.results.result import Result


def switched(method: str, choices: Mapping[str, Any]) -> str:
    """The method's name, with the switches among `choices` that depart from it."""
    usual = METHODS[method].switches.given() if method in METHODS else {}
    changes = [f"{n} {choices[n]}" for n in usual if choices.get(n) not in (None, usual[n])]
    return f"{method} ({', '.join(changes)})" if changes else method


def result_text(result: Result) -> str:
    from mitlp_opt.cli import plan_parts

    method = switched(result.method, result.switches)
    title = [labelled(result.instance, result.synthetic), f"method {method}"]
    if result.category:
        title.append(f"category {printable(result.category)}")
    if result.unit:
        title.append(f"goal {result.goal}")
    if result.goal != "fewest":
        title.append(f"k {'=' if result.exactly_k else '<='} {result.k:,}")
    if not (result.unit or result.has_bays):
        parts = [plan_parts.sites_text(result), plan_parts.summary_text(result)]
    else:
        lead = "Your choice" if result.method == "score" else "This plan"
        parts = [
            paragraph(f"{lead} {result.headline}.") if result.has_plan else "",
            plan_parts.summary_text(result),
            plan_parts.sites_text(result),
            plan_parts.existing_text(result),
            plan_parts.unserved_text(result),
            plan_parts.hours_text({"turned away": result.rows("turned_away")}, with_arrivals=True),
        ]
    return "\n\n".join(filter(None, [", ".join(title), *parts]))
