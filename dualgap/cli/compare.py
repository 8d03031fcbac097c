"""Run each installed cvxpy solver on the primal and on the dual, and set its word beside the verifier's.

Each answer is judged on its own, unrepaired, against the certified optimum."""

import argparse
import sys
from dataclasses import asdict

from dualgap.cli import options
from dualgap.cli.output import print_json
from dualgap.cli.problems import add_problem_options, build_problem, scaled, training_data, with_seed_note
from dualgap.cli.terminal import say
from dualgap.render.text import Section, as_text, number


def configure(parser: argparse.ArgumentParser) -> None:
    add_problem_options(parser)
    options.add_form_option(parser)
    parser.add_argument(
        "--solver", metavar="NAME", action="append", help="only this solver; repeat it for more"
    )
    parser.add_argument(
        "--max-time",
        type=options.positive,
        default=10.0,
        metavar="SECONDS",
        help="for each run (default: 10)",
    )
    options.add_tolerance_option(parser)
    options.add_output_options(parser, html=False)


def run(args: argparse.Namespace) -> int:
    data, _ = scaled(args, with_seed_note(args, training_data(args)))
    problem, tol = build_problem(args, data), options.tolerance(args)

    from dualgap.api.comparing import compare

    watched = sys.stderr is not None and sys.stderr.isatty()
    best, runs = compare(
        problem, args.solver, form=args.form, tol=tol, seconds=args.max_time, progress=watched
    )
    if args.json:
        print_json(best.to_dict() | {"solvers": [asdict(entry) for entry in runs], "data": data.to_dict()})
    else:
        rows = [["solver", "side", "claimed", "its value", "found", "relative gap", "seconds", ""]]
        for entry in runs:
            value = "" if entry.value is None else number(entry.value, 12)
            gap = "" if entry.relative_gap is None else number(entry.relative_gap, 2)
            words = [entry.solver, entry.side, entry.claimed, value, entry.found or "", gap]
            rows.append([*words, f"{entry.seconds:.3f}", entry.fault or ""])
        claimed = [entry for entry in runs if entry.claimed == "optimal"]
        proved = sum(entry.found == "optimal" for entry in claimed)
        tally = f"of {len(claimed)} answers that were called optimal, {proved} are proved so at tol = {tol:g}"
        answer = Section([f"{best.verdict}: {best.reason}", tally, str(problem)])
        say(as_text([answer, Section(data.describe()), Section(table=rows)]))
    return int(best.verdict != "optimal")
