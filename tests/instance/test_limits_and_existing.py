"""Capacities, bays and opening hours as they hold for each site, and facilities that serve."""

import numpy as np
import pytest

from mitlp_opt import InputError
from mitlp_opt.core.arrays import UNLIMITED
from mitlp_opt.core.control import Control
from mitlp_opt.instance.existing import city_with, serving
from mitlp_opt.instance.limits import bays_of, capacity_of, opening_hours
from mitlp_opt.instance.settings import Category
from tests.instance.test_points import town, trips
from tests.instance.towns import flatten

NONE = UNLIMITED


def limits(category, own, exist):
    row = [{"id": "s", "node": "b", **own}]
    table = {"facilities" if exist else "sites": row}
    data = town(points=[{"node": "a"}], categories={"VCS": category}, **table).data
    sites, kind = data.existing.sites if exist else data.sites, data.categories["vcs"]
    return *(it[0] for it in bays_of(sites, kind, exist)[:3]), capacity_of(sites, kind, exist)[0]


@pytest.mark.parametrize(
    ("category", "own", "exist", "built_least_most_capacity"),
    [
        ({}, {}, False, (NONE, NONE, NONE, 50)),
        ({"bays": 2}, {}, False, (0, 2, 2, NONE)),
        ({}, {"bays": 3}, False, (0, 3, 3, NONE)),
        ({"capacity": 50}, {"bays": 3}, False, (0, 3, 3, 50)),
        ({"bays": 4, "hours": 12}, {}, False, (0, 4, 4, 24)),
        ({"bays": 4, "hours": 12}, {"bays": 8}, False, (0, 8, 8, 49)),
        ({"bays": 4, "hours": 12}, {"capacity": 7}, False, (0, 4, 4, 7)),
        ({"bays": 4}, {"hours": 6}, False, (0, 4, 4, 12)),
        ({"min_bays": 4, "max_bays": 12}, {}, False, (0, 4, 12, NONE)),
        ({"min_bays": 4, "max_bays": 12}, {"max_bays": 2}, False, (0, 2, 2, NONE)),
        ({"min_bays": 4, "max_bays": 12}, {"bays": 6}, False, (0, 6, 6, NONE)),
        ({"max_bays": 5}, {}, False, (0, 1, 5, NONE)),
        ({"min_bays": 4, "max_bays": 12}, {"ports": 2}, True, (2, 2, 2, NONE)),
        ({"min_bays": 4, "max_bays": 12}, {}, True, (4, 4, 4, NONE)),
        ({"bays": 3}, {"plugs": 2, "max_bays": 6}, True, (2, 2, 6, NONE)),
        ({"bays": 3}, {"capacity": 9}, True, (3, 3, 3, 9)),
        ({}, {}, True, (NONE, NONE, NONE, 50)),
    ],
)
def test_own_figures_come_before_the_categorys(category, own, exist, built_least_most_capacity):
    assert limits(category, own, exist) == built_least_most_capacity


@pytest.mark.parametrize(
    ("category", "own", "message"),
    [
        ({"hours": 4}, {}, "gives hours, but"),
        ({}, {"min_bays": 2}, "needs max_bays"),
        ({"max_bays": 3}, {"min_bays": 4}, "above the most"),
        ({}, {"bays": 4, "max_bays": 3}, "is below the row's bays"),
        ({}, {"bays": 1.5}, "not a whole number"),
        ({}, {"open": "7:00 till late"}, "not a span of hours"),
    ],
)
def test_limits_that_cannot_hold(category, own, message):
    with pytest.raises(InputError, match=message):
        limits(category, own, False)


def test_opening_hours():
    texts = ["07:00-22:00", "7am \N{EN DASH} 10:30 pm", "22:00-06:00", "00:00-24:00", "24/7", "x"]
    spans = [(420, 1320), (420, 1350), (1320, 1800), (0, 1440), (0, 1440), None]
    assert list(map(opening_hours, texts)) == spans


def test_columns_for_something_else_do_not_stop_the_papers_model():
    site = {"id": "s", "node": "b", "open": "yes", "hours": "Mo-Fr"}
    data = town(trips=trips("08:00"), sites=[site], facilities=[{"node": "c", "ports": "?"}]).data
    assert data.sites.bays is None
    with pytest.raises(InputError, match="row 1, column 'ports'"):
        serving(data, None)


def test_the_category_picks_the_facilities_that_are_near_a_road():
    places = [("f", 10, "Clinic"), ("far", 900, "clinic"), ("g", 10, "shop")]
    rows = [{"id": name, "x": 500, "y": y, "category": kind} for name, y, kind in places]
    data = town(points=[{"node": "a"}], facilities=rows).data
    rows, warnings = serving(data, Category("CLINIC"))
    assert data.existing.sites.ids[rows].tolist() == ["f"] and "serve: far" in warnings[0]
    with pytest.raises(InputError, match="several kinds: clinic, shop"):
        serving(data, None)


def test_no_facility_shares_an_id():
    rows = [{"id": "a", "node": "a"}, {"id": "a", "node": "b"}, {"node": "c"}]
    ids = town(points=[{"node": "a"}], facilities=rows).data.existing.sites.ids
    assert ids.tolist() == ["a (existing 2)", "a (existing)", "facility 3"]


@pytest.mark.parametrize("demand", [{"trips": trips("08:00")}, {"points": [{"node": "d"}]}])
def test_a_facility_meets_the_roads_as_a_site_would_but_only_when_it_serves(demand):
    site, place = {"id": "s", "x": 2500, "y": 5}, {"id": "t", "x": 400, "y": 20}
    data = town(sites=[site], facilities=[place], **demand).data
    assert flatten(data.content.network) == flatten(
        town(sites=[site], **demand).data.content.network
    )
    city = city_with(data, serving(data, None).rows, Control())
    both = town(sites=[site, place], **demand).data.content
    for part in ("network", "xy", "trips", "visits", "site_node", "points"):
        assert flatten(getattr(city, part)) == flatten(getattr(both, part))
    assert np.ptp(city.xy[city.site_node, 0]) == pytest.approx(2100)
