"""Wrong derivations. Each changes one thing in a correct dual."""

import cvxpy as cp
import numpy as np


def soft(X, y, C, *, half=0.5, labels=True, equality="==", lower=True, factor=1, offset=0):
    alpha = cp.Variable(len(y), name="alpha")
    signed = cp.multiply(y, alpha) if labels else alpha
    constraints = {"==": [y @ alpha == 0], "<=": [y @ alpha <= 0], ">=": [y @ alpha >= 0], None: []}[equality]
    constraints += ([alpha >= 0] if lower else []) + ([] if C is None else [alpha <= C])
    objective = cp.sum(alpha) - half * cp.sum_squares(X.T @ signed)
    return cp.Problem(cp.Maximize(factor * objective + offset), constraints)


def squared(X, y, diagonal, box=None):
    alpha = cp.Variable(len(y), nonneg=True)
    Q = np.outer(y, y) * (X @ X.T) + diagonal * np.eye(len(y))
    constraints = [y @ alpha == 0] + ([] if box is None else [alpha <= box])
    return cp.Problem(cp.Minimize(cp.quad_form(alpha, Q) / 2 - cp.sum(alpha)), constraints)


def svr(K, y, C, above, below):
    up, down = cp.Variable(len(y), name="up", nonneg=True), cp.Variable(len(y), name="down", nonneg=True)
    objective = cp.quad_form(up - down, cp.psd_wrap(K)) / 2 + (above - y) @ up + (below + y) @ down
    return cp.Problem(cp.Minimize(objective), [cp.sum(up - down) == 0, up <= C, down <= C])


def one_class(K, C):
    alpha = cp.Variable(len(K), nonneg=True)
    return cp.Problem(cp.Minimize(cp.quad_form(alpha, cp.psd_wrap(K)) / 2 - cp.sum(alpha)), [alpha <= C])


def half_an_entropy(X, y, C):
    alpha = cp.Variable(len(y))
    objective = C * cp.sum(cp.entr(alpha / C)) - cp.sum_squares((X.T * y) @ alpha) / 2
    return cp.Problem(cp.Maximize(objective), [y @ alpha == 0, alpha <= C])


def padded(X, y, C):
    return soft(np.c_[X, np.ones(len(y))], y, C, equality=None)


def swapped(K, y, C, epsilon):
    return svr(K, -y, C, epsilon, epsilon)


def unprovable():
    """A constraint that changes nothing, but that verify refuses."""
    return [cp.Variable(complex=True) == 0]


# name: (model, dual, the diagnoses that fit)
CLASSIC = {
    "no equality": ("soft-svm", lambda X, y, C: soft(X, y, C, equality=None), "too-high"),
    "no upper bound": ("soft-svm", lambda X, y: soft(X, y, None), "too-high unbounded"),
    "no lower bound": ("soft-svm", lambda X, y, C: soft(X, y, C, lower=False), "too-high"),
    "C/N as the bound": ("soft-svm", lambda X, y, C, N: soft(X, y, C / N), "too-low"),
    "no half": ("soft-svm", lambda X, y, C: soft(X, y, C, half=1), "too-low"),
    "Q without the labels": ("soft-svm", lambda X, y, C: soft(X, y, C, labels=False), "too-low too-high"),
    "the equality as ≤": ("soft-svm", lambda X, y, C: soft(X, y, C, equality="<="), "too-high"),
    "the equality as ≥": ("soft-svm", lambda X, y, C: soft(X, y, C, equality=">="), "too-high"),
    "b regularised": ("soft-svm", padded, "too-high"),
    "C = 1/λ": ("soft-svm", lambda X, y, lam: soft(X, y, 1 / lam), "too-high"),
    "I/C": ("squared-hinge", lambda X, y, C: squared(X, y, 1 / C), "too-low"),
    "the box kept": ("squared-hinge", lambda X, y, C: squared(X, y, 1 / (2 * C), C), "too-low"),
    "ε's sign": ("svr", lambda K, y, C, epsilon: svr(K, y, C, -epsilon, -epsilon), "too-high"),
    "ε on one side": ("svr", lambda K, y, C, epsilon: svr(K, y, C, epsilon, 0), "too-high"),
    "swapped": ("svr", swapped, "recovery"),
    "one-class's linear term": ("one-class", one_class, "too-low"),
    "half an entropy": ("logistic", half_an_entropy, "too-low"),
}
SUBTLE = {
    "min(C, 1)": ("soft-svm", lambda X, y, C: soft(X, y, min(C, 1)), "too-low"),
    "min(C, 1000)": ("soft-svm", lambda X, y, C: soft(X, y, min(C, 1000)), "too-low"),
    "max(C, 0.01)": ("soft-svm", lambda X, y, C: soft(X, y, max(C, 0.01)), "too-high"),
    "C²": ("soft-svm", lambda X, y, C: soft(X, y, C**2), "too-low too-high"),
    "a bound 0.1% off": ("soft-svm", lambda X, y, C: soft(X, y, 1.001 * C), "too-high"),
    "a factor 1% off": ("soft-svm", lambda X, y, C: soft(X, y, C, factor=1.01), "constant-factor"),
    "a mean for a sum": ("soft-svm", lambda X, y, C, N: soft(X, y, C, factor=1 / N), "constant-factor"),
    "an offset": ("soft-svm", lambda X, y, C: soft(X, y, C, offset=1), "constant-offset"),
    "three features at most": ("soft-svm", lambda X, y, C: soft(X[:, :3], y, C), "too-high"),
    "ten samples at most": ("soft-svm", lambda X, y, C: soft(X[:10], y[:10], C), "too-low"),
    "balanced classes": ("soft-svm", lambda X, y, C: soft(X, y, C / (1 + y * y.mean())), "too-low too-high"),
    "X for K": ("soft-svm", lambda X, y, C, K: soft(X, y, C), "too-low too-high"),
    "a box on the hard margin": ("hard-svm", lambda X, y: soft(X, y, 1e5), "bounded"),
    "no half, hard margin": ("hard-svm", lambda X, y: soft(X, y, None, half=1), "constant-factor"),
    "ε capped": ("svr", lambda K, y, C, eps: svr(K, y, C, min(eps, 1), min(eps, 1)), "too-high"),
    "ε or a default": ("svr", lambda K, y, C, eps: svr(K, y, C, eps or 0.1, eps or 0.1), "too-low"),
}
