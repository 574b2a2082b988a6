import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mitlp_opt as mo
from benchmarks.jobs.importing import recovery
from mitlp_opt.sources.importing.traces import clusters
from tests.sources.importing.maps import grid, paths, trace

pytest.importorskip("fastmm")
DATA = Path(os.environ.get("MITLP_DATA", Path(__file__).parents[4] / "shared" / "data"))
BOTTOM = "0_0 1_0 2_0 3_0 4_0 5_0"


def logs():
    """Each customer is one case, and all are matched in one import."""
    east, bent = [(0, 0), (1000, 0)], [(0, 0), (0, 400), (1000, 400), (1000, 0)]
    stray, tunnel = trace(east, "stray"), trace(bent, "tunnel")
    stray.loc[5, "x"], stray.loc[10, "y"], stray.loc[14, ["x", "y"]] = 1e6, 400, np.nan
    lost = trace(east, "lost")
    lost.loc[[0, 8, 9, 20], ["x", "y"]] = -5e6
    return pd.concat(
        [
            trace(bent, "bent"),
            trace([(0, 0), (600, 0, 900), (600, 600)], "errand"),
            trace([(0, 0), (600, 0, 60), (1000, 0)], "lights"),
            trace([(0, 0), (600, 0), (0, 0)], "round"),
            trace([(200, 200, 3000)], "parked"),
            trace(east, "night", "2024-03-05 23:59:30"),
            trace(east, "twice"),
            trace([(0, 600), (1000, 600)], "twice", "2024-03-06 17:00"),
            trace([(0, 0), (400, 0), (500, 100), (600, 0), (1000, 0)], "field"),
            stray,
            lost,
            trace([(0, 0), (3000, 0)], "leaves"),
            trace([(-2000, 0), (3000, 0)], "crosses"),
            trace([(0, 0), (2000, 0), (2000, 600), (0, 600)], "returns"),
            tunnel[~tunnel["x"].between(150, 900)],
        ]
    )


@pytest.fixture(scope="module")
def city():
    return mo.import_city(**grid(), traces=logs().sample(frac=1, random_state=0))


def trips_of(city, who):
    return [trip for trip in city.tables["trips"].to_pylist() if trip["customer"] == who]


@pytest.mark.parametrize(
    ("who", "expected"),
    [
        ("bent", ["0_0 0_1 0_2 1_2 2_2 3_2 4_2 5_2 5_1 5_0"]),
        ("errand", ["0_0 1_0 2_0 3_0", "3_0 3_1 3_2 3_3"]),
        ("lights", [BOTTOM]),
        ("round", ["0_0 1_0 2_0 3_0 2_0 1_0 0_0"]),
        ("parked", []),
        ("twice", [BOTTOM, BOTTOM.replace("_0", "_3")]),
        ("field", [BOTTOM]),
        ("stray", [BOTTOM]),
        ("lost", [BOTTOM]),
        ("leaves", []),
        ("crosses", []),
        ("returns", [f"{BOTTOM} 5_1 5_2 5_3 4_3 3_3 2_3 1_3 0_3"]),
        ("tunnel", ["0_0 0_1 0_2 1_2 2_2 3_2 4_2 5_2 5_1 5_0"]),
    ],
)
def test_traces_are_split_at_stops_and_survive_their_faults(city, who, expected):
    assert [" ".join(trip["path"]) for trip in trips_of(city, who)] == expected


@pytest.mark.parametrize(
    ("who", "start", "seconds"),
    [
        ("night", 86_370, range(0, 101, 20)),
        ("errand", 8 * 3600 + 960, range(0, 61, 20)),
    ],
)
def test_every_node_is_timed(city, who, start, seconds):
    times = [3600 * it.hour + 60 * it.minute + it.second for it in trips_of(city, who)[-1]["times"]]
    assert (np.array(times) - start + 60) % 86_400 - 60 == pytest.approx(seconds, abs=3)


def test_a_gap_is_crossed_at_constant_speed(city):
    times = [60 * it.minute + it.second for it in trips_of(city, "tunnel")[0]["times"]]
    assert np.ptp(np.diff(times[3:7])) <= 1
    assert times == pytest.approx(range(0, 181, 20), abs=10)  # the time for half a road


def test_every_point_is_accounted_for(city):
    counts, lost = city.counts, city.left_out
    points = sum(number for what, number in lost.items() if what.startswith("GPS points"))
    assert counts["gps_points_matched"] + counts["gps_points_at_rest"] + points == len(logs())
    moving = len(logs()) - counts["gps_points_at_rest"]
    assert city.share_matched == counts["gps_points_matched"] / moving
    assert (counts["traces"], counts["traces_matched"]) == (14, 11)
    assert lost["trips with an end off the map"] == 2
    assert not any("may lack roads" in warning for warning in city.warnings)
    assert {it["customer"] for it in mo.check(city.instance()).rows("left_out")} == {
        "leaves",
        "crosses",
    }


