"""Apply a saved model to a file, and print one prediction a line.

What was read, and the accuracy where the file has the target, go to standard error."""

import argparse
from typing import Any

import numpy as np

from dualgap.cli.options import add_output_options
from dualgap.cli.output import print_json
from dualgap.cli.reading import FILE_HELP, add_file_options, load_data
from dualgap.cli.terminal import say, warn
from dualgap.core.arrays import feature_matrix
from dualgap.core.errors import InputError
from dualgap.core.numbers import Array
from dualgap.io.data.dataset import Dataset
from dualgap.io.stored.file import load
from dualgap.io.stored.model import Training
from dualgap.io.stored.recheck import class_places
from dualgap.render.text import listing


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model_file", metavar="MODEL", help="a file that `dualgap fit --save` wrote")
    parser.add_argument("file", metavar="FILE", help=FILE_HELP)
    parser.add_argument("--scores", action="store_true", help="print the scores wᵀz + b in place of labels")
    add_output_options(parser, html=False)
    add_file_options(parser, training=False)


def run(args: argparse.Namespace) -> int:
    saved = load(args.model_file)
    training = saved._training
    if args.scores and len(saved.classes) > 2:
        raise InputError("--scores needs a model of two classes: with more, each pair has its own score")
    data = load_data(args, training.model.task, like=training.layout, need_target=False)
    rows = feature_matrix(data.exact("X"))
    outcomes = saved._outcomes(rows)
    if args.scores or training.model.task == "regression":
        predictions = (saved._scores(rows) if args.scores else outcomes).tolist()
    else:
        labels = training.layout.labels or ("-1", "+1")
        predictions = [labels[place] for place in outcomes.tolist()]
    figures, remarks = _quality(training, data, outcomes)
    if saved.verdict not in (None, "optimal"):
        remarks.append(f"note: this model was saved as {saved.verdict}, so it may not be the optimum")
    if args.json:
        print_json({"predictions": predictions, "rows": data.rows, **figures, "data": data.to_dict()})
    else:  # a quoted label may hold a line break
        say("\n".join(" ".join(str(prediction).splitlines()) for prediction in predictions))
    warn("\n".join([*data.describe(signs=False), *remarks]))
    return 0


def _quality(training: Training, data: Dataset, outcomes: Array) -> tuple[dict[str, Any], list[str]]:
    """How the predictions compare with the target, for the JSON and in words."""
    total = len(outcomes)
    if training.model.task == "one-class":
        return {"inside": int(outcomes.sum())}, [f"{outcomes.sum()} of {total} rows are inside (+1)"]
    if data.y is None:
        return {}, []
    if data.codes is None:
        errors = np.abs(outcomes - data.y)
        rmse, mae = float(np.hypot.reduce(errors) / np.sqrt(total)), float(errors.mean())
        remark = f"root mean squared error {rmse:.6g}, mean absolute error {mae:.6g}"
        return {"rmse": rmse, "mae": mae}, [remark]
    places = class_places(training, data)
    unknown = listing([label for label, n in zip(data.layout.labels, places, strict=True) if n < 0], repr)
    if (places < 0).all():
        return {}, [f"no accuracy: the model knows none of the labels {unknown}"]
    correct = int((places[data.codes] == outcomes).sum())
    remarks = [f"accuracy {100 * correct / total:.6g}% ({correct}/{total})"]
    remarks += [f"note: the model does not know the labels {unknown}; they count as errors"] * bool(unknown)
    return {"correct": correct, "accuracy": correct / total}, remarks
