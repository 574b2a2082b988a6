"""Straight lines between very many points, each a candidate."""

import csv
import os
from functools import partial

from benchmarks import inputs
from benchmarks.bench import US, Bench
from benchmarks.cells import contradicts, figure, memory, percent, seconds, table, verdict, within

_SECONDS, _OPEN_SECONDS = 120, 1800
_TSPLIB_GAP, _CLOSER_GAP, _TSPLIB_GIGABYTES = 2e-4, 5e-5, 2
_MILLION_GAP, _MILLION_GIGABYTES = 0.01, 6
# Of a limit, for starting, loading and making the result.
_KEPT_FOR_TSPLIB, _KEPT_FOR_A_MILLION = 5, 12


def published_record(bench: Bench) -> str:
    with inputs.data_file(bench, "tsplib/large.csv").open() as file:
        cases = list(csv.DictReader(file))
    if bench.quick:
        cases = [
            {"instance": name, "p": k, "best_known": cost, "proved": proved, "published_seconds": 0}
            for ((name, k), cost), proved in zip(
                inputs.tsplib_optima(bench).items(), "10", strict=False
            )
        ]
    rows, open_rows = [], []
    for case in cases:
        run, cells = _published(bench, case, "", _SECONDS, gap=_TSPLIB_GAP)
        is_met = within(run, seconds=_SECONDS, gap=_TSPLIB_GAP, gigabytes=_TSPLIB_GIGABYTES)
        closer, _ = _published(bench, case, "closer ", _SECONDS, gap=_CLOSER_GAP)
        aim = percent(closer.get("gap")), seconds(closer)
        published = figure(float(case["published_seconds"]), "s")
        rows.append([*cells, published, verdict(is_met, run), *aim])
    for case in (it for it in cases if it["proved"] == "0"):
        best = -float(case["best_known"])
        run, cells = _published(bench, case, "open ", _OPEN_SECONDS, good_enough=best)
        is_met = within(run, to_good_enough=_OPEN_SECONDS)
        open_rows.append([*cells, seconds(run, "to_good_enough"), verdict(is_met, run)])
    header = ["Case", "Best known", "Our cost", "More by", "Proved gap", "Time", "Memory"]
    targets = ["Published time", "0.02% in 120 s and 2 GB", "Asked for 0.005%", "Its time"]
    tables = (
        table(header + targets, rows),
        table([*header, "As good after", "In 30 minutes"], open_rows),
    )
    return "\n\n".join(tables)


def _published(bench: Bench, case: dict, kind: str, limit: float, **options) -> tuple[dict, list]:
    name, best = f"{kind}{case['instance']} k={case['p']}", int(float(case["best_known"]))
    path = inputs.data_file(bench, f"tsplib/{case['instance']}.tsp" + ".gz" * (not bench.quick))
    options |= {"path": str(path), "k": int(case["p"]), "time_limit": limit - _KEPT_FOR_TSPLIB}
    run = bench.run(name, US, "many_points.solve", limit + 60, **options)
    # A plan may beat a value that is only the best known, but no bound may rule that value out.
    checked = run if case["proved"] == "1" else run | {"objective": None}
    contradicts(bench, f"{US} on {name}", checked, -best)
    cost = None if run.get("objective") is None else round(-run["objective"])
    found = [figure(cost), percent(cost and cost / best - 1), percent(run.get("gap"))]
    return run, [name, f"{best:,}", *found, seconds(run), memory(run)]


def million(bench: Bench) -> str:
    shape, _, seed = os.environ.get("MITLP_POINTS", "country").partition(":")
    size, rows = 2000 if bench.quick else 1_000_000, []
    path = partial(_points, bench, size, int(seed or 0), shape)
    for goal in ("median", "coverage"):
        for k in (10, 100) if bench.quick else (100, 10_000):
            case = f"{goal} k={k} {shape} {size} seed={seed or 0}"
            run = bench.run(
                *(case, US, "many_points.solve", 2 * _SECONDS),
                path=path,
                goal=goal,
                k=k,
                within=partial(_radius, bench, path, k) if goal == "coverage" else None,
                gap=_MILLION_GAP,
                time_limit=_SECONDS - _KEPT_FOR_A_MILLION,
            )
            is_met = within(run, seconds=_SECONDS, gap=_MILLION_GAP, gigabytes=_MILLION_GIGABYTES)
            rows.append(
                [
                    *(case, figure(run.get("within"), "m"), percent(run.get("served_share"))),
                    *(percent(run.get("gap")), seconds(run, "load_seconds"), seconds(run)),
                    *(memory(run), verdict(is_met, run)),
                ]
            )
    header = ["Case", "Within", "Served", "Proved gap", "Loading", "Time", "Memory"]
    return table([*header, "1% in 120 s and 6 GB"], rows)


def _points(bench: Bench, size: int, seed: int, shape: str) -> str:
    path = bench.cities / "points" / f"{shape}-{size}-{seed}.parquet"
    if not path.exists():
        bench.prepare("many_points.write", path=str(path), size=size, seed=seed, shape=shape)
    return str(path)


def _radius(bench: Bench, path, k: int) -> float:
    return bench.prepare("many_points.radius", path=path(), k=k)["within"]
