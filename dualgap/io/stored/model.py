"""A trained model apart from its data: what is saved, and what predicts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any, Literal

import numpy as np

from dualgap.core.arrays import feature_matrix
from dualgap.core.candidate import Candidate
from dualgap.core.errors import InputError
from dualgap.core.kernels import Kernel
from dualgap.core.losses import Logistic
from dualgap.core.models import Model
from dualgap.core.nu import boundary_width
from dualgap.core.numbers import Array, Matrix, Number
from dualgap.core.prediction import faithful_scores
from dualgap.core.report import Report, Verdict
from dualgap.fitted.predictor import Predictor, weight_matrix
from dualgap.fitted.voting import log_probabilities
from dualgap.io.data.cells import label_key
from dualgap.io.data.dataset import Column, Layout, ReadOptions, label_array
from dualgap.io.data.reader import frame_features
from dualgap.io.data.scaling import Scaler
from dualgap.verifier import joint_verdict

Rows = tuple[Matrix, Array | None]  # as `feature_matrix` gives them
SigmoidTargets = Literal["plain", "smoothed", "out-of-fold"]


@dataclass(frozen=True)
class Certificate:
    """What was proved when the model was trained."""

    verdict: Verdict | None
    tol: float
    primal: float | None
    dual: float | None


@dataclass(frozen=True, eq=False)
class Machine:
    """One score function: the only one, or that of one pair of classes."""

    point: Candidate  # the very point of the certificate
    certificate: Certificate
    w: Array | None  # for the linear kernel, where the point has only multipliers
    support: Array | None  # with a kernel: for each coefficient that is not 0, its place among the vectors
    sigmoid: tuple[float, float] | None  # Platt's A and B; the point and the certificate are then its SVM's
    targets: SigmoidTargets | None  # what the sigmoid was fitted to

    def column(self) -> tuple[Array, Array]:
        """The places and the values of what is not 0: in w, or among the vectors' coefficients."""
        if self.support is not None:
            coefficients = coefficients_of(self.point)
            return self.support, coefficients[coefficients != 0]
        w = np.asarray(self.point.w if self.w is None else self.w, dtype=float)
        return np.flatnonzero(w), w[w != 0]


def coefficients_of(point: Candidate) -> Array:
    return np.asarray(point.beta if point.coefficients is None else point.coefficients, dtype=float)


@dataclass(frozen=True, eq=False)
class Training:
    """The problem that was solved, with a fingerprint in place of its data."""

    model: Model
    kernel: Kernel
    parameters: Mapping[str, Number]  # the model's own, by name
    layout: Layout
    classes: tuple[Any, ...]
    scaler: Scaler | None
    n_samples: int
    fingerprint: Mapping[str, str]


