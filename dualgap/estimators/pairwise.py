"""The base of the classifiers: one problem for each pair of classes, laid out as scikit-learn's SVC is."""

import math
from functools import partial
from itertools import combinations
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from dualgap.core.numbers import Array, Matrix, fractions, parameter
from dualgap.core.report import Report
from dualgap.estimators.inputs import class_weights, present_classes, sample_weights
from dualgap.estimators.support import SupportVectorMachine
from dualgap.fitted.pairs import Labels, PairProblems, pair_problems
from dualgap.fitted.reports import PairReport
from dualgap.fitted.together import solve_together


class PairwiseClassifier(ClassifierMixin, SupportVectorMachine):
    _impl = "c_svc"
    _pairs: PairProblems | None = None  # with several classes, the rows of all pairs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve and certify one problem for each pair of classes.

        A row's cost is C times its `sample_weight` times its class's weight. A weight of 0 leaves it out.
        """
        X, y = self._read_training(X, y)
        check_classification_targets(y)
        settings, counts = self._settings(), sample_weights(sample_weight, len(y))
        codes, weights = self._weigh_classes(y, counts)
        labels = Labels(tuple(self.classes_.tolist()), codes)
        largest_pair = np.sort(np.bincount(codes[codes >= 0]))[-2:].sum()
        self.n_iter_ = self._on_view(X, largest_pair, partial(self._solve_pairs, labels, weights, settings))
        self._keep_support(X, codes, range(len(self.classes_)))
        self._certify(self._calibrate(counts.astype(float), weights.astype(float)))
        return self

    @property
    def coef_(self) -> Matrix:
        """For the linear kernel: w, one row for each pair of classes."""
        return self._linear_coefficients()

    def slim(self) -> Self:
        model = super().slim()
        model._pairs = None
        return model

    slim.__doc__ = SupportVectorMachine.slim.__doc__

    def _solve_pairs(self, labels: Labels, weights: Array, settings: dict[str, Any], seen: Matrix) -> Array:
        """Return the rounds that each pair took. Those that are solved together count as one."""
        starts = self._earlier_pairs()
        settings, self._pairs = settings | {"kernel": self._view.problem_kernel}, None
        if len(labels.classes) == 2:
            [(rows, problem)] = pair_problems(seen, labels, weights, **settings)
            solved = self._solved(self._effort(), problem, starts.get(problem.classes), None)
            return self._keep(seen, [(rows, *solved)])
        effort, source = self._effort(), PairProblems(seen.copy(), labels, weights, settings)
        proved = (
            solve_together(source, effort.tightest_gap, effort.memory) if math.isinf(effort.rounds) else {}
        )

        def alone(place: int) -> tuple[Array, Report, int]:
            rows, problem = source[place]
            report, rounds = self._solved(effort, problem, starts.get(problem.classes), None)
            return rows, PairReport.in_place_of(source, place, report), rounds

        self._pairs = source
        return self._keep(seen, [(*proved[n], 1) if n in proved else alone(n) for n in range(len(source))])

    def _earlier_pairs(self) -> dict[Any, Report]:
        """The reports to start from, by their two classes: a pair's place moves as classes come and go."""
        if not self.warm_start:
            return {}
        if self._pairs is None:
            return {report.problem.classes: report for report in self._reports}
        return dict(zip(combinations(self._pairs.labels.classes, 2), self._reports, strict=False))

    def _settings(self) -> dict[str, Any]:
        """The model's name and its C."""
        if isinstance(self.C, Real) and math.inf == self.C:
            return {"model": "hard-svm"}
        return {"model": "soft-svm", "C": parameter("C", self.C)}

    def _calibrate(self, counts: Array, weights: Array) -> list[str]:
        """Fit what follows the machines, and return warnings. Only `weights` hold the class weights."""
        return []

    def _weigh_classes(self, y: Array, counts: Array) -> tuple[Array, Array]:
        """Each row's place in `classes_` and its weight. A class with no weight at all has the place −1."""
        classes, codes = np.unique(y, return_inverse=True)
        by_class = class_weights(self.class_weight, classes, y)
        weights = counts * (fractions(by_class) if counts.dtype == object else by_class)[codes]
        present, places = present_classes(codes, weights)
        self.classes_, self.class_weight_ = classes[present], by_class[present]
        return places, weights
