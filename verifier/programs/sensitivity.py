"""How far an optimum moves with the problem's own numbers, to first order. It only sizes allowances."""

from dataclasses import dataclass

import numpy as np

from dualgap.core.elementary import BITS, precision
from dualgap.verifier.programs.atoms.quadratic import QuadraticForm
from dualgap.verifier.programs.bounds import evaluate
from dualgap.verifier.programs.proof import Proof
from dualgap.verifier.programs.violations import floats, in_floats


@dataclass(frozen=True)
class TermSizes:
    """Σ|slope|·Σ|terms| over the objective and each row of an atom or a constraint, at the optimum.

    A relative change of δ in each of the problem's numbers moves the optimum by about δ·`total`, at most.
    """

    offset: float = 0.0  # the objective's constant
    constant: float = 0.0  # the other terms without an unknown, and the atoms' values
    varying: float = 0.0  # the terms in the variables

    @property
    def total(self) -> float:
        return self.offset + self.constant + self.varying


@precision(BITS)
def term_sizes(proof: Proof) -> TermSizes:
    """`proof` has a point and multipliers."""
    assert proof.point is not None
    assert proof.multipliers is not None
    program = proof.program
    slopes = in_floats(program.objective, program.width).toarray()[0]
    sizes = np.abs(slopes)
    offset, sizes[0] = sizes[0], 0
    for block in (block for block in reversed(program.blocks) if block in proof.multipliers):
        own = floats(proof.multipliers[block])
        own_sizes = np.abs(own)
        if isinstance(block.atom, QuadraticForm):  # its multiplier is a point v, and its slope 2tQv
            matrix, weights = in_floats(block.atom.matrix, block.shape[1]), 2 * slopes[block.columns, None]
            own, own_sizes = weights * (own @ matrix), weights * (own_sizes @ abs(matrix))
        rows = in_floats(block.argument, program.width)
        slopes += own.ravel() @ rows
        sizes += own_sizes.ravel() @ abs(rows)
    terms = sizes * np.abs(floats(evaluate(program, proof.point)))
    varying = terms[1 : 1 + program.free].sum()
    return TermSizes(float(offset), float(terms[0] + terms[1 + program.free :].sum()), float(varying))
