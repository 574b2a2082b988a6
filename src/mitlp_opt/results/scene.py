"""What a result must keep to be drawn later. Nothing is computed or copied until then."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mitlp_opt.city.city import City
from mitlp_opt.core.arrays import Counts, Floats, Indices
from mitlp_opt.demand.model import DemandModel
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.settings import Category
from mitlp_opt.problem.columns import Stops

# A result's JSON object as it may be passed round: without `assignments`, and with `warnings` and
# `reason` reworded to name nobody. It also has `heuristic` (the method seeks no bound), `personal`,
# `least_people` (see `privacy`) and, if it is personal, `full_warnings`.
Summary = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Scene:
    data: InstanceData
    model: DemandModel
    category: Category | None
    search: Mapping[str, float | str]  # those of `time_limit`, `gap` and `solver` that applied
    sites: Indices  # most valuable first
    bonus: Floats  # like `sites`
    # The rows of the result's `assignments`.
    site: Indices
    customer: Indices
    count: Counts
    utility: Floats
    stops: Stops | None  # None without a plan, or if the model has only values

    @property
    def city(self) -> City | None:
        return self.data.content if isinstance(self.data.content, City) else None

    def rows_by_site(self) -> list[Counts]:
        """For each of `sites`, its rows of the assignments by falling utility."""
        rank = np.zeros(len(self.data.sites.ids), np.int64)
        rank[self.sites] = np.arange(len(self.sites))
        order = np.lexsort((-self.utility, rank[self.site]))
        return np.split(order, np.bincount(rank[self.site], None, len(self.sites)).cumsum())[:-1]

    def __reduce__(self) -> tuple[Callable[[], None], tuple[()]]:
        """It is pickled as None, or a result sent to another process would carry its city."""
        return type(None), ()

    def __deepcopy__(self, _: object) -> Self:
        return self
