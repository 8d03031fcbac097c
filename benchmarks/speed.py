"""Time `dg.solve` at 1e-9, proof included, against its peers at their default tolerances.

    python -m benchmarks.speed DATA_FOLDER [--only NAME ...]

Prints Markdown tables, and exits with 1 if a target that was measured is missed.
"""

import argparse
import math
import multiprocessing
import os
import statistics
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from benchmarks.contenders import Run, checking, matrix_rates, measure
from benchmarks.workloads import WORKLOADS, Folders

SLOW = 15  # seconds past which a peer is not run again
GROUPS = ("kernel", "linear", "small", "scaling")
Results = dict[str, dict[str, Run]]  # by workload, then by contender
Target = tuple[str, str, str, bool]


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function in a new process, so that it inherits no memory, threads or caches."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def compete(name: str, contenders: list[str], folders: Folders, repeats: int) -> dict[str, Run]:
    """Each contender in turn, `repeats` times over: the median time, and the highest peak."""
    runs: dict[str, list[Run]] = {contender: [] for contender in contenders}
    for _ in range(repeats):
        for contender, done in runs.items():
            if not done or contender == "dualgap" or done[0].seconds <= SLOW:
                done.append(apart(measure, name, contender, folders, not done))
                print(f"{name}, {contender}: {done[-1]}", file=sys.stderr)
    return {
        contender: replace(
            done[0],
            seconds=statistics.median(run.seconds for run in done),
            processor_seconds=statistics.median(run.processor_seconds for run in done),
            mebibytes=max(run.mebibytes for run in done),
        )
        for contender, done in runs.items()
    }


def table(title: str, header: str, rows: Iterable[Iterable[Any]]) -> None:
    """Print a Markdown table, unless it is empty."""
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in rows]
    if lines:
        print(f"## {title}\n", f"| {header} |", "|---" * (header.count("|") + 1) + "|", *lines, "", sep="\n")


def comparison(results: Results, group: str) -> Iterator[list[str]]:
    for name, runs in results.items():
        if WORKLOADS[name].group == group:
            for contender, run in runs.items():
                title = "{}, {:,} × {:,}".format(WORKLOADS[name].title, *run.shape)
                once = " (one run)" if contender != "dualgap" and run.seconds > SLOW else ""
                gap = "none" if run.gap is None else f"{run.gap:.0e}"
                yield [
                    title if contender == "dualgap" else "",
                    contender,
                    f"{run.seconds:.3g}{once}",
                    f"{run.seconds / runs['dualgap'].seconds:.3g}",
                    f"{run.processor_seconds:.3g}",
                    f"{run.mebibytes:,.0f}",
                    gap + (f", {run.verdict}" if run.verdict else ""),
                ]


def growth(results: Results) -> Iterator[list[str]]:
    for name in results:
        if name.endswith("-n") and (larger := name.removesuffix("n") + "10n") in results:
            before, after = results[name]["dualgap"], results[larger]["dualgap"]
            ratios = after.seconds / before.seconds, after.mebibytes / before.mebibytes
            yield [WORKLOADS[name].title, *(f"{ratio:.1f}×" for ratio in ratios)]


def shares(results: Results, rates: dict[str, tuple[float, float]]) -> Iterator[list[str]]:
    """The solver's kernel alone; then each whole solve, credited only with the proof's one pass over K."""
    for dtype, (machine, ours) in rates.items():
        yield [f"kernel sums at d = 784, {dtype}", f"{ours:.0f}", f"{machine:.0f}", f"{ours / machine:.0%}"]
    machine = rates["float64"][0]
    for name, runs in results.items():
        if WORKLOADS[name].group == "kernel":
            run = runs["dualgap"]
            rate = 2 * math.prod(run.shape) * run.support / run.seconds / 1e9
            yield [
                f"whole solve: {WORKLOADS[name].title}",
                f"{rate:.0f}",
                f"{machine:.0f}",
                f"{rate / machine:.0%}",
            ]


