"""The report in headless Chromium, where a console error or a request fails the test."""

from contextlib import ExitStack

import pytest


@pytest.fixture(scope="module")
def browser():
    from tests.results.pages import CHROMIUM, sync_api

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
    path = tmp_path / "report.html"

    def open_report(result, width=1300, personal=False, touch=False):
        result.write(path, personal=personal)
        page = browser.new_page(viewport={"width": width, "height": 900}, has_touch=touch)
        pages.callback(page.close)
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda asked: asked.url != path.as_uri() and faults.append(asked.url))
        page.set_default_timeout(15_000)
        page.goto(path.as_uri())
        page.locator("body[data-drawn]").wait_for()
        return page

    with ExitStack() as pages:
        yield open_report
