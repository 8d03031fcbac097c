"""Proves many fits of one data set in one pass over the kernel, for cross-validation.

Each fit is a column β with its own costs, and its primal point is Σβz. The gap is then a sum of one bracket
a sample, Cₙℓ(fₙ) + βₙfₙ − gainₙ, less a term in Σβ. A bracket is convex in fₙ, so its worst value is at an
end of the score's interval. A fit that is not proved here is left to `certify`.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from dualgap.core.kernels import Gaussian
from dualgap.core.numbers import Array, dense
from dualgap.core.problem import Problem
from dualgap.verifier.blocks import kernel_blocks, split_gaussian
from dualgap.verifier.bounds import OPERATIONS
from dualgap.verifier.intercept import intercept_range, middle
from dualgap.verifier.rounding.arithmetic import FLOAT, terms_of
from dualgap.verifier.rounding.sums import BLOCK_COLUMNS, BLOCK_ROWS, MARGIN, SUM_RUN

HEAD_BITS = 21  # two heads and a sum of BLOCK_COLUMNS products fit the 53 bits of float64
SPLIT_ABOVE = 1e-10  # rounding in a score at which the Gaussian kernel is worth computing more finely
SAFE = 1e60  # sizes between this and its inverse can neither overflow nor underflow below


@dataclass(frozen=True)
class Batch:
    """One row a fit. `values` are wᵀzₙ, to within `radius`."""

    values: Array
    radius: Array
    b_range: Array
    gap: Array  # at least P − P*, where P is at the middle of `b_range`
    dual: Array  # at most P*

    def proves(self, tol: float) -> Array:
        return (self.gap >= 0) & (self.gap <= tol * self.dual) & np.isfinite(self.dual)


@np.errstate(all="ignore")
def prove_many(problem: Problem, beta: Array, C: Array, weights: Array) -> Batch:
    """`beta` and `weights` have one row a fit, and `C` one entry. The loss is the problem's, and not hard."""
    u, loss, y, N = FLOAT.u, problem.loss, problem.y, problem.n_samples
    costs, kept = C[:, None] * weights, weights > 0
    beta = np.where(kept, np.clip(np.nan_to_num(beta), *loss.domain(y, costs)), 0)
    values, radius, reach = _linear(problem, beta) if problem.is_linear else _with_kernel(problem, beta)
    terms, plain = terms_of(problem, FLOAT), replace(problem.exact, weights=None)
    b_range = np.array(
        [
            intercept_range(replace(problem, weights=own, exact=plain), replace(terms, kept=own > 0), scores)
            for own, scores in zip(weights, values, strict=True)
        ]
    )
    b = np.array([middle(*ends) for ends in b_range])
    f, sizes = values + b[:, None], np.abs(beta)
    scale = np.abs(values) + np.abs(b)[:, None] + np.abs(y) + loss.epsilon + radius
    wide = radius + 12 * u * scale
    gains = np.where(kept, loss.gain(y, beta, costs), 0)
    below, above = (costs * loss.value(y, end) for end in (f - wide, f + wide))
    brackets = np.maximum(below - beta * wide, above + beta * wide) + beta * f - gains
    bulk = (np.maximum(below, above) + sizes * (scale + wide) + np.abs(gains)).sum(axis=1)
    slip = 4 * (N + 4 * OPERATIONS) * u * bulk  # for sums that need few digits
    gap = MARGIN * np.maximum(brackets, 0).sum(axis=1) + 4 * OPERATIONS * u * bulk
    norm, doubt = (beta * values).sum(axis=1), MARGIN * (sizes * radius).sum(axis=1) + slip
    primal = (norm + doubt) / 2 + np.maximum(below, above).sum(axis=1) + slip
    if problem.free_b:
        # P* ≥ D − b*Σβ, and some optimal b* is no larger than the targets and the scores of w* together.
        largest = np.abs(y).max() + loss.epsilon + reach * np.sqrt(2 * primal)
        gap += MARGIN * (np.abs(b) + largest) * np.abs([math.fsum(row[row != 0].tolist()) for row in beta])
    dual = primal - gap - 2 * doubt - 3 * slip - np.abs(above - below).sum(axis=1)
    is_safe = (
        (sizes.max(axis=1) > 1 / SAFE)
        & (bulk < SAFE)
        & (min(reach, 1 / reach) > 1 / SAFE)
        & (dual > 1 / SAFE)
    )
    return Batch(values, radius, b_range, np.where(is_safe, gap, np.inf), dual)


