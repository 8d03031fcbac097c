"""A browser without a network."""

import shutil
from contextlib import contextmanager

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
needs_chromium = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")

QUIET = "gpu quic background-networking component-update sync"
COLUMNS = ["<img src=x onerror=window.ran=1>", "</th><script>window.ran=1</script>{{ 7*7 }}" + "long" * 40]
CLASSES = ['"><svg onload=window.ran=1>', r"$\alpha$ &amp;"]


@contextmanager
def tab():
    """An empty page, and each request and console message that it causes."""
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        flags = [f"--disable-{name}" for name in QUIET.split()]
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=flags)
        page, events = browser.new_page(offline=True), []
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", lambda error: events.append(error.message))
        yield page, events
        browser.close()
