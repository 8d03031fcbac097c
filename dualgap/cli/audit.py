"""Recheck a trained model against the data that it was trained on.

For a file that `dualgap fit --save` wrote, the certificate is recomputed from the data, without solving.
For a LIBSVM or LIBLINEAR model file, give the -C of training: the report says how far the model is above the
optimum, and why. A pickle is never loaded; audit scikit-learn's models with dualgap.audit in Python."""

import argparse
import re

from dualgap.auditing.files import FileOptions, checked_options, file_fit
from dualgap.auditing.result import audit_fit
from dualgap.cli import options
from dualgap.cli.output import check_outputs, result_of, show
from dualgap.cli.reading import FILE_HELP, add_file_options, load_data
from dualgap.cli.terminal import warn
from dualgap.core.errors import InputError
from dualgap.core.files import write_atomically
from dualgap.core.numbers import Number
from dualgap.io.data.source import errors_naming, read_bytes
from dualgap.io.peers import ModelFile, parse_model_file
from dualgap.io.stored.file import parse_model
from dualgap.io.stored.model import SavedModel
from dualgap.io.stored.recheck import recheck

_FOR_PEERS = ("C", "epsilon", "nu", "class_weight", "free_intercept", "save")
_PICKLE = re.compile(rb"\x80[\x02-\x05]|c[\w.]+\n\w+\n|\(dp\d|x[\x01^\x9c\xda]")  # the last is joblib's zlib


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model_file", metavar="MODEL", help="from `dualgap fit --save`, svm-train or liblinear-train"
    )
    parser.add_argument("file", metavar="FILE", help=FILE_HELP)
    options.add_tolerance_option(parser)
    group = parser.add_argument_group("for a LIBSVM or LIBLINEAR model file, which does not record them")
    add = group.add_argument
    add("-C", "--C", "-c", type=options.number, help="the cost of training (-c)")
    add("--epsilon", type=options.number, help="half the width of the tube (-p; default: 0.1)")
    add("--nu", type=options.number, help="ν (-n; by default it is read off the multipliers)")
    add("--class-weight", type=_class_weight, action="append", metavar="LABEL=WEIGHT", help="for each -w")
    add("--free-intercept", action="store_true", help="LIBLINEAR was given -R")
    add("--save", metavar="MODEL", help="write the repaired model, in the same format")
    options.add_output_options(parser, samples=True)
    add_file_options(parser, training=False)


def run(args: argparse.Namespace) -> int:
    check_outputs(args)
    with errors_naming(args.model_file):
        model = _any_model(read_bytes(args.model_file))
    return _audit_saved(args, model) if isinstance(model, SavedModel) else _audit_peer(args, model)


def _any_model(content: bytes) -> SavedModel | ModelFile:
    if _PICKLE.match(content):
        raise InputError(
            "it looks like a pickle, which is never loaded because it can run code; if you trust it, "
            "load it in Python and call dualgap.audit(model, X, y)"
        )
    model = parse_model_file(content)
    if model is None and content.strip() and b"{" not in content[:100]:
        raise InputError(
            "it is not a dualgap model file, nor LIBSVM's or LIBLINEAR's; give the model, then the data"
        )
    return model or parse_model(content)


def _audit_saved(args: argparse.Namespace, saved: SavedModel) -> int:
    for flag in map(options.flag, options.given(args, _FOR_PEERS)):
        raise InputError(
            f"{flag} is for LIBSVM and LIBLINEAR model files, and this is dualgap's; leave it out"
        )
    training = saved._training
    args.drop_missing |= training.layout.options.drop_missing
    data, parts = recheck(saved, load_data(args, training.model.task, like=training.layout), args.tol)
    return show(args, result_of(data, parts), data)


def _class_weight(text: str) -> tuple[str, Number]:
    label, _, weight = text.rpartition("=")
    if not label:
        raise argparse.ArgumentTypeError(f"{text!r} is not LABEL=WEIGHT, such as 1=2.5")
    return label.strip(), options.positive(weight)


def _audit_peer(args: argparse.Namespace, model: ModelFile) -> int:
    given = FileOptions(args.C, args.epsilon, args.nu, dict(args.class_weight or ()), args.free_intercept)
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
