"""Names and defaults that the command shows in its help, so nothing heavy is imported here."""

PREDICTORS = ("exact", "forest")
HELD_OUT, PAPER, BY_DATE = PROTOCOLS = ("held-out", "paper", "by-date")

HIT_RADIUS = 200.0
K = 20
TRIALS = 200
FOLDS = 4
POPULATION = 10
BRANDS = 5
GAP = 1e-3
EFFORT = 200
COVERAGE_GAP = 0.01  # for the sites of an intensity, which is itself far less sure than that
