"""An instance's sites, facilities and customers as frames, under the headers that it reads."""

from typing import TYPE_CHECKING, Any

import numpy as np

from mitlp_opt.city.city import City
from mitlp_opt.core.arrays import UNLIMITED, Floats
from mitlp_opt.instance.data import Customers, InstanceData, Sites

if TYPE_CHECKING:
    import pandas as pd


def customer_xy(data: InstanceData) -> Floats | None:
    """Each customer's point, or the start of their first trip: NaN if they have none."""
    content = data.content
    if not isinstance(content, City):
        return getattr(content, "xy", None)
    if content.points is not None:
        return content.points.xy
    trips, xy = content.trips, np.full((len(data.customers.ids), 2), np.nan)
    travellers, first = np.unique(trips.customer, return_index=True)
    xy[travellers] = content.xy[trips.node[trips.start[first]]]
    return xy


def site_frame(sites: Sites, **more: Any) -> "pd.DataFrame":
    """A column that is blank for every site is left out."""
    import pandas as pd

    columns: dict[str, Any] = {}
    for name, limits in (("capacity", sites.capacity), ("min_load", sites.min_load)):
        people = pd.Series(limits, dtype="Int64")
        columns[name] = people.where((people >= 0) & (people < UNLIMITED))
    columns |= {"cost": sites.cost, "bonus": sites.bonus if sites.bonus.any() else None, **more}
    if sites.bays:
        columns |= sites.bays._asdict() | {"open": [_span(*it) for it in sites.bays.open]}
    filled = {name: it for name, it in columns.items() if np.any(pd.notna(it))}
    return _frame(sites, {**sites.position, **filled})


def facility_frame(data: InstanceData) -> "pd.DataFrame":
    if data.existing is None:
        return site_frame(data.sites.take(np.empty(0, np.int32)))[["id", *data.sites.position]]
    return site_frame(data.existing.sites, category=[it or None for it in data.existing.category])


def customer_frame(data: InstanceData) -> "pd.DataFrame":
    xy, plane, position = customer_xy(data), data.sites.plane, {}
    if xy is not None:
        given = plane.as_given(xy) if plane else xy
        position = dict(zip(data.sites.position or "xy", given.T, strict=True))
    return _frame(data.customers, {**position, "count": data.customers.counts})


def _frame(rows: Sites | Customers, columns: dict[str, Any]) -> "pd.DataFrame":
    import pandas as pd

    own = {header: it.to_pandas() for header, it in rows.others.items() if header not in columns}
    return pd.DataFrame({"id": rows.ids, **columns, **own}, copy=True)


def _span(opens: float, closes: float) -> str | None:
    if np.isnan(opens):
        return None
    ends = (round(it) % (24 * 60) for it in (opens, closes))
    return "-".join(f"{it // 60:02}:{it % 60:02}" for it in ends)
