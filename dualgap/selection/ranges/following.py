"""One fold's paths, one for each pair of classes, reduced to what validation needs while they stream."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from dualgap.api.paths.tracing import Tracer
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.fitted.voting import certain_winners, winners
from dualgap.selection.ranges.criteria import Criterion, criterion, measured
from dualgap.selection.ranges.curve import Stretch
from dualgap.selection.study import Study
from dualgap.solvers.budget import Budget
from dualgap.verifier.corollaries.path import path_verdict
from dualgap.verifier.corollaries.path_scores import Lines, held_out_lines, sign_bounds, signs_along
from dualgap.verifier.corollaries.validation import ProvedFit, lone_class


class Trace(NamedTuple):
    """Each row of `table` holds from its first entry, a C, on.

    For predicted classes the others are a held-out row, its class and whether that is proved. For a
    `Criterion` they are its three values on a piece.
    """

    table: Array
    unproved: list[Stretch]


def follow(
    study: Study,
    problems: Iterable[Problem],
    counts: Array,
    held: Array,
    count: Callable[[ProvedFit, Problem], None],
) -> Trace:
    """`count` is told each path's verdict. Rows of the weight 0 count for nothing, and are not followed."""
    assert study.span is not None
    (low, high), held, tables = study.span, held[study.problem.weights[held] > 0], []
    unproved: list[Stretch] = []

    def lines(problem: Problem) -> Iterator[Lines]:
        if (lone := lone_class(problem, counts)) and lone.scores is not None:
            yield Lines(np.array([low, high]), np.tile(lone.scores[held], (2, 1)), np.zeros((1, len(held))))
            return
        problem, knots, gaps = problem.with_rows(counts), [], []
        tracer = Tracer(problem, study.tol, Budget())
        for segments in tracer.segments(low, high):
            knots.append(segments.C)
            gaps.append(segments.relative_gap)
            yield from (part for part in held_out_lines(problem, segments, held) if part.C[0] < part.C[-1])
        found = path_verdict(low, high, knots, gaps, study.tol, tracer.obstacle)
        count(ProvedFit(found.verdict, found.reason, found.relative_gap), problem)
        unproved.extend(found.unproved)

    for problem in problems:
        if by := criterion(study, problem, held):
            return Trace(_values(lines(problem), by, low), unproved)
        tables.append(_signs(lines(problem), len(held), low))
    return Trace(_votes(tables, held, len(study.classes)), unproved)


def _values(stream: Iterable[Lines], by: Criterion, low: float) -> Array:
    """A last row of zeros ends each run of pieces. It stands for an unproved stretch, if one follows."""
    tables = [np.array([[low, 0, 0, 0]])]
    for lines in stream:
        edges, values = measured(lines, by)
        tables.append(np.column_stack([edges, np.vstack([values, np.zeros(3)])]))
    table = np.vstack(tables)
    table = table[np.append(table[:-1, 0] < table[1:, 0], True)]
    return table[np.diff(table[:, 1], prepend=np.inf) != 0] if by.is_step else table


def _signs(stream: Iterable[Lines], count: int, low: float) -> list[Array]:
    """For each held-out row: each C at which its sign changes, and the new sign."""
    last = np.full(count, -1)
    changes = [np.column_stack([np.arange(count), np.full(count, low), last])]
    for lines in stream:
        rows, C, signs = signs_along(lines)
        is_first, is_last = np.diff(rows, prepend=-1) > 0, np.diff(rows, append=count) > 0
        is_new = signs != np.where(is_first, last[rows], np.roll(signs, 1))
        last[rows[is_last]] = signs[is_last]
        changes.append(np.column_stack([rows, C, signs])[is_new])
    table = np.vstack(changes)
    table = table[np.argsort(table[:, 0], kind="stable")]
    return np.split(table[:, 1:].T, np.searchsorted(table[:, 0], np.arange(1, count)), axis=1)


def _votes(by_pair: list[list[Array]], held: Array, classes: int) -> Array:
    tables = []
    for row, *changes in zip(held, *by_pair, strict=True):
        C = np.unique(np.concatenate([own for own, _ in changes]))
        signs = np.column_stack([signs[np.searchsorted(own, C, "right") - 1] for own, signs in changes])
        found = np.column_stack(
            [winners(signs, classes), certain_winners(signs, sign_bounds(signs), classes)]
        )
        is_new = np.diff(found, axis=0, prepend=-1).any(axis=1)
        tables.append(np.column_stack([C, np.full(len(C), row), found])[is_new])
    return np.vstack(tables)
