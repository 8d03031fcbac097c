"""No value is changed on its way in or out: a spreadsheet's number, a large integer, a label."""

import csv
import datetime
import io
import sys
import zipfile
from pathlib import Path

import openpyxl
import pytest

from dualgap.cli import main

BIG = 2**53
KINDS = ["no", "no", "yes", "yes"]


def save_sheet(*columns, edits=()):
    """`edits` replace bytes of the workbook's XML, to write what other programs write."""
    book = openpyxl.Workbook()
    for row in zip(*columns, strict=True):
        book.active.append(row)
    book.save(stream := io.BytesIO())
    with zipfile.ZipFile(stream) as old, zipfile.ZipFile("data.xlsx", "w") as new:
        for name in old.namelist():
            content = old.read(name).replace(b"<v />", b"<v></v>").replace(b"<v/>", b"<v></v>")
            for before, after in edits:
                content = content.replace(before, after)
            new.writestr(name, content)


@pytest.mark.parametrize("flag", ["", "--decimal comma"])
@pytest.mark.parametrize("second", [["1,5", "2,5", "0,5", "3,5"], ["1,5", 2.5, 0.5, "3,5"]])
def test_a_numeric_cell_is_a_number_whatever_the_text_beside_it(dualgap, flag, second):
    save_sheet(["a", 1.125, 2.375, 3.625, 4.875], ["b", *second], ["y", *KINDS])
    Path("clean.csv").write_text("1.125,1.5,no\n2.375,2.5,no\n3.625,0.5,yes\n4.875,3.5,yes\n")
    found, clean = dualgap(f"fit data.xlsx --json {flag}").json, dualgap("fit clean.csv --json").json
    assert found["primal"] == clean["primal"] == pytest.approx(0.5408, abs=1e-4)


def test_numeric_cells_keep_their_values_as_targets_labels_and_weights(dualgap):
    save_sheet(["x", "1,0", "2,0"], ["w", 1.125, 1.125], ["y", 1.125, 2.375])
    report = dualgap("fit data.xlsx --model ridge --weight w --json").json
    assert report["w"] == pytest.approx([2.25 * (1.125 + 2 * 2.375) / (1 + 2.25 * 5)])
    dualgap("fit data.xlsx --ignore w -C 100 --save model")
    assert dualgap("predict model data.xlsx").out.split() == ["1.125", "2.375"]


def test_numeric_cells_do_not_settle_what_a_text_cell_means(dualgap):
    save_sheet(["a", 0.5, 1.5, 2.5, 3.5], ["b", "1,250", "2,500", "3,750", "1,125"], ["y", *KINDS])
    assert "--decimal" in dualgap("fit data.xlsx").err


def test_true_and_false_cells_are_one_and_zero(dualgap):
    save_sheet(["a", False, False, True, True], ["y", *KINDS])
    assert dualgap("fit data.xlsx --model hard-svm --decimal comma --json").json["w"] == pytest.approx([2])


@pytest.mark.parametrize(
    ("cell", "column", "message"),
    [
        (datetime.date(2024, 1, 2), 0, "'2024-01-02 00:00:00' is not a number"),
        (datetime.time(1, 30), 0, "'01:30:00' is not a number"),
        (True, 0, "'True' is not a number"),
        ("#DIV/0!", 0, "'#DIV/0!' is a missing value"),
        ("#REF!", 1, "'#REF!' is a missing value"),
        ("=1+1", 0, "a formula has no stored value"),
        ("=A2", 1, "a formula has no stored value"),
    ],
)
def test_a_cell_that_is_no_value_is_refused(dualgap, cell, column, message):
    columns = [["a", 1, 2, 3, 4], ["y", *KINDS]]
    columns[column][3] = cell
    save_sheet(*columns)
    outcome = dualgap("fit data.xlsx")
    assert outcome.status == 2 and f"row 4, column {columns[column][0]!r}: {message}" in outcome.err


NO_RECALCULATION = (b' fullCalcOnLoad="1"', b"")


@pytest.mark.parametrize("edits", [[], [NO_RECALCULATION], [(b"<v></v>", b"<v>0</v>")]])
@pytest.mark.parametrize("first", [0, 1], ids=["header", "no header"])
def test_a_column_of_formulas_that_were_never_computed(dualgap, first, edits):
    columns = ["a", 1, 2, 3, 4], ["b", "=A2", "=A3", "=A4", "=A5"], ["y", *KINDS]
    save_sheet(*(column[first:] for column in columns), edits=edits)
    for flag in ("", "--drop-missing", "--one-hot 2"):
        outcome = dualgap(f"fit data.xlsx {flag}")
        assert outcome.status == 2 and "a formula has no stored value" in outcome.err
    assert dualgap("fit data.xlsx --ignore 2 --json").json["n_features"] == 1


def test_a_formula_gives_its_stored_value(dualgap):
    stored = [(b"<f>0*2</f><v></v>", b"<f>0*2</f><v>0</v>"), (b"<v></v>", b"<v>0.125</v>"), NO_RECALCULATION]
    save_sheet(["a", "=0*2", "=1/8"], ["y", "no", "yes"], edits=stored)
    assert dualgap("fit data.xlsx --model hard-svm --decimal comma --json").json["w"] == pytest.approx([16])


