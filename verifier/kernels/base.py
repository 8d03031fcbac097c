"""What the verifier asks of a kernel, and the rows of the data in each arithmetic."""

import math
from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.core.numbers import Array, Matrix, dense
from dualgap.core.problem import Problem
from dualgap.verifier.rounding.double_double import double_double
from dualgap.verifier.rounding.error_free import entries, two_product, with_entries
from dualgap.verifier.rounding.products import FEW_VALUES, longest_row
from dualgap.verifier.rounding.sums import Blocks


class KernelValues:
    """The entries of one problem's K. Blocks raise OverflowError where they cannot bound their error."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.kernel: Any = problem.kernel

    @property
    def source(self) -> object:
        """The immutable object that fixes K, under which what is proved about K is remembered."""
        return self.problem

    @property
    def factored(self) -> tuple[float, int] | None:
        """s and n, if K + sI is part of a matrix of order n that Cholesky's method factored in float64."""
        return None

    @property
    def assumptions(self) -> tuple[str, ...]:
        """How K differs from what the user gave, in words."""
        return ()

    @property
    def max_length(self) -> float:
        """At least every ‖zₙ‖ = √Kₙₙ."""
        raise NotImplementedError

    @property
    def features(self) -> int:
        """How many features an entry in double-double has to visit."""
        return longest_row(self.problem.X)

    def float_blocks(self, columns: Array) -> Blocks:
        raise NotImplementedError

    def rough_blocks(self, columns: Array) -> Blocks | None:
        """Blocks in float32, as `summed_roughly` takes them; None if there are none."""
        return None

    def finer_blocks(self, columns: Array, rows: Array) -> Blocks | None:
        """Blocks in float64 that cost more and round less, for these rows only; None if there are none."""
        return None

    def double_double_blocks(self, columns: Array) -> Blocks:
        raise NotImplementedError

    def exact(self, rows: Array, columns: Array) -> Any:
        """A block of K: a flint matrix of rationals or, at the current precision, of balls."""
        raise NotImplementedError

    def cancels(self, rows: Array, beta: Array) -> bool:
        """Whether Σβₙzₙ over these rows is exactly 0, as a dual ray needs."""
        # Where K may be barely indefinite, βᵀKβ = 0 does not make Kβ = 0, so every row is tried.
        against = rows if self.kernel.semidefinite else np.flatnonzero(self.problem.weights)
        return not any((rational_matrix(beta[None]) * self.exact(rows, against)).entries())

    @cached_property
    def X(self) -> Matrix:
        """The rows in float64; dense wherever that is affordable, since the BLAS is then faster."""
        X = self.problem.X
        if not sparse.issparse(X):
            return X
        affordable = max(2**16, min(2**22, 50 * X.nnz), min(2**25, X.nnz / FEW_VALUES))
        return X.toarray() if X.shape[0] * X.shape[1] <= affordable else X

    @cached_property
    def X_low(self) -> Array | None:
        """What float64 rounds off the rows, to within u of itself; None if that is nothing."""
        given = self.problem.exact.X
        return None if given is None else double_double(given).lo


def scaled_rows(X: Matrix, low: Array | None, square: Fraction) -> tuple[Matrix, Array]:
    """√square·(X + low), where |low| ≤ u|X|, as a matrix and the low parts of its entries; within 16u²."""
    # The whole root is off by less than 1, and is at least 2¹¹⁰ unless it is 0.
    whole_root = math.isqrt(square.numerator * square.denominator << 220)
    root = double_double(Fraction(whole_root, square.denominator << 110))
    product, rest = two_product(entries(X), root.hi)
    rest += entries(X) * root.lo
    return with_entries(X, product), rest if low is None else rest + low * root.hi


def rational(value: Any) -> Any:
    """An integer, a fraction or a finite float as flint's rational, exactly."""
    import flint

    if isinstance(value, flint.fmpq):
        return value
    return flint.fmpq(*(value.item() if isinstance(value, np.generic) else value).as_integer_ratio())


def rational_matrix(values: Array) -> Any:
    from flint import fmpq_mat

    return fmpq_mat(*values.shape, [rational(value) for value in values.ravel().tolist()])


def as_fractions(values: Iterable[Any]) -> Array:
    return np.array([Fraction(int(value.p), int(value.q)) for value in values], dtype=object)


def given_rows(problem: Problem, rows: Any = slice(None)) -> Array:
    """The rows exactly, as floats or fractions."""
    return dense(problem.X[rows]) if problem.exact.X is None else problem.exact.X[rows]


def exact_features(problem: Problem, rows: Any = slice(None)) -> Any:
    return rational_matrix(given_rows(problem, rows))
