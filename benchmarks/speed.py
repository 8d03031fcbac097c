"""Time dualgap at 1e-9, proof included, against its peers at their default tolerances.

    python -m benchmarks.speed DATA_FOLDER [--release FOLDER] [--only NAME ...] [--without PEER ...]

Prints Markdown tables, and exits with 1 if a target that was measured is missed.
"""

import argparse
import multiprocessing
import os
import resource
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import dualgap as dg
from benchmarks.contenders import Point, Work
from benchmarks.workloads import GROUPS, WORKLOADS, Folders

OURS, RELEASE = "dualgap", "release"
RUNS, SHORTEST, LONGEST = 3, 1, 10  # so many runs, but more or fewer to stay between these seconds
WARM_UP_ROWS = 600
MEAN_TARGETS = {RELEASE: 1 / 2, "intelex": 1 / 2.5, "scikit-learn": 1 / 6}  # on the kernel problems
SPAWN = multiprocessing.get_context("spawn")


@dataclass(frozen=True)
class Run:
    seconds: float
    mebibytes: float  # the peak of the whole process: interpreter, libraries and data too
    shape: tuple[int, int]
    gap: float | None = None
    proved: bool | None = None  # None for work that returns no report


Results = dict[str, dict[str, Run]]  # by workload, then by contender


def timed(work: Work) -> tuple[float, Any]:
    """The median time, and the last result."""
    seconds: list[float] = []
    while sum(seconds) < SHORTEST or (len(seconds) < RUNS and sum(seconds) + seconds[-1] < LONGEST):
        result, start = None, time.perf_counter()  # frees the last result
        result = work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def measure(name: str, contender: str, folders: Folders, scratch: str) -> tuple[Run, Point | None]:
    """Time a job, after a small one that loads the libraries. A peer's point is returned to be judged."""
    warnings.simplefilter("ignore")  # a peer that does not converge shows it in its gap
    tempfile.tempdir, workload = scratch, WORKLOADS[name]
    job, (X, y) = workload.jobs[OURS if contender == RELEASE else contender], workload.load(folders)
    if workload.model is not None:
        few = np.linspace(0, len(y) - 1, min(len(y), WARM_UP_ROWS), dtype=int)
        job(X[few], y[few])()
    work = job(X, y)
    with other_work((os.cpu_count() or 1) * workload.busy):
        seconds, answer = timed(work)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    run = Run(seconds, peak / 2**20, X.shape)
    answers = answer if isinstance(answer, list) else [answer]
    reports = [each for each in answers if type(each).__name__ in ("Report", "Path")]
    if reports:
        gap = max(1.0 if report.relative_gap is None else report.relative_gap for report in reports)
        run = replace(run, gap=gap, proved=all(report.verdict == "optimal" for report in reports))
    return run, answer if isinstance(answer, dict) else None


def true_gaps(name: str, points: dict[str, Point], folders: Folders) -> dict[str, float | None]:
    """The verifier's gap for each peer. A primal point alone is held against our dual point."""
    from dualgap.core.candidate import Candidate
    from dualgap.verifier import certify

    workload = WORKLOADS[name]
    assert workload.model is not None
    problem, gaps = workload.model.problem(*workload.load(folders)), {}
    for peer, point in points.items():
        dual = {} if "beta" in point else {"beta": dg.solve(problem, progress=False).beta}
        gaps[peer] = certify(problem, Candidate(**point, **dual)).relative_gap
    return gaps


def _spin(started: Any) -> None:
    started.release()
    while (parent := multiprocessing.parent_process()) and parent.is_alive():
        sum(range(10**6))


@contextmanager
def other_work(cores: int) -> Iterator[None]:
    started = SPAWN.Semaphore(0)
    others = [SPAWN.Process(target=_spin, args=[started]) for _ in range(cores)]
    for other in others:
        other.start()
        started.acquire()
    try:
        yield
    finally:
        for other in others:
            other.terminate()


def apart(function: Callable[..., Any], *arguments: Any, package: Path | None = None) -> Any:
    """Call a function in a new process, which may have another `package` as its dualgap."""
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, SPAWN) as pool:
        if package is not None:
            Path(folder, "dualgap").symlink_to(package.resolve())
        sys.path.insert(0, folder)  # a new process takes this one's path
        try:
            return pool.submit(function, *arguments).result()
        finally:
            sys.path.remove(folder)


def compete(name: str, folders: Folders, release: Path | None, absent: set[str]) -> dict[str, Run]:
    workload, runs, points = WORKLOADS[name], {}, {}
    for contender in [*workload.jobs, *([RELEASE] if release and workload.with_release else [])]:
        if contender not in absent:
            package = release / "dualgap" if release and contender == RELEASE else None
            with tempfile.TemporaryDirectory() as scratch:
                runs[contender], point = apart(measure, name, contender, folders, scratch, package=package)
            print(f"{name}, {contender}: {runs[contender]}", file=sys.stderr)
            if point is not None:
                points[contender] = point
    for peer, gap in apart(true_gaps, name, points, folders).items() if points else ():
        runs[peer] = replace(runs[peer], gap=gap)
    return runs


