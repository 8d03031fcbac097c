"""A problem multiplied out into matrices, so that two ways to write one dual can be laid side by side."""

from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np

from dualgap.core.numbers import Array
from dualgap.verifier.programs.atoms.cones import Nonpositive, Zero
from dualgap.verifier.programs.atoms.piecewise_linear import Maximum
from dualgap.verifier.programs.atoms.quadratic import QuadraticForm, Squares
from dualgap.verifier.programs.flattening import flatten
from dualgap.verifier.programs.reading import given_name, read

MAX_WIDTH = 600  # entries of the variables and the atoms


@dataclass(frozen=True, eq=False)
class AtomTerm:
    """One atom or cone that is neither linear nor quadratic, and its `weight` in the objective.

    Each of its `limits` is a row r with atom + rᵀz ≤ 0.
    """

    name: str
    kind: type
    argument: Array
    weight: float
    limits: Array


@dataclass(frozen=True, eq=False)
class Outline:
    """With z = (1, x): minimise `linear`ᵀz + xᵀ`quadratic`x/2 + `terms`, where `equalities` z = 0 and
    `inequalities` z ≤ 0. Those include the atoms' domains. `quadratic` has an empty row and column for the 1.
    """

    variables: tuple[tuple[str, Array], ...]  # each one's name, if it has any, and its places in z
    linear: Array
    quadratic: Array
    equalities: Array
    inequalities: Array
    terms: tuple[AtomTerm, ...]

    def substituted(self, change: Array) -> "Outline":
        """The same problem in z′, where z = `change` z′. `variables` is left as it was."""
        terms = (replace(t, argument=t.argument @ change, limits=t.limits @ change) for t in self.terms)
        rows = (part @ change for part in (self.linear, self.equalities, self.inequalities))
        linear, equalities, inequalities = rows
        quadratic = change.T @ self.quadratic @ change
        return Outline(self.variables, linear, quadratic, equalities, inequalities, tuple(terms))


def outline(problem: cp.Problem) -> Outline | None:
    """None for a large problem, and for one with an atom of an atom or two atoms in one constraint."""
    if sum(variable.size for variable in problem.variables()) > MAX_WIDTH:
        return None
    program = flatten(read(problem))
    if program.width > MAX_WIDTH:
        return None
    size = program.free + 1
    objective = program.objective.rounded(program.width).toarray()[0]
    rows: dict[type, list[Array]] = {Zero: [], Nonpositive: []}
    curved = []
    for block in program.blocks:
        groups = block.argument.rounded(program.width).toarray().reshape(*block.shape, program.width)
        if type(block.atom) in rows:
            rows[type(block.atom)] += list(groups[:, 0])
        elif groups[..., size:].any():
            return None
        else:
            curved.append((block, groups[..., :size]))
    equal, below = (np.reshape(rows[kind], (-1, program.width)) for kind in (Zero, Nonpositive))
    atoms_in_row = np.count_nonzero(below[:, size:], axis=1)
    if equal[:, size:].any() or (atoms_in_row > 1).any():
        return None
    inequalities, squares, terms = list(below[atoms_in_row == 0, :size]), np.zeros((size, size)), []
    for block, groups in curved:
        atom, (at_least_0, at_most_0) = block.atom, block.atom.signs(block.shape[1])
        for place, group in enumerate(groups):
            inequalities += [*-group[list(at_least_0)], *group[list(at_most_0)]]
            weight, limits = 0.0, np.zeros((1, size))
            if not atom.is_constraint:
                weight, users = objective[block.columns[place]], below[:, block.columns[place]]
                limits = below[users != 0, :size] / users[users != 0, None]
            if isinstance(atom, Maximum):
                inequalities += [entry + limit for limit in limits for entry in group]
                limits = limits[:0]
            if isinstance(atom, Squares | QuadraticForm):
                inner = atom.matrix.rounded(len(group)) @ group if isinstance(atom, QuadraticForm) else group
                squares, weight = squares + weight * group.T @ inner, 0.0
            if weight or len(limits):
                terms.append(AtomTerm(block.node.name, type(atom), group, weight, limits))
    linear = objective[:size] + np.append(squares[0, 0], 2 * squares[0, 1:])
    variables = tuple((given_name(v.source), np.unique(z[z > 0])) for v, z in program.variables.items())
    quadratic = np.pad(2 * squares[1:, 1:], (1, 0))
    return Outline(
        variables, linear, quadratic, equal[:, :size], np.reshape(inequalities, (-1, size)), tuple(terms)
    )
