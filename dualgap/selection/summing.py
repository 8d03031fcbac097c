"""From the tasks' outcomes to cells. Errors are compared as fractions, so that a tie is a tie."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import product
from typing import Any

import numpy as np

from dualgap.core.numbers import Array, frozen
from dualgap.core.report import Verdict
from dualgap.selection.folds import Folds
from dualgap.selection.result import Cell, Selection
from dualgap.selection.study import Study
from dualgap.selection.tasks import SHOWN_FAILURES, Outcome, Task
from dualgap.verifier.corollaries.validation import cell_verdict


def sum_up(study: Study, folds: Folds, done: Mapping[Task, list[Outcome]]) -> Selection:
    by_kernel: list[list[list[Outcome]]] = [[] for _ in study.kernels]
    for task in sorted(done, key=lambda task: task.folds.start):
        by_kernel[task.kernel].append(done[task])
    rows, starts = np.concatenate(folds.held), np.cumsum([0, *map(len, folds.held[:-1])])
    cells, errors = [], {}
    grid = product(enumerate(study.costs), enumerate(study.kernels), enumerate(study.settings))
    for place, ((c, C), (k, kernel), (e, setting)) in enumerate(grid):
        outcomes = [each[e * len(study.costs) + c] for each in by_kernel[k]]
        validation, error = _validation(study, setting, rows, starts, outcomes)
        parameters = study.parameters(kernel, setting, C)
        cells.append(
            Cell(parameters=parameters, wins=0, _kernel=kernel, **validation, **_evidence(study, outcomes))
        )
        if error is not None:
            errors[place] = error
    if not errors:
        return Selection(tuple(cells), None, study, folds)
    places = np.array(list(errors))
    by_fold = np.array([cells[place].fold_errors for place in places])
    wins = np.bincount(places[by_fold.argmin(axis=0)], minlength=len(cells))
    cells = [replace(cell, wins=int(count)) for cell, count in zip(cells, wins, strict=True)]
    return Selection(tuple(cells), cells[min(errors, key=errors.__getitem__)], study, folds)


def _validation(
    study: Study, setting: Mapping[str, Fraction], rows: Array, starts: Array, outcomes: Sequence[Outcome]
) -> tuple[dict[str, Any], Fraction | float | None]:
    if any(outcome.predictions is None for outcome in outcomes):
        return dict.fromkeys(("error", "mistakes", "fold_errors", "predictions")), None
    predictions = np.concatenate([outcome.predictions or [] for outcome in outcomes])
    weights, mistakes = study.problem.weights[rows], None
    if study.codes is None:
        loss, y = study.problem.with_parameters(**setting).loss, study.targets[rows]
        losses = loss.value(y, predictions) if loss.metric else (predictions - y) ** 2
    else:
        losses = predictions != study.targets[rows]
        mistakes = int(np.sum(losses & (weights > 0)))
        predictions = np.array(study.classes)[predictions.astype(int)]
    sums, totals = np.add.reduceat(weights * losses, starts), np.add.reduceat(weights, starts)
    error: Fraction | float = float(np.mean(sums / totals))
    if study.codes is not None:
        shares = Counter(zip(sums.tolist(), totals.tolist(), strict=True)).items()
        error = sum(count * Fraction(top) / Fraction(bottom) for (top, bottom), count in shares) / len(starts)
    fields = {"error": float(error), "mistakes": mistakes, "fold_errors": frozen(sums / totals)}
    return fields | {"predictions": frozen(predictions)}, error


def _evidence(study: Study, outcomes: Sequence[Outcome]) -> dict[str, Any]:
    verdicts: Counter[str] = sum((Counter(outcome.verdicts) for outcome in outcomes), Counter())
    weights, support = study.problem.weights, outcomes[0].support
    if Verdict.INFEASIBLE in verdicts:
        support = None
    return {
        "verdict": cell_verdict(verdicts),
        "uncertified": sum(count for verdict, count in verdicts.items() if verdict != Verdict.INFEASIBLE),
        "failures": tuple(line for outcome in outcomes for line in outcome.failures)[:SHOWN_FAILURES],
        "relative_gap": max(outcome.relative_gap for outcome in outcomes),
        "n_support": None if support is None else len(support),
        "support_fraction": None if support is None else float(weights[support].sum() / weights.sum()),
        "is_bound": support is not None and outcomes[0].has_free and bool(study.classes) and not study.scale,
    } | {
        name: sum(getattr(outcome, name) for outcome in outcomes) for name in ("fits", "refits", "unsettled")
    }
