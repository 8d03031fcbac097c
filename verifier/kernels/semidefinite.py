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

from dualgap.core.numbers import squared_norms
from dualgap.verifier.kernels.base import KernelValues
from dualgap.verifier.rounding.arithmetic import FLOAT
from dualgap.verifier.rounding.probe import arithmetic_fault
from dualgap.verifier.rounding.products import BLOCK_COLUMNS, split_rows, tail_share
from dualgap.verifier.rounding.sums import MARGIN, support_of

MAX_EXACT_RANK, CHEAP_EXACT_ROWS = 150, 64

_found: WeakKeyDictionary[Any, dict[Any, float]] = WeakKeyDictionary()


def indefiniteness(values: KernelValues, enough: float | Fraction, exact: bool = False) -> float:
    """δ, by ever dearer methods until it is small `enough`. `exact` allows rationals at any size."""
    if values.kernel.semidefinite:
        return 0.0
    methods: list[Callable[[KernelValues], float]] = [] if arithmetic_fault() else [_by_shift, _by_residual]
    if exact or values.problem.n_samples <= CHEAP_EXACT_ROWS:
        methods.append(_by_rationals)
    found, delta = _found.setdefault(values.source, {}), math.inf
    for method in methods:
        if method not in found:
            found[method] = method(values)
        if (delta := min(delta, found[method])) <= enough:
            break
    return delta


def _by_shift(values: KernelValues) -> float:
    """From the Cholesky factorisation of K + sI that accepted the matrix, or one that it is a part of.

    If that ran to completion at order n, then RᵀR = K + sI + E with |E| ≤ γₙ₊₁·|R|ᵀ|R| (Higham, §10.1),
    and so ‖E‖₂ ≤ γₙ₊₁·trace to first order. Adding s and converting K round three times more.
    """
    if values.factored is None:
        return math.inf
    shift, order = values.factored
    diagonal = values.problem.diagonal()
    trace = float(np.abs(diagonal).sum()) + len(diagonal) * abs(shift)
    underflow = order * order * FLOAT.tiny * (1 + math.sqrt(trace))
    return max(0.0, MARGIN * (shift + MARGIN * (order + 4) * FLOAT.u * trace + underflow))


def _by_residual(values: KernelValues) -> float:
    """For any F, λ_min(K) ≥ −‖K − FFᵀ‖_F. F is a pivoted Cholesky factor, and FFᵀ is a split product."""
    from scipy.linalg import lapack, norm

    K, N = np.array(values.problem.gram()), values.problem.n_samples
    factor, pivots, rank, _ = lapack.dpstrf(K.T, 16 * FLOAT.u * K.diagonal().max(), overwrite_a=True)
    F = np.triu(factor[:rank]).T[np.argsort(pivots)]
    lengths = np.sqrt(squared_norms(F) + FLOAT.tiny)
    head, tail = split_rows(F, 0, lengths)
    blocks = values.double_double_blocks(support_of(np.ones((1, N)))[0])
    residual = envelope = 0.0
    for left in range(0, N, BLOCK_COLUMNS):
        across = slice(left, left + BLOCK_COLUMNS)
        count = len(head[across])
        # By symmetry, rows before these columns were met already, and rows after them stand for two.
        for top in range(left, N, BLOCK_COLUMNS // 4):
            rows, copies = np.arange(top, min(N, top + BLOCK_COLUMNS // 4)), 1 + (top >= across.stop)
            block = blocks.block(across, rows)
            S = block.values[:count] - head[across] @ head[rows].T
            S -= head[across] @ tail[rows].T + tail[across] @ F[rows].T
            S += 0 if block.low is None else block.low[:count]
            residual = math.hypot(residual, *[norm(S.ravel(), check_finite=False)] * copies)
            envelope = math.hypot(envelope, *[norm(block.envelope.ravel(), check_finite=False)] * copies)
    # Terms of size τℓℓ′, whose Frobenius norm is τΣℓ², meet the roundings of a product and of three sums.
    rounding = (rank + 3) * FLOAT.u * tail_share(rank) * (lengths @ lengths) + (rank + 1) * N * FLOAT.tiny
    delta = float(MARGIN * (residual + rounding + 2 * (blocks.error.max() + FLOAT.u**2) * envelope))
    return delta if math.isfinite(delta) else math.inf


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
