"""The peers' jobs. They start from ready arrays and never import mitlp-opt.

None is given a time limit, since some overrun it. The process is cut off from outside.
"""

from benchmarks.jobs.arrays import Arrays


def solve(log, peer, path, gap=1e-6):
    _solver(peer)(Arrays.load(path), gap, log.threads, log.trace)


def solve_each(log, peer, paths):
    """Prove the optimum of several problems, given by name, in one process."""
    answers, latest = {}, {}

    def trace(objective, bound):
        latest.update(objective=objective, bound=bound)

    for name, path in paths.items():
        _solver(peer)(Arrays.load(path), 1e-6, log.threads, trace)
        answers[name] = dict(latest)
        log.note(answers=answers)


def _solver(peer):
    if peer == "pbp-pmedian":
        return _on_pbp_pmedian
    if peer == "spopt":
        return _on_spopt
    from benchmarks.jobs import plain_mip

    return {"HiGHS": plain_mip.on_highs, "SCIP": plain_mip.on_scip, "CBC": plain_mip.on_cbc}[peer]


def _on_pbp_pmedian(problem, gap, threads, trace):
    """It has no setting for the gap or the threads."""
    import pbp_pmedian

    cost, _, _, status, _ = pbp_pmedian.solve(-problem.values * problem.counts, problem.k, 1e6)
    if status != 0:
        raise RuntimeError(f"pbp-pmedian ended with status {status}")
    trace(-float(cost), -float(cost))


def traced_highs(gap, threads, trace):
    """A PuLP solver, as spopt takes it."""
    import pulp

    from benchmarks.jobs.plain_mip import run_highs

    class TracedHighs(pulp.HiGHS):
        def callSolver(self, lp):
            run_highs(lp.solverModel, trace)

    return TracedHighs(msg=False, gapRel=gap, threads=threads)


def _on_spopt(problem, gap, threads, trace):
    import pulp
    from spopt.locate import PMedian

    model = PMedian.from_cost_matrix(
        -problem.values.T, problem.counts, problem.k, facility_capacities=problem.capacity
    )
    # spopt sends each client whole to one site and has no option to split demand.
    for share in model.cli_assgn_vars.flat:
        share.cat = pulp.LpContinuous
    model.solve(traced_highs(gap, threads, trace), results=False)
