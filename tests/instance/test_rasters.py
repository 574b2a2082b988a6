"""GeoTIFFs as points, and `cell`, against a reference that takes one cell at a time."""

import json
import math
import sys
from collections import defaultdict

import numpy as np
import pyproj
import pytest

import mitlp_opt as mo
from mitlp_opt import InputError, Instance
from mitlp_opt.cli.main import main
from mitlp_opt.core.control import Control
from mitlp_opt.instance import raster_points
from mitlp_opt.instance.schema import Reading, Tables
from mitlp_opt.tables import rasters

rasterio = pytest.importorskip("rasterio")
Affine = rasterio.Affine

UTM = "EPSG:32736"
GRID = Affine(100, 0, 500_000, 0, -100, 9_900_000)
EARTH = pyproj.Geod(ellps="WGS84")
# A system, a corner, the side of a cell, and the metres in a unit if its own grid is used.
PLACES = [
    (UTM, (500_000, 9_900_000), 100, 1),
    ("EPSG:2263", (1_000_000, 200_000), 300, 1200 / 3937),
    ("EPSG:4326", (24.9, 60.2), 0.001, None),
    ("EPSG:4326", (179.98, -16.8), 0.001, None),
    ("EPSG:3857", (2_770_000, 8_440_000), 200, None),
    ("ESRI:54009", (12_000_000, 4_200_000), 100, None),
    ("EPSG:32660", (817_000, -1_860_000), 100, 1),  # across the 180th meridian
]


def write(path, values, crs=UTM, transform=GRID, mask=None, then=None, **options):
    values = np.asarray(values)
    bands = values.reshape(-1, *values.shape[-2:])
    count, height, width = bands.shape
    with rasterio.open(
        path, "w", "GTiff", width, height, count, crs, transform, values.dtype, **options
    ) as file:
        for name, value in (then or {}).items():
            setattr(file, name, value)
        file.write(bands)
        if mask is not None:
            file.write_mask(np.asarray(mask, bool))
    return path


def read(points, **reading):
    tables = Tables({"nodes": (), "roads": (), "points": points}, Control(), Reading(**reading))
    table = tables.read("points")
    return {name: it.to_pylist() for name, it in table.columns.items()}, tables.warnings


def people(points, **reading):
    return read(points, **reading)[0]["count"]


def reference(values, crs, transform, cell, unit):
    to_degrees = pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform
    squares = defaultdict(list)
    for (row, column), count in np.ndenumerate(values):
        if count > 0:
            x, y = rasterio.transform.xy(transform, row, column)
            if unit is None:
                x, y = to_degrees(x, y)
                x = (x + 180) % 360 - 180
            if cell is None:
                key = row, column
            elif unit:
                key = -math.floor(y * unit / cell), math.floor(x * unit / cell)
            else:
                side = cell / 111_195
                band = math.floor(y / side)
                key = -band, math.floor(x * math.cos(math.radians((band + 0.5) * side)) / side)
            squares[key].append((x, y, float(count)))
    for _, members in sorted(squares.items()):
        total = sum(it[2] for it in members)
        centre = [sum(it[axis] * it[2] for it in members) / total for axis in (0, 1)]
        yield *(to_degrees(*centre) if unit else centre), total


@pytest.mark.seeds(range(21))
def test_cells_and_squares_agree_with_the_reference(seed, tmp_path, monkeypatch):
    rng = np.random.default_rng(seed)
    crs, corner, side, unit = PLACES[seed % len(PLACES)]
    cell = (None, 1000, 730)[seed % 3]
    turn = Affine.rotation(rng.uniform(0, 360) if seed % 2 else 0)
    transform = Affine(*np.dot(np.reshape(turn, (3, 3)), np.diag([side, -side, 1])).flat[:6])
    transform = Affine(*transform[:2], corner[0], *transform[3:5], corner[1])
    shape = rng.integers(30, 50, 2)
    values = rng.choice([0, np.nan, -9999, 1], shape) * rng.uniform(0.1, 50, shape)
    values = np.where(values < 0, -9999, values).astype(np.float32)
    blocks = {"tiled": bool(rng.integers(2)), "blockxsize": 16, "blockysize": 16}
    path = write(tmp_path / "people.tif", values, crs, transform, nodata=-9999, **blocks)
    monkeypatch.setattr(rasters, "WINDOW_CELLS", 600)
    found, _ = read(path, cell=cell)
    lon, lat, count = np.transpose([*reference(values, crs, transform, cell, unit)])
    assert found["count"] == pytest.approx(count, rel=1e-12)
    assert EARTH.inv(found["lon"], found["lat"], lon, lat)[2].max() < 0.01
    assert np.abs(found["lon"]).max() <= 180


