import datetime

import numpy as np
import pandas as pd
import pytest

import mitlp_opt as mo
from mitlp_opt.demand.windows import spread_over_windows
from tests.sources.importing.maps import grid, paths, rows

DIRECT, ROUND = "0_0 1_0 2_0 3_0", "0_0 0_1 1_1 2_1 3_1 3_0"
ENDS = {"from": "0_0", "to": "3_0", "depart": "08:00"}


def imported(**inputs):
    return mo.import_city(**grid(), **inputs)


def by_position(*ends):
    return pd.DataFrame(ends, columns=["from_x", "from_y", "to_x", "to_y"]).assign(depart="08:00")


def test_a_spreadsheet_with_its_own_headers_gives_the_same_trips(tmp_path):
    path = tmp_path / "trips.csv"
    text = "Survey\n\nWer;Start X;Start Y;Ziel X;Ziel Y;Uhrzeit;Notiz\nJörg;0,5;3;599,5;2;8h00;-\n"
    path.write_bytes(text.encode("cp1252"))
    names = ["customer", "from_x", "from_y", "to_x", "to_y", "depart"]
    headers = ["wer", "Start X", "start_y", "Ziel X", "Ziel Y", "Uhrzeit"]
    mapping = dict(zip(names, headers, strict=True))
    city = imported(trips=path, columns={"trips": mapping})
    expected = {"customer": "Jörg", "depart": "08:00:00", "arrive": None, "path": DIRECT.split()}
    assert rows(city, "trips") == [expected]
    assert "trips (trips.csv): did not read 'Notiz'." in city.notes
    with pytest.raises(mo.InputError, match=r"no column 'Uhrzit'.*Did you mean 'Uhrzeit'\?"):
        imported(trips=path, columns={"trips": mapping | {"depart": "Uhrzit"}})
    with pytest.raises(mo.InputError, match=r"'Ziel X', 'Ziel Y'.*--columns trips:"):
        imported(trips=path)
    path.write_text(text.replace("8h00", "soon"))
    with pytest.raises(mo.InputError, match=r"trips.csv\), row 4, column 'Uhrzeit': 'soon'"):
        imported(trips=path, columns={"trips": mapping})


def test_usual_headers_are_recognised_unless_two_compete():
    trip = {"Origin": "0_0", "Destination": "3_0", "Start time": "8:00", "user_id": "007"}
    city = imported(trips=[trip | {"passenger_count": 3}])
    assert (paths(city), rows(city, "trips")[0]["customer"]) == ([DIRECT], "007")
    assert 'add --columns trips:count="passenger_count"' in city.warnings[0]
    with pytest.raises(mo.InputError, match="'user_id' and 'vehicle' could both be"):
        imported(trips=[trip | {"vehicle": "car"}])


def test_flows_become_counts_and_repeated_rows_all_count():
    city = imported(flows=[ENDS | {"flow": flow} for flow in (98, 1, 1, 0)], category="VCS")
    assert [row["count"] for row in rows(city, "customers")] == [98, 1, 1]
    result = mo.solve(city.instance(), k=1)
    assert (result.customers, result.served) == (100, 50)


def test_fractional_flows_stay_fractions():
    city = imported(flows=[ENDS | {"flow": 0.3}] * 10 + [ENDS | {"flow": 7}], category="VCS")
    assert [row["count"] for row in rows(city, "customers")] == [0.3] * 10 + [7]
    assert city.counts["customers"] == 10 and not city.warnings
    assert mo.solve(city.instance(), k=1).served == pytest.approx(10)


def test_a_customers_trips_share_one_count():
    trips = [ENDS | {"customer": "ann", "count": 4}] * 2
    assert rows(imported(trips=trips), "customers") == [{"id": "ann", "count": 4}]
    with pytest.raises(mo.InputError, match="row 3, column 'count': 5 differs from an earlier"):
        imported(trips=[*trips, trips[0] | {"count": 5}])


def test_a_name_is_one_customer_however_its_accent_is_stored():
    trips = [ENDS | {"customer": name} for name in ("J\u00f6rg", "Jo\u0308rg")]
    assert imported(trips=trips).counts["customers"] == 1


def test_zones_place_the_ends_and_an_unknown_zone_is_named():
    zones = [{"zone": 1, "x": 10, "y": 10}, {"zone": 20, "x": 590, "y": -20}]
    flows = [{"from": "1", "to": "20", "flow": 2}, {"from": "20", "to": "20", "flow": 2}]
    assert paths(imported(flows=flows, zones=zones)) == [DIRECT, "3_0"]
    with pytest.raises(mo.InputError, match=r"\(row 2.*In 'to', there is no zone '21'"):
        imported(flows=[flows[0], flows[1] | {"to": "21"}], zones=zones)
    with pytest.raises(mo.InputError, match="If the ends are zones, add --zones"):
        imported(flows=flows)


