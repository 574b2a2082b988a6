"""Run benchmark suites and rewrite their tables in benchmarks/RESULTS.md."""

import argparse
import os
import signal
import sys
from pathlib import Path

from benchmarks import page
from benchmarks.bench import Bench, PreparationFailed
from benchmarks.process import ROOT
from benchmarks.suites import SUITES


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    results = ROOT / "benchmarks" / "results"
    data = os.environ.get("MITLP_DATA", ROOT.parent / "shared" / "data")
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"default: all of {', '.join(SUITES)}")
    add("--quick", action="store_true", help="small stand-ins; RESULTS.md is left alone")
    add("--case", action="append", default=[], metavar="GLOB", help="run only these cases")
    add("--solver", action="append", default=[], metavar="GLOB", help="run only these solvers")
    add("--fresh", action="store_true", help="repeat the selected runs even if they are saved")
    add("--tables", action="store_true", help="run nothing; make the tables from saved runs")
    add("--threads", type=int, default=2)
    add("--cities", type=Path, default=results / "cities", help="where generated cities are kept")
    add("--results", type=Path, default=results, help="where finished runs are kept")
    add("--data", type=Path, default=data, help="the public data (default: MITLP_DATA)")
    add("--page", type=Path, default=ROOT / "benchmarks" / "RESULTS.md")
    options = parser.parse_args(arguments)
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"unknown suite {min(unknown)!r}; choose from {', '.join(SUITES)}")
    return options


def main(arguments: list[str] | None = None) -> int:
    options = parse(arguments)
    bench = Bench(
        results=options.results.resolve() / ("quick" if options.quick else "full"),
        cities=options.cities.resolve(),
        data=options.data.resolve(),
        threads=options.threads,
        quick=options.quick,
        fresh=options.fresh,
        offline=options.tables,
        cases=tuple(options.case),
        solvers=tuple(options.solver),
    )
    for name in options.suites or SUITES:
        bench.used.clear()
        try:
            body = SUITES[name](bench)
        except PreparationFailed as error:
            bench.alarm(f"SKIPPED: {name}: {error}")
            continue
        if bench.used:
            body = f"{body}\n\n{page.provenance(bench.used)}"
            print(f"\n## {name}\n\n{body}\n", flush=True)
            if not options.quick:
                page.rewrite(options.page, name, body)
    for alarm in bench.alarms:
        print(f"!!! {alarm}", file=sys.stderr)
    return 1 if bench.alarms else 0


if __name__ == "__main__":
    # Unwind on termination too, so that the run in progress is ended with us.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit("\nInterrupted. The finished runs are saved; the same command resumes.")
