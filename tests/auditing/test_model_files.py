"""`dualgap audit` on what the real LIBSVM and LIBLINEAR write."""

import csv
import pickle

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

from tests.auditing.support import audited, blobs, curve, refusal, run, write
from tests.shared import SHARED, needs_shared

LABELS = {2: [-1, 1], "0/1": [0, 1], 3: [7, 2, 5]}


def training_file(folder, classes):
    """All 16 digits, of which a model file keeps 8. The first label is the lowest, or not in order."""
    X, y = blobs(len(LABELS[classes])) if classes else curve()
    return write(folder / "train", X, np.array(LABELS[classes])[y] if classes else y)


CASES = [
    ("svm", "-c 0.3", "-C 0.3", 2),
    ("svm", "-t 0", "-C 1", "0/1"),
    (
        "svm",
        "-t 1 -d 2 -r 0.7 -g 0.3 -c 0.7 -w2 3 -w7 0.3",
        "-C 0.7 --class-weight 2=3 --class-weight 7=0.3",
        3,
    ),
    ("svm", "-s 1 -n 0.6", "", 2),
    ("svm", "-s 1 -n 0.7", "--nu 0.7", 3),
    ("svm", "-s 2 -n 0.3", "", 2),
    ("svm", "-s 3 -p 0.2 -c 2", "-C 2 --epsilon 0.2", 0),
    ("svm", "-s 4 -n 0.4", "-C 1 --nu 0.4", 0),
    *[("liblinear", f"-s {s} {B} -c 0.5", "-C 0.5", 2) for s in (0, 1, 2, 3, 7) for B in ("", "-B 2")],
    ("liblinear", "-s 2 -B 1 -w2 3", "-C 1 --class-weight 2=3", 3),
    ("liblinear", "-s 0 -B 0 -w0 3", "-C 1 --class-weight 0=3", "0/1"),
    *[
        ("liblinear", f"-s {s} {B} -c 0.1 -p 0.2", "-C 0.1 --epsilon 0.2", 0)
        for s in (11, 12, 13)
        for B in ("", "-B 1")
    ],
]


@pytest.mark.parametrize(("tool", "options", "flags", "classes"), CASES)
def test_tight_is_optimal_and_loose_is_caught_and_repaired(
    tools, tmp_path, capsys, tool, options, flags, classes
):
    data, repaired, flags = training_file(tmp_path, classes), tmp_path / "repaired", flags.split()
    model = tools.train(tool, f"{options} -e 1e-9", data)
    # LIBLINEAR's hinge solvers stop at their iteration limit before they reach such a tolerance.
    tol = 1e-3 if tool == "liblinear" and options.split()[1] in ("3", "13") else 1e-5
    assert audited(capsys, model, data, *flags, "--tol", tol)["verdict"] == "optimal"
    tight = tools.predict(tool, model, data)

    model = tools.train(tool, f"{options} -e {0.9 if '-s 1 -n' not in options else 0.05}", data)
    report = audited(capsys, model, data, *flags, "--save", repaired)
    assert report["verdict"] == "not-optimal" and report["causes"]
    assert audited(capsys, repaired, data, *flags)["verdict"] == "optimal"
    if "-s 2 -n" not in options:  # its free support vectors lie on the boundary itself
        best = tools.predict(tool, repaired, data)
        np.testing.assert_allclose(best, tight, atol=1e-2)
        assert not classes or report["changed_predictions"] == np.sum(
            best != tools.predict(tool, model, data)
        )


def test_primal_is_the_objective_at_the_C_of_training(tools, tmp_path, capsys):
    data = training_file(tmp_path, "0/1")
    model = tools.train("svm", "-t 0 -c 0.1 -e 0.3", data)
    head, vectors = model.read_text().split("SV\n")
    rows = np.array([[float(word.split(":")[-1]) for word in line.split()] for line in vectors.splitlines()])
    w, rho, C = rows[:, 0] @ rows[:, 1:], float(head.split("rho")[1].split()[0]), np.abs(rows[:, 0]).max()
    X, y = blobs()  # the first label, 0, is +1
    report = audited(capsys, model, data, "-C", 0.1)
    assert report["C"] == C  # rounded to float32, by the builds that do so
    assert report["primal"] == pytest.approx(
        w @ w / 2 + C * np.maximum(0, 1 - (1 - 2 * y) * (X @ w - rho)).sum(), rel=1e-7
    )


def test_the_same_rows_in_any_order_or_form(tools, tmp_path, capsys):
    X, y = curve()
    model = tools.train("svm", "-s 3", write(tmp_path / "train", X, y))
    expected = audited(capsys, model, tmp_path / "train", "-C", 1)
    np.savetxt(tmp_path / "table.csv", np.column_stack([X, y])[::-1], delimiter=",")
    report = audited(capsys, model, tmp_path / "table.csv", "-C", 1, "--samples", tmp_path / "samples.csv")
    assert report["primal"] == pytest.approx(expected["primal"], rel=1e-12) and report["harmless"]
    assert len(list(csv.DictReader((tmp_path / "samples.csv").read_text().splitlines()))) == len(y)
    from_zero = write(tmp_path / "zero", X, y, zero_based=True)
    assert audited(capsys, tools.train("svm", "-s 3", from_zero), from_zero, "-C", 1)["harmless"]
    assert "index 0" in refusal(capsys, "audit", f"{from_zero}.model", tmp_path / "train", "-C", 1)


