"""The regressors."""

import math
from dataclasses import replace
from fractions import Fraction
from itertools import cycle
from typing import Any, Self

import numpy as np
import sklearn.kernel_ridge
from scipy import linalg
from sklearn.base import MultiOutputMixin, RegressorMixin

from dualgap.core.arrays import real_array
from dualgap.core.errors import InputError
from dualgap.core.kernels import Kernel
from dualgap.core.numbers import Array, Matrix, parameter
from dualgap.core.problem import Problem, make_problem
from dualgap.core.report import Report, Verdict
from dualgap.estimators.base import CertifiedEstimator, KernelMachine
from dualgap.estimators.exporting import check_same_scores, twin_of
from dualgap.estimators.inputs import sample_weights, unrounded
from dualgap.estimators.parameters import Effort
from dualgap.estimators.support import SupportVectorMachine
from dualgap.fitted.predictor import rounded, weight_matrix
from dualgap.fitted.sklearn_kernels import pairwise_kernel
from dualgap.verifier import undecided, withdrawn
from dualgap.verifier.corollaries.certainty import largest_moves

SHARED_GRAM_ROWS = 8_000
RISING_COSTS = 100.0 ** np.arange(1, 7)  # what C = ∞ tries, in units of the targets' range over max K(x, x)


class CertifiedRegressor(RegressorMixin, CertifiedEstimator):
    def predict(self, X: Any) -> Array:
        """The values wᵀz + b."""
        scores = self._scores(X)
        return scores.reshape(-1, *self._target_shape)

    def predict_certain(self, X: Any, *, atol: float | None = None, diagonal: Any = None) -> Array:
        """True for each prediction that no exact optimum would move by more than `atol`.

        By default that is a thousandth of the range of the training targets. With a precomputed kernel,
        `diagonal` must give K(x, x) for each row.
        """
        moves = largest_moves(self._scores(X), self._score_bounds(X, diagonal))
        if atol is None:
            targets = [report.problem.y[report.problem.weights > 0] for report in self._whole_reports()]
            allowed = np.ptp(targets, axis=1) / 1000
        else:
            allowed = float(parameter("atol", atol, sign="non-negative"))
        return (moves < allowed).reshape(-1, *self._target_shape)

    def _read_targets(self, X: Any, y: Any, **checks: Any) -> tuple[Any, Array]:
        X, checked = self._read_training(X, y, y_numeric=True, **checks)
        self._target_shape = checked.shape[1:]
        return X, unrounded("y", y, checked.astype(float))


class SVR(CertifiedRegressor, SupportVectorMachine):
    """Support vector regression, in place of `sklearn.svm.SVR`.

    The parameters mean what those of `SVC` do. The fitted attributes are scikit-learn's,
    with `certificate_` and `intercept_range_`.

    Args:
        C: The cost of an error. For `numpy.inf` it is raised until it holds no multiplier down.
        epsilon: Half the width of the tube within which an error costs nothing.
    """

    _impl = "epsilon_svr"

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
        X, y = self._read_targets(X, y)
        C = 1 if self._is_hard() else parameter("C", self.C)
        weights, rows = sample_weights(sample_weight, len(y)), np.arange(len(y))

        def solve(seen: Matrix) -> Array:
            settings = {"C": C, "epsilon": self.epsilon, "kernel": self._view.problem_kernel}
            return self._solve(
                seen, [(rows, make_problem("svr", seen, y, sample_weight=weights, **settings))]
            )

        self.n_iter_ = int(self._on_view(X, len(y), solve)[0])
        self._keep_support(X, rows, ())
        self._certify()
        return self

    @property
    def coef_(self) -> Matrix:
        """For the linear kernel: w, as one row."""
        return self._linear_coefficients()

    def _is_hard(self) -> bool:
        return isinstance(self.C, float | np.floating) and math.inf == self.C

    def _solved(
        self, effort: Effort, problem: Problem, start: Report | None, gram: Array | None
    ) -> tuple[Report, int]:
        if not self._is_hard():
            return super()._solved(effort, problem, start, gram)
        kept, total = problem.weights > 0, 0
        unit = (np.ptp(problem.y[kept]) or 1) / (problem.diagonal().max() or 1) / problem.weights[kept].min()
        for C in unit * RISING_COSTS:
            report, rounds = super()._solved(effort, problem.with_parameters(C=C), start, gram)
            start, total = report, total + rounds
            if report.verdict != Verdict.OPTIMAL or report.beta is None:
                break
            if (np.abs(report.beta) <= report.problem.costs / 2).all():
                note = f"C = inf was solved as C = {C:.3g}, which is at least twice every multiplier"
                return report._with(notes=(*report.notes, note)), total
        reason = (
            f"up to C = {C:.3g} no function was found that is within epsilon of every target; "
            "use a finite C or a larger epsilon"
        )
        return withdrawn(report, reason), total


