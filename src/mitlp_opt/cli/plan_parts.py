"""The layout of a plan's figures and tables in a terminal."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mitlp_opt.cli.text import and_more, column_table, printable, table
from mitlp_opt.core.figures import MISSING, plain_number, quantity, share, six_places
from mitlp_opt.core.names import first_few
from mitlp_opt.results.figures import plan_figures
from mitlp_opt.results.words import clipped

if TYPE_CHECKING:
    from mitlp_opt.results.facts import Summary
    from mitlp_opt.results.result import Result
    from mitlp_opt.results.tabulated import Row

_MOST_SITES = 200
_MOST_CUSTOMERS = 8
MOST_IDS = 4
_MOST_FACILITIES = 10
_MOST_GROUPS = 20
_MOST_PLANS_BY_HOUR = 12
_LONGEST_NAME = 30
_LEAST_KEY_WIDTH = 10
_PEOPLE_COLUMNS = {
    "served_before": "served today",
    "from_rivals": "from rivals",
    "from_own": "from our own",
    "first_come": "first come",
    "first_come_before": "first come today",
    "turned_away": "turned away",
    "bays": "bays",
    "peak": "peak",
}
_AXES = ("lon", "lat", "x", "y")


def people(count: float | None) -> str:
    return MISSING if count is None else quantity(count)


def summary_text(result: Result, summary: Summary) -> str:
    facts = {"status": _status_text(result, summary)}
    for figure in plan_figures(summary):
        if figure.key:
            today = f"; {figure.text_before} today" if figure.text_before else ""
            facts[figure.key] = f"{figure.text} {figure.unit}".rstrip() + figure.case + today
    facts["seconds"] = f"{result.seconds:.2f}"
    width = max(_LEAST_KEY_WIDTH, *map(len, facts))
    return "\n".join(f"{name:<{width}}  {fact}" for name, fact in facts.items())


def _status_text(result: Result, summary: Summary) -> str:
    if result.reason:
        return f"{result.status}: {printable(result.reason)}"
    if result.status == "optimal":
        proved = "scored, with no other candidate" if summary.is_unopposed else "proved optimal"
        return "assessed as it stands" if summary.is_assessment else proved
    return "feasible, with no bound" if result.bound is None else "feasible"


def sites_text(result: Result) -> str:
    sites = result.rows("sites")
    if not sites and (not result.k or result.rows("closed")):
        return ""
    if not sites:
        nothing = (
            "No new site is needed." if result._goal.counts_sites else "No site is worth opening."
        )
        return nothing if result.has_plan else ""
    text = _sites_table(result, "site", sites[:_MOST_SITES])
    return text + and_more(len(sites) - _MOST_SITES, "site")


def existing_text(result: Result) -> str:
    """Every facility that grows, and the busiest of the others."""
    facilities = result.rows("existing")
    grown = [it for it in facilities if it.get("added_bays")][:_MOST_SITES]
    others = [it for it in facilities if not it.get("added_bays")]
    if not (shown := grown + others[: max(0, _MOST_FACILITIES - len(grown))]):
        return ""
    text = _sites_table(result, "existing", shown)
    return text + and_more(len(facilities) - len(shown), "facility")


def closed_text(result: Result) -> str:
    if not (closed := result.rows("closed")):
        return ""
    text = _sites_table(result, "closed", closed[:_MOST_SITES])
    return text + and_more(len(closed) - _MOST_SITES, "facility")


def _sites_table(result: Result, heading: str, sites: Sequence[Row]) -> str:
    def column(name: str, form: Callable[[Any], str]) -> list[str]:
        return [MISSING if site[name] is None else form(site[name]) for site in sites]

    def is_given(name: str) -> bool:
        return any(site.get(name) not in (None, "") for site in sites)

    is_market = result._goal.has_rivals  # whose assignments are by customer, and not by site
    customers, travel = zip(
        *(
            ("", people(site["mean_travel"])) if is_market else _visitors(result, site["id"])
            for site in sites
        ),
        strict=True,
    )
    columns = {heading: column("id", str)}
    for name in filter(is_given, ("name", "street", "locality")):
        if column(name, str) != columns[heading]:
            columns[name] = column(name, lambda text: clipped(text, _LONGEST_NAME))
    if is_market and heading == "existing":
        whose = ("ours" if it["own"] else it.get("brand") or "rival" for it in sites)
        columns["whose"] = [clipped(str(it), _LONGEST_NAME) for it in whose]
    if result.unit is None:
        columns |= {name: column(name, six_places) for name in ("value", "popularity")}
    elif result._goal.is_weighted:
        columns["score"] = column("value", quantity)
    columns["served"] = column("served", quantity)
    if is_given("capacity") or not (result.unit or "bays" in sites[0]):
        columns["capacity"] = column("capacity", plain_number)
    if is_given("min_load"):
        columns["min load"] = column("min_load", plain_number)
    for name, title in _PEOPLE_COLUMNS.items():
        if name in sites[0]:
            columns[title] = column(name, quantity)
    if any(site.get("from_nowhere") for site in sites):
        columns["from nowhere"] = column("from_nowhere", quantity)
    if heading == "existing" and any(site.get("added_bays") for site in sites):
        columns["added"] = column("added_bays", quantity)
    if result.unit:
        columns["mean travel"] = list(travel)
    if is_given("loss") and not result._goal.counts_sites:
        columns["loss if closed"] = column("loss", quantity)
    if is_given("cost"):
        columns["cost"] = column("cost", plain_number)
    for axis in filter(is_given, _AXES):
        columns[axis] = column(axis, ("{:.1f}" if axis in ("x", "y") else "{:.6f}").format)
    columns |= {} if is_market else {"customers": list(customers)}
    if heading == "closed" or (not result.k and columns.get("served today") == columns["served"]):
        unsaid = ("served", "score", "mean travel", "customers")
        for name in unsaid if heading == "closed" else ("served today",):
            columns.pop(name, None)
    return column_table(columns, {heading, "name", "street", "locality", "whose", "customers"})


def _visitors(result: Result, site: str) -> tuple[str, str]:
    """A few of those whom the site serves, and the mean travel of them all."""
    rows = result._tables["assignments"]  # as arrays, since there may be millions
    here = (rows["site"] == site).nonzero()[0]
    if not len(here):
        return "nobody" if result.unit else "", MISSING
    counts = rows["count"][here]
    a_day = result.days if "arrival" in rows else 1  # then a row is a visit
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


def groups_text(summary: Summary) -> str:
    """The worst served come first."""
    groups = sorted(summary.groups, key=lambda it: (it["share"] or 0, -(it["mean_travel"] or 0)))
    if not (shown := groups[:_MOST_GROUPS]):
        return ""
    names = [clipped(it["group"] or "(blank)", _LONGEST_NAME) for it in shown]
    columns = {"group": names} | {it: [people(g[it]) for g in shown] for it in ("people", "served")}
    for name in ("share", "mean_travel", "worst_travel"):
        for key, title in ((name, name.replace("_", " ")), (f"{name}_before", f"{name} today")):
            is_repeated = key != name and summary.is_assessment
            if any(it[key] is not None for it in shown) and not is_repeated:
                served = key.replace("share", "served")
                columns[title.replace("_travel", "")] = [
                    share(it[served], it["people"]) if name == "share" else people(it[key])
                    for it in shown
                ]
    return column_table(columns, {"group"}) + and_more(len(groups) - len(shown), "group")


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
    return text + and_more(len(by_plan) - _MOST_PLANS_BY_HOUR, "plan")
