"""GPS logs cut into trips at their stops."""

import numpy as np

from mitlp_opt.arrays import Counts, Floats, Mask
from mitlp_opt.importing.options import Options
from mitlp_opt.runtime.jit import kernel

# In metres a second.
_SLOWEST = 1.0  # a walk
_SPIKE = 30.0
_FASTEST = 70.0
_LONGEST_TRIP = 23 * 3600  # an instance's trips last under a day
_AT_STOP = 2.5  # GPS errors from the middle of a stop


def spikes(xy: Floats, seconds: Floats, first: Mask, gps_error: float) -> Mask:
    """Lone fixes that lie far from both neighbours, to be reached only at great speed."""
    found = np.zeros(len(xy), np.bool_)
    step, past = _lengths(xy[1:] - xy[:-1]), _lengths(xy[2:] - xy[:-2])
    found[1:-1] = (
        ~first[1:-1]
        & ~first[2:]
        & (np.minimum(step[:-1], step[1:]) > np.maximum(1.5 * past, 6 * gps_error))
        & (step[:-1] + step[1:] > _SPIKE * (seconds[2:] - seconds[:-2]))
    )
    return found


def clusters(xy: Floats, seconds: Floats, first: Mask, radius: float, least: float) -> Counts:
    """Rows of start and end: runs that stay within `radius` of their start for `least` seconds.

    This is the stay-point rule of Li, Zheng and others. No run passes a fix marked `first`.
    """
    found = np.empty((len(xy), 2), np.int64)
    return found[: _find_clusters(xy, seconds, first, float(radius), float(least), found)]


@kernel
def _find_clusters(
    xy: Floats, seconds: Floats, first: Mask, radius: float, least: float, found: Counts
) -> int:
    count, start = 0, 0
    while start < len(xy):
        end = start + 1
        while end < len(xy) and not first[end]:
            if (xy[end, 0] - xy[start, 0]) ** 2 + (xy[end, 1] - xy[start, 1]) ** 2 > radius**2:
                break
            end += 1
        if seconds[end - 1] - seconds[start] >= least:
            found[count, 0], found[count, 1] = start, end
            count, start = count + 1, end
        else:
            start += 1
    return count


def split_trips(xy: Floats, seconds: Floats, first: Mask, options: Options) -> tuple[Counts, int]:
    """Each fix's trip, or -1 where it is at rest; and the number of stops.

    `first` marks each customer's first fix.
    """
    stop_seconds = options.stop_minutes * 60
    step, wait = _lengths(xy[1:] - xy[:-1]), np.diff(seconds)
    begins, resting = first.copy(), np.zeros(len(xy), np.bool_)
    begins[1:] |= (
        (wait > options.max_silence * 60)
        | (wait - step / _SLOWEST >= stop_seconds)  # time enough to walk there and to stop
        | (step > _FASTEST * wait + options.max_snap)
    )
    stops = clusters(xy, seconds, first, options.stop_radius, stop_seconds)
    for start, end in stops.tolist():
        # The run starts on the way in and ends on the way out. Those fixes belong to the trips.
        away = _lengths(xy[start:end] - np.median(xy[start:end], axis=0))
        there = start + np.flatnonzero(away <= max(away.min(), _AT_STOP * options.gps_error))
        if there[-1] > there[0]:
            resting[there[0] + 1 : there[-1]] = begins[there[-1]] = True
    since = seconds - seconds[begins][np.cumsum(begins) - 1]
    begins[1:] |= np.diff(since // _LONGEST_TRIP) > 0

    trip = np.cumsum(begins) - 1
    away = np.where(resting, 0, _lengths(xy - xy[begins][trip]))
    goes_somewhere = np.maximum.reduceat(away, np.flatnonzero(begins)) > 2 * options.stop_radius
    number = np.where(goes_somewhere, np.cumsum(goes_somewhere) - 1, -1)
    return np.where(resting, -1, number[trip]), len(stops)


def _lengths(vectors: Floats) -> Floats:
    return np.hypot(vectors[:, 0], vectors[:, 1])
