"""What a result must keep to be drawn later. Nothing is computed or copied until then."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mitlp_opt.city.city import DAY, City
from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask
from mitlp_opt.demand.existing import Existing
from mitlp_opt.demand.model import DemandModel
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.frames import customer_xy
from mitlp_opt.instance.settings import Category
from mitlp_opt.problem.columns import Stops
from mitlp_opt.results.unserved import Unserved


class Journeys(NamedTuple):
    """The rows of an assignment, numbered and counted as in `Scene`."""

    site: Indices
    customer: Indices
    count: NDArray[Any]  # type: ignore[assignment]
    travel: Floats  # NaN if the model has only values


@dataclass(frozen=True, eq=False)
class Scene:
    data: InstanceData
    model: DemandModel
    category: Category | None
    search: Mapping[str, float | str]  # those of `time_limit`, `gap` and `solver` that applied
    sites: Indices  # the new ones, most valuable first
    standing: Indices  # the existing facilities, in the order of their table, numbered as in `site`
    closed: Indices  # likewise, those that close
    bonus: Floats  # like `sites`
    # The rows of the result's `assignments`.
    site: Indices  # the numbers after the last candidate's are those of `existing`
    customer: Indices  # among the instance's; one who travels on several dates may come up again
    count: NDArray[Any]  # people a day: integers, or floats where they are fractional
    utility: Floats
    stops: Stops | None  # None without a plan, or if the model has only values
    existing: Existing
    unserved: Unserved
    visitors: Counts | None = None  # with bays: `count` as whole people, each on their own day
    period: float = DAY  # the minutes after which `stops.arrival` comes round; infinite with dates
    buildable: Mask | None = None  # as in `Problem`
    today: Journeys | None = None  # to the existing facilities alone, if that is known

    @property
    def journeys(self) -> Journeys:
        travel = self.stops.travel if self.stops else np.full(len(self.site), np.nan)
        return Journeys(self.site, self.customer, self.count, travel)

    @property
    def listed(self) -> Indices:
        """The sites of the result's tables `sites`, `existing` and `closed`, in that order."""
        return np.concatenate([self.sites, self.standing, self.closed])

    @cached_property
    def place_in_list(self) -> Counts:
        """By the numbers in `site`: the index in `listed`, or its length."""
        place = np.full(len(self.data.sites.ids) + len(self.existing.ids), len(self.listed))
        place[self.listed] = np.arange(len(self.listed))
        return place

    @property
    def city(self) -> City | None:
        return self.data.content if isinstance(self.data.content, City) else None

    @property
    def has_trips(self) -> bool:
        return self.city is not None and self.city.points is None

    @property
    def customer_xy(self) -> Floats | None:
        return customer_xy(self.data)

    @property
    def site_xy(self) -> Floats:
        """By the numbers in `site`. Only for an instance whose sites have positions."""
        assert self.data.sites.xy is not None
        return np.concatenate([self.data.sites.xy, self.existing.xy])

    def rows_by_site(self) -> list[Counts]:
        """For each of `listed`, its assignments' rows by falling utility."""
        place = self.place_in_list[self.site]
        order = np.lexsort((-self.utility, place))
        ends = np.bincount(place, None, len(self.listed) + 1).cumsum()
        return np.split(order, ends[:-1])[:-1]

    def __reduce__(self) -> tuple[Callable[[], None], tuple[()]]:
        """It is pickled as None, or a result sent to another process would carry its city."""
        return type(None), ()

    def __deepcopy__(self, _: object) -> Self:
        return self
