"""The units of work: one kernel on a few folds, or on a run of rows to leave out, for each C and setting."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import product
from math import ceil

import numpy as np

from dualgap.core.folds import counts_without
from dualgap.core.kernels import Kernel
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.core.report import Verdict
from dualgap.fitted.voting import certain_winners, winners
from dualgap.selection.fits import Trial, certify_proposals, solve_in_turn
from dualgap.selection.folds import LEAVE_ONE_OUT, Folds
from dualgap.selection.leaving_out import leave_out, moves_the_scaler
from dualgap.selection.proposals import along_the_grid, is_sparse_qp, shared_gram
from dualgap.selection.ranges.following import Trace, follow
from dualgap.selection.study import Study
from dualgap.verifier.corollaries.leaving_out import support_bounds_the_error
from dualgap.verifier.corollaries.validation import ProvedFit, lone_class

ALL_ROWS = -1  # the "fold" that trains on every row, for the count of support vectors
MOST_FOLDS, MOST_LEFT_OUT, MOST_ROWS = 16, 512, 60_000  # of one task, since an interruption loses it
SHOWN_FAILURES = 5


@dataclass(frozen=True)
class Task:
    """With a range, a task has one setting. It follows one fold along C, or fits at the C that was chosen."""

    kernel: int
    folds: range
    setting: int | None = None
    C: Fraction | None = None

    @property
    def cell(self) -> tuple[int, int | None, Fraction | None]:
        return self.kernel, self.setting, self.C


@dataclass
class Outcome:
    """What one task found for one cell, in plain values, as the checkpoint keeps it."""

    predictions: list[float] | None = field(default_factory=list)  # None if a fit has no model
    unsettled: int = 0
    fits: int = 0
    refits: int = 0  # the fits that left rows out
    verdicts: dict[str, int] = field(default_factory=dict)  # of the fits that are not optimal
    failures: list[str] = field(default_factory=list)
    relative_gap: float = 0.0
    support: list[int] | None = None  # of the fit on all rows
    has_free: bool = True
    scores: list[list[float]] | None = None  # of each pair, where the scoring needs them
    trace: Trace | None = None  # of a task that follows a range

    def count(self, fit: ProvedFit, fold: int, problem: Problem) -> None:
        self.fits, self.refits = self.fits + 1, self.refits + (fold != ALL_ROWS)
        self.relative_gap = max(self.relative_gap, fit.relative_gap or 0.0)
        if fit.scores is None:
            self.predictions = None
        if fit.verdict != Verdict.OPTIMAL:
            self.verdicts[str(fit.verdict)] = self.verdicts.get(str(fit.verdict), 0) + 1
            place = "all rows" if fold == ALL_ROWS else f"fold {fold}"
            pair = ", {} against {}".format(*problem.classes) if problem.classes else ""
            self.failures = [*self.failures, f"{place}{pair}: {fit.verdict}: {fit.reason}"][:SHOWN_FAILURES]
        if fold == ALL_ROWS and fit.support is not None:
            self.support = np.union1d(self.support or [], np.flatnonzero(fit.support)).astype(int).tolist()
            self.has_free &= support_bounds_the_error(problem, fit)


def plan(study: Study, folds: Folds, workers: int, done: Iterable[Task] = ()) -> list[Task]:
    """The tasks that are left. Folds of one task share their work, so they part only to feed workers."""
    count, kernels = len(folds.held), len(study.kernels)
    parts = ceil(max(4, 2 * workers) / kernels)
    if folds.method == LEAVE_ONE_OUT:
        step = MOST_LEFT_OUT
    else:
        step = max(1, min(MOST_FOLDS, MOST_ROWS // study.problem.n_samples, ceil((count + 1) / parts)))
    is_left = np.ones((kernels, count + 1), dtype=bool)
    for task in done:
        is_left[task.kernel, task.folds.start - ALL_ROWS : task.folds.stop - ALL_ROWS] = False
    tasks = []
    for kernel in reversed(range(kernels)):  # the slowest first
        ends = np.flatnonzero(np.diff(is_left[kernel], prepend=False, append=False)) + ALL_ROWS
        for first, stop in ends.reshape(-1, 2).tolist():
            tasks += [
                Task(kernel, range(start, min(stop, start + step))) for start in range(first, stop, step)
            ]
    return tasks


def plan_paths(study: Study, folds: Folds, workers: int, done: Iterable[Task] = ()) -> list[Task]:
    """One task for each fold and cell that is left."""
    done, sizes = set(done), (len(study.kernels), len(study.settings), len(folds.held))
    tasks = (Task(k, range(fold, fold + 1), e) for k, e, fold in product(*map(range, sizes)))
    return [task for task in tasks if task not in done][::-1]


def plan_chosen(
    costs: Mapping[tuple[int, int], Fraction],
    study: Study,
    folds: Folds,
    workers: int,
    done: Iterable[Task] = (),
) -> list[Task]:
    """The fits that are left at each cell's own C. `costs` is by kernel and setting."""
    by_cell = defaultdict(list)
    for task in done:
        by_cell[task.cell].append(replace(task, kernel=0))
    return [
        Task(k, task.folds, e, C)
        for (k, e), C in costs.items()
        for task in plan(study.cell(k, e, C), folds, ceil(workers / len(costs)), by_cell[k, e, C])
    ]


