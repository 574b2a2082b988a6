"""How much of single people an output may show.

Reports, pictures and notebook cells are made to be passed round, so by default they hold totals
only. Whatever places people in space or time goes through `least_people` and this module.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mitlp_opt.city.city import City
from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask, Texts
from mitlp_opt.core.defaults import LEAST_PEOPLE, NAMED_PEOPLE
from mitlp_opt.instance.data import Amounts, InstanceData, StraightLines
from mitlp_opt.instance.names import RESPONDENT, fits
from mitlp_opt.results.facts import Summary
from mitlp_opt.results.scene import Journeys, Scene

CELL_METRES = 250.0
_ROUNDING = 1e-9  # in a sum of fractional people
_MOST_CROWDS, _MOST_POLYGONS = 6000, 30_000


class Crowds(NamedTuple):
    """Places on a map, with the people a day at each."""

    xy: Floats
    people: Floats
    of: Counts  # by customer: their place, or -1 if they are not shown
    alone: Counts  # by place: the customer who is all of it, and is really there; or -1

    @classmethod
    def none(cls) -> "Crowds":
        return cls(np.empty((0, 2)), np.empty(0), np.empty(0, np.int64), np.empty(0, np.int64))

    def total(self, customer: Indices, amounts: Amounts) -> Floats:
        """By place, the sum of its customers' amounts."""
        return _sums(self.of[customer] + 1, amounts, len(self.xy) + 1)[1:]


def least_people(data: InstanceData, personal: bool = False) -> int:
    """The fewest distinct people that a road, a cell or a period of the day may stand for.

    In a survey it is more than the weights of any respondents who are too few.
    """
    if personal or data.synthetic:
        return 1
    if not _is_a_survey(data):
        return LEAST_PEOPLE
    return max(LEAST_PEOPLE, int(np.sort(data.customers.counts)[1 - LEAST_PEOPLE :].sum()) + 1)


def _is_a_survey(data: InstanceData) -> bool:
    """Whether a count is one person's weight. A flow is one trip, so several are a diary."""
    city, counts = data.content, data.customers.counts
    if isinstance(city, City) and city.points is None:
        trips = np.bincount(city.trips.customer, minlength=len(counts))
        if (trips[counts > 1] > 1).any():
            return True
    return any(fits(header, RESPONDENT) for header in data.customers.others)


def are_enough(people: Amounts | float, least: int) -> Mask:
    """Where single people may be shown, so may a fraction of one."""
    return np.asarray(people) > (least - _ROUNDING if least > 1 else 0)


def withheld_sites(served: Sequence[float], new: int, least: int) -> list[bool]:
    """Which open sites may show no figure that is made of their customers' travel.

    A total less the figures that are shown gives the sum of the rest. So the sites with too few
    people are joined by the next smallest, until together they have enough. That holds for the
    first `new`, whose total may be the gain, for the others, which may make `before`, and for all.
    """
    withheld = [bool(people > 0 and not are_enough(people, least)) for people in served]
    for group in (range(new), range(new, len(served)), range(len(served))):
        people = sum(served[site] for site in group if withheld[site])
        for site in sorted(group, key=served.__getitem__):
            if people and served[site] and not withheld[site] and not are_enough(people, least):
                withheld[site], people = True, people + served[site]
    return withheld


def shared_journeys(summary: Summary, scene: Scene) -> tuple[Journeys, Journeys | None]:
    """The plan's, and today's if those may differ. Travel to a site that withholds it is NaN."""

    def shared(rows: Journeys) -> Journeys:
        site = scene.place_in_list[rows.site]
        served = np.bincount(site, rows.count, len(scene.listed)).tolist()
        withheld = np.array(withheld_sites(served, len(scene.sites), summary.least_people), bool)
        return rows._replace(travel=np.where(withheld[site], np.nan, rows.travel))

    is_new_to_market = summary.goal.has_rivals and not summary.served_before
    today = None if summary.is_assessment or is_new_to_market else scene.today
    return shared(scene.journeys), today and shared(today)


