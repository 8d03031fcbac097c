"""A proved δ ≥ −λ_min(K), for a matrix that no theorem makes positive semidefinite.

Weak duality rests on (c − β)ᵀK(c − β) ≥ 0, for the primal coefficients c and the multipliers β. Here that is
only at least −δ‖c − β‖² ≥ −2δ‖c‖² − 2δ‖β‖². So δ‖c‖² is added to the upper bound and δ‖β‖² is taken from the
lower, and then no two bounds on one problem can cross, whichever δ each was given.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from dualgap.core.mercer import has_factor
from dualgap.core.numbers import Array, squared_norms
from dualgap.verifier.kernels.base import KernelValues
from dualgap.verifier.rounding.arithmetic import FLOAT
from dualgap.verifier.rounding.probe import arithmetic_fault
from dualgap.verifier.rounding.products import BLOCK_COLUMNS, BLOCK_ROWS, split_rows, tail_share
from dualgap.verifier.rounding.sums import MARGIN, support_of

MAX_EXACT_RANK, CHEAP_EXACT_ROWS = 150, 64
REMAINDER = 2.0**-20  # the share of K that `_remainder` leaves

_found: WeakKeyDictionary[Any, dict[Any, float]] = WeakKeyDictionary()


def indefiniteness(values: KernelValues, enough: float | Fraction, exact: bool = False) -> float:
    """δ, by ever dearer methods until it is small `enough`. `exact` allows rationals at any size."""
    if values.kernel.semidefinite:
        return 0.0
    methods: list[Callable[[KernelValues], float]] = [] if arithmetic_fault() else [_by_shift, _by_remainder]
    if exact or values.problem.n_samples <= CHEAP_EXACT_ROWS:
        methods.append(_by_rationals)
    found, delta = _found.setdefault(values.source, {}), math.inf
    for method in methods:
        if method not in found:
            found[method] = method(values)
        if (delta := min(delta, found[method])) <= enough:
            break
    return delta


def _after_cholesky(diagonal: Array, shift: float, order: int) -> float:
    """δ for a matrix A with this diagonal, where A + sI is part of one of order n that was factored.

    Then RᵀR = A + sI + E with |E| ≤ γₙ₊₁·|R|ᵀ|R| (Higham, §10.1), and so ‖E‖₂ ≤ γₙ₊₁·trace to first order.
    Four more roundings allow for adding s, and for forming or converting A.
    """
    trace = float(np.abs(diagonal).sum()) + len(diagonal) * abs(shift)
    underflow = order * order * FLOAT.tiny * (1 + math.sqrt(trace))
    return max(0.0, MARGIN * (shift + MARGIN * (order + 5) * FLOAT.u * trace + underflow))


def _by_shift(values: KernelValues) -> float:
    """From the factorisation that accepted the matrix. It is free, and gives 0 or about N²u·max Kₙₙ."""
    return (
        math.inf if values.factored is None else _after_cholesky(values.problem.diagonal(), *values.factored)
    )


def _by_remainder(values: KernelValues) -> float:
    """For any F, λ_min(K) ≥ λ_min(K − FFᵀ). That remainder is small, and so is the error of factoring it."""
    T, error = _remainder(values)
    # Rounding its entries moves the eigenvalues of a Gram matrix by about ⅓√N·u·max Kₙₙ.
    least = math.sqrt(len(T)) / 2 * FLOAT.u * values.max_length**2 + FLOAT.tiny
    for shift in least * 3.0 ** np.arange(40):
        if has_factor(T, shift):
            return float(_after_cholesky(T.diagonal(), shift, len(T)) + error)
    return math.inf


def _remainder(values: KernelValues) -> tuple[Array, float]:
    """K − FFᵀ, and a bound on the 2-norm of its error, but for three roundings of each entry.

    F is a pivoted Cholesky factor that is stopped early and shrunk, so that the remainder keeps a REMAINDER
    of K in every direction. FFᵀ is a split product.
    """
    from scipy.linalg.lapack import dpstrf

    T, N = np.array(values.problem.gram()), values.problem.n_samples
    factor, pivots, rank, _ = dpstrf(T.T, REMAINDER * T.diagonal().max(), overwrite_a=True)
    F = np.triu(factor[:rank]).T[np.argsort(pivots)] * (1 - REMAINDER)
    lengths = np.sqrt(squared_norms(F) + FLOAT.tiny)
    head, tail = split_rows(F, 0, lengths)
    blocks, largest = values.double_double_blocks(support_of(np.ones((1, N)))[0]), 0.0
    for left in range(0, N, BLOCK_COLUMNS):
        across = slice(left, left + BLOCK_COLUMNS)
        for top in range(left, N, BLOCK_ROWS):
            down = slice(top, top + BLOCK_ROWS)
            K, envelope, low = blocks.block(across, np.arange(N)[down])
            part = K[: N - left] - head[across] @ head[down].T
            part -= head[across] @ tail[down].T + tail[across] @ F[down].T
            part += 0 if low is None else low[: len(part)]
            T[across, down], T[down, across] = part, part.T
            largest = max(largest, envelope.max())
    # Terms of size τℓℓ′, whose norm is τΣℓ², meet the roundings of a product and of two sums. The norm of the
    # other errors is at most N times their largest: K's own, that of its low part, and underflow.
    product = (rank + 2) * FLOAT.u * tail_share(rank) * (lengths @ lengths)
    entry = 2 * (blocks.error.max() + FLOAT.u**2) * largest + (rank + 1) * FLOAT.tiny
    return T, MARGIN * (product + N * entry)


def _by_rationals(values: KernelValues) -> float:
    """0 if K is exactly semidefinite: that is, if its block on a basis of its columns is definite.

    A symmetric matrix has real eigenvalues. They are all positive just if the coefficients of the
    characteristic polynomial of its negative are.
    """
    everyone = np.arange(values.problem.n_samples)
    echelon, rank = values.exact(everyone, everyone).rref()
    if rank > MAX_EXACT_RANK:
        return math.inf
    basis = np.array([next(n for n in range(len(everyone)) if echelon[row, n]) for row in range(rank)], int)
    return 0.0 if min((-values.exact(basis, basis)).charpoly().coeffs()) > 0 else math.inf
