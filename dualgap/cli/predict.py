"""Apply a model to a file, and print one prediction a line, or CSV where there are more columns.

What was read, and the accuracy where the file has the target, go to standard error."""

import argparse
import csv
import io
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dualgap.cli.options import add_output_options
from dualgap.cli.output import inert, print_json
from dualgap.cli.reading import FILE_HELP, add_file_options, load_data
from dualgap.cli.terminal import say, warn
from dualgap.core.arrays import feature_matrix
from dualgap.core.errors import InputError
from dualgap.core.numbers import Array
from dualgap.fitted.predictor import BLOCK_SCORES, Predictor
from dualgap.fitted.voting import log_probabilities
from dualgap.io import peer_prediction
from dualgap.io.any_model import load_model
from dualgap.io.data.dataset import Dataset, Layout
from dualgap.io.export import with_indices
from dualgap.io.peers import ModelFile
from dualgap.io.stored.model import SavedModel
from dualgap.io.stored.recheck import class_places
from dualgap.render.text import listing


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model_file", metavar="MODEL", help="from `dualgap fit --save`, svm-train or liblinear-train")
    add("file", metavar="FILE", help=FILE_HELP)
    add("--scores", action="store_true", help="print the scores wᵀz + b in place of labels")
    add("--probabilities", action="store_true", help="add each class's probability")
    add(
        "--keep",
        metavar="COLUMN",
        action="append",
        help="copy this column, such as an id; repeat it for more",
    )
    add("--skipped", metavar="TEXT", help="print this for a row that cannot be scored, and go on")
    add_output_options(parser, html=False)
    add_file_options(parser, training=False)


class _Answers(NamedTuple):
    """For each sample. Scores and probabilities have no column unless they were asked for."""

    outcomes: Array  # a regression's values, or places among the labels
    scores: Array
    probabilities: Array


class _Saved:
    def __init__(self, saved: SavedModel) -> None:
        self.saved, self.task, self.layout = saved, saved._training.model.task, saved._training.layout
        self.labels: Sequence[str] = self.layout.labels or ("-1", "+1")
        self.score_names = saved._score_names
        warning = f"note: this model was saved as {saved.verdict}, so it may not be the optimum"
        self.notes = [] if saved.verdict in (None, "optimal") else [warning]

    def answers(self, data: Dataset, scores: bool, probabilities: bool) -> _Answers:
        saved, rows, nothing = self.saved, feature_matrix(data.exact("X")), np.zeros((len(data.rows), 0))
        if probabilities and not saved._has_probabilities:
            raise InputError(
                f"a {saved._training.model.name} model has no probabilities; "
                "use --scores, or train with --model platt or --model logistic"
            )
        logits = saved._apply(Predictor.logits, rows) if probabilities else None
        return _Answers(
            saved._outcomes(rows),
            saved._apply(Predictor.scores, rows) if scores else nothing,
            nothing if logits is None else np.exp(log_probabilities(logits, len(self.labels))),
        )

    def places(self, data: Dataset) -> Array:
        return class_places(self.saved._training, data)


class _Peer:
    def __init__(self, model: ModelFile) -> None:
        self.model, self.task = model, model.task
        self.layout: Layout = peer_prediction.expected_layout(model)
        self.labels: Sequence[str] = tuple(map(str, model.labels)) or ("-1", "1")
        self.score_names = peer_prediction.score_names(model)
        self.notes: list[str] = []

    def answers(self, data: Dataset, scores: bool, probabilities: bool) -> _Answers:
        base = next(
            layout.index_base for layout in (data.layout, self.layout) if layout.index_base is not None
        )
        X, step, blocks = with_indices(data.X, base), BLOCK_SCORES // len(self.labels) ** 2, []
        for start in range(0, X.shape[0], step):
            values = peer_prediction.decision_values(self.model, X[start : start + step])
            outcomes, shares = peer_prediction.outcomes(self.model, values), values[:, :0]
            if probabilities:
                shares = peer_prediction.probabilities(self.model, values)
                outcomes = shares.argmax(axis=1)
            blocks.append((outcomes, values if scores else np.zeros((len(values), 0)), shares))
        return _Answers(*map(np.concatenate, zip(*blocks, strict=True)))

    def places(self, data: Dataset) -> Array:
        known = {label: place for place, label in enumerate(self.model.labels)}
        return np.array([known.get(label, -1) for label in data.classes])


