"""`stability`: show which of a plan's sites hold when the demand is drawn again."""

from __future__ import annotations

from pathlib import Path

import mitlp_opt as mo
from mitlp_opt.cli import flags
from mitlp_opt.cli.flags import Commands
from mitlp_opt.cli.session import Session
from mitlp_opt.cli.text import labelled, paragraph, table
from mitlp_opt.core.defaults import GAP
from mitlp_opt.core.figures import MISSING
from mitlp_opt.planning.what_ifs.defaults import (
    MANY_SITES,
    NEAR_RADIUS,
    RESAMPLED,
    SAMPLE_GAP,
    SAMPLE_SECONDS,
    SAMPLES,
)

_OWN_OPTIONS = ("plan", "samples", "radius", "resample", "workers", "scheduler")
_MOST_OTHERS = 5


def add_command(commands: Commands) -> None:
    parser = flags.add_command(
        commands, "stability", run, "show which sites hold when the demand is drawn again"
    )
    flags.add_instance(parser)
    add = parser.add_argument
    add("--plan", type=Path, metavar="PLAN.json", help="the result to test (default: solve first)")
    add("--samples", type=int, metavar="N", help=f"how many resamples (default: {SAMPLES})")
    add(
        "--radius",
        type=float,
        metavar="METRES",
        help=f"a site this near counts as the same choice (default: {NEAR_RADIUS:g})",
    )
    add("--resample", choices=RESAMPLED, help="draw the rows of demand (default), or their people")
    flags.add_size(parser)
    flags.add_constraints(parser)
    add = parser.add_argument_group("search").add_argument
    add(
        "--time-limit", type=float, metavar="S", help=f"of each solve (default: {SAMPLE_SECONDS:g})"
    )
    usual_gap = f"{GAP:g}, or {SAMPLE_GAP:g} among over {MANY_SITES:,} candidates"
    add("--gap", type=float, metavar="G", help=f"the proved gap to stop at (default: {usual_gap})")
    add("--seed", type=int, metavar="N", help="of the resamples (default: 0)")
    add("--workers", type=int, metavar="N", help="local processes (default: one a core)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster instead")
    flags.add_output(parser, "also write the sites (.csv), a map (.png) or everything (.json)")


def run(session: Session) -> int:
    instance = session.load_for(mo.Stability.EXTENSIONS, [*session.given(["plan"]).values()])
    options = session.given(_OWN_OPTIONS) | session.options()
    answer = mo.stability(instance, stop=session.interrupts.keep_plan(), **options)
    session.deliver(answer, lambda: _text(answer))
    return 0 if answer.solved else 1


def _text(answer: mo.Stability) -> str:
    title = labelled(answer.instance, answer.synthetic)
    parts = [
        f"{title}, seed {answer.seed}, {answer.seconds:.2f} seconds",
        paragraph(answer.headline),
    ]
    if not answer.solved:
        return "\n\n".join(parts)
    sites, others = answer.rows("sites"), answer.rows("others")[:_MOST_OTHERS]
    names = ["name"] if any(row["name"] != row["id"] for row in (*sites, *others)) else []
    texts, shares = ["id", *names, "verdict"], ["near", "same", "kept"]
    rows = [[*(row[it] for it in texts), *(f"{row[it]:.0%}" for it in shares)] for row in sites]
    parts.append(table([*texts, *shares], rows, left=texts))
    if others:
        rows = [
            [
                *(row[it] for it in ("id", *names)),
                f"{row['same']:.0%}",
                f"{row['metres_from_plan']:,.0f} m" if row.get("metres_from_plan") else MISSING,
            ]
            for row in others
        ]
        header = ["not in the plan", *names, "chosen", "from the plan"]
        parts.append(table(header, rows, left=header[:-2]))
    legend = (
        "`near` and `same` are the shares of resamples that choose a site close by, or this very "
        "one, knowing nothing of the plan. `kept` is the share in which it can stay at no loss, "
        "in a search that begins from the plan. --json and --out give every resample."
    )
    return "\n\n".join([*parts, paragraph(legend)])
