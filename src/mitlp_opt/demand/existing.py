"""The existing facilities that serve customers under a query."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mitlp_opt.city.city import City
from mitlp_opt.core.arrays import UNLIMITED, Counts, Floats, Indices, Texts, where
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import first_few
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.query import Query
from mitlp_opt.instance.settings import Category, name_key


class Existing(NamedTuple):
    """In the order in which they follow the candidates in a problem."""

    rows: Indices  # among the instance's facilities
    ids: Texts
    capacity: Counts  # their own, or else the category's
    xy: Floats
    position: Mapping[str, Floats]  # with the keys of the candidates' own


def existing_of(data: InstanceData, query: Query, category: Category | None) -> Existing:
    """Those of the category. Without one, all of them, as long as they are of one kind."""
    city = data.content
    if query.goal == "paper" or not query.existing or not isinstance(city, City):
        nowhere = dict.fromkeys(data.sites.position, np.empty(0))
        rows = np.empty(0, np.int32)
        return Existing(rows, rows.astype(object), rows.astype(np.int64), np.empty((0, 2)), nowhere)
    facilities = city.facilities
    kinds = [city.category_keys[kind] for kind in np.unique(facilities.category)]
    if category is None and len(kinds) > 1:
        raise InputError(
            f"The facilities are of several kinds: {first_few(kinds)}. Say which serve with "
            "`category`, or plan from nothing with `existing: false` (--no-existing)."
        )
    is_wanted = [category is None or key == name_key(category.name) for key in city.category_keys]
    rows = where(np.array(is_wanted, np.bool_)[facilities.category])
    ids = np.array([f"facility {row + 1}" for row in rows], object)
    capacity = np.full(len(rows), category.capacity if category else UNLIMITED)
    position = dict(zip(data.sites.position, facilities.xy[rows].T, strict=True))
    return Existing(rows, ids, capacity, facilities.xy[rows], position)