@pytest.mark.parametrize(("crs", "corner", "side", "unit"), PLACES)
def test_a_square_has_its_size_on_the_ground(crs, corner, side, unit, tmp_path):
    transform = Affine(side / 2, 0, corner[0], 0, -side / 2, corner[1])
    path = write(tmp_path / "a.tif", np.ones((150, 150), np.uint8), crs, transform)
    outline = rasterio.transform.xy(transform, [0, 0, 1, 1], [0, 1, 1, 0])
    degrees = pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform(*outline)
    area = abs(EARTH.polygon_area_perimeter(*degrees)[0])
    counts = people(path, cell=1000)
    assert sum(counts) == 150 * 150
    assert max(counts) * area == pytest.approx(1e6, rel=0.12)


def test_scale_offset_mask_and_no_data_all_count(tmp_path):
    values = np.array([[0, 4, 7, 10, 20]], np.int16)
    then = {"scales": [0.5], "offsets": [1]}
    for is_inside in (True, False):
        with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=is_inside):
            path = tmp_path / f"{is_inside}.TIF"
            write(path, values, mask=[[1, 1, 1, 0, 1]], then=then, nodata=7)
        assert people(path) == [1, 3, 11]
    alpha = write(tmp_path / "b.tif", np.uint8([[[3, 4, 5]], [[255, 0, 255]]]), alpha="YES")
    assert people(alpha) == [3, 5]


@pytest.mark.parametrize(
    ("kind", "mark"),
    [("i2", -9999), ("f4", -3.4e38), ("f4", 3.4e38), ("f8", np.inf), ("i4", 2**31 - 1)],
)
def test_a_mark_that_is_not_declared_is_no_data(kind, mark, tmp_path):
    found, warnings = read(write(tmp_path / "a.tif", np.array([[mark, 2, mark, 3]], kind)))
    assert found["count"] == [2, 3]
    assert "left out 2 cells taken to have no data" in warnings[0]


def test_a_band_is_chosen_by_its_number_or_description(tmp_path):
    then = {"descriptions": ["Women", "Men"]}
    path = write(tmp_path / "a.tif", np.float32([[[1, 2]], [[3, 4]]]), then=then)
    assert people(path, layers={"points": "2"}) == [3, 4]
    assert people(path, layers={"points": "women"}) == [1, 2]
    with pytest.raises(InputError, match=r"1 \('Women'\).* --layer points=NUMBER"):
        read(path)
    with pytest.raises(InputError, match="no band '3'"):
        read(path, layers={"points": "3"})


def test_files_add_up_in_shared_squares(tmp_path):
    west = write(tmp_path / "w.tif", np.ones((10, 15), np.int32))
    east = Affine(100, 0, 501_500, 0, -100, 9_900_000)
    east = write(tmp_path / "e.tif", np.full((10, 15), 2.0), transform=east)
    assert people([west, east], cell=1000) == [100, 150, 200]
    assert len(people([west, east])) == 300
    far = write(tmp_path / "f.tif", [[7.0]], "EPSG:32616")
    assert read([west, far], cell=1000)[0] == read([far, west], cell=1000)[0]
    with pytest.raises(InputError, match="only some files name"):
        read([west, write(tmp_path / "p.tif", [[7.0]], None)], crs="planar")


