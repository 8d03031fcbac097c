"""One function a model, to state a problem.

X is a matrix of rows (an array, a list, a data frame or a sparse matrix). Of two class labels, the one that
sorts last is +1. `kernel` is `Linear()` (the default), `Polynomial(...)`, `Gaussian(...)`, a Gram matrix or a
callable of two matrices. Give `C` (default 1) or `lam` = 1/(2C). Integers and fractions are kept exactly.
"""

from typing import Any, Protocol

from dualgap.core.numbers import Number
from dualgap.core.problem import Problem, make_problem


def hard_svm(X: Any, y: Any, *, kernel: Any = None, sample_weight: Any = None) -> Problem:
    """The hard-margin SVM: min ½‖w‖² with every yₙfₙ ≥ 1. A weight matters only where it is 0."""
    return make_problem("hard-svm", X, y, kernel=kernel, sample_weight=sample_weight)


def svr(
    X: Any,
    y: Any,
    C: Number | None = None,
    *,
    epsilon: Number = 0.1,
    lam: Number | None = None,
    kernel: Any = None,
    sample_weight: Any = None,
) -> Problem:
    """Support vector regression: min ½‖w‖² + C Σ max(0, abs(yₙ − fₙ) − ε)."""
    return make_problem(
        "svr", X, y, C=C, lam=lam, epsilon=epsilon, kernel=kernel, sample_weight=sample_weight
    )


def one_class(
    X: Any,
    y: Any = None,
    C: Number | None = None,
    *,
    lam: Number | None = None,
    kernel: Any = None,
    sample_weight: Any = None,
) -> Problem:
    """The SVM of all samples against the origin: min ½‖w‖² + C Σ max(0, 2 − wᵀzₙ). y is not used."""
    return make_problem("one-class", X, C=C, lam=lam, kernel=kernel, sample_weight=sample_weight)


class _Constructor(Protocol):
    def __call__(
        self,
        X: Any,
        y: Any,
        C: Number | None = None,
        *,
        lam: Number | None = None,
        kernel: Any = None,
        sample_weight: Any = None,
    ) -> Problem: ...


def _with_cost(model: str, doc: str) -> _Constructor:
    def build(
        X: Any,
        y: Any,
        C: Number | None = None,
        *,
        lam: Number | None = None,
        kernel: Any = None,
        sample_weight: Any = None,
    ) -> Problem:
        return make_problem(model, X, y, C=C, lam=lam, kernel=kernel, sample_weight=sample_weight)

    build.__name__ = build.__qualname__ = model.replace("-", "_")
    build.__doc__ = doc
    return build


soft_svm = _with_cost("soft-svm", "The soft-margin SVM: min ½‖w‖² + C Σ max(0, 1 − yₙfₙ).")
squared_hinge = _with_cost("squared-hinge", "The SVM with squared slack: min ½‖w‖² + C Σ max(0, 1 − yₙfₙ)².")
logistic = _with_cost("logistic", "Logistic regression with a free b: min ½‖w‖² + C Σ ln(1 + exp(−yₙfₙ)).")
kernel_logistic = _with_cost(
    "kernel-logistic", "Kernel logistic regression: the same as `logistic`, with no b."
)
ridge = _with_cost("ridge", "Ridge regression, with no b: min ½‖w‖² + C Σ (yₙ − fₙ)².")
kernel_ridge = _with_cost("kernel-ridge", "Kernel ridge regression, with no b: β = (λI + K)⁻¹y.")
lssvm = _with_cost("lssvm", "The least-squares SVM: kernel ridge regression on labels of ±1.")
