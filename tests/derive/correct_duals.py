"""Correct duals, written in the many ways that people write them. None of them may ever be refuted."""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np

from dualgap.core.numbers import Array


def soft_maximum(X: Array, y: Array, C: float) -> cp.Problem:
    alpha = cp.Variable(len(y), name="alpha")
    objective = cp.sum(alpha) - cp.sum_squares(X.T @ cp.multiply(y, alpha)) / 2
    return cp.Problem(cp.Maximize(objective), [y @ alpha == 0, alpha >= 0, alpha <= C])


def soft_minimum(K: Array, y: Array, C: float) -> cp.Problem:
    alpha = cp.Variable(len(y), nonneg=True)
    objective = cp.quad_form(alpha, np.outer(y, y) * K) / 2 - cp.sum(alpha)
    return cp.Problem(cp.Minimize(objective), [y @ alpha == 0, alpha <= C])


def soft_unit_box(Q: Array, y: Array, C: float, N: int) -> cp.Problem:
    a = cp.Variable(N, bounds=[0, 1])  # α/C
    return cp.Problem(cp.Maximize(C * cp.sum(a) - C**2 / 2 * cp.quad_form(a, cp.psd_wrap(Q))), [y @ a == 0])


def soft_signed_in_hundredths(X: Array, y: Array, C: float) -> cp.Problem:
    beta = cp.Variable(len(y)) / 100
    constraints = [cp.sum(beta) == 0, cp.multiply(y, beta) >= 0, cp.multiply(y, beta) <= C]
    return cp.Problem(cp.Maximize(y @ beta - cp.norm(X.T @ beta) ** 2 / 2), constraints)


def soft_with_jitter(K: Array, y: Array, C: float) -> cp.Problem:
    return soft_minimum(K + 1e-8 * np.eye(len(y)), y, C)


def soft_before_elimination(X: Array, y: Array, C: float) -> cp.Problem:
    alpha, beta, w = cp.Variable(len(y)), cp.Variable(len(y)), cp.Variable(X.shape[1])
    constraints = [w == (X.T * y) @ alpha, alpha + beta == C, y @ alpha == 0, alpha >= 0, beta >= 0]
    return cp.Problem(cp.Maximize(cp.sum(alpha) - cp.sum(cp.square(w)) / 2), constraints)


def soft_lambda_form(X: Array, y: Array, lam: float, N: int) -> cp.Problem:
    a = cp.Variable(N)
    objective = cp.sum(a) - N / (4 * lam) * cp.sum_squares((X.T * y) @ a)
    return cp.Problem(cp.Maximize(objective), [y @ a == 0, a >= 0, a <= 1 / N])


def hard(K: Array, y: Array) -> cp.Problem:
    alpha = cp.Variable(len(y))
    objective = cp.sum(alpha) - cp.quad_form(cp.multiply(y, alpha), cp.psd_wrap(K)) / 2
    return cp.Problem(cp.Maximize(objective), [y @ alpha == 0, alpha >= 0])


def hard_with_jitter(X: Array, y: Array) -> cp.Problem:
    return hard(X @ X.T + 1e-8 * np.eye(len(y)), y)


def svr_two_multipliers(K: Array, y: Array, C: float, epsilon: float) -> cp.Problem:
    up, down = cp.Variable(len(y), name="up"), cp.Variable(len(y), name="down")
    objective = cp.quad_form(up - down, K) / 2 + (epsilon - y) @ up + (epsilon + y) @ down
    return cp.Problem(
        cp.Minimize(objective), [cp.sum(up - down) == 0, up >= 0, down >= 0, up <= C, down <= C]
    )


def svr_signed(X: Array, y: Array, C: float, epsilon: float) -> cp.Problem:
    beta = cp.Variable(len(y), name="beta")
    objective = y @ beta - epsilon * cp.norm1(beta) - cp.sum_squares(X.T @ beta) / 2
    return cp.Problem(cp.Maximize(objective), [cp.sum(beta) == 0, cp.abs(beta) <= C])


def squared_hinge(Q: Array, y: Array, C: float) -> cp.Problem:
    alpha = cp.Variable(len(y), nonneg=True)
    objective = cp.sum(alpha) - cp.quad_form(alpha, Q + np.eye(len(y)) / (2 * C)) / 2
    return cp.Problem(cp.Maximize(objective), [y @ alpha == 0])


def one_class(K: Array, C: float) -> cp.Problem:
    alpha = cp.Variable(len(K))
    return cp.Problem(cp.Minimize(cp.quad_form(alpha, K) / 2 - 2 * cp.sum(alpha)), [alpha >= 0, alpha <= C])


def logistic(X: Array, y: Array, C: float) -> cp.Problem:
    alpha = cp.Variable(len(y))
    entropy = C * cp.sum(cp.entr(alpha / C) + cp.entr(1 - alpha / C))
    return cp.Problem(cp.Maximize(entropy - cp.sum_squares((X.T * y) @ alpha) / 2), [y @ alpha == 0])


def kernel_logistic(Q: Array, C: float, N: int) -> cp.Problem:
    alpha = cp.Variable(N)
    negentropy = cp.sum(cp.rel_entr(alpha, C) + cp.rel_entr(C - alpha, C))
    return cp.Problem(cp.Minimize(cp.quad_form(alpha, Q) / 2 + negentropy))


def ridge(K: Array, y: Array, lam: float) -> cp.Problem:
    beta = cp.Variable(len(y), name="beta")
    return cp.Problem(cp.Maximize(y @ beta - cp.quad_form(beta, K + lam * np.eye(len(y))) / 2))


# The dual, its model, and its map back to w or β, if it has one.
STYLES: list[tuple[Callable[..., cp.Problem], str, Callable[..., Any] | None]] = [
    (soft_maximum, "soft-svm", lambda alpha, X, y: X.T @ (y * alpha)),
    (soft_minimum, "soft-svm", lambda problem, y: y * problem.variables()[0].value),
    (soft_unit_box, "soft-svm", lambda a, y, C: {"beta": C * y * a}),
    (soft_signed_in_hundredths, "soft-svm", None),
    (soft_with_jitter, "soft-svm", lambda alpha, y: y * alpha.value),
    (soft_before_elimination, "soft-svm", None),
    (soft_lambda_form, "soft-svm", lambda a, X, y, lam, N: (N / (2 * lam) * X.T @ (y * a), 0.0)),
    (hard, "hard-svm", lambda alpha, y: y * alpha),
    (hard_with_jitter, "hard-svm", None),
    (svr_two_multipliers, "svr", lambda values: values["up"] - values["down"]),
    (svr_signed, "svr", lambda beta, X: X.T @ beta),
    (squared_hinge, "squared-hinge", lambda alpha, y: y * alpha),
    (one_class, "one-class", lambda alpha: alpha),
    (logistic, "logistic", lambda alpha, y: y * alpha),
    (kernel_logistic, "kernel-logistic", None),
    (ridge, "ridge", lambda beta, X: X.T @ beta),
    (ridge, "kernel-ridge", lambda beta: beta),
    (ridge, "lssvm", None),
]
