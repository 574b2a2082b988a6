from pathlib import Path

import pytest

import mitlp_opt as mo


@pytest.fixture(scope="session")
def fig1_path():
    return Path(__file__).parents[1] / "instances" / "fig1.json"


@pytest.fixture(scope="session")
def fig1(fig1_path):
    return mo.load(fig1_path)
