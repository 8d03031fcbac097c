"""Solve for every C in a range, and prove all of it. The model's loss must be piecewise linear.

Ctrl-C keeps the part that is proved so far."""

import argparse
import io
import os

import dualgap as dg
from dualgap.api.paths.tracing import WITH_A_PATH, check_path, range_of_C
from dualgap.cli import options
from dualgap.cli.output import check_outputs, show
from dualgap.cli.problems import (
    add_problem_options,
    build_problem,
    chosen_model,
    scaled,
    training_data,
    with_seed_note,
)
from dualgap.core.errors import InputError
from dualgap.core.files import write_atomically
from dualgap.core.problem import make_problem

DEFAULT_RANGE = (0.01, 100)
PLOT_FORMATS = ("png", "svg", "pdf")


def configure(parser: argparse.ArgumentParser) -> None:
    add_problem_options(parser, models=WITH_A_PATH)
    options.add_range_options(parser, "the range of C (default: 0.01:100)")
    options.add_tolerance_option(parser)
    add = parser.add_argument
    add("--max-time", type=options.positive, metavar="SECONDS", help="stop then, with what is proved so far")
    add("--plot", type=_plot_file, metavar="FILE", help="draw the curves against C, as .png, .svg or .pdf")
    options.add_output_options(parser)


def _format_of(name: str) -> str:
    return os.path.splitext(name)[1][1:].lower()


def _plot_file(name: str) -> str:
    if _format_of(name) not in PLOT_FORMATS:
        raise argparse.ArgumentTypeError(f"{name!r} must end in .png, .svg or .pdf")
    return name


def run(args: argparse.Namespace) -> int:
    for name in options.given(args, ["C", "lam"]):
        flag = options.flag(name)
        raise InputError(f"a path takes a range, not {flag}: --range-{flag.lstrip('-')} LOW:HIGH")
    low, high = range_of_C(None if args.range_lam else args.range_C or DEFAULT_RANGE, args.range_lam)
    check_path(make_problem(chosen_model(args), [[0], [0]], [-1, 1]), low, high)  # the file may be large
    check_outputs(args)
    data, _ = scaled(args, with_seed_note(args, training_data(args)))
    path = dg.path(build_problem(args, data), C=(low, high), **options.given(args, ["tol", "max_time"]))
    try:
        return show(args, path, data)
    finally:
        if args.plot is not None:
            _write_plot(path, args.plot)


def _write_plot(path: "dg.Path", name: str) -> None:
    from matplotlib.figure import Figure

    from dualgap.plots import path_curves

    figure, image = Figure(figsize=(10, 7.4), layout="constrained"), io.BytesIO()
    path_curves(path, figure.subplots(2, 2))
    figure.savefig(image, format=_format_of(name), dpi=130)
    write_atomically(name, image.getvalue())
