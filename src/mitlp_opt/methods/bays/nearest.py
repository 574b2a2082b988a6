"""Less travel for a plan with bays, at no loss of its value and with no more bays."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from mitlp_opt.core.arrays import Counts, Floats, Indices, offsets
from mitlp_opt.core.control import Control, Stopped
from mitlp_opt.core.jit import kernel
from mitlp_opt.methods.bays.limits import Limits
from mitlp_opt.methods.bays.residual import Model, Residual
from mitlp_opt.problem.bays import bays_in, free_bays, take_bays
from mitlp_opt.problem.columns import find_pairs
from mitlp_opt.problem.problem import ROUNDING, Assignment, Plan, Problem
from mitlp_opt.problem.visits import visits_to

_MOST_MIP_PAIRS, _MOST_MIP_NODES = 700, 200


@kernel
def move_nearer(
    pairs: tuple[Indices, Indices, Floats, Indices, Indices, Indices],
    clock: Counts,
    spare: Counts,
    room: Counts,
    amount: Counts,
) -> int:
    """Move people to a site of less travel and no less value that has a bay. Returns how many.

    The pairs are in the order of customer and then travel. `room` is by site and day.
    """
    customer, day, value, place, first, last = pairs
    moved = 0
    for far in range(len(customer)):
        nearest = far
        while amount[far] and nearest and customer[nearest - 1] == customer[far]:
            nearest -= 1
        for near in range(nearest, far):
            if value[near] < value[far] or not amount[far]:
                continue
            here = spare[clock[place[near]] : clock[place[near] + 1]]
            wanted = min(amount[far], room[place[near], day[far]])
            people = free_bays(here, first[near], last[near], wanted)
            if people > 0:
                there = spare[clock[place[far]] : clock[place[far] + 1]]
                take_bays(here, first[near], last[near], people)
                take_bays(there, first[far], last[far], -people)
                room[place[near], day[far]] -= people
                room[place[far], day[far]] += people
                amount[near] += people
                amount[far] -= people
                moved += people
    return moved


def with_less_travel(problem: Problem, plan: Plan, control: Control, by_mip: bool = True) -> Plan:
    """Moves shorten the travel of any plan, and a MIP then finds the least for a small one."""
    bays, sites, rows = bays_in(problem), np.sort(plan.sites), plan.assignment
    control.check()
    if not len(rows.site):
        return plan
    columns, stops, times, sizes, place, first, last = visits_to(problem.source, sites, bays.period)
    parts = [slice(*ends) for ends in zip(columns.start, columns.end, strict=True)]
    amount = np.zeros(len(place), np.int64)
    amount[find_pairs(columns, np.searchsorted(sites, rows.site), rows.customer)] = rows.amount
    present = [each.present(amount[part]) for each, part in zip(times, parts, strict=True)]
    built = bays.needed(sites, np.array([each.max(initial=0) for each in present]))
    spare = np.concatenate([most - each for most, each in zip(built, present, strict=True)])
    room = problem.room_left(sites, rows)

    control.check()
    order = np.lexsort((stops.travel, columns.customer))
    customer, value, place = columns.customer[order], columns.value[order], place[order]
    pairs = customer, problem.day_of[customer], value, place, first[order], last[order]
    amount, clock = amount[order], offsets(sizes)
    while move_nearer(pairs, clock, spare, room, amount) and control.remaining:
        pass
    used = amount > 0
    plan = Plan(sites, Assignment(sites[place[used]], customer[used], amount[used], value[used]))
    if not by_mip or len(order) > _MOST_MIP_PAIRS:
        return plan

    most = bays.most.copy()
    most[sites] = built
    fixed = replace(problem, k=len(sites), exactly_k=True)
    limits = Limits(fixed, replace(bays, most=most))
    with suppress(Stopped):
        model = Model(fixed, limits, Residual(sites, len(sites), columns, times))
        found = model.nearest(plan, stops.travel, _MOST_MIP_NODES, control).plan
        enough = value @ amount - ROUNDING * (np.abs(value) @ amount)
        if found is not None and found.assignment.value @ found.assignment.amount >= enough:
            return found
    return plan
