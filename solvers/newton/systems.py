"""The linear system behind every step of Newton's method and of the interior-point method.

Given curvatures h ≥ 0 and a change q of β at fixed scores, a step from (w, β) satisfies

    Δβ = q − h·Δf,      w + Δw = Σ (β + Δβ)ₙ zₙ,      Σ (β + Δβ) = 0 where b is free.

It is solved for Δw, with the matrix I + XᵀHX, or for Δβ, with I + √H K √H.

NumPy and SciPy each bring a BLAS whose threads spin for a while after a call. Short threaded calls to both in
turn run ten times slower, so SciPy's is kept for what is single-threaded or long.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import sparse
from scipy.linalg import blas

from dualgap.core.numbers import Array, Matrix, dense
from dualgap.solvers.budget import Budget, Halt
from dualgap.solvers.cholesky import factorise
from dualgap.solvers.conditioning import is_mostly_zeros

Operator = Callable[[Array], Array]
BLOCK = 2**19  # entries of X that are made dense at a time


class NewtonStep(NamedTuple):
    w: Array
    b: float
    f: Array
    beta: Array


class System(Protocol):
    def __call__(self, w: Array, beta: Array, q: Array, /) -> NewtonStep: ...


def cholesky(build: Callable[[], Array], budget: Budget) -> Array:
    """An upper factor of the matrix that `build` makes, with the least raise of its diagonal that works."""
    for raised in (0.0, 1e-15, 1e-14, 1e-13, 1e-11, 1e-8, 1e-4):
        matrix = build()
        if raised:
            np.fill_diagonal(matrix, matrix.diagonal() * (1 + raised))
        if factorise(matrix, budget):
            return matrix
    raise Halt


def inverse(factor: Array) -> Operator:
    L = factor.T
    return lambda v: blas.dtrsv(L, blas.dtrsv(L, v, lower=True), lower=True, trans=1, overwrite_x=True)


def _weighted_blocks(X: Matrix, h: Array, centre: Array | float, budget: Budget) -> Iterator[Array]:
    """√H (X − centre), without its zero rows, in dense blocks."""
    if X.shape[0] * X.shape[1] <= BLOCK:
        yield (dense(X) - centre) * np.sqrt(h)[:, None]
        return
    used, step = np.flatnonzero(h), max(BLOCK // X.shape[1], 2048)
    for first in range(0, len(used), step):
        budget.check()
        rows = used[first : first + step]
        block = dense(X[rows])
        block -= centre
        block *= np.sqrt(h[rows])[:, None]
        yield block


def normal_matrix(X: Matrix, h: Array, centre: Array | float, budget: Budget) -> Array:
    """I + (X − centre)ᵀ H (X − centre), where the centre is 0 or the mean under h."""
    if sparse.issparse(X) and is_mostly_zeros(X, 0.03):
        used = np.flatnonzero(h)
        scaled = sparse.diags_array(np.sqrt(h[used])) @ X[used]
        matrix = (scaled.T @ scaled).toarray(order="C")
        if isinstance(centre, np.ndarray):
            matrix -= np.outer(h.sum() * centre, centre)
        np.fill_diagonal(matrix, np.maximum(matrix.diagonal(), 0) + 1)
        return matrix
    matrix = np.eye(X.shape[1])
    for block in _weighted_blocks(X, h, centre, budget):
        matrix += block.T @ block
    return matrix


def normal_factor(X: Matrix, h: Array, centre: Array | float, budget: Budget) -> Array:
    """An upper factor of `normal_matrix`. Where forming that matrix drowns the I, it comes from a QR."""
    matrix = normal_matrix(X, h, centre, budget)
    factor = matrix.copy()
    if factorise(factor, budget) and (factor.diagonal() ** 2 / matrix.diagonal()).min() > 1e-12:
        return factor
    d = X.shape[1]
    if max(np.count_nonzero(h), d) * d * d > 1e10:
        return cholesky(matrix.copy, budget)
    R: Any = np.eye(d)
    for block in _weighted_blocks(X, h, centre, budget):
        R = np.linalg.qr(np.vstack([block, R]), mode="r")
    if not np.isfinite(R).all():
        raise Halt
    return np.ascontiguousarray(R)


def low_rank_inverse(L: Matrix, rest: Array, h: Array, budget: Budget) -> Operator:
    """The inverse of I + √H (LLᵀ + diag(rest)) √H, by Woodbury's identity."""
    diagonal = 1 + h * rest
    if not L.shape[1]:
        return lambda v: v / diagonal
    core, scale, Lt = inverse(normal_factor(L, h / diagonal, 0.0, budget)), np.sqrt(h) / diagonal, L.T
    return lambda v: v / diagonal - scale * (L @ core(Lt @ (scale * v)))


def conjugate_gradients(
    apply: Operator,
    precondition: Operator,
    rhs: Array,
    enough: Callable[[Array, float], bool],
    limit: int,
    budget: Budget,
    normal: Array | None = None,
) -> tuple[Array, float, bool]:
    """Solve Ax + λ·normal = rhs with x ⊥ normal; return x, λ and whether `enough` was reached.

    `enough` sees the residual, and how far ½xᵀAx − rhsᵀx has fallen.
    """
    x, residual, direction = np.zeros_like(rhs), rhs.copy(), np.zeros_like(rhs)
    multiplier, fall, previous = 0.0, 0.0, np.inf
    across = None if normal is None else precondition(normal)
    for _ in range(limit):
        budget.check()
        z = precondition(residual)
        if normal is not None and across is not None:
            part = (normal @ z) / (normal @ across)
            z -= part * across
            residual -= part * normal
            multiplier += part
        size: Any = residual @ z
        if not size > 0 or enough(residual, fall):
            return x, multiplier, True
        direction *= size / previous
        direction += z
        image = apply(direction)
        length = size / (direction @ image)
        if not 0 < length < np.inf:
            break
        x += length * direction
        residual -= length * image
        fall, previous = fall + length * size / 2, size
    return x, multiplier, False
