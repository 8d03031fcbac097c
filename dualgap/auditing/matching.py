"""Finds the rows that a model keeps among the rows of the data."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import sparse

from dualgap.auditing.fit import TrainingData, other_data
from dualgap.core.numbers import Array, Matrix, dense, squared_norms

ADVICE = "give the rows that it was trained on, scaled as they were then"
ROUNDED = 1e-5  # of a column's size: rows that differ by less are the same, but for float32's rounding


def column_difference(kept: Matrix, given: Matrix) -> float:
    """The largest difference, relative to its column's size. That of a column of noise counts as larger."""
    if kept.shape != given.shape:
        return np.inf
    apart, sizes = (np.ravel(dense(abs(rows).max(axis=0))) for rows in (kept - given, kept))
    return float((apart / (sizes + 1e-7 * sizes.max() + np.finfo(float).tiny)).max())


def with_kept_rows(data: TrainingData, rows: Array, kept: Matrix) -> tuple[TrainingData, list[str]] | None:
    """The data with the model's own values at these rows, and a note if that matters. None if they differ."""
    if not len(rows):
        return data, []
    N, places = len(data.y), np.arange(len(data.y))
    places[rows] = N + np.arange(len(rows))
    if sparse.issparse(data.X):
        X = sparse.csr_array(sparse.vstack([data.X, sparse.csr_array(kept)], format="csr"))[places]
    else:
        X = np.vstack([data.X, dense(kept)])[places]
    if (difference := column_difference(X, data.X)) > ROUNDED:
        return None
    note = f"the rows that the model keeps differ from X by a relative {difference:.0e}; its own are used"
    return replace(data, X=X), [note] if difference > 1e-9 else []


def _keys(X: Matrix, digits: int) -> list[bytes]:
    X = sparse.csr_array(X, dtype=float, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    values, indices = X.data, X.indices.astype(np.int64)
    if digits < 17:
        distinct, places = np.unique(values, return_inverse=True)
        values = np.array([float(f"{value:.{digits}g}") for value in distinct.tolist()])[places]
    ends = zip(X.indptr[:-1].tolist(), X.indptr[1:].tolist(), strict=True)
    return [indices[start:end].tobytes() + values[start:end].tobytes() for start, end in ends]


def find_rows(
    data: TrainingData, vectors: Matrix, codes: Array | None, coefficients: Array, C: float = np.inf
) -> Array:
    """A row of its own for each vector, of the class in `codes`. LIBSVM prints vectors to 8 digits."""
    labels = np.zeros(len(data.weights), dtype=int) if codes is None else data.y
    codes = np.zeros(vectors.shape[0], dtype=int) if codes is None else codes
    for digits in (17, 8):
        row_keys, vector_keys = _keys(data.X, digits), _keys(vectors, digits)
        rows, wanted = defaultdict(list), defaultdict(list)
        for n in np.flatnonzero(data.weights).tolist():
            rows[row_keys[n], labels[n]].append(n)
        for n, key in enumerate(vector_keys):
            wanted[key, codes[n]].append(n)
        missing = [n for key, group in wanted.items() for n in group[len(rows[key]) :]]
        if not missing:
            support = np.zeros(len(codes), dtype=int)
            for same, group in wanted.items():
                support[group] = _assigned(data, np.array(rows[same]), coefficients[:, group], C)
            return support
    count = f"{len(missing):,} of its {len(codes):,} support vectors"
    present = {key: n for n, key in enumerate(row_keys)}
    if all(vector_keys[n] in present for n in missing):
        twin = present[vector_keys[missing[0]]]
        if not data.weights[twin]:
            how = "have the weight 0 here"
        elif labels[twin] != codes[missing[0]]:
            how = "have another label here"
        else:
            how = "are repeated more often than in the data"
        advice = "give the rows, labels and weights that it was trained on"
        raise other_data(f"{count} {how}, such as {data.name(twin)}", advice)
    raise other_data(f"{count} are not rows of it{_difference(data, vectors, missing[0])}", ADVICE)


def _assigned(data: TrainingData, rows: Array, coefficients: Array, C: float) -> Array:
    """Equal rows give the same model whichever takes which multiplier; this choice gives the best dual."""
    if len(rows) == 1:
        return rows
    chosen = np.zeros(coefficients.shape[1], dtype=int)
    if data.classes or not np.ptp(data.y[rows]):
        heaviest = rows[np.argsort(-data.weights[rows], kind="stable")]
        chosen[np.argsort(-np.abs(coefficients).max(axis=0), kind="stable")] = heaviest[: len(chosen)]
        return chosen
    beta = coefficients[0]
    if np.ptp(data.weights[rows]):
        from scipy.optimize import linear_sum_assignment

        # The dual gains βy, and a multiplier must fit its row's box.
        fits = np.abs(beta)[:, None] <= C * (1 + 1e-6) * data.weights[rows]
        with suppress(ValueError):  # no choice fits, which the audit goes on to explain
            return rows[linear_sum_assignment(np.where(fits, -np.outer(beta, data.y[rows]), np.inf))[1]]
    # The dual gains βy: the largest multipliers go to the largest targets, and the lowest to the least.
    by_target, by_size = rows[np.argsort(data.y[rows], kind="stable")], np.argsort(beta, kind="stable")
    negative = int(np.sum(beta < 0))
    chosen[by_size] = np.concatenate([by_target[:negative], by_target[len(rows) - len(beta) + negative :]])
    return chosen


def _difference(data: TrainingData, vectors: Matrix, missing: int) -> str:
    """How the vectors differ from the rows, where that is plain."""
    if vectors.shape[1] != data.X.shape[1]:
        return f" (they go up to feature {vectors.shape[1]:,}, and the data has {data.X.shape[1]:,})"
    theirs, ours = float(abs(vectors).max()), float(abs(data.X).max())
    if theirs > ours * 1.001 or theirs < ours / 3:
        return f" (their values go up to {theirs:.4g} and the data's {ours:.4g}, so the scaling may differ)"
    vector = np.ravel(dense(vectors[[missing]]))
    nearest = int(np.argmin(squared_norms(data.X) - 2 * (data.X @ vector)))
    if (apart := np.abs(np.ravel(dense(data.X[[nearest]])) - vector).max()) < 1e-3 * theirs:
        return f" ({data.name(nearest)} is within {apart:.1g} of one, so one copy of the data may be rounded)"
    return ""
