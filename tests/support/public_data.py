"""Published data sets, which are not part of the repository."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def public_data(name):
    """The path of one of their files. Without it the test is skipped."""
    path = ROOT / os.environ.get("MITLP_DATA", "../shared/data") / name
    if not path.exists():
        pytest.skip(f"{path} is not there; set MITLP_DATA")
    return path
