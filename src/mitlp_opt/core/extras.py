"""Libraries that come with an extra."""

from importlib import import_module
from typing import Any

from mitlp_opt.core.errors import InputError


def require(module: str, extra: str, purpose: str) -> Any:
    """The module, or an error that says how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f'{purpose} needs {module}. In a clone of mitlp-opt, run: pip install ".[{extra}]"'
        ) from error
