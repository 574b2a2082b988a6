"""Served peers: our methods, and CP-SAT on the same utilities."""

import itertools

import numpy as np

import mitlp_opt as mo
from mitlp_opt.city.city import DAY
from mitlp_opt.core.control import Control
from mitlp_opt.core.jit import watch_compiler
from mitlp_opt.demand.build import build_problem

_UNITS = 10**7  # CP-SAT takes whole numbers


def _town(sizes):
    return mo.generate("tiny", **sizes).instance().with_model(peers="served")


def solve(log, time_limit, method="exact", sizes=None, path=None):
    with watch_compiler(lambda: log.note(compiled=True), lambda: None):
        # Loading the kernels from disk would outweigh a small solve.
        mo.solve(_town({"sites": 8, "customers": 24, "capacity": 4, "k": 3}), threads=log.threads)
        instance = _town(sizes) if sizes else mo.load(path).with_model(peers="served")
        started = log.seconds
        try:
            result = mo.solve(instance, method=method, time_limit=time_limit, threads=log.threads)
        except mo.InputError:
            log.note(refused=True)
            return
    log.note(solve_seconds=log.seconds - started)
    log.trace(result.objective, result.bound)


def cp_sat(log, time_limit, sizes):
    """A variable for each pair, each two customers at a site, and each size of a site's group."""
    from ortools.sat.python import cp_model

    data = _town(sizes).data
    problem = build_problem(data, data.query, Control())
    catchments = [problem.peers.catchment(site) for site in range(len(problem.bonus))]
    started, model = log.seconds, cp_model.CpModel()
    opens = [model.new_bool_var("") for _ in catchments]
    serves = [{u: model.new_bool_var("") for u in it.customer.tolist()} for it in catchments]
    model.add(sum(opens) == problem.k)
    for customer in range(len(problem.counts)):
        model.add_at_most_one(at[customer] for at in serves if customer in at)
    model.maximize(
        sum(
            _site_value(model, problem, site, catchment, opens[site], list(serves[site].values()))
            for site, catchment in enumerate(catchments)
        )
    )
    solver = cp_model.CpSolver()
    solver.parameters.max_time_in_seconds = max(0.1, time_limit - (log.seconds - started))
    solver.parameters.num_workers = log.threads
    status = solver.solve(model)
    log.note(solve_seconds=log.seconds - started)
    if status in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        objective = sum(
            problem.bonus[site] + problem.peers.value(site, [u for u in at if solver.value(at[u])])
            for site, at in enumerate(serves)
            if solver.value(opens[site])
        )
        spare = (solver.best_objective_bound - solver.objective_value) / _UNITS
        log.trace(objective, objective + spare)


def _site_value(model, problem, site, catchment, is_open, serves):
    terms, off = problem.peers.terms, catchment.off_route.astype(int)
    unit, (start, friend) = _UNITS * terms.scale, terms.friends
    stay = terms.stay[catchment.customer]
    # Each term is a variable, and what it adds to the numerators of friends and of conflict.
    parts = [(serve, 1, 1) for serve, is_off in zip(serves, off, strict=True) if is_off]
    for i, j in itertools.combinations(range(len(serves)), 2):
        known = (
            catchment.customer[j]
            in friend[start[catchment.customer[i]] : start[catchment.customer[i] + 1]]
        )
        later = (catchment.arrival[j] - catchment.arrival[i]) % DAY
        shared = max(0, min(stay[i] - later, stay[j])) + max(0, min(stay[i], later + stay[j] - DAY))
        if (weight := off[i] + off[j]) and (known or shared):
            both = model.new_bool_var("")
            model.add_multiplication_equality(both, [serves[i], serves[j]])
            parts.append((both, weight * known, weight * shared / terms.longest_stay))
    most = min(int(problem.capacity[site]), len(serves))
    has_size = [model.new_bool_var("") for _ in range(most + 1)]
    model.add(sum(has_size) == is_open)
    model.add(sum(serves) == sum(size * flag for size, flag in enumerate(has_size)))
    for serve in serves:
        model.add_implication(serve, is_open)
    top = round(unit * terms.friends_weight * most) + len(parts)
    effect = model.new_int_var(-round(unit * terms.conflict_weight * most) - len(parts), top, "")
    model.add(effect == 0).only_enforce_if(~is_open)
    model.add(effect == 0).only_enforce_if(has_size[0])
    for peers, flag in enumerate(has_size[1:]):
        gain = unit * terms.friends_weight / (peers + terms.friends_smoothing)
        loss = unit * terms.conflict_weight / (peers + terms.conflict_smoothing)
        total = sum(round(gain * friends - loss * clash) * it for it, friends, clash in parts)
        model.add(effect == total).only_enforce_if(flag)
    # The best cases tie the linear relaxation down, which the conditions above do not.
    columns, best_case, _ = problem.source.details(np.array([site], np.int32))
    extra = best_case[np.argsort(columns.customer)] - catchment.base
    hoped = sum(round(unit * gain) * serve for gain, serve in zip(extra, serves, strict=True))
    model.add(effect <= hoped + len(parts))
    alone = zip(catchment.base + terms.reward, serves, strict=True)
    bonus = round(_UNITS * problem.bonus[site]) * is_open
    return effect + bonus + sum(round(unit * value) * serve for value, serve in alone)
