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
from dualgap.io.data.cells import MISSING_TEXT, levels_of
from dualgap.io.data.dataset import Dataset
from dualgap.io.data.reader import class_factors, class_weighted
from dualgap.io.data.scaling import fit_scaler
from dualgap.selection.search import select
from dualgap.selection.study import Range, selectable

AXES = {name: options.flag(name).lstrip("-") for name in NUMBERS}  # each with its word in --grid-…


def _numbers(text: str) -> list[Number]:
    return [options.number(word) for word in re.split(r"\s*[,;]\s*|\s+", text.strip(" ,[]"))]


def configure(parser: argparse.ArgumentParser) -> None:
    add_problem_options(parser, needs_file=False)
    parser.add_argument("--save", metavar="MODEL", help="fit the best cell on all rows, and write that model")
    add = parser.add_argument_group("the grid (lists, such as 0.1,1,10 or 1/4 1/2 1)").add_argument
    for name, word in AXES.items():
        add(f"--grid-{word}", dest=f"grid_{name}", metavar="LIST", nargs="+", action="extend")
    options.add_range_options(parser.add_argument_group("a range"), "every C in it, in place of a list")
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
    group.add_argument(
        "--groups", "--group", metavar="COLUMN", help="hold out together the rows that agree here"
    )
    group.add_argument(
        "--scoring", metavar="NAME", help="choose by this scikit-learn scorer, such as roc_auc"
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
    grid: dict[str, Any] = {}
    for name, word in AXES.items():
        words, value = getattr(args, f"grid_{name}"), getattr(args, name)
        if words and value is not None:
            raise InputError(f"give {options.flag(name)} or --grid-{word}, not both")
        if (span := getattr(args, f"range_{name}", None)) and (words or value is not None):
            raise InputError(f"--range-{word} takes the place of {options.flag(name)} and --grid-{word}")
        grid[name] = Range(*span) if span else [] if words else value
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


def _class_weight(args: argparse.Namespace, data: Dataset) -> Any:
    if args.class_weight is None:
        return None
    by_label = dict(zip(data.classes, class_factors(data, args.class_weight).tolist(), strict=True))
    return "balanced" if args.class_weight == "balanced" else by_label


def _validation(args: argparse.Namespace, data: Dataset) -> dict[str, Any]:
    """The keywords of `select` that say which rows are held out."""
    if args.groups is None:
        return {"cv": "loo" if args.loo else args.folds, "holdout": args.holdout, "repeats": args.repeats}
    from sklearn.model_selection import GroupKFold, LeaveOneGroupOut, StratifiedGroupKFold

    if args.holdout is not None or args.repeats is not None:
        raise InputError("--groups goes with --folds or --loo; leave --holdout and --repeats out")
    name, by_row = data.kept[0]
    for row in (row for row in data.rows if by_row[row].lower() in MISSING_TEXT):
        raise InputError(f"row {row}, column {name!r}: the group is missing; fill it, or delete the row")
    groups = levels_of((by_row[row] for row in data.rows), ".", args.keep_case).codes
    count = int(groups.max()) + 1
    if not 2 <= (folds := min(5, count) if args.folds is None else args.folds) <= count:
        raise InputError(
            f"column {name!r} has {count:,} groups: there must be at least 2 folds, and a group for each"
        )
    kind = GroupKFold if data.codes is None else StratifiedGroupKFold
    splitter = (
        LeaveOneGroupOut() if args.loo else kind(folds, shuffle=True, random_state=(args.seed or 0) % 2**32)
    )
    return {"cv": splitter, "groups": groups}


def run(args: argparse.Namespace) -> int:
    grid, model = _grid(args), selectable(chosen_model(args))
    check_outputs(args)
    data = training_data(args, class_weight=(), keep=() if args.groups is None else (args.groups,))
    if args.scale and data.integers.get("X"):
        fit_scaler(data.X, data.weights).check_integers(data)
    try:
        result = select(
            data.X if args.scale else data.exact("X"),
            data.exact("y") if data.codes is None else data.checked_labels(),
            model=model.name,
            kernel=chosen_kernel(args),
            **_validation(args, data),
            class_weight=_class_weight(args, data),
            scoring=args.scoring,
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
            weighted = class_weighted(data, args.class_weight)
            trained, scaler = scaled(final, weighted)
            parts = solve_all(final, trained)
            verdict = result_of(trained, parts).verdict
            saved = save_model(args.save, weighted, scaler, parts)
    finally:  # the report is worth having even if the disk is full
        status = show(args, result, data, {"saved": saved})
    tell_saved(args.save, saved and f"saved the best cell as {saved} ({verdict})")
    return max(status, exit_status(verdict))
