"""Which rows are held out, and which are trained on."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import comb
from numbers import Integral
from typing import Any

import numpy as np

from dualgap.core.errors import InputError, LimitError
from dualgap.core.folds import counts_without, stratified_folds
from dualgap.core.labels import classes_of
from dualgap.core.numbers import Array, frozen, parameter
from dualgap.selection.study import Study

LEAVE_ONE_OUT = "leave-one-out"
MAX_PREDICTIONS = 50_000_000  # over all folds and cells; each is kept


@dataclass(frozen=True, eq=False)
class Folds:
    """The held-out rows of each fold. Without `train`, a fold trains on all other rows."""

    method: str
    held: tuple[Array, ...]
    train: tuple[Array, ...] | None = None

    def counts(self, fold: int, N: int) -> Array:
        """How often each row is trained on."""
        if self.train is not None:
            return np.bincount(self.train[fold], minlength=N)
        return counts_without(self.held[fold], N)


def whole(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def make_folds(study: Study, cv: Any, holdout: Any, repeats: Any, seed: Any, groups: Any) -> Folds:
    rows, random = np.flatnonzero(study.problem.weights), np.random.default_rng(whole("seed", seed, 0))
    if len(rows) < 2:
        raise InputError("validation needs at least two rows")
    if groups is not None and not (hasattr(cv, "split") and not isinstance(cv, str)):
        raise InputError(
            "groups is for a scikit-learn splitter; to hold out each group in turn, pass it as cv"
        )
    if holdout is not None:
        if cv is not None:
            raise InputError("choose one way to validate: cv or holdout")
        size, repeats = _size(holdout, len(rows)), whole("repeats", 1 if repeats is None else repeats, 1)
        _check_size(study, size * repeats)
        draws = (frozen(np.sort(random.choice(rows, size, replace=False))) for _ in range(repeats))
        return Folds("hold-out", tuple(draws))
    if repeats is not None:
        raise InputError("repeats counts the draws of a hold-out; give holdout too, or leave it out")
    _check_size(study, len(rows))
    if isinstance(cv, str) and cv.lower() not in ("loo", LEAVE_ONE_OUT):
        raise InputError(f"cv must be a number of folds, 'loo', a splitter or a list of folds, not {cv!r}")
    if isinstance(cv, str) or type(cv).__name__ == "LeaveOneOut":
        return Folds(LEAVE_ONE_OUT, tuple(frozen(rows[:, None])))
    if hasattr(cv, "split"):
        return _given(study, _split(study, cv, groups))
    if isinstance(cv, Iterable):
        return _given(study, cv)
    if (count := whole("the number of folds", 5 if cv is None else cv, 2)) > len(rows):
        raise InputError(f"{count} folds need {count} rows, but there are {len(rows)}; use fewer folds")
    return Folds("k-fold", stratified_folds(study.problem.weights, study.codes, count, random))


def _size(holdout: Any, N: int) -> int:
    given = parameter("holdout", holdout)
    size = max(1, round(given * N)) if given < 1 else given
    if size != int(size) or size >= N:
        raise InputError(f"holdout is a share below 1 or a number of rows below {N}, not {holdout}")
    return int(size)


def _check_size(study: Study, predictions: int) -> None:
    predictions *= comb(len(study.classes), 2) if study.needs_scores else 1
    if (total := predictions * len(study.kernels) * len(study.costs) * len(study.settings)) > MAX_PREDICTIONS:
        raise LimitError(
            f"{total:,} predictions are past the limit of {MAX_PREDICTIONS:,}; use fewer cells or draws"
        )


def _split(study: Study, splitter: Any, groups: Any) -> Iterable[Any]:
    try:
        yield from splitter.split(study.problem.X, study.targets, groups)
    except ValueError as error:
        raise InputError(f"{type(splitter).__name__} cannot split this data: {error}") from error


def _given(study: Study, cv: Iterable[Any]) -> Folds:
    """Pairs of training and held-out rows, or each row's fold."""
    weights, N, entries, stored = study.problem.weights, study.problem.n_samples, [], 0
    for entry in cv:
        is_pair = isinstance(entry, tuple | list | np.ndarray)
        stored += sum(map(np.size, entry)) if is_pair else 1
        if stored > MAX_PREDICTIONS:
            raise LimitError(f"the folds list more than the limit of {MAX_PREDICTIONS:,} rows; use fewer")
        entries.append(entry)
    if not entries:
        raise InputError("cv holds no folds")
    if not is_pair:
        if len(entries) != N:
            raise InputError(f"cv names the fold of {len(entries)} rows, but X has {N}")
        names, places = classes_of(entries)
        folds = Folds("given folds", tuple(frozen(np.flatnonzero(places == k)) for k in range(len(names))))
    elif any(np.ndim(entry[:1]) != 2 or len(entry) != 2 for entry in entries):
        raise InputError("each fold in cv must be a pair: its training rows, and its held-out rows")
    else:
        train, held = (tuple(_rows(entry[side], N) for entry in entries) for side in (0, 1))
        folds = Folds("given folds", held, train)
    for fold, rows in enumerate(folds.held):
        if not (weights[rows].any() and (weights * folds.counts(fold, N)).any()):
            raise InputError(f"fold {fold} has no row to train on, or none to hold out")
    _check_size(study, sum(map(len, folds.held)))
    return folds


def _rows(given: Any, N: int) -> Array:
    rows = np.asarray(given)
    if rows.dtype == bool and rows.shape == (N,):
        return frozen(np.flatnonzero(rows))
    if rows.size and (rows.ndim != 1 or rows.dtype.kind not in "iu" or not 0 <= rows.min() <= rows.max() < N):
        raise InputError(f"a fold's rows must be whole numbers from 0 to {N - 1}, or a mask of {N} values")
    return frozen(rows.astype(np.intp))
