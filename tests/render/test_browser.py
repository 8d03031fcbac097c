"""The page in Chromium."""

import csv

import numpy as np
import pytest

from dualgap.cli import main
from tests.render.chromium import CLASSES, COLUMNS, needs_chromium, tab

pytestmark = needs_chromium


@pytest.fixture(scope="module")
def visit(tmp_path_factory):
    """The open page, and each request and console message that it caused."""
    folder, random = tmp_path_factory.mktemp("page"), np.random.default_rng(0)
    with open(folder / "data.csv", "w", newline="") as file:
        rows = [[*(random.normal(size=2) * [1, 12] + n % 2), CLASSES[n % 2]] for n in range(30)]
        csv.writer(file).writerows([[*COLUMNS, "<b>kind</b>"], *rows])
    assert main(["verify", str(folder / "data.csv"), "--html", str(folder / "page.html")]) == 0
    with tab() as (page, events):
        page.goto((folder / "page.html").as_uri())
        yield page, events


# One test, so that a parallel run starts one browser.
@pytest.mark.slow
def test_the_page_works_in_a_browser(visit):
    page, events = visit
    check_that_names_stay_text(page)
    check_sorting(page)
    check_typesetting(page)
    for width in (1280, 375, 320):
        check_layout(page, width)
    assert [event for event in events if not event.startswith("data:")] == [page.url]


def column(page, place):
    return page.locator(f".sortable td:nth-child({place + 1})").all_text_contents()


def check_that_names_stay_text(page):
    headings = page.locator(".sortable th").all_text_contents()
    assert headings[-2:] == COLUMNS and headings[2] == "<b>kind</b>"
    assert set(column(page, 2)) == set(CLASSES)
    assert page.evaluate("window.ran") is None
    assert page.locator("script").count() == 1 and page.locator("svg, img:not(figure > img)").count() == 0


def check_sorting(page):
    headings = page.locator(".sortable th")
    before = {tuple(row) for row in zip(column(page, 0), column(page, 3), strict=True)}
    for order in ("ascending", "descending"):
        page.get_by_role("button", name="score f").click()
        scores = [float(text) for text in column(page, 3)]
        assert scores == sorted(scores, reverse=order == "descending") and min(scores) < 0
        assert headings.nth(3).get_attribute("aria-sort") == order
    assert set(zip(column(page, 0), column(page, 3), strict=True)) == before
    page.get_by_role("button", name="<b>kind</b>").press("Enter")
    assert len(set(column(page, 2)[:15])) == 1 and headings.nth(3).get_attribute("aria-sort") is None
    page.get_by_role("button", name="sample").click()
    assert column(page, 0) == [str(n) for n in range(30)]


def check_typesetting(page):
    above, below = (page.locator("mfrac > *").nth(place).bounding_box() for place in (0, 1))
    assert above["y"] + above["height"] <= below["y"]
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4


def check_layout(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.evaluate("scrollTo(0, 0)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    verdict = page.locator("h1")
    assert verdict.text_content().startswith("optimal") and 0 < verdict.bounding_box()["y"] < 100
    primal, dual = (side.bounding_box() for side in page.locator(".side").all())
    assert (primal["y"] == dual["y"]) == (width > 1000)
