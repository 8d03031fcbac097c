"""A problem's kernel in one of the three forms that the tiles compute, chosen so that few digits cancel."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from dualgap.core.kernels import Gaussian, Linear, Polynomial
from dualgap.core.numbers import Array, Matrix, dense, squared_norms
from dualgap.core.problem import Problem
from dualgap.solvers.compiled import INTERPRETED
from dualgap.solvers.compiled.tiles import DIFFERENCES, EXPANDED, POWER

SPARSE_SHARE = 0.2  # the share of values other than 0 at which sparse and dense rows are equally quick
NEAR, FAR = 8, 32  # γ‖x‖² past which rows are centred, and past which even then they are subtracted


@dataclass(frozen=True)
class KernelForm:
    X: Matrix
    kind: int
    scale: float
    constant: float
    degree: int
    halves: Array  # what each row adds to an expanded exponent
    diagonal: Array
    cancellation: float  # by how much a value's rounding exceeds the unit roundoff
    suits_float32: bool


def kernel_form(problem: Problem) -> KernelForm | None:
    """None where the tiles cannot compute this kernel. Its own function then serves."""
    form = {Linear: _linear, Polynomial: _polynomial, Gaussian: _gaussian}.get(type(problem.kernel))
    return None if form is None or INTERPRETED else form(problem)


def _linear(problem: Problem) -> KernelForm:
    X = _quickest_layout(problem.X)
    may_centre = problem.free_b and not sparse.issparse(X)  # Σβ = 0 hides a shift of the data
    return _power(X - X.mean(axis=0) if may_centre else X, 1.0, 0.0, 1)


def _polynomial(problem: Problem) -> KernelForm:
    settings = problem.kernel.settings
    return _power(*_rows_and_gamma(problem), float(settings["coef0"]), int(settings["degree"]))


def _rows_and_gamma(problem: Problem) -> tuple[Matrix, float]:
    X, gamma = _quickest_layout(problem.X), float(problem.kernel.settings["gamma"])
    if 1e-12 < gamma < 1e12:
        return X, gamma
    unit = 2.0 ** round(math.log2(gamma) / 2)  # into float32's range; a power of two scales without rounding
    return X * unit, gamma / unit / unit


def _quickest_layout(X: Matrix) -> Matrix:
    stored = X.nnz if sparse.issparse(X) else np.count_nonzero(X)
    if stored >= SPARSE_SHARE * math.prod(X.shape):
        return dense(X)
    X = sparse.csr_array(X)
    if X.shape[1] > 2**14 and X.nnz:  # each call of the tiles makes a table of the features
        used, features = np.unique(X.indices, return_inverse=True)
        return sparse.csr_array((X.data, features, X.indptr), shape=(X.shape[0], len(used)))
    return X


def _power(X: Matrix, scale: float, constant: float, degree: int) -> KernelForm:
    diagonal = (scale * squared_norms(X) + constant) ** degree
    fits = bool(1e-15 < diagonal.max() < 1e15)
    return KernelForm(X, POWER, scale, constant, degree, np.zeros(len(diagonal)), diagonal, 1.0, fits)


def _gaussian(problem: Problem) -> KernelForm:
    X, gamma = _rows_and_gamma(problem)
    may_fill = not sparse.issparse(problem.X) or math.prod(X.shape) <= 2**24
    ones, rate = np.ones(X.shape[0]), gamma * math.log2(math.e)
    norms = squared_norms(X)
    if not gamma * norms.max() <= NEAR and (may_fill or not sparse.issparse(X)):
        given = dense(X)
        centred = given - given.mean(axis=0)
        around_centre = squared_norms(centred)
        if not (farthest := gamma * around_centre.max()) <= FAR:
            # Float32 must still tell apart rows that are a kernel's width from each other.
            return KernelForm(given, DIFFERENCES, -rate, 0.0, 1, 0 * ones, ones, 1.0, bool(farthest < 1e8))
        if not (sparse.issparse(X) and gamma * norms.max() <= FAR):
            X, norms = centred, around_centre
    farthest = gamma * float(norms.max())
    return KernelForm(
        X, EXPANDED, 2 * rate, 0.0, 1, -rate * norms, ones, max(1, farthest / 4), farthest < 1e3
    )
