"""Recheck a trained model against the data that it was trained on.

For a file that `dualgap fit --save` wrote, the certificate is recomputed from the data, without solving.
For a LIBSVM or LIBLINEAR model file, give the -C of training: the report says how far the model is above the
optimum, and why. A pickle is never loaded; audit scikit-learn's models with dualgap.audit in Python."""

import argparse

from dualgap.cli import options
from dualgap.cli.model_files import (
    add_training_options,
    audit_foreign,
    foreign_model,
    refuse_training_options,
)
from dualgap.cli.output import check_outputs, show
from dualgap.cli.pairs import result_of
from dualgap.cli.reading import FILE_HELP, add_file_options, load_data
from dualgap.io.stored.file import model_bytes, parse_model
from dualgap.io.stored.model import SavedModel
from dualgap.io.stored.recheck import recheck


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model_file", metavar="MODEL", help="from `dualgap fit --save`, svm-train or liblinear-train"
    )
    parser.add_argument("file", metavar="FILE", help=FILE_HELP)
    options.add_tolerance_option(parser)
    add_training_options(parser)
    options.add_output_options(parser, samples=True)
    add_file_options(parser, training=False)


def run(args: argparse.Namespace) -> int:
    check_outputs(args)
    content = model_bytes(args.model_file)
    if (model := foreign_model(content, args.model_file)) is not None:
        return audit_foreign(args, model)
    saved = parse_model(content, args.model_file)
    refuse_training_options(args)
    return _audit_saved(args, saved)


def _audit_saved(args: argparse.Namespace, saved: SavedModel) -> int:
    training = saved._training
    args.drop_missing |= training.layout.options.drop_missing
    data, parts = recheck(saved, load_data(args, training.model.task, like=training.layout), args.tol)
    return show(args, result_of(data, parts), data)
