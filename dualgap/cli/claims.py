"""Test every claim of the lectures, and a near miss of each that the same test must refute.

Without a file, on seeded random data. With one, on that data, with the kernel, C and ε that are given."""

import argparse
import sys
from dataclasses import replace

import numpy as np

from dualgap.cli import options
from dualgap.cli.output import print_json
from dualgap.cli.problems import NUMBERS, add_problem_options, build_problem, scaled, settings, training_data
from dualgap.cli.reading import given_file_options
from dualgap.cli.terminal import say
from dualgap.core.errors import InputError
from dualgap.core.problem import Problem
from dualgap.fitted.pairs import Labels, pair_problem
from dualgap.io.data.dataset import Dataset, counted
from dualgap.render.text import Section, as_text

_MOST_CLASSES = 20  # a target of more whole numbers than this is taken as a regression's
_FOR_A_FILE = ("model", "kernel", "variant", "scale", *NUMBERS)


def configure(parser: argparse.ArgumentParser) -> None:
    add_problem_options(parser, needs_file=False)
    parser.add_argument("--trials", type=options.whole, help="how many random data sets (default: 12)")
    options.add_output_options(parser, html=False)


def run(args: argparse.Namespace) -> int:
    if args.file is None and (given_file_options(args) or options.given(args, _FOR_A_FILE)):
        raise InputError("the options for a model or a file need a FILE; the random data varies them itself")
    data, problem = (None, None) if args.file is None else _read(args)

    from dualgap.claims import CLAIMS, check_all
    from dualgap.claims.cases import MAX_ROWS, SUBSAMPLES, TRIALS

    seed, trials = args.seed or 0, TRIALS if args.trials is None else args.trials
    results = check_all(problem, seed=seed, trials=trials, progress=sys.stderr is not None)
    about = f"{trials} random data sets, seed {seed}"
    if problem is not None:
        about = str(problem).partition(", ")[2]
        if np.count_nonzero(problem.weights) > MAX_ROWS:
            about += f"; {min(trials, SUBSAMPLES)} random subsamples of {MAX_ROWS} rows, seed {seed}"
    statuses = [result.status for result in results]
    refuted = sum(result.near_miss_refuted for result in results)
    if args.json:
        words = ("number", "statement", "hypotheses", "near_miss")
        claims = [
            result.to_dict() | {name: getattr(claim, name) for name in words}
            for claim, result in zip(CLAIMS, results, strict=True)
        ]
        print_json({"claims": claims, "seed": seed, "tested_on": about, "data": data and data.to_dict()})
    else:
        others = {"fails": "failed", "undecided": "undecided", "not-applicable": "not applicable"}
        answer = f"{statuses.count('holds')} of {len(results)} claims hold"
        answer += "".join(
            f", {statuses.count(key)} {word}" for key, word in others.items() if key in statuses
        )
        rows, remarks = [["", "claim", "result", "trials", "its near miss", ""]], []
        for claim, result in zip(CLAIMS, results, strict=True):
            miss = "refuted:" if result.near_miss_refuted else "NOT REFUTED:"
            rows.append(
                [str(claim.number), claim.name, result.status, str(result.trials), miss, claim.near_miss]
            )
            if result.holds is False:
                remarks.append(f"{claim.name} FAILS: {result.detail}")
            elif result.undecided:
                remarks.append(
                    f"{claim.name} is undecided on {counted(result.undecided, 'set')}: {result.detail}"
                )
            elif result.not_applicable and (data or not result.trials):
                where = f" to {counted(result.not_applicable, 'set')}" if result.trials else ""
                remarks.append(f"{claim.name} does not apply{where}: {result.detail}")
        lines = [f"{answer}; {refuted} of {len(results)} near misses refuted", about]
        sections = [
            Section(lines),
            Section(data.describe() if data else ()),
            Section(table=rows),
            Section(remarks),
        ]
        say(as_text(sections))
    return int(bool({"fails", "undecided"} & set(statuses)) or refuted < len(results))


def _read(args: argparse.Namespace) -> tuple[Dataset, Problem]:
    """Without --model, the target says whether this is a regression. Of many classes, two are taken."""
    epsilon = args.epsilon
    if args.model is None:
        args.epsilon = None  # it is SVR's, which is tried on labels too
    data, _ = scaled(args, training_data(args))
    if data.codes is not None and len(data.classes) > 2:
        numeric = not any(isinstance(label, str) for label in data.classes)
        are_values = numeric and (len(data.classes) > _MOST_CLASSES or any(x % 1 for x in data.classes))
        if args.model is not None or not are_values:
            return _two_largest_classes(args, data, epsilon)
        args.model, y = "svr", np.asarray(data.y, dtype=float)
        data = replace(data, y=y, codes=None, classes=(), layout=replace(data.layout, labels=()))
        data = data.noted("the target is taken as a regression's")
    return data, build_problem(args, data).with_parameters(epsilon=epsilon)


def _two_largest_classes(args: argparse.Namespace, data: Dataset, epsilon: float) -> tuple[Dataset, Problem]:
    assert data.codes is not None
    low, high = np.sort(np.argsort(-np.bincount(data.codes, data.weights), kind="stable")[:2])
    labels = Labels(data.classes, data.codes)
    _, problem = pair_problem(data.exact("X"), labels, (low, high), data.exact("weights"), **settings(args))
    names = f"{data.layout.labels[low]!r} and {data.layout.labels[high]!r}"
    note = f"the two largest classes are used, {names}; --model svr takes the target as numbers"
    return data.noted(note), problem.with_parameters(epsilon=epsilon)
