"""Proves many soft-margin SVMs, each on a few rows of one Gram matrix: the pairs of classes, and their folds.

The matrix is computed once. Each entry is within (errorₘ + errorₙ)·envelope + tiny, so all are within
E = 2·max error·L + tiny, where L is the largest envelope. A score is a sum of k products, none above L|βₘ|,
so it is within (E + γₖL)·Σ|β| + k·tiny of the exact one. `batch.bounded` makes the bounds from that.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from dualgap.core.kernels import Polynomial
from dualgap.core.numbers import Array, frozen
from dualgap.core.problem import Problem
from dualgap.core.report import Report, Verdict
from dualgap.verifier.batch import bounded, within_domain
from dualgap.verifier.digits import proved_value, upper_text
from dualgap.verifier.intercept import middle, zero_slope
from dualgap.verifier.kernels import values_of
from dualgap.verifier.rounding.arithmetic import FLOAT, terms_of
from dualgap.verifier.rounding.pieces import blas_threads, in_pieces
from dualgap.verifier.rounding.products import BLOCK_COLUMNS, BLOCK_ROWS
from dualgap.verifier.rounding.sums import MARGIN, THREADS_ABOVE, support_of


class SmallFits(NamedTuple):
    """One row a fit. The weight 0 leaves a sample out, and so pads the shorter fits."""

    rows: Array  # of the Gram matrix
    y: Array
    weights: Array


class Proofs(NamedTuple):
    """For each fit: its feasible β, its scores with b, and the fields of its report if it is `optimal`."""

    beta: Array
    scores: Array
    findings: list[dict[str, Any] | None]


@dataclass(frozen=True, eq=False)
class BoundedGram:
    """K of a soft-margin `problem`. No entry of `matrix` is off by more than `error`, or above `largest`."""

    problem: Problem
    matrix: Array
    error: float
    largest: float

    def radius(self, terms: Any, mass: Any) -> Any:
        """Of a score that has so many terms, where Σ|β| is `mass`."""
        return MARGIN * ((self.error + terms * FLOAT.u * self.largest) * mass + terms * FLOAT.tiny)


@np.errstate(all="ignore")
def bounded_gram(problem: Problem) -> BoundedGram:
    """Raises OverflowError where the kernel's error has no bound."""
    N = problem.n_samples
    kernel = Polynomial(1, 1, 0) if problem.is_linear else problem.kernel
    blocks = values_of(replace(problem, kernel=kernel)).float_blocks(support_of(np.ones((1, N)))[0])
    K = np.empty((N, N))

    def fill(corner: tuple[int, int]) -> float:
        left, top = corner
        across, down = slice(left, left + BLOCK_COLUMNS), slice(top, top + BLOCK_ROWS)
        values, envelope, _ = blocks.block(across, np.arange(N)[down])
        K[across, down] = values[: N - left]
        if top >= across.stop:
            K[down, across] = values.T
        return envelope.max()

    corners = [(left, top) for left in range(0, N, BLOCK_COLUMNS) for top in range(left, N, BLOCK_ROWS)]
    largest = float(np.max(list(in_pieces(fill, corners, blas_threads() if K.size > THREADS_ABOVE else 1))))
    return BoundedGram(problem, frozen(K), 2 * float(blocks.error.max()) * largest + FLOAT.tiny, largest)


@np.errstate(all="ignore")
def prove_small(gram: BoundedGram, fits: SmallFits, beta: Array, tol: float) -> Proofs:
    """Judge each row of β, with the primal point Σβz and the best b."""
    problem = gram.problem
    terms = replace(terms_of(problem, FLOAT), y=fits.y, C=problem.C * fits.weights, kept=fits.weights > 0)
    beta = frozen(within_domain(terms, beta))
    values, radius = _scores(gram, fits.rows, beta)
    batch = bounded(problem, terms, beta, (values, radius), _intercept_ranges(fits, values))
    is_proved = batch.proves(tol) & (MARGIN * (batch.primal - batch.dual) <= tol * batch.dual)
    shared = {"verdict": Verdict.OPTIMAL, "tol": tol, "arithmetic": FLOAT.name}
    columns = (part.tolist() for part in (is_proved, batch.primal, batch.dual, batch.b_range))
    findings = [
        shared | {"primal": primal, "dual": dual, "b": middle(*ends), "b_range": tuple(ends)}
        if proved
        else None
        for proved, primal, dual, ends in zip(*columns, strict=True)
    ]
    return Proofs(beta, frozen(values + batch.b_range.mean(axis=1, keepdims=True)), findings)


def reason_of(report: Report) -> str:
    """For a report that was made of `findings`. Wording takes longer than proving, so it is put off."""
    gap = upper_text(report.relative_gap, 1)
    return f"the optimum is {proved_value(report.dual, report.primal)}, to a relative gap of {gap}"


def _scores(gram: BoundedGram, rows: Array, beta: Array) -> tuple[Array, Array]:
    used = beta != 0
    counts = used.sum(axis=1)
    entries = beta[used], rows[used], np.append(0, counts.cumsum())
    products = sparse.csr_array(entries, shape=(len(beta), len(gram.matrix))) @ gram.matrix
    return np.take_along_axis(products, rows, axis=1), gram.radius(counts, np.abs(beta).sum(axis=1))[:, None]


def _intercept_ranges(fits: SmallFits, values: Array) -> Array:
    """`intercept_range` of the hinge loss, for every fit at once. It is NaN where a class has no weight."""
    kinks = np.where(fits.weights > 0, fits.y - values, np.inf)
    order = np.argsort(kinks, axis=1)
    steps, falling = np.take_along_axis(fits.weights, order, axis=1), fits.weights * (fits.y > 0)
    slopes = steps.cumsum(axis=1) - falling.sum(axis=1, keepdims=True)
    places = np.column_stack([(slopes < 0).sum(axis=1), (slopes <= 0).sum(axis=1)])
    has_both = falling.any(axis=1) & (fits.weights != falling).any(axis=1)
    is_exact = (steps == np.floor(steps)).all(axis=1) & (steps.sum(axis=1) < 2**53)
    for fit in np.flatnonzero(has_both & ~is_exact):  # a rounded sum could hide a tie, or make one
        places[fit] = np.subtract(zero_slope(steps[fit][steps[fit] > 0], falling[fit]), 1)
    places[~has_both] = 0
    ends = np.take_along_axis(kinks, np.take_along_axis(order, places, axis=1), axis=1)
    return np.where(has_both[:, None], ends, np.nan)