def test_a_precomputed_kernel(tools, tmp_path, capsys):
    X, y = blobs(3)
    table = np.column_stack([np.arange(1, 61), rbf_kernel(X, gamma=0.5)])
    data = write(tmp_path / "kernel", table[::-1], y[::-1], zero_based=True)
    report = audited(
        capsys, tools.train("svm", "-t 4 -e 0.5", data), data, "-C", 1, "--save", tmp_path / "best"
    )
    plain = write(tmp_path / "plain", X, y)
    model = tools.train("svm", "-g 0.5 -e 1e-9", plain)
    assert report["dual"] == pytest.approx(audited(capsys, model, plain, "-C", 1)["dual"], rel=1e-8)
    assert audited(capsys, tmp_path / "best", data, "-C", 1)["verdict"] == "optimal"
    assert "0:serial" in refusal(capsys, "audit", tmp_path / "best", plain, "-C", 1)


@pytest.mark.parametrize("flags", ["", "--nu 0.5", "-C 1", "-C 3"])
def test_a_one_class_file_that_happens_to_have_rho_1(tools, tmp_path, capsys, flags):
    # At ν = ½ the multipliers are 1, 1 and, for x = 1, ½ in all: w = 1, and the margin is at x = 1.
    data = write(tmp_path / "train", [[0.25], [0.25], [1.0], [1.0], [3.0]], np.ones(5))
    model = tools.train("svm", "-s 2 -t 0 -n 0.5 -e 1e-9", data)
    assert "rho 1\n" in model.read_text()
    report = audited(capsys, model, data, *flags.split())
    assert (report["verdict"], report["C"]) == ("optimal", 2)
    assert report["primal"] == pytest.approx(2**2 / 2 + 2 * (1.5 + 1.5))


def test_our_own_one_class_file_still_asks_for_its_C(tmp_path, capsys):
    data, model = training_file(tmp_path, 2), tmp_path / "model"
    run(capsys, "fit", data, "--model", "one-class", "--kernel", "rbf", "-C", 0.3, "--save-libsvm", model)
    assert "pass -C" in refusal(capsys, "audit", model, data)
    assert "wrong C" in refusal(capsys, "audit", model, data, "-C", 3)


def test_a_last_column_of_zeros_which_liblinear_never_saw(packages, tmp_path, capsys):
    X, y = blobs()
    model = packages.train("liblinear", "-s 0 -B 1 -e 1e-9", write(tmp_path / "train", X, y))
    np.savetxt(tmp_path / "table.csv", np.column_stack([X, np.zeros(60), y]), delimiter=",")
    assert audited(capsys, model, tmp_path / "table.csv", "-C", 1)["verdict"] == "optimal"
    np.savetxt(tmp_path / "table.csv", np.column_stack([X, np.ones(60), y]), delimiter=",")
    assert "it has 3 features" in refusal(capsys, "audit", model, tmp_path / "table.csv", "-C", 1)


def test_what_only_newer_versions_write(packages, tmp_path, capsys):
    X, y = blobs()
    data = write(tmp_path / "train", X * [1, 0, 1] + [5, 0, 0], y)
    model = packages.train("liblinear", "-s 2 -B 1 -R -e 1e-9", data)
    assert "--free-intercept" in refusal(capsys, "audit", model, data, "-C", 1)
    assert audited(capsys, model, data, "-C", 1, "--free-intercept")["verdict"] == "optimal"
    model = packages.train("liblinear", "-s 21 -n 0.3 -e 1e-9", data)
    assert audited(capsys, model, data, "--nu", 0.3, "--tol", 1e-6)["verdict"] == "optimal"
    assert audited(capsys, model, data, "--nu", 0.6)["verdict"] == "not-optimal"
    assert audited(capsys, packages.train("svm", "-s 2 -b 1", data), data)["harmless"]


@pytest.mark.parametrize(
    ("tool", "options", "flags", "message"),
    [
        ("svm", "-c 4", "", "pass -C with the value of training; its largest multiplier is 4"),
        ("svm", "-c 4", "-C 1", "wrong C: the model was trained with C = 4,"),
        ("svm", "-c 4", "-C 5", "pass -C 4"),
        ("svm", "-c 4 -e 0.3", "-C 40", "pass -C 4"),
        ("svm", "-w1 3", "-C 1", "C = 1 for -1 and 3 for 1"),
        ("svm", "", "-C 1 --class-weight 4=2", "the classes are -1, 1"),
        ("svm", "-s 1 -n 0.6", "--nu 0.8", "another ν"),
        ("svm", "-s 3 -p 0.4", "-C 1", "epsilon = 0.4"),
        ("svm", "-t 3", "-C 1", "sigmoid"),
        ("liblinear", "-s 0 -c 0.05", "-C 1", "wrong C"),
        ("liblinear", "-s 4", "-C 1", "Crammer"),
        ("liblinear", "-s 6", "-C 1", "L1"),
    ],
)
def test_other_options_are_named(tools, tmp_path, capsys, tool, options, flags, message):
    data = training_file(tmp_path, 2)
    assert message in refusal(capsys, "audit", tools.train(tool, options, data), data, *flags.split())


