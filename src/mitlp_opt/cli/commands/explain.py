"""`explain`: say why a site won or lost."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import mitlp_opt as mo
from mitlp_opt.cli import flags
from mitlp_opt.cli.flags import Commands
from mitlp_opt.cli.plan_text import what_if_title
from mitlp_opt.cli.session import Session
from mitlp_opt.cli.text import (
    figure,
    fixed,
    paragraph,
    percent,
    printable,
    table,
)
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import first_few
from mitlp_opt.instance.query import recorded_query

if TYPE_CHECKING:
    from mitlp_opt.results.tabulated import Row

_MOST_CUSTOMERS = 8


class _SavedPlan(NamedTuple):
    query: mo.Query
    sites: list[str]
    model: dict[str, Any]
    utilities: dict[tuple[str, str], float]  # by customer and site

    def has_utilities_of(self, result: mo.Result) -> bool:
        """Earlier results do not record their settings, so only this shows a difference."""
        now = _utilities(result.rows("assignments"))
        shared = now.keys() & self.utilities.keys()
        return all(math.isclose(now[it], self.utilities[it], abs_tol=1e-9) for it in shared)


def add_command(commands: Commands) -> None:
    parser = flags.add_command(commands, "explain", run, "say why a site won or lost")
    flags.add_instance(parser)
    parser.add_argument(
        "--sites",
        "--site",
        type=flags.name_list,
        action="extend",
        metavar="ID,ID",
        help="the sites to explain",
    )
    parser.add_argument(
        "--at",
        type=float,
        nargs=2,
        action="append",
        metavar=("LON", "LAT"),
        help="explain the candidate nearest to here; x and y if the instance has those",
    )
    parser.add_argument(
        "--plan", type=Path, metavar="FILE", help="explain this .json from `solve`, not a new plan"
    )
    flags.add_size(parser)
    flags.add_what_if_search(parser)
    flags.add_output(parser, "also write everything as .json, or a row for each site as .csv")


def run(session: Session) -> int:
    arguments = session.arguments
    if not arguments.sites and not arguments.at:
        raise InputError("name a site with --sites ID, or point at one with --at LON LAT")
    options = session.options() | session.given(["sites", "at"])
    saved = _read_saved_plan(arguments.plan) if arguments.plan else None
    if saved:
        options |= {"query": saved.query, "plan": saved.sites}
    instance = session.load_for(
        mo.Explanation.EXTENSIONS, [arguments.plan] if arguments.plan else []
    )
    is_changed = bool(session.given(["settings", "category"]))  # then on purpose
    if saved and saved.model and not arguments.settings:
        instance = instance.with_model(**saved.model)
    answer = mo.explain(instance, stop=session.interrupts.keep_plan(), **options)
    if saved and not is_changed and not saved.has_utilities_of(answer.result):
        raise InputError(
            f"{arguments.plan} was made with other settings or other data: its customers' "
            "utilities differ here. Give the --settings that it was made with, or solve again."
        )
    session.deliver(answer, lambda: _text(answer))
    return 0 if answer.result.has_plan else 1


def _utilities(assignments: Sequence[Row]) -> dict[tuple[str, str], float]:
    return {(it["customer"], it["site"]): it["utility"] for it in assignments if it.get("utility")}


def _read_saved_plan(path: Path) -> _SavedPlan:
    try:
        result = json.loads(path.read_bytes())
        saved = _SavedPlan(
            recorded_query(result),
            [row["id"] for row in result["sites"]],
            dict(result.get("model") or {}),
            _utilities(result["assignments"]),
        )
        has_plan = result["objective"] is not None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{path} is not a result, as `solve --out FILE.json` writes.") from None
    if not has_plan:
        raise InputError(f"{path} holds no plan.")
    return saved


def _text(answer: mo.Explanation) -> str:
    if answer.reason:
        return f"{what_if_title(answer)}\n\n{paragraph(f'No plan: {answer.reason}.')}"
    standing = "proved optimal" if answer.status == "optimal" else f"gap {percent(answer.gap)}"
    sites = first_few(answer.plan, most=50) or "no site"
    plan = f"The plan opens {sites}. Objective {figure(answer.objective)}, {standing}."
    parts = [what_if_title(answer), paragraph(plan)]
    features, customers = answer.rows("features"), answer.rows("customers")
    for site in answer.rows("sites"):
        parts += [
            paragraph(site["summary"]),
            _features_text(site, [row for row in features if row["site"] == site["id"]]),
            _customers_text([row for row in customers if row["site"] == site["id"]]),
        ]
    return "\n\n".join(filter(None, parts))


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
            row["customer"] + (f" x{row['count']:,}" if row["count"] > 1 else ""),
            *(fixed(row[name], 0 if name == "detour_metres" else 4) for name in parts),
        ]
        for row in shown
    ]
    text = table(
        ["customer", *(name.removeprefix("social_") for name in parts)], rows, {"customer"}
    )
    return text + (f"\nand {hidden:,} between these; --json gives them all" if hidden > 0 else "")
