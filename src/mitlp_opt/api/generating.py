"""`generate`."""

from typing import Any

from mitlp_opt.api.run import OnProgress
from mitlp_opt.generator.city import GeneratedCity, generate_city


def generate(
    preset: str = "small", *, seed: int = 0, progress: OnProgress | None = None, **overrides: Any
) -> GeneratedCity:
    """A synthetic city. Its `.instance()` can be solved, and `.write(directory)` stores it."""
    return generate_city(preset, seed=seed, progress=progress, **overrides)
