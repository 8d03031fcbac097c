"""K(x, x′) = xᵀx′. Scores go through w itself, so this kernel has products with X in place of blocks."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.core.numbers import Array, Matrix, squared_norms
from dualgap.verifier.kernels.base import KernelValues, exact_features, rational_matrix
from dualgap.verifier.rounding.arithmetic import DOUBLE_DOUBLE, FLOAT
from dualgap.verifier.rounding.double_double import DoubleDouble
from dualgap.verifier.rounding.error_free import entries, with_entries
from dualgap.verifier.rounding.pieces import check_time
from dualgap.verifier.rounding.products import dot_with_error, longest_row
from dualgap.verifier.rounding.sums import MARGIN, Sums

HELD, STRIP = 2**22, 2**16  # entries


class LinearValues(KernelValues):
    @cached_property
    def sizes(self) -> Matrix:
        X = self.problem.X
        return X if entries(X).min(initial=0) >= 0 else with_entries(X, np.abs(entries(X)))

    def _strips(self) -> Iterator[tuple[slice, Matrix]]:
        """|X| by rows. A large dense one is never held whole, and its strips stay in the cache."""
        X = self.problem.X
        is_held = sparse.issparse(X) or X.size <= HELD
        height = X.shape[0] if is_held else 1 + STRIP // X.shape[1]
        for top in range(0, X.shape[0], height):
            check_time()
            yield slice(top, top + height), self.sizes if is_held else np.abs(X[top : top + height])
        check_time()

    def sizes_times(self, vector: Array) -> Array:
        return np.concatenate([sizes @ vector for _, sizes in self._strips()])

    @property
    def max_length(self) -> float:
        X = self.problem.X
        squares = with_entries(X, X.data**2) @ np.ones(X.shape[1]) if sparse.issparse(X) else squared_norms(X)
        return float(MARGIN * np.sqrt(squares.max() + (longest_row(X) + 2) * FLOAT.tiny))

    def combination(self, weights: Any) -> Sums:
        """Σ weightsₙxₙ, in the arithmetic of the weights. Converting x and a weight adds four roundings."""
        X, size = self.problem.X, np.abs(weights.astype(float))
        magnitude: Any = sum(size[rows] @ sizes for rows, sizes in self._strips())
        if isinstance(weights, DoubleDouble):
            low = None if self.X_low is None else self.X_low.T
            w, rounding = dot_with_error(X.T, self.sizes.T, low, weights)
            return Sums(w, MARGIN * (rounding + 4 * DOUBLE_DOUBLE.u * magnitude), magnitude)
        k: Any = np.count_nonzero(weights)
        if sparse.issparse(X):
            k = np.minimum(k, np.bincount(X.indices, minlength=X.shape[1]))
            check_time()
        return Sums(X.T @ weights, MARGIN * ((k + 4) * FLOAT.u * magnitude + k * FLOAT.tiny), magnitude)

    def products(self, w: Any) -> Any:
        """Each wᵀxₙ, in the arithmetic of w."""
        X = self.problem.X
        return dot_with_error(X, self.sizes, self.X_low, w)[0] if isinstance(w, DoubleDouble) else X @ w

    def products_with_radius(self, w: Any, error: Array) -> tuple[Any, Array]:
        """The same for a w that is known to within `error`. Converting x adds two roundings."""
        X, size = self.problem.X, np.abs(w.astype(float))
        depth = longest_row(X) + 2
        if isinstance(w, DoubleDouble):
            values, rounding = dot_with_error(X, self.sizes, self.X_low, w)
            radius = rounding + self.sizes @ (error + 2 * DOUBLE_DOUBLE.u * size)
        else:
            values, radius = X @ w, self.sizes_times(error + depth * FLOAT.u * size)
        return values, MARGIN * radius + depth * FLOAT.tiny * bool(size.any() or error.any())

    def exact(self, rows: Array, columns: Array) -> Any:
        return exact_features(self.problem, rows) * exact_features(self.problem, columns).transpose()

    def cancels(self, rows: Array, beta: Array) -> bool:
        return not any((rational_matrix(beta[None]) * exact_features(self.problem, rows)).entries())
