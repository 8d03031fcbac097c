"""Solve the primal and the dual apart through cvxpy, and check one against the other.

Without a file, do so for hard-svm, soft-svm and svr, on seeded random data and on bundled real data."""

import argparse

import dualgap as dg
from dualgap.cli import options
from dualgap.cli.output import check_outputs, exit_status, print_json, show
from dualgap.cli.problems import (
    add_problem_options,
    build_problem,
    refuse_without_gap,
    scaled,
    training_data,
    with_seed_note,
)
from dualgap.cli.reading import given_file_options
from dualgap.cli.standard_checks import standard_checks
from dualgap.cli.terminal import say
from dualgap.core.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    add_problem_options(parser, needs_file=False)
    options.add_form_option(parser)
    options.add_solver_options(parser)
    options.add_output_options(parser, samples=True)


def run(args: argparse.Namespace) -> int:
    refuse_without_gap(args, "solver", "exact", "tol", "form")
    check_outputs(args)
    if args.file is None:
        return _without_file(args)
    data, _ = scaled(args, with_seed_note(args, training_data(args)))
    problem, tol = build_problem(args, data), options.tolerance(args)
    return show(args, dg.verify(problem, solver=args.solver, tol=tol, exact=args.exact, form=args.form), data)


def _without_file(args: argparse.Namespace) -> int:
    for name in (*given_file_options(args), *options.given(args, ["scale", "samples"])):
        raise InputError(f"{options.flag(name)} needs a data file; give one, or leave it out")
    checks = standard_checks(args)
    if args.html is not None:
        dg.write_page(checks, args.html)
    if args.json:
        print_json(checks.to_dict())
    else:
        say(str(checks))
    return exit_status(checks.verdict)
