"""`predict`, as a call and as a command."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import mitlp_opt as mo
from mitlp_opt.cli.main import main
from mitlp_opt.research.intensity import picture
from tests.research.learning.towns import instance_of, linked_tables, write_town

LINES = range(0, 3000, 100)
OFFICES = [(x, y) for x in range(200, 3000, 600) for y in range(200, 3000, 600)]


def grid_town(**more):
    """A cafe stands by every office but the last two."""
    facilities = [{"x": x, "y": y, "category": "Office"} for x, y in OFFICES + OFFICES[-2:]]
    facilities += [{"x": x + 10, "y": y, "category": "Cafe"} for x, y in OFFICES[:-2]]
    tables = {
        "nodes": [{"id": f"{x} {y}", "x": x, "y": y} for x in LINES for y in LINES],
        "roads": [
            {"from": form.format(i, j - 100), "to": form.format(i, j)}
            for i in LINES
            for j in LINES[1:]
            for form in ("{0} {1}", "{1} {0}")
        ],
        "facilities": facilities,
    }
    if "points" not in more:
        trips = [(f"u{i}", "0 0", "900 0") for i in range(5)] + [("lone", "0 2900", "300 2900")]
        tables["trips"] = pd.DataFrame(trips, columns=["customer", "from", "to"]).assign(
            depart="08:00"
        )
    return mo.Instance(crs="planar", **tables | more)


def test_it_finds_the_offices_that_lack_a_cafe_and_says_why():
    forecast = mo.predict(grid_town(), 2, category="cafe", radius=100)
    assert set(forecast.sites["id"]) == {f"{x} {y}" for x, y in OFFICES[-2:]}
    assert forecast.chance == pytest.approx(forecast.sites["chance"].sum())
    assert forecast.chance <= forecast.bound <= 1.011 * forecast.chance
    effect = forecast.effects.set_index("feature").loc["other venues within 100 m"]
    assert 1 < effect["low"] < effect["factor"] < effect["high"]
    assert f"makes a facility {effect['factor'] - 1:.0%} more likely" in effect["words"]
    assert forecast.headline in forecast._repr_html_()


def scattered_town(seed, cafes, clustered=False, **columns):
    """Offices stand anywhere. Cafes do too, or else within 100 m of one corner."""
    random = np.random.default_rng(seed)
    xy = random.uniform(0, 2900, (2, cafes))
    xy = xy % 70 + 2000 if clustered else xy
    tables = [
        pd.DataFrame({"x": xy[0], "y": xy[1], "category": "Cafe", **columns}),
        pd.DataFrame(random.uniform(0, 2900, (60, 2)), columns=["x", "y"]).assign(
            category="Office"
        ),
    ]
    return grid_town(facilities=pd.concat(tables))


def test_where_facilities_open_at_random_the_chance_is_that_of_any_sites():
    """Five sites can cover 7.5% of the town."""
    found = [mo.predict(scattered_town(seed, 40), 5, category="Cafe") for seed in range(4)]
    assert np.mean([it.chance for it in found]) == pytest.approx(0.075, abs=0.04)
    for forecast in found:
        assert forecast.chance_low <= forecast.chance < forecast.chance_high
        assert forecast.hidden == 40 and f"{forecast.chance:.1%} of them" in forecast.headline
        assert forecast.sites["chance"].sum() == pytest.approx(forecast.chance)


def test_it_says_when_a_plain_density_does_as_well():
    forecast = mo.predict(scattered_town(0, 24, clustered=True), 1, category="Cafe")
    assert forecast.chance == forecast.density_chance == 1 and not forecast.beats_density
    assert "A plain density did about as well" in forecast.headline


def test_with_opening_dates_the_newer_are_forecast_from_the_older():
    opened = [str(2000 + year) for year in range(25)]
    forecast = mo.predict(scattered_town(0, 25, opened=opened), 2, category="Cafe")
    assert forecast.by_date and forecast.hidden == 20 and "newer ones" in forecast.headline


def test_few_facilities_give_no_chance():
    forecast = mo.predict(scattered_town(0, 8), 2, category="Cafe")
    assert forecast.chance is None and forecast.sites["chance"].isna().all()
    assert "%" not in forecast.headline


def test_no_excluded_site_is_predicted():
    barred = list(mo.predict(grid_town(), 2, category="Cafe").sites["id"])
    forecast = mo.predict(grid_town(query={"exclude": barred}), 2, category="Cafe")
    assert not set(barred) & set(forecast.sites["id"])


def test_points_count_as_demand(tmp_path):
    points = [{"id": f"p{x} {y}", "x": x, "y": y, "count": 50} for x, y in OFFICES]
    forecast = mo.predict(grid_town(points=points), 2, category="Cafe")
    assert "people within 100 m" in set(forecast.effects["feature"]) and forecast.hidden == 23
    forecast.write(tmp_path / "map.png")


def test_the_map_shows_nothing_of_one_persons_trip_unless_asked(tmp_path, monkeypatch):
    drawn, shown = [], picture.shown_intensity
    monkeypatch.setattr(
        picture, "shown_intensity", lambda *given: drawn.append(shown(*given)) or drawn[-1]
    )
    forecast = mo.predict(grid_town(), 2, category="Cafe")
    forecast.write(tmp_path / "shared.png")
    forecast.write(tmp_path / "own.png", personal=True)
    (shared, *_), (own, *_) = drawn
    assert shared.tolist() == [[x, 125] for x in (125, 375, 625, 875)]
    assert np.abs(own - [0, 2900]).max(axis=1).min() < 80


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "at least 1"),
        ({"k": 301}, "candidates that may open is 300"),
        ({"radius": 10}, "radius must be at least 80"),
        ({"category": "Caffe"}, "Did you mean 'Cafe'"),
        ({"category": "VCS"}, "No facility of the category 'VCS'"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(mo.InputError, match=message):
        mo.predict(instance_of(linked_tables()), **options)


def test_sites_on_earth_are_written_as_geojson(tmp_path):
    tables = linked_tables()
    town = instance_of(tables, crs="EPSG:3857")
    forecast = mo.predict(town, 3)
    forecast.write(tmp_path / "sites.geojson")
    features = json.loads((tmp_path / "sites.geojson").read_text())["features"]
    assert [it["properties"]["id"] for it in features] == list(forecast.sites["id"])
    assert all(abs(axis) < 1 for it in features for axis in it["geometry"]["coordinates"])


def test_the_command_prints_and_writes(tmp_path, capsys):
    path = str(write_town(tmp_path, linked_tables()))
    files = [tmp_path / f"next.{extension}" for extension in ("png", "csv", "json")]
    assert main(["predict", path, "-k3", *(f"--out={file}" for file in files)]) == 0
    text, document = capsys.readouterr().out, json.loads(files[2].read_text())
    ids = [site["id"] for site in document["sites"]]
    assert re.findall(r"^\d  (\S+)", text, re.MULTILINE) == ids
    assert list(pd.read_csv(files[1], dtype=str)["id"]) == ids
    assert text.count("- Twice the") == len(document["effects"])
    assert files[0].read_bytes().startswith(b"\x89PNG")
    assert main(["predict", path, f"--out={tmp_path / 'next.geojson'}"]) == 2
