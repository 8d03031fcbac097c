"""The dual with its rows of data only in their inner products."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from dualgap.derive.algebra import Call, Expression
from dualgap.derive.linear_maps import MatrixProduct, Scale
from dualgap.derive.symbols import Datum, Unknown
from dualgap.verifier.programs.atoms.perspectives import QUAD_OVER_LIN, SUM_SQUARES
from dualgap.verifier.programs.atoms.quadratic import QUAD_FORM
from dualgap.verifier.programs.formula import Function

_TRACE_FORM = Function("", "tr({0:tight}ᵀ{1:factor}·{0:tight})")


@dataclass
class KernelTrick:
    """Rewrites ‖Xᵀv‖² as vᵀKv, and (y∘α)ᵀK(y∘α) as αᵀQα. `letter` hands out an unused one of some letters."""

    letter: Callable[[str], str]
    grams: dict[Any, Unknown] = field(default_factory=dict)  # K, for each X
    signed: dict[tuple[Any, Datum], Unknown] = field(default_factory=dict)  # Q, for each K and y

    def __call__(self, factor: Any) -> Expression | None:
        if not isinstance(factor, Call) or factor.function not in (QUAD_OVER_LIN, SUM_SQUARES, QUAD_FORM):
            return None
        v, *others = factor.args
        outer = v.outermost
        if factor.function == QUAD_FORM:
            return self._form(v, others[0].as_factor()) if _labels(v) else None
        if not (isinstance(outer, MatrixProduct) and outer.on_left and outer.transposed):
            return None
        if factor.shape or not isinstance(outer.factor, Datum) or outer.factor.square:
            return None
        if outer.factor not in self.grams:
            self.grams[outer.factor] = Unknown((outer.source[0],) * 2, self.letter("K"))
        form = self._form(v.inside(), self.grams[outer.factor])
        return form / others[0] if others else form

    def _form(self, v: Expression, K: Any) -> Expression:
        if y := _labels(v):
            if (K, y) not in self.signed:
                self.signed[K, y] = Unknown(K.shape, self.letter("Q"))
            v, K = v.inside(), self.signed[K, y]
        return Expression.of((QUAD_FORM if len(v.shape) == 1 else _TRACE_FORM).of_all(v, K))


def _labels(v: Expression) -> Datum | None:
    """y, if v is y∘α."""
    outer = v.outermost
    if not isinstance(outer, Scale) or len(outer.powers) != 1 or len(v.shape) != 1:
        return None
    ((y, power),) = outer.powers
    return y if isinstance(y, Datum) and power == 1 else None
