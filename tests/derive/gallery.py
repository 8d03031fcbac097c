"""Problems beyond the lectures: a primal, its dual by hand, and instances. `slip` spoils the dual."""

import cvxpy as cp
import numpy as np


def regression(rng):
    X = rng.normal(size=(rng.integers(5, 9), 4))
    return {"X": X, "y": 2 * rng.normal(size=len(X)), "lam": rng.uniform(0.2, 2), "mu": rng.uniform(0.2, 2)}


def two_classes(rng):
    y = np.resize([1.0, -1.0], rng.integers(4, 9))
    shares = {"nu": rng.uniform(0.3, 0.7), "r": rng.uniform(0.1, 0.4)}
    return {"X": rng.normal(size=(len(y), 2)) + y[:, None], "y": y, "C": rng.uniform(0.5, 2), **shares}


def several_classes(rng):
    y = np.arange(rng.integers(4, 7)) % 3
    return {"X": rng.normal(size=(len(y), 2)), "y": y, "C": rng.uniform(0.5, 2)}


def moments(rng):
    A = rng.normal(size=(2, rng.integers(4, 7)))
    return {"A": A, "b": A @ rng.dirichlet(np.full(A.shape[1], 5))}


def market(rng):
    F = rng.normal(size=(n := rng.integers(3, 7), n))
    return {"Sigma": F @ F.T + np.eye(n), "mu": rng.normal(size=n), "gamma": rng.uniform(0.5, 3)}


def graph(rng):
    W = np.triu(rng.integers(1, 4, size=(n := int(rng.integers(3, 6)), n)), 1).astype(float)
    return {"W": W + W.T, "n": n}


def penalised(X, y, penalty):
    w = cp.Variable(X.shape[1], name="w")
    return cp.Problem(cp.Minimize(cp.sum_squares(y - X @ w) / 2 + penalty(w)))


def lasso(X, y, lam):
    return penalised(X, y, lambda w: lam * cp.norm1(w))


def lasso_dual(X, y, lam, slip=False):
    u = cp.Variable(len(y), name="u")
    return cp.Problem(cp.Maximize(y @ u - cp.sum_squares(u) / 2), [cp.norm_inf(X.T @ u) <= lam * (1 + slip)])


def group_lasso(X, y, lam):
    return penalised(X, y, lambda w: lam * (cp.norm(w[:2]) + cp.norm(w[2:])))


def group_lasso_dual(X, y, lam, slip=False):
    u = cp.Variable(len(y), name="u")
    groups = [cp.norm(part.T @ u, "inf" if slip else 2) <= lam for part in (X[:, :2], X[:, 2:])]
    return cp.Problem(cp.Maximize(y @ u - cp.sum_squares(u) / 2), groups)


def elastic_net(X, y, lam, mu):
    return penalised(X, y, lambda w: lam * cp.norm1(w) + mu / 2 * cp.sum_squares(w))


def elastic_net_dual(X, y, lam, mu, slip=False):
    u = cp.Variable(len(y))
    excess = cp.sum_squares(cp.pos(cp.abs(X.T @ u) - lam)) / (mu if slip else 2 * mu)
    return cp.Problem(cp.Maximize(y @ u - cp.sum_squares(u) / 2 - excess))


def nu_svm(X, y, nu):
    w, b, rho = cp.Variable(X.shape[1], name="w"), cp.Variable(name="b"), cp.Variable(name="rho", nonneg=True)
    errors = cp.pos(rho - cp.multiply(y, X @ w + b))
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 - nu * rho + cp.sum(errors) / len(y)))


def nu_svm_dual(Q, y, nu, N, slip=False):
    alpha = cp.Variable(N, name="alpha", nonneg=True)
    constraints = [y @ alpha == 0, cp.sum(alpha) >= nu, alpha <= (1 if slip else 1 / N)]
    return cp.Problem(cp.Maximize(-cp.quad_form(alpha, Q) / 2), constraints)


def one_hot(y):
    return (y[:, None] == np.unique(y)).astype(float)


def crammer_singer(X, y, C):
    Y = one_hot(y)
    W = cp.Variable((X.shape[1], Y.shape[1]))
    errors = cp.max(X @ W + 1 - Y, axis=1) - cp.sum(cp.multiply(Y, X @ W), axis=1)
    return cp.Problem(cp.Minimize(cp.sum_squares(W) / 2 + C * cp.sum(errors)))


