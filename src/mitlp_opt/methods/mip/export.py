"""The plain MIP as a file for other solvers."""

import json
from pathlib import Path
from typing import Any

from mitlp_opt.core.atomic import atomic_path
from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import STRAIGHT_LABEL
from mitlp_opt.methods.allocator import allocator_of
from mitlp_opt.methods.mip.formulation import build_model, meaning_of
from mitlp_opt.methods.mip.groups import build_group_model, gather_groups
from mitlp_opt.problem.problem import Problem

EXTENSIONS = (".lp", ".mps")


def ids_path(path: Path) -> Path:
    """Where the ids of an exported model go."""
    return path.with_name(f"{path.name}.ids.json")


def export_mip(problem: Problem, path: Path, control: Control, *, synthetic: bool = False) -> None:
    """Write the model, and beside it the ids that its variables' numbers stand for.

    Ids stay out of the model, where a space or a sign in one would change its meaning.
    """
    extension = path.suffix.lower()
    if extension not in EXTENSIONS:
        raise InputError(f"Cannot write {path}: the extension must be .lp or .mps.")
    if not problem.allowed.any():
        raise InputError("every site is excluded, so there is no model to write")
    model, meaning = _model(problem, control)
    if synthetic:
        model.name += "_synthetic"
    direction = _set_direction(model, problem, extension)
    control.check()
    ids = {
        "format": 1,
        "synthetic": synthetic,
        "objective": direction,
        **meaning,
        "sites": problem.site_ids.tolist(),
        "customers": problem.customer_ids.tolist(),
    }
    with atomic_path(path) as draft:
        if extension == ".lp":
            model.writeLP(str(draft))
        else:
            model.writeMPS(str(draft))
        with atomic_path(ids_path(path)) as ids_draft:
            ids_draft.write_text(json.dumps(ids, indent=1) + "\n")


def _model(problem: Problem, control: Control) -> tuple[Any, dict[str, object]]:
    """The PuLP model, and what its variables mean."""
    if problem.peers is None:
        form = allocator_of(problem).formulate(problem, control)
        control.report("writing the model")
        meaning: dict[str, object] = {"variables": meaning_of(form)}
        if problem.goal.is_by_travel:
            meaning |= {"unit": problem.goal.unit, "amounts_a_person": problem.headcount.divisor}
            meaning |= STRAIGHT_LABEL if problem.goal.is_straight else {}
        return build_model(form)[0], meaning
    groups = gather_groups(problem, control)
    control.report("writing the model")
    return build_group_model(groups)[0], {
        "variables": "group_I_G opens sites[I] for customers[J], for each J in groups[G]",
        "groups": [group.tolist() for group in groups.groups()],
    }


def _set_direction(model: Any, problem: Problem, extension: str) -> str:
    """Put the objective in the goal's unit, and say which way it runs.

    MPS has no sense that every solver reads: CBC ignores `OBJSENSE`, and all minimise.
    """
    import pulp

    factor, direction = problem.stated(1.0), "minimises the objective"
    model.sense = pulp.LpMinimize
    if not problem.goal.seeks_least and extension == ".lp":
        model.sense, direction = pulp.LpMaximize, "maximises the objective"
    elif not problem.goal.seeks_least:
        factor, direction = -factor, "minimises minus the objective"
    model.objective *= factor
    return direction
