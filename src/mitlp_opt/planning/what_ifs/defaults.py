"""Defaults that the commands show in their help, so nothing heavy is imported here."""

from typing import Literal, NamedTuple, get_args


class Axis(NamedTuple):
    """A key of the query that a curve can run over, in words."""

    heading: str  # of its column in the terminal
    label: str  # of a plot's axis
    step: str | None  # what `gain` is for each of; None if it is not divided


AXES = {
    "k": Axis("k", "New sites (k)", "added site"),
    "total_bays": Axis("total bays", "Most bays added", "added bay"),
    "budget": Axis("budget", "Budget", None),
    "close": Axis("close", "Facilities closed", "further closure"),
    "move": Axis("move", "Most facilities moved", "further move"),
}
PLANS = 5
RADIUS = 500.0  # metres
MOST_SIZES = 10_000
# Among many candidates, the last digits of a proof take far longer than all the rest.
MANY_SITES = 1000
CURVE_GAP, ALTERNATIVES_GAP, SAMPLE_GAP = 1e-4, 1e-3, 5e-3
NEAR_RADIUS = 250.0  # metres
SAMPLES, SAMPLE_SECONDS = 20, 6.0
Resampled = Literal["customers", "people"]
RESAMPLED: tuple[Resampled, ...] = get_args(Resampled)
