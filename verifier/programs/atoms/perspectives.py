"""Powers in symbols, and their perspectives t·(x/t)^q, which are the conjugates of weighted powers."""

from flint import fmpq

from dualgap.verifier.programs.atoms.piecewise_linear import ABS, POS
from dualgap.verifier.programs.formula import (
    Condition,
    Formula,
    Function,
    Operands,
    at_most,
)

SUM_SQUARES = Function("sum_squares", "‖{0}‖²", is_even=True)
SQUARE = Function("square", "{0:tight}²", is_even=True, summed=SUM_SQUARES)
QUAD_OVER_LIN = Function(
    "quad_over_lin", is_even=True, is_perspective=True, definition=lambda x, t: SUM_SQUARES.of_all(x) / t
)


def exponent(p: fmpq) -> str:
    return str(p) if p.q <= 12 else f"{float(p):.6g}"


def raised(x: Formula, p: fmpq) -> Formula:
    if p == 2:
        return SQUARE(x)
    return Function("power", f"{{0:tight}}^[{exponent(p)}]", (("p", float(p)), ("approx", False)))(x)


def scaled_power(x: Formula, t: Formula, q: fmpq, is_even: bool = False) -> Formula:
    """t·(x/t)^q. For q > 1, x is taken by its size if `is_even`, and else by its positive part."""

    def definition(x: Formula, t: Formula) -> Formula:
        if q == 2 and is_even:
            return SQUARE(x) / t
        return t * raised(x / t if q < 1 else (ABS if is_even else POS)(x / t), q)

    def epigraph(x: Formula, t: Formula) -> tuple[Formula, list[Condition]]:
        z = x.new()
        if q < 0:
            return z, [Condition("power", (z, x, t), 1 / (1 - q)), at_most(0, t)]
        if q < 1:  # concave, so z lies under it
            return z, [Condition("power", (x, t, z), q)]
        if is_even:
            return z, [Condition("power", (z, t, x), 1 / q)]
        above = x.new()
        return z, [Condition("power", (z, t, above), 1 / q), at_most(x, above)]

    function = Function("scaled_power", "", (("q", q),), is_even, True, None, definition, epigraph)
    return function(x, t)


def conjugate_of_squares(of: Operands) -> Formula:
    """Σs²/(4t), as one sum of squares where all groups have the same weight."""
    if (t := of.t.common_entry()) is not None:
        return QUAD_OVER_LIN.of_all(of.s[0], t) / 4
    return scaled_power(of.s[0], of.spread(of.t), fmpq(2), is_even=True) / 4