def table(title: str, header: str, rows: Iterable[Iterable[Any]]) -> None:
    """Print a Markdown table, unless it is empty."""
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in rows]
    if lines:
        print(f"### {title}\n", f"| {header} |", "|---" * (header.count("|") + 1) + "|", *lines, "", sep="\n")


def cell(run: Run | None, *, with_memory: bool) -> str:
    if run is None:
        return ""
    parts = [f"{run.seconds:.3g} s" if run.seconds >= 0.1 else f"{1000 * run.seconds:.3g} ms"]
    parts += [f"{run.mebibytes:,.0f} MiB"] if with_memory else []
    parts += [] if run.gap is None else [f"{run.gap:.0e}"]
    return ", ".join(parts) + (" (undecided)" if run.proved is False else "")


def group_table(group: str, results: Results) -> None:
    found = {name: results[name] for name in GROUPS[group] if name in results}
    contenders = sorted({each: None for runs in found.values() for each in runs}, key=RELEASE.__eq__)
    with_memory = group in ("kernel", "sparse", "scaling", "paths")
    rows = (
        ["{}, {:,} × {:,}".format(WORKLOADS[name].title, *runs[OURS].shape)]
        + [cell(runs.get(contender), with_memory=with_memory) for contender in contenders]
        for name, runs in found.items()
    )
    table(group.capitalize(), " | ".join(["work", *contenders]), rows)


def targets(results: Results) -> Iterator[tuple[str, float, float]]:
    """Each target that these results bear on: its name, the most that it allows, and what was found."""
    for peer, most in MEAN_TARGETS.items():
        if all(peer in results.get(name, {}) for name in GROUPS["kernel"]):
            ratios = [results[name][OURS].seconds / results[name][peer].seconds for name in GROUPS["kernel"]]
            yield (
                f"kernel problems, geometric mean: time over {peer}",
                most,
                statistics.geometric_mean(ratios),
            )
    for name, runs in results.items():
        workload, ours = WORKLOADS[name], runs[OURS]
        for peer, most in workload.targets.items():
            if peer in runs:
                yield f"{name}: time over {peer}", most, ours.seconds / runs[peer].seconds
        if name in GROUPS["kernel"] and "intelex" in runs:
            yield f"{name}: memory over intelex", 1, ours.mebibytes / runs["intelex"].mebibytes
        if workload.most_mebibytes:
            yield f"{name}: MiB", workload.most_mebibytes, ours.mebibytes
        if workload.model and (limit := workload.model.max_time):
            yield f"{name}: time over the limit", 1.2, ours.seconds / limit
        elif ours.proved is False:
            yield f"{name}: gap", 1e-9, ours.gap or 1.0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "data", type=Path, help="the folder with a1a, a9a, cpusmall, heart_scale, svmguide1 and sonar.csv"
    )
    parser.add_argument(
        "--fashion",
        type=Path,
        default=Path("/usr/share/datasets/fashion-mnist"),
        metavar="FOLDER",
        help="Fashion-MNIST; by default where Debian's dataset-fashion-mnist puts it",
    )
    parser.add_argument("--release", type=Path, metavar="FOLDER", help="holds an earlier release's dualgap/")
    listing = "\n".join(f"{group}: {' '.join(names)}" for group, names in GROUPS.items())
    parser.add_argument(
        "--only",
        nargs="+",
        choices=[*GROUPS, *WORKLOADS],
        default=GROUPS.keys() - {"slow"},
        metavar="NAME",
        help=listing,
    )
    parser.add_argument("--without", nargs="+", default=[], metavar="PEER", help="peers to leave out")
    options = parser.parse_args()
    folders, absent = Folders(options.data, options.fashion), set(options.without) - {OURS}
    names = [name for group, each in GROUPS.items() for name in each if {name, group} & set(options.only)]
    for folder in [folders.data, *([options.release / "dualgap"] if options.release else [])]:
        if not folder.is_dir():
            parser.error(f"{folder} is not a folder")
    if any(name.startswith("fashion") for name in names) and not folders.fashion.is_dir():
        parser.error(f"Fashion-MNIST is not in {folders.fashion}; install it, or give --fashion")
    packages = ["numpy", "numba", "scikit-learn", "cvxpy", "clarabel"]
    if find_spec("sklearnex"):
        packages.append("scikit-learn-intelex")
    else:
        absent.add("intelex")
    print(f"{os.cpu_count()} cores; " + ", ".join(f"{name} {version(name)}" for name in packages) + ".")
    print(f"Left out: {', '.join(sorted(absent))}.\n" if absent else "")

    results = {name: compete(name, folders, options.release, absent) for name in names}
    for group in GROUPS:
        group_table(group, results)
    found = list(targets(results))
    rows = (
        [title, f"{most:.4g}", f"{value:.3g}", "yes" if value <= most else "**no**"]
        for title, most, value in found
    )
    table("Targets", "target | at most | found | met", rows)
    return 0 if all(value <= most for _, most, value in found) else 1


if __name__ == "__main__":
    sys.exit(main())
