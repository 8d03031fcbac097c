"""The soundness campaign: seeded candidates, right and nearly right, each verdict held against the oracle."""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
from tqdm import tqdm

import dualgap as dg
from benchmarks.oracle import Oracle, exact
from dualgap.core.candidate import Candidate
from dualgap.core.models import CONVEX, MODELS
from dualgap.core.problem import make_problem

TOL = Fraction(1e-9)
HAIR = Fraction(1, 10**60)  # the oracle's own precision, relative to the optimum
KERNELS = ("linear", "polynomial", "gaussian", "precomputed")
SHAPES = ("plain", "integers", "scaled", "mixed scales", "offset", "duplicates", "separable")
CANDIDATES_A_PROBLEM = 20


def random_problem(seed: int) -> dg.Problem:
    """Seeds go through every model with every kernel; the data's shape and C are drawn."""
    rng = np.random.default_rng(seed)
    model, kind = MODELS[CONVEX[seed % len(CONVEX)]], KERNELS[seed // len(CONVEX) % len(KERNELS)]
    N, d, shape = rng.integers(2, 13), rng.integers(1, 5), rng.choice(SHAPES)
    X, y = rng.normal(size=(N, d)), rng.permutation(np.resize([1.0, -1.0], N))
    if shape == "integers" or kind == "precomputed":  # a matrix of integers is exactly semidefinite
        X = np.round(2 * X)
    if shape == "separable":
        X[:, 0] += 4 * y
    elif shape == "duplicates":
        X = X[rng.integers(N, size=N)]
    elif kind != "precomputed":
        X *= {"scaled": 10.0 ** rng.integers(-6, 7), "mixed scales": 10.0 ** rng.integers(-3, 4, d)}.get(
            shape, 1
        )
        X += (shape == "offset") * 10.0 ** rng.integers(1, 9 if kind != "polynomial" else 3)
    if model.task == "regression":
        y = (rng.normal(size=N) + (shape == "offset") * 1e4) * 10.0 ** rng.integers(-2, 3)
    gamma = 10.0 ** rng.uniform(-3, 2)
    kernel = {
        "linear": dg.Linear(),
        "polynomial": dg.Polynomial(int(rng.integers(1, 5)), min(gamma, 1.0), int(rng.integers(2))),
        "gaussian": dg.Gaussian(gamma),
        "precomputed": (1 + X @ X.T) ** 2,
    }[kind]
    settings: dict[str, Any] = {}
    if "C" in model.parameters:
        settings["C"] = rng.choice([10.0 ** rng.uniform(-2, 3), 10.0 ** rng.uniform(-9, 9), Fraction(1, 3)])
    if "epsilon" in model.parameters:
        settings["epsilon"] = float(np.std(y) * rng.choice([0, 0.1, 1]))
    if rng.random() < 0.25:
        settings["sample_weight"] = rng.choice([0, 0.1, 1, 3], N)
        settings["sample_weight"][[y.argmin(), y.argmax()]] = 1
    return make_problem(model, X, y, kernel=kernel, **settings)


def candidates(optimum: dg.Report, rng: np.random.Generator) -> Iterator[Candidate]:
    """The optimum rounded to float64, then copies with one part off by a relative 1e-15 to 1e-3."""
    assert optimum.beta is not None
    right = Candidate(optimum.beta, optimum.w, optimum.coefficients, optimum.b)
    yield right
    for _ in range(CANDIDATES_A_PROBLEM - 1):
        size, point = 10.0 ** rng.uniform(-15, -3), right
        part = rng.choice(["b", "primal", "dual", "one α", "all α"][0 if optimum.problem.free_b else 1 :])
        beta = np.array(optimum.beta)
        if part == "b":
            point = replace(right, b=right.b + size * rng.normal() * (1 + abs(right.b)))
        elif part == "primal":
            name = "w" if right.w is not None else "coefficients"
            point = replace(right, **{name: getattr(right, name) * (1 + size * rng.normal())})
        elif part == "dual":
            beta[rng.choice(len(beta), 2, replace=False)] += size * np.abs(beta).max() * np.array([1, -1])
        elif part == "one α":
            beta[rng.integers(len(beta))] += size * np.abs(beta).max() * rng.normal()
        else:
            beta *= 1 - size
        point = replace(point, beta=beta)
        sides = rng.choice(["both", "dual", "primal"], p=[0.6, 0.2, 0.2])
        if sides == "dual":
            point = replace(point, w=None, coefficients=None)
        yield replace(point, beta=None) if sides == "primal" else point


def false_claim(
    oracle: Oracle, optimum: tuple[Fraction, Fraction], point: Candidate, report: dg.Report
) -> str | None:
    """What the report says that is not true, if anything."""
    low, high = optimum
    value, violation = oracle.primal(point)
    if report.dual is not None and Fraction(report.dual) > high * (1 + HAIR):
        return "the dual bound is above the optimum"
    least = low if oracle.model == "hard-svm" else value
    if report.primal is not None and Fraction(report.primal) < least * (1 - HAIR):
        return "the primal bound is below the objective"
    beta = None if point.beta is None else exact(point.beta)
    if report.verdict == "optimal":
        if value > high * (1 + TOL) or violation > TOL:
            return "optimal, but the primal point is not"
        # The equality is met to within tol, and the oracle's repair of it is cruder than the verifier's.
        if beta is not None and oracle.infeasibility(beta) > 2 * TOL:
            return "optimal, but the dual point is infeasible"
        if beta is not None and oracle.infeasibility(beta) == 0 and oracle.dual(beta) < low * (1 - TOL):
            return "optimal, but the dual point is not"
    primal_is_right = value <= low * (1 + TOL) and violation <= TOL / 2
    if report.verdict == "not-optimal" and primal_is_right:
        is_feasible = beta is None or oracle.infeasibility(beta) < 2**-50
        if beta is None or (is_feasible and oracle.dual(beta) >= high * (1 - TOL)):
            return "not-optimal, but both points are within tol"
    return "infeasible, but it is not" if report.verdict == "infeasible" else None


def trial(seed: int) -> Iterator[tuple[str, str | None]]:
    """Each verdict on one problem, with what is false about it."""
    problem = random_problem(seed)
    oracle, truth = Oracle(problem), dg.solve(problem, exact=True)
    if truth.ray is not None:
        yield "infeasible", None if oracle.is_ray(truth.ray) else "infeasible, but the ray is none"
        return
    if truth.point is None or truth.verdict != "optimal":
        yield "undecided", None
        return
    # The solver only suggests a pair; the oracle's own two values enclose the optimum.
    high, violation = oracle.primal(truth.point)
    optimum = oracle.dual(exact(truth.point.beta)), high / (1 - violation) ** 2
    own = dg.solve(problem)
    for report in (truth, own):
        yield str(report.verdict), report.point and false_claim(oracle, optimum, report.point, report)
    for point in candidates(truth, np.random.default_rng([seed, 1])):
        report = dg.check(problem, beta=point.beta, w=point.w, coefficients=point.coefficients, b=point.b)
        yield str(report.verdict), false_claim(oracle, optimum, point, report)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=1_000)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    verdicts: Counter[str] = Counter()
    false = 0
    for seed in tqdm(range(options.first_seed, options.first_seed + options.problems), disable=None):
        for verdict, complaint in trial(seed):
            verdicts[verdict] += 1
            if complaint:
                false += 1
                print(f"seed {seed}: {complaint}")
    total = verdicts.total()
    print(f"{total:,} verdicts on {options.problems:,} problems: {false} false")
    for verdict, count in verdicts.most_common():
        print(f"  {verdict:12} {count:7,}  {count / total:7.2%}")
    return 1 if false else 0


if __name__ == "__main__":
    sys.exit(main())
