"""Claims about losses, kernels and the models of lectures 5 and 6."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np
from scipy.linalg import orth
from scipy.special import expit

from dualgap.api.other_models import pla
from dualgap.api.solving import solve
from dualgap.claims.cases import Case, certified, on_a_line, optimum_of
from dualgap.claims.claim import Claim
from dualgap.claims.duality import CLEARLY, solved
from dualgap.claims.outcomes import TOL, Inapplicable, Undecided, at_most, require, score_error
from dualgap.claims.samples import unit, violation
from dualgap.core.kernels import Gaussian, Linear, Polynomial
from dualgap.core.losses import Hinge, Logistic
from dualgap.core.numbers import Array, fractions, squared_norms
from dualgap.formulations.space import space_of
from dualgap.solvers.sigmoid import fit_sigmoid


def upper_bounds(case: Case, base: float = 2) -> None:
    margins = np.concatenate([np.arange(-12, 13) / 4, case.random().normal(size=50) * 5])
    if case.labelled is not None:
        margins = np.concatenate([margins, case.labelled.y * case.optimum().scores])
    ones, wrong = np.ones(len(margins), dtype=int), (margins <= 0).astype(int)
    hinge = Hinge().value(ones, fractions(margins))  # exactly: in float64, 1 − yf is 1 for a tiny yf too
    require(wrong <= hinge, "the hinge is below the 0/1 error")
    require((hinge == wrong) == ((margins >= 1) | (margins == 0)), "the hinge is tight elsewhere")
    entropy = Logistic().value(ones, margins) / math.log(base)
    at_most(wrong - entropy, 1e-15, "the cross-entropy is below the 0/1 error")


def representer(case: Case, regulariser: Callable[[Any], Any] = lambda w: cp.sum_squares(w) / 2) -> None:
    """The zₙ are turned into a space with two more dimensions, so that there is an outside to their span."""
    random, problem = case.random(), case.labelled or case.regression
    Z = space_of(problem).Z
    Z = Z / (np.abs(Z).max() or 1) @ orth(random.normal(size=(Z.shape[1] + 2, Z.shape[1]))).T
    span, y = orth(Z.T), problem.y / (np.abs(problem.y).max() or 1)

    def outside(v: Array) -> Array:
        return v - span @ (span.T @ v)

    w = cp.Variable(Z.shape[1])
    errors = cp.abs(y - Z @ w) if case.labelled is None else cp.pos(1 - (y[:, None] * Z) @ w)
    objective = regulariser(w) + 10 * cp.sum(errors)
    solved(cp.Problem(cp.Minimize(objective)), "the model in w")
    best = w.value
    for point in (best, *random.normal(size=(3, len(best)))):
        w.value = point
        whole = objective.value
        w.value = point - outside(point)
        at_most(objective.value - whole, TOL * (1 + whole), "dropping the part outside the span costs")
    at_most(np.abs(outside(best)), CLEARLY * (1 + np.abs(best).max()), "w* leaves the span", math.inf)
    if case.labelled is not None:
        descent = np.zeros(len(best))
        for n in random.integers(len(y), size=100):
            descent += expit(-y[n] * Z[n] @ descent) * y[n] * Z[n] / 10
        for name, walked in (("SGD", descent), ("PLA", solve(pla(Z, y, max_updates=100)).w)):
            at_most(np.abs(outside(np.asarray(walked))), TOL, f"{name}'s w leaves the span")


def sparsity(case: Case, factor: int = 2) -> None:
    for best in case.machines():
        failure = f"β of {best.problem.model.name} is not 0 at a sample that is clear of the edge"
        clearance, size = -violation(best), np.abs(best.beta)
        inside = clearance > TOL * unit(best)
        # |βₙ|·clearance is a part of the gap, so a certified β may keep that much where the optimum has 0.
        error = 2 * abs(best.report.gap or 0) / clearance[inside].min(initial=np.inf)
        at_most(size[inside], 1e-10 * size.max(), failure, error)
    # Each sum of squares below is at most the gap.
    best = case.optimum("kernel-ridge")
    problem, C = best.problem, best.problem.costs
    expected = problem.weights * (problem.y - best.scores) / problem.lam
    rounding = float(np.sum(C * (1e-14 * problem.y) ** 2))
    at_most(
        (best.beta - expected) ** 2 / (4 * C), 1e-8 * best.value, "β is not the residual over λ", rounding
    )
    for name in case.models("kernel-logistic"):
        best = case.optimum(name)
        y = best.problem.y
        expected = problem.weights * y * expit(-y * best.scores) / (factor * problem.lam)
        at_most(
            2 * (best.beta - expected) ** 2 / C, 1e-8 * best.value, "kernel logistic's β has another size"
        )
        require(best.beta[expected**2 / C > 1e-8 * best.value] != 0, "kernel logistic's β has a 0")


def two_ridges(case: Case, per_sample: bool = False) -> None:
    problem = case.problem("ridge")
    if not problem.is_linear:
        raise Inapplicable("it is about the linear kernel")
    N = problem.n_samples
    problem = problem.with_rows(np.arange(N) >= N // 4)  # a quarter is held out, to be predicted too
    in_w = optimum_of(certified(problem.with_parameters(C=problem.exact.C / (N if per_sample else 1))))
    # xᵀx′ as a polynomial of degree 1, so that this solve sees only K.
    in_beta = optimum_of(certified(replace(problem, kernel=Polynomial(1, 1, 0))))
    allowed, error = TOL * np.abs(problem.y).max(), score_error(in_w.report, in_beta.report)
    at_most(np.abs(in_w.scores - in_beta.scores), allowed, "the two predict otherwise", error)


def platt(case: Case, boundary: Callable[[float, float], float] = lambda A, B: -B / A) -> None:
    best = case.optimum()
    y, weights, scores = best.problem.y, best.problem.weights, best.scores
    up, down = (np.average(scores[y == label], weights=weights[y == label]) for label in (1, -1))
    if not up - down > TOL:
        raise Inapplicable("the SVM is of no use: on average it scores the positives no higher")
    for smoothed in (False, True):
        fit = fit_sigmoid(scores, y, weights, smoothed=smoothed)
        if not fit.certified():
            raise Undecided("A and B were not certified")
        require(fit.A > 0, f"A is {fit.A:.3g}")
        even = expit(fit.A * boundary(fit.A, fit.B) + fit.B)
        at_most(abs(even - 0.5), TOL, "the probability at the boundary is not ½")


def _valid_kernels(X: Array) -> dict[str, Array]:
    polynomial, gaussian = Polynomial(3, 1, 1)(X, X), Gaussian(2)(X, X)
    kernels = {"linear": Linear()(X, X), "polynomial": polynomial, "Gaussian": gaussian}
    return kernels | {"sum": polynomial + gaussian, "product": polynomial * gaussian}


def mercer(case: Case, kernels: Callable[[Array], dict[str, Array]] = _valid_kernels) -> None:
    X = case.regression.X
    X = 2 * X / (np.sqrt(squared_norms(X).max()) or 1)
    for name, K in {"given": case.regression.gram(), **kernels(X)}.items():
        values = np.linalg.eigvalsh(K)
        at_most(-values[0], 1e-11 * np.abs(values).max(), f"the {name} kernel has an eigenvalue below 0")


CLAIMS = (
    Claim(
        12,
        "loss-bounds",
        "The 0/1 error is at most the hinge, and at most the cross-entropy in base 2. The hinge equals it "
        "only where yf ≥ 1 or yf = 0.",
        ("a score of 0 counts as an error",),
        "The cross-entropy in base e is an upper bound too.",
        upper_bounds,
        {"base": math.e},
    ),
    Claim(
        13,
        "representer-theorem",
        "The part of w outside the span of the zₙ only costs, so the optimum has none. The w of PLA and of "
        "SGD lie in that span too.",
        (
            "the regulariser is wᵀw, with λ > 0",
            "the error sees w only through the scores",
            "PLA and SGD start at 0",
        ),
        "The same, with the regulariser ‖w‖₁.",
        representer,
        {"regulariser": cp.norm1},
        lambda: on_a_line([-1, 1], "-+"),
    ),
    Claim(
        14,
        "sparse-and-dense",
        "βₙ is 0 strictly outside the margin and strictly inside the tube. Kernel ridge's βₙ is the residual "
        "over λ, and kernel logistic's is yₙθ(−yₙfₙ)/(2λ), so they are dense.",
        ("β is the dual's; where K is singular, other coefficients give the same w",),
        "Kernel logistic's βₙ is yₙθ(−yₙfₙ)/λ.",
        sparsity,
        {"factor": 1},
    ),
    Claim(
        15,
        "linear-and-kernel-ridge",
        "Ridge regression in w and kernel ridge regression in β predict alike, on new rows too.",
        ("the kernel is linear", "both have the same λ, and no b"),
        "The same, with Nλ in the linear one's formula.",
        two_ridges,
        {"per_sample": True},
    ),
    Claim(
        18,
        "platt-scaling",
        "Platt's A is positive, and B moves the boundary to the score −B/A.",
        ("the SVM is of some use: on average it scores the positives higher than the negatives",),
        "The boundary stays the SVM's, at the score 0.",
        platt,
        {"boundary": lambda A, B: 0.0},
        lambda: on_a_line([-2, -1, 0, 1, 2, 3, 4], "--+-+++"),
    ),
    Claim(
        19,
        "mercer",
        "A valid kernel has a positive semidefinite Gram matrix: the linear, polynomial and Gaussian "
        "kernels, their sums and their products.",
        ("γ > 0, and coef0 ≥ 0",),
        "So has the sigmoid kernel, tanh(xᵀx′).",
        mercer,
        {"kernels": lambda X: {"sigmoid": np.tanh(X @ X.T)}},
        lambda: on_a_line([1, 2], "-+"),
    ),
)
