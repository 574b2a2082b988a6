"""The report in headless Chromium. Every test fails on a console error or a request."""

import shutil
from importlib.resources import files

import numpy as np
import pytest

import mitlp_opt as mo
from mitlp_opt.results.layers import COLOURS, TRIP_COLOURS
from mitlp_opt.results.report import page as payload
from tests.results.towns import HOSTILE, fig1_with, hostile_result, values

sync_api = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH")

COLOUR_AT = """(canvas, [x, y]) => {
    const [r, g, b] = canvas.getContext("2d").getImageData(x, y, 1, 1).data;
    return "#" + (r << 16 | g << 8 | b).toString(16).padStart(6, "0");
}"""


@pytest.fixture(scope="module")
def browser():
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def faults():
    found = []
    yield found
    assert found == []


@pytest.fixture
def opened(browser, faults, tmp_path):
    path, page = tmp_path / "report.html", browser.new_page()
    page.on("console", lambda line: line.type == "error" and faults.append(line.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda asked: asked.url != path.as_uri() and faults.append(asked.url))

    def open_report(result, width=1300):
        result.write(path)
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(path.as_uri())
        page.locator("body[data-drawn]").wait_for()
        return page

    yield open_report
    page.close()


def pixel_of(page, x, y):
    """Where a point of Figure 1 is at first: its 3,000 m fill the width, less margins of 4%."""
    box = page.locator("#map").bounding_box()
    scale = box["width"] / 3240
    return {"x": box["width"] / 2 + (x - 1500) * scale, "y": box["height"] / 2 - (y - 750) * scale}


def colour_at(page, x, y):
    return page.locator("#map").evaluate(COLOUR_AT, list(pixel_of(page, x, y).values()))


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def test_selecting_a_site_on_the_map_shows_its_trips_facts_and_day(opened, fig1):
    page = opened(mo.solve(fig1))
    assert texts(page, "#verdict h2") == ["Proved optimal"]
    assert "6, at 07:00" in page.inner_text("#all-day h3")
    page.click("#map", position=pixel_of(page, 2000, 500))
    assert texts(page, "#selection h3") == ["Site l4"] and texts(page, ".selected th") == ["l4"]
    assert texts(page, "#selection dd")[:2] == ["3 of 3, full", "2"]
    assert texts(page, "#customers td:first-child") == ["u5", "u2", "u6"]
    assert "Most at once: 3" in page.inner_text("#site-day h3")
    # u2 goes east from l4. The road west of l2 carries only customers of l2.
    assert colour_at(page, 2750, 500) in TRIP_COLOURS
    assert colour_at(page, 750, 500) == COLOURS["road"]
    page.keyboard.press("Escape")
    assert not page.is_visible("#customers") and colour_at(page, 2750, 500) not in TRIP_COLOURS


def test_the_table_sorts_and_keys_alone_select(opened, fig1):
    page = opened(mo.solve(fig1, 4))
    by_value = texts(page, "#sites tbody th")
    page.get_by_role("button", name="Site", exact=True).press("Enter")
    assert texts(page, "#sites tbody th") == ["l1", "l2", "l3", "l4"] != by_value
    page.get_by_role("button", name="Value").press("Enter")
    assert texts(page, "#sites tbody th") == by_value
    for key, rank in (("Tab", None), ("Enter", 0), ("ArrowDown", 1)):
        page.keyboard.press(key)
        assert texts(page, ".selected th") == ([] if rank is None else [by_value[rank]])
    page.press("#map", "n")
    assert texts(page, ".selected th") == [by_value[2]]


def test_the_map_pans_and_zooms_about_the_pointer(opened, fig1):
    page = opened(mo.solve(fig1))
    canvas, site = page.locator("#map"), pixel_of(page, 1000, 500)
    assert canvas.get_attribute("data-scale-bar") == "500 m"
    canvas.hover(position=site)
    page.mouse.wheel(0, -500)
    sync_api.expect(canvas).to_have_attribute("data-scale-bar", "100 m")
    moved = {"x": site["x"] + 90, "y": site["y"] - 70}
    canvas.drag_to(canvas, source_position=site, target_position=moved)
    assert not texts(page, ".selected")
    canvas.click(position=moved)
    assert texts(page, ".selected th") == ["l2"]
    page.click("#fit-plan")
    assert canvas.get_attribute("data-scale-bar") == "500 m"


def test_users_words_stay_text_and_fit_a_phone(opened):
    result = hostile_result()
    page = opened(result, width=380)
    assert set(texts(page, "#sites tbody th")) == set(HOSTILE)
    assert texts(page, "#warnings li") == list(result.warnings) != []
    assert texts(page, "h1 bdi") == texts(page, "#credit") == [" ".join(HOSTILE)]
    page.press("#map", "n")
    assert set() < set(texts(page, "#customers td:first-child")) <= set(HOSTILE)
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    assert page.evaluate("document.documentElement.scrollWidth") == 380


def test_an_openstreetmap_id_stays_on_one_line_and_every_column_fits(opened):
    sites = [{"id": "1234567890", "x": 5, "y": 0}, {"id": "b", "node": "g3"}]
    city = fig1_with(sites=[site | {"cost": 18_000} for site in sites])
    page = opened(mo.solve(city, 2, budget=50_000), width=1280)
    assert page.locator("#site-card .scroll").evaluate("it => it.scrollWidth <= it.clientWidth")
    assert f"Road nodes{mo.check(city).sizes['nodes']}" in page.text_content("#settings")
    heights = {it.bounding_box()["height"] for it in page.locator("#sites tbody th button").all()}
    assert len(heights) == 1


def test_the_policy_blocks_even_what_is_added_later(opened, faults, fig1, tmp_path):
    page = opened(mo.solve(fig1))
    (tmp_path / "other.js").write_text("document.title = 'run'")
    with pytest.raises(sync_api.Error):
        page.add_script_tag(url=(tmp_path / "other.js").as_uri())
    assert page.title() != "run" and any("Content Security Policy" in str(each) for each in faults)
    faults.clear()


def test_results_with_no_map_or_no_plan_still_have_a_report(opened, fig1):
    page = opened(mo.solve(values(counts=[5, 1], synthetic=True), 2))
    page.click("#sites tbody tr")
    assert texts(page, "#customers td") == ["1", "5", "3.00"] and not page.is_visible("#map")
    assert "synthetic" in page.inner_text("h1")
    page = opened(mo.solve(values(xy=[[0, 0], [0, 900]]), 1))
    page.press("#map", "n")
    assert texts(page, "#selection h3") == ["Site 1"] and not page.is_visible("#all-day")
    page = opened(mo.solve(fig1, 1, serve_all=True))
    assert "No plan can meet" in page.inner_text("#verdict") and page.is_visible("#map")


def test_a_site_under_another_is_counted(opened):
    result = mo.solve(mo.Instance.from_matrix(np.eye(3), xy=[[0, 0], [5, 0], [3000, 0]]), 3)
    assert "+1" in [text.get_text() for text in result.to_figure().axes[0].texts]
    page = opened(result)
    assert page.is_visible("#hidden-sites")
    page.press("#map", "n")
    for _ in range(4):
        page.dispatch_event("#zoom-in", "click")
    sync_api.expect(page.locator("#hidden-sites")).to_be_hidden()


def test_a_sample_of_trips_is_called_one(opened, fig1, monkeypatch):
    monkeypatch.setattr(payload, "_MOST_TRIP_ROADS", 2)
    page = opened(mo.solve(fig1))
    page.press("#map", "n")
    assert "the map has 1 of its 3 trips" in page.inner_text("#selection")


def test_packed_numbers_come_back_exactly(browser):
    source = (files("mitlp_opt.results.report") / "assets" / "data.js").read_text()
    page = browser.new_page()
    for numbers in ([], [0, 0], [3, -4, 255, 256, 2**31, 0, 2**52 - 1, 7]):
        call = f"async (packed) => {{ {source}; return [...await unpack(packed)]; }}"
        assert page.evaluate(call, payload.pack(np.array(numbers, np.int64))) == numbers
