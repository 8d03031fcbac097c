"""What a fitted model needs in order to predict, apart from its data and its proofs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.core.errors import InputError
from dualgap.core.kernels import Kernel
from dualgap.core.numbers import Array, Matrix, dense
from dualgap.core.prediction import expansion, faithful_scores
from dualgap.core.report import Report
from dualgap.fitted.voting import Rule, winners

DENSE_COLUMNS = 50  # with more problems than this, most weights are 0
BLOCK_SCORES = 2**22


@dataclass(frozen=True, eq=False)
class Predictor:
    """A score function for each problem of a fit. All share the vectors, and so each kernel value.

    With a `kernel` the scores are K(X, vectors) @ weights + intercepts. Without one they are
    X @ weights + intercepts: the weights are w, or X holds the kernel's values against the training rows.
    """

    weights: Matrix  # a column for each problem
    intercepts: Array
    kernel: Kernel | None = None
    vectors: Matrix | None = None
    sigmoids: Array | None = None  # Platt's A and B, as two rows
    exact_vectors: Array | None = None  # where float64 rounds the vectors
    takes_gram: bool = False  # X holds the kernel's values

    @classmethod
    def of(cls, rows: Sequence[Array], reports: Sequence[Report], X: Matrix, *, is_gram: bool) -> "Predictor":
        """The proved points of reports that are each on some `rows` of X: features, or the Gram matrix."""
        problem = reports[0].problem
        intercepts = np.array([np.nan if report.b is None else report.b for report in reports])
        if problem.is_linear:
            nothing = np.zeros(problem.n_features)
            return cls(np.column_stack([nothing if r.w is None else r.w for r in reports]), intercepts)
        weights = weight_matrix(zip(rows, (r.coefficients for r in reports), strict=True), X.shape[0])
        used = slice(None) if is_gram else np.flatnonzero(np.diff(weights.indptr))
        weights = weights[used] if len(reports) > DENSE_COLUMNS else weights[used].toarray()
        if is_gram:
            return cls(weights, intercepts, takes_gram=True)
        vectors = X if X is problem.X and weights.shape[0] == X.shape[0] else X[used]
        return cls(weights, intercepts, problem.kernel, rounded(vectors), exact_vectors=_exact(vectors))

    def scores(self, X: Matrix) -> Array:
        """wᵀz + b, with a column for each problem. A positive score speaks for the later class of a pair.

        X may be an object array of exact values.
        """
        with np.errstate(over="ignore", invalid="ignore"):
            scores = faithful_scores(self._float_scores, rounded(X), _exact(X))
        if not np.isfinite(scores).all():
            raise InputError("the scores overflow on these rows; they are far larger than the training rows")
        return scores

    def logits(self, X: Matrix) -> Array:
        """A·score + B; without sigmoids, the scores."""
        scores = self.scores(X)
        return scores if self.sigmoids is None else self.sigmoids[0] * scores + self.sigmoids[1]

    def winners(self, X: Matrix, classes: int, rule: Rule = "votes") -> Array:
        """Each row's place among the classes, by its `logits`."""
        return np.concatenate([winners(self.logits(block), classes, rule) for block in self._blocks(X)])

    def sharing(self, vectors: Matrix, places: Array) -> "Predictor":
        """With these very `vectors`, if they are its own at these places, so that they are held once."""
        own: Any = self.vectors
        is_dense = isinstance(own, np.ndarray) and isinstance(vectors, np.ndarray)
        if not is_dense or self.exact_vectors is not None or own.shape != vectors.shape:
            return self
        is_same = np.array_equal(own[places], vectors)
        return replace(self, weights=self.weights[places], vectors=vectors) if is_same else self

    def widened(self, n_features: int) -> "Predictor":
        """For rows that go on with features which were 0 in every training row."""
        if self.vectors is None:
            return replace(self, weights=_padded(self.weights, (n_features, len(self.intercepts))))
        return replace(self, vectors=_padded(self.vectors, (self.vectors.shape[0], n_features)))

    def _float_scores(self, X: Matrix) -> Array:
        if self.takes_gram:
            return expansion(None, X, None, self.weights, self.intercepts)
        if (kernel := self.kernel) is None or self.vectors is None:
            return dense(X @ self.weights) + self.intercepts
        if not self.vectors.shape[0]:
            return np.tile(self.intercepts, (X.shape[0], 1))
        return faithful_scores(
            lambda vectors: expansion(kernel, X, vectors, self.weights, self.intercepts),
            self.vectors,
            self.exact_vectors,
        )

    def _blocks(self, X: Matrix) -> Iterator[Matrix]:
        step = max(1, BLOCK_SCORES // len(self.intercepts))
        return (X[start : start + step] for start in range(0, X.shape[0], step))


def rounded(X: Matrix) -> Matrix:
    """An object array of exact values in float64; any other matrix as it is."""
    return X.astype(float) if X.dtype == object else X


def _exact(X: Matrix) -> Array | None:
    return X if X.dtype == object else None


def weight_matrix(columns: Iterable[tuple[Array, Array | None]], height: int) -> Matrix:
    """A CSR matrix whose columns are each given as places and their values. None is a column of zeros."""
    filled = [(rows, np.zeros(len(rows)) if given is None else given) for rows, given in columns]
    places, values = (np.concatenate(parts) for parts in zip(*filled, strict=True))
    starts = np.cumsum([0, *(len(rows) for rows, _ in filled)])
    matrix = sparse.csc_array((values, places, starts), shape=(height, len(filled)))
    matrix.eliminate_zeros()
    return matrix.tocsr()


def _padded(matrix: Matrix, shape: tuple[int, int]) -> Matrix:
    if matrix.shape == shape:
        return matrix
    padded = sparse.coo_array(matrix)
    return sparse.coo_array((padded.data, padded.coords), shape=shape).tocsr()
