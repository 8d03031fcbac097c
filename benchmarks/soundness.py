"""The soundness campaign: seeded candidates, right and nearly right, each verdict held against the oracle."""

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from fractions import Fraction
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from tqdm import tqdm

import dualgap as dg
from benchmarks.oracle import Oracle, exact, oracle_of
from benchmarks.processor import long_double
from dualgap.core.candidate import Candidate
from dualgap.core.kernels import KERNEL_PARAMETERS, KERNELS
from dualgap.core.models import CONVEX, MODELS, NU_FORMS, PARAMETERS, Model
from dualgap.core.problem import make_problem
from dualgap.verifier import screening

TOL = Fraction(1e-9)
HAIR = Fraction(1, 10**60)  # the oracle's own precision, relative to the optimum
KINDS = (*KERNELS, "precomputed", "subclass", "nearly semidefinite")
SHAPES = (
    "plain",
    "integers",
    "large integers",
    "scaled",
    "mixed scales",
    "offset",
    "duplicates",
    "separable",
)
CANDIDATES_A_PROBLEM = 20


def _columns(rows: list[list[int]]) -> dict[str, list[Any]]:
    """The first column holds integers and the others floats, so their common type would round it."""
    first, *others = zip(*rows, strict=True)
    return {"0": list(first)} | {str(n): list(map(float, column)) for n, column in enumerate(others, 1)}


CONTAINERS: dict[str, Callable[[list[list[int]]], Any]] = {
    "list": lambda rows: [list(row) for row in zip(*_columns(rows).values(), strict=True)],
    "array": np.array,
    "sparse": lambda rows: sparse.csr_array(np.array(rows)),
    "pandas": lambda rows: pd.DataFrame(_columns(rows)),
    "polars": lambda rows: pl.DataFrame(_columns(rows)),
}


def _own_kernel(A: Any, B: Any) -> Any:
    return 0.5 ** np.abs(A[:, None] - B).sum(axis=2)  # on whole rows it is exact, and so semidefinite


def _kernel(kind: str, X: Any, rng: np.random.Generator) -> tuple[Any, Any]:
    """A kernel, and its matrix if no formula of the oracle gives that."""
    if kind in KERNELS:
        names = KERNELS[kind].parameters
        settings = {name: rng.choice(KERNEL_PARAMETERS[name].examples).item() for name in names}
        if "gamma" in names:
            settings["gamma"] = 10.0 ** rng.uniform(-3, 2 if KERNELS[kind].stationary else 0)
        if "degree" in names:
            settings["degree"] = int(rng.integers(1, 5))
        return KERNELS[kind](**settings), None
    if kind == "subclass":
        parent = list(KERNELS.values())[rng.integers(len(KERNELS))]
        return type("Own", (parent,), {"__call__": staticmethod(_own_kernel)})(), _own_kernel(X, X)
    K = (1 + X @ X.T) ** 2  # of integers it is exactly semidefinite, and of other floats only nearly
    return K, K


def _data(model: Model, kind: str, shape: str, rng: np.random.Generator) -> tuple[Any, Any]:
    N, d = rng.integers(2, 13), rng.integers(1, 5)
    X, y = rng.normal(size=(N, d)), rng.permutation(np.resize([1.0, -1.0], N))
    if "integers" in shape or kind in ("precomputed", "subclass"):
        X = np.round(2 * X)
    if shape == "separable":
        X[:, 0] += 4 * y
    elif shape == "duplicates":
        X = X[rng.integers(N, size=N)]
    elif shape == "large integers" and kind in KERNELS:
        X = X.astype(np.int64)
        X[:, 0] += rng.choice([2**53, -(2**53), 2**62])
    elif kind in KERNELS:
        scales = {"scaled": 10.0 ** rng.integers(-6, 7), "mixed scales": 10.0 ** rng.integers(-3, 4, d)}
        offset = (shape == "offset") * 10.0 ** rng.integers(1, 9 if kind != "polynomial" else 3)
        X = X * scales.get(shape, 1) + offset
    if model.task != "regression":
        return X, y
    if shape == "large integers" and rng.random() < 0.5:
        return X, 2**53 + rng.integers(-5, 6, N)
    return X, (rng.normal(size=N) + (shape == "offset") * 1e4) * 10.0 ** rng.integers(-2, 3)