def test_other_data_is_named(tools, tmp_path, capsys):
    X, y = blobs()
    more = np.vstack([X, blobs(seed=1)[0]]), np.tile(y, 2)
    others = {
        "svm": [
            (X[:40], y[:40], "support vectors are not rows"),
            (X / 10, y, "scaling may differ"),
            (X.round(5), y, "may be rounded"),
            (X, 1 - y, "another label"),
            (X, y + 1, "its classes are 0, 1"),
            (X[:48], y[:48], "repeated more often"),
            (*more, "misses the margin"),
        ],
        "liblinear": [(X, 1 - y, "worse than"), (X[:, :2], y, "it has 3 features")],
    }
    for tool, cases in others.items():
        model = tools.train(tool, "", write(tmp_path / "train", X, y))
        for rows, labels, message in cases:
            assert message in refusal(
                capsys, "audit", model, write(tmp_path / "other", rows, labels), "-C", 1
            )
    _, out, _ = run(capsys, "audit", model, write(tmp_path / "other", X[:20], y[:20]), "-C", 1)
    assert "probably not trained on this data" in out.splitlines()[0]


def test_a_wrong_C_that_only_may_be_one_is_a_cause(tmp_path, capsys, packages):
    data = training_file(tmp_path, 2)
    model = packages.train("liblinear", "-s 0 -e 1e-9", data)
    *head, last = model.read_text().splitlines()
    model.write_text("\n".join([*head, f"{float(last) + 0.25} ", ""]))
    assert [cause["name"] for cause in audited(capsys, model, data, "-C", 0.1)["causes"]] == ["other-c"]


@pytest.mark.parametrize("solver", [0, 1, 2, 3, 7])
def test_stopping_early_at_a_large_C_is_not_taken_for_a_smaller_C(tmp_path, capsys, packages, solver):
    X, y = blobs()
    X, y = np.delete(X + 4 * np.eye(3)[y], 20, axis=0), np.delete(y, 20)
    data = write(tmp_path / "separable", X, y)
    report = audited(capsys, packages.train("liblinear", f"-s {solver} -c 1000", data), data, "-C", 1000)
    assert report["causes"][0]["name"] == "loose-tolerance"


def test_a_dual_solver_that_was_cut_off_is_not_taken_for_other_data(tmp_path, capsys, packages):
    data = training_file(tmp_path, 2)
    report = audited(capsys, packages.train("liblinear", "-s 3 -c 10000", data), data, "-C", 10000)
    assert report["causes"][0]["name"] == "iteration-limit"


def test_the_page_and_the_flags_of_the_other_format(tmp_path, capsys, packages):
    data, page = training_file(tmp_path, 3), tmp_path / "page.html"
    status, _, _ = run(
        capsys, "audit", packages.train("liblinear", "-B 1", data), data, "-C", 1, "--html", page
    )
    assert status == 1 and "loose tolerance" in page.read_text()
    run(capsys, "fit", data, "--save", tmp_path / "ours")
    assert "leave it out" in refusal(capsys, "audit", tmp_path / "ours", data, "--nu", 0.5)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_a_pickle_is_never_loaded(tmp_path, capsys, protocol):
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(Trap(tmp_path / "sprung"), protocol))
    message = refusal(capsys, "audit", tmp_path / "model.pkl", training_file(tmp_path, 2), "-C", 1)
    assert "pickle, which is never loaded" in message and "dualgap.audit" in message
    assert not (tmp_path / "sprung").exists()


@needs_shared
def test_real_data_with_many_duplicates(packages, tmp_path, capsys):
    data = tmp_path / "a1a"
    data.write_bytes((SHARED / "data" / "a1a").read_bytes())
    report = audited(capsys, packages.train("svm", "-t 0", data), data, "-C", 1)
    assert report["harmless"] and report["suboptimality"][1] < 1e-3


@pytest.mark.parametrize("options", ["-s 3 -B 1", "-s 1 -e 0.5"])
def test_the_audit_of_an_ordinary_model_takes_one_solve(capsys, tmp_path, monkeypatch, packages, options):
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 600)) * (random.random((400, 600)) < 0.02) / 2
    data = write(tmp_path / "data", X, np.sign(X.sum(axis=1) + random.normal(size=400)))
    for module in ("causes", "neighbours"):
        monkeypatch.setattr(f"dualgap.auditing.{module}.reference", pytest.fail)
    report = audited(capsys, packages.train("liblinear", options, data), data, "-C", 1)
    assert report["suboptimality"][0] > 1e-5
