"""Whole customers, against the plain MIP on HiGHS and CP-SAT, and in two cities."""

import csv
import math

from benchmarks import inputs
from benchmarks.bench import NOT_RUN, US, Bench
from benchmarks.cells import (
    NOTHING,
    contradicts,
    figure,
    memory,
    percent,
    seconds,
    table,
    verdict,
    within,
)
from benchmarks.worker import relative_gap

_PEERS = ("HiGHS", "CP-SAT")
_PEER_SECONDS, _OUR_SECONDS, _TIMES_SOONER = 10, 60, 5  # the first two are for each easy file
_HARD_SECONDS, _NEAR, _PROVED, _PROOF_SECONDS = 30, 0.0005, 0.003, 600
_CITY_GAP, _LOADING_AND_SCORING = 0.005, 0.1  # the second is a share of the time
_MAY_STAY_UNPROVED = "pmedcap20"
_NO_ANSWER = {"objective": None, "bound": None}


def whole_customers(bench: Bench) -> str:
    with inputs.data_file(bench, "single-source/optima.csv").open() as file:
        optima = {it["file"]: -float(it["optimum"]) for it in csv.DictReader(file)}
    easy, hard = (
        {path: it for path, it in optima.items() if path.startswith(families)}
        for families in (("holmberg", "pmedcap"), ("yang", "sjc"))
    )
    if bench.quick:
        easy, hard = dict(list(easy.items())[:2]), dict(list(hard.items())[-3:-2])
    return "\n\n".join([_easy(bench, easy), _hard(bench, hard), _cities(bench)])


def _name(path: str) -> str:
    family, file = path.split("/")
    return f"{family} " * (family in ("holmberg", "yang")) + file.split(".")[0]


def _run(bench: Bench, case: str, solver: str, optima: dict, limit: float) -> tuple[dict, list]:
    """The record, and an answer for each file."""
    paths = {it: str(bench.data / "single-source" / it) for it in optima}
    cap = 60 + 1.5 * limit * len(paths)
    run = bench.run(case, solver, "whole.published", cap, name=solver, paths=paths, seconds=limit)
    answers = [run.get("answers", {}).get(it, _NO_ANSWER) for it in optima]
    for answer, (path, optimum) in zip(answers, optima.items(), strict=True):
        contradicts(bench, f"{solver} on {path}", answer, optimum)
    return run, answers


def _gap(answer: dict) -> float:
    figures = answer["objective"], answer["bound"]
    return math.inf if None in figures else relative_gap(*figures)


def _easy(bench: Bench, optima: dict) -> str:
    runs, rows, totals, is_met = [], [], [], True
    for solver in (US, *_PEERS):
        limit, found = _OUR_SECONDS if solver == US else _PEER_SECONDS, {}
        for family in ("holmberg", "pmedcap"):
            if files := {path: it for path, it in optima.items() if path.startswith(family)}:
                run, answers = _run(bench, f"whole {family}", solver, files, limit)
                runs.append(run)
                found |= dict(zip(files, answers, strict=True))
        reached = sum(
            (it["objective"] or -math.inf) > optima[at] - 0.01 for at, it in found.items()
        )
        unproved = [_name(path) for path, it in found.items() if _gap(it) > 1e-6]
        took = (it.get("seconds", limit) for it in found.values())
        totals.append(sum(it if solver == US else min(it, limit) for it in took))
        is_met &= solver != US or (reached == len(optima) and set(unproved) <= {_MAY_STAY_UNPROVED})
        proved = f"{len(optima) - len(unproved)} of {len(optima)}"
        rows.append([solver, f"{limit} s", reached, proved, figure(totals[-1], "s"), "", ""])
    ratio = min(totals[1:]) / totals[0]
    rows[0][-2:] = figure(ratio), verdict(is_met and ratio >= _TIMES_SOONER, *runs)
    header = ["Holmberg and pmedcap", "Limit a file", "Optima found", "Proved", "Solving, in all"]
    return table([*header, "Times sooner", f"Target: {_TIMES_SOONER}"], rows)


def _hard(bench: Bench, optima: dict) -> str:
    rows = []
    for path, optimum in optima.items():
        case, one = f"whole {_name(path)}", {path: optimum}
        made = [_run(bench, case, solver, one, _HARD_SECONDS) for solver in (US, *_PEERS)]
        # How far the plan is above the optimum, and the bound below it.
        ours, *peers = off = [
            [math.inf if it[key] is None else abs(it[key] / optimum - 1) for key in _NO_ANSWER]
            for _, (it,) in made
        ]
        is_met = ours[0] <= _NEAR and _gap(made[0][1][0]) <= _PROVED
        is_met &= all(a <= b + 1e-6 for peer in peers for a, b in zip(ours, peer, strict=True))
        cells = [", ".join(percent(it if it < math.inf else None) for it in two) for two in off]
        proof = made[0][1][0]
        if _gap(proof) > 1e-6:  # the long run is made only if a `--case` asks for it
            is_offline, bench.offline = bench.offline, bench.offline or not bench.cases
            run, (proof,) = _run(bench, f"proof {_name(path)}", US, one, _PROOF_SECONDS)
            bench.offline = is_offline
        took = figure(proof["seconds"], "s") if _gap(proof) <= 1e-6 else None
        took = took or (NOTHING if run is NOT_RUN else f"more than {_PROOF_SECONDS} s")
        rows.append([_name(path), *cells, verdict(is_met, *(it for it, _ in made)), took])
    header = [f"In {_HARD_SECONDS} s", *(f"{it}: plan, bound" for it in (US, *_PEERS))]
    return table([*header, "Target", "Our proof"], rows)


def _cities(bench: Bench) -> str:
    points, sites, k = (5000, 200, 10) if bench.quick else (100_000, 2000, 100)
    hexagons = {"candidates": 40 if bench.quick else 200, "k": 20, "spare": 0.05, "least": 0.8}
    cases = [
        (f"Porto Alegre, seed {seed}", "porto_alegre", 30, 4, hexagons | {"seed": seed})
        for seed in range(1 if bench.quick else 3)
    ]
    districts = {"points": points, "candidates": sites, "k": k, "spare": 0.1}
    for seed in (7,) if bench.quick else (7, 1):
        cases.append((f"New York, seed {seed}", "districts", 120, 4, districts | {"seed": seed}))
    rows = []
    for name, job, limit, gigabytes, drawn in cases:

        def path(job=job, drawn=drawn) -> str:
            target = bench.cities / "-".join(map(str, (job, *drawn.values()))) / "instance.json"
            bench.prepare(f"whole.{job}", data=str(bench.data), target=str(target), **drawn)
            return str(target)

        query = {"goal": "median", "k": drawn["k"], "whole": True, "gap": _CITY_GAP}
        query["time_limit"] = limit * (1 - _LOADING_AND_SCORING)
        run = bench.run(f"whole {name}", US, "new_york.solve", 2 * limit, path=path, **query)
        is_met = within(run, seconds=limit, gigabytes=gigabytes, gap=_CITY_GAP)
        aim = f"{percent(_CITY_GAP)} in {limit} s, {gigabytes} GB"
        figures = percent(run.get("gap")), seconds(run), memory(run)
        rows.append([name, *figures, aim, verdict(is_met, run)])
    return table(["City", "Proved gap", "Time", "Memory", "Target", ""], rows)
