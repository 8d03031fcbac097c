"""Claims about what the multipliers say of each sample, and how the optimum moves with C."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from operator import eq, le
from typing import Any

import numpy as np

from dualgap.api.paths.result import Path
from dualgap.claims.cases import (
    SOLVE_SECONDS,
    Case,
    Optimum,
    certified,
    certified_path,
    on_a_line,
    optimum_of,
)
from dualgap.claims.claim import Claim
from dualgap.claims.outcomes import TOL, Inapplicable, Undecided, at_most, require, score_error, w_error
from dualgap.core.numbers import Array, Number
from dualgap.core.report import ROLES
from dualgap.solvers.budget import Budget


def unit(best: Optimum) -> float:
    """The size of a score: 1 for labels."""
    return float(np.ptp(best.problem.y)) / 2 or 1.0


def violation(best: Optimum) -> Array:
    """Positive inside the margin or outside the tube, and 0 on its edge."""
    y, f = best.problem.y, best.scores
    return np.abs(y - f) - best.problem.epsilon if best.problem.model.has_tube else 1 - y * f


def _clearly_free(best: Optimum) -> Array:
    """A multiplier within rounding of a bound may belong on it."""
    size = np.abs(best.beta)
    return (best.roles == "free") & (size > TOL * size.max()) & (size < (1 - TOL) * best.problem.costs)


def _errors(y: Array, scores: Array) -> Array:
    return y * scores <= 1e-9  # a score of 0 is an error, also where rounding has moved it


def roles(case: Case, on_the_edge: tuple[str, ...] = ROLES) -> None:
    for best in case.machines():
        over, name = violation(best), best.problem.model.name
        allowed, error = TOL * unit(best), score_error(best.report)
        at_most(over[best.roles == "non_sv"], allowed, f"a non-SV of {name} violates", error)
        at_most(np.abs(over[_clearly_free(best)]), allowed, f"a free SV of {name} is off the edge", error)
        at_most(
            -over[best.roles == "bounded"], allowed, f"a bounded SV of {name} is clear of the edge", error
        )
        for role in set(best.roles[np.abs(over) < 1e-12]):
            require(role in on_the_edge, f"a sample on the edge is {role}")


def intercept(case: Case, chosen: Callable[[Optimum], Array] = _clearly_free) -> None:
    for name in case.models("soft-svm", "svr"):
        for times in (1, Fraction(1, 100)):  # at a small C there is often no free support vector
            best = case.optimum(name, times)
            problem, (low, high) = best.problem, best.b_range
            beta = np.where(best.roles == "non_sv", 0, best.beta)  # rounding leaves a sign on some zeros
            y, plain = problem.y, best.scores - best.b
            allowed, error = TOL * unit(best), score_error(best.report) + 1e-14 * abs(best.b)
            each = y - plain - np.sign(beta) * problem.epsilon
            at_most(np.abs(each[chosen(best)] - best.b), allowed, f"two SVs of {name} differ in b", error)
            # Each multiplier that could still rise puts a floor under b, and each that could fall a cap.
            least, most = problem.loss.domain(y, problem.costs)
            rises, falls = (free > TOL * np.abs(beta).max() for free in (most - beta, beta - least))
            floor = (y - plain - np.where(beta < 0, -1, 1) * problem.epsilon)[rises].max(initial=-np.inf)
            cap = (y - plain + np.where(beta > 0, -1, 1) * problem.epsilon)[falls].min(initial=np.inf)
            if not (best.roles == "free").any() and beta.any():
                at_most(np.abs([floor - low, cap - high]), allowed, f"KKT gives {name} another range", error)
            for end in (low, high):
                paid = problem.costs @ (problem.loss.value(y, plain + end) - best.slack)
                rounding = 1e-14 * problem.costs.sum() * (abs(best.b) + unit(best))
                at_most(paid, TOL * best.value, f"an end of {name}'s range is not optimal", rounding)


def _distance(one: Optimum, other: Optimum) -> float:
    """‖w − w′‖ of two optima on the same rows."""
    if one.report.w is not None and other.report.w is not None:
        return float(np.linalg.norm(one.report.w - other.report.w))
    # (w − w′)ᵀ(w − w′) from the scores, which keep digits that K·β would lose; b drops out as Σβ = 0.
    return float(np.sqrt(abs((one.beta - other.beta) @ (one.scores - one.b - other.scores + other.b))))


def same_w(one: Optimum, other: Optimum, failure: str) -> None:
    size = np.sqrt(2 * max(one.value, other.value))
    at_most(_distance(one, other), 10 * TOL * size, failure, 2 * w_error(one.report, other.report))


def hard_margin(case: Case, times: Number = 1) -> None:
    problem = case.problem()
    report = certified(case.problem("hard-svm"))
    if report.ray is not None:
        # t·ray has the dual value t·Σray, so the soft optimum grows at least in proportion to C.
        ray = np.array(report.ray, dtype=float)
        for growth in (1, 10):
            best = case.optimum("soft-svm", growth)
            ray_value = np.min(best.problem.costs / ray) * ray.sum()
            at_most(ray_value - best.value, TOL * ray_value, "the dual does not grow along its ray")
        return
    hard = optimum_of(report)
    for factor in (times, 3 * times):
        C = float(np.max(np.abs(hard.beta) / problem.weights)) * (1 + 1e-12) * factor
        soft = optimum_of(certified(problem.with_parameters(C=C)))
        at_most(abs(soft.value - hard.value), TOL * hard.value, "the soft optimum is not the hard one")
        same_w(soft, hard, "the soft w is not the hard one")


def _errors_along(path: Path) -> tuple[Array, Array]:
    """At each knot, bounds on the gap and on ‖w − w*‖."""
    gap = (path.relative_gap or 0) * path._curves["objective"]
    return gap, np.sqrt(2 * gap)


def _total_slack(path: Path) -> tuple[Array, Array, Array]:
    """At each knot its value, its scale and a bound on its error; C·Σξ is the objective less ½‖w‖²."""
    knots, (gap, distance) = path._curves, _errors_along(path)
    error = gap + distance * (knots["w_norm"] + distance / 2)
    return knots["loss"], knots["objective"] / knots["C"], error / knots["C"]


def _mistakes(path: Path) -> tuple[Array, Array, Array]:
    problem, knots = path.problem, path._curves
    scores = np.array([path._beta_at(C) for C in knots["C"]]) @ problem.gram() + knots["b"][:, None]
    wrong = _errors(problem.y, scores).sum(axis=1) * (problem.model.task == "classification")
    return wrong, np.ones(len(wrong)), np.zeros(len(wrong))


def _never_rises(values: Array, scale: Array, error: Array, failure: str) -> None:
    """Each knot is held against every earlier one, so that a slow drift shows too."""
    earlier = np.tri(len(values), k=-1, dtype=bool)
    rise = np.where(earlier, values[:, None] - values, -np.inf)
    allowed, explained = TOL * np.maximum(scale[:, None], scale), error[:, None] + error
    to_refute, to_doubt = np.argmax(rise - allowed - explained), np.argmax(rise - allowed)
    for pair in (to_refute, to_doubt):
        at_most(rise.flat[pair], allowed.flat[pair], failure, explained.flat[pair])


def monotone_along(path: Path, falling: Callable[[Path], tuple[Array, Array, Array]] = _total_slack) -> None:
    """The knots settle it: between two of them Σξ is linear in C, and ‖w‖² in C²."""
    knots, name = path._curves, path.problem.model.name
    size, distance = np.sqrt(knots["objective"]), _errors_along(path)[1]
    _never_rises(-knots["w_norm"], size, distance, f"‖w‖ of {name} falls as C grows")
    _never_rises(*falling(path), f"the error of {name} rises with C")


def monotone(case: Case, **version: Any) -> None:
    for name in case.models("soft-svm", "svr"):
        monotone_along(certified_path(case.problem(name), 0.01, 10), **version)


def training_error(case: Case, relation: Callable[[Any, Any], bool] = le) -> None:
    for times in (1, Fraction(1, 100)):
        best = case.optimum("soft-svm", times)
        errors, bounded = _errors(best.problem.y, best.scores).sum(), np.sum(best.roles == "bounded")
        require(relation(errors, bounded), f"{errors} errors with {bounded} bounded SVs")


def leave_one_out(case: Case, needs_free: bool = True) -> None:
    best = case.optimum()
    if needs_free and not _clearly_free(best).any():
        raise Inapplicable("there is no free support vector")
    problem, errors, budget = best.problem, 0, Budget(4 * SOLVE_SECONDS)
    for n in range(problem.n_samples):
        if budget.spent():
            raise Undecided(f"leaving out each row takes more than {budget.seconds:g} s; scale the data")
        without = optimum_of(certified(problem.with_rows(np.arange(problem.n_samples) != n)))
        errors += int(_errors(problem.y, without.scores)[n])
        if best.beta[n] == 0:
            same_w(best, without, "removing a non-SV moves w")
    support = np.count_nonzero(best.beta)
    require(errors <= support, f"{errors} leave-one-out errors with {support} support vectors")


def padding(case: Case, name: str = "soft-svm") -> None:
    best = case.optimum(name)
    if best.report.w is None:
        raise Inapplicable("it is about the linear kernel")
    problem, ones = best.problem, np.ones((best.problem.n_samples, 1), dtype=int)
    exact = replace(problem.exact, X=None if problem.exact.X is None else np.hstack([problem.exact.X, ones]))
    padded = optimum_of(certified(replace(problem, X=np.hstack([problem.X, ones]), exact=exact)))
    same_w(replace(best, report=replace(best.report, w=np.append(best.report.w, 0))), padded, "w moves")
    moved = np.abs(np.subtract(best.b_range, padded.b_range))
    at_most(moved, TOL * (1 + abs(best.b)), "b moves", score_error(best.report, padded.report))


CLAIMS = (
    Claim(
        6,
        "sample-roles",
        "A non-SV lies on or outside the margin, a free SV on it, and a bounded SV on or inside it. In SVR, "
        "βₙ places a sample against the tube in the same way. The converses fail.",
        (),
        "The converse: a sample on the margin is a free SV.",
        roles,
        {"on_the_edge": ("free",)},
        lambda: on_a_line([-1, 1], "-+", Fraction(1, 2)),
    ),
    Claim(
        7,
        "intercept",
        "Every free SV gives the same b: yₙ − wᵀzₙ, and in SVR that ∓ ε. With none, the KKT inequalities "
        "leave a range of b, and both of its ends are optimal.",
        (),
        "Any support vector gives b, as it does for the hard margin.",
        intercept,
        {"chosen": lambda best: best.beta != 0},
    ),
    Claim(
        8,
        "hard-margin-limit",
        "On separable data, any C ≥ max αₙ gives the hard margin's solution. On inseparable data the hard "
        "margin's dual is unbounded, along a ray that C cuts short.",
        ("α is that of the hard margin",),
        "C = ½ max αₙ is enough.",
        hard_margin,
        {"times": 0.5},
        lambda: on_a_line([-1, 1], "-+"),
    ),
    Claim(
        9,
        "monotone-in-c",
        "As C grows, ‖w‖ never falls and Σξ never rises.",
        (),
        "Nor does the number of training mistakes ever rise.",
        monotone,
        {"falling": _mistakes},
        lambda: on_a_line([2, 3, 4, 5, 7, 9], "--+-++"),
    ),
    Claim(
        10,
        "training-error-bound",
        "E_in ≤ #bounded/N.",
        ("a score of 0 counts as an error",),
        "E_in = #bounded/N.",
        training_error,
        {"relation": eq},
    ),
    Claim(
        11,
        "leave-one-out-bound",
        "E_loocv ≤ #SV/N, and removing a non-SV leaves w as it was.",
        ("there is a free support vector", "a score of 0 counts as an error"),
        "The same, with no free support vector.",
        leave_one_out,
        {"needs_free": False},
        lambda: on_a_line([0, 1, 2, 3, 4], "+-++-", Fraction(1, 10)),
    ),
    Claim(
        16,
        "constant-feature",
        "Padding x with a constant 1 leaves the soft SVM's w and b as they were, and the new weight is 0.",
        ("the kernel is linear", "b is free"),
        "The same for the LSSVM, which has no b.",
        padding,
        {"name": "lssvm"},
    ),
)
