"""A cvxpy problem read into affine constraints and squares, with epigraphs for piecewise-linear atoms."""

from dataclasses import dataclass, field
from typing import Any, NoReturn

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.affine.binary_operators import multiply
from cvxpy.atoms.elementwise.power import Power
from cvxpy.atoms.pnorm import Pnorm
from cvxpy.atoms.quad_form import QuadForm
from cvxpy.constraints import Equality, Inequality, NonNeg, NonPos, Zero
from cvxpy.reductions.eliminate_pwl.canonicalizers import CANON_METHODS
from scipy import sparse

from dualgap.core.errors import InputError
from dualgap.core.numbers import dense
from dualgap.derive import linear_atoms
from dualgap.derive.affine import ONE, Affine, Sparse, Unknown, diagonal
from dualgap.derive.linear_atoms import broadcast, groups, numbering, summed

_HUBER = type(cp.huber(cp.Variable()))  # a class in cvxpy 1.9, and a function since
SCOPE = "it takes LPs and QPs: affine or piecewise-linear constraints, and squares only in the objective"


@dataclass(eq=False)
class Condition:
    """`value` ≤ 0, or = 0."""

    value: Affine
    equality: bool = False
    source: Any = None  # the user's constraint; None for one that the reading added


@dataclass(frozen=True)
class Square:
    """The square of each entry of `value`, or with a `form` P the one number valueᵀ P value."""

    atom: Any
    value: Affine
    form: Sparse | None = None


@dataclass
class Reading:
    """Minimise `objective`, in which each of `squares` stands as an unknown, subject to `conditions`."""

    objective: Affine = field(default_factory=lambda: Affine(1))
    conditions: list[Condition] = field(default_factory=list)
    squares: dict[Unknown, Square] = field(default_factory=dict)
    variables: dict[Any, Unknown] = field(default_factory=dict)
    epigraphs: dict[Unknown, str] = field(default_factory=dict)  # the atom that each stands for
    data: list[tuple[str, Sparse]] = field(default_factory=list)  # arrays as written, with any name


def has_name(leaf: Any) -> bool:
    return leaf.name() not in (f"var{leaf.id}", f"param{leaf.id}")


def atom_name(atom: Any) -> str:
    """The name that a user would know the atom by."""
    if isinstance(atom, Power):
        power = float(atom.p.value)
        return {2: "square (power 2)", 0.5: "sqrt (power 0.5)", -1: "inv_pos (power -1)"}.get(
            power, f"power (p = {power:g})"
        )
    if isinstance(atom, Pnorm):
        return "norm2 (pnorm with p = 2)" if atom.p == 2 else f"pnorm (p = {float(atom.p):g})"
    kind = type(atom).__name__.removesuffix("Approx")
    if kind == "quad_over_lin" and atom.args[1].is_constant():
        return "sum_squares (quad_over_lin)"
    spelled = {"QuadForm": "quad_form", "GeoMean": "geo_mean", "MatrixFrac": "matrix_frac"}
    return (spelled | {"MulExpression": "matmul", "DivExpression": "division"}).get(kind, kind)


def refuse(what: str, why: str = SCOPE) -> NoReturn:
    raise InputError(f"dualize cannot take {what}: {why}")


def read(problem: cp.Problem) -> Reading:
    for parameter in problem.parameters():
        if parameter.value is None:
            refuse(f"the Parameter {parameter.name()} without a value", "set its .value first")
    reader = _Reader()
    maximise = isinstance(problem.objective, cp.Maximize)
    objective = reader.expression(problem.objective.expr)
    if not problem.objective.is_dcp():
        _refuse_curvature(problem.objective.expr, "a maximum" if maximise else "a minimum")
    reader.reading.objective = -objective if maximise else objective
    for constraint in dict.fromkeys(problem.constraints):
        reader.constraint(constraint, source=constraint)
    return reader.reading


def _refuse_curvature(expression: Any, place: str) -> NoReturn:
    def curved(node: Any) -> list[str]:
        if node.is_affine():
            return []
        inner = [name for argument in node.args for name in curved(argument)]
        return inner if isinstance(node, AffAtom) else [atom_name(node), *inner]

    names = " and ".join(dict.fromkeys(curved(expression)))
    hint = "; if its matrix is positive semidefinite, wrap it in cp.psd_wrap" if "quad_form" in names else ""
    refuse(f"{names} as used in {place}", f"the problem is not convex by cvxpy's rules (DCP){hint}")


