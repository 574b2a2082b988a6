"""Results as readable text."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from mitlp_opt.cli.text import MISSING, figure, labelled, percent, printable, table
from mitlp_opt.core.names import first_few
from mitlp_opt.planning.gap import Comparison
from mitlp_opt.problem.switches import UNSET
from mitlp_opt.results.result import Result

_MOST_SITES = 200
_MOST_CUSTOMERS = 8


def switched(method: str, choices: Mapping[str, Any]) -> str:
    """The method's name, with the switches among `choices` that depart from it."""
    usual = UNSET.for_method(method).given()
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


def comparison_text(comparison: Comparison) -> str:
    header = ["instance", "k", "method", "status", "objective", "popularity", "served", "bound"]
    header += ["gap", "by sites", "by assignment", "claimed", "seconds"]
    rows = [
        [
            labelled(row.instance, row.synthetic),
            str(row.k),
            switched(row.method, vars(row)),
            row.status,
            figure(row.objective),
            figure(row.popularity),
            f"{row.served:,}",
            figure(row.bound) + ("" if row.bound_is_tight or row.bound is None else "*"),
            percent(row.gap),
            percent(row.gap_sites),
            percent(row.gap_assignment),
            figure(row.claimed),
            f"{row.seconds:.2f}",
        ]
        for row in comparison.records
    ]
    notes = ["Each gap is split into what the choice of sites lost and what the assignment lost."]
    if any(row.claimed is not None for row in comparison.records):
        notes.append("A forest is built once for every k; each of its rows counts that time.")
    if any(row.bound is not None and not row.bound_is_tight for row in comparison.records):
        notes.append("* Not proved tight: the true gaps may be smaller.")
    return "\n".join([table(header, rows, {"instance", "method", "status"}), "", *notes])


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
        facts["served"] = f"{result.served:,} of {result.customers:,} ({tenths / 10:g}%)"
    if result.cost is not None:
        facts["cost"] = f"{result.cost:,.12g} of a budget of {result.budget:,.12g}"
    facts["seconds"] = f"{result.seconds:.2f}"
    return "\n".join(f"{name:<12}{fact}" for name, fact in facts.items())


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
    customers = defaultdict(list)
    for row in result.rows("assignments"):
        times = f" x{row['count']:,}" if row["count"] > 1 else ""
        customers[row["site"]].append(row["customer"] + times)
    axes: list[str] = [axis for axis in ("lon", "lat", "x", "y") if axis in sites[0]]
    cost = ["cost"] if "cost" in sites[0] else []
    header = ["site", "value", "popularity", "served", "capacity", *cost, *axes, "customers"]
    rows = [_site_cells(site, axes, customers[site["id"]]) for site in sites[:_MOST_SITES]]
    text = table(header, rows, {"site", "customers"})
    if len(sites) > _MOST_SITES:
        text += f"\nand {len(sites) - _MOST_SITES:,} more sites; --json and --out give them all"
    return text


def _site_cells(site: dict[str, Any], axes: list[str], customers: list[str]) -> list[str]:
    return [
        site["id"],
        figure(site["value"]),
        figure(site["popularity"]),
        f"{site['served']:,}",
        MISSING if site["capacity"] is None else f"{site['capacity']:,}",
        *([f"{site['cost']:,.12g}"] if "cost" in site else []),
        *(f"{site[axis]:.{1 if axis in ('x', 'y') else 6}f}" for axis in axes),
        first_few(customers, most=_MOST_CUSTOMERS if len(customers) <= _MOST_CUSTOMERS else 3),
    ]
