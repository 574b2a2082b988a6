"""Titles, names and constraints in plain words."""

import math
import re
from collections.abc import Mapping, Sequence
from decimal import MAX_PREC, Decimal, localcontext
from string import ascii_uppercase
from typing import Any

from mitlp_opt.core.figures import a_day, plain_number, quantity, share
from mitlp_opt.core.names import counted, first_few, marked
from mitlp_opt.instance.query import KEYS
from mitlp_opt.instance.site_names import name_and_locality
from mitlp_opt.results import bays
from mitlp_opt.results.facts import Summary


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


def site_name(site: Mapping[str, Any], most: int = 400) -> str:
    """What a reader would call a row of `sites`."""
    name, locality = name_and_locality(site)
    if not locality:
        return clipped(name, most)
    locality = clipped(locality, 2 * most // 3)
    return f"{clipped(name, most - len(locality) - 2)}, {locality}"


def site_marks(summary: Summary) -> list[str]:
    """What a map writes on each site: its rank if it is new, or a letter if the others are few."""
    old, closed = len(summary.existing), len(summary.closed)
    marks = [*ascii_uppercase[: old + closed]]
    if old + closed > len(ascii_uppercase):
        marks = [""] * old + ["\N{MULTIPLICATION SIGN}"] * closed
    return [*map(str, range(1, len(summary.sites) + 1)), *marks]


def lay_words(text: str) -> str:
    """Warnings and an import's description speak of a network, and old ones are stored."""
    text = text.replace("on islands and one-way dead ends", "cut off from the main network")
    return re.sub(r"(?<= )node(s?)\b(?![/.]\w| of the roads)", r"road point\1", text)


def title(summary: Summary, most: int = 200) -> str:
    return marked(clipped(summary.instance, most), summary.synthetic)


def subtitle(summary: Summary) -> str:
    kind = f" for {clipped(summary.category, 60)}" if summary.category else ""
    if summary.objective is None:
        return f"No plan{kind}"
    served, customers = summary.served, summary.customers
    rivals = sum(summary.rivals)
    existing = len(summary.existing) - rivals
    sites = counted(len(summary.sites), "new site" if summary.has_existing else "site") + kind
    sites += f" beside {existing:,} existing" if existing else ""
    if existing and not summary.sites:
        sites = counted(existing, "existing facility") + kind
    sites += f" against {counted(rivals, 'rival')}" if rivals else ""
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
    """Each key of the query that has a label and is set, with its value in words."""
    rows = summary.sites + summary.existing + summary.closed
    names, facts = {row["id"]: _with_id(row) for row in rows}, {}
    for name, value in vars(summary.query).items():
        if isinstance(value, tuple):
            value = first_few([names.get(str(it), str(it)) for it in value], most=most_ids) or None
        if (label := KEYS[name].label) and value is not None and value is not False:
            facts[label] = f"{_shown(value)} {KEYS[name].unit}".strip()
    return facts


def _with_id(site: Mapping[str, Any]) -> str:
    name = site_name(site)
    return name if name.startswith(site["id"]) else f"{name} ({site['id']})"


def _shown(value: str | float) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return value if isinstance(value, str) else plain_number(value)
