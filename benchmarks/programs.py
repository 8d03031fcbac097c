"""`dg.verify` on programs: public LPs and QPs, how often "optimal" is true, and a large soft SVM."""

import argparse
import json
import multiprocessing
import resource
import statistics
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cvxpy as cp
import numpy as np

import dualgap as dg
from benchmarks.program_cases import nested_program, public_program
from dualgap.solvers.backends import run

SECONDS = 30
SOLVERS = {"CLARABEL": "Clarabel", "HIGHS": "HiGHS", "OSQP": "OSQP", "SCS": "SCS"}
SOLVER_LIMITS = {"HIGHS": {"time_limit": 5.0}, "SCS": {"time_limit_secs": 5.0}}
# Feasible in the decimals of their files, and infeasible by about 1e-18 in float64.
INFEASIBLE_AS_FLOATS = ("netlib-scorpion.npz", "maros-meszaros-QSCORPIO.npz")


def public(folder: Path) -> bool:
    """Each verdict against the published one, then each solver's value against the proved optimum."""
    verdicts, seconds, false = Counter[str](), [], []
    errors: dict[str, list[float]] = {solver: [] for solver in SOLVERS}
    for case in json.loads((folder / "expected.json").read_text("utf-8")):
        problem, started = public_program(folder / case["file"]), time.perf_counter()
        try:
            report = dg.verify(problem, max_time=SECONDS)
        except dg.InputError:
            verdicts["refused"] += 1
            continue
        seconds.append(time.perf_counter() - started)
        verdicts[report.verdict] += 1
        status = "infeasible" if case["file"] in INFEASIBLE_AS_FLOATS else case["status"]
        if report.verdict not in (status, "undecided"):
            false.append(case["file"])
        elif report.verdict == "optimal":
            unit = max(1.0, abs(report.primal))
            false += [case["file"]] * (abs(report.primal - case["objective"]) > 1e-6 * unit)
            for solver, found in errors.items():
                claim = run(problem, solver, **SOLVER_LIMITS.get(solver, {}))
                found += [abs(claim.value - report.primal) / unit] if claim.status == "optimal" else []
    print(", ".join(f"{count} {verdict}" for verdict, count in verdicts.items()), f"; false: {false}")
    print(f"median {statistics.median(seconds):.2f} s, slowest {max(seconds):.1f} s\n")
    print('| solver | said "optimal" | true to 1e-4 | true to 1e-6 | true to 1e-9 |\n|---|---|---|---|---|')
    for solver, found in errors.items():
        counts = [len(found), *(sum(error <= tol for error in found) for tol in (1e-4, 1e-6, 1e-9))]
        print(f"| {SOLVERS[solver]} |", " | ".join(map(str, counts)), "|")
    return not false and verdicts["optimal"] + verdicts["infeasible"] >= 92 and statistics.median(seconds) < 1


def nested(count: int) -> bool:
    verdicts, false = Counter[str](), []
    for seed in range(count):
        problem, truth = nested_program(seed, polyhedral=seed % 4 < 1)
        report, rounding = dg.verify(problem), 1e-13 * abs(truth)
        low, high = report.bounds
        verdicts[report.verdict] += 1
        is_outside = (low is not None and low > truth + rounding) or (
            high is not None and high < truth - rounding
        )
        false += [seed] * (is_outside or report.verdict not in ("optimal", "undecided"))
    print(
        f"\n{count} nested programs:",
        ", ".join(f"{n} {verdict}" for verdict, n in verdicts.items()),
        f"; false: {false}",
    )
    return not false


def soft_svm(N: int, proved: bool) -> tuple[float, float, str]:
    """Seconds, peak MiB and the outcome, for a process of its own."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N, 100))
    y = np.sign(X @ rng.normal(size=100) + 3 * rng.normal(size=N))
    w, b, xi = cp.Variable(100), cp.Variable(), cp.Variable(N)
    constraints = [cp.multiply(y, X @ w + b) >= 1 - xi, xi >= 0]
    problem = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cp.sum(xi)), constraints)
    started = time.perf_counter()
    if proved:
        outcome, seconds = str(dg.verify(problem).verdict), time.perf_counter() - started
    else:
        problem.solve(solver="CLARABEL")
        outcome, seconds = problem.status, problem.solver_stats.solve_time
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, outcome


def large(sizes: list[int]) -> bool:
    print("\n| N | dualgap | Clarabel alone | time over Clarabel's |\n|---|---|---|---|")
    met = True
    for N in sizes:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
            ours, theirs = pool.map(soft_svm, [N, N], [True, False])
        cells = [f"{seconds:.1f} s, {peak:,.0f} MiB, {outcome}" for seconds, peak, outcome in (ours, theirs)]
        print(f"| {N:,} |", " | ".join(cells), f"| {ours[0] / theirs[0]:.1f}× |", flush=True)
        met &= ours[2] == "optimal" and ours[0] <= 3 * theirs[0]
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--public", type=Path, help="a folder of .npz programs, with expected.json")
    parser.add_argument("--nested", type=int, default=0, help="how many random nested programs to try")
    parser.add_argument(
        "--svm", type=int, nargs="*", default=[], help="numbers of rows, such as 10000 100000"
    )
    options = parser.parse_args()
    results = [public(options.public)] if options.public else []
    results += [nested(options.nested)] if options.nested else []
    results += [large(options.svm)] if options.svm else []
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
