"""The result of a search."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from dualgap.api.solving import solve
from dualgap.core.arrays import feature_matrix
from dualgap.core.errors import InputError
from dualgap.core.kernels import Kernel
from dualgap.core.numbers import Array, Number
from dualgap.core.prediction import new_rows
from dualgap.core.report import Verdict, jsonable
from dualgap.core.wording import number
from dualgap.fitted.pairs import Labels
from dualgap.fitted.predictor import Predictor
from dualgap.fitted.reports import Reports
from dualgap.render.text import Section, as_html, as_text
from dualgap.selection.folds import Folds
from dualgap.selection.measures import Measures, best_constant
from dualgap.selection.ranges.curve import Curve
from dualgap.selection.study import Study
from dualgap.selection.summary import SYMBOLS, sections
from dualgap.verifier.corollaries.validation import search_verdict

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, eq=False, kw_only=True)
class Cell:
    """One point of the grid. Its parameters and fields can also be read by key: `cell["C"]`."""

    parameters: Mapping[str, Number]
    error: float | None  # the mean of `fold_errors`; None if a fit has no model
    mistakes: int | None  # held-out rows that are misclassified, over all folds
    n_support: int | None  # of the fit on all rows
    support_fraction: float | None  # #SV/N, by weight
    is_bound: bool  # whether that is proved to bound the leave-one-out error
    wins: int  # the folds in which no earlier cell is as good, and no later one better
    verdict: Verdict
    relative_gap: float  # the largest of its fits'
    fits: int
    refits: int  # the fits that left rows out
    uncertified: int
    unsettled: int  # held-out predictions that the gap does not prove to be the exact optimum's
    failures: tuple[str, ...] = ()
    score: float | None = None  # the mean of `fold_scores`, where `scoring` was given
    fold_scores: Array | None = field(default=None, repr=False)
    fold_errors: Array | None = field(repr=False)
    predictions: Array | None = field(repr=False)  # for the held-out rows, fold after fold
    _kernel: Kernel = field(repr=False)

    def __getitem__(self, key: str) -> Any:
        return self.parameters[key] if key in self.parameters else self.to_dict()[key]

    def to_dict(self) -> dict[str, Any]:
        given = {name: value if name == "degree" else float(value) for name, value in self.parameters.items()}
        own = {part.name: getattr(self, part.name) for part in fields(self)[1:-2]}
        return jsonable({"lambda" if name == "lam" else name: value for name, value in given.items()} | own)

    def _name(self) -> str:
        return ", ".join(f"{SYMBOLS[name]} = {float(self.parameters[name]):g}" for name in self.parameters)


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """What `select` found.

    Attributes:
        cells: Every cell, by rising C, γ, degree and ε. A cell has `parameters`, `error`, `fold_errors`,
            `score`, `fold_scores`, `mistakes`, `predictions`, `n_support`, `support_fraction`, `is_bound`,
            `wins`, `verdict`, `relative_gap`, `fits`, `refits`, `uncertified`, `failures` and `unsettled`.
        best: The first cell with the least error, or the highest score; None if no cell has a model.
        curves: With a `Range`, each cell's error against C, or its score; else empty. A curve has `at(C)`,
            the interval `best`, the stretches `unsettled` and `unproved`, `to_frame()` and `to_dict()`.
    """

    cells: tuple[Cell, ...]
    best: Cell | None
    _study: Study
    _folds: Folds
    curves: tuple[Curve, ...] = ()

    @property
    def curve(self) -> Curve | None:
        """That of the best cell; None without a `Range`."""
        return self.curves[self.cells.index(self.best)] if self.curves and self.best else None

    @property
    def method(self) -> str:
        """One of "k-fold", "hold-out", "leave-one-out" and "given folds"."""
        return self._folds.method

    @property
    def metric(self) -> str:
        """What a cell's `error` is."""
        if self._study.codes is not None:
            return "error rate"
        return self._study.problem.model.metric or "mean squared error"

    @property
    def scoring(self) -> str | None:
        """What a cell's `score` is."""
        return self._study.scoring

    @property
    def beats_constant(self) -> bool:
        """Whether the best cell does better on these folds than a model that ignores X."""
        if self.best is None:
            return False
        constant = self._constant[1]
        best, other = (
            (self.best.error, constant.error) if self.scoring is None else (constant.score, self.best.score)
        )
        assert best is not None and other is not None
        return best < other and not math.isclose(best, other)

    @cached_property
    def _constant(self) -> tuple[Any, Measures]:
        assert self.best is not None
        setting = {name: self.best.parameters[name] for name in self._study.problem.model.parameters}
        return best_constant(self._study, self._folds, setting)

    @property
    def folds(self) -> list[tuple[Array, Array]]:
        """Each fold's training rows and held-out rows, from 0. scikit-learn takes this list as `cv`."""
        rows = np.arange(self._study.problem.n_samples)
        train = self._folds.train or [np.delete(rows, held) for held in self._folds.held]
        return list(zip(train, self._folds.held, strict=True))

    @property
    def verdict(self) -> Verdict:
        """`optimal` if there is a best cell and each fit is proved optimal or (a hard margin) infeasible."""
        return search_verdict(sum(cell.uncertified for cell in self.cells), self.best is not None)

    @property
    def reason(self) -> str:
        fits, open_fits = (
            sum(getattr(cell, name) for cell in self.cells) for name in ("fits", "uncertified")
        )
        kind = "paths and fits" if self.curves else "fits"
        proof = (
            f"{open_fits:,} of the {fits:,} {kind} are not certified"
            if open_fits
            else f"all {fits:,} {kind} are certified"
        )
        if self.best is None:
            return f"no cell has a model; {proof}"
        place = f" at {self.best._name()}" if self.best.parameters else ""
        found = f"the least {self.metric} is {number(self.best.error, 6)}"
        if self.scoring is not None:
            found = f"the highest {self.scoring} is {number(self.best.score, 6)}"
        useless = "" if self.beats_constant else ", which is no better than a constant"
        return f"{found}{place}{useless}; {proof}"

    @cached_property
    def reports(self) -> Reports:
        """The best cell fitted on all rows, scaled if the search was: one report for each pair of classes."""
        if self.best is None:
            raise InputError("no cell has a model, so there is no best one to fit")
        study, given = self._study, self.best.parameters
        problems = study.problems(self.best._kernel, study.scaler(study.problem.weights))
        own = {name: given[name] for name in study.problem.model.parameters}
        return Reports(solve(each.with_parameters(**own), tol=study.tol, progress=False) for each in problems)

    def predict(self, X: Any) -> Array:
        """The predictions of the best cell, fitted on all rows. X is not scaled."""
        study, fitted = self._study, self.reports[0].problem
        if any(report.b is None for report in self.reports):
            raise InputError(f"the best cell has no model on all rows: {self.reports.reason}")
        rows = new_rows(fitted, X)
        if (scaler := study.scaler(study.problem.weights)) is not None:
            rows = scaler.transform(rows)
        elif (exact := feature_matrix(X)[1]) is not None:
            rows = exact
        if study.codes is None:
            return self._predictor().scores(rows)[:, 0]
        return np.array(study.classes)[self._predictor().winners(rows, len(study.classes))]

    def _saved_model(self) -> Any:
        """The best cell, for `save`."""
        from dualgap.io.stored.file import selected_model  # loads msgspec

        study = self._study
        target = study.problem.y if study.codes is None else Labels(study.classes, study.codes)
        return selected_model(study.problem.X, target, study.scaler(study.problem.weights), self.reports)

    def _predictor(self) -> Predictor:
        problem = self.reports[0].problem
        rows = [np.arange(problem.n_samples)] * len(self.reports)
        X = problem.X if problem.exact.X is None else problem.exact.X
        return Predictor.of(rows, self.reports, X, is_gram=problem.takes_gram)

    def to_frame(self) -> "pandas.DataFrame":
        """One row a cell. With a `Range`, `C_low` and `C_high` end the interval on which it is best."""
        import pandas

        frame = pandas.DataFrame([cell.to_dict() for cell in self.cells])
        if self.curves:
            frame[["C_low", "C_high"]] = [curve.best or (np.nan, np.nan) for curve in self.curves]
        return frame

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints. `folds` has each fold's held-out rows, from 0."""
        study, problem, weights = self._study, self._study.problem, self._study.class_weight
        return jsonable(
            {"verdict": self.verdict, "reason": self.reason, "best": self.best and self.best.to_dict()}
            | {"cells": [cell.to_dict() for cell in self.cells], "method": self.method, "metric": self.metric}
            | {
                "scoring": self.scoring,
                "beats_constant": self.beats_constant,
                "class_weight": list(weights.values()) if isinstance(weights, Mapping) else weights,
                "folds": self._folds.held,
                "training_rows": self._folds.train,
                "classes": study.classes or None,
            }
            | {
                "model": problem.model.name,
                "kernel": problem.kernel.name,
                "scale": study.scale,
                "tol": study.tol,
            }
            | {"n_samples": problem.n_samples, "n_features": problem.n_features}
            | (
                {"range": study.span, "curves": [each.to_dict() for each in self.curves]}
                if self.curves
                else {}
            )
        )

    def _sections(self) -> list[Section]:
        return sections(self)

    def _varied(self) -> list[str]:
        first, ranged = self.cells[0].parameters, ("C", "lam") if self.curves else ()
        names = [
            name
            for name in first
            if name in ranged or len({cell.parameters[name] for cell in self.cells}) > 1
        ]
        return [name for name in names if name != "C" or "lam" not in first]

    def __repr__(self) -> str:
        return as_text(self._sections())

    def _repr_html_(self) -> str:
        return as_html(self._sections())
