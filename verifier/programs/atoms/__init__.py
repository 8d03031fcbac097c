"""The table of atoms: for each name that cvxpy gives an atom or a constraint, how it is read.

To add one, write its `Atom` and its `@reads` function in the file of its family, and its entry in recheck.py.
The `Atom` serves proofs, and its `in_symbols` derivations.
"""

from dualgap.verifier.programs.atoms import (
    cones,
    exponential,
    linear,
    piecewise_linear,
    powers,
    quadratic,
    spectral,
)
from dualgap.verifier.programs.atoms.table import READERS

__all__ = ["READERS", "cones", "exponential", "linear", "piecewise_linear", "powers", "quadratic", "spectral"]
