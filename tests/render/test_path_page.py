"""The page of a path. In Chromium, what it shows is compared with `path.at(C)`."""

import csv
import re
from dataclasses import replace

import numpy as np
import pytest

import dualgap as dg
from dualgap.cli import main
from dualgap.core.knots import Knots
from dualgap.render.page import frames, slider
from dualgap.render.page.figures import Picture
from tests.render.chromium import CLASSES, COLUMNS, needs_chromium, tab
from tests.render.paths import PLANE, PROBLEMS, SIDE, with_a_hole

CELLS = "id => [...document.querySelector(id).rows].map(row => [...row.cells].map(cell => cell.textContent))"


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a page without its slow picture of the curves, which has tests of its own."""

    def written(path):
        file = tmp_path / f"{len(list(tmp_path.iterdir()))}.html"
        with monkeypatch.context() as patch:
            patch.setattr(slider, "path_picture", lambda path: Picture("It", "left out"))
            dg.write_page(path, file)
        return file

    return written


@needs_chromium
@pytest.mark.slow
def test_the_slider_in_a_browser(write, tmp_path, monkeypatch):
    with tab() as (page, events):
        check_the_command_with_awkward_names(page, tmp_path)
        for problem in PROBLEMS.values():
            page.goto(write(path := dg.path(problem, C=(0.01, 100))).as_uri())
            for step in (0, 480, 733):
                page.locator("#slider").fill(str(step))
                check_against(page, path.at(min(100, 0.01 * 10 ** (step / 250))))
        check_a_range_of_b_and_the_keyboard(page, write)
        check_an_unproved_stretch(page, write)
        check_a_long_path(page, write, monkeypatch)
    assert [event for event in events if not event.startswith(("data:", tmp_path.as_uri()))] == []


def numbers(text):
    return [float(word) for word in re.findall(r"-?\d[\d.]*(?:e[-+]?\d+)?", text)]


def type_C(page, C):
    page.locator("#typed").fill(str(C))
    page.locator("#typed").press("Enter")


def shown_C(page):
    return float(page.locator("#typed").input_value())


def check_against(page, report):
    problem, near = report.problem, {"rel": 1e-5, "abs": 1e-9}
    assert shown_C(page) == pytest.approx(problem.C, rel=1e-8)
    assert float(page.text_content("#objective")) == pytest.approx(report.primal, rel=1e-8)
    assert float(page.text_content("#norm")) == pytest.approx(report.w_norm, **near)
    b, *ends = numbers(page.text_content("#intercept"))
    assert [b, *(ends or [b, b])] == pytest.approx([report.b, *report.b_range], **near)

    header, *body = page.evaluate(CELLS, "#solution .sortable")
    table = dict(zip(header, np.array(body).T, strict=True))
    rows, is_regression = table["sample"].astype(int), problem.model.task == "regression"
    multiplier = ("β", report.beta) if is_regression else ("α", report.alpha)
    for name, wanted in (multiplier, ("score f", report.scores), ("ξ", report.slack)):
        assert table[name].astype(float) == pytest.approx(wanted[rows], **near)
    assert [role.replace("non-SV", "non_sv") for role in table["role"]] == report.roles[rows].tolist()
    counts = [np.sum(report.roles[problem.weights > 0] == role) for role in report.support]
    assert [int(row[1]) for row in page.evaluate(CELLS, "#roles")[1:]] == counts
    assert max(float(row[1]) for row in page.evaluate(CELLS, "#kkt")[1:]) < 1e-9
    for role in report.support:
        marks = "".join(part.get_attribute("d") for part in page.locator(f"#fit .{role}").all())
        assert marks.count("M") == np.sum(report.roles[rows] == role)
    if problem.n_features == 2 - is_regression:
        check_the_lines(page, report, rows)


def pixels(page, selector):
    outline = "".join(part.get_attribute("d") for part in page.locator(f"#fit {selector}").all())
    return np.array(re.findall(r"[ML](-?[\d.]+) (-?[\d.]+)", outline), dtype=float).reshape(-1, 2)


def check_the_lines(page, report, rows):
    """The outermost samples' marks give the scale, and each line must lie where the report puts it."""
    problem, marks = report.problem, pixels(page, ":is(.plus, .minus)") * [1, -1]
    points = np.column_stack([problem.X, problem.y])[rows, :2]
    boundary, margin = (
        points.min(0) + (pixels(page, name) * [1, -1] - marks.min(0)) * np.ptp(points, 0) / np.ptp(marks, 0)
        for name in (".boundary", ".margin")
    )
    for line, level in ((boundary, 0), (margin, problem.epsilon or 1)):
        if problem.model.task == "regression":
            assert np.abs(line[:, 1] - report.decision_function(line[:, :1])) == pytest.approx(
                level, abs=0.02
            )
        elif len(line):
            assert np.abs(report.decision_function(line)) == pytest.approx(level, abs=0.05)
        else:
            assert not report.scores.min() + 0.1 < level < report.scores.max() - 0.1


