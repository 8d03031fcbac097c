"""`dualgap verify` without a file: strong duality, KKT and C = 1/(2λ), on random and on real data."""

import argparse
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

import dualgap as dg
from dualgap.cli.options import tolerance
from dualgap.cli.problems import settings
from dualgap.core.errors import InputError
from dualgap.core.kernels import Gaussian
from dualgap.core.models import MODELS, Model
from dualgap.core.numbers import Array
from dualgap.core.problem import make_problem
from dualgap.core.report import Report, Verdict
from dualgap.io.data.scaling import fit_scaler
from dualgap.render.text import Section, as_text
from dualgap.verifier import joint_verdict, lower_text, upper_text

_MAIN_MODELS = ("hard-svm", "soft-svm", "svr")
_HEADER = ("model", "data", "kernel", "primal", "dual", "strong duality", "KKT", "C = 1/(2λ)", "verdict")
_OUTCOMES = {True: "holds", False: "FAILS", None: "undecided"}


@dataclass(frozen=True, eq=False)
class CheckedReport:
    data: str
    report: Report

    @property
    def checks(self) -> dict[str, bool | None]:
        """Each check that applies to the model. None is undecided."""
        report = self.report
        if report.verdict is None:
            return {}
        checks = {"strong_duality": True if report.verdict == Verdict.OPTIMAL else None, "kkt": None}
        if report.kkt is not None and report.beta is not None:
            # A gap of tol leaves the point itself, and so its residuals, within about √tol.
            size = max(1.0, float(np.abs(report.beta).max()), float(np.abs(report.problem.y).max()))
            checks["kkt"] = max(report.kkt.values()) <= math.sqrt(report.tol) * size
        if "C" in report.problem.model.parameters:
            checks["lambda"] = None if report.lambda_check is None else report.lambda_check.holds
        return checks

    @property
    def verdict(self) -> Verdict | None:
        return joint_verdict([self.report.verdict], confirmed=all(self.checks.values()))

    def cells(self) -> list[str]:
        report, problem, checks = self.report, self.report.problem, self.checks
        figures = {
            "strong_duality": report.relative_gap,
            "kkt": None if report.kkt is None else max(report.kkt.values()),
            "lambda": report.lambda_check and report.lambda_check.distance,
        }
        shown = [
            _OUTCOMES[checks[name]] + ("" if figure is None else f" {figure:5.0e}") if name in checks else "-"
            for name, figure in figures.items()
        ]
        data = f"{self.data} {problem.n_samples}×{problem.n_features}"
        bounds = [upper_text(report.primal), lower_text(report.dual)]
        return [problem.model.name, data, problem.kernel.name, *bounds, *shown, report.verdict or "none"]


@dataclass(frozen=True, eq=False, repr=False)
class StandardChecks:
    cases: tuple[CheckedReport, ...]
    seed: int

    @property
    def verdict(self) -> Verdict | None:
        return joint_verdict(case.verdict for case in self.cases)

    @property
    def reason(self) -> str:
        outcomes = [holds for case in self.cases for holds in case.checks.values()]
        if not outcomes:
            return "this model has no dual, so there is nothing to check"
        share = "all" if all(outcomes) else f"{outcomes.count(True)} of"
        return f"{share} {len(outcomes)} checks hold, on {len(self.cases)} problems"

    def to_dict(self) -> dict[str, Any]:
        cases = [{"data": case.data, "checks": case.checks} | case.report.to_dict() for case in self.cases]
        return {"verdict": self.verdict, "reason": self.reason, "seed": self.seed, "cases": cases}

    def _sections(self) -> list[Section]:
        reasons = [
            f"{case.report.problem.model.name} on {case.data}: {case.report.reason}"
            for case in self.cases
            if case.report.verdict != Verdict.OPTIMAL
        ]
        legend = [
            "The optimum lies between dual and primal, which cvxpy solved apart.",
            "Beside the checks: the relative gap; the worst residual; how far the λ form's minimiser is.",
            f"Random data has the seed {self.seed}. Real data is scikit-learn's, scaled to [−1, 1].",
        ]
        return [
            Section([f"{self.verdict or 'no verdict'}: {self.reason}"]),
            Section(table=[_HEADER, *(case.cells() for case in self.cases)]),
            Section(reasons),
            Section(legend if self.verdict else legend[2:]),
        ]

    def __repr__(self) -> str:
        return as_text(self._sections())


def standard_checks(args: argparse.Namespace) -> StandardChecks:
    """Each option applies to the models that have it; with --model, that model must."""
    given, seed = settings(args), args.seed or 0
    if args.form is not None and args.model is None:
        raise InputError("each model has its own forms, so --form needs --model")
    shared = {name for model in _MAIN_MODELS for name in MODELS[model].parameters}
    cases = []
    for model in [given["model"]] if args.model is not None else [MODELS[name] for name in _MAIN_MODELS]:
        chosen: dict[str, Any] = given | {"model": model}
        if args.model is None:
            chosen |= {name: None for name in shared if name not in model.parameters}
            chosen |= {} if "C" in model.parameters else {"lam": None}
        for name, X, y in _data_sets(model, seed):
            both = name == "random" and args.kernel is None and model.has_dual
            for kernel in (given["kernel"], Gaussian())[: 1 + both]:
                chosen["kernel"] = kernel
                problem = make_problem(X=X, y=y, **chosen)
                report = dg.verify(
                    problem, solver=args.solver, tol=tolerance(args), exact=args.exact, form=args.form
                )
                cases.append(CheckedReport(name, report))
    return StandardChecks(tuple(cases), seed)


def _data_sets(model: Model, seed: int) -> Iterator[tuple[str, Array, Array]]:
    from sklearn import datasets

    random = np.random.default_rng(seed)
    X, noise = random.normal(size=(60, 3)), random.normal(size=60)
    direction = random.normal(size=3)
    direction /= np.linalg.norm(direction)
    if model.task == "regression":
        yield "random", X, X @ direction + 1 + noise / 2
        name, (X, y) = "diabetes", datasets.load_diabetes(return_X_y=True)
    else:
        y = np.resize([-1.0, 1.0], 60)
        separable = model.name in ("hard-svm", "pla")
        along = y * (0.5 + np.abs(noise)) if separable else y + noise  # the places along the direction
        yield "random", X + np.outer(along + 1 - X @ direction, direction), y
        name, (X, y) = "wine", datasets.load_wine(return_X_y=True)
        y = np.where(y == 1, 1, -1)  # the second cultivar against the others, which a plane separates
    yield name, fit_scaler(X).transform(X), y
