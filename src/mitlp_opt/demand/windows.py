"""One moment for each row whose people leave over a window.

Only bays follow people one by one. Elsewhere a row leaves together, and rows that share a window
must not all leave as it opens.
"""

from dataclasses import replace

import numpy as np

from mitlp_opt.city.city import City
from mitlp_opt.core.arrays import Floats
from mitlp_opt.instance.data import InstanceData

_GOLDEN = (5**0.5 - 1) / 2  # its multiples fill an interval evenly, however many are taken


def waits(data: InstanceData) -> Floats:
    """By trip, or by customer if there are none: the minutes into its window at which it leaves.

    Empty if no row has a window.
    """
    if (departures := data.customers.departures) is not None:
        window, customer = departures.window, np.arange(len(data.customers.ids), dtype=np.int32)
    elif isinstance(data.content, City):
        window, customer = data.content.trips.window, data.content.trips.customer
    else:
        return np.empty(0)
    # In whole minutes, which can be taken off again without any rounding to speak of.
    return np.floor(window * ((0.5 + customer * _GOLDEN) % 1)) if len(window) else window


def spread_over_windows(data: InstanceData) -> InstanceData:
    if not len(wait := waits(data)):
        return data
    if (times := data.customers.departures) is not None:
        times = times._replace(depart=times.depart + wait)
        return replace(data, customers=replace(data.customers, departures=times))
    city = data.content
    assert isinstance(city, City)
    trips = city.trips._replace(depart=city.trips.depart + wait)
    return replace(data, content=replace(city, trips=trips))
