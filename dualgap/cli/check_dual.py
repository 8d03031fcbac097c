"""Test hand-derived duals against a model or a primal of your own, or two primals against each other.

Each answer runs in a process of its own, so one that crashes or loops does not stop the rest. It is ordinary
Python, run with your rights. The status is 0 only if every answer ends in no-counterexample."""

import argparse
import json
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from dualgap.cli import options
from dualgap.cli.output import print_json
from dualgap.cli.terminal import say
from dualgap.core.errors import InputError
from dualgap.core.models import WITH_DUAL, model_named
from dualgap.derive.result import DerivationReport


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("answers", nargs="+", metavar="FILE.py:FUNCTION", help="a function that returns a cvxpy problem")
    add(
        "--against",
        default="soft-svm",
        metavar="MODEL",
        help=f"{', '.join(WITH_DUAL)}, or a primal as FILE.py:FUNCTION (default: soft-svm)",
    )
    add(
        "--function",
        metavar="NAME",
        help="the function for each answer given as FILE.py alone, or as a folder",
    )
    place = "; a NAME in each answer's file, or FILE.py:NAME"
    add("--recover", metavar="NAME", help=f"a function that returns w or β, or a dict that may hold b{place}")
    add(
        "--instances",
        metavar="NAME",
        help=f"your own instances: a function of rng, a strategy or a list{place}",
    )
    add(
        "--parameter",
        type=_parameter,
        action="append",
        default=[],
        metavar="NAME=V,V",
        help="the values to try for a parameter, such as tau=0.2,0.9; it may be repeated",
    )
    tasks = ("classification", "regression", "multiclass")
    add("--task", choices=tasks, help="what y holds, for a primal of your own")
    add("--equivalent", action="store_true", help="each answer is a primal with the minimisers of --against")
    add("--mapping", metavar="NAME", help=f"with --equivalent: the map of the parameters{place}")
    add(
        "--scale",
        metavar="NAME",
        help=f"with --equivalent: --against's optimum over the answer's{place}, or a number",
    )
    add("--variable", metavar="NAME", help="with --equivalent: the variable to compare (default: w)")
    add("--seed", type=options.whole, default=0, help="of the random data sets (default: 0)")
    add("--examples", type=options.whole, default=100, help="random data sets or instances (default: 100)")
    add(
        "--timeout",
        type=options.positive,
        default=60,
        metavar="SECONDS",
        help="for each answer (default: 60)",
    )
    options.add_output_options(parser, html=False)


def _parameter(text: str) -> tuple[str, list[float]]:
    name, _, values = text.partition("=")
    try:
        return name, [int(word) if word.isdecimal() else float(word) for word in values.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is no NAME=V,V, such as tau=0.2,0.9") from None


def _job(args: argparse.Namespace) -> dict[str, Any]:
    """The arguments of derive.answer.outcome, but for the answer."""
    for flag in ("recover",) if args.equivalent else ("mapping", "scale", "variable"):
        if getattr(args, flag) is not None:
            raise InputError(f"--{flag} {'does not go with' if args.equivalent else 'needs'} --equivalent")
    functions = ("recover", "instances", "mapping", "scale")
    names = (*functions, "against", "variable", "task", "seed", "examples")
    job = {name: getattr(args, name) for name in names if getattr(args, name) is not None}
    with suppress(KeyError, ValueError):
        job["scale"] = float(job["scale"])
    named = {name: job.pop(name) for name in functions if isinstance(job.get(name), str)}
    if ":" in args.against:
        named["against"] = job.pop("against")
    elif not model_named(args.against).has_dual:
        raise InputError(f"{args.against} has no dual; choose one of {', '.join(WITH_DUAL)}")
    for file in filter(None, (place.rpartition(":")[0] for place in named.values())):
        Path(file).stat()
    return job | {"named": named, "equivalent": args.equivalent, "parameters": dict(args.parameter)}


def run(args: argparse.Namespace) -> int:
    job = _job(args)
    answers = [answer for word in args.answers for answer in _answers(word, args.function)]
    results = []
    for answer in answers:
        outcome = _in_a_process(answer, job, args.timeout)
        if "error" in outcome:
            if len(answers) == 1 or outcome["fatal"]:
                raise InputError(outcome["error"])
            outcome = _inconclusive(outcome["error"])
        results.append({"answer": answer} | outcome["report"])
        if not args.json:
            say(outcome["text"] if len(answers) == 1 else f"== {answer}\n{outcome['text']}\n")
    verdicts = [result["verdict"] for result in results]
    worst = next(
        verdict for verdict in ("refuted", "inconclusive", "no-counterexample") if verdict in verdicts
    )
    if args.json:
        print_json((results[0] if len(results) == 1 else {"verdict": worst}) | {"answers": results})
    elif len(results) > 1:
        say("\n".join(f"{result['verdict']:18} {result['answer']}" for result in results))
    return 0 if worst == "no-counterexample" else 1


def _answers(word: str, function: str | None) -> list[str]:
    path, _, name = word.rpartition(":")
    if not (path and name.isidentifier()):
        if function is None:
            raise InputError(f"{word!r} names no function; write FILE.py:FUNCTION, or add --function NAME")
        path, name = word, function
    files = sorted(Path(path).glob("*.py")) if Path(path).is_dir() else [Path(path)]
    if not files:
        raise InputError(f"the folder {path} holds no .py file")
    return [f"{file}:{name}" for file in files]


def _inconclusive(reason: str) -> dict[str, Any]:
    report = DerivationReport("inconclusive", reason)
    return {"report": report.to_dict(), "text": str(report)}


def _in_a_process(answer: str, job: dict[str, Any], timeout: float) -> dict[str, Any]:
    if not Path(file := answer.rpartition(":")[0]).is_file():
        return {"error": f"{file}: no such file", "fatal": False}
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "result.json")
        # -P: an answer called numpy.py or random.py in the current folder must not replace the library.
        command = [sys.executable, "-P", "-m", "dualgap.derive.answer", json.dumps(job | {"answer": answer})]
        nowhere = subprocess.DEVNULL
        try:
            process = subprocess.run(
                [*command, result],
                stdin=nowhere,
                stdout=nowhere,
                stderr=nowhere,
                timeout=min(timeout, 1e6),
            )
        except subprocess.TimeoutExpired:
            return _inconclusive(f"it did not finish in {timeout:g} s; look for a loop, or raise --timeout")
        if not result.exists():
            return _inconclusive(
                f"its process ended with the status {process.returncode}, before any verdict"
            )
        return json.loads(result.read_text(encoding="utf-8"))
