"""The rows that a pipeline's steps gave in training, made again."""

import copy
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import joblib
import numpy as np
import pandas
from scipy import sparse
from sklearn.base import TransformerMixin, clone
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.pipeline import FeatureUnion, Pipeline

from dualgap.core.errors import InputError
from dualgap.core.numbers import Array, Matrix, dense
from dualgap.fitted.sklearn_private import take_rows

SAME = 1e-9  # of the largest value: two ways to compute the same rows differ by less
SAME_IN_FLOAT32 = 1e-5
DIRECTLY = "keep the rows that the last estimator is fitted to, and audit it alone on those"


def cannot_rebuild(step: str, why: str) -> InputError:
    return InputError(
        f"the rows that the model saw in training cannot be rebuilt through {step}: {why}. Nothing is shown "
        f"against the model. Fix the seeds (random_state) of that step and fit again, or {DIRECTLY}"
    )


class Replay:
    """One pass of the training data through fitted steps, which are left as they are.

    In training a pipeline calls each step's `fit_transform` or `fit_resample`. So a copy of such a step is
    fitted once more, to see whether that differs from `transform`, and if so whether it can be repeated.
    """

    def __init__(self, y: Any) -> None:
        self.y = y  # a resampler changes it
        self.rebuilt_by: list[str] = []

    def through(self, steps: Sequence[tuple[str, Any]], X: Any) -> Any:
        with without_traces():
            for name, step in steps:
                if hasattr(step, "fit_resample") and not hasattr(step, "transform"):
                    X, self.y = self._resampled(_title(name, step), step, X)
                elif hasattr(step, "transform"):
                    X = self._as_in_training(name, step, X)
        return X

    def _as_in_training(self, name: str, step: Any, X: Any) -> Any:
        stand_ins = {}
        for inner_name, inner in _simple_steps(name, step):
            stand_ins[id(inner)] = stand_in = copy.copy(inner)
            vars(stand_in)["transform"] = partial(self._transformed, _title(inner_name, inner), inner)
        try:
            # Through its memo, deepcopy takes each stand-in for a copy that it has already made.
            return copy.deepcopy(step, stand_ins).transform(X)
        except InputError:
            raise
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise InputError(f"the pipeline cannot transform X in {_title(name, step)}: {error}") from error

    def _transformed(self, title: str, step: Any, X: Any) -> Any:
        X = list(X) if isinstance(X, Iterator) else X
        applied = step.transform(_fresh(X))
        if not _agree(step.transform(_fresh(X)), applied):
            if _numbers(applied) is not None:
                raise cannot_rebuild(title, "its transform gives other rows each time")
            self.rebuilt_by.append(title)  # objects may be the same without comparing equal
            return applied
        if getattr(type(step), "fit_transform", None) in (None, TransformerMixin.fit_transform):
            return applied  # training called `transform` too
        try:
            twin = clone(step)
            trained = twin.fit_transform(_fresh(X), self.y)
            twin_applied = twin.transform(_fresh(X))
        except Exception:  # anybody's code, which may need more than X and y
            self.rebuilt_by.append(title)
            return applied
        if _agree(trained, twin_applied):
            return applied
        self.rebuilt_by.append(title)
        # The same twin again, because a generator that it holds has moved on since.
        if _agree(twin_applied, applied) and _agree(twin.fit_transform(_fresh(X), self.y), trained):
            return trained
        if _agree(trained, twin_applied, SAME_IN_FLOAT32):
            return applied
        if type(step) is PCA and (scores := _principal_scores(step, X)) is not None:
            return _like(applied, scores)
        raise cannot_rebuild(
            title,
            "its fit_transform differs from its transform, and fitting it again does not repeat it, because "
            "it draws at random or because X and y are not those of fit",
        )

    def _resampled(self, title: str, step: Any, X: Any) -> tuple[Any, Any]:
        self.rebuilt_by.append(title)
        try:
            if hasattr(step, "sample_indices_") and getattr(step, "shrinkage", None) is None:
                return take_rows(X, step.sample_indices_), take_rows(self.y, step.sample_indices_)
            twin = clone(step)
            first, second = (twin.fit_resample(_fresh(X), self.y) for _ in range(2))
        except Exception as error:  # anybody's code
            raise cannot_rebuild(title, f"resampling X and y again fails ({error})") from error
        if not all(map(_agree, first, second)):
            raise cannot_rebuild(title, "it resamples at random")
        return first


def _simple_steps(name: str, step: Any) -> Iterator[tuple[str, Any]]:
    """The transformers within a step. A search or a frozen step has no `fit_transform`, so it is one."""
    if isinstance(step, Pipeline):
        members = step.steps
    elif isinstance(step, FeatureUnion):
        members = step.transformer_list
    elif isinstance(step, ColumnTransformer):
        members = step.transformers_
    else:
        yield name, step
        return
    for inner_name, inner, *_ in members:
        if hasattr(inner, "transform"):
            yield from _simple_steps(f"{name}__{inner_name}", inner)


def _title(name: str, step: Any) -> str:
    return f"the step {name!r} ({type(step).__name__})"


@contextmanager
def without_traces() -> Iterator[None]:
    """In this process, without repeating training's warnings, and leaving numpy's global generator alone."""
    state = np.random.get_state()
    try:
        with joblib.parallel_config(backend="sequential"), warnings.catch_warnings(action="ignore"):
            yield
    finally:
        np.random.set_state(state)


def _fresh(X: Any) -> Any:
    """A step may work in place."""
    return X.copy() if hasattr(X, "copy") else X


def _numbers(rows: Any) -> Matrix | None:
    """None for text, categories and other objects."""
    if sparse.issparse(rows):
        return sparse.csr_array(rows, dtype=float)
    try:
        return np.nan_to_num(np.asarray(rows, dtype=float))
    except (TypeError, ValueError):
        return None


def _agree(first: Any, second: Any, tolerance: float = SAME) -> bool:
    a, b = _numbers(first), _numbers(second)
    if a is None or b is None:
        left, right = (pandas.Series(np.asarray(rows, dtype=object).ravel()) for rows in (first, second))
        return left.equals(right)
    return a.shape == b.shape and (0 in a.shape or not abs(a - b).max() > tolerance * abs(a).max())


def _principal_scores(pca: PCA, X: Any) -> Array | None:
    """What a randomized PCA gave in training: US, where U lies in the range of the centred X and XᵀU = VS.

    None if that U is not orthonormal, so that X is not what it was fitted to.
    """
    centred = np.asarray(dense(X), dtype=float) - pca.mean_
    precision = np.finfo(pca.components_.dtype).eps
    U = np.linalg.lstsq(centred.T, pca.components_.T * pca.singular_values_, rcond=10 * precision)[0]
    if not _agree(U.T @ U, np.eye(U.shape[1]), np.sqrt(precision)):
        return None
    return U * (np.sqrt(len(U) - 1) if pca.whiten else pca.singular_values_)


def _like(rows: Any, values: Array) -> Any:
    """The values in the same container as `rows`, which `set_output` may have made a frame."""
    if not hasattr(rows, "columns"):
        return values.astype(rows.dtype)
    rows[list(rows.columns)] = values.astype(np.asarray(rows).dtype)
    return rows
