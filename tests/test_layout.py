"""The packages import one way, and each library that needs care is used in one place."""

import ast
import re
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src" / "mitlp_opt"
# Each may import only those before it.
PACKAGES = [
    "core",
    "tables",
    "problem",
    "city",
    "instance",
    "sources",
    "demand",
    "methods",
    "results",
    "planning",
    "research",
    "cli",
]
MODULES = {path.relative_to(SOURCE).as_posix(): path for path in sorted(SOURCE.rglob("*.py"))}


def imported_names(code, package):
    """Every import, also within functions, under TYPE_CHECKING or by `import_module`."""
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Constant) and re.fullmatch(r"mitlp_opt\.[\w.]+", str(node.value)):
            yield node.value


@cache
def imports_of(module):
    package = ".".join(["mitlp_opt", *module.split("/")[:-1]])
    return sorted(set(imported_names(MODULES[module].read_text(encoding="utf-8"), package)))


def imports_outside(package, allowed):
    return [
        f"{module} imports {name}"
        for module in MODULES
        if module.startswith(f"{package}/")
        for name in imports_of(module)
        if (parts := f"{name}.".split("."))[0] == "mitlp_opt"
        and parts[1] not in {package, "version", *allowed}
    ]


def test_hidden_imports_are_seen():
    code = """
if TYPE_CHECKING:
    from mitlp_opt.cli import main
def late():
    from ..planning import solve
    import mitlp_opt
    import_module(f"mitlp_opt.research.{name}")
"""
    found = {name.removeprefix("mitlp_opt") for name in imported_names(code, "mitlp_opt.core")}
    assert found == {".cli.main", ".planning.solve", "", ".research."}


def test_every_package_has_its_place():
    assert {module.split("/")[0] for module in MODULES if "/" in module} == set(PACKAGES)


@pytest.mark.parametrize("package", PACKAGES)
def test_a_package_imports_only_those_before_it(package):
    public_calls = [""] if package == "cli" else []  # `import mitlp_opt` itself
    assert imports_outside(package, PACKAGES[: PACKAGES.index(package)] + public_calls) == []


def test_the_problem_knows_nothing_of_roads_or_of_the_papers_model():
    assert imports_outside("problem", {"core", "tables"}) == []


@pytest.mark.parametrize(
    ("home", "libraries"),
    [
        ("core/workers.py", r"subprocess|multiprocessing|concurrent\.futures\.ProcessPool"),
        ("core/jit.py", r"numba\.(njit|jit|vectorize|experimental|extending)"),
        ("core/highs.py", r"scipy\.optimize\.(linprog|milp)"),  # they are HiGHS too
    ],
)
def test_a_library_that_needs_care_is_imported_only_in_its_home(home, libraries):
    others = MODULES.keys() - {home}
    assert [it for it in others if any(re.match(libraries, name) for name in imports_of(it))] == []


def test_highs_is_made_and_run_only_in_its_home():
    use = re.compile(r"\bHighs\(|highs\.(run|solve|minimize|maximize)\(")
    users = [name for name, path in MODULES.items() if use.search(path.read_text(encoding="utf-8"))]
    assert users == ["core/highs.py"]


def test_what_shows_a_plan_asks_its_goal_and_never_compares_the_name():
    goals = "|".join(path.stem for path in (SOURCE / "problem" / "goals").glob("[a-z]*.py"))
    compared = re.compile(rf"""(goal|name)['"\]]* (==|!=|in|not in) [(\[{{]?['"]({goals})['"]""")
    assert compared.search('if result.goal in ("median", "center"):')
    shown = (it for it in MODULES if it.startswith(("results/", "planning/", "cli/")))
    assert [it for it in shown if compared.search(MODULES[it].read_text(encoding="utf-8"))] == []
