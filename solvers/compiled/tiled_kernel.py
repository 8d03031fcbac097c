"""A kernel's values by the compiled tiles, in float32 or float64."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.core.kernels import Gaussian, Linear, Polynomial
from dualgap.core.numbers import Array, Matrix, dense, frozen, squared_norms
from dualgap.core.problem import Problem
from dualgap.solvers.compiled import INTERPRETED, tiles
from dualgap.solvers.compiled.lanes import LANE_BYTES
from dualgap.solvers.compiled.tiles import DIFFERENCES, EXPANDED, POWER
from dualgap.solvers.conditioning import (
    centred_where_full,
    compressed,
    is_mostly_zeros,
    without_empty_columns,
)
from dualgap.solvers.threads import Team

CHEAP_FEATURES = 128  # with fewer, computing a kernel value is as quick as fetching it
FUNCTION_WORK = 16  # the kernel's function, in multiply-adds
SPARSE_SHARE = 0.2  # the share of values other than 0 at which sparse and dense rows are equally quick
NEAR, FAR = 8, 32  # γ‖x‖² past which rows are centred, and past which even then they are subtracted
NARROW, FARTHEST = 512, 1e4  # sparse rows with more columns are never subtracted, and so must be this near


@dataclass(frozen=True)
class KernelForm:
    """A kernel as one of the three functions that the tiles compute, chosen so that few digits cancel."""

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
    return _power(_centred(X) if problem.free_b else X, 1.0, 0.0, 1)  # Σβ = 0 hides a shift of the data


def _centred(X: Matrix) -> Matrix:
    return centred_where_full(X) if sparse.issparse(X) else X - X.mean(axis=0)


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
    if not is_mostly_zeros(X, SPARSE_SHARE):
        return dense(X)
    return without_empty_columns(compressed(X))[0]  # each call of the tiles makes a table of columns


def _power(X: Matrix, scale: float, constant: float, degree: int) -> KernelForm:
    diagonal = (scale * squared_norms(X) + constant) ** degree
    fits = bool(1e-15 < diagonal.max() < 1e15)
    return KernelForm(X, POWER, scale, constant, degree, np.zeros(len(diagonal)), diagonal, 1.0, fits)


def _gaussian(problem: Problem) -> KernelForm | None:
    given, gamma = _rows_and_gamma(problem)
    X, ones, rate = given, np.ones(given.shape[0]), gamma * math.log2(math.e)
    if not gamma * (norms := squared_norms(X)).max() <= NEAR:
        norms = squared_norms(X := _centred(given))
    if not gamma * norms.max() <= FAR and sparse.issparse(X):
        if not sparse.issparse(problem.X) or X.shape[1] <= NARROW:
            norms = squared_norms(X := _centred(given := dense(given)))
        elif not gamma * norms.max() <= FARTHEST:
            return None
    if not (farthest := gamma * float(norms.max())) <= FAR and not sparse.issparse(X):
        # Float32 must still tell apart rows that are a kernel's width from each other.
        return KernelForm(given, DIFFERENCES, -rate, 0.0, 1, 0 * ones, ones, 1.0, farthest < 1e8)
    return KernelForm(
        X, EXPANDED, 2 * rate, 0.0, 1, -rate * norms, ones, max(1, farthest / 4), farthest < 1e3
    )


class TiledKernel:
    """The rows and the kernel's constants, laid out for the tiles."""

    def __init__(self, form: KernelForm, dtype: Any) -> None:
        self.dtype, self.diagonal = np.dtype(dtype), form.diagonal
        self.width = LANE_BYTES // self.dtype.itemsize
        self.precision = float(np.finfo(dtype).epsneg) * form.cancellation
        real, X = self.dtype.type, form.X
        self.halves = form.halves.astype(dtype)
        self.function = (form.kind, real(form.scale), real(form.constant), form.degree)
        self.is_sparse = sparse.issparse(X)
        if self.is_sparse:
            panel_rows = 1 + min(X.shape[1], int(np.sort(np.diff(X.indptr))[-self.width :].sum()))
            parts = X.indptr.astype(np.uintp), X.indices.astype(np.uint32), X.data.astype(dtype)
            self.X: Any = (*parts, X.shape[1], panel_rows)
        else:
            loses_digits = form.kind == DIFFERENCES and self.dtype != X.dtype
            self.X = frozen(np.ascontiguousarray(X - X.mean(axis=0) if loses_digits else X).view())
        features = X.nnz / SPARSE_SHARE / X.shape[0] if self.is_sparse else X.shape[1]
        self.work, self.is_cheap = FUNCTION_WORK + features, features < CHEAP_FEATURES

    def rows(self, rows: Array) -> tuple[Any, Array, Array]:
        """X, the halves and where these rows are in them. Rounding dense rows late saves a copy of X."""
        if self.is_sparse or self.dtype == self.X.dtype:
            return self.X, self.halves, rows
        rounded = np.empty((len(rows), self.X.shape[1]), self.dtype)
        for top in range(0, len(rows), 256):
            rounded[top : top + 256] = self.X[rows[top : top + 256]]
        return rounded, self.halves[rows], np.arange(len(rows))

    def columns(self, columns: Array, team: Team) -> "Panels":
        return Panels(self, columns, team)


class Panels:
    """Some columns of K, padded to whole panels."""

    def __init__(self, kernel: TiledKernel, columns: Array, team: Team) -> None:
        self.kernel, self.team, self.count = kernel, team, len(columns)
        self.indices = np.concatenate([columns, np.zeros(-len(columns) % kernel.width, dtype=np.intp)])
        self.halves = kernel.halves[self.indices][None]
        self.panels = self.indices
        if not kernel.is_sparse:
            d, width = kernel.X.shape[1], kernel.width
            self.panels = tiles.aligned((len(self.indices) // width * d, width), kernel.dtype)

            def pack(left: int, right: int) -> None:
                tiles.pack(kernel.X, self.indices[left:right], self.panels[left // width * d :])

            team.share(pack, len(self.indices), width, 64 * self.panels.size)

    def compute(
        self,
        rows: Array,
        weights: Array,
        slots: Array | None = None,
        kept: Array | None = None,
        first: int = 0,
    ) -> Array:
        """weights @ K[rows, columns], from the column `first` on, which starts a panel.

        A row whose slot is not −1 is also written to that row of `kept`.
        """
        kernel, sums = self.kernel, np.zeros(len(self.indices))
        if slots is None:
            slots, kept = np.full(len(rows), -1), self.halves
        unit = float(np.abs(weights).max(initial=0)) or 1.0  # so that any C fits float32
        X, halves, places = kernel.rows(rows)
        job = (places, (weights / unit).astype(kernel.dtype), slots, kept, self.halves, sums)
        products = tiles.sparse_products if kernel.is_sparse else tiles.dense_products

        def task(left: int, right: int) -> None:
            tile = tiles.aligned((tiles.TILE_ROWS, kernel.width), kernel.dtype)
            products(X, self.panels, (*kernel.function, halves), job, tile, first + left, first + right)

        if len(rows) and (count := len(sums) - first):
            self.team.share(task, count, kernel.width, kernel.work * len(rows) * count)
        return unit * sums[: self.count]
