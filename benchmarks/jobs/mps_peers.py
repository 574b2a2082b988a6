"""Peers on an MPS file that minimises minus the objective. They never import mitlp-opt."""

from benchmarks.jobs import plain_mip


def solve(log, peer, path, gap):
    """The time counts from when the model has been read."""
    run = {"HiGHS": _highs, "SCIP": _scip, "CP-SAT": _cp_sat}[peer](log, path, gap)
    log.note(read_seconds=(started := log.seconds))
    run()
    log.note(solve_seconds=log.seconds - started)


def _highs(log, path, gap):
    import highspy

    highs = highspy.Highs()
    for option, value in {"output_flag": False, "mip_rel_gap": gap, "threads": log.threads}.items():
        highs.setOptionValue(option, value)
    highs.readModel(path)
    return lambda: plain_mip.run_highs(highs, log.trace)


def _scip(log, path, gap):
    model = plain_mip.read_into_scip(path, gap, log.threads)

    def trace(objective, bound):
        # Near its gap limit and after it, SCIP has given its own plan as the bound, where a better
        # plan exists. So only the gap that it was asked for counts as proved.
        log.trace(objective, max(bound, objective + gap * min(abs(objective), 1e19)))

    def run():
        plain_mip.run_scip(model, trace)
        log.note(status=model.getStatus())

    return run


def _cp_sat(log, path, gap):
    from ortools.linear_solver.python import model_builder

    model, solver = model_builder.Model(), model_builder.Solver("sat")
    model.import_from_mps_file(path)
    solver.set_solver_specific_parameters(f"relative_gap_limit:{gap},num_workers:{log.threads}")

    def run():
        solver.solve(model)
        log.trace(-solver.objective_value, -solver.best_objective_bound)

    return run
