"""One file a kernel: its values in each arithmetic, with their errors. It imports `rounding` and `core`.

`base` says what a kernel must give, `exponential` serves the kernels exp(−γ·distance), and `semidefinite`
bounds how far a matrix that no theorem vouches for is from being a Gram matrix.
"""

from dataclasses import replace

from dualgap.core import kernels
from dualgap.core.mercer import valid_kernel
from dualgap.core.problem import Problem
from dualgap.verifier.kernels.base import KernelValues
from dualgap.verifier.kernels.gaussian import GaussianValues
from dualgap.verifier.kernels.laplacian import LaplacianValues
from dualgap.verifier.kernels.linear import LinearValues
from dualgap.verifier.kernels.polynomial import PolynomialValues
from dualgap.verifier.kernels.supplied import SuppliedValues

_BY_TYPE: dict[type, type[KernelValues]] = {
    kernels.Linear: LinearValues,
    kernels.Polynomial: PolynomialValues,
    kernels.Gaussian: GaussianValues,
    kernels.Laplacian: LaplacianValues,
    kernels.Precomputed: SuppliedValues,
}


def values_of(problem: Problem) -> KernelValues:
    """By exact type. A subclass may compute anything, so it stands for the matrix that it gives."""
    if type(problem.kernel) in _BY_TYPE:
        return _BY_TYPE[type(problem.kernel)](problem)
    return SuppliedValues(replace(problem, kernel=valid_kernel(problem.kernel, problem.X)))
