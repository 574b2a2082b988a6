"""Reading a report in a browser. Importing this skips the tests where playwright is missing."""

import shutil

import pytest

sync_api = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
needs_chromium = pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH")

COLOUR_AT = """(canvas, [x, y]) => {
    const [r, g, b] = canvas.getContext("2d").getImageData(x, y, 1, 1).data;
    return "#" + (r << 16 | g << 8 | b).toString(16).padStart(6, "0");
}"""


def texts(page, selector):
    return page.locator(selector).all_text_contents()
