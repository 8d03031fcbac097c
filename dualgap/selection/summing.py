"""From the tasks' outcomes to cells."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import product
from typing import Any

import numpy as np

from dualgap.core.numbers import frozen
from dualgap.selection.folds import Folds
from dualgap.selection.measures import Measures, measure
from dualgap.selection.result import Cell, Selection
from dualgap.selection.study import Study
from dualgap.selection.tasks import SHOWN_FAILURES, Outcome, Task
from dualgap.verifier.corollaries.validation import cell_verdict


def sum_up(study: Study, folds: Folds, done: Mapping[Task, list[Outcome]]) -> Selection:
    by_kernel: list[list[list[Outcome]]] = [[] for _ in study.kernels]
    for task in sorted(done, key=lambda task: task.folds.start):
        by_kernel[task.kernel].append(done[task])
    cells, measured = [], {}
    grid = product(enumerate(study.costs), enumerate(study.kernels), enumerate(study.settings))
    for place, ((c, C), (k, kernel), (e, setting)) in enumerate(grid):
        outcomes = [each[e * len(study.costs) + c] for each in by_kernel[k]]
        validation, measures = _validation(study, folds, setting, outcomes)
        parameters = study.parameters(kernel, setting, C)
        cells.append(
            Cell(parameters=parameters, wins=0, _kernel=kernel, **validation, **_evidence(study, outcomes))
        )
        if measures is not None:
            measured[place] = measures
    if not measured:
        return Selection(tuple(cells), None, study, folds)
    by_fold = np.array([measures.fold_ranks for measures in measured.values()])
    wins = np.bincount(np.array(list(measured))[by_fold.argmin(axis=0)], minlength=len(cells))
    cells = [replace(cell, wins=int(count)) for cell, count in zip(cells, wins, strict=True)]
    return Selection(tuple(cells), cells[min(measured, key=lambda place: measured[place].rank)], study, folds)


def _validation(
    study: Study, folds: Folds, setting: Mapping[str, Fraction], outcomes: Sequence[Outcome]
) -> tuple[dict[str, Any], Measures | None]:
    if any(outcome.predictions is None for outcome in outcomes):
        return dict.fromkeys(("error", "mistakes", "fold_errors", "predictions")), None
    predictions = np.concatenate([outcome.predictions or [] for outcome in outcomes])
    scores = np.array([row for outcome in outcomes for row in outcome.scores or []])
    measures = measure(study, folds, setting, predictions, scores)
    if study.codes is not None:
        predictions = np.array(study.classes)[predictions.astype(int)]
    fields = {"error": float(measures.error), "score": measures.score, "predictions": frozen(predictions)}
    return measures._asdict() | fields, measures


def _evidence(study: Study, outcomes: Sequence[Outcome]) -> dict[str, Any]:
    verdicts: Counter[str] = sum((Counter(outcome.verdicts) for outcome in outcomes), Counter())
    weights, support = study.problem.weights, outcomes[0].support
    without_optimum = sum(
        count for verdict, count in verdicts.items() if verdict in ("infeasible", "unbounded")
    )
    if without_optimum:
        support = None
    return {
        "verdict": cell_verdict(verdicts),
        "uncertified": verdicts.total() - without_optimum,
        "failures": tuple(line for outcome in outcomes for line in outcome.failures)[:SHOWN_FAILURES],
        "relative_gap": max(outcome.relative_gap for outcome in outcomes),
        "n_support": None if support is None else len(support),
        "support_fraction": None if support is None else float(weights[support].sum() / weights.sum()),
        "is_bound": support is not None
        and outcomes[0].has_free
        and bool(study.classes)
        and not study.refits_differ,
    } | {
        name: sum(getattr(outcome, name) for outcome in outcomes) for name in ("fits", "refits", "unsettled")
    }
