"""Lanes: a few SIMD registers of floats as one numba value, with +, −, × and 2ˣ.

numba's own vectoriser keeps no tile of a matrix product in registers and has no vector exponential.
With lanes, a kernel value is made, used and dropped without ever reaching memory. LLVM maps them to
whatever registers the processor has.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from dualgap.solvers.compiled.numba_internals import cast, cpu_features, entry_pointer

# Six running sums and one operand must fit in the registers.
LANE_BYTES = 256 if "+avx512f" in cpu_features() else 64
_FUSE = ("contract",)  # a product and a sum may become one instruction; nothing is reordered


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.count = dtype, 8 * LANE_BYTES // dtype.bitwidth
        super().__init__(f"Lanes({dtype})")

    @property
    def vector(self) -> Any:
        """LLVM's type for them."""
        return ir.VectorType(ir.FloatType() if self.dtype.bitwidth == 32 else ir.DoubleType(), self.count)


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, lanes.vector)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Where array[row, column] is, as a pointer to lanes."""
    pointer = entry_pointer(context, builder, signature.args, arguments)
    return builder.bitcast(pointer, Lanes(signature.args[0].dtype).vector.as_pointer())


@intrinsic
def load(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """The lanes that start at array[row, column]. The row must be long enough."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=1)

    return Lanes(array.dtype)(array, row, column), generate


@intrinsic
def store(typing: Any, array: Any, row: Any, column: Any, lanes: Any) -> Any:
    """Write the lanes from array[row, column] on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=1)

    return types.void(array, row, column, lanes), generate


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    if kind == lanes:
        return value
    empty = ir.Constant(lanes.vector, ir.Undefined)
    scalar = cast(context, builder, value, kind, lanes.dtype)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(ir.IntType(32), lanes.count), None))


@intrinsic
def zeros(typing: Any, like: Any) -> Any:
    """Lanes of 0, in the precision of the array `like`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return ir.Constant(signature.return_type.vector, None)

    return Lanes(like.dtype)(like), generate


def _define(symbol: Callable[[Any, Any], Any], instruction: str) -> None:
    """Let `symbol` take lanes on its left, and lanes or a number on its right."""

    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            other = _spread(context, builder, arguments[1], right, left)
            return getattr(builder, instruction)(arguments[0], other, flags=_FUSE)

        return left(left, right), generate

    @overload(symbol)
    def choose(left, right):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202  (numba compares signatures)
        return (lambda left, right: apply(left, right)) if isinstance(left, Lanes) else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


@intrinsic
def exp2(typing: Any, lanes: Any) -> Any:
    """2ˣ for x not far above 0, to a few units in the last place.

    It never falls below a floor far under the rounding of 1, because subnormal numbers are slow.
    """
    bits = lanes.dtype.bitwidth
    mantissa, degree, floor = (23, 6, -60.0) if bits == 32 else (52, 12, -200.0)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        reals, integers = arguments[0].type, ir.VectorType(ir.IntType(bits), lanes.count)

        def constant(value: float, kind: Any = reals) -> Any:
            return ir.Constant(kind, [kind.element(value)] * lanes.count)

        above = builder.fcmp_ordered(">", arguments[0], constant(floor))
        x = builder.select(above, arguments[0], constant(floor))
        # Adding 1.5·2^mantissa rounds x to an integer, and leaves that integer in the lowest bits.
        rounder = constant(1.5 * 2.0**mantissa)
        rounded = builder.fadd(x, rounder, flags=_FUSE)
        rest = builder.fsub(x, builder.fsub(rounded, rounder, flags=_FUSE), flags=_FUSE)
        series, *terms = (constant(math.log(2) ** k / math.factorial(k)) for k in range(degree, -1, -1))
        for term in terms:
            series = builder.fadd(builder.fmul(series, rest, flags=_FUSE), term, flags=_FUSE)
        exponent = builder.shl(builder.bitcast(rounded, integers), constant(mantissa, integers))
        return builder.bitcast(builder.add(builder.bitcast(series, integers), exponent), reals)

    return lanes(lanes), generate
