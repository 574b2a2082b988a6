"""Choices and defaults that the command shows in its help, so nothing heavy is imported here."""

from typing import Literal

Measure = Literal["metres", "minutes"]
LengthUnit = Literal["m", "km", "ft", "mi"]
TravelUnit = Literal["seconds", "minutes", "hours", "metres", LengthUnit]
Side = Literal["rows", "columns", "origins", "destinations"]
SolverName = Literal["highs", "cbc", "scip"]

TIME_LIMIT = 60.0
GAP = 1e-6
SOLVER = "highs"
LEAST_PEOPLE = 5  # for whom anything that is passed round may stand
RESULT_FORMAT = 1
