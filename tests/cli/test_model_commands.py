import json
import os
import time

import numpy as np
import pytest

import dualgap as dg
from dualgap.api.comparing import Run, Worker, judged
from dualgap.cli import main
from dualgap.core.candidate import Candidate
from dualgap.core.models import MODELS

X6, Y6 = [[0], [3], [4], [6], [7], [10]], [-1, -1, 1, -1, 1, 1]


@pytest.fixture
def six(tmp_path):
    (tmp_path / "six.csv").write_text("x,y\n0,-1\n3,-1\n4,1\n6,-1\n7,1\n10,1\n")
    return str(tmp_path / "six.csv")


def test_models_counts_the_lectures_sizes(capsys):
    assert main(["models", "--json"]) == 0
    models = {model["name"]: model for model in json.loads(capsys.readouterr().out)["models"]}
    assert list(models) == list(MODELS) and not models["pla"]["has_dual"]
    for name, form, size in (
        ("soft-svm", "slack", ("d+1+N", "2N")),
        ("soft-svm", "dual", ("N", "2N+1")),
        ("svr", "two-slack", ("d+1+2N", "4N")),
        ("svr", "dual", ("2N", "4N+1")),
        ("platt", "sigmoid", ("2", "0")),
    ):
        assert tuple(models[name]["sizes"][form].values()) == size


def test_models_prints_the_map(capsys):
    assert main(["models"]) == 0
    out = capsys.readouterr().out
    assert "soft classification" in out and all(name in out for name in MODELS)


@pytest.mark.parametrize("model", ["platt", "mistake-count", "pocket"])
def test_a_model_without_a_dual_has_a_null_verdict(model, six, capfd):
    assert main(["verify", six, "--model", model, "--seed", "1", "--json"]) == 0
    found = json.loads(capfd.readouterr().out)
    assert found["verdict"] is None and found["dual"] is None and "no dual" in found["reason"]


def test_compare_runs_both_sides_of_each_solver(six, capfd):
    assert main(["compare", six, "--json", "--tol", "1e-5"]) == 0
    out, err = capfd.readouterr()
    runs = {(run["solver"], run["side"]): run for run in json.loads(out)["solvers"]}
    assert not err and runs["SCIPY", "dual"]["found"] is None
    for solver in ("CLARABEL", "OSQP", "SCIP"):  # SCIP gives no multipliers
        for side in ("primal", "dual"):
            assert runs[solver, side]["value"] == pytest.approx(25 / 8, rel=1e-4)
    assert runs["CLARABEL", "primal"]["found"] == runs["CLARABEL", "dual"]["found"] == "optimal"


@pytest.mark.parametrize(
    ("side", "point", "found", "gap"),
    [
        ("primal", Candidate(np.ones(6), w=np.array([0.5]), b=-2.5), "optimal", 0),
        ("primal", Candidate(w=np.array([1.0]), b=-5.0), "not-optimal", 1 - 3.125 / 4.5),
        ("dual", Candidate(np.array([0, -0.625, 1, -1, 0.625, 0])), "optimal", 0),
        ("dual", Candidate(np.array([0, -0.5, 1, -1, 0.5, 0])), "not-optimal", 1 - 3 / 3.125),
    ],
)
def test_each_side_is_judged_on_its_own(side, point, found, gap):
    run = judged(Run("any", side, "optimal", 3.125, 0), point, dg.solve(dg.soft_svm(X6, Y6)), 1e-9)
    assert run.found == found and run.relative_gap == pytest.approx(gap, abs=1e-12)


def test_a_wrong_word_on_whether_there_is_an_optimum_is_shown():
    soft, hard = dg.verify(dg.soft_svm(X6, Y6)), dg.verify(dg.hard_svm(X6, Y6))
    assert judged(Run("any", "dual", "optimal", 1, 0), Candidate(np.ones(6)), hard, 1e-9).found == "unbounded"
    assert judged(Run("any", "primal", "infeasible", None, 0), None, soft, 1e-9).found == "an optimum exists"


def test_a_solver_that_prints_hangs_or_crashes_spoils_nothing(capfd):
    worker = Worker()
    try:
        assert worker.call(60, os.write, 1, b"noise") == 5
        assert worker.call(0.05, time.sleep, 600)[0].status == "timed out"
        assert worker.call(60, os._exit, 1)[0].status == "crashed"
    finally:
        worker.close()
    assert capfd.readouterr().out == ""


def test_compare_refuses_a_model_without_a_dual(six, capsys):
    assert main(["compare", six, "--model", "pla"]) == 2 and "no dual" in capsys.readouterr().err
