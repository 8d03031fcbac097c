"""Feature scaling, fitted on some rows and applied to any."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from dualgap.core.errors import InputError
from dualgap.core.numbers import Array, Matrix, dense
from dualgap.io.data.dataset import Dataset

_DENSE_CELLS = 2**24  # a sparse matrix that is larger than this, and mostly zeros, is not shifted
_BLOCK_CELLS = 2**22


@dataclass(frozen=True, eq=False)
class Scaler:
    """x ↦ (x − centre)/radius, which maps each feature's training range to [−1, 1], as svm-scale does."""

    centre: Array  # all zeros where a shift would have filled a large sparse matrix
    radius: Array  # 1 for a constant feature

    def transform(self, X: Matrix) -> Matrix:
        with np.errstate(over="ignore"):  # the problem's own check names a value that is too large
            if not sparse.issparse(X) or self.centre.any():
                return (dense(X) - self.centre) / self.radius
            X = sparse.csr_array(X)
            return sparse.csr_array((X.data / self.radius[X.indices], X.indices, X.indptr), shape=X.shape)

    def blocks(self, X: Matrix) -> Iterator[Matrix]:
        """X scaled a few rows at a time, since a shift fills it. Features past the known ones stay."""
        d = len(self.radius)
        step = max(1, _BLOCK_CELLS // d) if self.centre.any() else X.shape[0]
        for start in range(0, X.shape[0], step):
            block = X[start : start + step]
            if X.shape[1] == d:
                yield self.transform(block)
            else:
                parts = self.transform(block[:, :d]), block[:, d:]
                yield sparse.hstack(list(map(sparse.csr_array, parts)), format="csr")

    def applied_to(self, data: Dataset) -> Dataset:
        """The scaled data set, with a note that says so."""
        self.check_integers(data)
        X, integers = self.transform(data.X), {**data.integers, "X": {}}
        how = "to a range of width 2, with no shift" if sparse.issparse(X) else "to [−1, 1]"
        how += ", after its integers past 2⁵³ were rounded" if data.integers.get("X") else ""
        return replace(data, X=X, integers=integers, notes=(*data.notes, f"each feature is scaled {how}"))

    def check_integers(self, data: Dataset) -> None:
        """Scaling works in float64, which must neither merge large integers nor move them noticeably."""
        integers = data.integers.get("X", {})
        columns = {j: np.ravel(dense(data.X[:, [j]])).tolist() for j in {j for _, j in integers}}
        copies = {j: Counter(column) for j, column in columns.items()}
        exact_copies = Counter((j, integer) for (_, j), integer in integers.items())
        for (n, j), integer in integers.items():
            merged = copies[j][float(integer)] > exact_copies[j, integer]
            if merged or abs(integer - int(float(integer))) > 1e-9 * self.radius[j]:
                raise InputError(
                    f"{data.source}: row {data.rows[n]}: --scale would round {integer} too much, as float64 "
                    "cannot hold it; subtract an offset from that column, or leave --scale out"
                )


def can_shift(X: Matrix) -> bool:
    """Whether X is small enough, or full enough, to be held dense."""
    stored = X.count_nonzero() if sparse.issparse(X) else np.count_nonzero(X)
    return X.shape[0] * X.shape[1] <= max(_DENSE_CELLS, 4 * stored)


def fit_scaler(X: Matrix, weights: Array | None = None, *, shift: bool | None = None) -> Scaler:
    """The scaler of the rows that have a positive weight.

    Without the shift, zeros stay zeros and each range still has the width 2. The Gaussian kernel, and a
    linear model with a free b, do not notice the difference. For folds, pass `shift=can_shift(all rows)`.
    """
    if weights is not None and weights.any() and not weights.all():
        X = X[weights > 0]
    low, high = (np.ravel(dense(end)) for end in (X.min(axis=0), X.max(axis=0)))
    radius = high / 2 - low / 2
    centre = low / 2 + high / 2 if (can_shift(X) if shift is None else shift) else np.zeros(len(low))
    return Scaler(centre, np.where(radius > 0, radius, 1.0))
