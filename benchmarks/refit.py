"""Time a warm refit after 10 of 10,000 rows change, against its proof alone and against a cold fit.

    python -m benchmarks.refit DATA_FOLDER [--repeats N]

Five rows leave, five join and all are shuffled, with another draw in each repeat. Prints a Markdown table of
medians, in processor time; run it with OMP_NUM_THREADS=1.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import dualgap as dg
from benchmarks.selection import timed
from benchmarks.speed import table
from benchmarks.workloads import Folders, clusters, libsvm, synthetic
from dualgap.verifier import certify

ROWS, CHANGED = 10_000, 10


def pools(folders: Folders) -> Iterator[tuple[str, dg.Problem]]:
    """Each has more rows than a fit takes."""
    N, adult = ROWS + 100, libsvm("a9a")(folders)
    X, y = synthetic(N, 10)(folders)
    yield "a9a, Gaussian", dg.soft_svm(*adult, kernel=dg.Gaussian(0.05))
    yield "synthetic, d = 10, Gaussian", dg.soft_svm(X, y, kernel=dg.Gaussian())
    yield "synthetic, d = 10, Gaussian SVR", dg.svr(X, X[:, 0] * X[:, 1] + y / 2, kernel=dg.Gaussian())
    wide = clusters(2, N // 2, 600, 0.1)(folders)
    yield "two clusters, d = 600, Gaussian", dg.soft_svm(*wide, kernel=dg.Gaussian())
    yield "a9a, linear", dg.soft_svm(*adult)


def changed(pool: dg.Problem, seed: int) -> tuple[dg.Problem, dg.Problem]:
    random = np.random.default_rng(seed)
    rows = random.permutation(pool.n_samples)
    return pool.subset(rows[:ROWS]), pool.subset(random.permutation(rows[CHANGED // 2 :][:ROWS]))


def seconds(before: dg.Problem, after: dg.Problem) -> list[float]:
    """Of the refit, its proof and a cold fit."""
    refit = partial(dg.solve, after, warm_start=dg.solve(before))
    if (report := refit()).verdict != "optimal":
        raise SystemExit(f"the refit is {report.verdict}: {report.reason}")
    proof = partial(certify, after, report.point, own=True)
    sides: list[Callable[[], object]] = [refit, proof, partial(dg.solve, after)]
    return [timed(side, time.process_time) for side in sides]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds a9a")
    parser.add_argument("--repeats", type=int, default=5)
    args, rows = parser.parse_args(), []
    for name, pool in pools(Folders(args.folder, args.folder)):
        runs = np.array([seconds(*changed(pool, seed)) for seed in range(args.repeats)])
        ratios = np.median(runs[:, :1] / runs[:, 1:], axis=0)
        rows.append([name, *(f"{t:.3g}" for t in np.median(runs, axis=0)), *(f"{r:.2f}" for r in ratios)])
    header = "problem | refit (s) | proof (s) | cold fit (s) | refit / proof | refit / cold fit"
    table(f"A refit after {CHANGED} of {ROWS:,} rows change", header, rows)


if __name__ == "__main__":
    main()
