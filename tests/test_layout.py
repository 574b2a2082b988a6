"""The packages import one way, and each library that needs care is used in one place."""

import ast
import re
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

import networkx as nx
import pytest

from mitlp_opt.problem.goals import GOALS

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


def test_no_modules_import_each_other_in_a_ring():
    def module_of(name):
        path = name.removeprefix("mitlp_opt.").replace(".", "/")
        stems = path, path.rpartition("/")[0]  # a module itself, or a name in one
        files = (stem + end for stem in stems for end in (".py", "/__init__.py"))
        return next((file for file in files if file in MODULES), None)

    assert module_of("mitlp_opt.problem.goals.GOALS") == "problem/goals/__init__.py"
    graph = nx.DiGraph(
        (module, other)
        for module in MODULES
        for name in imports_of(module)
        if name.startswith("mitlp_opt.") and (other := module_of(name))
    )
    assert graph.has_edge("methods/split.py", "methods/dates.py")  # within a function
    assert [sorted(it) for it in nx.strongly_connected_components(graph) if len(it) > 1] == []


def matches_outside(pattern, homes):
    return [
        f"{module}: {found[0]}"
        for module, path in MODULES.items()
        if not module.startswith(homes)
        for found in pattern.finditer(path.read_text(encoding="utf-8"))
    ]


def test_nothing_outside_the_goals_compares_or_lists_their_names():
    name = rf"""['"]({"|".join(GOALS)})['"]"""
    compared = rf"(goal|name)\b.* (==|!=|in|not in) [(\[{{]?{name}|goal\.name (==|!=|in|not in) "
    decay = r"""decay (==|!=) ['"]"""
    pattern = re.compile(rf"{compared}|{name}, {name}|goal(: str)? ?= ?{name}(?!`)|{decay}")
    assert pattern.search('if result.goal in ("median", "center"):')
    assert pattern.search('_SUMS = {"paper", "coverage"}')
    assert matches_outside(pattern, ("problem/goals/", "problem/goal.py")) == []


def test_nothing_outside_their_own_modules_asks_whether_there_are_bays():
    asks = r"\.has_bays\b|\[.has_bays.\]|\b(bays_in|site_bays)\(|isinstance\(.*Bays\)"
    pattern = re.compile(rf"{asks}|\b(problem|form)\.bays\b(?! import)|allocation\.name (==|!=)")
    assert pattern.search("if problem.bays is None:") and pattern.search("if result.has_bays:")
    reading = "instance/", "demand/bays/", "demand/build.py"  # the last picks the allocation
    own = "problem/bays.py", "problem/first_come.py", "methods/bays/"
    shown = "results/bays.py", "planning/check/bays.py"
    assert matches_outside(pattern, (*reading, *own, *shown)) == []
