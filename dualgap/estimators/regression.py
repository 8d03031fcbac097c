"""The regressors."""

from dataclasses import replace
from itertools import cycle
from typing import Any, Self

import numpy as np
from scipy import linalg
from sklearn.base import MultiOutputMixin, RegressorMixin

from dualgap.core.errors import InputError
from dualgap.core.kernels import Linear
from dualgap.core.numbers import Array, Matrix, parameter, real_array
from dualgap.core.problem import Problem
from dualgap.core.report import Report, Verdict
from dualgap.estimators.base import KernelMachine
from dualgap.estimators.parameters import Effort, sample_weights
from dualgap.estimators.spaces import pairwise_kernel

SHARED_GRAM_ROWS = 8_000


class _Regressor(RegressorMixin, KernelMachine):
    def predict(self, X: Any) -> Array:
        """The values wᵀz + b."""
        scores = self._scores(X)
        return scores.reshape(-1, *self._target_shape)

    def predict_certain(self, X: Any, *, atol: float | None = None, diagonal: Any = None) -> Array:
        """True for each prediction that no exact optimum would move by more than `atol`.

        By default that is a thousandth of the range of the training targets. With a precomputed kernel,
        `diagonal` must give K(x, x) for each row.
        """
        scores, (low, high) = self._scores(X), self._score_bounds(X, diagonal)
        if atol is None:
            targets = [report.problem.y[report.problem.weights > 0] for report in self._reports]
            allowed = np.ptp(targets, axis=1) / 1000
        else:
            allowed = float(parameter("atol", atol, sign="non-negative"))
        return (np.maximum(high - scores, scores - low) < allowed).reshape(-1, *self._target_shape)


class SVR(_Regressor):
    """Support vector regression, in place of `sklearn.svm.SVR`.

    The parameters mean what those of `SVC` do, but C must be finite. The fitted attributes are
    scikit-learn's, with `certificate_` and `intercept_range_`.

    Args:
        epsilon: Half the width of the tube within which an error costs nothing.
    """

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve and certify the problem. A row's cost is C times its `sample_weight`."""
        X, y = self._read_training(X, y, y_numeric=True)
        weights, rows, view = sample_weights(sample_weight, len(y)), np.arange(len(y)), self._open_space(X)
        problem = self._space.problem(
            "svr",
            view,
            rows,
            y.astype(float),
            C=parameter("C", self.C),
            epsilon=self.epsilon,
            sample_weight=weights,
        )
        self.n_iter_, self._target_shape = int(self._solve(view, [(rows, problem)])[0]), ()
        beta = self._by_row("beta", len(y)).toarray().T
        support = np.flatnonzero(beta)
        self.n_support_ = np.array([len(support)], dtype=np.int32)
        self._keep_support(X, support, beta[:, support])
        self._certify()
        return self

    @property
    def coef_(self) -> Matrix:
        """For the linear kernel: w, as one row."""
        return self._linear_coefficients()


class KernelRidge(MultiOutputMixin, _Regressor):
    """Kernel ridge regression, in place of `sklearn.kernel_ridge.KernelRidge`. It has no intercept.

    Each target is its own problem, certified to a relative gap of 1e-9.

    Args:
        alpha: λ, or one for each target. At 0 there is no dual, so the fit is `undecided`.
        kernel: A kernel of `sklearn.metrics.pairwise_kernels` that is positive semidefinite,
            "precomputed", or a callable of two rows.
        gamma: By default 1/d.
        degree: Of the polynomial kernel.
        coef0: Of the polynomial kernel.
        kernel_params: Keywords for a callable kernel.
        warm_start: Whether an iterative solve starts from the last fit.

    Attributes:
        dual_coef_: β, with the shape of y.
        X_fit_: The training rows.
        certificate_: The `Report`; with several targets, a tuple of them that has a joint `verdict`.
        intercept_range_: [0, 0] for each target.
    """

    def __init__(
        self,
        alpha: Any = 1,
        *,
        kernel: Any = "linear",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve and certify one problem for each column of y."""
        X, y = self._read_training(X, y, y_numeric=True, multi_output=True)
        weights, rows = sample_weights(sample_weight, len(y)), np.arange(len(y))
        targets, self._target_shape = y.astype(float).reshape(len(y), -1).T, y.shape[1:]
        alphas = [parameter("alpha", alpha, sign="non-negative") for alpha in np.ravel(self.alpha)]
        if len(alphas) not in (1, len(targets)):
            raise InputError(f"alpha has {len(alphas)} values, but y has {len(targets)} targets")
        view = self._open_space(X)
        first = self._space.problem("kernel-ridge", view, rows, targets[0], sample_weight=weights)
        problems = [
            replace(
                first, y=real_array("y", target)[0], options={"unregularised": not alpha}
            ).with_parameters(C=1 / (2 * alpha) if alpha else 1)
            for target, alpha in zip(targets, cycle(alphas))
        ]
        shares = len(targets) > 1 and len(y) <= SHARED_GRAM_ROWS and not first.is_linear
        self._solve(view, [(rows, problem) for problem in problems], first.gram() if shares else None)
        name = "beta" if isinstance(self._space.kernel, Linear) else "coefficients"
        self.dual_coef_ = self._by_row(name, len(y)).toarray().reshape(y.shape)
        self.X_fit_, self.intercept_range_ = X, np.zeros((len(targets), 2))
        self._certify()
        return self

    def _kernel(self, X: Any) -> Any:
        return pairwise_kernel(self.kernel, X, self.gamma, self.degree, self.coef0, self.kernel_params)

    def _effort(self) -> Effort:
        return Effort()

    def _is_opaque(self) -> bool:
        return False

    def _solved(
        self, effort: Effort, problem: Problem, start: Report | None, gram: Array | None
    ) -> tuple[Report, int]:
        if not problem.options["unregularised"]:
            return effort.solve(problem, start, gram)
        roots = np.sqrt(problem.weights)
        K = problem.gram() * np.outer(roots, roots)
        beta = roots * linalg.lstsq(K, roots * problem.y, cond=len(K) * np.finfo(float).eps)[0]
        reason = "with alpha = 0 there is no dual, so nothing is proved of this least-squares solution"
        point = {"w": problem.X.T @ beta} if problem.is_linear else {"coefficients": beta}
        return Report(problem=problem, verdict=Verdict.UNDECIDED, reason=reason, b=0.0, beta=beta, **point), 1
