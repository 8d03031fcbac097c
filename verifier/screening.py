"""The float64 scores of a large kernel problem, each only as accurate as the gap needs it.

A row with β = 0 adds nothing to the gap once it is known to have no slack, and float32 can show that. Every
score keeps a true radius, so a poor choice of rows here can cost time or a proof, but never soundness.
"""

import math
import timeit
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.verifier.bounds import worst
from dualgap.verifier.intercept import intercept_range, middle
from dualgap.verifier.kernels import values_of
from dualgap.verifier.kernels.base import KernelValues
from dualgap.verifier.rounding.arithmetic import FLOAT, FLOAT32_U, Terms, round_up
from dualgap.verifier.rounding.pieces import OutOfTime
from dualgap.verifier.rounding.products import BLOCK_COLUMNS, BLOCK_ROWS, SUM_RUN
from dualgap.verifier.rounding.sums import (
    MARGIN,
    THREADS_ABOVE,
    Sums,
    summed_by_symmetry,
    summed_in_runs,
    summed_roughly,
    support_of,
)
from dualgap.verifier.scores import Scores, check_arithmetic, scores_of, sharpen

SCREEN_ABOVE = 2**19  # kernel values
WIDEST_RADIUS = 0.5  # of the margin or of ε; past it float32 would settle too few rows


def is_large(vectors: Array) -> bool:
    return bool(vectors.shape[1] * np.count_nonzero(vectors.any(axis=0)) > SCREEN_ABOVE)


def screened_scores(problem: Problem, terms: Terms, vectors: Array, given_b: Any) -> Scores:
    """For the primal coefficients and β. A row stays rough if no best b, nor the given one, gives slack."""
    check_arithmetic()
    values, N, (columns, is_first) = values_of(problem), problem.n_samples, support_of(vectors)
    packed, sums = vectors[:, columns] * is_first, Sums(np.zeros((2, N)), np.zeros(N), np.zeros(N))
    blocks, support, rough = values.float_blocks(columns), columns[is_first], np.ones(N, bool)
    rough[support] = False

    def store(rows: Array, found: Sums) -> None:
        for whole, part in zip(sums, found, strict=True):
            whole[..., rows] = part[..., : len(rows)]

    store(support, summed_by_symmetry(blocks, packed))
    try:
        others = np.flatnonzero(rough)
        found = _in_float32(values, terms, columns, packed, others, sums.magnitude[support])
        store(others, summed_in_runs(blocks, others, packed) if found is None else found)
    except OutOfTime:
        return _guessed(values, terms, vectors, sums, rough)
    rough &= found is not None
    while True:  # a row that is computed again may move b
        b_range = intercept_range(problem, terms, sums.values[0])
        intercepts = [b for b in (*b_range, given_b) if b is not None and math.isfinite(b)]
        if not len(unsettled := np.flatnonzero(rough & _may_have_slack(terms, sums, intercepts))):
            break
        try:
            store(unsettled, summed_in_runs(blocks, unsettled, packed))
        except OutOfTime:
            return replace(scores_of(values, FLOAT, vectors, sums), rough=rough, is_cut_short=True)
        rough[unsettled] = False
    del blocks  # before finer ones are made
    sharpen(values, vectors, sums, _gap(terms, vectors[1], sums.values[0] + middle(*b_range)))
    return replace(scores_of(values, FLOAT, vectors, sums), rough=rough if rough.any() else None)


def _in_float32(
    values: KernelValues, terms: Terms, columns: Array, packed: Array, rows: Array, magnitudes: Array
) -> Sums | None:
    """None where the support's `magnitudes` show that the radii would be too wide to be of use."""
    widest = WIDEST_RADIUS * (terms.loss.epsilon if terms.loss.two_sided else 1)
    if 8 * len(rows) < len(magnitudes) or not widest or (blocks := values.rough_blocks(columns)) is None:
        return None
    likely = (SUM_RUN * FLOAT32_U + 2 * blocks.error.mean()) * magnitudes.mean()
    return summed_roughly(blocks, rows, packed) if likely < widest else None


def _may_have_slack(terms: Terms, sums: Sums, intercepts: list[Any]) -> Array:
    """Slack is convex in b, so the ends of a range speak for it. A stretch needs half a radius to spare."""
    slacks = [
        worst(terms.loss.slack, terms, sums.values[0] + float(b), 1.5 * sums.radius) for b in intercepts
    ]
    return np.any(slacks, axis=0)


def _gap(terms: Terms, beta: Array, f: Array) -> float:
    """An estimate, from the rows' brackets."""
    y, C, beta, f = (part[terms.kept] for part in (terms.y, terms.C, beta, f))
    losses = 0 if terms.loss.hard else C * terms.loss.value(y, f)
    return float(np.sum(losses + beta * f - terms.loss.gain(y, beta, C)))


def _guessed(values: KernelValues, terms: Terms, vectors: Array, sums: Sums, rough: Array) -> Scores:
    """With the support alone summed, ‖w‖ is known, and |wᵀzₙ| ≤ ‖w‖·‖zₙ‖ bounds the other scores.

    The guess for them has no slack, so that the support decides b.
    """
    if not values.kernel.semidefinite or not (known := terms.kept & ~rough).any():
        raise OutOfTime
    b = middle(*intercept_range(values.problem, replace(terms, kept=known), sums.values[0]))
    sums.values[:, rough] = guess = terms.y[rough] * (1 if terms.loss.two_sided else 2) - b
    sums.magnitude[rough] = MARGIN * np.abs(vectors[0]).sum() * values.max_length**2
    length = math.sqrt(round_up(scores_of(values, FLOAT, vectors, sums).norm.size))
    sums.radius[rough] = MARGIN * (np.abs(guess) + length * values.max_length) + FLOAT.tiny
    return replace(scores_of(values, FLOAT, vectors, sums), rough=rough, is_cut_short=True)


@np.errstate(all="ignore")
def completed(problem: Problem, coefficients: Array, b: float, f: Array, rough: Array) -> Array:
    """The scores f, with those of the `rough` rows computed in float64."""
    f, (columns, is_first) = f.copy(), support_of(coefficients[None])
    blocks, packed = values_of(problem).float_blocks(columns), coefficients[None, columns] * is_first
    f[rough] = summed_in_runs(blocks, np.flatnonzero(rough), packed).values[0] + b
    return f


@np.errstate(all="ignore")
def proof_timer(problem: Problem) -> Callable[[int], float] | None:
    """About one core's seconds for so many support vectors, from timing a sample. None for a quick proof."""
    if (N := problem.n_samples) ** 2 <= THREADS_ABOVE:
        return None
    columns, rows = np.arange(BLOCK_COLUMNS), np.arange(BLOCK_ROWS)
    sample, vectors = problem.subset(columns * (N // BLOCK_COLUMNS)), np.ones((2, len(columns)))
    try:
        blocks = values_of(sample).float_blocks(columns)
    except OverflowError:
        return None
    a_row = _seconds(lambda: values_of(sample).float_blocks(columns)) / len(columns)
    a_value = _seconds(lambda: summed_in_runs(blocks, rows, vectors)) / (len(columns) * len(rows))
    return lambda support: 2 * a_row * N + a_value * support * (N - support / 2)


def _seconds(task: Callable[[], object]) -> float:
    return min(timeit.repeat(task, number=1, repeat=2))
