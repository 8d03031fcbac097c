"""`dualgap path`. On the rows x = ±2, α = min(C, 1/8), and the optimum is 2α − 8α²."""

from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def files(dualgap):
    Path("two.csv").write_text("x,w,kind\n2,2,yes\n-2,2,no\n")
    Path("three.csv").write_text("x,kind\n1,a\n2,b\n3,c\n")


@pytest.mark.parametrize(
    ("words", "ends", "breakpoint"),
    [
        ("--ignore w", [0.01, 100], 1 / 8),
        ("--ignore w --range-C 1/16:2", [1 / 16, 2], 1 / 8),
        ("--ignore w --range-lambda 1/4:8", [1 / 16, 2], 1 / 8),
        ("--weight w", [0.01, 100], 1 / 16),
        ("--ignore w --class-weight yes=4,no=4", [0.01, 100], 1 / 32),
        ("--ignore w --scale", [0.01, 100], 1 / 2),
        ("--ignore w --kernel poly --degree 1 --gamma 2 --coef0 0", [0.01, 100], 1 / 16),
    ],
)
def test_the_flags_move_the_breakpoint(dualgap, words, ends, breakpoint):
    outcome = dualgap(f"path two.csv --json {words}")
    found = outcome.json
    assert (outcome.status, found["verdict"], [found["low"], found["high"]]) == (0, "optimal", ends)
    assert found["breakpoints"] == pytest.approx([breakpoint]) and found["data"]["features"] == ["x"]


@pytest.mark.parametrize(
    "model", ["svr --target w", "quantile --tau 1/4 --target w", "one-class --no-target"]
)
def test_the_other_models(dualgap, model):
    outcome = dualgap(f"path two.csv --ignore kind --model {model} --html a.html")
    assert outcome.status == 0 and outcome.out.startswith("optimal: every C from 0.01 to 100")


@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("a.svg", b"<?xml")])
def test_the_plot_has_the_format_of_its_name(dualgap, name, start):
    assert dualgap(f"path two.csv --plot {name}").status == 0
    assert Path(name).read_bytes().startswith(start)


def test_out_of_time_it_is_undecided_and_still_writes(dualgap):
    outcome = dualgap("path two.csv --max-time 1e-9 --json --plot a.pdf --html a.html")
    assert (outcome.status, outcome.json["stopped_by"]) == (1, "max_time")
    assert outcome.json["unproved"] == [[0.01, 100]] and Path("a.pdf").read_bytes().startswith(b"%PDF")
    assert "<b>undecided: </b>" in Path("a.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("three.csv", "this needs two classes"),
        ("absent.csv --model logistic", "these have one: soft-svm"),
        ("absent.csv --model pla", "these have one: soft-svm"),
        ("two.csv -C 1", "not -C: --range-C LOW:HIGH"),
        ("two.csv --lambda 1", "not --lambda: --range-lambda LOW:HIGH"),
        ("two.csv --range-C 1", "not a range LOW:HIGH"),
        ("two.csv --range-C 2:1", "0 < LOW < HIGH"),
        ("two.csv --range-C -1:1", "0 < LOW < HIGH"),
        ("two.csv --range-C 1:inf", "not a finite number"),
        ("two.csv --range-C 1:1e308", "outside the limit"),
        ("two.csv --range-C 1:2 --range-lambda 1:2", "not allowed with"),
        ("two.csv --plot a.gif", "must end in .png, .svg or .pdf"),
        ("two.csv --plot a.svg --html a.svg", "would overwrite --html"),
        ("two.csv --plot absent/a.png", "absent"),
    ],
)
def test_refusals(dualgap, words, cause):
    outcome = dualgap(f"path {words}")
    assert (outcome.status, outcome.out) == (2, "") and cause in outcome.err
