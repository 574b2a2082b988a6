"""`learn`: fit the weights to the existing facilities."""

from __future__ import annotations

from pathlib import Path

import mitlp_opt as mo
from mitlp_opt.cli import flags
from mitlp_opt.cli.flags import Commands, Parser
from mitlp_opt.cli.session import Session
from mitlp_opt.cli.text import (
    labelled,
    paragraph,
    printable,
    table,
)
from mitlp_opt.core.names import counted
from mitlp_opt.research.learning import defaults

# What `add_search` adds, as keywords of the library.
SEARCH = ("trials", "folds", "population", "brands", "radius", "gap", "effort", "seed")
WORKERS = ("workers", "scheduler")
_OWN = ("k", "category", "method", "protocol", "min_spacing", "time_limit")


def add_command(commands: Commands) -> None:
    parser = flags.add_command(commands, "learn", run, "fit the weights to the existing facilities")
    parser.epilog = "Exit status: 0, or 1 if no trial finished, or 2 for bad input or usage."
    flags.add_instance(parser, "a city with facilities")
    add = parser.add_argument
    add("--category", metavar="C", help="the kind of facility")
    add("-k", "--k", type=int, metavar="N", help="sites to predict in each fold")
    add("--method", choices=defaults.PREDICTORS, help="what predicts (default: exact)")
    add("--protocol", choices=defaults.PROTOCOLS, help="what a trial may see (default: held-out)")
    add("--min-spacing", type=float, metavar="METRES", help="between the predicted sites")
    add("--time-limit", type=float, metavar="S", help="keep the best trial by then (default: none)")
    add_search(parser, defaults.TRIALS, defaults.FOLDS)
    flags.add_output(parser, "write the settings (.json), a plot (.png) or the trials (.csv)")


def add_search(parser: Parser, trials: int, folds: int) -> None:
    group = parser.add_argument_group("the search for the weights")
    for flag, default, meaning in (
        ("--trials", trials, "sets of weights to try"),
        ("--folds", folds, "parts of the facilities, each hidden in turn"),
        ("--population", defaults.POPULATION, "trials in a generation, which run side by side"),
        ("--brands", defaults.BRANDS, "brands with a weight of their own"),
        ("--effort", defaults.EFFORT, "steps that exact may take after its first plan"),
        ("--seed", 0, "for the splits and the search"),
    ):
        group.add_argument(flag, type=int, metavar="N", help=f"{meaning} (default: {default})")
    add = group.add_argument
    add("--gap", type=float, metavar="G", help=f"at which exact stops (default: {defaults.GAP:g})")
    add(
        "--radius",
        type=float,
        metavar="METRES",
        help=f"of a hit (default: {defaults.HIT_RADIUS:g})",
    )
    add("--workers", type=int, metavar="N", help="local processes (default: one a core)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster instead")


def run(session: Session) -> int:
    learned = mo.learn(
        session.load_for(mo.Learned.EXTENSIONS),
        **session.given((*_OWN, *SEARCH, *WORKERS)),
        progress=session.console.on_progress,
        stop=session.interrupts.keep_plan(),
    )
    if learned.fit is None:  # an earlier settings file is worth more than one with nothing learned
        session.arguments.out = []
    session.deliver(learned, lambda: _text(learned, session.arguments.out))
    return 1 if learned.fit is None else 0


def _text(learned: mo.Learned, written: list[Path]) -> str:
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
