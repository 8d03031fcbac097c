"""Measures of held-out scores that are linear in C between knots: where they change, and their values."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from dualgap.core.errors import InputError, LimitError
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.core.wording import listing
from dualgap.selection.folds import LEAVE_ONE_OUT, Folds
from dualgap.selection.ranges.curve import Pieces, three_points
from dualgap.selection.study import Study
from dualgap.verifier.corollaries.path_scores import NOISE, Lines

# A regression's scorers that are affine in the mean of |error|ᵖ, or in its root: (p, the power of the mean).
POWERS = {
    "neg_mean_squared_error": (2, 1),
    "neg_root_mean_squared_error": (2, 0.5),
    "r2": (2, 1),
    "neg_mean_absolute_error": (1, 1),
    "d2_absolute_error_score": (1, 1),
}
RANKINGS = ("roc_auc", "average_precision")
MOST_VALUES = 2**20  # scores that are interpolated at once
MOST_ROWS = 5_000_000  # over the paths of all folds and cells; a curve keeps about a piece for each


class Criterion(NamedTuple):
    cuts: Callable[[Array, Array], Array]  # from the scores at a segment's ends, each t at which a piece ends
    value: Callable[[Array], Array]  # of each row of scores
    is_step: bool


def check_range(study: Study, folds: Folds) -> None:
    """Refuse what cannot be followed along C."""
    rows = len(folds.held) * study.problem.n_samples * len(study.kernels) * len(study.settings)
    if rows > MOST_ROWS:
        raise LimitError(
            f"a range follows a path for each fold and cell, and their {rows:,} rows are past the limit of "
            f"{MOST_ROWS:,}; use fewer folds or cells, or a list of C"
        )
    if study.scoring is None or (study.codes is not None and not study.needs_scores):
        return
    if study.scoring not in (known := tuple(POWERS) if study.codes is None else RANKINGS):
        raise InputError(
            f"select has no formula for {study.scoring} between the knots of a path; give a list of C, "
            f"or choose by one of {listing(known)}"
        )
    if study.needs_scores and folds.method == LEAVE_ONE_OUT:
        raise InputError(
            f"with leave-one-out, {study.scoring} compares the scores of all folds, and a range keeps none; "
            "use k folds, or a list of C"
        )


def criterion(study: Study, problem: Problem, held: Array) -> Criterion | None:
    """None where the predicted classes are all that counts."""
    y, weights = study.targets[held], study.problem.weights[held] / study.problem.weights[held].sum()
    if study.needs_scores:
        from dualgap.selection.scoring import positive_class  # loads scikit-learn

        code = study.classes.index(positive_class(study.classes))
        ranked = partial(_ranked, study.scoring == "roc_auc", 2 * code - 1, weights, weights * (y == code))
        return Criterion(_overtakings, ranked, True)
    if study.codes is not None:
        return None
    if study.scoring is None and problem.model.metric:
        kinks = problem.loss.kinks(y)
        return Criterion(partial(_crossings, kinks), lambda f: problem.loss.value(y, f) @ weights, False)
    power = 2 if study.scoring is None else POWERS[study.scoring][0]
    cuts = partial(_crossings, (y,) if power == 1 else ())
    return Criterion(cuts, lambda f: np.abs(f - y) ** power @ weights, False)


def measured(lines: Lines, by: Criterion) -> Pieces:
    C, knots = np.unique(lines.C, return_index=True)
    scores = lines.scores[knots]
    cuts = [C[k] + by.cuts(scores[k], scores[k + 1]) * (C[k + 1] - C[k]) for k in range(len(C) - 1)]
    edges = np.unique(np.concatenate([C, *cuts]).clip(C[0], C[-1]))
    points = three_points(edges)[:, 1] if by.is_step else three_points(edges).ravel()
    values = []
    for some in np.array_split(points, 1 + len(points) * scores.shape[1] // MOST_VALUES):
        k = np.searchsorted(C[1:-1], some)
        t = ((some - C[k]) / (C[k + 1] - C[k]))[:, None]
        values.append(by.value(scores[k] + t * (scores[k + 1] - scores[k])))
    found = np.concatenate(values)
    return Pieces.steps(edges, found) if by.is_step else Pieces(edges, found.reshape(-1, 3))


def _crossings(levels: tuple[Array, ...], start: Array, end: Array) -> Array:
    before, after = (np.reshape(levels, (-1, len(start))) - scores for scores in (start, end))
    crosses = (before < 0) != (after < 0)
    return before[crosses] / (before[crosses] - after[crosses])


def _overtakings(start: Array, end: Array) -> Array:
    order = np.argsort(start)
    start, end = start[order], end[order]
    moves = (end < np.maximum.accumulate(end)) | (end > np.minimum.accumulate(end[::-1])[::-1])
    before, after = (np.subtract.outer(scores[moves], scores[moves]) for scores in (start, end))
    crosses = (before < -NOISE) & (after > NOISE)
    return before[crosses] / (before[crosses] - after[crosses])


def _ranked(is_area: bool, sign: int, weights: Array, positive: Array, scores: Array) -> Array:
    """The area under the ROC curve, or the average precision. scikit-learn takes a millisecond for each."""
    order = np.argsort(-sign * scores, axis=1)
    ends_a_tie = np.abs(np.diff(np.take_along_axis(scores, order, axis=1), append=np.inf)) > NOISE

    def down_to_each(weights: Array) -> Array:
        sums = np.where(ends_a_tie, np.cumsum(weights[order], axis=1), np.inf)
        return np.minimum.accumulate(sums[:, ::-1], axis=1)[:, ::-1]

    hits, negative = down_to_each(positive), weights - positive
    if not is_area:
        return (positive[order] * hits / down_to_each(weights)).sum(axis=1) / positive.sum()
    # A negative row is outranked by the positives down to it, but a tie counts half: it is in both sums.
    outranked = (negative[order] * hits).sum(axis=1)
    outranking = (positive[order] * down_to_each(negative)).sum(axis=1)
    return 0.5 + (outranked - outranking) / (2 * positive.sum() * negative.sum())
