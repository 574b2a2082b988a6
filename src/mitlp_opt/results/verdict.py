"""What a plan achieves, whom it leaves out and how sure that is, in sentences."""

from typing import NamedTuple

from mitlp_opt.core.control import CutShort
from mitlp_opt.core.figures import a_day, percent, quantity, share, with_unit
from mitlp_opt.core.names import counted
from mitlp_opt.results import bays
from mitlp_opt.results.facts import Summary

_NEAR = 0.1  # "proved within" a wider gap than this would be read as praise
_ENDINGS = {"time_limit": "search ran out of time", "stop": "search was stopped"}


class Verdict(NamedTuple):
    kind: str  # proved, bounded, unproved or failed
    headline: str
    explanation: str


def ending(cut_short: CutShort) -> str:
    return f"The {_ENDINGS[cut_short]}"


def caution(summary: Summary) -> str | None:
    """The first line of every output, if the search was cut short with the plan unproved."""
    if summary.cut_short is None:
        return None
    if summary.objective is None:
        return f"{ending(summary.cut_short)} before it had a plan."
    return f"{ending(summary.cut_short)}; {_doubt(summary)}."


def headline(summary: Summary) -> str:
    """To follow "This plan", for a place that has no line for the caution."""
    if summary.cut_short is None:
        return _achievement(summary)
    cause = _ENDINGS[summary.cut_short]
    return f"is unproved: the {cause}; {_doubt(summary)}. It {_achievement(summary)}"


def claim(summary: Summary) -> str | None:
    """A sentence such as "This plan gains 1,240 people within 10 minutes." None with no plan."""
    if summary.objective is None:
        return None
    plan = "Your own choice of sites" if summary.is_users_own else "This plan"
    plan = "Today's network" if summary.is_assessment else plan
    return f"{plan} {_achievement(summary)}."


def lead(summary: Summary) -> str | None:
    """The claim, to stand above the figures, unless it is only a score that they give too."""
    return None if summary.is_bare_score else claim(summary)


def _achievement(summary: Summary) -> str:
    achieved = bays.headline(summary, summary.goal.headline(summary.achieved))
    achieved += ", measured in straight lines" * summary.goal.is_straight
    if not summary.closed:
        return f"moves no facility, and {achieved}" if summary.query.move else achieved
    moved = summary.moved
    counts = {"closes": len(summary.closed) - moved, "moves": moved}
    changes = [f"{verb} {counted(count, 'facility')}" for verb, count in counts.items() if count]
    if (opened := len(summary.sites) - moved) > 0:
        changes.insert(0, f"opens {counted(opened, 'site')}")
    who = "" if summary.worse_off is None else f". Against today, {worse_off(summary)}"
    return f"{', '.join(changes)}, and {achieved}{who}"


def worse_off(summary: Summary) -> str:
    """Such as "40 people are no longer served and 310 travel further, by 2 minutes on average"."""
    lost, parts = summary.no_longer_served or 0, []
    if lost:
        parts.append((lost, "is no longer served", "are no longer served"))
    if (further := round((summary.worse_off or 0) - lost, 9)) > 0:
        extra = summary.extra_travel
        by = f", by {summary.goal.travel(extra)}{' on average' * (further != 1)}" if extra else ""
        parts.append((further, f"travels further{by}", f"travel further{by}"))
    told = [
        f"{with_unit(quantity(people), 'people', summary.days)} {one if people == 1 else many}"
        for people, one, many in parts
    ]
    return " and ".join(told) or "nobody is worse off"


def reasons(summary: Summary) -> str:
    """Why people are not served, such as "12 out of reach, 3 find no free bay"."""
    if len(summary.unserved) == 1:
        return str(*summary.unserved)
    verbs = {"sites full": "find the sites full", "no free bay": "find no free bay"}
    counts = sorted(summary.unserved.items(), key=lambda pair: -pair[1])
    return ", ".join(f"{quantity(count)} {verbs.get(why, why)}" for why, count in counts)


