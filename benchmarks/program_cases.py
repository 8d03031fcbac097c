"""Programs with a known optimum, for the benchmark and the tests."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

Map = Callable[[Any], Any]

# Convex maps of a vector: of an affine one, and those that also take a convex one that is not negative.
POLYHEDRAL: list[Map] = [cp.abs, cp.pos, cp.norm1, cp.norm_inf, lambda u: -cp.min(u) + cp.max(u)]
POLYHEDRAL_OUTER: list[Map] = [
    cp.max,
    cp.cummax,
    lambda u: cp.maximum(u, 1),
    lambda u: cp.sum_largest(u, 1.5),
    lambda u: cp.dotsort(u, [2, 0.5]),
    lambda u: cp.cumsum(u) / 2,
]
SQUARES: list[Map] = [cp.square, cp.sum_squares, cp.huber]
CURVED: list[Map] = [
    lambda u: cp.pnorm(u, 2.5),
    lambda u: cp.inv_pos(u + 9),
    lambda u: 4 - cp.sqrt(u + 9) / 2,
    lambda u: 5 - cp.log(u + 9),
    lambda u: 1 - cp.entr(u / 9 + 1),
    lambda u: cp.kl_div(u + 9, u[::-1] + 8),
    lambda u: 40 - cp.geo_mean(u + 9),
    lambda u: cp.quad_over_lin(u, u[0] + 9),
    lambda u: cp.quad_form(u, np.eye(u.size) + 1),
    lambda u: cp.normNuc(cp.vstack([u, u[::-1] + 1])),
    lambda u: cp.pos(cp.lambda_max(cp.diag(u) + 1)),
]
CURVED_OUTER: list[Map] = [
    *SQUARES,
    cp.norm,
    cp.logistic,
    cp.log_sum_exp,
    lambda u: cp.exp(u / 64),
    lambda u: cp.power(u / 8, 1.5),
]


def nested_program(seed: int, polyhedral: bool) -> tuple[cp.Problem, float]:
    """g(d) + g(−d), for a random convex g and d = x − x₀, is least at d = 0; so is each term added to it.

    The data is dyadic, so that cvxpy's own value there is exact for an LP or a QP.
    """
    rng = np.random.default_rng(seed)
    n = int(rng.integers(2, 5))
    x, centre = cp.Variable(n), rng.integers(-8, 9, n) / 4
    x.value, d = centre, x - centre

    def pick(maps: list[Map]) -> Map:
        return maps[rng.integers(len(maps))]

    def convex(depth: int) -> Map:
        if depth == 0:
            A, b = rng.integers(-4, 5, (3, n)) / 4, rng.integers(-8, 9, 3) / 4
            atom = pick(POLYHEDRAL if polyhedral else POLYHEDRAL + CURVED)
            return lambda u: cp.pos(atom(A @ u + b))
        atom = pick(POLYHEDRAL_OUTER if polyhedral else POLYHEDRAL_OUTER + CURVED_OUTER)
        first, second = convex(depth - 1), convex(int(rng.integers(depth)))
        return lambda u: cp.pos(atom(cp.hstack([cp.vec(part(u), order="C") for part in (first, second)])))

    g, h, top = convex(int(rng.integers(3))), convex(int(rng.integers(2))), pick([cp.sum, *SQUARES])
    rows, prices = rng.integers(-2, 3, (2, n)) @ d, rng.integers(1, 5, 2)
    objective = cp.sum(top(g(d)) + top(g(-d))) + prices @ rows + 1
    constraints = [rows[0] >= 0, rows[1] == 0, h(d) <= np.ceil(h(d).value) + 1]
    truth, x.value = float(objective.value), None
    if seed % 2:
        return cp.Problem(cp.Maximize(-objective), constraints), -truth
    return cp.Problem(cp.Minimize(objective), constraints), truth


def public_program(path: Path) -> cp.Problem:
    """Minimise ½xᵀPx + qᵀx + r subject to l ≤ Ax ≤ u, from an .npz that holds P and A as triples."""
    data = np.load(path)
    low, high, x = data["l"], data["u"], cp.Variable(len(data["q"]), name="x")
    A, P = (
        sparse.csr_array((data[f"{name}_val"], (data[f"{name}_row"], data[f"{name}_col"])), (rows, x.size))
        for name, rows in (("A", len(low)), ("P", x.size))
    )
    objective = data["q"] @ x + float(data["r"]) + (cp.quad_form(x, cp.psd_wrap(P)) / 2 if P.nnz else 0)
    equal = low == high
    above, below = ~equal & np.isfinite(low), ~equal & np.isfinite(high)
    constraints = [A[equal] @ x == low[equal]] if equal.any() else []
    constraints += [A[above] @ x >= low[above]] if above.any() else []
    constraints += [A[below] @ x <= high[below]] if below.any() else []
    return cp.Problem(cp.Minimize(objective), constraints)
