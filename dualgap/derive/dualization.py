"""`dualize`: the Lagrange dual of an LP or QP, as a cvxpy problem and as a derivation to read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from textwrap import indent
from types import MappingProxyType
from typing import Any

import cvxpy as cp
import numpy as np

from dualgap.core.errors import InputError
from dualgap.derive.affine import ONE, Affine, Sparse, Unknown, is_diagonal
from dualgap.derive.lagrange import Dual, lagrange_dual, sides
from dualgap.derive.reading import read
from dualgap.derive.standard_form import standard_form
from dualgap.derive.steps import Step, written_steps


@dataclass(frozen=True, eq=False, repr=False)
class Dualization:
    """A dual and its derivation. Print it to read the steps; a notebook typesets them.

    Attributes:
        cvxpy: The dual, a `cvxpy.Problem` whose optimal value is the primal's.
        multipliers: For each constraint of the primal, its multiplier as an expression in the dual's
            variables, with the shape and sign of cvxpy's `dual_value`.
        minimisers: For each primal variable that stationarity determines, such as w = Σ αₙyₙzₙ,
            its value as an expression in the dual's variables.
    """

    cvxpy: cp.Problem
    multipliers: Mapping[Any, cp.Expression]
    minimisers: Mapping[Any, cp.Expression]
    _dual: Dual = field(repr=False)

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """The steps of the derivation, each with a `title`, a `text` and a `latex`."""
        return written_steps(self._dual, maximise=isinstance(self.cvxpy.objective, cp.Minimize))

    @property
    def text(self) -> str:
        """The derivation as plain text."""
        steps = enumerate(self.steps, 1)
        return "\n\n".join(f"{number}. {step.title}\n{indent(step.text, '   ')}" for number, step in steps)

    @property
    def latex(self) -> str:
        """The derivation as LaTeX, for a document that loads amsmath and amssymb."""
        steps = enumerate(self.steps, 1)
        return "\n\n".join(f"\\textbf{{{n}. {step.title}}}\n\\[\n{step.latex}\n\\]" for n, step in steps)

    def __repr__(self) -> str:
        return self.text

    def _repr_markdown_(self) -> str:
        steps = enumerate(self.steps, 1)
        return "\n\n".join(f"**{n}. {step.title}**\n\n$$\n{step.latex}\n$$" for n, step in steps)


def dualize(problem: Any) -> Dualization:
    """Derive the Lagrange dual of a cvxpy LP or QP.

    Piecewise-linear atoms (`pos`, `abs`, `maximum`, `norm1` and the like) go through their epigraphs, and
    Parameters are taken at their present values. The problem is neither solved nor changed.

    Args:
        problem: A `cvxpy.Problem`, or anything that holds one as `.cvxpy`, such as `primal(...)`.

    Raises:
        InputError: It is not an LP or a convex QP. The message names the atom, constraint or variable.
    """
    problem = getattr(problem, "cvxpy", problem)
    if not isinstance(problem, cp.Problem):
        raise InputError(
            f"dualize takes a cvxpy.Problem, not a {type(problem).__module__}.{type(problem).__name__}; "
            "for one of dualgap's models, pass dualgap.primal(problem)"
        )
    form = standard_form(read(problem))
    dual = lagrange_dual(form)
    variables = {unknown: cp.Variable(unknown.size, name=unknown.name) for unknown in dual.remaining}

    def expression(value: Affine, shape: tuple[int, ...] | None = None) -> cp.Expression:
        result = _expression(value, variables)
        return result if shape in (None, result.shape) else cp.reshape(result, shape, order="C")

    objective, minimisers = cp.sum(expression(dual.linear)), {}
    for x, curvature in form.curvatures.items():
        if (slope := dual.slopes[x]).terms:
            objective -= cp.sum_squares(expression(slope.mapped(curvature.root))) / 2
    for variable, x in form.reading.variables.items():
        if x in form.curvatures:
            root = form.curvatures[x].root
            minimisers[variable] = expression(-dual.slopes[x].mapped(root).mapped(root.T), variable.shape)
    constraints = [expression(value) == 0 for value in dual.equations]
    for unknowns, constant, flipped in map(sides, dual.nonnegative):
        left, right = expression(unknowns), constant.offset()
        constraints.append(left <= right if flipped else left >= right)
    multipliers = {}
    for constraint, value in form.multipliers.items():
        for unknown in value.unknowns:
            value = value.substituted(unknown, dual.multipliers[unknown])
        multipliers[constraint] = expression(value, constraint.shape)
    goal = cp.Minimize(-objective) if isinstance(problem.objective, cp.Maximize) else cp.Maximize(objective)
    maps = MappingProxyType(multipliers), MappingProxyType(minimisers)
    return Dualization(cp.Problem(goal, constraints), *maps, dual)


def _expression(value: Affine, variables: Mapping[Unknown, cp.Variable]) -> cp.Expression:
    parts = [_product(matrix, variables[unknown]) for unknown, _, matrix in value.terms if unknown is not ONE]
    if (offset := value.offset()).any() or not parts:
        parts.append(cp.Constant(offset))
    return sum(parts[1:], parts[0])


def _product(matrix: Sparse, variable: cp.Variable) -> cp.Expression:
    if is_diagonal(matrix) and np.ptp(matrix.data) == 0:
        return variable if matrix.data[0] == 1 else matrix.data[0] * variable
    rows, columns = matrix.shape
    return cp.Constant(matrix.toarray() if 2 * matrix.nnz >= rows * columns else matrix) @ variable
