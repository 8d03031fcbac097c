"""A saved model predicts as its report did, and an audit believes nothing that the file says."""

import base64
import copy
import json
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.svm import SVC

import dualgap as dg
from dualgap.cli import main
from dualgap.io.data.dataset import ReadOptions
from dualgap.io.data.reader import read
from dualgap.io.stored.file import checksum, write_model
from dualgap.io.stored.recheck import recheck

FIXTURES = Path(__file__).parent / "fixtures"
OLD, PARTS = FIXTURES / "version-1.json", FIXTURES / "parts.csv"
X = np.array([[0, 0], [2, 2], [2, 0], [3, 0], [1, 1], [3, 1]])
y = np.array([-1, -1, 1, 1, 1, -1])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("data.csv", np.column_stack([X, y]), fmt="%d", delimiter=",")


def loaded(content):
    Path("given").write_bytes(content)
    return dg.load("given")


def sealed(whole):
    """The file with its checksum computed again."""
    return json.dumps(whole | {"sha256": checksum(whole["content"])}).encode()


def test_a_file_of_version_1_still_predicts_and_audits():
    scaled = np.array([[-3 / 7, -1, 1], [-1, 1, -1], [-1 / 7, -1, 1], [5 / 7, 1, -1], [0, 1, -1], [1, -1, 1]])
    grades = ["low", "low", "mid", "top", "mid", "top"]
    peer = SVC(C=10, gamma=1 / 3, tol=1e-12, decision_function_shape="ovo")
    peer.fit(scaled, grades, sample_weight=[1, 2, 1, 1, 1, 1])
    model, frame = dg.load(OLD), pd.read_csv(PARTS, sep=";", decimal=",").dropna()
    assert (model.verdict, model.classes) == ("optimal", ("low", "mid", "top"))
    assert model.feature_names == ["length", "colour=blue", "colour=red"]
    np.testing.assert_allclose(model.decision_function(frame), -peer.decision_function(scaled), atol=1e-6)
    assert model.predict(frame[["colour", "length"]]).tolist() == peer.predict(scaled).tolist()
    assert main(["audit", str(OLD), str(PARTS)]) == 0


def test_version_1_is_still_written_to_the_byte():
    write_model(dg.load(OLD), "again")
    assert Path("again").read_bytes() == OLD.read_bytes()


@pytest.mark.parametrize("labels", [(False, True), (-(2**70), 2**70 + 1), (0.5, 2.0), ("007", "猫")])
def test_labels_keep_their_type_and_value(labels):
    given = np.array(labels, dtype=object)[(y > 0).astype(int)]
    dg.save(report := dg.solve(dg.lssvm(X, given)), "model")
    assert list(map(repr, dg.load("model").classes)) == list(map(repr, labels))
    assert dg.load("model").predict(X).tolist() == [labels[int(f > 0)] for f in report.decision_function(X)]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", [None, dg.Gaussian(0.3), dg.Polynomial(2, Fraction(1, 3))])
def test_save_and_load_in_python(form, kernel):
    report = dg.solve(dg.soft_svm(form(X), y, C=3, kernel=kernel))
    dg.save(report, "model")
    new, model = np.random.default_rng(0).normal(1, 2, size=(50, 2)), dg.load("model")
    np.testing.assert_allclose(model.decision_function(form(new)), report.decision_function(new), atol=1e-13)
    assert model.predict(new).tolist() == report.predict(new).tolist()
    assert main(["audit", "model", "data.csv"]) == 0
    with pytest.raises(dg.InputError, match="needs 2 features"):
        model.predict(np.ones((1, 3)))