def people_behind(summary: Summary, scene: Scene, customer: Indices, count: Amounts) -> Floats:
    """How many of the data's own people make up each customer's `count`, which is per day.

    A `share` does not make them fewer, and travelling on many days does not make them more.
    """
    recorded = count * summary.days / (summary.query.share or 1)
    return np.asarray(np.minimum(recorded, scene.data.customers.counts[customer]), np.float64)


def shown_places(xy: Floats, customer: Indices, count: Amounts, least: int) -> Floats:
    """The middles of the cells in which at least `least` people have one of these points.

    Each point belongs to `count` people of one `customer`, who may have several points. Where
    single people may be shown, the points stay where they are.
    """
    places, place = _distinct(cell_middles(xy, CELL_METRES) if least > 1 else xy)
    _, once = np.unique(np.column_stack([place, customer]), axis=0, return_index=True)
    shown: Floats = places[are_enough(np.bincount(place[once], count[once], len(places)), least)]
    return shown


def shown_crowds(
    summary: Summary,
    scene: Scene,
    homes: Floats,
    customer: Indices,
    count: Amounts,
    most: int | None = None,
) -> Crowds:
    """Where `count` people a day of each `customer` are. `homes` is the scene's `customer_xy`.

    A customer who is enough people keeps their place, and the others are gathered in cells. Places
    that are too many to draw are all gathered, in cells that are as large as it takes.
    """
    least = summary.least_people
    customer, row = np.unique(customer, return_inverse=True)
    daily, is_placed = _sums(row, count, len(customer)), ~np.isnan(homes[customer, 0])
    customer, daily = customer[is_placed], daily[is_placed]
    people, xy = people_behind(summary, scene, customer, daily), homes[customer]
    is_own = are_enough(people, least)
    xy = np.where(is_own[:, None], xy, cell_middles(xy, CELL_METRES))
    cell, crowd, most = CELL_METRES, np.arange(len(customer)), most or _most_crowds(scene)
    while True:
        xy, place = _distinct(xy)
        people, daily = (_sums(place, each, len(xy)) for each in (people, daily))
        crowd = place[crowd]
        if np.count_nonzero(is_shown := are_enough(people, least)) <= most:
            break
        xy, cell, is_own = cell_middles(xy, cell), 2 * cell, is_own & False
    of, alone = np.full(len(homes), -1), np.full(len(xy), -1)
    of[customer] = np.where(is_shown, is_shown.cumsum() - 1, -1)[crowd]
    is_own &= np.bincount(crowd)[crowd] == 1
    alone[crowd[is_own]] = customer[is_own]
    return Crowds(xy[is_shown], daily[is_shown], of, alone[is_shown])


def _most_crowds(scene: Scene) -> int:
    return _MOST_CROWDS if scene.data.customers.areas is None else _MOST_POLYGONS


def are_named(data: InstanceData) -> Mask:
    """By customer: those who stand for so many people that they are a place, and no person.

    A traveller is no place, and their count may be a survey's weight.
    """
    has_trips = isinstance(data.content, City) and data.content.points is None
    are_places = not (has_trips or _is_a_survey(data))
    return np.asarray((data.customers.counts > NAMED_PEOPLE - _ROUNDING) & are_places)


def homes_among(data: InstanceData, sites: Texts) -> frozenset[str]:
    """Those of these sites that have a person's id, because the points are the candidates."""
    if not (isinstance(data.content, StraightLines) and data.content.are_candidates):
        return frozenset()
    is_few = ~are_enough(data.customers.counts, least_people(data))
    return frozenset(sites).intersection(data.customers.ids[is_few])


def _sums(group: Counts, amounts: Amounts, groups: int) -> Floats:
    return np.bincount(group, amounts, groups).astype(np.float64)


def cell_middles(xy: Floats, cell: float) -> Floats:
    return (np.floor(xy / cell) + 0.5) * cell


def _distinct(xy: Floats) -> tuple[Floats, Counts]:
    """As complex numbers, which sort several times faster than rows."""
    places, place = np.unique(xy[:, 0] + 1j * xy[:, 1], return_inverse=True)
    return np.column_stack([places.real, places.imag]), place
