"""Predictions in a batch, and from the model files of LIBSVM and LIBLINEAR."""

import csv
import io
import subprocess
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from sklearn.datasets import dump_svmlight_file
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from tests.auditing.tools import Commands
from tests.selection.refits import sample

TRAIN = "id,size,colour,kind\na,0,red,no\nb,1,blue,no\nc,4,red,=yes\nd,5,blue,=yes\n"
NEW = 'id,size,colour\n=1+1,0,red\n007,,red\n"x,y",5,green\n,,\n\nshort,3\n-5,5,blue\nunit,5 kg,red\n'


def table(text):
    return list(csv.reader(io.StringIO(text)))


@pytest.fixture
def predict(dualgap):
    Path("train").write_text(TRAIN)
    assert dualgap("fit train --ignore id --one-hot colour --save m").status == 0

    def run(content, flags):
        Path("new").write_text(content)
        return dualgap(f"predict m new {flags}")

    return run


def test_each_row_gets_a_line(predict):
    result = predict(NEW, "--skipped ?")
    assert (result.status, result.out.split()) == (0, ["no", "?", "?", "?", "?", "=yes", "?"])
    assert "skipped 5 rows that cannot be scored: 3, 4, 5, 7" in result.err
    assert "2 for 'size'" in result.err
    found = predict(NEW, "--skipped ? --keep id --json").json
    assert found["predictions"] == result.out.split()
    assert (found["rows"], found["kept"]["id"][:2]) == ([2, 3, 4, 5, 7, 8, 9], ["=1+1", "007"])


def test_kept_columns_and_labels_stay_text(predict):
    header, *rows = table(predict(NEW, "--skipped NA --keep id").out)
    assert header == ["id", "prediction"]
    assert [row[0] for row in rows] == ["'=1+1", "007", "x,y", "", "short", "-5", "unit"]
    assert [row[1] for row in rows] == ["no", "NA", "NA", "NA", "NA", "'=yes", "NA"]


@pytest.mark.parametrize("content", ["size,colour\n,red\n2,\n", "size,colour\n1,pink\n2,pink\n"])
def test_a_batch_with_nothing_to_score(predict, content):
    assert predict(content, "--skipped NA --scores").out == "NA\nNA\n"


def test_an_empty_row_of_a_sheet_gets_a_line(predict, dualgap):
    book = openpyxl.Workbook()
    for row in (["id", "size", "colour"], [7, 0, "red"], [], [8, None, "red"], [9, 5, "red"]):
        book.active.append(row)
    book.save("new.xlsx")
    assert (
        dualgap("predict m new.xlsx --keep id --skipped NA").out
        == "id,prediction\n7,no\n,NA\n8,NA\n9,'=yes\n"
    )


def test_without_names_a_kept_column_is_no_feature(dualgap):
    Path("train").write_text("-1 1:0 2:9\n1 1:4 2:9\n")
    Path("new").write_text("100,0,9\n0,4,9\n")
    dualgap("fit train --save m")
    assert dualgap("predict m new --keep 1").out == "1,prediction\n100,-1\n0,1\n"
    Path("new").write_text("1 1:nan\n1 1:5\n")
    assert dualgap("predict m new --skipped NA").out == "NA\n1\n"
    Path("new").write_text("1 1:nan\n")
    assert dualgap("predict m new --skipped NA").out == "NA\n"


@pytest.mark.parametrize("classes", [2, 4])
def test_scores_and_probabilities_of_any_number_of_classes(dualgap, classes):
    X, y = sample(60, classes)
    dump_svmlight_file(X, y, "rows", zero_based=False)
    dualgap("fit rows --model platt --save m")
    peer = SVC(kernel="linear", tol=1e-9, decision_function_shape="ovo").fit(X, y).decision_function(X)
    scores = np.loadtxt(
        io.StringIO(dualgap("predict m rows --scores").out), delimiter=",", skiprows=classes // 4
    )
    np.testing.assert_allclose(scores, peer if classes == 2 else -peer, atol=1e-4)
    header, *rows = table(dualgap("predict m rows --probabilities").out)
    assert header == ["prediction", *(f"P({k})" for k in range(classes))]
    rows = np.array(rows, dtype=float)
    np.testing.assert_allclose(rows[:, 1:].sum(axis=1), 1)
    assert np.mean(rows[:, 1:].argmax(axis=1) == rows[:, 0]) > 0.9


def test_logistic_probabilities_are_scikit_learns(dualgap):
    X, y = sample(40)
    dump_svmlight_file(X, y, "rows", zero_based=False)
    dualgap("fit rows --model logistic --save m")
    expected = LogisticRegression(tol=1e-10).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(
        dualgap("predict m rows --probabilities --json").json["probabilities"], expected, atol=1e-5
    )


@pytest.mark.parametrize(
    ("tool", "options", "classes"),
    [
        *(("svm", options, 4) for options in ("-b 1", "-s 1 -t 1 -r -1", "-t 3", "-t 0")),
        *(("svm", options, 2) for options in ("-b 1", "-s 2", "-t 4")),
        *(("svm", options, 0) for options in ("-s 3", "-s 4 -t 1")),
        *(("liblinear", f"-s {solver} -B 2", k) for solver in (0, 1, 4, 5, 6) for k in (2, 4)),
        ("liblinear", "-s 11", 0),
    ],
)
def test_a_model_file_gives_what_its_own_program_gives(dualgap, tool, options, classes):
    X, y = sample(120, classes, d=5)
    train, new = X[:60, :4], X[60:]  # the new rows have one feature more
    if is_gram := "-t 4" in options:
        train, new = (np.column_stack([np.arange(60) + 1, rows @ X[:60].T]) for rows in (X[:60], X[60:]))
    dump_svmlight_file(train, y[:60], "train", zero_based=is_gram)
    dump_svmlight_file(new, y[60:], "new", zero_based=is_gram)
    model = Commands().train(tool, options, "train")
    found = dualgap(f"predict {model} new")
    np.testing.assert_allclose(
        np.loadtxt(io.StringIO(found.out)), Commands().predict(tool, model, "new"), atol=1e-9
    )
    shares = dualgap(f"predict {model} new --probabilities")
    if options.startswith(("-b", "-s 0", "-s 6")):
        subprocess.run([f"{tool}-predict", "-q", "-b", "1", "new", model, "shares"], check=True)
        ours = np.array(table(shares.out)[1:], dtype=float)
        np.testing.assert_allclose(ours, np.loadtxt("shares", skiprows=1), atol=1e-6)
    else:
        assert shares.status == 2 and "--scores" in shares.err
        assert dualgap(f"predict {model} new --scores").status == 0
