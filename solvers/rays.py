"""Looks for rows that no boundary separates, with the multipliers that show it."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np
from flint import fmpq_mat
from scipy import sparse
from scipy.linalg import eigh
from scipy.optimize import linprog

from dualgap.core.numbers import Array, Matrix
from dualgap.core.problem import Problem
from dualgap.solvers.budget import Budget
from dualgap.solvers.exact import MAX_FREE, Unbounded, pivot
from dualgap.verifier.kernels import values_of
from dualgap.verifier.kernels.base import exact_features, rational_matrix

MAX_ROWS = 1500  # of a kernel problem that the search looks at: any inseparable part of the data will do


def ray_candidates(problem: Problem, beta: Array | None, budget: Budget) -> Iterator[tuple[str, Array]]:
    """Exact vectors α for the verifier to check. A solver's `beta` says which rows to look at first."""
    if (twins := _twins(problem)) is not None:
        yield "equal rows with opposite labels", _spread(problem, twins, np.ones(2, dtype=int))
    if problem.kernel.strictly_definite:  # it separates any distinct rows
        return
    rows = _conflicting_rows(problem, beta, budget)
    if rows is None or len(rows) > 4 * MAX_FREE or not problem.kernel.rational:
        return
    if (alpha := _null_vector(problem, rows)) is not None:
        yield "linear program, then an exact null vector", _spread(problem, rows, alpha)
    if isinstance(found := pivot(problem.subset(rows), None, budget), Unbounded):
        yield "linear program, then exact pivoting", _spread(problem, rows, found.alpha)


def _spread(problem: Problem, rows: Array, values: Array) -> Array:
    alpha = np.full(problem.n_samples, Fraction(0))
    alpha[rows] = values.tolist()
    return alpha


def _twins(problem: Problem) -> Array | None:
    points: Matrix = problem.X if problem.kernel.stored is None else problem.kernel.stored
    if sparse.issparse(points):
        points = points.copy()
        points.eliminate_zeros()
        ends = zip(points.indptr[:-1], points.indptr[1:], strict=True)
        keys = (points.indices[a:b].tobytes() + points.data[a:b].tobytes() for a, b in ends)
    else:
        keys = ((row + 0.0).tobytes() for row in points)
    first: dict[bytes, int] = {}
    for n, key in enumerate(keys):
        if problem.y[first.setdefault(key, n)] != problem.y[n]:
            return np.array([first[key], n])
    return None


def _conflicting_rows(problem: Problem, beta: Array | None, budget: Budget) -> Array | None:
    """The support of a vertex of {α ≥ 0: Σα = 1, Σyα = 0, Σyαz = 0}."""
    rows = np.random.default_rng(0).permutation(problem.n_samples)
    if beta is not None:
        rows = rows[np.argsort(-np.abs(beta[rows].astype(float)), kind="stable")]
    # A part of the rows is usually enough, and is far quicker.
    sizes = [min(len(rows), MAX_ROWS)] + [len(rows)] * (problem.is_linear and len(rows) > MAX_ROWS)
    for size in sizes:
        part = np.sort(rows[:size])
        y, Z = problem.y[part], _scaled_features(problem, part)
        A = sparse.vstack([sparse.csr_array([np.ones(size), y]), sparse.csr_array(Z * y[:, None]).T])
        options = {"time_limit": min(budget.remaining(), 120.0)}
        result = linprog(
            np.zeros(size), A_eq=A, b_eq=np.eye(1, A.shape[0])[0], method="highs-ds", options=options
        )
        if result.x is not None:
            return part[result.x > 0]
    return None


def _scaled_features(problem: Problem, rows: Array) -> Matrix:
    """Separability does not change under an affine map, so each column is brought to size 1."""
    if not problem.is_linear:
        values, vectors = eigh(problem.gram(rows, rows))
        return vectors[:, values > values[-1] * len(rows) * 2.0**-52]
    X = problem.X[rows]
    if sparse.issparse(X):
        X = X[:, np.unique(X.indices)]
        return X * (1 / np.maximum(abs(X).max(axis=0).toarray(), 1e-300)) if X.shape[1] else X
    X = X - X.mean(axis=0)
    return X / np.maximum(np.abs(X).max(axis=0), 1e-300)


def _null_vector(problem: Problem, rows: Array) -> Array | None:
    images = exact_features(problem, rows) if problem.is_linear else values_of(problem).exact(rows, rows)
    equations = fmpq_mat(images.transpose().tolist() + rational_matrix(np.ones((1, len(rows)))).tolist())
    basis, nullity = equations.numer_denom()[0].nullspace()
    for column in basis.transpose().tolist()[:nullity]:
        alpha = np.array(
            [int(value) * int(y) for value, y in zip(column, problem.y[rows], strict=True)], object
        )
        if (alpha >= 0).all() or (alpha <= 0).all():
            return np.abs(alpha)
    return None