def left_out(summary: Summary) -> str | None:
    """A sentence on those who are not served, if there are any."""
    if not (people := sum(summary.unserved.values())):
        return None
    who = f"{quantity(people)}{a_day(summary.days)} ({share(people, summary.customers)})"
    when = " by the closest plan found" if summary.objective is None else bays.at_best(summary)
    why = f" Why: {reasons(summary)}." * (not summary.goal.has_rivals)
    return f"{summary.unserved_label}{when}: {who}.{why}"


def verdict(summary: Summary) -> Verdict:
    objective, bound, gap, goal = summary.objective, summary.bound, summary.gap, summary.goal
    if objective is None:
        return _no_plan(summary)
    if gap is None or bound is None:
        return _no_bound(summary)
    sites = counted(summary.k, "new site" if summary.existing else "site")
    others = f"No choice of {sites if summary.exactly_k else f'up to {sites}'}"
    is_any_size = (goal.finds_k and not summary.exactly_k) or summary.closed or not summary.k
    others = f"{'No plan' if is_any_size else others} that meets the constraints"
    proved = "Your choice is proved" if summary.is_users_own else "Proved"
    scope = bays.scope_of_proof(summary)
    if summary.status == "optimal" and summary.is_assessment:
        explanation = "Nothing opens or closes, and people are assigned as well as they can be."
        return Verdict("proved", "Assessed as it stands", explanation + scope)
    if summary.status == "optimal" and summary.is_unopposed:
        explanation = "There are no other candidates, so nothing is known of better places."
        return Verdict("proved", "Scored as given", explanation + scope)
    if summary.status == "optimal":
        return Verdict("proved", f"{proved} optimal", f"{others} {goal.does_better}.{scope}")
    margin = goal.margin(abs(bound - objective), summary.achieved)
    explanation = (
        f"{others} can beat it by more than {margin}. "
        f"That is a limit: what is really left to gain may be less, or nothing.{scope}"
    )
    if summary.cut_short or round(gap, 9) > _NEAR:
        return Verdict("unproved", f"Not proved: {_doubt(summary)}", explanation)
    within = margin if goal.counts_sites else percent(gap)
    best = "best possible" + (" change" if summary.closed else " gain") * summary.gap_is_of_gain
    return Verdict("bounded", f"{proved} within {within} of the {best}", explanation)


def _doubt(summary: Summary) -> str:
    """How much better another plan might be."""
    objective, bound, gap, goal = summary.objective, summary.bound, summary.gap, summary.goal
    if objective is None or bound is None or gap is None:
        return "another plan might be far better"
    is_a_share = min(objective, bound) > 0 and gap < 1
    is_a_share &= not (summary.gap_is_of_gain and (summary.gain or 0) < 0)
    margin = goal.margin(abs(bound - objective), summary.achieved)
    return f"another plan might {goal.might(gap if is_a_share else None, margin)}"


def _no_bound(summary: Summary) -> Verdict:
    if summary.is_heuristic:
        cause = f"It comes from {summary.method}, a heuristic, which gives no bound"
        remedy = "Scoring these sites, or solving with the method exact, gives one."
    else:
        cause, remedy = "The search ended before it had a bound", "Allow it more time to get one."
    return Verdict(
        "unproved",
        "Not proved: a better plan may exist",
        f"{cause}, so nothing is known of how far it is from the best. {remedy}",
    )


def _no_plan(summary: Summary) -> Verdict:
    reason = f"The reason: {str(summary.reason).rstrip('.')}."
    if summary.status != "infeasible":
        return Verdict(
            "unproved", "No plan was found", f"{reason} This does not prove that there is none."
        )
    if summary.is_users_own:
        heading = "Your sites cannot meet the constraints"
        return Verdict("failed", heading, f"{reason} Other sites may be able to.")
    remedy = "This is proved, so more time will not help: a constraint or the data must change."
    return Verdict("failed", "No plan can meet the constraints", f"{reason} {remedy}")
