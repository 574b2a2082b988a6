"""From the name that a user gives to a solver that is installed."""

from mitlp_opt.errors import InputError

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