def test_an_exact_point_is_kept_to_the_last_digit(capsys):
    report = dg.verify(dg.soft_svm(X, y, C=Fraction(1, 7)), exact=True)
    assert any(Fraction(float(beta)) != beta for beta in report.exact.beta)
    dg.save(report, "model")
    assert main(["audit", "model", "data.csv", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["exact"]["objective"] == str(report.exact.objective)


def test_platts_probabilities_are_kept():
    report = dg.solve(dg.platt(X, np.where(y > 0, "b", "a"), kernel="rbf", variant="smoothed"))
    dg.save(report, "model")
    np.testing.assert_allclose(dg.load("model").predict_proba(X / 2), report.predict_proba(X / 2))


@pytest.mark.parametrize(
    ("problem", "message"),
    [(dg.hard_svm(X, y), "no model to save"), (dg.soft_svm(X, y, kernel=lambda A, B: A @ B.T), "callable")],
)
def test_what_cannot_be_saved(problem, message):
    with pytest.raises(dg.InputError, match=message):
        dg.save(dg.verify(problem), "model")
    assert not Path("model").exists()


def test_saves_from_many_threads_leave_one_whole_file():
    reports = [dg.solve(dg.lssvm(X, y, C=C)) for C in (1, 2, 3, 4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda report: dg.save(report, "model"), reports * 3))
    assert main(["audit", "model", "data.csv"]) == 0


def test_the_form_of_the_data_file_does_not_matter_to_an_audit():
    frame = pd.read_csv(PARTS, sep=";", decimal=",").dropna()
    frame[["grade", "colour", "copies", "length"]].to_csv("again.csv", index=False)
    assert main(["audit", str(OLD), "again.csv"]) == 0


def test_the_flags_for_the_training_file_are_remembered():
    Path("wide.txt").write_text("x;y\n1,250;a\n2,500;b\n", encoding="utf-16")
    assert main(["fit", "wide.txt", "--encoding", "utf-16", "--decimal", "comma", "--save", "model"]) == 0
    assert main(["audit", "model", "wide.txt"]) == 0


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("3,5", "3,5000001", "the features differ"),
        ("2,0;red", "2,0;blue", "the features differ"),
        ("1;mid\np4", "1;top\np4", "the targets differ"),
        ("blue;2", "blue;1", "the weights differ"),
        ("low", "base", "its labels are"),
        ("p5;;", "p5;1;", "it is 7 × 3"),
    ],
)
def test_other_data_is_noticed(capsys, old, new, message):
    Path("other.csv").write_text(PARTS.read_text().replace(old, new))
    assert main(["audit", str(OLD), "other.csv"]) == 2
    assert "is not the data that this model was trained on: " + message in capsys.readouterr().err


def nudged(array):
    values = np.frombuffer(base64.b64decode(array["float64"])).copy()
    values[np.abs(values).argmax()] *= 1.001
    return array | {"float64": base64.b64encode(values.tobytes()).decode()}


FORGERIES = [
    ("--kernel rbf", "vectors", nudged),
    ("--kernel rbf", "kernel/gamma", lambda gamma: gamma * 1.01),
    ("--kernel rbf", "parameters/C", lambda C: C * 1.01),
    ("--kernel rbf", "machines/0/point/beta", nudged),
    ("--kernel rbf", "machines/0/point/b", lambda b: float(Fraction(b)) + 3),
    ("--kernel rbf", "machines/0/certificate/primal", lambda primal: primal * 0.999),
    ("--kernel rbf", "machines/0/certificate/primal", lambda primal: primal * 1.001),
    ("--kernel rbf", "machines/0/certificate/dual", lambda dual: dual * 1.001),
    ("--kernel rbf", "model", lambda _: "squared-hinge"),
    ("--kernel rbf", "layout/labels", lambda labels: labels[::-1]),
    ("--kernel rbf", "classes", lambda classes: classes[::-1]),
    ("--kernel rbf -C 99 --max-time 0", "machines/0/certificate/verdict", lambda _: "optimal"),
    ("--scale", "scaler/radius", nudged),
    ("--model lssvm", "machines/0/point/w", nudged),
    ("--model lssvm", "machines/0/point/b", lambda _: 1),
    ("--model platt --kernel rbf", "machines/0/sigmoid", lambda pair: [pair[0], pair[1] + 0.01]),
]


