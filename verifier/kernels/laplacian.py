"""K(x, x′) = exp(−γ‖x − x′‖₁). The distance is a sum of terms that are not negative, so nothing cancels."""

from typing import Any

import numpy as np

from dualgap.core.kernels import manhattan_distances
from dualgap.core.numbers import Array, dense, fraction
from dualgap.verifier.kernels.base import exact_features, rational
from dualgap.verifier.kernels.exponential import (
    ACCURATE_EXP_ERROR,
    EXP_ERROR,
    MAX_EXPONENT_ERROR,
    NEGLIGIBLE,
    ExponentialValues,
    accurate_exp,
    decay,
)
from dualgap.verifier.rounding.arithmetic import DOUBLE_DOUBLE, FLOAT
from dualgap.verifier.rounding.double_double import added, double_double
from dualgap.verifier.rounding.error_free import on_grid, power_above
from dualgap.verifier.rounding.products import longest_row
from dualgap.verifier.rounding.sums import FIRST_ORDER, Block, Blocks


class LaplacianValues(ExponentialValues):
    @property
    def terms(self) -> int:
        """The most terms other than 0 in a distance."""
        return min(self.X.shape[1], 2 * longest_row(self.X))

    @property
    def features(self) -> int:
        return self.problem.n_features

    def float_blocks(self, columns: Array) -> Blocks:
        X, gamma = self.X, float(self.kernel.gamma)

        def block(across: slice, rows: Array) -> Block:
            return decay(gamma * manhattan_distances(X[columns[across]], X[rows]))

        # A term rounds in its difference and in the sum, and three times with γ. Each row bears half.
        error = np.full(X.shape[0], (self.terms + 3) * FLOAT.u / 2 + EXP_ERROR)
        if self.X_low is not None:
            error += gamma * np.abs(self.X_low).sum(axis=1)
        if not error.max() < FIRST_ORDER:
            raise OverflowError
        return Blocks(block, error, columns)

    def double_double_blocks(self, columns: Array) -> Blocks:
        """On a grid g above 2⁻⁵⁰ of the longest row's 1-norm, the heads' differences add up exactly."""
        X, gamma = self.X, double_double(fraction(self.kernel.gamma))
        grid = max(power_above(abs(X).sum(axis=1).max()) * 2.0**-50, FLOAT.tiny)

        def block(across: slice, rows: Array) -> Block:
            both, count = np.concatenate([columns[across], rows]), len(columns[across])
            used = np.unique(X[both].nonzero()[1])
            values = dense(X[both][:, used])
            head = on_grid(values, grid)
            tail = values - head + (0 if self.X_low is None else self.X_low[both][:, used])
            large, small = np.zeros((2, count, len(rows)))
            for heads, tails in zip(head.T, tail.T, strict=True):
                coarse, fine = heads[:count, None] - heads[count:], tails[:count, None] - tails[count:]
                sign = np.sign(coarse + fine)
                large += sign * coarse
                small += sign * fine
            t = gamma * added(large, small)
            return accurate_exp(-t.hi, -t.lo)

        # A tail is below g. It rounds twice as it is formed, then in its difference and in the sum. The
        # exponent rounds three times with γ, and once in `accurate_exp`.
        tails = (self.terms + 2) * FLOAT.u * self.terms * grid * float(gamma)
        error = tails + 4 * DOUBLE_DOUBLE.u * NEGLIGIBLE + ACCURATE_EXP_ERROR
        if not error < MAX_EXPONENT_ERROR:
            raise OverflowError
        return Blocks(block, np.full(X.shape[0], error), columns)

    def exact(self, rows: Array, columns: Array) -> Any:
        from flint import arb, arb_mat

        A, B = (np.array(exact_features(self.problem, part).tolist(), object) for part in (rows, columns))
        gamma = rational(self.kernel.gamma)
        values = [arb(-gamma * distance).exp() for row in A for distance in np.abs(B - row).sum(axis=1)]
        return arb_mat(len(rows), len(columns), values)
