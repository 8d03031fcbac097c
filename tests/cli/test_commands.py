"""verify, fit and predict, against worked examples and scikit-learn."""

import csv
import io
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

import dualgap as dg
from dualgap.cli import COMMANDS, main
from dualgap.core.kernels import KERNEL_PARAMETERS, KERNELS
from dualgap.core.models import MODELS, PARAMETERS, models_with

# The hard margin has w = (1, −1) and b = −1, so its objective is 1.
FOUR = "x1,x2,kind\n0,0,no\n2,2,no\n2,0,Yes\n3,0,Yes\n"


@pytest.fixture(autouse=True)
def four(dualgap):
    Path("four.csv").write_text(FOUR)


@pytest.fixture
def iris():
    X, y = load_iris(return_X_y=True)
    names = np.array(["setosa", "Versicolor", "virginica"])[y]
    Path("iris.csv").write_text(
        "".join(f"{','.join(map(str, x))},{n}\n" for x, n in zip(X, names, strict=True))
    )
    return X, y, names


@pytest.mark.parametrize("command", ["verify", "fit"])
def test_a_report_answers_first_and_says_what_was_read(dualgap, command):
    outcome = dualgap(f"{command} four.csv --model hard-svm")
    assert outcome.status == 0 and outcome.out.startswith("optimal: the optimum is 1,")
    assert "4 rows, 2 features ('x1', 'x2')" in outcome.out
    assert "target: 'kind'; +1 is 'Yes'" in outcome.out
    report = dualgap(f"{command} four.csv --model hard-svm --exact --json").json
    assert (report["exact"]["objective"], report["w"], report["b"]) == ("1", [1, -1], -1)
    assert (report["data"]["target"], report["data"]["positive_label"]) == ("kind", "Yes")


def test_a_fraction_is_exact_and_a_decimal_is_its_float(dualgap):
    def objective(words):
        return dualgap(f"verify four.csv --exact --json {words}").json["exact"]["objective"]

    assert objective("-C 1/20") == objective("--lambda 10 --form hinge") != objective("-C 0.05")


def test_a_negative_value_reaches_the_kernel(dualgap):
    for value in ("-1/2", "-5e-1"):
        outcome = dualgap(f"verify four.csv --kernel poly --degree 1 --coef0 {value}")
        assert outcome.status == 2 and "not positive semidefinite" in outcome.err


def test_inseparable_data_names_the_rows_of_the_file_and_saves_nothing(dualgap):
    Path("line.csv").write_text("Title\n\nx,y\n0,a\n1,b\n\n2,a\n")
    outcome = dualgap("fit line.csv --model hard-svm --json --save model")
    assert (outcome.status, outcome.json["verdict"]) == (1, "infeasible")
    assert outcome.json["data"]["conflict_rows"] == [4, 5, 7]
    assert not Path("model").exists() and "not written" in outcome.err


def test_the_standard_checks(dualgap):
    outcome = dualgap("verify --json")
    assert (outcome.status, outcome.json["verdict"]) == (0, "optimal")
    for case in outcome.json["cases"]:
        names = ["strong_duality", "kkt"] + ["lambda"] * (case["model"] != "hard-svm")
        assert case["checks"] == dict.fromkeys(names, True)
    kinds = {(case["model"], case["data"] == "random") for case in outcome.json["cases"]}
    assert kinds == {(model, random) for model in ("hard-svm", "soft-svm", "svr") for random in (True, False)}


@pytest.mark.parametrize(
    ("part", "change"), [("kkt", {"stationarity": 0.1}), ("lambda_check", {"holds": False})]
)
def test_the_standard_checks_fail_with_any_check(dualgap, monkeypatch, part, change):
    def spoiled(problem, verify=dg.verify, **settings):
        report = verify(problem, **settings)
        return replace(report, **{part: replace(getattr(report, part), **change)})

    monkeypatch.setitem(vars(dg), "verify", spoiled)
    outcome = dualgap("verify --model soft-svm --kernel linear --seed 3")
    assert outcome.status == 1 and outcome.out.startswith("undecided: 4 of 6") and "FAILS" in outcome.out


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("model", MODELS)
def test_every_model_is_fitted_saved_audited_and_applied(dualgap, model, kernel):
    X = np.random.default_rng(0).normal(size=(10, 2)).round(2) + 3
    y = np.where(X[:, 0] > np.median(X[:, 0]), 1, -1)
    np.savetxt("data.csv", np.column_stack([X, y]), delimiter=",", fmt="%g")
    fitted = dualgap(
        f"fit data.csv --model {model} --kernel {kernel} --save model --samples samples.csv --json"
    )
    assert (fitted.status, fitted.json["verdict"]) == (0, "optimal" if MODELS[model].has_dual else None)
    assert dualgap("audit model data.csv").status == 0
    direct = dg.solve(getattr(dg, MODELS[model].module)(X, *[y] * ("one-class" not in model), kernel=kernel))
    np.savetxt("new.csv", new := X[::-1] * 1.1 - 0.25, delimiter=",")
    predicted = np.array(dualgap("predict model new.csv").out.split(), dtype=float)
    np.testing.assert_allclose(predicted, direct.predict(new), atol=1e-9)


