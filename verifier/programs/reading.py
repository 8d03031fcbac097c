"""A cvxpy problem read once into a tree of our own. The problem is neither solved nor changed.

cvxpy's own rewriting rounds: it takes 1/3 as a float, drops small eigenvalues and moves exponents to nearby
fractions. So only the expressions as the user built them are read, and atoms are known by their exact class.
"""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from dualgap.core.errors import InputError, LimitError
from dualgap.verifier.programs import tree
from dualgap.verifier.programs.atoms import READERS, cones
from dualgap.verifier.programs.tree import Constraint, Node, Statement, refuse

# Given a cvxpy atom and the way to read its arguments: a tree for it, or None to leave it to the table.
Shortcut = Callable[[Any, Callable[[Any], Node]], Node | None]

LARGEST = 1e153  # its square still fits float64
_UNDERSTOOD = {"nonneg", "pos", "nonpos", "neg", "symmetric", "diag", "PSD", "NSD", "sparsity", "bounds"}
_SPELLED = {"QuadForm": "quad_form", "GeoMean": "geo_mean", "MatrixFrac": "matrix_frac", "HuberAtom": "huber"}
_SPELLED |= {"MulExpression": "matmul", "DivExpression": "division", "Power": "power", "Pnorm": "norm"}


def cvxpy_problem(given: Any) -> cp.Problem | None:
    """`given` itself, or the problem that it holds as `.cvxpy`; None if it is neither."""
    problem = getattr(given, "cvxpy", given)
    return problem if isinstance(problem, cp.Problem) else None


def read(problem: cp.Problem, instead: Shortcut | None = None) -> Statement:
    """Refuses by name what is not in the table of atoms, and what is not convex by cvxpy's rules.

    A reading for a proof has no `instead`.
    """
    for parameter in problem.parameters():
        if _value(parameter) is None:
            refuse(f"the Parameter {parameter.name()} without a value", "set its .value first")
    reader, maximise = _Reader(instead), isinstance(problem.objective, cp.Maximize)
    try:
        objective = reader.expression(problem.objective.expr)
        written = [
            reader.constraint(constraint)
            for constraint in dict.fromkeys(problem.constraints)
            if constraint.size
        ]
        reader.require_convex(problem.objective, "a maximum" if maximise else "a minimum")
        for constraint in problem.constraints:
            reader.require_convex(constraint, "a constraint")
    except RecursionError:
        raise LimitError("this problem's expressions are nested past Python's limit on recursion") from None
    return Statement(objective, maximise, (*written, *reader.attributes), tuple(reader.variables))


def given_name(leaf: Any) -> str:
    """The name that the user gave a variable, a parameter or a constant; empty if there is none."""
    if isinstance(leaf, cp.Constant):
        # For want of a name, `name()` prints the value. Should cvxpy rename this field, only names are lost.
        return str(getattr(leaf, "_name", None) or "")
    return "" if leaf.name() in (f"var{leaf.id}", f"param{leaf.id}") else leaf.name()


def _kind(source: Any) -> str:
    """The name of one of cvxpy's own classes. A user's subclass may mean anything, so it has none."""
    return type(source).__name__ if type(source).__module__.startswith("cvxpy.") else ""


def _spelled(source: Any) -> str:
    name = type(source).__name__.removesuffix("Approx")
    return _SPELLED.get(name, name)


def _value(leaf: Any) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # cvxpy prefers another attribute for a sparse parameter
        return leaf.value


