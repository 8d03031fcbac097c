"""wᵀzₙ and ‖w‖² in float64 or double-double, with worst-case bounds on their rounding errors.

Both functions raise OverflowError where they can give no bound.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from dualgap.core.numbers import Array, fraction
from dualgap.core.problem import Problem
from dualgap.verifier.kernels import values_of
from dualgap.verifier.kernels.base import KernelValues
from dualgap.verifier.kernels.linear import LinearValues
from dualgap.verifier.rounding.arithmetic import FLOAT, Arithmetic, Interval
from dualgap.verifier.rounding.double_double import double_double
from dualgap.verifier.rounding.pieces import OutOfTime
from dualgap.verifier.rounding.probe import arithmetic_fault
from dualgap.verifier.rounding.sums import MARGIN, Sums, summed_by_splitting, summed_in_runs, support_of

# Where rounding takes this share of the objective, a long support gets a second pass in shorter runs.
FINE_ABOVE, LONG_SUPPORT, FINE_RUN = 8e-10, 256, 4
FAR_OFF = 10  # a gap of so many times the rounding would stay as it is


@dataclass(frozen=True)
class Scores:
    """The primal point's wᵀzₙ (within `radius`) and ‖w‖², and the same for the dual point's Σβz."""

    primal: Array
    radius: Array
    norm: Interval
    dual: Array
    dual_norm: Interval
    max_length: Fraction  # at least max ‖zₙ‖
    magnitude: Array  # a relative change δ in each coefficient moves wᵀzₙ by at most δ·magnitudeₙ
    norm_magnitude: Fraction  # and ‖w‖² by at most (2δ + δ²)·norm_magnitude
    w: Array | None = None
    dual_w: Array | None = None
    rough: Array | None = None  # a mask of the rows whose scores are known to less than float64
    is_cut_short: bool = False  # those rows may then have slack; their radii are wide, but true

    def perturbed(self, change: Any) -> "Scores":
        """The scores of any point whose coefficients differ from these by a relative `change` of a few u."""
        return replace(
            self,
            radius=self.radius + change * self.magnitude,
            norm=self.norm.widened(3 * fraction(change) * self.norm_magnitude),
        )


def check_arithmetic() -> None:
    if fault := arithmetic_fault():
        raise OverflowError(fault)


def _sizes(values: Any) -> Array:
    return np.abs(values.astype(float))


def linear_scores(
    problem: Problem, arithmetic: Arithmetic, w: Array | None, coefficients: Array, beta: Array
) -> Scores:
    """For the linear kernel, through w itself; without one, w is Σ coefficientsₙ xₙ."""
    check_arithmetic()
    values, u = LinearValues(problem), arithmetic.u

    def squared_norm(v: Array, error: Array) -> Interval:
        """(|v| + error)² − v², and the rounding of v²."""
        size, is_used = _sizes(v), (v != 0) | (error != 0)
        radius = MARGIN * (error * (2 * size + error) + u * size * size) + arithmetic.tiny * is_used
        return arithmetic.total(v * v).widened(FLOAT.total(radius).high)

    dual = values.combination(beta)
    w, error, magnitude = values.combination(coefficients) if w is None else (w, 2 * u * _sizes(w), _sizes(w))
    primal, radius = values.products_with_radius(w, error)
    return Scores(
        primal=primal,
        radius=radius,
        norm=squared_norm(w, error),
        dual=values.products(dual.values),
        dual_norm=squared_norm(dual.values, dual.radius),
        max_length=fraction(values.max_length),
        magnitude=MARGIN * values.sizes_times(magnitude),
        norm_magnitude=fraction(MARGIN * (magnitude @ (_sizes(w) + error + magnitude * FLOAT.u))),
        w=w,
        dual_w=dual.values,
    )


def kernel_scores(
    problem: Problem,
    arithmetic: Arithmetic,
    coefficients: Array,
    beta: Array,
    earlier: tuple[Scores, Array] | None = None,
) -> Scores:
    """K·coefficients and Kβ. `earlier` holds float64 scores, and a mask of the rows to compute again."""
    check_arithmetic()
    values, vectors = values_of(problem), np.concatenate([coefficients[None], beta[None]])
    if arithmetic is FLOAT:
        return scores_of(values, FLOAT, vectors, _in_float64(values, vectors))
    scores = scores_of(values, arithmetic, vectors, _in_double_double(values, vectors, earlier))
    if earlier is None or earlier[0].rough is None:
        return scores
    return replace(scores, rough=earlier[0].rough & ~earlier[1])


def scores_of(values: KernelValues, arithmetic: Arithmetic, vectors: Array, sums: Sums) -> Scores:
    """From the `sums` of two `vectors`, the primal coefficients and β."""
    coefficients, beta, size = vectors[0], vectors[1], _sizes(vectors).max(axis=0)
    primal, dual, radius, magnitude = sums.values[0], sums.values[1], sums.radius, sums.magnitude

    def squared_norm(weights: Array, scores: Array) -> Interval:
        """A term takes its score's radius, two roundings to convert its weight, and one to multiply."""
        error = MARGIN * _sizes(weights) * (radius + 3 * arithmetic.u * _sizes(scores)) + arithmetic.tiny
        return arithmetic.total((weights * scores)[size != 0]).widened(FLOAT.total(error[size != 0]).high)

    return Scores(
        primal=primal,
        radius=radius,
        norm=squared_norm(coefficients, primal),
        dual=dual,
        dual_norm=squared_norm(beta, dual),
        max_length=fraction(values.max_length),
        magnitude=magnitude,
        norm_magnitude=fraction(size @ magnitude),
    )


