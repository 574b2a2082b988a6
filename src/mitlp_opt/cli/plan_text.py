"""Plans as readable text: one in full, or several side by side."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from textwrap import wrap
from typing import TYPE_CHECKING, Any

import mitlp_opt as mo
from mitlp_opt.cli.text import MISSING, figure, fixed, labelled, percent, printable, table
from mitlp_opt.core.names import first_few
from mitlp_opt.methods.registry import METHODS

if TYPE_CHECKING:
    from mitlp_opt.results.result import Result
    from mitlp_opt.results.tabulated import Row

_MOST_SITES = 200
_MOST_CUSTOMERS = 8
_MOST_IDS = 4


def switched(method: str, choices: Mapping[str, Any]) -> str:
    """The method's name, with the switches among `choices` that depart from it."""
    usual = METHODS[method].switches.given() if method in METHODS else {}
    changes = [f"{n} {choices[n]}" for n in usual if choices.get(n) not in (None, usual[n])]
    return f"{method} ({', '.join(changes)})" if changes else method


def result_text(result: Result) -> str:
    method = switched(result.method, result.switches)
    title = [labelled(result.instance, result.synthetic), f"method {method}"]
    if result.category:
        title.append(f"category {printable(result.category)}")
    title.append(f"k {'=' if result.exactly_k else '<='} {result.k:,}")
    parts = [", ".join(title), _sites_text(result), _summary_text(result)]
    return "\n\n".join(filter(None, parts))


def _summary_text(result: Result) -> str:
    facts = {"status": _status_text(result)}
    if result.has_plan:
        facts["objective"] = figure(result.objective)
        facts["popularity"] = figure(result.popularity)
    if result.bound is not None:
        facts["bound"] = figure(result.bound)
    if result.gap is not None:
        facts["gap"] = percent(result.gap)
    if result.claimed is not None:
        facts["claimed"] = f"{figure(result.claimed)} (the sum of the forest's own nodes)"
    if result.has_plan:
        tenths = 1000 * result.served // max(result.customers, 1)  # down: 100% means everyone
        facts["served"] = (
            f"{people(result.served)} of {people(result.customers)} ({tenths / 10:g}%)"
        )
    if result.first_come is not None:
        facts["served"] += " at best"
        facts["first come"] = _first_come_text(result)
    if result.cost is not None:
        facts["cost"] = f"{result.cost:,.12g} of a budget of {result.budget:,.12g}"
    facts["seconds"] = f"{result.seconds:.2f}"
    return "\n".join(f"{name:<12}{fact}" for name, fact in facts.items())


def people(count: float | None) -> str:
    return MISSING if count is None else f"{round(count, 2):,.12g}"


def _first_come_text(result: Result) -> str:
    text = f"{people(result.first_come)} served" + " on fresh days" * result.drawn
    hours = [row for row in result.rows("turned_away") if row["count"]]
    if not hours:
        return text
    listed = ", ".join(f"{people(row['count'])} at {row['hour']:02}h" for row in hours)
    return "\n".join(wrap(f"{text}; turned away: {listed}", 88, subsequent_indent=" " * 12))


def _status_text(result: Result) -> str:
    if result.reason:
        return f"{result.status}: {printable(result.reason)}"
    if result.status == "optimal":
        return "proved optimal"
    return "feasible, with no bound" if result.bound is None else "feasible"


def _sites_text(result: Result) -> str:
    sites = result.rows("sites")
    if not sites:
        return "No site is worth opening." if result.has_plan else ""
    counts: Counter[tuple[str, str]] = Counter()  # with bays, a customer may have several rows
    for row in result.rows("assignments"):
        counts[row["site"], row["customer"]] += row["count"]
    customers = defaultdict(list)
    for (site, customer), count in counts.items():
        customers[site].append(customer + (f" x{people(count)}" if count > 1 else ""))
    axes: list[str] = [axis for axis in ("lon", "lat", "x", "y") if axis in sites[0]]
    cost = ["cost"] if "cost" in sites[0] else []
    bays = ["bays", "peak", "first come"] if result.has_bays else []
    header = ["site", "value", "popularity", "served", "capacity", *bays, *cost, *axes, "customers"]
    rows = [_site_cells(site, axes, customers[site["id"]]) for site in sites[:_MOST_SITES]]
    text = table(header, rows, {"site", "customers"})
    if len(sites) > _MOST_SITES:
        text += f"\nand {len(sites) - _MOST_SITES:,} more sites; --json and --out give them all"
    return text


def _site_cells(site: dict[str, Any], axes: list[str], customers: list[str]) -> list[str]:
    return [
        site["id"],
        figure(site["value"]),
        figure(site.get("popularity")),
        people(site["served"]),
        MISSING if site["capacity"] is None else f"{site['capacity']:,}",
        *(people(site[name]) for name in ("bays", "peak", "first_come") if name in site),
        *([f"{site['cost']:,.12g}"] if "cost" in site else []),
        *(f"{site[axis]:.{1 if axis in ('x', 'y') else 6}f}" for axis in axes),
        first_few(customers, most=_MOST_CUSTOMERS if len(customers) <= _MOST_CUSTOMERS else 3),
    ]


def what_if_title(answer: mo.Curve | mo.Alternatives | mo.Explanation) -> str:
    category = f", category {printable(answer.category)}" if answer.category else ""
    return f"{labelled(answer.instance, answer.synthetic)}{category}, {answer.seconds:.2f} seconds"


def plans_table(header: list[str], rows: list[list[str]], plans: Sequence[Row]) -> str:
    """Under a budget, each plan's cost comes before the two lists of sites."""
    from mitlp_opt.problem.feasibility import amount

    if any(plan["cost"] is not None for plan in plans):
        header.insert(-2, "cost")
        for row, plan in zip(rows, plans, strict=True):
            row.insert(-2, MISSING if plan["cost"] is None else amount(plan["cost"]))
    return table(header, rows, {"status", "opened", "closed"})


def plan_figures(row: Row, difference: str) -> list[str]:
    return [
        figure(row["objective"]),
        fixed(row[difference]),
        figure(row["bound"]),
        percent(row["gap"]),
    ]


def plan_changes(row: Row) -> list[str]:
    return [first_few(row[name], most=_MOST_IDS) for name in ("opened", "closed")]