def check_the_command_with_awkward_names(page, folder):
    with open(folder / "data.csv", "w", newline="") as file:
        rows = [[*x, CLASSES[side == "yes"]] for x, side in zip(PLANE, SIDE.tolist(), strict=True)]
        csv.writer(file).writerows([[*COLUMNS, "<b>kind</b>"], *rows])
    assert main(["path", str(folder / "data.csv"), "--html", str(folder / "page.html")]) == 0
    page.goto((folder / "page.html").as_uri())
    assert page.locator(".sortable th").all_text_contents()[-2:] == COLUMNS
    assert COLUMNS[0] in page.text_content("#fit") and CLASSES[0] in page.text_content("figcaption")
    assert page.evaluate("window.ran") is None and page.locator("img, script").count() == 3
    page.get_by_role("button", name="score f").click()  # each row must keep its own numbers after a sort
    type_C(page, 3.3)
    check_against(page, dg.solve(dg.soft_svm(PLANE, SIDE, C=3.3)))
    assert page.locator("[aria-sort]").count() == 0
    for width in (1280, 375, 320):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.locator("#kkt").scroll_into_view_if_needed()
        assert 0 <= page.locator("#slider").bounding_box()["y"] < 800


def check_a_range_of_b_and_the_keyboard(page, write):
    path = dg.path(dg.soft_svm([[0], [3], [4], [6], [7], [11]], [-1, -1, 1, -1, 1, 1]), C=(0.001, 10))
    page.goto(write(path).as_uri())
    type_C(page, 0.01)  # every α is C, so w = 0.13, and −1 ≤ b ≤ 1 − 11w
    assert page.text_content("#intercept") == "-0.715 (the middle of -1 to -0.43)"
    check_against(page, path.at(0.01))
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    check_against(page, path.at(0.01 * 10**0.004))
    for key in ("Home", "Tab", "Tab"):
        page.keyboard.press(key)
    for C in path.breakpoints:
        page.keyboard.press("Enter")
        assert shown_C(page) == pytest.approx(C)
    page.get_by_role("button", name="previous breakpoint").press("Space")
    assert shown_C(page) == pytest.approx(path.breakpoints[-2])
    type_C(page, 1e9)
    check_against(page, path.at(10))

    (piece, *_) = path._pieces  # α = C on two rows alone: the table must show that this is no optimum
    knots = Knots.of(path.problem, piece.C[:2], piece.C[:2, None] * [-1, 0, 0, 0, 0, 1])
    wrong = replace(piece, knots=knots, sides=np.zeros((1, 0), int))
    page.goto(write(replace(path, _pieces=(wrong,))).as_uri())
    type_C(page, 0.001)
    assert float(page.evaluate(CELLS, "#kkt")[1][1]) > 1e-4


def check_an_unproved_stretch(page, write):
    page.goto(write(path := with_a_hole(PROBLEMS["soft-svm"])).as_uri())
    assert "Not proved, and not drawn: C from 0.5 to 2." in page.inner_text("main")
    type_C(page, 1)
    assert page.locator("#solution").is_hidden() and "Nothing is proved" in page.text_content("#standing")
    for C in (0.5, 2.5):
        type_C(page, C)
        check_against(page, path.at(C))
        assert page.locator("#fit").is_visible() and not page.text_content("#standing")


def check_a_long_path(page, write, monkeypatch):
    monkeypatch.setattr(frames, "MAX_ROWS", 10)
    page.goto(write(path := dg.path(PROBLEMS["soft-svm"], C=(0.01, 100))).as_uri())
    assert "10 of the 24 samples" in page.inner_text("main") and "stops at 201" in page.inner_text("main")
    type_C(page, 10.1)
    check_against(page, path.at(10))
    page.locator("#slider").press("ArrowRight")
    check_against(page, path.at(10**1.02))


def test_the_frames_of_a_long_path_keep_to_their_limit(write, monkeypatch):
    path = dg.path(PROBLEMS["soft-svm"], C=(0.01, 100))
    assert "holds all" in write(path).read_text("utf-8")
    monkeypatch.setattr(frames, "MAX_BYTES", 75_000)
    text = write(path).read_text("utf-8")
    assert "stops at 10 values" in text and 90_000 < len(re.search('json">(.*)</script>', text)[1]) < 104_000


@pytest.mark.parametrize("kernel", ["precomputed", lambda A, B: A @ B.T])
def test_a_supplied_kernel_gives_the_linear_kernels_scores(kernel):
    supplied = dg.soft_svm(PLANE @ PLANE.T if kernel == "precomputed" else PLANE, SIDE, kernel=kernel)
    beta = dg.solve(linear := dg.soft_svm(PLANE, SIDE)).beta[None]
    assert frames._values(supplied, beta, None) == pytest.approx(frames._values(linear, beta, None))
    view = frames.frames_of(dg.path(supplied, C=(1, 2)), None).view
    assert view == ("side" if kernel == "precomputed" else "plane")


def test_both_sides_of_a_jump_in_beta_are_kept():
    """Of two equal rows, the first carries α = 1/2 up to C = 2, and the second from there on."""
    path = dg.path(dg.soft_svm([[1], [1], [-1]], [1, 1, -1]), C=(1, 2))
    signs = np.zeros(3, np.int8)
    pieces = [
        replace(path._pieces[0], knots=Knots(np.array(C), signs, np.arange(3), np.array([beta] * 2)))
        for C, beta in (([1.0, 2], [0.5, 0, -0.5]), ([2.0, 3], [0, 0.5, -0.5]))
    ]
    knots = frames._every_knot(replace(path, high=3.0, _pieces=pieces), 9)
    assert knots.tolist() == [1, np.nextafter(2, 0), 2, 3]


def test_names_of_the_wrong_length_are_refused(tmp_path):
    with pytest.raises(dg.InputError, match="feature_names has 1 entries, but the problem needs 2"):
        dg.write_page(dg.path(PROBLEMS["soft-svm"], C=(1, 2)), tmp_path / "a.html", feature_names=["x"])
