"""Run each installed cvxpy solver on the primal and on the dual, and set its word beside the verifier's.

Each answer is judged on its own, unrepaired, against the certified optimum. Given FILE.py:NAME, the solvers
get your own cvxpy problem, and --tol is 1e-6 by default."""

import argparse
import sys
from dataclasses import asdict, dataclass
from typing import Any

import dualgap as dg
from dualgap.cli import options
from dualgap.cli.output import check_outputs, exit_status, print_json
from dualgap.cli.problems import add_problem_options, build_problem, scaled, training_data, with_seed_note
from dualgap.cli.programs import add_program_options, load_program, names_program, source_file
from dualgap.cli.terminal import say
from dualgap.core.errors import InputError
from dualgap.render.text import Section, as_text, number


@dataclass(frozen=True, eq=False)
class SolverRuns:
    """The report on the optimum, each solver's run, and words on the problem and its data."""

    best: Any
    runs: list[Any]
    tol: float
    problem: str
    data: list[str]

    @property
    def verdict(self) -> str:
        return self.best.verdict

    def _sections(self) -> list[Section]:
        rows = [["solver", "side", "claimed", "its value", "found", "relative gap", "seconds", ""]]
        for entry in self.runs:
            value = "" if entry.value is None else number(entry.value, 12)
            gap = "" if entry.relative_gap is None else number(entry.relative_gap, 2)
            words = [entry.solver, entry.side, entry.claimed, value, entry.found or "", gap]
            rows.append([*words, f"{entry.seconds:.3f}", entry.fault or ""])
        claimed = [entry for entry in self.runs if entry.claimed == "optimal"]
        proved = sum(entry.found == "optimal" for entry in claimed)
        called = "1 answer that was" if len(claimed) == 1 else f"{len(claimed)} answers that were"
        verb = "is" if proved == 1 else "are"
        tally = f"of {called} called optimal, {proved} {verb} proved so at tol = {self.tol:g}"
        answer = Section([f"{self.verdict}: {self.best.reason}", tally, self.problem])
        return [answer, Section(self.data), Section(table=rows)]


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
    add_program_options(parser).add_argument("--exact", action="store_true", help="find the optimum exactly")
    options.add_output_options(parser)


def run(args: argparse.Namespace) -> int:
    is_program = names_program(args)
    check_outputs(args, source_file(args.file) if is_program else None)
    watched = sys.stderr is not None and sys.stderr.isatty()
    comparison, extra = (_of_program if is_program else _of_data)(
        args, seconds=args.max_time, progress=watched
    )
    try:
        if args.json:
            print_json(comparison.best.to_dict() | {"solvers": list(map(asdict, comparison.runs))} | extra)
        else:
            say(as_text(comparison._sections()))
    finally:
        if args.html is not None:
            dg.write_page(comparison, args.html)
    return exit_status(comparison.verdict)


def _of_program(args: argparse.Namespace, **settings: Any) -> tuple[SolverRuns, dict[str, Any]]:
    from dualgap.api.comparing import compare_program
    from dualgap.render.programs import summary

    settings |= options.given(args, ["tol", "atol", "exact"])
    best, runs = compare_program(load_program(args.file), args.solver, **settings)
    return SolverRuns(best, runs, best.tol, summary(best.problem), []), {}


def _of_data(args: argparse.Namespace, **settings: Any) -> tuple[SolverRuns, dict[str, Any]]:
    if args.exact:
        raise InputError("compare takes --exact for a cvxpy problem only; leave it out")
    data, _ = scaled(args, with_seed_note(args, training_data(args)))
    problem, tol = build_problem(args, data), options.tolerance(args)

    from dualgap.api.comparing import compare

    best, runs = compare(problem, args.solver, form=args.form, tol=tol, **settings)
    return SolverRuns(best, runs, tol, str(problem), data.describe()), {"data": data.to_dict()}
