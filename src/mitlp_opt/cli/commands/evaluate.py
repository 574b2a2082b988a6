"""`evaluate`: test how well methods predict facilities."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import mitlp_opt as mo
from mitlp_opt.cli import flags
from mitlp_opt.cli.commands.learn import SEARCH, WORKERS, add_search
from mitlp_opt.cli.flags import Commands
from mitlp_opt.cli.session import Session, check_targets
from mitlp_opt.cli.text import labelled, paragraph, printable, table
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.figures import MISSING, percent
from mitlp_opt.research.evaluation import defaults
from mitlp_opt.research.evaluation.defaults import CONTROLS, MODELS
from mitlp_opt.research.learning.defaults import PROTOCOLS
from mitlp_opt.tables.write import checked_extension

if TYPE_CHECKING:
    from mitlp_opt.results.tabulated import Row

_OWN = ("k", "category", "protocols", "methods", "repeats", "test_share", "ablations", "resume")


def add_command(commands: Commands) -> None:
    parser = flags.add_command(
        commands, "evaluate", run, "test how well methods predict facilities"
    )
    parser.epilog = "Exit status: 0, or 1 if nothing was predicted, or 2 for bad input or usage."
    flags.add_instance(parser, "a city with facilities")
    add = parser.add_argument
    for names, metavar, meaning in (
        (("--category", "--categories"), "C,C", "kinds of facility (default: the query's)"),
        (
            ("--protocols", "--protocol"),
            "P,P",
            f"of {', '.join(PROTOCOLS)} (default: all that can run)",
        ),
        (("--methods", "--method"), "M,M", f"of {', '.join(defaults.METHODS)} (default: all)"),
    ):
        add(*names, type=flags.name_list, action="extend", metavar=metavar, help=meaning)
    sizes = f"sites to predict (default: {','.join(map(str, defaults.SIZES))} as facilities allow)"
    add("-k", "--k", type=flags.number_list, action="extend", metavar="N,N", help=sizes)
    add("--repeats", type=int, metavar="N", help=f"random splits (default: {defaults.REPEATS})")
    share = f"of the facilities, hidden for the test (default: {defaults.TEST_SHARE})"
    add("--test-share", type=float, metavar="SHARE", help=share)
    add("--no-ablations", dest="ablations", action="store_false", help="leave every feature in")
    add("--share-weights", action="store_true", help="learn once for both exact and forest")
    add("--resume", type=Path, metavar="DIR", help="save finished jobs here, and reuse them")
    add_search(parser, defaults.TRIALS, defaults.FOLDS)
    flags.add_output(parser, "write everything (.json), the rows (.csv) or their plot (.png)")
    add("--ablation-out", type=Path, metavar="FILE", help="write the ablations (.csv or .png)")
    add("--map", type=Path, metavar="FILE", help="draw the first prediction and the truth (.png)")


def run(session: Session) -> int:
    arguments = session.arguments
    _check_extra_files(session)
    answer = mo.evaluate(
        session.load_for(mo.Evaluation.EXTENSIONS),
        **session.given((*_OWN, "share_weights", *SEARCH, *WORKERS)),
        progress=session.console.on_progress,
        stop=session.interrupts.keep_plan(),
    )
    if not answer.rows("rows"):
        arguments.out = []
        session.deliver(answer, lambda: "Nothing was predicted or written.")
        return 1
    session.deliver(answer, lambda: "\n\n".join(_text(answer)))
    if arguments.map:
        answer.write_map(arguments.map)
    if arguments.ablation_out:
        answer.write(arguments.ablation_out, "ablations")
    return 0


def _check_extra_files(session: Session) -> None:
    arguments, targets = session.arguments, list(session.arguments.out)
    for path, known in (arguments.map, [".png"]), (arguments.ablation_out, [".csv", ".png"]):
        if path:
            checked_extension(path, known)
            targets.append(path)
    check_targets(targets, [arguments.instance])
    learns = set(arguments.methods or MODELS) & set(MODELS)
    if arguments.ablation_out and not (arguments.ablations and learns):
        raise InputError(f"--ablation-out needs ablations, and one of {', '.join(MODELS)}")


def _text(answer: mo.Evaluation) -> Iterator[str]:
    yield f"{labelled(answer.instance, answer.synthetic)}: hits within {answer.radius:g} m"
    groups = defaultdict(list)
    for row in answer.rows("rows") + answer.rows("ablations"):
        groups[row["protocol"], row["category"]].append(row)
    header = ["k", "method", "precision", "95% interval", "RMSE, m", "95% interval ", "worst gap"]
    for (protocol, category), rows in groups.items():
        rows.sort(key=lambda row: ("without" in row, row["k"], -row["precision"], row["rmse"]))
        lines = table(header, [_cells(row) for row in rows], {"method"})
        yield f"{protocol}, {printable(category)}\n{lines}"
        if verdict := _verdict([row for row in rows if "without" not in row]):
            yield paragraph(verdict)


def _cells(row: Row) -> list[str]:
    def span(name: str, form: str) -> str:
        low, high = row[f"{name}_low"], row[f"{name}_high"]
        return MISSING if low is None else f"{low:{form}} to {high:{form}}"

    method = row["method"] + (f" without {row['without']}" if "without" in row else "")
    figures = f"{row['precision']:.1%}", span("precision", ".1%"), f"{row['rmse']:,.0f}"
    return [f"{row['k']:,}", method, *figures, span("rmse", ",.0f"), percent(row["worst_gap"])]


def _verdict(rows: list[Row]) -> str | None:
    def best(k: int, methods: tuple[str, ...]) -> float | None:
        found = [row["precision"] for row in rows if row["k"] == k and row["method"] in methods]
        return max(found, default=None)

    pairs = {row["k"]: (best(row["k"], CONTROLS), best(row["k"], MODELS)) for row in rows}
    beaten = [
        str(k)
        for k, (control, model) in pairs.items()
        if control is not None and model is not None and control >= model
    ]
    if not beaten:
        return None
    return f"A control is at least as precise as the model at k = {', '.join(beaten)}."
