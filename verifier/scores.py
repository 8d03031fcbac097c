"""wᵀzₙ and ‖w‖² in floating point, with worst-case bounds on their rounding errors. K is never held whole."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.core.kernels import Gaussian
from dualgap.core.numbers import Array, dense, fraction, squared_norms
from dualgap.core.problem import Problem
from dualgap.verifier.blocks import features, kernel_blocks, split_gaussian
from dualgap.verifier.rounding.arithmetic import FLOAT, Arithmetic, Interval
from dualgap.verifier.rounding.sums import MARGIN, SUM_RUN, WIDE, longest_row, products

FINE_RUN, FINE_ABOVE = 4, 8e-10  # a shorter run, for a second pass where rounding takes this much of the gap


@dataclass(frozen=True)
class Scores:
    """The primal point's wᵀzₙ (within `radius`) and ‖w‖², and the same for the dual point's Σβz."""

    primal: Array
    radius: Array
    norm: Interval
    dual: Array
    dual_norm: Interval
    reach: Fraction  # at least max ‖zₙ‖
    magnitude: Array  # a relative change δ in each coefficient moves wᵀzₙ by at most δ·magnitudeₙ
    norm_magnitude: Fraction  # and ‖w‖² by at most 3δ·norm_magnitude
    w: Array | None = None
    dual_w: Array | None = None


def linear_scores(
    problem: Problem, arithmetic: Arithmetic, w: Array | None, coefficients: Array, beta: Array
) -> Scores:
    """For the linear kernel, through w itself; without one, w is Σ coefficientsₙ xₙ."""
    X, u, tiny = features(problem, arithmetic), arithmetic.u, arithmetic.tiny
    sizes = abs(X)

    def combination(weights: Array) -> tuple[Array, Array, Array]:
        terms: Any = np.count_nonzero(weights)
        if sparse.issparse(X):
            terms = np.minimum(terms, np.bincount(X.indices, minlength=X.shape[1]))
        magnitude = sizes.T @ np.abs(weights)
        return X.T @ weights, MARGIN * ((terms + 4) * u * magnitude + terms * tiny), magnitude

    def squared_norm(v: Array, error: Array) -> Interval:
        doubt = MARGIN * (error * (2 * np.abs(v) + error) + u * v * v) + tiny * ((v != 0) | (error != 0))
        return arithmetic.total(v * v).widened(arithmetic.total(doubt).high)

    dual_w, dual_error, _ = combination(beta)
    w, error, magnitude = combination(coefficients) if w is None else (w, 2 * u * np.abs(w), np.abs(w))
    depth = longest_row(X) + 2
    radius = MARGIN * (sizes @ (error + depth * u * np.abs(w))) + depth * tiny * bool(w.any() or error.any())
    return Scores(
        primal=X @ w,
        radius=radius,
        norm=squared_norm(w, error),
        dual=X @ dual_w,
        dual_norm=squared_norm(dual_w, dual_error),
        reach=fraction(MARGIN * np.sqrt(squared_norms(X).max() + depth * tiny)),
        magnitude=MARGIN * (sizes @ magnitude),
        norm_magnitude=fraction(MARGIN * (magnitude @ (np.abs(w) + error + magnitude * FLOAT.u))),
        w=w,
        dual_w=dual_w,
    )


def kernel_scores(
    problem: Problem,
    arithmetic: Arithmetic,
    coefficients: Array,
    beta: Array,
    earlier: tuple[Scores, Array] | None = None,
) -> Scores:
    """K·coefficients and Kβ. `earlier` holds coarser scores, and a mask of the rows to compute again."""
    u, size = arithmetic.u, np.maximum(np.abs(coefficients), np.abs(beta))
    rows, support = np.arange(len(beta)), np.flatnonzero(size)
    padding = -len(support) % SUM_RUN
    columns = np.concatenate([support, support[:1].repeat(padding)])
    vectors = np.zeros((3, len(columns)), arithmetic.dtype)
    vectors[:, : len(support)] = coefficients[support], beta[support], size[support]
    found = np.empty((4, len(beta)), arithmetic.dtype)
    if earlier is not None:
        coarse, rows = earlier[0], np.flatnonzero(earlier[1] | (size > 0))
        found[:] = coarse.primal, coarse.dual, coarse.radius, coarse.magnitude
    block, error, reach = kernel_blocks(problem, arithmetic, columns)
    found[:, rows] = products(block, error, rows, columns, vectors, SUM_RUN, arithmetic)
    primal, dual, radius, magnitude = found

    X, value = problem.X, beta @ (problem.y - dual / 2) - problem.epsilon * size.sum()
    may_split = isinstance(problem.kernel, Gaussian) and problem.exact.X is None and arithmetic is not WIDE
    is_long = len(support) > 256 and len(support) * X.shape[1] <= 2**23  # else long double is the next step
    if may_split and is_long and (problem.costs + size)[support] @ radius[support] > FINE_ABOVE * value > 0:
        block, error = split_gaussian(dense(X[columns]), problem.kernel)
        places = np.arange(len(columns))
        if error.max() < 1e-3:
            fine = products(block, error, places[: len(support)], places, vectors, FINE_RUN, arithmetic)
            found[:, support] = np.where(fine[2] < radius[support], fine, found[:, support])

    def squared_norm(weights: Array, scores: Array) -> Interval:
        doubt = MARGIN * np.abs(weights) * (radius + 4 * u * np.abs(scores)) + arithmetic.tiny
        return arithmetic.total((weights * scores)[support]).widened(arithmetic.total(doubt[support]).high)

    norms = squared_norm(coefficients, primal), squared_norm(beta, dual)
    return Scores(primal, radius, norms[0], dual, norms[1], reach, magnitude, fraction(size @ magnitude))
