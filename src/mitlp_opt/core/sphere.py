"""Distances over a sphere and through it. A radius of 0 stands for a plane, where they agree.

The two rank pairs alike, so an index of points in space finds neighbours anywhere on Earth.
"""

import numpy as np

from mitlp_opt.core.arrays import Floats

EARTH_RADIUS = 6_371_008.8  # the mean, in metres


def chord(over: Floats | float, radius: float) -> Floats:
    """The distance through space between points that are so far apart on the surface."""
    if not radius:
        return np.asarray(over)
    half_angle = np.clip(over / (2 * radius), -np.pi / 2, np.pi / 2)
    return np.asarray(2 * radius * np.sin(half_angle))


def arc(through: Floats | float, radius: float) -> Floats:
    """The inverse of `chord`."""
    if not radius:
        return np.asarray(through)
    return np.asarray(2 * radius * np.arcsin(np.minimum(through / (2 * radius), 1)))
