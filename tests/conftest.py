import math
import signal
from pathlib import Path

import pytest

import mitlp_opt as mo

VERIFY_TIMES = 8
FIRST_SEED = 10_000  # above those of an ordinary run


def pytest_addoption(parser):
    group = parser.getgroup("verification on many seeds")
    group.addoption(
        "--verify",
        type=float,
        nargs="?",
        const=VERIFY_TIMES,
        metavar="TIMES",
        help=f"run only the tests marked `seeds`, on TIMES as many (default: {VERIFY_TIMES})",
    )
    group.addoption(
        "--first-seed",
        type=int,
        default=FIRST_SEED,
        metavar="N",
        help=f"where the seeds of --verify start (default: {FIRST_SEED})",
    )


def pytest_generate_tests(metafunc):
    if marker := metafunc.definition.get_closest_marker("seeds"):
        (seeds,), options = marker.args, metafunc.config.option
        if options.verify:
            count = math.ceil(len(seeds) * options.verify)
            seeds = range(options.first_seed, options.first_seed + count)
        metafunc.parametrize("seed", seeds)


def pytest_collection_modifyitems(config, items):
    if config.option.verify:
        items[:] = [item for item in items if item.get_closest_marker("seeds")]


def pytest_configure():
    """A shell starts a background job with Ctrl-C ignored, and its children would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def fig1_path():
    return Path(__file__).parents[1] / "instances" / "fig1.json"


@pytest.fixture(scope="session")
def fig1(fig1_path):
    return mo.load(fig1_path)