def crammer_singer_dual(X, y, C, slip=False):
    """The slip makes it Weston and Watkins's: a bound for each wrong class, and none for their sum."""
    Y = one_hot(y)
    A = cp.Variable(Y.shape, name="A")
    box = [cp.multiply(1 - Y, A) <= 0, A >= -C] if slip else [A <= C * Y]
    objective = cp.sum(cp.multiply(Y, A)) - cp.sum_squares(X.T @ A) / 2
    return cp.Problem(cp.Maximize(objective), [cp.sum(A, axis=1) == 0, *box])


def robust_svm(X, y, r):
    w, b = cp.Variable(X.shape[1]), cp.Variable()
    return cp.Problem(cp.Minimize(cp.sum(cp.pos(1 - cp.multiply(y, X @ w + b) + r * cp.norm(w)))))


def robust_svm_dual(X, y, r, slip=False):
    alpha = cp.Variable(len(y), bounds=[0, 1])
    radius = r if slip else r * cp.sum(alpha)
    return cp.Problem(cp.Maximize(cp.sum(alpha)), [y @ alpha == 0, cp.norm((X.T * y) @ alpha) <= radius])


def svdd(X, C):
    centre, R = cp.Variable(X.shape[1]), cp.Variable()
    return cp.Problem(cp.Minimize(R + C * sum(cp.pos(cp.sum_squares(x - centre) - R) for x in X)))


def svdd_dual(X, C, slip=False):
    alpha = cp.Variable(len(X), bounds=[0, C])
    objective = (X**2).sum(axis=1) @ alpha - cp.sum_squares(X.T @ alpha) / (1 + slip)
    return cp.Problem(cp.Maximize(objective), [cp.sum(alpha) == 1])


def multiple_kernels(X, y, C):
    """Each feature is a kernel of its own."""
    w, b = cp.Variable(X.shape[1]), cp.Variable()
    errors = cp.pos(1 - cp.multiply(y, X @ w + b))
    return cp.Problem(cp.Minimize(cp.square(cp.norm1(w)) / 2 + C * cp.sum(errors)))


def multiple_kernels_dual(X, y, C, slip=False):
    alpha = cp.Variable(len(y), bounds=[0, C])
    joined = (cp.sum if slip else cp.max)(cp.square((X.T * y) @ alpha))
    return cp.Problem(cp.Maximize(cp.sum(alpha) - joined / 2), [y @ alpha == 0])


def maximum_entropy(A, b):
    p = cp.Variable(A.shape[1])
    return cp.Problem(cp.Maximize(cp.sum(cp.entr(p))), [A @ p == b, cp.sum(p) == 1])


def maximum_entropy_dual(A, b, slip=False):
    nu = cp.Variable(len(b))
    return cp.Problem(cp.Minimize(b @ nu + cp.log_sum_exp((1 if slip else -1) * A.T @ nu)))


def markowitz(Sigma, mu, gamma):
    x = cp.Variable(len(mu))
    return cp.Problem(cp.Maximize(mu @ x - gamma * cp.quad_form(x, Sigma)), [cp.sum(x) == 1, x >= 0])


def markowitz_dual(Sigma, mu, gamma, slip=False):
    z, t = cp.Variable(len(mu)), cp.Variable()
    return cp.Problem(
        cp.Minimize(gamma * cp.quad_form(z, Sigma) + t), [mu - (2 - slip) * gamma * Sigma @ z <= t]
    )


def max_cut(W, n):
    Z = cp.Variable((n, n), PSD=True)
    return cp.Problem(cp.Maximize(cp.sum(cp.multiply(W, 1 - Z)) / 4), [cp.diag(Z) == 1])


def max_cut_dual(W, n, slip=False):
    u = cp.Variable(n)
    return cp.Problem(
        cp.Minimize(cp.sum(u)), [cp.diag(u) >> (np.diag(W.sum(axis=1)) - W) / (2 if slip else 4)]
    )


GALLERY = [
    (lasso, lasso_dual, regression),
    (group_lasso, group_lasso_dual, regression),
    (elastic_net, elastic_net_dual, regression),
    (nu_svm, nu_svm_dual, two_classes),
    (crammer_singer, crammer_singer_dual, several_classes),
    (robust_svm, robust_svm_dual, two_classes),
    (svdd, svdd_dual, two_classes),
    (multiple_kernels, multiple_kernels_dual, two_classes),
    (maximum_entropy, maximum_entropy_dual, moments),
    (markowitz, markowitz_dual, market),
    (max_cut, max_cut_dual, graph),
]
