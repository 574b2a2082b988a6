"""Problems whose capacities bind: whole cities, and smaller ones beside the plain MIP and spopt."""

import math

from benchmarks import inputs
from benchmarks.bench import US, Bench
from benchmarks.cells import (
    disagree,
    figure,
    memory,
    percent,
    seconds,
    table,
    verdict,
    within,
)
from benchmarks.process import CUT_OFF

MIP_SOLVERS = ("HiGHS", "SCIP", "CBC")
_MIP_CAP = 75
_SPOPT_CAP = 90
_HELD_OUT_SEEDS = (1, 2)


def cities(bench: Bench) -> str:
    rows = []

    def add(case: str, path, gap: float, limit: int, gigabytes: int | None = None) -> None:
        """With `gigabytes`, the limit is on the whole process and not only on the solving."""
        run = bench.run(case, US, "ours.solve", limit + 120, path=path, time_limit=limit, gap=gap)
        if gigabytes:
            limits = {"seconds": limit, "gigabytes": gigabytes}
            target = f"{percent(gap)} in {limit} s in all, {gigabytes} GB"
        else:
            limits, target = {"solve_seconds": limit}, f"{percent(gap)} in {limit} s of solving"
        times = seconds(run, "load_seconds"), seconds(run, "solve_seconds")
        met = verdict(within(run, gap=gap, **limits), run)
        rows.append([case, *times, percent(run.get("gap")), memory(run), target, met])

    if bench.quick:
        add("crowded", inputs.city(bench, "crowded"), 1e-3, 3)
    else:
        add("beijing-crowded", inputs.city(bench, "beijing-crowded"), 1e-3, 120)
        for seed in _HELD_OUT_SEEDS:
            add(f"beijing-round, seed {seed}", inputs.city(bench, "beijing-round", seed), 1e-3, 30)
        million = inputs.city(bench, "beijing-million")
        add("beijing-million", million, 1e-3, 300, 12)
        everywhere = {"without": ["sites"], "categories": {"VCS": {"capacity": 5000}}}
        path = inputs.variant(bench, "beijing-million-everywhere", million, **everywhere)
        add("beijing-million, every node", path, 1e-3, 300, 12)
        add("New York taxi, every node", _roomy_taxi(bench), 3e-3, 30)
    return table(["City", "Loading", "Solving", "Proved gap", "Memory", "Target", ""], rows)


def _roomy_taxi(bench: Bench):
    def source() -> str:
        return str(inputs.data_file(bench, "new-york/taxi.json"))

    categories = {"VCS": {"capacity": 1000, "stay_mean": 117, "stay_sd": 23}}
    changes = {"categories": categories, "query": {"category": "VCS", "k": 50}}
    return inputs.variant(bench, "taxi-roomy", source, without=["facilities"], **changes)


def against_plain_mip(bench: Bench) -> str:
    rows, verdicts = [], []
    for case, path in _crowded_cases(bench).items():
        ours = bench.run(case, US, "ours.solve", _MIP_CAP + 20, path=path, time_limit=_MIP_CAP)
        peers, cap = [], _MIP_CAP
        for peer in MIP_SOLVERS:
            peers.append(bench.run(case, peer, "peers.solve", cap, peer=peer, path=path))
            # Once a peer has the optimum, a slower one can set neither of the times to beat.
            cap = min(cap, max(10, peers[-1].get("to_optimum", math.inf)))
        disagree(bench, case, [ours, *peers])
        for solver, run in zip((US, *MIP_SOLVERS), (ours, *peers), strict=True):
            times = seconds(run, "to_0.1%"), seconds(run, "to_optimum")
            rows.append([case, solver, *times, percent(run.get("gap")), memory(run)])
        verdicts.append([case, *_race(ours, peers)])
    header = ["Synthetic case", "Solver", "To a proved 0.1%", "To the optimum", "Last gap"]
    summary = ["Synthetic case", "Times sooner to 0.1%", "20 times", "No later to the optimum"]
    return table([*header, "Memory"], rows) + "\n\n" + table(summary, verdicts)


def _crowded_cases(bench: Bench) -> dict:
    if bench.quick:
        return {"small city": inputs.matrix(bench, "small", "city", preset="small")}
    return {
        "city 200x2000": inputs.matrix(bench, "crowded", "city", preset="crowded"),
        "city 200x2000 reach=2000": inputs.matrix(
            bench, "crowded-far", "city", preset="crowded", reach=2000
        ),
    }


def _race(ours: dict, peers: list[dict]) -> list[str]:
    if any(run["ended"] == "not run" for run in (ours, *peers)):
        return ["not run"] * 3
    to_near, near_is_known = _fastest(peers, "to_0.1%")
    to_optimum, optimum_is_known = _fastest(peers, "to_optimum")
    sooner = to_near / ours.get("to_0.1%", math.inf)
    lead = figure(sooner) if near_is_known else f"more than {figure(sooner)}"
    if to_optimum <= 10 and optimum_is_known:
        return [lead, *["does not apply: a peer needs under 10 s"] * 2]
    in_time = ours.get("to_optimum", math.inf) <= to_optimum
    return [
        lead,
        verdict(sooner >= 20) if near_is_known or sooner >= 20 else "undecided",
        verdict(in_time) if optimum_is_known or in_time else "undecided",
    ]


def _fastest(peers: list[dict], milestone: str) -> tuple[float, bool]:
    """The least time of any peer, and whether it is a time rather than a cut-off."""
    reached = [(run[milestone], True) for run in peers if milestone in run]
    stopped = [(run["cap"], False) for run in peers if run["ended"] == CUT_OFF]
    return min(reached or stopped, default=(0.0, False))


def against_spopt(bench: Bench) -> str:
    rows = []
    for customers, sites, k in (
        [(100, 20, 4)] if bench.quick else [(1000, 200, 20), (5000, 500, 50)]
    ):
        case = f"p-median {customers}x{sites} k={k}"
        size = {"customers": customers, "sites": sites, "k": k}
        path = inputs.matrix(bench, f"p-median-{customers}", "capacitated_p_median", **size)
        ours = bench.run(case, US, "ours.solve", 90, path=path, gap=0.01, time_limit=60)
        spopt = bench.run(
            case, "spopt", "peers.solve", _SPOPT_CAP, peer="spopt", path=path, gap=0.01
        )
        disagree(bench, case, [ours, spopt])
        met = verdict(within(ours, seconds=60, gigabytes=1, gap=0.01), ours)
        for solver, run, outcome in ((US, ours, met), ("spopt", spopt, "")):
            cost = None if run.get("objective") is None else -run["objective"]
            figures = seconds(run, "to_1%"), figure(cost), percent(run.get("gap")), memory(run)
            rows.append([case, solver, *figures, outcome])
    header = ["Synthetic case", "Solver", "To a proved 1%", "Cost", "Last gap", "Memory"]
    return table([*header, "1% in 60 s, 1 GB"], rows)
