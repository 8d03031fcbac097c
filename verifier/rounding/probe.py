"""Measures the arithmetic that the floating-point bounds assume, since any library may have changed it."""

from decimal import Context, Decimal
from functools import cache

import numpy as np

from dualgap.verifier.rounding.arithmetic import FLOAT, FLOAT32_U

LIBRARY_ROUNDINGS = 8  # exp, expm1, log and log1p are taken to be within 4 ulps, which is 8u

# Held as bits, which no mode of the processor can change.
_ONE, _NEXT, _NORMAL, _SUBNORMAL = np.array([0x3FF << 52, (0x3FF << 52) + 1, 1 << 52, 1 << 51]).view(float)


def arithmetic_fault() -> str | None:
    """Why float64 cannot be trusted on this thread just now; None if it can."""
    with np.errstate(all="ignore"):
        return _mode_fault() or _library_fault()


def _mode_fault() -> str | None:
    """A tie goes to the even neighbour, and a hair more goes up; a wider register would round that twice."""
    steps = np.array([FLOAT.u, FLOAT.u + 2.0**-105])
    if (_ONE + steps).tolist() != [_ONE, _NEXT]:
        return "float64 does not round to nearest in this process"
    if (np.array([_NORMAL, _SUBNORMAL]) * [0.5, 2]).tobytes() != np.array([_SUBNORMAL, _NORMAL]).tobytes():
        return "a library has made this process flush subnormal numbers to 0"
    return None


@cache
def _library_fault() -> str | None:
    """A sample can expose a poor library, though it cannot prove a good one."""
    context, points = Context(prec=40), np.linspace(0.07, 0.97, 16) ** 6
    for name, exact, arguments in (
        ("exp", context.exp, -700 * points),
        ("expm1", lambda x: context.subtract(context.exp(x), 1), (points - 0.3) / 4096),
        ("log", context.ln, points),
        ("log1p", lambda x: context.ln(context.add(x, 1)), points - 0.5),
    ):
        for argument, result in zip(arguments, getattr(np, name)(arguments), strict=True):
            ratio = context.divide(Decimal.from_float(result), exact(Decimal.from_float(argument)))
            if not abs(float(context.subtract(ratio, 1))) <= LIBRARY_ROUNDINGS * FLOAT.u:
                return f"numpy's {name} is off by more than 4 ulps on this machine"
    # Every partial sum is a whole number below 2⁵³, so any BLAS that works in float64 gets them exactly.
    whole = 2**24 - np.arange(32 * 32, dtype=np.int64).reshape(32, 32) ** 2 - 1
    if not np.array_equal(np.matmul(whole.astype(float), whole.astype(float)), whole @ whole):
        return "the BLAS does not multiply matrices in full float64"
    return None


@cache
def has_true_float32() -> bool:
    """Whether float32 passes the same two samples. Some libraries multiply it with fewer bits, on request."""
    arguments = (-80 * np.linspace(0, 1, 1000) ** 3).astype(np.float32)
    error = np.abs(np.exp(arguments) / np.exp(arguments.astype(float)) - 1).max()
    whole = 2**19 - np.arange(32 * 32, dtype=np.int64).reshape(32, 32) * 499 - 1
    signs = whole % 3 - 1
    pairs = (whole, signs), (signs, whole)
    is_exact = all(np.array_equal(np.matmul(A, B, dtype=np.float32), A @ B) for A, B in pairs)
    return bool(error <= LIBRARY_ROUNDINGS * FLOAT32_U) and is_exact
