"""`forest build`, `forest query` and `forest show`."""

from __future__ import annotations

import zipfile
from pathlib import Path
from typing import Any

import mitlp_opt as mo
from mitlp_opt.cli import flags
from mitlp_opt.cli.flags import Commands, Parser
from mitlp_opt.cli.plan_text import switched
from mitlp_opt.cli.session import Session, check_targets
from mitlp_opt.cli.text import (
    labelled,
    printable,
    table,
)
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import first_few
from mitlp_opt.instance.areas import AREA_KEYS, named_files
from mitlp_opt.problem.switches import BUILDING, QUERYING
from mitlp_opt.tables.write import PLAN_EXTENSIONS

_BUILD_OPTIONS = ("category", "serve_all", "exclude", *AREA_KEYS, "capacity", "settings", *BUILDING)
_MOST_LEVELS = 40


def add_command(commands: Commands) -> None:
    forest = commands.add_parser("forest", help="build, query or show a CLSTC-forest")
    steps = forest.add_subparsers(required=True, metavar="COMMAND")
    build = flags.add_command(steps, "build", _build, "build a forest and save it")
    flags.add_instance(build)
    build.add_argument("--out", type=Path, required=True, metavar="FOREST", help="where to save it")
    _add_building(build)

    query = flags.add_command(steps, "query", _query, "answer any k from a saved forest")
    query.add_argument("forest", type=Path, metavar="FOREST", help="as saved by `forest build`")
    flags.add_instance(query)
    query.add_argument("-k", type=int, metavar="N", help="open exactly N sites")
    flags.add_switches(query, QUERYING)
    flags.add_plan_output(query)

    show = flags.add_command(steps, "show", _show, "print a forest's statistics, and small trees")
    flags.add_instance(show, "an instance, or a saved forest")
    _add_building(show)


def _add_building(parser: Parser) -> None:
    parser.add_argument("--exact", action="store_true", help="assign optimally, as forest-exact")
    flags.add_switches(parser, BUILDING)
    flags.add_constraints(parser, for_forest=True)
    flags.add_json(parser)


def _build(session: Session) -> int:
    target = session.arguments.out
    check_targets([target], [session.arguments.instance, *named_files(session.given(AREA_KEYS))])
    forest = _built(session)
    forest.save(target)
    summary = forest.to_dict()
    session.answer(lambda: summary, lambda: f"{_text(summary)}\n\nWrote {printable(str(target))}")
    return 0


def _query(session: Session) -> int:
    arguments = session.arguments
    session.check_output(PLAN_EXTENSIONS, [arguments.instance, arguments.forest])
    forest = mo.load_forest(arguments.forest)
    instance = session.load(arguments.instance)
    stop = session.interrupts.keep_plan()
    return session.deliver_plan(mo.query_forest(forest, instance, stop=stop, **session.options()))


def _show(session: Session) -> int:
    path = session.arguments.instance
    # A pipe can be read only once, and a cut archive should still be called a damaged forest.
    if path.suffix == ".forest" or (path.is_file() and zipfile.is_zipfile(path)):
        if session.arguments.exact or session.given(_BUILD_OPTIONS):
            raise InputError(f"{path} is a saved forest, so the options for building do not apply.")
        summary = mo.load_forest(path).to_dict()
    else:
        summary = _built(session).to_dict()
    session.answer(lambda: summary, lambda: _text(summary))
    return 0


def _built(session: Session) -> mo.Forest:
    instance = session.load(session.arguments.instance)
    forest = mo.build_forest(instance, exact=session.arguments.exact, **session.options())
    session.warn(instance.warnings)
    return forest


def _text(summary: dict[str, Any]) -> str:
    method = switched(summary["method"], summary | {"rank_by": None})  # the ranking is named below
    title = [labelled(summary["instance"], summary["synthetic"]), f"method {method}"]
    if summary["category"]:
        title.append(f"category {printable(summary['category'])}")
    title.append(f"ranked by {summary['rank_by']}, built in {summary['seconds']:.2f} s")
    statistics = summary["statistics"]
    rows = [
        [kind, *(f"{statistics[prefix + kind]:,}" for prefix in ("", "full_", "non_full_"))]
        for kind in ("roots", "leaves")
    ]
    sizes = first_few([str(size) for size in statistics["level_sizes"]], most=_MOST_LEVELS)
    parts = [
        ", ".join(title),
        "\n".join(map(printable, summary["trees"] or ())),
        table(["", "all", "full", "not full"], rows, {""}),
        f"height {statistics['height']:,}\nnodes on each level, from the roots down: {sizes}",
    ]
    return "\n\n".join(filter(None, parts))
