"""The what-ifs as readable text."""

import math
from collections.abc import Sequence

from mitlp_opt.cli.tabulated_output import paragraph
from mitlp_opt.cli.text import MISSING, figure, labelled, percent, printable, table
from mitlp_opt.core.names import first_few
from mitlp_opt.planning.what_ifs.alternatives import BOUND_MEANING, Alternatives
from mitlp_opt.planning.what_ifs.curve import Curve
from mitlp_opt.planning.what_ifs.explain import Explanation
from mitlp_opt.problem.feasibility import amount
from mitlp_opt.results.tabulated import Row

_MOST_IDS = 4
_MOST_CUSTOMERS = 8
_WORDS = {"status", "opened", "closed", "feature", "customer"}


def curve_text(curve: Curve) -> str:
    points = curve.rows("points")
    size = "k" if curve.exactly_k else "at most"
    rows = [
        [
            f"{point['k']:,}",
            point["status"],
            *_figures(point, "gain"),
            MISSING if point["objective"] is None else _share(point["served"], curve.customers),
            *_changes(point),
        ]
        for point in points
    ]
    header = [size, "status", "objective", "gain", "bound", "gap", "served", "opened", "closed"]
    reasons = {point["reason"]: point["k"] for point in reversed(points) if point["reason"]}
    notes = [f"k = {k:,}: {reason}." for reason, k in reversed(reasons.items())]
    notes.append(
        "`gain` is for each site added since the plan above; `opened` and `closed` are against "
        "that plan too. --json and --out give every site."
    )
    return "\n\n".join(
        [_title(curve), _plans_table(header, rows, points), "\n".join(map(paragraph, notes))]
    )


def alternatives_text(answer: Alternatives) -> str:
    if answer.reason:
        return f"{_title(answer)}\n\n{paragraph(f'No plan: {answer.reason}.')}"
    plans = answer.rows("plans")
    rows = [
        [str(it["rank"]), it["status"], *_figures(it, "loss"), f"{it['served']:,}", *_changes(it)]
        for it in plans
    ]
    header = ["plan", "status", "objective", "loss", "bound", "gap", "served", "opened", "closed"]
    first = f"Plan 1 opens {first_few(plans[0]['sites'], most=50) or 'no site'}."
    parts = [paragraph(first), _plans_table(header, rows, plans)]
    return "\n\n".join([_title(answer), *parts, paragraph(f"{answer.rule} {BOUND_MEANING}")])


def explanation_text(answer: Explanation) -> str:
    if answer.reason:
        return f"{_title(answer)}\n\n{paragraph(f'No plan: {answer.reason}.')}"
    standing = "proved optimal" if answer.status == "optimal" else f"gap {percent(answer.gap)}"
    sites = first_few(answer.plan, most=50) or "no site"
    plan = f"The plan opens {sites}. Objective {figure(answer.objective)}, {standing}."
    parts = [_title(answer), paragraph(plan)]
    features, customers = answer.rows("features"), answer.rows("customers")
    for site in answer.rows("sites"):
        parts += [
            paragraph(site["summary"]),
            _features_text(site, [row for row in features if row["site"] == site["id"]]),
            _customers_text([row for row in customers if row["site"] == site["id"]]),
        ]
    return "\n\n".join(filter(None, parts))


def _plans_table(header: list[str], rows: list[list[str]], plans: Sequence[Row]) -> str:
    """Under a budget, each plan's cost comes before the two lists of sites."""
    if any(plan["cost"] is not None for plan in plans):
        header.insert(-2, "cost")
        for row, plan in zip(rows, plans, strict=True):
            row.insert(-2, MISSING if plan["cost"] is None else amount(plan["cost"]))
    return table(header, rows, _WORDS)


def _features_text(site: Row, features: Sequence[Row]) -> str:
    total = {"feature": "total", "value": site["value"], "change": site["change"]}
    rows = [[it["feature"], _fixed(it["value"]), _fixed(it["change"])] for it in (*features, total)]
    change = f"change of plan {'without' if site['is_open'] else 'with'} it"
    return table(["feature", f"value of {printable(site['id'])}", change], rows, _WORDS)


def _customers_text(customers: Sequence[Row]) -> str:
    """The best and the worst, which is where a site is won and lost."""
    if not customers:
        return ""
    hidden, half = len(customers) - _MOST_CUSTOMERS, _MOST_CUSTOMERS // 2
    shown = [*customers[:half], *customers[-half:]] if hidden > 0 else customers
    parts = [name for name in list(shown[0])[3:] if any(row[name] for row in shown)]
    parts = ["utility"] if "values" in shown[0] else parts  # a value instance has no other
    rows = [
        [
            row["customer"] + (f" x{row['count']:,}" if row["count"] > 1 else ""),
            *(_fixed(row[name], 0 if name == "detour_metres" else 4) for name in parts),
        ]
        for row in shown
    ]
    text = table(["customer", *(name.removeprefix("social_") for name in parts)], rows, _WORDS)
    return text + (f"\nand {hidden:,} between these; --json gives them all" if hidden > 0 else "")


def _title(answer: Curve | Alternatives | Explanation) -> str:
    category = f", category {printable(answer.category)}" if answer.category else ""
    return f"{labelled(answer.instance, answer.synthetic)}{category}, {answer.seconds:.2f} seconds"


def _figures(row: Row, difference: str) -> list[str]:
    return [
        figure(row["objective"]),
        _fixed(row[difference]),
        figure(row["bound"]),
        percent(row["gap"]),
    ]


def _changes(row: Row) -> list[str]:
    return [first_few(row[name], most=_MOST_IDS) for name in ("opened", "closed")]


def _share(served: int, customers: int) -> str:
    return f"{served:,} ({math.floor(1000 * served / customers) / 10:g}%)"  # down: 100% is everyone


def _fixed(value: float | None, places: int = 6) -> str:
    return MISSING if value is None else f"{round(value, places) + 0.0:,.{places}f}"
