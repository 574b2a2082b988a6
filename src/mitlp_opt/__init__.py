"""Choose k capacity-limited sites on a road network, with proved bounds."""

from importlib import import_module
from typing import TYPE_CHECKING

from mitlp_opt.errors import InputError
from mitlp_opt.version import __version__

if TYPE_CHECKING:
    from mitlp_opt.api.comparing import gap
    from mitlp_opt.api.comparison import Comparison
    from mitlp_opt.api.exporting import export
    from mitlp_opt.api.forests import build_forest, query_forest
    from mitlp_opt.api.generating import generate
    from mitlp_opt.api.loading import load
    from mitlp_opt.api.result import Result
    from mitlp_opt.api.saved_forest import Forest, load_forest
    from mitlp_opt.api.scoring import score
    from mitlp_opt.api.solving import solve
    from mitlp_opt.audit.checking import check
    from mitlp_opt.audit.findings import Audit
    from mitlp_opt.evaluation.evaluating import evaluate
    from mitlp_opt.evaluation.evaluation import Evaluation
    from mitlp_opt.importing.importer import ImportedCity, import_city
    from mitlp_opt.instance.instance import Instance
    from mitlp_opt.learning.learned import Learned
    from mitlp_opt.learning.learning import learn
    from mitlp_opt.runtime.control import Progress
    from mitlp_opt.studies.running import Study, study
    from mitlp_opt.what_ifs.alternatives import Alternatives, alternatives
    from mitlp_opt.what_ifs.curve import Curve, curve
    from mitlp_opt.what_ifs.explanation import Explanation, explain

__all__ = [
    "Alternatives",
    "Audit",
    "Comparison",
    "Curve",
    "Evaluation",
    "Explanation",
    "Forest",
    "ImportedCity",
    "InputError",
    "Instance",
    "Learned",
    "Progress",
    "Result",
    "Study",
    "__version__",
    "alternatives",
    "build_forest",
    "check",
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
    "query_forest",
    "score",
    "solve",
    "study",
]

# Each name is imported on first use: numba and pandas take a second, which `--help` cannot spare.
_HOMES = {
    "Alternatives": "what_ifs.alternatives",
    "Audit": "audit.findings",
    "Comparison": "api.comparison",
    "Curve": "what_ifs.curve",
    "Evaluation": "evaluation.evaluation",
    "Explanation": "what_ifs.explanation",
    "Forest": "api.saved_forest",
    "ImportedCity": "importing.importer",
    "Instance": "instance.instance",
    "Learned": "learning.learned",
    "Progress": "runtime.control",
    "Result": "api.result",
    "Study": "studies.running",
    "alternatives": "what_ifs.alternatives",
    "build_forest": "api.forests",
    "check": "audit.checking",
    "curve": "what_ifs.curve",
    "evaluate": "evaluation.evaluating",
    "explain": "what_ifs.explanation",
    "export": "api.exporting",
    "gap": "api.comparing",
    "generate": "api.generating",
    "import_city": "importing.importer",
    "learn": "learning.learning",
    "load": "api.loading",
    "load_forest": "api.saved_forest",
    "query_forest": "api.forests",
    "score": "api.scoring",
    "solve": "api.solving",
    "study": "studies.running",
}

if not TYPE_CHECKING:  # so that type checkers still catch a misspelt name

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
