"""The base of the classifiers: one problem for each pair of classes, laid out as scikit-learn's SVC is."""

import math
from collections.abc import Iterator
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from dualgap.core.errors import InputError
from dualgap.core.numbers import Array, Matrix, parameter
from dualgap.core.problem import Problem
from dualgap.estimators.base import KernelMachine
from dualgap.estimators.parameters import sample_weights
from dualgap.io.data.training import pairs


class PairwiseClassifier(ClassifierMixin, KernelMachine):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve and certify one problem for each pair of classes.

        A row's cost is C times its `sample_weight` times its class's weight. A weight of 0 leaves it out.
        """
        X, y = self._read_training(X, y)
        check_classification_targets(y)
        settings, counts = self._settings(), sample_weights(sample_weight, len(y))
        codes, weights = self._weigh_classes(y, counts)
        view = self._open_space(X)
        self.n_iter_ = self._solve(view, self._problems(view, codes, weights, settings))
        self._lay_out(X, codes)
        self._certify(self._calibrate(counts, weights))
        return self

    @property
    def coef_(self) -> Matrix:
        """For the linear kernel: w, one row for each pair of classes."""
        return self._linear_coefficients()

    def _settings(self) -> dict[str, Any]:
        """The model's name and its C."""
        if isinstance(self.C, Real) and math.inf == self.C:
            return {"model": "hard-svm"}
        return {"model": "soft-svm", "C": parameter("C", self.C)}

    def _calibrate(self, counts: Array, weights: Array) -> list[str]:
        """Fit what follows the machines, and return any doubts. Only `weights` hold the class weights."""
        return []

    def _weigh_classes(self, y: Array, counts: Array) -> tuple[Array, Array]:
        """Each row's place in `classes_` and its weight. A class with no weight at all has the place −1."""
        if not (
            self.class_weight is None
            or isinstance(self.class_weight, dict)
            or self.class_weight == "balanced"
        ):
            raise InputError(f"class_weight must be a dict, 'balanced' or None, not {self.class_weight!r}")
        classes, codes = np.unique(y, return_inverse=True)
        by_class = compute_class_weight(self.class_weight, classes=classes, y=y)
        if not (np.isfinite(by_class) & (by_class >= 0)).all():
            raise InputError(f"each class weight must be finite and not negative, but they are {by_class}")
        weights = counts * by_class[codes]
        present = np.bincount(codes, weights) > 0
        if present.sum() < 2:
            raise InputError(
                f"two classes are needed, but there is only {present.sum()} class with a positive weight"
            )
        self.classes_, self.class_weight_ = classes[present], by_class[present]
        return np.where(present, np.cumsum(present) - 1, -1)[codes], weights

    def _problems(
        self, view: Matrix, codes: Array, weights: Array, settings: dict[str, Any]
    ) -> Iterator[tuple[Array, Problem]]:
        for pair in pairs(len(self.classes_)):
            rows = np.flatnonzero(np.isin(codes, pair))
            problem = self._space.problem(
                view=view, rows=rows, y=codes[rows], sample_weight=weights[rows], **settings
            )
            yield rows, replace(problem, classes=tuple(self.classes_[list(pair)].tolist()))

    def _lay_out(self, X: Any, codes: Array) -> None:
        """Vectors are grouped by class. The pair i < j has class i in row j − 1, and class j in row i."""
        count, beta = len(self.classes_), self._by_row("beta", len(codes))
        support = np.flatnonzero(np.diff(beta.indptr))
        support = support[np.argsort(codes[support], kind="stable")]
        entries, (first, second) = beta[support].tocoo(), np.triu_indices(count, 1)
        i, j = first[entries.col], second[entries.col]
        dual_coef = np.zeros((count - 1, len(support)))
        dual_coef[np.where(codes[support][entries.row] == i, j - 1, i), entries.row] = entries.data
        self.n_support_ = np.bincount(codes[support], minlength=count).astype(np.int32)
        self._keep_support(X, support, dual_coef, 1 if count == 2 else -1)
