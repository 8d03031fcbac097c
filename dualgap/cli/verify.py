"""Solve the primal and the dual apart through cvxpy, and check one against the other.

Without a file, do so for hard-svm, soft-svm and svr, on seeded random data and on bundled real data.
Given FILE.py:NAME, prove your own cvxpy problem. That file is ordinary Python, run with your rights."""

import argparse
from typing import Any

import dualgap as dg
from dualgap.cli import options
from dualgap.cli.output import check_outputs, exit_status, print_json, show
from dualgap.cli.problems import (
    add_problem_options,
    build_problem,
    chosen_model,
    refuse_without_gap,
    scaled,
    training_data,
    with_seed_note,
)
from dualgap.cli.programs import add_program_options, load_program, names_program, source_file
from dualgap.cli.reading import given_file_options
from dualgap.cli.standard_checks import standard_checks
from dualgap.cli.terminal import say
from dualgap.core.errors import InputError

SETTINGS = ("solver", "tol", "atol", "exact", "form", "max_time")


def configure(parser: argparse.ArgumentParser) -> None:
    add_problem_options(parser, needs_file=False)
    options.add_form_option(parser)
    options.add_solver_options(parser)
    add = parser.add_argument
    add("--max-time", type=options.positive, metavar="SECONDS", help="stop then, with what is proved so far")
    add("--certificate", metavar="FILE", help="write the proof, for `dualgap recheck`")
    add_program_options(parser)
    options.add_output_options(parser, samples=True)


def run(args: argparse.Namespace) -> int:
    if names_program(args):
        return _of_program(args)
    refuse_without_gap(args, "solver", "exact", "tol", "form", "certificate")
    if args.certificate is not None and (model := chosen_model(args)).c_form is not None:
        raise InputError(
            f"a certificate cannot state {model.name}; leave --certificate out, or use {model.c_form}"
        )
    check_outputs(args)
    if args.file is None:
        return _without_file(args)
    data, _ = scaled(args, with_seed_note(args, training_data(args)))
    report = dg.verify(build_problem(args, data), **options.given(args, SETTINGS))
    try:
        return show(args, report, data)
    finally:
        _write_certificate(args, report)


def _of_program(args: argparse.Namespace) -> int:
    check_outputs(args, source_file(args.file))
    report = dg.verify(load_program(args.file), **options.given(args, SETTINGS))
    try:
        return _shown(args, report)
    finally:
        _write_certificate(args, report)


def _write_certificate(args: argparse.Namespace, report: Any) -> None:
    if args.certificate is not None:
        dg.write_certificate(report, args.certificate)


def _without_file(args: argparse.Namespace) -> int:
    for name in (
        *given_file_options(args),
        *options.given(args, ["scale", "samples", "max_time", "certificate"]),
    ):
        raise InputError(f"{options.flag(name)} needs a data file; give one, or leave it out")
    return _shown(args, standard_checks(args))


def _shown(args: argparse.Namespace, result: Any) -> int:
    if args.html is not None:
        dg.write_page(result, args.html)
    if args.json:
        print_json(result.to_dict())
    else:
        say(str(result))
    return exit_status(result.verdict)
