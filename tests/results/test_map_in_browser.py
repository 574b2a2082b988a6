"""Catchments, places and the tables beside them, as a reader meets them in Chromium."""

import csv
import io
import re

import pandas as pd
import pytest

import mitlp_opt as mo
from mitlp_opt.results.catchments import BAND_COLOURS, site_colours
from mitlp_opt.results.layers import COLOURS
from tests.results.pages import COLOUR_AT, needs_chromium, sync_api, texts
from tests.results.towns import EAST, NORTH, UTM, high_street, squares, valley, with_bays

pytestmark = needs_chromium


def on_the_street(page, x, y=0):
    """The pixel of a point: the street's 3,000 m fill the width, less margins of 4%."""
    box = page.locator("#map").bounding_box()
    scale = box["width"] / 3240
    return {"x": (x + 120) * scale, "y": box["height"] / 2 - y * scale}


def nearest_colour(page, pixel, colours):
    """Marks are not quite opaque."""
    seen = bytes.fromhex(page.locator("#map").evaluate(COLOUR_AT, [*pixel.values()])[1:])
    apart = {
        it: sum(abs(a - b) for a, b in zip(seen, bytes.fromhex(it[1:]), strict=True))
        for it in (*colours, COLOURS["ground"])
    }
    return min(apart, key=apart.get)


def rows(page, selector):
    script = "(rows) => rows.map((row) => [...row.cells].map((cell) => cell.innerText.trim()))"
    return page.locator(f"{selector} tbody tr:visible").evaluate_all(script)


def test_people_take_the_colour_of_their_site_or_their_travel_now_and_today(opened):
    result = mo.solve(valley(), 1, goal="median")
    new, old = site_colours(result._summary(), result._scene)
    page = opened(result)
    mill, far_end = (on_the_street(page, x, 25) for x in (500, 3000))
    for view, colours, palette in (
        ("Site with the plan", [old, new], (old, new)),
        ("Site today", [old, old], (old, new)),
        ("Travel with the plan", [BAND_COLOURS[0], BAND_COLOURS[2]], BAND_COLOURS),
        ("Travel today", [BAND_COLOURS[0], BAND_COLOURS[4]], BAND_COLOURS),
    ):
        page.get_by_label(view).check()
        assert [nearest_colour(page, it, palette) for it in (mill, far_end)] == colours, view
    page.hover("#map", position=far_end)
    assert page.inner_text("#tip") == "Far End: 100\nTravel today: over 2,400 metres"
    assert "Travel today, in metres:up to 600" in page.text_content("#legend")
    spread = [[cell.split(" (")[0] for cell in row] for row in rows(page, "#spread")]
    assert [*zip(*spread, strict=True)][1:] == [
        ("460", "0", "300", "20", "100"),
        ("780", "0", "100", "0", "0"),
    ]
    assert [row[2:4] for row in rows(page, "#sites")] == [["420", "\N{EN DASH}"], ["460", "880"]]


def test_places_water_and_roads_are_on_the_map_at_every_scale(opened):
    page = opened(mo.solve(valley(), 1, goal="coverage", within=600))
    assert page.locator("#map").get_attribute("data-places") == "Aixàs; Tarter"
    assert texts(page, "#sites tbody button") == ["High Street, Tarter", "Hospital, Aixàs"]
    lines = COLOURS["river"], COLOURS["road"]
    for zoom in (1, 0.5):
        for y, colour in zip((500, 0), lines, strict=True):
            pixel = on_the_street(page, 1500 + 900 * zoom, y * zoom)
            column = [pixel | {"y": pixel["y"] + it} for it in (-1, 0, 1)]
            assert colour in [nearest_colour(page, it, lines) for it in column], (zoom, y)
        page.click("#zoom-out")
        page.wait_for_timeout(250)


def test_polygons_are_filled_and_can_be_read(opened):
    sites = [{"id": "s", "x": EAST + 100, "y": NORTH - 100}]
    city = mo.Instance(points=squares([60, 70, 80]), sites=sites, crs=UTM)
    result = mo.solve(city, 1, goal="coverage", within=700)
    page = opened(result)
    palette = [*site_colours(result._summary(), result._scene), COLOURS["unserved"]]
    box = page.locator("#map").bounding_box()
    middle, east = ({"x": box["width"] * it, "y": box["height"] * 0.6} for it in (0.55, 0.9))
    assert [nearest_colour(page, it, palette) for it in (middle, east)] == palette
    page.hover("#map", position=east)
    assert page.inner_text("#tip") == "area 2: 80\nNot served"


