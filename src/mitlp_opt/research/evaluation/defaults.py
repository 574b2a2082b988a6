"""Names and defaults that the command shows in its help, so nothing heavy is imported here."""

from typing import Literal

# Those of `METHODS`, for type checkers. A test holds them equal.
MethodName = Literal[
    "exact",
    "forest",
    "exact-spaced",
    "intensity",
    "kmedoids",
    "netclus",
    "netclus-clustered",
    "api",
    "serm",
    "facility-density",
    "venue-density",
    "trip-density",
    "random",
]

SPACED = "exact-spaced"  # `exact` with the baselines' distance between sites
LEARNERS = ("exact", "forest", SPACED)
INTENSITY = "intensity"
MODELS = (*LEARNERS, INTENSITY)  # the methods that have ablations
CONTROLS = ("facility-density", "venue-density", "trip-density", "random")
METHODS = (*MODELS, "kmedoids", "netclus", "netclus-clustered", "api", "serm", *CONTROLS)

SIZES = (20, 50, 80, 100)
REPEATS = 3
TRIALS = 61
FOLDS = 2
TEST_SHARE = 0.5
TEST_CUSTOMERS = 0.2
FINAL_EFFORT = 5  # times that of a trial
