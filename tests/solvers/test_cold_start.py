"""The first small solves of a command, which do without numba."""

import subprocess
import sys

import numpy as np
import pytest

import dualgap as dg
from dualgap.solvers.budget import Budget
from dualgap.solvers.cold_start import cold_start, in_numpy
from dualgap.verifier import certify
from tests.solvers.test_decomposition import GAUSSIAN, QUADRATIC, curved, problem_on


@pytest.mark.parametrize("model", ["soft-svm", "svr", "quantile", "squared-hinge", "one-class"])
@pytest.mark.parametrize("kernel", [GAUSSIAN, QUADRATIC, "precomputed"], ids=str)
def test_numpy_alone_reaches_the_optimum(model, kernel):
    X, targets = curved(120)
    X = GAUSSIAN(X, X) if kernel == "precomputed" else X
    problem = problem_on(model, X, targets, kernel=kernel, C=0.5, sample_weight=0.1 + np.arange(120) % 3)
    with cold_start():
        assert certify(problem, in_numpy(problem, Budget()), own=True).verdict == "optimal"


def test_it_is_tried_only_when_asked_for_and_while_the_allowance_lasts():
    problem = problem_on("soft-svm", *curved(400), kernel=GAUSSIAN)
    large = problem_on("soft-svm", *curved(6000), kernel=GAUSSIAN)
    assert in_numpy(problem, Budget()) is None
    with cold_start():
        assert in_numpy(large, Budget()) is None
        assert in_numpy(problem, Budget()) is not None
        assert any(in_numpy(problem, Budget()) is None for _ in range(300))
        assert dg.solve(problem).verdict == "optimal"


def test_the_command_fits_a_small_file_without_numba(tmp_path):
    X, targets = curved(900)
    np.savetxt(tmp_path / "rows.csv", np.column_stack([X, targets > 0]), delimiter=",")
    words = ["fit", str(tmp_path / "rows.csv"), "--kernel", "gaussian"]
    code = f"import sys, dualgap.cli; sys.exit(dualgap.cli.main({words}) or 'numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=False).returncode == 0
