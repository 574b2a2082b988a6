"""An instance once it is validated: ids have become indices, and tables arrays."""

from collections.abc import Mapping
from dataclasses import dataclass

from mitlp_opt.city.city import City
from mitlp_opt.city.projection import Plane
from mitlp_opt.core.arrays import Columns, Counts, Floats, Texts
from mitlp_opt.instance.query import Query
from mitlp_opt.instance.settings import Category, Settings
from mitlp_opt.tables.table import Table

FROM_CATEGORY = -1


@dataclass(frozen=True)
class Sites:
    """The candidates, sorted by id as text, so that a lower index wins a tie."""

    ids: Texts
    capacity: Counts  # UNLIMITED, FROM_CATEGORY or a number
    bonus: Floats  # as given in a value instance; zero in a city
    xy: Floats | None  # (n, 2), in metres
    position: Mapping[str, Floats]  # for results: `lon` and `lat`, `x` and `y`, or nothing
    plane: Plane | None  # that of `xy`, and of the city
    cost: Floats | None  # None without the column, and NaN where it is blank


@dataclass(frozen=True)
class Customers:
    """The customers, sorted by id as text."""

    ids: Texts
    counts: Counts


@dataclass(frozen=True)
class InstanceData:
    """Never changed once made. `content` is a city, or a value instance's packed columns."""

    name: str
    synthetic: bool
    sites: Sites
    customers: Customers
    content: City | Columns
    settings: Settings
    categories: Mapping[str, Category]  # by `name_key`, the built-in ones included
    query: Query
    warnings: tuple[str, ...]
    description: str = ""  # it carries the data's credits
    imported_trips: Table | None = None  # what an import snapped or left out, for the audit