def test_several_classes_with_scaling_agree_with_scikit_learn(dualgap, iris):
    X, y, names = iris
    peer = make_pipeline(MinMaxScaler((-1, 1)), SVC(gamma=0.5, tol=1e-10)).fit(X, y)
    report = dualgap("fit iris.csv --kernel gaussian --gamma 1/2 --scale --save model --json").json
    assert [pair["verdict"] for pair in report["pairs"]] == ["optimal"] * 3
    assert report["primal"] == pytest.approx(sum(pair["primal"] for pair in report["pairs"]))
    np.testing.assert_allclose([pair["b"] for pair in report["pairs"]], -peer[-1].intercept_, atol=1e-5)
    outcome = dualgap("predict model iris.csv")
    assert outcome.out.split() == names[::50][peer.predict(X)].tolist()
    assert f"({(peer.predict(X) == y).sum()}/150)" in outcome.err
    assert dualgap("audit model iris.csv").out.startswith("optimal: 3 classes")
    assert "`dualgap fit` takes several classes" in dualgap("verify iris.csv").err


def test_one_inseparable_pair_decides_the_verdict(dualgap, iris):
    outcome = dualgap("fit iris.csv --model hard-svm")
    assert outcome.status == 1 and outcome.out.startswith(
        "infeasible: 3 classes, one against one; 1 of the 3"
    )


def test_a_time_limit_saves_the_best_point_with_its_true_verdict(dualgap, iris):
    fitted = dualgap("fit iris.csv --kernel rbf -C 1000 --max-time 0 --save model --json")
    assert (fitted.status, fitted.json["verdict"]) == (1, "undecided")
    assert dualgap("audit model iris.csv").status == 1
    assert "saved as undecided" in dualgap("predict model iris.csv").err


def test_ctrl_c_keeps_the_pairs_that_are_done(dualgap, iris, monkeypatch):
    limits = []

    def interrupted(problem, solve=dg.solve, **settings):
        limits.append(settings["max_time"])
        if len(limits) == 2:
            raise KeyboardInterrupt
        return solve(problem, **settings)

    monkeypatch.setitem(vars(dg), "solve", interrupted)
    assert dualgap("fit iris.csv --json --save model").json["pairs"][0]["verdict"] == "optimal"
    assert limits == [None, None, 0, 0] and Path("model").exists()


def test_a_whole_weight_is_a_repeated_row(dualgap):
    Path("weighted.csv").write_text("x,y,w\n0,a,2\n1,b,1\n2,a,0\n0.5,b,1\n")
    Path("repeated.csv").write_text("x,y\n0,a\n0,a\n1,b\n0.5,b\n")
    weighted = dualgap("fit weighted.csv --weight w --scale --json --save model").json["primal"]
    assert weighted == pytest.approx(dualgap("fit repeated.csv --scale --json").json["primal"], rel=1e-9)
    assert dualgap("audit model weighted.csv").status == 0
    assert len(dualgap("predict model repeated.csv").out.split()) == 4


def test_predict_matches_names_and_gives_labels_as_written(dualgap):
    dualgap("fit four.csv --model hard-svm --save model")
    Path("new.csv").write_text("X2;note;x1\n0;a;1,5\n5;b;0\n")
    outcome = dualgap("predict model new.csv")
    assert outcome.out == "Yes\nno\n" and "accuracy" not in outcome.err
    assert dualgap("predict model new.csv --scores --json").json["predictions"] == pytest.approx([0.5, -6])


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
def test_extra_features_of_a_test_file_count_as_they_do_in_libsvm(dualgap, kernel):
    Path("train").write_text("+1 1:1 2:1\n-1 1:-1\n+1 2:2\n-1\n")
    gamma = "" if kernel == "linear" else "--gamma 1/2"
    dualgap(f"fit train --kernel {kernel} {gamma} --save model")
    peer = SVC(kernel=kernel, gamma=0.5, coef0=1, tol=1e-12)
    peer.fit([[1, 1, 0], [-1, 0, 0], [0, 2, 0], [0, 0, 0]], [1, -1, 1, -1])
    for text, row in (("+1 1:1 3:1.5", [1, 0, 1.5]), ("+1 1:1", [1, 0, 0])):
        Path("test").write_text(text)
        score = float(dualgap("predict model test --scores").out)
        assert score == pytest.approx(peer.decision_function([row])[0], abs=1e-6)


