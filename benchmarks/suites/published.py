"""OR-Library and TSPLIB problems, held against their published optima."""

from benchmarks import inputs
from benchmarks.bench import US, Bench
from benchmarks.cells import contradicts, finished, memory, percent, seconds, table, verdict, within
from benchmarks.suites.crowded import MIP_SOLVERS
from benchmarks.worker import relative_gap

_FAMILY_CAP = 600
_TIMES_THE_FASTEST = 1.5
_LEAST_CAP = 10


def proved_optima(bench: Bench) -> str:
    rows = [
        *_family(bench, "pmed", ("pbp-pmedian", *MIP_SOLVERS)),
        *_family(bench, "cap", MIP_SOLVERS),
    ]
    header = ["Files", "Solver", "Published optima proved", "Total time", "Memory"]
    return table([*header, "All proved, sooner than every peer"], rows)


def _family(bench: Bench, family: str, peers: tuple[str, ...]) -> list[list]:
    listed = inputs.orlib_optima(bench, family).items()
    optima = {name: -cost for (name, capacity), cost in listed if capacity is None}
    optima = dict(list(optima.items())[: 2 if bench.quick else None])
    files = {name: str(inputs.data_file(bench, f"orlib/{family}/{name}.txt")) for name in optima}

    matrices = inputs.published_matrices(bench, files)
    runs = {US: bench.run(family, US, "ours.solve_each", _FAMILY_CAP, paths=files)}
    proved = {US: count_proved(bench, US, runs[US], optima)}
    for peer in peers:
        times = [run["seconds"] for solver, run in runs.items() if proved[solver] == len(optima)]
        cap = max(_LEAST_CAP, _TIMES_THE_FASTEST * min(times)) if times else _FAMILY_CAP
        runs[peer] = bench.run(family, peer, "peers.solve_each", cap, peer=peer, paths=matrices)
        proved[peer] = count_proved(bench, peer, runs[peer], optima)
    ours = runs[US]
    # A peer that was cut off took at least that long; one that failed shows nothing.
    is_met = (
        finished(ours)
        and proved[US] == len(optima)
        and all(runs[peer]["ended"] != "failed" for peer in peers)
        and all(ours["seconds"] < runs[peer].get("seconds", 0) for peer in peers)
    )
    outcome = {US: verdict(is_met, *runs.values())}
    return [
        [
            *(family, solver, f"{proved[solver]} of {len(optima)}"),
            *(seconds(run), memory(run), outcome.get(solver, "")),
        ]
        for solver, run in runs.items()
    ]


def count_proved(bench: Bench, solver: str, run: dict, optima: dict[str, float]) -> int:
    return sum(
        not contradicts(bench, f"{solver} on {name}", answer, optima[name])
        and None not in (answer["objective"], answer["bound"])
        and relative_gap(answer["objective"], answer["bound"]) <= 1e-6
        for name, answer in run.get("answers", {}).items()
    )


def near_optima(bench: Bench) -> str:
    cases = [
        (f"{name} capacity={capacity}", f"orlib/cap/{name}.txt", {"capacity": capacity}, cost)
        for (name, capacity), cost in inputs.orlib_optima(bench, "cap").items()
        if capacity
    ]
    tsplib = [
        (f"{name} k={k}", f"tsplib/{name}.tsp", {"k": k}, cost)
        for (name, k), cost in inputs.tsplib_optima(bench).items()
    ]
    rows = []
    for case, file, settings, cost in cases[:1] + tsplib[:1] if bench.quick else cases + tsplib:
        run = bench.run(
            *(case, US, "ours.solve", 90),
            path=str(inputs.data_file(bench, file)),
            good_enough=-1.001 * cost,
            time_limit=60,
            **settings,
        )
        is_sound = not contradicts(bench, f"{US} on {case}", run, -cost)
        excess = None if run.get("objective") is None else -run["objective"] / cost - 1
        is_met = is_sound and within(run, seconds=60) and excess is not None and excess <= 1e-3
        rows.append(
            [
                *(case, f"{cost:,.0f}", percent(excess), percent(run.get("gap")), seconds(run)),
                *(memory(run), verdict(is_met, run) if is_sound else "**CONTRADICTION**"),
            ]
        )
    header = ["Case", "Published cost", "Our plan costs more by", "Proved gap when stopped"]
    return table([*header, "Time", "Memory", "0.1% in 60 s"], rows)
