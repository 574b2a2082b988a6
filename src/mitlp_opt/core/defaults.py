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
NAMED_PEOPLE = 50  # a customer of so many is a place, and may be named there
RESULT_FORMAT = 1
