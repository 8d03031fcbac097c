"""From the tasks' outcomes to cells."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from dualgap.core.numbers import frozen
from dualgap.selection.folds import Folds
from dualgap.selection.measures import Measures, measure
from dualgap.selection.ranges.curve import Curve
from dualgap.selection.ranges.joining import join
from dualgap.selection.result import Cell, Selection
from dualgap.selection.study import Study
from dualgap.selection.tasks import SHOWN_FAILURES, Outcome, Task
from dualgap.verifier.corollaries.validation import cell_verdict

Done = Mapping[Task, list[Outcome]]
Place = tuple[int, int]  # of a kernel and of a setting


class Found(NamedTuple):
    """What is known of one cell."""

    C: Fraction
    place: Place
    outcomes: Sequence[Outcome]  # by fold, from the fit on all rows on
    paths: Sequence[Outcome] = ()


def sum_up(study: Study, folds: Folds, done: Done) -> Selection:
    tasks, width = _by_cell(done), len(study.costs)
    grid = product(enumerate(study.costs), range(len(study.kernels)), range(len(study.settings)))
    found = (
        Found(C, (k, e), [each[e * width + c] for each in tasks[k, None, None]]) for (c, C), k, e in grid
    )
    return _selection(study, folds, found)


def curves_of(study: Study, folds: Folds, done: Done) -> dict[Place, Curve]:
    tasks = _by_cell(done)
    return {
        (k, e): join(study, folds, [each[0].trace for each in tasks[k, e, None] if each[0].trace])
        for k, e in product(range(len(study.kernels)), range(len(study.settings)))
    }


def sum_up_range(
    study: Study, folds: Folds, done: Done, curves: Mapping[Place, Curve], costs: Mapping[Place, Fraction]
) -> Selection:
    tasks, found = _by_cell(done), []
    for C, place in sorted((C, place) for place, C in costs.items()):
        fits, paths = ([each[0] for each in tasks[(*place, own)]] for own in (C, None))
        found.append(Found(C, place, fits, paths))
    return replace(_selection(study, folds, found), curves=tuple(curves[cell.place] for cell in found))


def _by_cell(done: Done) -> dict[tuple[Any, ...], list[list[Outcome]]]:
    by_cell = defaultdict(list)
    for task in sorted(done, key=lambda task: task.folds.start):
        by_cell[task.cell].append(done[task])
    return by_cell


def _selection(study: Study, folds: Folds, found: Iterable[Found]) -> Selection:
    cells, measured = [], {}
    for place, (C, (k, e), outcomes, paths) in enumerate(found):
        kernel, setting = study.kernels[k], study.settings[e]
        validation, measures = _validation(study, folds, setting, outcomes)
        parameters, evidence = study.parameters(kernel, setting, C), _evidence(study, [*outcomes, *paths])
        cells.append(Cell(parameters=parameters, wins=0, _kernel=kernel, **validation, **evidence))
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
