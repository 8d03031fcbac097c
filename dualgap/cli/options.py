"""The options that commands share. Each is None unless it was given, so none is ignored unnoticed."""

import argparse
import math
import re
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

DEFAULT_TOL = 1e-9


def number(text: str) -> int | float | Fraction:
    """An integer or a fraction exactly, and a decimal as its float64."""
    text = text.strip().replace("−", "-")
    try:
        if re.fullmatch(r"[-+]?\d+", text):
            return int(text)
        if "/" in text:
            top, bottom = (Fraction(number(part)) for part in text.split("/", 1))
            return top / bottom
        if math.isfinite(value := float(text)):
            return value
    except (ValueError, ZeroDivisionError, argparse.ArgumentTypeError):
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a finite number such as 10, 0.5, 1e-3 or 1/20")


def positive(text: str) -> float:
    if not 0 < (value := number(text)) < 1e305:
        raise argparse.ArgumentTypeError(f"it must be positive, not {text}")
    return float(value)


def non_negative(text: str) -> float:
    return 0.0 if number(text) == 0 else positive(text)


def interval(text: str) -> tuple[Any, Any]:
    """LOW:HIGH, two positive numbers in rising order."""
    if len(ends := text.split(":")) != 2:
        raise argparse.ArgumentTypeError(f"{text!r} is not a range LOW:HIGH, such as 0.01:100")
    low, high = map(number, ends)
    if not 0 < low < high:
        raise argparse.ArgumentTypeError(f"it needs 0 < LOW < HIGH, not {text}")
    return low, high


def add_range_options(parser: argparse._ActionsContainer, purpose: str) -> None:
    """`args.range_C` and `args.range_lam`, of which at most one is given."""
    add = parser.add_mutually_exclusive_group().add_argument
    add("--range-C", type=interval, metavar="LOW:HIGH", help=purpose)
    add("--range-lambda", dest="range_lam", type=interval, metavar="LOW:HIGH", help="the same in λ = 1/(2C)")


def flag(name: str) -> str:
    """The option that sets this attribute of the arguments."""
    return {"C": "-C", "lam": "--lambda"}.get(name, "--" + name.replace("_", "-"))


def given(args: argparse.Namespace, names: Iterable[str]) -> dict[str, Any]:
    """The values of those of these options that were given."""
    values = {name: getattr(args, name, None) for name in names}
    return {name: value for name, value in values.items() if value is not None and value is not False}


def whole(text: str) -> int:
    if not re.fullmatch(r"\d{1,18}", text.strip()):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)


def _tolerance(text: str) -> float:
    if not 0 < (value := positive(text)) < 1:
        raise argparse.ArgumentTypeError(f"it is a relative gap, so it must be below 1, not {text}")
    return value


def add_tolerance_option(parser: argparse.ArgumentParser) -> None:
    """`args.tol` is None unless given; `tolerance(args)` supplies the default."""
    parser.add_argument(
        "--tol", type=_tolerance, help="the relative gap that counts as optimal (default: 1e-9)"
    )


def tolerance(args: argparse.Namespace) -> float:
    return DEFAULT_TOL if args.tol is None else args.tol


def add_solver_options(parser: argparse.ArgumentParser) -> None:
    add_tolerance_option(parser)
    parser.add_argument(
        "--solver", metavar="NAME", help="an installed cvxpy solver, such as OSQP or CLARABEL"
    )
    parser.add_argument("--exact", action="store_true", help="find the optimum in exact arithmetic")


def add_form_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--form", metavar="NAME", help="which of the model's primal forms to solve")


def add_output_options(parser: argparse.ArgumentParser, *, html: bool = True, samples: bool = False) -> None:
    """What `dualgap.cli.output.show` reads."""
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print one JSON object, and nothing else")
    if html:
        add("--html", metavar="FILE", help="write the report as one page that works offline")
    if samples:
        add("--samples", metavar="FILE", help="write each sample's score, multiplier and role as CSV")
