"""A second, naive statement of both objectives, in fractions. It shares no code with the verifier.

exp and log are taken at 700 bits, so every value is exact or good to far more digits than any verdict needs.
"""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb, ctx, fmpq

from dualgap.core.candidate import Candidate
from dualgap.core.numbers import dense
from dualgap.core.problem import Problem

Vector = Sequence[Fraction]


def exact(values: Any) -> list[Fraction]:
    return [Fraction(value) for value in np.asarray(values).tolist()]


def dot(left: Vector, right: Vector) -> Fraction:
    return sum((a * b for a, b in zip(left, right, strict=True) if a and b), Fraction(0))


def _first(*choices: Any) -> Any:
    return next(choice for choice in choices if choice is not None)


def _apply(function: Callable[[Any], Any], value: Fraction) -> Fraction:
    with ctx.workprec(700):
        mantissa, exponent = map(int, function(arb(fmpq(value.numerator, value.denominator))).mid().man_exp())
    return mantissa * Fraction(2) ** exponent if exponent > -3000 else Fraction(0)


class Oracle:
    """P and D of one problem. `X`, `y` and `K`, if given, are the numbers before dualgap read them."""

    def __init__(self, problem: Problem, X: Any = None, y: Any = None, K: Any = None) -> None:
        given = problem.exact
        X = _first(X, given.X, dense(problem.X))
        self.model, self.epsilon = problem.model.name, given.epsilon
        self.tau = given.settings.get("tau", Fraction(0))
        self.X = [exact(row) for row in X]
        self.y = exact(_first(y, given.y, problem.y))
        self.C = [given.C * s for s in exact(_first(given.weights, problem.weights))]
        self.free_b = self.model in ("hard-svm", "soft-svm", "svr", "quantile", "squared-hinge", "logistic")
        kernel: Any = problem.kernel
        if K is not None:
            self.K = [exact(row) for row in K]
        elif kernel.name == "precomputed":
            self.K = [exact(row) for row in _first(kernel.exact, kernel.matrix)]
        else:
            self.K = [[self._kernel(kernel, a, b) for b in self.X] for a in self.X]

    @staticmethod
    def _kernel(kernel: Any, a: Vector, b: Vector) -> Fraction:
        if kernel.name == "linear":
            return dot(a, b)
        if kernel.name == "polynomial":
            return (Fraction(kernel.coef0) + Fraction(kernel.gamma) * dot(a, b)) ** kernel.degree
        differences = [x - other for x, other in zip(a, b, strict=True)]
        distances = {"gaussian": dot(differences, differences), "laplacian": sum(map(abs, differences))}
        return _apply(arb.exp, -Fraction(kernel.gamma) * distances[kernel.name])

    def scores(self, point: Candidate) -> tuple[list[Fraction], Fraction]:
        """Each fₙ, and ‖w‖²."""
        b = Fraction(point.b) if self.free_b else -1 if self.model == "one-class" else 0
        if point.w is not None:
            w = exact(point.w)
            return [dot(x, w) + b for x in self.X], dot(w, w)
        weights = exact(point.beta if point.coefficients is None else point.coefficients)
        products = [dot(row, weights) for row in self.K]
        return [g + b for g in products], dot(weights, products)

    def primal(self, point: Candidate) -> tuple[Fraction, Fraction]:
        """The objective, and for the hard margin the worst violation."""
        f, norm = self.scores(point)
        rows = [(y, score, C) for y, score, C in zip(self.y, f, self.C, strict=True) if C]
        if self.model == "hard-svm":
            return norm / 2, max(0, *(1 - y * score for y, score, _ in rows))
        return norm / 2 + sum(C * self._loss(y, score) for y, score, C in rows), Fraction(0)

    def _loss(self, y: Fraction, f: Fraction) -> Fraction:
        if self.model in ("soft-svm", "one-class"):
            return max(Fraction(0), 1 - y * f)
        if self.model == "squared-hinge":
            return max(Fraction(0), 1 - y * f) ** 2
        if self.model == "svr":
            return max(Fraction(0), abs(y - f) - self.epsilon)
        if self.model == "quantile":
            return max(self.tau * (y - f), (self.tau - 1) * (y - f))
        if "logistic" in self.model:
            return max(Fraction(0), -y * f) + _apply(lambda t: t.exp().log1p(), -abs(f))
        return (y - f) ** 2

    def box(self, n: int) -> tuple[Any, Any]:
        y, C = self.y[n], self.C[n]
        if not C:
            return Fraction(0), Fraction(0)
        if self.model in ("ridge", "kernel-ridge", "lssvm"):
            return -np.inf, np.inf
        if self.model == "svr":
            return -C, C
        if self.model == "quantile":
            return C * (self.tau - 1), C * self.tau
        top = np.inf if self.model in ("hard-svm", "squared-hinge") else C
        return (Fraction(0), top) if y > 0 else (-top, Fraction(0))

    def infeasibility(self, beta: Vector) -> Fraction:
        """The worst violation of a dual constraint, over the largest multiplier."""
        misses = [abs(value - clipped) for value, clipped in zip(beta, self._clipped(beta), strict=True)]
        return max(*misses, abs(sum(beta)) * self.free_b) / (max(map(abs, beta)) or Fraction(1))

    def _clipped(self, beta: Vector) -> list[Fraction]:
        return [min(max(value, self.box(n)[0]), self.box(n)[1]) for n, value in enumerate(beta)]

    def dual(self, beta: Vector) -> Fraction:
        """D at β, made exactly feasible by clipping it and shrinking its heavier side."""
        beta = self._clipped(beta)
        plus, minus = sum(v for v in beta if v > 0), -sum(v for v in beta if v < 0)
        if self.free_b and plus != minus:
            beta = [v and v * min(plus, minus) / (plus if v > 0 else minus) for v in beta]
        gains = sum(self._gain(y, v, C) for y, v, C in zip(self.y, beta, self.C, strict=True) if v)
        return gains - dot(beta, [dot(row, beta) for row in self.K]) / 2

    def _gain(self, y: Fraction, beta: Fraction, C: Fraction) -> Fraction:
        if "logistic" in self.model:
            shares = (y * beta / C, 1 - y * beta / C)
            return -C * sum(p * _apply(arb.log, p) for p in shares if p)
        if self.model in ("hard-svm", "soft-svm", "svr", "quantile"):
            return y * beta - self.epsilon * abs(beta)
        return 2 * beta if self.model == "one-class" else y * beta - beta**2 / (4 * C)

    def is_unbounded(self) -> bool:
        return False

    def is_ray(self, alpha: Vector) -> bool:
        beta = [a * y for a, y in zip(alpha, self.y, strict=True)]
        cancels = sum(beta) == 0 and not any(dot(row, beta) for row in self.K)
        return cancels and min(alpha) >= 0 < max(alpha)