def test_a_raster_without_a_system_takes_the_given_one(tmp_path):
    path = write(tmp_path / "a.tif", [[1.0, 3.0]], crs=None)
    with pytest.raises(InputError, match=r"names no coordinate system.*--crs"):
        read(path)
    assert read(path, crs=UTM)[0]["lon"] == pytest.approx([33, 33], abs=0.01)
    found, _ = read(path, crs="planar", cell=1000)
    assert found == {"x": [500_125], "y": [9_899_950], "count": [4]}
    for crs in (UTM, "planar"):
        result = mo.solve(mo.load(path, crs=crs), goal="median", k=1)
        assert result.objective == pytest.approx(100, rel=0.006)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([[0.0, np.nan]], {}, "no cell with people"),
        ([[-1.0, -2, -3, -4, 5]], {}, "no numbers of people"),
        (np.uint16([[65535, 3]]), {}, "-a_nodata 65535"),
        (np.ones((3, 2, 2), np.uint8), {}, "is a picture"),
        (np.complex64([[1]]), {}, "complex numbers"),
        ([[1.0]], {"transform": None}, "does not say where"),
        ([[1.0]], {"crs": "EPSG:4326"}, "system seems to be wrong"),
    ],
)
@pytest.mark.parametrize("cell", [None, 1000])
def test_what_is_not_people_on_earth_is_refused(values, options, message, cell, tmp_path):
    with pytest.raises(InputError, match=message):
        read(write(tmp_path / "a.tif", values, **options), cell=cell)


@pytest.mark.parametrize("name", ["arm_pd_2004_1km", "gpw_v4_population_density_rev11_2020_30_sec"])
def test_a_published_density_is_not_taken_for_people(name, tmp_path):
    with pytest.raises(InputError, match="named as a density"):
        read(write(tmp_path / f"{name}.tif", np.ones((2, 2))))


def test_only_a_whole_local_geotiff_is_read(tmp_path):
    real = write(tmp_path / "real.tif", np.ones((200, 200)))
    (cut := tmp_path / "cut.tif").write_bytes(real.read_bytes()[:9000])
    link = (
        '<VRTDataset rasterXSize="200" rasterYSize="200"><VRTRasterBand dataType="Byte" band="1">'
        f"<SimpleSource><SourceFilename>{real}</SourceFilename></SimpleSource></VRTRasterBand>"
        "</VRTDataset>"
    )
    (linked := tmp_path / "linked.tif").write_text(link)
    for path in (cut, linked):
        with pytest.raises(InputError, match="cannot be read as a GeoTIFF"):
            read(path)
    with pytest.raises(InputError, match="there is no file"):
        read("/vsimem/people.tif")
    (tmp_path / "real.tif.msk").write_text(link)
    with pytest.raises(InputError, match="is not a TIFF"):
        read(real)


def test_the_limits_and_the_extra_are_named(tmp_path, monkeypatch):
    options = {"tiled": True, "blockxsize": 4096, "blockysize": 4096, "sparse_ok": True}
    vast = tmp_path / "vast.tif"
    rasterio.open(vast, "w", "GTiff", 200_000, 60_000, 1, UTM, GRID, "uint8", **options).close()
    with pytest.raises(InputError, match="the limit is 10,000,000,000"):
        read(vast)
    path = write(tmp_path / "a.tif", np.ones((10, 10)))
    monkeypatch.setattr(raster_points, "MOST_POINTS", 99)
    with pytest.raises(InputError, match=r"over 99 points.*--cell 1000"):
        read(path)
    assert people(path, cell=1000) == [100]
    monkeypatch.setitem(sys.modules, "rasterio", None)
    with pytest.raises(InputError, match=r'needs rasterio.*"\.\[raster\]"'):
        read(path)


def test_a_table_is_gathered_as_a_raster_is(tmp_path):
    values = np.random.default_rng(0).integers(0, 9, (30, 40)).astype(np.int32)
    transform = Affine(0.001, 0, 179.98, 0, -0.001, -16.8)
    path = write(tmp_path / "a.tif", values, "EPSG:4326", transform)
    cells, squares = read(path)[0], read(path, cell=1000)[0]
    rows = [dict(zip(cells, it, strict=True)) for it in zip(*cells.values(), strict=True)]
    found, _ = read(rows, cell=1000)
    expected, gathered = (
        np.array(sorted(zip(*(it[name] for name in ("count", "lat", "lon")), strict=True)))
        for it in (squares, found)
    )
    assert gathered == pytest.approx(expected, abs=1e-9)


