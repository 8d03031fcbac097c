"""Redo the proof in a dualgap certificate, and print the problem that it is about.

Exit status: 0 if the claim holds, 1 if it is not proved, 2 if the file is damaged or too large.
"""

# This file stands alone: any Python from 3.10 on runs a copy of it. Nothing in a certificate is believed.
# In order: limits, reading, real numbers, matrices, atoms, programs, kernel machines, the claim, the command.

import argparse
import decimal
import functools
import itertools
import json
import math
import re
import signal
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias

FORMAT, VERSION = "dualgap certificate", 1
KEYS = ("format", "version", "claim", "bounds", "problem", "point", "multipliers", "direction")
VERDICTS = {"infeasible": "no point is feasible", "unbounded": "the problem is feasible and unbounded"}
MAX_BYTES, MAX_VALUES, MAX_NAME = 64_000_000, 3_000_000, 300
MAX_DIGITS, MAX_BITS = 100_000, 1_000_000  # of a fraction in the file, and of one that is computed
MAX_WORK = 200_000_000  # steps of about a microsecond
MAX_KERNEL_ROWS, MAX_COUPLED_ROWS = 1_000, 3_000
SMALL_PROBLEM, SUMMARY_ITEMS = 100_000, 8  # past this many characters, each list is cut to so many items

Real: TypeAlias = Any  # a Fraction, or an Interval around a number that may be irrational
Vector: TypeAlias = Sequence[Real]
Row: TypeAlias = dict[Any, Fraction]  # coefficients by name; in a program, "1" names the constant
ZERO, ONE = Fraction(0), Fraction(1)


class Unreadable(Exception):
    """The file is damaged, or past a limit."""


class NotProved(Exception):
    """A step of the proof fails."""


def expect(condition: Any, otherwise: str) -> None:
    if not condition:
        raise Unreadable(otherwise)


def require(condition: Any, otherwise: str = "it is not within what is allowed there") -> Fraction:
    """0 where the condition holds. Elsewhere the value is +infinity, which proves nothing."""
    if not condition:
        raise NotProved(otherwise)
    return ZERO


_work = threading.local()  # counted in steps and not in seconds, so that every machine gives one answer


def spend(steps: int, length: int = 0) -> None:
    """Count operations on numbers of `length` bits."""
    _work.steps = getattr(_work, "steps", 0) + steps * (1 + (length >> 10) ** 2)
    if _work.steps > MAX_WORK or length > MAX_BITS:
        raise Unreadable(f"the proof is past the limit of {MAX_WORK:,} steps or {MAX_BITS:,} bits a number")


def bits(value: Fraction) -> int:
    return value.numerator.bit_length() + value.denominator.bit_length()


def counted(value: Real) -> Real:
    spend(3, 0 if isinstance(value, Interval) else bits(value))
    return value


def parse(data: bytes) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        expect(len(table := dict(pairs)) == len(pairs), "an object has the same key twice")
        return table

    def whole(text: str) -> int:
        expect(re.fullmatch("[0-9]{1,9}", text), f'{text[:20]} must be a fraction in quotes, such as "-1/3"')
        return int(text)

    expect(len(data) <= MAX_BYTES, f"it is past the limit of {MAX_BYTES:,} bytes")
    expect(sum(map(data.count, b",[{")) <= MAX_VALUES, f"it is past the limit of {MAX_VALUES:,} values")
    try:
        return json.loads(data, object_pairs_hook=unique, parse_int=whole, parse_float=whole)
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"it is not a whole JSON file of plain depth ({error})") from None


def fields(value: Any, *keys: str) -> list[Any]:
    is_complete = isinstance(value, dict) and set(value) == set(keys)
    expect(is_complete, f"an object with just the keys {', '.join(keys)} was expected")
    return [value[key] for key in keys]


def listed(value: Any, length: int | None = None) -> list[Any]:
    expect(isinstance(value, list), "a list was expected")
    expect(length in (None, len(value)), f"a list has {len(value)} items where {length} belong")
    return value


def choice(value: Any, key: str, options: Collection[str]) -> str:
    found = value.get(key) if isinstance(value, dict) else None
    expect(isinstance(found, str) and found in options, f'"{key}" must be one of: {", ".join(options)}')
    return str(found)


def number(text: Any) -> Fraction:
    is_fraction = isinstance(text, str) and re.fullmatch("-?[0-9]+(/0*[1-9][0-9]*)?", text)
    expect(is_fraction, 'a fraction in quotes, such as "-1/3", was expected')
    expect(len(text) <= MAX_DIGITS, f"a fraction is past the limit of {MAX_DIGITS:,} digits")
    spend(5, 3 * len(text))
    return Fraction(*(int(Decimal(part)) for part in text.split("/")))  # int(part) caps the digits


def numbers(values: Any, length: int | None = None) -> list[Fraction]:
    return [number(text) for text in listed(values, length)]


def name(text: Any) -> str:
    expect(isinstance(text, str) and len(text) <= MAX_NAME, f"a name is text of up to {MAX_NAME} characters")
    return text


def coefficients(value: Any) -> Row:
    expect(isinstance(value, dict), "an object of fractions by name was expected")
    return {name(key): exact for key, text in value.items() if (exact := number(text))}


def quoted(text: str) -> str:
    """A name that could pass for anything else gets quotes, and its control characters are escaped."""
    return text if re.fullmatch(r"(?a)[A-Za-z_Α-ΡΣ-Ωα-ω][\w#.Α-ΡΣ-Ωα-ω]*(\[[0-9,]+\])*", text) else repr(text)


def shown(value: Fraction) -> str:
    """Exactly: as a fraction, or as the shortest decimal that names a float64."""
    if 20 < bits(value) < 1000 and value.denominator != 1 and float(value) == value:
        return repr(float(value))
    return f"{Decimal(value.numerator)}/{Decimal(value.denominator)}".removesuffix("/1")


def some(items: Collection[Any], show: Callable[[Any], str], limit: int | None, separator: str = ", ") -> str:
    parts = [show(item) for item in itertools.islice(items, limit)]
    rest = len(items) - len(parts)
    return separator.join([*parts, f"... ({rest:,} more)"] if rest else parts)


