"""`center`, `coverage` and `fewest` on published problems, against spopt and the plain MIP."""

import math

from benchmarks import inputs
from benchmarks.bench import US, Bench
from benchmarks.cells import NOTHING, disagree, finished, memory, seconds, table, verdict
from benchmarks.suites.published import count_proved

_CAP = 600
_PEER_FILES = 10
_TIMES_OURS, _LEAST_CAP = 10, 60  # spopt is cut off once it has clearly lost
_SECONDS, _TIME_LIMIT = 60, 57  # for the whole process; ours needs the rest to write its result
_SITES = 50
# The radii at which that many sites cover about 60%, 90% and 99% of the points.
_RADII = {"pcb3038": (180, 244, 285), "rl5934": (700, 990, 1150)}
_PEERS = {"spopt": "covering.on_spopt", "HiGHS": "covering.on_highs"}


def centers(bench: Bench) -> str:
    lines = inputs.data_file(bench, "orlib/pmed/pcenteropt.txt").read_text().splitlines()
    listed = [line.split() for line in lines if line.startswith("pmed")]
    optima = {name: -float(radius) for name, radius in listed[: 2 if bench.quick else None]}
    files = {name: str(inputs.data_file(bench, f"orlib/pmed/{name}.txt")) for name in optima}
    first = dict(list(files.items())[:_PEER_FILES])
    ours = bench.run("pmed center", US, "ours.center_each", _CAP, paths=files)
    cap = max(_LEAST_CAP, _TIMES_OURS * ours.get("seconds", 0))
    matrices = inputs.published_matrices(bench, first)
    peer = bench.run("pmed center", "spopt", "covering.centers_on_spopt", cap, paths=matrices)
    proved = count_proved(bench, US, ours, optima)
    is_met = finished(ours) and proved == len(optima) and peer["ended"] != "failed"
    outcome = verdict(is_met and ours["seconds"] < peer.get("seconds", 0), ours, peer)
    theirs = f"{count_proved(bench, 'spopt', peer, optima)} of the first {len(first)}"
    rows = [
        [US, f"{proved} of {len(optima)}", seconds(ours), memory(ours), outcome],
        ["spopt", theirs, seconds(peer), memory(peer), ""],
    ]
    header = ["Solver", "Published optima proved", "Total time", "Memory"]
    return table([*header, "All proved, sooner than spopt's ten"], rows)


def covers(bench: Bench) -> str:
    cases = [(name, radius) for name, radii in _RADII.items() for radius in radii]
    rows = [
        _cover(bench, goal, name, radius)
        for goal in ("coverage", "fewest")
        for name, radius in cases[: 1 if bench.quick else None]
    ]
    header = ["Case", *(f"{solver}: plan, bound" for solver in (US, *_PEERS))]
    return table([*header, "Our time", "Both at least as good"], rows)


def _cover(bench: Bench, goal: str, name: str, radius: int) -> list[str]:
    case, path = f"{goal} {name} within={radius}", inputs.data_file(bench, f"tsplib/{name}.tsp")
    query = {"path": str(path), "within": radius, "k": _SITES if goal == "coverage" else None}
    ours = bench.run(case, US, "ours.cover", _SECONDS, time_limit=_TIME_LIMIT, **query)
    peers = [bench.run(case, peer, job, _SECONDS, **query) for peer, job in _PEERS.items()]
    plan, bound = _whole(ours)
    is_met = finished(ours) and not disagree(bench, case, [ours, *peers])
    for peer in peers:
        is_met &= peer["ended"] != "failed" and plan >= _whole(peer)[0] and bound <= _whole(peer)[1]
    cells = [
        ", ".join(f"{abs(it):,}" if math.isfinite(it) else NOTHING for it in _whole(run))
        for run in (ours, *peers)
    ]
    return [case, *cells, seconds(ours), verdict(is_met, ours, *peers)]


def _whole(run: dict) -> tuple[float, float]:
    """The plan and the bound. Both count whole things, so every solver's bound is rounded."""
    plan, bound = run.get("objective"), run.get("bound")
    return (
        -math.inf if plan is None else round(plan),
        math.inf if bound is None else math.floor(bound + 1e-6),
    )