def test_missing_times_are_spread_over_the_period_or_the_hour():
    flows = [{"from": "0_0", "to": "3_0", "flow": 1}] * 40
    city = imported(flows=flows, period="22:00-02:00")
    assert {(row["depart"], row["window"]) for row in rows(city, "trips")} == {("22:00:00", 240)}
    # Without bays each row leaves together, at a moment of its own in the window.
    depart = spread_over_windows(city.instance().data).content.trips.depart
    hours = pd.Series(depart // 60 % 24).value_counts()
    assert set(hours.index) == {22, 23, 0, 1} and hours.between(8, 12).all()
    assert "spread 40 rows with no time of departure evenly over 22:00-02:00" in city.warnings[0]
    assert "22:00-02:00 are assumed for 40 flows" in city.header["description"]
    hourly = imported(flows=[flow | {"hour": 17} for flow in flows])
    assert {(row["depart"], row["window"]) for row in rows(hourly, "trips")} == {("17:00:00", 60)}
    assert not hourly.warnings


def test_trips_in_utc_need_a_timezone():
    trips = [ENDS | {"depart": "2024-07-01T05:00:00Z"}]
    with pytest.raises(mo.InputError, match=r"is in UTC.*--timezone"):
        imported(trips=trips)
    city = imported(trips=trips, timezone="Europe/Helsinki")
    assert rows(city, "trips")[0]["depart"] == "08:00:00"


def test_trips_off_the_map_are_named_and_many_need_clip():
    near, far = (0, 0, 600, 0), (0, 0, 9000, 0)
    city = imported(trips=by_position(*[near] * 9, far))
    assert city.warnings == ("trips: left out 1 trip over 500 m from the roads: row 10.",)
    with pytest.raises(mo.InputError, match=r"1 of 2 trips cannot.*over 500 m.*--clip"):
        imported(trips=by_position(near, far))
    assert paths(imported(trips=by_position(near, far), clip=True)) == [DIRECT]


def test_swapped_positions_are_named_even_with_clip():
    town = grid()
    town["nodes"]["y"] += 50_000
    with pytest.raises(mo.InputError, match="from_x and from_y seem to be swapped"):
        mo.import_city(**town, trips=by_position((50_000, 0, 50_000, 600)), clip=True)


def test_degrees_under_headers_for_metres_are_named():
    trips = [{"Start X": 7.412, "Start Y": 43.731, "End X": 7.424, "End Y": 43.742}]
    with pytest.raises(mo.InputError, match=r"'Start X' and 'Start Y' look like degrees.*--crs"):
        imported(trips=trips)


def test_a_trip_across_two_pieces_is_left_out():
    town = grid()
    town["roads"] = town["roads"][~town["roads"]["from"].str.startswith("3_")]
    city = mo.import_city(**town, trips=[ENDS, ENDS | {"to": "5_0"}], clip=True)
    assert (paths(city), city.left_out) == ([DIRECT], {"trips with no road from start to end": 1})


def test_a_sparse_path_is_filled_by_the_shortest_road():
    city = imported(trips=[{"path": "0_0 0_1 3_1 3_1 3_0", "depart": "8:00"}])
    assert (paths(city), city.counts["gaps_filled"]) == (["0_0 0_1 1_1 2_1 3_1 3_1 3_0"], 1)


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        ([ROUND] * 3 + [DIRECT] * 2, ROUND),
        ([ROUND] * 2 + [DIRECT] * 3, DIRECT),
        (["0_0 0_1 1_1", "1_1 2_1 3_1 3_0"] * 3, ROUND),  # nobody shows the whole of it
        (["0_0 0_1 0_2 1_2 2_2 3_2 3_1 3_0"] * 9, DIRECT),  # over twice as long
    ],
)
def test_a_popular_gap_follows_most_of_the_others(others, expected):
    trips = [ENDS, *({"path": path, "depart": "8:00"} for path in others)]
    assert paths(imported(trips=trips, gaps="popular")) == [expected, *others]
    assert paths(imported(trips=trips))[0] == DIRECT


def test_with_ends_alone_a_popular_gap_joins_the_large_flows():
    town = grid()
    town["roads"]["length"] = np.where(town["roads"]["to"].str.endswith("_1"), 210, 200)
    flows = [ENDS | {"to": "5_1", "flow": 1}, ENDS | {"from": "0_1", "to": "5_1", "flow": 500}]
    assert paths(mo.import_city(**town, flows=flows))[0] == "0_0 1_0 2_0 3_0 4_0 5_0 5_1"
    popular = mo.import_city(**town, flows=flows, gaps="popular")
    assert paths(popular)[0] == "0_0 0_1 1_1 2_1 3_1 4_1 5_1"


