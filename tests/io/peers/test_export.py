"""`dualgap fit --save-libsvm`: the real svm-predict gives our predictions."""

import json

import numpy as np
import pytest

from tests.auditing.support import audited, blobs, counts, curve, refusal, run, write


def fitted(capsys, data, *flags):
    ours, theirs = f"{data}.json", f"{data}.libsvm"
    status, out, err = run(capsys, "fit", data, *flags, "--save", ours, "--save-libsvm", theirs, "--json")
    assert status == 0, err
    return ours, theirs, json.loads(out), err


def predicted(capsys, model, data):
    return run(capsys, "predict", model, data)[1].split()


@pytest.mark.parametrize(
    ("flags", "classes", "audit"),
    [
        ("", 2, "-C 1"),
        ("--kernel rbf -C 1/3", 2, "-C 1/3"),
        ("--kernel poly --degree 2 -C 0.1", 3, "-C 0.1"),
        ("--model svr --kernel rbf --epsilon 0.2", 0, "-C 1 --epsilon 0.2"),
        ("--model svr --epsilon 100", 0, "-C 1 --epsilon 100"),
        ("--model one-class --kernel rbf -C 0.3", 0, "-C 0.3"),
        ("--scale", 3, None),
        ("--scale --model svr", 0, None),
        ("--scale --model one-class", 0, None),
    ],
)
def test_svm_predict_gives_our_predictions(tools, tmp_path, capsys, flags, classes, audit):
    X, y = blobs(classes) if classes else curve()
    data = write(tmp_path / "train", X, 5 - 2 * y)
    new = write(tmp_path / "new", 2 * np.random.default_rng(0).normal(size=(300, 3)), np.ones(300))
    ours, theirs, report, _ = fitted(capsys, data, *flags.split())
    expected = np.array(predicted(capsys, ours, new), dtype=float)
    np.testing.assert_allclose(tools.predict("svm", theirs, new), expected, atol=1e-9)
    if audit is not None:
        found = audited(capsys, theirs, data, *audit.split())
        assert found["verdict"] == "optimal" and found["primal"] == pytest.approx(report["primal"], rel=1e-8)


@pytest.mark.parametrize("names", [["no", "yes"], ["red", "green", "blue"], ["0.5", "1.5"]])
def test_labels_that_are_not_integers_are_numbered_and_the_numbers_given(packages, tmp_path, capsys, names):
    X, y = blobs(len(names))
    table = tmp_path / "train.csv"
    lines = [",".join([*map(repr, row), names[code]]) for row, code in zip(X.tolist(), y, strict=True)]
    table.write_text("\n".join(["a,b,c,kind", *lines, ""]))
    ours, theirs, report, said = fitted(capsys, table)
    numbers = report["libsvm_labels"]
    assert all(f"{number} is {name!r}" in said for name, number in numbers.items())
    expected = [numbers[name] for name in predicted(capsys, ours, table)]
    assert packages.predict("svm", theirs, write(tmp_path / "rows", X, y)).tolist() == expected
    assert audited(capsys, theirs, table, "-C", 1)["verdict"] == "optimal"


def test_indices_from_zero_and_rows_far_from_the_origin(tools, tmp_path, capsys):
    X, y = blobs()
    for data in (write(tmp_path / "zero", X, y, zero_based=True), write(tmp_path / "far", X + 1e8, y)):
        ours, theirs, _, _ = fitted(capsys, data)
        assert tools.predict("svm", theirs, data).tolist() == list(map(float, predicted(capsys, ours, data)))


def test_weighted_duplicates_with_different_targets_find_their_own_rows(tmp_path, capsys):
    X, y = curve()
    table = tmp_path / "train.csv"
    np.savetxt(table, np.column_stack([X.round(), counts(), y]), delimiter=",")
    _, theirs, report, _ = fitted(capsys, table, "--model", "svr", "--weight", 4)
    found = audited(capsys, theirs, table, "-C", 1, "--weight", 4)
    assert found["verdict"] == "optimal"
    np.testing.assert_allclose(found["beta"], report["beta"], atol=1e-9)
    assert "weight" in refusal(capsys, "audit", theirs, table, "-C", 1, "--ignore", 4)


def test_what_the_format_cannot_hold_leaves_the_old_file(tmp_path, capsys):
    data, old = write(tmp_path / "train", *blobs()), tmp_path / "old"
    old.write_text("old")
    assert "LIBSVM has no logistic" in refusal(
        capsys, "fit", data, "--model", "logistic", "--save-libsvm", old
    )
    assert "svm-scale" in refusal(capsys, "fit", data, "--scale", "--kernel", "rbf", "--save-libsvm", old)
    status, _, err = run(capsys, "fit", data, "--model", "hard-svm", "--save-libsvm", old)
    assert status == 1 and "was not written" in err
    assert old.read_text() == "old"


def test_a_full_disk_leaves_the_old_file(tmp_path, capsys, monkeypatch):
    data, old = write(tmp_path / "train", *blobs()), tmp_path / "old"
    old.write_text("old")

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    status, _, err = run(capsys, "fit", data, "--save-libsvm", old)
    assert status == 2 and "No space left" in err
    assert old.read_text() == "old" and sorted(path.name for path in tmp_path.iterdir()) == ["old", "train"]
