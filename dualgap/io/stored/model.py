"""A trained model apart from its data: what is saved, and what predicts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from dualgap.core.candidate import Candidate
from dualgap.core.errors import InputError
from dualgap.core.kernels import Gaussian, Kernel
from dualgap.core.models import Model
from dualgap.core.numbers import Array, Matrix, Number, dense, squared_norms
from dualgap.core.prediction import expansion
from dualgap.core.problem import feature_matrix
from dualgap.core.report import Verdict
from dualgap.io.data.dataset import Layout
from dualgap.io.data.reader import frame_features
from dualgap.io.data.scaling import Scaler
from dualgap.io.data.table import label_array
from dualgap.io.data.training import joint_verdict, pairs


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
    targets: str | None  # what the sigmoid was fitted to: "plain", "smoothed" or "out-of-fold"


def coefficients_of(point: Candidate) -> Array:
    return np.asarray(point.beta if point.coefficients is None else point.coefficients, dtype=float)


@dataclass(frozen=True, eq=False)
class Training:
    """The problem that was solved, with a fingerprint in place of its data."""

    model: Model
    kernel: Kernel
    parameters: Mapping[str, Number]  # C and epsilon, where the model has them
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
        if self._training.model.loss is None:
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
        scores = np.concatenate(list(self._scores(self._features(X))))
        return scores[:, 0] if len(self._machines) == 1 else scores

    def predict(self, X: Any) -> Array:
        """Labels, values for a regression, or for one class +1 inside and −1 outside."""
        outcomes = self._outcomes(self._features(X))
        if self._training.model.task == "regression":
            return outcomes
        return label_array(self.classes or (-1, 1))[outcomes]

    def predict_proba(self, X: Any) -> Array:
        """For `platt` on two classes: each row's probabilities of the two `classes`."""
        sigmoid = self._machines[0].sigmoid
        if sigmoid is None or len(self._machines) > 1:
            raise InputError("only a platt model of two classes gives probabilities")
        logits = sigmoid[0] * self.decision_function(X) + sigmoid[1]
        return expit(np.column_stack([-logits, logits]))

    def __repr__(self) -> str:
        training = self._training
        shape = f"{training.n_samples} × {training.layout.n_features}"
        return f"<saved {training.model.name}, {training.kernel}, {shape}: {self.verdict or 'no verdict'}>"

    def _features(self, X: Any) -> Matrix:
        layout = self._training.layout
        if hasattr(X, "columns") and layout.columns:
            X = frame_features(X, self._training.model.task, layout)
        X = feature_matrix(X)[0]
        if X.shape[1] != layout.n_features:
            raise InputError(f"X has {X.shape[1]} columns, but the model needs {layout.n_features} features")
        return X

    def _outcomes(self, X: Matrix) -> Array:
        """A regression's values, or each row's place in the classes. A tie goes to the earlier class."""
        if self._training.model.task == "regression":
            return np.concatenate(list(self._scores(X)))[:, 0]
        count = max(2, len(self.classes))
        low, high = np.array(pairs(count)).T
        A, B = np.array([machine.sigmoid or (1.0, 0.0) for machine in self._machines]).T
        winners = []
        for scores in self._scores(X):
            votes = np.zeros((len(scores), count), dtype=int)
            np.add.at(votes, (np.arange(len(scores))[:, None], np.where(A * scores + B > 0, high, low)), 1)
            winners.append(votes.argmax(axis=1))
        return np.concatenate(winners)

    def _scores(self, X: Matrix) -> Iterator[Array]:
        """In blocks of rows. X may go on with features that were 0 in every training row."""
        kernel, scaler, d = self._training.kernel, self._training.scaler, self._training.layout.n_features
        weights, b = self._weights(), np.array([float(machine.point.b) for machine in self._machines])
        filled = not sparse.issparse(X) or (scaler is not None and scaler.centre.any())
        step = max(1, 2**22 // max(len(b), d if filled else 1))
        for start in range(0, X.shape[0], step):
            block = X[start : start + step]
            known = block if X.shape[1] == d else block[:, :d]
            with np.errstate(over="ignore", invalid="ignore"):
                known = known if scaler is None else scaler.transform(known)
                if self._vectors is None:
                    scores = dense(known @ weights)
                elif not self._vectors.shape[0]:
                    scores = np.zeros((known.shape[0], len(b)))
                else:
                    scores = expansion(kernel, known, self._vectors, weights)
                if isinstance(kernel, Gaussian) and X.shape[1] > d:  # they add to every distance
                    scores *= np.exp(-float(kernel.gamma or 0) * squared_norms(block[:, d:]))[:, None]
                scores = scores + b
            if not np.isfinite(scores).all():
                raise InputError(
                    "the scores overflow on these rows; they are far larger than the training rows"
                )
            yield scores

    def _weights(self) -> Matrix:
        """One column a machine: its w, or its coefficient of each vector."""
        columns = []
        for machine in self._machines:
            if self._vectors is None:
                values = np.asarray(machine.point.w if machine.w is None else machine.w, dtype=float)
                places, size = np.flatnonzero(values), len(values)
            else:
                values = coefficients_of(machine.point)
                places, size = np.asarray(machine.support), self._vectors.shape[0]
            columns.append(sparse.csc_array((values[values != 0], places, [0, len(places)]), shape=(size, 1)))
        return sparse.hstack(columns, format="csc")
