"""Defaults that the commands show in their help, so nothing heavy is imported here."""

from typing import Literal, get_args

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