CHECKINS = pd.DataFrame(
    [
        ("ann", "2024-03-05 12:00", "gym", "Gym", 600, 0),
        ("ann", "2024-03-05 08:00", "cafe", "Cafe", 0, 0),
        ("ann", "2024-03-05 12:30", "bar", "Bar", 650, 0),  # next door
        ("ann", "2024-03-06 08:00", "cafe", "Cafe", 0, 0),  # the next day
        ("bob", "2024-03-06 09:00", "gym", "Gym", 600, 0),
        ("bob", "2024-03-06 09:30", "zoo", "Zoo", 90_000, 0),
        ("bob", "2024-03-06 10:00", "cafe", "Cafe", 0, 0),
    ],
    columns=["user", "time", "venue", "category", "x", "y"],
)


def test_a_checkin_log_gives_trips_checkins_and_facilities():
    city = imported(checkins=CHECKINS, friends=[{"user": "ann", "friend": "bob"}])
    assert rows(city, "trips") == [
        {"customer": "ann", "depart": "11:58:34", "arrive": "12:00:00", "path": DIRECT.split()}
        | {"date": datetime.date(2024, 3, 5), "from_facility": "cafe", "to_facility": "gym"}
    ]
    visits = [(row["category"], row["weekday"], row["time"]) for row in rows(city, "checkins")]
    assert visits[:2] == [("Cafe", 1, "08:00:00"), ("Gym", 1, "12:00:00")] and len(visits) == 6
    assert [row["id"] for row in rows(city, "facilities")] == ["cafe", "gym", "bar"]
    assert any("1 friendship of people with no trip" in warning for warning in city.warnings)


def test_a_checkin_log_may_name_its_places_in_a_list_and_split_date_from_time():
    venues = CHECKINS[["venue", "category", "x", "y"]].drop_duplicates()
    log = CHECKINS[["user", "venue"]].assign(
        date=CHECKINS["time"].str[:10], time=CHECKINS["time"].str[11:]
    )
    city, whole = imported(checkins=log, facilities=venues), imported(checkins=CHECKINS)
    assert all(rows(city, name) == rows(whole, name) for name in ("trips", "checkins"))
    with pytest.raises(mo.InputError, match=r"no trips\. A trip joins two check-ins"):
        imported(checkins=CHECKINS, checkin_hours=1)


@pytest.mark.parametrize("kind", ["frame", "xlsx"])
def test_bare_dates_are_not_departures_at_midnight(tmp_path, kind):
    def given(*departures):
        trips = pd.DataFrame([ENDS] * 2).assign(depart=list(map(pd.Timestamp, departures)))
        trips.to_excel(tmp_path / "trips.xlsx", index=False)
        return trips if kind == "frame" else tmp_path / "trips.xlsx"

    with pytest.raises(mo.InputError, match="date"):
        imported(trips=given("2024-03-05", "2024-03-06"))
    city = imported(trips=given("2024-03-05", "2024-03-06 08:00"))
    assert [trip["depart"] for trip in rows(city, "trips")] == ["00:00:00", "08:00:00"]


@pytest.mark.parametrize(
    ("header", "column"),
    [("People", "count"), ("Weight", "count"), ("Cout", "count"), ("Customer No", "customer")],
)
def test_a_header_that_all_but_names_a_column_must_be_settled(header, column):
    trips = [ENDS | {header: 12}]
    with pytest.raises(mo.InputError, match=f'trips:{column}="{header}"; to do without'):
        imported(trips=trips)
    assert imported(trips=trips, columns={"trips": {column: ""}}).counts["customers"] == 1


def test_swapped_letters_are_forgiven_as_in_an_instance():
    city = imported(trips=[ENDS | {"Cuont": 12}])
    assert city.counts["customers"] == 12 and "trips: read column 'Cuont' as 'count'." in city.notes


def test_unread_times_capacities_and_misspelt_categories_are_refused():
    with pytest.raises(mo.InputError, match='trips:depart="Departed at"'):
        imported(trips=[{"from": "0_0", "to": "3_0", "Departed at": "8:00"}])
    with pytest.raises(mo.InputError, match='sites:capacity="Daily capacity"'):
        imported(trips=[ENDS], sites=[{"x": 0, "y": 0, "Daily capacity": 3}])
    plan = {"trips": [ENDS], "category": "Cafe", "capacity": 1, "stay": 5}
    with pytest.raises(mo.InputError, match="but some have 'Cafes'"):
        imported(facilities=[{"x": 0, "y": 0, "category": "Cafes"}], **plan)
    with pytest.raises(mo.InputError, match="none is within 50 km of the roads"):
        imported(facilities=[{"x": 4e5, "y": 4e6}], **plan)