class _Reader:
    def __init__(self, instead: Shortcut | None = None) -> None:
        self.instead = instead
        self.seen: dict[int, tuple[Any, Node]] = {}  # holds each expression too, so that no id is reused
        self.variables: list[tree.Variable] = []
        self.attributes: list[Constraint] = []

    def constraint(self, source: Any) -> Constraint:
        if _kind(source) not in READERS:
            refuse(f"a {_spelled(source)} constraint", "it is not among the constraints that can be proved")
        return READERS[_kind(source)](source, *map(self.expression, source.args))

    def expression(self, source: Any) -> Node:
        # Copies of a variable, as `copy` and `pickle` make them, are one variable to cvxpy.
        key = -1 - source.id if isinstance(source, cp.Variable) else id(source)
        if key not in self.seen:
            if source.is_complex():
                refuse("complex numbers", "write the real and imaginary parts apart")
            node = self._expression(source)
            if node.shape != source.shape:
                refuse(
                    f"this use of {_spelled(source)}", f"cvxpy {cp.__version__} gives it an unexpected shape"
                )
            self.seen[key] = source, node if node.source is not None else replace(node, source=source)
        return self.seen[key][1]

    def _expression(self, source: Any) -> Node:
        has_empty = any(arg.size == 0 for arg in source.args)
        if source.size == 0 or (has_empty and _kind(source) in ("Sum", "MulExpression")):
            return tree.constant(np.zeros(source.shape))
        if has_empty and not source.is_atom_affine():
            refuse(f"{_spelled(source)} of an empty expression", "leave out what has no entries")
        if isinstance(source, cp.Variable):
            return self._variable(source)
        if isinstance(source, cp.Constant | cp.Parameter):
            return _constant(_value(source), source)
        if self.instead and (node := self.instead(source, self.expression)):
            return node
        if _kind(source) not in READERS:
            advice = "" if source.variables() else "; for a constant, give its .value"
            refuse(_spelled(source), f"it is not among the atoms that can be proved{advice}")
        return READERS[_kind(source)](source, *map(self.expression, source.args))

    def _variable(self, source: Any) -> tree.Variable:
        has = {name for name, value in source.attributes.items() if value is not False and value is not None}
        for name in sorted(has - _UNDERSTOOD):
            refuse(f"the {name} variable {source.name()}", "it takes convex problems in real variables")
        entries = tree.numbering(source.shape)
        if has & {"symmetric", "PSD", "NSD"}:
            entries = tree.symmetric_entries(source.shape)
        elif has & {"diag", "sparsity"}:
            free = np.diag_indices(source.shape[0]) if "diag" in has else tuple(source.sparse_idx)
            entries = np.full(source.shape, -1)
            entries[free] = np.arange(len(free[0]))
        variable = tree.Variable(source.shape, (), source.name(), entries, source=source)
        self.variables.append(variable)
        if has & {"nonneg", "pos"}:
            self.attributes.append(cones.at_least_zero(source, variable))
        if has & {"nonpos", "neg"}:
            self.attributes.append(cones.at_most_zero(source, variable))
        if has & {"PSD", "NSD"}:
            self.attributes.append(
                cones.semidefinite(source, variable if "PSD" in has else tree.negated(variable))
            )
        if "bounds" in has:
            low, high = (
                self.expression(e) if isinstance(e, cp.Expression) else _constant(e) for e in source.bounds
            )
            for sides in ((low, variable), (variable, high)):
                self.attributes.append(cones.at_most_zero(source, cones.difference(*sides)))
        return variable

    def require_convex(self, source: Any, place: str) -> None:
        """Only so that solvers get a problem that they can solve: no bound rests on this."""
        checked = self._with_proved_forms(source, {})
        if not checked.is_dcp():
            names = " and ".join(dict.fromkeys(name for arg in checked.args for name in _curved(arg)))
            refuse(f"{names} as used in {place}", "the problem is not convex by cvxpy's rules (DCP)")

    def _with_proved_forms(self, source: Any, copies: dict[int, Any]) -> Any:
        """With each quad_form's curvature as it was proved here, since cvxpy rejects many a Gram matrix."""
        if id(source) not in copies:
            args = [self._with_proved_forms(arg, copies) for arg in source.args]
            if _kind(source) == "QuadForm":
                is_convex = isinstance(self.expression(source), tree.Applied)
                args[1] = (cp.psd_wrap if is_convex else _negative_wrap)(args[1])
            is_same = all(new is old for new, old in zip(args, source.args, strict=True))
            copies[id(source)] = source if is_same else source.copy(args)
        return copies[id(source)]


def _negative_wrap(matrix: Any) -> Any:
    return -cp.psd_wrap(-matrix)


def _curved(source: Any) -> list[str]:
    if source.is_affine():
        return []
    inner = [name for arg in source.args for name in _curved(arg)]
    return inner if source.is_atom_convex() and source.is_atom_concave() else [_spelled(source), *inner]


def _constant(values: Any, source: Any = None) -> tree.Constant:
    """A copy, so that a later change of a parameter does not change what was proved."""
    values = values.astype(float).tocoo() if sparse.issparse(values) else np.array(values, dtype=float)
    entries = values.data if sparse.issparse(values) else values
    if np.isnan(entries).any():
        raise InputError("the problem's data holds NaN; fill it or leave it out")
    if np.abs(entries[np.isfinite(entries)]).max(initial=0) > LARGEST:
        raise LimitError(f"the problem's data is past the limit of {LARGEST:g}; rescale it")
    if source is None:
        return tree.Constant(values.shape, (), values)
    return tree.Constant(source.shape, (), values.reshape(source.shape), given_name(source), source=source)