def linear_text(row: Row, limit: int | None) -> str:
    def term(key: str) -> str:
        factor = shown(abs(row[key]))
        product = factor if key == "1" else f"{factor}*{quoted(key)}".removeprefix("1*")
        return f"{'-' if row[key] < 0 else '+'} {product}"

    return re.sub("^- ", "-", some(row, term, limit, " ").removeprefix("+ ")) or "0"


DOWN, UP = (
    decimal.Context(60, rounding, -4000, 4000, clamp=0, traps=[decimal.Overflow, decimal.InvalidOperation])
    for rounding in (decimal.ROUND_FLOOR, decimal.ROUND_CEILING)
)


class Interval:
    """A number between two decimals of 60 digits. Every operation rounds outward."""

    def __init__(self, low: Decimal, high: Decimal) -> None:
        spend(3)
        self.low, self.high = low, high

    def __add__(self, other: Real) -> Real:
        other = enclosed(other)
        return Interval(DOWN.add(self.low, other.low), UP.add(self.high, other.high))

    def __mul__(self, other: Real) -> Real:
        if other == 0:
            return ZERO
        other = enclosed(other)
        ends = list(itertools.product((self.low, self.high), (other.low, other.high)))
        return Interval(min(DOWN.multiply(*pair) for pair in ends), max(UP.multiply(*pair) for pair in ends))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Real:
        return Interval(self.high.copy_negate(), self.low.copy_negate())

    def __abs__(self) -> Real:
        return between(max(lower(self), -upper(self), ZERO), max(-lower(self), upper(self)))


def enclosed(value: Real) -> Interval:
    if isinstance(value, Interval):
        return value
    ratio = [Decimal(part) for part in counted(value).as_integer_ratio()]
    return Interval(DOWN.divide(*ratio), UP.divide(*ratio))


def lower(value: Real) -> Fraction:
    return counted(Fraction(value.low)) if isinstance(value, Interval) else value


def upper(value: Real) -> Fraction:
    return counted(Fraction(value.high)) if isinstance(value, Interval) else value


def between(low: Real, high: Real) -> Real:
    return low if low == high else Interval(enclosed(low).low, enclosed(high).high)


def rising(function: Callable[[Vector], Real], u: Iterable[Real]) -> Real:
    """The value of a function that never falls as an entry grows."""
    lows, highs = zip(*((lower(value), upper(value)) for value in u), strict=True)
    return function(lows) if lows == highs else between(function(lows), function(highs))


