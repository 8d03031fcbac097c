"""Solve the primal and the dual apart through cvxpy, and check one against the other.

Without a file, do so for three models on seeded random data and on bundled real data."""

import argparse

import dualgap as dg
from dualgap.cli import options
from dualgap.cli.output import check_outputs, show
from dualgap.cli.problems import build_problem, scaled, training_data, with_seed_note
from dualgap.cli.reading import FILE_HELP, add_file_options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help=FILE_HELP)
    parser.add_argument("--form", metavar="NAME", help="which of the model's primal forms to solve")
    options.add_solver_options(parser)
    options.add_model_options(parser)
    options.add_output_options(parser, samples=True)
    add_file_options(parser)


def run(args: argparse.Namespace) -> int:
    check_outputs(args)
    data, _ = scaled(args, with_seed_note(args, training_data(args)))
    problem = build_problem(args, data)
    report = dg.verify(
        problem, solver=args.solver, tol=options.tolerance(args), exact=args.exact, form=args.form
    )
    return show(args, report, data)
