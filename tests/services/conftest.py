"""A browser for the tests that make a report."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

FIND_FAULTS = (Path(__file__).parent / "layout_faults.js").read_text()
WIDTHS = {"desktop": 1280, "tablet": 800, "phone": 360}


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "Chromium is not on PATH: install it, for example with `apt-get install chromium`"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    with browser.new_context(offline=True) as context:
        yield context.new_page()


@pytest.fixture
def layout_faults(page):
    """What a reader could not read in a report: at each width with all unfolded, and in each chart's own file."""

    def faults(report):
        found = []
        page.goto(report.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
        for device, width in WIDTHS.items():
            page.set_viewport_size({"width": width, "height": 900})
            assert page.locator("figure svg:visible").count() == page.locator("figure").count() > 0
            found += [f"{device}: {fault}" for fault in page.evaluate(FIND_FAULTS)]
        for chart in report.parent.glob("charts/*.svg"):
            page.goto(chart.as_uri())
            assert page.evaluate("document.documentElement.tagName") == "svg", chart.name
            found += [f"{chart.name}: {fault}" for fault in page.evaluate(FIND_FAULTS)]
        return found

    return faults
