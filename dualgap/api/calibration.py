"""Platt's second level: from a solved SVM to its sigmoid, for `solve` and for the estimators."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from dualgap.core.errors import InputError
from dualgap.core.folds import Random, counts_without, stratified_folds
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.core.report import Report, Verdict
from dualgap.solvers.sigmoid import Sigmoid, fit_sigmoid
from dualgap.verifier.corollaries.certainty import may_be_constant

FOLDS = 5


@dataclass(frozen=True, eq=False)
class Calibration:
    """A sigmoid, and the scores that it was fitted to."""

    sigmoid: Sigmoid
    scores: Array
    folds: tuple[tuple[Array, Report], ...]  # for "out-of-fold": the held-out rows, and the SVM without them
    is_constant: bool  # the SVM's w cannot be told from 0, so the scores were taken as 0

    @property
    def unproved(self) -> int:
        """How many of the folds' SVMs are not proved optimal."""
        return sum(report.verdict != Verdict.OPTIMAL for _, report in self.folds)


def draw_folds(y: Array, weights: Array, variant: str, random: Random) -> tuple[Array, ...]:
    """The rows that each fold holds out; no folds unless the variant is "out-of-fold"."""
    return stratified_folds(weights, y, FOLDS, random) if variant == "out-of-fold" else ()


def calibrate(
    svm: Report,
    variant: str,
    held_out: Sequence[Array],
    solve: Callable[[Problem], Report],
    counts: Array | None = None,
) -> Calibration:
    """`solve` fits each fold. In the sigmoid's loss a row weighs as in the SVM, unless `counts` are given."""
    problem, scores = svm.problem, scores_of(svm).copy()
    folds = []
    for held in held_out:
        report = solve(problem.with_rows(counts_without(held, problem.n_samples)))
        scores[held] = scores_of(report)[held]
        folds.append((held, report))
    # Where w = 0 what is left of it is rounding, and a sigmoid would fit that with a huge A.
    if is_constant := may_be_constant(svm):
        scores = np.zeros(len(scores))
    weights = problem.weights if counts is None else counts * (problem.weights > 0)
    sigmoid = fit_sigmoid(scores, problem.y, weights, smoothed=variant != "plain")
    return Calibration(sigmoid, scores, tuple(folds), is_constant)


def scores_of(svm: Report) -> Array:
    if svm.scores is None:
        raise InputError(f"platt needs the SVM's scores, and there are none: {svm.reason}")
    return svm.scores
