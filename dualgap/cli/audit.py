"""Recheck a trained model against the data that it was trained on.

For a file that `dualgap fit --save` wrote, the certificate is recomputed from the data, without solving.
For a LIBSVM or LIBLINEAR model file, give the -C of training: the report says how far the model is above the
optimum, and why. A pickle is never loaded; audit scikit-learn's models with dualgap.audit in Python."""

import argparse

from dualgap.auditing.files import FileOptions, checked_options, file_fit, saved_is_harmless
from dualgap.auditing.result import audit_fit
from dualgap.cli import options
from dualgap.cli.output import check_outputs, result_of, show
from dualgap.cli.reading import FILE_HELP, add_class_weight_option, add_file_options, load_data
from dualgap.cli.terminal import warn
from dualgap.core.errors import InputError
from dualgap.core.files import write_atomically
from dualgap.io.any_model import load_model
from dualgap.io.peers import ModelFile
from dualgap.io.stored.model import SavedModel
from dualgap.io.stored.recheck import recheck
from dualgap.solvers.cold_start import cold_start

_FOR_PEERS = ("C", "epsilon", "nu", "free_intercept", "save")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model_file", metavar="MODEL", help="from `dualgap fit --save`, svm-train or liblinear-train"
    )
    parser.add_argument("file", metavar="FILE", help=FILE_HELP)
    options.add_tolerance_option(parser)
    parser.add_argument(
        "--accept",
        choices=("optimal", "harmless"),
        default="optimal",
        help="with harmless, exit with 0 also for a model that is off by too little to matter",
    )
    group = parser.add_argument_group("for a LIBSVM or LIBLINEAR model file, which does not record them")
    add = group.add_argument
    add("-C", "--C", "-c", type=options.number, help="the cost of training (-c)")
    add("--epsilon", type=options.number, help="half the width of the tube (-p; default: 0.1)")
    add("--nu", type=options.number, help="ν (-n; by default it is read off the multipliers)")
    add_class_weight_option(group)
    add("--free-intercept", action="store_true", help="LIBLINEAR was given -R")
    add("--save", metavar="MODEL", help="write the repaired model, in the same format")
    options.add_output_options(parser, samples=True)
    add_file_options(parser, training=False)


@cold_start()
def run(args: argparse.Namespace) -> int:
    check_outputs(args)
    model = load_model(args.model_file)
    return _audit_saved(args, model) if isinstance(model, SavedModel) else _audit_peer(args, model)


def _audit_saved(args: argparse.Namespace, saved: SavedModel) -> int:
    for flag in map(options.flag, options.given(args, _FOR_PEERS)):
        raise InputError(
            f"{flag} is for LIBSVM and LIBLINEAR model files, and this is dualgap's; leave it out"
        )
    training = saved._training
    if not training.fingerprint:
        raise InputError(
            f"this file holds what its {training.model.name} predicts with, and no proof to recheck; "
            "give the whole estimator to dg.audit in Python"
        )
    args.drop_missing |= training.layout.options.drop_missing
    args.class_weight = args.class_weight or training.layout.options.class_weight
    data, parts = recheck(saved, load_data(args, training.model.task, like=training.layout), args.tol)
    status = show(args, result_of(data, parts), data)
    return 0 if status and args.accept == "harmless" and saved_is_harmless(data, parts) else status


def _audit_peer(args: argparse.Namespace, model: ModelFile) -> int:
    given = FileOptions(args.C, args.epsilon, args.nu, args.class_weight or (), args.free_intercept)
    checked_options(model, given)  # before the data, which may be large
    if getattr(model, "kernel", None) == "precomputed" and args.index_base is None:
        args.index_base = 0
    data = load_data(args, model.task, class_weight=())
    audit, saved = audit_fit(file_fit(model, data, given), options.tolerance(args)), None
    try:
        if args.save is not None:
            write_atomically(args.save, audit.repaired.text().encode())
            saved = args.save
    finally:
        status = show(args, audit, data, {"saved": saved})
    if saved is not None:
        warn(f"saved the repaired model as {saved}")
    return 0 if args.accept == "harmless" and audit.harmless else status
