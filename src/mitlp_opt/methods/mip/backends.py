"""Finding and running one solver, and learning its plans and its true bound.

PuLP reports no bound and calls a timed-out run optimal, so each solver is asked directly where
it can be.
"""

import inspect
import math
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mitlp_opt.core.arrays import Indices
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.highs import run_highs
from mitlp_opt.methods.mip.formulation import Formulation, amount_unit, build_model
from mitlp_opt.methods.mip.groups import GroupFormulation, build_group_model

HIGHS = "HiGHS"
_SHORT_NAMES = {
    "highs": (HIGHS, "HiGHS_CMD"),
    "cbc": ("COIN_CMD", "PULP_CBC_CMD"),
    "scip": ("SCIP_PY", "SCIP_CMD"),
}


def find_solver(name: str) -> str:
    """PuLP's name for the solver."""
    if name.casefold() == "highs":  # a dependency, so there is no need to probe the others
        return HIGHS
    installed = _installed()
    key = name.casefold()
    for wanted in _SHORT_NAMES.get(key, (key, f"{key}_py", f"{key}_cmd")):
        for found in installed:
            if found.casefold() == wanted.casefold():
                return found
    short = {full: short for short, names in _SHORT_NAMES.items() for full in names}
    listed = ", ".join(sorted({short.get(found, found.lower()) for found in installed}))
    hint = " SCIP comes with `pip install pyscipopt`." if key == "scip" else ""
    raise InputError(f"solver {name!r} is not installed. Available: {listed}.{hint}")


def _installed() -> list[str]:
    import pulp

    return list(pulp.listSolvers(onlyAvailable=True))


_TIGHT_GAP = 1e-6
_CBC_LOG = Path("cbc.log")  # in the worker's own folder

AnyFormulation = Formulation | GroupFormulation


class SolverJob(NamedTuple):
    solver: str  # as PuLP names it
    gap: float
    seed: int
    threads: int
    deadline: float  # by `time.time`, which processes share


class SolverNews(NamedTuple):
    """Something that a solver has learnt. `objective` is its own figure for `sites`."""

    sites: list[int] | None = None  # with served peers, the numbers of the chosen groups
    objective: float | None = None
    bound: float | None = None
    infeasible: bool = False
    amounts: list[int] | None = None  # by pair, where the model has them whole


@dataclass
class Reporter:
    """Passes on what a solver learns of a model that minimises the objective times `-scale`."""

    labels: Indices  # what each of the first watched variables opens; the others are amounts
    scale: float
    tell: Callable[[SolverNews], None]
    must_stop: Callable[[], bool]
    lowest: float = -math.inf

    def tell_plan(self, watched: ArrayLike, cost: float) -> None:
        openness, amounts = np.split(np.rint(watched).astype(np.int64), [len(self.labels)])
        sites = self.labels[openness > 0].tolist()
        self.tell(SolverNews(sites, -cost / self.scale, amounts=amounts.tolist()))

    def tell_bound(self, lowest: float) -> None:
        if self.lowest < lowest and abs(lowest) < 1e20:  # solvers' stand-in for infinity
            self.lowest = lowest
            self.tell(SolverNews(bound=-lowest / self.scale))


@dataclass(kw_only=True)
class _Run(Reporter):
    job: SolverJob
    model: Any
    watched: list[Any]

    @property
    def seconds_left(self) -> float | None:
        left = self.job.deadline - time.time()
        return max(left, 0.01) if left < 1e9 else None


def objective_scale(form: AnyFormulation) -> float:
    """A power of two that lifts small values clear of the solvers' absolute tolerances."""
    costs = form.value
    if isinstance(form, Formulation):
        if not form.goal.is_a_sum:
            return 1.0
        unit = form.counts[form.customer] if form.is_whole else amount_unit(form.most)
        costs = np.append(form.value * unit, form.bonus)
    exponent = math.frexp(np.abs(costs).max(initial=0.0))[1]
    return math.ldexp(1.0, min(min(max(exponent, 10), 32) - exponent, 200))


def run_solver(
    form: AnyFormulation,
    job: SolverJob,
    tell: Callable[[SolverNews], None],
    must_stop: Callable[[], bool],
) -> None:
    """Solve, and `tell` each plan and bound as it is found."""
    import pulp

    scale = objective_scale(form)
    if isinstance(form, Formulation):
        (model, watched), labels = (
            build_model(form, scaled=form.own_rows is None, is_exact=True),
            form.sites,
        )
    else:
        model, watched = build_group_model(form, is_exact=True)
        labels = np.arange(len(watched), dtype=np.int32)
    # Every solver then has the same sign for its bound.
    model.sense, model.objective = pulp.LpMinimize, -scale * model.objective
    run = _Run(labels, scale, tell, must_stop, job=job, model=model, watched=watched)
    {HIGHS: _run_highs, "SCIP_PY": _run_scip}.get(job.solver, _run_other)(run)


def _run_highs(run: _Run) -> None:
    import pulp

    job = run.job
    solver = pulp.HiGHS(
        msg=False, gapRel=job.gap, gapAbs=0.0, threads=job.threads, random_seed=job.seed
    )
    solver.createAndConfigureSolver(run.model)
    solver.buildSolverModel(run.model)
    highs, places = run.model.solverModel, [variable.index for variable in run.watched]
    if run.seconds_left is not None:
        highs.setOptionValue("time_limit", run.seconds_left)
    follow_highs(highs, np.array(places, np.int32), run)


