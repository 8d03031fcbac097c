"""FILE.py:NAME in place of a data file: the user's own cvxpy problem, for `verify` and `compare`."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from dualgap.api.arguments import is_program
from dualgap.cli import options
from dualgap.core.errors import InputError


def add_program_options(parser: argparse.ArgumentParser) -> Any:
    group = parser.add_argument_group(
        "your own cvxpy problem: FILE.py:NAME, a problem or a function that returns one"
    )
    group.add_argument(
        "--atol", type=options.non_negative, help="an absolute gap that is enough (default: 0)"
    )
    return group


def names_program(args: argparse.Namespace) -> bool:
    """Whether FILE is Python. The options of data files and models are then refused, and else --atol is."""
    word = (args.file or "").lower()
    if not (word.endswith(".py") or word.rpartition(":")[0].endswith(".py")):
        if args.atol is not None:
            raise InputError("--atol is for a cvxpy problem, given as FILE.py:NAME; leave it out")
        return False
    own = {"file", "solver", "tol", "atol", "max_time", "exact", "json", "html", "certificate"}
    for name in options.given(args, sorted(vars(args).keys() - own)):
        raise InputError(f"{options.flag(name)} does not apply to a cvxpy problem; leave it out")
    if word.endswith(".py"):
        raise InputError(f"{args.file} names no problem; write {args.file}:NAME")
    return True


def source_file(word: str) -> str:
    return word.rpartition(":")[0]


def load_program(word: str) -> Any:
    """Run the file, which is ordinary Python with the user's rights, and take the problem from it."""
    from dualgap.derive.answer import functions
    from dualgap.derive.calling import described
    from dualgap.derive.solving import Unsettled

    file, _, name = word.rpartition(":")
    if not Path(file).is_file():
        raise InputError(f"{file}: no such file")
    if not name.isidentifier():
        raise InputError(f"{word!r} names no problem; write {file}:NAME")
    with _as_a_script(file):
        try:
            (found,) = functions(file, name)
        except Unsettled as error:
            raise InputError(str(error)) from None
        except InputError:
            raise InputError(
                f"{file} defines no {name!r}; name a cvxpy problem, or a function that returns one"
            ) from None
        is_function = callable(found)
        try:
            problem = found() if is_function else found
        except (Exception, SystemExit) as error:
            raise InputError(f"{name}() raised {described(error, str(Path(file).resolve()))}") from None
    if not is_program(problem):
        what = f"{name}() returned" if is_function else f"{name} is"
        raise InputError(f"{what} a {type(problem).__name__}, not a cvxpy problem")
    return problem


@contextmanager
def _as_a_script(file: str) -> Iterator[None]:
    """The file may print, read its arguments, change folder or show a plot, and leave our output whole."""
    arguments, folder, output = sys.argv, os.getcwd(), os.dup(1)
    sys.argv = [file]
    os.environ.setdefault("MPLBACKEND", "agg")
    os.dup2(2, 1)  # compiled solvers write to the descriptor itself
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        if sys.__stdout__ is not None:
            sys.__stdout__.flush()
        os.dup2(output, 1)
        os.close(output)
        os.chdir(folder)
        sys.argv = arguments
