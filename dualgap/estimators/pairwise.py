"""The base of the classifiers: one problem for each pair of classes, laid out as scikit-learn's SVC is."""

import math
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from dualgap.core.errors import InputError
from dualgap.core.numbers import Array, Matrix, fractions, parameter
from dualgap.estimators.base import KernelMachine
from dualgap.estimators.inputs import sample_weights
from dualgap.fitted.pairs import Labels, pair_problems


class PairwiseClassifier(ClassifierMixin, KernelMachine):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve and certify one problem for each pair of classes.

        A row's cost is C times its `sample_weight` times its class's weight. A weight of 0 leaves it out.
        """
        X, y = self._read_training(X, y)
        check_classification_targets(y)
        settings, counts = self._settings(), sample_weights(sample_weight, len(y))
        codes, weights = self._weigh_classes(y, counts)
        labels = Labels(tuple(self.classes_.tolist()), codes)
        seen = self._open_view(X, np.sort(np.bincount(codes[codes >= 0]))[-2:].sum())
        problems = pair_problems(seen, labels, weights, kernel=self._view.problem_kernel, **settings)
        self.n_iter_ = self._solve(seen, problems)
        self._keep_support(X, codes, range(len(self.classes_)))
        self._certify(self._calibrate(counts.astype(float), weights.astype(float)))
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
        """Fit what follows the machines, and return warnings. Only `weights` hold the class weights."""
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
        weights = counts * (fractions(by_class) if counts.dtype == object else by_class)[codes]
        present = np.bincount(codes, weights.astype(float)) > 0
        if present.sum() < 2:
            raise InputError(
                f"two classes are needed, but there is only {present.sum()} class with a positive weight"
            )
        self.classes_, self.class_weight_ = classes[present], by_class[present]
        return np.where(present, np.cumsum(present) - 1, -1)[codes], weights
