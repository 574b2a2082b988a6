"""Small problems of many shapes, against the plain MIP on HiGHS."""

import math
from statistics import geometric_mean

from benchmarks.bench import US, Bench
from benchmarks.cells import disagree, figure, percent, table, verdict
from benchmarks.jobs.shapes import FAMILIES
from benchmarks.worker import relative_gap

_SEEDS = [101, 102]  # never used for tuning
_TIME_LIMIT = 20
_MOST_SECONDS_BEHIND = 0.5
_TIMES_SOONER = 30
_PLANNING = ("close", "move", "quota", "floor", "floor with capacities")
_PLANNING_TIMES_SOONER = 20
_OPTIMAL = 1e-6


def against_highs(bench: Bench) -> str:
    seeds, limit = (_SEEDS[:1], 1) if bench.quick else (_SEEDS, _TIME_LIMIT)
    rows, ratios, records = [], [], []
    planning_ratios, planning_records, planning_met = [], [], []
    for family in list(FAMILIES)[: 2 if bench.quick else None]:
        runs = [
            bench.run(
                *(f"shape {family}", solver, "shapes.solve_seeds", 60 + 3 * limit * len(seeds)),
                **{"solver_name": solver, "family": family, "seeds": seeds, "time_limit": limit},
            )
            for solver in (US, "HiGHS")
        ]
        records += runs
        answers = list(zip(*(run.get("answers", ()) for run in runs), strict=False))
        ratios += (sooner := [peer["seconds"] / ours["seconds"] for ours, peer in answers])
        is_met = len(answers) == len(seeds) and all(
            not disagree(bench, family, [ours, peer]) and _keeps_up(ours, peer)
            for ours, peer in answers
        )
        if family in _PLANNING:
            planning_ratios += sooner
            planning_records += runs
            planning_met.append(is_met and all(_gap(ours) <= _OPTIMAL for ours, _ in answers))
        cells = [", ".join(map(_outcome, run.get("answers", ()))) for run in runs]
        rows.append([family, *cells, _mean(sooner), verdict(is_met, *runs)])
    is_whole = len(ratios) == len(rows) * len(seeds)
    overall = verdict(is_whole and geometric_mean(ratios) >= _TIMES_SOONER, *records)
    header = ["Family", US, "HiGHS", "Times sooner", "No wider gap, at most 0.5 s later"]
    text = (
        f"{table(header, rows)}\n\nIn the geometric mean, {_mean(ratios)} times sooner. "
        f"The target of {_TIMES_SOONER} is {overall}."
    )
    if not planning_met:
        return text
    is_met = all(planning_met) and geometric_mean(planning_ratios) >= _PLANNING_TIMES_SOONER
    return (
        f"{text}\n\nThe families {', '.join(f'`{it}`' for it in _PLANNING)} are "
        f"{_mean(planning_ratios)} times sooner. Their own target (all proved, none over "
        f"{_MOST_SECONDS_BEHIND} s later, and {_PLANNING_TIMES_SOONER} times sooner) is "
        f"{verdict(is_met, *planning_records)}."
    )


def _gap(answer: dict) -> float:
    objective, bound = answer["objective"], answer["bound"]
    return math.inf if None in (objective, bound) else relative_gap(objective, bound)


def _keeps_up(ours: dict, peer: dict) -> bool:
    is_in_time = ours["seconds"] <= peer["seconds"] + _MOST_SECONDS_BEHIND
    return is_in_time and _gap(ours) <= max(_gap(peer), _OPTIMAL)


def _outcome(answer: dict) -> str:
    """The solving time, and the gap that was left, if any."""
    gap, seconds = _gap(answer), figure(answer["seconds"], "s")
    if gap <= _OPTIMAL:
        return seconds
    return f"{seconds} ({'no gap known' if gap == math.inf else percent(gap)})"


def _mean(ratios: list[float]) -> str:
    return figure(geometric_mean(ratios) if ratios else None)