@pytest.mark.parametrize(("words", "place", "change"), FORGERIES)
def test_an_altered_file_is_noticed_even_with_a_new_checksum(capsys, words, place, change):
    main(["fit", "data.csv", "--save", "model", *words.split()])
    assert main(["audit", "model", "data.csv"]) == ("--max-time" in words)
    whole = json.loads(Path("model").read_text())
    *path, last = (int(step) if step.isdigit() else step for step in place.split("/"))
    part = whole["content"]
    for step in path:
        part = part[step]
    part[last] = change(part[last])
    with pytest.raises(dg.InputError, match="altered"):
        loaded(json.dumps(whole).encode())
    Path("model").write_bytes(sealed(whole))
    capsys.readouterr()
    assert main(["audit", "model", "data.csv"]) == 2
    assert ("not the data" if place == "classes" else "altered") in capsys.readouterr().err


def test_a_w_beside_the_multipliers_is_checked_against_them(capsys):
    beta = dg.verify(dg.soft_svm(X, y)).beta
    dg.save(dg.check(dg.soft_svm(X, y), beta=beta), "model")
    assert main(["audit", "model", "data.csv"]) == 0
    whole = json.loads(Path("model").read_text())
    machine = whole["content"]["machines"][0]
    machine["w"] = nudged(machine["w"])
    Path("model").write_bytes(sealed(whole))
    assert main(["audit", "model", "data.csv"]) == 2
    assert "its w is not" in capsys.readouterr().err


def test_a_truncated_newer_or_foreign_file_gets_a_clear_message():
    content = OLD.read_bytes()
    for size in [*range(40), *range(40, len(content) - 2, 97)]:
        with pytest.raises(dg.InputError, match="truncated"):
            loaded(content[:size])
    with pytest.raises(dg.InputError, match=r"version 3.*upgrade"):
        loaded(content.replace(b'"version": 1', b'"version": 3'))
    with pytest.raises(dg.InputError, match="pickle"):
        loaded(pickle.dumps({}))
    for foreign in (b"[" * 100_000, b"{}", b"\xff\xfe\x00"):
        with pytest.raises(dg.InputError, match="not a dualgap model"):
            loaded(foreign)


ODD = [None, True, -1, 0, 2, 10**9, 10**400, 1e308, -1e-320, float("nan"), "", "1/0", "1/3", "AAAA", "\ud800"]
ODD += ["linear", "svr", "platt", "pla", "one-class", "target", "weight", [], [0], ["a", "a"], {}]


def places(value):
    for step in value if isinstance(value, dict) else range(len(value)):
        yield value, step
        if isinstance(value[step], dict | list):
            yield from places(value[step])


def test_a_fuzzed_file_is_refused_or_works(rounds=1500):
    main(["fit", "data.csv", "--exact", "-C", "1/7", "--save", "model"])
    originals = [(json.loads(Path(a).read_text()), b) for a, b in ((OLD, PARTS), ("model", "data.csv"))]
    chance, opened = random.Random(0), 0
    for _ in range(rounds):
        whole, data = copy.deepcopy(chance.choice(originals))
        spots = list(places(whole["content"]))
        (part, step), (other, other_step) = chance.sample(spots, 2)
        part[step] = copy.deepcopy(chance.choice([chance.choice(ODD), other[other_step]]))
        if chance.random() < 0.1:
            del part[step]
        try:
            model = loaded(sealed(whole))
            opened += 1
            training = model._training
            rows = read(data, ReadOptions(drop_missing=True), task=training.model.task, like=training.layout)
            assert np.isfinite(model.decision_function(rows.X)).all()
            assert len(model.predict(rows.X)) == 6
            recheck(model, rows)
        except dg.InputError:
            pass
    assert rounds / 20 < opened < rounds / 2
