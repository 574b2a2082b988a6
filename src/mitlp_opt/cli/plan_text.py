"""A plan as readable text. The help imports this module, so it imports nothing heavy."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from mitlp_opt.cli.text import (
    labelled,
    paragraph,
    printable,
)
from mitlp_opt.instance.query import CHANGE_KEYS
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
    from mitlp_opt.results.bays import assumption
    from mitlp_opt.results.verdict import caution, claim

    summary, method = result._summary(personal=True), switched(result.method, result.switches)
    title = [labelled(result.instance, result.synthetic), f"method {method}"]
    if result.category:
        title.append(f"category {printable(result.category)}")
    if result.unit:
        title.append(f"goal {summary.goal.name}")
    if result.exactly_k or not summary.goal.finds_k:
        title.append(f"k {'=' if result.exactly_k else '<='} {result.k:,}")
    title += [f"{key} {value:,}" for key in CHANGE_KEYS if (value := getattr(result, key))]
    figures, sites = plan_parts.summary_text(result, summary), plan_parts.sites_text(result)
    parts = [sites, figures, plan_parts.groups_text(summary)]
    if not summary.is_bare_score:
        parts = [
            paragraph(claim(summary) or ""),
            figures,
            paragraph(assumption(summary)),
            sites,
            plan_parts.closed_text(result),
            plan_parts.existing_text(result),
            plan_parts.groups_text(summary),
            plan_parts.unserved_text(result),
            plan_parts.hours_text({"turned away": summary.turned_away}, with_arrivals=True),
        ]
    return "\n\n".join(filter(None, [caution(summary), ", ".join(title), *parts]))
