"""K(x, x′) = (ζ + γxᵀx′)^q.

With ℓ² = |ζ| + γ‖x‖², Cauchy–Schwarz puts the sizes of the inner sum's terms within ℓℓ′. So (ℓℓ′)^q is an
envelope, and an error of ε·ℓℓ′ in the inner sum moves K by qε times it.
"""

from functools import cached_property
from typing import Any

import numpy as np

from dualgap.core.numbers import Array, fraction
from dualgap.verifier.kernels.base import KernelValues, exact_features, rational, scaled_rows
from dualgap.verifier.rounding.arithmetic import FLOAT
from dualgap.verifier.rounding.error_free import halved, two_sum
from dualgap.verifier.rounding.products import Sparsity, blocked_dots, side_by_side, split_rows, tail_share
from dualgap.verifier.rounding.sums import MARGIN, Block, Blocks


class PolynomialValues(KernelValues):
    @cached_property
    def lengths(self) -> Array:
        """ℓ. The last summand makes the allowance for rounding outweigh any underflow in the inner sum."""
        squares = (self.X * float(self.kernel.gamma) * self.X).sum(axis=1)
        return np.sqrt(abs(float(self.kernel.coef0)) + squares + 2**20 * np.sqrt(FLOAT.tiny))

    @cached_property
    def powers(self) -> Array:
        return self.lengths**self.kernel.degree + FLOAT.tiny

    @property
    def max_length(self) -> float:
        return float(MARGIN * self.powers.max())

    def float_blocks(self, columns: Array) -> Blocks:
        X, q, coef0, powers = self.X, int(self.kernel.degree), float(self.kernel.coef0), self.powers
        sparsity = Sparsity.of(X)
        dots = blocked_dots(X[columns] * float(self.kernel.gamma), X, sparsity)

        def block(across: slice, rows: Array) -> Block:
            K = inner = dots(across, rows) + coef0
            for _ in range(q - 1):
                K = K * inner
            return Block(K, np.outer(powers[columns[across]], powers[rows]))

        # In each factor: six to convert x, x′ and γ, and one each to scale, to add ζ and to multiply.
        roundings = q * (sparsity.depth + 6 + 3)
        return Blocks(block, np.full(len(powers), roundings * FLOAT.u / 2), columns)

    def double_double_blocks(self, columns: Array) -> Blocks:
        """The inner sum is a split product of the rows z = (√γ·x, √|ζ|), whose length is ℓ."""
        X, q, coef0, powers = self.X, int(self.kernel.degree), fraction(self.kernel.coef0), self.powers
        hi, lo = scaled_rows(X, self.X_low, fraction(self.kernel.gamma))
        root, root_low = scaled_rows(np.ones((len(powers), 1)), None, abs(coef0))
        head, tail = split_rows(hi, lo, self.lengths)
        root_head, root_tail = split_rows(root, root_low, self.lengths)
        sign, sparsity = -1 if coef0 < 0 else 1, Sparsity.of(X).widened(more=1)
        left = side_by_side(head, sign * root_head)[columns], side_by_side(tail, sign * root_tail)[columns]
        exact = blocked_dots(left[0], side_by_side(head, root_head), sparsity)
        right, doubled = side_by_side(tail, root_tail, hi, root), sparsity.widened(copies=2)
        small = blocked_dots(side_by_side(*left), right, doubled)

        def block(across: slice, rows: Array) -> Block:
            K, low = two_sum(*_power(exact(across, rows), small(across, rows), q))
            return Block(K, np.outer(powers[columns[across]], powers[rows]), low)

        # In each factor, terms of size τ meet the product's roundings and four from forming z and its tail.
        # The jth step of `_power` rounds six times, at a size of at most 2τj; and Σ12j < 6q(q + 1).
        roundings = q * (doubled.depth + 4 + 6 * (q + 1))
        error = roundings * FLOAT.u * tail_share(sparsity.most) / 2
        return Blocks(block, np.full(len(powers), error), columns)

    def exact(self, rows: Array, columns: Array) -> Any:
        from flint import fmpq_mat

        gamma, coef0, q = rational(self.kernel.gamma), rational(self.kernel.coef0), int(self.kernel.degree)
        dots = exact_features(self.problem, rows) * exact_features(self.problem, columns).transpose()
        return fmpq_mat(len(rows), len(columns), [(coef0 + gamma * dot) ** q for dot in dots.entries()])


def _power(large: Array, small: Array, q: int) -> tuple[Array, Array]:
    """(large + small)^q in two parts. The large part is always a product of two 26-bit numbers, so exact."""
    head, tail = halved(large)
    tail += small
    whole = head + tail
    for _ in range(q - 1):
        top, rest = halved(large)
        large, small = top * head, top * tail + (rest + small) * whole
    return large, small
