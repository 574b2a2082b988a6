"""Figures and the gap in plain words."""

import math
from collections.abc import Mapping, Sequence
from decimal import MAX_PREC, ROUND_CEILING, Context, Decimal, localcontext
from typing import Any, NamedTuple

from mitlp_opt.core.names import counted, first_few
from mitlp_opt.instance.query import KEYS, recorded_query
from mitlp_opt.results.scene import Summary


class Verdict(NamedTuple):
    kind: str  # proved, bounded, unproved or failed
    headline: str
    explanation: str


def number(value: float) -> str:
    if 0 < abs(value) < 0.1 or abs(value) >= 1e15:
        return f"{value:.3g}"
    return f"{value + 0.0:,.2f}"


def sum_in_figures(terms: Sequence[float], total: float) -> list[str]:
    """The terms and then their total, rounded so that the figures add up as they are written.

    The first term takes what the rounding of the others leaves over.
    """
    places = 2 if abs(total) >= 0.1 or not total else 2 - math.floor(math.log10(abs(total)))
    *others, whole = (Decimal(f"{value:.{places}f}") for value in (*terms[1:], total))
    with localcontext(prec=MAX_PREC):
        figures = whole - sum(others), *others, whole
        return [f"{figure + 0:,.{places}f}" for figure in figures]


def plain_number(value: float) -> str:
    """For a figure that the user gave."""
    return f"{value:,.12g}"


def at_most(value: float) -> str:
    """Three digits, rounded up, so that a claim made with it stays true."""
    return f"{Context(3, ROUND_CEILING).create_decimal(f'{value:.12g}'):,f}"


def quantity(value: float) -> str:
    """For people or travel: three digits or the whole number, and no trailing zeros."""
    return f"{value + 0.0:,.0f}" if abs(value) >= 99.95 else f"{value + 0.0:.3g}"


def share(part: float, whole: float) -> str:
    """Rounded down, so that 100% means everyone."""
    tenths = 1000 if part >= whole > 0 else min(999, int(1000 * part / (whole or 1) + 1e-9))
    return "under 0.1%" if part and not tenths else f"{tenths / 10:g}%"


def clock(minutes: float) -> str:
    whole = int(minutes + 1e-6) % 1440
    return f"{whole // 60:02}:{whole % 60:02}"


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "\N{HORIZONTAL ELLIPSIS}"


def site_name(site: Mapping[str, Any]) -> str:
    """What a reader would call a row of `sites`."""
    return str(site.get("name") or site.get("street") or site["id"])


def title(summary: Summary, most: int = 200) -> str:
    return clipped(summary["instance"], most) + (" (synthetic)" if summary["synthetic"] else "")


def subtitle(summary: Summary) -> str:
    kind = f" for {clipped(summary['category'], 60)}" if summary["category"] else ""
    if summary["objective"] is None:
        return f"No plan{kind}"
    served, customers = summary["served"], summary["customers"]
    return (
        f"{counted(len(summary['sites']), 'site')}{kind}, serving {quantity(served)} of "
        f"{quantity(customers)} customer{'s' * (customers != 1)} ({share(served, customers)})"
    )


def constraints(summary: Summary) -> str:
    """Those beside k, in brief. A proof holds only under them."""
    phrases = []
    for name, value in recorded_query(summary).given().items():
        if phrase := KEYS[name].phrase:
            phrases.append(phrase.format(_shown(len(value) if isinstance(value, tuple) else value)))
    return ", ".join(phrases)


def constraint_facts(summary: Summary, most_ids: int) -> dict[str, str]:
    """Each key of the query that has a label, with its value in words."""
    facts = {}
    for name, value in vars(recorded_query(summary)).items():
        if isinstance(value, tuple):
            value = first_few(value, most=most_ids) or None
        if label := KEYS[name].label:
            facts[label] = "none" if value is None else f"{_shown(value)} {KEYS[name].unit}".strip()
    return facts


def _shown(value: str | float) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return value if isinstance(value, str) else plain_number(value)


def with_bays(summary: Summary) -> str:
    """To follow what a plan achieves: how many it serves at best, and first come, first served."""
    if summary.get("first_come") is None:
        return ""
    served, first = quantity(summary["served"]), quantity(summary["first_come"])
    daily = " a day" if summary["days"] > 1 else ""
    return (
        f" at best, serving {served} of {quantity(summary['customers'])}{daily}; "
        f"first come, first served, it serves {first}"
    )


def verdict(summary: Summary) -> Verdict:
    is_own = summary["method"] == "score"
    if summary["objective"] is None:
        return _no_plan(summary, is_own)
    plan = "Your own choice of sites" if is_own else "This plan"
    scores = f"{plan} scores {number(summary['objective'])}{with_bays(summary)}."
    if summary["gap"] is None:
        return _no_bound(summary, scores)
    sites = counted(summary["k"], "site")
    others = f"No choice of {sites if summary['exactly_k'] else f'up to {sites}'}"
    others += " that meets the constraints"
    if summary["status"] == "optimal":
        return Verdict(
            "proved",
            "Your choice is proved optimal" if is_own else "Proved optimal",
            f"{scores} {others} scores higher, to within one part in a million.",
        )
    objective, bound = summary["objective"], summary["bound"]
    left, percent = at_most(bound - objective), at_most(100 * summary["gap"])
    # A share says nothing where the two figures lie on either side of zero.
    within = f"{percent}%" if objective * bound > 0 else left
    return Verdict(
        "bounded",
        f"{'Your choice is proved' if is_own else 'Proved'} within {within} of the best possible",
        f"{scores} {others} can beat it by more than {left}. "
        "That is a limit: what is really left to gain may be less, or nothing.",
    )


def _no_bound(summary: Summary, scores: str) -> Verdict:
    if summary["heuristic"]:
        cause = f"It comes from {summary['method']}, a heuristic, which gives no bound"
        remedy = "Scoring these sites, or solving with the method exact, gives one."
    else:
        cause, remedy = "The search ended before it had a bound", "Allow it more time to get one."
    return Verdict(
        "unproved",
        "Not proved: a better plan may exist",
        f"{scores} {cause}, so nothing is known of how far it is from the best. {remedy}",
    )


def _no_plan(summary: Summary, is_own: bool) -> Verdict:
    reason = f"The reason: {summary['reason'].rstrip('.')}."
    if summary["status"] != "infeasible":
        return Verdict(
            "unproved", "No plan was found", f"{reason} This does not prove that there is none."
        )
    if is_own:
        headline = "Your sites cannot meet the constraints"
        return Verdict("failed", headline, f"{reason} Other sites may be able to.")
    remedy = "This is proved, so more time will not help: a constraint or the data must change."
    return Verdict("failed", "No plan can meet the constraints", f"{reason} {remedy}")
