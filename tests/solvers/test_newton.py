"""Newton's method and the Cholesky solve, held to the verifier and to scikit-learn."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_svmlight_file
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import LinearSVR

from dualgap.core.candidate import Candidate
from dualgap.core.kernels import Gaussian, Linear, Polynomial
from dualgap.core.models import CONVEX, MODELS
from dualgap.core.problem import Problem, make_problem
from dualgap.solvers import newton
from dualgap.solvers.budget import Budget
from dualgap.verifier import certify
from tests.shared import SHARED, shared_cases

pytestmark = pytest.mark.filterwarnings("error")
SMOOTH = [name for name in CONVEX if MODELS[name].loss.smooth]
DISTINCT = ["logistic", "kernel-logistic", "squared-hinge", "lssvm"]


def solved(problem, start=None, gram=None, **budget):
    """The first certified report, or else the last one, and the name of its step."""
    for name, candidate in newton.candidates(problem, 1e-9, Budget(**budget), start, gram=gram):  # noqa: B007
        report = certify(problem, candidate, own=True)
        if report.verdict == "optimal":
            break
    return report, name


def data(N=60, d=3, noise=0.5):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N, d))
    return X, X[:, 0] + X[:, -1] + noise * rng.normal(size=N)


def test_logistic_regression_agrees_with_scikit_learn():
    (X, y), weights = data(), np.linspace(0.2, 3, 60)
    report, _ = solved(make_problem("logistic", X, y > 0.5, C=3, sample_weight=weights))
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-13).fit(X, y > 0.5, 3 * weights)
    np.testing.assert_allclose([*report.w, report.b], [*peer.coef_[0], *peer.intercept_], atol=1e-6)


def test_ridge_regression_agrees_with_scikit_learn():
    X, y = data()
    report, name = solved(make_problem("ridge", X, y, lam=2))
    np.testing.assert_allclose(report.w, Ridge(alpha=2, fit_intercept=False).fit(X, y).coef_, rtol=1e-11)
    assert name == "Cholesky"


def test_kernel_ridge_regression_agrees_with_scikit_learn():
    X, y = data()
    report, _ = solved(make_problem("kernel-ridge", X, y, lam=0.1, kernel=Gaussian(0.3)))
    peer = KernelRidge(alpha=0.1, kernel="rbf", gamma=0.3).fit(X, y)
    np.testing.assert_allclose(report.beta, peer.dual_coef_, atol=1e-10)


def test_the_squared_tube_agrees_with_scikit_learn():
    X, y = data()
    report, _ = solved(make_problem("ridge", X, y).with_parameters(epsilon=0.4))
    peer = LinearSVR(
        epsilon=0.4, loss="squared_epsilon_insensitive", fit_intercept=False, tol=1e-10, max_iter=10**5
    )
    np.testing.assert_allclose(report.w, peer.fit(X, y).coef_, atol=1e-7)
    assert ((report.beta == 0) == (np.abs(y - report.scores) < 0.4)).all()


@pytest.mark.parametrize("kernel", [Linear(), Gaussian(0.3)])
@pytest.mark.parametrize("epsilon", [0, 0.4])
def test_a_squared_loss_with_a_free_b(kernel, epsilon):
    X, y = data()
    problem = make_problem(replace(MODELS["ridge"], intercept=None), X, y + 1000, kernel=kernel)
    assert solved(problem.with_parameters(epsilon=epsilon))[0].verdict == "optimal"


def _kernel_cases():
    def is_ours(case):
        return "gaussian" in case["args"] and any(f"--model {name} " in case["args"] for name in SMOOTH)

    return [case for case in shared_cases("real.json") if case.values[0] is None or is_ours(case.values[0])]


@pytest.mark.parametrize("case", _kernel_cases())
def test_real_cases(case):
    path, model = SHARED / "data" / case["data"], case["args"].split()[1]
    if case["data"] == "heart_scale":
        problem = make_problem(model, *load_svmlight_file(str(path)), kernel=Gaussian(1 / 13))
    else:
        table = np.loadtxt(path, delimiter=";", skiprows=1)
        problem = make_problem(model, table[:, :-1], table[:, -1], lam=1, kernel=Gaussian(0.01))
    report, _ = solved(problem)
    assert report.verdict == "optimal"
    assert report.primal == pytest.approx(case["expected"]["objective"], rel=2e-9)


@pytest.mark.parametrize("model", DISTINCT)
@pytest.mark.parametrize("C", [1e-12, 1, 1e6, 1e12])
@pytest.mark.parametrize("kernel", [Linear(), Gaussian(0.3), Polynomial(2)], ids=lambda kernel: kernel.name)
@pytest.mark.parametrize("noise", [0, 1], ids=["separable", "overlapping"])
def test_any_c_with_repeated_rows(model, C, kernel, noise):
    X, y = data(30, 2, noise)
    rows = np.r_[:30, :5]
    assert solved(make_problem(model, X[rows], y[rows] > 0, C=C, kernel=kernel))[0].verdict == "optimal"


@pytest.mark.parametrize("model", DISTINCT)
@pytest.mark.parametrize("C", [1e-6, 1, 1e8])
def test_unscaled_breast_cancer(model, C):
    assert solved(make_problem(model, *load_breast_cancer(return_X_y=True), C=C))[0].verdict == "optimal"


@pytest.mark.parametrize("model", DISTINCT)
def test_a_kernel_matrix_beyond_the_memory(model, monkeypatch):
    X, y = data(700, 4)
    problem = make_problem(model, X, y > 0, C=5, kernel=Gaussian(0.2))
    reference, sizes, gram = solved(problem)[0], [], Problem.gram

    def watched(*arguments):
        sizes.append((block := gram(*arguments)).size)
        return block

    monkeypatch.setattr(Problem, "gram", watched)
    report, _ = solved(problem, memory=2**20)
    assert report.verdict == reference.verdict == "optimal"
    assert report.primal == pytest.approx(reference.primal, rel=2e-9)
    assert max(sizes) < 700**2


@pytest.mark.parametrize("model", DISTINCT)
@pytest.mark.parametrize("shape", [(200, 900), (900, 200)])
def test_conjugate_gradients_on_sparse_data(model, shape):
    rng = np.random.default_rng(0)
    common = rng.random((shape[0], 3)) + 5
    X = sparse.hstack([sparse.random_array(shape, density=0.02, rng=rng), common])
    problem = make_problem(model, X, rng.random(shape[0]) < 0.4, C=10)
    report, reference = solved(problem, memory=2**16)[0], solved(problem)[0]
    assert report.verdict == reference.verdict == "optimal"
    assert report.primal == pytest.approx(reference.primal, rel=2e-9)


def test_a_ready_gram_matrix_is_used_and_left_alone(monkeypatch):
    X, y = data()
    problem = make_problem("logistic", X, y > 0, kernel=Gaussian(0.3))
    gram = problem.gram()
    gram.setflags(write=False)
    with monkeypatch.context() as patch:
        patch.delattr(Problem, "gram")
        _, candidate = next(newton.candidates(problem, 1e-9, Budget(), gram=gram))
    assert certify(problem, candidate, own=True).verdict == "optimal"


@pytest.mark.parametrize("model", ["logistic", "squared-hinge"])
@pytest.mark.parametrize("kernel", [Linear(), Gaussian(0.3)])
def test_warm_starts(model, kernel):
    (X, y), cold, warm = data(), [], []
    problem = make_problem(model, X, y > 0, C=10, kernel=kernel)
    first, _ = solved(problem, on_progress=lambda *step: cold.append(step))
    rough = Candidate(beta=first.beta * (1 + 1e-7))
    assert solved(problem, rough, on_progress=lambda *step: warm.append(step))[0].verdict == "optimal"
    assert len(warm) == 1 < len(cold)
    for start in (
        rough,
        Candidate(beta=np.full(60, np.nan)),
        Candidate(beta=np.full(60, 1e200)),
        Candidate(),
    ):
        assert solved(problem.with_parameters(C=1000), start)[0].verdict == "optimal"


def test_an_interrupt_gives_the_best_point_so_far():
    X, y = data()
    problem, budget = make_problem("logistic", X, y > 0, C=10, kernel=Gaussian(0.3)), Budget()
    budget.on_progress = lambda phase, gap: setattr(budget, "interrupted", gap < 0.1)
    ((_, candidate),) = newton.candidates(problem, 1e-9, budget)
    assert 1e-9 < certify(problem, candidate, own=True).relative_gap < 0.1


def test_numba_is_not_loaded():
    code = "import sys, dualgap.solvers.methods; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
