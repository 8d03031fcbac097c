"""Damaged model files end in one message or in a verdict that is true of the file as it stands."""

import json
import random
import re
import tracemalloc

import numpy as np
import pytest

from dualgap.core.errors import InputError, LimitError
from dualgap.io.peers import parse_model_file
from tests.auditing.support import audited, run

# At C = 1 the optimum has w = (1, 0), b = −1 and the objective ½. LIBLINEAR's model has ½‖w‖² = 49/128
# and the scores −5/8, 7/8, 15/8 and −9/8.
DATA = "-1 2:1\n+1 1:2 2:1\n+1 1:3\n-1 1:-1\n"
LIBSVM = """svm_type c_svc
kernel_type linear
nr_class 2
total_sv 2
rho 1
label 1 -1
nr_sv 1 1
SV
0.5 1:2 2:1\x20
-0.5 2:1\x20
"""
SEVERAL = """svm_type nu_svc
kernel_type polynomial
degree 2
gamma 0.5
coef0 1
nr_class 3
total_sv 3
rho 0.25 -1 1e-05
label 3 1 2
probA 1 2 3
probB 4 5 6
nr_sv 1 1 1
SV
0.5 0.25 1:2 2:1\x20
-0.5 1 2:1\x20
-0.25 -1\x20
"""
LIBLINEAR = """solver_type L2R_L2LOSS_SVC
nr_class 2
label 1 -1
nr_feature 2
bias 1
w
0.75\x20
-0.25\x20
-0.375\x20
"""
FILES = [LIBSVM, SEVERAL, LIBLINEAR]
WORDS = [
    "0",
    "-1",
    "3",
    "0.25",
    "nan",
    "inf",
    "1e150",
    "1e-320",
    "1e999",
    "2000000000",
    "9" * 5000,
    "1_0",
    "١",
]
WORDS += ["", "\n", "\0", ":", "#", "0x10", "1,5", "qid", "SV", "w", "rho", "rbf", "precomputed", "one_class"]
WORDS += ["nu_svc", "nu_svr", "epsilon_svr", "L2R_LR", "L2R_L1LOSS_SVR_DUAL", "ONECLASS_SVM"]


def mutants(text, count, seed=0):
    chance = random.Random(seed)
    for _ in range(count):
        pieces = re.split(r"([ :\n])", text)
        for _ in range(chance.choice([1, 1, 2, 3])):
            place, other = chance.randrange(len(pieces)), chance.choice(pieces)
            pieces[place] = chance.choice(
                [chance.choice(WORDS), chance.choice(WORDS[:8]), other, pieces[place] * 2]
            )
        yield "".join(pieces).encode()


@pytest.mark.parametrize("text", FILES)
def test_reading_and_writing_agree_however_the_file_was_saved(text):
    for content in (
        text,
        text.replace("\n", "\r\n"),
        "\ufeff" + text,
        text + "\n\n",
        text.replace(" ", "\t"),
    ):
        assert parse_model_file(content.encode()).text() == text


def test_objectives_by_hand(tmp_path, capsys):
    (tmp_path / "data").write_text(DATA)
    for text, objective, verdict in [
        (LIBSVM, 0.5, "optimal"),
        (LIBLINEAR, 49 / 128 + 9 / 64 + 1 / 64, "not-optimal"),
    ]:
        (tmp_path / "model").write_text(text)
        report = audited(capsys, tmp_path / "model", tmp_path / "data", "-C", 1)
        assert report["primal"] == pytest.approx(objective, rel=1e-12)
        assert report["verdict"] == verdict


@pytest.mark.parametrize("text", FILES)
def test_no_truncation_is_read_as_a_model_that_it_is_not(text):
    for end in range(len("solver_type"), len(text) - 1):
        with pytest.raises(InputError, match="truncated"):
            parse_model_file(text[:end].encode())


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        (LIBSVM, "1:2", "2000000000:2"),
        (LIBSVM, "total_sv 2", "total_sv 2000000000"),
        (LIBSVM, "nr_class 2", "nr_class 2000000000"),
        (SEVERAL, "degree 2", "degree 2000000000"),
        (LIBLINEAR, "nr_feature 2", "nr_feature 2000000000"),
        (LIBLINEAR, "nr_class 2", "nr_class 2000000000"),
    ],
)
def test_limits_come_before_the_allocation(text, old, new):
    parse_model_file(text.encode())  # what this imports is not counted
    tracemalloc.start()
    try:
        with pytest.raises(LimitError, match="past the limit"):
            parse_model_file(text.replace(old, new).encode())
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("text", FILES)
def test_fuzzed_files_are_refused_or_read_stably(text):
    read = 0
    for content in mutants(text, 1500):
        try:
            model = parse_model_file(content)
        except InputError as error:
            assert len(str(error)) < 400 and "\n" not in str(error)
            continue
        if model is not None:
            read += 1
            assert parse_model_file(model.text().encode()).text() == model.text()
    assert 30 < read < 1000


@pytest.mark.parametrize("text", [LIBSVM, LIBLINEAR], ids=["libsvm", "liblinear"])
def test_fuzzed_files_never_end_in_a_traceback_or_a_false_optimal(tmp_path, capsys, text):
    (tmp_path / "data").write_text(DATA)
    statuses = set()
    for content in dict.fromkeys(mutants(text, 500, seed=1)):
        try:
            model = parse_model_file(content)
        except InputError:
            continue
        (tmp_path / "model").write_bytes(content)
        status, out, err = run(capsys, "audit", tmp_path / "model", tmp_path / "data", "-C", 1, "--json")
        statuses.add(status)
        assert err.count("\n") == 1 if status == 2 else json.loads(out)["primal"] > 0
        if status == 0 and model.kind == "c_svc":
            sign = model.labels[0]
            w = sign * (model.coefficients @ model.vectors)[0]
            np.testing.assert_allclose([*w[1:], sign * model.rho[0]], [1, 0, 1], atol=1e-8)
    assert {1, 2} <= statuses