@pytest.mark.parametrize("command", ["fit", "verify"])
@pytest.mark.parametrize(
    "content",
    [
        f"x,y\n{BIG},a\n{BIG + 1},b\n",
        f"x;z;y\n-{BIG},0;0,5;a\n;1;a\n-9.007.199.254.740.993,0;0,5;b\n",
        f"-1 3:{BIG}\n+1 3:{BIG + 1}\n",
        None,
    ],
)
def test_integers_that_float64_would_merge_are_kept_apart(dualgap, command, content):
    if content is None:
        save_sheet(
            ["x", 77, 88], ["y", "a", "b"], edits=[(b">77<", b">%d<" % BIG), (b">88<", b">%d<" % (BIG + 1))]
        )
    else:
        Path("data.xlsx").write_text(content)  # the content decides, and not the name
    report = dualgap(f"{command} data.xlsx --model hard-svm --drop-missing --json").json
    assert (report["verdict"], report["primal"]) == ("optimal", pytest.approx(2))  # the margin is ½


@pytest.mark.parametrize("content", [f"0,{BIG + 1}\n", f"{BIG + 1} 1:0\n"])
def test_a_large_target_is_kept(dualgap, content):
    Path("data").write_text(content)
    assert dualgap("fit data --model ridge --exact --json").json["exact"]["objective"] == str((BIG + 1) ** 2)


def test_a_model_of_large_integers_is_audited_on_them(dualgap):
    Path("data").write_text(f"{BIG},a\n{BIG + 1},b\n")
    dualgap("fit data --model hard-svm --save model")
    assert dualgap("audit model data --json").json["primal"] == pytest.approx(2)


@pytest.mark.parametrize("values", [[BIG, BIG + 1], [BIG, BIG + 5], [0, BIG, BIG + 1]])
@pytest.mark.parametrize("command", ["fit", "select"])
def test_scaling_refuses_integers_that_it_would_spoil(dualgap, command, values):
    Path("data").write_text("".join(f"{x},{'ab'[n % 2]}\n" for n, x in enumerate(values)))
    outcome = dualgap(f"{command} data --scale")
    assert outcome.status == 2 and f"would round {values[-1]}" in outcome.err


def test_scaling_says_so_where_rounding_does_no_harm(dualgap):
    Path("times").write_text("1700000000000000001,a\n1700086400000000001,b\n")
    outcome = dualgap("fit times --scale")
    assert outcome.status == 0 and "integers past 2⁵³ were rounded" in outcome.out


def test_large_integers_in_wide_data_are_refused(dualgap):
    Path("wide").write_text(f"-1 1:{BIG + 1}\n+1 9000000:1\n")
    outcome = dualgap("fit wide")
    assert outcome.status == 2 and f"float64 cannot hold {BIG + 1}" in outcome.err


@pytest.mark.parametrize(
    "labels",
    [
        ["007", "1.0", "1e3"],
        ["猫", "chèvre", "1−α"],
        [f"-{BIG}", f"-{BIG + 1}", f"+{2**63 + 1}"],
    ],
)
def test_labels_come_out_as_given_whatever_the_encoding(dualgap, monkeypatch, labels):
    Path("data").write_text("".join(f"{n},{label}\n" for n, label in enumerate(labels)), encoding="utf-8")
    report = dualgap("fit data -C 100 --save model --samples samples.csv").out
    assert all(label in report.partition("relative gap")[2] for label in labels)
    rows = list(csv.DictReader(io.StringIO(Path("samples.csv").read_text("utf-8"))))
    assert {row[side] for row in rows for side in ("negative", "positive", "label")} == set(labels)
    monkeypatch.setattr(sys, "stdout", terminal := io.TextIOWrapper(io.BytesIO(), encoding="cp1252"))
    assert main(["predict", "model", "data"]) == 0
    assert terminal.buffer.getvalue().decode("utf-8").split() == labels


def test_no_label_becomes_a_formula(dualgap):
    hostile = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "a;=1", "a\t=1", "a; =2"]
    labels = [*hostile, "-1", "+1", "a-b", "-0.5"]
    Path("data").write_text("".join(f'{n},"{label}"\n' for n, label in enumerate(labels)))
    dualgap("fit data --model lssvm --separator comma --header no --samples samples.csv")
    rows = csv.DictReader(io.StringIO(Path("samples.csv").read_text("utf-8")))
    written = {row[name] for row in rows for name in ("negative", "positive", "label")}
    inert = ["'=1+1", "'+A1", "'-2+3", "'@SUM(A1)", "a;'=1", "a\t'=1", "a;' =2"]
    assert written == {*inert, "-1", "+1", "a-b", "-0.5"}


def test_a_prediction_that_rounding_would_change_is_refused(dualgap):
    Path("data").write_text(f"{BIG},a\n{BIG + 2},b\n")
    dualgap("fit data --scale --save model")
    Path("far").write_text(f"{BIG + 101}\n")
    Path("between").write_text(f"{BIG + 1}\n")
    assert dualgap("predict model far").out == "b\n"
    assert "rounding them changes" in dualgap("predict model between").err


def test_a_row_of_totals_is_no_sample(dualgap):
    Path("sums").write_text("part,x,y\np,1.5,2\nq,2,7\nTotal,3.5,9\n")
    Path("firms").write_text("firm,x,y\np,1.5,2\nq,2,7\nTotal,3.5,4\n")
    assert "row 4 holds the totals" in dualgap("fit sums --model ridge --ignore 1").err
    assert dualgap("fit firms --model ridge --ignore 1 --json").json["n_samples"] == 3


def test_the_page_titles_each_pair_as_the_file_spells_its_labels(dualgap, tmp_path):
    (tmp_path / "codes.csv").write_text("x,code\n0,007\n1,007\n4,08\n5,08\n8,9.50e1\n9,9.50e1\n")
    assert dualgap("fit codes.csv --html page.html").status == 0
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert all(title in page for title in ("007 against 08", "007 against 9.50e1", "08 against 9.50e1"))
    assert "7 against 8" not in page and ">007<" in page
