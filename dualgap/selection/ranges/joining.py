"""From the folds' traces to one cell's curve."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from dualgap.core.numbers import Array, fractions, frozen
from dualgap.selection.folds import LEAVE_ONE_OUT, Folds
from dualgap.selection.ranges.criteria import POWERS
from dualgap.selection.ranges.curve import Curve, Pieces, total, well_inside
from dualgap.selection.ranges.following import Trace
from dualgap.selection.study import Study


def join(study: Study, folds: Folds, traces: Sequence[Trace]) -> Curve:
    assert study.span is not None
    tables, high = [trace.table for trace in traces], study.span[1]
    unsettled = None
    if study.codes is None or study.needs_scores:
        tables = [table[table[:, 0] < high] for table in tables]
        pieces = _mean_value(study, folds, [Pieces(np.append(t[:, 0], high), t[:, 1:]) for t in tables])
    else:
        table = np.vstack(tables)
        unsettled = Pieces.steps(*_running_sum(table, 1 - table[:, 3], study.span))
        pieces = _error_rate(study, folds, tables) if study.scoring is None else _score(study, folds, tables)
    unproved = [stretch for trace in traces for stretch in trace.unproved]
    edges = np.union1d(pieces.monotone().edges, np.ravel(unproved))
    edges = edges if unsettled is None else np.union1d(edges, unsettled.edges)
    values = pieces.on(edges)
    for start, end in unproved:
        values[slice(*np.searchsorted(edges, [start, end]))] = np.nan
    is_settled = None if unsettled is None else (unsettled.on(edges)[:, 0] == 0) & ~np.isnan(values[:, 0])
    is_new = np.append(True, (values[1:] != values[:-1, :1]).any(axis=1) | (values[:-1, 0] != values[:-1, 2]))
    if is_settled is not None:
        is_new[1:] |= is_settled[1:] != is_settled[:-1]
        is_settled = frozen(is_settled[is_new])
    pieces = Pieces(frozen(edges[np.append(is_new, True)]), frozen(values[is_new]))
    return Curve(pieces, is_settled, study.scoring is not None)


def chosen_cost(study: Study, curve: Curve) -> Fraction:
    assert study.span is not None
    low, high = curve.best or study.span
    if study.by_lambda and low < high:
        return 1 / (2 * Fraction(well_inside(0.5 / high, 0.5 / low)))
    return Fraction(well_inside(low, high))


def _running_sum(table: Array, terms: Array, span: tuple[float, float]) -> tuple[Array, Array]:
    """The edges, and between them the sum over the held-out rows of each one's latest term."""
    C, order = table[:, 0], np.argsort(table[:, 0])
    sums = np.cumsum((terms - np.where(span[0] == C, 0, np.roll(terms, 1)))[order])
    edges = np.append(C[order], span[1])
    is_last = edges[:-1] < edges[1:]
    return edges[np.append(is_last, True)], sums[is_last]


def _error_rate(study: Study, folds: Folds, tables: Sequence[Array]) -> Pieces:
    """Summed as fractions, so that a tie is a tie."""
    assert study.span is not None
    weights, terms = study.problem.weights, []
    for held, table in zip(folds.held, tables, strict=True):
        rows, whole = table[:, 1].astype(int), len(tables) * fractions(weights[held]).sum()
        terms.append(fractions(weights[rows] * (table[:, 2] != study.targets[rows])) / whole)
    return Pieces.steps(*_running_sum(np.vstack(tables), np.concatenate(terms), study.span))


def _score(study: Study, folds: Folds, tables: Sequence[Array]) -> Pieces:
    """The scorer is asked each time that a prediction changes."""
    assert study.span is not None
    (low, high), parts = study.span, []
    for table in [np.vstack(tables)] if folds.method == LEAVE_ONE_OUT else tables:
        table = table[(table[:, 0] == low) | (table[:, 2] != np.roll(table[:, 2], 1))]
        C, is_first = table[:, 0], table[:, 0] == low
        rows, places, edges = table[is_first, 1].astype(int), np.cumsum(is_first) - 1, np.unique(C)
        predictions, scores = np.zeros(len(rows)), []
        for edge in edges:
            predictions[places[edge == C]] = table[edge == C, 2]
            scores.append(_scored(study, rows, predictions))
        parts.append(Pieces.steps(np.append(edges, high), scores))
    return _mean(parts, np.ones(len(parts)))


def _mean_value(study: Study, folds: Folds, parts: list[Pieces]) -> Pieces:
    """Of a `Criterion`. A regression's scorer is affine in it, so two answers tell how."""
    held = list(folds.held)
    if study.codes is None and study.scoring is not None:
        if folds.method == LEAVE_ONE_OUT:
            held = [np.concatenate(held)]
            parts = [_mean(parts, study.problem.weights[held[0]])]
        power, root = POWERS[study.scoring]
        for k, rows in enumerate(held):
            y, part = study.targets[rows], parts[k]
            part = part if root == 1 else part.through(lambda values: np.maximum(values, 0) ** root)
            shift = np.abs(y).max() or 1.0
            perfect, shifted = _scored(study, rows, y), _scored(study, rows, y + shift)
            slope = (shifted - perfect) / shift ** (power * root)
            parts[k] = Pieces(part.edges, perfect + slope * part.values)
    return _mean(parts, np.ones(len(parts)))


def _mean(parts: Sequence[Pieces], weights: Array) -> Pieces:
    edges, sums = total(
        [Pieces(edges, w * values) for (edges, values), w in zip(parts, weights, strict=True)]
    )
    return Pieces(edges, sums / weights.sum())


def _scored(study: Study, rows: Array, predictions: Array) -> float:
    from dualgap.selection.scoring import fold_scores  # loads scikit-learn

    assert study.scoring is not None
    y, weights = study.targets[rows], study.problem.weights[rows]
    return float(
        fold_scores(study.scoring, study.classes, y, weights, np.zeros(1, int), predictions, None)[0]
    )
