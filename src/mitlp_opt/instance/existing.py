"""Existing facilities as places that serve: which of them do, and where they meet the roads."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mitlp_opt.city.city import OFF_ROAD, City, RoadPlaces
from mitlp_opt.city.network import index_visits
from mitlp_opt.city.snapping import Roadside
from mitlp_opt.city.splitting import split_points, split_roads, split_trips
from mitlp_opt.core.arrays import Floats, Indices, where
from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding
from mitlp_opt.core.names import counted, first_few
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.settings import Category, name_key
from mitlp_opt.instance.site_names import names_in_a_sentence


class Serving(NamedTuple):
    rows: Indices  # of `InstanceData.existing`
    warnings: tuple[Finding, ...] = ()


def serving(data: InstanceData, category: Category | None) -> Serving:
    """The category's facilities, but for any that are too far from the roads to be reached."""
    existing = data.existing
    if existing is None:
        return Serving(np.empty(0, np.int32))
    kinds = sorted(set(existing.category) - {""})
    if category is None and len(kinds) > 1:
        raise InputError(
            f"The facilities are of several kinds: {first_few(kinds[:8], len(kinds))}. Pick one "
            "with `category` (--category), or plan without them (--no-existing)."
        )
    asked = kinds if category is None else [name_key(category.name)]
    rows = where(np.isin(existing.category, ["", *asked]))
    if len(rows) and existing.fault:
        raise InputError(existing.fault)
    if not isinstance(data.content, City):
        return Serving(rows)
    max_snap = data.settings.max_snap
    far = _places(data, rows)[1] > max_snap
    if not far.any():
        return Serving(rows)
    first, total = rows[far][:5], int(far.sum())
    names = names_in_a_sentence(existing.sites, first)
    pairs = zip(names, existing.sites.ids[first], strict=True)
    warning = Finding(
        "facilities_off_the_roads",
        "facilities: {rows} over {metres:g} m from any road cannot serve: {with_ids}.",
        "Existing facilities that are left out, being far from any road: {names}.",
        rows=counted(total, "row"),
        metres=max_snap,
        names=first_few(names, total),
        with_ids=first_few([a if a.startswith(b) else f"{a} ({b})" for a, b in pairs], total),
    )
    return Serving(rows[~far], (warning,))


def city_with(data: InstanceData, rows: Indices, control: Control) -> City:
    """The city with those facilities as sites, after the candidates.

    Their roads are split only now, so that the paper's model never sees the extra nodes.
    """
    city = data.content
    assert isinstance(city, City)
    if not len(rows):
        return city
    split = split_roads(city.network, city.xy, _places(data, rows)[0])
    trips, xy, number = split_trips(city.trips, split, control), split.xy, split.number
    intake = city.intake
    return replace(
        city,
        network=split.network,
        xy=xy,
        trips=trips,
        visits=city.visits if trips is city.trips else index_visits(trips, len(xy), control),
        site_node=np.append(number[city.site_node], split.place_node),
        points=city.points and split_points(city.points, split),
        access_only=split.access_only(city.access_only),
        intake=intake
        and intake._replace(
            terminals=number[intake.terminals], no_stopping=number[intake.no_stopping]
        ),
    )


def _places(data: InstanceData, rows: Indices) -> tuple[RoadPlaces, Floats]:
    """Where each meets the roads, as a candidate would, and how far off that is."""
    city, existing = data.content, data.existing
    assert isinstance(city, City) and existing is not None and existing.sites.xy is not None
    low, high = existing.node[rows], existing.node[rows]
    fraction, free = np.zeros(len(rows)), low == OFF_ROAD
    distance = np.where(free, np.inf, 0)
    is_open, no_stopping = np.ones(len(city.xy), np.bool_), np.empty((2, 0), np.int32)
    if city.intake is not None:
        is_open[city.intake.terminals], no_stopping = False, city.intake.no_stopping
    roads = Roadside(city.xy, city.network.forward, is_open, no_stopping) if free.any() else None
    if roads and len(roads.arcs.head):
        xy = existing.sites.xy[rows[free]]
        places, distance[free] = roads.for_sites(xy, data.settings.max_snap)
        low[free], high[free], fraction[free] = places
    return RoadPlaces(low, high, fraction), distance
