"""`dualize`: the Lagrange dual of a convex problem, as a cvxpy problem and as a derivation to read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from textwrap import indent
from types import MappingProxyType
from typing import Any

import cvxpy as cp

from dualgap.core.errors import InputError
from dualgap.derive.algebra import Expression
from dualgap.derive.building import Builder
from dualgap.derive.lagrange import Dual, lagrange_dual
from dualgap.derive.standard_form import standard_form
from dualgap.derive.steps import DerivationStep, written_steps
from dualgap.derive.translation import without_proof
from dualgap.derive.typesetting import displayed
from dualgap.render.text import printable
from dualgap.verifier.programs.reading import cvxpy_problem, read


@dataclass(frozen=True, eq=False, repr=False)
class Dualization:
    """A dual and its derivation. Print it to read the steps; a notebook typesets them.

    Attributes:
        cvxpy: The dual, a `cvxpy.Problem` whose optimal value is the primal's.
        multipliers: For each constraint of the primal, its multiplier as an expression in the dual's
            variables, with the shape and sign of cvxpy's `dual_value`: a list, for a cone of several parts.
        minimisers: For each primal variable that stationarity determines, such as w = Σ αₙyₙzₙ,
            its value as an expression in the dual's variables.
    """

    cvxpy: cp.Problem
    multipliers: Mapping[Any, Any]
    minimisers: Mapping[Any, cp.Expression]
    _dual: Dual = field(repr=False)

    @cached_property
    def steps(self) -> tuple[DerivationStep, ...]:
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
        return "\n\n".join(f"\\textbf{{{n}. {step.title}}}\n{displayed(step.latex)}" for n, step in steps)

    def __repr__(self) -> str:
        return printable(self.text)

    def _repr_markdown_(self) -> str:
        steps = enumerate(self.steps, 1)
        return "\n\n".join(f"**{n}. {step.title}**\n\n$$\n{step.latex}\n$$" for n, step in steps)


def dualize(problem: Any, *, keep_parameters: bool = False) -> Dualization:
    """Derive the Lagrange dual of a convex cvxpy problem, in symbols.

    It takes every problem that `verify` takes. Each atom gives its conjugate, and named constants and
    Parameters keep their names. The problem is neither solved nor changed.

    Args:
        problem: A `cvxpy.Problem`, or anything that holds one as `.cvxpy`, such as `primal(...)`.
        keep_parameters: The dual holds the primal's own Parameters, and so follows a later change of their
            values. Otherwise they are taken at their present values.

    Raises:
        InputError: It is not a convex problem of known atoms. The message names what is at fault.
    """
    primal = cvxpy_problem(problem)
    if primal is None:
        raise InputError(
            f"dualize takes a cvxpy.Problem, not a {type(problem).__module__}.{type(problem).__name__}; "
            "for one of dualgap's models, pass dualgap.primal(problem)"
        )
    statement = read(primal, without_proof)
    if keep_parameters:
        _refuse_parameters_in_atoms(primal)
    form = standard_form(statement, keep_parameters)
    dual = lagrange_dual(form)
    build = Builder(dual.taken)
    goal = cp.Minimize if statement.maximise else cp.Maximize
    objective = goal(build.expression(-dual.objective if statement.maximise else dual.objective))
    constraints = [build.constraint(condition) for condition in dual.conditions]
    # A multiplier that cancels out of the dual may be anything, and is taken as 0.
    present = {own for part in _parts(dual) for own in part.unknowns}

    def in_dual_variables(value: Expression) -> cp.Expression:
        value = value.substituted(dual.values)
        absent = {own: Expression(own.shape) for own in value.unknowns if own not in present}
        return build.expression(value.substituted(absent))

    multipliers, minimisers = {}, {}
    for constraint in primal.constraints:
        own = form.multipliers.get(constraint, [Expression(constraint.shape)])  # an empty one is not read
        parts = [in_dual_variables(part) for part in own]
        multipliers[constraint] = parts if len(parts) > 1 else parts[0]
    sources = {x: node.source for node, x in form.variables.items()}
    for atom in filter(dual.is_determined, form.atoms):
        if (found := dual.minimiser(atom, {})) and found[0] in sources:
            minimisers[sources[found[0]]] = in_dual_variables(found[1])
    maps = MappingProxyType(multipliers), MappingProxyType(minimisers)
    return Dualization(cp.Problem(objective, constraints + build.implied), *maps, dual)


def _parts(dual: Dual) -> list[Expression]:
    return [dual.objective, *(side for condition in dual.conditions for side in condition.sides)]


def _refuse_parameters_in_atoms(problem: cp.Problem) -> None:
    """An exponent or the weights of a sorted sum decide the dual's very shape."""
    pending, seen = [problem.objective, *problem.constraints], set()
    while pending:
        source = pending.pop()
        if id(source) not in seen and source.variables():
            seen.add(id(source))
            pending += source.args
            fixed = [getattr(source, name, None) for name in ("p", "alpha")]
            for part in fixed + (source.args[1:] if isinstance(source, cp.dotsort) else []):
                for parameter in part.parameters() if isinstance(part, cp.Expression) else ():
                    raise InputError(
                        f"dualize cannot keep the Parameter {parameter.name()}, which is an exponent or a "
                        "weight of dotsort; give its .value there"
                    )
