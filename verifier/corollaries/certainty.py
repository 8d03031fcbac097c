"""What a gap proves about scores: intervals that hold the score of every exact optimum.

P is 1-strongly convex in w, so ‖w − w*‖ ≤ √(2·gap), and wᵀz is within √(2·gap·K(x, x)) of w*ᵀz. The slope of
P in b rises with every score, so raising all training scores by that much gives the lowest b that can be
optimal, and lowering them the highest. Scores and their rounding errors are the verifier's.
"""

import math
from dataclasses import replace

import numpy as np
from scipy import sparse

from dualgap.core.arrays import feature_matrix
from dualgap.core.numbers import Array, Matrix, dense, fractions, squared_norms
from dualgap.core.problem import Problem
from dualgap.core.report import Report
from dualgap.verifier.intercept import intercept_range
from dualgap.verifier.nu.bounds import Objectives
from dualgap.verifier.rounding.arithmetic import FLOAT, terms_of
from dualgap.verifier.rounding.sums import MARGIN
from dualgap.verifier.scores import Scores, kernel_scores, linear_scores

Bounds = tuple[Array, Array]

NEARLY_EQUAL = 1e-6  # of scores, against a margin of 1


def score_bounds(
    report: Report, X: Matrix | None = None, diagonal: Array | None = None, *, fixed_b: bool = False
) -> Bounds:
    """The least and the greatest score that any exact optimum gives each row of X, or each training row.

    For a precomputed kernel X is K(new rows, training rows), and `diagonal` is K(x, x) of the new rows.
    With `fixed_b` the bounds hold up to one shift of all scores, which a free b would take up.
    """
    N = report.problem.n_samples
    rows = slice(None) if X is None else slice(N, None)
    if (found := score_enclosure(report, X, diagonal)) is None or report.gap is None or report.gap < 0:
        endless = np.full(N if X is None else X.shape[0], np.inf)
        return -endless, endless
    values, rounding, lengths = found
    radius = rounding + math.sqrt(2 * report.gap) * lengths
    low = high = report.b or 0.0
    if not fixed_b:
        low, high = optimal_intercepts(report.problem, values[:N], radius[:N])
    values, radius = values[rows], radius[rows]
    return outward(values - radius + low, values + radius + high, values, radius)


def largest_moves(scores: Array, bounds: Bounds) -> Array:
    """How far each score can be from one within its bounds."""
    return np.nextafter(np.maximum(bounds[1] - scores, scores - bounds[0]), np.inf)


def may_be_constant(report: Report) -> bool:
    """Whether the training scores are all but equal, and the gap does not exclude that the optimum's are."""
    kept = report.problem.weights > 0
    if report.scores is None or np.ptp(report.scores[kept]) >= NEARLY_EQUAL:
        return False
    low, high = score_bounds(report, fixed_b=True)
    return bool(low[kept].max() <= high[kept].min())


def rounding_error(operations: int, *terms: Array | float) -> Array:
    """A bound on what so many operations round away, on numbers no larger than the terms together."""
    return operations * FLOAT.u * np.asarray(sum(map(np.abs, terms)))


def outward(low: Array, high: Array, *terms: Array | float) -> Bounds:
    """Bounds that were made of these terms in a few operations, moved apart by their rounding."""
    return low - rounding_error(8, low, *terms), high + rounding_error(8, high, *terms)


@np.errstate(all="ignore")
def scores_again(report: Report, problem: Problem) -> Scores | None:
    """Of the report's primal point, on its own problem or on one with more rows at the end."""
    if (expansion := _expansion(report)) is None:
        return None
    expansion = np.pad(expansion, (0, problem.n_samples - len(expansion)))
    try:
        if not problem.is_linear:
            return kernel_scores(problem, FLOAT, expansion, expansion)
        given = report.point is None or report.point.w is not None
        return linear_scores(problem, FLOAT, report.w if given else None, expansion, expansion)
    except (OverflowError, ValueError):
        return None


def _expansion(report: Report) -> Array | None:
    return report.coefficients if report.w is None else report.beta


