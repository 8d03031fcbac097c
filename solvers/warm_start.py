"""From the report on a similar problem to a point to start from. Nothing here is trusted."""

from dataclasses import dataclass

import numpy as np

from dualgap.core.candidate import Candidate
from dualgap.core.kernels import is_built_in
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.core.report import Report, Verdict
from dualgap.solvers.matching import Match, match_rows

FEW_CHANGES = 0.05  # of the support vectors; past it, computing every score anew is as quick
MOST_VALUES = 2**23  # of the kernel, held at once to update the scores


@dataclass(frozen=True, eq=False)
class Start(Candidate):
    products: Array | None = None  # Kβ, about as accurate as float32 gives it


def starting_point(problem: Problem, earlier: Report | None) -> Start | None:
    """An earlier answer, on the rows of positive weight. Multipliers that C holds down grow with it.

    A new row starts at 0. Each method clips and balances the start in its own way.
    """
    if earlier is None or earlier.beta is None:
        return None
    kept, old = problem.weights > 0, earlier.problem
    match, w = match_rows(problem, old), earlier.w if old.n_features == problem.n_features else None
    if w is None and (match.places < 0).all():
        return None
    beta, before = match.carried(earlier.beta) * kept, match.carried(old.costs)
    if not problem.loss.smooth and not problem.loss.hard:
        low, high = problem.loss.domain(problem.y, before)
        if (((beta == low) | (beta == high)) & (beta != 0)).any():
            shares = np.divide(beta, before, out=np.zeros(len(beta)), where=before > 0)
            beta = np.where(before == problem.costs, beta, shares * problem.costs)
    coefficients = None if earlier.coefficients is None else match.carried(earlier.coefficients)[kept]
    products = _updated_products(problem, beta, earlier, match)
    return Start(
        beta[kept], w, coefficients, earlier.b, products=None if products is None else products[kept]
    )


@np.errstate(all="ignore")
def _updated_products(problem: Problem, beta: Array, earlier: Report, match: Match) -> Array | None:
    """Kβ from the earlier scores, if few rows' terms differ. It spares a pass over the support vectors."""
    old, kernel, terms, scores = (
        earlier.problem,
        problem.kernel,
        earlier.coefficients,
        earlier._rough_scores(),
    )
    is_alike = is_built_in(kernel) and kernel == old.kernel and old.n_features == problem.n_features
    if terms is None or scores is None or not (is_alike and match.by_content):
        return None
    is_new, change = match.places < 0, -terms
    change[match.places[~is_new]] += beta[~is_new]
    changed, support = np.flatnonzero(change), np.flatnonzero(beta)
    count = len(changed) + np.count_nonzero(is_new)
    if earlier.verdict != Verdict.OPTIMAL or count >= min(
        FEW_CHANGES * len(support), MOST_VALUES / len(beta)
    ):
        return None
    products = match.carried(scores - earlier.b)
    if len(changed):
        products += change[changed] @ kernel(old.X[changed], problem.X)
    if is_new.any():
        products[is_new] = problem.gram(is_new, support) @ beta[support]
    return products
