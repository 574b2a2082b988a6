"""How much of single people an output may show.

Reports, pictures and notebook cells are made to be passed round, so by default they hold totals
only. Whatever places people in space or time goes through `least_people` and this module.
"""

import numpy as np

from mitlp_opt.core.arrays import Counts, Floats, Indices

LEAST_PEOPLE = 5
CELL_METRES = 250.0


def least_people(personal: bool, synthetic: bool) -> int:
    """The fewest distinct people that a road, a cell or a period of the day may stand for."""
    return 1 if personal or synthetic else LEAST_PEOPLE


def shown_places(xy: Floats, customer: Indices, count: Counts, least: int) -> Floats:
    """The middles of the cells in which at least `least` people have one of these points.

    Each point belongs to `count` people of one `customer`, who may have several points. Where
    single people may be shown, the points stay where they are.
    """
    if least > 1:
        xy = (np.floor(xy / CELL_METRES) + 0.5) * CELL_METRES
    places, place = np.unique(xy, axis=0, return_inverse=True)
    place = place.ravel()
    _, once = np.unique(np.column_stack([place, customer]), axis=0, return_index=True)
    shown: Floats = places[np.bincount(place[once], count[once], len(places)) >= least]
    return shown
