"""The `evaluate` command."""

from collections import defaultdict
from collections.abc import Iterator

import mitlp_opt as mo
from mitlp_opt.cli.learn_arguments import SEARCH, WORKERS
from mitlp_opt.cli.session import Session
from mitlp_opt.cli.tabulated_output import deliver, load_for, paragraph
from mitlp_opt.cli.targets import check_targets
from mitlp_opt.cli.text import MISSING, labelled, percent, printable, table
from mitlp_opt.core.errors import InputError
from mitlp_opt.research.evaluation.defaults import CONTROLS, LEARNERS
from mitlp_opt.results.tabulated import Row
from mitlp_opt.tables.write import checked_extension

_OWN = ("k", "category", "protocols", "methods", "repeats", "test_share", "ablations", "resume")


def evaluate(session: Session) -> int:
    arguments = session.arguments
    _check_extra_files(session)
    answer = mo.evaluate(
        load_for(session, mo.Evaluation),
        **session.given((*_OWN, "share_weights", *SEARCH, *WORKERS)),
        progress=session.console.on_progress,
        stop=session.interrupts.keep_plan(),
    )
    if not answer.rows("rows"):
        arguments.out = []
        deliver(session, answer, lambda: "Nothing was predicted or written.")
        return 1
    deliver(session, answer, lambda: "\n\n".join(_text(answer)))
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
    learns = set(arguments.methods or LEARNERS) & set(LEARNERS)
    if arguments.ablation_out and not (arguments.ablations and learns):
        raise InputError(f"--ablation-out needs ablations, and one of {', '.join(LEARNERS)}")


def _text(answer: "mo.Evaluation") -> Iterator[str]:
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

    pairs = {row["k"]: (best(row["k"], CONTROLS), best(row["k"], LEARNERS)) for row in rows}
    beaten = [
        str(k)
        for k, (control, model) in pairs.items()
        if control is not None and model is not None and control >= model
    ]
    if not beaten:
        return None
    return f"A control is at least as precise as the model at k = {', '.join(beaten)}."
