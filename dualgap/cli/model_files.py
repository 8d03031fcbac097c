"""LIBSVM's and LIBLINEAR's model files in `dualgap audit`."""

import argparse
import re

from dualgap.auditing.files import FileOptions, checked_options, file_fit
from dualgap.auditing.result import audit_fit
from dualgap.cli import options
from dualgap.cli.output import show
from dualgap.cli.reading import load_data
from dualgap.cli.terminal import warn
from dualgap.core.errors import InputError
from dualgap.core.files import write_atomically
from dualgap.core.numbers import Number
from dualgap.io.data.source import source_name
from dualgap.io.peers import ModelFile, parse_model_file

_FLAGS = {"C": "-C", "epsilon": "--epsilon", "nu": "--nu", "class_weight": "--class-weight"}
_FLAGS |= {"free_intercept": "--free-intercept", "save": "--save"}


def _class_weight(text: str) -> tuple[str, Number]:
    label, _, weight = text.rpartition("=")
    if not label:
        raise argparse.ArgumentTypeError(f"{text!r} is not LABEL=WEIGHT, such as 1=2.5")
    return label.strip(), options.positive(weight)


def add_training_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "for a LIBSVM or LIBLINEAR model file, which does not record them"
    ).add_argument
    add("-C", "--C", "-c", type=options.number, help="the cost of training (-c)")
    add("--epsilon", type=options.number, help="half the width of the tube (-p; default: 0.1)")
    add("--nu", type=options.number, help="ν (-n; by default it is read off the multipliers)")
    add("--class-weight", type=_class_weight, action="append", metavar="LABEL=WEIGHT", help="for each -w")
    add("--free-intercept", action="store_true", default=None, help="LIBLINEAR was given -R")
    add("--save", metavar="MODEL", help="write the repaired model, in the same format")


def refuse_training_options(args: argparse.Namespace) -> None:
    for name, flag in _FLAGS.items():
        if getattr(args, name) is not None:
            raise InputError(
                f"{flag} is for LIBSVM and LIBLINEAR model files, and this is dualgap's; leave it out"
            )


def foreign_model(content: bytes, path: str) -> ModelFile | None:
    """The model, if the file is LIBSVM's or LIBLINEAR's."""
    if re.match(
        rb"\x80[\x02-\x05]|c[\w.]+\n\w+\n|\(dp\d|x[\x01^\x9c\xda]", content
    ):  # the last is joblib's zlib
        raise InputError(
            f"{source_name(path)}: it looks like a pickle, which is never loaded because it can run code; if "
            "you trust it, load it in Python and call dualgap.audit(model, X, y)"
        )
    try:
        model = parse_model_file(content)
        if model is None and content.strip() and b"{" not in content[:100]:
            raise InputError(
                "it is not a dualgap model file, nor LIBSVM's or LIBLINEAR's; give the model, then the data"
            )
        return model
    except InputError as error:
        raise type(error)(f"{source_name(path)}: {error}") from None


def audit_foreign(args: argparse.Namespace, model: ModelFile) -> int:
    given = FileOptions(
        args.C, args.epsilon, args.nu, dict(args.class_weight or ()), bool(args.free_intercept)
    )
    checked_options(model, given)  # before the data, which may be large
    if getattr(model, "kernel", None) == "precomputed" and args.index_base is None:
        args.index_base = 0
    data = load_data(args, model.task)
    audit, saved = audit_fit(file_fit(model, data, given), options.tolerance(args)), None
    try:
        if args.save is not None:
            write_atomically(args.save, audit.repaired.text().encode())
            saved = args.save
    finally:
        status = show(args, audit, data, {"saved": saved})
    if saved is not None:
        warn(f"saved the repaired model as {saved}")
    return status