def test_the_list_of_places_can_be_searched_and_leads_to_the_map(opened):
    page = opened(mo.solve(valley(), 1, goal="coverage", within=600))
    old, new = "Hospital, Aixàs (A)", "High Street, Tarter (1)"
    assert rows(page, "#named") == [
        ["Aixàs", "400", old, "0", old, "0"],
        ["Tarter", "300", new, "0", "Not served", ""],
        ["Far End", "100", "Not served: out of reach", "", "Not served", ""],
        ["<b>Mill", "60", old, "500", old, "500"],
    ]
    for sought, found in (("AIXAS", ["Aixàs", "<b>Mill"]), ("farm", []), ("not s", ["Far End"])):
        page.fill("#search", sought)
        assert texts(page, "#named tbody th") == found
    page.click("#named tbody button")
    assert page.inner_text("#tip") == "Far End: 100\nNot served"
    sync_api.expect(page.locator("#tip")).to_be_in_viewport()


def test_a_move_and_the_groups_have_the_results_figures(opened):
    facilities = [{"id": "west", "node": 0}, {"id": "spare", "node": 1}]
    result = mo.solve(valley(facilities=facilities), goal="median", move=1, by="side")
    page = opened(result, width=380)
    assert page.inner_text("#site-card h2") == "1 new, 1 existing and 1 to close"
    assert texts(page, "tr.closed .flag") == ["closes"]
    assert texts(page, "tr.closed td")[1:3] == ["0", str(result.closed.served_before[0])]
    assert "Closes" in (key := page.text_content("#legend")) and "Moves" in key
    expected = [
        f"{row[f'mean_travel{when}']:,.0f} ({row[f'worst_travel{when}']:,.0f})"
        for row in result.rows("groups")
        for when in ("_before", "")
    ]
    assert expected[2:] == ["0 (0)", "65 (500)"]
    assert texts(page, "#groups .gauge") == [*expected[:3], "65.2 (500)"]
    assert page.evaluate("document.documentElement.scrollWidth") == 380


def test_a_market_shows_rivals_and_our_share(opened):
    stores = [{"id": "ours", "node": 0, "own": "yes"}, {"id": "theirs", "node": 4, "brand": "Zed"}]
    result = mo.solve(valley(facilities=stores), 1, goal="market")
    page = opened(result)
    ours, theirs = ([cell.split(" (")[0] for cell in row] for row in rows(page, "#market"))
    assert ours == ["Our sites", f"{result.served_before:.0f}", f"{result.served:.0f}"]
    assert theirs[0] == "Rivals: Zed" and int(theirs[2]) == round(880 - result.served)
    assert texts(page, "tr.rival .flag") == ["rival"] and "Rival" in page.text_content("#legend")
    assert int(rows(page, "#sites")[0][-1]) == round(result.sites.mean_travel[0])
    for view, band in (("Our share today", "0\N{EN DASH}20%"), ("Our share with the plan", "80")):
        page.get_by_label(view).check()
        page.hover("#map", position=on_the_street(page, 1500, 70))
        assert page.inner_text("#tip").startswith(f"Tarter: 300\n{view}: {band}")


def test_idle_bays_do_not_look_spare_and_the_columns_are_explained(opened):
    facilities = [{"id": "clinic", "node": 0}, {"id": "idle", "node": 5, "bays": 900}]
    page = opened(mo.solve(with_bays(facilities=facilities)))
    assert texts(page, ".limit-text") == ["Limit: 40 bays at the sites in use"]
    assert "leaves out 1 site that nobody uses" in page.inner_text("#all-day")
    assert rows(page, "#shortages") == [["clinic (A)", "20", "20"], ["=Old school (1)", "20", "10"]]
    notes = page.inner_text("#column-notes")
    assert "rank, by the people that it serves" in notes and "fewer than first come" in notes


def many_facilities():
    """Facility i has 45 - i people, i metres away. The last ten have nobody."""
    places = pd.DataFrame({"id": [f"old {it}" for it in range(50)], "x": range(0, 50_000, 1000)})
    points = pd.DataFrame(
        {"x": [*(1001 * it for it in range(40)), 70_000], "count": range(45, 4, -1)}
    )
    sites = [{"id": "new", "x": 70_000, "y": 0}]
    city = mo.Instance(points=points.assign(y=0), sites=sites, facilities=places.assign(y=0))
    return mo.solve(city, 1, goal="median")


