"""The report in headless browsers. In Chromium, a console error or a request fails the test."""

import csv
import io
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from decimal import Decimal
from importlib.resources import files
from itertools import combinations

import numpy as np
import pytest

import mitlp_opt as mo
from mitlp_opt.results.layers import TRIP_COLOURS
from mitlp_opt.results.report import payload
from tests.results.pages import COLOUR_AT, needs_chromium, sync_api, texts
from tests.results.towns import HOSTILE, fig1_with, high_street, hostile_result, values, with_bays

FIREFOX = next(filter(None, map(shutil.which, ("firefox-esr", "firefox"))), None)
pytestmark = needs_chromium

# A selected site's disc is the only patch of ink on a map that is ten pixels wide and ten high.
SHOWS_SELECTED_MARK = """(canvas) => {
    const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const isInk = (i) => data[4 * i] === 0x1c && data[4 * i + 1] === 0x27;
    const steps = [...Array(10).keys()];
    for (let i = 0; i < data.length / 4; i++) {
        if (isInk(i) && steps.every((n) => isInk(i + n) && isInk(i + n * width))) return true;
    }
    return false;
}"""
# The box of each text that the map writes from now on. A site's rank lies inside its disc.
WATCH_TEXTS = """() => {
    const context = document.querySelector("#map").getContext("2d");
    window.boxes = {};
    context.fillText = (text, x, y) => {
        const { actualBoundingBoxLeft: left, actualBoundingBoxRight: right } =
            context.measureText(text);
        window.boxes[text] = [x - left, y - 6, x + right, y + 6];
    };
}"""
SELECT_A_SITE = """(async () => {
    while (!("drawn" in document.body.dataset)) await new Promise((done) => setTimeout(done, 20));
    document.querySelector("#sites tbody tr").click();
    const name = document.querySelector("#selection h3").textContent;
    const charts = document.querySelectorAll(".charts svg").length;
    return `${name}, ${document.querySelector("#map").dataset.scaleBar}, ${charts} charts`;
})()"""


def pixel_of(page, x, y):
    """Where a point of Figure 1 is at first: its 3,000 m fill the width, less margins of 4%."""
    box = page.locator("#map").bounding_box()
    scale = box["width"] / 3240
    return {"x": box["width"] / 2 + (x - 1500) * scale, "y": box["height"] / 2 - (y - 750) * scale}


def colour_at(page, x, y):
    return page.locator("#map").evaluate(COLOUR_AT, list(pixel_of(page, x, y).values()))


def is_grey(colour):
    """A plain road, which need not fill its pixel, and is well darker than the ground."""
    parts = bytes.fromhex(colour[1:])
    return max(parts) - min(parts) < 12 and max(parts) < 0xC8


def test_selecting_a_site_on_the_map_shows_its_trips_facts_and_day(opened, fig1):
    page = opened(mo.solve(fig1), personal=True)
    assert texts(page, "#verdict h2") == ["Proved optimal"]
    assert "6, at 07:00" in page.inner_text("#all-day h3")
    page.click("#map", position=pixel_of(page, 2000, 500))
    assert texts(page, "#selection h3") == ["Site l4"] and texts(page, ".selected button") == ["l4"]
    assert texts(page, "#selection dd")[:2] == ["3 of 3, full", "2"]
    assert texts(page, "#customers td:first-child") == ["u5", "u2", "u6"]
    assert "Most at once: 3" in page.inner_text("#site-day h3")
    # u2 goes east from l4. The road west of l2 carries only customers of l2.
    assert colour_at(page, 2750, 500) in TRIP_COLOURS
    assert is_grey(colour_at(page, 750, 500))
    page.keyboard.press("Escape")
    assert not page.is_visible("#customers") and colour_at(page, 2750, 500) not in TRIP_COLOURS


def test_the_table_sorts_and_keys_alone_select(opened, fig1):
    page = opened(mo.solve(fig1, 4))
    by_value = texts(page, "#sites tbody button")
    page.get_by_role("button", name="Site", exact=True).press("Enter")
    assert texts(page, "#sites tbody button") == ["l1", "l2", "l3", "l4"] != by_value
    page.get_by_role("button", name="Value").press("Enter")
    assert texts(page, "#sites tbody button") == by_value
    for key, rank in (("Tab", None), ("Enter", 0), ("ArrowDown", 1)):
        page.keyboard.press(key)
        assert texts(page, ".selected button") == ([] if rank is None else [by_value[rank]])
    page.press("#map", "n")
    assert texts(page, ".selected button") == [by_value[2]]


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
    assert texts(page, ".selected button") == ["l2"]
    page.click("#fit-plan")
    assert canvas.get_attribute("data-scale-bar") == "500 m"


