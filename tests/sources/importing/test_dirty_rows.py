import pandas as pd
import pytest

import mitlp_opt as mo
from tests.sources.importing.maps import grid, rows

DAY = "2024-05-06 "
TRIP = {"from_x": 0, "from_y": 0, "to_x": 600, "to_y": 0, "depart": f"{DAY}08:00:05"}
ZONES = [{"id": "a", "x": 0, "y": 0}, {"id": "b", "x": 600, "y": 0}]
CLEAN = {
    "trips": lambda at: TRIP | {"customer": f"c{at}", "arrive": f"{DAY}08:10", "path": None},
    "flows": lambda at: {"from": "a", "to": "b", "flow": 2, "hour": 8},
    "zones": lambda at: {"id": f"z{at}" if at > 1 else "ab"[at], "x": 30 * at, "y": 0},
    "sites": lambda at: {"id": f"s{at}", "x": 10 * at, "y": 0},
    "facilities": lambda at: {"x": 10 * at, "y": 0, "category": "VCS"},
    "friends": lambda at: {"a": "trip-1", "b": f"c{at}"},
    "checkins": lambda at: (
        {"customer": "ann", "time": f"{DAY}08:{at:02}", "category": "Bar"}
        | {"x": at % 2 * 600, "y": 0}
    ),
}


def imported(name, table, **options):
    others = {"flows": [CLEAN["flows"](0)], "zones": ZONES}
    return mo.import_city(**grid(), **others | {name: table}, **options)


@pytest.mark.parametrize(
    ("name", "fault", "why"),
    [
        ("trips", {"from_x": None}, "with a blank start or end"),
        ("trips", {"to_y": "NA"}, "with a blank start or end"),
        ("trips", {"to_x": 9000}, "over 500 m from the roads"),
        ("trips", {"depart": None}, "with no time of departure"),
        ("trips", {"customer": " "}, "with no customer"),
        ("trips", {"path": "0_0 9_9"}, "through a node that is not listed"),
        ("trips", {"arrive": f"{DAY}08:00:01"}, "with an arrival before the departure"),
        ("trips", {"arrive": "2024-05-07 08:01"}, "or a day or more after it"),
        ("flows", {"to": "abroad"}, "from or to a zone that is not listed"),
        ("flows", {"from": None}, "with a blank start or end"),
        ("flows", {"flow": None}, "with a blank flow"),
        ("zones", {"x": None}, "with no position"),
        ("zones", {"id": None}, "with no id"),
        ("sites", {"y": None}, "with no position"),
        ("sites", {"y": 9000}, "over 500 m from the roads"),
        ("facilities", {"x": None, "y": None}, "with no position"),
        ("facilities", {"category": None}, "with no category"),
        ("friends", {"b": None}, "with a blank name"),
        ("checkins", {"time": None}, "with no time"),
        ("checkins", {"customer": None}, "with no customer"),
        ("checkins", {"x": None}, "with no position"),
    ],
)
def test_a_few_dirty_rows_are_left_out_and_named_and_many_are_refused(name, fault, why):
    clean = [CLEAN[name](at) for at in range(21)]
    city = imported(name, [*clean[:4], clean[4] | fault, *clean[5:]])
    ((cause, number),) = city.left_out.items()
    assert why in cause and number == 1
    assert any(f"{name}: left out 1 " in it and ": row 5" in it for it in city.warnings)
    without = imported(name, clean[:4] + clean[5:])
    for table in without.tables.keys() - {"imported_trips", "customers"}:
        unnamed = [it for it in without.tables[table].column_names if it != "customer"]
        assert city.tables[table].select(unnamed).equals(without.tables[table].select(unnamed))

    many = clean[:10] + [row | fault for row in clean[10:]]
    with pytest.raises(mo.InputError, match=rf"11 of 21 .*{why}.*rows 11, 12.*--clip"):
        imported(name, many)
    assert sum(imported(name, many, clip=True).left_out.values()) == 11


def test_all_causes_share_one_allowance_and_check_lists_them():
    faults = [TRIP | {"to_x": None}, TRIP | {"to_x": 9000}]
    audit = mo.check(imported("trips", [TRIP] * 18 + faults).instance())
    assert [it["customer"] for it in audit.rows("left_out")] == ["trip-19", "trip-20"]
    with pytest.raises(mo.InputError, match=r"2 of 19 trips.*blank start or end.*over 500 m"):
        imported("trips", [TRIP] * 17 + faults)


def test_a_short_table_may_lose_one_row_but_not_all():
    clean, dirty = CLEAN["facilities"](0), {"category": "VCS"}
    assert imported("facilities", [clean, clean, dirty]).left_out == {
        "facilities with no position": 1
    }
    with pytest.raises(mo.InputError, match="1 of 2 facilities"):
        imported("facilities", [clean, dirty])
    with pytest.raises(mo.InputError, match="1 of 1 trip cannot be used"):
        imported("trips", [TRIP | {"to_x": None}], clip=True)


def test_the_allowance_of_flows_is_a_share_of_the_people():
    flow = CLEAN["flows"](0)
    with pytest.raises(mo.InputError, match="with 900 of 960 people"):
        imported("flows", [flow] * 30 + [flow | {"to": "abroad", "flow": 900}])
    city = imported("flows", [flow | {"flow": 900}] + [flow | {"to": "abroad"}] * 30)
    assert rows(city, "customers") == [{"id": "flow-1", "count": 900}]


def test_a_blank_cell_in_a_csv_file_is_named_by_its_line(tmp_path):
    pd.DataFrame([TRIP] * 20 + [TRIP | {"to_x": None}]).to_csv(tmp_path / "a.csv", index=False)
    warning = imported("trips", tmp_path / "a.csv").warnings[0]
    assert warning == "trips (a.csv): left out 1 trip with a blank start or end: row 22."