def score_enclosure(
    report: Report, X: Matrix | None = None, diagonal: Array | None = None
) -> tuple[Array, Array, Array] | None:
    """wᵀz, a bound on its rounding, and one on ‖z‖: for the training rows, and then the rows of X."""
    problem, expansion = report.problem, _expansion(report)
    if expansion is None:
        return None
    is_matrix = problem.kernel.stored is not None
    if X is not None and not is_matrix:
        problem = _with_new_rows(problem, X)
    with np.errstate(all="ignore"):
        if (scores := scores_again(report, problem)) is None:
            return None
        # The report's numbers may be the proved point's, rounded.
        values, rounding = scores.primal, scores.radius + rounding_error(4, scores.magnitude)
        squares = _squared_lengths(problem, report.problem)
        if X is not None and is_matrix:
            assert diagonal is not None
            X = X.astype(float)
            error = MARGIN * rounding_error(len(expansion) + 6, np.abs(X) @ np.abs(expansion))
            values, rounding = np.append(values, X @ expansion), np.append(rounding, error + FLOAT.tiny)
            squares = np.append(squares, diagonal)
        lengths = MARGIN * np.sqrt(np.abs(squares) + FLOAT.tiny)
    return (values, rounding, lengths) if np.isfinite([values, rounding, lengths]).all() else None


def feature_lengths(problem: Problem) -> Array:
    """At least ‖z‖ for each row, from an origin on which the scores wᵀz + b do not depend."""
    return MARGIN * np.sqrt(np.abs(_squared_lengths(problem, problem)) + FLOAT.tiny)


def _squared_lengths(problem: Problem, training: Problem) -> Array:
    # A free b takes up any shift of the data, so lengths may be measured from its middle.
    if (
        problem.is_linear
        and problem.is_balanced
        and not sparse.issparse(problem.X)
        and problem.exact.X is None
    ):
        return squared_norms(problem.X - training.X.mean(axis=0))
    return problem.diagonal()


def _with_new_rows(problem: Problem, X: Matrix) -> Problem:
    X, exact = feature_matrix(X)
    if exact is not None or problem.exact.X is not None:
        given = [(problem.X, problem.exact.X), (X, exact)]
        exact = np.vstack([fractions(dense(rows)) if own is None else own for rows, own in given])
    if exact is None and sparse.issparse(problem.X):
        stacked = sparse.vstack([problem.X, sparse.csr_array(X)], format="csr")
    else:
        stacked = np.vstack([dense(problem.X), dense(X)])
    y, weights = (np.pad(part, (0, X.shape[0])) for part in (problem.y, problem.weights))
    return replace(problem, X=stacked, y=y, weights=weights, exact=replace(problem.exact, X=exact))


def optimal_intercepts(problem: Problem, values: Array, radius: Array) -> tuple[float, float]:
    """A range that holds every best b of any w whose wᵀzₙ are within `radius` of `values`."""
    if problem.model.intercept is not None:
        return problem.model.intercept, problem.model.intercept
    if problem.model.c_form is not None:  # each end moves no further than the scores do
        low, high = map(float, Objectives.of(problem, FLOAT).b_range(values))
        move = (radius + rounding_error(16, values, problem.y, radius))[problem.weights > 0].max()
        return low - move, high + move
    radius = radius + rounding_error(16, values, problem.y, problem.loss.epsilon, radius)
    terms, ends = terms_of(problem, FLOAT), []
    for side, scores in ((-1, values + radius), (1, values - radius)):
        try:
            end = float(intercept_range(problem, terms, scores)[side > 0])
        except OverflowError:
            end = side * math.inf
        ends.append(_past_the_root(problem, scores, end, side) if problem.loss.smooth else end)
    return ends[0], ends[1]


def _past_the_root(problem: Problem, scores: Array, b: float, side: int) -> float:
    """A smooth loss's b is a rounded root; step away from it until the slope's sign is certain."""
    if not math.isfinite(b):
        return b
    step = float(rounding_error(64, b, scores, problem.y).max())
    for tries in range(24):
        end = b + side * step * 4**tries
        slopes = problem.weights * problem.loss.derivative(problem.y, scores + end)
        if side * math.fsum(slopes) > rounding_error(32, slopes).sum():
            return end + side * step
    return side * math.inf