class NuOracle(Oracle):
    """P and D of a ν form. The best ρ or ε is found by trying every kink."""

    def __init__(self, problem: Problem, X: Any = None, y: Any = None, K: Any = None) -> None:
        super().__init__(problem, X, y, K)
        self.mass = problem.exact.settings["nu"] * sum(self.C)
        self.free_b = self.model != "nu-one-class"

    def primal(self, point: Candidate) -> tuple[Fraction, Fraction]:
        f, norm = self.scores(point)
        if self.model == "nu-svr":
            misses = [abs(y - score) for y, score in zip(self.y, f, strict=True)]
            widths = [Fraction(0), *misses]
        else:
            misses = [-y * score for y, score in zip(self.y, f, strict=True)]
            widths = misses if self.free_b else [Fraction(point.b)]  # −ρ
        paid = (self.mass * t + dot(self.C, [max(miss - t, Fraction(0)) for miss in misses]) for t in widths)
        return norm / 2 + min(paid), Fraction(0)

    def box(self, n: int) -> tuple[Any, Any]:
        y, C = self.y[n], self.C[n]
        return (-C, C) if self.model == "nu-svr" else (Fraction(0), C) if y > 0 else (-C, Fraction(0))

    def infeasibility(self, beta: Vector) -> Fraction:
        excess = sum(map(abs, beta)) - self.mass
        miss = max(excess, Fraction(0)) if self.model == "nu-svr" else abs(excess)
        return max(super().infeasibility(beta), miss / (max(map(abs, beta)) or Fraction(1, 10**300)))

    def dual(self, beta: Vector) -> Fraction:
        """D at β, made exactly feasible by clipping it, and scaling each side towards 0 or its bounds."""
        beta = self._clipped(beta)
        sums = {sign: sum(sign * v for v in beta if sign * v > 0) for sign in (1, -1)[: 1 + self.free_b]}
        wanted = self.mass / len(sums)
        if self.model == "nu-svr":
            wanted = min(wanted, *sums.values())
        for sign, total in sums.items():
            if total > wanted:
                beta = [v * wanted / total if sign * v > 0 else v for v in beta]
            elif total < wanted:
                ends = [sign * C if y == sign else v for y, C, v in zip(self.y, self.C, beta, strict=True)]
                share = (wanted - total) / (sign * (sum(ends) - sum(beta)))
                beta = [v + share * (end - v) for v, end in zip(beta, ends, strict=True)]
        gains = dot(self.y, beta) if self.model == "nu-svr" else 0
        return gains - dot(beta, [dot(row, beta) for row in self.K]) / 2

    def is_unbounded(self) -> bool:
        """Whether one class cannot hold its half of Σα."""
        held = (sum(C for y, C in zip(self.y, self.C, strict=True) if y == sign) for sign in (1, -1))
        return self.model == "nu-svm" and 2 * min(held) < self.mass


def oracle_of(problem: Problem, X: Any = None, y: Any = None, K: Any = None) -> Oracle:
    return (NuOracle if problem.model.name.startswith("nu-") else Oracle)(problem, X, y, K)
