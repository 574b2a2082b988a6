"""The commands `curve`, `explain` and `alternatives`."""

import json
from pathlib import Path
from typing import Any

import mitlp_opt as mo
from mitlp_opt.cli.session import Session
from mitlp_opt.cli.tabulated_output import deliver, load_for
from mitlp_opt.cli.what_if_views import alternatives_text, curve_text, explanation_text
from mitlp_opt.core.errors import InputError

_SAVED_QUERY = ("category", "serve_all", "require", "exclude")


def curve(session: Session) -> int:
    instance = load_for(session, mo.Curve)
    stop = session.interrupts.keep_plan()
    answer = mo.curve(instance, stop=stop, **session.given(["at_most"]), **session.options())
    deliver(session, answer, lambda: curve_text(answer))
    return 0 if any(result.has_plan for result in answer.results.values()) else 1


def explain(session: Session) -> int:
    arguments = session.arguments
    if not arguments.sites and not arguments.at:
        raise InputError("name a site with --sites ID, or point at one with --at LON LAT")
    options = session.options() | session.given(["sites", "at"])
    if arguments.plan:
        saved = _saved_plan(arguments.plan)
        if options.keys() & {"k", "max_k"}:
            saved = {name: value for name, value in saved.items() if name not in ("k", "max_k")}
        options = saved | options
    instance = load_for(session, mo.Explanation, [arguments.plan] if arguments.plan else [])
    answer = mo.explain(instance, stop=session.interrupts.keep_plan(), **options)
    deliver(session, answer, lambda: explanation_text(answer))
    return 0 if answer.result.has_plan else 1


def alternatives(session: Session) -> int:
    options = session.options() | session.given(["plans", "differ", "radius"])
    instance = load_for(session, mo.Alternatives)
    answer = mo.alternatives(instance, stop=session.interrupts.keep_plan(), **options)
    deliver(session, answer, lambda: alternatives_text(answer))
    return 0 if answer.results else 1


def _saved_plan(path: Path) -> dict[str, Any]:
    """The keywords that give a saved result's sites and its constraints."""
    try:
        result = json.loads(path.read_bytes())
        options = {name: result[name] for name in _SAVED_QUERY}
        options["plan"] = [row["id"] for row in result["sites"]]
        options["k" if result["exactly_k"] else "max_k"] = result["k"]
        options["budget"] = float("inf") if result["budget"] is None else result["budget"]
        options["min_spacing"] = result["min_spacing"] or 0
        has_plan = result["objective"] is not None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f"{path} is not a result, as `solve --out FILE.json` writes.") from None
    if not has_plan:
        raise InputError(f"{path} holds no plan.")
    return options
