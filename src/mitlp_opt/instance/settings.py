"""The model's settings and the categories, as plain values."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from mitlp_opt.core.arrays import UNLIMITED
from mitlp_opt.core.defaults import Measure
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import plain_text

USED_IN_LOADING = ("measure", "min_detour", "speed", "max_snap")
CARS_OFF_ROAD = 15.0  # km/h


def name_key(name: str) -> str:
    """What a category or brand is matched by: its name without case or stray spaces."""
    return plain_text(name).casefold()


@dataclass(frozen=True)
class Settings:
    """The `model` of an instance."""

    utility_weights: tuple[float, float, float] = (1 / 3, 1 / 3, 1 / 3)
    social_weights: tuple[float, float, float] = (1 / 3, 1 / 3, 1 / 3)
    popularity_weights: tuple[float, float] = (0.5, 0.5)
    brand_weights: Mapping[str, float] = field(default_factory=dict)  # by `name_key`
    smoothing: tuple[float, float, float] = (1.0, 1.0, 1.0)
    service_reward: float = 1.0
    measure: Measure = "metres"
    speed: float = 25.0
    reach: float = 1000.0
    min_detour: float = 10.0
    competition_radius: float = 1000.0
    dpln: tuple[float, float] = (0.63, 0.59)
    peers: Literal["passing", "served"] = "passing"
    detour_scale: Literal["reach", "observed"] = "reach"
    max_snap: float = 500.0
    stay_seed: int = 0
    outbound: bool = False  # the service travels to the points, as an ambulance does
    off_road: bool = True  # under the goals, the way to and from the road counts as travel
    off_road_speed: float = 5.0


@dataclass(frozen=True)
class Category:
    """A kind of facility. Stays are in minutes."""

    name: str
    # As given, built in, or from `bays` and `hours`. For a site's, see `limits.capacity_of`.
    capacity: int = UNLIMITED
    stay_mean: float | None = None
    stay_sd: float = 0.0
    bays: int | None = None
    hours: float | None = None
    min_bays: int | None = None
    max_bays: int | None = None
    bay_cost: float | None = None
    open: tuple[float, float] | None = None  # as `BayColumns.open`
    min_load: int | None = None
    has_built_in_capacity: bool = field(default=False, compare=False)

    def stays(self) -> tuple[float, float]:
        """Their mean and deviation, for a question that cannot do without them."""
        if self.stay_mean is None:
            raise InputError(
                f"categories: {self.name!r} needs stay_mean (and stay_sd): the minutes that a "
                "customer stays."
            )
        return self.stay_mean, self.stay_sd


BUILT_IN_CATEGORIES = (
    Category("LFR", 100, 85, 19, has_built_in_capacity=True),
    Category("BSP", 30, 42, 7, has_built_in_capacity=True),
    Category("CUSH", 50, 16, 5, has_built_in_capacity=True),
    Category("VCS", 50, 117, 23, has_built_in_capacity=True),
)
