"""Names and defaults that the command shows in its help, so nothing heavy is imported here."""

from typing import Literal, get_args

PredictorName = Literal["exact", "forest"]
ProtocolName = Literal["held-out", "paper", "by-date"]
PREDICTORS: tuple[str, ...] = get_args(PredictorName)
PROTOCOLS: tuple[ProtocolName, ...] = get_args(ProtocolName)
HELD_OUT, PAPER, BY_DATE = PROTOCOLS

HIT_RADIUS = 200.0
K = 20
TRIALS = 200
FOLDS = 4
POPULATION = 10
BRANDS = 5
GAP = 1e-3
EFFORT = 200
COVERAGE_GAP = 0.01  # for the sites of an intensity, which is itself far less sure than that
