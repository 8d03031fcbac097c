"""Choose C and the kernel's parameters by validation, with every fit certified.

Without any list or value, the grid is C = 0.01 … 100, and for the Gaussian kernel γ = 1/(16d) … 16/d."""

import argparse
import re
from typing import Any

from dualgap.cli import options
from dualgap.cli.fit import save_model, solve_all, tell_saved
from dualgap.cli.output import check_outputs, exit_status, result_of, show
from dualgap.cli.problems import (
    NUMBERS,
    add_problem_options,
    chosen_kernel,
    chosen_model,
    scaled,
    training_data,
)
from dualgap.cli.terminal import warn
from dualgap.core.errors import InputError
from dualgap.core.numbers import Number
from dualgap.io.data.scaling import fit_scaler
from dualgap.selection.search import select
from dualgap.selection.study import selectable

AXES = {name: options.flag(name).lstrip("-") for name in NUMBERS}  # each with its word in --grid-…


def _numbers(text: str) -> list[Number]:
    return [options.number(word) for word in re.split(r"\s*[,;]\s*|\s+", text.strip(" ,[]"))]


def configure(parser: argparse.ArgumentParser) -> None:
    add_problem_options(parser, needs_file=False)
    parser.add_argument("--save", metavar="MODEL", help="fit the best cell on all rows, and write that model")
    add = parser.add_argument_group("the grid (lists, such as 0.1,1,10 or 1/4 1/2 1)").add_argument
    for name, word in AXES.items():
        add(f"--grid-{word}", dest=f"grid_{name}", metavar="LIST", nargs="+", action="extend")
    group = parser.add_argument_group("validation")
    add = group.add_mutually_exclusive_group().add_argument
    add("--folds", type=options.whole, metavar="K", help="k-fold, stratified by class (default: 5)")
    add("--loo", "--leave-one-out", action="store_true", help="exact leave-one-out")
    add(
        "--holdout",
        type=options.number,
        metavar="SIZE",
        help="a random hold-out of so many rows, or this share",
    )
    group.add_argument(
        "--repeats", type=options.whole, metavar="N", help="draws of the hold-out (default: 1)"
    )
    add = parser.add_argument_group("running").add_argument
    add(
        "--jobs",
        type=int,
        metavar="N",
        help="processes (default: all cores, unless the search is very small)",
    )
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    add("--checkpoint", metavar="FILE", help="keep finished work here; the same command resumes from it")
    options.add_tolerance_option(parser)
    options.add_output_options(parser)


def _grid(args: argparse.Namespace) -> dict[str, Any]:
    """Each axis. A list takes the words up to the next option, so FILE may be the last of them."""
    grid = {}
    for name, word in AXES.items():
        words, value = getattr(args, f"grid_{name}"), getattr(args, name)
        if words and value is not None:
            raise InputError(f"give {options.flag(name)} or --grid-{word}, not both")
        grid[name] = [] if words else value
        for place, text in enumerate(words or (), 1):
            try:
                grid[name] += _numbers(text)
            except argparse.ArgumentTypeError as error:
                if args.file is not None or place == 1 or place < len(words):
                    raise InputError(f"--grid-{word}: {error}") from None
                args.file = text
    if args.file is None:
        raise InputError("select needs a FILE; see `dualgap select --help`")
    return {name: values for name, values in grid.items() if values is not None}


def run(args: argparse.Namespace) -> int:
    grid, model = _grid(args), selectable(chosen_model(args))
    check_outputs(args)
    data = training_data(args)
    if args.scale and data.integers.get("X"):
        fit_scaler(data.X, data.weights).check_integers(data)
    try:
        result = select(
            data.X if args.scale else data.exact("X"),
            data.exact("y") if data.codes is None else data.checked_labels(),
            model=model.name,
            kernel=chosen_kernel(args),
            cv="loo" if args.loo else args.folds,
            holdout=args.holdout,
            repeats=args.repeats,
            seed=args.seed or 0,
            scale=args.scale,
            sample_weight=data.exact("weights"),
            tol=options.tolerance(args),
            n_jobs=args.jobs,
            scheduler=args.scheduler,
            checkpoint=args.checkpoint,
            **grid,
        )
    except KeyboardInterrupt:
        warn("the same command resumes" if args.checkpoint else "with --checkpoint FILE, a search can resume")
        raise
    saved, verdict = None, None
    try:
        if args.save is not None and result.best is not None:
            best = {name: value for name, value in result.best.parameters.items() if name != "lam"}
            plain = {"lam": None, "max_time": None, "memory": None, "solver": None, "exact": False}
            final = argparse.Namespace(**vars(args) | plain | best)
            trained, scaler = scaled(final, data)
            parts = solve_all(final, trained)
            verdict = result_of(trained, parts).verdict
            saved = save_model(args.save, data, scaler, parts)
    finally:  # the report is worth having even if the disk is full
        status = show(args, result, data, {"saved": saved})
    tell_saved(args.save, saved and f"saved the best cell as {saved} ({verdict})")
    return max(status, exit_status(verdict))
