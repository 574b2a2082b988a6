"""The `learn` command."""

from pathlib import Path

import mitlp_opt as mo
from mitlp_opt.cli.learn_arguments import SEARCH, WORKERS
from mitlp_opt.cli.session import Session
from mitlp_opt.cli.tabulated_output import deliver, load_for, paragraph
from mitlp_opt.cli.text import labelled, printable, table
from mitlp_opt.core.names import counted

_OWN = ("k", "category", "method", "protocol", "min_spacing", "time_limit")


def learn(session: Session) -> int:
    learned = mo.learn(
        load_for(session, mo.Learned),
        **session.given((*_OWN, *SEARCH, *WORKERS)),
        progress=session.console.on_progress,
        stop=session.interrupts.keep_plan(),
    )
    if learned.fit is None:  # an earlier settings file is worth more than one with nothing learned
        session.arguments.out = []
    deliver(session, learned, lambda: _text(learned, session.arguments.out))
    return 1 if learned.fit is None else 0


def _text(learned: "mo.Learned", written: list[Path]) -> str:
    if learned.fit is None or learned.start_fit is None:
        return "No trial finished, so nothing was learned or written."
    heading = (
        f"{labelled(learned.instance, learned.synthetic)}, {printable(learned.category)}: "
        f"{counted(len(learned.rows('trials')), 'trial')} of {learned.method} at k = {learned.k:,} "
        f"on {counted(learned.folds, f'{learned.protocol} fold')}, in {learned.seconds:,.0f} s"
    )
    rows = [
        [row["group"], row["name"], f"{row['start']:.3f}", f"{row['learned']:.3f}"]
        for row in learned.weights()
    ]
    for name, start, end in zip("ab", learned.start["dpln"], learned.model["dpln"], strict=True):
        rows.append(["dpln", name, f"{start:.3f}", f"{end:.3f}"])
    fits = learned.start_fit, learned.fit
    rows.append(["fit", "precision", *(f"{fit['precision']:.1%}" for fit in fits)])
    rows.append(["fit", "RMSE, m", *(f"{fit['rmse']:,.0f}" for fit in fits)])
    saved = next((path for path in written if path.suffix.lower() == ".json"), None)
    spacing = f" --min-spacing {learned.min_spacing:g}" if learned.min_spacing else ""
    closing = "These folds chose the weights, so the fit flatters them; `evaluate` does not. " + (
        f"To use the weights, give `solve` the option --settings {saved}{spacing}"
        if saved
        else "To keep the weights, add --out FILE.json"
    )
    weights = table(["group", "name", "start", "learned"], rows, {"group", "name"})
    return f"{heading}\n\n{weights}\n\n{paragraph(closing)}"
