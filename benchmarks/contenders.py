"""The measurements of the speed benchmark. Each is made in a process of its own."""

import resource
import statistics
import sys
import time
import tracemalloc
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np

import dualgap as dg
from benchmarks.workloads import WORKLOADS, Folders, Workload, synthetic
from dualgap.core.candidate import Candidate
from dualgap.core.numbers import dense
from dualgap.verifier import certify

MIB = 2**20
WARM_UP_ROWS = 600


@dataclass(frozen=True)
class Run:
    seconds: float
    processor_seconds: float  # summed over the cores
    mebibytes: float  # the peak of the whole process: interpreter, libraries and data too
    shape: tuple[int, int]
    gap: float | None = None
    verdict: str | None = None  # ours only
    support: int = 0


def _dualgap(workload: Workload, X: Any, y: Any) -> dg.Report:
    return dg.solve(workload.problem(X, y), progress=False)


def _libsvm_like(module: str) -> Callable[[Workload, Any, Any], Candidate]:
    def fit(workload: Workload, X: Any, y: Any) -> Candidate:
        svm = import_module(module)
        kernel = {"kernel": "linear"} if workload.gamma is None else {"gamma": workload.gamma}
        if workload.epsilon is None:
            model = svm.SVC(C=workload.C, **kernel).fit(X, y)
        else:
            model = svm.SVR(C=workload.C, epsilon=workload.epsilon, **kernel).fit(X, y)
        beta = np.zeros(len(y))
        beta[model.support_] = dense(model.dual_coef_).ravel()
        return Candidate(beta=beta, b=float(np.ravel(model.intercept_)[0]))

    return fit


def _linear_svc(workload: Workload, X: Any, y: Any) -> Candidate:
    from sklearn.svm import LinearSVC

    model = LinearSVC(C=workload.C, loss="hinge", random_state=0).fit(X, y)
    return Candidate(w=model.coef_[0], b=float(model.intercept_[0]))


def _clarabel(workload: Workload, X: Any, y: Any) -> Candidate:
    """What a cvxpy user would write: the primal for the linear kernel, else the dual."""
    import cvxpy as cp

    y = np.where(y == y.max(), 1.0, -1.0)
    if workload.gamma is None:
        w, b, xi = cp.Variable(X.shape[1]), cp.Variable(), cp.Variable(len(y), nonneg=True)
        margins = (y[:, None] * X) @ w + b * y >= 1 - xi
        cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + workload.C * cp.sum(xi)), [margins]).solve("CLARABEL")
        return Candidate(beta=y * margins.dual_value, w=w.value, b=float(b.value))
    Q, alpha = dg.Gaussian(workload.gamma)(X, X) * np.outer(y, y), cp.Variable(len(y))
    objective = cp.Maximize(cp.sum(alpha) - cp.quad_form(alpha, cp.psd_wrap(Q)) / 2)
    cp.Problem(objective, [alpha >= 0, alpha <= workload.C, y @ alpha == 0]).solve("CLARABEL")
    return Candidate(beta=y * alpha.value)


CONTENDERS: dict[str, Callable[[Workload, Any, Any], Any]] = {
    "dualgap": _dualgap,
    "scikit-learn": _libsvm_like("sklearn.svm"),
    "intelex": _libsvm_like("sklearnex.svm"),
    "LinearSVC": _linear_svc,
    "Clarabel": _clarabel,
}


def timed(work: Callable[[], Any], times: int) -> tuple[float, Any]:
    """The median time, and the last result."""
    seconds = []
    for _ in range(times):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def measure(name: str, contender: str, folders: Folders, judged: bool) -> Run:
    """Time a fit from the arrays on, after a small fit that loads the libraries. Then judge a peer."""
    warnings.simplefilter("ignore")  # a peer that does not converge shows it in its gap
    workload, fit = WORKLOADS[name], CONTENDERS[contender]
    X, y = workload.load(folders)
    few = np.linspace(0, len(y) - 1, min(len(y) // 4, WARM_UP_ROWS), dtype=int)
    fit(workload, X[few], y[few])
    before = time.process_time()
    seconds, answer = timed(lambda: fit(workload, X, y), workload.fits)
    processor_seconds = (time.process_time() - before) / workload.fits
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    run = Run(seconds, processor_seconds, peak / MIB, X.shape)
    if isinstance(answer, dg.Report):
        support = 0 if answer.beta is None else int(np.count_nonzero(answer.beta))
        return replace(run, gap=answer.relative_gap, verdict=str(answer.verdict), support=support)
    if not judged:
        return run
    problem = workload.problem(X, y)
    if answer.beta is None:  # a primal point alone is held against our dual point
        answer = replace(answer, beta=dg.solve(problem, progress=False).beta)
    return replace(run, gap=certify(problem, answer).relative_gap)


def matrix_rates() -> dict[str, tuple[float, float]]:
    """GFLOPS in each precision: numpy's matrix product, and the solver's Gaussian kernel sums at d = 784."""
    from dualgap.solvers.compiled.tiled_kernel import TiledKernel, kernel_form
    from dualgap.solvers.gram import Gram
    from dualgap.solvers.threads import Team

    X = np.random.default_rng(0).random((6000, 784))
    problem = dg.one_class(X, kernel=dg.Gaussian(0.01))
    rows, operations = np.arange(len(X)), 2 * len(X) * X.size / 1e9

    def rates(dtype: str, team: Team) -> tuple[float, float]:
        A, B, product = X.astype(dtype), X.T.astype(dtype), np.zeros((len(X), len(X)), dtype)
        sums = Gram(problem, team=team, tiled=TiledKernel(kernel_form(problem), dtype)).sums(rows)
        ours = timed(lambda: sums(rows, np.ones(len(X))), 5)[0]
        return operations / timed(lambda: np.matmul(A, B, out=product), 5)[0], operations / ours

    with Team() as team:
        return {dtype: rates(dtype, team) for dtype in ("float32", "float64")}


def checking(folders: Folders) -> dict[str, tuple[float, float]]:
    """Seconds and MiB allocated at N = 5,000: `check` on an optimal answer, and one Gram matrix."""
    from sklearn.metrics.pairwise import rbf_kernel

    X, y = synthetic(5000, 20)(folders)
    problem = dg.soft_svm(X, y, kernel=dg.Gaussian(0.05))
    optimum = dg.solve(problem, progress=False)
    if (verdict := dg.check(problem, alpha=optimum.alpha, b=optimum.b).verdict) != "optimal":
        raise RuntimeError(f"the answer to be checked is {verdict}")
    jobs: dict[str, Callable[[], Any]] = {
        "`dg.check`": lambda: dg.check(problem, alpha=optimum.alpha, b=optimum.b),
        "Gram matrix, `dg.Gaussian`": lambda: problem.kernel(X, X).shape,
        "Gram matrix, scikit-learn": lambda: rbf_kernel(X, gamma=0.05).shape,
    }
    found = {}
    for name, job in jobs.items():
        seconds = timed(job, 7)[0]
        tracemalloc.start()
        job()
        found[name] = seconds, tracemalloc.get_traced_memory()[1] / MIB
        tracemalloc.stop()
    return found