class SavedModel:
    """A model that `load` has read. It predicts without its training data.

    Loading proves nothing: `dualgap audit MODEL FILE` rechecks the certificate against the data.
    """

    def __init__(self, training: Training, machines: tuple[Machine, ...], vectors: Matrix | None) -> None:
        self._training, self._machines, self._vectors = training, machines, vectors

    @property
    def verdict(self) -> Verdict | None:
        """The verdict that was saved; with several classes, the worst of the pairs'."""
        if not self._training.model.has_dual:
            return None
        return joint_verdict(machine.certificate.verdict for machine in self._machines)

    @property
    def classes(self) -> tuple[Any, ...]:
        """The labels in order, as numbers where all are. Empty unless the model is a classifier."""
        return self._training.classes

    @property
    def feature_names(self) -> list[str] | None:
        """The features in the order that an array must have them, if the model was trained on a table."""
        return self._training.layout.feature_names

    def decision_function(self, X: Any) -> Array:
        """The scores wᵀz + b. With several classes, one column for each pair: (0, 1), (0, 2), … (1, 2), …

        X is an array or sparse matrix of unscaled features, or a data frame with the training file's columns.
        """
        return self._scores(self._features(X))

    def predict(self, X: Any) -> Array:
        """Labels, values for a regression, or for one class +1 inside and −1 outside."""
        outcomes = self._outcomes(self._features(X))
        if self._training.model.task == "regression":
            return outcomes
        return label_array(self.classes or (-1, 1))[outcomes]

    def predict_proba(self, X: Any) -> Array:
        """Each row's probability of each of `classes`, from sigmoids or a logistic loss."""
        if not self._has_probabilities:
            raise InputError(
                f"a {self._training.model.name} model has no probabilities; platt and logistic ones do"
            )
        return np.exp(log_probabilities(self._apply(Predictor.logits, self._features(X)), len(self.classes)))

    @property
    def _has_probabilities(self) -> bool:
        return self._machines[0].sigmoid is not None or self._training.model.loss is Logistic

    @property
    def _score_names(self) -> list[str]:
        named = [
            f"{later} against {earlier}" for earlier, later in combinations(self._training.layout.labels, 2)
        ]
        return named if len(named) > 1 else ["score"]

    def __repr__(self) -> str:
        training = self._training
        shape = f"{training.n_samples} × {training.layout.n_features}"
        return f"<saved {training.model.name}, {training.kernel}, {shape}: {self.verdict or 'no verdict'}>"

    def _features(self, X: Any) -> Rows:
        layout = self._training.layout
        if hasattr(X, "columns") and layout.columns:
            X = frame_features(X, self._training.model.task, layout)
        X, exact = feature_matrix(X)
        if X.shape[1] != layout.n_features:
            raise InputError(f"X has {X.shape[1]} columns, but the model needs {layout.n_features} features")
        return X, exact

    def _scores(self, rows: Rows) -> Array:
        scores = self._apply(Predictor.scores, rows)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _outcomes(self, rows: Rows) -> Array:
        """A regression's values, or each row's place in the classes. A tie goes to the earlier class."""
        return self._scores(rows) if self._training.model.task == "regression" else self._winners(rows)

    def _winners(self, rows: Rows) -> Array:
        return self._apply(partial(Predictor.winners, classes=max(2, len(self.classes))), rows)

    def _apply(self, method: Callable[[Predictor, Matrix], Array], rows: Rows) -> Array:
        """A method of the predictor on the rows, scaled. They may have more features than in training."""
        predictor, scaler = self._predictor().widened(rows[0].shape[1]), self._training.scaler

        def results(X: Matrix) -> Array:
            blocks = [X] if scaler is None else scaler.blocks(X)
            return np.concatenate([method(predictor, block) for block in blocks])

        return faithful_scores(results, *rows)

    def _predictor(self) -> Predictor:
        machines, vectors = self._machines, self._vectors
        height = self._training.layout.n_features if vectors is None else vectors.shape[0]
        intercepts = np.array([float(machine.point.b) for machine in machines])
        if self._training.model.name == "nu-one-class":
            intercepts += boundary_width(intercepts)
        return Predictor(
            weight_matrix((machine.column() for machine in machines), height),
            intercepts,
            self._training.kernel,
            vectors,
            None if machines[0].sigmoid is None else np.array([machine.sigmoid for machine in machines]).T,
        )


def python_layout(n_features: int, classes: tuple[Any, ...], names: Sequence[str] | None) -> Layout:
    """The layout of data that was given in Python, with the `names` of a data frame's columns."""
    for label in classes:
        if not isinstance(label, str | int | float):
            raise InputError(f"the label {label!r} cannot be saved; use numbers or text")
    labels, columns = tuple(map(str, classes)), tuple(Column(name, "feature") for name in names or ())
    options = ReadOptions(keep_case=len(set(map(label_key, labels))) < len(labels))
    return Layout(n_features, columns, named=bool(columns), labels=labels, options=options)


def holds_model(report: Report) -> bool:
    return report.b is not None and (report.w is not None or report.coefficients is not None)
