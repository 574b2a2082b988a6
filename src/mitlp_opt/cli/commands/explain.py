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
from mitlp_opt.cli.session import Session
from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.query import recorded_query

if TYPE_CHECKING:
    from mitlp_opt.results.tabulated import Row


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
    from mitlp_opt.cli.explanation_text import explanation_text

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
    session.deliver(answer, lambda: explanation_text(answer))
    return 0 if answer.result.has_plan else 1


def _utilities(assignments: Sequence[Row]) -> dict[tuple[str, str], float]:
    return {(it["customer"], it["site"]): it["utility"] for it in assignments if it.get("utility")}


def _read_saved_plan(path: Path) -> _SavedPlan:
    from mitlp_opt.instance.parameters import recorded_model

    try:
        result = json.loads(path.read_bytes())
        saved = _SavedPlan(
            recorded_query(result),
            [row["id"] for row in result["sites"]],
            recorded_model(result),
            # Over several days a customer may come to one site by different trips.
            _utilities(result["assignments"] if result.get("days", 1) == 1 else []),
        )
        has_plan = result["objective"] is not None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{path} is not a result, as `solve --out FILE.json` writes.") from None
    if not has_plan:
        raise InputError(f"{path} holds no plan.")
    return saved
