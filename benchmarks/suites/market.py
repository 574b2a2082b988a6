"""Market share: the published maximum-capture cases, and three markets in New York."""

import csv
import random

from benchmarks import inputs
from benchmarks.bench import US, Bench
from benchmarks.cells import disagree, figure, memory, percent, seconds, table, verdict, within
from benchmarks.worker import relative_gap

_PEER = "outer approximation on HiGHS"
_SAMPLE, _CAP = 12, 20  # cases, and the seconds for each, at which an unfinished one is counted
_MOST_SECONDS, _TIMES_SOONER = 5, 30
_LOADING_AND_SCORING = 0.15  # of a target's time, which a limit on solving leaves for the rest
_OWN = "ChargePoint Network"


def shares(bench: Bench) -> str:
    return f"{_capture(bench)}\n\n{_new_york(bench)}"


def _capture(bench: Bench) -> str:
    listing = inputs.data_file(bench, "capture/optima.csv")
    cases, best = {}, {}
    with listing.open() as file:
        for it in csv.DictReader(file):
            name = f"{it['file']} beta={it['beta']} alpha={it['alpha']} k={it['k']}"
            cases[name] = it["file"], float(it["beta"]), float(it["alpha"]), int(it["k"])
            best[name] = float(it["best"])
    sample = random.Random(0).sample(sorted(cases), 2 if bench.quick else _SAMPLE)

    def run(case, solver, names):
        arguments = {"folder": str(listing.parent), "cases": {it: cases[it] for it in names}}
        arguments |= {"is_peer": solver == _PEER, "most_seconds": _CAP}
        return bench.run(case, solver, "market.capture", 60 + _CAP * len(names), **arguments)

    def row(case, solver, record):
        answers = record.get("answers", {})
        reached = sum(it["objective"] >= best[name] * (1 - 1e-6) for name, it in answers.items())
        proved = sum(relative_gap(it["objective"], it["bound"]) <= 1e-6 for it in answers.values())
        times = [it["seconds"] for it in answers.values()]
        mean = sum(times) / len(times) if times else None
        cells = [case, solver, len(answers), reached, proved, figure(mean, "s")]
        return [*cells, figure(max(times, default=None), "s")], min(reached, proved), mean

    every = sample if bench.quick else list(cases)
    whole = run("capture", US, every)
    cells, done, mean = row("all", US, whole)
    is_met = done == len(every) and mean < _MOST_SECONDS
    rows = [[*cells, f"all, in a mean of {_MOST_SECONDS} s", verdict(is_met, whole)]]
    runs = [run("capture sample", solver, sample) for solver in (US, _PEER)]
    (ours, done, mean), (theirs, _, slower) = map(row, ["sample"] * 2, (US, _PEER), runs)
    for name in sample:
        disagree(bench, name, [it.get("answers", {}).get(name, {}) for it in runs])
    ratio = slower / mean if mean and slower else None
    is_met = done == len(sample) and (ratio or 0) >= _TIMES_SOONER
    aim = f"{_TIMES_SOONER} times sooner; it is {figure(ratio)}"
    rows += [[*ours, aim, verdict(is_met, *runs)], [*theirs, "", ""]]
    header = ["Cases", "Solver", "Run", "Best value reached", "Proved", "Mean time", "Longest"]
    return table([*header, "Target", ""], rows)


def _new_york(bench: Bench) -> str:
    data, rows = str(inputs.data_file(bench, "new-york").parent), []
    scale = 20 if bench.quick else 1

    def add(case, market, sizes, gap, limit, gigabytes=None, **query):
        arguments = {"market": market, "made_of": {"data": data, **sizes}, "gap": gap, **query}
        arguments["time_limit"] = limit * (1 - _LOADING_AND_SCORING)
        run = bench.run(case, US, "market.solve", 3 * limit + 60, **arguments)
        is_met = within(run, seconds=limit, gap=gap, gigabytes=gigabytes or float("inf"))
        aim = f"{percent(gap)} in {limit} s" + f", {gigabytes} GB" * bool(gigabytes)
        figures = [figure(run.get(key)) for key in ("before", "objective")]
        figures += [percent(run.get("gap")), seconds(run), memory(run)]
        rows.append([case, *figures, aim, verdict(is_met, run)])

    # Seed 0 was used in tuning, and this one was not.
    sizes = {"points": 20_000 // scale, "candidates": 1000 // scale, "rivals": 100, "seed": 7}
    for name, decay in (("Huff", {}), ("logit", {"decay": "exponential", "beta": 1 / 300})):
        add(f"drop-offs, {name}", "drop-offs", sizes, 0.025, 10, k=25, **decay)
        add(f"drop-offs, {name}, closer", "drop-offs", sizes, 0.01, 60, k=25, **decay)
    trips = {"k": 40, "within": 1000, "own": _OWN}
    add("taxi detours", "detours", {"candidates": 2000 // scale}, 0.03, 60, 2, **trips)
    sizes = {"points": 1_000_000 // scale, "candidates": 2000 // scale, "rivals": 500, "seed": 7}
    add(f"{sizes['points']:,} residents", "residents", sizes, 0.03, 120, 6, k=50)
    header = ["Case", "Before", "Objective", "Proved gap", "Time", "Memory", "Target", ""]
    return table(header, rows)
