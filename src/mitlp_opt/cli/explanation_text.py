"""An explanation as readable text."""

from collections import Counter
from collections.abc import Sequence

from mitlp_opt.cli.plan_parts import hours_text, people, with_count
from mitlp_opt.cli.text import and_more, fixed, paragraph, printable, table
from mitlp_opt.cli.what_if_text import no_plan_text, what_if_title
from mitlp_opt.core.figures import percent, six_places
from mitlp_opt.core.names import first_few
from mitlp_opt.planning.what_ifs.explain import Explanation
from mitlp_opt.results.tabulated import Row

_MOST_CUSTOMERS = 8


def explanation_text(answer: Explanation) -> str:
    if answer.reason:
        return no_plan_text(answer, answer.reason)
    standing = "proved optimal" if answer.status == "optimal" else f"gap {percent(answer.gap)}"
    sites = first_few(answer.plan, most=50) or "no site"
    plan = f"The plan opens {sites}. Objective {six_places(answer.objective)}, {standing}."
    if not answer.result._summary().is_bare_score:
        plan = f"The plan opens {sites} ({standing}). It {answer.result.headline}."
    parts = [what_if_title(answer), paragraph(plan)]
    for site in answer.rows("sites"):
        features, customers = (
            [row for row in answer.rows(name) if row["site"] == site["id"]]
            for name in ("features", "customers")
        )
        parts.append(paragraph(site["summary"]))
        if answer.unit:
            parts.append(_travel_text(customers))
        else:
            parts += [_features_text(site, features), _customers_text(customers)]
    parts.append(hours_text({"turned away": answer.rows("turned_away")}, with_arrivals=True))
    return "\n\n".join(filter(None, parts))


def _travel_text(customers: Sequence[Row]) -> str:
    """The largest, with their mean travel where they come more than once."""
    counts, travel = Counter[str](), Counter[str]()
    for row in customers:
        counts[row["customer"]] += row["count"]
        travel[row["customer"]] += row["count"] * row["travel"]
    rows = [
        [name, people(count), people(travel[name] / count)]
        for name, count in counts.most_common(_MOST_CUSTOMERS)
    ]
    text = table(["customer", "people", "travel"], rows, {"customer"}) if rows else ""
    return text + and_more(len(counts) - len(rows))


def _features_text(site: Row, features: Sequence[Row]) -> str:
    total = {"feature": "total", "value": site["value"], "change": site["change"]}
    rows = [[it["feature"], fixed(it["value"]), fixed(it["change"])] for it in (*features, total)]
    change = f"change of plan {'without' if site['is_open'] else 'with'} it"
    return table(["feature", f"value of {printable(site['id'])}", change], rows, {"feature"})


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
            with_count(row["customer"], row["count"]),
            *(fixed(row[name], 0 if name == "detour_metres" else 4) for name in parts),
        ]
        for row in shown
    ]
    text = table(
        ["customer", *(name.removeprefix("social_") for name in parts)], rows, {"customer"}
    )
    return text + (f"\nand {hidden:,} between these; --json gives them all" if hidden > 0 else "")
