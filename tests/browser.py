"""A page in a real browser. Use it with `from tests.browser import page`."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

PHONE = {"width": 360, "height": 740}
DESKTOP = {"width": 1280, "height": 800}


def find_chromium():
    for name in ("chromium", "chromium-browser", "google-chrome"):
        if path := shutil.which(name):
            return path
    reason = "This test needs Chromium on PATH."
    # In CI a skip would pass unseen.
    return pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)


@pytest.fixture
def page():
    """A fresh desktop-sized page. An uncaught JavaScript error in it fails the test."""
    chromium = find_chromium()
    # Not shared between tests: Playwright's running event loop would break asyncio.run elsewhere.
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium) as browser,
    ):
        tab = browser.new_page(viewport=DESKTOP)
        errors = []
        tab.on("pageerror", lambda error: errors.append(error))
        yield tab
    assert not errors