def random_case(seed: int, models: Sequence[str] = CONVEX) -> tuple[dg.Problem, Oracle | None]:
    """Seeds go through every model with every kind of kernel; the rest is drawn.

    The oracle gets the numbers as they were drawn. A matrix that may be indefinite has no optimum to know.
    """
    rng = np.random.default_rng(seed)
    model, kind = MODELS[models[seed % len(models)]], KINDS[seed // len(models) % len(KINDS)]
    X, y = _data(model, kind, str(rng.choice(SHAPES)), rng)
    kernel, K = _kernel(kind, X, rng)
    settings: dict[str, Any] = {name: rng.choice(PARAMETERS[name].examples) for name in model.parameters}
    if "C" in settings:
        settings["C"] = rng.choice([10.0 ** rng.uniform(-2, 3), 10.0 ** rng.uniform(-9, 9), Fraction(1, 3)])
    if "epsilon" in settings:
        settings["epsilon"] = float(np.std(y) * rng.choice([0, 0.1, 1]))
    if "nu" in settings:
        settings["nu"] = rng.choice([rng.uniform(0.05, 1), 10.0 ** rng.uniform(-6, 0), Fraction(1, 2), 1])
    if rng.random() < 0.25:
        settings["sample_weight"] = rng.choice([0, 0.1, 1, 3], len(y))
        settings["sample_weight"][[y.argmin(), y.argmax()]] = 1
    given = CONTAINERS[str(rng.choice(list(CONTAINERS)))](X.tolist()) if X.dtype == np.int64 else X
    problem = make_problem(model, given, y, kernel=kernel, **settings)
    targets = y if model.task == "regression" else None
    return problem, None if kind == "nearly semidefinite" else oracle_of(problem, X, targets, K)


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


def moved(value: Fraction, share: Fraction) -> Fraction:
    """By a share of its size: the optimum of a ν form may be negative."""
    return value + share * abs(value)


def false_claim(
    oracle: Oracle, optimum: tuple[Fraction, Fraction], point: Candidate, report: dg.Report
) -> str | None:
    """What the report says that is not true, if anything."""
    low, high = optimum
    value, violation = oracle.primal(point)
    if report.dual is not None and Fraction(report.dual) > moved(high, HAIR):
        return "the dual bound is above the optimum"
    least = low if oracle.model == "hard-svm" else value
    if report.primal is not None and Fraction(report.primal) < moved(least, -HAIR):
        return "the primal bound is below the objective"
    beta = None if point.beta is None else exact(point.beta)
    if report.verdict == "optimal":
        if value > moved(high, TOL) or violation > TOL:
            return "optimal, but the primal point is not"
        # The equality is met to within tol, and the oracle's repair of it is cruder than the verifier's.
        if beta is not None and oracle.infeasibility(beta) > 2 * TOL:
            return "optimal, but the dual point is infeasible"
        if beta is not None and oracle.infeasibility(beta) == 0 and oracle.dual(beta) < moved(low, -TOL):
            return "optimal, but the dual point is not"
    primal_is_right = value <= moved(low, TOL) and violation <= TOL / 2
    if report.verdict == "not-optimal" and primal_is_right:
        is_feasible = beta is None or oracle.infeasibility(beta) < 2**-50
        if beta is None or (is_feasible and oracle.dual(beta) >= moved(high, -TOL)):
            return "not-optimal, but both points are within tol"
    return f"{report.verdict}, but it is not" if report.verdict in ("infeasible", "unbounded") else None


def crosses(report: dg.Report, others: list[dg.Report]) -> bool:
    """Whether its lower bound is above any of their upper bounds."""
    uppers = [other.primal for other in others if other.primal is not None]
    return report.dual is not None and report.dual > min(uppers, default=np.inf)


def as_if_large(is_large: bool) -> AbstractContextManager[Any]:
    """Send a small problem the way of a large one: by symmetry, and in float32 where that may do."""
    return patch.object(screening, "SCREEN_ABOVE", 0) if is_large else nullcontext()


def trial(seed: int, models: Sequence[str] = CONVEX) -> Iterator[tuple[str, str | None]]:
    """Each verdict on one problem, with what is false about it."""
    problem, oracle = random_case(seed, models)
    truth = dg.solve(problem, exact=True)
    if truth.ray is not None:
        is_ray = (oracle or Oracle(problem)).is_ray(truth.ray)
        yield "infeasible", None if is_ray else "infeasible, but the ray is none"
        return
    is_unbounded = oracle is not None and oracle.is_unbounded()
    if is_unbounded or truth.verdict == "unbounded":
        agrees = oracle is None or is_unbounded == (truth.verdict == "unbounded")
        yield str(truth.verdict), None if agrees else "ν is feasible for only one of the two"
        return
    if truth.point is None or (oracle is not None and truth.verdict != "optimal"):
        yield "undecided", None
        return
    judged = [(report.point, report) for report in (truth, dg.solve(problem))]
    with as_if_large(True):
        judged.append(((report := dg.solve(problem)).point, report))
    for number, each in enumerate(candidates(truth, np.random.default_rng([seed, 1]))):
        with as_if_large(number % 2 == 1):
            report = dg.check(problem, beta=each.beta, w=each.w, coefficients=each.coefficients, b=each.b)
        judged.append((each, report))
    if oracle is not None:
        # The solver only suggests a pair; the oracle's own two values enclose the optimum.
        high, violation = oracle.primal(truth.point)
        optimum = oracle.dual(exact(truth.point.beta)), high / (1 - violation) ** 2
    for point, report in judged:
        if crosses(report, [other for _, other in judged]):
            yield str(report.verdict), "two bounds cross"
        else:
            yield str(report.verdict), oracle and point and false_claim(oracle, optimum, point, report)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=1_000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--long-double", choices=["native", "absent", "53-bits"], default="native")
    parser.add_argument("--nu", action="store_true", help="the ν forms, in place of the other models")
    options = parser.parse_args()
    verdicts: Counter[str] = Counter()
    false = 0
    with long_double(options.long_double):
        for seed in tqdm(range(options.first_seed, options.first_seed + options.problems), disable=None):
            for verdict, complaint in trial(seed, NU_FORMS if options.nu else CONVEX):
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
