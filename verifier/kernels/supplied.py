"""A matrix that the user gave, or that the user's function returned. Its entries are the data."""

from typing import Any

import numpy as np

from dualgap.core.numbers import Array
from dualgap.verifier.kernels.base import KernelValues, rational_matrix
from dualgap.verifier.rounding.arithmetic import DOUBLE_DOUBLE, FLOAT
from dualgap.verifier.rounding.double_double import double_double
from dualgap.verifier.rounding.sums import MARGIN, Block, Blocks


class SuppliedValues(KernelValues):
    """Only a conversion from fractions rounds. That is 2u, of which each of the two rows bears half."""

    @property
    def source(self) -> object:
        return self.kernel

    @property
    def factored(self) -> tuple[float, int] | None:
        return self.kernel.factored

    @property
    def assumptions(self) -> tuple[str, ...]:
        note = (
            f"the kernel matrix differs from its transpose by up to {self.kernel.asymmetry:.2g}; "
            "the bounds are for the mean of the two"
        )
        return (note,) if self.kernel.asymmetry else ()

    @property
    def max_length(self) -> float:
        return float(MARGIN * np.sqrt(np.abs(self.kernel.matrix.diagonal()).max()))

    def float_blocks(self, columns: Array) -> Blocks:
        def block(across: slice, rows: Array) -> Block:
            K = self.kernel.matrix[np.ix_(columns[across], rows)]
            return Block(K, np.abs(K))

        return Blocks(block, np.full(self.problem.n_samples, FLOAT.u), columns)

    def double_double_blocks(self, columns: Array) -> Blocks:
        def block(across: slice, rows: Array) -> Block:
            K = double_double(self.kernel.exact[np.ix_(columns[across], rows)])
            return Block(K.hi, np.abs(K.hi), K.lo)

        chosen = self.float_blocks(columns).block if self.kernel.exact is None else block
        return Blocks(chosen, np.full(self.problem.n_samples, DOUBLE_DOUBLE.u), columns)

    def exact(self, rows: Array, columns: Array) -> Any:
        matrix = self.kernel.matrix if self.kernel.exact is None else self.kernel.exact
        return rational_matrix(matrix[np.ix_(rows, columns)])
