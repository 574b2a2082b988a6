"""Writing the outputs, and drawing the report in headless Chromium."""

import shutil
import tempfile
import time
from pathlib import Path

import mitlp_opt as mo
from mitlp_opt.core.jit import watch_compiler

_PAINTED = "() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


def write_and_draw(log, path, **options):
    result = mo.solve(mo.load(path, threads=log.threads), threads=log.threads, **options)
    log.note(sites=len(result.rows("sites")), served=result.served)
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        with watch_compiler(lambda: log.note(compiled=True), lambda: None):
            log.note(html_seconds=_timed(result.write, page))
            log.note(png_seconds=_timed(result.write, page.with_suffix(".png")))
        log.note(megabytes=page.stat().st_size / 1e6)
        _draw(log, page)


def _draw(log, path):
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        raise FileNotFoundError("there is no chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        page = browser.new_page(viewport={"width": 1400, "height": 900})

        def load():
            page.goto(path.as_uri())
            page.locator("body[data-drawn]").wait_for()

        def click(selector):
            page.dispatch_event(selector, "click")
            page.evaluate(_PAINTED)

        log.note(draw_seconds=_timed(load))
        log.note(whole_seconds=_timed(click, "#fit-all"))
        click("#fit-plan")
        log.note(select_seconds=_timed(click, "#sites tbody tr"))


def _timed(action, *arguments) -> float:
    started = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - started