class _Reader:
    def __init__(self) -> None:
        self.reading = Reading()
        self.seen: dict[Any, Affine] = {}

    def constraint(self, constraint: Any, source: Any = None) -> None:
        if not isinstance(constraint, Equality | Zero | Inequality | NonNeg | NonPos):
            refuse(f"a {type(constraint).__name__} constraint")
        value = self.linear(constraint.expr, "a constraint")
        if not constraint.is_dcp():
            _refuse_curvature(constraint.expr, "a constraint")
        value = -value if isinstance(constraint, NonNeg) else value
        self.reading.conditions.append(Condition(value, isinstance(constraint, Equality | Zero), source))

    def linear(self, node: Any, place: str) -> Affine:
        value = self.expression(node)
        for unknown in value.unknowns:
            if unknown in self.reading.squares:
                refuse(f"{atom_name(self.reading.squares[unknown].atom)} inside {place}")
        return value

    def expression(self, node: Any) -> Affine:
        if node not in self.seen:
            if node.is_complex():
                refuse("complex numbers", "write the real and imaginary parts apart")
            self.seen[node] = self._expression(node)
        return self.seen[node]

    def _expression(self, node: Any) -> Affine:
        if isinstance(node, cp.Variable):
            return self._variable(node)
        if not node.variables():
            return self._constant(node)
        if isinstance(node, AffAtom):
            return self._affine(node)
        if isinstance(node, Power | QuadForm | cp.quad_over_lin | _HUBER):
            return self._quadratic(node)
        return self._piecewise_linear(node)

    def _constant(self, node: Any) -> Affine:
        named = isinstance(node, cp.Parameter) and has_name(node)
        if named and node.size == 1:
            value = np.asarray(node.value).item()
            return Affine.constant(value, ((node.name(), value, 1),) if 0 < abs(value) < np.inf else ())
        kind, arithmetic = type(node).__name__, ("AddExpression", "Promote", "multiply", "DivExpression")
        if kind == "NegExpression" or (kind in arithmetic and node.parameters()):
            return linear_atoms.apply(node, [self.expression(argument) for argument in node.args])
        values = dense(node.value)
        self._remember(node, sparse.csr_array(np.reshape(values, (1, -1)), dtype=float))
        return Affine.constant(values)

    def _remember(self, node: Any, matrix: Sparse) -> None:
        name = node.name() if isinstance(node, cp.Parameter) and has_name(node) else ""
        if node.size > 1:
            self.reading.data.append((name, matrix))

    def _affine(self, node: Any) -> Affine:
        varying = [place for place, argument in enumerate(node.args) if not argument.is_constant()]
        if not node.is_atom_affine():
            refuse(f"{atom_name(node)} by a variable", "it is not affine; write any xᵀPx as cp.quad_form")
        if linear_atoms.is_matrix_product(node) and varying:
            constant = node.args[1 - varying[0]]
            self._remember(constant, linear_atoms.constant_matrix(constant))
            return linear_atoms.matrix_product(node, varying[0], self.expression(node.args[varying[0]]))
        value = linear_atoms.apply(node, [self.expression(argument) for argument in node.args])
        if isinstance(node, multiply):  # so that the rows yₙxₙ are printed with the sign that they have here
            self.reading.data += [("", matrix) for unknown, _, matrix in value.terms if unknown is not ONE]
        return value

    def _variable(self, variable: Any) -> Affine:
        attributes = variable.attributes
        for name in ("integer", "boolean", "PSD", "NSD"):
            if attributes[name] is not False:
                refuse(f"the {name} variable {variable.name()}", "it takes LPs and QPs in real variables")
        unknown = self.reading.variables[variable] = Unknown(variable.size)
        value, conditions, numbers = Affine.of(unknown), self.reading.conditions, numbering(variable.shape)
        if attributes["nonneg"] or attributes["pos"]:
            conditions.append(Condition(-value))
        if attributes["nonpos"] or attributes["neg"]:
            conditions.append(Condition(value))
        if variable.bounds is not None:
            bounds = [cp.Expression.cast_to_const(bound) for bound in variable.bounds]
            low, high = (broadcast(self.expression(end), end.shape, variable.shape) for end in bounds)
            conditions += [Condition(low - value), Condition(value - high)]
        if attributes["symmetric"]:
            mirror = numbers.swapaxes(-1, -2)
            upper = numbers < mirror
            conditions.append(Condition(value.rows(numbers[upper]) - value.rows(mirror[upper]), True))
        if attributes["diag"] or variable.sparse_idx is not None:
            free = np.diag(numbers) if attributes["diag"] else numbers[tuple(variable.sparse_idx)]
            conditions.append(Condition(value.rows(np.setdiff1d(numbers, free)), True))
        return value

    def _square(self, atom: Any, value: Affine, form: Sparse | None = None) -> Affine:
        unknown = Unknown(value.size if form is None else 1)
        self.reading.squares[unknown] = Square(atom, value, form)
        return Affine.of(unknown)

    def _quadratic(self, node: Any) -> Affine:
        name, inner = atom_name(node), node.args[0]
        if isinstance(node, Power) and node.p.value in (0, 1):
            return self.expression(inner) if node.p.value else Affine.constant(np.ones(node.size))
        if isinstance(node, Power) and node.p.value != 2:
            refuse(name)
        if not all(argument.is_constant() for argument in node.args[1:]):
            refuse(f"{name} with a variable as its second argument")
        if isinstance(node, Power) and isinstance(inner, Pnorm) and inner.p == 2:
            return summed(inner, self._square(node, self.linear(inner.args[0], name)))
        value = self.linear(inner, name)
        if isinstance(node, QuadForm):
            form, written = linear_atoms.constant_matrix(node.args[1]), node.args[1]
            self._remember(written.args[0] if isinstance(written, cp.psd_wrap) else written, form)
            return self._square(node, value, form)
        if isinstance(node, _HUBER):  # the least of (x − s)² + 2M|s|
            shift, size = self._epigraph(node), self._epigraph(node)
            self.reading.conditions += [Condition(shift - size), Condition(-shift - size)]
            slope = diagonal(np.full(node.size, 2 * float(node.M.value)))
            return self._square(node, value - shift) + size.mapped(slope)
        if isinstance(node, Power):
            return self._square(node, value)
        if not (divisor := np.asarray(node.args[1].value).item()) > 0:
            refuse(f"quad_over_lin with the denominator {divisor:g}", "it must be positive")
        return summed(node, self._square(node, value)).mapped(diagonal(np.full(node.size, 1 / divisor)))

    def _epigraph(self, node: Any, size: int | None = None) -> Affine:
        unknown = Unknown(node.size if size is None else size)
        self.reading.epigraphs[unknown] = atom_name(node)
        return Affine.of(unknown)

    def _piecewise_linear(self, node: Any) -> Affine:
        name = atom_name(node)
        if type(node) not in CANON_METHODS:
            refuse(name)
        values = [self.linear(argument, name) for argument in node.args]
        if name in ("maximum", "minimum"):
            result = bound = self._epigraph(node)
            pieces = [broadcast(v, arg.shape, node.shape) for v, arg in zip(values, node.args, strict=True)]
        elif name in ("abs", "norm1"):
            bound = self._epigraph(node, values[0].size)
            result, pieces = bound if name == "abs" else summed(node, bound), [values[0], -values[0]]
        elif name in ("max", "min", "norm_inf"):
            result = self._epigraph(node)
            bound, pieces = result.rows(groups(node)), values + ([-values[0]] if name == "norm_inf" else [])
        else:
            return self._rewritten(node, values[0])
        lower = name in ("minimum", "min")
        self.reading.conditions += [Condition(bound - piece if lower else piece - bound) for piece in pieces]
        return result

    def _rewritten(self, node: Any, value: Affine) -> Affine:
        """sum_largest, dotsort and cummax, by cvxpy's own epigraphs."""
        # A stand-in hides the values of an earlier solve, on which cvxpy's rewriting can fail.
        argument = cp.Variable(node.args[0].shape)
        self.seen[argument], arguments = value, [argument, *node.args[1:]]
        known = len(self.reading.variables)
        replacement, constraints = CANON_METHODS[type(node)](node.copy(arguments), arguments)
        for constraint in constraints:
            self.constraint(constraint)
        result = self.expression(replacement)
        for variable in list(self.reading.variables)[known:]:
            self.reading.epigraphs[self.reading.variables.pop(variable)] = atom_name(node)
        return result