def test_tracks_that_mostly_run_off_the_map_are_refused_for_that_cause():
    for reach in (1700, 9000):  # too many trips, and too many points
        with pytest.raises(mo.InputError, match="The tracks run off the map"):
            mo.import_city(**grid(), traces=trace([(0, 0), (reach, 0)]))


def test_a_folder_of_logs_without_headers_names_or_dates(tmp_path):
    for name, y in (("ann", 0), ("bob", 600)):
        log = trace([(0, y), (1000, y)])
        log["time"] = (log["time"] - pd.Timestamp("2024-03-05")).dt.total_seconds()
        log[["x", "y", "time"]].to_csv(tmp_path / f"{name}.csv", header=False, index=False)
    columns = {"traces": {"x": 1, "y": 2, "time": "3"}}
    city = mo.import_city(**grid(), traces=tmp_path, columns=columns)
    assert paths(city) == [BOTTOM, BOTTOM.replace("_0", "_3")]
    assert [it["depart"] for it in trips_of(city, "bob.csv")] == ["08:00:00"]


def test_a_line_gives_its_route_or_its_ends():
    pytest.importorskip("shapely")
    lines = ["LINESTRING (0 0, 0 400, 1000 400, 1000 0)", "[[3, 2], [402, -3], [398, 600]]"]
    trips = pd.DataFrame({"geom": [*lines, "LINESTRING (0 0, 1000 0)"], "depart": "8:00"})
    assert paths(mo.import_city(**grid(), trips=trips)) == [
        "0_0 0_1 0_2 1_2 2_2 3_2 4_2 5_2 5_1 5_0",
        "0_0 1_0 2_0 2_1 2_2 2_3",
        BOTTOM,
    ]
    assert paths(mo.import_city(**grid(), trips=trips, lines="ends"))[0] == BOTTOM
    assert paths(mo.import_city(**grid(), flows=trips.assign(flow=2)))[0] == BOTTOM


def test_a_utc_log_becomes_local_and_a_gap_may_follow_the_others(capfd):
    route = [(0, 0), (0, 200), (1000, 200), (1000, 0)]
    log = pd.concat([*(trace(route, who) for who in "abc"), trace(route, "z").iloc[[0, -1]]])
    log["time"] = (log["time"] - pd.Timestamp(0)) // pd.Timedelta(milliseconds=1)
    with pytest.raises(mo.InputError, match=r"row 1, column 'time'.*is in UTC.*--timezone"):
        mo.import_city(**grid(), traces=log)
    city = mo.import_city(**grid(), traces=log, timezone="Asia/Kolkata", gaps="popular")
    (sparse,), (dense,) = trips_of(city, "z"), trips_of(city, "a")
    assert (sparse["depart"], sparse["path"]) == ("13:30:00", dense["path"])
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("noise", "every"), [(10, 5), (20, 20)])
def test_noisy_traces_recover_their_routes(noise, every):
    recovered, correct = recovery(mo.generate("small", seed=3, customers=120), noise, every)
    assert recovered >= 0.95 and correct >= 0.95


@pytest.mark.parametrize("least", [0, 12])
def test_clusters_agree_with_a_plain_reference(least):
    rng = np.random.default_rng(least)
    xy, seconds = np.cumsum(rng.normal(0, 9, (400, 2)), axis=0), np.cumsum(rng.random(400) * 3)
    first, expected, start = rng.random(400) < 0.03, [], 0
    while start < 400:
        leaves = (np.hypot(*(xy - xy[start]).T) > 30) | first
        end = next((fix for fix in range(start + 1, 400) if leaves[fix]), 400)
        lasts = seconds[end - 1] - seconds[start] >= least
        expected += [[start, end]] * bool(lasts)
        start = end if lasts else start + 1
    assert clusters(xy, seconds, first, 30, least).tolist() == expected != []


def test_the_chicago_traces_import_and_solve():
    folder = DATA / "chicago-gps"
    if not folder.exists():
        pytest.skip(f"chicago-gps is not under MITLP_DATA ({DATA})")
    files = {name: folder / f"{name}.csv.gz" for name in ("roads", "nodes", "traces")}
    times = {"timezone": "America/Chicago", "plain_times": "utc"}
    city = mo.import_city(**files, **times, crs="EPSG:32616", category="VCS")
    assert city.counts["traces"] == city.counts["traces_matched"] == 889
    assert city.share_matched > 0.95
    assert mo.solve(city.instance(), k=3, gap=0.01).gap <= 0.01
