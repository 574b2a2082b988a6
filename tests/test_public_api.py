"""Every public name explains itself, and the choices in signatures are those that are accepted."""

import dataclasses
import inspect
import pydoc
from typing import Unpack, get_args

import pytest

import mitlp_opt as mo
from mitlp_opt.core import defaults
from mitlp_opt.core.docstrings import SHARED, described, descriptions
from mitlp_opt.instance.lengths import METRES_IN
from mitlp_opt.instance.travel_cells import SIDES, UNITS
from mitlp_opt.methods.mip.backends import _SHORT_NAMES
from mitlp_opt.methods.registry import BAY_METHODS, METHODS, MethodName
from mitlp_opt.problem.goals import GOALS, GoalName
from mitlp_opt.problem.run import WorkKeywords
from mitlp_opt.research.evaluation import defaults as evaluation
from mitlp_opt.sources.generator.presets import PRESETS, PresetName
from mitlp_opt.sources.importing.keywords import ImportKeywords
from mitlp_opt.sources.importing.options import OPTION_NAMES

PUBLIC = {name: getattr(mo, name) for name in mo.__all__ if name != "__version__"}
FUNCTIONS = {name: it for name, it in PUBLIC.items() if inspect.isfunction(it)}
CLASSES = {name: it for name, it in PUBLIC.items() if inspect.isclass(it)}
CONSTRUCTED = {name: CLASSES[name] for name in ("Instance", "Query", "Control")}
MEMBERS = {
    f"{owner}.{name}": it
    for owner, kind in CLASSES.items()
    for name, it in inspect.getmembers(kind)
    if not name.startswith("_") and (inspect.isfunction(it) or inspect.ismethod(it))
}
CALLS = FUNCTIONS | CONSTRUCTED | MEMBERS


@pytest.mark.parametrize("name", CALLS)
def test_every_parameter_is_described(name):
    assert inspect.getdoc(CALLS[name])
    parameters = inspect.signature(CALLS[name]).parameters.keys() - {"self"}
    assert {name for name, text in descriptions(CALLS[name]).items() if text} == parameters


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_call_says_what_it_returns_and_raises(name):
    assert {"Returns:", "Raises:"} <= set(inspect.getdoc(FUNCTIONS[name]).splitlines())


def test_every_field_of_an_answer_is_described_there_or_in_a_result():
    usual = descriptions(mo.Result, "Attributes") | descriptions(mo.Query)
    missing = [
        f"{name}.{field.name}"
        for name, kind in CLASSES.items()
        if dataclasses.is_dataclass(kind)
        for field in dataclasses.fields(kind)
        if field.name[0] != "_" and field.name not in usual | descriptions(kind, "Attributes")
    ]
    assert missing == []


def test_a_shared_keyword_joins_a_docstring_and_an_unknown_one_stays_undescribed():
    @described(defaults={"threads": 2})
    def call(seed, size, **keywords: Unpack[WorkKeywords]):
        """Do it.

        Args:
            seed: Its own words,
                on two lines.

        Returns:
            Nothing.
        """

    assert descriptions(call) == {
        "seed": "Its own words, on two lines.",
        "threads": SHARED["threads"],
        "progress": SHARED["progress"],
    }
    assert call.__doc__.endswith("\n\nReturns:\n    Nothing.")
    assert inspect.signature(call).parameters["threads"].default == 2


def test_help_has_the_common_keywords_first_and_every_goal():
    first = ["instance", "k", "method", "start", "goal", "within", "time_limit", "gap"]
    assert list(descriptions(mo.solve))[: len(first)] == first
    shown = " ".join(pydoc.render_doc(mo.solve, renderer=pydoc.plaintext).split())
    assert all(f"`{name}` ({goal.known_as})" in shown for name, goal in GOALS.items())


@pytest.mark.parametrize(
    ("literal", "registry"),
    [
        (GoalName, GOALS),
        (MethodName, METHODS | BAY_METHODS),
        (evaluation.MethodName, evaluation.METHODS),
        (PresetName, PRESETS),
        (defaults.SolverName, _SHORT_NAMES),
        (defaults.LengthUnit, METRES_IN),
        (defaults.TravelUnit, UNITS),
        (defaults.Side, SIDES),
        (defaults.Measure, [measure for measure, _ in UNITS.values()]),
    ],
)
def test_a_literal_agrees_with_its_registry(literal, registry):
    assert set(get_args(literal)) == set(registry)


def test_type_checkers_know_every_option_of_an_import():
    assert set(ImportKeywords.__annotations__) == set(OPTION_NAMES)


def test_load_takes_the_defaults_that_its_signature_shows(fig1_path):
    _, *keywords = inspect.signature(mo.load).parameters.values()
    assert mo.load(fig1_path, **{it.name: it.default for it in keywords}).name
