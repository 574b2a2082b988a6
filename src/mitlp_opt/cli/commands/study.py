"""`study`: run a grid of methods and measure their gaps."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import mitlp_opt as mo
from mitlp_opt.cli import flags
from mitlp_opt.cli.flags import Commands
from mitlp_opt.cli.session import Session
from mitlp_opt.cli.text import labelled, printable, table
from mitlp_opt.core.defaults import RESULT_FORMAT
from mitlp_opt.core.figures import MISSING, percent


def add_command(commands: Commands) -> None:
    parser = flags.add_command(
        commands, "study", run, "run a grid of methods and measure their gaps"
    )
    add = parser.add_argument
    add("spec", type=Path, metavar="SPEC", help="a JSON file, such as studies/quick.json")
    add("--out", type=Path, metavar="DIR", help="where to save and resume (default: SPEC-study)")
    add(
        "--methods",
        "--method",
        type=flags.name_list,
        action="extend",
        default=[],
        metavar="M,M",
        help="add these to every grid: names, or FILE.py:FUNCTION",
    )
    add("--workers", type=int, metavar="N", help="local processes (default: one a core)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster instead")
    add("--retry-failed", action="store_true", help="repeat the saved runs that failed")
    flags.add_json(parser)


def run(session: Session) -> int:
    arguments = session.arguments
    folder = arguments.out or Path(f"{arguments.spec.stem}-study")
    # Ctrl-C needs no care here: whatever has finished is already saved.
    finished = mo.study(
        arguments.spec,
        folder,
        methods=[flags.method_argument(method) for method in arguments.methods],
        **session.given(("workers", "scheduler", "retry_failed")),
        progress=session.console.on_progress,
    )
    session.warn(finished.warnings)
    facts = {"out": str(folder), "runs": len(finished.rows), "reused": finished.reused}
    session.answer(
        lambda: {
            "format": RESULT_FORMAT,
            **facts,
            "warnings": list(finished.warnings),
            "summary": json.loads(finished.summary.to_json(orient="records", double_precision=15)),
        },
        lambda: _text(finished, folder),
    )
    return 0 if finished.rows["objective"].notna().any() else 1


def _text(finished: mo.Study, folder: Path) -> str:
    header = ["grid", "method", "runs", "no plan", "proved", "mean gap", "95% interval", "worst"]
    header.append("median seconds")
    synthetic = finished.rows.groupby("grid")["synthetic"].all()
    known = finished.rows.groupby("grid")["synthetic"].any()
    rows = [
        [labelled(line["grid"], synthetic[line["grid"]] and known[line["grid"]]), *_cells(line)]
        for line in finished.summarise("grid", "method").to_dict("records")
    ]
    closing = (
        f"{len(finished.rows):,} runs, of which {finished.reused:,} were already saved. "
        f"Rows, summary and plots are in {printable(str(folder))}"
    )
    return f"{table(header, rows, {'grid', 'method'})}\n\n{closing}"


def _cells(line: Mapping[Any, Any]) -> list[str]:
    seconds = line["median_seconds"]
    return [
        line["method"],
        *(f"{line[name]:,}" for name in ("runs", "no_plan", "proved")),
        _range(line["gap_low"], line["gap_high"]),
        _range(line["gap_ci_low"], line["gap_ci_high"]),
        _range(line["worst_gap_low"], line["worst_gap_high"]),
        MISSING if math.isnan(seconds) else f"{seconds:.3f}",
    ]


def _range(low: float, high: float) -> str:
    if math.isnan(low):
        return MISSING
    if math.isnan(high):
        return f"at least {low:.2%}"
    is_one = f"{low:.2%}" == f"{high:.2%}"
    top = percent(high) if high > 0 else f"{high:.2%}"  # an interval may reach below 0
    return top if is_one else f"{low:.2%} to {top}"
