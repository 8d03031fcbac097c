"""Time `dg.select`, with every fit certified, against scikit-learn at its default tolerance.

    python -m benchmarks.selection DATA_FOLDER [--jobs N] [--repeats N] [--only grids|ranges]

A range of C is timed against dualgap's own usual grid.

Prints Markdown tables, and exits with 1 if a target is missed. Both sides get the same arrays, folds and
cores. Their workers are started and their code is loaded before the clock starts.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn.datasets import load_svmlight_file
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.preprocessing import minmax_scale
from sklearn.svm import SVC

import dualgap as dg
from benchmarks.speed import table
from dualgap.core.numbers import Array
from dualgap.selection.study import DEFAULT_C

COSTS = [0.1, 1, 10, 100, 1000]
GAMMAS = {"a1a": [0.001, 0.003, 0.01, 0.03, 0.1], "svmguide1": [0.1, 0.3, 1, 3, 10]}


@dataclass(frozen=True)
class Contest:
    """Each side returns the least validation error that it found."""

    name: str
    ours: Callable[[], float]
    peer: Callable[[], float]
    target: float


def certified_search(X: Array, y: Array, **settings: Any) -> float:
    result = dg.select(X, y, **settings)
    if result.verdict != "optimal" or result.best is None or result.best.error is None:
        raise SystemExit(f"the search is {result.verdict}: {result.reason}")
    return result.best.error


def grid_search(X: Array, y: Array, grid: dict[str, Any], **settings: Any) -> float:
    return 1 - GridSearchCV(SVC(), grid, **settings).fit(X, y).best_score_


def refit_without_each(X: Array, y: Array, model: SVC) -> float:
    kept = ~np.eye(len(y), dtype=bool)
    return float(np.mean([model.fit(X[rows], y[rows]).predict(X[~rows]) != y[~rows] for rows in kept]))


def contests(folder: Path, jobs: int) -> Iterator[Contest]:
    for name, gammas in GAMMAS.items():
        X, y = load_svmlight_file(folder / name)
        X = minmax_scale(X.toarray(), (-1, 1)) if name == "svmguide1" else X.toarray()
        grid = {"C": COSTS, "gamma": gammas}
        shared = {"cv": StratifiedKFold(5, shuffle=True, random_state=0), "n_jobs": jobs}
        ours = partial(certified_search, X, y, kernel="gaussian", **grid, **shared)
        yield Contest(f"{name}, 5 × 5 grid, 5 folds", ours, partial(grid_search, X, y, grid, **shared), 3)
    X, y = load_svmlight_file(folder / "heart_scale")
    X = X.toarray()
    for kernel in ("rbf", "linear"):
        ours = partial(certified_search, X, y, kernel=kernel, C=1, cv="loo", n_jobs=1)
        peer = partial(refit_without_each, X, y, SVC(kernel=kernel, gamma="auto"))
        yield Contest(f"heart_scale, leave-one-out, {kernel}", ours, peer, 10)


def range_rows(folder: Path, jobs: int, repeats: int, clock: Callable[[], float]) -> Iterator[list[str]]:
    for name, kernel in product(("heart_scale", "a1a"), ("linear", "gaussian")):
        X, y = load_svmlight_file(folder / name)
        search = partial(certified_search, X.toarray(), y, kernel=kernel, n_jobs=jobs)
        sides = [partial(search, C=C) for C in (dg.Range(DEFAULT_C[0], DEFAULT_C[-1]), DEFAULT_C)]
        errors, (whole, grid) = race(sides, repeats, clock)
        yield [f"{name}, {kernel}", f"{whole:.3g}", f"{grid:.3g}", f"{whole / grid:.1f}×", errors]


def race(
    sides: Sequence[Callable[[], float]], repeats: int, clock: Callable[[], float]
) -> tuple[str, list[float]]:
    """What the sides find, and the median of each one's times."""
    errors = " / ".join(f"{side():.4f}" for side in sides)
    runs = [[timed(side, clock) for side in sides] for _ in range(repeats)]
    return errors, [statistics.median(times) for times in zip(*runs, strict=True)]


def timed(side: Callable[[], float], clock: Callable[[], float]) -> float:
    started = clock()
    side()
    return clock() - started


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds a1a, svmguide1 and heart_scale")
    parser.add_argument("--jobs", type=int, default=-1, help="for the grids (default: all cores)")
    parser.add_argument("--repeats", type=int, default=3, help="the median of so many runs is taken")
    parser.add_argument("--only", choices=["grids", "ranges"], help="print one of the two tables")
    args = parser.parse_args()
    jobs, rows = joblib.effective_n_jobs(args.jobs), []
    clock = time.process_time if jobs == 1 else time.perf_counter  # one process needs no idle machine
    unit = "CPU s" if jobs == 1 else "s"
    if args.only != "grids":
        header = f"search | range ({unit}) | grid of 5 ({unit}) | ratio | least error of each"
        found = list(range_rows(args.folder, jobs, args.repeats, clock))
        table(f"C from 0.01 to 100, 5 folds, {jobs} processes", header, found)
    if args.only == "ranges":
        return 0
    for contest in contests(args.folder, jobs):
        errors, (ours, peer) = race([contest.ours, contest.peer], args.repeats, clock)
        target = f"{contest.target}×: {'met' if peer >= contest.target * ours else 'MISSED'}"
        rows.append([contest.name, f"{ours:.3g}", f"{peer:.3g}", f"{peer / ours:.1f}×", target, errors])
    header = f"search | dualgap ({unit}) | scikit-learn ({unit}) | ratio | target | least error of each"
    table(f"Selection, with {jobs} processes for the grids", header, rows)
    return int(any("MISSED" in row[4] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
