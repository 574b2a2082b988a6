import datetime as dt
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

from mitlp_opt.core.errors import InputError
from mitlp_opt.tables.read import read_table
from mitlp_opt.tables.times import read_timestamps

MOMENT = dt.datetime(2024, 3, 25, 19, 30, 15)
EPOCH = dt.datetime(1970, 1, 1)


def stamps(*cells, zone=None, order=None):
    table = read_table(pd.DataFrame({"time": list(cells)}), "log", ["time"])
    return read_timestamps(table, "time", zone and ZoneInfo(zone), order)


def local(*cells, **options):
    seconds, shift = stamps(*cells, **options)
    return [EPOCH + dt.timedelta(seconds=each) for each in (seconds + shift).tolist()]


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-03-25T19:30:15", "2024/3/25 19:30:15,000", "20240325T193015", 20240325193015),
        *("25.03.2024 19:30:15", "25.3.24, 19:30:15", "25/03/2024 19:30:15", "3/25/24 7:30:15 PM"),
        *("25 March 2024 19:30:15", "Mon, Mar 25th, 2024 7:30:15\u202fp.m.", "25-MAR-24 19:30:15"),
        *("2024-03-25 19:30:15-05:00", MOMENT, pd.Timestamp(MOMENT, tz="Asia/Tokyo")),
    ],
)
def test_the_clock_as_written_counts(cell):
    assert local(cell) == [MOMENT]


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-03-25T17:30:15Z", "Mon Mar 25 17:30:15 +0000 2024", "2024-03-25 17:30:15 UTC"),
        *(1711387815, "1711387815.0", 1711387815000, "1,711,387,815", 1711387815 * 10**9),
        pd.Timestamp("2024-03-25 17:30:15Z"),
    ],
)
def test_utc_needs_a_zone(cell):
    assert local(cell, zone="Europe/Helsinki") == [MOMENT]
    with pytest.raises(InputError, match=r"row 1, column 'time'.*is in UTC.*--timezone"):
        local(cell)


def test_a_change_of_the_clocks_does_not_change_durations():
    for cells, zone in (
        (("2024-10-27 00:59", "2024-10-27 01:01"), "Europe/Helsinki"),
        (("2024-10-27 03:59+03:00", "2024-10-27 03:01+02:00"), None),
    ):
        seconds = stamps(*cells, zone=zone).seconds
        assert seconds[1] - seconds[0] == 120
        assert [f"{it:%H:%M}" for it in local(*cells, zone=zone)] == ["03:59", "03:01"]


def test_one_clear_date_or_the_option_settles_the_order():
    with pytest.raises(InputError, match=r"row 2.*3 April 2024 or 4 March 2024.*--date-order dmy"):
        local("01/01/2024 8:00", "03/04/2024 8:00")
    assert local("03/04/2024 8:00", "03/13/2024 8:00")[0].month == 3
    assert local("03/04/2024 8:00", "13/03/2024 8:00")[0].month == 4
    assert local("03/04/2024 8:00", order="mdy")[0].month == 3
    assert local("2024-02-29 24:00") == [dt.datetime(2024, 3, 1)]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["07:30"], "is not a date with a time"),
        (["2024-03-25"], "is not a date with a time"),
        ([45376.81], "is not a date with a time"),
        (["2024-03-25 25:00"], "is not a date with a time"),
        ([1711387815, 1711387816, 1711387817000], "row 3.*is not a date with a time"),
        (["1.71139E+12"], "has lost digits"),
        (["2023-02-29 08:00"], "has no valid date"),
        (["13/03/2024 8:00", "03/14/2024 8:00"], "row 2.*has no valid date"),
        (["2024-03-25 08:00+02:00", "2024-03-25 08:00"], "row 2.*has no time zone"),
        (["2024-03-25 08:00", None], "row 2.*blank"),
    ],
)
def test_what_is_no_timestamp_is_refused(cells, message):
    with pytest.raises(InputError, match=message):
        local(*cells)
