"""Exact pivoting on the dual of a ν form, whose multipliers of each sign have a sum of their own."""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from dualgap.core.candidate import Candidate
from dualgap.core.nu import c_form, multiplier_sum
from dualgap.core.numbers import Array, fractions
from dualgap.core.problem import Problem
from dualgap.solvers import exact
from dualgap.solvers.budget import Budget
from dualgap.solvers.qp import DualQP
from dualgap.verifier.nu.bounds import with_sum
from dualgap.verifier.rounding.arithmetic import RATIONAL


@dataclass(frozen=True, eq=False)
class _NuQP(DualQP):
    """Each βₙ keeps one sign, and those of each sign share ‖β‖₁ = `mass` equally."""

    mass: Fraction

    @property
    def groups(self) -> Array:
        return (self.lower < 0).astype(int)

    def feasible(self, beta: Array) -> Array:
        beta, signs = np.minimum(np.maximum(beta, self.lower), self.upper), 1 - 2 * self.groups
        for sign in (present := set(signs.tolist())):
            rows = signs == sign
            caps = (self.upper - self.lower)[rows]
            beta[rows] = sign * with_sum(RATIONAL, sign * beta[rows], caps, self.mass / len(present))
        return beta


def pivot(problem: Problem, start: Array | None, budget: Budget) -> Candidate | None:
    """The optimum in fractions; None past the limits of `exact.pivot`. ν must be feasible."""
    N, base = problem.n_samples, c_form(problem)
    beta = np.zeros(N) if start is None else start
    if problem.model.has_tube:  # each row twice: for α^∧, and for −α^∨
        base, beta = base.subset(np.tile(np.arange(N), 2)), np.append(beta.clip(min=0), beta.clip(max=0))
    qp = DualQP.in_fractions(base)
    if problem.model.has_tube:
        is_up, zero = np.arange(2 * N) < N, fractions(np.zeros(2 * N))
        qp = replace(qp, lower=np.where(is_up, zero, qp.lower), upper=np.where(is_up, qp.upper, zero))
    else:
        qp = replace(qp, target=0 * qp.target)
    found = exact.pivot(base, beta, budget, _NuQP(**vars(qp), mass=multiplier_sum(problem)))
    if not isinstance(found, Candidate) or found.beta is None:
        return None
    return Candidate(found.beta.reshape(-1, N).sum(axis=0))
