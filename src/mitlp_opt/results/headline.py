"""A plan's objective in words and in the goal's unit, for the terminal, notebooks and reports."""

from mitlp_opt.core.figures import number, plain_number, quantity, share
from mitlp_opt.core.names import counted
from mitlp_opt.results.scene import Summary
from mitlp_opt.results.words import with_bays


def headline(summary: Summary) -> str:
    """What the plan does, to follow "This plan": "gains 1,240 people within 10 minutes".

    With bays it goes on to how many are served at best, and first come, first served.
    """
    return achievement(summary) + with_bays(summary)


def achievement(summary: Summary) -> str:
    """The headline without the figures of bays. With bays it is the best case."""
    goal, objective, before = (
        summary.get("goal", "paper"),
        summary["objective"],
        summary.get("before"),
    )
    if goal == "paper":
        return f"scores {number(objective)}"
    within = ""
    if summary["within"] is not None:
        within = f" within {plain_number(summary['within'])}{_measure(summary, summary['within'])}"
    if goal == "coverage":
        is_gain = bool(summary["existing"]) and before is not None
        verb, people = ("gains", summary["gain"]) if is_gain else ("covers", objective)
        weighted = ", weighted by nearness" if summary["decay"] == "linear" else ""
        if is_gain and summary.get("before_bound") is not None:
            # With bays, the existing facilities may be able to serve more than was found.
            surely = quantity(max(0.0, objective - summary["before_bound"]))
            verb += "" if surely == quantity(people) else f" from {surely} to"
        return f"{verb} {amount_in_unit(summary, people)}{within}{weighted}"
    if goal == "fewest":
        is_everyone = summary["served"] >= summary["customers"]
        who = (
            "everyone"
            if is_everyone
            else f"{share(summary['served'], summary['customers'])} of people"
        )
        sites = counted(int(objective), "new site" if summary["existing"] else "site")
        return f"serves {who}{within} with {sites}"
    kind, people = ("mean", summary["customers"] or 1) if goal == "median" else ("worst", 1)
    after = travel_in_unit(summary, objective / people)
    if before is None:
        return f"serves everyone with a {kind} travel of {after}"
    if not summary["gain"]:
        return f"leaves the {kind} travel at {after}"
    return f"cuts the {kind} travel from {quantity(before / people)} to {after}"


def amount_in_unit(summary: Summary, amount: float) -> str:
    """An objective, or a difference of two, such as "1,240 people a day"."""
    goal = summary.get("goal", "paper")
    if goal == "paper":
        return number(amount)
    if goal == "center":
        return travel_in_unit(summary, amount)
    figure = quantity(amount)
    singular = {"people": "person", "sites": "site"} if figure == "1" else {}
    daily = " a day" if summary["days"] > 1 and goal != "fewest" else ""
    return f"{figure} {singular.get(summary['unit'], summary['unit'])}{daily}"


def travel_in_unit(summary: Summary, travel: float) -> str:
    """Such as "1.61 minutes". A table of travel may have no known unit."""
    return quantity(travel) + _measure(summary, travel)


def _measure(summary: Summary, travel: float) -> str:
    measure = summary["measure"] or ""
    return f" {measure.removesuffix('s') if travel == 1 else measure}".rstrip()
