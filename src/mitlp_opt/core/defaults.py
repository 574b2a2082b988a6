"""Defaults that the command shows in its help, so nothing heavy is imported here."""

TIME_LIMIT = 60.0
GAP = 1e-6
SOLVER = "highs"
RESULT_FORMAT = 1
