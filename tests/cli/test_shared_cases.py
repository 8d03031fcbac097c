"""Public data with independently computed optima, and one table in the forms that people save."""

import numpy as np
import pytest
from sklearn import datasets

from tests.shared import SHARED, needs_shared, shared_cases

# With a kernel, 1,600 rows keep cvxpy busy for many seconds; `fit` is run on all.
SLOW_WITH_A_KERNEL = ("a1a", "winequality-red.csv")


def written(name, X, y):
    np.savetxt(name, np.column_stack([X, y]), delimiter=",", fmt="%.17g")
    return name


def files_of(case):
    """The training file and any test file, prepared with other libraries than the command's own reader."""
    name, prepare = case["data"], case.get("prepare", "")
    if name.startswith("sklearn:"):
        return written("train.csv", *getattr(datasets, name.partition(":")[2])(return_X_y=True)), None
    train, test = SHARED / "data" / name, case["expected"].get("test")
    test = test and SHARED / "data" / test["data"]
    if prepare.startswith("digit"):
        table = np.loadtxt(train)
        digits = [int(word) for word in prepare.split() if word.isdigit()]
        table = table[np.isin(table[:, 0], digits)] if len(digits) == 2 else table
        return written("train.csv", table[:, 1:], table[:, 0] == digits[0]), None
    assert not prepare or prepare.startswith("scale each feature to [-1, 1]")
    return train, test


def check(report, expected):
    assert report["verdict"] == expected["verdict"]
    if "objective" in expected:
        assert report["primal"] == pytest.approx(expected["objective"], rel=2e-9)
    if "b" in expected:
        assert report["b"] == pytest.approx(expected["b"], abs=1e-6)
        assert report["support"] == expected["support"]


@pytest.mark.parametrize("case", shared_cases("real.json"))
def test_fit_predict_and_audit_on_real_data(dualgap, case):
    expected, (train, test) = case["expected"], files_of(case)
    scale = "--scale" * case.get("prepare", "").startswith("scale")
    fitted = dualgap(f"fit {case['args']} {scale} --json --save model", train)
    check(fitted.json, expected)
    assert fitted.status == (expected["verdict"] != "optimal")
    if fitted.status == 0:
        check(dualgap("audit --json model", train).json, expected)
    if test:
        lines = dualgap("predict model", test).out.splitlines()
        labels = [line.split()[0] for line in test.read_text().splitlines()]
        assert len(lines) == expected["test"]["of"]
        assert sum(map(str.__eq__, lines, labels)) == expected["test"]["correct"]


def quick(param):
    case = param.values[0]
    if case is None:
        return True
    return case["verify"] and not (case["data"] in SLOW_WITH_A_KERNEL and "--kernel" in case["args"])


@pytest.mark.parametrize("case", list(filter(quick, shared_cases("real.json"))))
def test_verify_on_real_data(dualgap, case):
    check(dualgap(f"verify {case['args']} --json", files_of(case)[0]).json, case["expected"])


@pytest.mark.parametrize("case", shared_cases("files/expected.json"))
def test_files_as_people_save_them(dualgap, case):
    expected = case["expected"]
    outcome = dualgap(f"verify {case['args']} --json", SHARED / "cases" / "files" / case["file"])
    if "error_names" in expected:
        assert (outcome.status, outcome.out) == (2, "")
        assert expected["error_names"] in outcome.err.partition(case["file"])[2]
    else:
        assert outcome.json["primal"] == pytest.approx(expected["objective"], rel=1e-9)
        assert [outcome.json[key] for key in ("n_samples", "n_features")] == [10, 3]


@needs_shared
@pytest.mark.parametrize(
    ("name", "words", "shape"),
    [
        ("abalone.csv", "--model ridge --one-hot 1", [4177, 10]),
        ("cpusmall", "--model ridge --scale", [8192, 12]),
        ("penguins.csv", "--target species --one-hot island,sex --drop-missing --scale", [333, 9]),
        ("usps-features.test", "--target 1 --model lssvm", [2007, 2]),
    ],
)
def test_the_other_real_files(dualgap, name, words, shape):
    report = dualgap(f"fit {words} --json", SHARED / "data" / name).json
    assert [report[key] for key in ("verdict", "n_samples", "n_features")] == ["optimal", *shape]
