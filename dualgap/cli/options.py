"""The options that commands share. Each is None unless it was given, so none is ignored unnoticed."""

import argparse
import math
import re
from fractions import Fraction

from dualgap.core.models import MODELS

DEFAULT_TOL = 1e-9
KERNELS = {"linear": "linear", "polynomial": "polynomial", "gaussian": "gaussian"}
KERNELS |= {"poly": "polynomial", "rbf": "gaussian"}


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


def flag(name: str) -> str:
    """The option that sets this attribute of the arguments."""
    return "--" + name.replace("_", "-")


def whole(text: str) -> int:
    if not re.fullmatch(r"\d{1,18}", text.strip()):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)


def _tolerance(text: str) -> float:
    if not 0 < (value := positive(text)) < 1:
        raise argparse.ArgumentTypeError(f"it is a relative gap, so it must be below 1, not {text}")
    return value


def add_model_options(parser: argparse.ArgumentParser) -> None:
    """What `dualgap.cli.problems.build_problem` reads."""
    add = parser.add_argument_group("the model (numbers may be fractions, such as 1/20)").add_argument
    add("--model", metavar="NAME", help=f"{', '.join(MODELS)} (default: soft-svm)")
    add(
        "--kernel",
        type=str.lower,
        choices=KERNELS,
        metavar="NAME",
        help="linear (default), polynomial or gaussian; poly and rbf are accepted",
    )
    add("--gamma", type=number, help="γ of the polynomial and Gaussian kernels (default: 1/d)")
    add("--degree", type=whole, help="of the polynomial kernel (default: 3)")
    add("--coef0", type=number, help="of the polynomial kernel (default: 1)")
    add("-C", "--C", type=number, help="the cost of a violation (default: 1)")
    add("--lambda", dest="lam", type=number, metavar="LAMBDA", help="in place of C = 1/(2λ)")
    add("--epsilon", type=number, help="half the width of the tube of svr (default: 0.1)")
    add("--variant", metavar="NAME", help="of platt: plain (default), smoothed or out-of-fold")
    add("--seed", type=whole, help="for whatever is random (default: 0)")
    add("--scale", action="store_true", help="map each feature's range to [−1, 1] first")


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


def add_output_options(parser: argparse.ArgumentParser, *, html: bool = True, samples: bool = False) -> None:
    """What `dualgap.cli.output.show` reads."""
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print one JSON object, and nothing else")
    if html:
        add("--html", metavar="FILE", help="write the report as one page that works offline")
    if samples:
        add("--samples", metavar="FILE", help="write each sample's score, multiplier and role as CSV")