def test_figures_sort_before_dashes_and_print_follows_the_screen(opened):
    page = opened(many_facilities())
    for first in ("39", "0"):
        page.get_by_role("button", name="Mean travel").click()
        travel = [row[-1] for row in rows(page, "#sites")]
        assert travel[0] == first and travel[41:] == ["\N{EN DASH}"] * 10
    page.get_by_role("button", name="Mean travel").click()
    on_screen = rows(page, "#sites")
    page.emulate_media(media="print")
    assert rows(page, "#sites")[:30] == on_screen[:30] and len(rows(page, "#sites")) == 31
    page.emulate_media(media="screen")
    page.select_option("#only", "new")
    assert texts(page, "#sites tbody tr:visible button") == ["new"]


def test_on_a_phone_a_reading_stays_and_one_finger_scrolls_the_page(opened):
    page = opened(mo.solve(with_bays()), width=380, touch=True)
    page.tap("#map", position=on_the_street(page, 3000))
    assert page.inner_text("#tip") == "7\nNot served" and page.is_visible("#tip")
    page.tap("#all-day svg")
    assert re.match(r"\d\d:00: ", page.text_content("#all-day .reading"))
    page.locator(".away").last.tap()
    assert page.inner_text("#hour-reading") == "09:00\N{EN DASH}10:00: 10"

    screen = page.context.new_cdp_session(page)

    def swipe(*fingers):
        """Each goes from its first height to its second. Returns how far the page scrolled."""
        page.locator("#map").evaluate("it => it.scrollIntoView()")
        before = page.evaluate("scrollY")
        for step in range(6):
            at = [{"x": 150, "y": a + (b - a) * step / 5} for a, b in fingers]
            kind = "touchMove" if step else "touchStart"
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": at})
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        page.wait_for_timeout(200)
        return page.evaluate("scrollY") - before

    scale = page.locator("#map").get_attribute("data-scale-bar")
    assert swipe((180, 40), (220, 360)) == 0
    assert page.locator("#map").get_attribute("data-scale-bar") != scale
    assert swipe((350, 100)) > 100


def test_the_map_says_how_many_unserved_it_hides(opened):
    result = mo.solve(high_street([(3, 30, "09:00"), (5, 3, "09:00"), (6, 7, "10:00")]))
    said = "The map shows 7 of the 10 people who are not served. The other 3 "
    assert opened(result).inner_text("#hidden-unserved").startswith(said)
    assert any(it.get_text().startswith(said) for it in result.to_figure().texts)
    assert not opened(result, personal=True).locator("#hidden-unserved").count()


def test_the_download_is_named_and_ready_for_a_spreadsheet(opened):
    page = opened(mo.solve(valley(name="La Vall d'Òrd"), 1, goal="median"))
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    assert download.value.suggested_filename == "la-vall-d-òrd-median-1-new-site.csv"
    content = download.value.path().read_bytes()
    new, old = csv.DictReader(io.StringIO(content.decode("utf-8-sig")))
    assert content.startswith(b"\xef\xbb\xbf") and old["locality"] == "Aixàs"
    assert (new["served (people)"], new["mean_travel (metres)"]) == ("420", "380.95")
    assert all(new[name] or old[name] for name in new)


@pytest.mark.parametrize("goal", ["paper", "median"])
def test_settings_and_warnings_are_in_a_councillors_words(opened, goal):
    stored = "The data leaves out 79 nodes on islands and one-way dead ends."
    care = {"care": {"stay_mean": 30, "stay_sd": 0}}
    trips = [{"customer": "all", "from": 0, "to": 6, "depart": "08:00", "count": 9}]
    far = [{"id": "Hill clinic", "x": EAST, "y": NORTH + 900}]
    city = valley(
        **({"points": None, "trips": trips} if goal == "paper" else {"facilities": far}),
        categories=care,
        warnings=[stored],
        shared_warnings={stored: stored},
        description="Imported by mitlp-opt. Left out: nodes on islands and one-way dead ends: 79.",
    )
    page = opened(mo.solve(city, 1, goal=goal, category="care", require=[3]))
    words = " ".join(page.inner_text(it) for it in ("#settings", "#warnings", "footer"))
    assert not re.findall(r"_|dpln|\bnodes?\b|islands|\nnone\b", words)
    assert "High Street, Tarter (3)" in words and "79 road points cut off" in words
    assert ("Hill clinic" in words) == (goal == "median")