def follow_highs(highs: Any, places: Indices, run: Reporter) -> None:
    """Solve a MIP whose watched variables are at `places`."""
    import highspy

    def on_plan(event: Any) -> None:
        found = event.data_out
        run.tell_plan(np.asarray(found.mip_solution)[places], found.objective_function_value)

    def on_pause(event: Any) -> None:
        run.tell_bound(event.data_out.mip_dual_bound)
        if run.must_stop():
            event.interrupt()

    highs.cbMipImprovingSolution.subscribe(on_plan)
    highs.cbMipInterrupt.subscribe(on_pause)
    run_highs(highs)
    status, info, ends = highs.getModelStatus(), highs.getInfo(), highspy.HighsModelStatus
    if status in (ends.kInfeasible, ends.kUnboundedOrInfeasible):
        run.tell(SolverNews(infeasible=True))
    elif status in (ends.kOptimal, ends.kTimeLimit, ends.kInterrupt, ends.kSolutionLimit):
        if info.primal_solution_status == highspy.kSolutionStatusFeasible:
            watched = np.asarray(highs.getSolution().col_value)[places]
            run.tell_plan(watched, info.objective_function_value)
        run.tell_bound(info.mip_dual_bound)
    else:
        raise RuntimeError(highs.modelStatusToString(status))


def _run_scip(run: _Run) -> None:
    import pulp
    import pyscipopt

    pulp.SCIP_PY(msg=False, gapRel=run.job.gap).buildSolverModel(run.model)
    scip, events = run.model.solverModel, pyscipopt.SCIP_EVENTTYPE
    scip.setParam("randomization/randomseedshift", run.job.seed)
    if run.seconds_left is not None:
        scip.setParam("limits/time", run.seconds_left)

    def tell_best() -> None:
        best = scip.getBestSol()
        run.tell_plan(
            [best[variable.solverVar] for variable in run.watched], scip.getSolObjVal(best)
        )

    def tell_bound() -> None:
        # Once within a loose gap, SCIP may give its own plan as the bound though better ones exist.
        bound = scip.getDualbound()
        if scip.getNSols() and run.job.gap > _TIGHT_GAP:
            best = scip.getSolObjVal(scip.getBestSol())
            if abs(bound - best) <= _TIGHT_GAP * abs(best):
                side = 1 if scip.getObjectiveSense() == "maximize" else -1
                bound = best + side * run.job.gap * abs(best) * (1 - 1e-9)
        run.tell_bound(bound)

    class Watcher(pyscipopt.Eventhdlr):  # type: ignore[misc]
        def eventinit(self) -> None:
            for kind in (events.BESTSOLFOUND, events.LPSOLVED, events.NODESOLVED):
                scip.catchEvent(kind, self)

        def eventexec(self, event: Any) -> None:
            if event.getType() == events.BESTSOLFOUND:
                tell_best()
            else:
                tell_bound()

    scip.includeEventhdlr(Watcher(), "watcher", "passes on plans and bounds")
    # With the GIL held, the worker could not notice that its parent has gone.
    getattr(scip, "optimizeNogil", scip.optimize)()
    if scip.getStatus() in ("infeasible", "inforunbd"):
        run.tell(SolverNews(infeasible=True))
        return
    if scip.getNSols():
        tell_best()
    tell_bound()


def _run_other(run: _Run) -> None:
    """Any solver, through PuLP's common calls alone. It is heard from only at its end."""
    import pulp

    job, model = run.job, run.model
    is_cbc = job.solver in ("COIN_CMD", "PULP_CBC_CMD")
    kind = getattr(pulp, job.solver)
    takes = inspect.signature(kind).parameters
    seconds = run.seconds_left
    if seconds is not None:
        # It should end by itself to be heard at all, and some take only whole seconds.
        seconds = max(1, int(seconds - max(1.0, 0.05 * seconds)))
    wanted = {"msg": False, "timeLimit": seconds, "gapRel": job.gap, "gapAbs": 0.0}
    settings = {name: value for name, value in wanted.items() if name in takes}
    started = time.perf_counter()
    model.solve(kind(**settings, **({"logPath": str(_CBC_LOG)} if is_cbc else {})))
    # A solver that was cut short may claim a proof of either kind.
    in_time = seconds is None or time.perf_counter() - started < 0.95 * seconds
    trusted = in_time and not run.must_stop()
    if model.status == pulp.LpStatusInfeasible and trusted:
        run.tell(SolverNews(infeasible=True))
    if model.sol_status not in (pulp.LpSolutionOptimal, pulp.LpSolutionIntegerFeasible):
        return
    cost = sum(weight * (variable.varValue or 0.0) for variable, weight in model.objective.items())
    run.tell_plan([variable.varValue or 0.0 for variable in run.watched], cost)
    if is_cbc and (line := re.search(r"Lower bound:\s+(-?\d+\.\d{3})", _CBC_LOG.read_text())):
        run.tell_bound(float(line[1]) - 1e-3)  # the log rounds it
    gap_is_known = "gapRel" in settings or job.solver == "GLPK_CMD"  # GLPK's default is zero
    if model.sol_status == pulp.LpSolutionOptimal and trusted and gap_is_known and job.gap < 1:
        run.tell_bound(cost - abs(cost) * job.gap / (1 - job.gap))