def test_the_table_of_samples(dualgap):
    Path("odd.csv").write_text(FOUR.replace("no", "=1+1"))
    dualgap("verify odd.csv --model hard-svm --samples samples.csv")
    rows = list(csv.DictReader(io.StringIO(Path("samples.csv").read_text("utf-8-sig"))))
    assert [(row["row"], row["label"]) for row in rows] == [
        ("2", "'=1+1"),
        ("3", "'=1+1"),
        ("4", "Yes"),
        ("5", "Yes"),
    ]
    assert [float(row["alpha"]) for row in rows] == pytest.approx([0.5, 0.5, 1, 0])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("verfy", "not a command"),
        ("fit", "FILE"),
        ("fit absent.csv", "absent.csv: no such file"),
        ("fit .", "cannot be read"),
        ("fit four.csv --gama 1", "--gama"),
        ("fit absent.csv -C 0", "C must be positive"),
        ("fit four.csv -C -1/2", "C must be positive"),
        ("fit four.csv -C 1/0", "not a finite number"),
        ("fit four.csv -C nan", "not a finite number"),
        ("fit four.csv -C 1 --lambda 1", "not both"),
        ("fit four.csv --tol 2", "below 1"),
        ("fit four.csv --model svm", "unknown model"),
        ("fit four.csv --model svr", "numeric target"),
        ("fit four.csv --gamma 1", "linear kernel has no --gamma"),
        ("fit four.csv --kernel rbf --degree 2", "no --degree"),
        ("fit four.csv --epsilon 1", "no epsilon"),
        ("fit four.csv --model hard-svm -C 1", "no C"),
        ("fit four.csv --variant plain", "--variant is for"),
        ("fit four.csv --model pla --exact", "--exact does not apply"),
        ("fit four.csv --no-target", "one-class"),
        ("fit four.csv --sheet 1", "--sheet does not apply"),
        ("fit four.csv --encoding hex", "not a known text encoding"),
        ("fit four.csv --solver OSQP --max-time 1", "--max-time"),
        ("verify four.csv --solver nothing", "nothing"),
        ("verify four.csv --form nothing", "nothing"),
        ("verify --target y", "--target needs a data file"),
        ("fit absent.csv --save nowhere/model", "does not exist"),
        ("fit absent.csv --html .", "it is a folder"),
        ("fit four.csv --save ./four.csv", "would overwrite an input"),
        ("fit four.csv --save out --samples out", "would overwrite --save"),
        ("predict four.csv four.csv", "not a dualgap model"),
    ],
)
def test_bad_input_gets_one_message(dualgap, words, message):
    outcome = dualgap(words)
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert message.lower() in outcome.err.lower()
    assert os.listdir() == ["four.csv"] and Path("four.csv").read_text() == FOUR


@pytest.mark.parametrize(
    "error", [MemoryError(), ImportError("x.so: failed to map segment from shared object")]
)
def test_a_lack_of_memory_is_a_message(dualgap, monkeypatch, error):
    monkeypatch.setitem(vars(dg), "solve", Mock(side_effect=error))
    outcome = dualgap("fit four.csv")
    assert outcome.status == 2 and "not enough memory" in outcome.err


@pytest.mark.parametrize("words", ["verify four.csv", *(f"{command} --help" for command in COMMANDS)])
def test_an_ascii_terminal(monkeypatch, words):
    Path("four.csv").write_text(FOUR.replace("no", "いいえ"), encoding="utf-8")
    monkeypatch.setattr(sys, "stdout", terminal := io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
    assert main(words.split()) == 0
    printed = terminal.buffer.getvalue().decode("utf-8")
    assert printed.startswith("usage") or (printed.startswith("optimal") and "'いいえ'" in printed)


@pytest.mark.skipif(os.name != "posix", reason="needs a pipe whose reader has gone")
def test_a_broken_pipe_is_quiet_and_loses_nothing():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "dualgap", "fit", "four.csv", "--model", "lssvm", "--save", "model"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, timeout=120)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")
    assert dg.load("model").verdict == "optimal"


def test_help_loads_no_heavy_library():
    code = "import sys; from dualgap.cli import main; main(['--help']); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=60).returncode == 0


@pytest.mark.parametrize("kind", KERNELS.values(), ids=KERNELS)
def test_each_parameter_of_each_kernel_has_a_flag_and_is_saved(dualgap, kind):
    values = {name: KERNEL_PARAMETERS[name].examples[0] for name in kind.parameters}
    flags = " ".join(f"--{name} {value}" for name, value in values.items())
    report = dualgap(f"fit four.csv --kernel {kind.name} {flags} --save model --json").json
    assert report["kernel"] == {"name": kind.name, **values}
    assert dualgap("audit model four.csv --json").json["kernel"] == report["kernel"]


@pytest.mark.parametrize("name", PARAMETERS)
def test_each_parameter_of_a_model_has_flags_and_is_saved(dualgap, name):
    Path("line.csv").write_text("".join(f"{n},{n % 3 // 2}\n" for n in range(9)))
    model, value = models_with(name)[0], PARAMETERS[name].examples[-1]
    for words in (f"fit --{name}", f"select --folds 2 --jobs 1 --grid-{name}"):
        assert dualgap(f"{words} {value} line.csv --model {model} --save model").status == 0
        assert dualgap("audit model line.csv --json").json[name] == value
