"""Location-allocation on roads, matrices or straight lines, with proved bounds."""

from importlib import import_module
from typing import TYPE_CHECKING

from mitlp_opt.core.errors import InputError
from mitlp_opt.version import __version__

if TYPE_CHECKING:
    from mitlp_opt.core.control import Control, Progress
    from mitlp_opt.instance.instance import Instance
    from mitlp_opt.instance.query import Query
    from mitlp_opt.methods.custom import ProblemView
    from mitlp_opt.planning.changes import Changes
    from mitlp_opt.planning.check.audit import Audit, check
    from mitlp_opt.planning.compare import SideBySide, compare
    from mitlp_opt.planning.export import export
    from mitlp_opt.planning.forests import Forest, build_forest, load_forest, query_forest
    from mitlp_opt.planning.gap import Comparison, gap
    from mitlp_opt.planning.load import generate, load
    from mitlp_opt.planning.prepare import prepare
    from mitlp_opt.planning.score import score
    from mitlp_opt.planning.solve import solve
    from mitlp_opt.planning.stability.stability import Stability, stability
    from mitlp_opt.planning.what_ifs.alternatives import Alternatives, alternatives
    from mitlp_opt.planning.what_ifs.curve import Curve, curve
    from mitlp_opt.planning.what_ifs.explain import Explanation, explain
    from mitlp_opt.research.evaluation.evaluate import Evaluation, evaluate
    from mitlp_opt.research.intensity.predict import Forecast, predict
    from mitlp_opt.research.learning.learn import learn
    from mitlp_opt.research.learning.learned import Learned
    from mitlp_opt.research.studies.study import Study, study
    from mitlp_opt.results.result import Result
    from mitlp_opt.sources.importing.importer import ImportedCity, import_city

__all__ = [
    "Alternatives",
    "Audit",
    "Changes",
    "Comparison",
    "Control",
    "Curve",
    "Evaluation",
    "Explanation",
    "Forecast",
    "Forest",
    "ImportedCity",
    "InputError",
    "Instance",
    "Learned",
    "ProblemView",
    "Progress",
    "Query",
    "Result",
    "SideBySide",
    "Stability",
    "Study",
    "__version__",
    "alternatives",
    "build_forest",
    "check",
    "compare",
    "curve",
    "evaluate",
    "explain",
    "export",
    "gap",
    "generate",
    "import_city",
    "learn",
    "load",
    "load_forest",
    "predict",
    "prepare",
    "query_forest",
    "score",
    "solve",
    "stability",
    "study",
]

# Each name is imported on first use: numba and pandas take a second, which `--help` cannot spare.
_HOMES = {
    "Alternatives": "planning.what_ifs.alternatives",
    "Audit": "planning.check.audit",
    "Changes": "planning.changes",
    "SideBySide": "planning.compare",
    "Comparison": "planning.gap",
    "Control": "core.control",
    "Curve": "planning.what_ifs.curve",
    "Evaluation": "research.evaluation.evaluate",
    "Explanation": "planning.what_ifs.explain",
    "Forecast": "research.intensity.predict",
    "Forest": "planning.forests",
    "ImportedCity": "sources.importing.importer",
    "Instance": "instance.instance",
    "Learned": "research.learning.learned",
    "ProblemView": "methods.custom",
    "Progress": "core.control",
    "Query": "instance.query",
    "Result": "results.result",
    "Stability": "planning.stability.stability",
    "Study": "research.studies.study",
    "alternatives": "planning.what_ifs.alternatives",
    "build_forest": "planning.forests",
    "check": "planning.check.audit",
    "compare": "planning.compare",
    "curve": "planning.what_ifs.curve",
    "evaluate": "research.evaluation.evaluate",
    "explain": "planning.what_ifs.explain",
    "export": "planning.export",
    "gap": "planning.gap",
    "generate": "planning.load",
    "import_city": "sources.importing.importer",
    "learn": "research.learning.learn",
    "load": "planning.load",
    "load_forest": "planning.forests",
    "prepare": "planning.prepare",
    "predict": "research.intensity.predict",
    "query_forest": "planning.forests",
    "score": "planning.score",
    "solve": "planning.solve",
    "stability": "planning.stability.stability",
    "study": "research.studies.study",
}

if not TYPE_CHECKING:  # so that type checkers still catch a misspelt name

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
