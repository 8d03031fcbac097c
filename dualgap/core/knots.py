"""Points of a path that nobody has checked yet. Most rows only follow a bound, and take no room."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dualgap.core.numbers import Array
from dualgap.core.problem import Problem

AT_BOUND = 2.0**-50  # a β this near its bound, relatively, is that bound in another rounding


def bounds_at(problem: Problem, C: Any, signs: Array, rows: Any = slice(None)) -> Array:
    """The upper end of β's box where the sign is positive, the lower where it is negative, and else 0."""
    low, high = problem.loss.domain(problem.y[rows], C * problem.weights[rows])
    return np.where(signs > 0, high, np.where(signs < 0, low, 0.0))


def is_held(problem: Problem, C: Array, beta: Array, rows: Any = slice(None)) -> Array:
    """Whether each β is 0 or at a bound. It has one row for each C."""
    ends = bounds_at(problem, C[:, None], beta, rows)
    return np.abs(beta - ends) <= AT_BOUND * np.abs(ends)


@dataclass(frozen=True, eq=False)
class Knots:
    """For each C in rising order, `beta` on the `rows` that move. Any other row is `bounds_at` its sign."""

    C: Array
    signs: Array  # 0 on the rows that move
    rows: Array
    beta: Array

    @classmethod
    def of(cls, problem: Problem, C: Array, beta: Array) -> Self:
        """From the β of all rows."""
        signs = np.sign(np.nan_to_num(beta)).astype(np.int8)
        stays = (is_held(problem, C, beta) & (signs == signs[0])).all(axis=0)
        return cls(C, signs[0] * stays, np.flatnonzero(~stays), beta[:, ~stays])

    def whole(self, problem: Problem) -> Array:
        """The β of all rows."""
        beta = bounds_at(problem, self.C[:, None], self.signs)
        beta[:, self.rows] = self.beta
        return beta

    def part(self, first: int, last: int) -> Self:
        """From one knot to another."""
        return replace(self, C=self.C[first : last + 1], beta=self.beta[first : last + 1])

    def padded(self, kept: Array) -> Self:
        """These knots for the rows where the mask `kept` holds, with zeros for the other rows."""
        signs = np.zeros(len(kept), dtype=np.int8)
        signs[kept] = self.signs
        return replace(self, signs=signs, rows=np.flatnonzero(kept)[self.rows])
