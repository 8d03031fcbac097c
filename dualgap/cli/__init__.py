"""Private. The `dualgap` command: from its words to an exit status, with one message for whatever goes wrong.

It may import any other package, and nothing imports it.
"""

import argparse
import importlib
import os
import re
import shlex
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import dualgap
from dualgap.cli.terminal import say, use_utf8, warn
from dualgap.core.errors import InputError, OptionsNeededError

# Each command is the module of its name (with _ for -), which has `configure(parser)` and
# `run(args) -> exit status`. Only the module of the command that is asked for is imported.
COMMANDS = {
    "verify": "solve the primal and the dual apart, and check one against the other",
    "fit": "train a model by the fastest route that ends in a proof, and save it",
    "predict": "apply a saved model, or one of LIBSVM or LIBLINEAR, to a file",
    "audit": "recheck a trained model against its data",
    "claims": "test every claim of the lectures, on random data or on a file",
    "compare": "run each installed solver on the primal and the dual, and judge each answer",
    "models": "print the map of models, with their forms and QP sizes",
    "select": "choose C and the kernel's parameters by certified validation",
    "path": "solve for every C in a range, and prove all of it",
    "check-dual": "test hand-derived duals against a model",
    "recheck": "redo the proof in a certificate, and print the problem that it is about",
}
BAD_INPUT, INTERRUPTED, BROKEN_PIPE = 2, 130, 141


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")

    def print_help(self, file: object = None) -> None:
        say(self.format_help().rstrip())


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. The status is 0 for `optimal`, 1 for another verdict and 2 for bad input."""
    try:
        use_utf8()
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: warn(f"dualgap: warning: {message}")
            return _run([str(word) for word in (sys.argv[1:] if argv is None else argv)])
    except SystemExit as stop:  # argparse, after --help
        return int(stop.code or 0)
    except BrokenPipeError:
        _discard_output()
        return BROKEN_PIPE
    except KeyboardInterrupt:
        warn("dualgap: interrupted")
        return INTERRUPTED
    except InputError as error:
        message = str(error)
    except MemoryError:
        message = "there is not enough memory; use fewer rows or features, or `dualgap fit` with --memory"
    except ImportError as error:
        if "failed to map segment" not in str(error):  # how the loader meets a cap on memory
            raise
        message = "there is not enough memory to load the numerical libraries; raise the cap on memory"
    except OSError as error:
        message = f"{error.filename or 'input or output failed'}: {error.strerror or error}"
        if error.filename is None:
            _discard_output()
    warn(f"dualgap: error: {message}")
    return BAD_INPUT


def _run(words: list[str]) -> int:
    if not words or words[0] not in COMMANDS:
        return _overview(words)
    module = importlib.import_module(f"dualgap.cli.{words[0].replace('-', '_')}")
    parser = Parser(prog=f"dualgap {words[0]}", description=module.__doc__, allow_abbrev=False)
    module.configure(parser)
    try:
        return module.run(parser.parse_intermixed_args(_with_negative_values(words[1:])))
    except OptionsNeededError as error:
        command = shlex.join(["dualgap", *words, *error.words])
        raise InputError(f"{error}. This command reads the table: {command}") from None


def _overview(words: list[str]) -> int:
    if words[:1] == ["--version"]:
        say(f"dualgap {dualgap.__version__}")
        return 0
    if words[:1] == ["help"] and words[1:]:
        return _run([words[1], "--help"])
    if words and words[0] not in ("-h", "--help", "help"):
        raise InputError(f"{words[0]!r} is not a command; choose one of {', '.join(COMMANDS)}")
    width = max(map(len, COMMANDS))
    lines = ["usage: dualgap COMMAND …", "", "Kernel machines that come with a proof.", ""]
    lines += [f"  {name:{width}}  {summary}" for name, summary in COMMANDS.items()]
    lines += ["", "`dualgap COMMAND --help` lists a command's options, and `dualgap --version` the version."]
    (say if words else warn)("\n".join(lines))
    return 0 if words else BAD_INPUT


def _with_negative_values(words: list[str]) -> list[str]:
    """argparse takes -1/2 and -1e-3 for options, unless they are joined to theirs by =."""
    joined: list[str] = []
    for word in words:
        if joined and re.match(r"-(\.?\d|inf$)", word) and re.fullmatch(r"--?[A-Za-z][\w-]*", joined[-1]):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def _discard_output() -> None:
    """Python flushes standard output once more at exit, and would report the same fault again."""
    if sys.stdout is sys.__stdout__ and (stream := sys.__stdout__) is not None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
