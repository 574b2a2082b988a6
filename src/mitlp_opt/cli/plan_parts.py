"""The figures and tables that make up the text of a plan."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mitlp_opt.cli.text import (
    MISSING,
    figure,
    percent,
    printable,
    table,
)
from mitlp_opt.core.figures import plain_number, quantity, share
from mitlp_opt.core.names import counted, first_few
from mitlp_opt.results.words import clipped

if TYPE_CHECKING:
    from mitlp_opt.planning.what_ifs.series import WhatIf
    from mitlp_opt.results.result import Result
    from mitlp_opt.results.tabulated import Row

_MOST_SITES = 200
_MOST_CUSTOMERS = 8
MOST_IDS = 4
_MOST_FACILITIES = 10
_MOST_PLANS_BY_HOUR = 12
_LONGEST_NAME = 30
_AXES = ("lon", "lat", "x", "y")


def people(count: float | None) -> str:
    return MISSING if count is None else quantity(count)


def people_of(count: float, everyone: float) -> str:
    return f"{quantity(count)} of {quantity(everyone)} ({share(count, everyone)})"


def amount(answer: Result | WhatIf, value: float | None) -> str:
    """An objective or a bound as a bare figure. Six digits let a small gap show."""
    if answer.unit is None or value is None:
        return figure(value)
    return f"{value:,.0f}" if abs(value) >= 1e5 else f"{value + 0.0:,.6g}"


def unit_text(answer: Result | WhatIf) -> str:
    daily = answer.days > 1 and answer.goal in ("coverage", "median")
    return f"{answer.unit}{' a day' * daily}"


def with_unit(answer: Result | WhatIf, value: float) -> str:
    if value == 1 and answer.goal == "fewest":
        return "1 site"
    return f"{amount(answer, value)} {unit_text(answer)}"


def summary_text(result: Result) -> str:
    facts = {"status": _status_text(result)}
    facts |= _goal_facts(result) if result.unit else _score_facts(result)
    if result.gap is not None:
        is_of_gain = result.goal == "coverage" and result.before
        facts["gap"] = percent(result.gap) + (" of what could be gained" if is_of_gain else "")
    if result.claimed is not None:
        facts["claimed"] = f"{amount(result, result.claimed)} (the sum of the forest's own nodes)"
    if result.has_plan:
        facts |= _served_facts(result)
    if result.cost is not None:
        facts["cost"] = f"{result.cost:,.12g} of a budget of {result.budget:,.12g}"
    facts["seconds"] = f"{result.seconds:.2f}"
    return "\n".join(f"{name:<12}{fact}" for name, fact in facts.items())


def _score_facts(result: Result) -> dict[str, str]:
    figures = {name: getattr(result, name) for name in ("objective", "popularity", "bound")}
    return {name: figure(value) for name, value in figures.items() if value is not None}


def _goal_facts(result: Result) -> dict[str, str]:
    figures = {"objective": result.objective}
    if has_existing := bool(len(result._tables["existing"]["id"])) and result.goal != "fewest":
        figures = {"before": result.before, "after": result.objective, "gain": result.gain}
    facts = {}
    for name, value in (figures | {"bound": result.bound}).items():
        if value is not None:
            facts[name] = with_unit(result, value)
        elif name == "before" and has_existing:
            facts[name] = "the existing facilities alone were not found to serve everyone"
    return facts


def _served_facts(result: Result) -> dict[str, str]:
    daily = " a day" * (result.days > 1)
    facts = {"served": people_of(result.served, result.customers) + daily}
    if result.first_come is not None:
        facts["served"] += ", at best"
        facts["first come"] = people_of(result.first_come, result.first_come_customers or 0) + daily
        facts["first come"] += ", on days that the plan has not seen" * result.drawn
        limit = "" if result.total_bays is None else f", of at most {result.total_bays:,}"
        facts["bays"] = f"{result.added_bays:,} added{limit}"
    if result.mean_travel is not None and result.worst_travel is not None:
        mean, worst = quantity(result.mean_travel), quantity(result.worst_travel)
        facts["travel"] = f"mean {mean}, worst {worst} {result.measure or ''}".rstrip()
    return facts


def _status_text(result: Result) -> str:
    if result.reason:
        return f"{result.status}: {printable(result.reason)}"
    if result.status == "optimal":
        return "proved optimal"
    return "feasible, with no bound" if result.bound is None else "feasible"


def sites_text(result: Result) -> str:
    sites = result.rows("sites")
    if not sites:
        nothing = (
            "No new site is needed." if result.goal == "fewest" else "No site is worth opening."
        )
        return nothing if result.has_plan else ""
    text = _sites_table(result, "site", sites[:_MOST_SITES])
    if len(sites) > _MOST_SITES:
        text += f"\nand {len(sites) - _MOST_SITES:,} more sites; --json and --out give them all"
    return text


def existing_text(result: Result) -> str:
    """Every facility that grows, and the busiest of the others."""
    facilities = result.rows("existing")
    grown = [it for it in facilities if it.get("added_bays")][:_MOST_SITES]
    others = [it for it in facilities if not it.get("added_bays")]
    if not (shown := grown + others[: max(0, _MOST_FACILITIES - len(grown))]):
        return ""
    text = _sites_table(result, "existing", shown)
    if rest := len(facilities) - len(shown):
        text += f"\nand {counted(rest, 'more facility')}; --json gives them all"
    return text


def _sites_table(result: Result, heading: str, sites: Sequence[Row]) -> str:
    def column(name: str, form: Callable[[Any], str]) -> list[str]:
        return [MISSING if site[name] is None else form(site[name]) for site in sites]

    def is_given(name: str) -> bool:
        return any(site.get(name) not in (None, "") for site in sites)

    customers, travel = zip(*(_visitors(result, site["id"]) for site in sites), strict=True)
    columns = {heading: column("id", str)}
    for name in filter(is_given, ("name", "street")):
        if column(name, str) != columns[heading]:
            columns[name] = column(name, lambda text: clipped(text, _LONGEST_NAME))
    if result.unit is None:
        columns |= {name: column(name, figure) for name in ("value", "popularity")}
    elif result.decay == "linear":
        columns["weighted"] = column("value", quantity)
    columns["served"] = column("served", quantity)
    if is_given("capacity") or not (result.unit or result.has_bays):
        columns["capacity"] = column("capacity", plain_number)
    if result.has_bays:
        names = "first_come", "turned_away", "bays", "peak"
        columns |= {name.replace("_", " "): column(name, quantity) for name in names}
    if heading == "existing" and any(site.get("added_bays") for site in sites):
        columns["added"] = column("added_bays", quantity)
    if result.unit:
        columns["mean travel"] = list(travel)
    if is_given("cost"):
        columns["cost"] = column("cost", plain_number)
    for axis in filter(is_given, _AXES):
        columns[axis] = column(axis, ("{:.1f}" if axis in ("x", "y") else "{:.6f}").format)
    columns["customers"] = list(customers)
    return column_table(columns, {heading, "name", "street", "customers"})


def column_table(columns: Mapping[str, Sequence[str]], left: Collection[str]) -> str:
    return table(list(columns), list(zip(*columns.values(), strict=True)), left)


def _visitors(result: Result, site: str) -> tuple[str, str]:
    """A few of those whom the site serves, and the mean travel of them all."""
    rows = result._tables["assignments"]  # as arrays, since there may be millions
    here = (rows["site"] == site).nonzero()[0]
    if not len(here):
        return "nobody" if result.unit else "", MISSING
    counts, a_day = rows["count"][here], result.days if result.has_bays else 1
    by_customer: dict[str, float] = {}
    for customer, count in zip(rows["customer"][here], counts.tolist(), strict=True):
        by_customer[customer] = by_customer.get(customer, 0) + count / a_day
    most = _MOST_CUSTOMERS if len(by_customer) <= _MOST_CUSTOMERS and not result.unit else 3
    order = sorted(by_customer, key=lambda it: -by_customer[it]) if result.unit else [*by_customer]
    names = [with_count(customer, by_customer[customer]) for customer in order[:most]]
    travel = rows["travel"][here] @ counts / counts.sum() if "travel" in rows else None
    return first_few(names, len(by_customer), most), people(travel)


def with_count(customer: str, count: float) -> str:
    return customer if count == 1 else f"{customer} x{quantity(count)}"


def unserved_text(result: Result) -> str:
    unserved, rows = result._tables["unserved"], []
    for reason in sorted(set(unserved["reason"])):
        ids, counts = (unserved[it][unserved["reason"] == reason] for it in ("customer", "count"))
        largest = (-counts).argsort(kind="stable")[:MOST_IDS]
        names = [with_count(ids[row], counts[row]) for row in largest]
        rows.append([reason, quantity(counts.sum()), first_few(names, len(ids))])
    header = ["unserved", "people a day" if result.days > 1 else "people", "customers"]
    return table(header, rows, {"unserved", "customers"}) if rows else ""


def hours_text(plans: Mapping[str, Sequence[Row]], with_arrivals: bool = False) -> str:
    """A column for each plan's `turned_away`, over the hours in which any turns someone away."""
    by_plan = {name: rows for name, rows in plans.items() if rows}
    if not by_plan:
        return ""
    hours = sorted({it["hour"] for rows in by_plan.values() for it in rows if it["count"]})
    if not hours:
        return "First come, first served, nobody within reach is turned away."
    columns = {"hour": [f"{hour:02}:00" for hour in hours]}
    for name, rows in list(by_plan.items())[:_MOST_PLANS_BY_HOUR]:
        if with_arrivals:
            columns["arriving"] = [quantity(rows[hour]["arriving"]) for hour in hours]
        columns[name] = [quantity(rows[hour]["count"]) for hour in hours]
    text = f"Turned away by hour, first come, first served:\n{column_table(columns, {'hour'})}"
    rest = len(by_plan) - _MOST_PLANS_BY_HOUR
    return text + (f"\nand {counted(rest, 'more plan')}; --json gives them all" if rest > 0 else "")