def _linear(problem: Problem, beta: Array) -> tuple[Array, Array, float]:
    X, sizes = problem.X, abs(problem.X)
    depth = np.count_nonzero(beta, axis=1)[:, None] + problem.n_features + 8
    radius = MARGIN * depth * FLOAT.u * ((np.abs(beta) @ sizes) @ sizes.T) + SAFE**-4
    return (beta @ X) @ X.T, radius, MARGIN * math.sqrt(problem.diagonal().max()) + SAFE**-2


def _head(values: Array, largest: Array | float) -> Array:
    """The values rounded to HEAD_BITS bits of the power of two above `largest`."""
    shift = np.ldexp(1.5, np.frexp(largest)[1] + 52 - HEAD_BITS)
    head = values + shift
    head -= shift
    return head


def _with_kernel(problem: Problem, beta: Array) -> tuple[Array, Array, float]:
    """βK. Products of the heads of β and K add up exactly, and the rest is so small that it hardly rounds."""
    N, u, support = problem.n_samples, FLOAT.u, np.flatnonzero(beta.any(axis=0))
    padding = -len(support) % SUM_RUN
    columns = np.concatenate([support, support[:1].repeat(padding)])
    block, error, exact_reach = kernel_blocks(problem, FLOAT, columns)
    offset, X = 0, problem.X
    may_split = isinstance(problem.kernel, Gaussian) and problem.exact.X is None and N * X.shape[1] <= 2**23
    if may_split and error.mean() > 6 * u and error.mean() * np.abs(beta).sum(axis=1).max() > SPLIT_ABOVE:
        finer, smaller = split_gaussian(np.vstack([dense(X[columns]), dense(X)]), problem.kernel)
        if smaller.max() < error.max():
            block, error, offset = finer, smaller[len(columns) :], len(columns)
    reach, beta = MARGIN * float(exact_reach) + SAFE**-2, np.pad(beta[:, support], ((0, 0), (0, padding)))
    sizes, m = np.abs(beta), len(beta)
    largest = sizes.max(axis=1, keepdims=True, initial=0)
    head = _head(beta, largest)
    sums, envelopes = np.zeros((m, N)), np.zeros((2 * m, N))
    for left in range(0, len(columns), BLOCK_COLUMNS):
        across = slice(left, min(len(columns), left + BLOCK_COLUMNS))
        whole = beta[:, across].copy()
        weighted = np.vstack([sizes[:, across], sizes[:, across] * error[columns[across]]])
        parts = np.vstack([head[:, across], whole - head[:, across]])
        for top in range(0, N, BLOCK_ROWS):
            down = slice(top, min(N, top + BLOCK_ROWS))
            K, envelope = block(across, offset + np.arange(down.start, down.stop))
            envelopes[:, down] += weighted @ envelope
            K_head = _head(K, reach * reach)
            products = parts @ K_head
            sums[:, down] += products[:m] + (products[m:] + whole @ (K - K_head))
    tails = (BLOCK_COLUMNS + 8) * 2.0 ** (2 - HEAD_BITS) * len(columns) * largest * reach * reach
    depth = (len(columns) // BLOCK_COLUMNS + 3) * u
    return sums, MARGIN * ((depth + error) * envelopes[:m] + envelopes[m:] + u * tails) + SAFE**-4, reach