class KernelRidge(MultiOutputMixin, CertifiedRegressor, KernelMachine):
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
        X, y = self._read_targets(X, y, multi_output=True)
        weights, rows = sample_weights(sample_weight, len(y)), np.arange(len(y))
        targets = y.reshape(len(y), -1).T
        alphas = [parameter("alpha", alpha, sign="non-negative") for alpha in np.ravel(self.alpha)]
        if len(alphas) not in (1, len(targets)):
            raise InputError(f"alpha has {len(alphas)} values, but y has {len(targets)} targets")

        def solve(seen: Matrix) -> Problem:
            kernel = self._view.problem_kernel
            first = make_problem("kernel-ridge", seen, targets[0], kernel=kernel, sample_weight=weights)
            problems = [(rows, _ridge(first, target, alpha)) for target, alpha in zip(targets, cycle(alphas))]
            shares = len(targets) > 1 and len(y) <= SHARED_GRAM_ROWS and not first.is_linear
            is_kept = self._view.has_features and first.exact.X is None
            self._solve(first.X if is_kept else seen, problems, first.gram() if shares else None)
            return first

        first = self._on_view(X, len(y), solve)
        columns = [
            (rows, report.beta if first.is_linear else report.coefficients) for report in self._reports
        ]
        self.dual_coef_ = weight_matrix(columns, len(y)).toarray().reshape(y.shape)
        self.X_fit_ = first.X if self._view.has_features and isinstance(X, np.ndarray) else rounded(X)
        self.intercept_range_ = np.zeros((len(targets), 2))
        self._certify()
        return self

    def slim(self) -> Self:
        model = super().slim()
        if self._view.kernel is None:  # new rows bring their own kernel values, so only the height counts
            model.X_fit_ = np.zeros((len(self.dual_coef_), 1))
        elif (used := self.dual_coef_.reshape(len(self.dual_coef_), -1).any(axis=1)).any() and not used.all():
            model.X_fit_, model.dual_coef_ = self.X_fit_[used], self.dual_coef_[used]
        return model

    slim.__doc__ = KernelMachine.slim.__doc__

    def to_sklearn(self) -> Any:
        """The same optimum as a fitted `sklearn.kernel_ridge.KernelRidge`, which predicts without dualgap."""
        self._check_has_model()
        model = twin_of(self, sklearn.kernel_ridge.KernelRidge)
        if isinstance(model.kernel, Kernel):
            raise InputError(
                "scikit-learn's KernelRidge cannot call this kernel; give a function of two rows"
            )
        model.X_fit_, model.dual_coef_ = self.X_fit_.copy(), self.dual_coef_.copy()
        if self._view.has_features:
            rows = self._some_vectors()
            check_same_scores(model, rows, self._predictor.scores(self._view(rows)))
        return model

    def _expansion(self) -> tuple[Matrix, Matrix, Array]:
        weights = self.dual_coef_.reshape(len(self.dual_coef_), -1)
        return self.X_fit_, weights, np.zeros(weights.shape[1])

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
            return super()._solved(effort, problem, start, gram)
        roots = np.sqrt(problem.weights)
        K = problem.gram() * np.outer(roots, roots)
        beta = roots * linalg.lstsq(K, roots * problem.y, cond=len(K) * np.finfo(float).eps)[0]
        reason = "with alpha = 0 there is no dual, so nothing is proved of this least-squares solution"
        point = {"w": problem.X.T @ beta} if problem.is_linear else {"coefficients": beta}
        return undecided(problem, reason, b=0.0, beta=beta, **point), 1


def _ridge(problem: Problem, target: Array, alpha: Fraction) -> Problem:
    """The problem for another target and λ, with the same rows."""
    y, exact = real_array("y", target)
    problem = replace(
        problem, y=y, exact=replace(problem.exact, y=exact), options={"unregularised": not alpha}
    )
    return problem.with_parameters(C=1 / (2 * alpha) if alpha else 1)