def test_a_square_takes_the_id_of_its_largest_point_and_other_rows_stay():
    rows = [
        {"id": "a", "x": 100, "y": 100, "count": 1, "node": "n"},
        {"id": "b", "x": 500, "y": 900, "count": 3},
        {"id": "c", "x": 1500, "y": 100},
        {"id": "d", "node": "n", "count": 7},
        {"id": "e", "x": 5000, "y": 100, "count": 0},
        {"id": "total", "count": 11},
    ]
    found, warnings = read(rows, crs="planar", cell=1000)
    assert found == {
        "id": ["b", "c", "d"],
        "node": [None, None, "n"],
        "x": [400, 1500, None],
        "y": [700, 100, None],
        "count": [4, 1, 7],
    }
    assert "gathered 3 points in 2 squares of 1,000 m" in warnings[-1]


ROADS = {
    "nodes": [{"id": at, "x": 500_000 + 1000 * at, "y": 9_899_700} for at in range(4)],
    "roads": [{"from": at, "to": at + 1} for at in range(3)],
    "crs": UTM,
}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"points": [{"x": 1, "y": 1, "depart": "07:00"}]}, "cannot gather column 'depart'"),
        ({"points": [{"node": 1}]}, "cell needs positions"),
        ({"points": [{"node": 1}], "cell": 0}, "cell"),
        ({"trips": [{"from": 0, "to": 1}]}, "there are no points"),
        ({"points": [{"node": 1}], "sites": "a.tif"}, "can only be the points"),
        ({"points": ["a.tif", "b.csv"]}, "files of one kind"),
    ],
)
def test_what_cannot_be_gathered_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        Instance(**ROADS | {"cell": 1000} | given)


def test_an_import_and_an_instance_file_take_a_raster_and_cell(tmp_path):
    path = write(tmp_path / "people.tif", np.ones((6, 30), np.int32))
    table = [{"x": 500_050 + 100 * at, "y": 9_899_700, "count": 6} for at in range(30)]
    for points in (path, table):
        city = mo.import_city(**ROADS, points=points, cell=1000)
        assert city.instance().data.customers.counts.tolist() == [60, 60, 60]
        assert "squares of 1,000 m" in city.header["description"]
    file = tmp_path / "instance.json"
    for cell, squares in ((1000, 3), (2000, 2)):
        file.write_text(json.dumps(ROADS | {"format": 1, "points": path.name, "cell": cell}))
        counts = mo.load(file).data.customers.counts
        assert (len(counts), counts.sum()) == (squares, 180)
        mo.prepare(file)
    # GDAL keeps what is said of a raster afterwards in a file beside it.
    (tmp_path / "people.tif.aux.xml").write_text(
        '<PAMDataset><PAMRasterBand band="1"><Scale>2</Scale></PAMRasterBand></PAMDataset>'
    )
    assert mo.load(file).data.customers.counts.sum() == 360


@pytest.mark.parametrize("corner", [(179.98, -16.8), (15.6, 78.2)])
def test_the_command_solves_a_raster_in_straight_lines(corner, tmp_path, capsys):
    values = np.random.default_rng(1).integers(0, 9, (20, 40)).astype(np.int32)
    transform = Affine(0.001, 0, corner[0], 0, -0.001, corner[1])
    path = write(tmp_path / "people.tif", values, "EPSG:4326", transform)
    asked = ["solve", str(path), "--cell", "1000", "--goal", "median", "-k", "2", "--json"]
    assert main(asked) == 0
    lon, lat, count = np.transpose([*reference(values, "EPSG:4326", transform, 1000, None)])
    travel = [
        EARTH.inv(*np.broadcast_arrays(lon, lat, *it))[2] for it in zip(lon, lat, strict=True)
    ]
    best = min(count @ np.minimum(one, other) for one in travel for other in travel)
    assert json.loads(capsys.readouterr().out)["objective"] == pytest.approx(best, rel=0.006)


def test_points_that_are_the_candidates_lose_no_limits_to_cell(tmp_path):
    path = tmp_path / "villages.csv"
    path.write_text(
        "name,lon,lat,population,existing\nAsh,33.001,1.001,10,yes\nElm,33.002,1.001,30,no\n"
        "Oak,33.2,1.1,5,no\n"
    )
    with pytest.raises(InputError, match=r"cannot gather column 'existing'.*points:existing="):
        mo.load(path, cell=5000)
    data = mo.load(path, cell=5000, columns={"points": {"existing": ""}}).data
    assert data.sites.ids.tolist() == data.customers.ids.tolist() == ["Elm", "Oak"]
    assert data.customers.counts.tolist() == [40, 5]