def summed(products: Iterable[tuple[Real, Real]]) -> Real:
    """The sum of a*b. The rational terms are added over one denominator, and reduced once."""
    numerator, denominator, rest = 0, 1, ZERO
    for a, b in products:
        if isinstance(a, Interval) or isinstance(b, Interval):
            rest += a * b
            continue
        top, bottom = a.numerator * b.numerator, a.denominator * b.denominator
        shared = math.gcd(denominator, bottom)
        numerator = numerator * (bottom // shared) + top * (denominator // shared)
        denominator *= bottom // shared
        spend(2, max(numerator.bit_length(), denominator.bit_length()))
    return counted(Fraction(numerator, denominator) + rest)


def dot(first: Iterable[Real], second: Iterable[Real]) -> Real:
    return summed(zip(first, second, strict=True))


def total(values: Iterable[Real]) -> Real:
    return summed((value, ONE) for value in values)


def at(row: Row, z: Any) -> Real:
    return summed((a, z[key]) for key, a in row.items())


def _enclosing(function: Callable[[Decimal], Decimal], ends: Interval) -> Interval:
    """`decimal` rounds exp and ln correctly, so the truth lies between the result's neighbours."""
    spend(100)
    return Interval(DOWN.next_minus(function(ends.low)), UP.next_plus(function(ends.high)))


def exp(value: Real) -> Real:
    return ONE if value == 0 else _enclosing(UP.exp, enclosed(value))


def log(value: Real) -> Real:
    require(lower(value) > 0)
    if isinstance(value, Fraction) and abs(value - 1) * 10**30 < 1:  # nearer than 60 digits tell well
        return between(1 - 1 / value, value - 1)
    return _enclosing(UP.ln, enclosed(value))


def relative_entropy(x: Real, y: Real) -> Real:
    require(lower(y) >= 0)
    return ZERO if x == 0 else x * log(x * power(y, -ONE))


def _integer_root(value: int, degree: int) -> int:
    """A guess, by Newton's method from above."""
    root = 1 << (value.bit_length() // degree + 1)
    while (better := ((degree - 1) * root + value // root ** (degree - 1)) // degree) < root:
        spend(1, value.bit_length())
        root = better
    return root


def power(base: Real, exponent: Fraction) -> Real:
    """Of a base that is not negative. It is exact where a short exponent leaves it rational."""
    require(lower(base) > 0 or (lower(base) == 0 and exponent > 0))
    if isinstance(base, Interval):
        ends = [power(lower(base), exponent), power(upper(base), exponent)]
        return between(min(map(lower, ends)), max(map(upper, ends)))
    if base in (0, 1):
        return base
    count, degree = exponent.as_integer_ratio()
    if max(abs(count), degree) <= 64 and bits(base) * abs(count) <= MAX_BITS:
        root = Fraction(*(_integer_root(part, degree) for part in base.as_integer_ratio()))
        if root**degree == base:
            return counted(root**count)
    return exp(exponent * log(base))


def as_matrix(u: Vector, rows: int) -> list[Vector]:
    require(not any(isinstance(value, Interval) for value in u), "a matrix holds an irrational number")
    return [u[start : start + len(u) // rows] for start in range(0, len(u), len(u) // rows)]


def gram(u: Vector, rows: int) -> list[Vector]:
    """The smaller of UU' and U'U."""
    U = as_matrix(u, rows)
    lines = U if rows * rows <= len(u) else list(zip(*U, strict=True))
    return [[dot(first, second) for second in lines] for first in lines]


def _survives_elimination(rows: dict[int, Row], divide: Callable[[Any, Any], Any]) -> bool:
    """Symmetric elimination, shortest row first: no pivot is negative, and a pivot of 0 stands alone."""
    while rows:
        k = min(rows, key=lambda i: len(rows[i]))
        pivot = rows[k].pop(k, 0)
        entries = [(i, value) for i, value in rows.pop(k).items() if rows[i].pop(k)]
        spend(len(rows) // 4 + len(entries) ** 2 // 2)
        if pivot < 0 or (pivot == 0 and entries):
            return False
        for (i, a), (j, b) in itertools.combinations_with_replacement(entries, 2):
            rows[i][j] = rows[j][i] = rows[i].get(j, 0) - divide(a * b, pivot)
            if i == j and rows[i][i] < 0:
                return False
    return True


def _is_definite(rows: dict[int, Row]) -> bool:
    """In integers, after each row and column is scaled so that the diagonal is near 2^200.

    Each entry is rounded at most n times, by less than 1. So this is the exact elimination of a matrix
    within n^2 in norm, and n^2 is taken from the diagonal first.
    """
    sizes = {i: row.get(i, ONE).as_integer_ratio() for i, row in rows.items()}
    units = {i: Fraction(2) ** (100 - (p.bit_length() - q.bit_length()) // 2) for i, (p, q) in sizes.items()}
    scaled: Any = {i: {j: counted(a * units[i] * units[j]) // 1 for j, a in rows[i].items()} for i in rows}
    if any(abs(a) >> 203 for row in scaled.values() for a in row.values()):
        return False
    for i, row in scaled.items():
        row[i] = row.get(i, 0) - len(rows) ** 2
    return _survives_elimination(scaled, int.__floordiv__)


def is_semidefinite(matrix: Sequence[Any]) -> bool:
    """Whether it is symmetric and positive semidefinite. Its rows are lists, or entries by column."""
    entries = [row.items() if isinstance(row, dict) else enumerate(row) for row in matrix]
    rows = {i: {j: a for j, a in row if a} for i, row in enumerate(entries)}
    if any(rows[j].get(i) != a for i, row in rows.items() for j, a in row.items()):
        return False
    for start in range(len(matrix)):
        coupled, waiting = {}, [start]  # rows that nonzeros connect are taken together
        while waiting:
            if (i := waiting.pop()) in rows:
                coupled[i] = rows.pop(i)
                waiting += coupled[i]
        expect(len(coupled) <= MAX_COUPLED_ROWS, f"a matrix couples more than {MAX_COUPLED_ROWS:,} rows")
        if not (_is_definite(coupled) or _survives_elimination(coupled, lambda a, b: counted(a) / b)):
            return False
    return True


def _rotate(A: list[list[Decimal]], p: int, q: int) -> None:
    """One step of Jacobi's method: the similarity that makes A[p][q] nearly 0."""
    spend(20 + 4 * len(A))
    half = (A[q][q] - A[p][p]) / 2
    tangent = A[p][q] / (half + (half * half + A[p][q] * A[p][q]).sqrt().copy_sign(half))
    cosine = 1 / (1 + tangent * tangent).sqrt()

    def turned(x: Decimal, y: Decimal) -> tuple[Decimal, Decimal]:
        return cosine * (x - tangent * y), cosine * (y + tangent * x)

    A[p], A[q] = map(list, zip(*map(turned, A[p], A[q]), strict=True))
    for row in (A[p], A[q]):
        row[p], row[q] = turned(row[p], row[q])
    for row, x, y in zip(A, A[p], A[q], strict=True):
        row[p], row[q] = x, y


def eigenvalues(matrix: Sequence[Vector]) -> list[Real]:
    """Of a symmetric matrix, which is scaled to entries of at most 1 and rotated until all but diagonal.

    By Weyl's inequality, each is within n*1e-50 of a diagonal entry, plus what rounding did. A rotation
    adds under n*1e-57 to that, and the limit on work allows fewer than 1e8/n of them.
    """
    pairs = list(itertools.combinations(range(len(matrix)), 2))
    require(all(matrix[p][q] == matrix[q][p] for p, q in pairs), "a matrix is not symmetric")
    if not any(matrix[p][q] for p, q in pairs):
        return [row[i] for i, row in enumerate(matrix)]
    scale, small = max(abs(a) for row in matrix for a in row), Decimal("1e-50")
    A = [[enclosed(a / scale).low for a in row] for row in matrix]
    with decimal.localcontext(UP):
        while large := [(p, q) for p, q in pairs if abs(A[p][q]) > small]:
            spend(len(pairs))
            for p, q in (pair for pair in large if A[pair[0]][pair[1]]):
                _rotate(A, p, q)
    error = Interval(Decimal("-1e-45"), Decimal("1e-45"))
    return [(error + Fraction(row[i])) * scale for i, row in enumerate(A)]


def has_semidefinite_part(u: Vector) -> bool:
    """Whether U + U' is positive semidefinite, for the square matrix U that has u row by row."""
    U = as_matrix(u, math.isqrt(len(u)))
    return is_semidefinite([[a + U[j][i] for j, a in enumerate(row)] for i, row in enumerate(U)])


@dataclass(frozen=True)
class Atom:
    """A function g of numbers u. A constraint is 0 where it holds. Outside a domain, NotProved is raised."""

    meaning: str
    value: Callable[[Vector], Real]
    conjugate: Callable[[Vector, Fraction], Real]  # of s and t >= 0: a c with t*g(u) >= s.u - c for all u
    recession: Any = None  # of d: an r with g(u + k*d) <= g(u) + k*r for k >= 0; if None, r is g(d)
    is_valid: bool = True  # whether the above hold for this number of arguments and this parameter
    monotone: int = 0  # 1 if g never falls as an entry grows, and -1 if it never rises
    signs: Sequence[tuple[int, int]] = ()  # (i, sign) where sign*u_i >= 0 all over the domain
    is_constraint: bool = False
    matrix: Sequence[Row] = ()  # of a quadratic form, which has `Program.tangent` in place of a conjugate
    shifts: Vector = ()


def _squares_conjugate(s: Vector, t: Fraction) -> Real:
    return dot(s, s) / (4 * t) if t else require(not any(s))


def plain_atoms(size: int) -> dict[str, Atom]:
    def entropy_conjugate(s: Vector, t: Fraction) -> Real:
        return t * exp(s[0] / t - 1) if t else require(s[0] <= 0)

    def log_sum_exp(u: Vector) -> Real:
        largest = max(map(upper, u))
        return largest + log(total(exp(-largest + entry) for entry in u))

    side = math.isqrt(size)
    return {
        "Nonpositive": Atom(
            "<= 0",
            value=lambda u: require(upper(u[0]) <= 0),
            conjugate=lambda s, t: require(s[0] >= 0),
            is_valid=size == 1, monotone=1, signs=[(0, -1)], is_constraint=True,
        ),
        "Zero": Atom(
            "== 0",
            value=lambda u: require(u[0] == 0),
            conjugate=lambda s, t: ZERO,
            is_valid=size == 1, signs=[(0, 1), (0, -1)], is_constraint=True,
        ),
        "Semidefinite": Atom(
            "U + U' is positive semidefinite, where the square matrix U has u row by row",
            value=lambda u: require(has_semidefinite_part(u)),
            conjugate=lambda s, t: require(is_semidefinite(as_matrix([-slope for slope in s], side))),
            is_valid=size == side**2, is_constraint=True,
        ),
        "Maximum": Atom(
            "the largest u_i",
            value=lambda u: rising(max, u),
            conjugate=lambda s, t: require(min(s) >= 0 and total(s) == t),
            monotone=1,
        ),
        "Squares": Atom(
            "the sum of u_i^2",
            value=lambda u: dot(map(abs, u), map(abs, u)),
            conjugate=_squares_conjugate,
            recession=lambda d: require(not any(d)),
        ),
        "SquaresOverLinear": Atom(
            "(sum of x_i^2)/y for u = (x, y) with y > 0; 0 at u = 0",
            value=lambda u: dot(u[:-1], u[:-1]) * power(u[-1], -ONE) if any(u) else ZERO,
            conjugate=lambda s, t: require(s[-1] <= 0 and dot(s[:-1], s[:-1]) + 4 * t * s[-1] <= 0),
            signs=[(size - 1, 1)],
        ),
        "Exponential": Atom(
            "e^u",
            value=lambda u: exp(u[0]),
            conjugate=lambda s, t: -s[0] + relative_entropy(s[0], t),
            recession=lambda d: require(d[0] <= 0),
            is_valid=size == 1, monotone=1,
        ),
        "NegativeLogarithm": Atom(
            "-ln u for u > 0",
            value=lambda u: -log(u[0]),
            conjugate=lambda s, t: -t + relative_entropy(t, -s[0]),
            recession=lambda d: require(d[0] >= 0),
            is_valid=size == 1, monotone=-1, signs=[(0, 1)],
        ),
        "NegativeEntropy": Atom(
            "u ln u for u > 0; 0 at u = 0",
            value=lambda u: relative_entropy(u[0], ONE),
            conjugate=entropy_conjugate,
            recession=lambda d: require(d[0] == 0),
            is_valid=size == 1, signs=[(0, 1)],
        ),
        "RelativeEntropy": Atom(
            "x ln(x/y) for u = (x, y) > 0; 0 at x = 0, y >= 0",
            value=lambda u: relative_entropy(*u),
            conjugate=lambda s, t: require(upper(entropy_conjugate(s, t)) <= -s[1]),
            is_valid=size == 2, signs=[(0, 1), (1, 1)],
        ),
        "LogSumExp": Atom(
            "ln of the sum of e^u_i",
            value=log_sum_exp,
            conjugate=lambda s, t: require(total(s) == t) + total(relative_entropy(a, t) for a in s),
            recession=max, monotone=1,
        ),
        "LargestEigenvalue": Atom(
            "the largest eigenvalue of the matrix that has u row by row, and must be symmetric",
            value=lambda u: rising(max, eigenvalues(as_matrix(u, side))),
            conjugate=lambda s, t: require(total(s[:: side + 1]) == t and has_semidefinite_part(s)),
            is_valid=size == side**2,
        ),
    }  # fmt: skip


def atoms_with_parameter(size: int, p: Fraction) -> dict[str, Atom]:
    expect(bits(p) < 4000, "the parameter of an atom is past the limit of 4,000 bits")
    is_even = p.denominator == 1 and p.numerator.bit_count() == 1
    divides_size = p > 0 and p.denominator == 1 and size % p == 0

    def stationary(s: Fraction, t: Fraction) -> Real:
        """s*u - t*u^p where its derivative is 0; for t = 0, where it is largest."""
        return t * (p - 1) * power(s / (t * p), p / (p - 1)) if t else require(s <= 0)

    def sum_of_powers(u: Iterable[Real], exponent: Fraction) -> Real:
        return abs(total(power(abs(counted(entry)), exponent) for entry in u))

    def singular_values(u: Vector) -> list[Real]:
        return [power(abs(value), ONE / 2) for value in eigenvalues(gram(u, int(p)))]

    def is_contraction(s: Vector, t: Fraction) -> bool:
        rows = enumerate(gram(s, int(p)))
        return is_semidefinite([[(t * t if i == j else 0) - a for j, a in enumerate(row)] for i, row in rows])

    def is_in_dual_ball(s: Vector, t: Fraction) -> bool:
        return upper(sum_of_powers((a / t for a in s), p / (p - 1))) <= 1 if t else not any(s)

    def sum_largest(u: Vector) -> Real:
        return summed((min(max(p - place, ZERO), ONE), a) for place, a in enumerate(sorted(u, reverse=True)))

    return {
        "SumLargest": Atom(
            f"the sum of the {shown(p)} largest u_i, of which the last may count in part",
            value=lambda u: rising(sum_largest, u),
            conjugate=lambda s, t: require(min(s) >= 0 and max(s) <= t and total(s) == p * t),
            is_valid=0 <= p <= size, monotone=1,
        ),
        "Huber": Atom(
            f"u^2 where |u| <= M, else 2M|u| - M^2, with M = {shown(p)}",
            value=lambda u: rising(lambda a: min(a[0], p) * (2 * a[0] - min(a[0], p)), [abs(u[0])]),
            conjugate=lambda s, t: require(abs(s[0]) <= 2 * p * t) + _squares_conjugate(s, t),
            recession=lambda d: 2 * p * abs(d[0]),
            is_valid=size == 1 and p >= 0,
        ),
        "Power": Atom(
            f"u^({shown(p)})" + ("" if is_even else " for u >= 0"),
            value=lambda u: power(abs(u[0]) if is_even else u[0], p),
            conjugate=lambda s, t: stationary(abs(s[0]) if is_even else max(s[0], ZERO), t),
            recession=lambda d: require(d[0] == 0),
            is_valid=size == 1 and p > 1, signs=[] if is_even else [(0, 1)],
        ),
        "Root": Atom(
            f"-u^({shown(p)}) for u >= 0",
            value=lambda u: -power(u[0], p),
            conjugate=lambda s, t: stationary(s[0], -t),
            recession=lambda d: require(d[0] >= 0),
            is_valid=size == 1 and 0 < p < 1, monotone=-1, signs=[(0, 1)],
        ),
        "InversePower": Atom(
            f"u^({shown(p)}) for u > 0",
            value=lambda u: power(u[0], p),
            conjugate=lambda s, t: stationary(s[0], t),
            recession=lambda d: require(d[0] >= 0),
            is_valid=size == 1 and p < 0, monotone=-1, signs=[(0, 1)],
        ),
        "Norm": Atom(
            f"the {shown(p)}-norm of u",
            value=lambda u: power(sum_of_powers(u, p), 1 / p),
            conjugate=lambda s, t: require(is_in_dual_ball(s, t)),
            is_valid=p > 1,
        ),
        "LargestSingularValue": Atom(
            f"the largest singular value of the matrix of {shown(p)} rows that has u row by row",
            value=lambda u: rising(max, singular_values(u)),
            conjugate=lambda s, t: require(upper(total(singular_values(s))) <= t),
            is_valid=divides_size,
        ),
        "NuclearNorm": Atom(
            f"the sum of the singular values of the matrix of {shown(p)} rows that has u row by row",
            value=lambda u: total(singular_values(u)),
            conjugate=lambda s, t: require(is_contraction(s, t)),
            is_valid=divides_size,
        ),
    }  # fmt: skip


def geometric_mean(size: int, entry: Any) -> Atom:
    weights = numbers(fields(entry, "name", "weights")[1], size)

    def mean(u: Iterable[Real]) -> Real:
        return functools.reduce(lambda a, b: counted(a * b), map(power, u, map(counted, weights)))

    return Atom(
        f"minus the product of u_i^w_i for u >= 0, with w = ({some(weights, shown, None)})",
        value=lambda u: -mean(u),
        conjugate=lambda s, t: require(lower(mean(-a / w for a, w in zip(s, weights, strict=True))) >= t),
        is_valid=min(weights) > 0 and total(weights) == 1, monotone=-1, signs=[(i, 1) for i in range(size)],
    )  # fmt: skip


def quadratic_form(size: int, entry: Any) -> Atom:
    _, triples, shifts = fields(entry, "name", "matrix", "shifts")
    Q: list[Row] = [{} for _ in range(size)]
    for i, j, text in (listed(triple, 3) for triple in listed(triples)):
        expect(type(i) is type(j) is int and i <= j < size and j not in Q[i], "Q has an entry out of place")
        Q[i][j] = Q[j][i] = number(text)
    return Atom(
        "u'Qu, where Q is symmetric and an entry that is not listed is 0",
        value=lambda u: dot(u, [at(row, u) for row in Q]),
        conjugate=lambda s, t: require(t == 0 and not any(s)),
        recession=lambda d: require(not any(at(row, d) for row in Q)),
        matrix=Q, shifts=[abs(shift) for shift in numbers(shifts, size if shifts else 0)],
    )  # fmt: skip


def epigraph(size: int, entry: Any) -> Atom:
    _, inner = fields(entry, "name", "g")
    choice(inner, "name", ("Norm", "RelativeEntropy", "GeometricMean"))  # these have g(k*x) = k*g(x)
    g = read_atom(size - 1, inner)
    return Atom(
        f"g(u) <= r for the arguments (r, u), where g is {g.meaning}",
        value=lambda u: require(upper(g.value(u[1:])) <= lower(u[0])),
        conjugate=lambda s, t: require(s[0] <= 0) + g.conjugate(s[1:], -s[0]),
        signs=[(i + 1, sign) for i, sign in g.signs], is_constraint=True,
    )  # fmt: skip


def read_atom(size: int, entry: Any) -> Atom:
    spend(200)
    expect(size > 0 and isinstance(entry, dict), "an atom has no name or no arguments")
    readers = {"GeometricMean": geometric_mean, "QuadraticForm": quadratic_form, "Epigraph": epigraph}
    table = atoms_with_parameter(size, number(entry["p"])) if "p" in entry else plain_atoms(size)
    kind = choice(entry, "name", [*table, *readers])
    expect(kind in readers or entry.keys() <= {"name", "p"}, f"{kind} has a key too many")
    atom = readers[kind](size, entry) if kind in readers else table[kind]
    expect(atom.is_valid, f"{kind} does not take this parameter, or {size} arguments")
    return atom


class Block:
    """One atom or constraint, on several groups of affine arguments. Each group's value has a name."""

    def __init__(self, entry: Any) -> None:
        atom, groups = fields(entry, "atom", "arguments")
        expect(isinstance(groups, dict) and groups, "a block needs its arguments by name")
        size = len(listed(next(iter(groups.values()))))
        self.atom, self.kind = read_atom(size, atom), atom["name"]
        self.groups = {name(key): list(map(coefficients, listed(rows, size))) for key, rows in groups.items()}
        self.needs = {key for rows in self.groups.values() for row in rows for key in row}

    def evaluate(self, z: dict[str, Real]) -> None:
        for key, rows in self.groups.items():
            z[key] = _at_group(key, "the point", self.atom.value, [at(row, z) for row in rows])

    def describe(self, limit: int | None) -> str:
        def line(key: str) -> str:
            u = some(self.groups[key], lambda row: linear_text(row, limit), limit)
            text = f"{u} {self.atom.meaning}" if is_linear else f"{self.kind}({u})"
            return f"{quoted(key)}{':' if self.atom.is_constraint else ' ='} {text}"

        is_linear = self.kind in ("Nonpositive", "Zero")
        Q = [(i, j, a) for i, row in enumerate(self.atom.matrix) for j, a in row.items() if i <= j]
        legend = "" if is_linear else f"\n      {self.kind}(u): {self.atom.meaning}"
        matrix = some(Q, lambda entry: f"\n      Q[{entry[0]},{entry[1]}] = {shown(entry[2])}", limit, "")
        return some(self.groups, line, limit, "\n  ") + legend + matrix


def _gathered(terms: dict[str, Any], weights: Vector, rows: Sequence[Row]) -> dict[str, Any]:
    """Add the rows times their weights to `terms`, which holds for each name the products to be summed."""
    for weight, row in zip(weights, rows, strict=True):
        for key, a in row.items() if weight else ():
            terms[key].append((weight, a))
    return terms


def _at_group(key: str, what: str, method: Callable[..., Real], *arguments: Any) -> Real:
    try:
        return method(*arguments)
    except NotProved as failure:
        raise NotProved(f"{what} fails at {quoted(key)}: {failure}") from None


class Program:
    """The least `objective`, which is affine in the variables and the atoms' values. Convex or not."""

    def __init__(self, entry: Any) -> None:
        _, variables, objective, blocks = fields(entry, "kind", "variables", "objective", "blocks")
        self.kind, self.written = entry["kind"], coefficients(objective)
        self.objective = {key: -a if self.kind == "maximise" else a for key, a in self.written.items()}
        self.variables, self.blocks = list(map(name, listed(variables))), list(map(Block, listed(blocks)))
        names = ["1", *self.variables, *(key for block in self.blocks for key in block.groups)]
        expect(len(set(names)) == len(names), "two things have one name")
        known = {"1", *self.variables}
        for block in self.blocks:
            expect(block.needs <= known, "an argument holds a name that is not defined before it")
            known.update(() if block.atom.is_constraint else block.groups)
        expect(known.issuperset(self.objective), "the objective holds a name that is not defined")

    def describe(self, limit: int | None) -> Iterator[str]:
        yield f"{self.kind} {linear_text(self.written, limit)}"
        yield f"over the real numbers {some(self.variables, quoted, limit) or '(none)'}"
        for heading, is_constraint in (("where, each within its domain,", False), ("subject to", True)):
            if blocks := [block for block in self.blocks if block.atom.is_constraint == is_constraint]:
                yield f"{heading}\n  " + some(blocks, lambda block: block.describe(limit), limit, "\n  ")

    def _by_variable(self, entry: Any) -> dict[str, Real]:
        expect(isinstance(entry, dict) and set(entry) == set(self.variables), "each variable needs one value")
        return {key: number(text) for key, text in entry.items()}

    def upper_bound(self, point: Any) -> Fraction:
        z = self._by_variable(point) | {"1": ONE}
        for block in self.blocks:
            block.evaluate(z)
        return upper(at(self.objective, z))

    def lower_bound(self, multipliers: Any, is_ray: bool) -> Fraction:
        """On the feasible set, objective >= the sum over names of slope * value. A ray's objective is 0.

        From the last block to the first, t*g(u) gives way to s.u - c. In the end only constants may be left.
        """
        constants, varying = {"1": ONE}, []
        for block in self.blocks:
            if block.atom.is_constraint or not block.needs <= constants.keys():
                varying.append(block)
            else:
                block.evaluate(constants)
        names = {key for block in varying for key in block.groups}
        expect(isinstance(multipliers, dict) and names.issuperset(multipliers), "a multiplier has no owner")
        terms = _gathered(defaultdict(list), [ZERO if is_ray else ONE], [self.objective])
        for block in reversed(varying):
            for key, rows in block.groups.items():
                s, t = numbers(multipliers.get(key, ["0"] * len(rows)), len(rows)), summed(terms[key])
                require(t >= 0, f"the multipliers give {quoted(key)} a negative weight")
                if block.atom.matrix and t:
                    s, c = self.tangent(block.atom, rows, s, t)
                else:
                    c = _at_group(key, "the multiplier", block.atom.conjugate, s, t)
                _gathered(terms, [*s, c], [*rows, {"1": -ONE}])
        for key in self.variables:
            require(summed(terms[key]) == 0, f"the multipliers leave a slope in {quoted(key)}")
        return lower(summed((summed(terms[key]), value) for key, value in constants.items()))

    def tangent(self, atom: Atom, u: list[Row], v: Vector, t: Fraction) -> tuple[list[Fraction], Fraction]:
        """u'Qu >= 2v'Qu - v'Qv - sum of shift_i (u_i - v_i)^2, once Q + diag(shift) is semidefinite.

        A shift is used only where u_i has a range, and the most that its term can be is charged.
        """
        Q, image, charges = [dict(row) for row in atom.matrix], [at(row, v) for row in atom.matrix], []
        for i, shift in enumerate(atom.shifts):
            ends = [_least(u[i], self.ranges, sign) for sign in (1, -1)] if shift else [None]
            if None not in ends:
                Q[i][i] = Q[i].get(i, ZERO) + shift
                charges.append(shift * max(abs(ends[0] - v[i]), abs(ends[1] + v[i])) ** 2)
        require(is_semidefinite(Q), "the matrix of a quadratic form is not semidefinite")
        return [counted(2 * t * entry) for entry in image], t * (dot(v, image) + total(charges))

    @functools.cached_property
    def ranges(self) -> dict[tuple[str, int], Fraction]:
        """By (name, sign), the least that sign*value can be. They come from the rows of known sign."""
        least, rows = {("1", 1): ONE, ("1", -1): -ONE}, []
        for block in self.blocks:
            for u, (i, sign) in itertools.product(block.groups.values(), block.atom.signs):
                rows.append({key: -sign * a for key, a in u[i].items()})
        for row in sorted(rows, key=len) * 2:  # row <= 0, so each term is at most minus the others' least
            ends = {key: _least({key: a}, least, 1) for key, a in row.items()}
            known = total(end for end in ends.values() if end is not None)
            unknown = [key for key, end in ends.items() if end is None]
            for key in (unknown or row) if len(unknown) <= 1 else ():
                side, end = (key, -1 if row[key] > 0 else 1), (known - (ends[key] or 0)) / abs(row[key])
                least[side] = end if key != "1" and counted(end) >= least.get(side, end) else least[side]
        return least

    def check_direction(self, direction: Any) -> None:
        """A step of k raises a value by at most k*d, so a moving atom must stand where less does no harm."""
        d, moving = self._by_variable(direction) | {"1": ZERO}, set()
        for block in self.blocks:
            for key, rows in block.groups.items():
                u = [at(row, d) for row in rows]
                factors = [a for row in rows for other, a in row.items() if other in moving]
                require(all(block.atom.monotone * a > 0 for a in factors), f"{quoted(key)} is not monotone")
                d[key] = upper(_at_group(key, "the direction", block.atom.recession or block.atom.value, u))
                moving.update([key] if factors or any(u) else [])
        require(all(self.objective.get(key, 0) >= 0 for key in moving), "the objective is not monotone")
        require(at(self.objective, d) < 0, "the objective does not improve along the direction")


def _least(row: Row, least: dict[tuple[str, int], Fraction], sign: int) -> Real:
    """The least that sign*row can be, or None if that is not known."""
    ends = [least.get((key, sign if a > 0 else -sign)) for key, a in row.items()]
    return None if None in ends else dot(map(abs, row.values()), ends)


KERNELS = {  # the formula of K(x, z), and the parameters
    "linear": ("x.z", ()),
    "polynomial": ("(coef0 + gamma*x.z)^degree", ("degree", "gamma", "coef0")),
    "gaussian": ("exp(-gamma * sum of (x_i - z_i)^2)", ("gamma",)),
    "laplacian": ("exp(-gamma * sum of |x_i - z_i|)", ("gamma",)),
    "precomputed": ("given: row n holds K(x_n, x_m) under the name m", ()),
}
LOSSES = {  # the formula of loss(y, f), and the parameters; those without any need y = 1 or -1
    "HardMargin": ("0 where y*f >= 1, else infinity", ()),
    "Hinge": ("max(0, 1 - y*f)", ()),
    "SquaredHinge": ("max(0, 1 - y*f)^2", ()),
    "Logistic": ("ln(1 + exp(-y*f))", ()),
    "Tube": ("max(0, |y - f| - epsilon)", ("epsilon",)),
    "Squared": ("max(0, |y - f| - epsilon)^2", ("epsilon",)),
    "Pinball": ("max(tau*(y - f), (tau - 1)*(y - f))", ("tau",)),
}


class Machine:
    """A kernel machine: the least |w|^2/2 + sum of C_n loss(y_n, f_n), where f_n = <w, phi(x_n)> + b."""

    kind = "minimise"

    def __init__(self, entry: Any) -> None:
        _, kernel, loss, b, X, y, C = fields(entry, "kind", "kernel", "loss", "b", "X", "y", "C")
        self.X, self.b = list(map(coefficients, listed(X))), None if b == "free" else number(b)
        self.y, self.C = numbers(y, len(X)), numbers(C, len(X))
        self.kernel, self.loss = choice(kernel, "name", KERNELS), choice(loss, "name", LOSSES)
        self.p: dict[str, Fraction] = {}  # the parameters of both
        for given, (_, keys) in ((kernel, KERNELS[self.kernel]), (loss, LOSSES[self.loss])):
            self.p.update(zip(keys, numbers(fields(given, "name", *keys)[1:]), strict=True))
        self.is_margin, self.epsilon = not LOSSES[self.loss][1], self.p.get("epsilon", ZERO)
        expect(min([*self.C, self.epsilon, self.p.get("gamma", 0)]) >= 0, "C, epsilon or gamma is negative")
        expect(0 <= self.p.get("tau", 0) <= 1 and self.p.get("degree", 1) in range(101), "bad tau or degree")
        expect(not self.is_margin or set(self.y) <= {1, -1}, "this loss needs labels of 1 or -1")
        expect(self.kernel == "linear" or len(X) <= MAX_KERNEL_ROWS, "it has too many rows for a kernel")
        self.K = functools.cache(self._kernel_value)
        self.is_mercer = self.kernel != "precomputed" and self.p.get("coef0", 0) >= 0  # by a theorem

    def describe(self, limit: int | None) -> Iterator[str]:
        def sample(n: int) -> str:
            x = some(self.X[n], lambda key: f"{quoted(key)} = {shown(self.X[n][key])}", limit)
            return f"  row {n}: y = {shown(self.y[n])}, C = {shown(self.C[n])}; {x}"

        yield "minimise |w|^2/2 + the sum of C*loss(y, <w, phi(x)> + b) over the rows with C > 0"
        yield "over w and b" if self.b is None else f"over w, with b = {shown(self.b)}"
        yield f"where loss(y, f) is {LOSSES[self.loss][0]}\n  <phi(x), phi(z)> is {KERNELS[self.kernel][0]}"
        yield from (f"  {key} = {shown(value)}" for key, value in self.p.items())
        yield "for these rows, in which an entry that is not listed is 0:"
        yield some(range(len(self.X)), sample, limit, "\n")

    def _kernel_value(self, n: int, m: int) -> Real:
        x, z = self.X[n], self.X[m]
        if self.kernel == "precomputed":
            return x.get(str(m), ZERO)
        if self.kernel == "polynomial":
            base = self.p["coef0"] + self.p["gamma"] * dot(x.values(), [z.get(key, ZERO) for key in x])
            spend(10, bits(base) * int(self.p["degree"]) // 4)
            return counted(base ** self.p["degree"])
        sizes = [counted(abs(x.get(key, ZERO) - z.get(key, ZERO))) for key in x | z]
        return exp(-self.p["gamma"] * (dot(sizes, sizes) if self.kernel == "gaussian" else total(sizes)))

    def expansion(self, c: Vector) -> tuple[list[Real], Real]:
        """The products <w, phi(x_n)> and |w|^2, for w = sum of c_n phi(x_n). Equal rows are joined first."""
        if self.kernel == "linear":
            terms = _gathered(defaultdict(list), c, self.X)
            return self._linear({key: summed(products) for key, products in terms.items()})
        rows = range(len(c))
        self.is_mercer = self.is_mercer or is_semidefinite([[self.K(n, m) for m in rows] for n in rows])
        require(self.is_mercer, "the kernel matrix is not semidefinite")
        joined, first = defaultdict[int, Fraction](Fraction), dict[Any, int]()
        for n, (weight, x) in enumerate(zip(c, self.X, strict=True)):
            joined[first.setdefault(tuple(sorted(x.items())), n)] += counted(weight)
        w = {m: weight for m, weight in joined.items() if counted(weight)}
        products = [dot(w.values(), [self.K(min(n, m), max(n, m)) for m in w]) for n in rows]
        return products, at(w, products)

    def _linear(self, w: Row) -> tuple[list[Real], Real]:
        return [summed((a, w.get(key, ZERO)) for key, a in x.items()) for x in self.X], at(w, w)

    def scores(self, point: Any) -> tuple[list[Real], Real]:
        has_w = self.kernel == "linear" and isinstance(point, dict) and "w" in point
        w, b = fields(point, "w" if has_w else "coefficients", "b")
        products, square = self._linear(coefficients(w)) if has_w else self.expansion(numbers(w, len(self.X)))
        require(self.b in (None, b := number(b)), "b is not at its fixed value")
        return [product + b for product in products], square

    def _slopes(self, y: Fraction) -> tuple[Fraction, Fraction]:
        """The weights in the slack of how far f is below y - epsilon, and above y + epsilon."""
        if self.is_margin:
            return (ONE, ZERO) if y > 0 else (ZERO, ONE)
        return (self.p["tau"], 1 - self.p["tau"]) if "tau" in self.p else (ONE, ONE)

    def _loss(self, y: Fraction, f: Real) -> Real:
        """From above."""
        if self.loss == "Logistic":
            return max(miss := upper(-y * f), ZERO) + log(1 + upper(exp(-abs(miss))))
        slack = dot(self._slopes(y), [max(ZERO, upper(miss) - self.epsilon) for miss in (-f + y, -y + f)])
        if self.loss == "HardMargin":
            return require(slack == 0, "a margin of the point is below 1")
        return slack**2 if "Squared" in self.loss else slack

    def _gain(self, y: Fraction, beta: Fraction, C: Fraction) -> Real:
        """The least of C*loss(y, f) + beta*f over all f."""
        slope, size = self._slopes(y)[beta < 0], abs(beta)
        is_unlimited = slope > 0 and C > 0 and self.loss in ("HardMargin", "SquaredHinge", "Squared")
        require(is_unlimited or size <= slope * C, "a multiplier is outside its box")
        if self.loss == "Logistic":
            return -(relative_entropy(size, C) + relative_entropy(C - size, C))
        return y * beta - self.epsilon * size - (size**2 / (4 * C) if size and "Squared" in self.loss else 0)

    def upper_bound(self, point: Any) -> Fraction:
        scores, square = self.scores(point)
        losses = [self._loss(y, f) if C else ZERO for y, f, C in zip(self.y, scores, self.C, strict=True)]
        return upper(dot([ONE / 2, *self.C], [square, *losses]))

    def lower_bound(self, multipliers: Any, is_ray: bool) -> Fraction:
        """The dual objective. Along a ray it grows in proportion, since the ray's w is 0."""
        beta = numbers(multipliers, len(self.X))
        require(self.b is not None or total(beta) == 0, "the multipliers do not add up to 0")
        gain, square = total(map(self._gain, self.y, beta, self.C)), self.expansion(beta)[1]
        require(not is_ray or (self.loss == "HardMargin" and square == 0), "the ray leaves a slope in w")
        return lower(gain) - upper(square) / 2 - (self.b or 0) * total(beta)


class Certificate:
    def __init__(self, data: bytes) -> None:
        _work.steps, content = 0, parse(data)
        choice(content, "format", [FORMAT])
        version = content.get("version")
        expect(type(version) is int and version == VERSION, f"this checker reads only version {VERSION}")
        *_, bounds, problem, self.point, self.multipliers, self.direction = fields(content, *KEYS)
        self.claim = choice(content, "claim", ["bounds", *VERDICTS])
        self.low, self.high = (None if end is None else number(end) for end in listed(bounds, 2))
        expect((bounds != [None, None]) == (self.claim == "bounds"), "the bounds do not fit the claim")
        expect(self.direction is None or self.claim == "unbounded", "a direction does not fit the claim")
        is_machine = choice(problem, "kind", ("minimise", "maximise", "kernel machine")) == "kernel machine"
        self.problem: Any = Machine(problem) if is_machine else Program(problem)
        self.is_small = len(json.dumps(problem)) <= SMALL_PROBLEM

    def proved_bounds(self) -> tuple[Real, Real]:
        """Around the optimum, with None for an end that has no evidence. Any other claim is checked here."""
        problem, is_ray = self.problem, self.claim == "infeasible"
        try:
            high = None if self.point is None else problem.upper_bound(self.point)
            low = None if self.multipliers is None else problem.lower_bound(self.multipliers, is_ray)
            require(not is_ray or (low or 0) > 0, "the multipliers show no contradiction")
            if self.claim == "unbounded":
                require(high is not None and isinstance(problem, Program), "it needs a point of a program")
                problem.check_direction(self.direction)
        except decimal.Overflow:
            raise NotProved("a value is past 1e4000") from None
        return (high and -high, low and -low) if problem.kind == "maximise" else (low, high)

    def check(self) -> str:
        """What was proved, in words."""
        (low, high), ends = self.proved_bounds(), []
        if self.low is not None:
            require(low is not None and self.low <= low, "the lower bound does not follow")
            ends.append(f"at least {_rounded(self.low, decimal.ROUND_FLOOR)}")
        if self.high is not None:
            require(high is not None and high <= self.high, "the upper bound does not follow")
            ends.append(f"at most {_rounded(self.high, decimal.ROUND_CEILING)}")
        if self.low is not None and self.low == self.high:
            exact = self.low if bits(self.low) < 200 else 'the fraction under "bounds"'
            ends = [f"exactly {exact} ({_rounded(self.low, decimal.ROUND_HALF_UP)} to 17 digits)"]
        return VERDICTS.get(self.claim, f"the optimum is {' and '.join(ends)}")


def _rounded(value: Fraction, rounding: str) -> str:
    return str(decimal.Context(17, rounding).divide(*map(Decimal, value.as_integer_ratio()))).lower()


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="a certificate, as dualgap.write_certificate writes it")
    parser.add_argument("--all", action="store_true", help="print every coefficient of a large problem too")


def run(args: argparse.Namespace) -> int:
    try:
        with open(args.file, "rb") as file:
            certificate = Certificate(file.read(MAX_BYTES + 1))
        try:
            status, outcome = 0, f"PROVED: {certificate.check()}"
        except NotProved as failure:
            status, outcome = 1, f"NOT PROVED: {failure}"
    except (Unreadable, OSError, MemoryError) as error:
        print(f"recheck: cannot check {args.file!r}: {str(error) or 'out of memory'}", file=sys.stderr)
        return 2
    limit = None if args.all or certificate.is_small else SUMMARY_ITEMS
    print(*certificate.problem.describe(limit), sep="\n")
    print("(A decimal coefficient stands for the float64 nearest to it.)")
    print("(This is a summary; --all prints every coefficient.)\n" if limit else "", outcome, sep="\n")
    return status


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    if hasattr(signal, "SIGPIPE"):  # as under `| head`
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    command = argparse.ArgumentParser(description=__doc__)
    configure(command)
    sys.exit(run(command.parse_args()))
