import signal
from pathlib import Path

import pytest

import mitlp_opt as mo


def pytest_configure():
    """A shell starts a background job with Ctrl-C ignored, and its children would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def fig1_path():
    return Path(__file__).parents[1] / "instances" / "fig1.json"


@pytest.fixture(scope="session")
def fig1(fig1_path):
    return mo.load(fig1_path)
