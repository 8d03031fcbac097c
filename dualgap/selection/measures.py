"""How good held-out answers are. Error rates are kept as fractions, so that a tie is a tie."""

from collections import Counter
from collections.abc import Mapping
from fractions import Fraction
from math import comb
from typing import Any, NamedTuple

import numpy as np

from dualgap.core.numbers import Array, frozen
from dualgap.selection.folds import LEAVE_ONE_OUT, Folds
from dualgap.selection.study import Study


class Measures(NamedTuple):
    error: Fraction | float
    fold_errors: Array
    mistakes: int | None
    fold_scores: Array | None

    @property
    def score(self) -> float | None:
        return None if self.fold_scores is None else float(self.fold_scores.mean())

    @property
    def rank(self) -> Fraction | float:
        """Less is better."""
        return self.error if self.score is None else -float(f"{self.score:.13g}")

    @property
    def fold_ranks(self) -> Array:
        return self.fold_errors if self.fold_scores is None else -self.fold_scores


def measure(
    study: Study, folds: Folds, setting: Mapping[str, Any], predictions: Array, scores: Array | None
) -> Measures:
    """The answers come fold after fold: values or places among the classes, and a score for each pair."""
    rows, starts = np.concatenate(folds.held), np.cumsum([0, *map(len, folds.held[:-1])])
    y, weights, mistakes, by_fold = study.targets[rows], study.problem.weights[rows], None, None
    if study.codes is None:
        problem = study.problem.with_parameters(**setting)
        losses = problem.loss.value(y, predictions) if problem.model.metric else (predictions - y) ** 2
    else:
        losses = predictions != y
        mistakes = int(np.sum(losses & (weights > 0)))
    sums, totals = np.add.reduceat(weights * losses, starts), np.add.reduceat(weights, starts)
    error: Fraction | float = float(np.mean(sums / totals))
    if study.codes is not None:
        shares = Counter(zip(sums.tolist(), totals.tolist(), strict=True)).items()
        error = sum(count * Fraction(top) / Fraction(bottom) for (top, bottom), count in shares) / len(starts)
    if study.scoring is not None:
        from dualgap.selection.scoring import fold_scores  # loads scikit-learn

        runs = starts[:1] if folds.method == LEAVE_ONE_OUT else starts  # one row has no F1 or AUC
        by_fold = frozen(fold_scores(study.scoring, study.classes, y, weights, runs, predictions, scores))
    return Measures(error, frozen(sums / totals), mistakes, by_fold)


def best_constant(study: Study, folds: Folds, setting: Mapping[str, Any]) -> tuple[Any, Measures]:
    """The better of two models that ignore X: the two commonest classes, or the mean and the median."""
    y, weights, count = study.targets, study.problem.weights, sum(map(len, folds.held))
    if study.codes is None:
        values = [np.average(y, weights=weights), np.quantile(y, 0.5, weights=weights, method="inverted_cdf")]
    else:
        values = np.argsort(-np.bincount(y, weights), kind="stable")[:2].tolist()
    scores = np.zeros((count, comb(len(study.classes), 2))) if study.needs_scores else None
    tried = [(value, measure(study, folds, setting, np.full(count, value), scores)) for value in values]
    value, measures = min(tried, key=lambda pair: pair[1].rank)
    return float(value) if study.codes is None else study.classes[value], measures