def run(args: argparse.Namespace) -> int:
    loaded = load_model(args.model_file)
    model = _Saved(loaded) if isinstance(loaded, SavedModel) else _Peer(loaded)
    lenient = {} if args.skipped is None else {"drop_missing": True, "skip_unusable": True}
    data = load_data(args, model.task, like=model.layout, need_target=False, **lenient)
    answers = _Answers(np.zeros(0, dtype=int), np.zeros((0, 0)), np.zeros((0, 0)))
    if len(data.rows):
        answers = model.answers(data, args.scores, args.probabilities)
    figures, remarks = _quality(model, data, answers.outcomes) if len(data.rows) else ({}, [])
    rows = sorted([*data.rows.tolist(), *(data.dropped if lenient else ())])

    def by_row(values: Sequence[Any], skipped: Any) -> list[Any]:
        scored = dict(zip(data.rows.tolist(), values, strict=True))
        return [scored.get(row, skipped) for row in rows]

    names, predictions = _predictions(model, answers, args.scores)
    kept = [(name, [texts[row] for row in rows]) for name, texts in data.kept]
    if args.json:
        content = {"predictions": by_row([row if row[1:] else row[0] for row in predictions], args.skipped)}
        content |= {"score_names": names} if names[1:] else {}
        if args.probabilities:
            content |= {
                "labels": list(model.labels),
                "probabilities": by_row(answers.probabilities.tolist(), None),
            }
        copied = {"kept": dict(kept)} if kept else {}
        print_json(content | copied | {"rows": rows, **figures, "data": data.to_dict()})
    else:
        names = [*names, *(f"P({label})" for label in model.labels if args.probabilities)]
        cells = [
            first + rest for first, rest in zip(predictions, answers.probabilities.tolist(), strict=True)
        ]
        say(_text(kept, names, by_row(cells, [args.skipped] * len(names))))
    if args.scores and len(model.score_names) == 1 and model.score_names != ["score"]:
        remarks.append(f"the score is that of {model.score_names[0]}, in the model file's own order")
    warn("\n".join([*data.describe(signs=False), *remarks, *model.notes]))
    return 0


def _predictions(model: _Saved | _Peer, answers: _Answers, scores: bool) -> tuple[list[str], list[list[Any]]]:
    """The names of the columns, and each sample's cells."""
    if scores or answers.outcomes.ndim == 2:  # as for a regression with several targets
        return model.score_names, (answers.scores if scores else answers.outcomes).tolist()
    outcomes = answers.outcomes.tolist()
    return ["prediction"], [[x if model.task == "regression" else model.labels[x]] for x in outcomes]


def _text(kept: list[tuple[str, list[str]]], names: list[str], cells: list[list[Any]]) -> str:
    if not kept and len(names) == 1:  # a quoted label may hold a line break
        return "\n".join(" ".join(str(cell).splitlines()) for (cell,) in cells)
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow(map(inert, [*(name for name, _ in kept), *names]))
    writer.writerows(map(inert, [*(texts[n] for _, texts in kept), *row]) for n, row in enumerate(cells))
    return table.getvalue().removesuffix("\n")


def _quality(model: _Saved | _Peer, data: Dataset, outcomes: Array) -> tuple[dict[str, Any], list[str]]:
    """How the predictions compare with the target, for the JSON and in words."""
    total = len(outcomes)
    if model.task == "one-class":
        return {"inside": int(outcomes.sum())}, [f"{outcomes.sum()} of {total} rows are inside (+1)"]
    if data.y is None or outcomes.ndim == 2:
        return {}, []
    if data.codes is None:
        errors = np.abs(outcomes - data.y)
        rmse, mae = float(np.hypot.reduce(errors) / np.sqrt(total)), float(errors.mean())
        remark = f"root mean squared error {rmse:.6g}, mean absolute error {mae:.6g}"
        return {"rmse": rmse, "mae": mae}, [remark]
    places = model.places(data)
    unknown = listing([label for label, n in zip(data.layout.labels, places, strict=True) if n < 0], repr)
    if (places < 0).all():
        return {}, [f"no accuracy: the model knows none of the labels {unknown}"]
    correct = int((places[data.codes] == outcomes).sum())
    remarks = [f"accuracy {100 * correct / total:.6g}% ({correct}/{total})"]
    remarks += [f"note: the model does not know the labels {unknown}; they count as errors"] * bool(unknown)
    return {"correct": correct, "accuracy": correct / total}, remarks
