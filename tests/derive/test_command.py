import json
from pathlib import Path

import pytest

from dualgap.cli import main

ANSWER = """
import cvxpy as cp
print("a student's own output")

def dual(X, y, C):
    alpha = cp.Variable(len(y), name="alpha")
    objective = cp.sum(alpha) - cp.sum_squares((X.T * y) @ alpha) / 2
    return cp.Problem(cp.Maximize(objective), [y @ alpha == 0, alpha >= 0, alpha <= C])

def back(alpha, y):
    return y * alpha
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "right.py").write_text(ANSWER, encoding="utf-8-sig")
    return tmp_path


def test_a_correct_answer_exits_0_and_leaves_no_file(folder, capfd):
    assert main(["check-dual", "right.py:dual", "--recover", "back", "--examples", "0", "--json"]) == 0
    assert json.loads(capfd.readouterr().out)["verdict"] == "no-counterexample"
    assert [path.name for path in folder.iterdir()] == ["right.py"]


def test_no_answer_stops_the_rest(folder, capfd):
    (folder / "right.py").write_text(ANSWER.replace("<= C", "<= 2 * C"))
    (folder / "crash.py").write_text("import os; os._exit(7)")
    (folder / "numpy.py").write_text("def dual(:")
    assert main(["check-dual", "absent.py:dual", ".", "--function", "dual", "--json"]) == 1
    answers = json.loads(capfd.readouterr().out)["answers"]
    assert [answer["verdict"] for answer in answers] == ["inconclusive"] * 3 + ["refuted"]
    for answer, cause in zip(answers, ["no such file", "status 7", "SyntaxError", "too high"], strict=True):
        assert cause in answer["reason"]
    namespace = {}
    exec(answers[-1]["snippet"], namespace)
    assert namespace["result"].verdict == "refuted"


def test_a_loop_is_stopped(folder, capfd):
    (folder / "loop.py").write_text("while True: pass")
    assert main(["check-dual", "loop.py:dual", "--timeout", "0.5"]) == 1
    assert "inconclusive: it did not finish" in capfd.readouterr().out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["right.py"], "FILE.py:FUNCTION"),
        (["absent.py:dual"], "no such file"),
        (["right.py:duel"], "it defines dual, back"),
        (["right.py:dual", "--mapping", "back"], "needs --equivalent"),
        (["right.py:dual", "--against", "pla"], "has no dual"),
        (["right.py:dual", "--against", "absent.py:primal"], "absent.py"),
    ],
)
def test_bad_input_exits_2(folder, capfd, words, message):
    assert main(["check-dual", *words]) == 2
    output = capfd.readouterr()
    assert output.out == ""
    assert message in output.err


CLAIMS = """
from tests.derive.gallery import lasso, lasso_dual, regression
from tests.derive.test_check_equivalent import lambda_form, norm_bound

def radius(w):
    return {"R": w @ w}
"""


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("own.py:lasso_dual --against own.py:lasso --instances regression", 0),
        ("own.py:lasso_dual --against own.py:lasso --instances own.py:regression --parameter slip=0,1", 1),
        ("own.py:norm_bound --equivalent --mapping radius", 0),
        ("own.py:lambda_form --equivalent --scale 2 --variable w", 1),
    ],
)
def test_instances_and_two_primals_have_flags(folder, capfd, monkeypatch, words, status):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    (folder / "own.py").write_text(CLAIMS)
    assert main(["check-dual", *words.split(), "--examples", "2", "--json"]) == status
    assert json.loads(capfd.readouterr().out)["verdict"] == ("no-counterexample", "refuted")[status]
