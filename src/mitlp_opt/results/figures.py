"""The figures of a plan, in the order in which they are shown."""

from collections.abc import Iterator

from mitlp_opt.core.figures import (
    Figure,
    a_day,
    number,
    out_of,
    percent,
    plain_number,
    share,
    six_digits,
    six_places,
)
from mitlp_opt.problem.goal import Goal
from mitlp_opt.results import bays, market
from mitlp_opt.results.facts import Summary
from mitlp_opt.results.loads import load_lines
from mitlp_opt.results.verdict import reasons, worse_off


def plan_figures(summary: Summary) -> list[Figure]:
    if summary.objective is None:
        return [*_objectives(summary), *([_unserved(summary)] if summary.unserved else [])]
    goal = summary.goal
    own, served = goal.figures(summary.achieved), _served(summary)
    if goal.unit is None and summary.bound is not None:
        own.append(Figure(None, "Upper bound", summary.bound, rounding=number))
    return [
        *_objectives(summary),
        *bays.first_come_figures(summary),
        *([served, *own] if goal.counts_people and not goal.seeks_least else [*own, served]),
        *market.figures(summary),
        *([_unserved(summary)] if summary.unserved or not goal.has_rivals else []),
        *bays.other_figures(summary),
        *_travel(summary),
        *load_lines(summary),
        *_worse_off(summary),
        *_resources(summary),
    ]


def objective_text(goal: Goal, value: float | None) -> str:
    """An objective or a bound, without its unit."""
    return six_places(value) if goal.unit is None or value is None else six_digits(value)


def _objectives(summary: Summary) -> Iterator[Figure]:
    """As the search counts, for whoever runs it."""
    goal = summary.goal

    def in_unit(value: float) -> str:
        return goal.amount(objective_text(goal, value), summary.days)

    values = {"objective": summary.objective, "popularity": summary.popularity}
    if summary.is_assessment:
        values["bound"] = None if summary.status == "optimal" else summary.bound
    elif summary.has_existing and not goal.counts_sites:
        values = {"before": summary.before, "after": summary.objective, "gain": summary.gain}
        if summary.before is None:
            alone = "the existing facilities alone were not found to serve everyone"
            is_unknown = bays.BEFORE_UNKNOWN.shared in summary.warnings
            yield Figure("before", None, "not known" if is_unknown else alone)
    for key, value in ({**values, "bound": values.get("bound", summary.bound)}).items():
        if value is not None:
            yield Figure(key, None, value, rounding=in_unit)
    if summary.gap is not None and not (summary.is_assessment and summary.status == "optimal"):
        whole = "of the change" if summary.closed else "of what could be gained"
        whole *= summary.gap_is_of_gain
        yield Figure("gap", None, summary.gap, whole, percent)
    if summary.claimed is not None:
        yield Figure("claimed", None, summary.claimed, "(the forest's own nodes, summed)", in_unit)


def _served(summary: Summary) -> Figure:
    goal, case = summary.goal, bays.at_best(summary)
    is_news = case or (goal.counts_people and not goal.needs_everyone)
    label = "People served" if is_news else None
    whole = out_of(summary.served, summary.customers, summary.days)
    before = None if summary.is_assessment else summary.served_before
    return Figure("served", label, summary.served, whole, before=before, case=case)


def _unserved(summary: Summary) -> Figure:
    label = f"{summary.unserved_label}{a_day(summary.days)}"
    case = " by the closest plan found" if summary.objective is None else bays.at_best(summary)
    people = sum(summary.unserved.values()) or "nobody"
    why = "people" if summary.goal.has_rivals and summary.unserved else reasons(summary)
    return Figure(None, label, people, why, case=case)


def _travel(summary: Summary) -> Iterator[Figure]:
    """A lay reader is given the one of the two that the goal's own figure is not."""
    goal, noun = summary.goal, "detour" if summary.has_trips else "travel"
    told = "worst" if goal.sums_travel else "mean"
    for kind, value in (("mean", summary.mean_travel), ("worst", summary.worst_travel)):
        if value is not None:
            is_told = kind == told and not bays.at_best(summary)
            label = f"{kind.capitalize()} {noun}" if is_told else None
            yield Figure(f"{kind} travel", label, value, rounding=goal.travel)


def _worse_off(summary: Summary) -> Iterator[Figure]:
    """Capacities can send someone further even where nothing closes."""
    if summary.worse_off is not None and (summary.closed or summary.worse_off):
        whole = out_of(summary.worse_off, summary.customers, summary.days)
        whole += f": {worse_off(summary)}" * (not summary.closed)  # or the headline says so
        whole *= bool(summary.worse_off)
        yield Figure("worse off", "Worse off than today", summary.worse_off or "nobody", whole)


def _resources(summary: Summary) -> Iterator[Figure]:
    capacities = [site["capacity"] for site in summary.sites + summary.existing]
    if None not in capacities and sum(capacities):
        yield Figure(None, "Capacity used", share(summary.served, sum(capacities)))
    if summary.cost is not None and (budget := summary.query.budget) is not None:
        whole = f"of a budget of {plain_number(budget)}"
        yield Figure("cost", "Cost", summary.cost, whole, plain_number)
