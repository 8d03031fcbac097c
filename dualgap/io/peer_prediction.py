"""What svm-predict and liblinear-predict give for a model file. Classes stand in the file's own order."""

from itertools import combinations

import numpy as np
from scipy import sparse, special

from dualgap.core.errors import InputError
from dualgap.core.numbers import Array, Matrix
from dualgap.fitted.libsvm_layout import LibsvmLayout
from dualgap.fitted.predictor import Predictor, weight_matrix
from dualgap.fitted.voting import winners
from dualgap.io.data.dataset import Layout
from dualgap.io.peers import LiblinearModel, LibsvmModel, ModelFile, read_numbers

LEAST_PROBABILITY = 1e-7  # LIBSVM's, for a pair


def expected_layout(model: ModelFile) -> Layout:
    """A model file names no column, so a table's stand for its indices in their order."""
    if isinstance(model, LiblinearModel):
        return Layout(model.n_features, index_base=1)
    if model.kernel == "precomputed":
        return Layout(int(_serials(model).max(initial=0)) + 1, index_base=0)
    base = int(not (model.vectors.indices == 0).any())
    return Layout(max(1, model.vectors.shape[1] - base), index_base=base)


def _serials(model: LibsvmModel) -> Array:
    serials = model.vectors[:, :1].toarray().ravel()
    if ((serials < 1) | (serials > 2**25) | (serials % 1 != 0)).any():
        raise InputError("the model file is damaged: a support vector has no serial number; train again")
    return serials.astype(int)


def decision_values(model: ModelFile, X: Matrix) -> Array:
    """A column for each of `score_names`. X is sparse, with each column at the index that is written."""
    if isinstance(model, LiblinearModel):
        d = model.n_features
        values = X[:, 1 : d + 1] @ model.W[:, :d].T
        return values + (model.bias * model.W[:, -1] if model.bias >= 0 else 0) - (model.rho or 0)
    count, order = model.vectors.shape[0], range(len(model.labels), 0, -1)  # so that a pair's first is +1
    is_gram = model.kernel == "precomputed"
    support = _serials(model) if is_gram else np.arange(count)
    machines = LibsvmLayout(support, model.coefficients, -model.rho, model.counts, order).machines()
    weights = weight_matrix(((rows, beta) for rows, beta, _ in machines), X.shape[1] if is_gram else count)
    if is_gram:
        return Predictor(weights, -model.rho).scores(X)
    vectors = sparse.csr_array(model.vectors, copy=True)
    vectors.resize(count, X.shape[1])
    return Predictor(weights, -model.rho, model.kernel, vectors).scores(X)


def score_names(model: ModelFile) -> list[str]:
    """A positive value speaks for the class that is named first."""
    if isinstance(model, LiblinearModel) and len(model.W) > 1:
        return [f"{label} against the rest" for label in model.labels]
    return [f"{first} against {second}" for first, second in combinations(model.labels, 2)] or ["score"]


def outcomes(model: ModelFile, values: Array) -> Array:
    """A regression's values, each row's place among the labels, or for one class 1 inside and 0 outside."""
    if not model.labels:
        return values[:, 0] if model.task == "regression" else 1 * (values[:, 0] > 0)
    if len(model.labels) == 2:
        return 1 * (values[:, 0] <= 0)
    if isinstance(model, LiblinearModel):
        return values.argmax(axis=1)
    return winners(-values, len(model.labels), zero_is_later=True)


def probabilities(model: ModelFile, values: Array) -> Array:
    """What -b 1 gives: a column for each label."""
    if isinstance(model, LiblinearModel):
        if "_LR" not in model.kind:
            raise InputError(
                "LIBLINEAR has probabilities only for logistic regression (-s 0, 6 or 7); use --scores"
            )
        each = special.log_expit(values if len(model.labels) > 2 else values * [1, -1])
        return special.softmax(each, axis=1)
    lines = {key: read_numbers(text.split(), f"`{key}`") for key, text in model.sigmoids}
    A, B = (lines.get(key, np.zeros(0)) for key in ("probA", "probB"))
    if not (model.labels and len(A) == len(B) == values.shape[1]):
        raise InputError("the model has no probabilities: train a classifier with -b 1, or use --scores")
    first = np.clip(special.expit(-(A * values + B)), LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    return np.hstack([first, 1 - first]) if len(model.labels) == 2 else _coupled(first, len(model.labels))


def _coupled(first: Array, classes: int) -> Array:
    """The second method of Wu, Lin and Weng (2004): minimise pᵀQp on the simplex, one class at a time.

    Each row stops where LIBSVM does, which is early enough to show in the third digit.
    """
    earlier, later = np.triu_indices(classes, 1)
    beats = np.zeros((len(first), classes, classes))
    beats[:, earlier, later], beats[:, later, earlier] = first, 1 - first
    Q = np.eye(classes) * (beats**2).sum(axis=1)[:, None] - beats * beats.transpose(0, 2, 1)
    p = np.full((len(first), classes), 1 / classes)

    def imbalance() -> Array:
        Qp = np.einsum("nij,nj->ni", Q, p)
        return (p * Qp).sum(axis=1, keepdims=True) - Qp

    for _ in range(max(100, classes)):
        if not (is_open := np.abs(imbalance()).max(axis=1) >= 0.005 / classes).any():
            break
        for k in range(classes):
            p[:, k] += is_open * imbalance()[:, k] / Q[:, k, k]
            p /= p.sum(axis=1, keepdims=True)
    return p