def test_facilities_and_friends_may_have_no_rows():
    empty = {"facilities": pd.DataFrame(columns=["x", "y"]), "friends": []}
    city = imported(trips=[ENDS], **empty)
    assert city.warnings == ("facilities has no rows.", "friends has no rows.")
    assert mo.solve(city.instance(), 1, category="VCS").served == 1


@pytest.mark.parametrize("ids", [("a", "b", "c"), (1, 2, 3), (0, 1, 2)])
@pytest.mark.parametrize("form", ["frame", "csv", "xlsx", "totals"])
def test_a_wide_matrix_gives_the_flows_of_its_long_form(tmp_path, ids, form):
    zones = pd.DataFrame({"id": ids, "x": [0, 400, 1000], "y": 0})
    source = matrix = pd.DataFrame([[0, 2, 3], [1, None, 0], [7, 0, 0]], ids, ids)
    flows = matrix.rename_axis("from").reset_index().melt("from", var_name="to", value_name="flow")
    if form == "totals":
        matrix = matrix.assign(Total=matrix.sum(axis=1)).rename_axis("O\\D")
        matrix.loc["Total"] = matrix.sum()
    if form == "xlsx":
        matrix.to_excel(source := tmp_path / "od.xlsx")
    elif form != "frame":
        matrix.to_csv(source := tmp_path / "od.csv")

    def demand(flows):
        city = imported(flows=flows, zones=zones)
        return sorted(
            zip(paths(city), [it["count"] for it in rows(city, "customers")], strict=True)
        )

    assert demand(source) == demand(flows.dropna()) and ("0_0 1_0 2_0", 2) in demand(source)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("from,to,persons\nabroad,2,3\n1,2,50\n", "needs a column flow"),
        ("1,2,3\n2,3,1\n", "give each column's position"),
    ],
)
def test_a_row_of_a_long_table_is_not_the_header_of_a_matrix(tmp_path, text, message):
    (tmp_path / "od.csv").write_text(text)
    with pytest.raises(mo.InputError, match=message):
        imported(flows=tmp_path / "od.csv", zones=[{"id": it, "x": 0, "y": 0} for it in (1, 2, 3)])


@pytest.mark.parametrize("typed", [False, True])
def test_plain_times_with_a_timezone_are_ambiguous_unless_the_user_says_which(typed):
    log = CHECKINS.assign(time=pd.to_datetime(CHECKINS["time"])) if typed else CHECKINS
    trips = pd.DataFrame([ENDS]).assign(depart=log["time"][1], arrive=log["time"][0])
    for inputs in ({"checkins": log}, {"trips": trips}):
        with pytest.raises(mo.InputError, match="--plain-times local or --plain-times utc"):
            imported(**inputs, timezone="America/New_York")
        for plain_times, arrive in (("local", "12:00:00"), ("utc", "07:00:00")):
            city = imported(**inputs, timezone="America/New_York", plain_times=plain_times)
            assert rows(city, "trips")[0]["arrive"] == arrive
    with pytest.raises(mo.InputError, match="needs the city's zone"):
        imported(trips=trips, plain_times="utc")


def test_sparks_times_are_utc_and_may_be_a_folder(tmp_path):
    for part, depart in enumerate(["2024-07-01 12:00", "2024-12-01 13:00"]):
        trips = pd.DataFrame([ENDS]).assign(depart=pd.Timestamp(depart))
        trips.to_parquet(tmp_path / f"part-{part}.parquet", use_deprecated_int96_timestamps=True)
    (tmp_path / "_SUCCESS").touch()
    with pytest.raises(mo.InputError, match=r"is in UTC.*--timezone"):
        imported(trips=tmp_path)
    city = imported(trips=tmp_path, timezone="America/New_York")
    assert [trip["depart"] for trip in rows(city, "trips")] == ["08:00:00"] * 2


def test_times_may_be_seconds_since_midnight():
    (trip,) = rows(imported(trips=[ENDS | {"depart": 28_890, "arrive": 29_490}]), "trips")
    assert (trip["depart"], trip["arrive"]) == ("08:01:30", "08:11:30")
    stamps = pd.to_datetime(CHECKINS["time"])
    log = CHECKINS.assign(time=(stamps - stamps.dt.normalize()).dt.seconds + 90)
    city = imported(checkins=log.assign(date=stamps.dt.date))
    assert [trip["arrive"] for trip in rows(city, "trips")] == ["12:01:30"]
    with pytest.raises(mo.InputError, match="may be on another day"):
        imported(checkins=log)