def _follow_fold(study: Study, folds: Folds, fold: int) -> Outcome:
    outcome, counts = Outcome(), folds.counts(fold, study.problem.n_samples)
    problems = (own for _, own in _problems(study, study.kernels[0], study.problem.weights * counts, counts))
    outcome.trace = follow(
        study, problems, counts, folds.held[fold], lambda fit, problem: outcome.count(fit, fold, problem)
    )
    return outcome


def run_task(study: Study, folds: Folds, task: Task) -> list[Outcome]:
    """One outcome for each setting of the model and then each C."""
    if task.setting is not None:
        study, task = study.cell(task.kernel, task.setting, task.C), Task(0, task.folds)
    if study.span:
        return [_follow_fold(study, folds, task.folds.start)]
    kernel = study.kernels[task.kernel]
    outcomes = [Outcome() for _ in range(len(study.settings) * len(study.costs))]
    held = {fold: np.arange(0) if fold == ALL_ROWS else folds.held[fold] for fold in task.folds}
    found: dict[tuple[int, int], list[tuple[Array, ...]]] = {}  # by cell and fold: scores and their bounds
    for cell, fold, problem, fit, is_new in _fits(study, folds, task, kernel, held):
        if is_new:
            outcomes[cell].count(fit, fold, problem)
        if fit.scores is None:
            outcomes[cell].predictions = None
        else:
            found.setdefault((cell, fold), []).append((fit.scores[held[fold]], *fit.bounds(held[fold])))
    for cell, outcome in enumerate(outcomes):
        if outcome.predictions is not None:
            by_pair = np.concatenate([found[cell, fold] for fold in task.folds], axis=2)
            scores, low, high = by_pair.transpose(1, 2, 0)
            outcome.predictions, outcome.unsettled = _predictions(study, scores, low, high)
            outcome.scores = scores.tolist() if study.needs_scores else None
    return outcomes


def _predictions(study: Study, scores: Array, low: Array, high: Array) -> tuple[list[float], int]:
    """The held-out predictions, and how many of them are unsettled."""
    if study.codes is None:
        return scores[:, 0].tolist(), 0
    is_certain = certain_winners(scores, (low, high), len(study.classes))
    return winners(scores, len(study.classes)).tolist(), int(np.sum(~is_certain))


def _fits(
    study: Study, folds: Folds, task: Task, kernel: Kernel, held: dict[int, Array]
) -> Iterator[tuple[int, int, Problem, ProvedFit, bool]]:
    """For each cell, fold and pair of classes: the fit that scores the fold, and whether it is a new one."""
    weights, width, apart = study.problem.weights, len(study.costs), list(task.folds)
    if folds.method == LEAVE_ONE_OUT:
        moves = moves_the_scaler(study)
        apart = [fold for fold in task.folds if moves[held[fold]].any()]
        together = [fold for fold in task.folds if fold not in apart]
        yield from _left_out(study, kernel, {fold: held[fold] for fold in together})
    counts = {
        fold: np.ones(len(weights), int) if fold == ALL_ROWS else folds.counts(fold, len(weights))
        for fold in apart
    }
    for group in filter(None, [[fold] for fold in apart] if study.refits_differ else [apart]):
        for place, problem in _problems(study, kernel, weights * counts[group[0]], counts[group[0]]):
            lone = {fold: lone_class(problem, counts[fold]) for fold in group}
            trials = [
                Trial(counts[fold], held[fold], C) for fold in group if not lone[fold] for C in study.costs
            ]
            fits = _solved(problem, trials, study.tol)
            for fold in group:
                for k in range(width):
                    yield place * width + k, fold, problem, lone[fold] or next(fits), not lone[fold]


def _left_out(
    study: Study, kernel: Kernel, held: dict[int, Array]
) -> Iterator[tuple[int, int, Problem, ProvedFit, bool]]:
    """`_fits` for single rows. Those that leave the same class weights behind share one full fit."""
    weights, groups = study.problem.weights, defaultdict(list)
    for fold, alone in held.items():
        groups[tuple(study.targets[alone]) if study.class_weight == "balanced" else ()].append(fold)
    for group in groups.values():
        rows = {int(row): fold for fold in group for row in held[fold]}
        counts = counts_without(held[group[0]], len(weights))
        for place, problem in _problems(study, kernel, weights, counts):
            for k, row, fit, is_new in leave_out(
                problem, study.costs, list(rows), study.tol, study.needs_scores
            ):
                if row is not None or ALL_ROWS in group:
                    yield (
                        place * len(study.costs) + k,
                        ALL_ROWS if row is None else rows[row],
                        problem,
                        fit,
                        is_new,
                    )


def _problems(study: Study, kernel: Kernel, scaled_by: Array, counts: Array) -> Iterator[tuple[int, Problem]]:
    for problem in study.problems(kernel, study.scaler(scaled_by), counts):
        for place, setting in enumerate(study.settings):
            yield place, problem.with_parameters(**setting)


def _solved(problem: Problem, trials: Sequence[Trial], tol: float) -> Iterator[ProvedFit]:
    if is_sparse_qp(problem) and not problem.is_linear:
        return certify_proposals(problem, along_the_grid(problem, trials, tol), tol)
    return solve_in_turn(problem, trials, tol, shared_gram(problem))
