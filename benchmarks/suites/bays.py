"""Bays: small proofs, a race with three MIP solvers, city scale, and what other methods lose."""

import math
from statistics import fmean

from benchmarks import inputs
from benchmarks.bench import US, Bench
from benchmarks.cells import (
    disagree,
    figure,
    finished,
    memory,
    percent,
    seconds,
    table,
    verdict,
    within,
)

NEAR = {"goal": "coverage", "decay": "linear", "within": 2000}
_PEERS = ("HiGHS", "SCIP", "CP-SAT")
_SOONER, _MOST_PEER_SECONDS = 20, 120
_EVENING = (17, 20)  # so that a few trips still compete for the bays
_METHODS = ("exact", "local-search", "exact-total", "kmedoids", "forest", "forest-exact")


def taxi_sample(bench: Bench, trips: int, candidates: int, seed: int, bays: dict, **more):
    def make() -> str:
        inputs.data_file(bench, "new-york")
        name = "-".join(map(str, ("bays", trips, candidates, seed, *bays.values())))
        path = str(bench.cities / name / "instance.json")
        sizes = {"trips": trips, "candidates": candidates, "seed": seed, "bays": bays}
        bench.prepare("bays.taxi", data=str(bench.data), target=path, **sizes, **more)
        return path

    return make


def small(bench: Bench) -> str:
    rows = []
    for seed in (11,) if bench.quick else (11, 12):
        for label, bays, limit in (
            ("2 bays", {"bays": 2}, {}),
            ("1 to 4 bays, 8 in all", {"min_bays": 1, "max_bays": 4}, {"total_bays": 8}),
        ):
            case, path = (
                f"{label}, seed {seed}",
                taxi_sample(bench, 60, 10, seed, bays, hours=_EVENING),
            )
            query = {"k": 4, **NEAR, **limit}
            run = bench.run(case, US, "bays.solve", 120, path=path, against_mip=True, **query)
            ours, plain = run.get("objective"), run.get("mip_objective")
            is_proved = run.get("status") == run.get("mip_status") == "optimal"
            is_met = is_proved and math.isclose(ours, plain, rel_tol=2e-6)
            met = verdict(is_met and within(run, solve_seconds=2), run)
            rows.append([case, figure(ours), figure(plain), seconds(run, "solve_seconds"), met])
    header = ["60 trips, 10 sites, k = 4", "`exact`", "`mip`", "Solving", "Both optimal, in 2 s"]
    return table(header, rows)


def against_peers(bench: Bench) -> str:
    trips, candidates = (100, 12) if bench.quick else (600, 60)
    case, query = f"{trips} trips, {candidates} sites, k = 8, 2 bays", {"k": 8, **NEAR}
    path = taxi_sample(bench, trips, candidates, 11, {"bays": 2})

    def model() -> str:
        target = path().replace("instance.json", "model.mps")
        bench.prepare("bays.export", path=path(), target=target, query=query)
        return target

    ours = bench.run(case, US, "bays.solve", 90, path=path, gap=0.02, **query)
    cap = min(_MOST_PEER_SECONDS, 5 + 1.5 * _SOONER * ours.get("solve_seconds", 1))
    peers = [
        bench.run(case, peer, "mps_peers.solve", cap, peer=peer, path=model, gap=0.02)
        for peer in _PEERS
    ]
    disagree(bench, case, [ours, *peers])
    rows = [
        [
            solver,
            seconds(run, "solve_seconds"),
            figure(run.get("objective")),
            percent(run.get("gap")),
        ]
        for solver, run in zip((US, *_PEERS), (ours, *peers), strict=True)
    ]
    times = [
        run.get("solve_seconds", run.get("cap", 0) - run.get("read_seconds", 0)) for run in peers
    ]
    sooner = min(times) / ours.get("solve_seconds", math.inf)
    lead = figure(sooner) if any(map(finished, peers)) else f"more than {figure(sooner)}"
    met = verdict(within(ours, gap=0.02) and sooner >= _SOONER, ours, *peers)
    summary = f"Times sooner than the fastest peer: {lead}. The target of {_SOONER} is {met}."
    return table([case, "Solving to a proved 2%", "Objective", "Last gap"], rows) + f"\n\n{summary}"


def at_scale(bench: Bench) -> str:
    rows = []

    def add(case: str, path, limit: int, gigabytes: int, gap_on_total: float, **options) -> None:
        run = bench.run(case, US, "bays.solve", 2 * limit, path=path, **options)
        objective, bound = run.get("objective"), run.get("bound")
        total = None if None in (objective, bound) else 1 - objective / bound
        gain = None if total is None or not run["before"] else objective - run["before"]
        limits = {"seconds": limit, "gigabytes": gigabytes, "total": gap_on_total}
        rows.append(
            [
                *(case, figure(objective), percent(total)),
                f"{figure(gain)}, {percent(run['gap'])}" if gain else "-",
                *(figure(run.get("served")), figure(run.get("first_come"))),
                *(seconds(run), memory(run)),
                f"{percent(gap_on_total)} in {limit} s, {gigabytes} GB",
                verdict(within(run | {"total": total}, **limits), run),
            ]
        )

    trips, candidates = (1000, 200) if bench.quick else (8000, 2000)
    path = taxi_sample(bench, trips, candidates, 11, {"bays": 8})
    case = f"{trips:,} trips, {candidates:,} candidates, k = 40, 8 bays"
    add(case, path, 60, 2, 0.02, k=40, gap=0.02, time_limit=50, **NEAR)
    if not bench.quick:
        add(f"{case}, aim", path, 60, 2, 0.005, k=40, gap=0.005, time_limit=50, **NEAR)
        path = taxi_sample(bench, 43_552, 5000, 11, {"min_bays": 4, "max_bays": 12}, chargers=True)
        query = {**NEAR, "within": 500, "k": 40, "total_bays": 300}
        case = "All trips within 500 m, 869 stations, 40 new sites with 300 bays"
        add(case, path, 300, 4, 0.02, time_limit=150, **query)
        case = "Synthetic Beijing, `paper`, k = 100, 8 bays"
        charging = {"categories": {"VCS": {"bays": 8}}}
        path = inputs.variant(bench, "beijing-bays", inputs.city(bench, "beijing"), **charging)
        add(case, path, 120, 8, 0.01, k=100, gap=0.01, time_limit=200)
    header = ["Case", "Objective", "Proved gap", "Gain, and its gap", "Served", "First come"]
    return table([*header, "Time", "Memory", "Target", ""], rows)


def losses(bench: Bench) -> str:
    """Means over the seeds."""
    trips, candidates, seeds = (300, 40, (11,)) if bench.quick else (2000, 200, (11, 12, 13))
    goals = {
        "`coverage` within 500 m": {"goal": "coverage", "within": 500},
        "`coverage`, linear to 2,000 m": NEAR,
        "`paper`": {},
    }
    rows = []
    for label, goal in goals.items():
        options = {"k": 10, "methods": _METHODS, "gap": 0.01, "time_limit": 10, **goal}
        found = []
        for seed in seeds:
            path = taxi_sample(bench, trips, candidates, seed, {"bays": 4})
            run = bench.run(f"{label}, seed {seed}", US, "bays.compare", 120, path=path, **options)
            found += run.get("rows", [])
        for method in _METHODS if found else ():
            own = [row for row in found if row["method"] == method]
            gap, served, first = (
                fmean(row[key] for row in own) for key in ("gap", "served", "first_come")
            )
            rows.append([label, f"`{method}`", percent(gap), figure(served), figure(first)])
    return table(["Goal", "Method", "Below the bound", "Served at best", "First come"], rows)
