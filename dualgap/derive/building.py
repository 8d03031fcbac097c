"""Expressions in symbols, as cvxpy expressions and as numbers.

Constants are not multiplied out, so that no rounding comes between a problem and its dual.
"""

import math
import sys
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import cvxpy as cp
import numpy as np

from dualgap.core.errors import LimitError
from dualgap.core.numbers import Array, dense
from dualgap.derive.algebra import BRACKETS, Call, Expression, Factor, Term
from dualgap.derive.linear_maps import (
    LinearMap,
    MatrixProduct,
    Moves,
    Powers,
    Scale,
    Spread,
    Total,
    Transpose,
    in_order,
)
from dualgap.derive.symbols import Datum, Unknown, unused_names
from dualgap.verifier.programs.formula import Condition


def value_of(constant: Expression) -> Array:
    """At the Parameters' present values."""
    with np.errstate(all="ignore"):
        return np.asarray(dense(Builder().expression(constant).value), dtype=float).reshape(constant.shape)


def matrix_of(factor: Factor) -> Any:
    """A constant factor's values, sparse if they are."""
    return factor.values if isinstance(factor, Datum) else Builder().factor(factor).value


def is_positive(value: Expression) -> bool:
    return value.is_constant and bool((value_of(value) > 0).all())


class Builder:
    """`implied` gathers the constraints of the variables that stand in for perspectives."""

    def __init__(self, taken: Iterable[tuple[str, str]] = ()) -> None:
        self.built: dict[Factor, cp.Expression] = {}
        self.implied: list[cp.Constraint] = []
        self.names = unused_names(["z"], set(taken))

    def constraint(self, condition: Condition) -> cp.Constraint:
        sides = [Expression.of(side) for side in condition.sides]
        if condition.relation == "⪰":
            return self.expression(sides[0]) >> 0
        if condition.relation == "power":
            shape = max(side.shape for side in sides)
            x, y, z = (cp.vec(self.expression(Expression.of(side, shape)), order="C") for side in sides)
            return cp.PowCone3D(x, y, z, float(condition.exponent))
        left, right = (self.expression(side.common_entry() or side) for side in sides)
        return left <= right if condition.relation == "≤" else left == right

    def expression(self, value: Expression) -> cp.Expression:
        parts = [self._term(term, number) for term, number in value.terms.items()]
        result = sum(parts[1:], parts[0]) if parts else cp.Constant(np.zeros(value.shape))
        return _in_shape(result, value.shape)

    def factor(self, factor: Factor) -> cp.Expression:
        if factor not in self.built:
            self.built[factor] = self._factor(factor)
        return self.built[factor]

    def _factor(self, factor: Factor) -> cp.Expression:
        if isinstance(factor, Unknown):
            name = factor.name or next(self.names)
            return cp.Variable(factor.shape, name=name, symmetric=factor.is_symmetric)
        if isinstance(factor, Datum):
            return cp.Constant(factor.values, factor.name or None) if factor.kept is None else factor.kept
        result = self._call(factor)
        if result.variables() or result.parameters():
            return result
        # cvxpy does not see the sign of 1 − τ, and no proof takes an irrational factor.
        is_plain = factor.function == BRACKETS and (result.is_nonneg() or len(factor.shape) > 1)
        with np.errstate(all="ignore"):
            return result if is_plain else cp.Constant(result.value)

    def _call(self, call: Call) -> cp.Expression:
        function, args = call.function, call.args
        if function == BRACKETS:
            return self.expression(args[0])
        if function.is_perspective and is_positive(args[-1]) and (function.epigraph or not args[-1].is_kept):
            assert function.definition
            return self.expression(Expression.of(function.definition(*args)))
        if function.epigraph:
            stand_in, conditions = function.epigraph(*args)
            self.implied += [self.constraint(condition) for condition in conditions]
            return self.expression(Expression.of(stand_in))
        built = [self.expression(arg) for arg in args]
        if (
            function.name == "quad_form"
        ):  # its matrix was checked, and cvxpy's own check rejects Gram matrices
            return cp.quad_form(*built, assume_PSD=True)
        options = dict(function.options) | ({} if call.axis is None else {"axis": call.axis})
        result = _in_shape(getattr(cp, function.name)(*built, **options), call.shape)
        if function.is_perspective and args[-1].is_kept and not args[-1].is_constant:
            # The weight may become 0, where the cone is right and cvxpy's value of the quotient is not.
            above = self.factor(Unknown(call.shape))
            self.implied.append(result <= above)
            return above
        return result

    def _term(self, term: Term, number: Fraction) -> cp.Expression:
        """A number is spread only where a map needs it to be, and None stands for 1."""
        value = None if term.base is None else self.factor(term.base)
        for own in reversed(term.maps):
            if isinstance(own, Scale):
                value = self._scaled(value, own.powers)
            elif not isinstance(own, Spread):
                inner = cp.Constant(np.ones(own.source)) if value is None else _in_shape(value, own.source)
                value = self._mapped(own, inner)
        value = self._scaled(value, term.scalars)
        top, bottom = _as_floats(number)
        if value is None or top != 1:
            value = cp.Constant(top) if value is None else -value if top == -1 else top * value
        return value if bottom == 1 else value / bottom

    def _scaled(self, value: Any, powers: Powers) -> Any:
        for factor, power in sorted(in_order(powers), key=lambda pair: pair[1] < 0):
            built = self.factor(factor)
            for _ in range(power):
                value = built if value is None else cp.multiply(built, value)
            for _ in range(-power):
                value = _in_shape(cp.Constant(1) if value is None else value, built.shape or None) / built
        return value

    def _mapped(self, own: LinearMap, value: cp.Expression) -> cp.Expression:
        if isinstance(own, Total):
            return cp.sum(value)
        if isinstance(own, Transpose):
            return value.T
        if isinstance(own, MatrixProduct):
            matrix = self.factor(own.factor)
            if matrix.ndim == 1 and own.transposed:
                return cp.outer(value, matrix)
            matrix = matrix.T if own.transposed else matrix
            return matrix @ value if own.on_left else value @ matrix
        assert isinstance(own, Moves)
        if own.kind in _MOVES:
            return _in_shape(_MOVES[own.kind](value), own.shape)
        return _in_shape(cp.Constant(own.matrix) @ _in_shape(value, (value.size,)), own.shape)


_MOVES = {
    "reshape": lambda value: value,
    "diagonal": cp.diag,
    "Diag": cp.diag,
    "trace": cp.trace,
    "rows": lambda value: cp.sum(value, axis=1),
    "columns": lambda value: cp.sum(value, axis=0),
}


def _in_shape(value: cp.Expression, shape: tuple[int, ...] | None) -> cp.Expression:
    if shape in (None, value.shape):
        return value
    if value.size == math.prod(shape):
        return cp.reshape(value, shape, order="C")
    return cp.multiply(np.ones(shape), value)


def as_float(number: Fraction) -> float:
    if not sys.float_info.min <= abs(number) <= sys.float_info.max:
        raise LimitError("a product of this problem's numbers is outside float64's range; rescale them")
    return float(number)


def _as_floats(number: Fraction) -> tuple[float, float]:
    """A numerator and a denominator, whose quotient is the number if floats can say it."""
    odd = number.denominator // (number.denominator & -number.denominator)
    return (as_float(number * odd), float(odd)) if odd < 2**53 else (as_float(number), 1.0)