def targets(results: Results) -> Iterator[Target]:
    """Each target that these results bear on: its name, what is wanted and found, and whether it holds."""

    def faster(
        title: str, names: list[str], peer: str, wanted: float, summary: Any = min
    ) -> Iterator[Target]:
        if all(peer in results.get(name, {}) for name in names):
            ratio = summary(
                [results[name][peer].seconds / results[name]["dualgap"].seconds for name in names]
            )
            yield f"{title}, speed over {peer}", f"≥ {wanted:.2g}×", f"{ratio:.3g}×", ratio >= wanted

    kernel = [name for name, workload in WORKLOADS.items() if workload.group == "kernel"]
    for peer, wanted in (("scikit-learn", 6), ("intelex", 1.2)):
        yield from faster("kernel problems, geometric mean", kernel, peer, wanted, statistics.geometric_mean)
    yield from faster("the worst kernel problem", kernel, "scikit-learn", 1)
    yield from faster("linear a9a", ["a9a-linear"], "scikit-learn", 50)
    yield from faster("linear a9a", ["a9a-linear"], "Clarabel", 4)
    yield from faster("N = 200, Gaussian", ["small-gaussian"], "scikit-learn", 1 / 3)
    yield from faster("N = 200, linear", ["small-linear"], "scikit-learn", 1 / 3)
    for name, limit in (("gaussian-10n", 2048), ("sparse-10n", 1024)):
        if name in results:
            peak = results[name]["dualgap"].mebibytes
            yield (
                f"{WORKLOADS[name].title}, N = 100,000",
                f"≤ {limit:,} MiB",
                f"{peak:,.0f} MiB",
                peak <= limit,
            )
    if results:
        proved = sum(runs["dualgap"].verdict == "optimal" for runs in results.values())
        yield "problems proved to 1e-9", str(len(results)), str(proved), proved == len(results)


def main() -> int:
    everything = [*GROUPS, "check", "rate"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder with a9a, svmguide1 and cpusmall, as LIBSVM text")
    parser.add_argument(
        "--fashion",
        type=Path,
        default=Path("/usr/share/datasets/fashion-mnist"),
        metavar="FOLDER",
        help="Fashion-MNIST; by default where Debian's dataset-fashion-mnist puts it",
    )
    choices = [*everything, *WORKLOADS]
    parser.add_argument(
        "--only", nargs="+", choices=choices, default=everything, metavar="NAME", help=" ".join(choices)
    )
    parser.add_argument("--without", nargs="+", default=[], metavar="PEER", help="peers to leave out")
    parser.add_argument("--repeats", type=int, choices=range(1, 100), default=3, metavar="N")
    options = parser.parse_args()
    folders, absent = Folders(options.data, options.fashion), set(options.without)
    names = [name for name, workload in WORKLOADS.items() if {name, workload.group} & set(options.only)]
    if not folders.data.is_dir():
        parser.error(f"{folders.data} is not a folder")
    if any(name.startswith("fashion") for name in names) and not folders.fashion.is_dir():
        parser.error(f"Fashion-MNIST is not in {folders.fashion}; install it, or give --fashion")
    packages = ["dualgap", "numpy", "numba", "scikit-learn", "cvxpy", "clarabel"]
    if find_spec("sklearnex"):
        packages.append("scikit-learn-intelex")
    else:
        absent.add("intelex")
    print(f"{os.cpu_count()} cores; " + ", ".join(f"{name} {version(name)}" for name in packages) + ".")
    print(f"Medians of {options.repeats}, each run in a new process; a peer past {SLOW} s is run once.")
    print(f"Left out: {', '.join(sorted(absent))}.\n" if absent else "")

    results: Results = {}
    for name in names:
        peers = [peer for peer in WORKLOADS[name].peers if peer not in absent]
        results[name] = compete(name, ["dualgap", *peers], folders, options.repeats)
    for group in GROUPS:
        header = "problem | solver | seconds | time over ours | CPU seconds | peak MiB | true relative gap"
        table(f"{group.capitalize()} problems", header, comparison(results, group))
    table("From N to 10N", "problem | time | peak memory", growth(results))
    if "rate" in options.only:
        header = "work | GFLOPS | numpy's matrix product | share"
        table("Share of the matrix-product rate", header, shares(results, apart(matrix_rates)))
    found = list(targets(results))
    if "check" in options.only:
        costs = apart(checking, folders)
        rows = ([name, f"{seconds:.3g}", f"{peak:.0f}"] for name, (seconds, peak) in costs.items())
        table("Checking an answer, 5,000 × 20", "work | seconds | MiB allocated", rows)
        check, *grams = (seconds for seconds, _ in costs.values())
        ratio = check / min(grams)
        found.append(("`dg.check`, time over the quicker Gram matrix", "≤ 2×", f"{ratio:.2g}×", ratio <= 2))
    table(
        "Targets",
        "target | wanted | found | met",
        ([*row, "yes" if met else "**no**"] for *row, met in found),
    )
    return 0 if all(met for *_, met in found) else 1


if __name__ == "__main__":
    sys.exit(main())