def _in_float64(values: KernelValues, vectors: Array) -> Sums:
    columns, is_first = support_of(vectors)
    rows = np.arange(values.problem.n_samples)
    sums = summed_in_runs(values.float_blocks(columns), rows, vectors[:, columns] * is_first)
    sharpen(values, vectors, sums)
    return sums


def sharpen(values: KernelValues, vectors: Array, sums: Sums, gap: float = 0.0) -> None:
    """Sum a long support again, more finely, if rounding is much of the objective and of the `gap`."""
    problem, (columns, is_first), size = values.problem, support_of(vectors), np.abs(vectors).max(axis=0)
    if len(support := columns[is_first]) <= LONG_SUPPORT:
        return
    objective = vectors[1] @ (problem.y - sums.values[1] / 2) - problem.epsilon * size.sum()  # roughly
    rounding = (problem.costs + size)[support] @ sums.radius[support]
    is_coarse = rounding > FINE_ABOVE * objective > 0 and not gap > FAR_OFF * rounding
    if is_coarse and (finer := values.finer_blocks(columns, support)) is not None:
        with suppress(OutOfTime):
            fine = summed_in_runs(finer, support, vectors[:, columns] * is_first, FINE_RUN)
            better = fine.radius < sums.radius[support]
            for old, new in zip(sums, fine, strict=True):
                old[..., support[better]] = new[..., better]


def _in_double_double(values: KernelValues, vectors: Any, earlier: tuple[Scores, Array] | None) -> Sums:
    N, (columns, is_first) = values.problem.n_samples, support_of(vectors.hi)
    rows, sums = np.arange(N), Sums(double_double(np.zeros((2, N))), np.zeros(N), np.zeros(N))
    if earlier is not None:
        coarse, rows = earlier[0], np.union1d(np.flatnonzero(earlier[1]), columns)
        sums = Sums(
            double_double([coarse.primal, coarse.dual]), coarse.radius.copy(), coarse.magnitude.copy()
        )
    fine = summed_by_splitting(values.double_double_blocks(columns), rows, vectors[:, columns] * is_first)
    sums.values[:, rows] = fine.values
    sums.radius[rows], sums.magnitude[rows] = fine.radius.max(axis=0), fine.magnitude.max(axis=0)
    return sums
