"""Recheck a trained model against the data that it was trained on.

For a file that `dualgap fit --save` wrote, the certificate is recomputed from the data, without solving."""

import argparse

from dualgap.cli import options
from dualgap.cli.output import check_outputs, show
from dualgap.cli.pairs import result_of
from dualgap.cli.reading import FILE_HELP, add_file_options, load_data
from dualgap.storage.file import model_bytes, parse_model
from dualgap.storage.model import SavedModel
from dualgap.storage.recheck import recheck


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model_file", metavar="MODEL", help="a file that `dualgap fit --save` wrote")
    parser.add_argument("file", metavar="FILE", help=FILE_HELP)
    options.add_tolerance_option(parser)
    options.add_output_options(parser, samples=True)
    add_file_options(parser, training=False)


def run(args: argparse.Namespace) -> int:
    check_outputs(args)
    content = model_bytes(args.model_file)
    return _audit_saved(args, parse_model(content, args.model_file))


def _audit_saved(args: argparse.Namespace, saved: SavedModel) -> int:
    training = saved._training
    args.drop_missing |= training.layout.options.drop_missing
    data, parts = recheck(saved, load_data(args, training.model.task, like=training.layout), args.tol)
    return show(args, result_of(data, parts), data)
