"""What each side of the speed benchmark does. A job takes the data, and returns the work that is timed.

An earlier release runs the same jobs, so a private name is imported only by the job that needs it.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse

import dualgap as dg

Work = Callable[[], Any]
Job = Callable[[Any, Any], Work]
Point = dict[str, Any]  # a peer's beta, w and b, as far as it has them

SCRIPT = """
from sklearn.datasets import load_svmlight_file
from sklearn.svm import SVC
SVC(gamma="auto").fit(*(part.toarray() if part.ndim == 2 else part for part in load_svmlight_file("rows")))
"""


@dataclass(frozen=True)
class Model:
    """One problem, as each solver is given it. The methods are jobs."""

    C: float = 1.0
    gamma: float | None = None  # of the Gaussian kernel; None for the linear one
    name: str = "soft_svm"
    max_time: float | None = None

    def problem(self, X: Any, y: Any) -> dg.Problem:
        kernel = {} if self.gamma is None else {"kernel": dg.Gaussian(self.gamma)}
        tube = {"epsilon": 1} if self.name == "svr" else {}
        return getattr(dg, self.name)(X, y, C=self.C, **kernel, **tube)

    def dualgap(self, X: Any, y: Any) -> Work:
        return lambda: dg.solve(self.problem(X, y), max_time=self.max_time, progress=False)

    def one_thread(self, X: Any, y: Any) -> Work:
        from threadpoolctl import threadpool_limits

        threadpool_limits(1)
        return self.dualgap(X, y)

    def libsvm(self, X: Any, y: Any, module: str = "sklearn.svm") -> Work:
        svm = import_module(module)
        kernel = {"kernel": "linear"} if self.gamma is None else {"gamma": self.gamma}
        model = svm.SVR(C=self.C, epsilon=1, **kernel) if self.name == "svr" else svm.SVC(C=self.C, **kernel)

        def work() -> Point:
            beta, found = np.zeros(len(y)), model.fit(X, y).dual_coef_
            beta[model.support_] = np.ravel(found.toarray() if sparse.issparse(found) else found)
            return {"beta": beta, "b": float(np.ravel(model.intercept_)[0])}

        return work

    def intelex(self, X: Any, y: Any) -> Work:
        return self.libsvm(X, y, "sklearnex.svm")

    def linear_estimator(self) -> Any:
        from sklearn.linear_model import LogisticRegression
        from sklearn.svm import LinearSVC

        if self.name == "logistic":
            return LogisticRegression(C=self.C)
        return LinearSVC(C=self.C, loss="hinge" if self.name == "soft_svm" else self.name, random_state=0)

    def linear(self, X: Any, y: Any) -> Work:
        model = self.linear_estimator()
        return lambda: {"w": model.fit(X, y).coef_[0], "b": float(model.intercept_[0])}

    def clarabel(self, X: Any, y: Any) -> Work:
        """The linear soft SVM, as a cvxpy user would write it."""
        import cvxpy as cp

        y = np.where(y == y.max(), 1.0, -1.0)

        def work() -> Point:
            w, b, xi = cp.Variable(X.shape[1]), cp.Variable(), cp.Variable(len(y), nonneg=True)
            margins = (y[:, None] * X) @ w + b * y >= 1 - xi
            cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + self.C * cp.sum(xi)), [margins]).solve("CLARABEL")
            return {"beta": y * margins.dual_value, "w": w.value, "b": float(b.value)}

        return work

    def audit(self, X: Any, y: Any) -> Work:
        model = self.linear_estimator().fit(X, y)
        return lambda: dg.audit(model, X, y)

    def check(self, X: Any, y: Any) -> Work:
        optimum = self.dualgap(X, y)()
        return lambda: dg.check(optimum.problem, alpha=optimum.alpha, b=optimum.b)

    def gram_matrix(self, X: Any, y: Any) -> Work:
        from sklearn.metrics.pairwise import rbf_kernel

        return lambda: rbf_kernel(X, gamma=self.gamma)


def usual_grid(job: Callable[[Model, Any, Any], Work]) -> Job:
    """One fit for each of the 110 cells of LIBSVM's grid.py."""
    return _cells([Model(2.0**c, 2.0**g) for c in range(-5, 16, 2) for g in range(3, -16, -2)], job)


def _cells(models: list[Model], job: Callable[[Model, Any, Any], Work]) -> Job:
    def prepare(X: Any, y: Any) -> Work:
        cells = [job(model, X, y) for model in models]
        return lambda: [cell() for cell in cells]

    return prepare


def whole_path(model: Model) -> Job:
    """Every C from a hundredth of the model's to a hundred times it."""
    span = model.C / 100, 100 * model.C
    return lambda X, y: lambda: dg.path(model.problem(X, y), C=span, progress=False)


def fifty_fits(model: Model) -> Job:
    """scikit-learn's, across the range of `whole_path`."""
    return _cells([replace(model, C=C) for C in model.C * np.geomspace(0.01, 100, 50)], Model.libsvm)


def estimator(module: str, kind: str = "SVC", *, predict_one: bool = False, **settings: Any) -> Job:
    """An estimator of a module."""

    def prepare(X: Any, y: Any) -> Work:
        model = getattr(import_module(module), kind)(**settings).fit(X, y)
        return (lambda: model.predict(X[:1])) if predict_one else (lambda: model.fit(X, y))

    return prepare


def command(*arguments: str, first_time: bool = False) -> Job:
    """Python with these arguments, beside the LIBSVM file `rows`. The first time, nothing is compiled yet."""

    def prepare(X: Any, y: Any) -> Work:
        from sklearn.datasets import dump_svmlight_file

        folder = tempfile.mkdtemp()
        dump_svmlight_file(X, y, os.path.join(folder, "rows"), zero_based=False)

        def work() -> None:
            environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
            if first_time:
                environment["NUMBA_CACHE_DIR"] = tempfile.mkdtemp()
            line = [sys.executable, *arguments]
            subprocess.run(line, cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL)

        return work

    return prepare


def reading(module: str, function: str) -> Job:
    def prepare(X: Any, y: Any) -> Work:
        path, read = os.path.join(tempfile.mkdtemp(), "table.csv"), getattr(import_module(module), function)
        header = ",".join([*(f"x{k}" for k in range(X.shape[1])), "y"])
        np.savetxt(path, np.column_stack([X, y]), "%.6g", ",", header=header, comments="")
        return lambda: read(path)

    return prepare
