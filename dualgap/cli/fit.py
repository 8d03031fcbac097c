"""Train a model by the fastest route that ends in a proof.

Several classes are trained one against one, and each pair is certified. Ctrl-C keeps the best point."""

import argparse
import sys
import time
from collections.abc import Iterable
from typing import Any

import dualgap as dg
from dualgap.api.arguments import tolerance
from dualgap.cli import options
from dualgap.cli.output import check_outputs, result_of, show
from dualgap.cli.problems import (
    add_problem_options,
    chosen_kernel,
    chosen_model,
    refuse_without_gap,
    scaled,
    settings,
    training_data,
    with_seed_note,
)
from dualgap.cli.terminal import warn
from dualgap.core.errors import InputError
from dualgap.core.files import write_atomically
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.core.report import Report
from dualgap.fitted.pairs import PairProblems, pairs
from dualgap.fitted.together import solve_together
from dualgap.io.data.dataset import Dataset, Parts
from dualgap.io.data.scaling import Scaler
from dualgap.io.export import check_exportable, class_numbers, exported
from dualgap.io.stored.model import holds_model
from dualgap.solvers.cold_start import cold_start

MANY_CLASSES = 8  # with fewer, solving the pairs together does not repay loading the compiled loops


def configure(parser: argparse.ArgumentParser) -> None:
    add_problem_options(parser)
    parser.add_argument("--save", metavar="MODEL", help="write the model, for `predict` and `audit`")
    parser.add_argument("--save-libsvm", metavar="MODEL", help="write the model as a file for svm-predict")
    parser.add_argument(
        "--max-time", type=options.non_negative, metavar="SECONDS", help="then keep the best point so far"
    )
    parser.add_argument(
        "--memory", type=options.positive, metavar="MIB", help="for kernel values (default: 1024)"
    )
    options.add_solver_options(parser)
    options.add_output_options(parser, samples=True)


def run(args: argparse.Namespace) -> int:
    refuse_without_gap(args, "solver", "exact", "tol")
    if args.solver is not None and (args.max_time is not None or args.memory is not None):
        raise InputError("--max-time and --memory are for dualgap's own solvers; leave them or --solver out")
    if args.save_libsvm is not None:
        check_exportable(chosen_model(args), chosen_kernel(args), args.scale)
    check_outputs(args)
    raw = with_seed_note(args, training_data(args))
    data, scaler = scaled(args, raw)
    parts = solve_all(args, data)
    result, saved, export = result_of(data, parts), None, {}
    try:
        saved = save_model(args.save, raw, scaler, parts)
        export = _save_libsvm(args, raw, scaler, parts)
    finally:  # the report is worth having even if the disk is full
        status = show(args, result, data, {"saved": saved} | export)
    tell_saved(args.save, saved and f"saved the model as {saved}")
    return status


def save_model(path: str | None, data: Dataset, scaler: Scaler | None, parts: Parts) -> str | None:
    """Write the file if it was asked for and there is a model, and then return its name."""
    if path is None or not all(holds_model(report) for _, report in parts):
        return None
    from dualgap.io.stored.file import record, write_model  # loads msgspec

    write_model(record(data, scaler, parts), path)
    return path


def tell_saved(path: str | None, success: str | None) -> None:
    if path is not None:
        warn(success or f"there is no model, so {path} was not written")


@cold_start()
def solve_all(args: argparse.Namespace, data: Dataset) -> Parts:
    """Each pair's report, with its samples. A pair may take its share of the time that is left."""
    from tqdm import tqdm

    count = max(1, len(pairs(len(data.classes))))
    deadline = None if args.max_time is None else time.perf_counter() + args.max_time
    parts: list[tuple[Array, Report]] = []
    interrupted = False
    hidden = count == 1 or sys.stderr is None or not sys.stderr.isatty()
    with tqdm(_pairs(args, data), "pairs", count, leave=False, delay=1, disable=hidden) as bar:
        for samples, problem in bar:
            if isinstance(problem, Report):
                parts.append((samples, problem))
                continue
            seconds = args.max_time
            if deadline is not None and count > 1:
                seconds = max(0.0, deadline - time.perf_counter()) / (count - len(parts))
            try:
                report = _solved(args, problem, 0 if interrupted else seconds)
            except KeyboardInterrupt:
                if interrupted or not parts or args.solver is not None:
                    raise
                interrupted, report = True, _solved(args, problem, 0)  # keep the pairs that are done
            interrupted |= report.stopped_by == "interrupt"
            parts.append((samples, report))
    return parts


def _pairs(args: argparse.Namespace, data: Dataset) -> Iterable[tuple[Array, Problem | Report]]:
    """Each pair's samples, with its report if it was proved together with others, and else its problem."""
    if len(data.classes) < MANY_CLASSES or args.exact or args.solver is not None or args.max_time is not None:
        return data.problems(**settings(args))
    source = PairProblems(data.exact("X"), data.checked_labels(), data.exact("weights"), settings(args))
    proved = solve_together(source, tolerance(options.tolerance(args)), **_memory(args))
    return (proved.get(place) or source[place] for place in range(len(source)))


def _memory(args: argparse.Namespace) -> dict[str, Any]:
    return {} if args.memory is None else {"memory": max(1, int(args.memory * 2**20))}


def _solved(args: argparse.Namespace, problem: Problem, seconds: float | None) -> Report:
    tol = options.tolerance(args)
    if args.solver is not None:
        return dg.verify(problem, solver=args.solver, tol=tol, exact=args.exact, check_lambda=False)
    return dg.solve(problem, tol=tol, max_time=seconds, exact=args.exact, **_memory(args))


def _save_libsvm(
    args: argparse.Namespace, data: Dataset, scaler: Scaler | None, parts: Parts
) -> dict[str, Any]:
    """Write the file if it was asked for, and return what the JSON says of it."""
    if (path := args.save_libsvm) is None:
        return {}
    if not all(holds_model(report) and report.primal is not None for _, report in parts):
        warn(f"there is no model, so {path} was not written")
        return {"saved_libsvm": None}
    model, notes = exported(data, scaler, parts)
    write_atomically(path, model.text().encode())
    for line in (f"saved the model for svm-predict as {path}", *(f"  {note}" for note in notes)):
        warn(line)
    labels = dict(zip(data.layout.labels, class_numbers(data.classes), strict=True))
    return {"saved_libsvm": path, "libsvm_labels": labels or None}
