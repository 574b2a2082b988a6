"""What a plan achieves, whom it leaves out and how sure that is, in the goal's unit."""

from typing import NamedTuple

from mitlp_opt.core.figures import at_most, number, quantity, share
from mitlp_opt.core.names import counted
from mitlp_opt.results.headline import achievement, amount_in_unit, headline, travel_in_unit
from mitlp_opt.results.scene import Summary
from mitlp_opt.results.words import a_day

_UNPROVED = "Not proved: a better plan may exist"


class Verdict(NamedTuple):
    kind: str  # proved, bounded, unproved or failed
    headline: str
    explanation: str


class Change(NamedTuple):
    """The figure that the goal is about, with no new site and with the plan."""

    label: str
    before: str | None  # None if nothing exists yet
    after: str


def claim(summary: Summary) -> str | None:
    """A sentence such as "This plan gains 1,240 people within 10 minutes." None with no plan."""
    if summary["objective"] is None:
        return None
    plan = "Your own choice of sites" if summary["method"] == "score" else "This plan"
    return f"{plan} {headline(summary)}."


def lead(summary: Summary) -> str | None:
    """The claim in brief, to stand above the other figures. The paper's score makes none."""
    if summary["objective"] is None or summary["goal"] == "paper":
        return None
    plan = "your own choice of sites" if summary["method"] == "score" else "this plan"
    subject = f"At best, {plan}" if summary["has_bays"] else plan.capitalize()
    return f"{subject} {achievement(summary)}."


def change(summary: Summary) -> Change:
    """For a result with a plan."""
    goal, before, after = summary["goal"], summary["before"], summary["objective"]
    if goal == "paper":
        return Change("Score", None, number(after))
    if goal == "fewest":
        return Change(
            "New sites needed" if summary["existing"] else "Sites needed", None, quantity(after)
        )
    if goal == "coverage":
        label = "People served, weighted" if summary["decay"] == "linear" else "People served"
        label += a_day(summary) + ", at best" * summary["has_bays"]
        figures = before, after
    else:
        label = "Mean travel" if goal == "median" else "Worst travel"
        label += f", {summary['measure']}" if summary["measure"] else ""
        people = (summary["customers"] or 1) if goal == "median" else 1
        figures = before and before / people, after / people
    if not summary["existing"]:
        return Change(label, None, quantity(figures[1]))
    # Without a figure, the existing facilities cannot serve everyone or were not seated in time.
    return Change(label, None if figures[0] is None else quantity(figures[0]), quantity(figures[1]))


def reasons(summary: Summary) -> str:
    """Why people are not served, such as "12 out of reach, 3 find no free bay"."""
    if len(summary["unserved"]) == 1:
        return str(*summary["unserved"])
    verbs = {"sites full": "find the sites full", "no free bay": "find no free bay"}
    counts = sorted(summary["unserved"].items(), key=lambda pair: -pair[1])
    return ", ".join(f"{quantity(count)} {verbs.get(why, why)}" for why, count in counts)


def left_out(summary: Summary) -> str | None:
    """A sentence on those who are not served, if there are any."""
    if not (people := sum(summary["unserved"].values())):
        return None
    who = f"{quantity(people)}{a_day(summary)} ({share(people, summary['customers'])})"
    when = ", even at best" if summary["has_bays"] else ""
    when = " by the closest plan found" if summary["objective"] is None else when
    return f"Not served{when}: {who}. Why: {reasons(summary)}."


def verdict(summary: Summary) -> Verdict:
    is_own = summary["method"] == "score"
    if summary["objective"] is None:
        return _no_plan(summary, is_own)
    if summary["gap"] is None:
        return _no_bound(summary)
    goal, sites = (
        summary["goal"],
        counted(summary["k"], "new site" if summary["existing"] else "site"),
    )
    others = f"No choice of {sites if summary['exactly_k'] else f'up to {sites}'}"
    others = f"{'No plan' if goal == 'fewest' else others} that meets the constraints"
    scope = " This is about the best case." if summary["has_bays"] else ""
    if summary["status"] == "optimal":
        better = {"paper": "scores higher", "fewest": "has fewer sites"}.get(goal, "does better")
        exactness = "" if goal == "fewest" else ", to within one part in a million"
        return Verdict(
            "proved",
            "Your choice is proved optimal" if is_own else "Proved optimal",
            f"{others} {better}{exactness}.{scope}",
        )
    objective, bound = summary["objective"], summary["bound"]
    left = _left_to_gain(summary, abs(bound - objective))
    # A share says nothing where the two figures lie on either side of zero.
    is_a_share = objective * bound > 0 and goal != "fewest"
    within = f"{at_most(100 * summary['gap'])}%" if is_a_share else left
    best = "best possible gain" if goal == "coverage" and summary["before"] else "best possible"
    standing = f"{'Your choice is proved' if is_own else 'Proved'} within {within} of the {best}"
    is_empty = is_a_share and summary["gap"] >= 1  # "within 100%" would sound like praise
    return Verdict(
        *(("unproved", _UNPROVED) if is_empty else ("bounded", standing)),
        f"{others} can beat it by more than {left}. "
        f"That is a limit: what is really left to gain may be less, or nothing.{scope}",
    )


def _left_to_gain(summary: Summary, amount: float) -> str:
    if summary["goal"] == "paper":
        return at_most(amount)
    if summary["goal"] == "median":
        mean = float(at_most(amount / (summary["customers"] or 1)).replace(",", ""))
        return f"{travel_in_unit(summary, mean)} a person"
    return amount_in_unit(summary, float(at_most(amount).replace(",", "")))


def _no_bound(summary: Summary) -> Verdict:
    if summary["heuristic"]:
        cause = f"It comes from {summary['method']}, a heuristic, which gives no bound"
        remedy = "Scoring these sites, or solving with the method exact, gives one."
    else:
        cause, remedy = "The search ended before it had a bound", "Allow it more time to get one."
    return Verdict(
        "unproved",
        _UNPROVED,
        f"{cause}, so nothing is known of how far it is from the best. {remedy}",
    )


def _no_plan(summary: Summary, is_own: bool) -> Verdict:
    reason = f"The reason: {summary['reason'].rstrip('.')}."
    if summary["status"] != "infeasible":
        return Verdict(
            "unproved", "No plan was found", f"{reason} This does not prove that there is none."
        )
    if is_own:
        heading = "Your sites cannot meet the constraints"
        return Verdict("failed", heading, f"{reason} Other sites may be able to.")
    remedy = "This is proved, so more time will not help: a constraint or the data must change."
    return Verdict("failed", "No plan can meet the constraints", f"{reason} {remedy}")
