"""Titles, names and constraints in plain words."""

import math
import re
from collections.abc import Mapping, Sequence
from decimal import MAX_PREC, Decimal, localcontext
from typing import Any

from mitlp_opt.core.figures import a_day, plain_number, quantity, share
from mitlp_opt.core.names import counted, first_few, marked
from mitlp_opt.instance.query import KEYS
from mitlp_opt.results import bays
from mitlp_opt.results.facts import Summary

_MERE_NUMBER = re.compile(r"(site-|facility[ -]|node/|way/|relation/)?[\d~.-]+( \(existing.*)?")


def sum_in_figures(terms: Sequence[float], total: float) -> list[str]:
    """The terms and then their total, rounded so that the figures add up as they are written.

    The first term takes what the rounding of the others leaves over.
    """
    places = 2 if abs(total) >= 0.1 or not total else 2 - math.floor(math.log10(abs(total)))
    *others, whole = (Decimal(f"{value:.{places}f}") for value in (*terms[1:], total))
    with localcontext(prec=MAX_PREC):
        figures = whole - sum(others), *others, whole
        return [f"{figure + 0:,.{places}f}" for figure in figures]


def clock(minutes: float) -> str:
    whole = int(minutes + 1e-6) % 1440
    return f"{whole // 60:02}:{whole % 60:02}"


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "\N{HORIZONTAL ELLIPSIS}"


def site_name(site: Mapping[str, Any]) -> str:
    """What a reader would call a row of `sites`. An id that is a word says more than a street."""
    street = site.get("street") if _MERE_NUMBER.fullmatch(site["id"]) else None
    return str(site.get("name") or street or site["id"])


def title(summary: Summary, most: int = 200) -> str:
    return marked(clipped(summary.instance, most), summary.synthetic)


def subtitle(summary: Summary) -> str:
    kind = f" for {clipped(summary.category, 60)}" if summary.category else ""
    if summary.objective is None:
        return f"No plan{kind}"
    served, customers = summary.served, summary.customers
    existing = len(summary.existing)
    sites = counted(len(summary.sites), "new site" if summary.has_existing else "site") + kind
    sites += f" beside {existing:,} existing" if existing else ""
    if existing and not summary.sites:
        sites = counted(existing, "existing facility") + kind
    sites += f" after {counted(len(summary.closed), 'closure')}" if summary.closed else ""
    return (
        f"{sites}, serving {quantity(served)} of {quantity(customers)} "
        f"customer{'s' * (customers != 1)}{a_day(summary.days)} ({share(served, customers)})"
        + bays.at_best(summary)
    )


def constraints(summary: Summary) -> str:
    """Those beside k, in brief. A proof holds only under them."""
    phrases = []
    for name, value in summary.query.given().items():
        if phrase := KEYS[name].phrase:
            if isinstance(value, tuple):
                are_ids = isinstance(value[0], str)
                value = len(value) if are_ids else first_few([*map(str, value)], most=2)
            phrases.append(phrase.format(_shown(value)))
    return ", ".join(phrases)


def constraint_facts(summary: Summary, most_ids: int) -> dict[str, str]:
    """Each key of the query that has a label, with its value in words."""
    facts = {}
    for name, value in vars(summary.query).items():
        if isinstance(value, tuple):
            value = first_few([*map(str, value)], most=most_ids) or None
        if label := KEYS[name].label:
            facts[label] = "none" if value is None else f"{_shown(value)} {KEYS[name].unit}".strip()
    return facts


def _shown(value: str | float) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return value if isinstance(value, str) else plain_number(value)