def test_users_words_stay_text_and_fit_a_phone(opened):
    result = hostile_result()
    page = opened(result, width=380, personal=True)
    assert set(texts(page, "#sites tbody button")) == set(HOSTILE)
    assert texts(page, "#warnings details li") == list(result.warnings) != []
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
    assert f"Points on the roads{mo.check(city).sizes['nodes']}" in page.text_content("#settings")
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
    page = opened(mo.solve(values(counts=[5, 1], synthetic=True), 2), personal=True)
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
    page = opened(mo.solve(fig1), personal=True)
    page.press("#map", "n")
    assert "the map has 1 of its 3 trips" in page.inner_text("#selection")


def grid_plan(sites=60, xy=None, name=None, **columns):
    """Site i serves customer i alone, and is worth less than the one before."""
    values = np.where(np.eye(sites), 1022.83 - np.arange(sites), np.nan)
    xy = xy or [[500 * (i % 8), 500 * (i // 8)] for i in range(sites)]
    result = mo.solve(mo.Instance.from_matrix(values, xy=xy), sites)
    table = {**result._tables["sites"], **{key: np.full(sites, it) for key, it in columns.items()}}
    if name:
        table["name"] = np.array([f"{name} {each}" for each in table["id"]], object)
    return replace(result, _tables={**result._tables, "sites": table})


def test_a_default_report_has_details_but_no_customers(opened, fig1):
    page = opened(mo.solve(fig1))
    page.press("#map", "n")
    assert page.is_visible("#selection dl") and not page.is_visible("#customers")
    assert "This day is withheld" in page.inner_text("#site-day")
    assert not page.locator("#site-day svg").count() and page.locator("#all-day .withheld").count()
    assert not re.search(r"\d\d:\d\d", page.inner_text("#selection"))


def test_every_printed_page_of_the_table_has_its_headings_names_and_positions(opened):
    pypdf = pytest.importorskip("pypdf")
    named = grid_plan(90, name="Car park")
    sheets = pypdf.PdfReader(io.BytesIO(opened(named).pdf(format="A4"))).pages
    tables = [text for sheet in sheets if "Car park" in (text := sheet.extract_text())]
    assert len(tables) >= 3 and all(re.search(r"Served\s+Capacity", text) for text in tables)
    assert re.search(r"Car park 90\s+90\s+500, 5500", tables[-1])


def test_the_keys_zoom_on_the_selected_site_and_clear_keeps_the_focus(opened):
    page = opened(grid_plan())
    page.click("#sites tbody tr")  # it lies in a corner
    before = page.locator("#map").get_attribute("data-scale-bar")
    for _ in range(5):
        page.press("#map", "+")
    sync_api.expect(page.locator("#map")).not_to_have_attribute("data-scale-bar", before)
    assert page.locator("#map").evaluate(SHOWS_SELECTED_MARK)
    page.get_by_role("button", name="Clear").press("Enter")
    assert not texts(page, ".selected") and texts(page, "#sites :focus") == ["1"]


def test_sorting_shows_the_top_rows(opened):
    page = opened(grid_plan())
    page.click("#sites tbody tr:last-child")
    holder = page.locator("#site-card .scroll")
    assert holder.evaluate("it => it.scrollTop") > 0
    page.get_by_role("button", name="Value").click()
    assert holder.evaluate("it => it.scrollTop") == 0


def test_on_a_phone_a_zoom_brings_the_map_into_view(opened, fig1):
    page = opened(mo.solve(fig1, 4), width=380)
    page.set_viewport_size({"width": 380, "height": 600})
    page.click("#sites tbody tr")
    for name in ("Zoom to its trips", "Zoom to the site"):
        page.get_by_role("button", name=name).evaluate("it => it.scrollIntoView()")
        sync_api.expect(page.locator("#map")).not_to_be_in_viewport()
        page.get_by_role("button", name=name).click()
        sync_api.expect(page.locator("#map")).to_be_in_viewport(ratio=0.95)


def test_a_site_in_a_cluster_can_be_reached(opened):
    page = opened(grid_plan(5, xy=[[0, 0], [4, 0], [4, 0], [-3000, 0], [3000, 0]]))
    canvas = page.locator("#map")
    for _ in range(2):  # the cluster lies in the middle
        assert not texts(page, ".selected")
        canvas.click()
    page.click("#fit-plan")
    page.click("#sites tbody tr:nth-child(2)")
    page.get_by_role("button", name="Zoom to the site").click()
    assert canvas.get_attribute("data-scale-bar") == "10 m"
    for turn in ("3", "2"):  # no zoom can part these two
        canvas.click()
        assert texts(page, ".selected button") == [turn]


def test_a_sites_name_runs_under_no_other_site_or_name(opened):
    xy = [[0, 0], [450, 100], [900, 100], [-3000, 0], [3000, 0]]
    page = opened(grid_plan(5, xy=xy, name="Underground car park"))
    page.evaluate(WATCH_TEXTS)
    page.click("#fit-plan")
    boxes = page.evaluate("window.boxes")
    assert sum(text.startswith("Underground") for text in boxes) == 5
    for a, b in combinations(boxes.values(), 2):
        assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]


def test_the_roads_legend_counts_only_the_share_that_is_demand(opened):
    trips = [{"customer": "group", "from": "a1", "to": "g3", "depart": "08:00"}]
    customers = [{"id": "group", "count": 1000}]
    city = fig1_with(trips=trips, customers=customers, friends=None, checkins=None, query=None)
    result = mo.solve(city, 1, goal="coverage", within=5000, share=0.03)
    assert (result.customers, result.served) == (30, 4)  # the site is full
    page = opened(result)
    assert page.text_content("#legend div").endswith("along the road:30")
    page.press("#map", "n")
    assert re.search(r"trips:4(?![\d,])", page.text_content("#legend"))


def test_no_figure_is_cut_off_at_any_width(opened):
    name = "Kauppakeskuksen_maanalainen_pysäköintihalli"
    page = opened(grid_plan(3, name=name, cost=123456789.25, capacity=10**12))
    for width in (1300, 1024, 700, 320):
        page.set_viewport_size({"width": width, "height": 900})
        page.evaluate("new Promise((done) => requestAnimationFrame(done))")
        holder = page.locator("#site-card .scroll")
        assert holder.evaluate("it => it.scrollWidth <= it.clientWidth"), width
        assert page.evaluate("document.documentElement.scrollWidth") == width


def test_the_table_downloads_with_its_names_as_text(opened):
    page = opened(hostile_result())
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    rows = list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig"))))
    assert re.fullmatch(r"[\w-]+-paper-4-new-sites\.csv", download.value.suggested_filename)
    assert {row["id"] for row in rows} == {*HOSTILE[:3], "'=1+1"}
    assert rows[0]["rank"] == "1" and {"served (people)", "peak", "x", "y"} < set(rows[0])


def test_the_score_adds_up_as_it_is_written(opened):
    rivals = [{"x": 1010, "y": 510, "category": "LFR"}]
    result = mo.score(
        fig1_with(facilities=rivals, model={"popularity_weights": [0.7, 0.3]}),
        ["l2", "l4"],
        category="LFR",
    )
    page = opened(result)
    *terms, total = map(Decimal, texts(page, "#score td"))
    assert len(terms) == 3 and sum(terms) == total == round(Decimal(result.objective), 2)
    served, each = re.search(r"(\d+) . ([\d.]+)", page.inner_text("#score table")).groups()
    assert round(int(served) * Decimal(each), 2) == terms[1]


def test_the_first_screen_gives_the_gain_the_unserved_and_the_proof(opened):
    page = opened(mo.solve(high_street(), 2))
    assert page.inner_text("#lead") == "This plan gains 30 people within 400 metres."
    assert page.inner_text("#change dd").startswith("40 \N{RIGHTWARDS ARROW} 70")
    assert page.inner_text("#unserved dd") == "7\nout of reach"
    assert texts(page, ".caution") == ["Site 2 (Depot) serves nobody."]
    for part in ("#lead", "#unserved", "#verdict"):
        sync_api.expect(page.locator(part)).to_be_in_viewport(ratio=1)
    assert texts(page, ".flag") == ["serves nobody", "existing"]
    assert page.locator("#map").get_attribute("data-streets") == "High <b>Street"
    assert not page.locator("#score, .charts").count()

    box = page.locator("#map").bounding_box()
    west, east = ({"x": box["width"] * x / 3240, "y": box["height"] / 2} for x in (120, 3120))
    page.hover("#map", position=east)
    assert page.inner_text("#tip") == "7\nNot served"
    page.click("#map", position=west)
    assert texts(page, "#selection h3") == ["Site clinic"]
    assert texts(page, "#selection dd")[0] == "40" and "Town" in texts(page, "#selection dd")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    rows = list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig"))))
    assert [(it["name"], it["postcode"], it["operator"], it["existing"]) for it in rows] == [
        ("'=Old school", "007", "", "no"),
        ("Depot", "", "", "no"),
        ("", "", "Town", "yes"),
    ]


def test_bays_show_both_figures_the_hours_and_each_sites_limit_on_a_phone(opened):
    page = opened(mo.solve(with_bays()), width=380)
    figures = dict(zip(texts(page, ".figures dt"), texts(page, ".figures dd"), strict=True))
    assert figures["People served, at best"].startswith("20 \N{RIGHTWARDS ARROW} 40")
    assert figures["First come, first served"] == (
        "20 \N{RIGHTWARDS ARROW} 40today \N{RIGHTWARDS ARROW} plan, of 77 (51.9%)"
    )
    assert figures["Not served, at best"] == "3730 find no free bay, 7 out of reach"
    assert texts(page, ".away") == ["08:00\N{EN DASH}09:00: 20", "09:00\N{EN DASH}10:00: 10"]
    assert texts(page, "#sites tbody tr:first-child td")[1:6] == [
        "20",
        "\N{EN DASH}",
        "20",
        "10",
        "20",
    ]
    page.press("#map", "n")
    assert texts(page, ".limit-text") == ["Limit: 40 bays", "Limit: 20 bays"]
    assert page.evaluate("document.documentElement.scrollWidth") == 380


@pytest.mark.skipif(FIREFOX is None, reason="there is no firefox on PATH")
def test_firefox_draws_the_map(fig1, tmp_path):
    """Playwright cannot drive a stock Firefox, so this speaks WebDriver BiDi to it."""
    connect = pytest.importorskip("websockets.sync.client").connect
    mo.solve(fig1).write(tmp_path / "a.html")
    words = [FIREFOX, "--headless", "--profile", tmp_path, "--remote-debugging-port", "0"]
    environment = os.environ | {"HOME": str(tmp_path)}
    with subprocess.Popen(words, env=environment, stderr=subprocess.PIPE, text=True) as firefox:
        try:
            address = next((line.split()[-1] for line in firefox.stderr if "ws://" in line), None)
            if address is None:
                pytest.skip("this Firefox cannot be driven")
            with connect(f"{address}/session", proxy=None) as socket:

                def call(method, **params):
                    socket.send(json.dumps({"id": 1, "method": method, "params": params}))
                    return json.loads(socket.recv(60))["result"]

                call("session.new", capabilities={})
                tab = {"context": call("browsingContext.create", type="tab")["context"]}
                call(
                    "browsingContext.navigate",
                    **tab,
                    url=(tmp_path / "a.html").as_uri(),
                    wait="complete",
                )
                seen = call(
                    "script.evaluate", expression=SELECT_A_SITE, target=tab, awaitPromise=True
                )
        finally:
            firefox.terminate()
    assert seen["result"]["value"] == "Site l2, 500 m, 2 charts"


def test_packed_numbers_come_back_exactly(browser):
    source = (files("mitlp_opt.results.report") / "assets" / "data.js").read_text()
    page = browser.new_page()
    for numbers in ([], [0, 0], [3, -4, 255, 256, 2**31, 0, 2**52 - 1, 7]):
        call = f"async (packed) => {{ {source}; return [...await unpack(packed)]; }}"
        assert page.evaluate(call, payload.pack(np.array(numbers, np.int64))) == numbers
