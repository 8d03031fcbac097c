"""A report prints on any console, and no solver prints on it."""

import io
import sys
import threading

import numpy as np
import pytest

import dualgap as dg
from dualgap.solvers.silence import silence
from tests.examples import SIX_X, SIX_Y

LABELS = np.where(np.array(SIX_Y) > 0, "猫", "é")
REPORTS = {
    "optimal": lambda: dg.verify(dg.soft_svm(SIX_X, LABELS), exact=True),
    "wrong": lambda: dg.check(dg.svr(SIX_X, SIX_Y), beta=np.ones(6)),
    "infeasible": lambda: dg.solve(dg.hard_svm(SIX_X, LABELS)),
    "platt": lambda: dg.solve(dg.platt(SIX_X, LABELS)),
    "mistake-count": lambda: dg.solve(dg.mistake_count(SIX_X, LABELS)),
    "pocket": lambda: dg.solve(dg.pocket(SIX_X, LABELS, max_updates=5)),
}


@pytest.mark.parametrize("kind", REPORTS)
def test_a_report_prints_in_any_encoding(kind, monkeypatch):
    report = REPORTS[kind]()
    for encoding in ("ascii", "cp1252", "utf-8"):
        monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding, write_through=True))
        print(report)
        text = sys.stdout.buffer.getvalue().decode(encoding)
        assert text.startswith(f"{report.verdict or 'no verdict'}: ")
        assert ("6 x 1" if encoding == "ascii" else "6 × 1") in text
        assert "\\" not in text.replace("\\u732b", "").replace("\\xe9", "")  # each sign has its spelling
    assert report.reason in text


PLANE = np.array([[0, 1], [3, 2], [4, 1], [6, 5], [7, 3], [10, 1.0]])
EXTREME = [dg.svr(PLANE, np.multiply(SIX_Y, 1e100)), dg.soft_svm(PLANE * 1e40, SIX_Y, kernel="poly")]


@pytest.mark.parametrize("solver", [None, "OSQP", "SCS", "SCIP"])
@pytest.mark.parametrize("problem", EXTREME, ids=["targets of 1e100", "a kernel of 1e245"])
def test_no_solver_prints_on_extreme_numbers(problem, solver, capfd):
    dg.verify(problem, solver=solver)
    assert capfd.readouterr() == ("", "")


def test_other_threads_are_heard_while_a_solver_is_silenced(capsys):
    streams = sys.stdout, sys.stderr
    with silence():
        with silence():
            print("a solver", file=sys.stderr)
        print("a solver")
        other = threading.Thread(target=print, args=["another thread"])
        other.start()
        other.join()
    print("afterwards")
    assert capsys.readouterr() == ("another thread\nafterwards\n", "")
    assert (sys.stdout, sys.stderr) == streams


@pytest.mark.parametrize("model", [dg.soft_svm, dg.platt, dg.mistake_count])
def test_a_report_says_that_it_took_a_matrix_as_semidefinite(model):
    nearly = np.array([[1, 1 + 1e-15], [1 + 1e-15, 1]])
    assert "assumed to be positive semidefinite" in str(dg.solve(model(None, [1, -1], kernel=nearly)))
    assert "assumed" not in str(dg.solve(model([[0], [1]], [1, -1], kernel=dg.Gaussian())))
