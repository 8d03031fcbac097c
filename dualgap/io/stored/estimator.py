"""Version 2 of a model file: what an estimator needs to predict, and its verdict.

It is for the models that version 1 has no place for. It holds no proof, so it cannot be audited.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import msgspec
import numpy as np
from msgspec import Struct

from dualgap.core.kernels import Kernel, Linear
from dualgap.core.limits import MAX_ROWS, check_shape
from dualgap.core.models import Model
from dualgap.core.numbers import Array
from dualgap.core.report import Verdict
from dualgap.fitted.predictor import Predictor
from dualgap.fitted.reports import SlimCertificate
from dualgap.fitted.voting import Rule
from dualgap.io.data.dataset import Layout
from dualgap.io.stored import schema
from dualgap.io.stored.model import Rows, SavedModel, Training, python_layout
from dualgap.io.stored.schema import Finite, StoredMatrix, StoredNumber, require

Task = Literal["classification", "regression", "one-class"]


class SavedEstimator(SavedModel):
    def __init__(
        self,
        name: str,
        task: Task,
        kernel: Kernel,
        layout: Layout,
        classes: tuple[Any, ...],
        predictor: Predictor,
        rule: Rule,
        certificate: SlimCertificate,
    ) -> None:
        training = Training(Model(name, name, task, None), kernel, {}, layout, classes, None, 0, {})
        super().__init__(training, (), predictor.vectors)
        self._given, self._rule, self._certificate = predictor, rule, certificate

    @property
    def verdict(self) -> Verdict:
        return self._certificate.verdict

    @property
    def _has_probabilities(self) -> bool:
        return self._rule == "coupling" or self._given.sigmoids is not None

    @property
    def _score_names(self) -> list[str]:
        count = len(self._given.intercepts)
        if self._training.model.task == "regression" and count > 1:
            return [f"target {place}" for place in range(count)]
        if self._rule == "one-against-rest":
            return [f"{label} against the rest" for label in self._training.layout.labels]
        return super()._score_names

    def __repr__(self) -> str:
        return f"<saved {self._training.model.name}, {self._training.kernel}: {self.verdict}>"

    def _winners(self, rows: Rows) -> Array:
        def winners(predictor: Predictor, X: Any) -> Array:
            # As in scikit-learn, the sigmoids of an SVC have no say in its predictions.
            deciding = predictor if self._rule == "coupling" else replace(predictor, sigmoids=None)
            return deciding.winners(X, max(2, len(self.classes)), self._rule)

        return self._apply(winners, rows)

    def _predictor(self) -> Predictor:
        return self._given


class _Content(Struct):
    estimator: str
    task: Task
    kernel: dict[str, int | StoredNumber]
    n_features: int
    feature_names: Sequence[str] | None
    classes: tuple[str | int | Finite | bool, ...]
    rule: Rule
    certificate: SlimCertificate
    intercepts: list[Finite]
    sigmoids: list[tuple[Finite, Finite]] | None
    weights: StoredMatrix
    vectors: StoredMatrix | None


def to_json(saved: SavedEstimator) -> dict[str, Any]:
    training, predictor = saved._training, saved._given
    stored = _Content(
        training.model.name,
        training.model.task,
        schema.stored_kernel(training.kernel),
        training.layout.n_features,
        training.layout.feature_names,
        training.classes,
        saved._rule,
        saved._certificate,
        predictor.intercepts.tolist(),
        None if predictor.sigmoids is None else predictor.sigmoids.T.tolist(),
        StoredMatrix.of(predictor.weights),
        None if predictor.vectors is None else StoredMatrix.of(predictor.vectors),
    )
    return msgspec.to_builtins(stored, enc_hook=np.generic.item)


def from_json(content: Any) -> SavedEstimator:
    """Whatever this returns can predict: every type and size is checked."""
    stored = msgspec.convert(content, _Content)
    d, names, classes, count = stored.n_features, stored.feature_names, stored.classes, len(stored.intercepts)
    check_shape(1, d)
    require(d > 0 and (names is None or len(names) == d), "wrong columns")
    k = len(classes)
    require(
        k == len(set(classes)) and (k >= 2 if stored.task == "classification" else not k), "wrong classes"
    )
    needed = k if stored.rule == "one-against-rest" else max(1, k * (k - 1) // 2)
    require(count == needed or (stored.task == "regression" and count > 0), "a missing machine")
    require(k or (stored.rule == "votes" and stored.sigmoids is None), "a rule without classes")
    require(stored.sigmoids is None or len(stored.sigmoids) == k * (k - 1) // 2 == count, "a wrong sigmoid")
    kernel = schema.kernel_of(stored.kernel)
    require((stored.vectors is None) == (kernel == Linear()), "vectors that do not match the kernel")
    vectors = None if stored.vectors is None else stored.vectors.matrix(MAX_ROWS, d)
    height = d if vectors is None else vectors.shape[0]
    require(stored.weights.rows == height, "weights of the wrong size")
    sigmoids = None if stored.sigmoids is None else np.transpose(stored.sigmoids)
    predictor = Predictor(
        stored.weights.matrix(height, count), np.array(stored.intercepts), kernel, vectors, sigmoids
    )
    layout = python_layout(d, classes, names)
    return SavedEstimator(
        stored.estimator, stored.task, kernel, layout, classes, predictor, stored.rule, stored.certificate
    )
