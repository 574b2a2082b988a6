"""In 2024 Helsinki's clocks went from 03:00 to 04:00 on 31 March, and back on 27 October."""

import pandas as pd
import pytest

import mitlp_opt as mo
from tests.sources.importing.maps import grid, rows, trace

LOCAL = {"timezone": "Europe/Helsinki", "plain_times": "local"}


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ({"depart": "2024-03-31 02:55", "arrive": "2024-03-31 04:05"}, "02:55 03:05"),
        ({"depart": "31.03.2024 02:55", "arrive": "04:05"}, "02:55 03:05"),
        ({"date": "2024-03-31", "depart": "02:55", "arrive": "04:05"}, "02:55 03:05"),
        ({"depart": "2024-03-31 02:55", "arrive": "2024-03-31 03:05"}, "02:55 03:05"),
        ({"depart": "2024-03-30 02:55", "arrive": "2024-03-30 04:05"}, "02:55 04:05"),
        ({"depart": "2024-10-27 03:55", "arrive": "2024-10-27 03:05"}, "03:55 04:05"),
        ({"depart": "2024-10-27 03:05", "arrive": "2024-10-27 03:25"}, "03:05 03:25"),
        ({"depart": "2024-10-27 02:55", "arrive": "2024-10-27 04:05"}, "02:55 05:05"),
    ],
)
def test_a_trip_lasts_as_long_as_it_really_did(times, expected):
    city = mo.import_city(**grid(), trips=[{"from": "0_0", "to": "5_3"} | times], **LOCAL)
    (trip,) = rows(city, "trips")
    assert f"{trip['depart'][:5]} {trip['arrive'][:5]}" == expected


def test_one_time_with_a_zone_and_one_without_are_refused():
    times = {"depart": "2024-03-05 08:00", "arrive": "2024-03-05T06:10Z"}
    with pytest.raises(mo.InputError, match="has no time zone, though the trip's other time has"):
        mo.import_city(**grid(), trips=[{"from": "0_0", "to": "5_3"} | times], **LOCAL)


@pytest.mark.parametrize("start", ["2024-03-31 00:59", "2024-10-27 00:59", "2024-10-27 01:59"])
def test_a_log_on_the_local_clock_is_the_same_as_in_utc(start):
    pytest.importorskip("fastmm")
    log = trace([(0, 0), (1000, 0), (1000, 600)], start=start)
    local = pd.DatetimeIndex(log["time"], tz="UTC").tz_convert(LOCAL["timezone"]).tz_localize(None)
    expected = mo.import_city(**grid(), traces=log, **LOCAL | {"plain_times": "utc"})
    found = mo.import_city(**grid(), traces=log.assign(time=local), **LOCAL)
    assert rows(found, "trips") == rows(expected, "trips") and found.counts["trips"] == 1
